//! The tables that Atoll built for models which the project no longer has.

use atoll_engine::Kind;
use atoll_ir::TableName;
use atoll_lake::{CatalogEntry, Location, TableHandle};
use atoll_project::{EVENTS, Warehouse};
use serde::Serialize;

use crate::model::allows_reset;
use crate::stored::is_by_statement;
use crate::{Problem, Project};

#[derive(Serialize)]
pub struct Leftover {
    pub name: String,
    /// Whether it holds rows that cannot be recomputed.
    pub streaming: bool,
    pub bytes: u64,
    /// Why it may not be dropped.
    pub kept_because: Option<String>,
    #[serde(skip)]
    location: Location,
    #[serde(skip)]
    entry: Option<CatalogEntry>,
}

impl Project {
    /// Fails if a model file has a mistake, since that may hide a model.
    pub async fn leftovers(&self) -> Result<Vec<Leftover>, Problem> {
        if let Some(problem) =
            self.definitions().values().find_map(|definition| definition.body.as_ref().err())
        {
            let mut problem = problem.clone();
            problem.message.insert_str(0, "cannot tell which models exist: ");
            return Err(problem);
        }
        let mut leftovers = Vec::new();
        for folder in Warehouse::of(self).tables().await? {
            let (name, location) = (folder.name, folder.location);
            if self.definitions().get(&name).is_some_and(|definition| !definition.is_view()) {
                continue;
            }
            // A table that cannot be read is not known to be Atoll's.
            let Ok(Some(table)) = TableHandle::at(&location).open().await else { continue };
            let Some(kind) = Kind::of(&table).filter(|_| !is_by_statement(&table)) else {
                continue;
            };
            let has_events = !atoll_engine::hidden(&location, EVENTS)
                .children()
                .await
                .map_err(Problem::new)?
                .is_empty();
            let protected = (!allows_reset(table.properties()))
                .then(|| "pipelines.reset.allowed is false".into());
            leftovers.push(Leftover {
                name: name.to_string(),
                streaming: kind == Kind::Streaming || has_events,
                bytes: table.files().bytes(),
                kept_because: self.reader_of(&name, &location).or(protected),
                entry: self.entry(&name),
                location,
            });
        }
        Ok(leftovers)
    }

    fn reader_of(&self, name: &TableName, location: &Location) -> Option<String> {
        let is_it =
            |read: &TableName| read == name || self.listed_tables().get(read) == Some(location);
        let mut definitions = self.definitions().values();
        let reader = definitions
            .find(|definition| definition.references.iter().any(|(read, _)| is_it(read)))?;
        Some(format!("`{}` reads it", reader.name))
    }
}

impl Leftover {
    /// Removes the table with all of its files, unless it is to be kept. Says whether it did.
    pub async fn drop_table(&self) -> Result<bool, Problem> {
        if self.kept_because.is_none() {
            if let Some(entry) = &self.entry {
                entry.unregister(&self.location).await.map_err(Problem::new)?;
            }
            self.location.remove_all().await.map_err(Problem::new)?;
        }
        Ok(self.kept_because.is_none())
    }
}
