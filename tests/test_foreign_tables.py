"""`ALTER TABLE` on a table that another tool made keeps all that the statement does not name."""

import json

import pytest

PROPERTIES = {
    "delta.checkpointPolicy": "v2",
    "delta.columnMapping.mode": "none",
    "delta.enableRowTracking": "false",
    "owner.team": "billing",
}


def field(name, of, **metadata):
    return {"name": name, "type": of, "nullable": True, "metadata": metadata}


def struct(*fields):
    return {"type": "struct", "fields": list(fields)}


POINT = struct(field("x", "integer", comment="east", unit="m"))
FIELDS = [
    field("k", "integer", comment="the key", pii=False, sources=["a", {"b": 1}]),
    field("code", "string", __CHAR_VARCHAR_TYPE_STRING="varchar(3)"),
    field("home", struct(field("at", POINT, comment="where")), tier=1),
    field("route", {"type": "array", "elementType": POINT, "containsNull": True}),
    field("named", {"type": "map", "keyType": "string", "valueType": POINT, "valueContainsNull": True}),
]
METADATA = {
    "id": "00000000-0000-0000-0000-000000000007",
    "name": "places",
    "description": "what they are",
    "format": {"provider": "parquet", "options": {"origin": "import"}},
    "partitionColumns": [],
    "createdTime": 1,
    "configuration": PROPERTIES,
}
KEY, CODE, HOME, *OTHERS = FIELDS


@pytest.mark.parametrize(
    ("action", "fields", "added"),
    [
        ("SET TBLPROPERTIES ('a' = 'b')", FIELDS, {"a": "b"}),
        ("SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true', 'a' = 'b')", FIELDS, {"a": "b"}),
        ("ADD COLUMN more CHAR(2)", [*FIELDS, field("more", "string", __CHAR_VARCHAR_TYPE_STRING="char(2)")], {}),
        (
            "ALTER COLUMN code COMMENT 'short'",
            [KEY, field("code", "string", comment="short", **CODE["metadata"]), HOME, *OTHERS],
            {},
        ),
        ("DROP COLUMN code", [KEY, HOME, *OTHERS], {}),
        ("RENAME COLUMN home TO house", [KEY, CODE, HOME | {"name": "house"}, *OTHERS], {}),
        ("DROP COLUMN k, ADD COLUMN k INT", [CODE, HOME, *OTHERS, field("k", "integer")], {}),
        ("ALTER COLUMN k TYPE BIGINT", [KEY | {"type": "long"}, CODE, HOME, *OTHERS], {}),
        ("ALTER COLUMN k SET NOT NULL", [KEY | {"nullable": False}, CODE, HOME, *OTHERS], {}),
        ("ALTER COLUMN code TYPE STRING", [KEY, field("code", "string"), HOME, *OTHERS], {}),
    ],
)
def test_alter_table_keeps_the_rest(project, action, fields, added):
    features = {"readerFeatures": ["v2Checkpoint"], "writerFeatures": ["v2Checkpoint"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7} | features
    first = [{"protocol": protocol}, {"metaData": METADATA | {"schemaString": json.dumps(struct(*FIELDS))}}]
    project.write(f"lake/t/_delta_log/{0:020}.json", "\n".join(map(json.dumps, first)))
    project.output("sql", f"INSERT INTO t (k, code) VALUES (1, 'abc'); ALTER TABLE t {action}")

    actions = map(json.loads, (project.root / f"lake/t/_delta_log/{2:020}.json").read_text().splitlines())
    [metadata] = [action["metaData"] for action in actions if "metaData" in action]
    assert json.loads(metadata.pop("schemaString")) == struct(*fields)
    assert metadata == METADATA | {"configuration": PROPERTIES | added}
    assert project.warehouse.read("t").num_rows == 1
