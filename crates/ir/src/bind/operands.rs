//! The keys and arguments of aggregates and windows, as columns of their input.

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Dialect, Result, Scalar, SqlError};
use itertools::Itertools;
use sqlparser::ast::OrderByOptions;

use crate::{Rel, SortKey, WindowCall};

/// A sort key that is not yet a column.
#[derive(Clone, PartialEq)]
pub(super) struct Ordering {
    pub(super) value: Scalar,
    pub(super) descending: bool,
    pub(super) nulls_first: bool,
}

impl Ordering {
    pub(super) fn new(value: Scalar, options: &OrderByOptions, dialect: Dialect) -> Result<Self> {
        if matches!(value.data_type(), DataType::Map(..)) {
            return Err(SqlError::new("rows cannot be ordered by a map"));
        }
        if atoll_scalar::holds_variant(&value.data_type()) {
            return Err(SqlError::new("rows cannot be ordered by a VARIANT")
                .with_help("cast it first, as in `v:id::bigint`"));
        }
        let descending = options.asc == Some(false);
        let nulls_first = options
            .nulls_first
            .unwrap_or(!descending && matches!(dialect, Dialect::Spark | Dialect::Hive));
        Ok(Self { value, descending, nulls_first })
    }
}

impl From<&SortKey> for Ordering {
    fn from(key: &SortKey) -> Self {
        Self {
            value: key.column.scalar(),
            descending: key.descending,
            nulls_first: key.nulls_first,
        }
    }
}

/// What a window's calls share.
#[derive(Clone, PartialEq)]
pub(super) struct Over {
    pub(super) partition: Vec<Scalar>,
    pub(super) order: Vec<Ordering>,
}

impl Over {
    pub(super) fn values(&self) -> impl Iterator<Item = &Scalar> {
        self.partition.iter().chain(self.order.iter().map(|key| &key.value))
    }
}

/// Gives expressions columns of their own, for the operators that take only columns.
pub(super) struct Materialized {
    rel: Rel,
    items: Vec<(Column, Scalar)>,
}

impl Materialized {
    pub(super) fn over(rel: &Rel) -> Self {
        Self { rel: rel.clone(), items: Vec::new() }
    }

    pub(super) fn column(&mut self, value: &Scalar, label: &str) -> Column {
        let own = value.as_column().filter(|column| self.rel.columns().contains(column));
        let known = own.or_else(|| {
            self.items.iter().find(|(_, other)| other == value).map(|(column, _)| column)
        });
        known.cloned().unwrap_or_else(|| {
            let read = value.columns();
            let column = Column::new(
                if let [only] = read.as_slice() { only.name() } else { label },
                value.data_type(),
            );
            self.items.push((column.clone(), value.clone()));
            column
        })
    }

    /// A column on which equal values are identical.
    pub(super) fn key(&mut self, value: &Scalar) -> Column {
        self.column(&value.clone().into_grouping_key(), "key")
    }

    pub(super) fn argument(&mut self, value: &Scalar) -> Scalar {
        if matches!(value, Scalar::Literal(_)) {
            value.clone()
        } else {
            self.column(value, "value").scalar()
        }
    }

    pub(super) fn sort_keys(&mut self, order: &[Ordering]) -> Vec<SortKey> {
        let key = |by: &Ordering| SortKey {
            column: self.key(&by.value),
            descending: by.descending,
            nulls_first: by.nulls_first,
        };
        order.iter().map(key).unique_by(|key| key.column.clone()).collect()
    }

    pub(super) fn finish(self) -> Rel {
        self.rel.extend(self.items)
    }
}

pub(super) fn window(rel: &Rel, over: &Over, mut calls: Vec<(Column, WindowCall)>) -> Rel {
    let mut input = Materialized::over(rel);
    let varying = over.partition.iter().filter(|value| !matches!(value, Scalar::Literal(_)));
    let partition: Vec<_> = varying.map(|value| input.key(value)).unique().collect();
    let order = input.sort_keys(&over.order);
    calls
        .iter_mut()
        .flat_map(|(_, call)| &mut call.args)
        .for_each(|arg| *arg = input.argument(arg));
    input.finish().window(&partition, &order, calls)
}
