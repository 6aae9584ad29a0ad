//! Reading rows out of Parquet files.
//!
//! Planning ([`splits`]) narrows each row group to a set of rows, by statistics (`prune`) and by
//! the file's deletes. A [`Split`] then narrows it filter by filter, and decodes the output for the
//! rows that are left (`decode`). Where a file has indexes, keys are looked up in those instead
//! (`lookup`).

mod decode;
mod lookup;
mod prune;
mod source;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use roaring::RoaringTreemap;

use self::lookup::Access;
use crate::column::{Column, Columns};
use crate::files::{Part, PartRows};
use crate::index::{IndexUse, Miss};
use crate::parquet_file::Footer;
use crate::storage::CONCURRENT_REQUESTS;
use crate::{Error, Files, Location, Metrics, Predicate, Result};

pub use self::lookup::LookupKeys;
pub(crate) use self::prune::chunk_bounds;

pub(crate) const BATCH_ROWS: usize = 8192;

/// A position is a file's number in its snapshot, then this many bits of row number.
pub(crate) const ROW_BITS: u32 = 40;

/// A footer takes some kilobytes, so only those of a scan's first files are read ahead, and kept.
const FILES_PLANNED_AHEAD: usize = 1024;

/// What to read.
#[derive(Clone, Default)]
pub struct Scan {
    /// May be empty: batches then carry only a row count.
    pub columns: Vec<String>,
    pub predicate: Predicate,
    /// Applied in order. Each sees only the rows that passed those before it.
    pub filters: Vec<Arc<dyn RowFilter>>,
    /// Adds a last `UInt64` column that identifies each row within its snapshot, for
    /// [`Transaction::delete`](crate::Transaction::delete).
    pub positions: bool,
    pub metrics: Arc<Metrics>,
    /// The indexes that may be used, and by which keys.
    pub index_use: Option<Arc<IndexUse>>,
    pub lookups: Vec<LookupKeys>,
}

/// An exact condition on rows. NULL counts as false.
pub trait RowFilter: Send + Sync {
    fn columns(&self) -> &[String];

    /// `batch` holds [`Self::columns`], in that order.
    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError>;
}

/// A part of a scan that can be read by itself.
#[derive(Clone)]
pub struct Split(SplitKind);

#[derive(Clone)]
enum SplitKind {
    /// With the lookup for which it stands in, if any.
    RowGroup(RowGroup, Option<Arc<Miss>>),
    Lookup(lookup::Piece),
    /// Whole files, each with its number, which are planned only when they are read.
    Files(Arc<Plan>, Vec<(usize, Part)>),
}

#[derive(Clone)]
struct RowGroup {
    file: Arc<FileScan>,
    row_group: usize,
    /// The number in the file of the row group's first row.
    first_row: u64,
    /// One bit for each row of the row group.
    selected: BooleanBuffer,
}

impl RowGroup {
    fn rows(&self) -> u64 {
        self.selected.count_set_bits() as u64
    }

    fn read(self) -> BoxStream<'static, Result<RecordBatch>> {
        self.file.plan.metrics.rows.fetch_add(self.rows(), Ordering::Relaxed);
        stream::once(decode::batches(self)).map_ok(stream::iter).try_flatten().boxed()
    }
}

impl Split {
    /// The number of rows before the filters. For a lookup it is an estimate.
    pub fn rows(&self) -> u64 {
        match &self.0 {
            SplitKind::RowGroup(group, _) => group.rows(),
            SplitKind::Lookup(piece) => piece.expected_rows,
            SplitKind::Files(_, parts) => parts.iter().map(|(_, part)| part.row_count()).sum(),
        }
    }

    /// Whether it reads through an index.
    pub fn is_lookup(&self) -> bool {
        matches!(self.0, SplitKind::Lookup(_))
    }

    /// Decodes on the task that polls it, in batches of up to 8,192 rows.
    pub fn read(self) -> BoxStream<'static, Result<RecordBatch>> {
        let (group, miss) = match self.0 {
            SplitKind::RowGroup(group, miss) => (group, miss),
            SplitKind::Lookup(piece) => return stream::once(piece.batches()).try_flatten().boxed(),
            SplitKind::Files(plan, parts) => {
                let splits = stream::once(async move { split_files(&plan, &parts).await });
                return splits
                    .map_ok(|splits| stream::iter(splits).flat_map(Self::read))
                    .try_flatten()
                    .boxed();
            }
        };
        let count = move |batch: &RecordBatch| {
            if let Some(miss) = &miss {
                miss.rows_found.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
            }
        };
        group.read().inspect_ok(count).boxed()
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            SplitKind::RowGroup(RowGroup { row_group, file, .. }, _) => {
                write!(f, "row group {row_group} of {}", file.location)
            }
            SplitKind::Lookup(piece) => write!(f, "a lookup of about {} rows", piece.expected_rows),
            SplitKind::Files(_, parts) => write!(f, "{} files", parts.len()),
        }
    }
}

