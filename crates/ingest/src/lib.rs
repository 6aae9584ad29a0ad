//! CSV, JSON and Parquet files as they land, read into Arrow. It knows no SQL, and keeps no state
//! between runs.
//!
//! A [`Landing`] lists its files, works out their [`Columns`], and reads them. No value is dropped
//! on the way: one that does not fit goes to the rescued data, and a file that could be read in two
//! ways is an [`Error`].
//!
//! | Module | Job |
//! |---|---|
//! | `options`, `listing`, `reach` | which files, and how they are written |
//! | `text`, `csv`, `json` | from bytes to cells, which go to a `records::Sink` |
//! | `columns`, `infer`, `survey` | the sink that finds columns and their types |
//! | `batch`, `build`, `parse` | the sink that makes batches |
//! | `parquet` | the same for a format that has its own types |

mod batch;
mod build;
mod columns;
mod csv;
mod error;
mod glob;
mod infer;
mod json;
mod landing;
mod listing;
mod options;
mod parquet;
mod parse;
mod reach;
mod records;
mod survey;
mod text;
mod times;

pub use batch::Reading;
pub use columns::{Columns, Depth};
pub use error::{Error, Result};
pub use landing::{Landing, Readings};
pub use listing::File;
pub use options::Options;
pub use reach::Reach;
pub use survey::Survey;
pub use times::Times;
