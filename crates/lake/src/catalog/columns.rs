//! A table's columns as Unity Catalog and Glue list them, from a Delta or an Iceberg schema.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::backend::DeltaTable;

/// As Hive and Spark write it.
fn type_text(of: &Json) -> String {
    let part = |delta: &str, iceberg: &str| type_text(of.get(delta).unwrap_or(&of[iceberg]));
    match (of.as_str(), of["type"].as_str()) {
        (Some("byte"), _) => "tinyint".into(),
        (Some("short"), _) => "smallint".into(),
        (Some("integer"), _) => "int".into(),
        (Some("long"), _) => "bigint".into(),
        (Some("timestamptz"), _) => "timestamp".into(),
        (Some(decimal), _) if decimal.starts_with("decimal") => decimal.replace(' ', ""),
        (Some(other), _) => other.into(),
        (_, Some("array" | "list")) => format!("array<{}>", part("elementType", "element")),
        (_, Some("map")) => {
            format!("map<{},{}>", part("keyType", "key"), part("valueType", "value"))
        }
        _ => {
            let field =
                |field: &Json| format!("{}:{}", quoted(name(field)), type_text(&field["type"]));
            format!("struct<{}>", fields(of).map(field).join(","))
        }
    }
}

fn quoted(name: &str) -> String {
    match name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        true => name.into(),
        false => format!("`{}`", name.replace('`', "``")),
    }
}

fn fields(structure: &Json) -> impl Iterator<Item = &Json> {
    structure["fields"].as_array().into_iter().flatten()
}

fn name(field: &Json) -> &str {
    field["name"].as_str().unwrap_or_default()
}

fn comment(field: &Json) -> Option<&str> {
    field["metadata"]["comment"].as_str().or(field["doc"].as_str())
}

/// A Delta type as Unity's Delta API spells it, whose arrays and maps have other keys than the log's.
pub(super) fn for_delta_api(of: &Json) -> Json {
    let Some(members) = of.as_object() else { return of.clone() };
    let respelled = members.iter().map(|(key, value)| match key.as_str() {
        "fields" => ("fields", fields(of).map(for_delta_api).collect()),
        "type" => ("type", for_delta_api(value)),
        "elementType" => ("element-type", for_delta_api(value)),
        "keyType" => ("key-type", for_delta_api(value)),
        "valueType" => ("value-type", for_delta_api(value)),
        "containsNull" => ("contains-null", value.clone()),
        "valueContainsNull" => ("value-contains-null", value.clone()),
        other => (other, value.clone()),
    });
    respelled.collect()
}

pub(super) fn for_unity(table: &DeltaTable) -> Vec<Json> {
    let column = |(position, field): (usize, &Json)| {
        let text = type_text(&field["type"]);
        let kind = match text.split(['<', '(', ' ']).next().unwrap_or_default() {
            "tinyint" => "BYTE".into(),
            "smallint" => "SHORT".into(),
            "bigint" => "LONG".into(),
            "void" => "NULL".into(),
            other => other.to_uppercase(),
        };
        let digits = text
            .strip_prefix("decimal(")
            .and_then(|rest| rest.trim_end_matches(')').split_once(','));
        let [precision, scale] =
            [digits.unzip().0, digits.unzip().1].map(|digits| digits?.parse::<u8>().ok());
        json!({
            "name": name(field), "position": position, "nullable": field["nullable"], "comment": comment(field),
            "type_text": text, "type_name": kind, "type_json": field.to_string(),
            "type_precision": precision, "type_scale": scale,
            "partition_index": table.partition_by.iter().position(|own| own == name(field)),
        })
    };
    fields(&table.schema).enumerate().map(column).collect()
}

/// Glue keeps names in lower case, and has no type for a time without a zone.
pub(super) fn for_glue(schema: &Json) -> Vec<Json> {
    let column = |field: &Json| {
        let text = type_text(&field["type"]).replace("timestamp_ntz", "timestamp");
        let mut column = json!({ "Name": name(field).to_lowercase(), "Type": text });
        if let Some(comment) = comment(field) {
            // It takes 255 characters, on one line.
            column["Comment"] =
                json!(comment.replace(['\r', '\n'], " ").chars().take(255).collect::<String>());
        }
        column
    };
    fields(schema).map(column).collect()
}

/// Whether a catalog's columns agree with these in all of `keys`.
pub(super) fn agree(found: &Json, wanted: &[Json], keys: &[&str]) -> bool {
    let found = found.as_array().map_or(&[][..], Vec::as_slice);
    let plain = |value: &Json| if *value == "" { Json::Null } else { value.clone() };
    let is_same = |(a, b): (&Json, &Json)| keys.iter().all(|key| plain(&a[key]) == plain(&b[key]));
    found.len() == wanted.len() && found.iter().zip(wanted).all(is_same)
}
