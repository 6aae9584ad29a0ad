//! Reads a source's change as rows with weights.

use atoll_ir::{Column, Scalar, Scan};
use atoll_lake::Files;
use datafusion_common::Result;
use datafusion_common_runtime::SpawnedTask;
use futures::future::try_join;
use itertools::Itertools;

use crate::context::Context;
use crate::file_scan::FileScan;
use crate::source::{PinnedSource, name_of};
use crate::streams::{BatchStreams, Gathered, RowBuffer, joined};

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

    async fn signed(
        &self,
        context: &Context,
        scan: &Scan,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let (resources, changes) = (&context.resources, &context.changes);
        let (own, names): (Vec<_>, Vec<_>) = scan.columns.iter().cloned().unzip();
        let all = [own.as_slice(), std::slice::from_ref(weight)].concat();
        if let Some((written, rows)) = changes.written(&self.span) {
            let places = names
                .iter()
                .filter_map(|name| written.iter().position(|own| own == name))
                .chain([written.len()])
                .collect_vec();
            let batches = rows.batches.iter().map(|batch| batch.project(&places)).try_collect()?;
            return Ok(RowBuffer { columns: all, batches }.streams(resources.threads));
        }
        let cell = changes.slot(&self.span, names);
        let mut unshared = None;
        let shared = cell.get_or_try_init(|| async {
            match self.read(context, scan, weight).await?.gather(resources.max_held_bytes).await? {
                Gathered::Held(rows) if changes.has_room(&rows, resources.max_held_bytes) => {
                    return Ok(Some(rows));
                }
                too_large => unshared = Some(too_large.streams(resources.threads)),
            }
            Result::<_>::Ok(None)
        });
        match (shared.await?, unshared) {
            (Some(rows), _) => {
                Ok(RowBuffer { columns: all, ..rows.clone() }.streams(resources.threads))
            }
            (None, Some(streams)) => Ok(streams),
            (None, None) => self.read(context, scan, weight).await,
        }
    }

    async fn read(&self, context: &Context, scan: &Scan, weight: &Column) -> Result<BatchStreams> {
        let (resources, own) = (
            &context.resources,
            scan.columns.iter().map(|(column, _)| column.clone()).collect_vec(),
        );
        let side = async |files: &Files| {
            let read = FileScan { files, columns: &scan.columns, conditions: &[], filters: &[] };
            let rows = read
                .start(&format!("the change of {}", name_of(&scan.source)), &own, None, context)
                .await?;
            joined(SpawnedTask::spawn(rows.gather(resources.max_held_bytes))).await
        };
        let (removed, added) =
            try_join(side(&self.change.removed), side(&self.change.added)).await?;
        resources.signed(removed, added, weight).await
    }
}
