//! The versions that one stage is to be brought up to.

use std::collections::{BTreeMap, HashMap};

use atoll_ir::{Node, Source};
use atoll_lake::{Snapshot, Version};
use chrono::{DateTime, Utc};

use super::stage_table::StageTable;
use crate::Inputs;
use crate::state::progress::Pin;

/// The tables and stages that one stage reads, as this run has them.
pub(crate) struct StageInputs {
    pub(crate) sources: HashMap<Source, Snapshot>,
    pub(crate) tables: BTreeMap<String, Pin>,
    pub(crate) stages: BTreeMap<String, Pin>,
    /// The version that the last refresh of each of those stages made.
    pub(super) refreshed_to: HashMap<String, Version>,
    /// The name of each source in a progress record.
    pub(super) keys: HashMap<Source, String>,
    pub(crate) now: DateTime<Utc>,
}

impl StageTable<'_> {
    /// What the stage reads, or None if a table is not there yet. `earlier` are the stages before
    /// it.
    pub(crate) fn pin(&self, inputs: &Inputs, earlier: &[StageTable]) -> Option<StageInputs> {
        let (sources, tables, stages, refreshed_to, keys) = Default::default();
        let mut pinned =
            StageInputs { sources, tables, stages, refreshed_to, keys, now: inputs.now };
        for rel in self.stage.query.nodes() {
            let Node::Scan(scan) = rel.node() else { continue };
            let (table, key) = match &scan.source {
                Source::Table(name) => (inputs.tables.get(name)?, name.key()),
                Source::Stage(index) => {
                    let StageTable { stage, table, record, .. } = &earlier[*index];
                    let record = record.as_ref()?;
                    pinned.refreshed_to.insert(stage.fingerprint.clone(), record.version);
                    for (name, pin) in &record.tables {
                        pinned
                            .tables
                            .entry(name.clone())
                            .or_insert(Pin { columns: BTreeMap::new(), ..pin.clone() });
                    }
                    (table.as_ref()?, stage.fingerprint.clone())
                }
                Source::LastRound => continue,
            };
            let pins = if matches!(scan.source, Source::Table(_)) {
                &mut pinned.tables
            } else {
                &mut pinned.stages
            };
            let pin = pins.entry(key.clone()).or_insert_with(|| Pin::of(table));
            if matches!(scan.source, Source::Table(_)) {
                pin.columns.extend(scan.columns.iter().filter_map(|(_, name)| {
                    Some((name.to_lowercase(), table.column_identity(name)?))
                }));
            }
            pinned.sources.insert(scan.source.clone(), table.clone());
            pinned.keys.insert(scan.source.clone(), key);
        }
        Some(pinned)
    }
}