/// A scan with its names resolved. A column is known by its index in `columns`.
struct Plan {
    table: Arc<Columns>,
    predicate: Predicate,
    /// The table's columns, and last the change type of a change feed.
    columns: Vec<Column>,
    output: Vec<usize>,
    schema: SchemaRef,
    filters: Vec<Filter>,
    /// The columns that the predicate tests.
    pruned_by: Vec<usize>,
    positions: bool,
    metrics: Arc<Metrics>,
    index_use: Option<Arc<IndexUse>>,
    /// Each with its column.
    lookups: Vec<(usize, LookupKeys)>,
    keeps_footers: bool,
}

#[derive(Clone)]
struct Filter {
    condition: Arc<dyn RowFilter>,
    inputs: Vec<usize>,
}

/// A plan applied to one file.
struct FileScan {
    plan: Arc<Plan>,
    location: Location,
    number: usize,
    footer: Arc<Footer>,
    filters: Vec<Filter>,
    origins: Origins,
    batch_rows: usize,
}

/// Where each column that a scan reads comes from.
type Origins = BTreeMap<usize, Origin>;

#[derive(Clone)]
enum Origin {
    /// The file's top-level field of this index.
    Field(usize),
    /// An array of one element.
    Constant(ArrayRef),
}

async fn splits(files: Files, scan: Scan) -> Result<Vec<Split>> {
    let plan = Arc::new(Plan::new(&files.columns, &scan)?);
    let (first, rest) = files.parts.split_at(files.parts.len().min(FILES_PLANNED_AHEAD));
    let mut splits = split_files(&plan, first).await?;
    if !rest.is_empty() {
        let plan = Arc::new(Plan { keeps_footers: false, ..Plan::new(&files.columns, &scan)? });
        let later = |parts: &[_]| Split(SplitKind::Files(plan.clone(), parts.to_vec()));
        splits.extend(rest.chunks(CONCURRENT_REQUESTS).map(later));
    }
    Ok(splits)
}

async fn split_files(plan: &Arc<Plan>, parts: &[(usize, Part)]) -> Result<Vec<Split>> {
    let each = parts.iter().map(|(number, part)| split_file(plan, *number, part));
    let splits: Vec<Split> =
        stream::iter(each.collect_vec()).buffered(CONCURRENT_REQUESTS).try_concat().await?;
    if let Some(index_use) = &plan.index_use {
        let missed = splits.iter().filter_map(|split| match &split.0 {
            SplitKind::RowGroup(_, miss) => miss.as_ref(),
            _ => None,
        });
        let missed = missed.dedup_by(|a, b| Arc::ptr_eq(a, b)).collect_vec();
        let in_all = missed.iter().map(|miss| miss.rows_scanned).sum();
        for miss in missed.into_iter().filter(|miss| miss.may_pay(in_all)) {
            index_use.note(miss.clone());
        }
    }
    Ok(splits)
}

impl Plan {
    fn new(table: &Arc<Columns>, scan: &Scan) -> Result<Self> {
        let indices = |names: &[String]| {
            names.iter().map(|name| table.require(name)).collect::<Result<Vec<_>>>()
        };
        let output = indices(&scan.columns)?;
        let fields = output.iter().map(|&index| table.all[index].field());
        let position = scan.positions.then(|| Field::new("_position", DataType::UInt64, true));
        let schema = Arc::new(Schema::new(fields.chain(position).collect_vec()));
        let filters = (scan.filters.iter())
            .map(|filter| {
                Ok(Filter { condition: filter.clone(), inputs: indices(filter.columns())? })
            })
            .collect::<Result<_>>()?;
        let columns = table
            .all
            .iter()
            .cloned()
            .chain([Column::new("_change_type", DataType::Utf8View)])
            .collect();
        let pruned_by = scan
            .predicate
            .columns()
            .into_iter()
            .filter_map(|name| table.position(name))
            .unique()
            .collect();
        let lookups = scan
            .lookups
            .iter()
            .filter_map(|keys| Some((table.position(&keys.column)?, keys.clone())));
        let lookups = lookups
            .filter(|(at, keys)| *keys.keys.data_type() == table.all[*at].data_type)
            .collect();
        Ok(Self {
            table: table.clone(),
            predicate: scan.predicate.clone(),
            columns,
            output,
            schema,
            filters,
            pruned_by,
            positions: scan.positions,
            metrics: scan.metrics.clone(),
            index_use: scan.index_use.clone(),
            lookups,
            keeps_footers: true,
        })
    }
}

async fn split_file(plan: &Arc<Plan>, number: usize, part: &Part) -> Result<Vec<Split>> {
    plan.metrics.count(&part.file.parquet().location, 0, 0);
    let miss = match lookup::choose(plan, number, part).await? {
        Access::Indexed(pieces) => {
            return Ok(pieces.into_iter().map(SplitKind::Lookup).map(Split).collect());
        }
        Access::Scanned(miss) => miss,
    };
    let groups = row_groups(plan, number, part, None).await?;
    let rows_scanned = groups.iter().map(RowGroup::rows).sum();
    let miss = miss.map(|miss| Arc::new(Miss { rows_scanned, ..*miss }));
    Ok(groups.into_iter().map(|group| Split(SplitKind::RowGroup(group, miss.clone()))).collect())
}

