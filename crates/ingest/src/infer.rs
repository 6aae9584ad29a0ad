//! Works out columns from files. A column gets the narrowest type that loses nothing of any value,
//! or else STRING.

use std::collections::HashMap;
use std::ops::ControlFlow;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use atoll_types::datetime::Zone;
use atoll_types::{list_type, map_type};
use indexmap::IndexMap;

use crate::columns::{Column, Columns, Depth, Origin, pair, same_name, timestamp};
use crate::error::Fault;
use crate::json::Json;
use crate::records::{Cell, Sink, Slot};
use crate::{Options, Times, parse};

const SAMPLED_ROWS: usize = 1000;

/// JSON that nests deeper is kept as text.
const DEEPEST: usize = 24;

/// Past this, keys are surely data, and would make a table that nothing can read.
const MOST_COLUMNS: usize = 4096;

/// Digits that survive in a DOUBLE.
pub(crate) const DOUBLE_DIGITS: usize = 17;

/// Stands for whole numbers that a BIGINT holds and a DOUBLE does not, until inference ends.
const LONG: DataType = DataType::UInt64;

/// What one file shows.
pub(crate) struct Inference<'a> {
    known: &'a Columns,
    options: &'a Options,
    slots: HashMap<String, Slot>,
    /// By lower-case name. The type is absent where it is of no interest.
    found: IndexMap<String, (String, Option<DataType>)>,
    rows: usize,
}

impl<'a> Inference<'a> {
    pub(crate) fn new(known: &'a Columns, options: &'a Options) -> Self {
        Self { known, options, slots: HashMap::new(), found: IndexMap::new(), rows: 0 }
    }

    /// A header alone shows nothing: its columns would be strings for ever.
    pub(crate) fn finish(self) -> Vec<(String, DataType)> {
        let found = self.found.into_values().filter(|_| self.rows > 0);
        found.map(|(name, data_type)| (name, data_type.unwrap_or(DataType::Null))).collect()
    }
}

