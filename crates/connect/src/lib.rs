//! A client for Spark Connect, with just what it takes to have Spark turn Parquet files into
//! Parquet files.
//!
//! A [`Remote`] is a server's address. A [`Session`] on it collects or writes a [`Relation`].
//! `proto` holds the messages.

mod proto;
mod relation;
mod remote;
mod session;

pub use relation::{Item, Relation};
pub use remote::Remote;
pub use session::Session;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message holds the token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; write it as sc://host:port, or sc://host:port/;name=value;name=value")]
    Address(String),

    #[error("cannot reach Spark at {remote}: {reason}")]
    Unreachable { remote: String, reason: String },

    /// Spark's own message.
    #[error("Spark: {0}")]
    Failed(String),

    #[error("cannot exchange rows with Spark: {0}")]
    Arrow(#[from] arrow::error::ArrowError),
}

impl Error {
    /// Whether an expression failed on a row: by SQL's classes, a data exception or a raised error.
    pub fn is_about_data(&self) -> bool {
        matches!(self, Self::Failed(message) if ["SQLSTATE: 22", "SQLSTATE: P0"].iter().any(|state| message.contains(state)))
    }
}
