//! Name resolution, against a SQLite file and against canned answers on a local port.

use std::path::Path;
use std::sync::{Arc, Mutex};

use atoll_lake::{Catalog, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::support::*;

/// Gives each answer in turn, with any `wait` in it as `Retry-After`. Returns the server's address, and the
/// requests as they come.
async fn serve(answers: Vec<(u16, Value)>) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (uri, requests) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let seen = requests.clone();
    tokio::spawn(async move {
        for (status, body) in answers {
            let (mut socket, _) = listener.accept().await.unwrap();
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(socket.read_u8().await.unwrap());
            }
            seen.lock().unwrap().push(String::from_utf8(request).unwrap());
            let wait = body["wait"]
                .as_u64()
                .map(|wait| format!("retry-after: {wait}\r\n"))
                .unwrap_or_default();
            let answer = format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{wait}\r\n{body}");
            socket.write_all(answer.as_bytes()).await.unwrap();
            socket.shutdown().await.unwrap();
            // Closing it with a body unread would reset it.
            socket.read_to_end(&mut Vec::new()).await.ok();
        }
        // A process knows a catalog by its address, so no other test may get this port.
        std::mem::forget(listener.into_std());
    });
    (uri, requests)
}

fn missing() -> (u16, Value) {
    (404, json!({"error_code": "TABLE_NOT_FOUND"}))
}

fn paths(requests: &Mutex<Vec<String>>) -> Vec<String> {
    requests
        .lock()
        .unwrap()
        .iter()
        .map(|request| request.split(' ').nth(1).unwrap().into())
        .collect()
}

async fn locate(settings: &Value, namespace: &[&str], table: &str) -> Result<Option<String>> {
    let catalog: Catalog = serde_json::from_value(settings.clone()).unwrap();
    let location = catalog.locate("prod", &names(namespace), table, Path::new("/project")).await?;
    Ok(location.map(|location| location.to_string()))
}

#[tokio::test]
async fn unity_gives_a_folder() {
    let (uri, requests) = serve(vec![
        (503, json!({})),
        (200, json!({"data_source_format": "DELTA", "storage_location": "file:///data/orders"})),
        missing(),
        (200, json!({"table_type": "VIEW"})),
        (401, json!({"message": "bad token atoll-lake"})),
    ])
    .await;
    // Cargo sets this variable to the crate's name.
    let settings =
        json!({"type": "unity", "uri": uri, "name": "main", "token_env": "CARGO_PKG_NAME"});
    assert_eq!(locate(&settings, &["sales"], "a/b?").await.unwrap().unwrap(), "/data/orders");
    let request = requests.lock().unwrap()[1].clone();
    assert!(
        request.starts_with("GET /api/2.1/unity-catalog/tables/main.sales.a%2Fb%3F "),
        "{request}"
    );
    assert!(request.contains("Bearer atoll-lake"));

    assert_eq!(locate(&settings, &["sales"], "t").await.unwrap(), None);
    assert!(
        locate(&settings, &["sales"], "t")
            .await
            .unwrap_err()
            .to_string()
            .contains("prod.sales.t: it is not a Delta")
    );
    let refusal = locate(&settings, &["sales"], "t").await.unwrap_err().to_string();
    assert!(refusal.contains("401") && !refusal.contains("atoll-lake"), "{refusal}");
}

#[tokio::test]
async fn a_rest_catalog_gives_a_metadata_file() {
    let (uri, requests) = serve(vec![
        (200, json!({"defaults": {"prefix": "no"}, "overrides": {"prefix": "catalogs/a%20b%7Cc"}})),
        (200, json!({"metadata-location": "file:/data/t/metadata/00003-x.metadata.json"})),
    ])
    .await;
    let settings = json!({"type": "rest", "uri": format!("{uri}/iceberg/"), "warehouse": "w 1"});
    assert_eq!(
        locate(&settings, &["x", "y"], "t").await.unwrap().unwrap(),
        "/data/t/metadata/00003-x.metadata.json"
    );
    let requests = requests.lock().unwrap();
    assert!(requests[0].starts_with("GET /iceberg/v1/config?warehouse=w+1 "));
    assert!(
        requests[1].starts_with("GET /iceberg/v1/catalogs/a%20b%7Cc/namespaces/x%1Fy/tables/t ")
    );
}

