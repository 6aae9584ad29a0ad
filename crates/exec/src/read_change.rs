//! Reads a source's change as rows with weights.

use std::collections::HashSet;

use atoll_ir::{Column, Scalar, Scan};
use atoll_lake::Files;
use datafusion_common::Result;
use futures::future::try_join;
use itertools::Itertools;

use crate::context::Context;
use crate::file_scan::FileScan;
use crate::source::{PinnedSource, name_of};
use crate::streams::{BatchStreams, Gathered, RowBuffer};

impl PinnedSource {
    /// The change in these columns, of the rows that meet the conditions, none of which may fail.
    /// Only then are equal rows cancelled, so an update of another column vanishes.
    pub async fn change(
        &self,
        context: &Context,
        scan: &Scan,
        conditions: &[Scalar],
        weight: &Column,
    ) -> Result<BatchStreams> {
        let rows = self.signed(context, scan, weight).await?.filter(conditions)?;
        context
            .resources
            .consolidate(rows.gather(context.resources.max_held_bytes).await?, weight)
            .await
    }

    /// About how many rows [`Self::change`] has without conditions. What this reads is then at hand
    /// for that.
    pub async fn size_of_change(
        &self,
        context: &Context,
        scan: &Scan,
        weight: &Column,
    ) -> Result<usize> {
        let resources = &context.resources;
        match self.signed(context, scan, weight).await?.gather(resources.max_held_bytes).await? {
            Gathered::Held(rows) => resources.netted_size(&rows, weight).await,
            Gathered::Streaming(_) => Ok(self.rows_in_change()),
        }
    }

    async fn signed(
        &self,
        context: &Context,
        scan: &Scan,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let (resources, changes) = (&context.resources, &context.changes);
        let (own, names): (Vec<_>, Vec<_>) = scan.columns.iter().cloned().unzip();
        let all = [own.as_slice(), std::slice::from_ref(weight)].concat();
        // `rows` has the columns of these names, and then the weight.
        let narrowed = |held: &[String], rows: &RowBuffer| {
            let places = names.iter().filter_map(|name| held.iter().position(|own| own == name));
            let places = places.chain([held.len()]).collect_vec();
            let batches = rows.batches.iter().map(|batch| batch.project(&places)).try_collect()?;
            Ok(RowBuffer { columns: all.clone(), batches }.streams(resources.threads))
        };
        if let Some((written, rows)) = changes.written(&self.span) {
            return narrowed(&written, &rows);
        }

        let wide = self.widened(scan, &changes.expected(&self.span));
        let wide_names = wide.columns.iter().map(|(_, name)| name.clone()).collect_vec();
        let mut unshared = None;
        let read_for_all = async {
            match self.read(context, &wide, weight).await?.gather(resources.max_held_bytes).await? {
                Gathered::Held(rows) if changes.has_room(&rows, resources.max_held_bytes) => {
                    return Ok(Some(rows));
                }
                too_large => unshared = Some(too_large.streams(resources.threads).select(&all)?),
            }
            Result::<_>::Ok(None)
        };
        let cell = changes.slot(&self.span, wide_names.clone());
        match (cell.get_or_try_init(|| read_for_all).await, unshared) {
            (Ok(Some(rows)), _) => narrowed(&wide_names, rows),
            (Ok(None), Some(streams)) => Ok(streams),
            (Err(error), _) if wide_names.len() == names.len() => Err(error),
            // The fault may lie in a column that only others read.
            _ => self.read(context, scan, weight).await,
        }
    }

    /// The scan with these columns too, all in the table's order.
    fn widened(&self, scan: &Scan, others: &HashSet<String>) -> Scan {
        let schema = self.after.schema();
        let further = schema.fields().iter().filter(|field| {
            others.contains(field.name()) && scan.columns.iter().all(|(_, own)| own != field.name())
        });
        let further = further.map(|field| {
            (Column::new(field.name(), field.data_type().clone()), field.name().clone())
        });
        let columns = scan.columns.iter().cloned().chain(further);
        let columns = columns.sorted_by_key(|(_, name)| schema.index_of(name).ok()).collect();
        Scan { columns, ..scan.clone() }
    }

    async fn read(&self, context: &Context, scan: &Scan, weight: &Column) -> Result<BatchStreams> {
        let (resources, own) = (
            &context.resources,
            scan.columns.iter().map(|(column, _)| column.clone()).collect_vec(),
        );
        let side = async |files: &Files| {
            let read = FileScan { files, columns: &scan.columns, conditions: &[], filters: &[] };
            read.start(&format!("the change of {}", name_of(&scan.source)), &own, None, context)
                .await
        };
        let (removed, added) =
            try_join(side(&self.change.removed), side(&self.change.added)).await?;
        resources.signed(removed, added, weight).await
    }
}
