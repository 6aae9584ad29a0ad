//! Starting a refresh, following it and cancelling it.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::input::{self, LARGEST_REQUEST, Parameters, Segment};
use super::project::Limit;
use super::{Routes, Shared};
use crate::refreshes::{Refresh, RefreshRequest};
use crate::refusal::{Refusal, Result};

const LONGEST_KEY: usize = 255;
/// A request is kept for as long as its refresh is, so its size is bounded more tightly than a
/// query's.
const LONGEST_SELECTION: usize = 64 << 10;
const LONGEST_WAIT: u64 = 60;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(start, list)).routes(routes!(poll)).routes(routes!(cancel))
}

/// Starts a refresh.
#[utoipa::path(post, path = "/api/refreshes", tag = "refreshes", request_body = RefreshRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat with this key starts nothing")),
    responses(
        (status = ACCEPTED, description = "It is queued", body = Refresh),
        (status = OK, description = "The key is known, and this is its refresh", body = Refresh),
        (status = "4XX", description = "A mistake, or 409 if the key was another request's", body = Refusal),
    ),
)]
async fn start(
    State(service): Shared,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse> {
    let ticket = service.planning.ticket()?;
    let (key, bytes) = (key(&headers)?, input::bytes(body, LARGEST_REQUEST).await?);
    let request: RefreshRequest = match bytes.trim_ascii() {
        [] => RefreshRequest::default(),
        _ => serde_json::from_slice(&bytes).map_err(Refusal::malformed)?,
    };
    if request.select.iter().map(|term| term.len() + size_of::<String>()).sum::<usize>()
        > LONGEST_SELECTION
    {
        return Err(Refusal::invalid(
            "`select` is longer than 64 KiB: `+name` and `name+` pick many models at once",
        ));
    }
    // A repeat is answered even if the project has changed since.
    if service.refreshes.repeated(key.as_deref(), &request)?.is_none() {
        let (service, select) = (service.clone(), request.select.clone());
        ticket.run(async move { service.select_to_run(&select).await.map(drop) }).await?;
    }
    let (tracked, is_new) = service.start(key, request).await?;
    let (refresh, status) =
        (tracked.now(), if is_new { StatusCode::ACCEPTED } else { StatusCode::OK });
    Ok((status, [(LOCATION, format!("/api/refreshes/{}", refresh.id))], Json(refresh)))
}

fn key(headers: &HeaderMap) -> Result<Option<String>> {
    let read = |key: &[u8]| {
        let fitting = str::from_utf8(key)
            .ok()
            .filter(|key| (1..=LONGEST_KEY).contains(&key.len()))
            .map(str::to_owned);
        fitting.ok_or_else(|| {
            Refusal::invalid(format!("an Idempotency-Key is text of 1 to {LONGEST_KEY} bytes"))
        })
    };
    headers.get("idempotency-key").map(|key| read(key.as_bytes())).transpose()
}

#[derive(Serialize, ToSchema)]
struct Refreshes {
    refreshes: Vec<Refresh>,
}

/// Lists the latest refreshes, the newest first.
#[utoipa::path(get, path = "/api/refreshes", tag = "refreshes", params(Limit), responses(
    (status = OK, description = "The refreshes", body = Refreshes),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn list(State(service): Shared, Parameters(limit): Parameters<Limit>) -> Json<Refreshes> {
    Json(Refreshes { refreshes: service.refreshes.latest(limit.get()) })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// Seconds to hold the answer back while the refresh has not ended; at most 60.
    wait: Option<u64>,
}

/// How a refresh stands.
#[utoipa::path(get, path = "/api/refreshes/{id}", tag = "refreshes", params(("id" = String, Path), Wait), responses(
    (status = OK, description = "The refresh", body = Refresh),
    (status = "4XX", description = "A mistake, or 404 if the service does not know it", body = Refusal),
))]
async fn poll(
    State(service): Shared,
    Segment(id): Segment,
    wait: Parameters<Wait>,
) -> Result<Json<Refresh>> {
    let tracked = service.refreshes.get(&id)?;
    let patience = Duration::from_secs(wait.0.wait.unwrap_or(0).min(LONGEST_WAIT));
    if let Ok(_place) = service.polls.try_acquire() {
        let _ = tokio::time::timeout(patience, tracked.ended()).await;
    }
    Ok(Json(tracked.now()))
}

/// Cancels a refresh, unless it has ended. Each table is left as it was, or refreshed whole.
#[utoipa::path(post, path = "/api/refreshes/{id}/cancel", tag = "refreshes", params(("id" = String, Path)), responses(
    (status = OK, description = "The refresh, which has now ended", body = Refresh),
    (status = "4XX", description = "A mistake, or 404 if the service does not know it", body = Refusal),
))]
async fn cancel(State(service): Shared, Segment(id): Segment) -> Result<Json<Refresh>> {
    let tracked = service.refreshes.get(&id)?;
    tracked.cancel.cancel();
    tracked.ended().await;
    Ok(Json(tracked.now()))
}
