//! The columns that files are read into, and how they grow from one run to the next.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use atoll_types::SqlType;

use crate::Options;
use crate::options::Evolution;

pub(crate) const METADATA: &str = "_metadata";

/// How much of each file inference looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The start. Reading may then end in [`Error::Unforeseen`](crate::Error::Unforeseen).
    Sample,
    Whole,
}

#[derive(Clone, Debug)]
pub struct Columns {
    pub(crate) all: Vec<Column>,
    /// Whether this run may add columns.
    pub(crate) open: bool,
    pub(crate) depth: Depth,
    extends_declared: bool,
    rescue: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) data_type: DataType,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// From `schema`.
    Declared,
    /// From `schemaHints`, and in no file so far.
    Awaited,
    /// From `schemaHints`.
    Hinted,
    /// Inferred by an earlier run. It may gain nested fields, but keeps its types.
    Settled,
    /// Inferred by this run, and so free to widen.
    Fresh,
}

impl Columns {
    /// What is known before any file is opened. `settled` is what [`Self::data`] gave on the last
    /// run.
    pub(crate) fn known(options: &Options, settled: Option<&Fields>, depth: Depth) -> Self {
        let column = |origin| {
            move |field: &FieldRef| Column {
                name: field.name().clone(),
                data_type: field.data_type().clone(),
                origin,
            }
        };
        let evolves = options.evolution() == Evolution::AddNewColumns;
        let mut columns = Self {
            all: options.schema.iter().flatten().map(column(Origin::Declared)).collect(),
            open: evolves || (settled.is_none() && options.schema.is_none()),
            depth,
            extends_declared: options.extends_schema(),
            rescue: options.rescue_column().map(String::from),
        };
        for field in settled.into_iter().flatten().filter(|_| evolves || options.schema.is_none()) {
            if columns.position(field.name()).is_none() {
                columns.all.push(column(Origin::Settled)(field));
            }
        }
        for hint in &options.hints {
            match columns.position(hint.name()).map(|position| &mut columns.all[position]) {
                Some(known) if known.origin == Origin::Declared => {}
                Some(known) => {
                    (known.data_type, known.origin) = (hint.data_type().clone(), Origin::Hinted)
                }
                None => columns.all.push(column(Origin::Awaited)(hint)),
            }
        }
        columns
    }

    /// The columns that come from the files, to be kept for the next run.
    pub fn data(&self) -> Fields {
        self.all
            .iter()
            .map(|column| Field::new(&column.name, column.data_type.clone(), true))
            .collect()
    }

    /// All that a query can read: the data, the rescued data if there is such a column, and last
    /// `_metadata`.
    pub fn fields(&self) -> Fields {
        let rescue =
            self.rescue.iter().map(|name| Arc::new(Field::new(name, DataType::Utf8View, true)));
        let metadata = Arc::new(Field::new_struct(METADATA, metadata_fields(), true));
        self.data().iter().cloned().chain(rescue).chain([metadata]).collect()
    }

    /// Whether a column takes in the nested fields that files have and it lacks.
    pub(crate) fn gains_fields(&self, column: &Column) -> bool {
        match column.origin {
            Origin::Fresh | Origin::Settled => true,
            Origin::Declared => self.extends_declared,
            Origin::Awaited | Origin::Hinted => false,
        }
    }

    pub(crate) fn rescues(&self) -> bool {
        self.rescue.is_some()
    }

    /// Whether a file's column of this name would clash with one that is added to every file.
    pub(crate) fn is_reserved(&self, name: &str) -> bool {
        same_name(name, METADATA)
            || self.rescue.as_ref().is_some_and(|rescue| same_name(rescue, name))
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.names().position(|known| same_name(known, name))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|column| column.name.as_str())
    }

    pub(crate) fn declared_names(&self) -> Vec<String> {
        self.all
            .iter()
            .filter(|column| column.origin == Origin::Declared)
            .map(|column| column.name.clone())
            .collect()
    }

    /// Whether there are columns that a file can be expected to share.
    pub(crate) fn has_seen_files(&self) -> bool {
        self.all.iter().any(|column| column.origin != Origin::Awaited)
    }
}

pub(crate) fn same_name(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
        || (!(one.is_ascii() && other.is_ascii()) && one.to_lowercase() == other.to_lowercase())
}

pub(crate) fn timestamp() -> DataType {
    SqlType::Timestamp.to_arrow()
}

pub(crate) fn metadata_fields() -> Fields {
    let fields = [
        ("file_path", DataType::Utf8View),
        ("file_name", DataType::Utf8View),
        ("file_size", DataType::Int64),
        ("file_block_start", DataType::Int64),
        ("file_block_length", DataType::Int64),
        ("file_modification_time", timestamp()),
    ];
    fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

/// A map's key and value.
pub(crate) fn pair(entries: &Field) -> &[FieldRef] {
    match entries.data_type() {
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}
