//! Files, described for an engine that reads Parquet and knows no table format; and the files that
//! it wrote.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, StringViewArray};
use arrow::datatypes::{DataType, Field, Fields};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;

use crate::bounds::Value;
use crate::column::{Column, Columns};
use crate::delta::file::File;
use crate::files::{Part, PartRows};
use crate::scan::ROW_BITS;
use crate::storage::CONCURRENT_REQUESTS;
use crate::write::describe;
use crate::{Error, FileEntry, Files, Location, Metrics, Result};

/// All that it takes to read one file as a part of its table.
pub struct ExternalScan {
    pub location: Location,
    pub size: u64,
    /// Added to a row's number in the file, this gives its position for
    /// [`Transaction::delete`](crate::Transaction).
    pub first_position: u64,
    /// One for each column that was asked for.
    pub columns: Vec<ColumnOrigin>,
    pub rows: RowSelection,
}

pub enum ColumnOrigin {
    /// The column's type, with the names that it and its parts have in the file. What the file
    /// lacks is NULL.
    Stored(Field),
    /// An array of the one value that every row has.
    Constant(ArrayRef),
}

/// Which rows of a file count, by their numbers from 0.
pub enum RowSelection {
    All,
    Only(Arc<RoaringTreemap>),
    Except(Arc<RoaringTreemap>),
    /// Those whose text in this column is one of these.
    Marked(&'static str, &'static [&'static str]),
}

/// Bounds on the values of a column.
pub struct Extent {
    /// For each file that may have a value, arrays of its least and its greatest.
    pub spans: Vec<[ArrayRef; 2]>,
    pub has_nulls: bool,
}

impl Files {
    /// Parquet files in `folder` that belong to no table, with statistics from their footers.
    pub async fn loose(folder: &Location, files: Vec<FileEntry>, fields: &Fields) -> Result<Self> {
        let columns = Columns::new(
            fields.iter().map(|field| Column::of(field.name(), field.data_type())).collect(),
        );
        let mut parts = Vec::new();
        for (_, add, _) in describe(files, &columns).await? {
            parts.push(Part::whole(Arc::new(File::new(folder, add)?)));
        }
        Ok(Self::new(columns, parts))
    }

    /// Reads deletes, and footers where columns are found by id, but no rows.
    pub async fn external_scans(&self, columns: &[String]) -> Result<Vec<ExternalScan>> {
        let columns: Vec<_> = columns
            .iter()
            .map(|name| self.columns.require(name).map(|at| &self.columns.all[at]))
            .try_collect()?;
        let each =
            self.parts.iter().map(|(number, part)| external(*number, part, &columns)).collect_vec();
        stream::iter(each).buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    /// None if some file's statistics give no bounds that are sure to hold.
    pub fn extent(&self, column: &str) -> Option<Extent> {
        let column = self.columns.get(column)?;
        let all_bounds =
            self.parts.iter().map(|(_, part)| part.file.column_bounds(column)).collect_vec();
        let spans = all_bounds.iter().filter(|bounds| bounds.may_have_values).map(|bounds| {
            Some([
                bound(bounds.min.as_ref()?, column, false)?,
                bound(bounds.max.as_ref()?, column, true)?,
            ])
        });
        Some(Extent {
            spans: spans.collect::<Option<_>>()?,
            has_nulls: all_bounds.iter().any(|bounds| bounds.may_have_nulls),
        })
    }
}

async fn external(number: usize, part: &Part, columns: &[&Column]) -> Result<ExternalScan> {
    let (parquet, uncounted) = (part.file.parquet(), Metrics::default());
    let by_id = columns.iter().any(|column| column.id.is_some());
    let footer = if by_id { Some(parquet.footer(&uncounted).await?) } else { None };
    let origin = |column: &&Column| {
        let found = footer
            .as_ref()
            .map(|footer| column.find(footer.fields()).map(|at| &*footer.fields()[at]));
        Ok(match (part.file.constant(column, !matches!(found, Some(None)))?, found) {
            (Some(value), _) => ColumnOrigin::Constant(value),
            (_, Some(None)) => ColumnOrigin::Constant(column.value_if_absent()),
            _ if column.data_type.is_null() => ColumnOrigin::Constant(column.value_if_absent()),
            (_, found) => {
                ColumnOrigin::Stored(as_stored(column, found.flatten(), &parquet.location)?.field())
            }
        })
    };
    let columns = columns.iter().map(origin).collect::<Result<_>>()?;
    let rows = match &part.rows {
        PartRows::Feed(types) => RowSelection::Marked("_change_type", types),
        PartRows::All => Some(part.file.deleted().await?)
            .filter(|rows| !rows.is_empty())
            .map_or(RowSelection::All, RowSelection::Except),
        PartRows::Only(rows) => {
            let mut others = RoaringTreemap::new();
            others.insert_range(0..parquet.footer(&uncounted).await?.rows());
            others -= &**rows;
            if others.len() < rows.len() {
                RowSelection::Except(others.into())
            } else {
                RowSelection::Only(rows.clone())
            }
        }
    };
    Ok(ExternalScan {
        location: parquet.location.clone(),
        size: parquet.size,
        first_position: (number as u64) << ROW_BITS,
        columns,
        rows,
    })
}

/// The column under the names that it has in a file: those of `found` if its footer was read, else
/// the table's word.
fn as_stored(column: &Column, found: Option<&Field>, file: &Location) -> Result<Column> {
    let refuse =
        |what| Error::Invalid(format!("Spark cannot read `{}` from {file}: {what}", column.name));
    let name = found.map_or(&column.stored_name, Field::name);
    let parts: Fields = match found.map(Field::data_type) {
        Some(DataType::Struct(fields)) => fields.clone(),
        Some(DataType::List(element)) => vec![element.clone()].into(),
        Some(DataType::Map(pair, _)) if let DataType::Struct(pair) = pair.data_type() => {
            pair.clone()
        }
        Some(DataType::FixedSizeBinary(_)) if column.data_type.is_string() => {
            return Err(refuse("it is a uuid"));
        }
        _ => Fields::empty(),
    };
    let part =
        |at: usize| as_stored(&column.children[at], parts.get(at).map(|field| &**field), file);
    let field = |child: &Column| match (found, child.find(&parts)) {
        (Some(_), None) if child.default.is_some() => {
            Err(refuse("it has a nested field with a default"))
        }
        // Its own name may be that of another field here, which was dropped or renamed.
        (Some(_), None) => Ok(Column::of(&format!("_absent_{}", child.name), &child.data_type)),
        (_, at) => as_stored(child, at.map(|at| &*parts[at]), file),
    };
    Ok(match column.data_type {
        DataType::Struct(_) => {
            Column::structure(name, column.children.iter().map(field).try_collect()?)
        }
        DataType::List(_) => Column::list(name, part(0)?),
        DataType::Map(..) => Column::map(name, part(0)?, part(1)?),
        _ => Column::new(name, column.data_type.clone()),
    })
}

/// A bound as a value of the column's type, and no tighter.
fn bound(value: &Value, column: &Column, is_upper: bool) -> Option<ArrayRef> {
    match (value, &column.data_type) {
        (Value::Integer(units), &DataType::Decimal128(precision, _)) => {
            let most = 10i128.pow(precision.into()) - 1;
            Some(Arc::new(
                Decimal128Array::from(vec![*units.clamp(&-most, &most)])
                    .with_data_type(column.data_type.clone()),
            ))
        }
        (Value::Integer(integer), _) => column
            .conform(&(Arc::new(Int64Array::from(vec![i64::try_from(*integer).ok()?])) as ArrayRef))
            .ok(),
        (Value::Bytes(bytes), DataType::Utf8View) => {
            let mut text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned();
            // What was cut short stands for every text that starts so.
            if is_upper && text.len() < bytes.len() {
                let last = text.pop()?;
                text.push(char::from_u32(u32::from(last) + 1)?);
            }
            Some(Arc::new(StringViewArray::from(vec![text])))
        }
        _ => None,
    }
}
