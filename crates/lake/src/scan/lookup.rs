//! Reading the rows that have some keys through a file's indexes, without opening the file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, UInt64Array,
};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{Fields, Schema, UInt32Type};
use arrow::error::ArrowError;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use itertools::Itertools;

use super::{BATCH_ROWS, Filter, Plan, ROW_BITS, RowFilter, RowGroup, row_groups};
use crate::files::{Part, PartRows};
use crate::index::keys::{KeySummary, rows_with};
use crate::index::names::{FileName, IndexKind};
use crate::index::{IndexFile, IndexUse, Miss, values};
use crate::keys::words;
use crate::{Error, KeySet, Result};

/// A file with fewer rows is scanned in about the time that it takes to open its indexes.
const LEAST_ROWS: u64 = 32_768;

/// Keys that are expected in a larger share of the rows are not looked up.
const LARGEST_SHARE: f64 = 0.125;

/// A column with more rows for each value is no identifier: any of its keys is likely to be there.
const MOST_ROWS_OF_AN_IDENTIFIER: usize = 1024;

/// A piece of a lookup is about this many rows, so that all cores get some.
const ROWS_PER_PIECE: usize = 2 * BATCH_ROWS;

/// But each piece may have to read all of a column, so a file's are about this many at most.
const MOST_PIECES: usize = 4;

/// Keys by which a scan's rows could be looked up. The scan's filters must test them all the same.
#[derive(Clone)]
pub struct LookupKeys {
    pub column: String,
    pub keys: Arc<KeySet>,
    /// The share of the rows that are expected to have one.
    pub share: f64,
    /// Nothing is known of the column, and `share` takes each of its values to be unique.
    pub is_guess: bool,
}

/// How one file is to be read.
pub(super) enum Access {
    Indexed(Vec<Piece>),
    /// With the lookup that would have been made, if the file had its indexes.
    Scanned(Option<Box<Miss>>),
}

/// It holds no file open, since a table may have more files than a process may open.
struct Lookup {
    plan: Arc<Plan>,
    index_use: Arc<IndexUse>,
    name: FileName,
    part: Part,
    /// The file's number in its snapshot.
    number: usize,
    keys: Arc<KeySet>,
    /// The places in the plan of the key's column, and of all that are read.
    key: usize,
    read: Vec<usize>,
}

/// A lookup with the copies of its columns open, by their places in the plan.
struct Reader {
    lookup: Arc<Lookup>,
    values: BTreeMap<usize, IndexFile>,
}

/// Some of the keys of a lookup.
#[derive(Clone)]
pub(super) struct Piece {
    lookup: Arc<Lookup>,
    words: Range<usize>,
    finds_nulls: bool,
    pub(super) expected_rows: u64,
}

pub(super) async fn choose(plan: &Arc<Plan>, number: usize, part: &Part) -> Result<Access> {
    let (Some(index_use), PartRows::All) = (&plan.index_use, &part.rows) else {
        return Ok(Access::Scanned(None));
    };
    let indexes = &index_use.indexes;
    let read = plan
        .filters
        .iter()
        .flat_map(|filter| &filter.inputs)
        .chain(&plan.output)
        .copied()
        .unique()
        .collect_vec();
    let is_worthwhile = |keys: &LookupKeys| {
        indexes.is_eager || (keys.share <= LARGEST_SHARE && part.row_count() >= LEAST_ROWS)
    };
    let candidates = plan.lookups.iter().filter(|(_, keys)| is_worthwhile(keys));
    // Of two keys that look alike, the later is usually the finer.
    let candidates = best_first(candidates.rev(), plan, part, read.len());
    if candidates.is_empty()
        || !read.iter().all(|&at| values::can_copy(&plan.columns[at].data_type))
    {
        return Ok(Access::Scanned(None));
    }
    let Some(name) = FileName::new(&*part.file) else { return Ok(Access::Scanned(None)) };
    let miss = |(column, keys): &(usize, LookupKeys)| Miss {
        file: part.file.clone(),
        name: name.clone(),
        key: plan.columns[*column].clone(),
        columns: read.iter().map(|&at| plan.columns[at].clone()).collect(),
        share: keys.share,
        rows_in_file: part.row_count(),
        rows_scanned: 0,
        rows_found: AtomicU64::new(0),
    };
    if indexes.is_eager
        && let Err(error) = indexes.build_now(&miss(candidates[0])).await
    {
        tracing::warn!(%error, "an index was not built");
    }

    let mut best_lacking = None;
    for candidate @ (column, LookupKeys { keys, .. }) in candidates {
        let key_index = indexes.open(&name, &plan.columns[*column], IndexKind::Keys);
        let Some(summary) = key_index.as_ref().and_then(KeySummary::of) else {
            best_lacking.get_or_insert(candidate);
            continue;
        };
        if !indexes.is_eager && finds_too_many(&summary, keys, part.row_count()) {
            continue;
        }
        if !read
            .iter()
            .all(|&at| indexes.open(&name, &plan.columns[at], IndexKind::Values).is_some())
        {
            return Ok(Access::Scanned(Some(miss(candidate).into())));
        }
        let lookup = Arc::new(Lookup {
            plan: plan.clone(),
            index_use: index_use.clone(),
            name,
            part: part.clone(),
            number,
            keys: keys.clone(),
            key: *column,
            read,
        });
        return Ok(Access::Indexed(lookup.pieces(&summary)));
    }
    Ok(Access::Scanned(best_lacking.map(|candidate| miss(candidate).into())))
}

