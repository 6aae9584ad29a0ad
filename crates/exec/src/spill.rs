//! Rows that wait on the disk.
//!
//! They lie in files of the temporary folder that have no name, so the system frees the space when
//! the rows are dropped, or the process is killed.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{
    ArrayData, ArrayRef, AsArray, RecordBatch, StringViewArray, UInt32Array, make_array,
};
use arrow::compute::{concat_batches, filter_record_batch, take};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use atoll_ir::{Column, Scalar};
use atoll_scalar::{compile, schema_of};
use datafusion_common::{DataFusionError, Result};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use positioned_io::ReadAt;

use crate::batches::{Batches, batch_of, coalesced, evaluate};
use crate::sizes::{bytes_of, threshold};
use crate::split::Split;
use crate::streams::{BatchStreams, on_own_tasks};

/// What is too large is split into so many parts, and those again if need be.
pub(crate) const PARTS: usize = 32;

/// A merge reads many spills at once, a segment of each.
const SEGMENT_BYTES: usize = 256 << 10;

/// The pieces of all parts are written once they are this large together.
const WAITING_BYTES: usize = 4 << 20;

/// Rows that can be read any number of times, in the order in which they were written.
#[derive(Clone, Default)]
pub(crate) struct Spilled(Vec<Segment>);

/// One batch, in Arrow's stream format.
#[derive(Clone)]
struct Segment {
    file: Arc<File>,
    start: u64,
    bytes: usize,
    rows: usize,
}

/// Writes rows to a file, each into the part that its keys choose.
pub(crate) struct Spill {
    split: Split,
    file: Arc<File>,
    length: u64,
    waiting: Vec<Vec<RecordBatch>>,
    bytes_waiting: usize,
    parts: Vec<Spilled>,
}

impl Spill {
    pub(crate) fn new(split: Split) -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(failure)?.into(),
            length: 0,
            waiting: vec![Vec::new(); split.parts],
            bytes_waiting: 0,
            parts: vec![Spilled::default(); split.parts],
            split,
        })
    }

    /// With a single part.
    pub(crate) fn whole() -> Result<Self> {
        Self::new(Split { keys: Vec::new(), parts: 1, level: 0 })
    }

    /// Spills all streams side by side, and gives the parts.
    pub(crate) async fn all(streams: Vec<Batches>, split: Split) -> Result<Vec<Spilled>> {
        let write = |batches| {
            let split = split.clone();
            async move { Self::new(split)?.write(batches).await }
        };
        let mut all = vec![Spilled::default(); split.parts];
        for parts in on_own_tasks(streams.into_iter().map(write).collect()).await? {
            all.iter_mut().zip(parts).for_each(|(all, part)| all.0.extend(part.0));
        }
        Ok(all)
    }

    pub(crate) async fn write(&mut self, mut batches: Batches) -> Result<Vec<Spilled>> {
        while let Some(batch) = batches.try_next().await? {
            self.push(&batch)?;
        }
        self.take_parts()
    }

    pub(crate) fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        for (part, piece) in self.split.of(batch)? {
            self.waiting[part].push(piece);
        }
        self.bytes_waiting += bytes_of(batch);
        if self.bytes_waiting < WAITING_BYTES { Ok(()) } else { self.flush() }
    }

    /// What has been pushed since the last call.
    pub(crate) fn take_parts(&mut self) -> Result<Vec<Spilled>> {
        self.flush()?;
        Ok(self.parts.iter_mut().map(std::mem::take).collect())
    }

    fn flush(&mut self) -> Result<()> {
        for (waiting, part) in self.waiting.iter_mut().zip(&mut self.parts) {
            let Some(first) = waiting.first() else { continue };
            let all = concat_batches(&first.schema(), &std::mem::take(waiting))?;
            let step = (threshold(SEGMENT_BYTES) * all.num_rows() / bytes_of(&all).max(1)).max(1);
            for start in (0..all.num_rows()).step_by(step) {
                let rows = step.min(all.num_rows() - start);
                let content = encode(&all.slice(start, rows))?;
                (&*self.file).write_all(&content).map_err(failure)?;
                let (file, bytes) = (self.file.clone(), content.len());
                part.0.push(Segment { file, start: self.length, bytes, rows });
                self.length += bytes as u64;
            }
        }
        self.bytes_waiting = 0;
        Ok(())
    }
}

