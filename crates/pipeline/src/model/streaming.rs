//! A streaming table: its flows append to it or, if they are flows of changes, to its hidden table
//! of events.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Fields, Schema, SchemaRef};
use atoll_engine::{Inputs, Kind, Model, Status, Strategy, StreamCheckpoint, hidden, salvage_own};
use atoll_ir::{Query, SqlError};
use atoll_lake::{Definition, HIDDEN_FOLDER, Location, Snapshot, TableHandle};
use atoll_project::{EVENTS, File};
use atoll_statements::{Clauses, Flow, same_name};

use super::changes::{self, ChangeQueries};
use super::{
    Demand, Done, Maintained, Planned, PlannedFlow, RESET_ALLOWED, RETENTIONS, allows_reset,
    may_replace,
};
use crate::expectation::Checked;
use crate::failure::{Failure, Result, START_OVER};
use crate::fields::Matching;
use crate::load::{Intake, Loader, SnapshotSpec, Spec, Start, Target, Waiting, schema};
use crate::walk::Task;
use crate::{Problem, generated, plan};

pub(super) struct Streaming<'a> {
    pub(super) task: &'a Task,
    pub(super) table: &'a Clauses,
    pub(super) flows: &'a [Flow],
    pub(super) handle: TableHandle,
}

impl<'a> Streaming<'a> {
    pub(super) async fn plan(&self) -> Result<Planned> {
        let (mut loader, specs) = (self.open(false).await?, self.specs());
        let (intakes, target) =
            loader.plan(&specs, &|intakes, stored| self.shape(&specs, intakes, stored)).await?;
        let flow = |(intake, query): (Intake, Query)| {
            let Intake { index, is_due, new_files, new_rows, .. } = intake;
            PlannedFlow {
                name: self.flows[index].name.to_string(),
                is_due,
                new_files,
                new_rows,
                query,
            }
        };
        let is_due = intakes.iter().any(|intake| intake.is_due);
        let flows = intakes.into_iter().zip(target.queries).map(flow).collect();
        let (handle, starts_over) = (self.handle.clone(), loader.is_fresh());
        let mut planned = Planned {
            handle,
            schema: target.definition.schema,
            view: None,
            flows,
            starts_over,
            is_due,
        };
        if let Some(changes) = self.changes()? {
            let events =
                loader.current.filter(|events| events.schema().fields() == planned.schema.fields());
            let model = self.target_of(changes, &planned.schema)?;
            planned.schema = plan::schema(&model.query)?;
            planned.view =
                Some(Maintained { model, is_ready: events.is_some(), inputs: self.inputs(events) });
        }
        Ok(planned)
    }

    pub(super) async fn refresh(&self, demand: Demand) -> Result<Done> {
        let resets = demand.full_refresh && allows_reset(&self.table.properties);
        let (mut loader, specs) = (self.open(resets).await?, self.specs());
        let reason = match &loader.current {
            None => Some("first build"),
            Some(_) => resets.then_some("a full refresh was asked for"),
        };
        let was_a_view = loader.current.as_ref().and_then(Kind::of) == Some(Kind::View);
        let misnaming = OnceLock::new();
        let shape = |intakes: &[Intake], stored| {
            misnaming.get_or_init(|| self.misnaming(intakes));
            self.shape(&specs, intakes, stored)
        };
        let mut loaded = loader.load(&specs, &shape).await?;
        loaded.warnings.extend(misnaming.into_inner().flatten());
        if demand.full_refresh && !resets {
            loaded.warnings.push(format!("it was not emptied, since {RESET_ALLOWED} is false"));
        }
        if was_a_view && let Err(error) = self.remove_state_of_a_view().await {
            loaded.warnings.push(error.to_string());
        }
        let (expectations, warnings) = (loaded.expectations, loaded.warnings);
        let Some(changes) = self.changes()? else {
            return Ok(Done {
                snapshot: loaded.snapshot,
                strategy: loaded.committed.then_some(if reason.is_some() {
                    Strategy::Full
                } else {
                    Strategy::Incremental
                }),
                reason: reason.map(String::from),
                rows_inserted: loaded.rows_inserted,
                rows_deleted: loaded.rows_deleted,
                expectations,
                warnings,
            });
        };
        let (runner, model) =
            (&self.task.runner, self.target_of(changes, &loaded.snapshot.schema())?);
        let (inputs, metrics) = (self.inputs(Some(loaded.snapshot)), runner.metrics.clone());
        let outcome = match resets {
            true => runner.engine.reset(&model, &inputs, metrics).await?,
            false => runner.engine.refresh(&model, &inputs, demand.strategy, metrics).await?,
        };
        Ok(Done { expectations, warnings, ..outcome.into() })
    }

    pub(super) async fn model_status(&self) -> Result<Option<(Status, Waiting)>> {
        let Some(mut status) = atoll_engine::last_refresh(&self.handle).await? else {
            return Ok(None);
        };
        if self.changes()?.is_some() {
            status.sources = atoll_engine::last_refresh(&TableHandle::at(&self.events()))
                .await?
                .map(|events| events.sources)
                .unwrap_or_default();
        }
        let loader = self.open(false).await?;
        let content = |(name, (_, version)): (&String, &(_, _))| {
            Some((name.clone(), loader.content_of(name, *version)?))
        };
        status.contents = status.sources.iter().filter_map(content).collect();
        let mut waiting = Waiting::default();
        loader.count_waiting(&self.specs(), &mut waiting).await?;
        Ok(Some((status, waiting)))
    }

