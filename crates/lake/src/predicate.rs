//! Conditions that rule out files, row groups and pages by their statistics.

use std::ops::Bound;
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::KeySet;
use crate::bounds::{ColumnBounds, Value};
use crate::column::{Column, Columns};

/// Used only to skip: a scan may return rows that do not match, and never drops one that might.
#[derive(Clone, Debug)]
pub enum Predicate {
    /// True if empty.
    And(Vec<Predicate>),
    /// False if empty.
    Or(Vec<Predicate>),
    Keys {
        column: String,
        keys: Arc<KeySet>,
    },
    /// The bounds are arrays of one element, of the column's type.
    Range {
        column: String,
        low: Bound<ArrayRef>,
        high: Bound<ArrayRef>,
    },
    IsNull(String),
    IsNotNull(String),
    /// A leaf that tests its column's texts once some spaces are added to them, as to a CHAR.
    Padded(Box<Predicate>),
}

impl Default for Predicate {
    fn default() -> Self {
        Self::And(Vec::new())
    }
}

impl Predicate {
    /// The column that a leaf tests.
    pub(crate) fn column(&self) -> Option<&str> {
        match self {
            Self::And(_) | Self::Or(_) => None,
            Self::Padded(leaf) => leaf.column(),
            Self::Keys { column, .. }
            | Self::Range { column, .. }
            | Self::IsNull(column)
            | Self::IsNotNull(column) => Some(column),
        }
    }

    /// The column of each leaf.
    pub(crate) fn columns(&self) -> Vec<&str> {
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::columns).collect(),
            leaf => leaf.column().into_iter().collect(),
        }
    }

    pub(crate) fn is_always_true(&self) -> bool {
        matches!(self, Self::And(parts) if parts.iter().all(Self::is_always_true))
    }

    pub(crate) fn may_match(
        &self,
        columns: &Columns,
        bounds: &impl Fn(&Column) -> ColumnBounds,
    ) -> bool {
        match self {
            Self::And(parts) => parts.iter().all(|part| part.may_match(columns, bounds)),
            Self::Or(parts) => parts.iter().any(|part| part.may_match(columns, bounds)),
            _ => self
                .column()
                .and_then(|name| columns.get(name))
                .is_none_or(|column| self.admits(column, &bounds(column))),
        }
    }

    /// Whether this leaf might hold for a row of the bounds.
    pub(crate) fn admits(&self, column: &Column, bounds: &ColumnBounds) -> bool {
        match self {
            Self::And(_) | Self::Or(_) => true,
            Self::Padded(leaf) => leaf.admits(column, &bounds.padded()),
            Self::IsNull(_) => bounds.may_have_nulls,
            Self::IsNotNull(_) => bounds.may_have_values,
            Self::Keys { keys, .. } => keys.may_meet(&column.data_type, bounds),
            Self::Range { low, high, .. } => {
                let value = |array: &ArrayRef| {
                    let comparable =
                        *array.data_type() == column.data_type && !column.data_type.is_floating();
                    Value::first_of(array).filter(|_| comparable)
                };
                let misses = |bound: &Bound<ArrayRef>,
                              edge: &Option<Value>,
                              beyond: fn(&Value, &Value) -> bool| {
                    let (Bound::Included(array) | Bound::Excluded(array), Some(edge)) =
                        (bound, edge)
                    else {
                        return false;
                    };
                    let open = matches!(bound, Bound::Excluded(_));
                    value(array)
                        .is_some_and(|limit| beyond(edge, &limit) || (open && *edge == limit))
                };
                bounds.may_have_values
                    && !misses(low, &bounds.max, Value::lt)
                    && !misses(high, &bounds.min, Value::gt)
            }
        }
    }
}
