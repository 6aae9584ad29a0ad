//! AWS Glue's Data Catalog. A table's parameters say whether it is Delta or Iceberg.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::backend::{
    Access, Backend, DeltaTable, Format, IcebergCommit, Listed, Name, Refusal, Reply,
};
use super::columns;
use super::http::{Login, Service, texts, unless, web_address};
use super::settings::Settings;
use super::updates::with_id;

/// Of a table that was found, the fields that may be given back in an update.
const KEPT: [&str; 5] = ["Owner", "Retention", "Parameters", "StorageDescriptor", "Description"];

pub(super) struct Glue(Service);

impl Glue {
    pub(super) fn new(settings: &Settings) -> Self {
        Self(Service::new(
            settings,
            Login { oauth_path: &[], scope: "", signed_for: Some("glue".into()) },
        ))
    }

    async fn call(&self, operation: &str, mut request: Json) -> Reply<Json> {
        let named = ["AWS_ENDPOINT_URL_GLUE", "AWS_ENDPOINT_URL"]
            .iter()
            .find_map(|name| std::env::var(name).ok());
        let uri = match self.0.settings.uri.clone().or(named) {
            Some(uri) => uri,
            None => format!("https://glue.{}.amazonaws.com", self.0.region(None)?),
        };
        if let Some(id) = &self.0.settings.warehouse {
            request["CatalogId"] = json!(id);
        }
        let target = format!("AWSGlue.{operation}");
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &*target)];
        self.0.call(Method::POST, web_address("uri", Some(&uri))?, &headers, Some(request)).await
    }

    async fn names(&self, operation: &str, mut request: Json, field: &str) -> Reply<Vec<String>> {
        let mut names = Vec::new();
        loop {
            let page = self.call(operation, request.clone()).await?;
            names.extend(texts(&page[field], "Name"));
            match page["NextToken"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => request["NextToken"] = json!(token),
                None => return Ok(names),
            }
        }
    }

    /// Creates the table, or changes it if it is still the version that was `listed`.
    async fn put(&self, name: &Name, listed: Option<&Listed>, table: Json) -> Reply<bool> {
        let mut request = json!({ "DatabaseName": database(name), "TableInput": table });
        let done = match listed {
            Some(listed) => {
                // Without this, Glue keeps every version, and refuses the table's 100,001st.
                request["SkipArchive"] = json!(true);
                if let Some(version) = listed.answer.get("VersionId") {
                    request["VersionId"] = version.clone();
                }
                self.call("UpdateTable", request).await
            }
            None => match self.call("CreateTable", request.clone()).await {
                Err(refusal) if refusal.is_missing() => {
                    self.create_schema(name).await?;
                    self.call("CreateTable", request).await
                }
                created => created,
            },
        };
        Ok(unless(done, Refusal::is_conflict)?.is_some())
    }
}

fn database(name: &Name) -> String {
    name.schema().to_lowercase()
}

fn table_request(name: &Name) -> Json {
    json!({ "DatabaseName": database(name), "Name": name.table.to_lowercase() })
}

/// A table to put, with what others have noted on the one that is there.
fn table_input(
    name: &Name,
    listed: Option<&Listed>,
    location: &Json,
    columns: Vec<Json>,
    comment: Option<&str>,
) -> Json {
    let mut table = json!({ "Name": name.table.to_lowercase(), "TableType": "EXTERNAL_TABLE" });
    for (field, value) in KEPT.iter().filter_map(|field| Some((field, listed?.answer.get(field)?)))
    {
        table[field] = value.clone();
    }
    table["Description"] = json!(comment.unwrap_or_default());
    table["StorageDescriptor"]["Location"] = location.clone();
    table["StorageDescriptor"]["Columns"] = columns.into();
    table
}

