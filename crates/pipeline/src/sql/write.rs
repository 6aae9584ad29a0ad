//! Statements that make, fill or drop a table. Each is one commit, and none may touch a model's table.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use atoll_engine::{Kind, Ledger};
use atoll_ir::{Query, SqlError, TableName};
use atoll_lake::{Definition, Location, Snapshot, Transaction};
use itertools::Itertools;
use serde_json::json;
use sqlparser::ast::{self, Ident};

use super::Session;
use crate::events::EVENT_LOG;
use crate::failure::{Failure, Result};
use crate::load::{self, Intake, Loader, Spec, schema};
use crate::runner::Supplies;
use crate::statement::{Change, Clauses, ColumnSpec, FeedKind, Target};
use crate::tables::Tables;
use crate::warehouse::Warehouse;
use crate::{plan, records};

/// What a statement did.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) inserted: u64,
    pub(super) updated: u64,
    pub(super) deleted: u64,
}

impl Session<'_> {
    pub(super) async fn change(&self, target: &Target, change: &Change) -> Result<RecordBatch> {
        let (location, current) = self.writable(target).await?;
        let Counts { inserted, updated, deleted } = match (change, current) {
            (Change::Create { if_not_exists: true, .. }, Some(_)) | (Change::Drop { if_exists: true }, None) => {
                Counts::default()
            }
            (Change::Create { replace: false, .. }, Some(_)) => {
                let error = SqlError::new(format!("the table `{}` exists", target.name));
                return Err(self.problem(target, error.with_help("CREATE OR REPLACE TABLE replaces it")));
            }
            (Change::Create { table, query, .. }, current) => {
                self.create(target, &location, current, table, query.as_deref()).await?
            }
            (_, None) => {
                return Err(self.existing(target).await.err().unwrap_or_else(|| atoll_engine::Error::Raced.into()));
            }
            (Change::Drop { .. }, Some(_)) if self.project.listed_tables().contains_key(&target.name) => {
                let error =
                    SqlError::new(format!("`{}` lies outside the warehouse, so Atoll does not drop it", target.name));
                return Err(self.problem(target, error));
            }
            (Change::Drop { .. }, Some(table)) => {
                location.remove_all().await?;
                Counts { deleted: table.files().rows(), ..Counts::default() }
            }
            (Change::Insert { query, columns, by_name, overwrite }, Some(table)) => {
                let (query, tables, supplies) = self.bind(query).await?;
                let query =
                    fit(query, &table.schema(), columns, *by_name).map_err(|error| self.problem(target, error))?;
                let mut transaction = Transaction::update(&table)?;
                if *overwrite {
                    transaction.delete_all();
                }
                let inserted = self.fill(&mut transaction, &query, &tables, &supplies).await?;
                commit(transaction, "WRITE", [("mode", if *overwrite { "Overwrite" } else { "Append" })]).await?;
                Counts { inserted, deleted: if *overwrite { table.files().rows() } else { 0 }, updated: 0 }
            }
            (Change::Edit(edit), Some(table)) => self.edit(target, &table, edit).await?,
            (Change::Merge(merge), Some(table)) => self.merge(target, &table, merge).await?,
            (Change::Copy { query, merge_schema, force }, Some(table)) => {
                self.copy(target, table, query, *merge_schema, *force).await?
            }
        };
        let row = json!({
            "num_affected_rows": inserted + updated + deleted,
            "num_inserted_rows": inserted,
            "num_updated_rows": updated,
            "num_deleted_rows": deleted,
        });
        records::batch(
            "num_affected_rows BIGINT, num_inserted_rows BIGINT, num_updated_rows BIGINT, num_deleted_rows BIGINT",
            &[row],
        )
    }

    /// Where a table is or would be, and the table, provided that it is not one that Atoll maintains.
    async fn writable(&self, target: &Target) -> Result<(Location, Option<Snapshot>)> {
        let name = &target.name;
        let refuse = |what: &str, help: &str| {
            Err(self.problem(
                target,
                SqlError::new(format!("`{name}` is {what}, and is not changed by hand")).with_help(help),
            ))
        };
        if *name == TableName::dotted(EVENT_LOG) {
            return refuse("the event log", "set event_log = false in atoll.toml to stop it growing");
        }
        if let Some(definition) = self.project.definitions().get(name) {
            return refuse("a model", &format!("change its sources or {}, and refresh", definition.file.path));
        }
        if matches!(name.parts(), [first, _, _, ..] if self.project.catalog_named(first).is_some()) {
            return refuse(
                "in a catalog that Atoll only reads",
                "give its location a name under [tables] in atoll.toml",
            );
        }
        let location = match self.project.listed_tables().get(name) {
            Some(location) => location.clone(),
            None => Warehouse::of(self.project).home(name).await.map_err(|error| self.problem(target, error))?,
        };
        match Snapshot::open(&location).await? {
            Some(table) if Kind::of(&table).is_some() => {
                refuse("the table of a model", "`atoll prune` drops those of removed models")
            }
            table => Ok((location, table)),
        }
    }

    async fn create(
        &self,
        target: &Target,
        location: &Location,
        current: Option<Snapshot>,
        table: &Clauses,
        query: Option<&ast::Query>,
    ) -> Result<Counts> {
        let placed = |error| self.problem(target, error);
        let source = match query {
            Some(query) => {
                let (query, tables, supplies) = self.bind(query).await?;
                Some((plan::declare(query, &table.columns).map_err(placed)?, tables, supplies))
            }
            None => None,
        };
        let typed = |column: &ColumnSpec| {
            let untyped =
                || SqlError::new(format!("the column `{}` needs a type", column.name.value)).at(column.name.span);
            Ok(Field::new(&column.name.value, column.data_type.clone().ok_or_else(untyped)?, true))
        };
        let fields: Vec<Field> = match &source {
            Some((query, ..)) => {
                plan::schema(query).map_err(placed)?.fields().iter().map(|field| Field::clone(field)).collect()
            }
            None => table.columns.iter().map(typed).collect::<Result<_, SqlError>>().map_err(placed)?,
        };
        let is_required = |position| table.columns.get(position).is_some_and(|column: &ColumnSpec| column.not_null);
        let fields =
            fields.into_iter().enumerate().map(|(position, field)| field.with_nullable(!is_required(position)));
        let schema = Schema::new(fields.collect::<Fields>());
        let (layout, properties) = (plan::layout(table, &schema).map_err(placed)?, table.properties.clone());
        let mut transaction =
            Transaction::replace(location, current.as_ref(), Definition { schema: schema.into(), layout, properties })?;
        let inserted = match &source {
            Some((query, tables, supplies)) => self.fill(&mut transaction, query, tables, supplies).await?,
            None => 0,
        };
        commit(transaction, if current.is_some() { "CREATE OR REPLACE TABLE" } else { "CREATE TABLE" }, []).await?;
        Ok(Counts { inserted, deleted: current.map_or(0, |table| table.files().rows()), updated: 0 })
    }

    pub(super) async fn fill(
        &self,
        into: &mut Transaction,
        query: &Query,
        tables: &Tables,
        supplies: &Supplies,
    ) -> Result<u64> {
        let streams = self.runner.rows(query, &tables.inputs(self.runner.options.now), supplies).await?;
        Ok(into.write(streams).await?)
    }

    async fn copy(
        &self,
        target: &Target,
        table: Snapshot,
        query: &ast::Query,
        merge_schema: bool,
        force: bool,
    ) -> Result<Counts> {
        let mut feeds = self.feeds.to_vec();
        if let [crate::statement::Feed { kind: FeedKind::Files(files), .. }] = &mut feeds[..]
            && files.is_read_whole
        {
            // Files that go straight into the table are read as its types, so that nothing is lost to inference.
            files.options.schema.get_or_insert_with(|| table.schema().fields().clone());
            files.options.set("schemaEvolutionMode", "addNewColumns");
        }
        let reads = self.project.reads_of(query, &feeds);
        let tables = Tables::open_now(self.project, reads.tables.iter().cloned().collect()).await;
        let specs = [Spec { name: "copy".into(), once: false, query, reads, file: self.file, span: target.span }];
        let (layout, location) = (table.layout(), table.location().clone());
        let shape = |intakes: &[Intake], stored: Option<SchemaRef>| {
            let (stored, result) = (stored.unwrap_or_else(|| Schema::empty().into()), &intakes[0].query);
            let is_new =
                |(name, _): &(String, _)| stored.fields().iter().all(|field| !plan::same_name(field.name(), name));
            let added = plan::select(result, plan::values(result).filter(is_new));
            if let Some((name, _)) = added.outputs.first().filter(|_| !merge_schema) {
                let error = SqlError::new(format!("the table has no column `{name}`"));
                return Err(specs[0].problem(error.with_help("COPY_OPTIONS ('mergeSchema' = 'true') adds it")));
            }
            let schema = schema::grow(&stored, stored.fields().len(), &added)?;
            let queries = vec![schema::align(result, &schema).map_err(|error| specs[0].problem(error))?];
            let definition = Definition { schema, layout: layout.clone(), properties: BTreeMap::new() };
            Ok(load::Target { definition, queries, expectations: &[], admit: None })
        };
        let mut loader = Loader::open(self.runner, &tables, location, Ledger::Copy, Some(table), false).await?;
        loader.retakes = force;
        let loaded = loader.load(&specs, &shape).await?;
        loaded.warnings.iter().for_each(|warning| self.runner.options.observer.warned(warning));
        Ok(Counts { inserted: loaded.rows_inserted, ..Counts::default() })
    }
}

