//! The endpoints of LinkedIn's Coral. They work on one query, and read no table's rows.

use atoll_ir::Dialect;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use sqlparser::ast;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::input::{self, LARGEST_REQUEST, Segment};
use super::{Routes, SVG, Shared, typed};
use crate::known::{Known, Layers};
use crate::refusal::{Refusal, Result};
use crate::rewrite::rewrite_among;
use crate::service::Service;
use crate::translate::{Rewrite, parsed, pictures, written};
use crate::{Answer, Request};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(rewrite))
        .routes(routes!(translate))
        .routes(routes!(declare))
        .routes(routes!(draw))
        .routes(routes!(picture))
}

/// Turns a query into its delta query.
#[utoipa::path(post, path = "/api/incremental/rewrite", tag = "queries", request_body = Request, responses(
    (status = OK, description = "The delta query", body = Answer),
    (status = "4XX", description = "A mistake, or 422 if the query has no delta query", body = Refusal),
))]
async fn rewrite(State(service): Shared, body: Body) -> Result<Json<Answer>> {
    let ticket = service.planning.ticket()?;
    let request: Request = input::json(body, LARGEST_REQUEST).await?;
    let work = async move {
        let project = service.project_unless(request.schema.as_deref())?;
        Ok(Json(rewrite_among(request, Some(&service.declared), project.as_ref()).await?))
    };
    ticket.run(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", expecting = "an object with a `query`")]
struct QueryRequest {
    query: String,
    /// `spark`, which is the default, `databricks`, `hive` or `trino`.
    source_language: Option<String>,
    /// For a translation: the same, or `duckdb`. By default `spark`.
    target_language: Option<String>,
    /// `none`, which is the default, `incremental` or `weighted`.
    rewrite_type: Option<String>,
    /// `CREATE TABLE` statements, in place of the declared tables and the project's.
    schema: Option<String>,
}

impl QueryRequest {
    fn rewrite(&self) -> Result<Rewrite> {
        match self.rewrite_type.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("none") => Ok(Rewrite::None),
            Some("incremental") => Ok(Rewrite::Incremental),
            Some("weighted") => Ok(Rewrite::Weighted),
            Some(other) => Err(Refusal::invalid(format!(
                "unknown rewriteType `{other}`: use none, incremental or weighted"
            ))),
        }
    }

    async fn read(&self, service: &Service) -> Result<(ast::Query, Dialect, Layers)> {
        let (from, schema) = (dialect(self.source_language.as_deref())?, self.schema.as_deref());
        let (query, project) = (parsed(&self.query, from)?, service.project_unless(schema)?);
        let known = Known { schema, declared: Some(&service.declared), project: project.as_ref() };
        let catalog = known.catalog(&query, from).await?;
        Ok((query, from, catalog))
    }
}

fn dialect(name: Option<&str>) -> Result<Dialect> {
    name.map_or(Ok(Dialect::default()), str::parse).map_err(Refusal::invalid)
}

/// Translates a query into another dialect.
#[utoipa::path(post, path = "/api/translations/translate", tag = "queries", request_body = QueryRequest, responses(
    (status = OK, description = "Four lines: a heading, the query, a heading, the translation", body = String),
    (status = "4XX", description = "A mistake, or 422 if the meaning cannot be kept", body = Refusal),
))]
async fn translate(State(service): Shared, body: Body) -> Result<String> {
    let ticket = service.planning.ticket()?;
    let request: QueryRequest = input::json(body, LARGEST_REQUEST).await?;
    let work = async move {
        let (to, rewrite) = (dialect(request.target_language.as_deref())?, request.rewrite()?);
        let (query, from, catalog) = request.read(&service).await?;
        let sql = written(&query, from, to, rewrite, &catalog)?;
        Ok(format!(
            "Original query in {}:\n{}\nTranslated to {}:\n{sql}\n",
            title(from),
            request.query,
            title(to)
        ))
    };
    ticket.run(work).await
}

fn title(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Spark => "Spark SQL",
        Dialect::Hive => "Hive QL",
        Dialect::Trino => "Trino SQL",
        Dialect::DuckDb => "DuckDB SQL",
    }
}

/// Declares a database, a table or a view for later queries to name. Nothing is stored.
#[utoipa::path(post, path = "/api/catalog-ops/execute", tag = "queries",
    request_body(content = String, content_type = "text/plain", description = "A CREATE statement in Hive's SQL"),
    responses(
        (status = OK, description = "`Creation successful`", body = String),
        (status = "4XX", description = "A mistake", body = Refusal),
    ),
)]
async fn declare(State(service): Shared, body: Body) -> Result<&'static str> {
    let ticket = service.planning.ticket()?;
    let bytes = input::bytes(body, LARGEST_REQUEST).await?;
    let text = serde_json::from_slice(&bytes).or_else(|_| String::from_utf8(bytes.into()));
    let text = text.map_err(|_| Refusal::invalid("the statement is not UTF-8"))?;
    if text.trim().is_empty() {
        return Err(Refusal::invalid(
            "the body must be a CREATE DATABASE, CREATE TABLE or CREATE VIEW statement",
        ));
    }
    let work = async move {
        service.declared.declare(&text, Some(&service.project()?)).await?;
        Ok("Creation successful")
    };
    ticket.run(work).await
}

/// The last two are of the delta query, and null without a rewrite.
#[derive(Serialize, ToSchema)]
struct PictureIds {
    #[serde(rename = "sqlNodeImageID")]
    syntax: String,
    #[serde(rename = "relNodeImageID")]
    plan: String,
    #[serde(rename = "postRewriteSqlNodeImageID")]
    delta_syntax: Option<String>,
    #[serde(rename = "postRewriteRelNodeImageID")]
    delta_plan: Option<String>,
}

/// Draws a query's syntax tree and plan, before and after the rewrite.
#[utoipa::path(post, path = "/api/visualizations/generategraphs", tag = "queries", request_body = QueryRequest, responses(
    (status = OK, description = "What to ask for the pictures by", body = PictureIds),
    (status = "4XX", description = "A mistake", body = Refusal),
))]
async fn draw(State(service): Shared, body: Body) -> Result<Json<PictureIds>> {
    let ticket = service.planning.ticket()?;
    let request: QueryRequest = input::json(body, LARGEST_REQUEST).await?;
    let work = async move {
        let (query, from, catalog) = request.read(&service).await?;
        let (before, after) = pictures(&query, from, request.rewrite()?, &catalog)?;
        let keep = |svg: String| {
            let (id, bytes) = (Uuid::new_v4(), svg.len());
            service.pictures.insert(id, svg.into(), bytes);
            id.to_string()
        };
        let (delta_syntax, delta_plan) =
            after.map(|after| (keep(after.syntax), keep(after.plan))).unzip();
        Ok(Json(PictureIds {
            syntax: keep(before.syntax),
            plan: keep(before.plan),
            delta_syntax,
            delta_plan,
        }))
    };
    ticket.run(work).await
}

/// A picture that was drawn lately.
#[utoipa::path(get, path = "/api/visualizations/{id}", tag = "queries", params(("id" = String, Path)), responses(
    (status = OK, description = "The picture", body = String, content_type = "image/svg+xml"),
    (status = "4XX", description = "A mistake, or 404 if there is none, or none any more", body = Refusal),
))]
async fn picture(State(service): Shared, Segment(id): Segment) -> Result<Response> {
    let svg = id.parse().ok().and_then(|id| service.pictures.get(&id));
    Ok(typed(
        SVG,
        svg.ok_or_else(|| Refusal::not_found("no such picture: only the latest are kept"))?
            .to_string(),
    ))
}
