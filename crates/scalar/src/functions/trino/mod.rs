//! Trino as an input dialect: its functions in terms of Spark's. A name that is not listed here is
//! unknown.

mod conversions;
mod dates;
mod numbers;
mod patterns;

use arrow::datatypes::DataType;

pub(super) use conversions::{cast, compare, harmonize};

use super::printf::is_formatted_alike;
use super::{Entry, at_least, constant_int, constant_str, def};
use crate::bind::bind_definition;
use crate::{Op, Result, Scalar, SqlError, apply};

/// The names that mean in Trino what they mean in Spark.
pub(super) const SHARED: &str = "and or % coalesce abs acos array array_distinct array_except \
    array_intersect array_join array_position array_remove array_sort array_union arrays_overlap asin atan atan2 \
    cbrt concat_ws cos cosh crc32 current_date current_timestamp degrees e exp filter json_array_length \
    localtimestamp lower lpad map_entries map_filter map_from_entries map_keys map_values mod now nullif pi pow \
    power radians rand random reduce regexp_like rpad sequence sin sinh slice sqrt struct tan tanh transform \
    transform_keys transform_values translate upper zip_with";

pub(super) fn entries() -> Vec<Entry> {
    [conversions::entries(), numbers::entries(), strings(), dates::entries(), collections()]
        .into_iter()
        .flatten()
        .collect()
}

