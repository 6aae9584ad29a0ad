//! Setting up the client of a bucket, from an account's environment, profile or lease.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredentialProvider};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ObjectStore, RetryConfig};

use super::account::Account;
use super::lease::{Grant, Lease};
use super::profile::Profile;
use super::remote::{Bucket, without_secrets};
use crate::{Error, Result};

impl Account {
    /// A bucket such as `s3://sales`, set up once, so that its connections and credentials are
    /// shared.
    pub(super) fn bucket(&self, root: &str) -> Result<Arc<Bucket>> {
        static BUCKETS: Mutex<BTreeMap<(String, Account), Arc<Bucket>>> =
            Mutex::new(BTreeMap::new());
        let mut buckets = BUCKETS.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (root.to_owned(), self.clone());
        if let Some(bucket) = buckets.get(&key) {
            return Ok(bucket.clone());
        }
        let bucket = self.connect(root, None)?;
        Ok(buckets.entry(key).or_insert(bucket).clone())
    }

    /// The same, with leased credentials in place of its own. A grant may say where the store is.
    pub(super) fn leased_bucket(
        &self,
        root: &str,
        first: &Grant,
        lease: Lease,
    ) -> Result<Arc<Bucket>> {
        let given = |name: &str| first.values.get(name).cloned();
        let account = Self {
            region: self.region.clone().or(given("client.region")).or(given("s3.region")),
            endpoint: self.endpoint.clone().or(given("s3.endpoint")),
            ..self.clone()
        };
        account.connect(root, Some(lease))
    }

    /// What signs a request to another of AWS's services, and its region if it has one.
    pub(crate) fn aws(&self) -> Result<(AwsCredentialProvider, Option<String>), String> {
        let builder = self.s3()?;
        let region = region_of(&builder);
        // Only a store hands out what the environment's variables amount to.
        let store = builder.with_bucket_name("none").build();
        Ok((
            store.map_err(|error| without_secrets(&error.to_string()))?.credentials().clone(),
            region,
        ))
    }

    fn connect(&self, root: &str, lease: Option<Lease>) -> Result<Arc<Bucket>> {
        fn shared(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
            Arc::new(store)
        }
        let failed = |reason| Error::Storage { action: "connect to", path: root.into(), reason };
        let retry = RetryConfig {
            max_retries: 6,
            retry_timeout: Duration::from_secs(60),
            ..RetryConfig::default()
        };
        let store = match root.split_once("://").map_or("", |(scheme, _)| scheme) {
            "s3" => {
                let leased = lease.map(|lease| lease.provider(Grant::aws));
                let builder = self.s3().map_err(failed)?.with_url(root).with_retry(retry);
                leased
                    .into_iter()
                    .fold(builder, AmazonS3Builder::with_credentials)
                    .build()
                    .map(shared)
            }
            "az" | "abfss" => {
                let leased = lease.map(|lease| lease.provider(Grant::azure)).into_iter();
                let builder = self.azure().map_err(failed)?.with_url(root).with_retry(retry);
                leased.fold(builder, MicrosoftAzureBuilder::with_credentials).build().map(shared)
            }
            "gs" => {
                let leased = lease.map(|lease| lease.provider(Grant::google)).into_iter();
                let builder = self.google().map_err(failed)?.with_url(root).with_retry(retry);
                leased
                    .fold(builder, GoogleCloudStorageBuilder::with_credentials)
                    .build()
                    .map(shared)
            }
            scheme => {
                return Err(Error::Invalid(format!(
                    "unknown storage scheme `{scheme}`; use a path, file://, s3://, az://, abfss:// or gs://"
                )));
            }
        };
        let store = store.map_err(|error| failed(without_secrets(&error.to_string())))?;
        Ok(Bucket::new(store, root, self.clone()))
    }

