"""Settings, model files, names and the graph."""

import json

import pytest


def statuses(reports):
    return {name: report["status"] for name, report in reports.items()}


def rows(project, table):
    return sorted(tuple(row.values()) for row in project.warehouse.read(table).to_pylist())


@pytest.fixture
def shop(project):
    project.warehouse.create("sales", "k INT, amount INT")
    project.warehouse.insert("sales", "(1, 10), (1, 5), (2, 7)")
    return project


@pytest.mark.parametrize(
    "settings, place, words",
    [
        ('\nwarehose = "x"', "2:1", "did you mean `warehouse`?"),
        ("warehouse = 3", "1:13", "expected a string"),
        ('dialect = "sparc"', "1:11", "spark"),
        ("[tables]\ndb.t = 1", "2:1", "needs a path"),
        ('[tables]\nt = "ftp://x/y"', "2:1", "ftp"),
        ("[vars", "1:6", "]"),
    ],
)
def test_wrong_settings_are_placed(shop, settings, place, words):
    shop.model("m", "SELECT * FROM sales")
    shop.write("atoll.toml", settings)
    done = shop.run("refresh", "--json")
    assert done.returncode == 2
    assert f"atoll.toml:{place}" in done.stderr and words in done.stderr
    error = json.loads(done.stdout)["error"]
    assert f"{error['file']}:{error['line']}:{error['column']}" == f"atoll.toml:{place}"


