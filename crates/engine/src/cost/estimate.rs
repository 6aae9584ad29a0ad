//! The work of both strategies, counted in values read.
//!
//! The weights below are rules of thumb, and need only be of the right order: each stage corrects
//! the totals by its own timings. `docs/performance.md` shows how near `auto` comes to the better
//! strategy.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_exec::Context;
use atoll_incremental::{ChangeKind, Stage};
use atoll_ir::{Column, Node, Rel, Scan, Source, TableName};

use crate::Inputs;

/// Reading a value of a rewritten file, and cancelling it against its other copy.
const CONSOLIDATING: f64 = 1.3;

/// Taking a value through the plan in a change that has both signs, or finding it in the result.
const PASSING_THROUGH: f64 = 2.0;

/// Encoding and compressing a value.
const WRITING: f64 = 6.0;

/// The share of the other tables that even a tiny change reads, since scans skip only whole pages.
const LEAST_SHARE_LOOKED_UP: f64 = 0.02;

/// Replacing a stored row finds it, deletes it and writes another; an append only writes.
const STEPS_TO_REPLACE: f64 = 3.0;

/// At worst, every stored row is removed and another added.
const MOST_SHARE_APPLIED: f64 = 2.0;

/// How many rows each change holds, where that has been found out.
pub(crate) type ChangeSizes = HashMap<Source, usize>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct CostEstimate {
    pub(super) full: f64,
    /// Reading and consolidating rewritten files, which goes at the speed of any scan.
    pub(super) reading: f64,
    /// The rest of an incremental refresh.
    pub(super) incremental: f64,
    /// The sum of the shares of each source's rows that changed.
    pub(super) changed_share: f64,
}

/// One scan of a source that has changed.
struct ChangedScan {
    values: f64,
    share: f64,
    kind: ChangeKind,
}

impl CostEstimate {
    /// `stored_rows` is the size of the stage's result.
    pub(crate) fn of(
        stage: &Stage,
        context: &Context,
        stored_rows: u64,
        sizes: &ChangeSizes,
    ) -> Self {
        let (mut scanning, mut reading) = (0.0, 0.0);
        let mut changed = Vec::new();
        for rel in stage.query.nodes() {
            let Node::Scan(scan) = rel.node() else { continue };
            let Some(source) = context.sources.get(&scan.source) else { continue };
            let width = width(rel.columns());
            let rows = source.after.rows() as f64;
            scanning += rows * width;

            let Some(kind) = source.change_kind() else { continue };
            let added = source.change.added.rows() as f64;
            let removed = source.change.removed.rows() as f64;
            let known_size =
                context.changes.rows_written_to(source).or(sizes.get(&scan.source).copied());
            if known_size.is_none()
                && kind == ChangeKind::Changed
                && !context.changes.has_read(source)
            {
                reading += (added + removed) * width * CONSOLIDATING;
            }
            // Of a rewritten file, the log shows only how many rows came or went on balance.
            let changed_rows = known_size.map_or((added - removed).abs(), |rows| rows as f64);
            changed.push(ChangedScan {
                values: rows * width,
                share: changed_rows / rows.max(1.0),
                kind,
            });
        }
        let changed_share: f64 = changed.iter().map(|scan| scan.share).sum();
        let removes = changed.iter().any(|scan| scan.kind == ChangeKind::Changed);

        // A change is passed through the plan, and looks up its matches in the other tables.
        let with_lookups = |scan: &ChangedScan| {
            let share_looked_up = (LEAST_SHARE_LOOKED_UP + scan.share).min(1.0);
            scan.values * scan.share + (scanning - scan.values) * share_looked_up
        };
        let passed: f64 = changed.iter().map(with_lookups).sum();
        let computing = if removes { passed * PASSING_THROUGH } else { passed };

        let result = stored_rows as f64 * width(stage.query.columns());
        let replaces_rows = removes || !stage.keys().is_empty();
        let share_applied =
            if replaces_rows { changed_share * STEPS_TO_REPLACE } else { changed_share };
        let applying = result * (WRITING + PASSING_THROUGH) * share_applied.min(MOST_SHARE_APPLIED);
        Self {
            full: scanning + result * WRITING,
            reading,
            incremental: computing + applying,
            changed_share,
        }
    }

    /// The same, where later stages will use the changes that this one reads, to save scanning so
    /// many values. Each bears the reading in proportion to what it has to save.
    pub(crate) fn shared_with(self, later_values: f64) -> Self {
        Self { reading: self.reading * self.full / (self.full + later_values).max(1.0), ..self }
    }
}

/// The values that recomputing would scan in those of the `later` stages that read a table whose
/// files this context has as rewritten.
pub(crate) fn values_of_other_readers(later: &[Stage], context: &Context, inputs: &Inputs) -> f64 {
    let is_rewritten = |name: &TableName| {
        let source = context.sources.get(&Source::Table(name.clone()));
        source.is_some_and(|source| source.change_kind() == Some(ChangeKind::Changed))
    };
    let values = |(name, scan): (TableName, Scan)| {
        inputs.tables.get(&name).map_or(0.0, |table| {
            table.files().rows() as f64 * width(Rel::from(Node::Scan(scan)).columns())
        })
    };
    let readers = later
        .iter()
        .map(table_scans)
        .filter(|scans| scans.iter().any(|(name, _)| is_rewritten(name)));
    readers.flatten().map(values).sum()
}

pub(crate) fn table_scans(stage: &Stage) -> Vec<(TableName, Scan)> {
    let of_table = |rel: Rel| match rel.node() {
        Node::Scan(scan @ Scan { source: Source::Table(name), .. }) => {
            Some((name.clone(), scan.clone()))
        }
        _ => None,
    };
    stage.query.nodes().into_iter().filter_map(of_table).collect()
}

/// A row's size, in numbers. Even a row with no columns must be counted, so it is never zero.
fn width(columns: &[Column]) -> f64 {
    let width = |column: &Column| match column.data_type() {
        DataType::Utf8View | DataType::Binary => 2.0,
        nested if nested.is_nested() => 4.0,
        _ => 1.0,
    };
    columns.iter().map(width).sum::<f64>().max(0.5)
}

/// A window's change may reach far more rows than it has, which no log shows. Past this many,
/// replacing them costs more than a recompute.
pub(crate) fn most_rows_reached(stage: &Stage, stored_rows: u64) -> usize {
    /// Below this many, either way takes no time.
    const FEW_ROWS: usize = 200_000;
    match stage.query.node() {
        Node::Window(_) => ((stored_rows as f64 / STEPS_TO_REPLACE) as usize).max(FEW_ROWS),
        _ => usize::MAX,
    }
}