impl Spilled {
    pub(crate) fn rows(&self) -> usize {
        self.0.iter().map(|segment| segment.rows).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|segment| segment.bytes).sum()
    }

    /// So many stretches of its rows, or fewer.
    pub(crate) fn blocks(&self, count: usize) -> Vec<Self> {
        let segments = self.0.len().div_ceil(count).max(1);
        self.0.chunks(segments).map(|segments| Self(segments.to_vec())).collect()
    }

    /// In small batches, as they were written.
    pub(crate) fn segments(&self) -> Batches {
        stream::iter(self.0.clone()).map(|segment| segment.read()).boxed()
    }

    pub(crate) fn streams(&self, columns: &[Column]) -> BatchStreams {
        let mut rows = BatchStreams::adopt(columns, (!self.0.is_empty()).then(|| self.segments()));
        let merged = rows.streams.drain(..).map(|batches| coalesced(schema_of(columns), batches));
        BatchStreams { columns: columns.to_vec(), streams: merged.collect() }
    }
}

/// Rows that are spilled as others pass.
pub struct Aside {
    columns: Vec<Column>,
    spill: Arc<Mutex<Spill>>,
}

impl BatchStreams {
    /// The same rows. Those that meet the condition are also kept for later.
    pub fn setting_aside(self, condition: &Scalar) -> Result<(Self, Aside)> {
        let (columns, spill) = (self.columns.clone(), Arc::new(Mutex::new(Spill::whole()?)));
        let (condition, shared) = (compile(condition, &columns)?, spill.clone());
        let rows = self.map(&columns, move |batch| {
            let kept = filter_record_batch(&batch, evaluate(&condition, &batch)?.as_boolean())?;
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(&kept).map(|()| batch)
        });
        Ok((rows, Aside { columns, spill }))
    }
}

impl Aside {
    /// To be called once all rows have passed.
    pub fn streams(self) -> Result<BatchStreams> {
        let mut spill = self.spill.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(spill.take_parts()?.remove(0).streams(&self.columns))
    }
}

impl Segment {
    fn read(&self) -> Result<RecordBatch> {
        let mut content = vec![0; self.bytes];
        self.file.read_exact_at(self.start, &mut content).map_err(failure)?;
        let batch = StreamReader::try_new(&content[..], None)?.next().transpose()?;
        batch.ok_or_else(|| failure(io::ErrorKind::UnexpectedEof.into()))
    }
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let arrays = batch.columns().iter().map(alone).try_collect()?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch_of(&batch.schema(), arrays, batch.num_rows())?)?;
    Ok(writer.into_inner()?)
}

/// Without the texts of other rows, whose buffers it may share and which would be written too.
fn alone(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    #[recursive::recursive]
    fn compacted(data: ArrayData) -> Result<ArrayData, ArrowError> {
        match data.data_type() {
            DataType::Utf8View => Ok(StringViewArray::from(data).gc().into()),
            other if other.is_nested() => {
                let children = data.child_data().iter().cloned().map(compacted).try_collect()?;
                data.into_builder().child_data(children).build()
            }
            _ => Ok(data),
        }
    }
    let array = match array.data_type().is_nested() {
        true => take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?,
        false => array.clone(),
    };
    compacted(array.to_data()).map(make_array)
}

fn failure(error: io::Error) -> DataFusionError {
    let folder = std::env::temp_dir();
    DataFusionError::Execution(format!(
        "cannot spill to {}: {error}; set TMPDIR to a folder with more room, or raise --memory-limit",
        folder.display()
    ))
}
