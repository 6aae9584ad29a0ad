//! The operators that do more than pass rows on.

mod accumulators;
mod aggregate;
mod cancel;
mod consolidate;
mod firsts;
mod float_sums;
pub(crate) mod join;
mod order;
mod percentile;
mod runners_up;
mod sort;
mod sort_in_memory;
mod sums;
pub(crate) mod unnest;
pub(crate) mod weights;
mod window;