fn strings() -> Vec<Entry> {
    vec![
        def("length(string) -> bigint").means("bigint(length($1))"),
        def("length(binary) -> bigint").means("bigint(length($1))"),
        def("concat(string, string...) -> string").means("concat(*)"),
        def("||(any, any)").builds(|args| super::resolve(crate::Dialect::Trino, "concat", args)),
        def("concat(binary, binary...) -> binary").means("concat(*)"),
        def("codepoint(string) -> int").means("ascii($1)"),
        def("chr(int) -> string").builds(|args| {
            let character = char::from_u32(constant_int(&args[0], "the code point")?.try_into().unwrap_or(u32::MAX));
            character.map(Scalar::string).ok_or_else(|| SqlError::new("the argument of `chr` is not a code point"))
        }),
        def("levenshtein_distance(string, string) -> bigint").means("bigint(levenshtein($1, $2))"),
        def("json_extract_scalar(string, string) -> string").builds(|args| apply("_json_scalar", args)),
        def("regexp_count(string, string) -> bigint").means("bigint(regexp_count($1, $2))"),
        def("regexp_split(string, string) -> array<string>").means("split($1, $2)"),
        def("regexp_extract(string, string, int) -> string").builds(regexp_group),
        def("url_extract_host(string) -> string").builds(|args| url_part(args, "HOST")),
        def("url_extract_protocol(string) -> string").builds(|args| url_part(args, "PROTOCOL")),
        def("from_utf8(binary) -> string").means("decode($1, 'UTF-8')"),
        def("from_hex(string) -> binary").means("unhex($1)"),
        def("from_base64(string) -> binary").means("unbase64($1)"),
        def("to_base64(binary) -> string").means("regexp_replace(base64($1), '[^!-z]', '')"),
        def("sha1(binary) -> binary").means("unhex(sha1($1))"),
        def("sha512(binary) -> binary").means("unhex(sha2($1, 512))"),
        def("strpos(string, string) -> bigint").means("bigint(instr($1, $2))"),
        def("strpos(string, string, int) -> bigint").builds(nth_position),
        def("position(string, string) -> bigint").means("bigint(instr($2, $1))"),
        def("starts_with(string, string) -> boolean").means("startswith($1, $2)"),
        def("substring|substr(string, int, int?) -> string").builds(|args| {
            let outside =
                "CASE WHEN concat(*) IS NOT NULL AND ($2 = 0 OR -$2 > length($1)) THEN '' ELSE substring(*) END";
            bind_definition(if at_least(&args, 1, 1) { "substring(*)" } else { outside }, &args)
        }),
        def("substring|substr(binary, int, int?) -> binary").builds(|args| {
            let outside =
                "CASE WHEN substring(*) IS NOT NULL AND ($2 = 0 OR -$2 > length($1)) THEN X'' ELSE substring(*) END";
            bind_definition(if at_least(&args, 1, 1) { "substring(*)" } else { outside }, &args)
        }),
        def("reverse(string) -> string").means("reverse($1)"),
        def("reverse(binary) -> binary").means("unhex(array_join(reverse(regexp_extract_all(hex($1), '..', 0)), ''))"),
        def("trim(string) -> string").builds(|args| apply("btrim", vec![args[0].clone(), Scalar::string(SPACES)])),
        def("ltrim(string) -> string").builds(|args| apply("ltrim", vec![Scalar::string(SPACES), args[0].clone()])),
        def("rtrim(string) -> string").builds(|args| apply("rtrim", vec![Scalar::string(SPACES), args[0].clone()])),
        def("trim(string, string) -> string").means("btrim($1, $2)"),
        def("ltrim(string, string) -> string").means("ltrim($2, $1)"),
        def("rtrim(string, string) -> string").means("rtrim($2, $1)"),
        def("replace(string, string, string?) -> string").builds(|args| match args[1].constant_str() {
            Some(search) if !search.is_empty() => apply("replace", args),
            _ if args.len() == 2 => apply("replace", args),
            // An empty text is found before and after each character.
            _ => bind_definition(
                "CASE WHEN $2 = '' THEN concat($3, array_join(transform(regexp_extract_all($1, '(?s).', 0), \
                 c -> concat(c, $3)), '')) ELSE replace(*) END",
                &args,
            ),
        }),
        def("split(string, string) -> array<string>").builds(split_at_text),
        def("split(string, string, int) -> array<string>").builds(split_at_text),
        def("split_part(string, string, int) -> string")
            .builds(|args| apply("try_element_at", vec![split_at_text(args[..2].to_vec())?, args[2].clone()])),
        def("like(string, string) -> boolean")
            .builds(|args| apply("like", vec![args[0].clone(), doubled_backslashes(&args[1])?])),
        def("like(string, string, string) -> boolean").means("like(*)"),
        def("regexp_extract(string, string) -> string")
            .means("CASE WHEN $1 RLIKE $2 THEN regexp_extract($1, $2, 0) END"),
        def("regexp_extract_all(string, string) -> array<string>").means("regexp_extract_all($1, $2, 0)"),
        def("regexp_replace(string, string) -> string").means("regexp_replace($1, $2, '')"),
        def("regexp_replace(string, string, string) -> string").means("regexp_replace(*)"),
        def("format(string, any, any...) -> string").builds(|args| match is_formatted_alike(&args[1..]) {
            true => apply("format_string", args),
            false => {
                Err(SqlError::new("in Trino SQL, `format` is supported for texts, integers, doubles and booleans"))
            }
        }),
        def("to_utf8(string) -> binary").means("binary($1)"),
        def("to_hex(binary) -> string").means("hex($1)"),
        def("md5(binary) -> binary").means("unhex(md5($1))"),
        def("sha256(binary) -> binary").means("unhex(sha2($1, 256))"),
    ]
}

fn collections() -> Vec<Entry> {
    vec![
        def("[](array<E>, int) -> E").means("$1[$2 - 1]"),
        def("[]|element_at(map<K,V>, K) -> V").means("element_at($1, $2)"),
        def("element_at(array<E>, int) -> E").means("try_element_at($1, $2)"),
        def("[](struct, int)").builds(row_field),
        def("concat(array<E>, array<E>...) -> same").means("concat(*)"),
        def("concat(array<E>, E) -> same").means("array_append($1, $2)"),
        def("concat(E, array<E>) -> array<E>").means("array_prepend($2, $1)"),
        def("reverse(array<E>) -> same").means("reverse($1)"),
        def("flatten(array<array<E>>) -> array<E>").means("flatten(array_compact($1))"),
        def("none_match(array<E>, lambda) -> boolean")
            .builds(|args| Ok(apply("exists", args)?.negated())),
        def("zip(array<any>, array<any>, array<any>...)").builds(|args| apply("arrays_zip", args)),
        def("cardinality(any) -> bigint").means("bigint(size($1))"),
        def("contains(array<E>, E) -> boolean").means("array_contains($1, $2)"),
        def("array_min(array<E>) -> E")
            .means("CASE WHEN size(array_compact($1)) = size($1) THEN array_min($1) END"),
        def("array_max(array<E>) -> E")
            .means("CASE WHEN size(array_compact($1)) = size($1) THEN array_max($1) END"),
        def("any_match(array<E>, lambda) -> boolean").builds(|args| apply("exists", args)),
        def("all_match(array<E>, lambda) -> boolean").builds(|args| apply("forall", args)),
        def("repeat(E, int) -> array<E>").means("array_repeat($1, $2)"),
        def("map(array<K>, array<V>) -> map<K,V>").means("map_from_arrays($1, $2)"),
        def("map_concat(map<K,V>, map<K,V>) -> same").builds(|args| apply("_map_overlay", args)),
        def("row(any...)").builds(|args| apply("struct", args)),
    ]
}

