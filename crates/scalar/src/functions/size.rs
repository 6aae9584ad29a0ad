//! A limit on what one call may build from a count or from short arguments, which could otherwise
//! exhaust memory.

use crate::eval::room::require;
use crate::eval::{Args, Row, Value};
use crate::failure::{Outcome, fail};

/// What an element of an array counts as, beside its own text.
pub(super) const ELEMENT: u64 = 16;
const MOST_IN_A_VALUE: u64 = 128 << 20;
const MOST_IN_A_BATCH: u64 = 2 << 30;

/// The bytes that a call would build for a row.
pub(super) type Estimate = fn(&Row) -> u64;

/// Fails before anything is built, or gives the bytes of the result.
pub(super) fn check(function: &str, args: &Args, estimate: Estimate) -> Outcome<usize> {
    let mut total = 0;
    args.for_each(&mut |row| {
        let bytes = estimate(row);
        if bytes > MOST_IN_A_VALUE {
            let (most, elements) = (MOST_IN_A_VALUE >> 20, MOST_IN_A_VALUE / ELEMENT);
            fail!("`{function}` would build a value past the size limit of {most} MiB, or {elements} elements");
        }
        total += bytes;
        if total > MOST_IN_A_BATCH {
            fail!(
                "`{function}` would build more than the size limit of {} GiB for a batch of rows",
                MOST_IN_A_BATCH >> 30
            );
        }
        Ok(())
    })?;
    args.require(total as usize).map(|()| total as usize)
}

/// For a kernel whose text can be as long as the product of its arguments' lengths.
pub(super) fn check_text(function: &str, bytes: usize) -> Outcome<()> {
    if i32::try_from(bytes).is_err() {
        fail!("`{function}` would build a text past the size limit of 2 GiB");
    }
    require(2 * bytes, format_args!("the result of `{function}`"))
}

pub(super) fn times(bytes: u64, count: i64) -> u64 {
    bytes.saturating_mul(count.max(0).unsigned_abs())
}

#[recursive::recursive]
pub(super) fn of(value: &Value) -> u64 {
    match value {
        Value::Str(text) => text.len() as u64,
        Value::Bytes(bytes) => bytes.len() as u64,
        Value::List(items) => items.iter().map(|item| ELEMENT + of(item)).sum(),
        Value::Map(entries) => {
            entries.iter().map(|(key, value)| 2 * ELEMENT + of(key) + of(value)).sum()
        }
        _ => 0,
    }
}
