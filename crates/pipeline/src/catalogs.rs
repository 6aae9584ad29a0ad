//! The names that are in one of the project's catalogs. A table of such a name lies in the warehouse
//! as any other does, and the catalog is kept in step with it.

use std::collections::BTreeMap;

use atoll_ir::TableName;
use atoll_lake::{CATALOG_PROPERTY, CatalogEntry, Comments, ICEBERG_PROPERTY, Snapshot};
use atoll_project::Warehouse;
use atoll_statements::ColumnSpec;

use crate::Project;
use crate::failure::{Failure, Result};

impl Project {
    /// None unless the name is `catalog.schema.table`, with one of the project's catalogs.
    pub(crate) fn entry(&self, name: &TableName) -> Option<CatalogEntry> {
        let [first, namespace @ .., table] = name.parts() else { return None };
        let (first, catalog) = self.catalog_named(first).filter(|_| !namespace.is_empty())?;
        let is_listed = self.listed_tables().contains_key(name);
        (!is_listed).then(|| catalog.entry(first, namespace, table, self.root()))
    }

    /// The same for a catalog's own name, or that of one of its schemas.
    pub(crate) fn schema_entry(&self, name: &TableName) -> Option<CatalogEntry> {
        let (first, namespace) = name.parts().split_first()?;
        let (first, catalog) = self.catalog_named(first)?;
        Some(catalog.entry(first, namespace, "", self.root()))
    }

    /// The entry of a table of the warehouse. It is spelled as the table's folder is, since the
    /// catalog may mind letter case.
    pub(crate) async fn own_entry(&self, name: &TableName) -> Result<Option<CatalogEntry>> {
        if self.entry(name).is_none() {
            return Ok(None);
        }
        Ok(self.entry(&Warehouse::of(self).find(name).await?.name))
    }

    /// The properties that a table of this name declares, and any that its catalog adds.
    pub(crate) fn properties_of(
        &self,
        name: &TableName,
        declared: &BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        let own =
            self.entry(name).map(|entry| entry.property(declared.contains_key(ICEBERG_PROPERTY)));
        declared.clone().into_iter().chain(own).collect()
    }

    /// Has the table's catalog show this version, if it has a catalog. A table that was built
    /// before its name was in one may do without, and then the failure is returned as a warning.
    pub(crate) async fn register(
        &self,
        name: &TableName,
        table: &Snapshot,
        columns: &[ColumnSpec],
    ) -> Result<Option<String>> {
        let Some(entry) = self.own_entry(name).await? else { return Ok(None) };
        let comment =
            |column: &ColumnSpec| Some((column.name.value.to_lowercase(), column.comment.clone()?));
        let comments: Comments = columns.iter().filter_map(comment).collect();
        match entry.register(table, &comments).await {
            Ok(()) => Ok(None),
            Err(error) if table.properties().contains_key(CATALOG_PROPERTY) => Err(Failure::new(
                error,
            )
            .with_help(
                "the table itself is up to date, and its catalog catches up when this is run again",
            )),
            Err(error) => Ok(Some(format!("`{name}` stays out of its catalog: {error}"))),
        }
    }
}
