//! Tables under their names in a catalog: opening anyone's, and registering Atoll's own.
//!
//! Atoll's table lies in its own folder, and its Delta log is the truth. The catalog follows, with
//! the folder and the columns of a Delta table, or with an Iceberg snapshot for each version. A
//! crash between the two leaves it behind until [`CatalogEntry::register`] is called again.

mod managed;

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::catalog::backend::{Commits, DeltaTable, Format, Listed};
use crate::delta::DeltaSnapshot;
use crate::delta::log::Ratified;
use crate::handle::open_delta_first;
use crate::iceberg::IcebergSnapshot;
use crate::iceberg::publish::{self, CATALOG_PROPERTY};
use crate::{Catalog, CatalogEntry, Comments, Error, Location, Result, Snapshot};

/// An attempt is lost only to another writer, which has then done much the same work.
const ATTEMPTS: usize = 8;

/// What a catalog has under a name.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holder {
    Nothing,
    /// The table in the folder that was asked about.
    Own,
    Another,
}

impl Catalog {
    /// The latest version of the table that [`Self::locate`] finds.
    pub async fn open(
        &self,
        name: &str,
        namespace: &[String],
        table: &str,
        base: &Path,
    ) -> Result<Option<Snapshot>> {
        self.entry(name, namespace, table, base).open().await
    }
}

impl CatalogEntry {
    /// The latest version of the table. None if the catalog has none.
    pub async fn open(&self) -> Result<Option<Snapshot>> {
        self.open_unless_at(None).await
    }

    /// The same, but None too if it is the table in that folder, which is better read from there.
    pub async fn open_unless_at(&self, folder: Option<&Location>) -> Result<Option<Snapshot>> {
        let Some(listed) = self.find().await? else { return Ok(None) };
        if folder.is_some_and(|folder| is_own(&listed, folder)) {
            return Ok(None);
        }
        let location = self.reach(&listed).await?;
        let found = match (&listed.commits, &listed.metadata) {
            (Some(commits), _) => DeltaSnapshot::open_ratified(&location, Some(ratified(commits)))
                .await?
                .map(Snapshot::new),
            (_, Some(metadata)) => {
                Some(Snapshot::new(IcebergSnapshot::of(&location, metadata).await?))
            }
            _ => open_delta_first(&location).await?,
        };
        let mut snapshot = found.ok_or_else(|| Error::corrupt(&location, "no table is there"))?;
        snapshot.entry = Some(Arc::new(self.clone()));
        Ok(Some(snapshot))
    }

    pub async fn holder(&self, folder: &Location) -> Result<Holder> {
        Ok(match self.find().await? {
            None => Holder::Nothing,
            Some(listed) if is_own(&listed, folder) => Holder::Own,
            Some(_) => Holder::Another,
        })
    }

    /// The property that a new table of this name gets, beside those that it declares.
    pub fn property(&self, asks_for_iceberg: bool) -> (String, String) {
        let format =
            if self.format(asks_for_iceberg) == Format::Iceberg { "iceberg" } else { "delta" };
        (CATALOG_PROPERTY.into(), format.into())
    }

    /// Makes sure that the catalog's readers find this version or a later one under the name.
    /// `comments` are for columns that have none of their own.
    pub async fn register(&self, table: &Snapshot, comments: &Comments) -> Result<()> {
        let delta = table.writable()?;
        let format = self.format(publish::is_iceberg(&delta.metadata));
        let described = described(&delta, comments);
        for _ in 0..ATTEMPTS {
            let listed = self.find().await?;
            if let Some(other) = listed.as_ref().filter(|listed| !is_own(listed, table.location()))
            {
                let reason =
                    format!("the catalog has another table of that name, at {}", other.location);
                return Err(self.failed("register")(reason.into()));
            }
            let is_done = match (listed, format) {
                (Some(listed), _) if listed.format != format => {
                    self.unregister(table.location()).await?;
                    false
                }
                (listed, Format::Iceberg) => {
                    table.publish_in(self, listed, &described.schema).await?
                }
                (listed, Format::Delta) => {
                    let put =
                        self.backend().put_delta(&self.name, listed.as_ref(), &described).await;
                    put.map_err(self.failed("register"))?
                }
            };
            if is_done {
                return Ok(());
            }
        }
        Err(self.failed("register")("other writers keep changing it in the catalog".into()))
    }

    /// Takes the name out of the catalog, if it is that of the table in this folder.
    pub async fn unregister(&self, folder: &Location) -> Result<()> {
        if self.holder(folder).await? == Holder::Own {
            self.backend().remove(&self.name).await.map_err(self.failed("drop"))?;
        }
        Ok(())
    }
}

fn ratified(Commits { latest, staged }: &Commits) -> Arc<Ratified> {
    Arc::new(Ratified { latest: *latest, staged: staged.iter().cloned().collect() })
}

fn is_own(listed: &Listed, folder: &Location) -> bool {
    match listed.format {
        Format::Delta => folder.is_at(&listed.location),
        Format::Iceberg => publish::is_of(folder, &listed.location, listed.metadata.as_ref()),
    }
}

fn described(table: &DeltaSnapshot, comments: &Comments) -> DeltaTable {
    let mut schema: Json = serde_json::from_str(&table.metadata.schema_string).unwrap_or_default();
    for field in schema["fields"].as_array_mut().into_iter().flatten() {
        let comment = field["name"].as_str().and_then(|name| comments.get(&name.to_lowercase()));
        if let Some(comment) = comment.filter(|_| field["metadata"]["comment"].is_null()) {
            field["metadata"]["comment"] = json!(comment);
        }
    }
    let location = &table.description.location;
    DeltaTable {
        // A catalog takes a local folder as a URL, with its escapes.
        location: (location.local_path().and_then(|path| url::Url::from_file_path(path).ok()))
            .map_or_else(|| location.url(), Into::into),
        schema,
        partition_by: table.metadata.partition_columns.clone(),
        comment: table.metadata.property("comment").map(Into::into),
    }
}
