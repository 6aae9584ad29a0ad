//! The project as it stands. The answers are those of the commands' `--json`.

use std::collections::HashMap;
use std::sync::Arc;

use atoll_picture::Kind;
use atoll_pipeline::{Freshness, ModelStatus, Node, Workflow};
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::input::{Parameters, Segment};
use super::{Routes, SVG, Shared, typed};
use crate::refusal::{Refusal, Result};
use crate::service::Service;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(models))
        .routes(routes!(model))
        .routes(routes!(history))
        .routes(routes!(status))
        .routes(routes!(explain))
        .routes(routes!(verify))
        .routes(routes!(graph))
}

/// Does the work in its turn among the other requests.
async fn planned<T: Send + 'static, F>(
    service: Arc<Service>,
    work: impl FnOnce(Arc<Service>) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    service.planning.ticket()?.run(work(service)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Select {
    /// `name`, `+name` or `name+`, or several with commas between them. By default, all.
    select: Option<String>,
}

impl Select {
    fn terms(&self) -> &[String] {
        self.select.as_slice()
    }
}

#[derive(Serialize, ToSchema)]
struct Models {
    models: Vec<Node>,
}

/// Lists the models, each after those that it reads.
#[utoipa::path(get, path = "/api/models", tag = "project", params(Select), responses(
    (status = OK, description = "The models", body = Models),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn models(
    State(service): Shared,
    Parameters(select): Parameters<Select>,
) -> Result<Json<Models>> {
    planned(service, |service| async move {
        let workflow = service.project_to_show(select.terms()).await?.workflow(select.terms())?;
        Ok(Json(Models {
            models: workflow.nodes().iter().filter(|node| node.kind.is_model()).cloned().collect(),
        }))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Model {
    #[serde(flatten)]
    node: Node,
    /// Its path in the project.
    file: String,
    /// The file's text, after its template was rendered.
    sql: String,
}

/// One model, and the file that defines it.
#[utoipa::path(get, path = "/api/models/{name}", tag = "project", params(("name" = String, Path)), responses(
    (status = OK, description = "The model", body = Model),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn model(State(service): Shared, Segment(name): Segment) -> Result<Json<Model>> {
    planned(service, |service| async move {
        let project = service.project_to_show(std::slice::from_ref(&name)).await?;
        let (workflow, meant) = (project.workflow(&[])?, project.meant_by(&name).key());
        let node = workflow.nodes().iter().find(|node| node.name.to_lowercase() == meant);
        let missing = || Refusal::not_found(format!("there is no model `{name}`"));
        let (node, (file, sql)) = node.zip(project.file_of(&name)).ok_or_else(missing)?;
        Ok(Json(Model { node: node.clone(), file: file.into(), sql: sql.into() }))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Limit {
    /// 20 by default, and at most 1,000.
    limit: Option<usize>,
}

impl Limit {
    pub(super) fn get(&self) -> usize {
        self.limit.unwrap_or(20).min(1000)
    }
}

#[derive(Serialize, ToSchema)]
struct History {
    /// Rows of the event log, the newest first.
    #[schema(value_type = Vec<Object>)]
    events: Vec<Value>,
}

/// A model's latest refreshes, with their expectation counts, whoever ran them.
#[utoipa::path(get, path = "/api/models/{name}/history", tag = "project", params(("name" = String, Path), Limit),
    responses(
        (status = OK, description = "Its events", body = History),
        (status = "4XX", description = "A mistake", body = Refusal),
    ),
)]
async fn history(
    State(service): Shared,
    Segment(name): Segment,
    limit: Parameters<Limit>,
) -> Result<Json<History>> {
    planned(service, |service| async move {
        let project = service.project_to_show(std::slice::from_ref(&name)).await?;
        let events = project
            .history(&project.meant_by(&name).to_string(), limit.0.get(), &service.options())
            .await?;
        if events.is_empty() && project.file_of(&name).is_none() {
            return Err(Refusal::not_found(format!("there is no model `{name}`")));
        }
        Ok(Json(History { events }))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Standings {
    models: Vec<ModelStatus>,
}

/// Each model's source versions, lag and last refresh.
#[utoipa::path(get, path = "/api/status", tag = "project", params(Select), responses(
    (status = OK, description = "As `atoll status --json`", body = Standings),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn status(
    State(service): Shared,
    Parameters(select): Parameters<Select>,
) -> Result<Json<Standings>> {
    planned(service, |service| async move {
        Ok(Json(Standings {
            models: service
                .project_to_show(select.terms())
                .await?
                .select(select.terms())?
                .status(&service.options())
                .await?,
        }))
    })
    .await
}

/// How the models stand that have a target lag, and those that they read.
pub(super) async fn lags(service: Arc<Service>) -> Result<Vec<ModelStatus>> {
    planned(service, |service| async move {
        let models = service.project_to_show(&[]).await?.with_target_lags();
        Ok(models.status(&service.options()).await?)
    })
    .await
}

/// How each model would refresh and why, with its stages and delta plans.
#[utoipa::path(get, path = "/api/explain", tag = "project", params(Select), responses(
    (status = OK, description = "As `atoll explain --json`", body = Object),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn explain(
    State(service): Shared,
    Parameters(select): Parameters<Select>,
) -> Result<Json<Value>> {
    planned(service, |service| async move {
        let shown = service.project_to_show(select.terms()).await?.select(select.terms())?;
        let findings = shown.narrow(shown.with_ancestors().explain(&service.options()).await?);
        Ok(Json(json!({ "models": findings })))
    })
    .await
}

/// Compares each model's table with its query. It changes nothing, but it shows rows, so a token
/// that may only read cannot ask for it.
#[utoipa::path(post, path = "/api/verify", tag = "project", params(Select), responses(
    (status = OK, description = "As `atoll verify --json`", body = Object),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn verify(
    State(service): Shared,
    Parameters(select): Parameters<Select>,
) -> Result<Json<Value>> {
    let ticket = service.statements.ticket()?;
    let work = async move {
        let shown = service.project_to_show(select.terms()).await?.select(select.terms())?;
        let findings = shown.verify(&service.options()).await?;
        Ok(Json(json!({ "models": serde_json::to_value(findings).map_err(Refusal::internal)? })))
    };
    ticket.run(work).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct GraphParameters {
    /// As for the models, but it may name jobs too.
    select: Option<String>,
    /// `json`, which is the default, `svg`, `dot` or `mermaid`.
    format: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Graph {
    nodes: Vec<Node>,
}

/// The graph of models and jobs. The SVG shows each model's state.
#[utoipa::path(get, path = "/api/graph", tag = "project", params(GraphParameters), responses(
    (status = OK, description = "As `atoll graph`", content(
        (Graph = "application/json"), (String = "image/svg+xml"), (String = "text/plain"),
    )),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn graph(
    State(service): Shared,
    Parameters(parameters): Parameters<GraphParameters>,
) -> Result<Response> {
    planned(service, |service| async move {
        let terms = parameters.select.as_slice();
        let workflow = service.project_to_show(terms).await?.workflow(terms)?;
        Ok(match parameters.format.as_deref().unwrap_or("json") {
            "json" => Json(Graph { nodes: workflow.nodes().to_vec() }).into_response(),
            "svg" => typed(SVG, with_states(&workflow, &service).await?),
            "dot" => workflow.dot().into_response(),
            "mermaid" => workflow.mermaid().into_response(),
            other => {
                return Err(Refusal::invalid(format!(
                    "unknown format `{other}`: use json, svg, dot or mermaid"
                )));
            }
        })
    })
    .await
}

async fn with_states(workflow: &Workflow, service: &Service) -> Result<String> {
    let mut states = HashMap::new();
    if workflow.nodes().iter().any(|node| node.kind.is_model()) {
        let statuses =
            service.project_to_show(&[]).await?.select(&[])?.status(&service.options()).await?;
        states.extend(
            statuses.into_iter().map(|model_status| (model_status.name, model_status.status)),
        );
    }
    let look = |node: &Node| {
        let (colour, state) = match states.get(&node.name) {
            Some(Freshness::Current) => (Kind::Good, "current"),
            Some(Freshness::Behind) => (Kind::Change, "behind"),
            Some(Freshness::Unbuilt) => (Kind::Muted, "unbuilt"),
            Some(Freshness::Failed) => (Kind::Bad, "failed"),
            None => (Kind::Plain, node.kind.label()),
        };
        (colour, state.to_owned())
    };
    Ok(atoll_picture::svg(&[workflow.picture(look)]))
}
