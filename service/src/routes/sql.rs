//! `atoll sql` over HTTP, which is how dbt reaches a service.

use std::io::{self, BufWriter, Seek, Write};
use std::sync::{Arc, Mutex, PoisonError};

use atoll_pipeline::{ArrowStream, Observer, Options, ResultSet, json};
use axum::body::Body;
use axum::extract::State;
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, StatusCode};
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
const LARGEST_ARROW_RESULT: usize = 1024;

const ARROW: &str = "application/vnd.apache.arrow.stream";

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

impl Warnings {
    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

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
        require_at_most(self.bytes, LARGEST_RESULT)?;
        self.content.write_all(&text).map_err(Refusal::internal)
    }

    fn finish(mut self) -> io::Result<Response> {
        self.content.write_all(b"}")?;
        Ok(typed("application/json", spool::answer(self.content.into_inner()?)?))
    }
}

fn require_at_most(bytes: usize, most: usize) -> Result<()> {
    if bytes > most << 20 {
        let message =
            format!("the result is larger than {most} MiB: add a LIMIT, or use `atoll sql`");
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message));
    }
    Ok(())
}

/// Its warnings are in the header `Atoll-Warnings`, as a query string.
async fn as_arrow(mut result: ResultSet, warnings: &Warnings) -> Result<Response> {
    let mut stream = ArrowStream::new(&result.schema, spool::new())?;
    while let Some(batch) = result.batches.try_next().await? {
        stream.write(&batch)?;
        let bytes = stream.sink().stream_position().map_err(Refusal::internal)?;
        require_at_most(bytes as usize, LARGEST_ARROW_RESULT)?;
    }
    let mut response = typed(ARROW, spool::answer(stream.finish()?).map_err(Refusal::internal)?);
    let pairs = warnings.all().into_iter().map(|warning| ("warning", warning));
    let header = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    response.headers_mut().insert("atoll-warnings", header.parse().map_err(Refusal::internal)?);
    Ok(response)
}

/// Runs statements against the warehouse. Closing the connection stops them.
#[utoipa::path(post, path = "/api/sql", tag = "project", request_body = SqlRequest, responses(
    (status = OK, description = "The result of the last, in the form that `Accept` asks for", content(
        (SqlResult = "application/json"), (String = "application/vnd.apache.arrow.stream"),
    )),
    (status = "4XX", description = "A statement has failed", body = Refusal),
))]
async fn sql(State(service): Shared, headers: HeaderMap, body: Body) -> Result<Response> {
    let ticket = service.statements.ticket()?;
    let SqlRequest { sql } = input::json(body, LARGEST_SCRIPT).await?;
    let work = async move {
        let warnings = Arc::new(Warnings::default());
        let options = Options { observer: warnings.clone(), ..service.options() };
        let mut result = service.project()?.sql(&sql, &options).await?;
        if headers.get(ACCEPT).is_some_and(|accepted| accepted == ARROW) {
            return as_arrow(result, &warnings).await;
        }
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
        let lead = if lead == "," { "" } else { lead };
        answer.write(&format!(r#"{lead}],"warnings":"#), &warnings.all())?;
        answer.finish().map_err(Refusal::internal)
    };
    ticket.run(work).await
}
