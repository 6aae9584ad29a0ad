//! Types and constants as a plan's fingerprint spells them.
//!
//! This is a stored format: a change to any text here rebuilds users' tables. It looks like Spark
//! SQL, but shares no code with `render`, which is free to change. `fixtures/fingerprints.txt` has
//! a hash for each spelling.

use arrow::datatypes::DataType::{self, *};
use datafusion_common::ScalarValue;
use itertools::Itertools;
use recursive::recursive;

use crate::eval::Value;
use crate::text::calendar::DAY;
use crate::text::datetime::{format_date, format_timestamp};
use crate::text::hex;
use crate::text::number::{format_decimal, format_float};
use crate::types::{VARIANT, parts_of};

/// The field names that are quoted although they are plain words. Unlike a dialect's keywords, this
/// list is closed.
const QUOTED_WORDS: &str = "all alter analyse analyze and anti any array as asc asof asymmetric at authorization \
    between binary both by case cast check cluster collate collation column columns concurrently constraint create \
    cross cube current_catalog current_date current_path current_role current_schema current_time current_timestamp \
    current_user deallocate default deferrable delete desc describe distinct distribute div do drop else end escape \
    except exclude execute exists explain extract false fetch filter for foreign freeze from full generated glob \
    grant group grouping having ilike in initially inner insert intersect interval into is isnull join json_array \
    json_exists json_object json_query json_table json_value lambda lateral leading left like limit listagg \
    localtime localtimestamp map minus natural normalize not notnull null offset on only or order outer over \
    overlaps partition pivot pivot_longer pivot_wider placing positional prepare primary qualify recursive \
    references regexp returning right rlike rollup select semi session_user set show similar skip some sort struct \
    summarize symmetric table tablesample then time to top trailing trim true try_cast uescape union unique unknown \
    unnest unpack unpivot user using values variadic verbose view when where window with";

#[recursive]
pub fn type_tag(data_type: &DataType) -> String {
    let parts = || parts_of(data_type).into_iter().map(type_tag).join(", ");
    match data_type {
        Null => "VOID".into(),
        Boolean => "BOOLEAN".into(),
        Int8 => "TINYINT".into(),
        Int16 => "SMALLINT".into(),
        Int32 => "INT".into(),
        Int64 => "BIGINT".into(),
        Float32 => "FLOAT".into(),
        Float64 => "DOUBLE".into(),
        Decimal128(precision, scale) => format!("DECIMAL({precision},{scale})"),
        Utf8View | Utf8 => "STRING".into(),
        Binary => "BINARY".into(),
        &VARIANT => "VARIANT".into(),
        Date32 => "DATE".into(),
        Timestamp(_, Some(_)) => "TIMESTAMP".into(),
        Timestamp(_, None) => "TIMESTAMP_NTZ".into(),
        Interval(_) => "INTERVAL YEAR TO MONTH".into(),
        Duration(_) => "INTERVAL DAY TO SECOND".into(),
        List(_) => format!("ARRAY<{}>", parts()),
        Map(..) => format!("MAP<{}>", parts()),
        Struct(fields) => {
            let mut fields = fields.iter().map(|field| {
                format!("{}: {}", field_name(field.name()), type_tag(field.data_type()))
            });
            format!("STRUCT<{}>", fields.join(", "))
        }
        // No SQL type is held as any other Arrow type.
        other => other.to_string(),
    }
}

/// A constant and its type, as in `1.50:DECIMAL(3,2)`.
pub fn constant(literal: &ScalarValue) -> String {
    let data_type = literal.data_type();
    let text = Value::of_literal(literal)
        .map_or_else(|| literal.to_string(), |value| spell(&value, &data_type));
    format!("{text}:{}", type_tag(&data_type))
}

#[recursive]
fn spell(value: &Value, data_type: &DataType) -> String {
    let cast = |text: String| format!("CAST({text} AS {})", type_tag(data_type));
    let part = |value, index: usize| spell(value, parts_of(data_type)[index]);
    let typed_if_empty = |is_empty: bool, text: String| {
        if is_empty && !parts_of(data_type)[0].is_null() { cast(text) } else { text }
    };
    match (value, data_type) {
        (_, Null) => "NULL".into(),
        (Value::Null, _) => cast("NULL".into()),
        (Value::Bool(true), _) => "TRUE".into(),
        (Value::Bool(false), _) => "FALSE".into(),
        (Value::Str(text), _) => string(text),
        (Value::Bytes(bytes), _) => format!("X'{}'", hex(bytes)),
        (Value::Float(number), Float64) if number.is_finite() => match format_float(*number, false)
        {
            text if text.contains('E') => text,
            text => format!("{}E0", text.trim_end_matches(".0")),
        },
        (Value::Float(number), _) => {
            cast(format!("'{}'", format_float(*number, *data_type == Float32)))
        }
        (Value::Decimal(units), _) => {
            let (precision, scale) = crate::types::digits(data_type).unwrap_or_default();
            let own_digits = units.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1;
            let text = format_decimal(*units, scale);
            if scale > 0 && own_digits.max(scale) == precision { text } else { cast(text) }
        }
        (Value::Int(days), Date32) => format!("DATE '{}'", format_date(*days)),
        (Value::Int(micros), Timestamp(..)) => {
            format!("{} '{}'", type_tag(data_type), format_timestamp(*micros))
        }
        (Value::Int(months), Interval(_)) => format!("INTERVAL '{months}' MONTH"),
        (Value::Int(micros), Duration(_)) if micros % DAY == 0 => {
            format!("INTERVAL '{}' DAY", micros / DAY)
        }
        (Value::Int(micros), Duration(_)) => {
            let seconds = format_decimal((*micros).into(), 6);
            format!("INTERVAL '{}' SECOND", seconds.trim_end_matches('0').trim_end_matches('.'))
        }
        (Value::Int(number), _) if *data_type == Int32 || i32::try_from(*number).is_err() => {
            number.to_string()
        }
        (Value::Int(number), _) => cast(number.to_string()),
        (Value::List(values), Struct(fields)) => {
            let named = fields.iter().zip(values).enumerate();
            let mut named = named.map(|(at, (field, value))| {
                format!("{}, {}", string(field.name()), part(value, at))
            });
            format!("named_struct({})", named.join(", "))
        }
        (Value::List(items), _) => typed_if_empty(
            items.is_empty(),
            format!("array({})", items.iter().map(|item| part(item, 0)).join(", ")),
        ),
        (Value::Map(entries), _) => {
            let mut pairs =
                entries.iter().map(|(key, value)| format!("{}, {}", part(key, 0), part(value, 1)));
            typed_if_empty(entries.is_empty(), format!("map({})", pairs.join(", ")))
        }
    }
}

fn field_name(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && !QUOTED_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(name)) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '\'' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        c if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        c => c.into(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>().replace("${", "\\u0024{"))
}
