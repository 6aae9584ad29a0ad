//! One query to its delta query.

use atoll_incremental::{Mode, delta_query};
use atoll_ir::{
    Catalog, ChangeNames, Dialect, Entry, Query, Session, Source, SqlError, TableName, bind_query,
    emit_delta, parse_query, referenced_tables,
};
use atoll_pipeline::Project;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use sqlparser::ast;

use crate::known::{Declared, Known};
use crate::{Failure, Field};

#[derive(Clone, Debug, Default, Deserialize, utoipa::ToSchema)]
#[schema(as = RewriteRequest)]
#[serde(rename_all = "camelCase", expecting = "an object with a `query`")]
pub struct Request {
    pub query: String,
    /// Fixes the order of the two lists in the answer. The query's other tables follow.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub table_names: Vec<String>,
    /// `spark`, which is the default, `databricks`, `hive` or `trino`.
    pub language: Option<String>,
    /// The same, or `duckdb`. By default `language`.
    pub target_language: Option<String>,
    /// `append` or `weighted`.
    pub mode: Option<String>,
    /// `CREATE TABLE` statements. Without them, tables are looked up in the project.
    pub schema: Option<String>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = RewriteAnswer)]
#[non_exhaustive]
pub struct Answer {
    pub incremental_maintenance_sql: String,
    /// What the SQL calls each table as it was before the change.
    pub underscore_delimited_table_names: Vec<String>,
    /// What it calls each table's change.
    pub incremental_table_names: Vec<String>,
    pub weight_column: String,
}

/// Rewrites the request's query. Binding recurses as deeply as the query nests, so call this on a
/// large stack.
pub async fn rewrite(request: Request, project: Option<&Project>) -> Result<Answer, Failure> {
    rewrite_among(request, None, project).await
}

pub(crate) async fn rewrite_among(
    request: Request,
    declared: Option<&Declared>,
    project: Option<&Project>,
) -> Result<Answer, Failure> {
    let settings = Settings::of(&request)?;
    let query = parse_query(&request.query, settings.language)
        .map_err(|error| Field::Query.blame(error))?;
    let known = Known { schema: request.schema.as_deref(), declared, project };
    answer(&request, &settings, &query, &known.catalog(&query, settings.language).await?)
}

struct Settings {
    language: Dialect,
    target: Dialect,
    mode: Mode,
}

impl Settings {
    fn of(request: &Request) -> Result<Self, Failure> {
        let dialect = |name: &Option<String>| {
            name.as_deref().map(str::parse).transpose().map_err(Failure::invalid)
        };
        let language = dialect(&request.language)?.unwrap_or_default();
        let mode = match request.mode.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("append") => Mode::Append,
            Some("weighted") => Mode::Weighted,
            Some(mode) => {
                return Err(Failure::invalid(format!(
                    "unknown mode `{mode}`: use append or weighted"
                )));
            }
        };
        Ok(Self { language, target: dialect(&request.target_language)?.unwrap_or(language), mode })
    }
}

fn answer(
    request: &Request,
    settings: &Settings,
    text: &ast::Query,
    catalog: &dyn Catalog,
) -> Result<Answer, Failure> {
    let query = bound(text, settings.language, catalog)?;
    let listed: Vec<TableName> =
        request.table_names.iter().map(|name| listed_table(name, catalog)).collect();
    let tables: IndexSet<TableName> =
        listed.iter().cloned().chain(tables_read(text, &query, catalog)).collect();
    let names = change_names(&tables, &query, catalog);
    let delta = delta(&query, settings.mode, &names)?;
    let sql = emit_delta(&delta, settings.target, &names).map_err(Failure::refused)?;

    let reads_clock =
        delta.rel.nodes().iter().any(|rel| rel.scalars().iter().any(|scalar| scalar.reads_clock()));
    let others = tables.iter().filter(|table| !listed.contains(table));
    let in_order = listed.iter().chain(others).filter_map(|table| names.of(table));
    let (before, changes) = in_order
        .chain(reads_clock.then(|| names.clock()))
        .map(|table| (table.before.clone(), table.change.clone()))
        .unzip();
    Ok(Answer {
        incremental_maintenance_sql: sql,
        underscore_delimited_table_names: before,
        incremental_table_names: changes,
        weight_column: names.weight().to_owned(),
    })
}

pub(crate) fn bound(
    text: &ast::Query,
    from: Dialect,
    catalog: &dyn Catalog,
) -> Result<Query, Failure> {
    if from == Dialect::DuckDb {
        return Err(Failure::invalid("duckdb can only be the target language"));
    }
    bind_query(text, &Session::new(from), catalog).map_err(|error| Field::Query.blame(error))
}

pub(crate) fn delta(query: &Query, mode: Mode, names: &ChangeNames) -> Result<Query, Failure> {
    let mut delta = delta_query(query, mode)
        .map_err(|refusal| Failure::refused(SqlError::new(refusal.to_string())))?;
    if let (Mode::Weighted, Some((name, _))) = (mode, delta.outputs.last_mut()) {
        *name = names.weight().to_owned();
    }
    Ok(delta)
}

fn canonical(name: &TableName, catalog: &dyn Catalog) -> Option<TableName> {
    match catalog.lookup(name) {
        Ok(Some(Entry::Table { name, .. })) => Some(name),
        _ => None,
    }
}

/// The table that the caller means, in the caller's own spelling if that differs only in letter
/// case.
fn listed_table(name: &str, catalog: &dyn Catalog) -> TableName {
    let name = TableName::dotted(&name.replace('`', ""));
    canonical(&name, catalog).filter(|canonical| *canonical != name).unwrap_or(name)
}

/// The tables that the text names, in its order, then those that it reads through views.
pub(crate) fn tables_read(
    text: &ast::Query,
    query: &Query,
    catalog: &dyn Catalog,
) -> Vec<TableName> {
    let named =
        referenced_tables(text).into_iter().filter_map(|(name, _)| canonical(&name, catalog));
    let read = query.rel.sources().into_iter().filter_map(|source| match source {
        Source::Table(name) => Some(name),
        _ => None,
    });
    named.chain(read).collect()
}

pub(crate) fn change_names(
    tables: &IndexSet<TableName>,
    query: &Query,
    catalog: &dyn Catalog,
) -> ChangeNames {
    let mut columns: Vec<String> = query.outputs.iter().map(|(name, _)| name.clone()).collect();
    for table in tables {
        if let Ok(Some(Entry::Table { schema, .. })) = catalog.lookup(table) {
            columns.extend(schema.fields().iter().map(|field| field.name().clone()));
        }
    }
    ChangeNames::new(&Vec::from_iter(tables.iter().cloned()), columns.iter().map(String::as_str))
}
