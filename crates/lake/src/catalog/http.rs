//! The catalogs that are REST services. An error here is a reason, and never holds a secret.

use std::sync::LazyLock;
use std::time::Duration;

use itertools::Itertools;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value as Json;
use url::Url;

use super::{Catalog, Request};

const ATTEMPTS: u32 = 4;

/// A table's folder.
pub(super) async fn unity(
    catalog: &Catalog,
    request: &Request<'_>,
) -> Result<Option<String>, String> {
    let service = Service::new(catalog, &["oidc", "v1", "token"], "all-apis").await?;
    let name = format!("{}.{}.{}", request.catalog, request.namespace.join("."), request.table);
    let Some(table) =
        service.get(service.url(&["api", "2.1", "unity-catalog", "tables", &name])).await?
    else {
        return Ok(None);
    };
    match (table["data_source_format"].as_str(), table["storage_location"].as_str()) {
        (Some("DELTA"), Some(location)) => Ok(Some(location.to_owned())),
        (format, _) => Err(format!("it is not a Delta table but {}", format.unwrap_or("a view"))),
    }
}

/// A table's metadata file.
pub(super) async fn iceberg(
    catalog: &Catalog,
    request: &Request<'_>,
) -> Result<Option<String>, String> {
    let service = Service::new(catalog, &["v1", "oauth", "tokens"], "catalog").await?;
    let mut url = service.url(&["v1", "config"]);
    if let Some(warehouse) = &catalog.warehouse {
        url.query_pairs_mut().append_pair("warehouse", warehouse);
    }
    let settings = service
        .get(url)
        .await?
        .ok_or("the server has no /v1/config; check `uri` and `warehouse`")?;
    let setting =
        |name: &str| settings["overrides"][name].as_str().or(settings["defaults"][name].as_str());

    // The server gives these two already escaped.
    let unescape =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let prefix = setting("prefix")
        .unwrap_or_default()
        .split('/')
        .filter(|part| !part.is_empty())
        .map(unescape)
        .collect_vec();
    let namespace =
        request.namespace.join(&unescape(setting("namespace-separator").unwrap_or("%1F")));
    let rest = ["namespaces", &namespace, "tables", request.table];
    let path =
        ["v1"].into_iter().chain(prefix.iter().map(String::as_str)).chain(rest).collect_vec();
    let Some(table) = service.get(service.url(&path)).await? else { return Ok(None) };
    Ok(Some(
        table["metadata-location"]
            .as_str()
            .ok_or("the catalog gave no metadata location")?
            .to_owned(),
    ))
}

struct Service {
    client: Client,
    base: Url,
    token: Option<String>,
}

impl Service {
    async fn new(
        catalog: &Catalog,
        oauth_path: &[&str],
        default_scope: &str,
    ) -> Result<Self, String> {
        static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
            Client::builder().timeout(Duration::from_secs(30)).build().map_err(describe)
        });
        let token = catalog.token_env.as_deref().map(secret).transpose()?;
        let mut service =
            Self { client: CLIENT.clone()?, base: web_address("uri", &catalog.uri)?, token };
        if let Some(variable) = &catalog.credential_env {
            let credential = secret(variable)?;
            let (id, key) = credential
                .split_once(':')
                .ok_or(format!("{variable} must hold `client id:client secret`"))?;
            let scope = catalog.scope.as_deref().unwrap_or(default_scope);
            let form = [
                ("grant_type", "client_credentials"),
                ("client_id", id),
                ("client_secret", key),
                ("scope", scope),
            ];
            let url = catalog
                .oauth_uri
                .as_ref()
                .map_or(Ok(service.url(oauth_path)), |uri| web_address("oauth_uri", uri))?;
            let answer =
                send(|| service.client.post(url.clone()).form(&form)).await?.unwrap_or_default();
            service.token = Some(
                answer["access_token"].as_str().ok_or("the OAuth server gave no token")?.to_owned(),
            );
        }
        Ok(service)
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        url
    }

    async fn get(&self, url: Url) -> Result<Option<Json>, String> {
        send(|| self.token.iter().fold(self.client.get(url.clone()), RequestBuilder::bearer_auth))
            .await
    }
}

fn web_address(setting: &str, text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("the catalog's `{setting}` must start with http:// or https://"))
}

fn secret(variable: &str) -> Result<String, String> {
    std::env::var(variable).map_err(|_| format!("the environment variable {variable} is not set"))
}

/// `None` for a 404. Tries again while the server is unreachable or busy.
async fn send(request: impl Fn() -> RequestBuilder) -> Result<Option<Json>, String> {
    let mut reason = String::new();
    for attempt in 0..ATTEMPTS {
        tokio::time::sleep(Duration::from_millis(100) * (2u32.pow(attempt) - 1)).await;
        let answer = match request().send().await {
            Ok(answer) => answer,
            Err(error) => {
                reason = describe(error);
                continue;
            }
        };
        match answer.status() {
            status if status.is_success() => {
                return answer.json().await.map(Some).map_err(describe);
            }
            StatusCode::NOT_FOUND => return Ok(None),
            // The body of such an answer may quote the credentials.
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                return Err(format!(
                    "the catalog answered {status}; check `token_env` or `credential_env`"
                ));
            }
            status => {
                let body: Json = answer.json().await.unwrap_or_default();
                let message = body["error"]["message"].as_str().or(body["message"].as_str());
                reason = [&format!("the catalog answered {status}")[..]]
                    .into_iter()
                    .chain(message)
                    .join(": ");
                if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS {
                    break;
                }
            }
        }
    }
    Err(reason)
}

fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).join(": ")
}
