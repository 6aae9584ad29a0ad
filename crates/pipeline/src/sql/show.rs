//! What the warehouse holds, told from listings and logs. No rows are read.

use arrow::array::RecordBatch;
use atoll_ir::{Query, SqlError, TableName};
use atoll_lake::{HistoryEntry, Location};
use atoll_project::entry::Entry;
use atoll_project::{Folder, Warehouse};
use atoll_statements::{COMMENT, Object, Show, TableList, Target};
use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use super::Execution;
use super::place::Place;
use crate::failure::Result;
use crate::{plan, records};

const COLUMNS: &str = "col_name STRING, data_type STRING";
const INFORMATION: &str =
    "database STRING, tableName STRING, isTemporary BOOLEAN, information STRING";
const DETAIL: &str = "name STRING, type STRING, comment STRING, location STRING, link STRING, id STRING,
    version BIGINT, last_modified TIMESTAMP, num_rows BIGINT, num_files BIGINT, size_in_bytes BIGINT,
    partition_columns ARRAY<STRING>, clustering_columns ARRAY<STRING>, properties MAP<STRING, STRING>, query STRING";

impl Execution<'_> {
    pub(super) async fn show(&self, show: &Show) -> Result<RecordBatch> {
        match show {
            Show::Schemas { catalog, like } => {
                let catalog = catalog.as_ref().map(|catalog| &catalog.name);
                let (mut names, is_wanted) =
                    (Warehouse::of(self.project).schemas(catalog).await?, matcher(like)?);
                if let Some(entry) = catalog.and_then(|name| self.project.schema_entry(name)) {
                    names.extend(entry.schemas().await?);
                    names =
                        names.into_iter().unique_by(|name| name.to_lowercase()).sorted().collect();
                }
                names.retain(|name| is_wanted(name));
                records::batch(
                    "name STRING",
                    &names.iter().map(|name| json!({ "name": name })).collect_vec(),
                )
            }
            Show::Tables { schema, like, form } => self.tables(schema.as_ref(), like, *form).await,
            Show::Properties(target) => {
                let detail = detail(&target.name, &self.found(target).await?);
                let properties = detail["properties"].as_object().into_iter().flatten();
                let rows = properties.map(|(key, value)| json!({ "key": key, "value": value }));
                records::batch("key STRING, value STRING", &rows.collect_vec())
            }
            Show::Columns { target, extended } => self.columns(target, *extended).await,
            Show::Query(query) => {
                records::batch(COLUMNS, &self.described(&self.bind(query).await?.0))
            }
            Show::Detail(target) => {
                let place = self.found(target).await?;
                records::batch(DETAIL, &[detail(&target.name, &place)])
            }
            Show::History(target, limit) => {
                let row = |HistoryEntry { version, timestamp, operation, parameters }| {
                    let mut row = json!({ "version": version, "timestamp": timestamp, "operation": operation });
                    row["operationParameters"] = json!(parameters);
                    row
                };
                let history = self.existing(target).await?.history().await?;
                records::batch(
                    "version BIGINT, timestamp TIMESTAMP, operation STRING, operationParameters MAP<STRING, STRING>",
                    &history.into_iter().take(limit.unwrap_or(usize::MAX)).map(row).collect_vec(),
                )
            }
            // Each file's statistics are written with it, and plans are made from those, so there
            // are none to gather.
            Show::Statistics(target, columns) => {
                let table = self.existing(target).await?;
                let known = columns
                    .iter()
                    .try_for_each(|name| plan::require_field(&table.schema(), name).map(drop));
                known.map_err(|error| self.problem(target, error))?;
                let place = Place::of(table.location().clone(), None, Some(table));
                let sizes = "num_rows BIGINT, num_files BIGINT, size_in_bytes BIGINT";
                records::batch(sizes, &[detail(&target.name, &place)])
            }
        }
    }

    async fn tables(
        &self,
        schema: Option<&Target>,
        like: &Option<String>,
        form: TableList,
    ) -> Result<RecordBatch> {
        let is_wanted = matcher(like)?;
        let warehouse = Warehouse::of(self.project);
        let within = match schema {
            Some(schema) => {
                warehouse
                    .schema(&schema.name)
                    .await
                    .map_err(|error| self.problem(schema, error))?
                    .name
            }
            None => TableName::new::<String>([]),
        };
        let stored = warehouse
            .tables_in(within.parts())
            .await?
            .into_iter()
            .map(|table| (table.name, table.location));
        // Those of other tools are only named, so each stands with a folder that holds nothing.
        let mut others = Vec::new();
        if let Some(entry) = self.project.schema_entry(&within).filter(|_| within.parts().len() > 1)
        {
            for own in entry.tables().await? {
                let name = TableName::new(within.parts().iter().chain([&own]));
                others.extend(warehouse.find(&name).await.map(|folder| (name, folder.location)));
            }
        }
        let all: Vec<(TableName, Location)> =
            (self.project.listed_tables().clone().into_iter().chain(stored).chain(others))
                .filter(|(name, _)| {
                    schema.is_none()
                        || TableName::new(&name.parts()[..name.parts().len() - 1]) == within
                })
                .filter(|(name, _)| name.parts().last().is_some_and(|own| is_wanted(own)))
                .unique_by(|(name, _)| name.clone())
                .sorted_by_key(|(name, _)| name.key())
                .collect();
        if form == TableList::Names {
            let is_model = |name| self.project.definitions().contains_key(name);
            let rows = all
                .iter()
                .map(|(name, _)| json!({ "name": name.to_string(), "is_model": is_model(name) }));
            return records::batch("name STRING, is_model BOOLEAN", &rows.collect_vec());
        }
        let places = Place::open_all(self.project, all).await;
        let rows =
            places.iter().filter(|(_, place)| form != TableList::Views || place.view().is_some());
        match form {
            TableList::Information => {
                records::batch(INFORMATION, &rows.map(information).collect_vec())
            }
            TableList::Views => records::batch(
                "name STRING",
                &rows.map(|(name, place)| detail(name, place)).collect_vec(),
            ),
            _ => {
                records::batch(DETAIL, &rows.map(|(name, place)| detail(name, place)).collect_vec())
            }
        }
    }

    async fn columns(&self, target: &Target, extended: bool) -> Result<RecordBatch> {
        let mut rows = self.described(&self.bind(&target.all_rows()).await?.0);
        if !extended {
            return records::batch(COLUMNS, &rows);
        }
        let place = self.found(target).await?;
        let declared = place.table.as_ref().map(|table| table.declared_schema());
        for (position, row) in rows.iter_mut().enumerate() {
            let field = declared.as_ref().and_then(|schema| schema.fields().get(position));
            let comment =
                json!(place.comment_on(row["col_name"].as_str().unwrap_or_default(), field));
            (row["nullable"], row["comment"]) =
                (json!(field.is_none_or(|field| field.is_nullable())), comment);
        }
        records::batch(&format!("{COLUMNS}, nullable BOOLEAN, comment STRING"), &rows)
    }

    fn described(&self, query: &Query) -> Vec<Value> {
        let type_name = |field| atoll_scalar::column_type_name(&field, self.project.dialect());
        query.outputs.iter().map(|(name, column)| json!({ "col_name": name, "data_type": type_name(column.field(name)) })).collect()
    }

    /// What a name stands for, wherever that lies and whoever may change it.
    async fn found(&self, target: &Target) -> Result<Place> {
        let table = self.look_up(target).await?;
        if table.is_none() && self.project.definitions().contains_key(&target.name) {
            return Err(self
                .problem(target, SqlError::new(format!("`{}` is a temporary view", target.name))));
        }
        let (home, entry) = match Warehouse::of(self.project).find(&target.name).await {
            Ok(Folder { location, .. })
                if table.as_ref().is_none_or(|table| *table.location() != location) =>
            {
                (location.clone(), Entry::read(&location).await?)
            }
            _ => (self.project.warehouse().clone(), None),
        };
        Ok(Place::of(home, entry, table))
    }
}

