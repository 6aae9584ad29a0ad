//! Credentials that expire, and are renewed before they do.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use futures::future::BoxFuture;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::azure::AzureCredential;
use object_store::gcp::GcpCredential;
use tokio::sync::Mutex;

/// The names that Iceberg's REST API has for the parts of a credential.
pub(crate) mod key {
    pub(crate) const S3_ID: &str = "s3.access-key-id";
    pub(crate) const S3_SECRET: &str = "s3.secret-access-key";
    pub(crate) const S3_TOKEN: &str = "s3.session-token";
    /// It may go on with a dot and the account's host.
    pub(crate) const AZURE_SIGNATURE: &str = "adls.sas-token";
    pub(crate) const GOOGLE_TOKEN: &str = "gcs.oauth2.token";
}

/// A request that starts this long before its credential expires has time for all its retries.
const MARGIN: TimeDelta = TimeDelta::minutes(5);

/// Secrets, and perhaps a region and an endpoint, under Iceberg's names. It has no `Debug`.
#[derive(Clone)]
pub(crate) struct Grant {
    pub(crate) values: BTreeMap<String, String>,
    renew_at: Option<DateTime<Utc>>,
    expires: Option<DateTime<Utc>>,
}

impl Grant {
    /// One that is good for only a short while is renewed half way.
    pub(crate) fn new(values: BTreeMap<String, String>, expires: Option<DateTime<Utc>>) -> Self {
        let renew_at = expires.map(|end| end - MARGIN.min((end - Utc::now()) / 2));
        Self { values, renew_at, expires }
    }

    pub(crate) fn has_secret(&self) -> bool {
        self.aws().is_some() || self.azure().is_some() || self.google().is_some()
    }

    pub(super) fn aws(&self) -> Option<AwsCredential> {
        Some(AwsCredential {
            key_id: self.values.get(key::S3_ID)?.clone(),
            secret_key: self.values.get(key::S3_SECRET)?.clone(),
            token: self.values.get(key::S3_TOKEN).cloned(),
        })
    }

    pub(super) fn azure(&self) -> Option<AzureCredential> {
        let is_signature = |name: &str| {
            let rest = name.strip_prefix(key::AZURE_SIGNATURE);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let (_, query) = self.values.iter().find(|(name, _)| is_signature(name))?;
        let pairs = url::form_urlencoded::parse(query.trim_start_matches('?').as_bytes());
        Some(AzureCredential::SASToken(pairs.into_owned().collect()))
    }

    pub(super) fn google(&self) -> Option<GcpCredential> {
        Some(GcpCredential { bearer: self.values.get(key::GOOGLE_TOKEN)?.clone() })
    }
}

type Renewal = Box<dyn Fn() -> BoxFuture<'static, Result<Grant, String>> + Send + Sync>;

pub(crate) struct Lease {
    current: Mutex<Option<Grant>>,
    renew: Renewal,
}

impl Lease {
    pub(crate) fn new(first: Option<Grant>, renew: Renewal) -> Self {
        Self { current: Mutex::new(first), renew }
    }

    /// If a renewal fails, the old grant serves for as long as it is good.
    async fn grant(&self) -> Result<Grant, String> {
        let mut current = self.current.lock().await;
        let is_before = |time: Option<DateTime<Utc>>| time.is_none_or(|time| Utc::now() < time);
        if let Some(grant) = current.as_ref().filter(|grant| is_before(grant.renew_at)) {
            return Ok(grant.clone());
        }
        match (self.renew)().await {
            Ok(grant) => Ok(current.insert(grant).clone()),
            Err(reason) => current.clone().filter(|grant| is_before(grant.expires)).ok_or(reason),
        }
    }

    pub(super) fn provider<C: 'static>(
        self,
        pick: fn(&Grant) -> Option<C>,
    ) -> Arc<dyn CredentialProvider<Credential = C>> {
        Arc::new(Provider { lease: self, pick })
    }
}

struct Provider<C> {
    lease: Lease,
    pick: fn(&Grant) -> Option<C>,
}

#[async_trait]
impl<C> CredentialProvider for Provider<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let picked = self.lease.grant().await.and_then(|grant| {
            (self.pick)(&grant).ok_or_else(|| "the credentials are for another cloud".into())
        });
        let failed = |reason: String| object_store::Error::Generic {
            store: "credentials",
            source: reason.into(),
        };
        picked.map(Arc::new).map_err(failed)
    }
}

impl<C> fmt::Debug for Provider<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a lease")
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn grant(name: &str, age: i64, left: i64) -> Grant {
        let at = |minutes| Some(Utc::now() + TimeDelta::minutes(minutes));
        let values = [(key::GOOGLE_TOKEN.into(), name.into())].into();
        Grant { values, renew_at: at(-age), expires: at(left) }
    }

    async fn token(first: Grant, next: Result<Grant, String>) -> Result<String, String> {
        let lease =
            Lease::new(Some(first), Box::new(move || std::future::ready(next.clone()).boxed()));
        Ok(lease.grant().await?.values[key::GOOGLE_TOKEN].clone())
    }

    #[tokio::test]
    async fn renews_early_and_outlasts_a_catalog_that_is_down() {
        let (new, down) = (Ok(grant("new", -50, 60)), Err("down".to_owned()));
        assert_eq!(token(grant("old", -1, 6), new.clone()).await.unwrap(), "old");
        assert_eq!(token(grant("old", 1, 4), new).await.unwrap(), "new");
        assert_eq!(token(grant("old", 1, 4), down.clone()).await.unwrap(), "old");
        assert_eq!(token(grant("old", 6, -1), down).await.unwrap_err(), "down");
    }
}
