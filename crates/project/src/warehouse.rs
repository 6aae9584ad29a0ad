//! From names to folders: `db.t` is `db/t` in the warehouse, in whatever letter case that folder
//! has. `hive_metastore.db.t` is the same table, unless the warehouse has a folder of that name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use atoll_ir::{SqlError, TableName};
use atoll_lake::{HIDDEN_FOLDER, LOG_FOLDER, Location, ReadAhead};
use atoll_statements::{WAREHOUSE, is_default_catalog};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use crate::ParsedProject;
use crate::entry::{self, ENTRY, SCHEMA};

/// A listing looks for tables with names of up to this many parts, as in `catalog.schema.table`.
const DEEPEST: usize = 3;
const LISTED_AT_ONCE: usize = 32;

type Listing = Result<Arc<[String]>, SqlError>;

/// Lists each folder once, so it shows the warehouse as it was when first asked.
pub struct Warehouse {
    project: ParsedProject,
    listings: Mutex<HashMap<Vec<String>, Arc<OnceCell<Listing>>>>,
    ahead: ReadAhead,
}

pub struct Folder {
    /// Spelled as the folders are, as far as they exist.
    pub name: TableName,
    pub location: Location,
    pub exists: bool,
}

impl Warehouse {
    pub fn of(project: &ParsedProject) -> Self {
        Self { project: project.clone(), listings: Mutex::default(), ahead: ReadAhead::default() }
    }

    /// On an object store, starts on all the listings that [`Self::home`] takes in turn. Returns
    /// the folder that the name has if it is spelled as that is.
    pub fn list_ahead(self: &Arc<Self>, name: &TableName) -> Option<Location> {
        let is_remote = self.project.warehouse().local_path().is_none();
        let path = Some(name.parts())
            .filter(|parts| is_remote && parts.iter().all(|part| can_name_a_folder(part)))?;
        for length in 0..=path.len() {
            let (warehouse, folder) = (self.clone(), path[..length].to_vec());
            tokio::spawn(async move { warehouse.children(&folder).await });
        }
        Some(self.location(path))
    }

    /// Whether a catalog's name is just another for the warehouse.
    pub async fn is_known_as(&self, catalog: &str) -> Result<bool, SqlError> {
        Ok(is_default_catalog(catalog)
            && !self.children(&[]).await?.iter().any(|child| child.eq_ignore_ascii_case(catalog)))
    }

    /// A name of so many parts starts with a catalog.
    async fn without_alias(&self, name: &TableName, parts: usize) -> Result<TableName, SqlError> {
        let is_alias = name.parts().len() == parts && self.is_known_as(&name.parts()[0]).await?;
        Ok(TableName::new(&name.parts()[usize::from(is_alias)..]))
    }

    pub async fn find(&self, name: &TableName) -> Result<Folder, SqlError> {
        let name = &self.without_alias(name, 3).await?;
        if let Some(part) = name.parts().iter().find(|part| !can_name_a_folder(part)) {
            return Err(SqlError::new(format!("`{part}` cannot be part of a table's name"))
                .with_help(
                    "give a table outside the warehouse a name under [tables] in atoll.toml",
                ));
        }
        let mut paths = vec![Vec::new()];
        for part in name.parts() {
            let mut deeper = Vec::new();
            for path in &paths {
                let children = self.children(path).await?;
                let matching =
                    children.iter().filter(|child| child.to_lowercase() == part.to_lowercase());
                deeper.extend(matching.map(|child| [path, std::slice::from_ref(child)].concat()));
            }
            if deeper.is_empty() {
                let path = [&paths[0], &name.parts()[paths[0].len()..]].concat();
                return self.folder(path, false);
            }
            paths = deeper;
        }
        if let [one, other, ..] = &paths[..] {
            let (one, other) = (self.location(one), self.location(other));
            return Err(SqlError::new(format!(
                "`{name}` could be {one} or {other}, since names ignore letter case"
            ))
            .with_help("rename one of the folders"));
        }
        self.folder(paths.remove(0), true)
    }

    /// Where a table is or may be made. Tables never nest: the outer one's VACUUM would take the
    /// inner one's files.
    pub async fn home(&self, name: &TableName) -> Result<Location, SqlError> {
        let folder = self.find(name).await?;
        let path = folder.name.parts();
        self.require_no_table_above(name, &path[..path.len() - 1]).await?;
        if folder.exists && !self.is_table(path).await? {
            if self.children(path).await?.iter().any(|child| child == SCHEMA) {
                return Err(
                    SqlError::new(format!("`{name}` is a schema")).with_help("choose another name")
                );
            }
            for child in self.children(path).await?.iter() {
                if self.is_table(&[path, std::slice::from_ref(child)].concat()).await? {
                    return Err(SqlError::new(format!(
                        "`{name}` is the schema that holds the table `{name}.{child}`"
                    ))
                    .with_help("choose another name"));
                }
            }
        }
        Ok(folder.location)
    }

