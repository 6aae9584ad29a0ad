//! Iceberg's catalog in a database: one row a table, in `iceberg_tables`.

use std::path::Path;
use std::process::Stdio;

use percent_encoding::percent_decode_str;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use url::Url;

use super::Request;

/// Understands both SQLAlchemy's and JDBC's spelling of `uri`.
pub(super) async fn metadata_location(uri: &str, base: &Path, request: &Request<'_>) -> Result<Option<String>, String> {
    let namespace = request.namespace.join(".");
    let key = [request.catalog, &namespace, request.table];
    let (scheme, rest) = uri.trim_start_matches("jdbc:").split_once(':').unwrap_or_default();
    match scheme.split('+').next() {
        Some("sqlite") => {
            let file = base.join(rest.strip_prefix("///").unwrap_or(rest));
            sqlite(&file, key).map_err(|error| format!("{}: {error}", file.display()))
        }
        Some("postgresql" | "postgres") => postgres(rest, key).await,
        _ => Err("the catalog's `uri` must start with sqlite: or postgresql:".to_owned()),
    }
}

fn sqlite(file: &Path, key: [&str; 3]) -> rusqlite::Result<Option<String>> {
    let query = "SELECT metadata_location FROM iceberg_tables \
                 WHERE catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3";
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?
        .query_row(query, key, |row| row.get(0))
        .optional()
}

/// Asks through `psql`, so that every way in which libpq finds credentials and certificates works here too.
async fn postgres(address: &str, [catalog, namespace, table]: [&str; 3]) -> Result<Option<String>, String> {
    let query = "SELECT metadata_location FROM iceberg_tables \
                 WHERE catalog_name = :'catalog' AND table_namespace = :'namespace' AND table_name = :'table';";
    let mut url =
        Url::parse(&format!("postgresql:{address}")).map_err(|error| format!("the catalog's `uri`: {error}"))?;
    let mut command = Command::new("psql");
    // Other users can read a command's arguments, but not its environment.
    let (passwords, settings): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(name, _)| name == "password");
    let password = url.password().map(|password| percent_decode_str(password).decode_utf8_lossy().into_owned());
    command.envs(password.or(passwords.into_iter().next().map(|(_, value)| value)).map(|value| ("PGPASSWORD", value)));
    let _ = url.set_password(None);
    url.set_query(None);
    if !settings.is_empty() {
        url.query_pairs_mut().extend_pairs(settings);
    }
    command.args(["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]);
    command.args([
        format!("--set=catalog={catalog}"),
        format!("--set=namespace={namespace}"),
        format!("--set=table={table}"),
    ]);
    command.arg(format!("--dbname={url}")).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let cannot_run = |error| format!("a PostgreSQL catalog needs the `psql` program: {error}");
    let mut child = command.kill_on_drop(true).spawn().map_err(cannot_run)?;
    if let Some(mut input) = child.stdin.take() {
        // If it has already given up, its own message says why.
        let _ = input.write_all(query.as_bytes()).await;
    }
    let output = child.wait_with_output().await.map_err(cannot_run)?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    }
    Ok(String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned))
}
