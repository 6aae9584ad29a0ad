//! A materialized view. The engine maintains it; this adds its expectations, and the files that it
//! may read.
//!
//! The counts of its expectations are a second, hidden view. Its files are loaded into a hidden
//! table, so that to the engine they are a source like any other, and a new file is an append.

use atoll_engine::{Inputs, Model, Policy, Reason, Status, Strategy, hidden};
use atoll_ir::{Moment, Node, Query, Revision, Scan, Source, SqlError};
use atoll_lake::{Location, TableHandle};
use atoll_project::Reads;
use atoll_statements::{Clauses, FeedKind};
use futures::FutureExt;
use sqlparser::ast;

use super::mirror::{FILES, Mirror};
use super::{Demand, Done, Maintained, Planned, RETENTIONS, may_replace};
use crate::expectation::{Checked, tallies};
use crate::failure::Result;
use crate::load::{Start, Waiting, provide};
use crate::runner::ScanInputs;
use crate::tables::{Table, Tables};
use crate::walk::Task;
use crate::{Problem, generated, plan};

pub(super) struct View<'a> {
    pub(super) task: &'a Task,
    pub(super) table: &'a Clauses,
    pub(super) query: &'a ast::Query,
    pub(super) handle: TableHandle,
}

struct BoundView {
    model: Model,
    /// The query that counts violations of its expectations.
    counts: Option<Query>,
    warning: Option<String>,
    /// Whether its column list takes the query's columns in another order.
    is_reordered: bool,
}

