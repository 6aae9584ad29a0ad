//! Takes each selected model once those that it reads are done, independent ones side by side.
//!
//! Refreshing, explaining and verifying are all this walk, with another step for each model.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use atoll_engine::{Engine, Upkeep};
use atoll_ir::TableName;
use atoll_lake::{Snapshot, TableHandle};
use atoll_project::{Definition, Warehouse};
use itertools::Itertools;
use tokio::task::JoinSet;

use crate::failure::{Failure, Result};
use crate::runner::Runner;
use crate::tables::{OPENED_AT_ONCE, Table, Tables};
use crate::{Options, Problem, Project, Selection, shared_reads};

/// All that the step for one model needs.
pub(crate) struct Task {
    pub(crate) runner: Runner,
    /// What the model reads.
    pub(crate) tables: Tables,
    pub(crate) warehouse: Arc<Warehouse>,
    pub(crate) selection: Selection,
    /// The model's place in the selection.
    pub(crate) index: usize,
}

impl Task {
    pub(crate) fn definition(&self) -> &Definition {
        self.selection.model(self.index)
    }
}

pub(crate) enum Ending<T> {
    Done(T),
    Failed(Failure),
    /// Not tried, because this model above it failed.
    Skipped(TableName),
}

/// What a walk begins with. Walks that are parts of one run share the engine, and may share pins.
#[derive(Clone)]
pub(crate) struct Start {
    pub(crate) engine: Arc<Engine>,
    pub(crate) at_once: usize,
    /// Sources that are not to be opened again.
    pub(crate) pinned: Vec<Table>,
}

impl Start {
    pub(crate) fn new(project: &Project, options: &Options) -> Result<Self, Problem> {
        Ok(Self::with(project, options.engine()?, Upkeep::InLine))
    }

    /// With the engine that the options or the project choose.
    pub(crate) fn refreshing(
        project: &Project,
        options: &Options,
        upkeep: Upkeep,
    ) -> Result<Self, Problem> {
        Ok(Self::with(project, options.engine_on(options.cluster(project)?)?, upkeep))
    }

    fn with(project: &Project, (engine, at_once): (Engine, usize), upkeep: Upkeep) -> Self {
        let engine = engine.with_indexes(project.indexes()).with_upkeep(upkeep).into();
        Self { engine, at_once, pinned: Vec::new() }
    }
}

/// Pins the sources, then runs `step` for each model. A step gives the table that the model's
/// dependants are to read.
pub(crate) async fn walk<T, F>(
    selection: &Selection,
    options: &Options,
    Start { engine, at_once, pinned }: Start,
    step: impl Fn(Task) -> F,
) -> Result<Vec<Ending<T>>, Problem>
where
    F: Future<Output = Result<(T, Table)>> + Send + 'static,
    T: Send + 'static,
{
    let project = &selection.project;
    let warehouse = Arc::new(Warehouse::of(project));
    let (_, mut sources) = Order::of(selection);
    sources.retain(|source| pinned.iter().all(|table| table.name != *source));
    read_ahead(selection, &sources, &warehouse);
    let mut tables = Tables::open(project, &warehouse, sources).await;
    pinned.into_iter().for_each(|table| tables.insert(table));
    // Some of those may have turned out to be stored views, which may read other models.
    let selection = &selection.within(tables.project());
    let (mut order, sources) = Order::of(selection);
    shared_reads::announce(selection, &sources, &tables, &engine);

    let mut endings: Vec<Option<Ending<T>>> = selection.models().map(|_| None).collect();
    let (mut running, mut indexes) = (JoinSet::new(), HashMap::new());
    loop {
        while running.len() < at_once
            && let Some(index) = order.ready.pop_first()
        {
            let model = selection.model(index);
            let task = Task {
                runner: Runner {
                    engine: engine.clone(),
                    options: options.clone(),
                    metrics: Arc::default(),
                },
                tables: tables.read_by(model),
                warehouse: warehouse.clone(),
                selection: selection.clone(),
                index,
            };
            options.observer.started(&model.name.to_string(), &task.runner.metrics);
            indexes.insert(running.spawn(step(task)).id(), index);
        }
        let (index, result) = match running.join_next_with_id().await {
            Some(Ok((id, result))) => (indexes[&id], result),
            Some(Err(error)) => {
                (indexes[&error.id()], Err(Problem::new(format!("internal error: {error}")).into()))
            }
            None => return Ok(endings.into_iter().flatten().collect()),
        };
        let name = &selection.model(index).name;
        options.observer.finished(&name.to_string());
        endings[index] = Some(match result {
            Ok((value, table)) => {
                if order.release(index) {
                    tables.insert(table);
                }
                Ending::Done(value)
            }
            Err(error) => {
                let mut below = order.readers[index].clone();
                while let Some(reader) = below.pop() {
                    if endings[reader].is_none() {
                        endings[reader] = Some(Ending::Skipped(name.clone()));
                        below.extend(&order.readers[reader]);
                    }
                }
                let remedy = error.remedy.clone();
                Ending::Failed(Failure {
                    problem: error.told_in(project).in_file(&selection.model(index).file.path),
                    remedy,
                })
            }
        });
    }
}

