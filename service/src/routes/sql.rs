//! `atoll sql` over HTTP, which is how dbt reaches a service.

use std::sync::{Arc, Mutex, PoisonError};

use atoll_pipeline::{Observer, Options, json};
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, Shared, input, typed};
use crate::refusal::{Refusal, Result};

/// In MiB. A dbt seed comes as one statement.
const LARGEST_SCRIPT: usize = 32;
const LARGEST_RESULT: usize = 64;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(sql))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `sql`")]
struct SqlRequest {
    /// A statement, or several parted by `;`.
    sql: String,
}

#[derive(Serialize, ToSchema)]
struct SqlResult {
    /// The `name` and `type` of each.
    #[schema(value_type = Vec<Object>)]
    columns: Value,
    #[schema(value_type = Vec<Vec<Value>>)]
    rows: Vec<Box<RawValue>>,
    warnings: Vec<String>,
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Observer for Warnings {
    fn warned(&self, warning: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(warning.into());
    }
}

/// Runs statements against the warehouse. Closing the connection stops them.
#[utoipa::path(post, path = "/api/sql", tag = "project", request_body = SqlRequest, responses(
    (status = OK, description = "The result of the last", body = SqlResult),
    (status = "4XX", description = "A statement has failed", body = Refusal),
))]
async fn sql(State(service): Shared, body: Body) -> Result<Response> {
    let ticket = service.statements.ticket()?;
    let SqlRequest { sql } = input::json(body, LARGEST_SCRIPT).await?;
    let work = async move {
        let warnings = Arc::new(Warnings::default());
        let options = Options { observer: warnings.clone(), ..service.options() };
        let mut result = service.project()?.sql(&sql, &options).await?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = result.batches.try_next().await? {
            for row in json::rows(&batch)? {
                let row = to_raw_value(&row).map_err(Refusal::internal)?;
                bytes += row.get().len() + size_of::<Box<RawValue>>();
                rows.push(row);
            }
            if bytes > LARGEST_RESULT << 20 {
                let message = format!(
                    "the result is larger than {LARGEST_RESULT} MiB: add a LIMIT, or use `atoll sql`"
                );
                return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message));
            }
        }
        let warnings = warnings.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let answer = SqlResult { columns: json::columns(&result.schema), rows, warnings };
        Ok(typed("application/json", serde_json::to_vec(&answer).map_err(Refusal::internal)?))
    };
    ticket.run(work).await
}
