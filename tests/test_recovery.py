"""Histories that fork, replacements that fail, and the ways back from damage. test_damage.py sweeps every file."""

import json
import shutil

import pytest

from harness.damage import ways_on

STREAM = "CREATE STREAMING TABLE s AS SELECT v FROM STREAM(t)"
CHANGES = """CREATE STREAMING TABLE s;
APPLY CHANGES INTO s FROM (SELECT v + 1 AS v FROM STREAM(t)) KEYS (v) SEQUENCE BY v"""


def error(project, *arguments):
    done = project.run(*arguments)
    assert done.returncode == 1, done.stdout
    return done.stdout + done.stderr


def values(project, table):
    return sorted(project.warehouse.read(table)["v"].to_pylist())


def commit(project, table, version):
    return project.warehouse.path(table) / "_delta_log" / f"{version:020}.json"


def put_back(project, table):
    shutil.rmtree(project.warehouse.path(table))
    shutil.move(project.root / "copy", project.warehouse.path(table))


def edit_records(project, table, edit):
    for record in project.warehouse.path(table).rglob("progress/*.json"):
        record.write_text(json.dumps(edit(json.loads(record.read_text()))))


@pytest.fixture(autouse=True)
def table(project):
    project.rows("CREATE TABLE t AS SELECT 1 AS v")


@pytest.mark.parametrize("more_commits", [0, 12])
def test_a_model_that_is_put_back_from_a_copy_forks_its_history(project, more_commits):
    project.model("a", "SELECT v FROM t")
    project.model("b", "SELECT sum(v) AS v FROM a")
    project.output("refresh")
    shutil.copytree(project.warehouse.path("a"), project.root / "copy")
    project.rows("INSERT INTO t VALUES (10)")
    project.output("refresh")
    put_back(project, "a")
    project.rows("INSERT INTO t VALUES (100)")
    for _ in range(more_commits):
        project.output("refresh", "--select", "a")
        project.rows("INSERT INTO t VALUES (0)")
    assert "history of `a` was rewritten" in project.refresh()["b"]["reason"]
    assert values(project, "b") == [111]


def test_a_source_that_is_put_back_is_seen_by_views_streams_and_status(project):
    project.model("m", "SELECT sum(v) AS v FROM t")
    project.model("s", STREAM)
    shutil.copytree(project.warehouse.path("t"), project.root / "copy")
    project.rows("INSERT INTO t VALUES (10)")
    project.output("refresh")
    put_back(project, "t")
    project.rows("INSERT INTO t VALUES (100)")

    standings = json.loads(project.output("status", "--json"))["models"]
    assert [standing["status"] for standing in standings] == ["behind", "behind"]
    reports = project.refresh()
    assert values(project, "m") == [101]
    assert "history of `t` was rewritten" in reports["s"]["reason"]
    project.output("refresh", "--full-refresh")
    assert values(project, "s") == [1, 100]


def test_a_checkpoint_of_another_writer_is_no_fork(project):
    project.model("m", "SELECT sum(v) AS v FROM t")
    project.model("s", STREAM)
    project.rows("INSERT INTO t VALUES (10)")
    project.output("refresh")
    project.warehouse.forget_history("t")
    project.rows("INSERT INTO t VALUES (100)")
    assert {report["strategy"] for report in project.refresh("--strategy", "incremental").values()} == {"incremental"}
    assert (values(project, "m"), values(project, "s")) == ([111], [1, 10, 100])


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_damaged_hidden_state_is_rebuilt_even_under_a_strict_policy(project, lost):
    project.model("m", "CREATE MATERIALIZED VIEW m REFRESH POLICY INCREMENTAL STRICT AS SELECT avg(v) AS v FROM t")
    for value in (2, 3, 4):
        project.rows(f"INSERT INTO t VALUES ({value})")
        project.output("refresh")
    (damaged,) = project.warehouse.path("m").glob(f"_atoll/stages/*/_delta_log/{lost:020}.json")
    damaged.write_text("") if lost == 2 else damaged.unlink()
    project.rows("INSERT INTO t VALUES (5)")
    assert "its stored state was damaged" in project.refresh()["m"]["reason"]
    assert values(project, "m") == [3]


