"""PyIceberg writes through a catalog, and Atoll finds the table through the same one."""

import pyarrow.parquet as pq
import pytest
import servers
import views
from pyiceberg.catalog import load_catalog
from pyiceberg.types import LongType


@pytest.fixture(params=["sqlite", "postgres", "rest"])
def catalog(request, project):
    def configure(kind, uri, **properties):
        project.write("atoll.toml", f'[catalogs.prod]\ntype = "{kind}"\nuri = "{uri}"')
        return load_catalog("prod", type=kind, uri=uri, **properties)

    warehouse = f"file://{project.root}/iceberg"
    if request.param == "sqlite":
        yield configure("sql", f"sqlite:///{project.root}/catalog.db", warehouse=warehouse)
    elif request.param == "postgres":
        with servers.postgres() as uri:
            yield configure("sql", uri, warehouse=warehouse)
    else:
        request.getfixturevalue("s3")
        seaweed = request.getfixturevalue("seaweed")
        access = {
            "s3.endpoint": f"http://127.0.0.1:{seaweed.s3_port}",
            "s3.access-key-id": servers.KEY,
            "s3.secret-access-key": servers.SECRET,
            "s3.region": "us-east-1",
        }
        yield configure("rest", f"http://127.0.0.1:{seaweed.iceberg_port}", **access)


def test_a_table_is_followed_by_name(project, catalog):
    catalog.create_namespace("sales")
    table = catalog.create_table("sales.t", views.source_rows(0, 3).schema)
    views.define(project, "prod.sales.t")
    steps = [
        lambda: None,
        lambda: table.append(views.source_rows(0, 100)),
        lambda: table.update_spec().add_identity("g").commit(),
        lambda: table.append(views.source_rows(100, 120)),
        lambda: table.delete("v = 3"),
        lambda: table.overwrite(views.source_rows(110, 130), overwrite_filter="id >= 110"),
        lambda: table.update_schema().add_column("extra", LongType()).commit(),
        lambda: table.manage_snapshots().rollback_to_snapshot(table.snapshots()[1].snapshot_id).commit(),
    ]
    for number, step in enumerate(steps):
        step()
        reports = views.refresh_incrementally(project)
        views.check(project, table.scan().to_arrow())
        assert number == 0 or all(report["strategy"] != "full" for report in reports.values()), number
    project.output("verify")

    project.model("lost", "SELECT * FROM prod.sales.gone")
    project.model("quoted", "SELECT * FROM prod.sales.`x' OR table_name = 't`")
    reports = project.refresh()
    assert "no table" in reports["lost"]["reason"] and reports["quoted"]["status"] == "failed"


def test_imported_files_are_read_by_name(project):
    """Files that Iceberg did not write hold no field ids, so a rename must go through the name mapping."""
    uri = f"sqlite:///{project.root}/catalog.db"
    catalog = load_catalog("prod", type="sql", uri=uri, warehouse=f"file://{project.root}/iceberg")
    catalog.create_namespace("sales")
    rows = views.source_rows(0, 50)
    imported = rows.rename_columns(["key", "g", "v"])
    table = catalog.create_table("sales.t", imported.schema)
    pq.write_table(imported, project.root / "imported.parquet")
    table.add_files([f"file://{project.root}/imported.parquet"])
    table.update_schema().rename_column("key", "id").commit()

    project.write("atoll.toml", f'[tables]\nt = "{table.metadata_location}"')
    views.define(project, "t")
    views.refresh_incrementally(project)
    views.check(project, rows)
