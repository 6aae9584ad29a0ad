//! Turning streams of batches into data files: split by partition, cut to size, and sorted.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use chrono::Utc;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::task::JoinSet;

use super::encode::{Encoder, OpenFile};
use super::feed::{self, CHANGE_TYPE};
use super::staging::Staging;
use crate::column::{Column, Columns, conform};
use crate::delta::actions::{Add, Metadata, PartitionValues};
use crate::delta::{partition, schema};
use crate::iceberg::publish::FieldIds;
use crate::label::Label;
use crate::{Error, Result};

/// Deleting one row may mean rewriting its file, so files stay modest.
pub(super) const FILE_ROWS: usize = 1 << 20;

/// A file this large is not merged with others, however few its rows.
pub(super) const LARGE_BYTES: u64 = 4 << 20;

/// How much one stream may hold before it encodes its rows, which halves them or better. All
/// streams together get an eighth of the memory limit, within these bounds for each.
const LEAST_BUFFER: usize = 8 << 20;
const MOST_BUFFER: usize = 96 << 20;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) struct Writer {
    pub staging: Arc<Staging>,
    kind: FileKind,
    pub columns: Arc<Columns>,
    labels: Vec<Label>,
    required: Vec<usize>,
    pub partition_by: Vec<usize>,
    encoder: Encoder,
}

enum FileKind {
    Data,
    Changes,
}

#[derive(Default)]
pub(super) struct NewFiles {
    pub files: Vec<Add>,
    pub rows: u64,
}

/// The rows of one partition that wait to be written.
#[derive(Default)]
struct Buffer {
    /// Those that come before the batches.
    encoded: Option<OpenFile>,
    batches: Vec<RecordBatch>,
    rows: usize,
    /// Of the batches.
    bytes: usize,
}

impl Writer {
    pub(super) fn new(staging: Staging, metadata: &Metadata) -> Result<Self> {
        let layout = metadata.layout();
        let columns = schema::columns(&staging.table, metadata)?;
        let required = schema::required_columns(&staging.table, metadata)?;
        let partition_by: Vec<usize> =
            layout.partition_by.iter().map(|name| columns.require(name)).try_collect()?;
        for column in partition_by.iter().map(|&index| &columns.all[index]) {
            if !partition::can_partition_by(&column.data_type) {
                let (name, data_type) = (&column.name, &column.data_type);
                return Err(Error::Invalid(format!(
                    "cannot partition by `{name}`, of type {data_type}"
                )));
            }
        }
        if !partition_by.iter().all_unique() || partition_by.len() == columns.all.len() {
            return Err(Error::Invalid(
                "partition columns must differ, and leave at least one other column".into(),
            ));
        }
        let stored = (0..columns.all.len()).filter(|index| !partition_by.contains(index)).collect();
        let mapped = schema::mapped_labels(&staging.table, metadata)?;
        let labels = mapped
            .or_else(|| FieldIds::of(metadata, &columns).map(|ids| ids.labels))
            .unwrap_or_default();
        let encoder = Encoder::new(&columns, &labels, stored, &layout.cluster_by);
        Ok(Self {
            staging: staging.into(),
            kind: FileKind::Data,
            columns,
            labels,
            required,
            partition_by,
            encoder,
        })
    }

    /// A writer of the same table's change files, whose last column is each row's kind of change.
    pub(super) fn of_change_files(&self) -> Self {
        let columns = Columns::new(
            [&self.columns.all[..], &[Column::new(CHANGE_TYPE, DataType::Utf8View)]].concat(),
        );
        let (staging, partition_by) = (self.staging.clone(), self.partition_by.clone());
        let stored = (0..columns.all.len()).filter(|index| !partition_by.contains(index)).collect();
        let encoder = Encoder::new(&columns, &self.labels, stored, &[]);
        Self {
            staging,
            kind: FileKind::Changes,
            columns,
            labels: Vec::new(),
            required: Vec::new(),
            partition_by,
            encoder,
        }
    }