impl View<'_> {
    pub(super) async fn plan(&self) -> Result<Planned> {
        let (mut tables, reads) = self.sources().await?;
        let mut is_due = false;
        for mirror in self.mirrors(&reads) {
            let mut loader = mirror.inspect().await?;
            let (intakes, target) = loader.plan(&mirror.specs(), &Mirror::shape).await?;
            is_due |= intakes.iter().any(|intake| intake.is_due);
            let (name, schema) = (mirror.feed.name.clone(), target.definition.schema);
            let snapshot =
                loader.current.filter(|table| table.schema().fields() == schema.fields());
            tables.insert(Table { name, schema, snapshot });
        }
        let BoundView { model, .. } = self.bind(&tables, &reads)?;
        let (schema, inputs) =
            (plan::schema(&model.query)?, tables.inputs(self.task.runner.options.now));
        let view = Some(Maintained { model, inputs, is_ready: tables.are_built() });
        Ok(Planned {
            handle: self.handle.clone(),
            schema,
            view,
            flows: Vec::new(),
            starts_over: false,
            is_due,
        })
    }

    /// The engine repairs its own tables. The two that are kept here are made anew if they prove
    /// damaged.
    pub(super) async fn refresh(&self, demand: Demand) -> Result<Done> {
        let failure = match self.try_refresh(demand).boxed().await {
            Err(failure) => failure,
            done => return done,
        };
        let holds_the_damage = |folder: &Location| {
            failure
                .damaged_file()
                .is_some_and(|path| std::path::Path::new(path).starts_with(folder.to_string()))
        };
        let Some(damaged) = [FILES, COUNTS]
            .map(|name| hidden(self.handle.location(), name))
            .into_iter()
            .find(holds_the_damage)
        else {
            return Err(failure);
        };
        damaged.remove_all().await?;
        let done = self.try_refresh(Demand { strategy: Strategy::Full, ..demand }).boxed().await?;
        Ok(Done { reason: Some(Reason::Damaged(failure.problem.message).to_string()), ..done })
    }

    async fn try_refresh(&self, demand: Demand) -> Result<Done> {
        let (runner, (mut tables, reads)) = (&self.task.runner, self.sources().await?);
        let (mirrors, mut warnings) = (self.mirrors(&reads), Vec::new());
        let keeps_more = !mirrors.is_empty() || !self.table.expectations.is_empty();
        if keeps_more && !self.task.definition().takes_over {
            atoll_engine::salvage_own(&self.handle).await?;
        }
        for mirror in &mirrors {
            let loaded = mirror
                .open(Start::over_if(demand.full_refresh))
                .await?
                .load(&mirror.specs(), &Mirror::shape)
                .await?;
            tables.insert(Table::pinned(mirror.feed.name.clone(), loaded.snapshot));
            warnings.extend(loaded.warnings);
        }
        let BoundView { model, counts, warning, is_reordered } = self.bind(&tables, &reads)?;
        let inputs = tables.inputs(runner.options.now);
        warnings.extend(warning);
        // The counts go first, so that nothing can fail once the table has changed.
        let counts = match counts {
            Some(query) => self.count(query, &inputs).await?,
            None => None,
        };
        let was_by_position = is_reordered && self.is_from_the_first_release().await;
        let (engine, metrics) = (&runner.engine, runner.metrics.clone());
        let mut outcome = match demand.full_refresh {
            true if may_replace(&self.handle.salvage().await?) => {
                engine.reset(&model, &inputs, metrics).await?
            }
            true => engine.refresh(&model, &inputs, Strategy::Full, metrics).await?,
            false => engine.refresh(&model, &inputs, demand.strategy, metrics).await?,
        };
        if was_by_position && outcome.reason == Some(Reason::Edited) {
            outcome.reason =
                Some(Reason::Corrected("a column list with types, which matches by name".into()));
        }
        if matches!(
            outcome.reason,
            Some(Reason::Edited | Reason::Redefined(_) | Reason::Corrected(_))
        ) {
            self.remove_unused(&mirrors, counts.is_some())
                .await
                .unwrap_or_else(|error| warnings.push(error.to_string()));
        }
        let expectations =
            tallies(&self.table.expectations, counts.as_ref(), outcome.snapshot.files().rows());
        Ok(Done { expectations, warnings, ..outcome.into() })
    }

    /// A column list leaves no trace in a plan, so the engine cannot tell that correction from an
    /// edit.
    async fn is_from_the_first_release(&self) -> bool {
        matches!(atoll_engine::last_refresh(&self.handle).await, Ok(Some(status)) if status.revision == Revision(0))
    }

    pub(super) async fn model_status(&self) -> Result<Option<(Status, Waiting)>> {
        let Some(mut status) = atoll_engine::last_refresh(&self.handle).await? else {
            return Ok(None);
        };
        let mut waiting = Waiting::default();
        for mirror in self.mirrors(&self.task.tables.project().inputs(self.task.definition())) {
            status.sources.remove(&mirror.feed.name.key());
            mirror.inspect().await?.count_waiting(&mirror.specs(), &mut waiting).await?;
        }
        Ok(Some((status, waiting)))
    }

    pub(super) async fn originals(&self) -> Result<ScanInputs> {
        let mut originals = ScanInputs::new();
        for mirror in self.mirrors(&self.task.tables.project().inputs(self.task.definition())) {
            let Some((copy, files)) = mirror.originals().await? else { continue };
            // After a refresh that failed, the copy may be ahead of the view.
            let status = atoll_engine::last_refresh(&self.handle).await?;
            let read = status.and_then(|mut status| status.sources.remove(&mirror.feed.name.key()));
            if read.is_some_and(|(_, version)| version == copy.version()) {
                originals.insert(mirror.feed.name.clone(), files);
            }
        }
        Ok(originals)
    }

    /// What it reads, with all but its files at hand.
    async fn sources(&self) -> Result<(Tables, Reads<'_>)> {
        let (mut tables, reads) =
            (self.task.tables.clone(), self.task.tables.project().inputs(self.task.definition()));
        for feed in &reads.feeds {
            match &feed.kind {
                FeedKind::Appended { table, skip_change_commits: false }
                    if self.table.over_streams =>
                {
                    tables.see_through(feed, table)
                }
                FeedKind::Listing(_) | FeedKind::SnapshotVersion(_) => tables
                    .refuse(feed, SqlError::new("a materialized view cannot call this function")),
                FeedKind::Kafka { .. } => tables.refuse(
                    feed,
                    SqlError::new("a materialized view cannot read from Kafka")
                        .with_help("put STREAM read_kafka(…) in a streaming table, and read that"),
                ),
                FeedKind::Past { .. } => tables.refuse(
                    feed,
                    SqlError::new("a materialized view reads tables as they are now"),
                ),
                _ if feed.is_stream() => {
                    provide(feed, &self.task.runner, &mut tables, &mut Default::default()).await?
                }
                _ => {}
            }
        }
        Ok((tables, reads))
    }

    fn bind(&self, tables: &Tables, reads: &Reads) -> Result<BoundView, Problem> {
        let placed = |error| self.task.definition().problem(error);
        let mut query = plan::bind(self.query, tables, reads, placed)?;
        let identities = generated::identities(&query, &self.table.columns).map_err(placed)?;
        if !identities.is_empty() {
            let numbered = generated::numbered(self.query, &identities).map_err(placed)?;
            query = plan::bind(&numbered, tables, reads, placed)?;
        }
        let listed = generated::yielded(&query, &self.table.columns);
        let (warning, is_reordered) =
            (plan::misnaming(&query, &listed), plan::is_reordered(&query, &listed));
        let query = plan::declare(query, &listed)
            .and_then(|query| generated::complete(query, &self.table.columns))
            .map_err(placed)?;
        let checked =
            Checked::new(query, &self.table.expectations, None, &tables.project().session())
                .map_err(placed)?;
        let model = self.task.model(
            checked.enforced().map_err(placed)?,
            self.table,
            self.handle.location(),
        )?;
        Ok(BoundView { model, counts: checked.counts(), warning, is_reordered })
    }

    async fn count(
        &self,
        query: Query,
        inputs: &Inputs,
    ) -> Result<Option<arrow::array::RecordBatch>> {
        let (runner, name) = (&self.task.runner, self.task.definition().name.clone());
        let query = Query { rel: atoll_ir::prune(&query.rel, &query.output_columns()), ..query };
        let (location, layout, properties) =
            (hidden(self.handle.location(), COUNTS), Default::default(), brief_history());
        let (policy, has_dependants, takes_over) = (Policy::Auto, false, false);
        let model = Model {
            name,
            location,
            query,
            layout,
            properties,
            deletion_vectors: false,
            policy,
            has_dependants,
            takes_over,
        };
        let table = runner
            .engine
            .refresh(&model, inputs, Strategy::Auto, runner.metrics.clone())
            .await?
            .snapshot;

        let columns = model
            .query
            .outputs
            .iter()
            .map(|(name, column)| (column.clone(), name.clone()))
            .collect();
        let scan = Scan {
            source: Source::Table(model.name.clone()),
            view: atoll_ir::View::At(Moment::After),
            columns,
        };
        let inputs = Inputs { tables: [(model.name, table)].into(), now: inputs.now };
        Ok(runner
            .collect(&Query { rel: Node::Scan(scan).into(), ..model.query }, &inputs)
            .await?
            .pop())
    }

    fn mirrors<'m>(&'m self, reads: &Reads<'m>) -> Vec<Mirror<'m>> {
        let folder = hidden(self.handle.location(), FILES).rebuildable();
        reads.feeds.iter().filter_map(|feed| Mirror::of(self.task, feed, &folder)).collect()
    }

    async fn remove_unused(
        &self,
        mirrors: &[Mirror<'_>],
        has_counts: bool,
    ) -> atoll_lake::Result<()> {
        let folder = hidden(self.handle.location(), FILES);
        for child in folder.children().await?.iter().map(|name| folder.join(name)) {
            if mirrors.iter().all(|mirror| *mirror.handle.location() != child) {
                child.remove_all().await?;
            }
        }
        if has_counts { Ok(()) } else { hidden(self.handle.location(), COUNTS).remove_all().await }
    }
}

const COUNTS: &str = "expectations";

/// For a hidden table whose old versions only a racing refresh could want.
fn brief_history() -> std::collections::BTreeMap<String, String> {
    RETENTIONS.map(|name| (name.into(), "interval 1 hour".into())).into()
}
