//! The endpoints, and the limits on a request.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use atoll_pipeline::Project;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use sqlparser::tokenizer::{Location, Span};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use crate::{Answer, Failure, FailureKind, Request};

const LARGEST_BODY: usize = 1 << 20;
const TIME_TO_SEND: Duration = Duration::from_secs(30);
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);
/// Enough for a query at the nesting limit. Only the part that is used takes memory.
const WORKER_STACK: usize = 256 << 20;

struct Service {
    project_dir: PathBuf,
    /// One permit for each rewrite that may run at once.
    workers: Arc<Semaphore>,
}

pub(crate) fn router(project_dir: PathBuf) -> Router {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let service = Service { project_dir, workers: Arc::new(Semaphore::new(2 * cores)) };
    Router::new()
        .route("/health", get(health))
        .route("/api/incremental/rewrite", post(rewrite))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(Arc::new(service))
}

async fn health() -> Response {
    Json(serde_json::json!({ "status": "ok", "version": env!("CARGO_PKG_VERSION") })).into_response()
}

async fn not_found(uri: Uri) -> Response {
    let endpoints = "POST /api/incremental/rewrite and GET /health";
    refusal(StatusCode::NOT_FOUND, format!("nothing is at {}: the endpoints are {endpoints}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Response {
    refusal(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}

fn refusal(status: StatusCode, message: impl ToString) -> Response {
    (status, Json(Failure::invalid(message))).into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.kind {
            FailureKind::Invalid => StatusCode::BAD_REQUEST,
            FailureKind::Refused => StatusCode::UNPROCESSABLE_ENTITY,
            FailureKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(self)).into_response()
    }
}

async fn rewrite(State(service): State<Arc<Service>>, request: axum::extract::Request) -> Response {
    let body = match tokio::time::timeout(TIME_TO_SEND, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => body,
        Ok(Err(rejection)) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let limits = "the size limit of 1 MiB (the nesting limit is 1,000 levels)";
            return refusal(rejection.status(), format!("the request is larger than {limits}"));
        }
        Ok(Err(rejection)) => return refusal(rejection.status(), rejection.body_text()),
        Err(_) => return refusal(StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive within 30 seconds"),
    };
    match tokio::time::timeout(TIME_TO_ANSWER, service.rewrite(&body)).await {
        Ok(answer) => answer.map(Json).into_response(),
        Err(_) => refusal(StatusCode::SERVICE_UNAVAILABLE, "the rewrite did not end within 60 seconds"),
    }
}

fn malformed(error: serde_json::Error) -> Failure {
    let at = Location::new(error.line() as u64, error.column().max(1) as u64);
    let mut failure = Failure::invalid(format!("invalid JSON request: {error}"));
    failure.error = failure.error.at(Span::new(at, at));
    failure
}

impl Service {
    /// Works on a thread of its own, so that neither a long rewrite nor a panic touches the threads that serve.
    async fn rewrite(&self, body: &[u8]) -> Result<Answer, Failure> {
        let internal = |cause: &dyn std::fmt::Display| Failure::new(FailureKind::Internal, cause);
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let request: Request = serde_json::from_slice(body).map_err(malformed)?;
        let permit = self.workers.clone().acquire_owned().await.map_err(|error| internal(&error))?;
        let (runtime, project_dir) = (Handle::current(), self.project_dir.clone());
        let (sender, receiver) = oneshot::channel();
        let work = move || {
            // The project is opened anew each time, so that edits and new tables are seen.
            let project = request.schema.is_none().then(|| Project::open(&project_dir, &[])).transpose();
            let answer = project
                .map_err(|problem| Failure::invalid(format!("the project cannot be read: {}", problem.message)))
                .and_then(|project| runtime.block_on(crate::rewrite(request, project.as_ref())));
            // Nobody is listening if the client has gone.
            let _ = sender.send(answer);
            drop(permit);
        };
        let worker = std::thread::Builder::new().name("rewrite".into()).stack_size(WORKER_STACK);
        worker.spawn(work).map_err(|error| internal(&error))?;
        receiver.await.map_err(|_| internal(&"internal error in the rewrite; the service's log has the details"))?
    }
}
