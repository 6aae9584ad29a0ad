//! Turns one file's rows into batches, and sees to it that whatever does not fit is rescued or
//! refused.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, StringViewArray, StringViewBuilder,
    StructArray, TimestampMicrosecondArray,
};
use arrow::datatypes::SchemaRef;
use atoll_types::UTC;
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use crate::build::{Builder, Fit};
use crate::columns::{Columns, Depth, Origin, metadata_fields, same_name};
use crate::csv::{Mark, Watch};
use crate::error::Fault;
use crate::options::Evolution;
use crate::records::{Cell, Sink, Slot};
use crate::{Error, File, Options};

pub(crate) const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 16 << 20;

/// What every file of a read shares.
pub(crate) struct Shape {
    pub(crate) options: Options,
    pub(crate) columns: Columns,
    /// Positions in [`Columns::fields`].
    pub(crate) projection: Vec<usize>,
    pub(crate) schema: SchemaRef,
    pub(crate) metrics: Arc<atoll_lake::Metrics>,
}

/// What came of reading a file.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub rows: u64,
    pub rescued_rows: u64,
    /// The first value that was rescued: its line, if the file has lines, and its column.
    pub first_rescued: Option<(Option<u64>, String)>,
    /// A value that may mean something other than it was read as.
    pub doubt: Option<Error>,
}

/// Where batches go. It breaks when no more are wanted.
pub(crate) type Outlet<'a> = &'a mut dyn FnMut(RecordBatch) -> ControlFlow<()>;

/// What is common to rows of text and Parquet: rescuing, and the columns that no file holds.
pub(crate) struct Assembler<'a> {
    pub(crate) shape: &'a Shape,
    file: &'a File,
    outlet: Outlet<'a>,
    /// Of the current row.
    rescuing: IndexMap<String, Box<RawValue>>,
    rescued: StringViewBuilder,
    rows: usize,
    pub(crate) reading: Reading,
}

impl<'a> Assembler<'a> {
    pub(crate) fn new(shape: &'a Shape, file: &'a File, outlet: Outlet<'a>) -> Self {
        let rescued = StringViewBuilder::with_capacity(0);
        Self {
            shape,
            file,
            outlet,
            rescuing: IndexMap::new(),
            rescued,
            rows: 0,
            reading: Reading::default(),
        }
    }

    /// Decides on a column or nested field that is not known. Says whether its values are to be
    /// rescued.
    pub(crate) fn meet(&self, name: &str, may_be_added: bool) -> Result<bool, Fault> {
        let columns = &self.shape.columns;
        match self.shape.options.evolution() {
            _ if may_be_added && columns.open && columns.depth == Depth::Sample => {
                Err(Fault::Unforeseen)
            }
            Evolution::FailOnNewColumns => Err(Fault::new(format!(
                "it has a new column, `{name}`, and schemaEvolutionMode is 'failOnNewColumns'; add the column to \
                 `schemaHints`, or remove the file"
            ))),
            _ => Ok(columns.rescues()),
        }
    }

    /// Deals with a value that is not of its column's type.
    pub(crate) fn misfit(&mut self, column: usize, cell: Cell) -> Result<(), Fault> {
        let columns = &self.shape.columns;
        if columns.all[column].origin == Origin::Fresh && columns.depth == Depth::Sample {
            return Err(Fault::Unforeseen);
        }
        self.rescue(columns.all[column].name.clone(), cell)
    }

    pub(crate) fn rescue(&mut self, mut name: String, cell: Cell) -> Result<(), Fault> {
        // JSON with a bare NaN in it is kept as a string, so that the rescued data stays JSON.
        let as_it_is = matches!(cell, Cell::Json(_))
            .then(|| RawValue::from_string(cell.written().into()).ok());
        let value = as_it_is
            .flatten()
            .map_or_else(|| to_raw_value(cell.written()), Ok)
            .map_err(Fault::new)?;
        if !self.shape.columns.rescues() {
            let remedy = match cell {
                Cell::Text(text)
                    if text.contains(',')
                        && [Mark::Comma, Mark::Point].iter().any(|m| m.plain(text).is_some()) =>
                {
                    "set `decimalSeparator`"
                }
                _ => "set `rescuedDataColumn`, or the type in `schemaHints`",
            };
            return Err(Fault::new(format!(
                "{:.80} does not fit the column `{name}`; {remedy}",
                value.get()
            )));
        }
        while self.rescuing.contains_key(&name) {
            name.push('_');
        }
        self.rescuing.insert(name, value);
        Ok(())
    }

