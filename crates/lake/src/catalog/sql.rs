//! Iceberg's catalog in a database: one row a table, in `iceberg_tables`.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Request;

const QUERY: &str = "SELECT metadata_location FROM iceberg_tables \
                     WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
const PATIENCE: Duration = Duration::from_secs(30);

/// Understands both SQLAlchemy's and JDBC's spelling of `uri`.
pub(super) async fn metadata_location(
    uri: &str,
    base: &Path,
    request: &Request<'_>,
) -> Result<Option<String>, String> {
    let namespace = request.namespace.join(".");
    let key = [request.catalog, &namespace, request.table];
    let (scheme, rest) = uri.trim_start_matches("jdbc:").split_once(':').unwrap_or_default();
    match scheme.split('+').next() {
        Some("sqlite") => {
            let file = base.join(rest.strip_prefix("///").unwrap_or(rest));
            sqlite(&file, key).map_err(|error| format!("{}: {error}", file.display()))
        }
        Some("postgresql" | "postgres") => {
            match tokio::time::timeout(PATIENCE, postgres(rest, key)).await {
                Ok(found) => found.map_err(describe),
                Err(_) => Err("PostgreSQL did not answer".into()),
            }
        }
        _ => Err("the catalog's `uri` must start with sqlite: or postgresql:".to_owned()),
    }
}

fn sqlite(file: &Path, key: [&str; 3]) -> rusqlite::Result<Option<String>> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?
        .query_row(QUERY, key, |row| row.get(0))
        .optional()
}

async fn postgres(address: &str, key: [&str; 3]) -> Result<Option<String>, tokio_postgres::Error> {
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
    let row = client.query_opt(QUERY, &[&key[0], &key[1], &key[2]]).await?;
    row.map_or(Ok(None), |row| row.try_get(0))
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
    let reason =
        std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).join(": ");
    match reason.contains("certificate") {
        true => {
            format!(
                "{reason}; name its authority's certificate in SSL_CERT_FILE, or add ?sslmode=disable to `uri`"
            )
        }
        false => reason,
    }
}
