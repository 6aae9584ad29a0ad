//! The Avro schemas of a manifest and of a manifest list, with the field ids of the specification.

use serde_json::{Value as Json, json};

use super::schema::Shape;
use crate::iceberg::manifest::id;

pub(super) fn list_schema(format: u64) -> Json {
    let fields = [
        ("manifest_path", id::MANIFEST_PATH, "string"),
        ("manifest_length", 501, "long"),
        ("partition_spec_id", id::SPEC_ID, "int"),
        ("content", 517, "int"),
        ("sequence_number", id::MANIFEST_SEQUENCE, "long"),
        ("min_sequence_number", 516, "long"),
        ("added_snapshot_id", id::ADDED_SNAPSHOT_ID, "long"),
        ("added_files_count", 504, "int"),
        ("existing_files_count", 505, "int"),
        ("deleted_files_count", 506, "int"),
        ("added_rows_count", 512, "long"),
        ("existing_rows_count", 513, "long"),
        ("deleted_rows_count", 514, "long"),
    ];
    let lineage = (format >= 3).then(|| field("first_row_id", 520, optional(json!("long"))));
    record(
        "manifest_file",
        fields.map(|(name, id, of)| field(name, id, json!(of))).into_iter().chain(lineage),
    )
}

pub(super) fn entry_schema(shape: &Shape, format: u64) -> Json {
    let by_column = |name, id, key: i32, of: &str| {
        let pair = [field("key", key, json!("int")), field("value", key + 1, json!(of))];
        field(
            name,
            id,
            optional(
                json!({ "type": "array", "items": record(&format!("k{key}_v{}", key + 1), pair) }),
            ),
        )
    };
    let partition = (shape.partitions.iter().enumerate())
        .map(|(at, (_, id, of))| field(&format!("p{at}"), *id as i32, optional(of.clone())));
    let file = [
        field("content", id::CONTENT, json!("int")),
        field("file_path", id::PATH, json!("string")),
        field("file_format", id::FORMAT, json!("string")),
        field("partition", id::PARTITION, record("r102", partition)),
        field("record_count", id::RECORD_COUNT, json!("long")),
        field("file_size_in_bytes", id::SIZE, json!("long")),
        by_column("null_value_counts", id::NULL_COUNTS, 121, "long"),
        by_column("lower_bounds", id::LOWER_BOUNDS, 126, "bytes"),
        by_column("upper_bounds", id::UPPER_BOUNDS, 129, "bytes"),
    ];
    let since_format_3 = [
        field("first_row_id", id::FIRST_ROW_ID, optional(json!("long"))),
        field("referenced_data_file", id::REFERENCED_FILE, optional(json!("string"))),
        field("content_offset", id::CONTENT_OFFSET, optional(json!("long"))),
        field("content_size_in_bytes", id::CONTENT_SIZE, optional(json!("long"))),
    ];
    let file = file.into_iter().chain(since_format_3.into_iter().filter(|_| format >= 3));
    let entry = [
        field("status", id::STATUS, json!("int")),
        field("snapshot_id", id::SNAPSHOT_ID, optional(json!("long"))),
        field("sequence_number", id::SEQUENCE, optional(json!("long"))),
        field("file_sequence_number", 4, optional(json!("long"))),
        field("data_file", id::DATA_FILE, record("r2", file)),
    ];
    record("manifest_entry", entry)
}

fn record(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    json!({ "type": "record", "name": name, "fields": Vec::from_iter(fields) })
}

fn field(name: &str, id: i32, of: Json) -> Json {
    json!({ "name": name, "field-id": id, "type": of })
}

fn optional(of: Json) -> Json {
    json!(["null", of])
}
