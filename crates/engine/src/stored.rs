//! A stage's table as it stands, and whether a refresh can go on from there.

use std::collections::{BTreeMap, HashMap};

use atoll_incremental::{ChangedSources, ClockUse, Stage};
use atoll_ir::{Node, Revision, Source};
use atoll_lake::{Definition, HIDDEN_FOLDER, Layout, Location, Salvage, Snapshot, TableHandle};
use chrono::{DateTime, Utc};
use itertools::Itertools;

use crate::model::named_schema;
use crate::progress::{Pin, Record, same_versions};
use crate::source::Bound;
use crate::{Error, Inputs, Kind, Model, Reason, Result};

pub(crate) struct Stored<'m> {
    pub(crate) stage: &'m Stage,
    pub(crate) is_visible: bool,
    pub(crate) location: Location,
    /// The model's folder.
    home: Location,
    pub(crate) definition: Definition,
    pub(crate) table: Option<Snapshot>,
    pub(crate) record: Option<Record>,
    /// What is wrong with the table's log or files.
    pub(crate) damage: Option<String>,
    /// A damaged log, which must be mended before the table can be written. Until then there is no `table`.
    broken_log: Option<Salvage>,
    /// What has been corrected in the model's plan since the record was written.
    corrections: Vec<&'static str>,
}

/// Which tables a materialized view may take the place of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Replacing {
    /// Only those that can be computed again.
    Views,
    AnyModel,
}

/// The tables and stages that one stage reads, as this run has them.
pub(crate) struct Pinned {
    pub(crate) sources: HashMap<Source, Snapshot>,
    pub(crate) tables: BTreeMap<String, Pin>,
    pub(crate) stages: BTreeMap<String, Pin>,
    keys: HashMap<Source, String>,
    pub(crate) now: DateTime<Utc>,
}

pub(crate) enum Standing {
    Current,
    /// Its sources' changes since the last refresh can be read.
    Behind(HashMap<Source, Bound>, ChangedSources),
    Rebuild(Reason),
}

pub(crate) fn stages_folder(model: &Model) -> Location {
    model.location.join(HIDDEN_FOLDER).join("stages").rebuildable()
}

/// Fails unless what the model's folder holds may be overwritten.
async fn open_visible(model: &Model, replacing: Replacing) -> Result<Salvage> {
    let salvage = match model.takes_over {
        true => TableHandle::at(&model.location).salvage().await?,
        false => crate::salvage_own(&model.location).await?,
    };
    match (Kind::of_salvage(&salvage).await?, replacing, salvage) {
        (Some(Kind::Streaming), Replacing::Views, _) => Err(Error::Definition(
            "it is a streaming table, whose input may be gone; to replace it, refresh with --full-refresh".into(),
        )),
        (Some(Kind::Streaming), Replacing::AnyModel, salvage) => {
            // A record of a newer format is refused, although it is not needed.
            if let Some(table) = &salvage.table {
                Record::named_by(table, Kind::Streaming.app_id()).await?;
            }
            Ok(salvage)
        }
        // Nothing says that its rows can be computed again.
        (None, Replacing::Views, Salvage { damage: Some(damage), .. }) => Err(damage.into()),
        (.., salvage) => Ok(salvage),
    }
}

impl<'m> Stored<'m> {
    /// The tables of a model's stages. Fails if its folder holds something else.
    pub(crate) async fn open_all(model: &Model, stages: &'m [Stage]) -> Result<Vec<Self>> {
        Self::open_all_replacing(model, stages, Replacing::Views).await
    }

    pub(crate) async fn open_all_replacing(
        model: &Model,
        stages: &'m [Stage],
        replacing: Replacing,
    ) -> Result<Vec<Self>> {
        crate::result_schema(&model.query)?;
        futures::future::try_join_all(stages.iter().map(|stage| Self::open(model, stages, stage, replacing))).await
    }

