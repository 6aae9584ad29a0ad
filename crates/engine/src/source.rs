//! A table as a plan reads it: pinned at one version, with its change since an earlier one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use atoll_incremental::ChangeKind;
use atoll_ir::{Column, Scalar};
use atoll_lake::{Change, Files, Snapshot, Version};
use datafusion_common::Result;
use datafusion_common_runtime::SpawnedTask;
use futures::future::try_join;
use itertools::Itertools;
use tokio::sync::OnceCell;

use crate::exec::flow::{Flow, Gathered, Rows, joined};
use crate::exec::{Context, FileScan};

#[derive(Clone)]
pub(crate) struct Bound {
    pub(crate) after: Files,
    pub(crate) change: Change,
    span: Span,
}

/// A table's id, and two of its versions.
pub(crate) type Span = (String, Version, Version);

/// A change that is read by the first to want it. None if it proved too large to keep.
type Shared = Arc<OnceCell<Option<Rows>>>;

/// The changes that a run has at hand. Each is the named columns, then the weight.
#[derive(Default)]
pub(crate) struct Changes {
    read: Mutex<HashMap<(Span, Vec<String>), Shared>>,
    written: Mutex<HashMap<Span, (Vec<String>, Rows)>>,
    bytes: AtomicUsize,
}

impl Changes {
    /// Keeps what a refresh wrote, so that the stages and models above need not read it back.
    pub(crate) fn hand_over(&self, from: Version, to: &Snapshot, change: Rows, most_bytes: usize) {
        if self.has_room(&change, most_bytes) {
            let names = to.schema().fields().iter().map(|field| field.name().clone()).collect();
            self.written
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert((to.id().into(), from, to.version()), (names, change));
        }
    }

    fn has_room(&self, rows: &Rows, most_bytes: usize) -> bool {
        let with = |held: usize| held.checked_add(rows.bytes()).filter(|total| *total <= most_bytes);
        self.bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with).is_ok()
    }

    fn written(&self, span: &Span) -> Option<(Vec<String>, Rows)> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).get(span).cloned()
    }
}

impl Bound {
    pub(crate) fn still(table: &Snapshot) -> Self {
        Self::new(table, table.version(), Change::none(table.files()))
    }

    pub(crate) fn new(table: &Snapshot, since: Version, change: Change) -> Self {
        Self { after: table.files(), change, span: (table.id().into(), since, table.version()) }
    }

    pub(crate) fn span(&self) -> &Span {
        &self.span
    }

    pub(crate) fn motion(&self) -> Option<ChangeKind> {
        (!self.change.is_empty()).then_some(if self.change.removed.is_empty() {
            ChangeKind::Appended
        } else {
            ChangeKind::Changed
        })
    }

    pub(crate) fn rows_in_change(&self) -> usize {
        (self.change.added.rows() + self.change.removed.rows()) as usize
    }

    /// The number of rows that changed, if this run wrote them.
    pub(crate) fn handed_over(&self, changes: &Changes) -> Option<usize> {
        changes.written(&self.span).map(|(_, rows)| rows.len())
    }

    /// The change in these columns, of the rows that meet the conditions, none of which may fail. Only then are equal
    /// rows cancelled, so an update of another column vanishes.
    pub(crate) async fn change(
        &self,
        context: &Context,
        columns: &[(Column, String)],
        conditions: &[Scalar],
        weight: &Column,
    ) -> Result<Flow> {
        let rows = self.signed(context, columns, weight).await?.filter(conditions)?;
        context.machine.consolidate(rows.gather(context.machine.hold).await?, weight).await
    }

    async fn signed(&self, context: &Context, columns: &[(Column, String)], weight: &Column) -> Result<Flow> {
        let (machine, changes) = (&context.machine, &context.changes);
        let (own, names): (Vec<_>, Vec<_>) = columns.iter().cloned().unzip();
        let all = [own.as_slice(), std::slice::from_ref(weight)].concat();
        if let Some((written, rows)) = changes.written(&self.span) {
            let places = names
                .iter()
                .filter_map(|name| written.iter().position(|own| own == name))
                .chain([written.len()])
                .collect_vec();
            let batches = rows.batches.iter().map(|batch| batch.project(&places)).try_collect()?;
            return Ok(Rows { columns: all, batches }.flow(machine.threads));
        }
        let cell = changes
            .read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry((self.span.clone(), names))
            .or_default()
            .clone();
        let mut unshared = None;
        let shared = cell.get_or_try_init(|| async {
            match self.read(context, columns, weight).await?.gather(machine.hold).await? {
                Gathered::Held(rows) if changes.has_room(&rows, machine.hold) => return Ok(Some(rows)),
                too_large => unshared = Some(too_large.flow(machine.threads)),
            }
            Result::<_>::Ok(None)
        });
        match (shared.await?, unshared) {
            (Some(rows), _) => Ok(Rows { columns: all, ..rows.clone() }.flow(machine.threads)),
            (None, Some(flow)) => Ok(flow),
            (None, None) => self.read(context, columns, weight).await,
        }
    }

    async fn read(&self, context: &Context, columns: &[(Column, String)], weight: &Column) -> Result<Flow> {
        let (machine, own) = (&context.machine, columns.iter().map(|(column, _)| column.clone()).collect_vec());
        let side = async |files: &Files| {
            let scan = FileScan { files, columns, conditions: &[], wanted: &[] };
            let rows = scan.start(&own, None, machine.threads, &context.metrics).await?;
            joined(SpawnedTask::spawn(rows.gather(machine.hold))).await
        };
        let (removed, added) = try_join(side(&self.change.removed), side(&self.change.added)).await?;
        machine.signed(removed, added, weight).await
    }
}
