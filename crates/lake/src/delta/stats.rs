//! The statistics of a data file, which the log holds as JSON.
//!
//! Writers round and truncate them, so each bound is widened on reading until it is sure to hold.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, DecimalType, TimeUnit};
use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::bounds::{ColumnBounds, Value};
use crate::column::Column;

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

    pub(super) fn column_bounds(&self, column: &Column) -> ColumnBounds {
        let name = &column.stored_name;
        if atoll_types::has_parts(&column.data_type) {
            return ColumnBounds::UNKNOWN;
        }
        let bound =
            |values: &ByColumn, side| read_bound(values.get(name)?.get(), &column.data_type, side);
        let nulls = self.null_count.get(name).and_then(|count| count.get().parse().ok());
        ColumnBounds::new(
            bound(&self.min_values, Side::Min),
            bound(&self.max_values, Side::Max),
            nulls,
            self.num_records,
        )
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

/// One row of the typed statistics that some checkpoints hold, as the JSON that a commit would.
pub(super) fn json_of_struct(stats: &dyn Array, row: usize) -> Option<String> {
    fn json(array: &dyn Array, row: usize, side: Side) -> Option<Box<RawValue>> {
        match array.data_type() {
            _ if array.is_null(row) => None,
            DataType::Struct(fields) => {
                let members = fields
                    .iter()
                    .zip(array.as_struct().columns())
                    .filter_map(|(field, values)| Some((field.name(), json(values, row, side)?)));
                to_raw_value(&members.collect::<BTreeMap<_, _>>()).ok()
            }
            DataType::Boolean => to_raw_value(&array.as_boolean().value(row)).ok(),
            DataType::Timestamp(unit, bounds) if *unit != TimeUnit::Microsecond => {
                let micros = DataType::Timestamp(TimeUnit::Microsecond, bounds.clone());
                json(&cast(&array.slice(row, 1), &micros).ok()?, 0, side)
            }
            data_type => write_bound(Value::first_of(&array.slice(row, 1))?, data_type, side),
        }
    }
    let stats = stats.as_struct_opt().filter(|stats| stats.is_valid(row))?;
    let members =
        stats.column_names().into_iter().zip(stats.columns()).filter_map(|(name, values)| {
            Some((
                name,
                json(values, row, if name == "maxValues" { Side::Max } else { Side::Min })?,
            ))
        });
    serde_json::to_string(&members.collect::<BTreeMap<_, _>>()).ok()
}

/// The statistics less the bounds of instants that name no time bounds, if they have any. Spark
/// would take such a bound for a time in its session's bounds, and lose rows.
pub(super) fn without_zoneless_bounds(json: &str, columns: &[Column]) -> Option<String> {
    fn holds_instants(column: &Column) -> bool {
        matches!(column.data_type, DataType::Timestamp(_, Some(_)))
            || column.children.iter().any(holds_instants)
    }
    /// Returns whether it removed any.
    fn remove(bounds: &mut ByColumn, columns: &[Column]) -> bool {
        let mut removed = false;
        for column in columns.iter().filter(|column| holds_instants(column)) {
            let Some(bound) = bounds.get_mut(&column.stored_name) else { continue };
            if !atoll_types::has_parts(&column.data_type)
                && !names_zone(bound.get().trim_matches('"'))
            {
                removed |= bounds.remove(&column.stored_name).is_some();
            } else if let Ok(mut inner) = serde_json::from_str(bound.get())
                && remove(&mut inner, &column.children)
            {
                (*bound, removed) = (to_raw_value(&inner).expect("all keys are strings"), true);
            }
        }
        removed
    }
    let mut stats = columns.iter().any(holds_instants).then(|| Stats::parse(json))?;
    let removed =
        [&mut stats.min_values, &mut stats.max_values].map(|bounds| remove(bounds, columns));
    removed.contains(&true).then(|| stats.to_json())
}

/// Whether a time ends in `Z` or in an offset.
fn names_zone(time: &str) -> bool {
    time.split_once(['T', ' ']).is_some_and(|(_, of_day)| of_day.contains(['Z', '+', '-']))
}

fn read_bound(json: &str, data_type: &DataType, side: Side) -> Option<Value> {
    let plain = json.trim_matches('"');
    Some(match data_type {
        _ if data_type.is_signed_integer() => Value::Integer(plain.parse().ok()?),
        _ if data_type.is_floating() => Value::Float(plain.parse().ok()?),
        // A decimal that went through a 64-bit integer may have been clamped.
        DataType::Decimal128(..) if matches!(plain.parse(), Ok(i64::MIN | i64::MAX)) => {
            return None;
        }
        // Some writers pass decimals through a double.
        DataType::Decimal128(_, scale) => {
            let unscaled = plain.parse::<f64>().ok().filter(|number| number.is_finite())?
                * 10f64.powi((*scale).into());
            let widened = unscaled + f64::from(side as i8) * unscaled.abs() * 1e-12;
            Value::Integer(widened.round() as i128)
        }
        DataType::Date32 => Value::Integer(Date32Type::from_naive_date(plain.parse().ok()?).into()),
        // It could be in any bounds.
        DataType::Timestamp(_, Some(_)) if !names_zone(plain) => return None,
        DataType::Timestamp(_, bounds) => {
            let time = string_to_datetime(&Utc, plain).ok()?;
            // Timestamps are cut to milliseconds, and offsets to minutes. The last offset with
            // seconds ended in 1972.
            let may_lack_seconds = bounds.is_some() && time.year() <= 1972 && !plain.ends_with('Z');
            let slack_micros = if may_lack_seconds { 60_000_000 } else { 999 };
            Value::Integer(i128::from(time.timestamp_micros()) + side as i128 * slack_micros)
        }
        DataType::Utf8View => {
            let mut text: String = serde_json::from_str(json).ok()?;
            if side == Side::Min {
                return Some(Value::Bytes(text.into_bytes()));
            }
            // The maximum may be only a prefix. Spark ends such a one with U+FFFD, which some
            // characters exceed, and may have cut the character before it in half.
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
        (Value::Integer(micros), DataType::Timestamp(_, bounds)) => {
            let millis = (if side == Side::Max { micros + 999 } else { micros }).div_euclid(1000);
            time(
                millis,
                if bounds.is_some() { "%Y-%m-%dT%H:%M:%S%.3fZ" } else { "%Y-%m-%dT%H:%M:%S%.3f" },
            )?
        }
        (Value::Float(float), _) if float.is_finite() => serde_json::to_string(&float).ok()?,
        (Value::Bytes(text), DataType::Utf8View) => {
            serde_json::to_string(str::from_utf8(&text).ok()?).ok()?
        }
        _ => return None,
    };
    RawValue::from_string(json).ok()
}
