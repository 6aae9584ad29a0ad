//! Trino as an input dialect: its functions in terms of Spark's. A name that is not listed here is unknown.

use arrow::datatypes::DataType::{self, *};

use super::formats::FIELDS;
use super::{Entry, at_least, constant_str, def};
use crate::bind::bind_definition;
use crate::types::{STRING, decimal, digits, name, scale_of};
use crate::{Op, Result, Scalar, SqlError, apply, typing};

/// The names that mean in Trino what they mean in Spark.
pub(super) const SHARED: &str = "= <> < <= > >= <=> and or % || abs acos array array_distinct array_except \
    array_join array_position array_remove array_sort array_union arrays_overlap asin atan atan2 cbrt coalesce concat \
    concat_ws cos cosh current_date current_timestamp degrees e exp filter flatten localtimestamp lower lpad map_entries \
    map_filter map_from_entries map_keys map_values mod now nullif pi pow power radians rand random reduce regexp_like \
    reverse rpad sequence sin sinh slice sqrt struct tan tanh transform transform_keys transform_values translate upper \
    zip_with";

pub(super) fn entries() -> Vec<Entry> {
    [numbers(), strings(), dates(), collections()].into_iter().flatten().collect()
}

fn numbers() -> Vec<Entry> {
    vec![
        def("+(any, any)").builds(|args| arithmetic(Op::Add, args)),
        def("-(any, any)").builds(|args| arithmetic(Op::Subtract, args)),
        def("*(any, any)").builds(|args| arithmetic(Op::Multiply, args)),
        def("/(any, any)").builds(|args| arithmetic(Op::Divide, args)),
        def("+(any) -> same").means("+$1"),
        def("-(any) -> same").means("-$1"),
        def("if(boolean, T) -> T").means("if($1, $2, NULL)"),
        def("if(boolean, T, T) -> T").means("if(*)"),
        def("greatest(E, E...) -> E").builds(|args| unless_null("greatest", args)),
        def("least(E, E...) -> E").builds(|args| unless_null("least", args)),
        def("ceil|ceiling(numeric)").builds(|args| whole("ceil", args)),
        def("floor(numeric)").builds(|args| whole("floor", args)),
        def("round(numeric, int?)").means("round(*)"),
        def("sign(numeric)").means("sign($1)"),
        def("ln(double) -> double").builds(|args| logarithm("ln", args)),
        def("log10(double) -> double").builds(|args| logarithm("log10", args)),
        def("log2(double) -> double").builds(|args| logarithm("log2", args)),
        def("is_nan(double) -> boolean").means("$1 = CAST('NaN' AS DOUBLE)"),
        def("bitwise_and(bigint, bigint) -> bigint").means("$1 & $2"),
        def("bitwise_or(bigint, bigint) -> bigint").means("$1 | $2"),
        def("bitwise_xor(bigint, bigint) -> bigint").means("$1 ^ $2"),
    ]
}

fn strings() -> Vec<Entry> {
    vec![
        def("length(string) -> bigint").means("bigint(length($1))"),
        def("strpos(string, string) -> bigint").means("bigint(instr($1, $2))"),
        def("position(string, string) -> bigint").means("bigint(instr($2, $1))"),
        def("starts_with(string, string) -> boolean").means("startswith($1, $2)"),
        def("substring|substr(string, int, int?) -> string").builds(|args| {
            let outside =
                "CASE WHEN concat(*) IS NOT NULL AND ($2 = 0 OR -$2 > length($1)) THEN '' ELSE substring(*) END";
            bind_definition(if at_least(&args, 1, 1) { "substring(*)" } else { outside }, &args)
        }),
        def("trim(string) -> string").builds(|args| apply("btrim", vec![args[0].clone(), Scalar::string(SPACES)])),
        def("ltrim(string) -> string").builds(|args| apply("ltrim", vec![Scalar::string(SPACES), args[0].clone()])),
        def("rtrim(string) -> string").builds(|args| apply("rtrim", vec![Scalar::string(SPACES), args[0].clone()])),
        def("trim(string, string) -> string").means("btrim($1, $2)"),
        def("ltrim(string, string) -> string").means("ltrim($2, $1)"),
        def("rtrim(string, string) -> string").means("rtrim($2, $1)"),
        def("replace(string, string, string?) -> string").builds(|args| match args[1].constant_str() {
            Some(search) if !search.is_empty() => apply("replace", args),
            _ => Err(SqlError::new("in Trino SQL, the text to replace must be a constant that is not empty")),
        }),
        def("split(string, string) -> array<string>").builds(split),
        def("split_part(string, string, int) -> string")
            .builds(|args| apply("try_element_at", vec![split(args.clone())?, args[2].clone()])),
        def("like(string, string) -> boolean")
            .builds(|args| apply("like", vec![args[0].clone(), doubled_backslashes(&args[1])?])),
        def("like(string, string, string) -> boolean").means("like(*)"),
        def("regexp_extract(string, string) -> string")
            .means("CASE WHEN $1 RLIKE $2 THEN regexp_extract($1, $2, 0) END"),
        def("regexp_extract_all(string, string) -> array<string>").means("regexp_extract_all($1, $2, 0)"),
        def("regexp_replace(string, string) -> string").means("regexp_replace($1, $2, '')"),
        def("regexp_replace(string, string, string) -> string").means("regexp_replace(*)"),
        def("to_utf8(string) -> binary").means("binary($1)"),
        def("to_hex(binary) -> string").means("hex($1)"),
        def("md5(binary) -> binary").means("unhex(md5($1))"),
        def("sha256(binary) -> binary").means("unhex(sha2($1, 256))"),
    ]
}