def test_settings_move_the_warehouse_and_the_sources(shop):
    shop.write("atoll.toml", 'warehouse = "lake/built"\n[tables]\nraw.Sales = "lake/sales"')
    shop.model("m", "SELECT sum(sales.amount) AS total FROM RAW.sales")
    shop.output("refresh")
    assert rows(shop, "built.m") == [(22,)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_means_the_same_however_it_was_saved(shop, encoding):
    shop.model("m", "SELECT k, 'a\nb' AS text FROM sales")
    shop.output("refresh")
    saved = "-- é\n/* ; */ SELECT k, 'a\nb' AS text\nFROM sales; -- end\n".replace("\n", "\r\n")
    (shop.root / "models/m.sql").write_bytes(saved.encode(encoding))
    assert statuses(shop.refresh()) == {"m": "unchanged"}


def test_a_statement_shapes_its_table(shop):
    shop.write(
        "models/deep/any name.sql",
        """CREATE OR REFRESH MATERIALIZED VIEW marts.totals (key, total DECIMAL(8, 1) NOT NULL COMMENT 'sum')
           COMMENT 'By key' PARTITIONED BY (KEY) TBLPROPERTIES ('team' = 'sales') REFRESH POLICY FULL
           AS SELECT id, sum(n) FROM live.positive GROUP BY id;
           CREATE TEMPORARY VIEW positive (id, n) AS SELECT * FROM sales WHERE amount > 0 OR amount IS NULL;""",
    )
    assert statuses(shop.refresh()) == {"marts.totals": "refreshed"}
    table = shop.warehouse.delta("marts.totals")
    assert [(f.name, f.type.type) for f in table.schema().fields] == [("key", "integer"), ("total", "decimal(8,1)")]
    assert table.metadata().partition_columns == ["key"]
    assert table.metadata().configuration.items() >= {("team", "sales"), ("comment", "By key")}
    assert not shop.warehouse.path("positive").exists()

    shop.warehouse.insert("sales", "(2, 1)")
    assert shop.refresh()["marts.totals"]["strategy"] == "full"
    shop.warehouse.insert("sales", "(3, NULL)")
    assert "NOT NULL" in shop.refresh()["marts.totals"]["reason"]
    assert rows(shop, "marts.totals") == [(1, 15), (2, 8)]


def test_variables_come_from_the_settings_and_the_command_line(shop):
    shop.write("atoll.toml", "[vars]\nkeys = [1, 2]\nlimits.least = 6")
    shop.model(
        "each",
        """{% for k in var('keys') %}
           CREATE MATERIALIZED VIEW key_{{ k }} AS
           SELECT amount FROM sales WHERE k = {{ k }} AND amount > ${limits.least};
           {% endfor %}""",
    )
    shop.output("refresh")
    assert (rows(shop, "key_1"), rows(shop, "key_2")) == ([(10,)], [(7,)])
    shop.output("refresh", "--var", "limits.least=0")
    assert rows(shop, "key_1") == [(5,), (10,)]


@pytest.mark.parametrize(
    "sql, line, column, words",
    [
        ("SELECT k,\n  amuont FROM sales", 2, 3, "did you mean `amount`?"),
        ("SELECT k FROM\n sale", 2, 2, "did you mean `sales`?"),
        ("SELECT k FROM db.sales", 1, 15, "did you mean `sales`?"),
        ("SELECT k FROM sales WHERE\n)", 2, 1, "syntax error"),
        ("\nSELECT 'open", 2, 8, "never closed"),
        ("SELECT ${rate}", 1, 10, "--var rate="),
        ("SELECT 1\n{% if %}", 2, 7, "template"),
        ("SELECT 1 AS a;\nSELECT 2 AS a", 2, 1, "defined twice"),
        ("SELECT * FROM bad", 1, 15, "bad → bad"),
        ("SELECT * FROM `../lake/sales`", 1, 15, "cannot be part of"),
        ("CREATE MATERIALIZED VIEW bad (a, b) AS SELECT 1", 1, 31, "2 names"),
        ("CREATE MATERIALIZED VIEW bad\nCLUSTER BY (amoun) AS SELECT * FROM sales", 2, 13, "did you mean `amount`?"),
        ("CREATE MATERIALIZED VIEW bad\nPARTITION BY (k) AS SELECT * FROM sales", 2, 1, "PARTITIONED BY"),
        ("DELETE FROM sales", 1, 1, "DELETE cannot stand in a model file"),
    ],
)
def test_a_mistake_is_placed_and_stops_only_its_dependants(shop, sql, line, column, words):
    shop.model("bad", sql)
    shop.model("below", "SELECT * FROM bad")
    shop.model("beside", "SELECT * FROM sales")
    done = shop.run("refresh", "--json")
    reports = {report["name"]: report for report in json.loads(done.stdout)["models"]}
    assert (done.returncode, statuses(reports)) == (1, {"bad": "failed", "below": "skipped", "beside": "refreshed"})
    error = reports["bad"]["error"]
    assert (error["file"], error["line"], error["column"]) == ("models/bad.sql", line, column)
    assert f"models/bad.sql:{line}:{column}" in done.stderr and words in done.stderr


def test_a_mistake_in_a_view_is_placed_in_its_file(shop):
    shop.model("view", "CREATE TEMPORARY VIEW v AS\nSELECT nope FROM sales")
    shop.model("m", "SELECT * FROM v")
    error = shop.refresh()["m"]["error"]
    assert (error["file"], error["line"]) == ("models/view.sql", 2)


def test_dependants_of_a_file_that_cannot_be_read_do_not_use_stale_tables(shop):
    shop.model("file", "CREATE MATERIALIZED VIEW base AS SELECT * FROM sales")
    shop.model("below", "SELECT * FROM base")
    shop.output("refresh")
    shop.model("file", "CREATE MATERIALIZED VIEW base AS SELECT ${unset} FROM sales")
    assert statuses(shop.refresh()) == {"base": "failed", "below": "skipped"}


def test_a_cycle_is_a_path(shop):
    for name, reads in {"a": "b", "b": "c", "c": "a", "below": "c", "beside": "sales"}.items():
        shop.model(name, f"SELECT * FROM {reads}")
    reports = shop.refresh()
    assert statuses(reports) == dict.fromkeys("abc", "failed") | {"below": "skipped", "beside": "refreshed"}
    assert "a → b → c → a" in reports["b"]["reason"]


@pytest.mark.parametrize("name", ["`../outside`", "`a/b`", "sales._delta_log", "sales.inner", "db"])
def test_a_model_never_leaves_the_warehouse_or_nests(shop, name):
    shop.warehouse.create("db.t", "k INT")
    shop.write("atoll.toml", "event_log = false")
    before = set(shop.root.rglob("*.json"))
    shop.model("m", f"CREATE MATERIALIZED VIEW {name} AS SELECT 1 AS k")
    assert list(statuses(shop.refresh()).values()) == ["failed"]
    assert set(shop.root.rglob("*.json")) == before


def test_a_model_keeps_its_folder_when_its_letter_case_changes(shop):
    shop.model("m", "CREATE MATERIALIZED VIEW Marts.Copy AS SELECT * FROM SALES")
    shop.output("refresh")
    shop.model("m", "CREATE MATERIALIZED VIEW marts.copy AS SELECT * FROM sales")
    assert statuses(shop.refresh()) == {"marts.copy": "unchanged"}


@pytest.mark.parametrize(
    "terms, selected",
    [
        (["b"], "b"),
        (["+b"], "ab"),
        (["B+"], "bc"),
        (["+b+"], "abc"),
        (["a,d"], "ad"),
        (["a", "d"], "ad"),
        (["sales+"], "abcd"),
        (["v+"], "bc"),
    ],
)
def test_select(shop, terms, selected):
    for name, reads in {"a": "sales", "b": "v", "c": "b", "d": "sales"}.items():
        shop.model(name, f"SELECT * FROM {reads}")
    shop.model("v", "CREATE TEMPORARY VIEW v AS SELECT * FROM a")
    shop.output("refresh", "-s", "a")
    assert "".join(shop.refresh("--select", *terms)) == selected


def test_select_leaves_other_models_and_their_sources_alone(shop):
    shop.write("lake/corrupt/_delta_log/00000000000000000000.json", "{")
    shop.model("unreadable", "SELECT * FROM corrupt")
    shop.model("wrong", "SELECT FROM")
    shop.model("first", "SELECT * FROM sales")
    shop.model("second", "SELECT * FROM first")
    assert "--select +first" in shop.refresh("--select", "second")["second"]["error"]["help"]
    assert statuses(shop.refresh("--select", "+second")) == {"first": "refreshed", "second": "refreshed"}
    done = shop.run("refresh", "--select", "frist")
    assert done.returncode == 2 and "did you mean `first`?" in done.stderr
    assert "corrupt" in shop.refresh()["unreadable"]["reason"]
