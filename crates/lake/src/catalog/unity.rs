//! Unity Catalog: its API for tables and schemas, and its Delta API, which alone can change a
//! table's columns or ratify a commit.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde_json::{Value as Json, json};
use url::Url;

use super::backend::{
    Access, Backend, Commits, DeltaTable, Format, Listed, Name, Refusal, Reply, StagedCommit,
};
use super::columns;
use super::http::{Login, Service, extended, texts, unless, with_query};
use super::settings::Settings;
use crate::storage::lease::{Grant, key};

/// Where each part of a credential is in the answer.
const SECRETS: [(&str, &str); 5] = [
    (key::S3_ID, "/aws_temp_credentials/access_key_id"),
    (key::S3_SECRET, "/aws_temp_credentials/secret_access_key"),
    (key::S3_TOKEN, "/aws_temp_credentials/session_token"),
    (key::AZURE_SIGNATURE, "/azure_user_delegation_sas/sas_token"),
    (key::GOOGLE_TOKEN, "/gcp_oauth_token/oauth_token"),
];

const MANAGED_FEATURES: [&str; 2] =
    ["delta.feature.catalogManaged", "delta.feature.catalogOwned-preview"];

pub(super) struct Unity(Service);

impl Unity {
    pub(super) fn new(settings: &Settings) -> Self {
        let login =
            Login { oauth_path: &["oidc", "v1", "token"], scope: "all-apis", signed_for: None };
        Self(Service::new(settings, login))
    }

    fn url(&self, path: &[&str]) -> Reply<Url> {
        Ok(extended(&self.0.base()?, &[&["api", "2.1", "unity-catalog"], path].concat()))
    }

    fn table_url(&self, name: &Name) -> Reply<Url> {
        self.url(&["tables", &format!("{}.{}.{}", name.catalog, name.schema(), name.table)])
    }

    fn delta_url(&self, name: &Name) -> Reply<Url> {
        self.url(&[
            "delta",
            "v1",
            "catalogs",
            &name.catalog,
            "schemas",
            &name.schema(),
            "tables",
            &name.table,
        ])
    }

    async fn update(&self, name: &Name, id: &str, updates: Vec<Json>) -> Reply<()> {
        let requirements = [json!({ "type": "assert-table-uuid", "uuid": id })];
        let request = json!({ "requirements": requirements, "updates": updates });
        self.0.post(self.delta_url(name)?, request).await.map(drop)
    }

    /// None for a table that Unity holds but whose commits it does not manage.
    async fn commits(&self, name: &Name) -> Reply<Option<Commits>> {
        let Some(loaded) = unless(self.0.get(self.delta_url(name)?).await, lacks_delta_api)? else {
            return Ok(None);
        };
        let is_managed = MANAGED_FEATURES
            .iter()
            .any(|feature| loaded["metadata"]["properties"][feature].is_string());
        let staged = loaded["commits"].as_array().into_iter().flatten();
        let staged = staged.filter_map(|commit| {
            Some((commit["version"].as_i64()?, commit["file-name"].as_str()?.into()))
        });
        let latest = loaded["latest-table-version"].as_i64().filter(|_| is_managed);
        Ok(latest.map(|latest| Commits { latest, staged: staged.collect() }))
    }

    async fn create(&self, name: &Name, table: &DeltaTable) -> Reply<bool> {
        let request = json!({
            "catalog_name": name.catalog, "schema_name": name.schema(), "name": name.table,
            "table_type": "EXTERNAL", "data_source_format": "DELTA", "storage_location": table.location,
            "columns": columns::for_unity(table), "comment": table.comment,
        });
        Ok(unless(self.0.post(self.url(&["tables"])?, request).await, Refusal::is_conflict)?
            .is_some())
    }

    async fn names(&self, kind: &str, url: Url) -> Reply<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None::<String>);
        loop {
            let page = self.0.get(with_query(url.clone(), "page_token", token.as_deref())).await?;
            names.extend(texts(&page[kind], "name"));
            token =
                page["next_page_token"].as_str().filter(|token| !token.is_empty()).map(Into::into);
            if token.is_none() {
                return Ok(names);
            }
        }
    }
}

fn lacks_delta_api(refusal: &Refusal) -> bool {
    matches!(refusal.status, Some(404 | 405 | 501))
}

#[async_trait]
impl Backend for Unity {
    async fn find(&self, name: &Name, _: Access) -> Reply<Option<Listed>> {
        let Some(table) = unless(self.0.get(self.table_url(name)?).await, Refusal::is_missing)?
        else {
            return Ok(None);
        };
        let mut listed =
            match (table["data_source_format"].as_str(), table["storage_location"].as_str()) {
                (Some("DELTA"), Some(location)) => Listed::new(Format::Delta, location, &table),
                _ if table.is_null() => {
                    return Err(
                        "the server did not answer as a catalog does; check its `uri`".into()
                    );
                }
                (format, _) => {
                    return Err(format!(
                        "it is not a Delta table but {}",
                        format.unwrap_or("a view")
                    )
                    .into());
                }
            };
        if table["table_type"] == "MANAGED" {
            listed.commits = self.commits(name).await?;
        }
        Ok(Some(listed))
    }

