//! Decoding one row group, with late materialisation.
//!
//! Each filter is a pass over the rows that are still selected. It decodes the columns that no
//! earlier pass did, and keeps the survivors of those that are wanted again. The last pass decodes
//! the rest of the output as it is polled. Every pass cuts the selected rows into batches of the
//! same size, so kept and fresh columns line up.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, UInt64Array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::file::metadata::RowGroupMetaData;

use super::source::Source;
use super::{BATCH_ROWS, FileScan, Origin, Origins, ROW_BITS, RowGroup};
use crate::column::repeat;
use crate::parquet_file::Footer;
use crate::{Error, Result};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A batch has fewer rows if they would be larger than this.
const BATCH_BYTES: i64 = 16 << 20;

/// How many rows of these columns make a batch, going by the row group with the widest.
pub(super) fn batch_rows(footer: &Footer, origins: &Origins) -> usize {
    let schema = footer.parquet().file_metadata().schema_descr();
    let fields: HashSet<usize> = (origins.values())
        .filter_map(|origin| if let Origin::Field(field) = origin { Some(*field) } else { None })
        .collect();
    let width = |group: &RowGroupMetaData| {
        let chunks = group.columns().iter().enumerate();
        let read = chunks.filter(|(leaf, _)| fields.contains(&schema.get_column_root_idx(*leaf)));
        let bytes = read
            .map(|(_, chunk)| chunk.uncompressed_size().max(chunk.num_values().saturating_mul(8)));
        bytes.fold(0, i64::saturating_add) / group.num_rows().max(1)
    };
    let widest = footer.parquet().row_groups().iter().map(width).max().unwrap_or(0);
    ((BATCH_BYTES / widest.max(1)) as usize).clamp(1, BATCH_ROWS)
}

