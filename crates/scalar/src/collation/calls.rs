//! Calls that compare strings, in terms of calls that compare bytes.

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{Mark, Marked, collated_type, common, is_binary, key, split, usable};
use crate::types::{STRING, element_of, is_map};
use crate::typing::make_struct;
use crate::{Call, Op, Result, Scalar, SqlError, apply};

/// The call over these arguments. Its result has the collations `result`.
pub(super) fn rewrite(call: &Call, args: &[Marked], result: &[Mark]) -> Result<Scalar> {
    let values = || args.iter().map(|arg| arg.value.clone()).collect_vec();
    let with = |args| Scalar::call(call.op, args, call.data_type.clone());
    let rewritten = match call.op {
        _ if args.iter().all(|arg| is_binary(&arg.marks)) => None,
        Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::NullSafeEq | Op::In => {
            Some(with(keys(args, &args[0].data_type)?))
        }
        Op::Function(function) => self::function(function.name(), call, args, result)?,
        _ => None,
    };
    let marked = |value: Scalar| value.collated_as(&collated_type(&call.data_type, result));
    Ok(rewritten.map_or_else(|| with(values()), marked))
}

/// The arguments, whose strings all lie within values of this type, by their common collation.
fn keys(args: &[Marked], compared: &DataType) -> Result<Vec<Scalar>> {
    let marks = common(compared, args)?;
    args.iter().map(|arg| key(&arg.value, &marks)).collect()
}

fn function(name: &str, call: &Call, args: &[Marked], result: &[Mark]) -> Result<Option<Scalar>> {
    let plain = |arg: &Marked| match arg.marks.is_empty() || arg.value.op() == Some(Op::Lambda) {
        true => arg.value.clone(),
        false => arg.value.clone().compared_by_bytes(),
    };
    let mut values = args.iter().map(plain).collect_vec();
    let collation = || usable(&common(&STRING, args)?[0].name);
    let search = |kernel: &str, values: Vec<Scalar>| {
        apply(kernel, [vec![Scalar::string(name), Scalar::string(collation()?)], values].concat())
    };
    let element = element_of(&args[0].data_type).unwrap_or(&args[0].data_type);
    let refusal = || {
        SqlError::new(format!("`{name}` is not supported for strings with a collation"))
            .with_help("compare their bytes, with COLLATE UTF8_BINARY")
    };
    let has_collated_keys = |(data_type, marks): (&DataType, &[Mark])| {
        is_map(data_type) && !is_binary(split(data_type, marks)[0].1)
    };
    Ok(Some(match name {
        "contains" | "startswith" | "endswith" => search("_collated_test", values)?,
        "instr" | "find_in_set" => search("_collated_position", values)?,
        "locate" => values[2]
            .clone()
            .is_null()
            .choose(Scalar::int(0), search("_collated_position", values)?),
        "btrim" | "ltrim" | "rtrim" if args.len() == 1 => return Ok(None),
        "btrim" | "ltrim" | "rtrim" | "replace" | "translate" | "split_part"
        | "substring_index" => search("_collated_text", values)?,
        "like" | "rlike" | "split" | "regexp_extract" | "regexp_extract_all" | "regexp_instr"
        | "regexp_replace" => {
            match &*collation()? {
                "UTF8_BINARY" => {}
                "UTF8_LCASE" if name == "like" => values = keys(args, &STRING)?,
                "UTF8_LCASE" => {
                    values[1] = apply("concat", vec![Scalar::string("(?ui)"), values[1].clone()])?
                }
                _ => return Err(refusal()),
            }
            Scalar::call(call.op, values, call.data_type.clone())
        }
        "array_contains" | "array_position" | "arrays_overlap" => {
            apply(name, keys(args, element)?)?
        }
        "array_distinct" | "array_union" => {
            let all = [apply("concat", values)?, apply("concat", keys(args, element)?)?];
            apply("_first_of_each", all.into())?
        }
        "array_intersect" | "array_except" => {
            let (array, is_in) = (values.remove(0), Scalar::boolean(name == "array_intersect"));
            apply("_first_of_each", [vec![array], keys(args, element)?, vec![is_in]].concat())?
        }
        "least" | "greatest" => extreme(name, values, keys(args, &call.data_type)?)?,
        "element_at" | "map_contains_key" if is_map(&args[0].data_type) => {
            let of_keys = split(&args[0].data_type, &args[0].marks)[0];
            if is_binary(&super::inherited(of_keys.0, &[of_keys, args[1].source()])?) {
                return Ok(None);
            }
            return Err(refusal());
        }
        "array_max" | "array_min" | "array_remove" | "array_sort" | "sort_array" | "hash"
        | "xxhash64" | "str_to_map" | "map_zip_with" => {
            let is_by_lambda = name == "array_sort" && args.len() == 2;
            if is_by_lambda || is_binary(&common(&STRING, args)?) {
                return Ok(None);
            }
            return Err(refusal());
        }
        "map_from_arrays" if !is_binary(&args[0].marks) => return Err(refusal()),
        "map_concat" | "map_from_entries" if has_collated_keys((&call.data_type, result)) => {
            return Err(refusal());
        }
        _ => return Ok(None),
    }))
}

/// Of values that tie, the first.
fn extreme(function: &str, values: Vec<Scalar>, keys: Vec<Scalar>) -> Result<Scalar> {
    let step = if function == "least" { 1 } else { -1 };
    let ranked = values.into_iter().zip(keys).zip(0..).map(|((value, key), at)| {
        let fields = [("key", key), ("place", Scalar::int(at * step)), ("value", value.clone())];
        let ranked = make_struct(fields.map(|(name, field)| (name.into(), field)).into());
        value.is_null().choose(Scalar::null(&ranked.data_type()), ranked)
    });
    crate::field(apply(function, ranked.collect())?, "value")
}
