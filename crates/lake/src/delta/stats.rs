//! The statistics of a data file, which the log holds as JSON.
//!
//! Writers round and truncate them, so each bound is widened on reading until it is sure to hold.

use std::collections::BTreeMap;

use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, DecimalType};
use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::column::Column;
use crate::zone::{Value, Zone};

type ByColumn = BTreeMap<String, Box<RawValue>>;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Stats {
    pub num_records: Option<u64>,
    min_values: ByColumn,
    max_values: ByColumn,
    null_count: ByColumn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tight_bounds: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Min = -1,
    Max = 1,
}

impl Stats {
    /// Statistics are optional, so ones that cannot be parsed are as good as none.
    pub(crate) fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("all keys are strings")
    }

    pub(super) fn zone(&self, column: &Column) -> Zone {
        let name = &column.stored_name;
        if column.data_type.is_nested() {
            return Zone::UNKNOWN;
        }
        let bound = |values: &ByColumn, side| read_bound(values.get(name)?.get(), &column.data_type, side);
        let nulls = self.null_count.get(name).and_then(|count| count.get().parse().ok());
        Zone::new(bound(&self.min_values, Side::Min), bound(&self.max_values, Side::Max), nulls, self.num_records)
    }

    pub(crate) fn record(&mut self, column: &Column, nulls: usize, bounds: Option<(Value, Value)>) {
        let name = &column.stored_name;
        self.null_count.extend(to_raw_value(&nulls).ok().map(|count| (name.clone(), count)));
        if let Some((min, max)) = bounds
            && let Some(min) = write_bound(min, &column.data_type, Side::Min)
            && let Some(max) = write_bound(max, &column.data_type, Side::Max)
        {
            self.min_values.insert(name.clone(), min);
            self.max_values.insert(name.clone(), max);
        }
    }
}

fn read_bound(json: &str, data_type: &DataType, side: Side) -> Option<Value> {
    let plain = json.trim_matches('"');
    Some(match data_type {
        _ if data_type.is_signed_integer() => Value::Integer(plain.parse().ok()?),
        _ if data_type.is_floating() => Value::Float(plain.parse().ok()?),
        // Some writers pass decimals through a double.
        DataType::Decimal128(_, scale) => {
            let unscaled = plain.parse::<f64>().ok().filter(|number| number.is_finite())? * 10f64.powi((*scale).into());
            let widened = unscaled + f64::from(side as i8) * unscaled.abs() * 1e-12;
            Value::Integer(widened.round() as i128)
        }
        DataType::Date32 => Value::Integer(Date32Type::from_naive_date(plain.parse().ok()?).into()),
        // Timestamps are cut to milliseconds.
        DataType::Timestamp(..) => {
            Value::Integer(i128::from(string_to_datetime(&Utc, plain).ok()?.timestamp_micros()) + side as i128 * 999)
        }
        DataType::Utf8View => {
            let mut text: String = serde_json::from_str(json).ok()?;
            if side == Side::Min {
                return Some(Value::Bytes(text.into_bytes()));
            }
            // The maximum may be only a prefix. Spark ends such a one with U+FFFD, which some characters exceed, and
            // may have cut the character before it in half.
            if text.ends_with('\u{FFFD}') {
                text.pop();
                text.pop();
            }
            Value::Bytes([text.as_bytes(), &[0xFF]].concat())
        }
        _ => return None,
    })
}

fn write_bound(value: Value, data_type: &DataType, side: Side) -> Option<Box<RawValue>> {
    let time = |millis: i128, format: &str| {
        let time = DateTime::from_timestamp_millis(millis.try_into().ok()?)?;
        (1..=9999).contains(&time.year()).then(|| format!("\"{}\"", time.format(format)))
    };
    let json = match (value, data_type) {
        (Value::Integer(integer), _) if data_type.is_signed_integer() => integer.to_string(),
        (Value::Integer(unscaled), &DataType::Decimal128(precision, scale)) => {
            Decimal128Type::format_decimal(unscaled, precision, scale)
        }
        (Value::Integer(days), DataType::Date32) => time(days * 86_400_000, "%Y-%m-%d")?,
        (Value::Integer(micros), DataType::Timestamp(_, zone)) => {
            let millis = (if side == Side::Max { micros + 999 } else { micros }).div_euclid(1000);
            time(millis, if zone.is_some() { "%Y-%m-%dT%H:%M:%S%.3fZ" } else { "%Y-%m-%dT%H:%M:%S%.3f" })?
        }
        (Value::Float(float), _) if float.is_finite() => serde_json::to_string(&float).ok()?,
        (Value::Bytes(text), DataType::Utf8View) => serde_json::to_string(str::from_utf8(&text).ok()?).ok()?,
        _ => return None,
    };
    RawValue::from_string(json).ok()
}
