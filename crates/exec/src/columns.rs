//! Which columns an expression reads.

use atoll_ir::{Column, Scalar};

/// Those of `columns` that are `needed`, or that one of the expressions reads.
pub(crate) fn among<'s>(
    columns: &[Column],
    needed: &[Column],
    read: impl IntoIterator<Item = &'s Scalar>,
) -> Vec<Column> {
    let read: Vec<_> = read.into_iter().flat_map(Scalar::columns).collect();
    columns
        .iter()
        .filter(|column| needed.contains(column) || read.contains(column))
        .cloned()
        .collect()
}

pub(crate) fn reads_only(scalar: &Scalar, columns: &[Column]) -> bool {
    scalar.columns().iter().all(|column| columns.contains(column))
}
