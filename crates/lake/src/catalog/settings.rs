//! A catalog's entry in a project's settings. Secrets are named by the environment variables that
//! hold them.

use serde::Deserialize;

use crate::storage::Account;

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    #[serde(rename = "type")]
    pub kind: Kind,
    /// Glue's follows from its region.
    pub uri: Option<String>,
    /// What the catalog calls itself, if not what the project calls it.
    pub name: Option<String>,
    /// For a REST catalog that serves several, and the id of another account's Glue catalog.
    pub warehouse: Option<String>,
    /// Holds a bearer token.
    pub token_env: Option<String>,
    /// Holds `client id:client secret`, for OAuth 2.
    pub credential_env: Option<String>,
    pub oauth_uri: Option<String>,
    pub scope: Option<String>,
    /// The AWS service for which a REST catalog's requests are signed: `glue` or `s3tables`.
    pub sigv4: Option<String>,
    /// For the catalog itself, if it is AWS's, and for its tables' files.
    pub credentials: Option<Account>,
    /// By default they are used where the catalog lends them.
    pub vended_credentials: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    /// Unity Catalog's REST API.
    Unity,
    /// Iceberg's REST API.
    Rest,
    /// Iceberg's JDBC catalog, which PyIceberg calls its SQL catalog.
    Sql,
    /// AWS Glue's Data Catalog.
    Glue,
}
