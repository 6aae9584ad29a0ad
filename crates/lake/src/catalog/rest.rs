//! Iceberg's REST API.

use std::collections::BTreeMap;

use async_trait::async_trait;
use chrono::DateTime;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde_json::{Value as Json, json};
use tokio::sync::OnceCell;
use url::Url;

use super::backend::{Access, Backend, Format, IcebergCommit, Listed, Name, Refusal, Reply};
use super::http::{Login, Service, extended, unless, web_address, with_query};
use super::settings::Settings;
use super::updates::{self, with_id};
use crate::storage::lease::Grant;

pub(super) struct Rest {
    service: Service,
    routes: OnceCell<Routes>,
}

/// What `/v1/config` says.
struct Routes {
    /// Up to and with the prefix.
    base: Url,
    /// Between the levels of a namespace.
    separator: String,
}

impl Rest {
    pub(super) fn new(settings: &Settings) -> Self {
        let login = Login {
            oauth_path: &["v1", "oauth", "tokens"],
            scope: "catalog",
            signed_for: settings.sigv4.clone(),
        };
        Self { service: Service::new(settings, login), routes: OnceCell::new() }
    }

    async fn routes(&self) -> Reply<&Routes> {
        let ask = async || {
            let url = extended(&self.service.base()?, &["v1", "config"]);
            let url = with_query(url, "warehouse", self.service.settings.warehouse.as_deref());
            let config = self.service.get(url).await.map_err(|refusal| match refusal.status {
                // Not to be taken for a missing table.
                Some(404) => format!(
                    "{}; there is no /v1/config for this `uri` and `warehouse`",
                    refusal.reason
                )
                .into(),
                _ => refusal,
            })?;
            let setting = |name: &str| {
                config["overrides"][name].as_str().or(config["defaults"][name].as_str())
            };
            let moved =
                config["overrides"]["uri"].as_str().map(|uri| web_address("uri", Some(uri)));
            let mut base = extended(&moved.unwrap_or_else(|| self.service.base())?, &["v1"]);
            // The server has escaped these two, and knows the prefix only as it spelled it.
            base.set_path(&format!(
                "{}/{}",
                base.path(),
                setting("prefix").unwrap_or_default().trim_matches('/')
            ));
            let separator = percent_decode_str(setting("namespace-separator").unwrap_or("%1F"));
            Reply::Ok(Routes { base, separator: separator.decode_utf8_lossy().into() })
        };
        self.routes.get_or_try_init(ask).await
    }

    /// A path in the name's namespace.
    async fn url(&self, name: &Name, rest: &[&str]) -> Reply<Url> {
        let Routes { base, separator } = self.routes().await?;
        Ok(extended(base, &[&["namespaces", &name.namespace.join(separator)], rest].concat()))
    }

    async fn namespaces_url(&self) -> Reply<Url> {
        Ok(extended(&self.routes().await?.base, &["namespaces"]))
    }

    async fn all(&self, url: Url, field: &str) -> Reply<Vec<Json>> {
        let (mut items, mut token) = (Vec::new(), None::<String>);
        loop {
            let page =
                self.service.get(with_query(url.clone(), "pageToken", token.as_deref())).await?;
            items.extend(page[field].as_array().into_iter().flatten().cloned());
            token =
                page["next-page-token"].as_str().filter(|token| !token.is_empty()).map(Into::into);
            if token.is_none() {
                return Ok(items);
            }
        }
    }

    /// The metadata that the server would give a new table. The table appears only with its first
    /// commit, so no reader finds it empty.
    async fn stage(&self, name: &Name, next: &Json) -> Reply<Json> {
        let mut properties = next["properties"].clone();
        properties["format-version"] = json!(next["format-version"].to_string());
        let mut request = json!({
            "name": name.table, "stage-create": true, "location": next["location"], "properties": properties,
            "schema": with_id(&next["schemas"], "schema-id", &next["current-schema-id"]),
            "partition-spec": next["partition-specs"][0],
        });
        let namespace = self.service.get(self.url(name, &[]).await?).await;
        if namespace.is_err_and(|refusal| refusal.is_missing()) {
            self.create_schema(name).await?;
        }
        let url = self.url(name, &["tables"]).await?;
        let mut staged = self.service.post(url.clone(), request.clone()).await;
        // Some servers choose each table's place themselves. Its data files may still lie here.
        if staged.as_ref().is_err_and(|refusal| matches!(refusal.status, Some(400 | 403))) {
            request.as_object_mut().map(|fields| fields.remove("location"));
            staged = self.service.post(url, request).await;
        }
        Ok(staged?["metadata"].take())
    }
}

