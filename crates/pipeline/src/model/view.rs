//! A materialized view. The engine maintains it; this adds its expectations, and the files that it may read.
//!
//! The counts of its expectations are a second, hidden view. Its files are loaded into a hidden table, so that to the
//! engine they are a source like any other, and a new file is an append.

use arrow::datatypes::{Schema, SchemaRef};
use atoll_engine::{Inputs, Kind, Ledger, Model, Policy, Status, Strategy, hidden};
use atoll_ir::{Moment, Node, Query, Scan, Source, SqlError, TableName};
use atoll_lake::{Definition, Location, Snapshot};
use sqlparser::ast;

use super::{Demand, Done, Maintained, Planned, drop_unless};
use crate::expectation::{Checked, tallies};
use crate::failure::Result;
use crate::load::{Intake, Loader, Spec, Target, provide, schema};
use crate::project::Reads;
use crate::statement::{Clauses, Feed, FeedKind, FileFeed, Select};
use crate::tables::{Table, Tables};
use crate::walk::Task;
use crate::{Problem, plan};

pub(super) struct View<'a> {
    pub(super) task: &'a Task,
    pub(super) table: &'a Clauses,
    pub(super) query: &'a ast::Query,
    pub(super) location: Location,
}

impl View<'_> {
    pub(super) async fn plan(&self) -> Result<Planned> {
        let (mut tables, reads) = self.sources().await?;
        let mut is_due = false;
        for mirror in self.mirrors(&reads) {
            let loader = mirror.open(false).await?;
            let (intakes, target) = loader.plan(&mirror.specs(), &mirror.shape()).await?;
            is_due |= intakes.iter().any(|intake| intake.is_due);
            let (name, schema) = (mirror.feed.name.clone(), target.definition.schema);
            let snapshot = loader.current.filter(|table| table.schema().fields() == schema.fields());
            tables.insert(Table { name, schema, snapshot });
        }
        let (model, _) = self.bind(&tables, &reads)?;
        let (schema, inputs) = (plan::schema(&model.query)?, tables.inputs(self.task.runner.options.now));
        let view = Some(Maintained { model, inputs, is_ready: tables.are_built() });
        Ok(Planned { location: self.location.clone(), schema, view, flows: Vec::new(), starts_over: false, is_due })
    }

    pub(super) async fn refresh(&self, demand: Demand) -> Result<Done> {
        let (runner, (mut tables, reads)) = (&self.task.runner, self.sources().await?);
        let (mirrors, mut warnings) = (self.mirrors(&reads), Vec::new());
        if demand.full_refresh {
            drop_unless(Kind::View, &self.location).await?;
        }
        let keeps_more = !mirrors.is_empty() || !self.table.expectations.is_empty();
        if keeps_more && self.task.definition().location.is_none() {
            atoll_engine::open_own(&self.location).await?;
        }
        for mirror in &mirrors {
            let loaded = mirror.open(demand.full_refresh).await?.load(&mirror.specs(), &mirror.shape()).await?;
            tables.insert(Table::pinned(mirror.feed.name.clone(), loaded.snapshot));
            warnings.extend(loaded.warnings);
        }
        let ((model, counts), inputs) = (self.bind(&tables, &reads)?, tables.inputs(runner.options.now));
        // The counts go first, so that nothing can fail once the table has changed.
        let counts = match counts {
            Some(query) => self.count(query, &inputs).await?,
            None => None,
        };
        let strategy = if demand.full_refresh { Strategy::Full } else { demand.strategy };
        let outcome = runner.engine.refresh(&model, &inputs, strategy, runner.metrics.clone()).await?;
        if outcome.reason == Some(atoll_engine::Reason::Edited) {
            self.remove_unused(&mirrors, counts.is_some())
                .await
                .unwrap_or_else(|error| warnings.push(error.to_string()));
        }
        let expectations = tallies(&self.table.expectations, counts.as_ref(), outcome.snapshot.files().rows());
        Ok(Done { expectations, warnings, ..outcome.into() })
    }

    pub(super) async fn standing(&self) -> Result<Option<(Status, Vec<atoll_ingest::File>)>> {
        let Some(mut status) = atoll_engine::status(&self.location).await? else { return Ok(None) };
        let mut waiting = Vec::new();
        for mirror in self.mirrors(&self.task.tables.project().inputs(self.task.definition())) {
            status.sources.remove(&mirror.feed.name.key());
            waiting.extend(mirror.open(false).await?.waiting_files(&mirror.specs()).await?);
        }
        Ok(Some((status, waiting)))
    }

    /// What it reads, with all but its files at hand.
    async fn sources(&self) -> Result<(Tables, Reads<'_>)> {
        let (mut tables, reads) = (self.task.tables.clone(), self.task.tables.project().inputs(self.task.definition()));
        for feed in &reads.feeds {
            match feed.kind {
                FeedKind::Past { .. } => {
                    tables.refuse(feed, SqlError::new("a materialized view reads tables as they are now"))
                }
                _ if feed.is_stream() => provide(feed, &self.task.runner, &mut tables, &mut Default::default()).await?,
                _ => {}
            }
        }
        Ok((tables, reads))
    }

    /// The model, and the query that counts violations of its expectations.
    fn bind(&self, tables: &Tables, reads: &Reads) -> Result<(Model, Option<Query>), Problem> {
        let placed = |error| self.task.definition().problem(error);
        let query =
            plan::declare(plan::bind(self.query, tables, reads, placed)?, &self.table.columns).map_err(placed)?;
        let checked =
            Checked::new(query, &self.table.expectations, None, tables.project().dialect()).map_err(placed)?;
        Ok((self.task.model(checked.enforced().map_err(placed)?, self.table, &self.location)?, checked.counts()))
    }

    async fn count(&self, query: Query, inputs: &Inputs) -> Result<Option<arrow::array::RecordBatch>> {
        let (runner, name) = (&self.task.runner, self.task.definition().name.clone());
        let query = Query { rel: atoll_ir::prune(&query.rel, &query.output_columns()), ..query };
        let (location, layout, properties) = (hidden(&self.location, COUNTS), Default::default(), brief_history());
        let (policy, has_dependants, takes_over) = (Policy::Auto, false, false);
        let model = Model { name, location, query, layout, properties, policy, has_dependants, takes_over };
        let table = runner.engine.refresh(&model, inputs, Strategy::Auto, runner.metrics.clone()).await?.snapshot;

        let columns = model.query.outputs.iter().map(|(name, column)| (column.clone(), name.clone())).collect();
        let scan = Scan { source: Source::Table(model.name.clone()), view: atoll_ir::View::At(Moment::After), columns };
        let inputs = Inputs { tables: [(model.name, table)].into(), now: inputs.now };
        Ok(runner.collect(&Query { rel: Node::Scan(scan).into(), ..model.query }, &inputs).await?.pop())
    }

    fn mirrors<'m>(&'m self, reads: &Reads<'m>) -> Vec<Mirror<'m>> {
        let mirror = |feed: &&'m Feed| {
            let FeedKind::Files(files) = &feed.kind else { return None };
            let streamed = Feed {
                kind: FeedKind::Files(FileFeed { streaming: true, ..*files.clone() }.into()),
                ..Feed::clone(feed)
            };
            let query = Select::from(Select::table(&feed.name, feed.span, None)).query();
            let location = hidden(&self.location, FILES).join(&folder_name(&feed.name));
            (!files.streaming).then(|| Mirror { task: self.task, feed: streamed, files, query, location })
        };
        reads.feeds.iter().filter_map(mirror).collect()
    }

    async fn remove_unused(&self, mirrors: &[Mirror<'_>], has_counts: bool) -> atoll_lake::Result<()> {
        let folder = hidden(&self.location, FILES);
        for child in folder.children().await?.iter().map(|name| folder.join(name)) {
            if mirrors.iter().all(|mirror| mirror.location != child) {
                child.remove_all().await?;
            }
        }
        if has_counts { Ok(()) } else { hidden(&self.location, COUNTS).remove_all().await }
    }
}

