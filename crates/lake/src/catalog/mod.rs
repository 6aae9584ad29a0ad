//! Catalogs, which know tables by name. Each kind is a [`Backend`].
//!
//! | Module | Job |
//! |---|---|
//! | `backend` | what any catalog is asked, and answers |
//! | `unity`, `rest`, `glue`, `sql` | the four kinds |
//! | `http` | what the first three share: tokens, signatures, retries and errors |
//! | `columns`, `updates` | a table as Unity and Glue list it, and as Iceberg's REST API changes it |

pub(crate) mod backend;
mod columns;
mod glue;
mod http;
mod rest;
mod settings;
mod sql;
mod unity;
mod updates;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use serde::Deserialize;

use self::backend::{Access, Backend, Format, Listed, Name, Refusal};
use self::settings::{Kind, Settings};
use crate::storage::Account;
use crate::storage::lease::Lease;
use crate::{Accounts, Error, Location, Result};

/// The comment on each column, by its name in lower case.
pub type Comments = BTreeMap<String, String>;

/// A catalog as a project configures it.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "Settings")]
pub struct Catalog {
    settings: Settings,
    accounts: Accounts,
}

impl From<Settings> for Catalog {
    fn from(settings: Settings) -> Self {
        Self { settings, accounts: Accounts::default() }
    }
}

/// A name in a catalog, which may or may not be a table's. Making one does no I/O.
#[derive(Clone)]
pub struct CatalogEntry {
    catalog: Catalog,
    /// As the project knows it.
    label: String,
    pub(crate) name: Name,
    pub(crate) access: Access,
    base: PathBuf,
}

/// What a process keeps of a catalog, so that it logs in once and asks for its settings once.
struct Connection {
    backend: Arc<dyn Backend>,
    /// The places that it has lent credentials for.
    leased: Mutex<HashMap<(Name, String, Access), Location>>,
}

impl Catalog {
    /// With the accounts for its tables' files, unless it has its own.
    pub fn with_accounts(self, accounts: Accounts) -> Self {
        Self { accounts, ..self }
    }

    /// The table `name.namespace.table`. Relative paths start at `base`.
    pub fn entry(
        &self,
        name: &str,
        namespace: &[String],
        table: &str,
        base: &Path,
    ) -> CatalogEntry {
        CatalogEntry {
            catalog: self.clone(),
            label: name.into(),
            name: Name {
                catalog: self.settings.name.as_deref().unwrap_or(name).into(),
                namespace: namespace.into(),
                table: table.into(),
            },
            access: Access::Read,
            base: base.into(),
        }
    }

    /// Where the table is now, or `None` if the catalog has no such table. For Iceberg that is a
    /// metadata file, so ask again to see later commits.
    pub async fn locate(
        &self,
        name: &str,
        namespace: &[String],
        table: &str,
        base: &Path,
    ) -> Result<Option<Location>> {
        let entry = self.entry(name, namespace, table, base);
        match entry.find().await? {
            Some(listed) => entry.reach(&listed).await.map(Some),
            None => Ok(None),
        }
    }
}

impl CatalogEntry {
    /// The same name, for a table that is to be written.
    pub fn for_writing(self) -> Self {
        Self { access: Access::Write, ..self }
    }

    /// The format in which the catalog takes a table, which `asks_for_iceberg` or does not.
    pub(crate) fn format(&self, asks_for_iceberg: bool) -> Format {
        match self.catalog.settings.kind {
            Kind::Rest | Kind::Sql => Format::Iceberg,
            Kind::Glue if asks_for_iceberg => Format::Iceberg,
            Kind::Glue | Kind::Unity => Format::Delta,
        }
    }

    /// The names of the tables in its namespace. None if there is no such namespace.
    pub async fn tables(&self) -> Result<Vec<String>> {
        self.backend().tables(&self.name).await.map_err(self.failed("list"))
    }

    /// The names of the catalog's schemas.
    pub async fn schemas(&self) -> Result<Vec<String>> {
        self.backend().schemas(&self.name).await.map_err(self.failed("list"))
    }

    /// Makes its namespace, unless that exists.
    pub async fn create_schema(&self) -> Result<()> {
        self.backend().create_schema(&self.name).await.map_err(self.failed("create"))
    }

