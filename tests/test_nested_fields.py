"""Which field of a struct a value goes to, in each way of writing a table."""

import pytest

SIZE = "STRUCT<wide: INT, high: INT>"
TURNED = "named_struct('HIGH', 2, 'wide', 1)"
RIGHT = {"wide": 1, "high": 2}
# A type, a value of it whose fields are in another order, and what the table must hold.
NESTINGS = {
    "plain": (SIZE, TURNED, RIGHT),
    "absent": (SIZE, f"if(true, NULL, {TURNED})", None),
    "partial": (SIZE, "named_struct('high', 2)", {"wide": None, "high": 2}),
    "listed": (f"ARRAY<{SIZE}>", f"array({TURNED}, NULL)", [RIGHT, None]),
    "valued": (f"MAP<STRING, {SIZE}>", f"map('k', {TURNED})", [["k", RIGHT]]),
    "keyed": (f"MAP<{SIZE}, BIGINT>", f"map({TURNED}, 7)", [[RIGHT, 7]]),
    "deep": (
        f"STRUCT<n: BIGINT, inside: ARRAY<MAP<STRING, ARRAY<{SIZE}>>>>",
        f"named_struct('inside', array(map('k', array({TURNED}))), 'n', 3)",
        {"n": 3, "inside": [[["k", [RIGHT]]]]},
    ),
    "accented": ("STRUCT<`über`: INT, `öl`: INT>", "named_struct('ÖL', 2, 'Über', 1)", {"über": 1, "öl": 2}),
}
COLUMNS = "id INT, " + ", ".join(f"{name} {declared}" for name, (declared, _, _) in NESTINGS.items())
SOURCE = "SELECT 1 AS id, " + ", ".join(f"{value} AS {name}" for name, (_, value, _) in NESTINGS.items())
ROW = [1, *(stored for _, _, stored in NESTINGS.values())]
MERGE = "MERGE INTO t USING s ON t.id = s.id WHEN"
ONE_ROW = "INSERT INTO t (id) VALUES (1);"


STATEMENTS = {
    "by name": "INSERT INTO t BY NAME SELECT * FROM s",
    "insert star": f"{MERGE} NOT MATCHED THEN INSERT *",
    "set star": f"{ONE_ROW} {MERGE} MATCHED THEN UPDATE SET *",
    "set each": f"{ONE_ROW} {MERGE} MATCHED THEN UPDATE SET " + ", ".join(f"{n} = s.{n}" for n in NESTINGS),
    "insert each": f"{MERGE} NOT MATCHED THEN INSERT (id, {', '.join(NESTINGS)}) "
    f"VALUES (s.id, s.{', s.'.join(NESTINGS)})",
    "update": f"{ONE_ROW} UPDATE t SET " + ", ".join(f"{name} = {value}" for name, (_, value, _) in NESTINGS.items()),
    "copy": "COPY INTO t FROM 'lake/s' FILEFORMAT = PARQUET",
    "copy a query": "COPY INTO t FROM (SELECT * FROM 'lake/s') FILEFORMAT = PARQUET",
    "create": f"CREATE OR REPLACE TABLE t ({COLUMNS}) AS SELECT * FROM s",
}


@pytest.mark.parametrize("way", STATEMENTS)
def test_a_statement_matches_fields_by_name(project, way):
    setup = f"CREATE TABLE t ({COLUMNS}); CREATE TABLE s AS {SOURCE}"
    assert project.rows(f"{setup}; {STATEMENTS[way]}; SELECT * FROM t") == [ROW]


