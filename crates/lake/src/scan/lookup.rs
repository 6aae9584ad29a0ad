//! Reading the rows that have some keys through a file's indexes, without opening the file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array, UInt64Array};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{Fields, Schema, UInt32Type};
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::{BATCH_ROWS, Plan, ROW_BITS};
use crate::files::{Part, PartRows};
use crate::index::keys::KeyIndex;
use crate::index::names::{FileName, IndexKind};
use crate::index::{IndexFile, IndexUse, Miss, values};
use crate::{KeySet, Result};

/// A file with fewer rows is scanned in about the time that it takes to open its indexes.
const LEAST_ROWS: u64 = 32_768;

/// Keys that are expected in a larger share of the rows are not looked up.
const LARGEST_SHARE: f64 = 0.125;

/// A column with more rows for each value is no identifier: any of its keys is likely to be there.
const MOST_ROWS_OF_AN_IDENTIFIER: usize = 1024;

/// A piece of a lookup is about this many rows, so that all cores get some.
const ROWS_PER_PIECE: usize = 2 * BATCH_ROWS;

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

struct Lookup {
    plan: Arc<Plan>,
    index_use: Arc<IndexUse>,
    name: FileName,
    /// The file's number in its snapshot.
    number: usize,
    keys: Arc<KeySet>,
    key_index: IndexFile,
    /// By the column's place in the plan.
    values: BTreeMap<usize, IndexFile>,
    deleted: Arc<RoaringTreemap>,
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
        rows_scanned: 0,
        rows_found: AtomicU64::new(0),
    };
    if indexes.is_eager
        && let Err(error) = indexes.build_now(&miss(candidates[0])).await
    {
        tracing::warn!(%error, "an index was not built");
    }

    let open = |column: usize, kind| indexes.open(&name, &plan.columns[column], kind);
    let mut best_lacking = None;
    for candidate @ (column, LookupKeys { keys, .. }) in candidates {
        let Some(key_index) = open(*column, IndexKind::Keys) else {
            best_lacking.get_or_insert(candidate);
            continue;
        };
        if !indexes.is_eager && finds_too_many(&key_index, keys, part.row_count()) {
            continue;
        }
        let values = read.iter().map(|&at| Some((at, open(at, IndexKind::Values)?)));
        let Some(values) = values.collect() else {
            return Ok(Access::Scanned(Some(miss(candidate).into())));
        };
        let lookup = Arc::new(Lookup {
            plan: plan.clone(),
            index_use: index_use.clone(),
            name: name.clone(),
            number,
            keys: keys.clone(),
            key_index,
            values,
            deleted: part.file.deleted().await?,
        });
        let scanned = || Access::Scanned(Some(miss(candidate).into()));
        return Ok(lookup.pieces().map_or_else(scanned, Access::Indexed));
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
fn finds_too_many(index: &IndexFile, keys: &KeySet, rows: u64) -> bool {
    KeyIndex::new(index).is_some_and(|index| {
        let found = index.within(keys.words()).len() * index.rows_per_key();
        index.rows_per_key() > MOST_ROWS_OF_AN_IDENTIFIER
            && found as f64 > LARGEST_SHARE * rows as f64
    })
}

impl Lookup {
    fn pieces(self: &Arc<Self>) -> Option<Vec<Piece>> {
        let index = KeyIndex::new(&self.key_index)?;
        let (within, rows_per_key) = (index.within(self.keys.words()), index.rows_per_key().max(1));
        let piece = |words: Range<usize>, finds_nulls| Piece {
            lookup: self.clone(),
            expected_rows: (words.len() * rows_per_key) as u64,
            words,
            finds_nulls,
        };
        let step = ROWS_PER_PIECE.div_ceil(rows_per_key);
        let of_words = within
            .clone()
            .step_by(step)
            .map(|start| piece(start..within.end.min(start + step), false));
        Some(of_words.chain(self.keys.has_null().then(|| piece(0..0, true))).collect())
    }

    fn take(&self, column: usize, rows: &[u32]) -> Result<ArrayRef> {
        let about = &self.plan.columns[column];
        let array = values::take(&self.values[&column], &about.data_type, rows)
            .map_err(|error| self.index_use.indexes.discard(&self.name, about, error))?;
        self.plan.metrics.count_bytes(array.get_buffer_memory_size());
        Ok(array)
    }

    /// Those of the rows that pass the filters. A column is read when it is first needed.
    fn batch(&self, rows: &[u32]) -> Result<RecordBatch> {
        let mut rows = UInt32Array::from(rows.to_vec());
        let mut at_hand = BTreeMap::<usize, ArrayRef>::new();
        for filter in &self.plan.filters {
            let fields: Fields =
                filter.inputs.iter().map(|&at| self.plan.columns[at].field()).collect();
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
        let mut arrays = self.columns(&self.plan.output, &rows, &mut at_hand)?;
        if self.plan.positions {
            let first = (self.number as u64) << ROW_BITS;
            arrays.push(Arc::new(UInt64Array::from_unary(&rows, |row| first + u64::from(row))));
        }
        batch_of(self.plan.schema.clone(), arrays, rows.len())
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
    pub(super) fn batches(self) -> impl Iterator<Item = Result<RecordBatch>> {
        let lookup = self.lookup;
        let mut rows = Vec::new();
        if let Some(index) = KeyIndex::new(&lookup.key_index) {
            rows = index.rows_with(&lookup.keys.words()[self.words]);
            rows.extend(index.null_rows().take_while(|_| self.finds_nulls));
        }
        if !lookup.deleted.is_empty() {
            rows.retain(|&row| !lookup.deleted.contains(row.into()));
        }
        lookup.plan.metrics.rows.fetch_add(rows.len() as u64, Ordering::Relaxed);
        let starts = (0..rows.len()).step_by(BATCH_ROWS);
        let batches =
            starts.map(move |start| lookup.batch(&rows[start..rows.len().min(start + BATCH_ROWS)]));
        batches.filter_ok(|batch| batch.num_rows() > 0)
    }
}

fn batch_of(schema: Arc<Schema>, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

impl Miss {
    /// Whether the keys are expected in so few of the rows that were scanned that an index may pay.
    pub(super) fn may_pay(&self, rows_in_file: u64) -> bool {
        self.rows_scanned >= LEAST_ROWS
            && self.share * rows_in_file as f64 <= LARGEST_SHARE * self.rows_scanned as f64
    }
}
