//! AWS profiles, with their keys, roles, processes and single sign-on, through AWS's own crate.

use std::sync::Arc;

use aws_config::Region;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_http_client::tls;
use aws_types::os_shim_internal::{Env, Fs};
use futures::FutureExt;

use super::lease::{Grant, Lease, key};
use crate::error::with_causes;

/// A profile with none of these only has settings, such as a region.
const SOURCES_OF_CREDENTIALS: [&str; 5] =
    ["aws_access_key_id", "credential_process", "role_arn", "sso_session", "sso_start_url"];

pub(super) struct Profile {
    name: String,
    pub(super) has_credentials: bool,
    pub(super) region: Option<String>,
    pub(super) endpoint: Option<String>,
}

impl Profile {
    /// None if AWS's files have no such profile.
    pub(super) fn read(name: &str) -> Result<Option<Self>, String> {
        let (disk, environment, files) = (Fs::real(), Env::real(), Default::default());
        let loading = aws_config::profile::load(&disk, &environment, &files, None);
        // The error quotes the line, which may hold a key.
        let all = futures::executor::block_on(loading)
            .map_err(|_| "AWS's config or credentials file cannot be parsed")?;
        Ok(all.get_profile(name).map(|profile| Self {
            name: name.into(),
            has_credentials: SOURCES_OF_CREDENTIALS.iter().any(|key| profile.get(key).is_some()),
            region: profile.get("region").map(Into::into),
            endpoint: profile.get("endpoint_url").map(Into::into),
        }))
    }

    pub(super) fn lease(&self, region: String) -> Lease {
        let client = aws_smithy_http_client::Builder::new()
            .tls_provider(tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring))
            .build_https();
        let config = ProviderConfig::without_region()
            .with_region(Some(Region::new(region)))
            .with_http_client(client);
        let provider =
            ProfileFileCredentialsProvider::builder().configure(&config).profile_name(&self.name);
        let (provider, name) = (Arc::new(provider.build()), self.name.clone());
        let renew = move || {
            let (provider, name) = (provider.clone(), name.clone());
            async move {
                let found = provider.provide_credentials().await.map_err(|error| {
                    format!("the AWS profile `{name}` gave no credentials: {}", with_causes(&error))
                })?;
                let parts = [
                    (key::S3_ID, Some(found.access_key_id())),
                    (key::S3_SECRET, Some(found.secret_access_key())),
                    (key::S3_TOKEN, found.session_token()),
                ];
                let values = parts
                    .into_iter()
                    .filter_map(|(name, value)| Some((name.into(), value?.into())));
                Ok(Grant::new(values.collect(), found.expiry().map(Into::into)))
            }
            .boxed()
        };
        Lease::new(None, Box::new(renew))
    }
}