/// Sorts keys by the work of looking them up in one file: seeking those within its bounds, and
/// taking the rows found. Guesses come last, and of those the column with the most keys is
/// likeliest to be an identifier.
fn best_first<'p>(
    candidates: impl Iterator<Item = &'p (usize, LookupKeys)>,
    plan: &Plan,
    part: &Part,
    columns_read: usize,
) -> Vec<&'p (usize, LookupKeys)> {
    let rank = |(column, LookupKeys { keys, share, is_guess, .. }): &&(usize, LookupKeys)| {
        let seeks = keys.count_within(&part.file.column_bounds(&plan.columns[*column]));
        let takes = (share * part.row_count() as f64) as usize * columns_read;
        (*is_guess, if *is_guess { usize::MAX - keys.len() } else { seeks + takes })
    };
    candidates.sorted_by_cached_key(rank).collect()
}

/// Whether the index shows that the column has few values, and these keys a large share of them.
fn finds_too_many(index: &KeySummary, keys: &KeySet, rows: u64) -> bool {
    let found = index.within(keys.words()).len() * index.rows_per_key;
    index.rows_per_key > MOST_ROWS_OF_AN_IDENTIFIER && found as f64 > LARGEST_SHARE * rows as f64
}

impl Lookup {
    fn pieces(self: &Arc<Self>, index: &KeySummary) -> Vec<Piece> {
        let within = index.within(self.keys.words());
        let piece = |words: Range<usize>, finds_nulls| Piece {
            lookup: self.clone(),
            expected_rows: (words.len() * index.rows_per_key) as u64,
            words,
            finds_nulls,
        };
        let step = ROWS_PER_PIECE.div_ceil(index.rows_per_key).max(within.len() / MOST_PIECES);
        let of_words = within
            .clone()
            .step_by(step)
            .map(|start| piece(start..within.end.min(start + step), false));
        of_words.chain(self.keys.has_null().then(|| piece(0..0, true))).collect()
    }

    fn open(&self, column: usize, kind: IndexKind) -> Result<IndexFile> {
        let file = self.index_use.indexes.open(&self.name, &self.plan.columns[column], kind);
        file.ok_or_else(|| self.discard(column, kind, "it is gone or damaged"))
    }

    fn discard(&self, column: usize, kind: IndexKind, reason: impl Display) -> Error {
        self.index_use.indexes.discard(&self.name, &self.plan.columns[column], kind, reason)
    }
}

impl Reader {
    fn take(&self, column: usize, rows: &[u32]) -> Result<ArrayRef> {
        let plan = &self.lookup.plan;
        let array = values::take(&self.values[&column], &plan.columns[column].data_type, rows)
            .map_err(|error| self.lookup.discard(column, IndexKind::Values, error))?;
        plan.metrics.count_bytes(array.get_buffer_memory_size());
        Ok(array)
    }

