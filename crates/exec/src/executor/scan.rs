//! Finds the rows that a scan stands for: a version of a table, its change, or what the caller
//! gave.

use arrow::datatypes::DataType;
use atoll_ir::{Column, Moment, Scalar, Scan, Source, View};
use atoll_lake::Files;
use datafusion_common::{Result, internal_datafusion_err};
use futures::{StreamExt, TryStreamExt};

use super::Executor;
use crate::batches::batch_of;
use crate::context::Context;
use crate::file_scan::FileScan;
use crate::runtime_filter::RuntimeFilter;
use crate::scan_input::ScanInput;
use crate::source::name_of;
use crate::streams::{BatchStreams, RowBuffer, external, is_risky};

impl Executor<'_> {
    pub(crate) async fn scan(
        &self,
        scan: &Scan,
        needed: &[Column],
        conditions: &[Scalar],
        filters: &[RuntimeFilter],
    ) -> Result<BatchStreams> {
        let (context, threads) = (self.context, self.resources().threads);
        let streams = match (&scan.source, &scan.view) {
            (Source::LastRound, _) => {
                let round = self
                    .last_round
                    .as_ref()
                    .ok_or_else(|| internal_datafusion_err!("no recursion is running"))?;
                RowBuffer {
                    columns: scan.columns.iter().map(|(column, _)| column.clone()).collect(),
                    ..round.clone()
                }
                .streams(threads)
            }
            (source, _) if let Some(supply) = context.scan_inputs.get(source) => {
                return supply.scan(context, scan, needed, conditions, filters).await;
            }
            (source, View::Change(weight)) => {
                // A row that came and went again never was in the table, and must not make a
                // condition fail.
                let is_safe = |condition: &Scalar| {
                    !is_risky(condition) && !condition.columns().contains(weight)
                };
                let (safe, rest): (Vec<_>, Vec<_>) = conditions.iter().cloned().partition(is_safe);
                return context
                    .source(source)?
                    .change(context, scan, &safe, weight)
                    .await?
                    .keep(filters)?
                    .filter(&rest);
            }
            (source, view) => {
                let files = self.files(source, view)?;
                let own = context.own_rows.as_ref().filter(|own| {
                    own.are_read_by(scan, files)
                        && needed.iter().eq(scan.columns.iter().map(|(column, _)| column))
                });
                let scan = FileScan { files, columns: &scan.columns, conditions, filters };
                let name = name_of(source);
                let of =
                    if *view == View::Appended { format!("the change of {name}") } else { name };
                let Some(own) = own else {
                    return scan.start(&of, needed, None, context).await;
                };
                let position = Column::new("position", DataType::UInt64);
                let rows = scan.start(&of, needed, Some(&position), context).await?;
                return Ok(own.watch(rows, self.resources().max_held_bytes));
            }
        };
        streams.keep(filters)?.filter(conditions)
    }

    /// The files behind a view of a table; for a change, those that came.
    pub(crate) fn files(&self, source: &Source, view: &View) -> Result<&Files> {
        let source = self.context.source(source)?;
        Ok(match view {
            View::At(Moment::After) => &source.after,
            View::At(Moment::Before) => &source.change.before,
            View::Appended | View::Change(_) => &source.change.added,
        })
    }
}

impl ScanInput {
    pub(crate) async fn scan(
        &self,
        context: &Context,
        scan: &Scan,
        needed: &[Column],
        conditions: &[Scalar],
        filters: &[RuntimeFilter],
    ) -> Result<BatchStreams> {
        match self {
            Self::Files(files) => {
                let position = scan
                    .columns
                    .iter()
                    .find(|(column, name)| name == Self::POSITION && needed.contains(column));
                let position =
                    position.map(|(column, _)| (column, Column::new("position", DataType::UInt64)));
                let stored: Vec<_> = needed
                    .iter()
                    .filter(|c| position.as_ref().is_none_or(|p| p.0 != *c))
                    .cloned()
                    .collect();
                let read = FileScan { files, columns: &scan.columns, conditions, filters };
                let unsigned = position.as_ref().map(|(_, unsigned)| unsigned);
                let streams =
                    read.start(&name_of(&scan.source), &stored, unsigned, context).await?;
                let Some((signed, _)) = position else { return Ok(streams) };
                let columns: Vec<_> = stored.iter().chain([signed]).cloned().collect();
                let schema = atoll_scalar::schema_of(&columns);
                Ok(streams.map(&columns, move |batch| {
                    let arrays = batch.columns().iter().zip(schema.fields());
                    let arrays =
                        arrays.map(|(array, field)| arrow::compute::cast(array, field.data_type()));
                    batch_of(&schema, arrays.collect::<Result<_, _>>()?, batch.num_rows())
                }))
            }
            Self::Streams { open, .. } => {
                let tested = conditions.iter().chain(filters.iter().map(|filter| &filter.value));
                let tested: Vec<_> = tested.flat_map(Scalar::columns).collect();
                let read = scan
                    .columns
                    .iter()
                    .filter(|(column, _)| needed.contains(column) || tested.contains(column));
                let (columns, names): (Vec<_>, Vec<_>) =
                    read.map(|(column, name)| (column.clone(), name.as_str())).unzip();
                let streams =
                    open(&names).into_iter().map(|batches| batches.map_err(external).boxed());
                BatchStreams::adopt(&columns, streams).keep(filters)?.filter(conditions)
            }
        }
    }
}
