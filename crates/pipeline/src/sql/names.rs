//! Statements about names alone: schemas, `DROP` and `RENAME TO`.

use atoll_ir::{SqlError, TableName};
use atoll_lake::{CatalogEntry, HIDDEN_FOLDER, Location, TableHandle};
use atoll_project::Warehouse;
use atoll_project::entry::{self, Entry, SCHEMA};
use atoll_statements::{Object, Target};

use super::Execution;
use super::place::Place;
use super::write::Counts;
use crate::failure::Result;

impl Execution<'_> {
    pub(super) async fn create_schema(&self, schema: &Target, if_not_exists: bool) -> Result<()> {
        let folder = Warehouse::of(self.project).schema(&schema.name).await;
        let folder = folder.map_err(|error| self.problem(schema, error))?;
        if let Some(entry) = self.schema_in_catalog(schema) {
            entry.create_schema().await?;
        }
        if !folder.exists {
            entry::mark_schema(&folder.location).await?;
        } else if !if_not_exists {
            return Err(
                self.problem(schema, SqlError::new(format!("the schema `{}` exists", schema.name)))
            );
        }
        Ok(())
    }

    /// Files that belong to no table stay where they are.
    pub(super) async fn drop_schema(
        &self,
        schema: &Target,
        if_exists: bool,
        cascade: bool,
    ) -> Result<Counts> {
        let warehouse = Warehouse::of(self.project);
        let folder =
            warehouse.schema(&schema.name).await.map_err(|error| self.problem(schema, error))?;
        let entry = self.schema_in_catalog(schema);
        if !folder.exists && !if_exists && entry.is_none() {
            return Err(self.problem(schema, SqlError::new(format!("no schema `{}`", schema.name))));
        }
        // All are looked at first, so that none goes if one may not.
        let mut places = Vec::new();
        for table in warehouse.tables_in(folder.name.parts()).await? {
            if !cascade {
                let error =
                    SqlError::new(format!("the schema `{}` holds `{}`", schema.name, table.name));
                return Err(
                    self.problem(schema, error.with_help("CASCADE drops what it holds too"))
                );
            }
            let target = Target { name: table.name, span: schema.span, alias: None };
            self.require_in_warehouse(&target)?;
            places.push((self.open_place(&target).await?, target.name));
        }
        let mut counts = Counts::default();
        for (place, name) in &places {
            counts.deleted += self.remove(name, place).await?;
        }
        if let Some(entry) = entry {
            entry.drop_schema().await?;
        }
        folder.location.remove(SCHEMA).await?;
        let is_leftover =
            |path: &str| path.split('/').any(|name| [SCHEMA, HIDDEN_FOLDER].contains(&name));
        if folder.location.files().await?.iter().all(|file| is_leftover(&file.path)) {
            folder.location.remove_all().await?;
        }
        Ok(counts)
    }

    pub(super) async fn drop_object(
        &self,
        target: &Target,
        object: Object,
        if_exists: bool,
    ) -> Result<Counts> {
        let home = self.home(target).await?;
        if is_wreck(&home).await? {
            self.require_in_warehouse(target)?;
            self.remove(&target.name, &Place::of(home, None, None)).await?;
            return Ok(Counts::default());
        }
        let place = self.open_place(target).await?;
        match place.object() {
            // Its folder may have been removed by hand.
            None if if_exists => {
                self.unregister(&target.name, &place).await.map(|()| Counts::default())
            }
            None => Err(self.missing(target).await),
            Some(held) if held == object || (object == Object::Table && held != Object::View) => {
                self.require_in_warehouse(target)?;
                Ok(Counts {
                    deleted: self.remove(&target.name, &place).await?,
                    ..Counts::default()
                })
            }
            Some(held) => {
                let error = SqlError::new(format!("`{}` is a {held}", target.name));
                Err(self.problem(target, error.with_help(format!("use DROP {}", held.keywords()))))
            }
        }
    }

    pub(super) async fn rename(&self, from: &Target, to: &Target) -> Result<()> {
        let (old, new) = (self.place(from).await?, self.place(to).await?);
        [from, to].into_iter().try_for_each(|target| self.require_in_warehouse(target))?;
        if old.object().is_none() {
            return Err(self.missing(from).await);
        }
        if let Some(held) = new.object() {
            return Err(self.problem(to, SqlError::new(format!("the {held} `{}` exists", to.name))));
        }
        self.unregister(&from.name, &old).await?;
        let Some(entry) = &old.entry else { return Ok(old.home.move_all_to(&new.home).await?) };
        entry.write(&new.home).await?;
        Ok(old.home.remove_all().await?)
    }

    /// Gives the number of rows that went. Of a table that lies elsewhere, only the link goes.
    async fn remove(&self, name: &TableName, place: &Place) -> Result<u64> {
        self.unregister(name, place).await?;
        place.home.remove_all().await?;
        let own = place.table.as_ref().filter(|_| place.entry.is_none());
        Ok(own.map_or(0, |table| table.files().rows()))
    }

    fn schema_in_catalog(&self, schema: &Target) -> Option<CatalogEntry> {
        self.project.schema_entry(&schema.name).filter(|_| schema.name.parts().len() > 1)
    }
}

/// Whether a name's folder holds something too broken to tell what it was, and so is any DROP's to
/// remove.
async fn is_wreck(home: &Location) -> Result<bool> {
    let found = TableHandle::at(home).salvage().await?;
    if found.table.is_some() || found.damage.is_some() {
        return Ok(false);
    }
    Ok(if home.read(entry::ENTRY).await?.is_some() {
        Entry::is_damaged(home).await?
    } else {
        found.is_remnant().await?
    })
}
