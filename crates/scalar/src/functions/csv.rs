//! A struct from a line of CSV, and back.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use atoll_types::SqlType;
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use itertools::Itertools;

use super::json_schema::{decimal_of, spelled};
use super::options::{Options, Use};
use super::{Entry, constant_str, def};
use crate::bind::parse_schema;
use crate::eval::cast::{parse, to_text};
use crate::eval::{Args, Row, Value};
use crate::failure::{Outcome, fail};
use crate::types::{self, STRING, parts_of};
use crate::{Result, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("from_csv(string, string, map<string,string>?)")
            .typed(|args| {
                Options::bound(args, 2, Use::Reading)
                    .and(flat(parse_schema(&constant_str(&args[1], "the schema")?)?))
            })
            .arrays(|args| each_line(args, 2, from_csv))
            .safe_when(|args| {
                Options::bound(args, 2, Use::Reading).is_ok_and(|options| !options.fails_fast)
            }),
        def("schema_of_csv(string, map<string,string>?) -> string")
            .typed(|args| Options::bound(args, 1, Use::Reading).map(|_| STRING))
            .arrays(|args| {
                each_line(args, 1, |_, fields, options| {
                    let fields = fields
                        .iter()
                        .enumerate()
                        .map(|(at, field)| (format!("_c{at}"), type_of(field, options)));
                    Ok(spelled(&SqlType::Struct(fields.collect()), "STRUCT").into())
                })
            })
            .safe(),
        def("to_csv(struct, map<string,string>?) -> string")
            .typed(|args| {
                Options::bound(args, 1, Use::Writing).and(flat(args[0].data_type())).map(|_| STRING)
            })
            .arrays(|args| {
                let options = Options::of(args, 1, Use::Writing)?;
                args.map_present(&|row| {
                    let fields = row.list(0).iter().zip(parts_of(row.data_type(0)));
                    let mut fields =
                        fields.map(|(value, data_type)| write(value, data_type, &options));
                    Ok(fields.join(&char::from(options.separator).to_string()).into())
                })
            })
            .safe(),
    ]
}

fn flat(data_type: DataType) -> Result<DataType> {
    let is_plain = |part: &&DataType| {
        part.is_numeric() || types::is_datetime(part) || matches!(part, Boolean | Utf8View)
    };
    if matches!(data_type, Struct(_)) && parts_of(&data_type).iter().all(is_plain) {
        return Ok(data_type);
    }
    Err(SqlError::new(format!(
        "CSV is for a struct of numbers, strings, booleans, dates and timestamps, not {}",
        types::name(&data_type)
    )))
}

fn each_line(
    args: &Args,
    options_at: usize,
    kernel: fn(&Row, &[String], &Options) -> Outcome<Value<'static>>,
) -> Outcome<ArrayRef> {
    let options = Options::of(args, options_at, Use::Reading)?;
    let is_doubled = options.escape == options.quote;
    let reader = ReaderBuilder::new()
        .delimiter(options.separator)
        .quote(options.quote)
        .escape((!is_doubled).then_some(options.escape))
        .double_quote(is_doubled)
        .build();
    let reader = std::cell::RefCell::new(reader);
    args.map_present(&|row| kernel(row, &fields(&mut reader.borrow_mut(), row.bytes(0)), &options))
}

/// Those of the first line.
fn fields(reader: &mut Reader, mut line: &[u8]) -> Vec<String> {
    let (mut fields, mut buffer, mut filled) = (Vec::new(), vec![0; line.len() + 1], 0);
    reader.reset();
    loop {
        let (result, read, written) = reader.read_field(line, &mut buffer[filled..]);
        (line, filled) = (&line[read..], filled + written);
        if let ReadFieldResult::Field { .. } = result {
            fields
                .push(String::from_utf8_lossy(&buffer[..std::mem::take(&mut filled)]).into_owned());
        }
        if !matches!(
            result,
            ReadFieldResult::InputEmpty | ReadFieldResult::Field { record_end: false }
        ) {
            return fields;
        }
    }
}

/// A field that is missing or cannot be read is NULL.
fn from_csv(row: &Row, fields: &[String], options: &Options) -> Outcome<Value<'static>> {
    let values = parts_of(row.result)
        .into_iter()
        .enumerate()
        .map(|(at, to)| read(fields.get(at)?, to, options))
        .collect_vec();
    if options.fails_fast && (values.len() != fields.len() || values.contains(&None)) {
        fail!("{} is not CSV of the type {}", row.show(0), types::name(row.result));
    }
    Ok(values.into_iter().collect())
}

fn read(text: &str, to: &DataType, options: &Options) -> Option<Value<'static>> {
    match to {
        _ if text.is_empty() || text == options.null => Some(Value::Null),
        Date32 | Timestamp(..) => options.read_time(text, to),
        Boolean => text.to_lowercase().parse::<bool>().ok().map(Value::from),
        // Unlike a cast, these do not pass over spaces.
        _ if types::digits(to).is_some() && text.trim() != text => None,
        Decimal128(..) => parse(&text.replace(',', ""), to).map(Value::into_owned),
        _ => parse(text, to).map(Value::into_owned),
    }
}

fn type_of(text: &str, options: &Options) -> SqlType {
    let fits = |candidate: &SqlType| {
        let is_date = *candidate != SqlType::Date || !text.contains(':');
        is_date && read(text, &candidate.to_arrow(), options).is_some_and(|value| !value.is_null())
    };
    let long = text.parse().ok().map(|units| decimal_of(units, 0));
    let others = [SqlType::Double, SqlType::Date, SqlType::Timestamp, SqlType::Boolean];
    [SqlType::Int, SqlType::BigInt]
        .into_iter()
        .chain(long)
        .chain(others)
        .find(fits)
        .unwrap_or(SqlType::String)
}

fn write(value: &Value, data_type: &DataType, options: &Options) -> String {
    let text = match value {
        Value::Null => return options.null.clone(),
        Value::Int(time) if types::is_datetime(data_type) => options.write_time(*time, data_type),
        _ => to_text(value, data_type).trim_matches(|letter| letter <= ' ').into(),
    };
    let [separator, quote, escape] =
        [options.separator, options.quote, options.escape].map(char::from);
    if !text.is_empty() && !text.contains([separator, quote, '\n', '\r']) {
        return text;
    }
    let escaped =
        |letter| [quote, escape].contains(&letter).then_some(escape).into_iter().chain([letter]);
    [quote].into_iter().chain(text.chars().flat_map(escaped)).chain([quote]).collect()
}
