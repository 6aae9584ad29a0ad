//! Has Spark write a stage's rows, or its change, and takes the files into a transaction.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use atoll_exec::Context;
use atoll_ir::{Column, Op, Rel, Scalar};
use atoll_lake::{FileEntry, Layout, Snapshot, Transaction, Version};
use atoll_scalar::apply;
use itertools::Itertools;

use super::plan::Planner;
use super::statement::Shape;
use super::{Applied, Spark};
use crate::backend::apply::PendingWrite;
use crate::backend::locate::named_as_in;
use crate::state::stage_table::StageTable;
use crate::{Error, Result};

impl Spark {
    pub(crate) async fn recompute(
        &mut self,
        stored: &StageTable<'_>,
        context: &Context,
    ) -> Result<PendingWrite> {
        let mut transaction = stored.emptied()?;
        self.pending = None;
        self.start(stored.handle.location(), transaction.version()).await?;
        let rows = Planner::run(self, context, &stored.stage.rows()).await?;
        let inserted = self
            .add(&mut transaction, &rows, &stored.stage.columns, &stored.definition.layout, true)
            .await?;
        let deleted = stored.table.as_ref().map_or(0, |table| table.files().rows());
        Ok(PendingWrite { transaction, inserted, deleted, change: None })
    }

    /// Nets the change that `scan` reads, for a delta plan of `table`.
    pub(crate) async fn consolidated_size(
        &mut self,
        context: &Context,
        table: &Snapshot,
        scan: &Rel,
    ) -> Result<usize> {
        self.start(table.location(), Version(table.version().0 + 1)).await?;
        let mut change = Planner::run(self, context, scan).await?;
        // What an earlier stage stored can only shrink, and is not worth a job.
        if !self.reads_only_applied(context, scan) {
            change = self.store(&change).await?;
            self.consolidated.insert(scan.clone(), change.clone());
        }
        Ok(self.rows_read(&change) as usize)
    }

    /// Whether all that a plan reads are changes that earlier stages have stored.
    pub(super) fn reads_only_applied(&self, context: &Context, rel: &Rel) -> bool {
        rel.sources().iter().all(|source| self.applied.contains_key(context.sources[source].span()))
    }

    /// None if the table lacks a row that is to be removed.
    pub(crate) async fn apply(
        &mut self,
        context: &Context,
        table: &Snapshot,
        delta: &Rel,
    ) -> Result<Option<PendingWrite>> {
        let mut transaction = Transaction::update(table)?;
        self.start(table.location(), transaction.version()).await?;
        let (weight, own) = delta
            .columns()
            .split_last()
            .ok_or_else(|| Error::Internal("a change has no weight".into()))?;
        let columns = named_as_in(table, own);

        self.own_rows = None;
        let mut change = Planner::run(self, context, delta).await?;
        let (mut stored, mut positions) = (None, None);
        if self.weights(&change, weight).0 < 0.0 && !change.is_empty() {
            // Stored, the rows that go and the rows that come are sure to be of one computation.
            (change, positions) =
                self.store_netted(context, table, delta, &change, &columns).await?;
            let applied =
                |source| Applied { files: self.bound[source].clone(), columns: own.len() };
            stored = change.sources().first().map(|source| (table.version(), applied(source)));
        }
        let ((least, most), signed) = (self.weights(&change, weight), |op| {
            change.filter([weight.scalar().compare(op, Scalar::bigint(0))])
        });
        if least >= 0.0 || change.is_empty() {
            positions = Some(Vec::new());
        } else if positions.is_none() {
            positions = self.locate(context, table, &signed(Op::Lt), &columns).await?;
        }
        let Some(positions) = positions else { return Ok(None) };
        let deleted = positions.len() as u64;
        let survivors = transaction.delete_for_rewrite(positions, &self.metrics).await?;
        let added = match most {
            ..=0.0 => Rel::empty(own),
            ..=1.0 => signed(Op::Gt),
            _ => change.repeat(weight.scalar())?,
        };
        let (kept, rows) =
            (survivors.rows(), Rel::union(own, [self.scan(survivors, columns.clone()), added]));
        let written = self.add(&mut transaction, &rows, &columns, &table.layout(), false).await?;
        let inserted = written
            .checked_sub(kept)
            .ok_or_else(|| Error::Spark("Spark wrote too few rows".into()))?;
        self.pending = stored;
        Ok(Some(PendingWrite { transaction, inserted, deleted, change: None }))
    }

    /// Adds the rows to the transaction, and returns their number.
    async fn add(
        &mut self,
        transaction: &mut Transaction,
        rows: &Rel,
        columns: &[(Column, String)],
        layout: &Layout,
        is_whole: bool,
    ) -> Result<u64> {
        if rows.is_empty() {
            return Ok(0);
        }
        let named = |names: &[String]| {
            let find = |name: &String| {
                columns.iter().find(|(_, own)| own.to_lowercase() == name.to_lowercase())
            };
            names.iter().filter_map(find).map(|(column, _)| column.clone()).collect_vec()
        };
        let (partition_by, mut order) = (named(&layout.partition_by), named(&layout.cluster_by));
        order.retain(|column| !column.data_type().is_nested());
        let folders = partition_by.iter().map(folder_name).collect::<Result<Vec<_>>>()?;
        let shape = Shape {
            columns: columns
                .iter()
                .filter(|(column, _)| !partition_by.contains(column))
                .cloned()
                .collect(),
            folders: folders.iter().map(|(column, _)| column.clone()).collect(),
            order,
            is_whole,
        };
        let (_, files) = self.write(&rows.extend(folders), &shape).await?;
        Ok(transaction.adopt(files, partition_values).await?)
    }

    pub(crate) async fn compact(&mut self, table: &Snapshot) -> Result<Snapshot> {
        let (pending, mut table) = (self.pending.take(), table.clone());
        if let Some((mut transaction, files)) = table.compaction()? {
            let column = |field: &arrow::datatypes::FieldRef| {
                (Column::new(field.name(), field.data_type().clone()), field.name().clone())
            };
            let columns = table.schema().fields().iter().map(column).collect_vec();
            self.start(table.location(), transaction.version()).await?;
            let rows = self.scan(files, columns.clone());
            self.add(&mut transaction, &rows, &columns, &table.layout(), false).await?;
            table = transaction.commit("OPTIMIZE", BTreeMap::new()).await?;
        }
        self.applied.extend(
            pending.map(|(from, change)| ((table.id().into(), from, table.version()), change)),
        );
        Ok(table)
    }
}

/// A partition's value as `x` and its text in hexadecimal. As it is, Spark would write an empty
/// string as it does NULL.
fn folder_name(column: &Column) -> Result<(Column, Scalar)> {
    let digits = apply("hex", vec![column.scalar().cast(&DataType::Utf8View)])?;
    Ok((
        Column::new("folder", DataType::Utf8View),
        apply("concat", vec![Scalar::string("x"), digits])?,
    ))
}

fn partition_values(file: &FileEntry) -> atoll_lake::Result<Vec<Option<String>>> {
    let text = |digits: &str| {
        let bytes = (0..digits.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
        let text = bytes.collect::<Option<_>>().and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| {
            atoll_lake::Error::Invalid(format!("{} names no partition value", file.location))
        })
    };
    let values = file.path.split('/').filter_map(|folder| Some(folder.split_once('=')?.1));
    values.map(|value| value.strip_prefix('x').map(text).transpose()).collect()
}
