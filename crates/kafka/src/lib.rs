//! The records of Kafka's topics, read into Arrow. It knows no SQL, and stores nothing in Kafka:
//! the caller keeps the [`Positions`], and commits them together with the rows.
//!
//! [`Options`] become a [`Source`]. That asks the brokers where each partition ends now, and what
//! lies between the positions and those ends is [`Unread`].
//!
//! | Module | Job |
//! |---|---|
//! | `options`, `connection` | which records, and how the brokers are reached |
//! | `client` | librdkafka's consumers, kept between refreshes |
//! | `positions` | where reading goes on, and whether anything was lost. No I/O |
//! | `fetch` | the committed records between two offsets |
//! | `rows` | those records as batches |
//! | `source` | all that, as futures and streams |

mod client;
mod connection;
mod error;
mod fetch;
mod options;
mod positions;
mod rows;
mod source;

pub use connection::Piece;
pub use error::Error;
pub use options::Options;
pub use positions::Positions;
pub use source::{Source, Unread};
