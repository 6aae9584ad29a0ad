//! What the warehouse holds, told from listings and logs. No rows are read.

use arrow::array::RecordBatch;
use atoll_ir::{Query, SqlError, TableName};
use atoll_lake::{HistoryEntry, Location};
use atoll_project::entry::Entry;
use atoll_project::{Folder, Warehouse};
use atoll_statements::{COMMENT, Object, Show, Target};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};

use super::Execution;
use super::place::Place;
use crate::failure::Result;
use crate::tables::OPENED_AT_ONCE;
use crate::{plan, records};

const COLUMNS: &str = "col_name STRING, data_type STRING";
const DETAIL: &str = "name STRING, type STRING, comment STRING, location STRING, link STRING, id STRING,
    version BIGINT, last_modified TIMESTAMP, num_rows BIGINT, num_files BIGINT, size_in_bytes BIGINT,
    partition_columns ARRAY<STRING>, clustering_columns ARRAY<STRING>, properties MAP<STRING, STRING>, query STRING";

impl Execution<'_> {
    pub(super) async fn show(&self, show: &Show) -> Result<RecordBatch> {
        match show {
            Show::Schemas(catalog) => {
                let names = Warehouse::of(self.project)
                    .schemas(catalog.as_ref().map(|catalog| &catalog.name))
                    .await?;
                records::batch(
                    "name STRING",
                    &names.iter().map(|name| json!({ "name": name })).collect_vec(),
                )
            }
            Show::Tables { schema, extended } => self.tables(schema.as_ref(), *extended).await,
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

    async fn tables(&self, schema: Option<&Target>, extended: bool) -> Result<RecordBatch> {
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
        let all: Vec<(TableName, Location)> =
            (self.project.listed_tables().clone().into_iter().chain(stored))
                .filter(|(name, _)| {
                    schema.is_none()
                        || TableName::new(&name.parts()[..name.parts().len() - 1]) == within
                })
                .unique_by(|(name, _)| name.clone())
                .sorted_by_key(|(name, _)| name.key())
                .collect();
        if !extended {
            let is_model = |name| self.project.definitions().contains_key(name);
            let rows = all
                .iter()
                .map(|(name, _)| json!({ "name": name.to_string(), "is_model": is_model(name) }));
            return records::batch("name STRING, is_model BOOLEAN", &rows.collect_vec());
        }
        let opening = all.into_iter().map(|(name, home)| async move {
            // One table that cannot be read, or is being dropped, does not hide the others.
            let unknown = Place::of(home.clone(), None, None);
            detail(&name, &Place::open(self.project, home).await.unwrap_or(unknown))
        });
        let rows: Vec<_> =
            stream::iter(opening.collect_vec()).buffered(OPENED_AT_ONCE).collect().await;
        records::batch(DETAIL, &rows)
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
            let in_view = || place.view()?.comments.get(&row["col_name"].as_str()?.to_lowercase());
            let comment =
                json!(field.and_then(|field| field.metadata().get(COMMENT)).or_else(in_view));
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