@pytest.mark.parametrize(
    ("built", "wrong", "right"),
    [
        (STREAM, "SELECT typo AS v FROM t", "SELECT v + 1 AS v FROM t"),
        (STREAM, "SELECT 1 DIV (v - 1) AS v FROM t", "SELECT v + 1 AS v FROM t"),
        ("SELECT v FROM t", STREAM.replace("SELECT v", "SELECT typo"), STREAM.replace("SELECT v", "SELECT v + 1 AS v")),
        (STREAM, CHANGES.replace("KEYS (v)", "KEYS (typo)"), CHANGES),
    ],
)
def test_a_model_of_another_kind_takes_over_only_with_its_commit(project, built, wrong, right):
    project.model("s", built)
    project.output("refresh")
    project.model("s", wrong)
    error(project, "refresh", "--full-refresh")
    assert values(project, "s") == [1]
    project.model("s", right)
    project.output("refresh", "--full-refresh")
    assert values(project, "s") == [2]
    assert project.rows("FROM s VERSION AS OF 0") == [[1]]
    project.rows("INSERT INTO t VALUES (5)")
    assert project.refresh("--strategy", "incremental")["s"]["strategy"] == "incremental"
    assert values(project, "s") == [2, 6]


def test_a_table_takes_its_history_to_a_new_location(project):
    project.rows("INSERT INTO t VALUES (2); CREATE TABLE other LOCATION 'taken' AS SELECT 9 AS v")
    assert "typo" in error(project, "sql", "CREATE OR REPLACE TABLE t LOCATION 'far' AS SELECT typo FROM t")
    assert not (project.root / "far").exists()
    assert "would lose its history" in error(project, "sql", "CREATE OR REPLACE TABLE t LOCATION 'taken' AS FROM t")
    project.rows("CREATE OR REPLACE TABLE t LOCATION 'far' AS SELECT v * 10 AS v FROM t")
    assert project.rows("SELECT * FROM t ORDER BY v") == [[10], [20]]
    assert project.rows("SELECT * FROM t VERSION AS OF 1 ORDER BY v") == [[1], [2]]
    assert [path.name for path in project.warehouse.path("t").iterdir()] == ["_atoll_entry.json"]


@pytest.mark.parametrize("gone", ["_delta_log/*0.json", "_delta_log/*", "_delta_log", "*.parquet"])
def test_what_is_left_of_a_table_can_be_dropped(project, gone):
    project.rows("INSERT INTO t VALUES (2)")
    for path in project.warehouse.path("t").glob(gone):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    project.rows("DROP TABLE t")
    assert list(project.warehouse.root.iterdir()) == []


@pytest.mark.parametrize("lost", [0, 1])
def test_a_damaged_table_can_be_replaced(project, lost):
    project.rows("INSERT INTO t VALUES (2)")
    commit(project, "t", lost).write_text("")
    assert "RESTORE TABLE t" in error(project, "sql", "CREATE OR REPLACE TABLE t AS FROM t")
    assert commit(project, "t", lost).read_text() == ""
    project.rows("CREATE OR REPLACE TABLE t AS SELECT 7 AS v")
    assert values(project, "t") == [7]


def test_a_damaged_view_or_link_can_be_dropped(project):
    project.rows("CREATE VIEW v AS FROM t; CREATE TABLE far LOCATION 'far' AS FROM t; INSERT INTO far VALUES (2)")
    (project.warehouse.path("v") / "_atoll_entry.json").write_text("")
    (project.root / "far" / "_delta_log" / f"{1:020}.json").write_text("")
    assert ways_on(error(project, "sql", "FROM far"))[0] == ["sql", "RESTORE TABLE far"]
    assert project.rows("DROP VIEW v; DROP TABLE far; SHOW TABLES") == [["t", False]]


def test_restore_goes_back_to_a_version_and_forward_again(project):
    project.model("m", "SELECT sum(v) AS v FROM t")
    project.rows("INSERT INTO t VALUES (2); DELETE FROM t WHERE v = 1; ALTER TABLE t ADD COLUMN w INT")
    project.output("refresh")
    assert project.rows("RESTORE TABLE t TO VERSION AS OF 1")[0][:2] == [1, 2]
    assert project.warehouse.read("t").column_names == ["v"]
    project.output("refresh", "--strategy", "incremental")
    assert (values(project, "t"), values(project, "m")) == ([1, 2], [3])
    project.rows("RESTORE t VERSION AS OF 2; VACUUM t RETAIN 0 HOURS")
    assert values(project, "t") == [2]
    assert "is not whole" in error(project, "sql", "RESTORE TABLE t TO VERSION AS OF 0")
    assert "does not hold version 99" in error(project, "sql", "RESTORE TABLE t TO VERSION AS OF 99")
    assert "computed from other tables" in error(project, "sql", "RESTORE TABLE m TO VERSION AS OF 0")


@pytest.mark.parametrize("damaged", ["commit", "data"])
def test_a_stream_goes_on_past_a_restore_of_what_it_had_not_read(project, damaged):
    project.model("s", STREAM)
    project.output("refresh")
    before = set(project.warehouse.path("t").glob("*.parquet"))
    project.rows("INSERT INTO t VALUES (2)")
    (data,) = set(project.warehouse.path("t").glob("*.parquet")) - before
    (data if damaged == "data" else commit(project, "t", 1)).write_text("")
    assert project.rows("RESTORE TABLE t")[0][0] == 0
    project.rows("INSERT INTO t VALUES (3)")
    project.output("refresh")
    assert values(project, "s") == values(project, "t") == [1, 3]