def test_a_model_matches_fields_by_name(project):
    project.rows(f"CREATE TABLE s AS {SOURCE}; CREATE TABLE empty ({COLUMNS})")
    append = "CREATE FLOW {1}_{0} AS INSERT INTO {0} BY NAME SELECT * FROM STREAM({1});"
    changes = "CREATE FLOW {1}_{0} AS AUTO CDC INTO {0} FROM STREAM({1}) KEYS (id) SEQUENCE BY id;"
    models = {
        "viewed": f"CREATE MATERIALIZED VIEW viewed ({COLUMNS}) AS SELECT * FROM s",
        "own": f"CREATE STREAMING TABLE own ({COLUMNS}) AS SELECT * FROM STREAM(s)",
    }
    for name, flow in [("appended", append), ("changed", changes)]:
        models[name] = f"CREATE STREAMING TABLE {name} ({COLUMNS}); {flow.format(name, 's')}"
        name += "_second"
        models[name] = f"CREATE STREAMING TABLE {name}; {flow.format(name, 'empty')} {flow.format(name, 's')}"
    for name, text in models.items():
        project.model(name, text)
    project.output("refresh")
    for name in models:
        assert project.rows(f"SELECT * FROM {name}") == [ROW], name


def test_a_plain_insert_and_fields_without_names_go_by_position(project):
    project.rows(f"CREATE TABLE t (id INT, size {SIZE})")
    project.rows(f"INSERT INTO t SELECT 1, {TURNED}; INSERT INTO t (size, id) SELECT {TURNED}, 2")
    project.rows("INSERT INTO t BY NAME SELECT struct(2, 1) AS size, 3 AS id; INSERT INTO t (id) VALUES (4)")
    project.rows("UPDATE t SET size = named_struct('x', 2, 'y', 1) WHERE id = 4")
    assert project.rows("SELECT size, count(*) FROM t GROUP BY size") == [[{"wide": 2, "high": 1}, 4]]


def test_a_field_that_the_table_lacks_is_refused_or_added(project):
    stray = "SELECT 1 AS id, named_struct('wide', 1, 'deep', 2) AS size"
    project.rows(f"CREATE TABLE t (id INT, size {SIZE}); CREATE TABLE s AS {stray}")
    project.write("in/a.json", '{"id": 1, "size": {"deep": 2, "wide": 1}}')
    copies = ["COPY INTO t FROM 'in' FILEFORMAT = JSON", STATEMENTS["copy"], STATEMENTS["copy a query"]]
    for statement in [STATEMENTS["by name"], STATEMENTS["insert star"], *copies]:
        done = project.run("sql", statement)
        assert done.returncode != 0 and "deep" in done.stderr, statement
    rows = project.rows(f"{copies[0]} COPY_OPTIONS ('mergeSchema' = 'true'); SELECT size FROM t")
    assert rows == [[{"wide": 1, "high": None, "deep": 2}]]


def test_flows_widen_and_add_fields_by_name_within_a_map(project):
    project.rows("CREATE TABLE a AS SELECT map('k', named_struct('x', 1, 'y', 'one')) AS m")
    project.rows("CREATE TABLE b AS SELECT map('k', named_struct('y', 'two', 'z', true, 'x', 0.5D)) AS m")
    flows = (f"CREATE FLOW from_{t} AS INSERT INTO s BY NAME SELECT * FROM STREAM({t});" for t in "ab")
    project.model("s", "CREATE STREAMING TABLE s;" + "".join(flows))
    project.output("refresh")
    assert project.rows("SELECT m.k.x, m.k.y, m.k.z FROM s ORDER BY 1") == [[0.5, "two", True], [1, "one", None]]


@pytest.mark.parametrize(
    "second", ["struct(week, step)", "struct(week, pos)", "week, step", "struct(week AS pos, step)"]
)
def test_sequence_values_are_compared_field_by_field_whatever_their_names(project, second):
    project.rows("CREATE TABLE a AS SELECT * FROM VALUES (1, 'a', 5, 5), (2, 'a', 5, 5) AS v(id, side, day, pos)")
    rows = "VALUES (1, 'b', 5, 6, 6), (2, 'b', 4, 9, 9) AS v(id, side, week, step, pos)"
    project.rows(f"CREATE TABLE b AS SELECT * FROM {rows}")
    flow = "CREATE FLOW from_{0} AS AUTO CDC INTO c FROM STREAM({0}) KEYS (id) SEQUENCE BY {1} COLUMNS id, side;"
    project.model("c", f"CREATE STREAMING TABLE c; {flow.format('a', 'struct(day, pos)')} {flow.format('b', second)}")
    project.output("refresh")
    assert project.rows("SELECT * FROM c ORDER BY id") == [[1, "b"], [2, "a"]]


