//! `atoll sql`: statements against the warehouse. Queries and upkeep are here.
//!
//! | Module | Job |
//! |---|---|
//! | `place` | what a name stands for, and whether a statement may change it |
//! | `site` | where a table is built, and how it moves there |
//! | `create`, `views`, `models`, `functions`, `alter`, `names` | making, altering and dropping |
//! | `write`, `edit`, `restore`, `rules` | changing rows, within a table's constraints |
//! | `catalogs` | keeping a catalog in step |
//! | `show`, `information` | listings and descriptions, and `information_schema` |

mod alter;
mod catalogs;
mod create;
mod edit;
mod functions;
mod information;
mod models;
mod names;
mod place;
mod restore;
mod rules;
mod show;
mod site;
mod views;
mod write;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use atoll_ir::{Query, SqlError};
use atoll_lake::{Metrics, Snapshot};
use atoll_project::File;
use atoll_statements::{Command, Create, Feed, Made, Object, Setting, Target, parse_script};
use atoll_types::datetime::Zone;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::json;
use sqlparser::ast;

use self::write::Counts;
use crate::failure::{Failure, Result, persist};
use crate::load::{provide, supply};
use crate::runner::{Runner, ScanInputs};
use crate::tables::{Table, Tables};
use crate::{Options, Problem, Project, plan, records};

/// How the text is named in errors.
const LABEL: &str = "query";

/// A result, computed as it is read.
pub struct ResultSet {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch, Problem>>,
}

impl From<RecordBatch> for ResultSet {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: stream::iter([Ok(batch)]).boxed() }
    }
}

/// One statement, being run.
#[derive(Clone, Copy)]
struct Execution<'a> {
    project: &'a Project,
    runner: &'a Runner,
    file: &'a Arc<File>,
    feeds: &'a [Feed],
    /// If the script has set one.
    time_zone: Option<Zone>,
}

impl Project {
    /// Runs statements in turn, each in a commit of its own, and gives the result of the last. They
    /// see sources, models as they were last refreshed, and views. A temporary view or
    /// function that one makes, and a time zone that one sets, last until the last.
    pub async fn sql(&self, text: &str, options: &Options) -> Result<ResultSet, Problem> {
        self.script(&Arc::new(File::of_text(LABEL, text)), options).await
    }

    pub(crate) async fn script(
        &self,
        file: &Arc<File>,
        options: &Options,
    ) -> Result<ResultSet, Problem> {
        let script = parse_script(&file.sql, self.dialect(), self.scope())
            .map_err(|error| file.problem(error))?;
        if script.iter().rev().skip(1).any(|(command, _)| matches!(command, Command::Query(_))) {
            return Err(Problem::new(
                "only the last statement may be a query, since only its result is shown",
            ));
        }
        let metrics = Arc::<Metrics>::default();
        options.observer.started(LABEL, &metrics);
        let runner =
            Runner { engine: options.engine()?.0.into(), options: options.clone(), metrics };
        let mut result = Err(Problem::new("there is no statement to run"));
        let (mut project, mut temporary, mut time_zone) = (self.clone(), IndexMap::new(), None);
        for (command, feeds) in &script {
            let execution =
                Execution { project: &project, runner: &runner, file, feeds, time_zone };
            match command {
                Command::Create(
                    target,
                    create @ Create { made: Made::TemporaryView(query), .. },
                ) => {
                    let view = execution
                        .temporary_view(target, create, query)
                        .await
                        .map_err(|failure| failure.problem)?;
                    temporary.extend(view.map(|view| (view.name.clone(), view)));
                }
                Command::CreateFunction(target, new) if new.is_temporary => {
                    let function = execution
                        .temporary_function(target, new)
                        .await
                        .map_err(|failure| failure.problem)?;
                    temporary.extend(function.map(|function| (function.name.clone(), function)));
                }
                Command::Set(Setting::TimeZone(zone)) => time_zone = *zone,
                Command::Set(Setting::Other(name)) => file
                    .unused_setting(name)
                    .iter()
                    .for_each(|warning| options.observer.warned(warning)),
                Command::Set(_) => {}
                Command::Drop { target, object: Object::View, .. }
                | Command::DropFunction { target, .. }
                    if temporary.contains_key(&target.name) =>
                {
                    temporary.shift_remove(&target.name);
                }
                _ => {
                    result = Ok(persist(|| execution.run(command).boxed())
                        .await
                        .map_err(|failure| failure.told_in(self))?);
                    execution.follow(command).await.map_err(|failure| failure.problem)?;
                    continue;
                }
            }
            project = self.with(temporary.values().cloned()).in_zone(time_zone);
            result =
                Counts::default().batch().map(ResultSet::from).map_err(|failure| failure.problem);
        }
        result
    }
}

