//! Compares a model's table with its query, recomputed in one piece at the versions that the table
//! recorded.
//!
//! Ties are broken the same way on every run, so rows must be equal. Only floats get a tolerance,
//! since their sum depends on the order of its terms.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{cast, concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Float64Type};
use atoll_exec::{FileScan, ScanInput, batch_of};
use atoll_incremental::Obstacle;
use atoll_ir::{Column, Op, Scalar, SortKey, Source, TableName};
use atoll_lake::Metrics;
use atoll_scalar::{holds_float, schema_of};
use itertools::Itertools;

use crate::state::stage_table::{Replacing, StageTable};
use crate::state::stages::Stages;
use crate::{Engine, Inputs, Model, Reason, Result, Strategy, result_schema};

const SAMPLE_ROWS: usize = 20;
const RELATIVE_TOLERANCE: f64 = 1e-9;
/// Rounding can reorder neighbours, so a row's twin is looked for this far ahead.
const LOOK_AHEAD: usize = 32;

pub struct Verdict {
    pub rows: u64,
    /// Some of the rows that the table lacks, and some that it should not hold.
    pub missing: RecordBatch,
    pub unexpected: RecordBatch,
    pub missing_rows: u64,
    pub unexpected_rows: u64,
    /// Why nothing was compared.
    pub skipped: Option<String>,
}

impl Engine {
    /// `inputs` are the tables at any later version.
    pub async fn verify(
        &self,
        model: &Model,
        inputs: &Inputs,
        metrics: Arc<Metrics>,
    ) -> Result<Verdict> {
        self.verify_with_inputs(model, inputs, &HashMap::new(), metrics).await
    }

    /// Like [`Self::verify`], with `scan_inputs` read in place of the tables of their names.
    pub async fn verify_with_inputs(
        &self,
        model: &Model,
        inputs: &Inputs,
        scan_inputs: &HashMap<TableName, ScanInput>,
        metrics: Arc<Metrics>,
    ) -> Result<Verdict> {
        let schema = result_schema(&model.query)?;
        let (Stages { all: stages, .. }, visible) =
            self.stages_of(model, inputs, Strategy::Auto, Replacing::Views).await?;
        let none = RecordBatch::new_empty(schema.clone());
        let mut verdict = Verdict {
            rows: 0,
            missing: none.clone(),
            unexpected: none,
            missing_rows: 0,
            unexpected_rows: 0,
            skipped: None,
        };
        let skipped = |verdict, why: String| Ok(Verdict { skipped: Some(why), ..verdict });
        let Some(stored) = StageTable::open_all(model, &stages, visible).await?.pop() else {
            return Ok(verdict);
        };
        if let Some(damage) = &stored.damage {
            return Err(atoll_lake::Error::Invalid(format!(
                "{damage}; the next refresh rebuilds the table"
            ))
            .into());
        }
        let (Some(table), Some(record), false) =
            (&stored.table, &stored.record, stored.is_edited())
        else {
            return skipped(verdict, "it is not built as it is now defined".into());
        };
        if let Some(obstacle) = stages
            .iter()
            .filter_map(|stage| stage.obstacle())
            .find(|o| matches!(o, Obstacle::Volatile(_)))
        {
            return skipped(verdict, obstacle.to_string());
        }
        let mut then = Inputs { tables: Default::default(), now: record.clock };
        for source in model.query.rel.sources() {
            let Source::Table(name) = source else { continue };
            let Some(pin) = record.tables.get(&name.key()) else { continue };
            let Some(source) = inputs.tables.get(&name).filter(|source| source.id() == pin.id)
            else {
                return skipped(verdict, format!("`{name}` was dropped and made again"));
            };
            if pin.is_forked_in(source).await? {
                return skipped(verdict, Reason::HistoryForked(name.to_string()).to_string());
            }
            then.tables.insert(name, source.at(pin.version).await?);
        }

        let (mut context, resources, columns) = (
            self.context_with_inputs(&then, scan_inputs, metrics),
            &self.resources,
            model.query.output_columns(),
        );
        // A statistic that misled the refresh would mislead this too.
        context
            .sources
            .values_mut()
            .for_each(|source| source.after = source.after.without_pruning());
        let expected = context.run(&model.query.rel.select(&columns)).await?;
        let (files, named) = (
            table.files(),
            model
                .query
                .outputs
                .iter()
                .map(|(name, column)| (column.clone(), name.clone()))
                .collect_vec(),
        );
        let scan = FileScan { files: &files, columns: &named, conditions: &[], filters: &[] };
        let actual = scan.start("the table", &columns, None, &context).await?;
        let weight = Column::new("_weight", DataType::Int64);
        let differing = resources.difference(actual, expected, &weight).await?.collect().await?;

        // Sorted with the floats last, rows that differ only by rounding come to lie side by side.
        let order = columns
            .iter()
            .sorted_by_key(|column| holds_float(column.data_type()))
            .cloned()
            .map(SortKey::ascending)
            .collect_vec();
        let mut sides = Vec::new();
        for copies in
            [weight.scalar(), Scalar::call(Op::Negate, vec![weight.scalar()], DataType::Int64)]
        {
            let count = weight.fresh_copy();
            let side = differing
                .streams(1)
                .project(atoll_ir::passed(&columns).chain([(count.clone(), copies)]))?
                .repeat(&count, &columns)?;
            let side = concat_batches(
                &schema_of(&columns),
                &resources.sort(side, &order, None).await?.collect().await?.batches,
            )?;
            sides.push(batch_of(&schema, side.columns().to_vec(), side.num_rows())?);
        }
        let [missing, unexpected] = unpaired(&sides[0], &sides[1]);
        let sample = |side, rows: &[u32]| {
            take_record_batch(
                side,
                &UInt32Array::from_iter_values(rows.iter().copied().take(SAMPLE_ROWS)),
            )
        };
        (verdict.missing, verdict.missing_rows) =
            (sample(&sides[0], &missing)?, missing.len() as u64);
        (verdict.unexpected, verdict.unexpected_rows) =
            (sample(&sides[1], &unexpected)?, unexpected.len() as u64);
        Ok(Verdict { rows: files.rows(), ..verdict })
    }
}