    /// Writes up to `at_once` streams at a time, each on its own task. The answers are in the order
    /// of the streams.
    pub(super) async fn write_all(
        self: &Arc<Self>,
        streams: Vec<BoxStream<'static, Result<RecordBatch>>>,
        at_once: usize,
    ) -> Result<Vec<NewFiles>> {
        let mut all: Vec<NewFiles> = streams.iter().map(|_| NewFiles::default()).collect();
        let share = atoll_memory::limit() / 8 / at_once.min(streams.len()).max(1);
        let most_bytes = share.clamp(LEAST_BUFFER, MOST_BUFFER);
        let mut waiting = streams.into_iter().enumerate();
        let mut tasks = JoinSet::new();
        loop {
            for (index, batches) in waiting.by_ref().take(at_once - tasks.len()) {
                let writer = self.clone();
                tasks.spawn(async move {
                    writer.write(batches, most_bytes).await.map(|written| (index, written))
                });
            }
            match tasks.join_next().await {
                None => return Ok(all),
                Some(Ok(Ok((index, written)))) => all[index] = written,
                Some(Ok(Err(error))) => {
                    // Waiting for the others to stop means that their files are known, and go with
                    // the transaction.
                    tasks.shutdown().await;
                    return Err(error);
                }
                Some(Err(error)) => return Err(Error::External(error.into())),
            }
        }
    }

    async fn write(
        &self,
        mut batches: BoxStream<'static, Result<RecordBatch>>,
        most_bytes: usize,
    ) -> Result<NewFiles> {
        let mut written = NewFiles::default();
        let mut buffers = HashMap::<PartitionValues, Buffer>::new();
        let mut bytes = 0;
        while let Some(batch) = batches.try_next().await? {
            written.rows += batch.num_rows() as u64;
            for start in (0..batch.num_rows()).step_by(FILE_ROWS / 16) {
                let piece = self
                    .conform(&batch.slice(start, (batch.num_rows() - start).min(FILE_ROWS / 16)))?;
                for (partition, rows) in self.split(piece)? {
                    let size: usize = rows.columns().iter().map(size_of_rows).sum();
                    let buffer = buffers.entry(partition.clone()).or_default();
                    (buffer.rows, buffer.bytes) =
                        (buffer.rows + rows.num_rows(), buffer.bytes + size);
                    buffer.batches.push(rows);
                    bytes += size;
                    let full = match buffer.rows {
                        FILE_ROWS.. => Some(partition),
                        _ if bytes < most_bytes => None,
                        _ => buffers
                            .iter()
                            .max_by_key(|(_, buffer)| buffer.bytes)
                            .map(|(largest, _)| largest.clone()),
                    };
                    let full = full.and_then(|partition| buffers.remove_entry(&partition));
                    let Some((partition, mut buffer)) = full else { continue };
                    bytes -= buffer.bytes;
                    let file = self.encode(&mut buffer)?;
                    // A small file stays open, or compaction would merge it into others as small.
                    let is_small = buffer.rows < FILE_ROWS && (file.bytes() as u64) < LARGE_BYTES;
                    if is_small && buffers.is_empty() {
                        buffers.insert(partition, Buffer { encoded: Some(file), ..buffer });
                    } else {
                        written.files.push(self.write_file(partition, file).await?);
                    }
                }
            }
            // A stream of local reads is always ready, and would otherwise keep the thread and
            // ignore cancellation.
            tokio::task::consume_budget().await;
        }
        let rest = buffers
            .into_iter()
            .map(|(partition, mut buffer)| async move {
                self.write_file(partition, self.encode(&mut buffer)?).await
            })
            .collect_vec();
        written.files.extend(stream::iter(rest).buffer_unordered(8).try_collect::<Vec<_>>().await?);
        Ok(written)
    }

    fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (table, columns) = (&self.staging.table, &self.columns.all);
        if batch.num_columns() != columns.len() {
            let (given, wanted) = (batch.num_columns(), columns.len());
            return Err(Error::Invalid(format!(
                "cannot write {given} columns to {table}, which has {wanted}"
            )));
        }
        if let Some(&index) =
            self.required.iter().find(|&&index| batch.column(index).logical_null_count() > 0)
        {
            return Err(Error::Invalid(format!(
                "column `{}` of {table} may not be NULL",
                columns[index].name
            )));
        }
        let arrays = columns
            .iter()
            .zip(batch.columns())
            .map(|(column, array)| conform(array, &column.data_type))
            .try_collect()?;
        Ok(RecordBatch::try_new(self.columns.schema.clone(), arrays)?)
    }

    fn split(&self, batch: RecordBatch) -> Result<Vec<(PartitionValues, RecordBatch)>> {
        if self.partition_by.is_empty() {
            return Ok(vec![(PartitionValues::new(), batch)]);
        }
        let keys = self.partition_by.iter().map(|&index| batch.column(index).clone()).collect_vec();
        let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
        let encoded = RowConverter::new(fields)?.convert_columns(&keys)?;
        let partition = |rows: Vec<u32>| {
            let values = self.partition_values(&keys, rows[0] as usize)?;
            Ok((values, take_record_batch(&batch, &UInt32Array::from(rows))?))
        };
        encoded.iter().zip(0..).into_group_map().into_values().map(partition).collect()
    }

    /// `keys` are the partition columns.
    pub(super) fn partition_values(
        &self,
        keys: &[ArrayRef],
        row: usize,
    ) -> Result<PartitionValues> {
        let value = |(&index, key): (&usize, &ArrayRef)| {
            let column = &self.columns.all[index];
            match partition::format(key, row)? {
                Some(text) if text.is_empty() => Err(Error::Invalid(format!(
                    "partition column `{0}` holds an empty string, which Delta would read back as NULL; \
                     use nullif({0}, '') or cluster by it instead",
                    column.name
                ))),
                text => Ok((column.stored_name.clone(), text)),
            }
        };
        self.partition_by.iter().zip(keys).map(value).collect()
    }

    /// A path for a new file, from the table's folder.
    pub(super) fn new_path(&self, partition_values: &PartitionValues) -> String {
        let mut path = String::new();
        for name in self.partition_by.iter().map(|&index| &self.columns.all[index].stored_name) {
            let value = partition_values[name].as_deref().unwrap_or("__HIVE_DEFAULT_PARTITION__");
            // Only the log's value counts, so the folder's can be cut short to fit the file system.
            let escape = |text: &str| {
                utf8_percent_encode(text, ESCAPED).flat_map(str::chars).take(100).join("")
            };
            path += &format!("{}={}/", escape(name), escape(value));
        }
        match self.kind {
            FileKind::Data => format!("{path}part-{}.parquet", self.staging.new_id()),
            FileKind::Changes => {
                format!("{}/{path}part-{}.parquet", feed::FOLDER, self.staging.new_id())
            }
        }
    }

    /// Takes all the buffer's rows, as a file.
    fn encode(&self, buffer: &mut Buffer) -> Result<OpenFile> {
        atoll_memory::require(std::mem::take(&mut buffer.bytes), "a batch of rows to write")
            .map_err(|error| Error::External(error.into()))?;
        Ok(match (buffer.encoded.take(), std::mem::take(&mut buffer.batches)) {
            (Some(file), batches) if batches.is_empty() => file,
            (file, batches) => self.encoder.append(file, batches)?,
        })
    }

    async fn write_file(&self, partition_values: PartitionValues, file: OpenFile) -> Result<Add> {
        let (content, stats) = self.encoder.close(file)?;
        let path = self.new_path(&partition_values);
        let size = content.len() as u64;
        self.staging.put(self.staging.table.resolve(&path)?, content.into()).await?;
        Ok(Add {
            path: path.replace('%', "%25"),
            partition_values,
            size,
            modification_time: Utc::now().timestamp_millis(),
            data_change: true,
            stats: Some(stats.to_json()),
            tags: None,
            deletion_vector: None,
        })
    }
}

/// The memory of these rows alone, and not of the larger buffers that they may be a part of.
fn size_of_rows(array: &ArrayRef) -> usize {
    match array.as_string_view_opt() {
        Some(strings) => strings.len() * 16 + strings.total_buffer_bytes_used(),
        None => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_array_memory_size()),
    }
}