/// Spark's patterns: `*` is any text, `|` parts alternatives, and the rest is a regular expression.
fn matcher(like: &Option<String>) -> Result<impl Fn(&str) -> bool + use<>> {
    let pattern = like.as_deref().unwrap_or("*");
    let regex = Regex::new(&format!("(?i)^(?:{})$", pattern.trim().replace('*', ".*")))
        .map_err(|_| SqlError::new(format!("'{pattern}' is not a pattern of names")))?;
    Ok(move |name: &str| regex.is_match(name))
}

fn information((name, place): &(TableName, Place)) -> Value {
    let (own, schema) = name.parts().split_last().unzip();
    let information = format!("Type: {}\nLocation: {}\n", place.table_type(), place.home);
    json!({ "database": schema.map(|parts| parts.join(".")), "tableName": own, "isTemporary": false, "information": information })
}

fn detail(name: &TableName, place: &Place) -> Value {
    let mut row = match (&place.table, place.view()) {
        (Some(table), _) => {
            let (files, layout) = (table.files(), table.layout());
            json!({
                "location": table.location().to_string(),
                "id": table.id(),
                "version": table.version(),
                "last_modified": table.committed_at(),
                "num_rows": files.rows(),
                "num_files": files.len(),
                "size_in_bytes": files.bytes(),
                "partition_columns": layout.partition_by,
                "clustering_columns": layout.cluster_by,
                "properties": table.properties(),
            })
        }
        (None, Some(view)) => json!({ "properties": view.properties, "query": view.query }),
        (None, None) => json!({}),
    };
    if let Some(Entry::Link(path)) = &place.entry {
        row["link"] = json!(path);
    }
    row["comment"] = row["properties"][COMMENT].clone();
    (row["name"], row["type"]) =
        (json!(name.to_string()), json!(place.object().unwrap_or(Object::Table).keywords()));
    row
}
