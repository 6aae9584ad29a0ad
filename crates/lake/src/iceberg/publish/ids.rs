//! The field ids of a table's columns, by which Iceberg's readers find them in its files.
//!
//! They are kept in a property of the Delta table, so each file's writer knows them. A column keeps
//! its id for as long as it keeps its name and type, and no id is used twice.

use serde::{Deserialize, Serialize};

use crate::column::{Column, Columns};
use crate::delta::actions::Metadata;
use crate::label::Label;

pub(super) const PROPERTY: &str = "atoll.iceberg.fieldIds";

#[derive(Serialize, Deserialize)]
pub(crate) struct FieldIds {
    /// The highest that has ever been given.
    pub last: i64,
    #[serde(rename = "fields")]
    pub labels: Vec<Label>,
}

impl FieldIds {
    /// None if the table has none, or another tool has changed its columns since.
    pub(crate) fn of(metadata: &Metadata, columns: &Columns) -> Option<Self> {
        fn fit(labels: &[Label], columns: &[Column]) -> bool {
            let fits = |(label, column): (&Label, &Column)| {
                label.id.is_some()
                    && label.name() == column.name
                    && fit(&label.parts, &column.children)
            };
            labels.len() == columns.len() && labels.iter().zip(columns).all(fits)
        }
        let ids: Self = serde_json::from_str(metadata.property(PROPERTY)?).ok()?;
        fit(&ids.labels, &columns.all).then_some(ids)
    }

    /// New ids, from `first` on.
    pub(super) fn fresh(columns: &Columns, first: i64) -> Self {
        Self { last: first - 1, labels: Vec::new() }.evolved(&[], columns)
    }

    /// These are the ids of the `old` columns.
    pub(super) fn evolved(self, old: &[Column], new: &Columns) -> Self {
        let mut last = self.last;
        let labels = assign(&new.all, (old, &self.labels), &mut last);
        Self { last, labels }
    }
}

/// Siblings are numbered before their parts, as Iceberg's own library numbers a new table's.
fn assign(columns: &[Column], (old, labels): (&[Column], &[Label]), last: &mut i64) -> Vec<Label> {
    let origin = |column: &Column| {
        let is_same_kind = |old: &Column| match column.children.is_empty() {
            true => old.data_type == column.data_type,
            false => {
                std::mem::discriminant(&old.data_type) == std::mem::discriminant(&column.data_type)
            }
        };
        old.iter().zip(labels).find(|(old, _)| old.name == column.name && is_same_kind(old))
    };
    let mut next = || {
        *last += 1;
        *last
    };
    let ids: Vec<i64> = columns
        .iter()
        .map(|column| origin(column).and_then(|(_, label)| label.id).unwrap_or_else(&mut next))
        .collect();
    let label = |(column, id): (&Column, i64)| {
        let before = origin(column).map(|(old, label)| (&old.children[..], &label.parts[..]));
        Label::new(
            &column.name,
            Some(id),
            assign(&column.children, before.unwrap_or_default(), last),
        )
    };
    columns.iter().zip(ids).map(label).collect()
}