    async fn open(model: &Model, all: &[Stage], stage: &'m Stage, replacing: Replacing) -> Result<Self> {
        let is_visible = stage.index + 1 == all.len();
        let schema = named_schema(stage.columns.iter().map(|(column, name)| (column, name)));
        let (location, definition) = if is_visible {
            (
                model.location.clone(),
                Definition { schema, layout: model.layout.clone(), properties: model.properties.clone() },
            )
        } else {
            let layout = Layout { partition_by: Vec::new(), cluster_by: stage.keys() };
            let properties = [("delta.enableDeletionVectors".into(), "true".into())].into();
            (stages_folder(model).join(&stage.fingerprint), Definition { schema, layout, properties })
        };
        let salvage = if is_visible {
            open_visible(model, replacing).await?
        } else {
            TableHandle::at(&location).salvage().await?
        };
        let damage = salvage.damage.as_ref().map(ToString::to_string);
        let (table, broken_log) = if damage.is_some() { (None, Some(salvage)) } else { (salvage.table, None) };
        let (record, corrections) = Default::default();
        let mut stored = Self {
            stage,
            is_visible,
            location,
            home: model.location.clone(),
            definition,
            table,
            record,
            damage,
            broken_log,
            corrections,
        };
        stored.read_record().await?;
        if let Some(record) = stored.record.as_ref().filter(|record| record.fingerprint != stage.fingerprint) {
            let plans = all.iter().map(|stage| &stage.query).chain([&model.query.rel]);
            stored.corrections =
                plans.flat_map(|plan| Revision(record.revision).corrected_since(plan)).unique().collect();
        }
        Ok(stored)
    }

    /// Also holds the table's files against its log, and its log against the record.
    async fn read_record(&mut self) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        self.record = Record::of(table).await?;
        let Some(record) = &self.record else { return Ok(()) };
        let damage = match table.check_file_sizes() {
            Err(error) if error.damaged_file().is_some() => Some(error.to_string()),
            Err(error) => return Err(error.into()),
            Ok(()) if record.describes(table).await? => None,
            Ok(()) => Some(format!("the log of {} does not match its progress record", self.location)),
        };
        self.damage = self.damage.take().or(damage);
        Ok(())
    }

    /// Makes a table whose log is damaged one that can be written. The model's own keeps its id and history if it can.
    pub(crate) async fn mend(&mut self) -> Result<()> {
        let Some(mut salvage) = self.broken_log.take() else { return Ok(()) };
        if !self.is_visible {
            return Ok(self.location.remove_all().await?);
        }
        salvage.mend().await?;
        self.table = salvage.table;
        self.read_record().await
    }

    /// What the stage reads, or None if a table is not there yet. `earlier` are the stages before it.
    pub(crate) fn pin(&self, inputs: &Inputs, earlier: &[Stored]) -> Option<Pinned> {
        let (sources, tables, stages, keys) = Default::default();
        let mut pinned = Pinned { sources, tables, stages, keys, now: inputs.now };
        for rel in self.stage.query.nodes() {
            let Node::Scan(scan) = rel.node() else { continue };
            let (table, key) = match &scan.source {
                Source::Table(name) => (inputs.tables.get(name)?, name.key()),
                Source::Stage(index) => {
                    for (name, pin) in &earlier[*index].record.as_ref()?.tables {
                        pinned.tables.entry(name.clone()).or_insert(Pin { columns: BTreeMap::new(), ..pin.clone() });
                    }
                    (earlier[*index].table.as_ref()?, earlier[*index].stage.fingerprint.clone())
                }
                Source::LastRound => continue,
            };
            let pins = if matches!(scan.source, Source::Table(_)) { &mut pinned.tables } else { &mut pinned.stages };
            let pin = pins.entry(key.clone()).or_insert_with(|| Pin::of(table));
            if matches!(scan.source, Source::Table(_)) {
                pin.columns.extend(
                    scan.columns
                        .iter()
                        .filter_map(|(_, name)| Some((name.to_lowercase(), table.column_identity(name)?))),
                );
            }
            pinned.sources.insert(scan.source.clone(), table.clone());
            pinned.keys.insert(scan.source.clone(), key);
        }
        Some(pinned)
    }

    /// Why the table itself is no starting point, if it is not.
    pub(crate) async fn flaw(&self) -> Result<Option<Reason>> {
        if let Some(damage) = &self.damage {
            return Ok(Some(Reason::Damaged(damage.clone())));
        }
        let Some(table) = &self.table else {
            return Ok(Some(if self.is_visible { Reason::FirstBuild } else { Reason::StateLost }));
        };
        if self.is_visible && Kind::of(table) != Some(Kind::View) {
            return Ok(Some(Reason::FirstBuild));
        }
        let Some(record) = &self.record else {
            return Ok(Some(if self.is_visible { Reason::ProgressLost } else { Reason::StateLost }));
        };
        if self.is_edited() {
            return Ok(Some(self.edit()));
        }
        let untouched = record.version == table.version()
            || match table.change_since(record.version).await {
                Err(atoll_lake::Error::HistoryUnavailable { .. }) => false,
                Err(error) if error.damaged_file().is_some() => false,
                change => change?.is_empty(),
            };
        Ok((!untouched).then_some(Reason::Tampered))
    }

    /// Who changed the plan of a table that [`Self::is_edited`].
    pub(crate) fn edit(&self) -> Reason {
        if self.corrections.is_empty() { Reason::Edited } else { Reason::Corrected(self.corrections.join("; and ")) }
    }

    pub(crate) fn is_edited(&self) -> bool {
        let (Some(table), Some(record), Definition { schema, layout, properties }) =
            (&self.table, &self.record, &self.definition)
        else {
            return false;
        };
        let lower = |names: &[String]| names.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>();
        let own = table.layout();
        record.fingerprint != self.stage.fingerprint
            || record.properties != *properties
            || !table
                .schema()
                .fields()
                .iter()
                .map(|field| field.name())
                .eq(schema.fields().iter().map(|field| field.name()))
            || (lower(&own.partition_by), lower(&own.cluster_by))
                != (lower(&layout.partition_by), lower(&layout.cluster_by))
    }

    /// Fails with [`Error::Raced`] if another run has taken the table past what this one pinned.
    pub(crate) async fn standing(&self, pinned: &Pinned) -> Result<Standing> {
        let mut obstacle = self.flaw().await?;
        let Some(record) = &self.record else { return Ok(Standing::Rebuild(obstacle.unwrap_or(Reason::ProgressLost))) };
        let mut bound = HashMap::new();
        for source in self.stage.query.sources() {
            let (table, key) = (&pinned.sources[&source], &pinned.keys[&source]);
            let (then, now) = match source {
                Source::Table(_) => (record.tables.get(key), &pinned.tables[key]),
                _ => (record.stages.get(key), &pinned.stages[key]),
            };
            match since(table, key, then, now, obstacle.is_none()).await? {
                Ok(change) => _ = bound.insert(source, change),
                Err(_) if !matches!(source, Source::Table(_)) => obstacle = obstacle.or(Some(Reason::StateLost)),
                // The model's copy of its files, or its events.
                Err(Reason::SourceReplaced(_) | Reason::HistoryForked(_) | Reason::HistoryExpired(_))
                    if self.home.holds(table.location()) =>
                {
                    obstacle = obstacle.or(Some(Reason::StateLost));
                }
                Err(reason) => obstacle = obstacle.or(Some(reason)),
            }
        }
        if let Some(reason) = obstacle {
            return Ok(Standing::Rebuild(reason));
        }
        let clock = match self.stage.clock_use() {
            Some(ClockUse::Date) => record.clock.date_naive() != pinned.now.date_naive(),
            Some(ClockUse::Instant) => record.clock != pinned.now,
            None => false,
        };
        if !clock && same_versions(&record.tables, &pinned.tables) && same_versions(&record.stages, &pinned.stages) {
            return Ok(Standing::Current);
        }
        let sources = bound.iter().filter_map(|(source, bound)| Some((source.clone(), bound.motion()?))).collect();
        Ok(Standing::Behind(bound, ChangedSources { sources, clock }))
    }
}

