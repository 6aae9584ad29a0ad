//! `atoll sql`: statements against the warehouse. Queries and upkeep are here, and `write` changes tables.

mod edit;
mod write;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use atoll_ir::{Query, SqlError};
use atoll_lake::{Metrics, Snapshot};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use serde_json::json;
use sqlparser::ast;

use crate::failure::{Failure, Result, persist};
use crate::load::provide;
use crate::project::File;
use crate::runner::{Runner, Supplies};
use crate::statement::{Command, Feed, Target, parse_script};
use crate::tables::{Table, Tables};
use crate::warehouse::Warehouse;
use crate::{Options, Problem, Project, plan, records};

/// How the text is named in errors.
const LABEL: &str = "query";

/// A result, computed as it is read.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch, Problem>>,
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: stream::iter([Ok(batch)]).boxed() }
    }
}

/// One statement, being run.
struct Session<'a> {
    project: &'a Project,
    runner: &'a Runner,
    file: &'a File,
    feeds: &'a [Feed],
}

impl Project {
    /// Runs statements in turn, each in a commit of its own, and gives the result of the last. They see sources,
    /// models as they were last refreshed, and temporary views.
    pub async fn sql(&self, text: &str, options: &Options) -> Result<Rows, Problem> {
        self.script(&File::of_text(LABEL, text), options).await
    }

    pub(crate) async fn script(&self, file: &File, options: &Options) -> Result<Rows, Problem> {
        let script = parse_script(&file.sql, self.dialect()).map_err(|error| file.problem(error))?;
        if script.iter().rev().skip(1).any(|(command, _)| matches!(command, Command::Query(_))) {
            return Err(Problem::new("only the last statement may be a query, since only its result is shown"));
        }
        let metrics = Arc::<Metrics>::default();
        options.observer.started(LABEL, &metrics);
        let runner = Runner { engine: options.engine()?.0.into(), options: options.clone(), metrics };
        let mut result = Err(Problem::new("there is no statement to run"));
        for (command, feeds) in &script {
            let session = Session { project: self, runner: &runner, file, feeds };
            result = Ok(persist(|| session.run(command)).await.map_err(|failure| failure.problem)?);
        }
        result
    }
}

impl Session<'_> {
    async fn run(&self, command: &Command) -> Result<Rows> {
        let batch = match command {
            Command::Query(query) => return self.query(query).await,
            Command::Change(target, change) => self.change(target, change).await?,
            Command::ShowTables => {
                let tables = Warehouse::of(self.project).tables().await?;
                let names = tables.iter().map(|table| &table.name).chain(self.project.listed_tables().keys());
                let row = |name: &atoll_ir::TableName| json!({ "name": name.to_string(), "is_model": self.project.definitions().contains_key(name) });
                records::batch(
                    "name STRING, is_model BOOLEAN",
                    &names.sorted_by_key(|name| name.key()).map(row).collect_vec(),
                )?
            }
            Command::Describe(target) => {
                let schema = self.existing(target).await?.schema();
                let type_name = |data_type| atoll_scalar::type_name(data_type, self.project.dialect());
                let rows = schema
                    .fields()
                    .iter()
                    .map(|f| json!({ "col_name": f.name(), "data_type": type_name(f.data_type()) }));
                records::batch("col_name STRING, data_type STRING", &rows.collect_vec())?
            }
            Command::History(target, limit) => {
                let history =
                    self.existing(target).await?.history().await?.into_iter().take(limit.unwrap_or(usize::MAX));
                let rows = history.map(|commit| {
                    let atoll_lake::HistoryEntry { version, timestamp, operation, parameters } = commit;
                    json!({ "version": version, "timestamp": timestamp, "operation": operation, "operationParameters": parameters })
                });
                let columns =
                    "version BIGINT, timestamp TIMESTAMP, operation STRING, operationParameters MAP<STRING, STRING>";
                records::batch(columns, &rows.collect_vec())?
            }
            Command::Optimize(target) => {
                let table = self.existing(target).await?;
                let row = json!({ "files_before": table.files().len(), "files_after": table.optimize().await?.files().len() });
                records::batch("files_before BIGINT, files_after BIGINT", &[row])?
            }
            Command::Vacuum { target, retain, dry_run } => {
                let paths = self.existing(target).await?.vacuum(*retain, *dry_run).await?;
                records::batch("path STRING", &paths.iter().map(|path| json!({ "path": path })).collect_vec())?
            }
        };
        Ok(batch.into())
    }

    async fn query(&self, query: &ast::Query) -> Result<Rows> {
        let (query, tables, supplies) = self.bind(query).await?;
        let streams = self.runner.rows(&query, &tables.inputs(self.runner.options.now), &supplies).await?;
        let fields = query
            .outputs
            .iter()
            .map(|(name, column)| arrow::datatypes::Field::new(name, column.data_type().clone(), true));
        Ok(Rows {
            schema: arrow::datatypes::Schema::new(fields.collect_vec()).into(),
            batches: stream::iter(streams).flatten().map_err(|error| Failure::from(error).problem).boxed(),
        })
    }

    /// Opens what a query reads, and binds it.
    async fn bind(&self, query: &ast::Query) -> Result<(Query, Tables, Supplies)> {
        let (tables, supplies) = self.open(&[query], None).await?;
        Ok((self.bind_in(query, &tables)?, tables, supplies))
    }

    /// `extra` is a table that is known already.
    async fn open(&self, queries: &[&ast::Query], extra: Option<Table>) -> Result<(Tables, Supplies)> {
        let reads = queries.iter().map(|query| self.project.reads_of(query, self.feeds)).collect_vec();
        let is_known = |name: &atoll_ir::TableName| extra.as_ref().is_some_and(|table| table.name == *name);
        let names =
            reads.iter().flat_map(|reads| &reads.tables).filter(|name| !is_known(name)).unique().cloned().collect();
        let (mut tables, mut supplies) = (Tables::open_now(self.project, names).await, Supplies::new());
        extra.into_iter().for_each(|table| tables.insert(table));
        for feed in reads.iter().flat_map(|reads| reads.feeds.clone()).unique_by(|feed| feed.name.clone()).collect_vec()
        {
            provide(feed, self.runner, &mut tables, &mut supplies).await?;
        }
        Ok((tables, supplies))
    }

    fn bind_in(&self, query: &ast::Query, tables: &Tables) -> Result<Query, Problem> {
        plan::bind(query, tables, &self.project.reads_of(query, self.feeds), |error| self.file.problem(error))
    }

    async fn existing(&self, target: &Target) -> Result<Snapshot> {
        match Tables::open_now(self.project, vec![target.name.clone()]).await.get(&target.name) {
            Some(Ok(Table { snapshot: Some(table), .. })) => Ok(table.clone()),
            Some(Err(error)) => Err(self.problem(target, error.clone())),
            _ => Err(self.problem(target, SqlError::new(format!("no table `{}`", target.name)))),
        }
    }

    fn problem(&self, target: &Target, error: SqlError) -> Failure {
        self.file.problem(error.at(target.span)).into()
    }
}
