//! Iceberg's catalog in a database: one row a table, in `iceberg_tables`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use itertools::Itertools;
use rusqlite::{Connection, OpenFlags};
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value as Json;
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::backend::{Access, Backend, Format, IcebergCommit, Listed, Name, Reply};
use super::settings::Settings;
use crate::error::with_causes;

const PATIENCE: Duration = Duration::from_secs(30);

/// Both databases take `$n`. SQLite numbers those in the order in which they first appear.
const IN_SCHEMA: &str = "catalog_name = $1 AND table_namespace = $2";
const IS_NAMED: &str = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

pub(super) struct Sql {
    /// In SQLAlchemy's or JDBC's spelling.
    uri: String,
    base: PathBuf,
}

impl Sql {
    pub(super) fn new(settings: &Settings, base: &Path) -> Self {
        Self { uri: settings.uri.clone().unwrap_or_default(), base: base.into() }
    }

    /// The first column of the rows that a statement returns.
    async fn run(&self, statement: &str, values: &[&str]) -> Reply<Vec<String>> {
        let (scheme, rest) =
            self.uri.trim_start_matches("jdbc:").split_once(':').unwrap_or_default();
        match scheme.split('+').next() {
            Some("sqlite") => {
                let file = self.base.join(rest.strip_prefix("///").unwrap_or(rest));
                Ok(sqlite(&file, statement, values)
                    .map_err(|error| format!("{}: {error}", file.display()))?)
            }
            Some("postgresql" | "postgres") => {
                let done = tokio::time::timeout(PATIENCE, postgres(rest, statement, values)).await;
                Ok(done.map_err(|_| "PostgreSQL did not answer")?.map_err(describe)?)
            }
            _ => Err("the catalog's `uri` must start with sqlite: or postgresql:".into()),
        }
    }
}

#[async_trait]
impl Backend for Sql {
    async fn find(&self, name: &Name, _: Access) -> Reply<Option<Listed>> {
        let statement = format!("SELECT metadata_location FROM iceberg_tables WHERE {IS_NAMED}");
        let found = self.run(&statement, &[&name.catalog, &name.schema(), &name.table]).await?;
        Ok(found.first().map(|file| Listed::new(Format::Iceberg, file, &Json::Null)))
    }

    async fn remove(&self, name: &Name) -> Reply<()> {
        let statement = format!("DELETE FROM iceberg_tables WHERE {IS_NAMED}");
        self.run(&statement, &[&name.catalog, &name.schema(), &name.table]).await.map(drop)
    }

    async fn tables(&self, name: &Name) -> Reply<Vec<String>> {
        let statement = format!("SELECT table_name FROM iceberg_tables WHERE {IN_SCHEMA}");
        self.run(&statement, &[&name.catalog, &name.schema()]).await
    }

    async fn schemas(&self, name: &Name) -> Reply<Vec<String>> {
        let statement = "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1
            UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1";
        let all = self.run(statement, &[&name.catalog]).await?;
        Ok(all
            .iter()
            .filter_map(|namespace| Some(namespace.split('.').next()?.into()))
            .unique()
            .collect())
    }

    async fn create_schema(&self, name: &Name) -> Reply<()> {
        let statement = "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
            VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING";
        self.run(statement, &[&name.catalog, &name.schema()]).await.map(drop)
    }

    async fn drop_schema(&self, name: &Name) -> Reply<()> {
        if let Some(table) = self.tables(name).await?.first() {
            return Err(format!("it holds the table `{table}`").into());
        }
        let statement =
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2";
        self.run(statement, &[&name.catalog, &name.schema()]).await.map(drop)
    }

    async fn commit_iceberg(&self, name: &Name, commit: IcebergCommit<'_>) -> Reply<bool> {
        let (schema, file) = (name.schema(), commit.file.unwrap_or_default());
        let changed = match commit.base {
            Some((listed, _)) => {
                let statement = "UPDATE iceberg_tables SET metadata_location = $1, previous_metadata_location = $2
                    WHERE metadata_location = $2 AND catalog_name = $3 AND table_namespace = $4 AND table_name = $5
                    RETURNING table_name";
                self.run(statement, &[&file, &listed.location, &name.catalog, &schema, &name.table])
                    .await?
            }
            None => {
                self.create_schema(name).await?;
                let statement = "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)
                    VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING table_name";
                self.run(statement, &[&name.catalog, &schema, &name.table, &file]).await?
            }
        };
        Ok(!changed.is_empty())
    }
}

fn sqlite(file: &Path, statement: &str, values: &[&str]) -> rusqlite::Result<Vec<String>> {
    // A file that may only be read is opened so.
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    let mut statement = connection.prepare(statement)?;
    statement.query_map(rusqlite::params_from_iter(values), |row| row.get(0))?.collect()
}

async fn postgres(
    address: &str,
    statement: &str,
    values: &[&str],
) -> Result<Vec<String>, tokio_postgres::Error> {
    // A certificate is always checked in full, so the modes that ask for that mean no more than
    // `require`.
    let address = address
        .replace("sslmode=verify-full", "sslmode=require")
        .replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = format!("postgresql:{address}").parse()?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    let (client, connection) = config.connect(tls()).await?;
    tokio::spawn(connection);
    let values =
        values.iter().map(|value| (value as _, tokio_postgres::types::Type::VARCHAR)).collect_vec();
    client.query_typed(statement, &values).await?.iter().map(|row| row.try_get(0)).collect()
}

#[expect(
    deprecated,
    reason = "`ring` is the provider that the object stores use, and one is enough"
)]
fn tls() -> MakeRustlsConnect {
    // It fails only if there is a provider already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let trusting_none = || {
        ClientConfig::builder().with_root_certificates(RootCertStore::empty()).with_no_client_auth()
    };
    MakeRustlsConnect::with_native_certs()
        .map_or_else(|_| MakeRustlsConnect::new(trusting_none()), |(tls, _)| tls)
}

fn describe(error: tokio_postgres::Error) -> String {
    let reason = with_causes(&error);
    match reason.contains("certificate") {
        true => {
            format!(
                "{reason}; name its authority's certificate in SSL_CERT_FILE, or add ?sslmode=disable to `uri`"
            )
        }
        false => reason,
    }
}
