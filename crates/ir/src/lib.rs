//! SQL to relational algebra, and back. No I/O.

mod calls;
mod name;
mod rel;

pub use calls::{AggregateCall, AggregateFunction, Frame, FrameBound, SortKey, WindowCall, WindowFunction};
pub use name::TableName;
pub use rel::{Aggregate, Join, JoinKind, Node, Recursive, Rel, Scan, Source, TopK, Unnest, View, Window};
