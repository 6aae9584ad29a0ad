//! Higher-order functions. A kernel gathers all of a batch's calls to the lambda, and makes them at
//! once.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::maps::{keyed, make_map};
use super::{Entry, SAME, def};
use crate::eval::lambda::Closure;
use crate::eval::{Args, Value, from_values, to_values};
use crate::failure::{Outcome, fail};
use crate::types::{is_map, name, parts_of};
use crate::typing::{Strings, wider};
use crate::{Result, Scalar, SqlError, list_type};

pub(super) fn entries() -> Vec<Entry> {
    let takes_one = |args: &[Scalar]| (args[1].args().len() == 2).then(|| SAME.into());
    vec![
        def("transform(array<E>, lambda)")
            .typed(|args| Ok(list_type(args[1].data_type())))
            .higher(|args, lambda| each(args, lambda, |_, results, _| Ok(Value::List(results))))
            .safe()
            .duckdb_with(|args| (args[1].args().len() == 2).then(|| "list_transform($*)".into()))
            .trino_with(takes_one),
        def("filter(array<E>, lambda) -> same")
            .typed(|args| tested(args, args[0].data_type()))
            .higher(|args, lambda| each(args, lambda, |array, tests, _| Ok(Value::List(kept(array.list(), &tests)))))
            .safe()
            .duckdb_with(|args| (args[1].args().len() == 2).then(|| "list_filter($*)".into()))
            .trino_with(takes_one),
        def("exists(array<E>, lambda) -> boolean")
            .typed(|args| tested(args, DataType::Boolean))
            .higher(|args, lambda| each(args, lambda, |_, tests, _| Ok(decided_by(true, &tests))))
            .safe()
            .duckdb("CASE WHEN len(list_filter($*)) > 0 THEN TRUE WHEN list_count(list_transform($*)) = len($1) THEN FALSE END").trino("any_match($*)"),
        def("forall(array<E>, lambda) -> boolean")
            .typed(|args| tested(args, DataType::Boolean))
            .higher(|args, lambda| each(args, lambda, |_, tests, _| Ok(decided_by(false, &tests))))
            .safe()
            .duckdb("CASE WHEN list_contains(list_transform($*), FALSE) THEN FALSE WHEN list_count(list_transform($*)) = len($1) THEN TRUE END").trino("all_match($*)"),
        def("zip_with(array<K>, array<V>, lambda)")
            .typed(|args| Ok(list_type(args[2].data_type())))
            .higher(zip_with)
            .safe()
            .trino(SAME),
        def("aggregate|reduce(array<E>, V, lambda) -> V")
            .typed(|args| match (args[1].data_type(), args[2].data_type()) {
                (start, merged) if start == merged => Ok(start),
                (start, merged) => {
                    Err(SqlError::new(format!("the lambda gives {}, but the start is {}", name(&merged), name(&start)))
                        .with_help("cast one of them"))
                }
            })
            .higher(aggregate)
            .safe()
            .trino("reduce($*, _v -> _v)"),
        def("array_sort(array<E>, lambda) -> same")
            .typed(|args| match args[1].data_type() {
                DataType::Int32 => Ok(args[0].data_type()),
                other => Err(SqlError::new(format!("the lambda must give INT, not {}", name(&other)))),
            })
            .higher(sort),
        def("map_zip_with(map<K,any>, map<K,any>, lambda)")
            .typed(|args| keyed(parts_of(&args[0].data_type())[0].clone(), args[2].data_type()))
            .higher(map_zip_with)
            .safe(),
        def("map_filter(map<K,V>, lambda) -> same")
            .typed(|args| tested(args, args[0].data_type()))
            .higher(|args, lambda| each(args, lambda, |map, tests, _| Ok(Value::Map(kept(map.entries(), &tests)))))
            .safe()
            .trino(SAME),
        def("transform_keys(map<K,V>, lambda)")
            .typed(|args| keyed(args[1].data_type(), parts_of(&args[0].data_type())[1].clone()))
            .higher(|args, lambda| {
                each(args, lambda, |map, keys, to| {
                    make_map(keys.into_iter().zip(map.entries().iter().map(|entry| entry.1.clone())), to)
                })
            })
            .trino(SAME),
        def("transform_values(map<K,V>, lambda)")
            .typed(|args| keyed(parts_of(&args[0].data_type())[0].clone(), args[1].data_type()))
            .higher(|args, lambda| {
                each(args, lambda, |map, values, _| {
                    Ok(Value::Map(map.entries().iter().map(|entry| entry.0.clone()).zip(values).collect()))
                })
            })
            .safe()
            .trino(SAME),
    ]
}

