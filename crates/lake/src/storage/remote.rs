//! The calls of a [`Location`](super::Location) on an object store.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use object_store::path::{Path, PathPart};
use object_store::{ObjectStore, ObjectStoreExt, PutMode, WriteMultipart};
use tokio::sync::OnceCell;
use url::Url;

use super::{Account, Found, Shelf, canonical};
use crate::delta::log::LOG_FOLDER;
use crate::{Error, Result};

/// A request has 30 seconds, so a larger file goes in parts, a few at a time. S3's least is 5 MiB.
const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 4;

/// The names that S3 lists in one answer.
const PAGE: usize = 1000;

pub(super) struct Bucket {
    store: Arc<dyn ObjectStore>,
    /// The scheme and the bucket, such as `s3://sales`.
    root: String,
    account: Account,
    /// Set once it has been seen to honour conditional put.
    is_safe: OnceCell<()>,
}

impl Bucket {
    pub(super) fn new(store: Arc<dyn ObjectStore>, root: &str, account: Account) -> Arc<Self> {
        Arc::new(Self { store, root: root.into(), account, is_safe: OnceCell::new() })
    }
}

#[derive(Clone)]
pub(super) struct Remote {
    bucket: Arc<Bucket>,
    path: Path,
    pub(super) shelf: Weak<Shelf>,
}

impl Remote {
    pub(super) fn root(bucket: Arc<Bucket>) -> Self {
        Self { bucket, path: Path::default(), shelf: Weak::new() }
    }

    /// As in Spark, what follows the bucket is the key as it stands, with no escapes.
    pub(super) fn parse(
        scheme: &str,
        rest: &str,
        connect: impl FnOnce(&str) -> Result<Arc<Bucket>>,
    ) -> Result<Self> {
        let rest = rest.trim_start_matches('/');
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        if host.is_empty() || host.contains(':') || rest.contains('?') {
            // The URL is not repeated, since it may hold a secret.
            return Err(Error::Invalid(format!(
                "a {scheme}:// location must be a bucket and a path; give credentials and endpoints in the environment"
            )));
        }
        let top = Self::root(connect(&format!("{}://{host}", canonical(scheme)))?);
        Ok(key
            .split('/')
            .filter(|part| !part.is_empty())
            .fold(top, |folder, part| folder.join(part)))
    }