impl Sink for Inference<'_> {
    fn slot(&mut self, name: &str) -> Result<Slot, Fault> {
        if let Some(&slot) = self.slots.get(name) {
            return Ok(slot);
        }
        if self.found.len() == MOST_COLUMNS {
            return Err(Fault::new(format!(
                "it has more than {MOST_COLUMNS} columns; name those to take in `schema`"
            )));
        }
        let may_change =
            self.known.position(name).map(|position| &self.known.all[position]).is_none_or(
                |column| {
                    column.origin == Origin::Fresh
                        || (column.data_type.is_nested() && self.known.gains_fields(column))
                },
            );
        let entry = self.found.entry(name.to_lowercase());
        self.slots.insert(name.into(), entry.index());
        entry.or_insert((name.into(), may_change.then_some(DataType::Null)));
        Ok(self.slots[name])
    }

    fn cell(&mut self, slot: Slot, cell: Cell) -> Result<(), Fault> {
        if let Some(so_far) =
            self.found[slot].1.as_mut().filter(|so_far| **so_far != DataType::Utf8View)
        {
            let of_cell = match cell {
                _ if !self.options.infer_types => DataType::Utf8View,
                Cell::Text(text) => of_written(text.trim(), &self.options.times),
                Cell::Marked { written, plain } => plain
                    .map_or_else(|| of_unmarked(written.trim(), &self.options.times), of_number),
                Cell::Json(raw) => of_json(raw, 0),
            };
            *so_far = widen(so_far, &of_cell);
        }
        Ok(())
    }

    fn surplus(&mut self, _: String, _: &str) -> Result<(), Fault> {
        Ok(())
    }

    fn end_row(&mut self, _: &dyn Fn() -> u64) -> Result<ControlFlow<()>, Fault> {
        self.rows += 1;
        let enough = self.known.depth == Depth::Sample && self.rows >= SAMPLED_ROWS;
        Ok(if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

impl Columns {
    /// Takes in what a file showed.
    pub(crate) fn absorb(&mut self, found: Vec<(String, DataType)>) {
        for (name, data_type) in found {
            let awaited = self
                .all
                .iter()
                .position(|column| column.origin == Origin::Awaited)
                .unwrap_or(self.all.len());
            let is_reserved = self.is_reserved(&name);
            let gains_fields =
                self.position(&name).is_some_and(|position| self.gains_fields(&self.all[position]));
            match self.position(&name).map(|position| (position, &mut self.all[position])) {
                Some((position, column)) => match column.origin {
                    Origin::Fresh => column.data_type = widen(&column.data_type, &data_type),
                    _ if gains_fields => {
                        column.data_type = with_new_fields(&column.data_type, &data_type)
                    }
                    // A hinted column takes the place that it has in the file.
                    Origin::Awaited => {
                        column.origin = Origin::Hinted;
                        self.all[awaited..=position].rotate_right(1);
                    }
                    Origin::Declared | Origin::Hinted | Origin::Settled => {}
                },
                None if is_reserved => {}
                None => self.all.insert(awaited, Column { name, data_type, origin: Origin::Fresh }),
            }
        }
    }

    /// Ends inference.
    pub(crate) fn settle(&mut self) {
        self.all.iter_mut().for_each(|column| column.data_type = storable(&column.data_type));
    }
}

/// Whether text is plainly a value, and no name.
pub(crate) fn is_typed(text: &str) -> bool {
    !matches!(of_text(text), DataType::Utf8View | DataType::Null) && !parse::is_not_finite(text)
}

pub(crate) fn of_text(text: &str) -> DataType {
    of_written(text, &Times::default())
}

fn of_written(text: &str, times: &Times) -> DataType {
    match text.as_bytes().first() {
        None => DataType::Null,
        Some(b'0'..=b'9' | b'-' | b'.') if text.parse::<f64>().is_ok() => of_number(text),
        _ if times.date(text).is_some() => DataType::Date32,
        _ if times.timestamp(text, Zone::UTC).is_some() => timestamp(),
        _ if parse::boolean(text).is_some() => DataType::Boolean,
        _ if parse::is_not_finite(text) => DataType::Float64,
        _ => DataType::Utf8View,
    }
}

/// For text that is no number under the file's decimal mark, though it may be one in SQL.
fn of_unmarked(text: &str, times: &Times) -> DataType {
    match of_written(text, times) {
        DataType::Date32 if times.dates.is_some() => DataType::Date32,
        DataType::Date32 | DataType::Timestamp(..) => timestamp(),
        _ => DataType::Utf8View,
    }
}

fn of_number(text: &str) -> DataType {
    if text.parse::<i64>().is_ok() && !parse::is_more_than_a_number(text, usize::MAX) {
        if parse::is_long(text) { LONG } else { DataType::Int64 }
    } else if parse::float::<f64>(text).is_some()
        && !parse::is_long(text)
        && !parse::is_more_than_a_number(text, DOUBLE_DIGITS)
    {
        DataType::Float64
    } else {
        DataType::Utf8View
    }
}

fn of_json(raw: &str, depth: usize) -> DataType {
    match Json::open(raw) {
        Some(Json::Null) => DataType::Null,
        Some(Json::Bare(text)) => of_text(text),
        Some(Json::Array(items)) if depth < DEEPEST => list_type(
            items
                .iter()
                .fold(DataType::Null, |so_far, item| widen(&so_far, &of_json(item, depth + 1))),
        ),
        Some(Json::Object(members)) if depth < DEEPEST && members.0.len() <= MOST_COLUMNS => {
            let fields = members
                .0
                .iter()
                .map(|(name, value)| Field::new(&**name, of_json(value, depth + 1), true));
            merge_fields(&Fields::empty(), &fields.collect(), widen)
        }
        _ => DataType::Utf8View,
    }
}

/// The narrowest type that holds the values of both.
fn widen(one: &DataType, other: &DataType) -> DataType {
    use DataType::{
        Date32, Decimal128, Float64, Int64, List, Map, Null, Struct, Timestamp, Utf8View,
    };
    match (one, other) {
        _ if one == other => one.clone(),
        (Null, only) | (only, Null) => only.clone(),
        (List(one), List(other)) => list_type(widen(one.data_type(), other.data_type())),
        (Struct(one), Struct(other)) => merge_fields(one, other, widen),
        (Map(one, _), Map(other, _)) => merge_entries(one, other, widen),
        (Date32 | Timestamp(..), Date32 | Timestamp(..)) => timestamp(),
        (&Decimal128(p1, s1), &Decimal128(p2, s2))
            if (p1 as i8 - s1).max(p2 as i8 - s2) + s1.max(s2) <= 38 =>
        {
            Decimal128(((p1 as i8 - s1).max(p2 as i8 - s2) + s1.max(s2)) as u8, s1.max(s2))
        }
        (&LONG, other) | (other, &LONG) => {
            if other.is_integer() {
                LONG
            } else {
                Utf8View
            }
        }
        _ if one.is_integer() && other.is_integer() => Int64,
        _ if [one, other].iter().all(|number| number.is_integer() || number.is_floating()) => {
            Float64
        }
        _ => Utf8View,
    }
}

/// The settled type, with the nested fields that only the other has.
fn with_new_fields(settled: &DataType, found: &DataType) -> DataType {
    match (settled, found) {
        (DataType::Null, _) => found.clone(),
        (DataType::List(one), DataType::List(other)) => {
            list_type(with_new_fields(one.data_type(), other.data_type()))
        }
        (DataType::Struct(one), DataType::Struct(other)) => {
            merge_fields(one, other, with_new_fields)
        }
        (DataType::Map(one, _), DataType::Map(other, _)) => {
            merge_entries(one, other, with_new_fields)
        }
        // JSON writes a map as an object, whose members are its values.
        (DataType::Map(entries, _), DataType::Struct(members))
            if let [key, value] = pair(entries) =>
        {
            let grown =
                |so_far: DataType, member: &FieldRef| with_new_fields(&so_far, member.data_type());
            map_type(key.data_type().clone(), members.iter().fold(value.data_type().clone(), grown))
        }
        _ => settled.clone(),
    }
}

fn merge_entries(
    one: &Field,
    other: &Field,
    merge: fn(&DataType, &DataType) -> DataType,
) -> DataType {
    let ([key, value], [other_key, other_value]) = (pair(one), pair(other)) else {
        return DataType::Utf8View;
    };
    map_type(
        merge(key.data_type(), other_key.data_type()),
        merge(value.data_type(), other_value.data_type()),
    )
}

fn merge_fields(
    one: &Fields,
    other: &Fields,
    merge: fn(&DataType, &DataType) -> DataType,
) -> DataType {
    let mut fields: Vec<Field> = one.iter().map(|field| Field::clone(field)).collect();
    for field in other {
        match fields.iter_mut().find(|known| same_name(known.name(), field.name())) {
            Some(known) => known.set_data_type(merge(known.data_type(), field.data_type())),
            None => fields.push(Field::clone(field)),
        }
    }
    if fields.len() > MOST_COLUMNS { DataType::Utf8View } else { DataType::Struct(fields.into()) }
}

/// What showed no value, or only empty objects, is a string.
fn storable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Null => DataType::Utf8View,
        &LONG => DataType::Int64,
        DataType::Struct(fields) if fields.is_empty() => DataType::Utf8View,
        DataType::Struct(fields) => DataType::Struct(
            fields.iter().map(|f| Field::new(f.name(), storable(f.data_type()), true)).collect(),
        ),
        DataType::List(element) => list_type(storable(element.data_type())),
        DataType::Map(entries, _) if let [key, value] = pair(entries) => {
            map_type(key.data_type().clone(), storable(value.data_type()))
        }
        other => other.clone(),
    }
}
