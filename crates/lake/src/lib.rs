//! Lakehouse tables, with no knowledge of SQL.
//!
//! - A [`Location`] is a folder on a local disk or an object store. [`Accounts`] say whose
//!   credentials reach it.
//! - A [`Catalog`] finds a table by name, and a [`CatalogEntry`] keeps that name in step with one.
//! - A [`TableHandle`] opens the Delta or Iceberg table there, and starts commits to it.
//! - A [`Snapshot`] is one version of the table. A [`Change`] is what separates two.
//! - Both give [`Files`], which a [`Predicate`] prunes and a [`Scan`] reads as [`Split`]s.
//! - [`Indexes`] let a scan look scattered keys up.
//! - An [`ExternalScan`] tells Spark how to read one of them, and [`Transaction::adopt`] takes the
//!   files that it wrote.
//! - A [`Transaction`] makes the next version. [`Snapshot::compact`] and
//!   [`Snapshot::checkpoint_and_vacuum`] keep a table cheap.
//! - [`SortKeys`] put the rows of a new file, or any others in memory, in order.
//! - A [`Salvage`] is what can be read of a table whose log is damaged, and mends it.
//!
//! A table format implements `format::TableFormat` and `files::DataFile`; everything else is
//! shared. `docs/storage.md` says what is written, and `docs/sources.md` what can be read.

mod appended;
mod bounds;
mod catalog;
mod catalogued;
mod change;
mod column;
mod compat;
mod delta;
mod error;
mod external;
mod files;
mod format;
mod handle;
mod iceberg;
mod index;
mod keys;
mod label;
mod layout;
mod metrics;
mod parquet_file;
mod predicate;
mod relocate;
mod salvage;
mod scan;
mod snapshot;
mod sort;
mod storage;
mod variant;
mod version;
mod write;

pub use appended::Appended;
pub use catalog::{Catalog, CatalogEntry, Comments};
pub use catalogued::Holder;
pub use change::Change;
pub use column::conform;
pub use compat::*;
pub use delta::content::ContentId;
pub use delta::log::LOG_FOLDER;
pub use delta::log::warm::stay_warm;
pub use delta::rules::Rules;
pub use error::{Error, Result};
pub use external::{ColumnOrigin, Extent, ExternalScan, RowSelection};
pub use files::Files;
pub use format::{Backlog, HistoryEntry};
pub use handle::TableHandle;
pub use iceberg::publish::{CATALOG_PROPERTY, ICEBERG_PROPERTY, allows_deletion_vectors};
pub use index::{Allowance, IndexSize, IndexUse, Indexes, TableVersions};
pub use keys::KeySet;
pub use layout::{HIDDEN_FOLDER, Layout};
pub use metrics::Metrics;
pub use predicate::Predicate;
pub use salvage::Salvage;
pub use scan::{LookupKeys, RowFilter, Scan, Split};
pub use snapshot::Snapshot;
pub use sort::{SortKeys, rows_of};
pub use storage::{Accounts, FileEntry, Location, ReadAhead};
pub use version::Version;
pub use write::{Definition, Retention, Transaction};
