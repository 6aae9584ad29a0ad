//! Making the next version of a Delta table, and keeping the table cheap.
//!
//! A [`Transaction`] gathers new files (`writer`, `encode`, `adopt`) and deleted rows (`delete`),
//! and makes them visible in one step (`commit`), with change files if the table asks (`feed`).
//! `kernel` drafts that step for tables with further features. `compact` and `vacuum` are the upkeep.

mod adopt;
mod commit;
mod compact;
mod delete;
mod encode;
mod feed;
mod kernel;
mod log_expiry;
mod restore;
mod staging;
mod vacuum;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, FieldRef, Fields, Schema, SchemaRef};
use chrono::Utc;
use futures::stream::BoxStream;
use itertools::Itertools;
use serde_json::json;
use tokio::task::JoinHandle;
use uuid::Uuid;

use self::delete::Replacement;
use self::feed::Feed;
use self::staging::Staging;
use self::writer::Writer;
use crate::column::Column;
use crate::delta::actions::{Add, CLUSTER_BY, Format, Metadata, Protocol};
use crate::delta::file::File;
use crate::delta::{DeltaSnapshot, protocol, schema};
use crate::iceberg::publish;
use crate::{ContentId, Error, Layout, Location, Result, Snapshot, TableHandle, Version};

pub(crate) use self::adopt::describe;
pub use self::log_expiry::Retention;
pub(crate) use self::staging::intended_version;

/// What a table is, apart from its rows.
#[derive(Clone, Debug)]
pub struct Definition {
    pub schema: SchemaRef,
    pub layout: Layout,
    pub properties: BTreeMap<String, String>,
}

/// Changes that no one sees before [`Self::commit`]. Dropping it removes the files that it wrote.
pub struct Transaction {
    handle: TableHandle,
    /// The version that must still be the latest at the commit.
    base: Option<Arc<DeltaSnapshot>>,
    metadata: Metadata,
    protocol: Protocol,
    writer: Arc<Writer>,
    added: Vec<Add>,
    /// The files of `base` that go, by their number, with what takes their place.
    replaced: BTreeMap<usize, Replacement>,
    transactions: BTreeMap<String, i64>,
    changes_data: bool,
    feed: Feed,
    /// Whether the log is still as it was, if that is being found out already.
    looking: Option<JoinHandle<Result<bool>>>,
    may_be_lost: bool,
}

impl TableHandle {
    /// Starts to create the table, or to overwrite `current`, whose id and history are kept.
    pub fn replace(
        &self,
        current: Option<&Snapshot>,
        definition: Definition,
    ) -> Result<Transaction> {
        let base = current.map(Snapshot::writable).transpose()?;
        let mut transaction = Transaction::define(self.clone(), base, definition)?;
        transaction.delete_all();
        Ok(transaction)
    }
}

impl Transaction {
    /// Like [`TableHandle::replace`], for columns that were renamed, dropped or given another type.
    /// `origins` has for each new column its position in `current`, if it was there, and it keeps
    /// what other tools noted of it.
    pub fn reshape(
        current: &Snapshot,
        definition: Definition,
        origins: &[Option<usize>],
    ) -> Result<Self> {
        let (table, base) = (current.location(), current.writable()?);
        let fields = definition.schema.fields().clone();
        let Self { mut metadata, protocol, .. } =
            Self::define(current.handle(), Some(base.clone()), definition)?;
        schema::keep_annotations(table, &base.metadata, &mut metadata, &fields, origins)?;
        let mut transaction = Self::new(current.handle(), Some(base), metadata, protocol)?;
        transaction.delete_all();
        Ok(transaction)
    }

    /// Like [`Self::update`], with other properties or comments, another sort key, or more columns
    /// and nested fields.
    pub fn alter(current: &Snapshot, mut definition: Definition) -> Result<Self> {
        let (table, base) = (current.location(), current.writable()?);
        let old_fields = current.declared_schema().fields().clone();
        let origin = |field: &FieldRef| old_fields.find(field.name()).map(|(position, _)| position);
        let origins = definition.schema.fields().iter().map(origin).collect_vec();
        let fields =
            definition.schema.fields().iter().zip(&origins).map(|(field, origin)| match origin {
                Some(position) => schema::with_rules_of(&old_fields[*position], field),
                None => Ok(Field::clone(field)),
            });
        let fields: Fields = fields.try_collect::<_, Vec<_>, _>()?.into();
        definition.schema = Schema::new(fields.clone()).into();
        let mut transaction = Self::define(current.handle(), Some(base.clone()), definition)?;
        let columns = schema::columns(table, &transaction.metadata)?;
        let is_lost = |old: &&Column| {
            !columns.get(&old.name).is_some_and(|new| new.name == old.name && new.extends(old))
        };
        if let Some(lost) = base.description.columns.all.iter().find(is_lost) {
            return Err(Error::Invalid(format!(
                "column `{}` of {table} cannot be dropped or changed in place",
                lost.name
            )));
        }
        if transaction.metadata.partition_columns != base.metadata.partition_columns {
            return Err(Error::Invalid(format!(
                "the partition columns of {table} cannot be changed in place"
            )));
        }
        schema::keep_annotations(
            table,
            &base.metadata,
            &mut transaction.metadata,
            &fields,
            &origins,
        )?;
        Self::new(current.handle(), Some(base), transaction.metadata, transaction.protocol)
    }

