//! The crate's tests, in one binary. The oracle is a plain list of rows, and delta-rs for the log.

mod catalogs;
mod changes;
mod commits;
mod faulty_store;
mod foreign;
mod iceberg;
mod kernel;
mod keys;
mod locations;
mod lookups;
mod scans;
mod support;
mod types;
mod upkeep;
