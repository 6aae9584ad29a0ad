//! Statements about names in a catalog. Atoll's own tables are registered there as they change. Of
//! anyone else's, only the rows may be changed.

use atoll_ir::{SqlError, TableName};
use atoll_lake::{Holder, Snapshot};
use atoll_statements::{Command, Made, Target};

use super::Execution;
use super::place::Place;
use crate::failure::Result;

impl Execution<'_> {
    /// The table of this name, open for writing, if it is someone else's in a catalog.
    pub(super) async fn in_catalog(&self, target: &Target) -> Result<Option<Snapshot>> {
        let Some(entry) = self.project.entry(&target.name) else { return Ok(None) };
        let place = Place::open(self.project, self.home(target).await?).await?;
        let table =
            entry.for_writing().open_unless_at(Some(&place.location(self.project)?)).await?;
        self.require_no_model(target, table.as_ref())?;
        match table.as_ref().and_then(atoll_engine::Kind::of) {
            Some(_) => {
                Err(self.refuse(target, "the table of a model", "change the tables that it reads"))
            }
            None => Ok(table),
        }
    }

    /// Fails if the catalog has the name for another table than that of `place`.
    pub(super) async fn require_name_in_catalog(
        &self,
        target: &Target,
        place: &Place,
    ) -> Result<()> {
        let Some(entry) = self.project.own_entry(&target.name).await? else { return Ok(()) };
        if entry.holder(&place.location(self.project)?).await? != Holder::Another {
            return Ok(());
        }
        let error =
            SqlError::new(format!("`{}` is another tool's table in the catalog", target.name));
        Err(self
            .problem(target, error.with_help("Atoll only inserts, updates and deletes its rows")))
    }

    /// To be done before the table goes, so that no name is left that leads nowhere.
    pub(super) async fn unregister(&self, name: &TableName, place: &Place) -> Result<()> {
        if let Some(entry) = self.project.own_entry(name).await? {
            entry.unregister(&place.location(self.project)?).await?;
        }
        Ok(())
    }

    /// Has the catalog follow a statement that is done. A model's refresh sees to that itself.
    pub(super) async fn follow(&self, command: &Command) -> Result<()> {
        let (target, can_be_repeated) = match command {
            Command::Create(target, create) if matches!(create.made, Made::Table(_)) => {
                (target, true)
            }
            Command::Optimize(target) | Command::Restore(target, _) => (target, true),
            Command::Alter(target, _) | Command::Change(target, _) | Command::Rename(_, target) => {
                (target, false)
            }
            _ => return Ok(()),
        };
        if self.project.entry(&target.name).is_none()
            || self.project.definitions().contains_key(&target.name)
        {
            return Ok(());
        }
        let place = Place::open(self.project, self.home(target).await?).await?;
        let Some(table) = &place.table else { return Ok(()) };
        let warning = match self.project.register(&target.name, table, &[]).await {
            // An error would invite the statement a second time.
            Err(failure) if !can_be_repeated => Some(format!(
                "the statement is done, but the catalog is behind until the next one on `{}`: {}",
                target.name, failure.problem.message
            )),
            registered => registered?,
        };
        warning.iter().for_each(|warning| self.runner.options.observer.warned(warning));
        Ok(())
    }
}
