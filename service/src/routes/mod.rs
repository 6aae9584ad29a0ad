//! The endpoints, a file for each kind of caller.

mod coral;
mod input;
mod page;
mod project;
mod refreshes;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::guard::guard;
use crate::refusal::{Refusal, Result};
use crate::service::Service;
use crate::telemetry::observe;

const SVG: &str = "image/svg+xml";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const TIME_FOR_LAGS: Duration = Duration::from_secs(5);

type Shared = State<Arc<Service>>;
type Routes = OpenApiRouter<Arc<Service>>;

#[derive(OpenApi)]
#[openapi(info(title = "Atoll"), security(("token" = []), ()))]
struct Api;

pub(crate) fn router(service: Arc<Service>) -> Router {
    let guarded = [coral::routes(), project::routes(), refreshes::routes(), sql::routes()]
        .into_iter()
        .fold(Routes::new().routes(routes!(metrics)), Routes::merge)
        .route_layer(from_fn_with_state(service.clone(), guard));
    let (router, mut api) = Routes::with_openapi(Api::openapi())
        .routes(routes!(health))
        .merge(guarded)
        .split_for_parts();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", token);
    router
        .route("/openapi.json", get(Json(api)))
        .merge(page::routes())
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(map_response(crate::spool::if_large))
        .layer(map_response(with_policy))
        .layer(from_fn_with_state(service.telemetry.clone(), observe))
        .with_state(service)
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
    version: &'static str,
}

/// Says that the service is up.
#[utoipa::path(get, path = "/health", security(()), responses((status = OK, description = "It is", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", responses(
    (status = OK, description = "The metrics", body = String, content_type = "application/openmetrics-text"),
    (status = "4XX", description = "Not allowed", body = Refusal),
))]
async fn metrics(State(service): Shared) -> Result<Response> {
    // The other metrics are wanted most when the service is too busy or too broken for these.
    let lags = tokio::time::timeout(TIME_FOR_LAGS, project::lags(service.clone())).await;
    let lags = lags.ok().and_then(Result::ok).unwrap_or_default();
    let text = service.telemetry.text(&lags).map_err(Refusal::internal)?;
    Ok(typed("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}

async fn not_found(uri: Uri) -> Refusal {
    let endpoints = "GET /openapi.json lists the endpoints, such as POST /api/incremental/rewrite";
    Refusal::not_found(format!("nothing is at {}: {endpoints}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}

/// Should a user's text ever be taken for markup, it could still run no script and reach no other
/// site.
async fn with_policy(response: Response) -> impl IntoResponse {
    (
        [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ],
        response,
    )
}

fn typed(content_type: &'static str, body: impl IntoResponse) -> Response {
    ([(CONTENT_TYPE, content_type)], body).into_response()
}
