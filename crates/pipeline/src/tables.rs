//! The tables of a run, each opened once and so pinned to one version, and the catalog that they
//! make.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use atoll_engine::Inputs;
use atoll_ir::{Catalog, Entry, SqlError, TableName};
use atoll_lake::{Snapshot, TableHandle};
use atoll_project::entry::{self, StoredFunction};
use atoll_project::{Definition, EVENT_LOG, Warehouse};
use atoll_statements::{Body, DEFAULT_CATALOGS, Feed, plain, same_name};
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};
use itertools::Itertools;

use crate::Project;
use crate::runner::ScanInputs;

/// Logs that are read at once. On an object store most of that time is waiting.
pub(crate) const OPENED_AT_ONCE: usize = 32;

pub(crate) const INFORMATION_SCHEMA: &str = "information_schema";

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) name: TableName,
    pub(crate) schema: SchemaRef,
    /// Absent for a model that is only planned: it is not built, or not yet with these columns.
    pub(crate) snapshot: Option<Snapshot>,
}

impl Table {
    pub(crate) fn pinned(name: TableName, snapshot: Snapshot) -> Self {
        Self { name, schema: snapshot.schema(), snapshot: Some(snapshot) }
    }
}

/// A table that cannot be opened is kept as its error, which the binder then reports where the
/// table is named.
#[derive(Clone)]
pub(crate) struct Tables {
    project: Project,
    found: HashMap<TableName, Result<Table, SqlError>>,
    /// The feeds that stand for views.
    views: HashMap<TableName, TableName>,
}

impl Project {
    /// Opens the tables and views of these names, and no others, so that a query over them can be
    /// bound.
    pub async fn catalog(&self, names: Vec<TableName>) -> impl Catalog + Send + Sync + use<> {
        Tables::open_now(
            self,
            self.reads(names.iter().map(plain), Vec::new()).tables.into_iter().collect(),
        )
        .await
    }
}

impl Tables {
    /// Opens tables outside a run.
    pub(crate) async fn open_now(project: &Project, names: Vec<TableName>) -> Self {
        Self::open(project, &Warehouse::of(project).into(), names).await
    }

    /// A name may turn out to be a stored view or function. It is then added to [`Self::project`], and what it
    /// reads is opened too.
    pub(crate) async fn open(
        project: &Project,
        warehouse: &Arc<Warehouse>,
        mut names: Vec<TableName>,
    ) -> Self {
        let (mut tables, mut views) = (
            Self { project: project.clone(), found: HashMap::new(), views: HashMap::new() },
            Vec::new(),
        );
        let mut unknown = HashSet::new();
        while !names.is_empty() {
            let opening = names.into_iter().map(|name| {
                let (project, warehouse) = (tables.project.clone(), warehouse.clone());
                async move {
                    let key = name.clone();
                    let opened =
                        tokio::spawn(async move { open(&project, &warehouse, &name).await }).await;
                    (
                        key,
                        opened.unwrap_or_else(|error| {
                            Err(SqlError::new(format!("internal error: {error}")))
                        }),
                    )
                }
            });
            let opened: Vec<_> =
                stream::iter(opening.collect_vec()).buffered(OPENED_AT_ONCE).collect().await;
            let known = views.len();
            for (name, opened) in opened {
                match opened {
                    Ok(Opened::Stored(definition)) => views.push(*definition),
                    Ok(Opened::NoFunction) => drop(unknown.insert(name)),
                    Ok(Opened::Table(table)) => drop(tables.found.insert(name, Ok(table))),
                    Err(error) => drop(tables.found.insert(name, Err(error))),
                }
            }
            if views.len() == known {
                break;
            }
            tables.project = project.with(views.iter().cloned());
            let read =
                tables.project.reads(views.iter().map(|view| view.name.clone()), Vec::new()).tables;
            names = read
                .into_iter()
                .filter(|name| !tables.found.contains_key(name) && !unknown.contains(name))
                .collect();
        }
        tables
    }

    pub(crate) fn project(&self) -> &Project {
        &self.project
    }

    pub(crate) fn get(&self, name: &TableName) -> Option<&Result<Table, SqlError>> {
        self.found.get(name)
    }

    pub(crate) fn insert(&mut self, table: Table) {
        self.found.insert(table.name.clone(), Ok(table));
    }

    /// Just those that a model reads, in its time zone.
    pub(crate) fn read_by(&self, model: &Definition) -> Self {
        let names = self.project.inputs(model).tables.into_iter();
        let found = names
            .filter_map(|name| self.found.get(&name).map(|table| (name, table.clone())))
            .collect();
        let project = model
            .time_zone
            .map_or_else(|| self.project.clone(), |zone| self.project.in_zone(Some(zone)));
        Self { project, found, views: HashMap::new() }
    }