/// A source with its change since it was last read, if that is `wanted`, or the reason why there is none.
async fn since(
    table: &Snapshot,
    name: &str,
    then: Option<&Pin>,
    now: &Pin,
    wanted: bool,
) -> Result<Result<Bound, Reason>> {
    let Some(then) = then else { return Ok(Err(Reason::Edited)) };
    if then.id != now.id || (then.version != now.version && !table.follows(then.version).await?) {
        // Either the table is another one or has lost history, or it has moved on and our pin is the stale one.
        let latest = table.latest().await?;
        if latest.is_some_and(|latest| latest.id() != table.id() || latest.version() != table.version()) {
            return Err(Error::Raced);
        }
        if then.id != now.id {
            return Ok(Err(Reason::SourceReplaced(name.into())));
        }
        // Only Delta's versions are in order, and so can be told to have gone back.
        let reason = if table.content_id().is_some() { Reason::HistoryForked } else { Reason::HistoryExpired };
        return Ok(Err(reason(name.into())));
    }
    if wanted && then.is_forked_in(table).await? {
        return Ok(Err(Reason::HistoryForked(name.into())));
    }
    if let Some((column, _)) = now.columns.iter().find(|(column, identity)| then.columns.get(*column) != Some(identity))
    {
        return Ok(Err(Reason::ColumnReplaced { table: name.into(), column: column.clone() }));
    }
    if then.version == now.version || !wanted {
        return Ok(Ok(Bound::still(table)));
    }
    Ok(match table.change_since(then.version).await {
        Err(atoll_lake::Error::HistoryUnavailable { .. }) => Err(Reason::HistoryExpired(name.into())),
        Err(error) if error.damaged_file().is_some() => Err(Reason::unreadable(error)),
        change => Ok(Bound::new(table, then.version, change?)),
    })
}
