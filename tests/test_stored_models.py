"""Models that a statement made, as dbt's are, are models to every command."""

import json

import pytest

from harness.service import Service

TOTALS = "CREATE OR REFRESH MATERIALIZED VIEW main.totals AS SELECT k, sum(v) AS total FROM main.clean GROUP BY k"


@pytest.fixture(autouse=True)
def warehouse(project):
    project.rows(f"""
        CREATE TABLE raw.t (k STRING, v INT) AS VALUES ('a', 1), ('a', 2), ('b', 4);
        CREATE OR REFRESH STREAMING TABLE main.copy AS SELECT * FROM STREAM raw.t;
        CREATE VIEW main.clean AS SELECT * FROM main.copy WHERE v > 0;
        {TOTALS};
        USE main;
        CREATE MATERIALIZED VIEW top AS SELECT max(total) AS most FROM totals""")
    project.rows("INSERT INTO raw.t VALUES ('b', 8)")


def field(project, command, name, *arguments):
    return {own["name"]: own[name] for own in json.loads(project.output(command, "--json", *arguments))["models"]}


def test_every_command_finds_them(project):
    assert field(project, "status", "status") == dict.fromkeys(["main.copy", "main.totals", "main.top"], "behind")
    assert field(project, "explain", "incremental", "totals") == {"main.totals": True}
    assert field(project, "lineage", "inputs")["main.top"] == ["main.totals"]
    assert set(field(project, "refresh", "strategy").values()) == {"incremental"}
    assert field(project, "verify", "status", "--select", "main.totals+") == {
        "main.totals": "matches",
        "main.top": "matches",
    }
    assert project.rows("SELECT * FROM main.top") == [[12]]
    assert project.rows(TOTALS)[0][1] == "unchanged"
    project.output("prune", "--drop")
    assert project.rows("SELECT * FROM main.top") == [[12]]


def test_a_statement_refreshes_one_by_its_name(project):
    assert project.rows("REFRESH STREAMING TABLE main.copy")[0][2] == "incremental"
    assert project.rows("REFRESH MATERIALIZED VIEW main.totals FULL")[0][2] == "full"
    assert project.rows("SELECT total FROM main.totals ORDER BY 1") == [[3], [12]]
    assert "no model `raw.t`" in project.refusal("sql", "REFRESH MATERIALIZED VIEW raw.t")


def test_a_project_with_model_files_refreshes_only_those_unless_it_is_asked(project):
    project.model("own", "SELECT count(*) AS n FROM main.totals")
    assert project.refresh().keys() == {"own"}
    assert project.refresh("--select", "+main.totals").keys() == {"main.copy", "main.totals"}


def test_the_service_finds_them(project):
    with Service(project.root) as service:
        assert [own["name"] for own in service.get("/api/models")["models"]] == ["main.copy", "main.totals", "main.top"]
        assert service.get("/api/models/main.totals")["sql"] == TOTALS
        refresh = service.post("/api/refreshes")[1]
        assert service.get(f"/api/refreshes/{refresh['id']}?wait=60")["status"] == "succeeded"
    assert project.rows("SELECT * FROM main.top") == [[12]]


def test_the_query_goes_with_the_model(project):
    project.rows("CREATE OR REPLACE TABLE main.top AS SELECT 0 AS most")
    project.rows("ALTER MATERIALIZED VIEW main.totals RENAME TO main.sums")
    assert project.refresh().keys() == {"main.copy", "main.sums"}
    assert project.rows("SELECT * FROM main.top") == [[0]]


def test_an_edit_that_fails_leaves_the_query_that_built_the_table(project):
    project.refusal("sql", TOTALS.replace("sum(v)", "sum(v) div 0"))
    assert set(field(project, "refresh", "strategy").values()) == {"incremental"}


@pytest.mark.parametrize(("content", "words"), [("{", "is damaged"), ('{"format": 99}', "format version 99")])
def test_a_query_that_cannot_be_read_fails_only_its_model(project, content, words):
    project.write("lake/main/top/_atoll/statement.json", content)
    reports = project.refresh()
    assert words in reports["main.top"]["reason"] and reports["main.totals"]["status"] == "refreshed"


def test_the_information_schema_lists_what_there_is(project):
    project.rows("CREATE TABLE other.s.u (n DECIMAL(9, 2) NOT NULL COMMENT 'money')")
    assert project.rows("SELECT table_name, table_type FROM information_schema.tables ORDER BY 1") == [
        ["clean", "VIEW"],
        ["copy", "STREAMING_TABLE"],
        ["t", "MANAGED"],
        ["top", "MATERIALIZED_VIEW"],
        ["totals", "MATERIALIZED_VIEW"],
    ]
    assert project.rows("SELECT schema_name FROM other.information_schema.schemata") == [["s"]]
    described = "table_catalog, column_name, ordinal_position, is_nullable, full_data_type, numeric_scale, comment"
    assert project.rows(f"SELECT {described} FROM system.information_schema.columns WHERE table_name = 'u'") == [
        ["other", "n", 0, "NO", "decimal(9,2)", 2, "money"]
    ]
    assert project.rows("SELECT view_definition FROM hive_metastore.information_schema.views") == [
        ["SELECT * FROM main.copy WHERE v > 0"]
    ]


def test_a_rebuild_says_whether_the_query_changed_or_a_source(project):
    project.rows("CREATE OR REPLACE VIEW main.clean AS SELECT * FROM raw.t")
    assert project.rows(TOTALS)[0][3] == "its query changed"
    project.rows("ALTER TABLE raw.t ALTER COLUMN v TYPE DOUBLE")
    assert project.rows(TOTALS)[0][3] == "the columns of `raw.t` changed: `v` was INT and is DOUBLE"


@pytest.mark.parametrize("statement", ["GRANT SELECT ON t TO x", "SHOW CREATE TABLE raw.t", "CACHE TABLE raw.t"])
def test_a_statement_that_atoll_lacks_is_named(project, statement):
    assert f"the statement {statement.split()[0]}" in project.refusal("sql", statement)
