//! A table's schema, to and from the JSON that the log holds.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit};
use atoll_types::{BINARY_COLLATION, COLLATIONS, DECLARED_TYPE, SqlType};
use itertools::Itertools;
use serde_json::{Value, json};

use super::actions::Metadata;
use crate::column::{Column, Columns, decimal_type};
use crate::label::Label;
use crate::{Error, Location, Result};

const COMMENT: &str = "comment";
/// Lists the narrower types that a field has in older files.
const TYPE_CHANGES: &str = "delta.typeChanges";

fn primitive_types() -> [(&'static str, DataType); 16] {
    [
        ("boolean", DataType::Boolean),
        ("byte", DataType::Int8),
        ("short", DataType::Int16),
        ("integer", DataType::Int32),
        ("long", DataType::Int64),
        ("float", DataType::Float32),
        ("double", DataType::Float64),
        ("string", DataType::Utf8View),
        ("binary", DataType::Binary),
        ("variant", SqlType::Variant.to_arrow()),
        ("date", DataType::Date32),
        ("timestamp", SqlType::Timestamp.to_arrow()),
        ("timestamp_ntz", DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("void", DataType::Null),
        ("interval year to month", DataType::Interval(IntervalUnit::YearMonth)),
        ("interval day to second", DataType::Duration(TimeUnit::Microsecond)),
    ]
}

pub(crate) fn mapping_mode(metadata: &Metadata) -> Option<String> {
    metadata
        .property("delta.columnMapping.mode")
        .map(str::to_lowercase)
        .filter(|mode| mode != "none")
}

fn parse(table: &Location, metadata: &Metadata) -> Result<Value> {
    serde_json::from_str(&metadata.schema_string)
        .map_err(|error| Error::corrupt(table, format!("its schema: {error}")))
}

pub(crate) fn columns(table: &Location, metadata: &Metadata) -> Result<Arc<Columns>> {
    let reader = Reader { table, mapping: mapping_mode(metadata) };
    Ok(Columns::new(reader.fields(&parse(table, metadata)?)?))
}

struct Reader<'a> {
    table: &'a Location,
    mapping: Option<String>,
}

impl Reader<'_> {
    fn fields(&self, structure: &Value) -> Result<Vec<Column>> {
        let malformed = || Error::corrupt(self.table, "its schema is not a struct of named fields");
        let field = |field: &Value| {
            let name = field["name"].as_str().ok_or_else(malformed)?;
            let mut column = self.column(name, &field["type"])?;
            let metadata = &field["metadata"];
            let limited = field["type"].as_str().filter(|text| is_limited_string(text));
            column.declared_type = metadata[DECLARED_TYPE].as_str().or(limited).map(str::to_owned);
            let own = metadata[COLLATIONS].as_str().into_iter().flat_map(|names| names.split(','));
            for (string, name) in column.strings_mut().into_iter().zip(own) {
                string.collation = (name != BINARY_COLLATION).then(|| name.into());
            }
            collate(&mut column, name, &metadata["__COLLATIONS"]);
            if let Some(mode) = &self.mapping {
                metadata["delta.columnMapping.physicalName"]
                    .as_str()
                    .unwrap_or(name)
                    .clone_into(&mut column.stored_name);
                column.id = metadata["delta.columnMapping.id"]
                    .as_i64()
                    .filter(|_| mode == "id")
                    .map(|id| id as i32);
            }
            Ok(column)
        };
        structure["fields"].as_array().ok_or_else(malformed)?.iter().map(field).collect()
    }

    fn column(&self, name: &str, of: &Value) -> Result<Column> {
        if let Some(text) = of.as_str() {
            let text = if is_limited_string(text) { "string" } else { text };
            let known = primitive_types()
                .into_iter()
                .find(|(name, _)| *name == text)
                .map(|(_, data_type)| data_type);
            let known = known.or_else(|| decimal_type(text));
            return Ok(
                known.map_or_else(|| Column::foreign(name, text), |known| Column::new(name, known))
            );
        }
        Ok(match of["type"].as_str() {
            Some("struct") => Column::structure(name, self.fields(of)?),
            Some("array") => Column::list(name, self.column("element", &of["elementType"])?),
            Some("map") => Column::map(
                name,
                self.column("key", &of["keyType"])?,
                self.column("value", &of["valueType"])?,
            ),
            other => Column::foreign(name, other.unwrap_or("unknown")),
        })
    }
}