    async fn remove(&self, name: &Name) -> Reply<()> {
        self.0.delete(self.table_url(name)?).await
    }

    async fn tables(&self, name: &Name) -> Reply<Vec<String>> {
        let url = with_query(self.url(&["tables"])?, "catalog_name", Some(&name.catalog));
        let listed =
            self.names("tables", with_query(url, "schema_name", Some(&name.schema()))).await;
        Ok(unless(listed, Refusal::is_missing)?.unwrap_or_default())
    }

    async fn schemas(&self, name: &Name) -> Reply<Vec<String>> {
        self.names(
            "schemas",
            with_query(self.url(&["schemas"])?, "catalog_name", Some(&name.catalog)),
        )
        .await
    }

    async fn create_schema(&self, name: &Name) -> Reply<()> {
        let request = json!({ "catalog_name": name.catalog, "name": name.schema() });
        unless(self.0.post(self.url(&["schemas"])?, request).await, Refusal::is_conflict).map(drop)
    }

    async fn drop_schema(&self, name: &Name) -> Reply<()> {
        self.0.delete(self.url(&["schemas", &format!("{}.{}", name.catalog, name.schema())])?).await
    }

    async fn lend(
        &self,
        name: &Name,
        listed: Option<&Listed>,
        access: Access,
    ) -> Reply<Option<Grant>> {
        let id = match listed {
            Some(listed) => listed.answer["table_id"].clone(),
            None => self.0.get(self.table_url(name)?).await?["table_id"].clone(),
        };
        let operation = if access == Access::Write { "READ_WRITE" } else { "READ" };
        let request = json!({ "table_id": id, "operation": operation });
        let lent = self.0.post(self.url(&["temporary-table-credentials"])?, request).await?;
        let values = SECRETS.iter().filter_map(|(key, place)| {
            Some(((*key).into(), lent.pointer(place)?.as_str()?.into()))
        });
        let expires = lent["expiration_time"]
            .as_i64()
            .filter(|time| *time > 0)
            .and_then(DateTime::from_timestamp_millis);
        Ok(Some(Grant::new(values.collect(), expires)).filter(Grant::has_secret))
    }

    async fn put_delta(
        &self,
        name: &Name,
        listed: Option<&Listed>,
        table: &DeltaTable,
    ) -> Reply<bool> {
        let Some(Listed { answer: found, .. }) = listed else {
            return match self.create(name, table).await {
                Err(refusal) if refusal.is_missing() => {
                    self.create_schema(name).await?;
                    self.create(name, table).await
                }
                created => created,
            };
        };
        let mut updates = Vec::new();
        let keys = ["name", "type_text", "nullable", "comment", "partition_index"];
        if !columns::agree(&found["columns"], &columns::for_unity(table), &keys) {
            updates.push(json!({ "action": "set-columns", "columns": columns::for_delta_api(&table.schema) }));
            updates.push(json!({ "action": "set-partition-columns", "partition-columns": table.partition_by }));
        }
        let comment = table.comment.as_deref().unwrap_or_default();
        if found["comment"].as_str().unwrap_or_default() != comment {
            updates.push(json!({ "action": "set-table-comment", "comment": comment }));
        }
        if updates.is_empty() {
            return Ok(true);
        }
        match self.update(name, found["table_id"].as_str().unwrap_or_default(), updates).await {
            // An older server can change a table only so.
            Err(refusal) if lacks_delta_api(&refusal) && refusal.code != "NoSuchTableException" => {
                self.remove(name).await?;
                self.create(name, table).await
            }
            Err(refusal) if refusal.is_conflict() || refusal.is_missing() => Ok(false),
            updated => updated.map(|()| true),
        }
    }

    async fn ratify(&self, name: &Name, id: &str, commit: StagedCommit<'_>) -> Reply<()> {
        let commit = json!({
            "version": commit.version, "timestamp": commit.timestamp, "file-name": commit.name,
            "file-size": commit.bytes, "file-modification-timestamp": Utc::now().timestamp_millis(),
        });
        self.update(name, id, vec![json!({ "action": "add-commit", "commit": commit })]).await
    }

    async fn note_published(&self, name: &Name, id: &str, version: i64) -> Reply<()> {
        let update = json!({ "action": "set-latest-backfilled-version", "latest-published-version": version });
        self.update(name, id, vec![update]).await
    }
}
