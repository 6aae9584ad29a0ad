//! Statements that change a table's rows. Each is one commit, and none may touch a table that Atoll
//! maintains.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use atoll_engine::StreamCheckpoint;
use atoll_ir::{Dialect, Query, Scalar, SqlError};
use atoll_lake::{Definition, Snapshot, Transaction};
use atoll_scalar::type_name;
use atoll_statements::{Change, FeedKind, Insert, Target};
use itertools::Itertools;
use serde_json::json;
use sqlparser::ast;

use super::{Execution, rules};
use crate::failure::{Failure, Result};
use crate::fields::{Matching, cast};
use crate::load::{self, Intake, Loader, Spec, Start, schema};
use crate::runner::ScanInputs;
use crate::tables::Tables;
use crate::{plan, records};

/// What a statement did.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) inserted: u64,
    pub(super) updated: u64,
    pub(super) deleted: u64,
}

impl Counts {
    pub(super) fn batch(self) -> Result<RecordBatch> {
        let Self { inserted, updated, deleted } = self;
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
}

impl Execution<'_> {
    pub(super) async fn change(&self, target: &Target, change: &Change) -> Result<Counts> {
        let table = self.writable(target).await?;
        match change {
            Change::Insert(insert) if insert.replaces.is_some() => {
                self.replace_where(target, &table, insert).await
            }
            Change::Insert(insert) => self.insert(target, &table, insert).await,
            Change::Edit(edit) => self.edit(target, &table, edit).await,
            Change::Merge(merge) => self.merge(target, &table, merge).await,
            Change::Copy { query, merge_schema, force } => {
                self.copy(target, table, query, *merge_schema, *force).await
            }
        }
    }

    async fn insert(&self, target: &Target, table: &Snapshot, insert: &Insert) -> Result<Counts> {
        let (query, tables, scan_inputs) = self.bind(&insert.query).await?;
        let query = fit(query, table, insert).map_err(|error| self.problem(target, error))?;
        let (mut transaction, mut counts) = (Transaction::edit(table)?, Counts::default());
        if insert.overwrite {
            transaction.delete_all();
            counts.deleted = table.files().rows();
        }
        counts.inserted = self.fill(&mut transaction, &query, &tables, &scan_inputs).await?;
        if insert.overwrite || counts.inserted > 0 {
            commit(
                transaction,
                "WRITE",
                [("mode", if insert.overwrite { "Overwrite" } else { "Append" })],
            )
            .await?;
        }
        Ok(counts)
    }

    pub(super) async fn fill(
        &self,
        into: &mut Transaction,
        query: &Query,
        tables: &Tables,
        scan_inputs: &ScanInputs,
    ) -> Result<u64> {
        let streams =
            self.runner.rows(query, &tables.inputs(self.runner.options.now), scan_inputs).await?;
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
        if let [atoll_statements::Feed { kind: FeedKind::Files(files), .. }] = &mut feeds[..]
            && files.is_read_whole
        {
            // Files that go straight into the table are read as its types, so that nothing is lost
            // to inference.
            files.options.schema.get_or_insert_with(|| table.schema().fields().clone());
            files.options.set("schemaEvolutionMode", "addNewColumns");
        }
        let tables = Tables::open_now(
            self.project,
            self.project.reads_of(query, &feeds).tables.into_iter().collect(),
        )
        .await;
        let reads = tables.project().reads_of(query, &feeds);
        let specs = [Spec {
            name: "copy".into(),
            once: false,
            query,
            reads,
            snapshots: None,
            file: self.file,
            span: target.span,
        }];
        let layout = table.layout();
        let shape = |intakes: &[Intake], stored: Option<SchemaRef>| {
            let (stored, result) =
                (stored.unwrap_or_else(|| Schema::empty().into()), &intakes[0].query);
            let schema =
                merged(&stored, result, merge_schema).map_err(|error| specs[0].problem(error))?;
            let queries =
                vec![schema::align(result, &schema).map_err(|error| specs[0].problem(error))?];
            let definition =
                Definition { schema, layout: layout.clone(), properties: BTreeMap::new() };
            Ok(load::Target {
                definition,
                queries,
                identities: Vec::new(),
                expectations: &[],
                admit: None,
            })
        };
        let start = if force { Start::Retake } else { Start::Resume };
        let mut loader =
            Loader::open(self.runner, &tables, table.into(), StreamCheckpoint::Copy, start).await?;
        let loaded = loader.load(&specs, &shape).await?;
        loaded.warnings.iter().for_each(|warning| self.runner.options.observer.warned(warning));
        Ok(Counts { inserted: loaded.rows_inserted, ..Counts::default() })
    }
}

/// A table's columns, with the columns and nested fields that only the result of a `COPY INTO` has,
/// if they may be added.
fn merged(table: &Schema, result: &Query, may_add: bool) -> Result<SchemaRef, SqlError> {
    let mut fields = table.fields().to_vec();
    for new in plan::schema(result)?.fields() {
        let (name, known) = (
            new.name(),
            fields.iter_mut().find(|field| atoll_statements::same_name(field.name(), new.name())),
        );
        let lack = match known {
            Some(field)
                if Matching::Names
                    .cast(Scalar::null(new.data_type()), field.data_type())
                    .is_ok() =>
            {
                continue;
            }
            Some(field) => {
                let grown = schema::with_new_fields(field.data_type(), new.data_type());
                if grown == *field.data_type() {
                    continue;
                }
                let [own, in_files] = [field.data_type(), &grown]
                    .map(|data_type| type_name(data_type, Dialect::Spark));
                *field = Field::clone(field).with_data_type(grown).into();
                format!("the column `{name}` is {own}, and needs a further field to be {in_files}")
            }
            None => {
                fields.push(new.clone());
                format!("the table has no column `{name}`")
            }
        };
        if !may_add {
            return Err(
                SqlError::new(lack).with_help("COPY_OPTIONS ('mergeSchema' = 'true') adds it")
            );
        }
    }
    Ok(Schema::new(fields).into())
}

/// The rows of an INSERT as the table's columns.
pub(super) fn fit(
    query: Query,
    stored: &Snapshot,
    Insert { columns, by_name, .. }: &Insert,
) -> Result<Query, SqlError> {
    let table = &*stored.schema();
    let all = || table.fields().iter().map(|field| field.name().clone()).collect_vec();
    let names = match &columns[..] {
        _ if *by_name => query.outputs.iter().map(|(name, _)| name.clone()).collect(),
        [] => all(),
        _ => columns
            .iter()
            .map(|name| plan::require_field(table, name).map(|_| name.value.clone()))
            .try_collect()?,
    };
    if names.len() != query.outputs.len() {
        let error = SqlError::new(format!(
            "{} columns are given {} values",
            names.len(),
            query.outputs.len()
        ));
        return Err(error.with_help(format!("the columns are {}", names.join(", "))));
    }
    let query = query.renamed(&names)?;
    plan::schema(&query)?;
    let rows = if *by_name {
        schema::align(&query, table)
    } else {
        plan::assign(&query, table.fields(), cast)
    };
    rules::kept(rows?, stored)
}

pub(super) async fn commit<const N: usize>(
    transaction: Transaction,
    operation: &str,
    parameters: [(&str, &str); N],
) -> Result<(), Failure> {
    let table = transaction
        .commit(operation, parameters.map(|(name, value)| (name.into(), value.into())).into())
        .await?;
    if let Err(error) = table.checkpoint().await {
        tracing::warn!(%error, "no checkpoint was written");
    }
    Ok(())
}
