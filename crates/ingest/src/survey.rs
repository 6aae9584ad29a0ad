//! What files have shown of their columns, kept so that more files can be added in any order.
//!
//! Columns are a fold over the files in order of name. A file that adds nothing to those before it
//! still adds nothing once others have come between them, so only the few files that did add
//! something are kept.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field, FieldRef};
use atoll_types::{list_type, map_type};
use serde::{Deserialize, Serialize};

use crate::Columns;
use crate::columns::{pair, same_name};

/// The files that decide the columns of a path, by their paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey(BTreeMap<String, Finding>);

/// What one file shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    columns: Vec<(String, Shown)>,
    is_csv: bool,
}

/// A type in the form in which it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shown {
    Plain(#[serde(with = "by_name")] DataType),
    Array(Box<Shown>),
    Map(Box<Shown>, Box<Shown>),
    Struct(Vec<(String, Shown)>),
}

impl Survey {
    /// Whether the columns would be other ones without this file.
    pub fn depends_on(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Whether the files of an earlier survey still show what they did. The first file's names are
    /// what the headers of the others are found by, so none of them may have gone.
    pub fn continues(&self, earlier: &Self) -> bool {
        let (Some((_, first)), Some((_, former))) = (self.first(), earlier.first()) else {
            return true;
        };
        let is_kept = |name: &str| first.columns.iter().any(|(own, _)| same_name(own, name));
        !former.is_csv || former.columns.iter().all(|(name, _)| is_kept(name))
    }

    pub(crate) fn first(&self) -> Option<(&String, &Finding)> {
        self.0.first_key_value()
    }

    /// Takes in a file that comes after all of its own, whose columns so far are `columns`.
    pub(crate) fn push(&mut self, path: String, finding: Finding, columns: &mut Columns) {
        let before = columns.all.clone();
        columns.absorb(finding.columns());
        if columns.all != before || (self.0.is_empty() && !finding.columns.is_empty()) {
            self.0.insert(path, finding);
        }
    }

    /// The survey of the files of both, and what they make of the `known` columns.
    pub(crate) fn merge(mut self, other: &Self, known: &Columns) -> (Self, Columns) {
        self.0.extend(other.0.clone());
        let (mut merged, mut columns) = (Self::default(), known.clone());
        for (path, finding) in self.0 {
            merged.push(path, finding, &mut columns);
        }
        columns.settle();
        (merged, columns)
    }
}

impl Finding {
    pub(crate) fn new(columns: Vec<(String, DataType)>, is_csv: bool) -> Self {
        Self {
            columns: columns
                .into_iter()
                .map(|(name, data_type)| (name, Shown::of(&data_type)))
                .collect(),
            is_csv,
        }
    }

    pub(crate) fn columns(&self) -> Vec<(String, DataType)> {
        self.columns.iter().map(|(name, shown)| (name.clone(), shown.data_type())).collect()
    }
}

impl Shown {
    fn of(data_type: &DataType) -> Self {
        let of = |field: &FieldRef| Self::of(field.data_type());
        match data_type {
            DataType::List(element) => Self::Array(of(element).into()),
            DataType::Map(entries, _) if let [key, value] = pair(entries) => {
                Self::Map(of(key).into(), of(value).into())
            }
            DataType::Struct(fields) => {
                Self::Struct(fields.iter().map(|f| (f.name().clone(), of(f))).collect())
            }
            plain => Self::Plain(plain.clone()),
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Plain(plain) => plain.clone(),
            Self::Array(element) => list_type(element.data_type()),
            Self::Map(key, value) => map_type(key.data_type(), value.data_type()),
            Self::Struct(fields) => DataType::Struct(
                fields
                    .iter()
                    .map(|(name, shown)| Field::new(name, shown.data_type(), true))
                    .collect(),
            ),
        }
    }
}

/// Arrow's name for a type. Should a later Arrow not know one, the survey is lost and the files are
/// read again.
mod by_name {
    use arrow::datatypes::DataType;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(
        data_type: &DataType,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(data_type)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<DataType, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
