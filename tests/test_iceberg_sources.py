"""Iceberg tables that PyIceberg wrote, found by their folder or through a catalog. tests/interop has Spark's."""

import json
import shutil
import sqlite3
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import load_file_io
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata


class Folder(NoopCatalog):
    """Keeps one table in a folder, as `v1.metadata.json` and so on."""

    def create(self, folder, columns):
        self.folder, self.commits = folder / "metadata", 0
        self.folder.mkdir(parents=True)
        empty = new_table_metadata(Schema(), UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, str(folder), {})
        table = Table(("db", "t"), empty, "", load_file_io({}, str(folder)), self)
        table.update_schema().union_by_name(columns).commit()
        return table

    def commit_table(self, table, requirements, updates):
        self.commits += 1
        metadata, file = update_table_metadata(table.metadata, updates), self.folder / f"v{self.commits}.metadata.json"
        file.write_text(metadata.model_dump_json())
        return CommitTableResponse(metadata=metadata, metadata_location=str(file))


@pytest.fixture
def metadata(project):
    """The folder `metadata` of a table whose version n has n - 1 rows, up to version 4."""
    row = pa.table({"n": [1]})
    table = Folder("test").create(project.root / "t", row.schema)
    for _ in range(3):
        table.append(row)
    return project.root / "t/metadata"


ID = "12345678-1234-4234-8234-123456789012"
OTHER = str(uuid.UUID(int=5))


@pytest.mark.parametrize(
    ("names", "hint", "current"),
    [
        pytest.param(["v1", "v2", "v3", ID], None, 3, id="a commit that was never renamed"),
        pytest.param(["v1", "v2", "v3", "v4"], "2", 4, id="a hint that is behind"),
        pytest.param(["v1", "v2", "v3", "v9"], "3\r\n", 3, id="a stray file past a gap"),
        pytest.param(["v5", "v6", "v7", "v8"], "2", 8, id="a hint whose file is gone"),
        pytest.param(["v1", "v2", "v3", "v4"], "", 4, id="an empty hint"),
        pytest.param(["v8", "v9", "v10.gz", "v11.gz"], "9", 11, id="a change of codec"),
        pytest.param([f"0000{n}-{ID}" for n in range(4)], f"00002-{ID}", f"00002-{ID}", id="a name"),
        pytest.param([f"0000{n}-{ID}" for n in range(4)], "2", f"00002-{ID}", id="a catalog's number"),
        pytest.param(["v1", "v2", ID, OTHER], f"{ID}.metadata.json", ID, id="a whole name"),
        pytest.param(["v1", "v2", f"00000-{ID}", f"00001-{ID}"], None, None, id="two series"),
        pytest.param([ID, OTHER], None, None, id="no numbers"),
    ],
)
def test_the_current_metadata_file_is_found(project, metadata, names, hint, current):
    contents = [file.read_text() for file in sorted(metadata.glob("*.json"))]
    for file in metadata.glob("*.json"):
        file.unlink()
    for name, content in zip(names, contents, strict=False):
        (metadata / f"{name}.metadata.json").write_text(content)
    if hint is not None:
        project.write("t/metadata/version-hint.text", hint)
    query = "SELECT count(*) FROM iceberg.`./t`"
    if current is None:
        assert "cannot tell which metadata file" in project.run("sql", query).stderr
    else:
        stems = [name.removesuffix(".gz") for name in names]
        assert project.rows(query) == [[stems.index(f"v{current}" if isinstance(current, int) else current)]]


def test_a_folder_with_both_formats_is_read_as_the_name_says(project, metadata):
    write_deltalake(project.root / "t", pa.table({"n": [100]}))
    for name in ("delta", "iceberg"):
        project.model(name, f"SELECT sum(n) AS n FROM {name}.`./t`")
    project.output("refresh")
    assert project.rows("SELECT * FROM delta, iceberg") == [[100, 3]]
    shutil.copy(metadata / "v3.metadata.json", metadata / "v5.metadata.json")
    project.output("refresh")
    assert project.rows("SELECT * FROM delta, iceberg") == [[100, 2]]


def test_partition_fields_whose_names_and_types_avro_would_refuse(project):
    money = pa.decimal128(9, 2)
    columns = {"région": ["sud", "île"], "a b": [1, 2], "net": [Decimal("-1.50"), None], "gross": [Decimal("2.25")] * 2}
    schema = pa.schema({"région": pa.string(), "a b": pa.int64(), "net": money, "gross": money})
    table = Folder("test").create(project.root / "t", schema)
    with table.update_spec() as spec:
        for name in columns:
            spec.add_identity(name)
    table.append(pa.table(columns, schema))
    assert project.rows("FROM iceberg.`./t` ORDER BY 2") == [["sud", 1, "-1.50", "2.25"], ["île", 2, None, "2.25"]]


def test_atoll_reads_the_manifests_that_it_publishes(project):
    project.output("sql", "CREATE TABLE t (`région` STRING, n INT); INSERT INTO t VALUES ('sud', 1), ('île', 2)")
    project.model("m", "CREATE MATERIALIZED VIEW m USING ICEBERG PARTITIONED BY (`région`) AS FROM t")
    project.output("refresh")
    project.output("sql", "DELETE FROM t WHERE n = 1")
    project.output("refresh")
    shutil.rmtree(project.warehouse.path("m") / "_delta_log")
    assert project.rows("FROM iceberg.`./lake/m`") == [["île", 2]]


def test_a_view_in_a_catalog_is_no_empty_table(project):
    schema = {"schema-id": 0, "type": "struct", "fields": [{"id": 1, "name": "n", "required": False, "type": "int"}]}
    version = {"version-id": 1, "schema-id": 0, "representations": [{"type": "sql", "sql": "SELECT 1 AS n"}]}
    view = {"view-uuid": ID, "format-version": 1, "location": "v", "schemas": [schema], "versions": [version]}
    project.write("v/metadata/00000-a.metadata.json", json.dumps(view))
    with sqlite3.connect(project.root / "catalog.db") as db:
        db.execute("CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)")
        db.execute("INSERT INTO iceberg_tables VALUES ('prod', 'db', 'v', ?)", [str(*project.root.glob("v/*/*"))])
    project.write("atoll.toml", '[catalogs.prod]\ntype = "sql"\nuri = "sqlite:///catalog.db"')
    for name in ("prod.db.v", "iceberg.`./v`"):
        assert "describes an Iceberg view" in project.run("sql", f"FROM {name}").stderr