/// The rows of an INSERT as the table's columns.
fn fit(query: Query, table: &Schema, columns: &[Ident], by_name: bool) -> Result<Query, SqlError> {
    let all = || table.fields().iter().map(|field| field.name().clone()).collect_vec();
    let names = match columns {
        _ if by_name => query.outputs.iter().map(|(name, _)| name.clone()).collect(),
        [] => all(),
        _ => columns.iter().map(|name| plan::require_field(table, name).map(|_| name.value.clone())).try_collect()?,
    };
    if names.len() != query.outputs.len() {
        let error = SqlError::new(format!("{} columns are given {} values", names.len(), query.outputs.len()));
        return Err(error.with_help(format!("the columns are {}", names.join(", "))));
    }
    let query = query.renamed(&names)?;
    plan::schema(&query)?;
    plan::assign(&query, table.fields(), plan::cast)
}

pub(super) async fn commit<const N: usize>(
    transaction: Transaction,
    operation: &str,
    parameters: [(&str, &str); N],
) -> Result<(), Failure> {
    let table =
        transaction.commit(operation, parameters.map(|(name, value)| (name.into(), value.into())).into()).await?;
    if let Err(error) = table.checkpoint().await {
        tracing::warn!(%error, "no checkpoint was written");
    }
    Ok(())
}
