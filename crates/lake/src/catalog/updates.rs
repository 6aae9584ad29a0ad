//! Iceberg's REST API takes no metadata file, but what must still hold of the old one, and the
//! updates that make the new.

use serde_json::{Value as Json, json};

/// Stands for the schema, spec or sort order that the same request has added.
const LAST_ADDED: i64 = -1;

/// `old` is null for a table that is yet to be made.
pub(super) fn commit(old: &Json, next: &Json) -> Json {
    let mut updates = Vec::new();
    if old.is_null() {
        updates.push(json!({ "action": "assign-uuid", "uuid": next["table-uuid"] }));
    }
    if old["format-version"] != next["format-version"] {
        updates.push(
            json!({ "action": "upgrade-format-version", "format-version": next["format-version"] }),
        );
    }
    // The list, the id in it, the field that names the current one, and the two actions.
    let parts = [
        (
            "schemas",
            "schema-id",
            "current-schema-id",
            ("add-schema", "schema"),
            ("set-current-schema", "schema-id"),
        ),
        (
            "partition-specs",
            "spec-id",
            "default-spec-id",
            ("add-spec", "spec"),
            ("set-default-spec", "spec-id"),
        ),
    ];
    for (list, id, current, (add, added), (set, chosen)) in parts {
        let is_new = with_id(&old[list], id, &next[current]).is_none();
        if is_new {
            updates.push(json!({ "action": add, added: with_id(&next[list], id, &next[current]) }));
        }
        if old[current] != next[current] {
            let id = if is_new { json!(LAST_ADDED) } else { next[current].clone() };
            updates.push(json!({ "action": set, chosen: id }));
        }
    }
    for update in updates.iter_mut().filter(|update| update["action"] == "add-schema") {
        update["last-column-id"] = next["last-column-id"].clone();
    }
    if old.is_null() {
        updates.push(json!({ "action": "add-sort-order", "sort-order": next["sort-orders"][0] }));
        updates.push(json!({ "action": "set-default-sort-order", "sort-order-id": LAST_ADDED }));
        updates.push(json!({ "action": "set-location", "location": next["location"] }));
    }
    updates.push(json!({ "action": "set-properties", "updates": next["properties"] }));
    let had = old["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
    let gone: Vec<_> = had.filter(|name| next["properties"].get(name).is_none()).collect();
    if !gone.is_empty() {
        updates.push(json!({ "action": "remove-properties", "removals": gone }));
    }

    let current = &next["current-snapshot-id"];
    updates.push(json!({ "action": "add-snapshot", "snapshot": with_id(&next["snapshots"], "snapshot-id", current) }));
    updates.push(json!({ "action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": current }));
    let had =
        old["snapshots"].as_array().into_iter().flatten().map(|snapshot| &snapshot["snapshot-id"]);
    let expired: Vec<_> =
        had.filter(|id| with_id(&next["snapshots"], "snapshot-id", id).is_none()).collect();
    if !expired.is_empty() {
        updates.push(json!({ "action": "remove-snapshots", "snapshot-ids": expired }));
    }
    json!({ "requirements": requirements(old), "updates": updates })
}

fn requirements(old: &Json) -> Json {
    if old.is_null() {
        return json!([{ "type": "assert-create" }]);
    }
    let current = old["current-snapshot-id"].as_i64().filter(|id| *id >= 0);
    json!([
        { "type": "assert-table-uuid", "uuid": old["table-uuid"] },
        { "type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": current },
        { "type": "assert-current-schema-id", "current-schema-id": old["current-schema-id"] },
        { "type": "assert-last-assigned-field-id", "last-assigned-field-id": old["last-column-id"] },
        { "type": "assert-default-spec-id", "default-spec-id": old["default-spec-id"] },
    ])
}

pub(super) fn with_id<'a>(list: &'a Json, field: &str, id: &Json) -> Option<&'a Json> {
    list.as_array()?.iter().find(|item| item[field] == *id)
}