    /// Makes a feed stand for the columns of a table, or for the error in opening it.
    pub(crate) fn alias(&mut self, feed: &Feed, table: &TableName) {
        let a_view = || {
            Err(SqlError::new(format!("`{table}` is a view, and has no history of its own"))
                .with_help("put the STREAM or AS OF on the table that the view reads"))
        };
        let found = self.found.get(table).cloned().unwrap_or_else(a_view);
        self.found.insert(
            feed.name.clone(),
            found.map(|table| Table { name: feed.name.clone(), ..table }),
        );
    }

    /// Makes a feed stand for a view, or for all the rows of a table.
    pub(crate) fn see_through(&mut self, feed: &Feed, view: &TableName) {
        self.views.insert(feed.name.clone(), view.clone());
    }

    pub(crate) fn refuse(&mut self, feed: &Feed, error: SqlError) {
        self.views.remove(&feed.name);
        self.found.insert(feed.name.clone(), Err(error));
    }

    /// Whether none is a model that has no table to read yet.
    pub(crate) fn are_built(&self) -> bool {
        self.found.values().flatten().all(|table| table.snapshot.is_some())
    }

    /// The same, where some tables' rows are supplied.
    pub(crate) fn has_rows_of_all(&self, supplied: &ScanInputs) -> bool {
        self.found
            .values()
            .flatten()
            .all(|table| table.snapshot.is_some() || supplied.contains_key(&table.name))
    }

    pub(crate) fn inputs(&self, now: DateTime<Utc>) -> Inputs {
        let pinned = self
            .found
            .values()
            .flatten()
            .filter_map(|t| Some((t.name.clone(), t.snapshot.clone()?)));
        Inputs { tables: pinned.collect(), now }
    }
}

impl Catalog for Tables {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>, SqlError> {
        let name = self.views.get(name).cloned().unwrap_or_else(|| plain(name));
        match self.project.definitions().get(&name).map(|definition| &definition.body) {
            Some(Ok(Body::View { columns, query, dialect })) => {
                return Ok(Some(Entry::View {
                    query: query.clone(),
                    columns: columns.clone(),
                    dialect: *dialect,
                }));
            }
            Some(Ok(Body::Function(function))) => {
                return Ok(Some(Entry::Function(function.clone())));
            }
            _ => {}
        }
        let table = self.found.get(&name).cloned().transpose()?;
        Ok(table.map(|Table { name, schema, .. }| Entry::Table { name, schema }))
    }

    fn names(&self) -> Vec<String> {
        self.project
            .definitions()
            .keys()
            .chain(self.found.keys())
            .map(TableName::to_string)
            .collect()
    }
}

enum Opened {
    Table(Table),
    /// A view or a function.
    Stored(Box<Definition>),
    /// The binder says so, since it knows the built-in functions to suggest.
    NoFunction,
}