    /// Where a schema is or may be made.
    pub async fn schema(&self, name: &TableName) -> Result<Folder, SqlError> {
        let folder = self.find(&self.without_alias(name, 2).await?).await?;
        let path = folder.name.parts();
        self.require_no_table_above(name, &path[..path.len() - 1]).await?;
        if self.is_table(path).await? {
            return Err(SqlError::new(format!("`{name}` is a table or a view, not a schema")));
        }
        entry::check_schema(&folder.location).await?;
        Ok(folder)
    }

    /// The folders that lead to a catalog: none, for the warehouse itself.
    pub async fn catalog(&self, name: Option<&TableName>) -> Result<Vec<String>, SqlError> {
        match name {
            Some(name) if name.key() != WAREHOUSE && !self.is_known_as(&name.key()).await? => {
                Ok(self.schema(name).await?.name.parts().to_vec())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The names of the schemas in a catalog, or else at the top.
    pub async fn schemas(&self, catalog: Option<&TableName>) -> Result<Vec<String>, SqlError> {
        let within = self.catalog(catalog).await?;
        let mut names = Vec::new();
        for name in self.children(&within).await?.iter().filter(|name| can_name_a_folder(name)) {
            let children = self.children(&[&within, std::slice::from_ref(name)].concat()).await?;
            if !holds_a_table(&children) && children.iter().all(|child| child != HIDDEN_FOLDER) {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// The Delta tables and the entries, in order of name.
    pub async fn tables(&self) -> Result<Vec<Folder>, SqlError> {
        self.tables_in(&[]).await
    }

    /// Those at any depth below a folder.
    pub async fn tables_in(&self, folder: &[String]) -> Result<Vec<Folder>, SqlError> {
        let (mut tables, mut level) = (Vec::new(), vec![folder.to_vec()]);
        for _ in 0..=DEEPEST {
            let listing: Vec<_> = level.iter().map(|path| self.children(path)).collect();
            let listings: Vec<_> =
                stream::iter(listing).buffered(LISTED_AT_ONCE).try_collect().await?;
            let mut deeper = Vec::new();
            for (path, children) in level.into_iter().zip(listings) {
                if !path.is_empty() && holds_a_table(&children) {
                    tables.extend(self.folder(path, true).ok());
                } else {
                    let folders = children.iter().filter(|child| can_name_a_folder(child));
                    deeper
                        .extend(folders.map(|child| [&path, std::slice::from_ref(child)].concat()));
                }
            }
            level = deeper;
        }
        tables.sort_by_key(|table| table.name.key());
        Ok(tables)
    }

    /// For suggestions. If the warehouse cannot be listed there are none.
    pub async fn names(&self) -> Vec<String> {
        self.tables().await.unwrap_or_default().iter().map(|table| table.name.to_string()).collect()
    }

    async fn is_table(&self, path: &[String]) -> Result<bool, SqlError> {
        Ok(holds_a_table(&self.children(path).await?))
    }

    async fn require_no_table_above(
        &self,
        name: &TableName,
        parent: &[String],
    ) -> Result<(), SqlError> {
        for length in 1..=parent.len() {
            if self.is_table(&parent[..length]).await? {
                let outer = TableName::new(&parent[..length]);
                return Err(SqlError::new(format!(
                    "`{name}` would lie inside the folder of the table `{outer}`"
                )));
            }
        }
        Ok(())
    }

    async fn children(&self, path: &[String]) -> Listing {
        let cell = self
            .listings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(path.into())
            .or_default()
            .clone();
        let list = async || self.location(path).children().await.map(Arc::from);
        cell.get_or_init(async || list().await.map_err(|error| SqlError::new(error.to_string())))
            .await
            .clone()
    }

    fn folder(&self, path: Vec<String>, exists: bool) -> Result<Folder, SqlError> {
        let (location, name) = (self.location(&path), TableName::new(path));
        self.project.admit(&name, &location)?;
        Ok(Folder { name, location, exists })
    }

    fn location(&self, path: &[String]) -> Location {
        path.iter()
            .fold(self.ahead.within(self.project.warehouse()), |location, part| location.join(part))
    }
}

/// Or an entry that stands for one.
fn holds_a_table(children: &[String]) -> bool {
    children.iter().any(|child| child == LOG_FOLDER || child == ENTRY)
}

/// A part of a name stays one folder below its parent, and is never one of a table's own.
fn can_name_a_folder(part: &str) -> bool {
    !["", LOG_FOLDER, HIDDEN_FOLDER].iter().any(|reserved| part.eq_ignore_ascii_case(reserved))
        && !part.contains(|letter: char| matches!(letter, '/' | '\\' | '.') || letter.is_control())
}
