//! `atoll sql` over HTTP, which is how dbt reaches a service.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, PoisonError};

use atoll_pipeline::{Observer, Options, json};
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::SpooledTempFile;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, Shared, input, typed};
use crate::refusal::{Refusal, Result};
use crate::spool;

/// In MiB. A dbt seed comes as one statement.
const LARGEST_SCRIPT: usize = 32;
const LARGEST_RESULT: usize = 64;

/// As JSON values, rows take many times their size.
const ROWS_AT_ONCE: usize = 256;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(sql))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `sql`")]
struct SqlRequest {
    /// A statement, or several parted by `;`.
    sql: String,
}

/// It is written out as its rows come.
#[derive(ToSchema)]
#[expect(dead_code)]
struct SqlResult {
    /// The `name` and `type` of each.
    #[schema(value_type = Vec<Object>)]
    columns: Value,
    rows: Vec<Vec<Value>>,
    warnings: Vec<String>,
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Observer for Warnings {
    fn warned(&self, warning: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(warning.into());
    }
}

struct Answer {
    content: BufWriter<SpooledTempFile>,
    bytes: usize,
}

impl Answer {
    /// Writes a value as JSON, after the text that leads up to it.
    fn write(&mut self, lead: &str, value: &impl Serialize) -> Result<()> {
        let mut text = Vec::from(lead);
        serde_json::to_writer(&mut text, value).map_err(Refusal::internal)?;
        self.bytes += text.len();
        if self.bytes > LARGEST_RESULT << 20 {
            let message = format!(
                "the result is larger than {LARGEST_RESULT} MiB: add a LIMIT, or use `atoll sql`"
            );
            return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message));
        }
        self.content.write_all(&text).map_err(Refusal::internal)
    }

    fn finish(mut self) -> io::Result<Response> {
        self.content.write_all(b"}")?;
        Ok(typed("application/json", spool::answer(self.content.into_inner()?)?))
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
        let mut answer = Answer { content: BufWriter::new(spool::new()), bytes: 0 };
        answer.write(r#"{"columns":"#, &json::columns(&result.schema))?;
        let mut lead = r#","rows":["#;
        while let Some(batch) = result.batches.try_next().await? {
            for start in (0..batch.num_rows()).step_by(ROWS_AT_ONCE) {
                for row in
                    json::rows(&batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start)))?
                {
                    answer.write(std::mem::replace(&mut lead, ","), &row)?;
                }
            }
        }
        let warnings = warnings.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let lead = if lead == "," { "" } else { lead };
        answer.write(&format!(r#"{lead}],"warnings":"#), &warnings)?;
        answer.finish().map_err(Refusal::internal)
    };
    ticket.run(work).await
}