#[tokio::test]
async fn a_rest_catalog_is_logged_in_to_and_asked_for_its_settings_once() {
    let table = || (200, json!({"metadata-location": "file:/t/v1.metadata.json"}));
    let token = |token| (200, json!({"access_token": token, "expires_in": 3600}));
    let (moved, later) = serve(vec![table(), table(), (401, json!({})), table()]).await;
    let (uri, first) =
        serve(vec![token("one"), (200, json!({"overrides": {"uri": moved}})), token("two")]).await;
    // Cargo sets this variable, and there is a colon in it.
    let settings = json!({"type": "rest", "uri": uri, "credential_env": "CARGO_PKG_DESCRIPTION"});
    for name in ["a", "b", "c"] {
        assert!(locate(&settings, &["x"], name).await.unwrap().is_some());
    }
    assert_eq!(paths(&first), ["/v1/oauth/tokens", "/v1/config", "/v1/oauth/tokens"]);
    assert_eq!(
        paths(&later),
        ["a", "b", "c", "c"].map(|name| format!("/v1/namespaces/x/tables/{name}"))
    );
    assert!(later.lock().unwrap()[3].contains("Bearer two"));
}

#[tokio::test]
async fn a_refused_login_says_why_without_its_secret() {
    let secret = env!("CARGO_PKG_DESCRIPTION").split_once(':').unwrap().1;
    let refusal =
        json!({"error": "invalid_client", "error_description": format!("{secret} has expired")});
    let (uri, _) = serve(vec![(400, refusal)]).await;
    let settings = json!({"type": "rest", "uri": uri, "credential_env": "CARGO_PKG_DESCRIPTION"});
    let said = locate(&settings, &["x"], "t").await.unwrap_err().to_string();
    assert!(said.contains("… has expired") && !said.contains(secret), "{said}");
}

#[tokio::test]
async fn a_server_that_asks_for_a_long_wait_is_not_asked_again() {
    let (uri, requests) =
        serve(vec![(429, json!({"wait": 0})), (503, json!({"wait": 600})), missing()]).await;
    let said =
        locate(&json!({"type": "unity", "uri": uri}), &["x"], "t").await.unwrap_err().to_string();
    assert!(said.contains("503") && paths(&requests).len() == 2, "{said}");
}

#[tokio::test]
async fn a_sql_catalog_gives_a_metadata_file() {
    let (folder, _) = on_disk();
    let file = folder.path().join("catalog.db");
    let setup = "CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location);
                 INSERT INTO iceberg_tables VALUES ('prod', 'x.y', 't', 'file:///data/v1.metadata.json')";
    rusqlite::Connection::open(&file).unwrap().execute_batch(setup).unwrap();
    for scheme in ["sqlite:///", "jdbc:sqlite:"] {
        let settings = json!({"type": "sql", "uri": format!("{scheme}{}", file.display())});
        assert_eq!(
            locate(&settings, &["x", "y"], "t").await.unwrap().unwrap(),
            "/data/v1.metadata.json"
        );
        assert_eq!(locate(&settings, &["x", "y"], "' OR '1'='1").await.unwrap(), None);
    }
    let missing = locate(&json!({"type": "sql", "uri": "sqlite:///no.db"}), &["x"], "t").await;
    assert!(missing.unwrap_err().to_string().contains("/project/no.db"));
}

#[tokio::test]
async fn a_table_from_a_catalog_is_looked_up_there_again() {
    let (_folder, location) = on_disk();
    create(&location, &[(1, 1)], &[]).await;
    let found = json!({"data_source_format": "DELTA", "storage_location": location.to_string()});
    let (uri, _) = serve(vec![(200, found), missing()]).await;
    let catalog: Catalog = serde_json::from_value(json!({"type": "unity", "uri": uri})).unwrap();
    let table =
        catalog.open("prod", &names(&["sales"]), "t", Path::new("/")).await.unwrap().unwrap();
    assert_eq!(rows(&table.files()).await, [(1, 1)]);
    assert!(table.latest().await.unwrap().is_none());
}
