//! Whose credentials reach a bucket: the environment's, an AWS profile's, or a catalog's.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::{Location, canonical};
use crate::Result;

/// Where credentials come from. By default that is the environment, as each cloud's tools read it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Account {
    /// One of AWS's.
    pub(super) profile: Option<String>,
    /// With `PARTNER_`, the key is in `PARTNER_AWS_ACCESS_KEY_ID`, and so on for every variable.
    pub(super) env_prefix: Option<String>,
    pub(super) region: Option<String>,
    pub(super) endpoint: Option<String>,
}

/// The accounts of a project, each under the start of the URLs that it is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Accounts(Arc<BTreeMap<String, Account>>);

impl Accounts {
    /// Like [`Location::parse`], with the account whose prefix is the longest to fit.
    pub fn locate(&self, text: &str, base: &Path) -> Result<Location> {
        Location::parse_as(text, base, &self.of(text))
    }

    /// These, and then those of `others` in their place.
    pub fn with(&self, others: &Self) -> Self {
        let all = self.0.iter().chain(&*others.0);
        Self(Arc::new(all.map(|(prefix, account)| (prefix.clone(), account.clone())).collect()))
    }

    pub(crate) fn of(&self, url: &str) -> Account {
        let as_folder = |url: &str| {
            let (scheme, rest) = url.split_once("://")?;
            Some(format!("{}://{}/", canonical(scheme), rest.trim_end_matches('/')))
        };
        let fits = |prefix: &String| {
            as_folder(url)
                .zip(as_folder(prefix))
                .is_some_and(|(url, start)| url.starts_with(&start))
        };
        let fitting = self.0.iter().filter(|(prefix, _)| fits(prefix));
        fitting
            .max_by_key(|(prefix, _)| prefix.len())
            .map(|(_, own)| own.clone())
            .unwrap_or_default()
    }
}

impl Account {
    pub(crate) fn names_credentials(&self) -> bool {
        self.profile.is_some() || self.env_prefix.is_some()
    }
}