fn dates() -> Vec<Entry> {
    vec![
        def("year(date) -> bigint").means("bigint(year($1))"),
        def("quarter(date) -> bigint").means("bigint(quarter($1))"),
        def("month(date) -> bigint").means("bigint(month($1))"),
        def("week|week_of_year(date) -> bigint").means("bigint(weekofyear($1))"),
        def("day|day_of_month(date) -> bigint").means("bigint(day($1))"),
        def("day_of_week|dow(date) -> bigint").means("bigint(weekday($1) + 1)"),
        def("day_of_year|doy(date) -> bigint").means("bigint(dayofyear($1))"),
        def("hour(datetime) -> bigint").means("bigint(hour($1))"),
        def("minute(datetime) -> bigint").means("bigint(minute($1))"),
        def("second(datetime) -> bigint").means("bigint(second($1))"),
        def("extract(string, any) -> bigint").builds(|args| {
            super::resolve(
                crate::Dialect::Trino,
                &constant_str(&args[0], "the field")?.to_lowercase(),
                args[1..].to_vec(),
            )
        }),
        def("date(any) -> date").means("date($1)"),
        def("last_day_of_month(date) -> date").means("last_day($1)"),
        def("date_add(string, bigint, any)")
            .builds(|args| Ok(apply("timestampadd", args.clone())?.cast(&args[2].data_type()))),
        def("date_trunc(string, any)").builds(|args| Ok(apply("date_trunc", args.clone())?.cast(&args[1].data_type()))),
        def("date_diff(string, timestamp, timestamp) -> bigint").builds(date_diff),
        def("date_format(timestamp, string) -> string")
            .builds(|args| apply("date_format", vec![args[0].clone(), pattern(&args[1], false)?])),
        def("date_parse(string, string) -> timestamp_ntz")
            .builds(|args| apply("to_timestamp_ntz", vec![args[0].clone(), pattern(&args[1], true)?])),
        def("from_unixtime(integral) -> timestamp").means("timestamp_seconds($1)"),
        def("to_unixtime(timestamp) -> double").means("double($1)"),
    ]
}

fn collections() -> Vec<Entry> {
    vec![
        def("[](array<E>, int) -> E").means("$1[$2 - 1]"),
        def("[]|element_at(map<K,V>, K) -> V").means("element_at($1, $2)"),
        def("element_at(array<E>, int) -> E").means("try_element_at($1, $2)"),
        def("cardinality(any) -> bigint").means("bigint(size($1))"),
        def("contains(array<E>, E) -> boolean").means("array_contains($1, $2)"),
        def("array_min(array<E>) -> E").means("CASE WHEN size(array_compact($1)) = size($1) THEN array_min($1) END"),
        def("array_max(array<E>) -> E").means("CASE WHEN size(array_compact($1)) = size($1) THEN array_max($1) END"),
        def("any_match(array<E>, lambda) -> boolean").builds(|args| apply("exists", args)),
        def("all_match(array<E>, lambda) -> boolean").builds(|args| apply("forall", args)),
        def("repeat(E, int) -> array<E>").means("array_repeat($1, $2)"),
        def("map(array<K>, array<V>) -> map<K,V>").means("map_from_arrays($1, $2)"),
        def("row(any...)").builds(|args| apply("struct", args)),
    ]
}

/// What Java counts as white space.
const SPACES: &str = " \t\n\u{b}\u{c}\r\u{1c}\u{1d}\u{1e}\u{1f}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\
    \u{2006}\u{2008}\u{2009}\u{200a}\u{2028}\u{2029}\u{205f}\u{3000}";

