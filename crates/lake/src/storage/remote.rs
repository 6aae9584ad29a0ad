//! The calls of a [`Location`](super::Location) on an object store.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::{Path, PathPart};
use object_store::{ObjectStore, ObjectStoreExt, PutMode, RetryConfig};

use super::Found;
use crate::delta::log::LOG_FOLDER;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Remote {
    store: Arc<dyn ObjectStore>,
    /// The scheme and the bucket, such as `s3://sales`.
    root: Arc<str>,
    path: Path,
}

impl Remote {
    pub(super) fn root(store: Arc<dyn ObjectStore>, root: &str) -> Self {
        Self { store, root: root.into(), path: Path::default() }
    }

    /// As in Spark, what follows the bucket is the key as it stands, with no escapes.
    pub(super) fn parse(scheme: &str, rest: &str) -> Result<Self> {
        let rest = rest.trim_start_matches('/');
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        if host.is_empty() || host.contains(':') || rest.contains('?') {
            // The URL is not repeated, since it may hold a secret.
            return Err(Error::Invalid(format!(
                "a {scheme}:// location must be a bucket and a path; give credentials and endpoints in the environment"
            )));
        }
        let root = format!("{}://{host}", canonical(scheme));
        let top = Self::root(connect(&root)?, &root);
        Ok(key
            .split('/')
            .filter(|part| !part.is_empty())
            .fold(top, |folder, part| folder.join(part)))
    }

    pub(super) fn is_on(&self, scheme: &str, host: &str) -> bool {
        self.root.split_once("://") == Some((canonical(scheme), host))
    }

    pub(super) fn holds(&self, other: &Self) -> bool {
        self.root == other.root && other.path.prefix_matches(&self.path)
    }

    pub(super) fn top(&self) -> Self {
        Self { path: Path::default(), ..self.clone() }
    }

    pub(super) fn parent(&self) -> Option<Self> {
        let kept = self.path.parts().count().checked_sub(1)?;
        Some(Self { path: self.path.parts().take(kept).collect(), ..self.clone() })
    }

    pub(super) fn join(&self, segment: &str) -> Self {
        let part = PathPart::parse(segment).unwrap_or_else(|_| PathPart::from(segment));
        Self {
            store: self.store.clone(),
            root: self.root.clone(),
            path: self.path.clone().join(part),
        }
    }

    pub(super) async fn children(&self) -> Result<Vec<String>> {
        let listing =
            self.store.list_with_delimiter(Some(&self.path)).await.map_err(self.failed("list"))?;
        let paths = listing
            .common_prefixes
            .iter()
            .chain(listing.objects.iter().map(|object| &object.location));
        Ok(paths.filter_map(|path| self.child_name(path)).collect())
    }

    pub(super) async fn files_after(&self, start: &str) -> Result<Vec<String>> {
        let listing = self.store.list_with_offset(Some(&self.path), &self.join(start).path);
        let objects: Vec<_> = listing.try_collect().await.map_err(self.failed("list"))?;
        Ok(objects.iter().filter_map(|object| self.child_name(&object.location)).sorted().collect())
    }

    pub(super) async fn files(&self) -> Result<Vec<Found>> {
        let mut objects: Vec<_> =
            self.store.list(Some(&self.path)).try_collect().await.map_err(self.failed("list"))?;
        if objects.is_empty() && !self.path.as_ref().is_empty() {
            match self.store.head(&self.path).await {
                Err(object_store::Error::NotFound { .. }) => {}
                object => objects.push(object.map_err(self.failed("list"))?),
            }
        }
        let path = |file: &Path| {
            Some(file.prefix_match(&self.path)?.map(|part| part.as_ref().to_owned()).join("/"))
        };
        Ok(objects
            .iter()
            .filter_map(|file| Some((path(&file.location)?, file.size, file.last_modified)))
            .collect())
    }

    fn child_name(&self, path: &Path) -> Option<String> {
        Some(path.prefix_match(&self.path)?.exactly_one().ok()?.as_ref().to_owned())
    }

    pub(super) async fn get(&self) -> Result<Bytes> {
        let answer = self.store.get(&self.path).await.map_err(self.failed("read"))?;
        answer.bytes().await.map_err(self.failed("read"))
    }