/// `first_filter` is applied before the plan's own.
async fn row_groups(
    plan: &Arc<Plan>,
    number: usize,
    part: &Part,
    first_filter: Option<Filter>,
) -> Result<Vec<RowGroup>> {
    let (columns, predicate) = (&*plan.table, &plan.predicate);
    let passing = (!plan.keeps_footers).then(|| part.file.parquet().unread());
    let parquet = passing.as_ref().unwrap_or(part.file.parquet());
    let mut footer = parquet.footer(&plan.metrics).await?;
    let origin = |column: &Column| -> Result<Origin> {
        let field = column.find(footer.fields());
        Ok(match (part.file.constant(column, field.is_some())?, field) {
            (Some(value), _) => Origin::Constant(value),
            (None, Some(field)) => Origin::Field(field),
            (None, None) => Origin::Constant(column.value_if_absent()),
        })
    };
    let mut filters = first_filter.into_iter().chain(plan.filters.clone()).collect_vec();
    if let PartRows::Feed(types) = part.rows {
        filters.insert(
            0,
            Filter {
                condition: Arc::new(ChangeTypes(types)),
                inputs: vec![plan.columns.len() - 1],
            },
        );
    }
    // No other column is looked at: it may have had another type when this file got its partition
    // values.
    let read =
        filters.iter().flat_map(|filter| &filter.inputs).chain(&plan.output).chain(&plan.pruned_by);
    let origins = read
        .map(|&index| Ok((index, origin(&plan.columns[index])?)))
        .collect::<Result<Origins>>()?;

    let groups =
        prune::Statistics { columns, origins: &origins, footer: &footer }.row_groups(predicate);
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    if !predicate.is_always_true()
        && groups.iter().any(|(group, _)| has_several_pages(&footer, *group))
    {
        footer = parquet.footer_with_page_index(&plan.metrics).await?;
    }
    let (listed, listed_count) = match &part.rows {
        PartRows::Only(rows) => (rows.clone(), true),
        PartRows::All | PartRows::Feed(_) => (part.file.deleted().await?, false),
    };
    if listed.max().is_some_and(|row| row >= footer.rows()) {
        return Err(Error::corrupt(
            &parquet.location,
            "the table deletes a row past the end of this file",
        ));
    }

    let file = Arc::new(FileScan {
        plan: plan.clone(),
        location: parquet.location.clone(),
        number,
        batch_rows: decode::batch_rows(&footer, &origins),
        footer,
        filters,
        origins,
    });
    let statistics = prune::Statistics { columns, origins: &file.origins, footer: &file.footer };
    let split = |(row_group, rows): (usize, Range<u64>)| {
        let in_pages = statistics.pages(predicate, row_group);
        tracing::trace!(file = %file.location, row_group, rows = in_pages.len(), kept = in_pages.count_set_bits(), "pages");
        let selected = &in_pages & &bits(&listed, &rows, listed_count);
        (selected.count_set_bits() > 0).then(|| RowGroup {
            file: file.clone(),
            row_group,
            first_row: rows.start,
            selected,
        })
    };
    Ok(groups.into_iter().filter_map(split).collect())
}

/// Whether the page index can say more of a row group than the footer does, as far as the footer
/// shows.
fn has_several_pages(footer: &Footer, row_group: usize) -> bool {
    /// The offset index of a single page is never longer than this.
    const ONE_PAGE_BYTES: i32 = 32;
    let group = footer.parquet().row_group(row_group);
    group.num_rows() > BATCH_ROWS as i64
        || group.columns().iter().any(|chunk| chunk.offset_index_length() > Some(ONE_PAGE_BYTES))
}

/// One bit for each of `rows`: `value` if it is listed, and the opposite if not.
fn bits(listed: &RoaringTreemap, rows: &Range<u64>, value: bool) -> BooleanBuffer {
    let mut bits = BooleanBufferBuilder::new(0);
    bits.append_n((rows.end - rows.start) as usize, !value);
    let mut numbers = listed.iter();
    numbers.advance_to(rows.start);
    numbers
        .take_while(|&row| row < rows.end)
        .for_each(|row| bits.set_bit((row - rows.start) as usize, value));
    bits.finish()
}

struct ChangeTypes(&'static [&'static str]);

impl RowFilter for ChangeTypes {
    fn columns(&self) -> &[String] {
        &[]
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        Ok(BooleanArray::from_unary(batch.column(0).as_string_view(), |kind| {
            self.0.contains(&kind)
        }))
    }
}

impl Files {
    /// Reads the footers, and cuts what the predicate leaves into about one split a row group, in
    /// file order.
    pub async fn scan(&self, mut scan: Scan) -> Result<Vec<Split>> {
        if !self.trusts_statistics {
            (scan.predicate, scan.index_use) = (Predicate::default(), None);
        }
        splits(self.prune(&scan.predicate), scan).await
    }
}