    pub(super) fn shares_client_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bucket, &other.bucket)
    }

    pub(super) fn account(&self) -> &Account {
        &self.bucket.account
    }

    pub(super) fn in_store(&self) -> Option<(Arc<dyn ObjectStore>, Url)> {
        let mut url = Url::parse(&self.bucket.root).ok()?;
        url.path_segments_mut().ok()?.extend(self.path.parts()).push("");
        Some((self.bucket.store.clone(), url))
    }

    pub(super) fn is_on(&self, scheme: &str, host: &str) -> bool {
        self.bucket.root.split_once("://") == Some((canonical(scheme), host))
    }

    pub(super) fn holds(&self, other: &Self) -> bool {
        self.bucket.root == other.bucket.root && other.path.prefix_matches(&self.path)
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
        Self { path: self.path.clone().join(part), ..self.clone() }
    }

    pub(super) async fn children(&self) -> Result<Vec<String>> {
        let listing = self
            .bucket
            .store
            .list_with_delimiter(Some(&self.path))
            .await
            .map_err(self.failed("list"))?;
        let paths = listing
            .common_prefixes
            .iter()
            .chain(listing.objects.iter().map(|object| &object.location));
        Ok(paths.filter_map(|path| self.child_name(path)).collect())
    }

    pub(super) async fn files_after(&self, start: &str) -> Result<Vec<String>> {
        let listing = self.bucket.store.list_with_offset(Some(&self.path), &self.join(start).path);
        let objects: Vec<_> = listing.try_collect().await.map_err(self.failed("list"))?;
        Ok(objects.iter().filter_map(|object| self.child_name(&object.location)).sorted().collect())
    }

    pub(super) async fn few_files(&self) -> Result<Option<Vec<String>>> {
        let listing = self.bucket.store.list(Some(&self.path)).take(PAGE);
        let objects: Vec<_> = listing.try_collect().await.map_err(self.failed("list"))?;
        let paths = objects.iter().filter_map(|object| self.path_to(&object.location));
        Ok((objects.len() < PAGE).then(|| paths.sorted().collect()))
    }

    pub(super) async fn files(&self) -> Result<Vec<Found>> {
        let mut objects: Vec<_> = self
            .bucket
            .store
            .list(Some(&self.path))
            .try_collect()
            .await
            .map_err(self.failed("list"))?;
        if objects.is_empty() && !self.path.as_ref().is_empty() {
            match self.bucket.store.head(&self.path).await {
                Err(object_store::Error::NotFound { .. }) => {}
                object => objects.push(object.map_err(self.failed("list"))?),
            }
        }
        Ok(objects
            .iter()
            .filter_map(|file| Some((self.path_to(&file.location)?, file.size, file.last_modified)))
            .collect())
    }

    fn path_to(&self, file: &Path) -> Option<String> {
        Some(file.prefix_match(&self.path)?.map(|part| part.as_ref().to_owned()).join("/"))
    }

    fn child_name(&self, path: &Path) -> Option<String> {
        Some(path.prefix_match(&self.path)?.exactly_one().ok()?.as_ref().to_owned())
    }

    pub(super) async fn get(&self) -> Result<Bytes> {
        let answer = self.bucket.store.get(&self.path).await.map_err(self.failed("read"))?;
        answer.bytes().await.map_err(self.failed("read"))
    }

    pub(super) async fn get_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.bucket.store.get_ranges(&self.path, ranges).await.map_err(self.failed("read"))
    }

    pub(super) async fn modified(&self) -> Result<DateTime<Utc>> {
        Ok(self.bucket.store.head(&self.path).await.map_err(self.failed("read"))?.last_modified)
    }

    pub(super) async fn put(&self, content: Bytes) -> Result<()> {
        let written = match content.len() {
            ..=PART_BYTES => self.bucket.store.put(&self.path, content.into()).await.map(drop),
            _ => self.put_in_parts(content).await,
        };
        written.map_err(self.failed("write"))
    }

    async fn put_in_parts(&self, mut content: Bytes) -> object_store::Result<()> {
        let upload = self.bucket.store.put_multipart(&self.path).await?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, PART_BYTES);
        while !content.is_empty() {
            if let Err(error) = upload.wait_for_capacity(PARTS_AT_ONCE).await {
                return upload.abort().await.and(Err(error));
            }
            upload.put(content.split_to(PART_BYTES.min(content.len())));
        }
        upload.finish().await.map(drop)
    }

    /// Tries to create this file, which holds nothing, until the store says that it exists.
    pub(super) async fn require_conditional_put(&self) -> Result<()> {
        let probe = async || {
            if self.create(Bytes::new()).await? && self.create(Bytes::new()).await? {
                return Err(Error::Invalid(format!(
                    "the store of {} ignores conditional put (If-None-Match), so two writers could \
                     overwrite each other's commits; nothing was committed",
                    self.bucket.root
                )));
            }
            Ok(())
        };
        self.bucket.is_safe.get_or_try_init(probe).await.copied()
    }

    pub(super) async fn create(&self, content: Bytes) -> Result<bool> {
        match self.bucket.store.put_opts(&self.path, content.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => Ok(false),
            Err(error) => Err(self.failed("write")(error)),
        }
    }

    pub(super) async fn rename(&self, to: &Self) -> Result<()> {
        match self.bucket.store.rename(&self.path, &to.path).await {
            Err(object_store::Error::NotFound { .. }) => Err(Error::missing(self)),
            other => other.map_err(self.failed("move")),
        }
    }

    pub(super) async fn delete(&self) -> Result<()> {
        match self.bucket.store.delete(&self.path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map_err(self.failed("remove")),
        }
    }

    pub(super) async fn remove_all(&self) -> Result<()> {
        let listing = self.bucket.store.list(Some(&self.path)).map_ok(|object| object.location);
        let paths: Vec<Path> = listing.try_collect().await.map_err(self.failed("list"))?;
        let log = self.join(LOG_FOLDER).path;
        let (log, others) = paths.into_iter().sorted().partition(|path| path.prefix_matches(&log));
        self.delete_each(others).await?;
        self.delete_each(log).await
    }

    async fn delete_each(&self, paths: Vec<Path>) -> Result<()> {
        let mut outcomes =
            self.bucket.store.delete_stream(futures::stream::iter(paths).map(Ok).boxed());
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

/// A store's message may quote a signed URL, or a server's answer that quotes the signed request.
pub(crate) fn without_secrets(message: &str) -> String {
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
        write!(f, "{}/{}", self.bucket.root, self.path)
    }
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        self.bucket.root == other.bucket.root && self.path == other.path
    }
}

impl Eq for Remote {}
