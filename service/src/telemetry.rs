//! Prometheus metrics, and the log's line for each request and each model's refresh.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use atoll_pipeline::{ModelStatus, Refreshed};
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use chrono::Utc;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use serde::Serialize;

/// Routes that are called all day by machines, and so are logged only at the level `debug`.
const PROBES: [&str; 2] = ["/health", "/metrics"];

type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub(crate) struct Telemetry {
    registry: Registry,
    requests: By<2, Counter>,
    request_seconds: By<1, Histogram>,
    refreshes: By<1, Counter>,
    pub(crate) unfinished: Gauge,
    model_refreshes: By<3, Counter>,
    model_seconds: By<1, Histogram>,
    model_rows: By<2, Counter>,
    model_success: By<1, Gauge>,
}

impl Default for Telemetry {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let times = || {
            By::<1, Histogram>::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 12))
            })
        };
        let mut registry = Registry::with_prefix("atoll");
        let all = &mut registry;
        Self {
            requests: add(all, "http_requests", "Requests that were answered", By::default()),
            request_seconds: add(all, "http_request_seconds", "The time to answer", times()),
            refreshes: add(all, "refreshes", "Refreshes that have ended", By::default()),
            unfinished: add(
                all,
                "refreshes_unfinished",
                "Refreshes that wait or run",
                Gauge::default(),
            ),
            model_refreshes: add(
                all,
                "model_refreshes",
                "How each model's refreshes ended",
                By::default(),
            ),
            model_seconds: add(
                all,
                "model_refresh_seconds",
                "The time to refresh a model",
                times(),
            ),
            model_rows: add(
                all,
                "model_rows",
                "Rows that refreshes inserted and deleted",
                By::default(),
            ),
            model_success: add(
                all,
                "model_last_success_seconds",
                "When a model was last up to date",
                By::default(),
            ),
            registry,
        }
    }
}

impl Telemetry {
    /// With the lags of those of `models` that have a target.
    pub(crate) fn text(&self, models: &[ModelStatus]) -> Result<String, std::fmt::Error> {
        let mut lags = Registry::with_prefix("atoll");
        let mut add = |name, help, value: fn(&ModelStatus) -> Option<f64>| {
            let gauges = By::<1, Gauge<f64, AtomicU64>>::default();
            for model in models.iter().filter(|model| model.target_lag_seconds.is_some()) {
                if let Some(value) = value(model) {
                    gauges.get_or_create(&[("model", model.name.clone())]).set(value);
                }
            }
            lags.register(name, help, gauges);
        };
        add("model_lag_seconds", "The age of the oldest change that a model lacks", |m| {
            m.lag_seconds
        });
        add("model_target_lag_seconds", "The lag that it states", |m| m.target_lag_seconds);
        add("model_lag_missed", "1 if its lag is over that", |m| m.lag_missed.map(f64::from));
        let mut text = String::new();
        [&self.registry, &lags].into_iter().try_for_each(|all| encode_registry(&mut text, all))?;
        encode_eof(&mut text).map(|()| text)
    }

    pub(crate) fn refresh_ended(&self, id: &str, status: impl Serialize, reports: &[Refreshed]) {
        reports.iter().for_each(|report| self.model_ended(Some(id), report));
        let status = word(status);
        tracing::info!(refresh = id, status, "a refresh has ended");
        self.refreshes.get_or_create(&[("status", status)]).inc();
    }

    /// `refresh` is the id of the one that a request started.
    pub(crate) fn model_ended(&self, refresh: Option<&str>, report: &Refreshed) {
        let Refreshed { name, reason, rows_inserted, rows_deleted, seconds, .. } = report;
        let (status, strategy) = (word(report.status), word(report.strategy));
        tracing::info!(
            refresh,
            model = name,
            status,
            strategy,
            reason,
            rows_inserted,
            rows_deleted,
            seconds
        );
        let model = || ("model", name.clone());
        self.model_refreshes
            .get_or_create(&[model(), ("status", status), ("strategy", strategy)])
            .inc();
        self.model_seconds.get_or_create(&[model()]).observe(*seconds);
        for (change, rows) in [("inserted", rows_inserted), ("deleted", rows_deleted)] {
            self.model_rows.get_or_create(&[model(), ("change", change.into())]).inc_by(*rows);
        }
        if report.succeeded() {
            self.is_up_to_date(name);
        }
    }

    pub(crate) fn is_up_to_date(&self, model: &str) {
        self.model_success.get_or_create(&[("model", model.into())]).set(Utc::now().timestamp());
    }
}

/// An enum's variant, as JSON spells it.
fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

/// Only the route is recorded. A path, a query string or a body may hold a secret, and would make
/// labels without end.
pub(crate) async fn observe(
    State(telemetry): State<Arc<Telemetry>>,
    request: Request,
    next: Next,
) -> Response {
    let route =
        request.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str).to_owned();
    let (method, start) = (request.method().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), start.elapsed().as_secs_f64());
    if PROBES.contains(&route.as_str()) {
        tracing::debug!(%method, route, status, seconds, "request");
    } else {
        tracing::info!(%method, route, status, seconds, "request");
    }
    let route = ("route", route);
    telemetry.request_seconds.get_or_create(std::array::from_ref(&route)).observe(seconds);
    telemetry.requests.get_or_create(&[route, ("status", status.to_string())]).inc();
    response
}
