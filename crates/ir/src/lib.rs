//! SQL to relational algebra, and back. No I/O.
//!
//! [`parse_query`] reads the text, and [`bind_query`] resolves it against a [`Catalog`] into a
//! [`Query`], whose plan is a [`Rel`]. Start with `rel.rs`, which defines the algebra.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | text to syntax tree, within the nesting limit |
//! | `bind` | names, types, and SQL's many forms in terms of a few operators |
//! | `decorrelate` | correlated subqueries as joins |
//! | `normalize` | conditions moved down, unused columns dropped, ties broken |
//! | `validate` | what must be true of a plan after every pass |
//! | `fingerprint` | the hash by which stored state is known, and the corrections that change it |
//! | `display` | plans as text |
//! | `picture` | plans and syntax trees as graphs to draw |
//! | `emit` | plans as SQL |

mod bind;
mod build;
mod calls;
mod compat;
mod decorrelate;
mod display;
mod emit;
mod equality;
mod fingerprint;
mod name;
mod normalize;
mod picture;
mod rel;
mod syntax;
mod validate;

pub use atoll_scalar::{Column, Dialect, Moment, Op, Scalar, Session, SqlError};
pub use bind::{
    Catalog, Entry, Parameter, Query, Returns, UserFunction, bind_query, is_aggregate_name,
    is_built_in, referenced_tables, rename_tables,
};
pub use build::{inline, passed};
pub use calls::{
    AggregateCall, AggregateFunction, Frame, FrameBound, SortKey, WindowCall, WindowFunction,
    total_order,
};
pub use compat::*;
pub use emit::{ChangeNames, ChangedTable, emit, emit_delta, emit_line};
pub use equality::{Equality, same_values};
pub use fingerprint::Revision;
pub use name::TableName;
pub use normalize::{highest_rank, prune};
pub use picture::{plan_picture, syntax_picture};
pub use rel::{
    Aggregate, Join, JoinKind, Node, Recursive, Rel, Scan, Source, TopK, Unnest, View, Window,
};
pub use syntax::{
    Declaration, Schemas, parse_declarations, parse_query, parse_query_from, parse_schema, parser,
    syntax_error,
};

#[cfg(test)]
mod manual;