/// Spark lists a field's collations by paths such as `tags.element`, each as `provider.NAME`.
fn collate(column: &mut Column, path: &str, collations: &Value) {
    if let Some(name) = collations[path].as_str().and_then(|name| name.split('.').nth(1)) {
        column.collation = Some(name.to_uppercase()).filter(|name| name != BINARY_COLLATION);
    }
    if !matches!(column.data_type, DataType::Struct(_)) {
        for part in &mut column.children {
            collate(part, &format!("{path}.{}", part.name), collations);
        }
    }
}

fn is_limited_string(type_name: &str) -> bool {
    type_name.starts_with("varchar(") || type_name.starts_with("char(")
}

/// The top-level columns that may not be NULL. Refuses a schema with a rule that no writer here
/// keeps.
pub(crate) fn required_columns(table: &Location, metadata: &Metadata) -> Result<Vec<usize>> {
    let rules =
        [("\"delta.identity.", "identity columns"), ("\"__COLLATIONS\":{\"", "Spark's collations")];
    if let Some((_, rule)) = rules.iter().find(|(key, _)| metadata.schema_string.contains(key)) {
        return Err(Error::unsupported(table, format!("{rule} on writing")));
    }
    if let Some(column) =
        columns(table, metadata)?.all.iter().find(|column| column.foreign_type.is_some())
    {
        return Err(Error::unsupported(
            table,
            format!("the type of the column `{}` on writing", column.name),
        ));
    }
    let schema = parse(table, metadata)?;
    let fields = schema["fields"].as_array().map_or(&[][..], Vec::as_slice);
    let forbids_null = |field: &Value| {
        let nested = field["type"].to_string();
        ["nullable", "containsNull", "valueContainsNull"]
            .iter()
            .any(|key| nested.contains(&format!("\"{key}\":false")))
    };
    if fields.iter().any(forbids_null) {
        return Err(Error::unsupported(table, "NOT NULL inside a nested column on writing"));
    }
    Ok(fields.iter().positions(|field| field["nullable"] == false).collect())
}

/// What the files of a table with column mapping call its columns.
pub(crate) fn mapped_labels(table: &Location, metadata: &Metadata) -> Result<Option<Vec<Label>>> {
    fn parts(of: &Value) -> Vec<Label> {
        let fields = of["fields"].as_array().into_iter().flatten().map(|field| {
            let name = field["metadata"]["delta.columnMapping.physicalName"].as_str();
            let id = field["metadata"]["delta.columnMapping.id"].as_i64();
            Label::new(
                name.or(field["name"].as_str()).unwrap_or_default(),
                id,
                parts(&field["type"]),
            )
        });
        let others = [("element", "elementType"), ("key", "keyType"), ("value", "valueType")];
        let others = others
            .into_iter()
            .filter_map(|(name, key)| Some(Label::new(name, None, parts(of.get(key)?))));
        fields.chain(others).collect()
    }
    mapping_mode(metadata).map(|_| Ok(parts(&parse(table, metadata)?))).transpose()
}

/// The columns with their NOT NULL, and with any comment in their metadata.
pub(crate) fn declared(table: &Location, metadata: &Metadata, columns: &Fields) -> Fields {
    let stored = parse(table, metadata).unwrap_or_default();
    let declare = |(position, column): (usize, &FieldRef)| {
        let field = &stored["fields"][position];
        let mut declared = Field::clone(column).with_nullable(field["nullable"] != false);
        let comment =
            field["metadata"][COMMENT].as_str().map(|text| (COMMENT.to_owned(), text.to_owned()));
        declared.metadata_mut().extend(comment);
        declared
    };
    columns.iter().enumerate().map(declare).collect()
}

/// `new`, with the NOT NULL and any lengths that the rows of `old` were written under.
pub(crate) fn with_rules_of(old: &Field, new: &Field) -> Result<Field> {
    let mut field = new.clone().with_nullable(old.is_nullable());
    if let Some(declared) = old.metadata().get(DECLARED_TYPE) {
        if old.data_type() != new.data_type() {
            return Err(Error::Invalid(format!(
                "column `{}` is {declared}, and cannot change in place",
                old.name()
            )));
        }
        field.metadata_mut().insert(DECLARED_TYPE.into(), declared.clone());
    }
    field.metadata_mut().extend(
        old.metadata()
            .get(COLLATIONS)
            .filter(|_| old.data_type() == new.data_type())
            .map(|names| (COLLATIONS.into(), names.clone())),
    );
    Ok(field)
}

