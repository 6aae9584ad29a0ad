//! The operators that do more than pass rows on. Most drive one of DataFusion's.

mod accumulators;
mod aggregate;
mod cancel;
mod consolidate;
mod firsts;
mod float_sums;
mod frames;
pub(crate) mod hash_join;
mod order;
mod percentile;
mod runners_up;
mod running;
mod sort;
mod sort_in_memory;
mod sums;
pub(crate) mod unnest;
pub(crate) mod weights;
mod window;