def test_restoring_a_stream_keeps_the_rows_whose_files_are_gone(project):
    project.model("s", "CREATE STREAMING TABLE s AS SELECT v FROM STREAM read_files('landing', format => 'csv')")
    for value in (1, 2):
        project.write(f"landing/{value}.csv", f"v\n{value}\n")
        project.output("refresh")
    (project.root / "landing" / "1.csv").unlink()
    last = commit(project, "s", 1)
    last.write_text("".join(last.read_text().splitlines(keepends=True)[:-1]))
    project.output(*ways_on(error(project, "refresh"))[0])
    project.output("refresh")
    assert values(project, "s") == [1, 2]
    assert len(list(project.warehouse.path("s").glob("_atoll_damaged/*"))) == 1


def test_a_statement_repairs_its_materialized_view(project):
    statement = "CREATE OR REFRESH MATERIALIZED VIEW m AS SELECT sum(v) AS v FROM t"
    project.rows(f"{statement}; INSERT INTO t VALUES (2); {statement}")
    commit(project, "m", 1).write_text("")
    assert "damaged" in project.rows(statement)[0][3]
    assert values(project, "m") == [3]


def test_a_stream_behind_optimize_and_vacuum(project):
    """It goes on while the merged files hold only rows that it has not read, and otherwise says how to start over."""
    project.rows("CREATE OR REPLACE TABLE t PARTITIONED BY (day) AS SELECT 1 AS v, 1 AS day")
    project.model("s", STREAM)
    project.output("refresh")
    upkeep = "OPTIMIZE t; VACUUM t RETAIN 0 HOURS"
    project.rows(f"INSERT INTO t VALUES (2, 2); INSERT INTO t VALUES (3, 2); INSERT INTO t VALUES (4, 3); {upkeep}")
    project.output("refresh")
    assert values(project, "s") == [1, 2, 3, 4]
    project.rows(f"INSERT INTO t VALUES (5, 2); {upkeep}")
    refusal = error(project, "refresh")
    assert "vacuumed before its stream read" in refusal and "--full-refresh" in refusal
    project.output("refresh", "--full-refresh")
    assert values(project, "s") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("flags", [[], ["--full-refresh"]])
@pytest.mark.parametrize(
    ("built", "then"),
    [
        (STREAM, STREAM),
        (STREAM, "SELECT v FROM t"),
        ("SELECT v FROM t", STREAM),
        ("SELECT v FROM read_files('landing', format => 'csv')",) * 2,
    ],
)
def test_no_refresh_overwrites_a_newer_format(project, built, then, flags):
    project.write("landing/1.csv", "v\n1\n")
    project.model("s", built)
    project.output("refresh")
    hidden = "s/_atoll/files" if "read_files" in built else "s"
    edit_records(project, hidden, lambda record: record | {"format": 1000})
    files = sorted(project.warehouse.path("s").rglob("*"))
    project.model("s", then)
    refusal = error(project, "refresh", *flags)
    assert "format version 1000" in refusal or (built != then and not flags)
    assert sorted(project.warehouse.path("s").rglob("*")) == files


def test_one_file_under_two_spellings_of_its_path(project):
    (data,) = project.warehouse.path("t").glob("*.parquet")
    _, *actions, add = map(json.loads, commit(project, "t", 0).read_text().splitlines())
    log = project.warehouse.path("u") / "_delta_log"
    log.mkdir(parents=True)
    commits = [
        [*actions, {"add": add["add"] | {"path": str(data)}}],
        [{"add": add["add"] | {"path": f"file:{data}"}}],
        [{"remove": {"path": f"file://{data}", "dataChange": True}}],
    ]
    for version, (lines, rows) in enumerate(zip(commits, [1, 1, 0], strict=True)):
        (log / f"{version:020}.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
        assert project.rows("SELECT count(v) FROM u") == [[rows]]


def test_a_first_commit_needs_no_schema(project):
    _, protocol, metadata, add = commit(project, "t", 0).read_text().splitlines()
    bare = json.loads(metadata)
    del bare["metaData"]["schemaString"]
    commit(project, "t", 0).write_text(f"{protocol}\n{json.dumps(bare)}\n")
    commit(project, "t", 1).write_text(f"{metadata}\n{add}\n")
    assert project.rows("FROM t") == [[1]]
    assert project.rows("SELECT count(*) FROM t VERSION AS OF 0") == [[0]]