    /// All that is hidden in its folder, but for what a streaming table has too.
    async fn remove_state_of_a_view(&self) -> atoll_lake::Result<()> {
        for name in self.handle.location().join(HIDDEN_FOLDER).children().await? {
            if !["format", "progress"].contains(&name.as_str()) {
                hidden(self.handle.location(), &name).remove_all().await?;
            }
        }
        Ok(())
    }

    fn events(&self) -> Location {
        hidden(self.handle.location(), EVENTS)
    }

    /// How its flows apply changes, if they do.
    fn changes(&self) -> Result<Option<ChangeQueries<'a>>, Problem> {
        let queries = |changes| ChangeQueries(changes, &self.table.columns);
        let first = self.flows.first().and_then(|flow| flow.changes.as_ref()).map(queries);
        let placed = |index: usize, message| {
            self.task.definition().flow_files[index]
                .problem(SqlError::new(message).at(self.flows[index].span))
        };
        if self.flows.len() > 1
            && let Some(index) = self.flows.iter().position(|flow| flow.snapshots().is_some())
        {
            return Err(placed(
                index,
                "a snapshot is all that its table holds, so no other flow may write to that",
            ));
        }
        let differs = |flow: &'a Flow| match (first, &flow.changes) {
            (Some(first), Some(own)) => !first.agrees_with(&queries(own)),
            (first, own) => first.is_some() != own.is_some(),
        };
        let Some(index) = self.flows.iter().position(differs) else { return Ok(first) };
        Err(placed(
            index,
            "the flows of a table must all append, or all apply changes with the same keys and options",
        ))
    }

    /// The loader of the table that the flows append to.
    async fn open(&self, resets: bool) -> Result<Loader<'a>> {
        let (Task { runner, tables, .. }, changes) = (self.task, self.changes()?);
        let kind = if changes.is_some() { Kind::View } else { Kind::Streaming };
        let (visible, start) = (salvage_own(&self.handle).await?, Start::over_if(resets));
        let built_as = Kind::of_salvage(&visible).await?;
        if built_as.is_some_and(|built_as| built_as != kind) && !(resets && may_replace(&visible)) {
            return Err(
                Failure::new("its table was built as another kind of model").with_help(START_OVER)
            );
        }
        if resets && visible.damage.is_none() {
            // A record of a newer format is refused before anything is replaced.
            atoll_engine::last_refresh(&self.handle).await?;
        }
        let Some(changes) = changes else {
            return Loader::open(runner, tables, visible, StreamCheckpoint::Stream, start).await;
        };
        let events = TableHandle::at(&self.events()).salvage().await?;
        match events.table.as_ref().map(|events| events.properties().get(changes::KEYS)) {
            _ if resets || events.damage.is_some() => {}
            None if built_as.is_some() => {
                let message = "its table was not built from change events, or the events and their progress are lost";
                return Err(Failure::new(message).with_help(START_OVER));
            }
            Some(Some(keys)) if *keys != changes.key_names() => {
                return Err(Failure::new(format!("its events were taken with other KEYS: {keys}"))
                    .with_help(START_OVER));
            }
            _ => {}
        }
        Loader::open(runner, tables, events, StreamCheckpoint::Stream, start).await
    }

    fn specs(&self) -> Vec<Spec<'a>> {
        let (project, definition) = (self.task.tables.project(), self.task.definition());
        let spec = |(flow, file): (&'a Flow, &'a Arc<File>)| {
            let reads = project.reads_of(&flow.query, &definition.feeds);
            Spec {
                name: flow.name.key(),
                once: flow.once,
                query: &flow.query,
                reads,
                snapshots: flow.snapshots().map(|_| match flow.version_query() {
                    Some(query) => SnapshotSpec::Versioned {
                        query,
                        reads: project.reads_of(query, &definition.feeds),
                    },
                    None => SnapshotSpec::Periodic,
                }),
                file,
                span: flow.span,
            }
        };
        self.flows.iter().zip(&definition.flow_files).map(spec).collect()
    }

    fn shape(
        &self,
        specs: &[Spec],
        intakes: &[Intake],
        stored: Option<SchemaRef>,
    ) -> Result<Target<'a>, Problem> {
        let (changes, placed) = (self.changes()?, |error| self.task.definition().problem(error));
        let settled = stored.as_ref().map_or(0, |stored| stored.fields().len());
        let session = self.task.tables.project().session();
        let mut schema = stored.unwrap_or_else(|| Schema::empty().into());
        let (mut results, mut identities) = (Vec::new(), Vec::new());
        for intake in intakes {
            let (flow, placed) =
                (&self.flows[intake.index], |error| specs[intake.index].problem(error));
            let columns = &self.table.columns;
            let result = match &flow.changes {
                Some(changes) => ChangeQueries(changes, columns).events(intake, &schema, &session),
                None => Ok(intake.query.clone()),
            };
            let result = result.map_err(placed)?;
            let numbered = generated::identities(&result, columns).map_err(placed)?;
            let result = match &flow.changes {
                Some(_) if numbered.is_empty() => result,
                Some(_) => generated::with_places(&result, &numbered),
                None => (self.as_declared(flow, &result))
                    .and_then(|result| generated::complete(result, columns))
                    .map_err(placed)?,
            };
            identities.push(numbered);
            schema = schema::grow(&schema, settled, &result).map_err(placed)?;
            results.push(result);
        }
        schema = schema::with_lengths(&schema, settled, &results);
        if schema.fields().is_empty() {
            schema = self.declared().map_err(placed)?;
        }
        let flagged = |result: &Query| {
            let aligned = schema::align(result, &schema)?;
            let exempt = changes.and_then(|_| changes::adds_no_row(&aligned));
            Checked::new(aligned, &self.table.expectations, exempt, &session)?.flagged()
        };
        let queries = results.iter().map(flagged).collect::<Result<_, _>>().map_err(placed)?;
        let (layout, properties) = match changes {
            Some(changes) => {
                // A mistake in the target is found before any event is taken.
                self.target_of(changes, &schema)?;
                let (layout, mut properties) = changes.storage(&schema).map_err(placed)?;
                let declared = self.table.properties.clone().into_iter();
                properties.extend(declared.filter(|(name, _)| RETENTIONS.contains(&name.as_str())));
                (layout, properties)
            }
            None => {
                let (project, name) = (self.task.tables.project(), &self.task.definition().name);
                let properties = project.properties_of(name, &self.table.properties);
                (plan::layout(self.table, &schema).map_err(placed)?, properties)
            }
        };
        let admit = changes.map(|changes| changes.admit(&schema)).transpose().map_err(placed)?;
        Ok(Target {
            definition: Definition { schema, layout, properties },
            queries,
            identities,
            expectations: &self.table.expectations,
            admit,
        })
    }

    /// A flow's result with the declared columns, if there are any. They match by name where that
    /// can be done.
    fn as_declared(&self, flow: &Flow, result: &Query) -> Result<Query, SqlError> {
        let declared = &generated::yielded(result, &self.table.columns);
        match self.undeclared(result) {
            _ if declared.is_empty() => Ok(result.clone()),
            None if flow.is_own => {
                plan::declare_by_name(result, declared, Matching::NamesOrPositions)
            }
            None => plan::declare_by_name(result, declared, Matching::Names),
            Some(_) if flow.is_own && result.outputs.len() == declared.len() => {
                plan::declare(result.clone(), declared)
            }
            Some(name) => Err(SqlError::new(format!(
                "the query yields `{name}`, which the table does not declare"
            ))
            .with_help("add it to the column list, or leave it out of the query")),
        }
    }

    /// A warning if its own query goes by position, and so gives a column the name of another.
    fn misnaming(&self, intakes: &[Intake]) -> Option<String> {
        let own = &intakes.iter().find(|intake| self.flows[intake.index].is_own)?.query;
        self.undeclared(own)
            .and_then(|_| plan::misnaming(own, &generated::yielded(own, &self.table.columns)))
    }

    /// A column of a result that the column list lacks.
    fn undeclared<'q>(&self, result: &'q Query) -> Option<&'q String> {
        let is_declared = |name: &str| {
            self.table.columns.iter().any(|column| same_name(&column.name.value, name))
        };
        result.outputs.iter().map(|(name, _)| name).find(|name| !is_declared(name))
    }

    /// The columns of a table that has no flow yet.
    fn declared(&self) -> Result<SchemaRef, SqlError> {
        let field = |column: &atoll_statements::ColumnSpec| column.typed.clone();
        let fields = self
            .table
            .columns
            .iter()
            .map(field)
            .collect::<Option<Fields>>()
            .filter(|fields| !fields.is_empty());
        fields.map(|fields| Schema::new(fields).into()).ok_or_else(|| {
            SqlError::new("nothing writes to this streaming table")
                .with_help("give it a query, a CREATE FLOW or an APPLY CHANGES")
        })
    }

    fn target_of(&self, changes: ChangeQueries, events: &SchemaRef) -> Result<Model, Problem> {
        let definition = self.task.definition();
        let query = changes
            .apply(events)
            .map_err(|error| definition.flow_files[0].problem(error.at(self.flows[0].span)))?;
        let query = match &generated::yielded(&query, &self.table.columns)[..] {
            [] => Ok(query),
            declared => plan::declare_by_name(&query, declared, Matching::NamesOrPositions),
        };
        let query = query
            .and_then(|query| generated::complete(query, &self.table.columns))
            .map_err(|error| definition.problem(error))?;
        self.task.model(query, self.table, self.handle.location())
    }

    fn inputs(&self, events: Option<Snapshot>) -> Inputs {
        Inputs {
            tables: events.map(|events| (changes::stored(), events)).into_iter().collect(),
            ..self.task.runner.no_inputs()
        }
    }
}
