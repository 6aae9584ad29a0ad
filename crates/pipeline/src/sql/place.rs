//! What a name stands for in the warehouse, and where its table is to lie.

use atoll_engine::Kind;
use atoll_ir::{SqlError, TableName};
use atoll_lake::{Location, Snapshot};
use sqlparser::ast::Ident;

use super::Session;
use crate::Project;
use crate::entry::{ENTRY, Entry, StoredView};
use crate::events::EVENT_LOG;
use crate::failure::{Failure, Result};
use crate::statement::{IfExists, Object, Target};
use crate::warehouse::{LOG, Warehouse};

/// The property, and its value, of a materialized view that a statement made and no model file defines.
pub(crate) const BY_STATEMENT: (&str, &str) = ("atoll.definedBy", "statement");

pub(crate) fn is_by_statement(table: &Snapshot) -> bool {
    table.properties().contains_key(BY_STATEMENT.0)
}

pub(super) struct Place {
    /// The name's own folder.
    pub(super) home: Location,
    pub(super) entry: Option<Entry>,
    /// The table there, or at the end of its link.
    pub(super) table: Option<Snapshot>,
}

/// Where a statement builds a table.
pub(super) struct Site {
    pub(super) location: Location,
    pub(super) current: Option<Snapshot>,
    /// What is to lead there from the name's own folder.
    link: Option<Entry>,
}

impl Place {
    pub(super) async fn open(project: &Project, home: Location) -> Result<Self> {
        if let Some(table) = Snapshot::open(&home).await? {
            return Ok(Self { home, entry: None, table: Some(table) });
        }
        let entry = Entry::read(&home).await?;
        let table = match &entry {
            Some(Entry::Link(path)) => Snapshot::open(&project.locate(path)?).await?,
            _ => None,
        };
        Ok(Self { home, entry, table })
    }

    pub(super) fn object(&self) -> Option<Object> {
        match (&self.table, &self.entry) {
            (Some(table), _) if Kind::of(table) == Some(Kind::View) => Some(Object::Materialized),
            (_, Some(Entry::View(_))) => Some(Object::View),
            (None, None) => None,
            _ => Some(Object::Table),
        }
    }

    pub(super) fn view(&self) -> Option<&StoredView> {
        if let Some(Entry::View(view)) = &self.entry { Some(view) } else { None }
    }

    /// Makes the name stand for the table that was built at `site`.
    pub(super) async fn settle(&self, site: &Site) -> Result<()> {
        match &site.link {
            link if *link == self.entry => {}
            None => self.home.remove(ENTRY).await?,
            Some(link) => {
                if self.entry.is_none() && self.table.is_some() {
                    self.home.remove_all().await?;
                }
                link.write(&self.home).await?;
            }
        }
        Ok(())
    }
}

