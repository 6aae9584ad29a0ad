//! Maps and structs.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use itertools::Itertools;
use recursive::recursive;

use super::{Entry, SAME, constant_str, def};
use crate::eval::{Row, Value, cast};
use crate::failure::{Outcome, fail};
use crate::types::{STRING, element_of, entry_of, parts_of};
use crate::{
    Op, Result, Scalar, SqlError, apply, comparable, holds_map, list_type, map_type, struct_type,
    typing,
};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("struct(any...)")
            .builds(|args| Ok(typing::make_struct((1..).map(|n| format!("col{n}")).zip(args).collect()))),
        def("named_struct(any...)").builds(|args| {
            let fields = pairs("named_struct", args)?.into_iter();
            let fields = fields.map(|(name, value)| Ok((constant_str(&name, "a field's name")?, value)));
            Ok(typing::make_struct(fields.collect::<Result<_>>()?))
        }),
        def("map(any...)").builds(|args| {
            let (keys, values) = pairs("map", args)?.into_iter().unzip();
            apply("map_from_arrays", vec![apply("array", keys)?, apply("array", values)?])
        }),
        def("map_from_arrays(array<K>, array<V>) -> map<K,V>")
            .typed(|args| keyed(element(&args[0]), element(&args[1])))
            .partial(|row| {
                if row.list(0).len() != row.list(1).len() {
                    fail!("a map needs as many values as keys, not {} for {}", row.show(1), row.show(0));
                }
                make_map(row.list(0).iter().cloned().zip(row.list(1).iter().cloned()), row.result)
            })
            .both("map($1, $2)"),
        def("map_from_entries(array<struct>)")
            .typed(|args| match parts_of(&element(&args[0]))[..] {
                [key, value] => keyed(key.clone(), value.clone()),
                _ => Err(SqlError::new("`map_from_entries` takes structs of two fields")),
            })
            .partial(|row| {
                let entries = row.list(0).iter().map(|entry| entry.list().iter().cloned().collect_tuple());
                entries.collect::<Option<Vec<_>>>().map_or(Ok(Value::Null), |entries| make_map(entries, row.result))
            })
            .both(SAME),
        def("_sorted_map(array<struct>)")
            .typed(|args| match parts_of(&element(&args[0]))[..] {
                [key, value] => Ok(map_type(key.clone(), value.clone())),
                _ => Err(SqlError::new("a map's entries have two fields")),
            })
            .total(|row| {
                let entries = row.list(0).iter().filter_map(|entry| entry.list().iter().cloned().collect_tuple());
                Value::Map(entries.sorted().collect())
            })
            .spark("map_from_entries(array_sort($1, (_a, _b) -> if(_a.key < _b.key, -1, if(_a.key > _b.key, 1, 0))))")
            .duckdb("map_from_entries(list_sort($1))")
            .trino("map_from_entries($1)"),
        def("map_concat(map<K,V>, map<K,V>...) -> same")
            .partial(|row| make_map(row.values().flat_map(Value::entries).cloned(), row.result))
            .trino(SAME),
        def("_map_overlay(map<K,V>, map<K,V>) -> same")
            .total(|row| {
                let kept =
                    row.entries(0).iter().filter(|(key, _)| row.entries(1).iter().all(|(other, _)| other != key));
                Value::Map(kept.chain(row.entries(1)).cloned().collect())
            })
            .spark("map_concat(map_filter($1, (_k, _v) -> NOT map_contains_key($2, _k)), $2)")
            .duckdb("CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN map_concat($*) END")
            .trino("map_concat($*)"),
        def("map_entries(map<K,V>)")
            .typed(|args| {
                let data_type = args[0].data_type();
                Ok(list_type(struct_type(["key", "value"].into_iter().zip(parts_of(&data_type).into_iter().cloned()))))
            })
            .total(|row| {
                row.entries(0).iter().map(|(key, value)| Value::List(vec![key.clone(), value.clone()])).collect()
            })
            .duckdb(SAME)
            .trino("CAST(map_entries($1) AS $T)"),
        def("map_keys(map<K,V>) -> array<K>")
            .total(|row| row.entries(0).iter().map(|(key, _)| key.clone()).collect())
            .both(SAME),
        def("map_values(map<K,V>) -> array<V>")
            .total(|row| row.entries(0).iter().map(|(_, value)| value.clone()).collect())
            .both(SAME),
        def("map_contains_key(map<K,V>, K) -> boolean")
            .total(|row| lookup(row).is_some().into())
            .duckdb("map_contains($1, $2)")
            .trino("contains(map_keys($1), $2)"),
        def("element_at|try_element_at|[](map<T,V>, T) -> V")
            .total(|row| lookup(row).cloned().into())
            .duckdb("$1[$2]")
            .trino(SAME),
        def("size|cardinality(map<K,V>) -> int").total(|row| row.entries(0).len().into()).both("cardinality($1)"),
    ]
}