    pub(super) async fn get_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.store.get_ranges(&self.path, ranges).await.map_err(self.failed("read"))
    }

    pub(super) async fn modified(&self) -> Result<DateTime<Utc>> {
        Ok(self.store.head(&self.path).await.map_err(self.failed("read"))?.last_modified)
    }

    pub(super) async fn put(&self, content: Bytes) -> Result<()> {
        self.store.put(&self.path, content.into()).await.map(drop).map_err(self.failed("write"))
    }

    pub(super) async fn create(&self, content: Bytes) -> Result<bool> {
        match self.store.put_opts(&self.path, content.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => Ok(false),
            Err(error) => Err(self.failed("write")(error)),
        }
    }

    pub(super) async fn rename(&self, to: &Self) -> Result<()> {
        match self.store.rename(&self.path, &to.path).await {
            Err(object_store::Error::NotFound { .. }) => Err(Error::missing(self)),
            other => other.map_err(self.failed("move")),
        }
    }

    pub(super) async fn delete(&self) -> Result<()> {
        match self.store.delete(&self.path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map_err(self.failed("remove")),
        }
    }

    pub(super) async fn remove_all(&self) -> Result<()> {
        let listing = self.store.list(Some(&self.path)).map_ok(|object| object.location);
        let paths: Vec<Path> = listing.try_collect().await.map_err(self.failed("list"))?;
        let log = self.join(LOG_FOLDER).path;
        let (log, others) = paths.into_iter().sorted().partition(|path| path.prefix_matches(&log));
        self.delete_each(others).await?;
        self.delete_each(log).await
    }

    async fn delete_each(&self, paths: Vec<Path>) -> Result<()> {
        let mut outcomes = self.store.delete_stream(futures::stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(self.failed("remove")(error)),
            }
        }
        Ok(())
    }

    fn failed(&self, action: &'static str) -> impl Fn(object_store::Error) -> Error {
        move |error| match error {
            object_store::Error::NotFound { .. } if action == "read" => Error::missing(self),
            _ => Error::Storage {
                action,
                path: self.to_string(),
                reason: without_secrets(&error.to_string()),
            },
        }
    }
}

fn canonical(scheme: &str) -> &str {
    match scheme {
        "s3a" | "s3n" => "s3",
        "abfs" => "abfss",
        "azure" => "az",
        other => other,
    }
}

/// The store for a bucket, set up from the environment once, so that its connections and
/// credentials are shared.
fn connect(root: &str) -> Result<Arc<dyn ObjectStore>> {
    static STORES: Mutex<BTreeMap<String, Arc<dyn ObjectStore>>> = Mutex::new(BTreeMap::new());
    let mut stores = STORES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(store) = stores.get(root) {
        return Ok(store.clone());
    }
    fn shared(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
        Arc::new(store)
    }
    let retry = RetryConfig {
        max_retries: 6,
        retry_timeout: Duration::from_secs(60),
        ..RetryConfig::default()
    };
    let store = match root.split_once("://").map_or("", |(scheme, _)| scheme) {
        "s3" => s3_from_environment().with_url(root).with_retry(retry).build().map(shared),
        "az" | "abfss" => {
            MicrosoftAzureBuilder::from_env().with_url(root).with_retry(retry).build().map(shared)
        }
        "gs" => GoogleCloudStorageBuilder::from_env()
            .with_url(root)
            .with_retry(retry)
            .build()
            .map(shared),
        scheme => {
            return Err(Error::Invalid(format!(
                "unknown storage scheme `{scheme}`; use a path, file://, s3://, az://, abfss:// or gs://"
            )));
        }
    };
    let store = store.map_err(|error| Error::Storage {
        action: "connect to",
        path: root.to_owned(),
        reason: without_secrets(&error.to_string()),
    })?;
    stores.insert(root.to_owned(), store.clone());
    Ok(store)
}

/// Whoever gives an `http://` endpoint means it, as the AWS tools also assume.
fn s3_from_environment() -> AmazonS3Builder {
    let builder = AmazonS3Builder::from_env();
    let plain = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint].iter().any(|key| {
        builder.get_config_value(key).is_some_and(|endpoint| endpoint.starts_with("http://"))
    });
    if plain { builder.with_allow_http(true) } else { builder }
}

/// A store's message may quote a signed URL, or a server's answer that quotes the signed request.
fn without_secrets(message: &str) -> String {
    let (message, body) = message.split_at(message.find('<').unwrap_or(message.len()));
    let element = |name: &str| body.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next();
    let words = message.split_whitespace().map(|word| match word.split_once('?') {
        Some((address, _)) if address.contains("://") => address,
        _ => word,
    });
    words.chain(element("Code")).chain(element("Message")).join(" ")
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.root, self.path)
    }
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root && self.path == other.path
    }
}

impl Eq for Remote {}
