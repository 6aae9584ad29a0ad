//! A catalog that is a web service: logging in, signing, trying again, and its errors, which never
//! hold a secret.

use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, StatusCode};
use serde_json::Value as Json;
use tokio::sync::Mutex;
use url::Url;

use super::backend::{Refusal, Reply};
use super::settings::Settings;
use crate::error::with_causes;
use crate::storage::without_secrets;

const ATTEMPTS: u32 = 4;

/// A server that asks for a longer wait is taken to be down.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Names that Unity, Iceberg and Glue have for errors.
const MISSING: [&str; 3] = ["NOT_FOUND", "NoSuch", "NotFound"];
const TAKEN: [&str; 2] = ["ALREADY_EXISTS", "AlreadyExists"];

impl Refusal {
    /// A 404 that is no catalog's comes from a wrong address, and is not this.
    pub(super) fn is_missing(&self) -> bool {
        MISSING.iter().any(|name| self.code.contains(name))
            || (self.status == Some(404)
                && !self.code.is_empty()
                && self.code != "ENDPOINT_NOT_FOUND")
    }

    /// Whether another writer was quicker.
    pub(super) fn is_conflict(&self) -> bool {
        self.status == Some(409)
            || TAKEN.iter().any(|name| self.code.contains(name))
            || self.code.contains("ConcurrentModification")
    }
}

/// Takes refusals of one kind for an answer.
pub(super) fn unless<T>(reply: Reply<T>, is_expected: fn(&Refusal) -> bool) -> Reply<Option<T>> {
    match reply {
        Err(refusal) if is_expected(&refusal) => Ok(None),
        reply => reply.map(Some),
    }
}

/// The texts at `field` of each element.
pub(super) fn texts(list: &Json, field: &str) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(|item| Some(item[field].as_str()?.into())).collect()
}

/// `base` and then these parts of a path, each escaped.
pub(super) fn extended(base: &Url, path: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    url
}

pub(super) fn with_query(mut url: Url, name: &str, value: Option<&str>) -> Url {
    if let Some(value) = value {
        url.query_pairs_mut().append_pair(name, value);
    }
    url
}

pub(super) fn web_address(setting: &str, text: Option<&str>) -> Reply<Url> {
    let url = text.and_then(|text| Url::parse(text).ok());
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        format!("the catalog's `{setting}` must start with http:// or https://").into()
    })
}

/// How a kind of catalog is logged in to, unless its settings say otherwise.
pub(super) struct Login {
    pub oauth_path: &'static [&'static str],
    pub scope: &'static str,
    /// The AWS service that requests are signed for.
    pub signed_for: Option<String>,
}

pub(super) struct Service {
    pub settings: Settings,
    login: Login,
    /// From OAuth, with the time to get the next.
    token: Mutex<Option<(String, Option<Instant>)>>,
    aws: OnceLock<Result<(AwsCredentialProvider, Option<String>), String>>,
}

impl Service {
    pub(super) fn new(settings: &Settings, login: Login) -> Self {
        Self { settings: settings.clone(), login, token: Mutex::default(), aws: OnceLock::new() }
    }

    pub(super) fn base(&self) -> Reply<Url> {
        web_address("uri", self.settings.uri.as_deref())
    }

    pub(super) async fn get(&self, url: Url) -> Reply<Json> {
        self.call(Method::GET, url, &[], None).await
    }

    pub(super) async fn post(&self, url: Url, body: Json) -> Reply<Json> {
        self.call(Method::POST, url, &[], Some(body)).await
    }

    /// What is gone already is no error.
    pub(super) async fn delete(&self, url: Url) -> Reply<()> {
        unless(self.call(Method::DELETE, url, &[], None).await, Refusal::is_missing).map(drop)
    }

