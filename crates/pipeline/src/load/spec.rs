//! A flow as it is written.

use atoll_ir::SqlError;
use atoll_project::{File, Reads};
use sqlparser::ast;
use sqlparser::tokenizer::Span;

use crate::Problem;

pub(crate) struct Spec<'a> {
    /// In lower case.
    pub(crate) name: String,
    pub(crate) once: bool,
    pub(crate) query: &'a ast::Query,
    pub(crate) reads: Reads<'a>,
    /// If its query yields whole snapshots, and reads no stream.
    pub(crate) snapshots: Option<SnapshotSpec<'a>>,
    pub(crate) file: &'a File,
    pub(crate) span: Span,
}

pub(crate) enum SnapshotSpec<'a> {
    /// One whenever what it reads has changed, with the time as its version.
    Periodic,
    /// One for each version that this query gives in turn.
    Versioned { query: &'a ast::Query, reads: Reads<'a> },
}

impl Spec<'_> {
    pub(crate) fn problem(&self, error: SqlError) -> Problem {
        self.file.problem(error.at(self.span))
    }
}
