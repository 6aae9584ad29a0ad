//! Catalogs, which turn a table's name into its location.

mod http;
mod sql;

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{Error, Location, Result};

/// A catalog as a project configures it. Secrets are named by the environment variables that hold
/// them.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    #[serde(rename = "type")]
    kind: Kind,
    uri: String,
    /// What the catalog calls itself, if not what the project calls it.
    name: Option<String>,
    /// For a REST catalog that serves several.
    warehouse: Option<String>,
    /// Holds a bearer token.
    token_env: Option<String>,
    /// Holds `client id:client secret`, for OAuth 2.
    credential_env: Option<String>,
    oauth_uri: Option<String>,
    scope: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    /// Unity Catalog's REST API.
    Unity,
    /// Iceberg's REST API.
    Rest,
    /// Iceberg's JDBC catalog, which PyIceberg calls its SQL catalog.
    Sql,
}

/// A table to look up.
struct Request<'a> {
    catalog: &'a str,
    namespace: &'a [String],
    table: &'a str,
}

/// A name in a catalog, kept so that it can be looked up again.
pub(crate) struct CatalogEntry {
    catalog: Catalog,
    name: String,
    namespace: Vec<String>,
    table: String,
    base: PathBuf,
}

impl CatalogEntry {
    pub(crate) async fn locate(&self) -> Result<Option<Location>> {
        self.catalog.locate(&self.name, &self.namespace, &self.table, &self.base).await
    }
}

impl Catalog {
    pub(crate) fn entry(
        &self,
        name: &str,
        namespace: &[String],
        table: &str,
        base: &Path,
    ) -> CatalogEntry {
        CatalogEntry {
            catalog: self.clone(),
            name: name.into(),
            namespace: namespace.into(),
            table: table.into(),
            base: base.into(),
        }
    }

    /// Where the table `name.namespace.table` is now, or `None` if the catalog has no such table.
    /// For Iceberg that is a metadata file, so ask again to see later commits. Relative paths start
    /// at `base`.
    pub async fn locate(
        &self,
        name: &str,
        namespace: &[String],
        table: &str,
        base: &Path,
    ) -> Result<Option<Location>> {
        let request = Request { catalog: self.name.as_deref().unwrap_or(name), namespace, table };
        let found = match self.kind {
            Kind::Unity => http::unity(self, &request).await,
            Kind::Rest => http::iceberg(self, &request).await,
            Kind::Sql => sql::metadata_location(&self.uri, base, &request).await,
        };
        let failed = |reason| Error::Storage {
            action: "look up",
            path: format!("{name}.{}.{table}", namespace.join(".")),
            reason,
        };
        match (found.map_err(failed)?, self.kind) {
            (None, _) => Ok(None),
            (Some(url), Kind::Unity) => Location::parse(&url, base).map(Some),
            (Some(path), Kind::Rest | Kind::Sql) => {
                Location::parse(".", base)?.resolve(&path).map(Some)
            }
        }
    }
}

/// Leaves out the URI, which may hold a password.
impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} catalog", self.kind)
    }
}