#[async_trait]
impl Backend for Glue {
    async fn find(&self, name: &Name, _: Access) -> Reply<Option<Listed>> {
        let Some(answer) =
            unless(self.call("GetTable", table_request(name)).await, Refusal::is_missing)?
        else {
            return Ok(None);
        };
        let (table, storage) = (&answer["Table"], &answer["Table"]["StorageDescriptor"]);
        let says = |format: &str| {
            let keys = ["table_type", "spark.sql.sources.provider", "classification"];
            keys.iter().any(|key| {
                table["Parameters"][key]
                    .as_str()
                    .is_some_and(|own| own.eq_ignore_ascii_case(format))
            })
        };
        // Spark gives a Delta table a placeholder for its location, and the real one as a path.
        let folder =
            storage["SerdeInfo"]["Parameters"]["path"].as_str().or(storage["Location"].as_str());
        match (table["Parameters"]["metadata_location"].as_str(), folder) {
            (Some(file), _) if says("iceberg") => {
                Ok(Some(Listed::new(Format::Iceberg, file, table)))
            }
            (_, Some(folder)) if says("delta") => {
                Ok(Some(Listed::new(Format::Delta, folder, table)))
            }
            _ => Err("it is neither a Delta nor an Iceberg table".into()),
        }
    }

    async fn remove(&self, name: &Name) -> Reply<()> {
        unless(self.call("DeleteTable", table_request(name)).await, Refusal::is_missing).map(drop)
    }

    async fn tables(&self, name: &Name) -> Reply<Vec<String>> {
        let listed =
            self.names("GetTables", json!({ "DatabaseName": database(name) }), "TableList").await;
        Ok(unless(listed, Refusal::is_missing)?.unwrap_or_default())
    }

    async fn schemas(&self, _: &Name) -> Reply<Vec<String>> {
        self.names("GetDatabases", json!({}), "DatabaseList").await
    }

    async fn create_schema(&self, name: &Name) -> Reply<()> {
        let request = json!({ "DatabaseInput": { "Name": database(name) } });
        unless(self.call("CreateDatabase", request).await, Refusal::is_conflict).map(drop)
    }

    async fn drop_schema(&self, name: &Name) -> Reply<()> {
        // Glue would drop its tables too.
        if let Some(table) = self.tables(name).await?.first() {
            return Err(format!("it holds the table `{table}`").into());
        }
        unless(
            self.call("DeleteDatabase", json!({ "Name": database(name) })).await,
            Refusal::is_missing,
        )
        .map(drop)
    }

    async fn put_delta(
        &self,
        name: &Name,
        listed: Option<&Listed>,
        table: &DeltaTable,
    ) -> Reply<bool> {
        let (columns, comment) = (columns::for_glue(&table.schema), table.comment.as_deref());
        if let Some(Listed { answer: found, .. }) = listed
            && columns::agree(
                &found["StorageDescriptor"]["Columns"],
                &columns,
                &["Name", "Type", "Comment"],
            )
            && found["Description"].as_str().unwrap_or_default() == comment.unwrap_or_default()
        {
            return Ok(true);
        }
        let mut input = table_input(name, listed, &json!(table.location), columns, comment);
        // Athena goes by the first, and Spark and Trino by the others.
        input["Parameters"]["table_type"] = json!("delta");
        input["Parameters"]["spark.sql.sources.provider"] = json!("delta");
        input["StorageDescriptor"]["SerdeInfo"]["Parameters"]["path"] = json!(table.location);
        self.put(name, listed, input).await
    }

    async fn commit_iceberg(&self, name: &Name, commit: IcebergCommit<'_>) -> Reply<bool> {
        let (listed, next) = (commit.base.map(|(listed, _)| listed), commit.next);
        let schema = with_id(&next["schemas"], "schema-id", &next["current-schema-id"]);
        let columns = schema.map(columns::for_glue).unwrap_or_default();
        let mut input = table_input(
            name,
            listed,
            &next["location"],
            columns,
            next["properties"]["comment"].as_str(),
        );
        input["Parameters"]["table_type"] = json!("ICEBERG");
        input["Parameters"]["metadata_location"] = json!(commit.file);
        if let Some(listed) = listed {
            input["Parameters"]["previous_metadata_location"] = json!(listed.location);
        }
        self.put(name, listed, input).await
    }
}