async fn open(
    project: &Project,
    warehouse: &Warehouse,
    name: &TableName,
) -> Result<Opened, SqlError> {
    let pinned = |name: &TableName, snapshot| Opened::Table(Table::pinned(name.clone(), snapshot));
    let unreadable = |error: atoll_lake::Error| project.unreadable(name, &error);
    if name.is_of_function() && !project.definitions().contains_key(name) {
        let stored = StoredFunction::read(project.warehouse(), name).await?;
        return Ok(stored.map_or(Opened::NoFunction, |stored| {
            Opened::Stored(
                Definition::stored_function(name.clone(), stored, project.scope()).into(),
            )
        }));
    }
    if let Some((name, location)) = project.listed_tables().get_key_value(name) {
        let snapshot = TableHandle::at(location).open().await.map_err(unreadable)?;
        return snapshot.map(|snapshot| pinned(name, snapshot)).ok_or_else(|| {
            SqlError::new(format!("no table `{name}`: {location} holds no Delta or Iceberg table"))
                .with_help("check its entry under [tables] in atoll.toml")
        });
    }
    if *name == TableName::dotted(EVENT_LOG) {
        let log = project.event_log().open().await.map_err(unreadable)?;
        let empty =
            || SqlError::new("there is no event log yet").with_help("the first refresh starts it");
        return log.map(|log| pinned(name, log)).ok_or_else(empty);
    }
    if let Some(path) = name.path() {
        let location = project.locate(path)?;
        let opened = match name.parts()[0].eq_ignore_ascii_case("iceberg") {
            true => TableHandle::iceberg_at(&location).open().await,
            false => TableHandle::at(&location).open().await,
        };
        let snapshot = opened
            .map_err(unreadable)?
            .ok_or_else(|| SqlError::new(format!("no table at {location}")))?;
        return Ok(pinned(name, snapshot));
    }
    if let Some(entry) = project.entry(name).filter(|_| !project.definitions().contains_key(name)) {
        let home = warehouse.find(name).await.ok();
        let own = home.as_ref().map(|folder| &folder.location);
        if let Some(snapshot) = entry.open_unless_at(own).await.map_err(unreadable)? {
            return Ok(pinned(name, snapshot));
        }
        if !home.is_some_and(|folder| folder.exists) {
            let catalog = &name.parts()[0];
            return Err(SqlError::new(format!("no table `{name}` in the catalog `{catalog}`")));
        }
    }
    if let Some(alias) = other_name_of_a_model(project, warehouse, name).await? {
        return Ok(Opened::Stored(alias.into()));
    }
    let folder = warehouse.find(name).await?;
    if folder.exists
        && let Some(snapshot) =
            TableHandle::at(&folder.location).open().await.map_err(unreadable)?
    {
        return Ok(pinned(&folder.name, snapshot));
    }
    if folder.exists && !project.definitions().contains_key(name) {
        match entry::Entry::read(&folder.location).await? {
            Some(entry::Entry::View(view)) => {
                return Ok(Opened::Stored(
                    Definition::stored(name.clone(), view, project.scope()).into(),
                ));
            }
            Some(entry::Entry::Link(path)) => {
                let snapshot =
                    TableHandle::at(&project.locate(&path)?).open().await.map_err(unreadable)?;
                let gone = || {
                    SqlError::new(format!("no table `{name}`: its location, {path}, holds none"))
                };
                return Ok(pinned(&folder.name, snapshot.ok_or_else(gone)?));
            }
            None => {}
        }
    }
    Err(match project.definitions().get(name) {
        Some(Definition { body: Err(problem), file, .. }) => {
            SqlError::new(format!("`{name}` has a mistake in {}: {}", file.path, problem.message))
        }
        Some(_) => SqlError::new(format!("the model `{name}` has not been built"))
            .with_help(format!("run `atoll refresh --select +{name}` first")),
        None if name.parts().iter().any(|part| same_name(part, INFORMATION_SCHEMA)) => {
            SqlError::new(format!("no table `{name}`")).with_help(
                "statements, but not models, can read schemata, tables, columns and views in information_schema",
            )
        }
        None => {
            let mut known = warehouse.names().await;
            known.extend(
                project
                    .definitions()
                    .keys()
                    .chain(project.listed_tables().keys())
                    .map(TableName::to_string),
            );
            missing(name, &folder.location.to_string(), known)
        }
    })
}

/// `hive_metastore.a.b` and `a.b` are one table. If that is a model's, the other name is made a view
/// of it, so that what reads either name waits for the model.
pub(crate) async fn other_name_of_a_model(
    project: &Project,
    warehouse: &Warehouse,
    name: &TableName,
) -> Result<Option<Definition>, SqlError> {
    if project.definitions().contains_key(name) || project.listed_tables().contains_key(name) {
        return Ok(None);
    }
    for catalog in DEFAULT_CATALOGS.into_iter().filter(|name| project.catalog_named(name).is_none())
    {
        let other = match name.parts() {
            [schema, table] => TableName::new([catalog, schema, table]),
            [first, rest @ ..] if rest.len() == 2 && same_name(first, catalog) => {
                TableName::new(rest)
            }
            _ => continue,
        };
        if project.definitions().contains_key(&other) && warehouse.is_known_as(catalog).await? {
            return Ok(Some(Definition::alias(name.clone(), &other)));
        }
    }
    Ok(None)
}

fn missing(name: &TableName, location: &str, mut known: Vec<String>) -> SqlError {
    known.retain(|known| TableName::dotted(known) != *name);
    let error = SqlError::new(format!("no table `{name}`"));
    let in_another_schema = known.iter().find(|known| {
        let last = |name: &TableName| name.parts().last().map(|part| part.to_lowercase());
        last(&TableName::dotted(known)) == last(name)
    });
    match in_another_schema {
        Some(known) => error.with_help(format!("did you mean `{known}`?")),
        None => error
            .with_help(format!("{location} holds no Delta table"))
            .suggesting(&name.to_string(), known),
    }
}
