//! Scalar expressions with the meaning of Spark 4 in ANSI mode.
//!
//! ```text
//! AST ─bind→ Scalar ─┬─compile→ a DataFusion physical expression
//!                    └─render→  Spark, DuckDB or Trino SQL
//! ```
//!
//! - `tree` is the typed expression, `build` has short ways to make one, and `analysis` asks about
//!   and folds one.
//! - `bind` reads sqlparser's AST, and `typing` holds Spark's coercion rules.
//! - `functions` is the table of functions: for each its signature, its kernel and its SQL in every
//!   target.
//! - `eval` compiles and runs expressions, and `render` writes them.
//! - `exact` adds floats up without rounding.
//! - `lengths` has the rules of CHAR and VARCHAR columns.
//! - `zone` and `collation` rewrite what depends on a time zone or a collation, so that no kernel
//!   and no translation need know of either.
//! - `stable` spells types and constants for fingerprints.
//! - `text` reads and writes numbers, dates and patterns as Java does.

mod analysis;
mod bind;
mod build;
mod collation;
mod compat;
mod dialect;
mod error;
mod eval;
mod exact;
mod failure;
mod function_id;
mod functions;
mod lengths;
mod render;
mod session;
#[doc(hidden)]
pub mod stable;
mod text;
mod tree;
mod types;
mod typing;
mod zone;

pub use atoll_types::list_type;
pub(crate) use atoll_types::{map_type, struct_type};
pub use bind::{Argument, Scope, bind_expression, bind_field, bind_type, in_order, parse_type};
pub use build::comparable;
pub use collation::{Collations, resolve_collations};
pub use compat::*;
pub use dialect::{Dialect, quote_identifier, quote_string};
pub use error::{Result, SqlError};
pub use eval::cast::variant::variant_json;
pub use eval::{compile, field_name, for_each_row, schema_of};
pub use exact::{ExactSum, Of};
pub use function_id::Function;
pub use functions::{
    apply, cast_in, function_reference, harmonize_in, is_function, reads_state, resolve as apply_in,
};
pub use lengths::{column_type_name, pad_to_compare};
pub use render::{render, sort_key, sorted_values};
pub use session::{Session, time_zone_named};
pub use text::pattern::time_reader;
pub use tree::{Call, Column, Moment, Op, Scalar};
pub use types::{holds_float, holds_map, holds_variant, type_name};
pub use typing::{cast, common_type, condition, field};
pub use zone::zone_of_clock;

#[cfg(test)]
mod tests;
