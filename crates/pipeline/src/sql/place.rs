//! What a name stands for in the warehouse, and whether a statement may change it.

use arrow::datatypes::FieldRef;
use atoll_engine::Kind;
use atoll_ir::{SqlError, TableName};
use atoll_lake::{Location, Snapshot, TableHandle};
use atoll_project::entry::{Entry, StoredView};
use atoll_project::{EVENT_LOG, Warehouse};
use atoll_statements::{COMMENT, IfExists, Object, Target};
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::Execution;
use crate::Project;
use crate::failure::{Failure, Result};
use crate::stored::is_by_statement;
use crate::tables::OPENED_AT_ONCE;

pub(super) struct Place {
    /// The name's own folder.
    pub(super) home: Location,
    pub(super) entry: Option<Entry>,
    /// The table there, or at the end of its link.
    pub(super) table: Option<Snapshot>,
    /// Set in place of `table` if its log cannot be read.
    pub(super) damage: Option<Damage>,
}

pub(super) struct Damage {
    error: atoll_lake::Error,
    kind: Option<Kind>,
}

impl Place {
    pub(super) fn of(home: Location, entry: Option<Entry>, table: Option<Snapshot>) -> Self {
        Self { home, entry, table, damage: None }
    }

    pub(super) async fn open(project: &Project, home: Location) -> Result<Self> {
        let (mut found, mut entry) = (TableHandle::at(&home).salvage().await?, None);
        if found.table.is_none() && found.damage.is_none() {
            entry = Entry::read(&home).await?;
        }
        if let Some(Entry::Link(path)) = &entry {
            found = TableHandle::at(&project.locate(path)?).salvage().await?;
        }
        let kind = Kind::of_salvage(&found).await?;
        Ok(match found.undamaged() {
            Ok(table) => Self::of(home, entry, table),
            Err(error) => Self { home, entry, table: None, damage: Some(Damage { error, kind }) },
        })
    }

    /// One table that cannot be read, or is being dropped, does not hide the others.
    pub(super) async fn open_all(
        project: &Project,
        all: Vec<(TableName, Location)>,
    ) -> Vec<(TableName, Self)> {
        let opening = all.into_iter().map(|(name, home)| async move {
            let unknown = Self::of(home.clone(), None, None);
            (name, Self::open(project, home).await.unwrap_or(unknown))
        });
        stream::iter(opening.collect_vec()).buffered(OPENED_AT_ONCE).collect().await
    }

    /// As Databricks names it.
    pub(super) fn table_type(&self) -> &'static str {
        match self.object() {
            Some(Object::View) => "VIEW",
            Some(Object::Materialized) => "MATERIALIZED_VIEW",
            Some(Object::Streaming) => "STREAMING_TABLE",
            _ if self.entry.is_some() => "EXTERNAL",
            _ => "MANAGED",
        }
    }

    /// `field` is the column as its table declares it.
    pub(super) fn comment_on<'a>(
        &'a self,
        column: &str,
        field: Option<&'a FieldRef>,
    ) -> Option<&'a String> {
        let in_view = || self.view()?.comments.get(&column.to_lowercase());
        field.and_then(|field| field.metadata().get(COMMENT)).or_else(in_view)
    }

    pub(super) fn object(&self) -> Option<Object> {
        let kind = self
            .damage
            .as_ref()
            .map_or(self.table.as_ref().and_then(Kind::of), |damage| damage.kind);
        match &self.entry {
            _ if kind == Some(Kind::View) => Some(Object::Materialized),
            _ if kind == Some(Kind::Streaming)
                && self.table.as_ref().is_some_and(is_by_statement) =>
            {
                Some(Object::Streaming)
            }
            Some(Entry::View(_)) => Some(Object::View),
            None if self.table.is_none() && self.damage.is_none() => None,
            _ => Some(Object::Table),
        }
    }

    /// Where its table is or would be.
    pub(super) fn location(&self, project: &Project) -> Result<Location, SqlError> {
        if let Some(Entry::Link(path)) = &self.entry {
            project.locate(path)
        } else {
            Ok(self.home.clone())
        }
    }

    pub(super) fn view(&self) -> Option<&StoredView> {
        if let Some(Entry::View(view)) = &self.entry { Some(view) } else { None }
    }
}

