//! Ruling out row groups and pages by Parquet's own statistics.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics as ChunkStatistics;

use super::{Origin, Origins};
use crate::Predicate;
use crate::bounds::{ColumnBounds, Value};
use crate::column::{Column, Columns};
use crate::parquet_file::Footer;

pub(super) struct Statistics<'a> {
    pub columns: &'a Columns,
    pub origins: &'a Origins,
    pub footer: &'a Footer,
}

impl Statistics<'_> {
    /// The row groups that might hold a match, each with its rows' numbers in the file.
    pub(super) fn row_groups(&self, predicate: &Predicate) -> Vec<(usize, Range<u64>)> {
        let mut end = 0;
        let mut groups = Vec::new();
        for (index, group) in self.footer.parquet().row_groups().iter().enumerate() {
            let rows = end..end + group.num_rows() as u64;
            end = rows.end;
            if !rows.is_empty()
                && predicate.may_match(self.columns, &|column| self.column_bounds(column, index))
            {
                groups.push((index, rows));
            }
        }
        groups
    }

    /// The rows of a row group that lie in pages that might hold a match.
    pub(super) fn pages(&self, predicate: &Predicate, group: usize) -> BooleanBuffer {
        let rows = self.footer.parquet().row_group(group).num_rows() as usize;
        let every = |value| {
            if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
        };
        match predicate {
            Predicate::And(parts) => {
                parts.iter().fold(every(true), |all, part| &all & &self.pages(part, group))
            }
            Predicate::Or(parts) => {
                parts.iter().fold(every(false), |any, part| &any | &self.pages(part, group))
            }
            leaf => self.pages_of_leaf(leaf, group, rows).unwrap_or_else(|| {
                every(leaf.may_match(self.columns, &|column| self.column_bounds(column, group)))
            }),
        }
    }

    fn pages_of_leaf(
        &self,
        predicate: &Predicate,
        group: usize,
        rows: usize,
    ) -> Option<BooleanBuffer> {
        let column = self.columns.get(predicate.column()?)?;
        let (leaf, parquet) = (self.leaf(column)?, self.footer.parquet());
        let index = parquet.column_index()?.get(group)?.get(leaf)?;
        let pages = parquet.offset_index()?.get(group)?.get(leaf)?.page_locations();
        if matches!(index, ColumnIndexMetaData::NONE) || index.num_pages() != pages.len() as u64 {
            return None;
        }
        let mut bits = BooleanBufferBuilder::new(rows);
        for page in 0..pages.len() {
            let end =
                pages.get(page + 1).map_or(rows, |next| next.first_row_index as usize).min(rows);
            let admitted = predicate.admits(column, &page_bounds(index, page, &column.data_type));
            bits.append_n(end.checked_sub(bits.len())?, admitted);
        }
        (bits.len() == rows).then(|| bits.finish())
    }

    fn origin(&self, column: &Column) -> Option<&Origin> {
        self.origins.get(&self.columns.position(&column.name)?)
    }

    fn column_bounds(&self, column: &Column, group: usize) -> ColumnBounds {
        match (self.origin(column), self.leaf(column)) {
            (Some(Origin::Constant(value)), _) => ColumnBounds::constant(value),
            (_, Some(leaf)) => {
                chunk_bounds(self.footer.parquet().row_group(group).column(leaf), &column.data_type)
            }
            _ => ColumnBounds::UNKNOWN,
        }
    }

    /// The Parquet column that holds `column`, if its statistics are in the same unit and order.
    fn leaf(&self, column: &Column) -> Option<usize> {
        let &Origin::Field(field) = self.origin(column)? else { return None };
        let comparable = match (self.footer.fields()[field].data_type(), &column.data_type) {
            (DataType::Decimal128(_, stored), DataType::Decimal128(_, wanted)) => stored == wanted,
            (DataType::Timestamp(stored, _), DataType::Timestamp(wanted, _)) => stored == wanted,
            (stored, wanted) if stored.is_signed_integer() => wanted.is_signed_integer(),
            (stored, wanted) => stored == wanted && !atoll_types::has_parts(wanted),
        };
        let schema = self.footer.parquet().file_metadata().schema_descr();
        (0..schema.num_columns())
            .find(|&leaf| comparable && schema.get_column_root_idx(leaf) == field)
    }
}

pub(crate) fn chunk_bounds(chunk: &ColumnChunkMetaData, data_type: &DataType) -> ColumnBounds {
    let Some(statistics) = chunk.statistics() else { return ColumnBounds::UNKNOWN };
    let [min, max] = match statistics {
        ChunkStatistics::Boolean(of) => [of.min_opt(), of.max_opt()].map(integer),
        ChunkStatistics::Int32(of) => [of.min_opt(), of.max_opt()].map(integer),
        ChunkStatistics::Int64(of) => [of.min_opt(), of.max_opt()].map(integer),
        ChunkStatistics::Float(of) => [of.min_opt(), of.max_opt()].map(float),
        ChunkStatistics::Double(of) => [of.min_opt(), of.max_opt()].map(float),
        ChunkStatistics::Int96(_) => [None, None],
        // The oldest writers compared bytes as if they were signed.
        _ if statistics.is_min_max_deprecated() => [None, None],
        _ => [statistics.min_bytes_opt(), statistics.max_bytes_opt()]
            .map(|bound| bytes(bound, data_type)),
    };
    ColumnBounds::new(min, max, statistics.null_count_opt(), u64::try_from(chunk.num_values()).ok())
}

fn page_bounds(index: &ColumnIndexMetaData, page: usize, data_type: &DataType) -> ColumnBounds {
    let nulls = index.null_count(page).and_then(|count| u64::try_from(count).ok());
    if index.is_null_page(page) {
        // Some writers mark a page whose bounds they do not know as all NULL, and then count no
        // NULLs in it.
        return if nulls.is_some_and(|count| count > 0) && !data_type.is_floating() {
            ColumnBounds::ALL_NULL
        } else {
            ColumnBounds::UNKNOWN
        };
    }
    let [min, max] = match index {
        ColumnIndexMetaData::BOOLEAN(of) => [of.min_value(page), of.max_value(page)].map(integer),
        ColumnIndexMetaData::INT32(of) => [of.min_value(page), of.max_value(page)].map(integer),
        ColumnIndexMetaData::INT64(of) => [of.min_value(page), of.max_value(page)].map(integer),
        ColumnIndexMetaData::BYTE_ARRAY(of) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(of) => {
            [of.min_value(page), of.max_value(page)].map(|bound| bytes(bound, data_type))
        }
        _ => [None, None],
    };
    ColumnBounds::new(min, max, nulls, None)
}

fn integer<T: Copy + Into<i128>>(bound: Option<&T>) -> Option<Value> {
    bound.map(|&integer| Value::Integer(integer.into()))
}

fn float<T: Copy + Into<f64>>(bound: Option<&T>) -> Option<Value> {
    bound.map(|&float| Value::Float(float.into()))
}

fn bytes(bound: Option<&[u8]>, data_type: &DataType) -> Option<Value> {
    match data_type {
        DataType::Decimal128(..) => Value::from_big_endian(bound?),
        _ => Some(Value::Bytes(bound?.to_vec())),
    }
}
