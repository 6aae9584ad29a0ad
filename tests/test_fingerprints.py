"""Each query of fixtures/fingerprints.txt is stored under the hash that it has always had."""

import json

from harness.cases import FIXTURES

TABLES = {
    "t": "i INT, n BIGINT, s STRING, m DECIMAL(6,2), f DOUBLE, b BOOLEAN, d DATE, ts TIMESTAMPTZ, xs INT[], "
    "r STRUCT(x INT, y STRING)",
    "u": "i INT, n BIGINT",
    "odd": '"Größe" INT, "a ""b""" INT',
}


def fingerprints(project, queries):
    for table, columns in TABLES.items():
        project.warehouse.create(table, columns)
    for number, query in enumerate(queries):
        project.model(f"m{number}", query)
    project.output("refresh")
    records = (max(project.warehouse.path(f"m{n}").glob("_atoll/progress/*")) for n in range(len(queries)))
    return {
        query: json.loads(record.read_text())["fingerprint"] for query, record in zip(queries, records, strict=True)
    }


def test_no_hash_has_changed(project, monkeypatch):
    monkeypatch.setenv("ATOLL_FORCE_REWRITES", "none")
    lines = (FIXTURES / "fingerprints.txt").read_text().splitlines()
    pairs = [line.split(" ", 1) for line in lines if line and not line.startswith("#")]
    golden = {query: fingerprint for fingerprint, query in pairs}
    assert len(set(golden.values())) == len(pairs) > 0
    assert fingerprints(project, list(golden)) == golden