    pub(super) async fn call(
        &self,
        method: Method,
        url: Url,
        own: &[(&'static str, &str)],
        body: Option<Json>,
    ) -> Reply<Json> {
        let mut headers = HeaderMap::new();
        let typed = body.iter().map(|_| (CONTENT_TYPE.as_str(), "application/json"));
        for (name, value) in typed.chain(own.iter().copied()) {
            headers.insert(name, header(value)?);
        }
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let reply = self.send(&method, &url, &headers, &body).await;
        // A token may be withdrawn before its time.
        let is_stale = matches!(&reply, Err(Refusal { status: Some(401 | 419), .. }));
        if is_stale && self.token.lock().await.take().is_some() {
            return self.send(&method, &url, &headers, &body).await;
        }
        reply
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: &str,
    ) -> Reply<Json> {
        let (mut headers, mut secrets) = (headers.clone(), Vec::new());
        if let Some(service) = &self.login.signed_for {
            let (provider, _) = self.aws()?;
            let keys = provider
                .get_credential()
                .await
                .map_err(|error| without_secrets(&error.to_string()))?;
            let mut request = http::Request::new(body.to_owned().into());
            (*request.method_mut(), *request.headers_mut()) = (method.clone(), headers);
            *request.uri_mut() =
                url.as_str().parse().map_err(|_| "the catalog's `uri` is no address")?;
            AwsAuthorizer::new(&keys, service, &self.region(Some(url))?)
                .authorize(&mut request, None);
            headers = request.into_parts().0.headers;
            secrets.extend([keys.key_id.clone(), keys.secret_key.clone()]);
            secrets.extend(keys.token.clone());
        } else if let Some(token) = self.token().await? {
            headers.insert(AUTHORIZATION, header(&format!("Bearer {token}"))?);
            secrets.push(token);
        }
        let request = client()?.request(method.clone(), url.clone()).headers(headers);
        persistently(request.body(body.to_owned()), &secrets).await
    }

    fn aws(&self) -> Reply<&(AwsCredentialProvider, Option<String>)> {
        let found =
            self.aws.get_or_init(|| self.settings.credentials.clone().unwrap_or_default().aws());
        found.as_ref().map_err(Refusal::from)
    }

    /// That in an address such as `glue.eu-west-1.amazonaws.com`, or else the account's.
    pub(super) fn region(&self, url: Option<&Url>) -> Reply<String> {
        let in_host =
            url.and_then(Url::host_str).and_then(|host| host.strip_suffix(".amazonaws.com"));
        let mut labels = in_host.into_iter().flat_map(|host| host.rsplit('.'));
        let in_host = labels.find(|label| label.ends_with(|last: char| last.is_ascii_digit()));
        let region = in_host.map(Into::into).or(self.aws()?.1.clone());
        region
            .ok_or_else(|| "there is no AWS region; set AWS_REGION, or `credentials.region`".into())
    }

    async fn token(&self) -> Reply<Option<String>> {
        let Some(variable) = &self.settings.credential_env else {
            return self.settings.token_env.as_deref().map(secret).transpose();
        };
        let mut current = self.token.lock().await;
        if let Some((token, until)) = &*current
            && until.is_none_or(|until| Instant::now() < until)
        {
            return Ok(Some(token.clone()));
        }
        let credential = secret(variable)?;
        let (id, key) = credential
            .split_once(':')
            .ok_or(format!("{variable} must hold `client id:client secret`"))?;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", key),
            ("scope", self.settings.scope.as_deref().unwrap_or(self.login.scope)),
        ];
        let url = match self.settings.oauth_uri.as_deref() {
            None => extended(&self.base()?, self.login.oauth_path),
            given => web_address("oauth_uri", given)?,
        };
        let answer = persistently(client()?.post(url).form(&form), &[key.into()]).await;
        let answer = answer.map_err(|refusal| format!("logging in failed: {}", refusal.reason))?;
        let token = answer["access_token"].as_str().ok_or("the OAuth server gave no token")?;
        let lifetime = answer["expires_in"].as_u64().map(Duration::from_secs);
        let until = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime / 10 * 9));
        *current = Some((token.into(), until));
        Ok(Some(token.into()))
    }
}

fn client() -> Reply<Client> {
    static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
        Client::builder().timeout(Duration::from_secs(30)).build().map_err(describe)
    });
    Ok(CLIENT.clone()?)
}

fn header(text: &str) -> Reply<HeaderValue> {
    Ok(text.parse().map_err(|_| "a token or a name holds a character that HTTP cannot carry")?)
}

fn secret(variable: &str) -> Reply<String> {
    let value = std::env::var(variable)
        .map_err(|_| format!("the environment variable {variable} is not set"));
    Ok(value?.trim().into())
}

/// Tries again while the server is unreachable or busy.
async fn persistently(request: reqwest::RequestBuilder, secrets: &[String]) -> Reply<Json> {
    let mut attempt = 1;
    loop {
        let again = request.try_clone().ok_or("the request cannot be built")?;
        let (refusal, asked_wait) = match again.send().await {
            Err(error) => (describe(error).into(), None),
            Ok(answer) => {
                let (status, asked_wait) = (answer.status(), retry_after(answer.headers()));
                let kind = answer.headers().get("x-amzn-errortype").cloned();
                let body = answer.bytes().await.map_err(describe)?;
                match serde_json::from_slice(&body) {
                    Ok(json) if status.is_success() => return Ok(json),
                    // Some servers answer a DELETE with a word, or with nothing.
                    Err(_) if status.is_success() && !body.starts_with(b"<") => {
                        return Ok(Json::Null);
                    }
                    json => (refusal(status, &json.unwrap_or_default(), kind, secrets), asked_wait),
                }
            }
        };
        let may_pass = refusal.status.is_none_or(|status| status >= 500 || status == 429)
            || refusal.code.contains("Throttling");
        let wait = asked_wait.unwrap_or(Duration::from_millis(100) * (2u32.pow(attempt) - 1));
        if !may_pass || attempt == ATTEMPTS || wait > LONGEST_WAIT {
            return Err(refusal);
        }
        tokio::time::sleep(wait).await;
        attempt += 1;
    }
}

/// It is a number of seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until = || {
        Some(
            (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now())
                .to_std()
                .unwrap_or_default(),
        )
    };
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

fn refusal(
    status: StatusCode,
    body: &Json,
    kind: Option<HeaderValue>,
    secrets: &[String],
) -> Refusal {
    let first = |places: &[&str]| places.iter().find_map(|place| body.pointer(place)?.as_str());
    let code = first(&["/error/type", "/error_code", "/__type", "/error"]);
    let code = code.or(kind.as_ref().and_then(|kind| kind.to_str().ok())).unwrap_or_default();
    let said = first(&["/error/message", "/message", "/Message", "/error_description"]);
    // It may quote the request, as AWS does on the lines after its first.
    let said = said.and_then(|text| text.lines().next()).unwrap_or(code).to_owned();
    let said = secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .fold(said, |said, secret| said.replace(secret, "…"));
    let help = match status.as_u16() {
        401 | 403 => "; check the catalog's credentials",
        _ if code.is_empty() && !status.is_server_error() => {
            ", and not as a catalog does; check its `uri`"
        }
        _ => "",
    };
    let said = if said.is_empty() { said } else { format!(": {said}") };
    Refusal {
        status: Some(status.as_u16()),
        code: code.into(),
        reason: format!("the catalog answered {status}{said}{help}"),
    }
}

fn describe(error: reqwest::Error) -> String {
    with_causes(&error.without_url())
}
