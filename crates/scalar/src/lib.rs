//! Scalar expressions with Spark's meaning.

mod build;
mod error;
mod tree;

pub use error::{Result, SqlError};
pub use tree::{Call, Column, Moment, Op, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function;