fn pairs(function: &str, args: Vec<Scalar>) -> Result<Vec<(Scalar, Scalar)>> {
    if !args.len().is_multiple_of(2) {
        return Err(SqlError::new(format!(
            "`{function}` takes pairs of arguments, and has {}",
            args.len()
        )));
    }
    Ok(args.into_iter().tuples().collect())
}

fn element(array: &Scalar) -> DataType {
    element_of(&array.data_type()).cloned().unwrap_or(DataType::Null)
}

/// A map type, whose keys must be comparable.
pub(super) fn keyed(key: DataType, value: DataType) -> Result<DataType> {
    typing::require_ordered(&key).map(|()| map_type(key, value))
}

fn lookup<'a>(row: &Row<'a>) -> Option<&'a Value<'a>> {
    row.entries(0).iter().find(|(key, _)| key == row.value(1)).map(|(_, value)| value)
}

/// A map whose keys must be distinct and not NULL.
pub(super) fn make_map<'a>(
    entries: impl IntoIterator<Item = (Value<'a>, Value<'a>)>,
    of: &DataType,
) -> Outcome<Value<'a>> {
    let entries: Vec<_> =
        entries.into_iter().map(|(key, value)| (key.normalized(), value)).collect();
    let mut seen = BTreeSet::new();
    for (key, _) in &entries {
        if key.is_null() {
            fail!("a map's key cannot be NULL");
        }
        if !seen.insert(key) {
            fail!(
                "the key {} is in a map twice",
                cast::show(key, entry_of(of).map_or(&STRING, |(key, _)| key))
            );
        }
    }
    Ok(Value::Map(entries))
}

impl Scalar {
    /// In a form whose values are identical if they belong to one group: [`comparable`], and with
    /// each map sorted.
    pub fn into_grouping_key(self) -> Self {
        comparable(rewrite_maps(self, 0, |entries| call("_sorted_map", vec![entries])))
    }

    /// With each map as the array of its entries, which Spark can compare, group and sort.
    pub fn with_maps_as_entries(self) -> Self {
        rewrite_maps(self, 0, std::convert::identity)
    }
}

/// Replaces each map by what `rewrite` makes of its entries. `depth` counts the lambdas around the
/// value.
#[recursive]
fn rewrite_maps(value: Scalar, depth: usize, rewrite: fn(Scalar) -> Scalar) -> Scalar {
    match value.data_type() {
        data_type if !holds_map(&data_type) => value,
        DataType::List(element) => {
            let each = Scalar::call(Op::Parameter(depth), Vec::new(), element.data_type().clone());
            let body = rewrite_maps(each.clone(), depth + 1, rewrite);
            let result = body.data_type();
            call("transform", vec![value, Scalar::call(Op::Lambda, vec![each, body], result)])
        }
        DataType::Struct(fields) => {
            let rewritten = fields.iter().enumerate().map(|(at, field)| {
                let part =
                    Scalar::call(Op::Field(at), vec![value.clone()], field.data_type().clone());
                (field.name().clone(), rewrite_maps(part, depth, rewrite))
            });
            let rewritten = typing::make_struct(rewritten.collect());
            let null = Scalar::null(&rewritten.data_type());
            value.is_not_null().choose(rewritten, null)
        }
        _ => rewrite(rewrite_maps(call("map_entries", vec![value]), depth, rewrite)),
    }
}

fn call(function: &str, args: Vec<Scalar>) -> Scalar {
    apply(function, args).expect("the function takes values of every type that has this shape")
}