impl Execution<'_> {
    async fn run(&self, command: &Command) -> Result<ResultSet> {
        let done = |()| Counts::default().batch();
        let batch = match command {
            Command::Query(query) => return self.query(query).await,
            Command::Show(show) => self.show(show).await?,
            Command::Change(target, change) => self.change(target, change).await?.batch()?,
            Command::Create(target, create) => match &create.made {
                Made::Table(query) => {
                    self.create_table(target, create, query.as_deref()).await?.batch()?
                }
                Made::Model { body, text } => {
                    self.create_model(target, create, body, *text).await?
                }
                Made::View { query, text } => self
                    .create_view(target, create, query, self.file.text_at(*text))
                    .await
                    .and_then(done)?,
                Made::TemporaryView(_) => unreachable!("the script keeps its temporary views"),
            },
            Command::CreateFunction(target, new) => {
                self.create_function(target, new).await.and_then(done)?
            }
            Command::DropFunction { target, if_exists } => {
                self.drop_function(target, *if_exists).await.and_then(done)?
            }
            Command::Set(_) => unreachable!("the script keeps its settings"),
            Command::Refresh { target, full } => self.refresh_model(target, *full).await?,
            Command::Alter(target, alterations) => {
                self.alter(target, alterations).await.and_then(done)?
            }
            Command::Rename(from, to) => self.rename(from, to).await.and_then(done)?,
            Command::Drop { target, object, if_exists } => {
                self.drop_object(target, *object, *if_exists).await?.batch()?
            }
            Command::CreateSchema { schema, if_not_exists } => {
                self.create_schema(schema, *if_not_exists).await.and_then(done)?
            }
            Command::DropSchema { schema, if_exists, cascade } => {
                self.drop_schema(schema, *if_exists, *cascade).await?.batch()?
            }
            Command::Optimize(target) => {
                let table = self.existing(target).await?;
                let row = json!({ "files_before": table.files().len(), "files_after": table.optimize().await?.files().len() });
                records::batch("files_before BIGINT, files_after BIGINT", &[row])?
            }
            Command::Restore(target, to) => self.restore(target, to.as_ref()).await?,
            Command::Vacuum { target, retain, dry_run } => {
                let paths = self.existing(target).await?.vacuum(*retain, *dry_run).await?;
                records::batch(
                    "path STRING",
                    &paths.iter().map(|path| json!({ "path": path })).collect_vec(),
                )?
            }
        };
        Ok(batch.into())
    }

    async fn query(&self, query: &ast::Query) -> Result<ResultSet> {
        let (query, tables, scan_inputs) = self.bind(query).await?;
        let streams =
            self.runner.rows(&query, &tables.inputs(self.runner.options.now), &scan_inputs).await?;
        let fields = query.outputs.iter().map(|(name, column)| column.field(name));
        let project = self.project.clone();
        Ok(ResultSet {
            schema: arrow::datatypes::Schema::new(fields.collect_vec()).into(),
            batches: stream::iter(streams)
                .flatten()
                .map_err(move |error| Failure::from(error).told_in(&project))
                .boxed(),
        })
    }

    /// Opens what a query reads, and binds it.
    async fn bind(&self, query: &ast::Query) -> Result<(Query, Tables, ScanInputs)> {
        let (tables, scan_inputs) = self.open(&[query], None).await?;
        Ok((self.bind_in(query, &tables)?, tables, scan_inputs))
    }

    /// `extra` is a table that is known already.
    async fn open(
        &self,
        queries: &[&ast::Query],
        extra: Option<Table>,
    ) -> Result<(Tables, ScanInputs)> {
        let is_known =
            |name: &atoll_ir::TableName| extra.as_ref().is_some_and(|table| table.name == *name);
        let names =
            queries.iter().flat_map(|query| self.project.reads_of(query, self.feeds).tables);
        let names = names.filter(|name| !is_known(name)).unique().collect();
        let (mut tables, mut scan_inputs) =
            (Tables::open_now(self.project, names).await, ScanInputs::new());
        extra.into_iter().for_each(|table| tables.insert(table));
        let project = tables.project().clone();
        let read = queries.iter().flat_map(|query| project.reads_of(query, self.feeds).tables);
        for name in read.unique().collect_vec() {
            if matches!(tables.get(&name), Some(Err(_)))
                && let Some(rows) = information::table(self.project, &name).await?
            {
                supply(&name, rows, &mut tables, &mut scan_inputs);
            }
        }
        let feeds = queries.iter().flat_map(|query| project.reads_of(query, self.feeds).feeds);
        for feed in feeds.unique_by(|feed| feed.name.clone()).collect_vec() {
            provide(feed, self.runner, &mut tables, &mut scan_inputs).await?;
        }
        Ok((tables, scan_inputs))
    }

    fn bind_in(&self, query: &ast::Query, tables: &Tables) -> Result<Query, Problem> {
        plan::bind(query, tables, &tables.project().reads_of(query, self.feeds), |error| {
            self.file.problem(error)
        })
    }

    /// The table of this name, or None if it is a view.
    async fn look_up(&self, target: &Target) -> Result<Option<Snapshot>> {
        let is_stored =
            self.project.definitions().get(&target.name).is_none_or(|known| !known.is_view());
        let tables = Tables::open_now(
            self.project,
            is_stored.then(|| target.name.clone()).into_iter().collect(),
        )
        .await;
        let table = tables
            .get(&target.name)
            .cloned()
            .transpose()
            .map_err(|error| self.problem(target, error))?;
        Ok(table.and_then(|table| table.snapshot))
    }

    async fn existing(&self, target: &Target) -> Result<Snapshot> {
        let a_view = || {
            self.problem(target, SqlError::new(format!("`{}` is a view, not a table", target.name)))
        };
        self.look_up(target).await?.ok_or_else(a_view)
    }

    fn problem(&self, target: &Target, error: SqlError) -> Failure {
        self.file.problem(error.at(target.span)).into()
    }
}