    fn define(
        handle: TableHandle,
        base: Option<Arc<DeltaSnapshot>>,
        definition: Definition,
    ) -> Result<Self> {
        let table = handle.location();
        let Definition { schema, layout, properties: mut configuration } = definition;
        let old = base.as_ref().map(|base| &base.metadata);
        configuration.retain(|name, value| {
            let is_set_already = old.is_some_and(|old| old.configuration.get(name) == Some(value));
            name != CLUSTER_BY && (is_set_already || !protocol::only_chooses_format(name))
        });
        if !layout.cluster_by.is_empty() {
            configuration.insert(CLUSTER_BY.into(), json!(layout.cluster_by).to_string());
        }
        let mut metadata = Metadata {
            id: old.map_or_else(|| Uuid::new_v4().to_string(), |old| old.id.clone()),
            name: old.and_then(|old| old.name.clone()),
            description: old.and_then(|old| old.description.clone()),
            format: Format {
                provider: "parquet".into(),
                options: old.map(|old| old.format.options.clone()).unwrap_or_default(),
            },
            schema_string: schema::to_json(schema.fields())?.to_string(),
            partition_columns: Vec::new(),
            created_time: old.map_or(Some(Utc::now().timestamp_millis()), |old| old.created_time),
            configuration,
        };
        let columns = schema::columns(table, &metadata)?;
        for name in &layout.partition_by {
            metadata.partition_columns.push(columns.all[columns.require(name)?].name.clone());
        }
        layout.cluster_by.iter().try_for_each(|name| columns.require(name).map(drop))?;
        publish::carry_over(base.as_deref(), &mut metadata, &columns);
        let protocol =
            protocol::lowest(base.as_ref().map(|base| &*base.protocol), &metadata, &columns.all);
        if let Some(base) = &base {
            protocol::check_writable(table, &base.protocol, &base.metadata)?;
        }
        protocol::check_writable(table, &protocol, &metadata)?;
        Self::new(handle, base, metadata, protocol)
    }

    /// Adds rows to `current` and deletes rows from it.
    pub fn update(current: &Snapshot) -> Result<Self> {
        let base = current.writable()?;
        protocol::check_writable(current.location(), &base.protocol, &base.metadata)?;
        Self::edit(current)
    }

    /// Like [`Self::update`], for more tables than that takes. The caller sees to it that the rows
    /// which it writes keep the [`Snapshot::rules`].
    pub fn edit(current: &Snapshot) -> Result<Self> {
        let base = current.writable()?;
        let (metadata, protocol) =
            (Metadata::clone(&base.metadata), Protocol::clone(&base.protocol));
        Self::new(current.handle(), Some(base), metadata, protocol)
    }

    fn new(
        handle: TableHandle,
        base: Option<Arc<DeltaSnapshot>>,
        metadata: Metadata,
        protocol: Protocol,
    ) -> Result<Self> {
        let table = handle.location();
        protocol::check_editable(table, &protocol, &metadata)?;
        let staging = Staging::new(table, base.as_ref().map_or(0, |base| base.state.version + 1));
        let writer = Arc::new(Writer::new(staging, &metadata)?);
        publish::check(&metadata, &writer.columns)?;
        let (added, replaced, transactions, feed) = Default::default();
        Ok(Self {
            handle,
            base,
            metadata,
            protocol,
            writer,
            added,
            replaced,
            transactions,
            changes_data: true,
            feed,
            looking: None,
            may_be_lost: false,
        })
    }

    /// Writes each stream on a task of its own, and returns the number of rows. Columns are taken
    /// by position.
    pub async fn write(
        &mut self,
        streams: Vec<BoxStream<'static, Result<RecordBatch>>>,
    ) -> Result<u64> {
        let count = streams.len();
        let written = self.writer.write_all(streams, count).await?;
        let rows = written.iter().map(|written| written.rows).sum();
        self.added.extend(written.into_iter().flat_map(|written| written.files));
        Ok(rows)
    }

    /// Stores a number under `app_id`, in the same commit as the rows. It outlives the clean-up of
    /// the log.
    pub fn set_transaction(&mut self, app_id: &str, version: i64) {
        self.transactions.insert(app_id.to_owned(), version);
    }

    /// Has a file that the caller wrote in the table's folder reach the disk before the commit
    /// does, in one batch with the transaction's own.
    pub fn sync_with(&mut self, file: &Location) {
        self.writer.staging.sync(file);
    }

    /// The [`Snapshot::content_id`] of the version that this makes.
    pub fn content_id(&self) -> ContentId {
        let mut content = self.base.as_ref().map(|base| base.state.content).unwrap_or_default();
        self.removed_files().for_each(|file| content.remove(&file.add));
        self.added_files().for_each(|add| content.add(add));
        content
    }

    fn needs_kernel(&self) -> bool {
        protocol::kernel_feature(&self.protocol, &self.metadata).is_some()
    }

    fn removed_files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.base
            .iter()
            .flat_map(|base| self.replaced.keys().map(|&number| &base.live_files()[number]))
    }

    fn added_files(&self) -> impl Iterator<Item = &Add> {
        self.replaced.values().flat_map(|replacement| &replacement.files).chain(&self.added)
    }

    /// Whether it makes the table, or changes its columns, layout or properties.
    pub fn redefines(&self) -> bool {
        self.base.as_ref().is_none_or(|base| *base.metadata != self.metadata)
    }

    /// The version that this will be, if it commits.
    pub fn version(&self) -> Version {
        Version(self.writer.staging.version)
    }
}