/// What Java counts as white space.
const SPACES: &str = " \t\n\u{b}\u{c}\r\u{1c}\u{1d}\u{1e}\u{1f}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\
    \u{2006}\u{2008}\u{2009}\u{200a}\u{2028}\u{2029}\u{205f}\u{3000}";

fn split_at_text(mut args: Vec<Scalar>) -> Result<Scalar> {
    args[1] = Scalar::string(regex::escape(&constant_str(&args[1], "the delimiter")?));
    apply("split", args)
}

/// Occurrences may overlap, and a negative number counts them from the end.
fn nth_position(args: Vec<Scalar>) -> Result<Scalar> {
    let places = "filter(sequence(1, length($1) + 1), at -> startswith(substring($1, at), $2))";
    let sql = format!(
        "bigint(CASE WHEN concat($1, $2, $3) IS NULL THEN NULL WHEN $2 = '' THEN 1 \
         ELSE coalesce(try_element_at({places}, $3), 0) END)"
    );
    bind_definition(&sql, &args)
}

/// A group that took no part in the match is NULL in Trino and empty in Spark, so it must be
/// certain to take part.
fn regexp_group(args: Vec<Scalar>) -> Result<Scalar> {
    let pattern = constant_str(&args[1], "the pattern")?;
    let mut depth = 0;
    let tokens = regex::Regex::new(r"\\.|\[(?:\\.|[^\]])+\]|\)[?*]|\)\{0|.")
        .map_err(|e| SqlError::new(e.to_string()))?;
    let is_optional = tokens.find_iter(&pattern).any(|token| {
        depth += i32::from(token.as_str() == "(") - i32::from(token.as_str().starts_with(')'));
        let is_choice = token.as_str() == "|" && (depth == 0 || pattern.matches('(').count() > 1);
        is_choice || matches!(token.as_str(), ")?" | ")*" | "){0")
    });
    if is_optional && args[2].constant_int() != Some(0) {
        return Err(SqlError::new(
            "in Trino SQL, `regexp_extract` of a group that may be left out is not supported",
        ));
    }
    bind_definition("CASE WHEN $1 RLIKE $2 THEN regexp_extract(*) END", &args)
}

/// A part that a valid URL lacks is empty.
fn url_part(args: Vec<Scalar>, part: &str) -> Result<Scalar> {
    let sql = "CASE WHEN try_parse_url($1, 'PATH') IS NOT NULL OR try_parse_url($1, 'PROTOCOL') IS NOT NULL \
               THEN coalesce(try_parse_url($1, $2), '') END";
    bind_definition(sql, &[args[0].clone(), Scalar::string(part)])
}

fn row_field(args: Vec<Scalar>) -> Result<Scalar> {
    let data_type = args[0].data_type();
    let at = usize::try_from(constant_int(&args[1], "the subscript of a row")?)
        .unwrap_or(0)
        .wrapping_sub(1);
    match &data_type {
        DataType::Struct(fields) if at < fields.len() => {
            Ok(Scalar::call(Op::Field(at), args[..1].to_vec(), fields[at].data_type().clone()))
        }
        _ => Err(SqlError::new("the row has no field at this subscript")),
    }
}

fn doubled_backslashes(pattern: &Scalar) -> Result<Scalar> {
    apply("replace", vec![pattern.clone(), Scalar::string("\\"), Scalar::string("\\\\")])
}