/// The rows of each side that have no close twin on the other.
fn unpaired(left: &RecordBatch, right: &RecordBatch) -> [Vec<u32>; 2] {
    let (mut lonely, mut paired, mut next) = (Vec::new(), vec![false; right.num_rows()], 0usize);
    let inexact = left.schema().fields().iter().any(|field| holds_float(field.data_type()));
    for row in 0..left.num_rows() {
        let is_twin = |other: &usize| {
            !paired[*other]
                && left
                    .columns()
                    .iter()
                    .zip(right.columns())
                    .all(|(a, b)| close(&a.slice(row, 1), &b.slice(*other, 1)))
        };
        match (next.saturating_sub(LOOK_AHEAD)..right.num_rows().min(next + LOOK_AHEAD))
            .filter(|_| inexact)
            .find(is_twin)
        {
            Some(other) => (paired[other], next) = (true, other + 1),
            None => lonely.push(row as u32),
        }
    }
    [lonely, paired.iter().positions(|paired| !paired).map(|row| row as u32).collect()]
}

fn close(a: &dyn Array, b: &dyn Array) -> bool {
    if !holds_float(a.data_type()) || a.len() != b.len() {
        return a == b;
    }
    (0..a.len()).all(|row| match a.data_type() {
        _ if a.is_null(row) || b.is_null(row) => a.is_null(row) == b.is_null(row),
        DataType::Struct(_) => a
            .as_struct()
            .columns()
            .iter()
            .zip(b.as_struct().columns())
            .all(|(a, b)| close(&a.slice(row, 1), &b.slice(row, 1))),
        DataType::List(_) => close(&a.as_list::<i32>().value(row), &b.as_list::<i32>().value(row)),
        DataType::Map(..) => close(&a.as_map().value(row), &b.as_map().value(row)),
        data_type => {
            let tolerance = if *data_type == DataType::Float32 { 1e-6 } else { RELATIVE_TOLERANCE };
            let [a, b] = [a, b].map(|side| {
                cast(&side.slice(row, 1), &DataType::Float64)
                    .map_or(f64::NAN, |side| side.as_primitive::<Float64Type>().value(0))
            });
            a == b
                || (a.is_nan() && b.is_nan())
                || ((a - b).is_finite()
                    && (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0))
        }
    })
}