def test_history_compares_values_exactly_beside_and_within_maps(project):
    def event(n, entries, seen):
        return f"(1, {n}, array(named_struct('a b', map({entries}))), TIMESTAMP '2025-05-01 08:00:00.{seen:06}')"

    def insert(*events):
        project.rows(f"INSERT INTO feed VALUES {', '.join(events)}")

    project.rows("CREATE TABLE feed (id INT, n INT, tags ARRAY<STRUCT<`a b`: MAP<STRING, INT>>>, seen TIMESTAMP)")
    changes = "APPLY CHANGES INTO h FROM STREAM(feed) KEYS (id) SEQUENCE BY n COLUMNS * EXCEPT (n)"
    project.model("h", f"CREATE STREAMING TABLE h; {changes} STORED AS SCD TYPE 2")
    both, turned = "'x', 1, 'y', 2", "'y', 2, 'x', 1"
    insert(event(1, both, 1), event(1, turned, 1), event(2, turned, 1), event(3, both, 2), event(4, "'x', 1", 2))
    project.output("refresh")
    assert project.rows("SELECT __START_AT, __END_AT FROM h ORDER BY 1") == [[1, 3], [3, 4], [4, None]]
    insert(event(4, "'x', 1", 3))
    assert "two different events" in project.refresh()["h"]["reason"]


def test_a_column_list_goes_by_name_if_it_has_types_and_else_warns(project):
    project.rows("CREATE TABLE t AS SELECT 1 AS shop, 2 AS item, 3 AS n")
    lists = {
        "typed": ("Item BIGINT, shop BIGINT, n INT", [2, 1, 3], False),
        "bare": ("item, shop, n", [1, 2, 3], True),
        "renamed": ("x INT, y INT, n INT", [1, 2, 3], False),
        "partly": ("item INT, shop INT, total INT", [1, 2, 3], True),
    }
    for name, (columns, _, _) in lists.items():
        project.model(name, f"CREATE MATERIALIZED VIEW {name} ({columns}) AS SELECT * FROM t")
    reports = project.refresh()
    for name, (_, row, warns) in lists.items():
        assert project.rows(f"SELECT * FROM {name}") == [row], name
        assert ("`item` holds the query's `shop`" in str(reports[name].get("warnings"))) == warns, name


def test_names_match_in_any_letter_case_beyond_ascii(project):
    project.rows("CREATE TABLE t (`οδος` INT, `ärmel` STRUCT<`длина`: INT>)")
    project.rows("INSERT INTO t BY NAME SELECT named_struct('ДЛИНА', 2) AS `ÄRMEL`, 1 AS `ΟΔΟΣ`")
    assert project.rows("SELECT `ΟΔΟΣ`, `Ärmel`.`Длина` FROM t") == [[1, 2]]


def test_a_streaming_table_warns_only_where_its_list_goes_by_position(project):
    project.rows("CREATE TABLE t AS SELECT 1 AS shop, 2 AS item, 3 AS n")
    for name in ("n", "total"):
        project.model(name, f"CREATE STREAMING TABLE {name} (item, shop, {name}) AS SELECT * FROM STREAM(t)")
    reports = project.refresh()
    assert project.rows("SELECT * FROM n") == [[2, 1, 3]] and not reports["n"].get("warnings")
    assert "`item` holds the query's `shop`" in reports["total"]["warnings"][0]