impl Session<'_> {
    /// What a name stands for, provided that it is a statement's to change.
    pub(super) async fn place(&self, target: &Target) -> Result<Place> {
        let name = &target.name;
        if *name == TableName::dotted(EVENT_LOG) {
            return Err(self.refuse(target, "the event log", "set event_log = false in atoll.toml to stop it growing"));
        }
        match self.project.definitions().get(name) {
            Some(view) if self.defines(view) => {
                return Err(self.refuse(target, "a temporary view", "it lasts until the last of these statements"));
            }
            Some(model) => {
                let help = format!("change its sources or {}, and refresh", model.file.path);
                return Err(self.refuse(target, "a model", &help));
            }
            None => {}
        }
        if matches!(name.parts(), [first, _, _, ..] if self.project.catalog_named(first).is_some()) {
            let help = "give its location a name under [tables] in atoll.toml";
            return Err(self.refuse(target, "in a catalog that Atoll only reads", help));
        }
        let home = match self.project.listed_tables().get(name) {
            Some(location) => location.clone(),
            None => Warehouse::of(self.project).home(name).await.map_err(|error| self.problem(target, error))?,
        };
        let place = Place::open(self.project, home).await?;
        self.require_no_model(target, place.table.as_ref())?;
        Ok(place)
    }

    /// The plain table of this name.
    pub(super) async fn writable(&self, target: &Target) -> Result<Snapshot> {
        let place = self.place(target).await?;
        match (place.object(), place.table) {
            (Some(Object::Table), Some(table)) => Ok(table),
            (Some(object @ (Object::View | Object::Materialized)), _) => {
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
    pub(super) fn may_create(&self, target: &Target, new: Object, how: IfExists, held: Option<Object>) -> Result<bool> {
        let Some(held) = held else { return Ok(true) };
        let help = match how {
            IfExists::Keep => return Ok(false),
            // A view has no history into which the table's rows could go.
            _ if new == Object::View && held != Object::View => format!("DROP {} it first", held.keywords()),
            IfExists::Replace => return Ok(true),
            IfExists::Refresh if held == new => return Ok(true),
            _ if held == new && new == Object::Materialized => "CREATE OR REFRESH brings it up to date".into(),
            _ => format!("CREATE OR REPLACE {} replaces it", new.keywords()),
        };
        Err(self.problem(target, SqlError::new(format!("the {held} `{}` exists", target.name)).with_help(help)))
    }

    /// Where `LOCATION` says, or else in the name's own folder.
    pub(super) async fn site(&self, target: &Target, place: &Place, path: Option<&Ident>) -> Result<Site> {
        let at_home = || {
            let current = place.table.clone().filter(|_| place.entry.is_none());
            Ok(Site { location: place.home.clone(), current, link: None })
        };
        let Some(path) = path else { return at_home() };
        let wrong = |error: SqlError| self.problem(target, error.at(path.span));
        let location = self.project.locate_for_writing(&path.value).map_err(wrong)?;
        let (home, there) = (place.home.resolved(), location.resolved());
        match (home.holds(&there), there.holds(&home)) {
            (true, true) => return at_home(),
            (false, false) => self.require_in_warehouse(target)?,
            _ => return Err(wrong(SqlError::new(format!("{location} overlaps the folder of `{}`", target.name)))),
        }
        let current = match Snapshot::open(&location).await? {
            None => {
                require_no_table_around(&there).await.map_err(wrong)?;
                atoll_engine::open_own(&location).await?
            }
            table => table,
        };
        self.require_no_model(target, current.as_ref())?;
        Ok(Site { location, current, link: Some(Entry::Link(path.value.clone())) })
    }

    /// For what would move or remove the name's own folder, or put an entry in it.
    pub(super) fn require_in_warehouse(&self, target: &Target) -> Result<()> {
        if self.project.listed_tables().contains_key(&target.name) {
            let error = SqlError::new(format!("`{}` lies outside the warehouse, and stays there", target.name));
            return Err(self.problem(target, error.with_help("its place is under [tables] in atoll.toml")));
        }
        Ok(())
    }

    fn require_no_model(&self, target: &Target, table: Option<&Snapshot>) -> Result<()> {
        match table.and_then(|table| Some((Kind::of(table)?, is_by_statement(table)))) {
            None | Some((Kind::View, true)) => Ok(()),
            _ => Err(self.refuse(target, "the table of a model", "`atoll prune` drops those of removed models")),
        }
    }

    pub(super) fn refuse(&self, target: &Target, what: &str, help: &str) -> Failure {
        let error = SqlError::new(format!("`{}` is {what}, and is not changed by hand", target.name));
        self.problem(target, error.with_help(help))
    }
}

/// The outer table's VACUUM would take the inner one's files. A folder that may not be read is taken to be no table.
async fn require_no_table_around(location: &Location) -> Result<(), SqlError> {
    let mut above = location.parent();
    while let Some(folder) = above {
        if folder.join(LOG).children().await.is_ok_and(|commits| !commits.is_empty()) {
            return Err(SqlError::new(format!("{location} lies inside the folder of the table at {folder}")));
        }
        above = folder.parent();
    }
    Ok(())
}