const COUNTS: &str = "expectations";
const FILES: &str = "files";

fn folder_name(feed: &TableName) -> String {
    feed.key().replace(' ', "_")
}

/// For a hidden table whose old versions only a racing refresh could want.
fn brief_history() -> std::collections::BTreeMap<String, String> {
    ["delta.deletedFileRetentionDuration", "delta.logRetentionDuration"]
        .map(|name| (name.into(), "interval 1 hour".into()))
        .into()
}

/// The hidden table that holds what the files at a path do.
struct Mirror<'a> {
    task: &'a Task,
    /// As a stream.
    feed: Feed,
    files: &'a FileFeed,
    query: ast::Query,
    location: Location,
}

impl<'a> Mirror<'a> {
    async fn open(&self, resets: bool) -> Result<Loader<'a>> {
        let (Task { runner, tables, .. }, current) = (self.task, Snapshot::open(&self.location).await?);
        let open =
            |resets| Loader::open(runner, tables, self.location.clone(), Ledger::Stream, current.clone(), resets);
        // Unlike a streaming table's, this progress can be lost at the cost of reading the files again.
        let mut loader = match open(resets).await {
            Ok(loader) => loader,
            Err(_) => open(true).await?,
        };
        loader.mirror(&tables.project().landing(self.files).await?).await?;
        Ok(loader)
    }

    fn specs(&self) -> [Spec<'_>; 1] {
        let (reads, file) = (Reads { feeds: vec![&self.feed], ..Reads::default() }, &*self.task.definition().file);
        [Spec { name: FILES.into(), once: false, query: &self.query, reads, file, span: self.feed.span }]
    }

    fn shape(&self) -> impl Fn(&[Intake], Option<SchemaRef>) -> Result<Target<'static>, Problem> + Sync + use<> {
        |intakes, stored| {
            let (stored, query) = (stored.unwrap_or_else(|| Schema::empty().into()), &intakes[0].query);
            let schema = schema::grow(&stored, stored.fields().len(), query)?;
            let queries = vec![schema::align(query, &schema)?];
            let definition = Definition { schema, layout: Default::default(), properties: Default::default() };
            Ok(Target { definition, queries, expectations: &[], admit: None })
        }
    }
}
