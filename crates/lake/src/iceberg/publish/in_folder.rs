//! Iceberg metadata without a catalog, laid out as a Hadoop catalog expects it.

use serde_json::Value as Json;

use super::is_in_folder;
use super::next::{Last, expire};
use crate::iceberg::folder::{FOLDER, HINT, MetadataFiles};
use crate::{Location, Result, Snapshot};

impl Snapshot {
    /// Makes sure that Iceberg's readers see this version or a later one, if the table asks for
    /// that.
    pub async fn publish(&self) -> Result<()> {
        let Some(delta) = self.as_delta().filter(|delta| is_in_folder(&delta.metadata)) else {
            return Ok(());
        };
        let folder = self.location().join(FOLDER);
        let mut has_published = false;
        loop {
            let (number, last) = newest(self.location()).await?;
            let is_shown = match has_published {
                true => last.shown_version(self) >= Some(self.version()),
                false => last.shows(self).await?,
            };
            if !is_shown {
                let (shape, number) = (last.shape_of(&delta, &Json::Null)?, number + 1);
                let next = last.next(self, &shape, &folder, number).await?;
                if folder
                    .create(&format!("v{number}.metadata.json"), next.to_string().into())
                    .await?
                {
                    folder.write(HINT, number.to_string().into()).await?;
                    expire(&folder, number, &next).await?;
                }
                has_published = true;
            } else if folder.read(HINT).await?.is_none_or(|hint| hint != number.to_string()) {
                folder.write(HINT, number.to_string().into()).await?;
            } else {
                return Ok(());
            }
        }
    }

    /// Removes what [`Self::publish`] wrote, which would go stale now that the table no longer asks
    /// for it.
    pub(crate) async fn unpublish(&self) -> Result<()> {
        self.location().join(FOLDER).remove_all().await
    }
}

/// The newest metadata file, and its number. With none, that is 0.
async fn newest(table: &Location) -> Result<(u64, Last)> {
    let Some((number, file)) = MetadataFiles::list(table).await?.highest()? else {
        return Ok((0, Last::default()));
    };
    Ok((number, Last::parse(table, &file, &file.get().await?)?))
}