#[async_trait]
impl Backend for Rest {
    async fn find(&self, name: &Name, _: Access) -> Reply<Option<Listed>> {
        let url = self.url(name, &["tables", &name.table]).await?;
        let settings = &self.service.settings;
        let borrows = settings.vended_credentials != Some(false)
            && !settings.credentials.as_ref().is_some_and(|own| own.names_credentials());
        let asking = [("x-iceberg-access-delegation", "vended-credentials")];
        let mut loaded =
            self.service.call(Method::GET, url.clone(), &asking[..borrows.into()], None).await;
        // A server that may not lend credentials refuses the whole request.
        if borrows
            && loaded.as_ref().is_err_and(|refusal| matches!(refusal.status, Some(400 | 403)))
        {
            loaded = self.service.get(url).await;
        }
        let Some(mut table) = unless(loaded, Refusal::is_missing)? else { return Ok(None) };
        let metadata = table.get_mut("metadata").map(Json::take);
        let file =
            table["metadata-location"].as_str().ok_or("the catalog gave no metadata location")?;
        Ok(Some(Listed { metadata, ..Listed::new(Format::Iceberg, file, &table) }))
    }

    async fn remove(&self, name: &Name) -> Reply<()> {
        let url = self.url(name, &["tables", &name.table]).await?;
        self.service.delete(with_query(url, "purgeRequested", Some("false"))).await
    }

    async fn tables(&self, name: &Name) -> Reply<Vec<String>> {
        let listed = self.all(self.url(name, &["tables"]).await?, "identifiers").await;
        let listed = unless(listed, Refusal::is_missing)?.unwrap_or_default();
        Ok(listed.iter().filter_map(|table| Some(table["name"].as_str()?.into())).collect())
    }

    async fn schemas(&self, _: &Name) -> Reply<Vec<String>> {
        let listed = self.all(self.namespaces_url().await?, "namespaces").await?;
        Ok(listed.iter().filter_map(|levels| Some(levels[0].as_str()?.into())).collect())
    }

    async fn create_schema(&self, name: &Name) -> Reply<()> {
        let request = json!({ "namespace": name.namespace, "properties": {} });
        unless(self.service.post(self.namespaces_url().await?, request).await, Refusal::is_conflict)
            .map(drop)
    }

    async fn drop_schema(&self, name: &Name) -> Reply<()> {
        self.service.delete(self.url(name, &[]).await?).await
    }

    async fn lend(
        &self,
        name: &Name,
        listed: Option<&Listed>,
        access: Access,
    ) -> Reply<Option<Grant>> {
        Ok(match listed {
            Some(listed) => grant(listed),
            None => self.find(name, access).await?.as_ref().and_then(grant),
        })
    }

    fn writes_metadata(&self) -> bool {
        true
    }

    async fn commit_iceberg(&self, name: &Name, commit: IcebergCommit<'_>) -> Reply<bool> {
        let request = match commit.base {
            Some((_, old)) => updates::commit(old, commit.next),
            None => {
                let Some(staged) =
                    unless(self.stage(name, commit.next).await, Refusal::is_conflict)?
                else {
                    return Ok(false);
                };
                let mut next = commit.next.clone();
                for field in
                    ["table-uuid", "location"].into_iter().filter(|field| staged[field].is_string())
                {
                    next[field] = staged[field].clone();
                }
                updates::commit(&Json::Null, &next)
            }
        };
        let committed =
            self.service.post(self.url(name, &["tables", &name.table]).await?, request).await;
        Ok(unless(committed, Refusal::is_conflict)?.is_some())
    }
}

/// The table's `config`, and over it the credentials whose prefix is the longest to fit.
fn grant(listed: &Listed) -> Option<Grant> {
    let offered = listed.answer["storage-credentials"].as_array().into_iter().flatten();
    let prefix = |offer: &Json| offer["prefix"].as_str().unwrap_or_default().to_owned();
    let fitting = offered.filter(|offer| listed.location.starts_with(&prefix(offer)));
    let best = fitting.max_by_key(|offer| prefix(offer).len());
    let configs =
        [&listed.answer].into_iter().chain(best).filter_map(|holder| holder["config"].as_object());
    let values: BTreeMap<String, String> = configs
        .flatten()
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())))
        .collect();
    let ends = values.iter().filter(|(name, _)| name.contains("expires-at"));
    let expires =
        ends.filter_map(|(_, millis)| DateTime::from_timestamp_millis(millis.parse().ok()?)).min();
    Some(Grant::new(values, expires)).filter(Grant::has_secret)
}