pub(super) async fn batches(mut split: RowGroup) -> Result<Batches> {
    let file = split.file.clone();
    let mut kept = Kept::default();
    for (index, filter) in file.filters.iter().enumerate() {
        let later = file.filters[index + 1..]
            .iter()
            .flat_map(|filter| &filter.inputs)
            .chain(&file.plan.output);
        let at_hand =
            |column: &&usize| kept.columns.contains(column) || filter.inputs.contains(column);
        let is_stored = |column: &&usize| matches!(file.origins[*column], Origin::Field(_));
        let to_keep = later.filter(at_hand).filter(is_stored).copied().unique().collect_vec();
        let (input_schema, kept_schema) =
            (file.schema_of(&filter.inputs), file.schema_of(&to_keep));

        let mut pass = Pass::start(&split, kept, &filter.inputs).await?;
        let mut passed = BooleanBufferBuilder::new(pass.rows_left);
        let mut survivors = BatchCoalescer::new(kept_schema.clone(), file.batch_rows);
        while let Some(chunk) = pass.next()? {
            let verdict = filter.condition.evaluate(&chunk.batch(
                &file,
                &input_schema,
                &filter.inputs,
                None,
            )?)?;
            if verdict.len() != chunk.rows {
                return Err(Error::Invalid(format!(
                    "a filter gave {} answers for {} rows",
                    verdict.len(),
                    chunk.rows
                )));
            }
            let verdict = verdict
                .nulls()
                .map_or_else(|| verdict.values().clone(), |valid| verdict.values() & valid.inner());
            passed.append_buffer(&verdict);
            if !to_keep.is_empty() {
                survivors.push_batch_with_filter(
                    chunk.batch(&file, &kept_schema, &to_keep, None)?,
                    &verdict.into(),
                )?;
            }
            tokio::task::consume_budget().await;
        }
        survivors.finish_buffered_batch()?;
        kept = Kept {
            columns: to_keep,
            batches: std::iter::from_fn(|| survivors.next_completed_batch()).collect(),
        };
        split.selected = narrow(&split.selected, passed.finish());
        if split.rows() == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
    }

    let mut pass = Pass::start(&split, kept, &file.plan.output).await?;
    let first = (file.number as u64) << ROW_BITS | split.first_row;
    let positions = (file.plan.positions).then(|| {
        UInt64Array::from_iter_values(split.selected.set_indices().map(|row| first + row as u64))
    });
    let mut done = 0;
    let mut next = move || {
        let Some(chunk) = pass.next()? else { return Ok(None) };
        let positions =
            positions.as_ref().map(|all| Arc::new(all.slice(done, chunk.rows)) as ArrayRef);
        done += chunk.rows;
        chunk.batch(&file, &file.plan.schema, &file.plan.output, positions).map(Some)
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// `selected`, less the rows that failed. `passed` has one bit for each selected row.
fn narrow(selected: &BooleanBuffer, passed: BooleanBuffer) -> BooleanBuffer {
    if passed.len() == selected.len() {
        return passed;
    }
    let mut narrowed = BooleanBufferBuilder::new(selected.len());
    let mut used = 0;
    for (start, end) in selected.set_slices() {
        narrowed.append_n(start - narrowed.len(), false);
        narrowed.append_packed_range(
            passed.offset() + used..passed.offset() + used + end - start,
            passed.values(),
        );
        used += end - start;
    }
    narrowed.append_n(selected.len() - narrowed.len(), false);
    narrowed.finish()
}

/// Columns that earlier passes decoded, for the rows that are still selected.
#[derive(Default)]
struct Kept {
    columns: Vec<usize>,
    batches: std::collections::VecDeque<RecordBatch>,
}

struct Pass {
    file: Arc<FileScan>,
    kept: Kept,
    /// The columns to decode, each with its place in the reader's batches.
    fresh: Vec<(usize, usize)>,
    reader: Option<ParquetRecordBatchReader>,
    rows_left: usize,
    is_sparse: bool,
}

/// Some consecutive selected rows.
struct Chunk {
    rows: usize,
    columns: Vec<(usize, ArrayRef)>,
}

impl Pass {
    async fn start(split: &RowGroup, kept: Kept, wanted: &[usize]) -> Result<Self> {
        let field_of = |&column: &usize| match split.file.origins[&column] {
            Origin::Field(field) if !kept.columns.contains(&column) => Some((column, field)),
            _ => None,
        };
        let fresh = wanted.iter().unique().filter_map(field_of).collect_vec();
        let fields = fresh.iter().map(|&(_, field)| field).sorted().dedup().collect_vec();
        let fresh = fresh
            .into_iter()
            .map(|(column, field)| (column, fields.partition_point(|&f| f < field)))
            .collect();
        let reader = if fields.is_empty() { None } else { Some(reader(split, fields).await?) };
        let rows_left = split.rows() as usize;
        Ok(Self {
            file: split.file.clone(),
            kept,
            fresh,
            reader,
            rows_left,
            is_sparse: rows_left < split.selected.len() / 4,
        })
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        let rows = self.rows_left.min(self.file.batch_rows);
        if rows == 0 {
            return Ok(None);
        }
        self.rows_left -= rows;
        let mut columns = Vec::new();
        if let Some(batch) = self.kept.batches.pop_front() {
            columns.extend(self.kept.columns.iter().copied().zip(batch.columns().iter().cloned()));
        }
        if let Some(reader) = &mut self.reader {
            let location = &self.file.location;
            let batch =
                reader.next().transpose().map_err(|error| Error::corrupt(location, error))?;
            let batch = (batch.filter(|batch| batch.num_rows() == rows)).ok_or_else(|| {
                Error::corrupt(location, "a row group holds fewer rows than its footer says")
            })?;
            for &(index, place) in &self.fresh {
                let column = &self.file.plan.columns[index];
                let array = (column.conform(batch.column(place))).map_err(|error| {
                    Error::corrupt(location, format!("column `{}`: {error}", column.name))
                })?;
                // A string points into its page, which a few survivors should not keep alive.
                let strings = array.as_string_view_opt().filter(|_| self.is_sparse);
                columns.push((
                    index,
                    strings.map(|strings| Arc::new(strings.gc()) as ArrayRef).unwrap_or(array),
                ));
            }
        }
        Ok(Some(Chunk { rows, columns }))
    }
}

impl Chunk {
    fn batch(
        &self,
        file: &FileScan,
        schema: &SchemaRef,
        wanted: &[usize],
        last: Option<ArrayRef>,
    ) -> Result<RecordBatch> {
        let array = |&column: &usize| match &file.origins[&column] {
            Origin::Constant(value) => repeat(value, self.rows),
            Origin::Field(_) => {
                let (_, array) = self
                    .columns
                    .iter()
                    .find(|(index, _)| *index == column)
                    .expect("kept or just decoded");
                Ok(array.clone())
            }
        };
        let arrays = wanted.iter().map(array).chain(last.map(Ok)).try_collect()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
    }
}

impl FileScan {
    fn schema_of(&self, columns: &[usize]) -> SchemaRef {
        Arc::new(Schema::new(
            columns.iter().map(|&index| self.plan.columns[index].field()).collect::<Fields>(),
        ))
    }
}

/// A reader of some top-level fields for the selected rows. It skips long runs, and decodes and
/// filters short ones.
async fn reader(split: &RowGroup, fields: Vec<usize>) -> Result<ParquetRecordBatchReader> {
    let file = &split.file;
    let projection =
        ProjectionMask::roots(file.footer.parquet().file_metadata().schema_descr(), fields);
    let is_partial = split.rows() < split.selected.len() as u64;
    let selection = is_partial.then(|| RowSelection::from_boolean_buffer(split.selected.clone()));
    let mut policy = RowSelectionPolicy::default();
    let source = match &file.footer.content {
        Some(content) => Source::whole(content.clone()),
        None => {
            let is_remote = file.location.local_path().is_none();
            let pages = selection
                .as_ref()
                .filter(|_| is_remote)
                .and_then(|rows| page_ranges(split, &projection, rows));
            if pages.is_some() {
                // Decoding and then filtering would run into the pages that are not fetched.
                policy = RowSelectionPolicy::Selectors;
            }
            let ranges = pages.unwrap_or_else(|| {
                chunk_ranges(split, &projection).map(|(_, range)| range).collect()
            });
            Source::open(&file.location, ranges, &file.plan.metrics).await?
        }
    };
    let mut builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(source, file.footer.arrow.clone())
            .with_row_groups(vec![split.row_group])
            .with_projection(projection)
            .with_batch_size(file.batch_rows)
            .with_row_selection_policy(policy);
    if let Some(selection) = selection {
        builder = builder.with_row_selection(selection);
    }
    builder.build().map_err(|error| Error::corrupt(&file.location, error))
}

/// Where each of the projected Parquet columns lies in the file.
fn chunk_ranges(
    split: &RowGroup,
    projection: &ProjectionMask,
) -> impl Iterator<Item = (usize, Range<u64>)> {
    let chunks =
        split.file.footer.parquet().row_group(split.row_group).columns().iter().enumerate();
    chunks.filter(|(leaf, _)| projection.leaf_included(*leaf)).map(|(leaf, chunk)| {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
        (leaf, start..start.saturating_add(chunk.compressed_size() as u64))
    })
}

/// Where the dictionaries and the pages with a selected row lie, if that is known and leaves out at
/// least half.
fn page_ranges(
    split: &RowGroup,
    projection: &ProjectionMask,
    rows: &RowSelection,
) -> Option<Vec<Range<u64>>> {
    let index = split.file.footer.parquet().offset_index()?.get(split.row_group)?;
    let (mut ranges, mut whole) = (Vec::new(), 0);
    for (leaf, chunk) in chunk_ranges(split, projection) {
        let pages = index.get(leaf)?.page_locations();
        whole += chunk.end - chunk.start;
        ranges.push(chunk.start..pages.first()?.offset as u64);
        ranges.extend(rows.scan_ranges(pages));
    }
    (ranges.iter().map(|range| range.end.saturating_sub(range.start)).sum::<u64>() < whole / 2)
        .then_some(ranges)
}