/// On an object store, opens the first models' tables while the sources are being opened, and all
/// of them while their folders are still being looked for.
fn read_ahead(selection: &Selection, sources: &[TableName], warehouse: &Arc<Warehouse>) {
    let project = &selection.project;
    let is_in_warehouse = |name: &&TableName| {
        !name.is_of_function()
            && name.path().is_none()
            && !project.listed_tables().contains_key(name)
    };
    let sources = sources.iter().filter(is_in_warehouse).take(OPENED_AT_ONCE);
    for folder in sources.filter_map(|name| warehouse.list_ahead(name)) {
        TableHandle::at(&folder).open_ahead();
    }
    let models = selection.models().filter(|model| model.location.is_none()).take(OPENED_AT_ONCE);
    models
        .filter_map(|model| warehouse.list_ahead(&model.name))
        .for_each(|folder| atoll_engine::open_ahead(&folder));
}

impl Selection {
    /// The latest version of each table that these models read and that is not among them.
    pub async fn sources(&self) -> Result<Vec<(TableName, Snapshot)>, Problem> {
        let tables = Tables::open_now(&self.project, Order::of(self).1).await;
        let (_, names) = Order::of(&self.within(tables.project()));
        let opened = names.iter().filter_map(|name| tables.get(name).cloned());
        opened
            .filter_map_ok(|table| Some((table.name, table.snapshot?)))
            .map(|table| Ok(table?))
            .collect()
    }
}

/// The edges among the selected models, by their indexes.
struct Order {
    readers: Vec<Vec<usize>>,
    awaited: Vec<usize>,
    ready: BTreeSet<usize>,
}

impl Order {
    /// Also gives the sources: all that the models read and that is not among them.
    fn of(selection: &Selection) -> (Self, Vec<TableName>) {
        let count = selection.models().count();
        let (mut readers, mut awaited, mut sources) =
            (vec![Vec::new(); count], vec![0; count], Vec::new());
        for (index, model) in selection.models().enumerate() {
            for name in selection.project.inputs(model).tables {
                match selection.index_of(&name) {
                    Some(parent) => {
                        readers[parent].push(index);
                        awaited[index] += 1;
                    }
                    None => sources.push(name),
                }
            }
        }
        let ready = awaited.iter().positions(|&count| count == 0).collect();
        (Self { readers, awaited, ready }, sources.into_iter().unique().collect())
    }

    /// Marks a model as done, and says whether any other reads it.
    fn release(&mut self, done: usize) -> bool {
        for &reader in &self.readers[done] {
            self.awaited[reader] -= 1;
            if self.awaited[reader] == 0 {
                self.ready.insert(reader);
            }
        }
        !self.readers[done].is_empty()
    }
}