/// Gives a stored field the declared type of a column, and its comment if it has one. An empty
/// comment removes it.
fn annotate(stored: &mut Value, column: &Field) {
    let mut metadata = stored["metadata"].as_object().cloned().unwrap_or_default();
    let comment = column
        .metadata()
        .get(COMMENT)
        .map(|text| (COMMENT, Some(text).filter(|text| !text.is_empty())));
    for (key, text) in comment
        .into_iter()
        .chain([DECLARED_TYPE, COLLATIONS].map(|key| (key, column.metadata().get(key))))
    {
        match text {
            Some(text) => metadata.insert(key.into(), json!(text)),
            None => metadata.remove(key),
        };
    }
    stored["metadata"] = metadata.into();
}

/// Carries the metadata of each column, and of the fields within it, over to a new schema.
/// `origins` has the position in the old one of each of the new `columns`.
pub(crate) fn keep_annotations(
    table: &Location,
    old: &Metadata,
    new: &mut Metadata,
    columns: &Fields,
    origins: &[Option<usize>],
) -> Result<()> {
    let (old_schema, mut schema) = (parse(table, old)?, parse(table, new)?);
    for ((field, column), origin) in
        schema["fields"].as_array_mut().into_iter().flatten().zip(columns).zip(origins)
    {
        if let Some(position) = origin {
            keep_of_field(&old_schema["fields"][position], field);
            annotate(field, column);
        }
    }
    new.schema_string =
        if schema == old_schema { old.schema_string.clone() } else { schema.to_string() };
    Ok(())
}

fn keep_of_field(old: &Value, new: &mut Value) {
    keep_within(&old["type"], &mut new["type"]);
    let mut metadata = old["metadata"].as_object().cloned().unwrap_or_default();
    if new["type"].is_string() && old["type"] != new["type"] {
        metadata.remove(TYPE_CHANGES);
    }
    new["metadata"] = metadata.into();
}

fn keep_within(old: &Value, new: &mut Value) {
    for part in ["elementType", "keyType", "valueType"] {
        if let Some(inner) = new.get_mut(part) {
            keep_within(&old[part], inner);
        }
    }
    for field in new.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(old) =
            old["fields"].as_array().into_iter().flatten().find(|old| old["name"] == field["name"])
        {
            keep_of_field(old, field);
        }
    }
}

pub(crate) fn to_json(fields: &Fields) -> Result<Value> {
    if fields.is_empty() {
        return Err(Error::Invalid("a table or a struct in it needs at least one column".into()));
    }
    if let Some(name) = fields.iter().map(|field| field.name().to_lowercase()).duplicates().next() {
        return Err(Error::Invalid(format!(
            "two columns are named `{name}`; give one another name"
        )));
    }
    let fields = fields.iter().map(|field| {
        let of = type_to_json(field.name(), field.data_type())?;
        let mut stored = json!({"name": field.name(), "type": of, "nullable": field.is_nullable(), "metadata": {}});
        annotate(&mut stored, field);
        Ok(stored)
    });
    Ok(json!({"type": "struct", "fields": fields.collect::<Result<Vec<_>>>()?}))
}

fn type_to_json(column: &str, data_type: &DataType) -> Result<Value> {
    let unstorable = || {
        Error::Invalid(format!("a Delta table cannot hold column `{column}`, of type {data_type}"))
    };
    Ok(match data_type {
        DataType::Struct(fields) => to_json(fields)?,
        DataType::List(element) => {
            json!({"type": "array", "elementType": type_to_json(column, element.data_type())?, "containsNull": true})
        }
        DataType::Map(pair, _) => {
            let DataType::Struct(pair) = pair.data_type() else { return Err(unstorable()) };
            let [key, value] = &pair[..] else { return Err(unstorable()) };
            let (key, value) =
                (type_to_json(column, key.data_type())?, type_to_json(column, value.data_type())?);
            json!({"type": "map", "keyType": key, "valueType": value, "valueContainsNull": true})
        }
        DataType::Decimal128(precision, scale @ 0..) => {
            json!(format!("decimal({precision},{scale})"))
        }
        DataType::Utf8 | DataType::LargeUtf8 => json!("string"),
        _ => json!(
            primitive_types()
                .iter()
                .find(|(_, known)| known == data_type)
                .ok_or_else(unstorable)?
                .0
        ),
    })
}
