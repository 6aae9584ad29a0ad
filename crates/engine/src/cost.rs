//! What each strategy would cost a stage, from the tables' logs alone.
//!
//! Work is counted in values: rows times columns, with more for a value that is written or netted. How many seconds
//! a value takes depends on the query and the machine, so each stage learns that from its own refreshes.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_incremental::ChangeKind;
use atoll_ir::{Column, Node, Source};
use serde::{Deserialize, Serialize};

use crate::exec::Context;
use crate::stored::Stored;

const ASSUMED_SECONDS_PER_VALUE: f64 = 5e-9;
/// Relative to reading a value.
const NETTING: f64 = 2.4;
const PASSING_THROUGH: f64 = 2.0;
const WRITING: f64 = 6.0;
/// Below this many seconds a measurement shows only fixed costs, and a difference is not worth losing a small change.
const NOISE: f64 = 0.01;

/// Seconds for each value of estimated work, as measured.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Experience {
    full: Option<f64>,
    incremental: Option<f64>,
}

/// The estimated work of both strategies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    full: f64,
    /// Reading and netting rewritten files, which goes at the speed of any scan.
    reading: f64,
    /// The rest of an incremental refresh.
    incremental: f64,
    /// The share of the sources' rows that changed.
    share: f64,
}

impl Experience {
    /// The seconds of a full and of an incremental refresh.
    pub(crate) fn seconds(&self, work: &Work) -> [f64; 2] {
        let full = self.full.unwrap_or(ASSUMED_SECONDS_PER_VALUE);
        // One slow refresh must not rule out all later ones, which alone could correct it.
        let incremental = self.incremental.map_or(full, |rate| rate.clamp(full / 4.0, full * 4.0));
        [work.full * full, work.reading * full + work.incremental * incremental]
    }

    /// `below` is the seconds that recomputing the stages below would take. Beside that, a small gain is none.
    pub(crate) fn favours_full(&self, work: &Work, below: f64) -> bool {
        let [full, incremental] = self.seconds(work);
        full + NOISE.max(0.03 * below) < incremental
    }

    pub(crate) fn learn(&mut self, work: &Work, was_full: bool, seconds: f64) {
        let (rate, values) =
            if was_full { (&mut self.full, work.full) } else { (&mut self.incremental, work.incremental) };
        // A tiny change says little about one near the break-even.
        if seconds > 2.0 * NOISE && values > 1e4 && (was_full || (work.share > 0.01 && work.reading < values)) {
            *rate = Some(rate.map_or(seconds / values, |old| (old * seconds / values).sqrt()));
        }
    }
}

impl Work {
    /// `netted` has the true size of the changes that have been read. `stored_rows` is the size of the result.
    pub(crate) fn of(stored: &Stored, context: &Context, stored_rows: u64, netted: &HashMap<Source, usize>) -> Self {
        let (mut scans, mut reading) = (Vec::new(), 0.0);
        for rel in stored.stage.query.nodes() {
            let Node::Scan(scan) = rel.node() else { continue };
            let Some(source) = context.sources.get(&scan.source) else { continue };
            let (width, rows) = (width(rel.columns()), source.after.rows() as f64);
            let (added, removed) = (source.change.added.rows() as f64, source.change.removed.rows() as f64);
            let known = source.handed_over(&context.changes).or(netted.get(&scan.source).copied());
            if known.is_none() && source.motion() == Some(ChangeKind::Changed) {
                reading += (added + removed) * width * NETTING;
            }
            // Of a rewritten file, the log shows only how many rows came or went on balance.
            let changed = known.map_or((added - removed).abs(), |rows| rows as f64);
            scans.push((rows * width, changed / rows.max(1.0), source.motion()));
        }
        let scanning: f64 = scans.iter().map(|(values, ..)| values).sum();
        let result = stored_rows as f64 * width(stored.stage.query.columns());
        let moved = scans.iter().filter(|(.., motion)| motion.is_some());
        let share = moved.clone().map(|(_, share, _)| *share).sum::<f64>();
        let removes = moved.clone().any(|(.., motion)| *motion == Some(ChangeKind::Changed));

        // A change is passed through the plan, and looks up its matches in the other tables.
        let lookups = |(own, share, _): &(f64, f64, _)| own * share + (scanning - own) * (0.02 + share).min(1.0);
        let computing = moved.map(lookups).sum::<f64>() * if removes { PASSING_THROUGH } else { 1.0 };
        let merges = !stored.stage.keys().is_empty();
        let applying =
            result * (WRITING + PASSING_THROUGH) * (share * if removes || merges { 3.0 } else { 1.0 }).min(2.0);
        Self { full: scanning + result * WRITING, reading, incremental: computing + applying, share }
    }
}

fn width(columns: &[Column]) -> f64 {
    let width = |column: &Column| match column.data_type() {
        DataType::Utf8View | DataType::Binary => 2.0,
        nested if nested.is_nested() => 4.0,
        _ => 1.0,
    };
    columns.iter().map(width).sum::<f64>().max(0.5)
}
