//! `format_string`, with the part of Java's formats that reports use: `%s`, `%d` and `%f` with
//! flags and widths.

use std::sync::LazyLock;

use arrow::datatypes::DataType;
use regex::{Captures, Regex};

use super::{Entry, def, only_if};
use crate::Scalar;
use crate::eval::cast::to_text;
use crate::eval::{Row, Value};
use crate::failure::{Failure, Outcome, fail};
use crate::text::number::{self, Rounding};
use crate::types::name;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("format_string|printf(string, any...) -> string")
            .sees_nulls()
            .partial(format)
            .trino_with(|args| {
                only_if(is_formatted_alike(&args[1..]) && args.len() > 1, "format($*)")
            }),
    ]
}

/// Whether Spark and Trino hand the values to Java as the same objects.
pub(super) fn is_formatted_alike(values: &[Scalar]) -> bool {
    use DataType::*;
    values.iter().all(|value| {
        matches!(value.data_type(), Utf8View | Boolean | Int8 | Int16 | Int32 | Int64 | Float64)
    })
}

static SPECIFIER: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"%(?:(?<index>[1-9][0-9]?)\$)?(?<flags>[-+0,]*)(?<width>[0-9]{1,4})?(?:\.(?<precision>[0-9]{1,2}))?(?<kind>.?)",
    )
});

fn format<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let specifier = SPECIFIER.as_ref().map_err(|error| Failure(error.to_string()))?;
    let (format, mut text, mut copied, mut used) = (row.str(0), String::new(), 0, 0);
    for field in specifier.captures_iter(format) {
        text += &format[copied..field.get_match().start()];
        copied = field.get_match().end();
        match &field[0] {
            "%%" => text.push('%'),
            "%n" => text.push('\n'),
            _ => {
                used += usize::from(field.name("index").is_none());
                text += &fill(&field, row, count(&field, "index").unwrap_or(used))?;
                super::size::check_text("format_string", text.len())?;
            }
        }
    }
    Ok((!row.value(0).is_null()).then(|| text + &format[copied..]).into())
}

fn count(field: &Captures, name: &str) -> Option<usize> {
    field.name(name)?.as_str().parse().ok()
}

fn fill(field: &Captures, row: &Row, position: usize) -> Outcome<String> {
    let Some(value) = row.optional(position) else {
        fail!("`{}` in {} has no argument", &field[0], row.show(0))
    };
    let (data_type, flags) = (row.data_type(position), &field["flags"]);
    let (width, precision) = (count(field, "width").unwrap_or(0), count(field, "precision"));
    let cut = |text: &str| text.chars().take(precision.unwrap_or(usize::MAX)).collect();
    // Spark hands Java a date as its number of days, and a decimal as an object that `%f` refuses.
    let is_plain =
        data_type.is_numeric() || matches!(data_type, DataType::Utf8View | DataType::Boolean);
    let text: String = match (&field["kind"], value) {
        ("s" | "d" | "f", Value::Null) => cut("null"),
        ("s", _) if is_plain && matches!(flags, "" | "-") => cut(&to_text(value, data_type)),
        ("d", Value::Int(number)) if is_plain && precision.is_none() => {
            signed(&number.to_string(), flags, width)
        }
        ("f", Value::Float(number)) => match fixed(*number, precision.unwrap_or(6)) {
            Some(digits) => signed(&digits, flags, width),
            None => to_text(value, data_type).into(),
        },
        _ => fail!(
            "`{}` is not supported for {}: use %s, %d for an integer or %f for a double",
            &field[0],
            name(data_type)
        ),
    };
    Ok(if flags.contains('-') { format!("{text:<width$}") } else { format!("{text:>width$}") })
}

/// A finite double with so many decimal places, rounded half up from its shortest digits.
fn fixed(value: f64, places: usize) -> Option<String> {
    let (units, scale) = number::exact_of_float(value.abs())?;
    let kept = scale.min(places as i32);
    let rounded = number::shift(units, kept - scale, Rounding::HalfUp)?;
    let digits = format!("{rounded}{}", "0".repeat((places as i32 - kept) as usize));
    let digits = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    Some(format!(
        "{}{whole}{}{fraction}",
        if value.is_sign_negative() { "-" } else { "" },
        if places > 0 { "." } else { "" }
    ))
}

fn signed(number: &str, flags: &str, width: usize) -> String {
    let (sign, digits) = number
        .strip_prefix('-')
        .map_or((if flags.contains('+') { "+" } else { "" }, number), |digits| ("-", digits));
    let digits =
        if flags.contains(',') { number::group_thousands(digits) } else { digits.to_owned() };
    let width = if flags.contains('0') { width.saturating_sub(sign.len()) } else { 0 };
    format!("{sign}{digits:0>width$}")
}