/// Integers divide to an integer, and a decimal result never gives up digits of its fraction.
fn arithmetic(op: Op, args: Vec<Scalar>) -> Result<Scalar> {
    let types = [args[0].data_type(), args[1].data_type()];
    if op == Op::Divide && types.iter().all(DataType::is_integer) {
        return Ok(apply("div", args)?.cast(&typing::common_type(&types)?));
    }
    let spark = typing::arithmetic(op, args[0].clone(), args[1].clone())?;
    let (Decimal128(..), Some((p1, s1)), Some((p2, s2))) = (spark.data_type(), digits(&types[0]), digits(&types[1]))
    else {
        return Ok(spark);
    };
    let (whole, scale) = match op {
        Op::Multiply => (p1 - s1 + p2 - s2, s1 + s2),
        Op::Divide => (p1 - s1 + s2, s1.max(s2)),
        _ => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
    };
    if scale == scale_of(&spark.data_type()) {
        return Ok(spark);
    }
    Ok(Scalar::call(op, spark.args().to_vec(), decimal(whole + scale, scale)))
}

fn unless_null(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let (present, null) =
        (Scalar::all(args.iter().cloned().map(Scalar::is_not_null)), Scalar::null(&args[0].data_type()));
    Ok(if args.len() == 1 { args[0].clone() } else { present.choose(apply(function, args)?, null) })
}

/// A float stays one. Beyond 10¹⁸ it is whole already.
fn whole(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let (data_type, rounded) = (args[0].data_type(), apply(function, args.clone())?);
    if !data_type.is_floating() {
        return Ok(rounded);
    }
    Ok(bind_definition("abs($1) < 1E18", &args)?.choose(rounded.cast(&data_type), args[0].clone()))
}

fn logarithm(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let sql = "CASE WHEN $1 = 0 THEN double('-Infinity') WHEN $1 < 0 THEN double('NaN') ELSE $2 END";
    bind_definition(sql, &[args[0].clone(), apply(function, args)?])
}

fn split(args: Vec<Scalar>) -> Result<Scalar> {
    let delimiter = Scalar::string(regex::escape(&constant_str(&args[1], "the delimiter")?));
    apply("split", vec![args[0].clone(), delimiter])
}

fn doubled_backslashes(pattern: &Scalar) -> Result<Scalar> {
    apply("replace", vec![pattern.clone(), Scalar::string("\\"), Scalar::string("\\\\")])
}

/// From 31 January to 28 February is a whole month, which in Spark it is not.
fn date_diff(args: Vec<Scalar>) -> Result<Scalar> {
    let months = match constant_str(&args[0], "the unit")?.to_lowercase().as_str() {
        "month" => 1,
        "quarter" => 3,
        "year" => 12,
        _ => return apply("timestampdiff", args),
    };
    let forward = |from: &Scalar, to: &Scalar| {
        let apart = bind_definition("(year($2) - year($1)) * 12 + month($2) - month($1)", &[from.clone(), to.clone()])?;
        bind_definition("$3 - if(timestampadd(MONTH, $3, $1) > $2, 1, 0)", &[from.clone(), to.clone(), apart])
    };
    let (start, end) = (&args[1], &args[2]);
    let parts = [start.clone(), end.clone(), forward(start, end)?, forward(end, start)?, Scalar::int(months)];
    bind_definition("if($1 <= $2, $3, -$4) DIV $5", &parts)
}

/// A constant pattern such as `%Y-%m` as Java's. Trino reads `5` as well as `05`.
fn pattern(pattern: &Scalar, is_for_reading: bool) -> Result<Scalar> {
    let text = constant_str(pattern, "the pattern")?.replace("%T", "%H:%i:%s").replace("%S", "%s");
    let (mut java, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        if c == '%' && chars.next_if_eq(&'%').is_some() {
            java.push(c);
            continue;
        }
        let Some(letter) = chars.next_if(|_| c == '%') else {
            let rest = std::iter::from_fn(|| chars.next_if(|next| *next != '%'));
            let literal = std::iter::once(c).chain(rest).collect::<String>().replace('\'', "''");
            let is_plain = literal.chars().all(|c| " -/:.,'".contains(c));
            java += &if is_plain { literal } else { format!("'{literal}'") };
            continue;
        };
        let field =
            FIELDS.iter().find(|(.., trino)| trino.chars().eq([letter])).filter(|_| !is_for_reading || letter != 'y');
        let (field, ..) =
            field.ok_or_else(|| SqlError::new(format!("`%{letter}` in the pattern '{text}' is not supported")))?;
        let is_delimited = chars.peek() != Some(&'%') && !java.ends_with(char::is_alphabetic);
        java += if is_for_reading && is_delimited && field.len() == 2 { &field[..1] } else { field };
    }
    Ok(Scalar::string(java))
}

/// Trino rounds to an integer, and has its own text for floats and timestamps.
pub(super) fn cast(op: Op, value: Scalar, to: &DataType) -> Result<Scalar> {
    match value.data_type() {
        Float32 | Float64 | Decimal128(..) if to.is_integer() => typing::cast(op, apply("round", vec![value])?, to),
        from @ (Float32 | Float64 | Timestamp(..)) if *to == STRING => {
            Err(SqlError::new(format!("in Trino SQL, a cast from {} to VARCHAR is not supported", name(&from))))
        }
        _ => typing::cast(op, value, to),
    }
}