    pub(crate) fn end_row(&mut self, line: impl FnOnce() -> Option<u64>) -> Result<(), Fault> {
        self.rows += 1;
        let Some((first, _)) = self.rescuing.first() else {
            self.rescued.append_null();
            return Ok(());
        };
        self.reading.rescued_rows += 1;
        self.reading.first_rescued.get_or_insert_with(|| (line(), first.clone()));
        self.rescue("_file_path".into(), Cell::Text(&self.file.location.to_string()))?;
        self.rescued.append_value(serde_json::to_string(&self.rescuing).map_err(Fault::new)?);
        self.rescuing.clear();
        Ok(())
    }

    /// Sends the rows that have ended, given their data columns.
    pub(crate) fn send(&mut self, mut arrays: Vec<ArrayRef>) -> Result<ControlFlow<()>, Fault> {
        let (rows, rescued) = (std::mem::take(&mut self.rows), self.rescued.finish());
        self.reading.rows += rows as u64;
        self.shape.metrics.count(&self.file.location, 0, rows as u64);
        if self.shape.columns.rescues() {
            arrays.push(Arc::new(rescued));
        }
        let pick = |&position: &usize| {
            arrays.get(position).cloned().unwrap_or_else(|| self.metadata(rows))
        };
        let (picked, options) = (self.shape.projection.iter().map(pick), RecordBatchOptions::new());
        let batch = RecordBatch::try_new_with_options(
            self.shape.schema.clone(),
            picked.collect(),
            &options.with_row_count(Some(rows)),
        );
        Ok(if rows == 0 {
            ControlFlow::Continue(())
        } else {
            (self.outlet)(batch.map_err(Fault::new)?)
        })
    }

    fn metadata(&self, rows: usize) -> ArrayRef {
        let text = |text: &str| {
            Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(text, rows))) as ArrayRef
        };
        let number =
            |number: u64| Arc::new(Int64Array::from_value(number as i64, rows)) as ArrayRef;
        let File { location, size, modified, .. } = self.file;
        let modified = TimestampMicrosecondArray::from_value(modified.timestamp_micros(), rows)
            .with_timezone(UTC);
        let values = [
            text(&location.to_string()),
            text(self.file.name()),
            number(*size),
            number(0),
            number(*size),
            Arc::new(modified),
        ];
        Arc::new(StructArray::new(metadata_fields(), values.into(), None))
    }

    /// The columns that the file's folders give, with their values.
    pub(crate) fn partition(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.file
            .partition
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }
}

/// The sink for CSV and JSON. The first slots are the known columns.
pub(crate) struct Batcher<'a> {
    assembler: Assembler<'a>,
    builders: Vec<Builder>,
    /// The names of further slots, and whether each is rescued.
    strangers: Vec<(String, bool)>,
    slots: HashMap<String, Slot>,
    partition: Vec<(Slot, &'a str)>,
    filled: Vec<bool>,
    /// For a CSV file whose decimal mark is not given.
    watch: Option<Watch>,
    bytes: usize,
}

impl<'a> Batcher<'a> {
    pub(crate) fn new(assembler: Assembler<'a>) -> Result<Self, Fault> {
        let columns = &assembler.shape.columns.all;
        let builders = columns.iter().map(|column| {
            let options = &assembler.shape.options;
            Builder::new(&column.data_type, column.origin, options.zone(), &options.times)
        });
        let mut batcher = Self {
            builders: builders.collect::<Result<_, _>>()?,
            strangers: Vec::new(),
            slots: HashMap::new(),
            partition: Vec::new(),
            filled: vec![false; columns.len()],
            watch: None,
            bytes: 0,
            assembler,
        };
        for (name, value) in batcher.assembler.partition() {
            let slot = batcher.slot(name)?;
            batcher.partition.push((slot, value));
        }
        Ok(batcher)
    }

