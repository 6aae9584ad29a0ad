//! A stage's table as it stands: its log, its progress record, and any damage.

use std::collections::BTreeMap;

use atoll_incremental::Stage;
use atoll_ir::Revision;
use atoll_lake::{
    Definition, HIDDEN_FOLDER, Layout, Location, Salvage, Snapshot, TableHandle, Transaction,
};
use itertools::Itertools;

use crate::model::{DELETION_VECTORS, named_schema};
use crate::state::ownership::salvage_own;
use crate::state::progress::Record;
use crate::{Error, Kind, Model, Reason, Result};

pub(crate) struct StageTable<'m> {
    pub(crate) stage: &'m Stage,
    pub(crate) is_visible: bool,
    pub(crate) handle: TableHandle,
    /// The model's folder.
    pub(super) home: Location,
    pub(crate) definition: Definition,
    /// Those of its properties whose edit is an edit of the model.
    pub(crate) declared_properties: BTreeMap<String, String>,
    pub(crate) table: Option<Snapshot>,
    pub(crate) record: Option<Record>,
    /// What is wrong with the table's log or files.
    pub(crate) damage: Option<String>,
    /// A damaged log, which must be mended before the table can be written. Until then there is no
    /// `table`.
    broken_log: Option<Salvage>,
    /// What has been corrected in the model's plan since the record was written.
    pub(super) corrections: Vec<&'static str>,
}

/// Which tables a materialized view may take the place of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Replacing {
    /// Only those that can be computed again.
    Views,
    AnyModel,
}

pub(crate) fn stages_folder(model: &Model) -> Location {
    model.location.join(HIDDEN_FOLDER).join("stages").rebuildable()
}

/// What a table's folder holds, and the record that its log names.
pub(crate) struct Opened {
    salvage: Salvage,
    pub(super) record: Option<Record>,
}

impl Opened {
    pub(super) async fn of(salvage: Salvage) -> Result<Self> {
        let record = match &salvage.table {
            Some(table) => Record::of(table).await?,
            None => None,
        };
        Ok(Self { salvage, record })
    }
}

/// Fails unless what the model's folder holds may be overwritten.
pub(super) async fn open_visible(model: &Model, replacing: Replacing) -> Result<Salvage> {
    let salvage = match model.takes_over {
        true => model.table().salvage().await?,
        false => salvage_own(&model.table()).await?,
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

impl<'m> StageTable<'m> {
    /// The tables of a model's stages. The last is the `visible` one, which is open already.
    pub(crate) async fn open_all(
        model: &Model,
        stages: &'m [Stage],
        visible: Opened,
    ) -> Result<Vec<Self>> {
        let opened = stages.iter().skip(1).map(|_| None).chain([Some(visible)]);
        let tables = stages
            .iter()
            .zip(opened)
            .map(|(stage, opened)| Self::open(model, stages, stage, opened));
        futures::future::try_join_all(tables).await
    }

    async fn open(
        model: &Model,
        all: &[Stage],
        stage: &'m Stage,
        opened: Option<Opened>,
    ) -> Result<Self> {
        let is_visible = stage.index + 1 == all.len();
        let schema = named_schema(stage.columns.iter().map(|(column, name)| (column, name)));
        let (handle, definition) = if is_visible {
            (
                model.table(),
                Definition {
                    schema,
                    layout: model.layout.clone(),
                    properties: model.table_properties(),
                },
            )
        } else {
            let layout = Layout { partition_by: Vec::new(), cluster_by: stage.keys() };
            let properties = [(DELETION_VECTORS.into(), "true".into())].into();
            (
                TableHandle::at(&stages_folder(model).join(&stage.fingerprint)),
                Definition { schema, layout, properties },
            )
        };
        let Opened { salvage, record } = match opened {
            Some(opened) => opened,
            None => Opened::of(handle.salvage().await?).await?,
        };
        let damage = salvage.damage.as_ref().map(ToString::to_string);
        let (table, broken_log) =
            if damage.is_some() { (None, Some(salvage)) } else { (salvage.table, None) };
        let (record, corrections) = (record.filter(|_| table.is_some()), Vec::new());
        let mut stored = Self {
            stage,
            is_visible,
            handle,
            home: model.location.clone(),
            declared_properties: if is_visible {
                model.declared_properties()
            } else {
                definition.properties.clone()
            },
            definition,
            table,
            record,
            damage,
            broken_log,
            corrections,
        };
        stored.check_record().await?;
        if let Some(record) =
            stored.record.as_ref().filter(|record| record.fingerprint != stage.fingerprint)
        {
            let plans = all.iter().map(|stage| &stage.query).chain([&model.query.rel]);
            stored.corrections = plans
                .flat_map(|plan| Revision(record.revision).corrected_since(plan))
                .unique()
                .collect();
        }
        Ok(stored)
    }

    /// Holds the table's files against its log, and its log against the record.
    async fn check_record(&mut self) -> Result<()> {
        let (Some(table), Some(record)) = (&self.table, &self.record) else { return Ok(()) };
        let damage = match table.check_file_sizes() {
            Err(error) if error.damaged_file().is_some() => Some(error.to_string()),
            Err(error) => return Err(error.into()),
            Ok(()) if record.describes(table).await? => None,
            Ok(()) => Some(format!(
                "the log of {} does not match its progress record",
                self.handle.location()
            )),
        };
        self.damage = self.damage.take().or(damage);
        Ok(())
    }

    /// Turns them on, in a commit that changes no row, if the project has come to allow them.
    pub(crate) async fn allow_deletion_vectors(&mut self) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let has_them = |properties: &BTreeMap<_, _>| properties.contains_key(DELETION_VECTORS);
        if !has_them(&self.definition.properties)
            || has_them(&self.declared_properties)
            || has_them(table.properties())
        {
            return Ok(());
        }
        let mut properties = table.properties().clone();
        properties.insert(DELETION_VECTORS.into(), "true".into());
        let definition =
            Definition { schema: table.declared_schema(), layout: table.layout(), properties };
        self.table = Some(
            Transaction::alter(table, definition)?
                .commit("SET TBLPROPERTIES", BTreeMap::new())
                .await?,
        );
        Ok(())
    }

    /// Starts a commit that replaces all of its rows, and its definition.
    pub(crate) fn emptied(&self) -> atoll_lake::Result<Transaction> {
        self.handle.replace(self.table.as_ref(), self.definition.clone())
    }

    /// Makes a table whose log is damaged one that can be written. The model's own keeps its id and
    /// history if it can.
    pub(crate) async fn mend(&mut self) -> Result<()> {
        let Some(mut salvage) = self.broken_log.take() else { return Ok(()) };
        if !self.is_visible {
            return Ok(self.handle.location().remove_all().await?);
        }
        salvage.mend().await?;
        let Opened { salvage, record } = Opened::of(salvage).await?;
        (self.table, self.record) = (salvage.table, record);
        self.check_record().await
    }

    /// Why the table itself is no starting point, if it is not.
    pub(crate) async fn rebuild_reason(&self) -> Result<Option<Reason>> {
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
            return Ok(Some(if self.is_visible {
                Reason::ProgressLost
            } else {
                Reason::StateLost
            }));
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
}
