//! How a table's columns grow to hold what its flows yield. None is ever dropped or changes its
//! type.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use atoll_ir::{Dialect, Query, SqlError};
use atoll_scalar::{common_type, type_name};
use atoll_statements::same_name;
use itertools::Itertools;

use crate::fields::Matching;
use crate::plan;

/// The columns of a table, with those that a query adds to it. The first `settled` are stored
/// already.
pub(crate) fn grow(table: &Schema, settled: usize, query: &Query) -> Result<SchemaRef, SqlError> {
    let mut fields: Vec<Field> = table.fields().iter().map(|field| Field::clone(field)).collect();
    for new in plan::schema(query)?.fields() {
        let Some(position) = fields.iter().position(|field| same_name(field.name(), new.name()))
        else {
            fields.push(Field::clone(new));
            continue;
        };
        let (old, yielded) = (fields[position].data_type(), new.data_type());
        let grown = hold(old, yielded, position >= settled).ok_or_else(|| {
            let [old, yielded] =
                [old, yielded].map(|data_type| type_name(data_type, Dialect::Spark));
            SqlError::new(format!(
                "the column `{}` is {old} in the table, and {yielded} in this query",
                new.name()
            ))
            .with_help("CAST it, or rebuild the table with --full-refresh")
        })?;
        fields[position].set_data_type(grown);
    }
    Ok(Arc::new(Schema::new(fields)))
}

/// The columns, each a CHAR if all the queries that yield it agree on that. One of the first
/// `settled` that has a length keeps it. One that gains a length may hold shorter texts already,
/// which are then padded as they are read.
pub(crate) fn with_lengths(table: &Schema, settled: usize, queries: &[Query]) -> SchemaRef {
    let fields = table.fields().iter().enumerate().map(|(position, field)| {
        let yielded = queries.iter().filter_map(|query| plan::output(query, field.name()));
        match yielded.map(|(_, column)| column.field(field.name())).all_equal_value() {
            _ if position < settled && !field.metadata().is_empty() => Field::clone(field),
            Ok(agreed) if agreed.data_type() == field.data_type() => agreed,
            _ => Field::clone(field).with_metadata(Default::default()),
        }
    });
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

/// The stored type with any nested fields that it lacks, if it can hold the other's values or else
/// fail on them.
fn hold(stored: &DataType, new: &DataType, may_widen: bool) -> Option<DataType> {
    let held = |stored: &FieldRef, new: &DataType| {
        Some(Field::clone(stored).with_data_type(hold(stored.data_type(), new, may_widen)?))
    };
    let common = || common_type(&[stored.clone(), new.clone()]).ok();
    match (stored, new) {
        (DataType::List(stored), DataType::List(new)) => {
            Some(DataType::List(held(stored, new.data_type())?.into()))
        }
        (DataType::Map(stored, sorted), DataType::Map(new, _)) => {
            Some(DataType::Map(held(stored, new.data_type())?.into(), *sorted))
        }
        (DataType::Struct(stored), DataType::Struct(new)) => {
            let known = stored.iter().map(|field| {
                match new.iter().find(|new| same_name(new.name(), field.name())) {
                    Some(new) => held(field, new.data_type()),
                    None => Some(Field::clone(field)),
                }
            });
            let added = new
                .iter()
                .filter(|new| stored.iter().all(|field| !same_name(field.name(), new.name())));
            known
                .chain(added.map(|new| Some(Field::clone(new))))
                .collect::<Option<Fields>>()
                .map(DataType::Struct)
        }
        (DataType::Decimal128(_, scale), DataType::Decimal128(_, new_scale))
            if new_scale <= scale =>
        {
            Some(stored.clone())
        }
        _ if stored == new || (stored.is_integer() && new.is_integer()) => Some(stored.clone()),
        _ if may_widen => common(),
        (DataType::Decimal128(..), DataType::Decimal128(..)) => None,
        _ => common().filter(|common| common == stored && !new.is_string()),
    }
}

/// The stored type with any nested fields that only the other has. Its own fields keep their types.
pub(crate) fn with_new_fields(stored: &DataType, new: &DataType) -> DataType {
    let grown = |stored: &FieldRef, new: &FieldRef| {
        Field::clone(stored).with_data_type(with_new_fields(stored.data_type(), new.data_type()))
    };
    match (stored, new) {
        (DataType::List(stored), DataType::List(new)) => DataType::List(grown(stored, new).into()),
        (DataType::Map(stored, sorted), DataType::Map(new, _)) => {
            DataType::Map(grown(stored, new).into(), *sorted)
        }
        (DataType::Struct(stored), DataType::Struct(new)) => {
            let mut fields = stored.to_vec();
            for new in new {
                match fields.iter_mut().find(|field| same_name(field.name(), new.name())) {
                    Some(field) => *field = grown(field, new).into(),
                    None => fields.push(new.clone()),
                }
            }
            DataType::Struct(fields.into())
        }
        _ => stored.clone(),
    }
}

/// A query's result as a table's columns, which it matches by name at every depth.
pub(crate) fn align(query: &Query, table: &Schema) -> Result<Query, SqlError> {
    plan::assign(query, table.fields(), |value, to| Matching::Names.cast(value, to))
}