    pub(crate) fn finish(mut self) -> Result<Reading, Fault> {
        if let Some(watch) = &self.watch {
            let Shape { columns, projection, options, .. } = self.assembler.shape;
            let read: Vec<_> =
                projection.iter().filter_map(|&at| Some((at, columns.all.get(at)?))).collect();
            let doubt = watch.verdict(&read, options.infer_types)?;
            self.assembler.reading.doubt =
                doubt.map(|doubt| doubt.in_file(&self.assembler.file.path));
        }
        self.send().map(|_| self.assembler.reading)
    }

    fn send(&mut self) -> Result<ControlFlow<()>, Fault> {
        self.bytes = 0;
        self.assembler.send(self.builders.iter_mut().map(Builder::finish).collect())
    }
}

impl Sink for Batcher<'_> {
    fn separator(&mut self, separator: &str) {
        let Shape { options, columns, .. } = self.assembler.shape;
        self.watch =
            options.csv.decimal_mark.is_none().then(|| Watch::new(separator, &columns.all));
    }

    fn slot(&mut self, name: &str) -> Result<Slot, Fault> {
        if let Some(&slot) = self.slots.get(name) {
            return Ok(slot);
        }
        let columns = &self.assembler.shape.columns;
        let strangers = self.strangers.iter().map(|(name, _)| name.as_str());
        let position = columns.names().chain(strangers).position(|known| same_name(known, name));
        let slot = position.unwrap_or(self.builders.len() + self.strangers.len());
        if position.is_none() {
            self.strangers
                .push((name.into(), self.assembler.meet(name, !columns.is_reserved(name))?));
        }
        self.slots.insert(name.into(), slot);
        Ok(slot)
    }

    fn cell(&mut self, slot: Slot, cell: Cell) -> Result<(), Fault> {
        self.bytes += cell.written().len();
        if let Some(watch) = &mut self.watch {
            watch.see(slot, cell.written());
        }
        let Some(builder) = self.builders.get_mut(slot) else {
            let (name, is_rescued) = &self.strangers[slot - self.filled.len()];
            return if *is_rescued { self.assembler.rescue(name.clone(), cell) } else { Ok(()) };
        };
        let is_second = std::mem::replace(&mut self.filled[slot], true);
        let columns = &self.assembler.shape.columns;
        let column = &columns.all[slot];
        let fit = match cell {
            _ if is_second => Fit::Misfit,
            Cell::Marked { plain, .. } if column.data_type.is_numeric() => {
                builder.push_number(plain)
            }
            _ => builder.push(cell),
        };
        match fit {
            Fit::Whole => Ok(()),
            Fit::Misfit => self.assembler.misfit(slot, cell),
            Fit::NewField(field) => {
                let is_rescued = self
                    .assembler
                    .meet(&format!("{}.{field}", column.name), columns.gains_fields(column))?;
                if is_rescued { self.assembler.rescue(column.name.clone(), cell) } else { Ok(()) }
            }
        }
    }

    fn surplus(&mut self, name: String, text: &str) -> Result<(), Fault> {
        self.assembler.rescue(name, Cell::Text(text))
    }

    fn end_row(&mut self, line: &dyn Fn() -> u64) -> Result<ControlFlow<()>, Fault> {
        if let Some(watch) = &mut self.watch {
            watch.end_row(line);
        }
        for index in 0..self.partition.len() {
            let (slot, value) = self.partition[index];
            if self.filled.get(slot) != Some(&true) {
                self.cell(slot, Cell::Text(value))?;
            }
        }
        for (builder, filled) in self.builders.iter_mut().zip(&mut self.filled) {
            if !std::mem::take(filled) {
                builder.push_null();
            }
        }
        self.assembler.end_row(|| Some(line()))?;
        let is_full = self.assembler.rows == BATCH_ROWS || self.bytes >= BATCH_BYTES;
        if is_full { self.send() } else { Ok(ControlFlow::Continue(())) }
    }
}