    /// Those of one cloud that have the prefix, as a store's settings. None without a prefix.
    fn variables<K: std::str::FromStr>(
        &self,
        cloud: &str,
    ) -> Result<Option<Vec<(K, String)>>, String> {
        let Some(prefix) = &self.env_prefix else { return Ok(None) };
        let setting = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let name =
                name.to_str()?.strip_prefix(prefix).filter(|rest| rest.starts_with(cloud))?;
            Some((name.to_lowercase().parse().ok()?, value.into_string().ok()?))
        };
        let settings: Vec<_> = std::env::vars_os().filter_map(setting).collect();
        if settings.is_empty() {
            return Err(format!("no environment variable starts with {prefix}{cloud}"));
        }
        Ok(Some(settings))
    }

    /// As in AWS's tools, keys in the environment come before the profile that it names.
    fn s3(&self) -> Result<AmazonS3Builder, String> {
        use AmazonS3ConfigKey::*;
        let mut builder = match self.variables("AWS_")? {
            Some(all) => {
                all.into_iter().fold(AmazonS3Builder::new(), |to, (k, v)| to.with_config(k, v))
            }
            None => AmazonS3Builder::from_env(),
        };
        let has_keys = self.env_prefix.is_some()
            || [AccessKeyId, WebIdentityTokenFile]
                .iter()
                .any(|key| builder.get_config_value(key).is_some());
        let in_environment = std::env::var("AWS_PROFILE").ok().filter(|_| !has_keys);
        let profile = match self.profile.as_ref().or(in_environment.as_ref()) {
            Some(name) => {
                Some(Profile::read(name)?.ok_or(format!("there is no AWS profile `{name}`"))?)
            }
            None if has_keys => None,
            None => Profile::read("default")?,
        };

        // A profile that the project names says more than the environment, which is for all stores.
        let (region, endpoint) =
            profile.as_ref().map_or((None, None), |own| (own.region.clone(), own.endpoint.clone()));
        let first_of =
            |own: &Option<String>, of_profile: Option<String>, of_environment: Option<String>| {
                let named = of_profile.clone().filter(|_| self.profile.is_some());
                own.clone().or(named).or(of_environment).or(of_profile)
            };
        let region = first_of(&self.region, region, region_of(&builder));
        let set = [S3Endpoint, Endpoint].iter().find_map(|key| builder.get_config_value(key));
        if let Some(endpoint) = first_of(&self.endpoint, endpoint, set) {
            builder = if is_plain(&endpoint) { builder.with_allow_http(true) } else { builder };
            builder = builder.with_config(S3Endpoint, endpoint);
        }
        if let Some(profile) = profile.filter(|own| own.has_credentials || self.profile.is_some()) {
            let lease = profile.lease(region.clone().unwrap_or_else(|| "us-east-1".into()));
            builder = builder.with_credentials(lease.provider(Grant::aws));
        }
        Ok(region.into_iter().fold(builder, AmazonS3Builder::with_region))
    }

    fn azure(&self) -> Result<MicrosoftAzureBuilder, String> {
        let builder = match self.variables("AZURE_")? {
            Some(all) => all
                .into_iter()
                .fold(MicrosoftAzureBuilder::new(), |to, (k, v)| to.with_config(k, v)),
            None => MicrosoftAzureBuilder::from_env(),
        };
        Ok(match self.endpoint.clone().or(builder.get_config_value(&AzureConfigKey::Endpoint)) {
            Some(endpoint) if is_plain(&endpoint) => {
                builder.with_allow_http(true).with_endpoint(endpoint)
            }
            Some(endpoint) => builder.with_endpoint(endpoint),
            None => builder,
        })
    }

    fn google(&self) -> Result<GoogleCloudStorageBuilder, String> {
        Ok(match self.variables("GOOGLE_")? {
            Some(all) => all
                .into_iter()
                .fold(GoogleCloudStorageBuilder::new(), |to, (k, v)| to.with_config(k, v)),
            None => GoogleCloudStorageBuilder::from_env(),
        })
    }
}

fn region_of(builder: &AmazonS3Builder) -> Option<String> {
    let keys = [AmazonS3ConfigKey::Region, AmazonS3ConfigKey::DefaultRegion];
    keys.iter().find_map(|key| builder.get_config_value(key))
}

/// Whoever gives an `http://` endpoint means it, as the AWS tools also assume.
fn is_plain(endpoint: &str) -> bool {
    endpoint.starts_with("http://")
}
