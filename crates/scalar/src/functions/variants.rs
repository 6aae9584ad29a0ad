//! VARIANT.

use arrow::datatypes::DataType;
use atoll_types::UTC;
use atoll_types::variant::{Tree, view};
use parquet_variant::Variant;

use super::json_paths::{Step, read_path};
use super::{Entry, constant_str, def, timestamps};
use crate::bind::parse_schema;
use crate::eval::cast::variant::{from_variant, to_tree};
use crate::eval::{Row, Value};
use crate::failure::{Failure, Outcome, fail};
use crate::types::{self, STRING, VARIANT};
use crate::{Result, Scalar, SqlError, apply, list_type, struct_type};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("parse_json(string) -> variant").partial(parse_json),
        def("try_parse_json(string) -> variant").lenient(parse_json),
        def("is_variant_null(variant) -> boolean")
            .sees_nulls()
            .total(|row| (!row.value(0).is_null() && view(row.bytes(0)) == Variant::Null).into()),
        def("to_variant_object(any) -> variant")
            .typed(|args| match args[0].data_type() {
                nested if nested.is_nested() => require_convertible(&nested).map(|()| VARIANT),
                _ => Err(SqlError::new("`to_variant_object` takes a struct, an array or a map")),
            })
            .partial(to_variant),
        def("_variant_cast(any, any, boolean)").builds(cast),
        def("_to_variant(any) -> variant").lenient(to_variant).spark("CAST($1 AS VARIANT)"),
        def("variant_get(variant, string, string?)").builds(|args| with_type("_variant_get", args)),
        def("try_variant_get(variant, string, string?)")
            .builds(|args| with_type("_try_variant_get", args)),
        // A variant, a path, a NULL of the type that is wanted, and the session's zone.
        def("_variant_get(variant, string, any, string)")
            .typed(|args| Ok(args[2].data_type()))
            .sees_nulls()
            .partial(|row| get(row, false))
            .safe_when(|args| {
                args[1].constant_str().is_some() && matches!(args[2].data_type(), STRING | VARIANT)
            })
            .spark_with(|args| get_in_spark("variant_get", args)),
        def("_try_variant_get(variant, string, any, string)")
            .typed(|args| Ok(args[2].data_type()))
            .sees_nulls()
            .partial(|row| get(row, true))
            .safe_when(|args| args[1].constant_str().is_some())
            .spark_with(|args| get_in_spark("try_variant_get", args)),
        // For `variant_explode`. An array's items have no key.
        def("_variant_entries(variant)")
            .typed(|_| Ok(list_type(struct_type([("key", STRING), ("value", VARIANT)]))))
            .lenient(|row| {
                let entry = |key: Option<&str>, value| {
                    Outcome::Ok(Value::List(vec![
                        key.map(String::from).into(),
                        Tree::of(value).encode()?.into(),
                    ]))
                };
                match view(row.bytes(0)) {
                    Variant::List(items) => items.iter().map(|item| entry(None, item)).collect(),
                    Variant::Object(fields) => {
                        fields.iter().map(|(key, value)| entry(Some(key), value)).collect()
                    }
                    _ => Ok(Value::Null),
                }
            })
            .spark(
                "coalesce(transform(try_variant_get($1, '$', 'array<variant>'), \
                 _v -> named_struct('key', CAST(NULL AS STRING), 'value', _v)), \
                 map_entries(try_variant_get($1, '$', 'map<string,variant>')))",
            ),
    ]
}

/// A cast from or to VARIANT: a value, a NULL of the type that is wanted, and whether it is a try.
fn cast(args: Vec<Scalar>) -> Result<Scalar> {
    let (value, to) = (args[0].clone(), &args[1].data_type());
    if *to != VARIANT {
        let is_try = args[2] == Scalar::boolean(true);
        let function = if is_try { "_try_variant_get" } else { "_variant_get" };
        return extraction(function, value, Scalar::string("$"), to);
    }
    require_convertible(&value.data_type())?;
    if types::contains(&value.data_type(), |part| {
        matches!(part, DataType::Struct(_) | DataType::Map(..))
    }) {
        return Err(SqlError::new("a struct or a map cannot be cast to VARIANT")
            .with_help("use `to_variant_object`"));
    }
    apply("_to_variant", vec![value])
}

fn require_convertible(data_type: &DataType) -> Result<()> {
    let is_odd = |part: &DataType| {
        types::is_interval(part) || types::entry_of(part).is_some_and(|(key, _)| *key != STRING)
    };
    if types::contains(data_type, is_odd) {
        return Err(SqlError::new(format!(
            "a VARIANT cannot hold a value of type {}",
            types::name(data_type)
        )));
    }
    Ok(())
}

fn with_type(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let to = args.get(2).map(|name| parse_schema(&constant_str(name, "the type")?)).transpose()?;
    extraction(function, args[0].clone(), args[1].clone(), &to.unwrap_or(VARIANT))
}

fn extraction(function: &str, variant: Scalar, path: Scalar, to: &DataType) -> Result<Scalar> {
    require_convertible(to)?;
    if let Some(path) = path.constant_str() {
        self::path(&path).map_err(|failure| SqlError::new(failure.0))?;
    }
    apply(function, vec![variant, path, Scalar::null(to), Scalar::string(UTC)])
}

/// Spark runs with the zone UTC.
fn get_in_spark(function: &str, args: &[Scalar]) -> Option<String> {
    let to = crate::quote_string(&types::name(&args[2].data_type()), crate::Dialect::Spark);
    (args[3].constant_str()? == UTC && !to.contains('$'))
        .then(|| format!("{function}($1, $2, {to})"))
}

fn path(text: &str) -> Outcome<Vec<Step<'_>>> {
    let steps =
        read_path(text, true).filter(|steps| !steps.iter().any(|step| matches!(step, Step::Each)));
    steps.ok_or_else(|| Failure(format!("'{text}' is not a path such as '$.items[0].price'")))
}

fn get(row: &Row, is_try: bool) -> Outcome<Value<'static>> {
    if row.value(0).is_null() || row.value(1).is_null() {
        return Ok(Value::Null);
    }
    let found = path(row.str(1))?.iter().try_fold(view(row.bytes(0)), |within, step| {
        match (within, step) {
            (Variant::Object(fields), Step::Key(key)) => fields.get(key),
            (Variant::List(items), Step::Index(at)) => items.get(*at),
            _ => None,
        }
    });
    let zone = timestamps::named(row.str(3))?;
    found.map_or(Ok(Value::Null), |found| from_variant(found, row.result, zone, is_try))
}

fn parse_json(row: &Row) -> Outcome<Value<'static>> {
    let cause = match Tree::from_json(row.str(0)).map(Tree::encode) {
        Ok(Ok(bytes)) => return Ok(bytes.into()),
        Ok(Err(error)) => error.to_string().replace("External error: ", ""),
        Err(error) => error.to_string(),
    };
    fail!("cannot parse {} as JSON: {cause}; `try_parse_json` gives NULL instead", row.show(0))
}

fn to_variant(row: &Row) -> Outcome<Value<'static>> {
    Ok(to_tree(row.value(0), row.data_type(0))?.encode()?.into())
}
