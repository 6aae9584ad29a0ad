"""VARIANT in tables and files, and sources whose types Atoll lacks or whose structs grow."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyiceberg.manifest import DataFile
from pyiceberg.typedef import Record
from test_iceberg_sources import Folder

from harness.delta_log import write_table

RECORDS = [{"n": 1, "tags": ["a", None], "who": {"name": "Ann"}}, {"n": "two", "other": 2.5}, [1, 2], "text", 7]


def records(project, table):
    return [json.loads(text) for (text,) in project.rows(f"SELECT to_json(v) FROM {table} ORDER BY id")]


def write_variants(project, file, shredding):
    """DuckDB encodes and shreds them."""
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = ", ".join(f"({at}::BIGINT, '{json.dumps(record)}'::JSON::VARIANT)" for at, record in enumerate(RECORDS))
    project.warehouse.db.execute(
        f"COPY (FROM (VALUES {rows}) t(id, v)) TO '{file}' (FIELD_IDS {{id: 1, v: 2}}, SHREDDING {{v: '{shredding}'}})"
    )
    assert "typed_value" in str(pq.ParquetFile(file).schema)


@pytest.mark.parametrize(
    "shredding", ["BIGINT", "BIGINT[]", "STRUCT(n BIGINT, tags VARCHAR[], who STRUCT(name VARCHAR))"]
)
def test_a_shredded_delta_table(project, shredding):
    folder = project.warehouse.path("t")
    write_variants(project, folder / "a.parquet", shredding)
    write_table(folder, [("id", "long", {}), ("v", "variant", {})], reader_features=["variantType", "variantShredding"])
    assert records(project, "t") == RECORDS
    assert project.rows("SELECT v:who.name::STRING FROM t WHERE TRY_CAST(v:n AS INT) = 1") == [["Ann"]]


def test_a_shredded_iceberg_table(project):
    """PyIceberg has no VARIANT, so it commits the file under a column of bytes, whose type is then replaced."""
    folder, file = project.warehouse.path("t"), project.root / "a.parquet"
    write_variants(project, file, "STRUCT(n BIGINT)")
    table = Folder("test").create(folder, pa.schema({"id": pa.int64(), "v": pa.binary()}))
    sizes = {"record_count": len(RECORDS), "file_size_in_bytes": file.stat().st_size}
    entry = DataFile.from_args(content=0, file_path=str(file), file_format="PARQUET", partition=Record(), **sizes)
    with table.transaction() as changes, changes.update_snapshot().fast_append() as append:
        append.append_data_file(entry)
    metadata = folder / "metadata/v2.metadata.json"
    metadata.write_text(metadata.read_text().replace('"binary"', '"variant"'))
    assert records(project, "t") == RECORDS


def test_a_model_stores_variants_and_removes_them(project):
    for at, record in enumerate(RECORDS):
        project.output(
            "sql",
            f"CREATE TABLE IF NOT EXISTS raw (id INT, j STRING); INSERT INTO raw VALUES ({at}, '{json.dumps(record)}')",
        )
    project.model("parsed", "SELECT id, parse_json(j) AS v FROM raw")
    project.model("names", "SELECT v:who.name::STRING AS name, count(*) AS n FROM parsed GROUP BY 1")
    project.output("refresh")
    project.output("sql", "DELETE FROM raw WHERE id = 1")
    project.output("refresh", "--strategy", "incremental")
    project.output("verify")
    assert project.rows("FROM names ORDER BY name") == [[None, 3], ["Ann", 1]]
    table = project.warehouse.delta("parsed")
    assert "variantType" in table.protocol().reader_features
    decoded = "SELECT variant_bytes_to_variant(v.metadata || v.value)::JSON FROM read_parquet(?) ORDER BY id"
    found = project.warehouse.db.execute(decoded, [table.file_uris()]).fetchall()
    assert [json.loads(text) for (text,) in found] == [RECORDS[0], *RECORDS[2:]]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_each_record_of_a_file_is_one_variant(project, encoding, line_end):
    files = "STREAM read_files('landing', format => 'json', singleVariantColumn => 'v')"
    project.model("raw", f"CREATE STREAMING TABLE raw AS SELECT _metadata.file_name AS id, * FROM {files}")
    (project.root / "landing").mkdir()
    for at, record in enumerate(RECORDS[:2]):
        (project.root / f"landing/{at}.json").write_bytes((json.dumps(record) + line_end).encode(encoding))
        project.output("refresh")
    assert records(project, "raw") == RECORDS[:2]


@pytest.mark.parametrize(
    "query",
    ["FROM t ORDER BY v", "SELECT rank() OVER (ORDER BY v:n) FROM t", "SELECT max(v) FROM t", "SELECT v = v FROM t"],
)
def test_variants_are_not_compared(project, query):
    assert "VARIANT" in project.refusal("sql", f"WITH t AS (SELECT parse_json('1') AS v) {query}")


def test_a_column_of_an_unknown_type_bars_only_the_queries_that_read_it(project):
    fields = [("id", "long", {}), ("shape", "geometry(OGC:CRS84)", {})]
    write_table(project.warehouse.path("t"), fields, pa.table({"id": [1, 2], "shape": [b"a", b"b"]}))
    project.model("total", "SELECT sum(id) AS total FROM (SELECT * FROM t)")
    project.output("refresh")
    assert project.rows("FROM total") == [[3]]
    for statement in ["FROM t", "SELECT id FROM t WHERE shape IS NULL", "DELETE FROM t WHERE id = 1"]:
        assert "`shape`" in project.refusal("sql", statement)


def test_a_new_nested_field_recomputes_only_the_models_that_see_it(project):
    def append(place):
        write_deltalake(project.warehouse.path("t"), pa.table({"place": [place]}), mode="append", schema_mode="merge")

    append({"city": "Oslo"})
    project.model("cities", "SELECT place.city, count(*) AS n FROM t GROUP BY 1")
    project.model("places", "SELECT place FROM t")
    project.output("refresh")
    append({"city": "Oslo", "zip": "0150"})
    reports = project.refresh("--strategy", "incremental")
    assert (reports["cities"]["strategy"], reports["places"]["strategy"]) == ("incremental", "full")
    assert project.rows("FROM cities") == [["Oslo", 2]]
    project.output("verify")
