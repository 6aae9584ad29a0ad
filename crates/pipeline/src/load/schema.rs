//! How a table's columns grow to hold what its flows yield. None is ever dropped or changes its type.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use atoll_ir::{Dialect, Query, SqlError};
use atoll_scalar::{common_type, list_type, type_name};

use crate::plan::{self, same_name};

/// The columns of a table, with those that a query adds to it. The first `settled` are stored already.
pub(crate) fn grow(table: &Schema, settled: usize, query: &Query) -> Result<SchemaRef, SqlError> {
    let mut fields: Vec<Field> = table.fields().iter().map(|field| Field::clone(field)).collect();
    for new in plan::schema(query)?.fields() {
        let Some(position) = fields.iter().position(|field| same_name(field.name(), new.name())) else {
            fields.push(Field::clone(new));
            continue;
        };
        let (old, yielded) = (fields[position].data_type(), new.data_type());
        let widened = || common_type(&[old.clone(), yielded.clone()]).ok().filter(|_| position >= settled);
        let grown = hold(old, yielded).or_else(widened).ok_or_else(|| {
            let [old, yielded] = [old, yielded].map(|data_type| type_name(data_type, Dialect::Spark));
            SqlError::new(format!("the column `{}` is {old} in the table, and {yielded} in this query", new.name()))
                .with_help("CAST it, or rebuild the table with --full-refresh")
        })?;
        fields[position].set_data_type(grown);
    }
    Ok(Arc::new(Schema::new(fields)))
}

/// The stored type with any nested fields that it lacks, if it can hold the other's values or else fail on them.
fn hold(stored: &DataType, new: &DataType) -> Option<DataType> {
    match (stored, new) {
        (DataType::List(stored), DataType::List(new)) => hold(stored.data_type(), new.data_type()).map(list_type),
        (DataType::Struct(stored), DataType::Struct(new)) => {
            let known = stored.iter().map(|field| match new.iter().find(|new| same_name(new.name(), field.name())) {
                Some(new) => Some(Field::new(field.name(), hold(field.data_type(), new.data_type())?, true)),
                None => Some(Field::clone(field)),
            });
            let added = new.iter().filter(|new| stored.iter().all(|field| !same_name(field.name(), new.name())));
            known.chain(added.map(|new| Some(Field::clone(new)))).collect::<Option<Fields>>().map(DataType::Struct)
        }
        (DataType::Decimal128(_, scale), DataType::Decimal128(_, new_scale)) => {
            (new_scale <= scale).then(|| stored.clone())
        }
        _ if stored == new || (stored.is_integer() && new.is_integer()) => Some(stored.clone()),
        _ => common_type(&[stored.clone(), new.clone()]).ok().filter(|common| common == stored && !new.is_string()),
    }
}

/// A query's result as a table's columns. Nested values are left as they are, to be matched by name when written.
pub(crate) fn align(query: &Query, table: &Schema) -> Result<Query, SqlError> {
    plan::assign(
        query,
        table.fields(),
        |value, to| if value.data_type().is_nested() { Ok(value) } else { plan::cast(value, to) },
    )
}