/// The types that a function passes to a lambda after these arguments, and how many the lambda must
/// take.
pub(crate) fn lambda_parameters(
    function: &str,
    earlier: &[Scalar],
) -> Result<(Vec<DataType>, usize)> {
    let types: Vec<_> = earlier.iter().map(Scalar::data_type).collect();
    let element = |field: &arrow::datatypes::FieldRef| field.data_type().clone();
    Ok(match (function, types.as_slice()) {
        ("transform" | "filter", [DataType::List(items)]) => {
            (vec![element(items), DataType::Int32], 1)
        }
        ("zip_with", [DataType::List(left), DataType::List(right)]) => {
            (vec![element(left), element(right)], 2)
        }
        ("aggregate" | "reduce", [DataType::List(items), start]) => {
            (vec![start.clone(), element(items)], 2)
        }
        ("array_sort", [DataType::List(items)]) => (vec![element(items); 2], 2),
        ("map_zip_with", [left, right]) if is_map(left) && is_map(right) => {
            let (left, right) = (parts_of(left), parts_of(right));
            let key = wider(left[0], right[0], Strings::Keep).unwrap_or(left[0].clone());
            (vec![key, left[1].clone(), right[1].clone()], 3)
        }
        (_, [DataType::List(items)]) => (vec![element(items)], 1),
        (_, [map]) if is_map(map) => (parts_of(map).into_iter().cloned().collect(), 2),
        _ => {
            return Err(SqlError::new(format!(
                "`{function}` takes no lambda after ({})",
                types.iter().map(name).join(", ")
            )));
        }
    })
}

fn tested(args: &[Scalar], result: DataType) -> Result<DataType> {
    match args[1].data_type() {
        DataType::Boolean => Ok(result),
        other => Err(SqlError::new(format!("the lambda must give BOOLEAN, not {}", name(&other)))),
    }
}

fn kept<T: Clone>(items: &[T], tests: &[Value]) -> Vec<T> {
    items
        .iter()
        .zip(tests)
        .filter(|(_, test)| test.is_true())
        .map(|(item, _)| item.clone())
        .collect()
}

/// The OR of the tests if `deciding` is true, and otherwise their AND.
fn decided_by(deciding: bool, tests: &[Value]) -> Value<'static> {
    if tests.contains(&deciding.into()) {
        deciding.into()
    } else {
        (!tests.contains(&Value::Null)).then_some(!deciding).into()
    }
}

fn indexes(arrays: &[Value]) -> Vec<Value<'static>> {
    (0..arrays.iter().map(|array| array.list().len()).max().unwrap_or(0)).map(Value::from).collect()
}

type Combine = for<'a> fn(&Value<'a>, Vec<Value<'a>>, &DataType) -> Outcome<Value<'a>>;

/// Calls the lambda with each element and its index, or each key and value, and combines each row's
/// results.
fn each(args: &Args, lambda: &Closure, combine: Combine) -> Outcome<ArrayRef> {
    let column = args.column(0)?;
    let collections = to_values(&column)?;
    let indexes = indexes(&collections);
    let mut calls = Vec::new();
    for (row, collection) in collections.iter().enumerate() {
        calls.extend(
            collection.list().iter().zip(&indexes).map(|(item, index)| (row, [item, index])),
        );
        calls.extend(collection.entries().iter().map(|(key, value)| (row, [key, value])));
    }
    let mut results = lambda.call(&calls)?.into_iter();
    let combined = collections.iter().map(|collection| {
        let own =
            results.by_ref().take(collection.list().len() + collection.entries().len()).collect();
        if collection.is_null() { Ok(Value::Null) } else { combine(collection, own, args.result) }
    });
    finish(&combined.collect::<Outcome<Vec<_>>>()?, args)
}

fn zip_with(args: &Args, lambda: &Closure) -> Outcome<ArrayRef> {
    let (left, right) = (args.column(0)?, args.column(1)?);
    let (left, right) = (to_values(&left)?, to_values(&right)?);
    let (mut calls, mut lengths) = (Vec::new(), Vec::new());
    for (row, arrays) in left.iter().zip(&right).map(<[_; 2]>::from).enumerate() {
        let length = (!arrays[0].is_null() && !arrays[1].is_null())
            .then(|| arrays[0].list().len().max(arrays[1].list().len()));
        let items = |index| arrays.map(|array| array.list().get(index).unwrap_or(&Value::Null));
        calls.extend((0..length.unwrap_or(0)).map(|index: usize| (row, items(index))));
        lengths.push(length);
    }
    let mut results = lambda.call(&calls)?.into_iter();
    let arrays = lengths
        .into_iter()
        .map(|length| length.map(|length| results.by_ref().take(length).collect::<Value>()).into());
    finish(&arrays.collect_vec(), args)
}