impl Execution<'_> {
    /// What a name stands for, provided that it is a statement's to change.
    pub(super) async fn place(&self, target: &Target) -> Result<Place> {
        self.undamaged(target, self.open_place(target).await?)
    }

    pub(super) fn undamaged(&self, target: &Target, place: Place) -> Result<Place> {
        match &place.damage {
            Some(damage) => {
                Err(self.problem(target, self.project.unreadable(&target.name, &damage.error)))
            }
            None => Ok(place),
        }
    }

    /// Like [`Self::place`], but the table may be damaged.
    pub(super) async fn open_place(&self, target: &Target) -> Result<Place> {
        let place = Place::open(self.project, self.home(target).await?).await?;
        self.require_no_model(target, place.table.as_ref())?;
        self.require_name_in_catalog(target, &place).await?;
        Ok(place)
    }

    /// The folder of a name that no model has.
    pub(super) async fn home(&self, target: &Target) -> Result<Location> {
        let name = &target.name;
        if *name == TableName::dotted(EVENT_LOG) {
            return Err(self.refuse(
                target,
                "the event log",
                "set event_log = false in atoll.toml to stop it growing",
            ));
        }
        match self.project.definitions().get(name) {
            Some(view) if self.defines(view) => {
                return Err(self.refuse(
                    target,
                    "a temporary view",
                    "it lasts until the last of these statements",
                ));
            }
            Some(model) => {
                let help = format!("change its sources or {}, and refresh", model.file.path);
                return Err(self.refuse(target, "a model", &help));
            }
            None => {}
        }
        match self.project.listed_tables().get(name) {
            Some(location) => Ok(location.clone()),
            None => Warehouse::of(self.project)
                .home(name)
                .await
                .map_err(|error| self.problem(target, error)),
        }
    }

    /// The plain table of this name.
    pub(super) async fn writable(&self, target: &Target) -> Result<Snapshot> {
        if let Some(table) = self.in_catalog(target).await? {
            return Ok(table);
        }
        let place = self.place(target).await?;
        match (place.object(), place.table) {
            (Some(Object::Table), Some(table)) => Ok(table),
            (Some(object @ (Object::View | Object::Materialized | Object::Streaming)), _) => {
                Err(self.refuse(target, &format!("a {object}"), "change the tables that it reads"))
            }
            _ => Err(self.missing(target).await),
        }
    }

    /// The error for a name that was found to stand for nothing.
    pub(super) async fn missing(&self, target: &Target) -> Failure {
        self.existing(target).await.err().unwrap_or_else(|| atoll_engine::Error::Raced.into())
    }

    /// Whether a `CREATE` goes ahead. `held` is what has the name now.
    pub(super) fn may_create(
        &self,
        target: &Target,
        new: Object,
        how: IfExists,
        held: Option<Object>,
    ) -> Result<bool> {
        let Some(held) = held else { return Ok(true) };
        let help = match how {
            IfExists::Keep => return Ok(false),
            // A view has no history into which the table's rows could go.
            _ if new == Object::View && held != Object::View => {
                format!("DROP {} it first", held.keywords())
            }
            // A streaming table's rows cannot be had again, so they go only if they are dropped.
            _ if new != held && [new, held].contains(&Object::Streaming) => {
                format!("DROP {} it first", held.keywords())
            }
            IfExists::Replace => return Ok(true),
            IfExists::Refresh if held == new => return Ok(true),
            _ if held == new && matches!(new, Object::Materialized | Object::Streaming) => {
                "CREATE OR REFRESH brings it up to date".into()
            }
            _ => format!("CREATE OR REPLACE {} replaces it", new.keywords()),
        };
        Err(self.problem(
            target,
            SqlError::new(format!("the {held} `{}` exists", target.name)).with_help(help),
        ))
    }

    /// For what would move or remove the name's own folder, or put an entry in it.
    pub(super) fn require_in_warehouse(&self, target: &Target) -> Result<()> {
        if self.project.listed_tables().contains_key(&target.name) {
            let error = SqlError::new(format!(
                "`{}` lies outside the warehouse, and stays there",
                target.name
            ));
            return Err(
                self.problem(target, error.with_help("its place is under [tables] in atoll.toml"))
            );
        }
        Ok(())
    }

    pub(super) fn require_no_model(&self, target: &Target, table: Option<&Snapshot>) -> Result<()> {
        match table.and_then(|table| Some((Kind::of(table)?, is_by_statement(table)))) {
            None | Some((_, true)) => Ok(()),
            _ => Err(self.refuse(
                target,
                "the table of a model",
                "`atoll prune` drops those of removed models",
            )),
        }
    }

    pub(super) fn refuse(&self, target: &Target, what: &str, help: &str) -> Failure {
        let error =
            SqlError::new(format!("`{}` is {what}, and is not changed by hand", target.name));
        self.problem(target, error.with_help(help))
    }
}