    /// Drops its namespace, if that exists. It must be empty.
    pub async fn drop_schema(&self) -> Result<()> {
        self.backend().drop_schema(&self.name).await.map_err(self.failed("drop"))
    }

    pub(crate) async fn find(&self) -> Result<Option<Listed>> {
        self.backend().find(&self.name, self.access).await.map_err(self.failed("look up"))
    }

    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        self.connection().backend.clone()
    }

    /// The table's folder or metadata file, under the credentials that the catalog lends, if it
    /// lends any and the project has named none for the place.
    pub(crate) async fn reach(&self, listed: &Listed) -> Result<Location> {
        let (url, settings) = (&listed.location, &self.catalog.settings);
        if !Location::is_remote(url) {
            return match listed.format {
                Format::Delta => Location::parse(url, &self.base),
                Format::Iceberg => Location::parse(".", &self.base)?.resolve(url),
            };
        }
        let account = self.account_for(url);
        if account.names_credentials() || settings.vended_credentials == Some(false) {
            return Location::parse_as(url, &self.base, &account);
        }
        let (connection, key) =
            (self.connection(), (self.name.clone(), listed.folder(), self.access));
        let leased = || connection.leased.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = leased().get(&key) {
            return folder.resolve(url);
        }
        let first = match connection.backend.lend(&self.name, Some(listed), self.access).await {
            Ok(Some(grant)) => grant,
            Ok(None) if settings.vended_credentials == Some(true) => {
                return Err(self.failed("get credentials for")("the catalog lends none".into()));
            }
            Err(refusal) if settings.vended_credentials == Some(true) => {
                return Err(self.failed("get credentials for")(refusal));
            }
            lent => {
                let reason = lent.err().map(|refusal| refusal.reason);
                tracing::debug!(table = %self, reason, "the catalog lends no credentials");
                return Location::parse_as(url, &self.base, &account);
            }
        };
        let (backend, name, access) = (connection.backend.clone(), self.name.clone(), self.access);
        let renew = move || {
            let (backend, name) = (backend.clone(), name.clone());
            async move {
                let lent =
                    backend.lend(&name, None, access).await.map_err(|refusal| refusal.reason)?;
                lent.ok_or_else(|| "the catalog no longer lends credentials".to_owned())
            }
            .boxed()
        };
        let lease = Lease::new(Some(first.clone()), Box::new(renew));
        let location = Location::leased(url, &account, &first, lease)?;
        Ok(leased().entry(key).or_insert(location).clone())
    }

    fn account_for(&self, url: &str) -> Account {
        self.catalog.settings.credentials.clone().unwrap_or_else(|| self.catalog.accounts.of(url))
    }

    fn connection(&self) -> Arc<Connection> {
        type Known = ((Settings, PathBuf), Arc<Connection>);
        static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());
        let (settings, base) = (&self.catalog.settings, &self.base);
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, found)) = known.iter().find(|((own, at), _)| (own, at) == (settings, base))
        {
            return found.clone();
        }
        let backend: Arc<dyn Backend> = match settings.kind {
            Kind::Unity => Arc::new(unity::Unity::new(settings)),
            Kind::Rest => Arc::new(rest::Rest::new(settings)),
            Kind::Glue => Arc::new(glue::Glue::new(settings)),
            Kind::Sql => Arc::new(sql::Sql::new(settings, base)),
        };
        let connection = Arc::new(Connection { backend, leased: Mutex::default() });
        known.push(((settings.clone(), base.clone()), connection.clone()));
        connection
    }

    pub(crate) fn failed(&self, action: &'static str) -> impl Fn(Refusal) -> Error {
        move |Refusal { reason, .. }| Error::Storage { action, path: self.to_string(), reason }
    }
}

impl fmt::Display for CatalogEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.name.namespace.iter().chain([&self.name.table]);
        f.write_str(&self.label)?;
        parts.filter(|part| !part.is_empty()).try_for_each(|part| write!(f, ".{part}"))
    }
}

/// Leaves out the URI, which may hold a password.
impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} catalog", self.settings.kind)
    }
}
