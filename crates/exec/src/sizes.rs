//! How much memory rows take.

use std::ops::Range;
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use datafusion_common::{DataFusionError, Result};

pub(crate) const BATCH_ROWS: usize = 8192;

/// A batch has fewer rows if they would be larger than this.
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// `bytes`, or in tests, where even a few rows are to take the ways of many, next to none.
pub(crate) fn threshold(bytes: usize) -> usize {
    static IS_FORCED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("ATOLL_FORCE_SPILLS").is_some());
    if *IS_FORCED { 100 } else { bytes }
}

/// The size of its own values. Arrow's figure also counts, for every batch, the whole buffers that
/// it shares.
pub(crate) fn bytes_of(batch: &RecordBatch) -> usize {
    let rows = batch.num_rows();
    rows + batch.columns().iter().map(|array| bytes_in(array, 0..rows)).sum::<usize>()
}

#[recursive::recursive]
fn bytes_in(array: &dyn Array, rows: Range<usize>) -> usize {
    let within = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    match array.data_type() {
        DataType::Utf8View => {
            let lengths = array.as_string_view().views()[rows].iter().map(|view| *view as u32);
            lengths.map(|length| 16 + if length > 12 { length as usize } else { 0 }).sum()
        }
        DataType::Binary => 4 * rows.len() + within(array.as_binary::<i32>().offsets()).len(),
        DataType::LargeBinary => {
            let offsets = array.as_binary::<i64>().offsets();
            8 * rows.len() + (offsets[rows.end] - offsets[rows.start]) as usize
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            4 * rows.len() + bytes_in(lists.values(), within(lists.offsets()))
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            4 * rows.len() + bytes_in(maps.entries(), within(maps.offsets()))
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|field| bytes_in(field, rows.clone())).sum()
        }
        other => rows.len() * other.primitive_width().unwrap_or(1),
    }
}

/// How many rows a batch may have in which any of these rows is repeated. Texts do not count, since
/// their copies share their bytes.
pub(crate) fn most_copies<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> usize {
    let is_copied = |array: &&ArrayRef| {
        atoll_types::has_parts(array.data_type()) || *array.data_type() == DataType::Binary
    };
    let largest = |array: &ArrayRef| (0..array.len()).map(|at| bytes_in(array, at..at + 1)).max();
    let row: usize = columns.into_iter().filter(is_copied).filter_map(largest).sum();
    (BATCH_BYTES / row.max(1)).clamp(1, BATCH_ROWS)
}

/// [`atoll_memory::require`], for operators.
pub(crate) fn require(bytes: usize, what: impl std::fmt::Display) -> Result<()> {
    atoll_memory::require(bytes, what).map_err(|error| DataFusionError::External(error.into()))
}

/// Whether what holds these bytes, and may hold `most`, must stop or spill. While the process is
/// short of memory, an eighth must do.
pub(crate) fn is_too_much(bytes: usize, most: usize) -> bool {
    bytes > most || (bytes > most / 8 && atoll_memory::is_short())
}
