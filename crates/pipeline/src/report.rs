//! What a run tells of each model and each job.

use atoll_engine::Strategy;
use atoll_project::Problem;
use atoll_statements::Violation;
use serde::{Deserialize, Serialize};

/// What a refresh did to one model.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Refreshed {
    pub name: String,
    pub status: Status,
    /// `incremental` or `full`.
    #[schema(value_type = Option<String>)]
    pub strategy: Option<Strategy>,
    /// Why it took that strategy, failed or was skipped.
    pub reason: Option<String>,
    pub rows_inserted: u64,
    pub rows_deleted: u64,
    pub files_read: u64,
    pub bytes_read: u64,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expectations: Vec<Tally>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub error: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Refreshed,
    /// No source moved, and nothing was written.
    Unchanged,
    Failed,
    /// A model that it reads failed.
    Skipped,
}

/// How rows fared against one expectation: all the rows of a materialized view's query, or those
/// that a streaming table has just taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Tally {
    pub name: String,
    pub action: Violation,
    pub passed_rows: u64,
    pub failed_rows: u64,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct NodeRun {
    pub name: String,
    pub kind: NodeKind,
    pub status: NodeStatus,
    pub reason: Option<String>,
    pub attempts: u32,
    /// In seconds from the start of the run.
    pub started: Option<f64>,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<Refreshed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeStatus {
    Succeeded,
    /// In the run that this one resumes.
    SucceededBefore,
    Failed,
    /// A dependency failed, or the run was stopped.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeKind {
    MaterializedView,
    StreamingTable,
    Command,
    Sql,
    Notebook,
}