/// The first map's keys, and then those that only the second has.
fn map_zip_with(args: &Args, lambda: &Closure) -> Outcome<ArrayRef> {
    let (left, right) = (args.column(0)?, args.column(1)?);
    let (left, right) = (to_values(&left)?, to_values(&right)?);
    let (mut calls, mut lengths) = (Vec::new(), Vec::new());
    for (row, maps) in left.iter().zip(&right).map(<[_; 2]>::from).enumerate() {
        let (first, mut places) = (calls.len(), BTreeMap::new());
        let is_present = maps.iter().all(|map| !map.is_null());
        for (side, map) in maps.into_iter().enumerate().filter(|_| is_present) {
            for (key, value) in map.entries() {
                let at = *places.entry(key).or_insert_with(|| {
                    calls.push((row, [key, &Value::Null, &Value::Null]));
                    calls.len() - 1
                });
                calls[at].1[side + 1] = value;
            }
        }
        lengths.push(is_present.then_some(calls.len() - first));
    }
    let mut entries = calls.iter().map(|(_, [key, ..])| (*key).clone()).zip(lambda.call(&calls)?);
    let maps = lengths.into_iter().map(|length| {
        length.map(|length| Value::Map(entries.by_ref().take(length).collect())).into()
    });
    finish(&maps.collect_vec(), args)
}

/// A merge sort of every row's array. All merges of runs of one length take their steps together.
fn sort(args: &Args, lambda: &Closure) -> Outcome<ArrayRef> {
    let column = args.column(0)?;
    let arrays = to_values(&column)?;
    let mut sorted = arrays.iter().map(|array| array.list().iter().collect_vec()).collect_vec();
    let mut run = 1;
    while sorted.iter().any(|items| items.len() > run) {
        let pairs = sorted.iter().enumerate().flat_map(|(row, items)| {
            items.chunks(2 * run).map(move |pair| {
                (row, <[_; 2]>::from(pair.split_at(run.min(pair.len()))), Vec::new())
            })
        });
        let mut merges = pairs.collect_vec();
        let mut open = merges.iter_mut().collect_vec();
        while !open.is_empty() {
            open.retain(|(_, runs, _)| runs.iter().all(|run| !run.is_empty()));
            let calls = open
                .iter()
                .map(|(row, [left, right], _)| (*row, [right[0], left[0]]))
                .collect_vec();
            for ((_, runs, merged), order) in open.iter_mut().zip(lambda.call(&calls)?) {
                if order.is_null() {
                    fail!("the lambda of `array_sort` gave NULL, and must give a number");
                }
                merged.extend(runs[usize::from(order.int() < 0)].split_off_first().copied());
            }
        }
        let mut next = vec![Vec::new(); sorted.len()];
        for (row, rest, merged) in merges {
            next[row].extend(merged.into_iter().chain(rest.concat()));
        }
        (sorted, run) = (next, 2 * run);
    }
    let rows = arrays.iter().zip(sorted);
    let rows = rows.map(|(array, items)| {
        (!array.is_null()).then(|| items.into_iter().cloned().collect::<Value>()).into()
    });
    finish(&rows.collect_vec(), args)
}

/// Merges every row's first element, then every row's second, and so on.
fn aggregate(args: &Args, lambda: &Closure) -> Outcome<ArrayRef> {
    let (arrays, starts) = (args.column(0)?, args.column(1)?);
    let (arrays, mut states) = (to_values(&arrays)?, to_values(&starts)?);
    arrays.iter().positions(Value::is_null).for_each(|row| states[row] = Value::Null);
    let mut open = (0..args.rows).collect_vec();
    for index in 0..indexes(&arrays).len() {
        open.retain(|row| index < arrays[*row].list().len());
        let calls =
            open.iter().map(|&row| (row, [&states[row], &arrays[row].list()[index]])).collect_vec();
        for (row, merged) in open.iter().zip(lambda.call(&calls)?) {
            states[*row] = merged;
        }
    }
    finish(&states, args)
}

fn finish(results: &[Value], args: &Args) -> Outcome<ArrayRef> {
    from_values(&results.iter().collect_vec(), args.result)
}