    /// Those of the rows that pass the filters. A column is read when it is first needed.
    fn batch(&self, rows: &[u32]) -> Result<RecordBatch> {
        let Lookup { plan, number, .. } = &*self.lookup;
        let mut rows = UInt32Array::from(rows.to_vec());
        let mut at_hand = BTreeMap::<usize, ArrayRef>::new();
        for filter in &plan.filters {
            let fields: Fields = filter.inputs.iter().map(|&at| plan.columns[at].field()).collect();
            let arrays = self.columns(&filter.inputs, &rows, &mut at_hand)?;
            let verdict = filter.condition.evaluate(&batch_of(
                Schema::new(fields).into(),
                arrays,
                rows.len(),
            )?)?;
            if verdict.true_count() < rows.len() {
                let keep = FilterBuilder::new(&verdict).optimize().build();
                rows = keep.filter(&rows)?.as_primitive::<UInt32Type>().clone();
                for array in at_hand.values_mut() {
                    *array = keep.filter(array)?;
                }
            }
        }
        let mut arrays = self.columns(&plan.output, &rows, &mut at_hand)?;
        if plan.positions {
            let first = (*number as u64) << ROW_BITS;
            arrays.push(Arc::new(UInt64Array::from_unary(&rows, |row| first + u64::from(row))));
        }
        batch_of(plan.schema.clone(), arrays, rows.len())
    }

    fn columns(
        &self,
        wanted: &[usize],
        rows: &UInt32Array,
        at_hand: &mut BTreeMap<usize, ArrayRef>,
    ) -> Result<Vec<ArrayRef>> {
        for &column in wanted {
            if let std::collections::btree_map::Entry::Vacant(place) = at_hand.entry(column) {
                place.insert(self.take(column, rows.values())?);
            }
        }
        Ok(wanted.iter().map(|column| at_hand[column].clone()).collect())
    }
}

impl Piece {
    pub(super) async fn batches(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (mut rows, reader) = match self.open() {
            Ok(opened) => opened,
            Err(error) => {
                tracing::debug!(%error, "a file is scanned after all");
                return self.scan().await;
            }
        };
        let deleted = self.lookup.part.file.deleted().await?;
        if !deleted.is_empty() {
            rows.retain(|&row| !deleted.contains(row.into()));
        }
        self.lookup.plan.metrics.rows.fetch_add(rows.len() as u64, Ordering::Relaxed);
        let starts = (0..rows.len()).step_by(BATCH_ROWS);
        let batches =
            starts.map(move |start| reader.batch(&rows[start..rows.len().min(start + BATCH_ROWS)]));
        Ok(stream::iter(batches.filter_ok(|batch| batch.num_rows() > 0)).boxed())
    }

    /// The rows that have its keys, and what reads them.
    fn open(&self) -> Result<(Vec<u32>, Reader)> {
        let lookup = self.lookup.clone();
        let key_index = lookup.open(lookup.key, IndexKind::Keys)?;
        let rows = rows_with(&key_index, self.words(), self.finds_nulls)
            .map_err(|error| lookup.discard(lookup.key, IndexKind::Keys, error))?;
        let needed = lookup.read.iter().filter(|_| !rows.is_empty());
        let values = needed.map(|&at| Ok((at, lookup.open(at, IndexKind::Values)?)));
        let values = values.collect::<Result<_>>()?;
        Ok((rows, Reader { lookup, values }))
    }

    /// The same rows, from the data file.
    async fn scan(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let lookup = self.lookup.clone();
        let own_keys = Filter { condition: Arc::new(self), inputs: vec![lookup.key] };
        let groups = row_groups(&lookup.plan, lookup.number, &lookup.part, Some(own_keys)).await?;
        Ok(stream::iter(groups).flat_map(RowGroup::read).boxed())
    }

    fn words(&self) -> &[i64] {
        &self.lookup.keys.words()[self.words.clone()]
    }
}

/// Passes the rows that the piece would find, and so none that another piece does.
impl RowFilter for Piece {
    fn columns(&self) -> &[String] {
        &[]
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let keys = batch.column(0);
        let words = words(keys).map_err(|error| ArrowError::ExternalError(error.into()))?;
        let is_found = |(row, word)| match keys.is_null(row) {
            true => self.finds_nulls,
            false => self.words().binary_search(word).is_ok(),
        };
        Ok(words.iter().enumerate().map(is_found).collect_vec().into())
    }
}

fn batch_of(schema: Arc<Schema>, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

impl Miss {
    /// Whether the keys are expected in so few of the rows that were scanned that an index may pay.
    /// A page or two are worth one only if the scan reads as much of many files.
    pub(super) fn may_pay(&self, rows_scanned_in_all_files: u64) -> bool {
        (self.rows_scanned >= LEAST_ROWS || rows_scanned_in_all_files >= 8 * LEAST_ROWS)
            && self.share * self.rows_in_file as f64 <= LARGEST_SHARE * self.rows_scanned as f64
    }
}
