"""Queries in Trino's, Hive's and Spark's SQL, against what real Trino and real Spark answered.

`tests/spark/run translations --record` asks those engines again.
"""

import json

import pytest

from harness import dialects
from harness.dialects import Answer, DuckDb, Embedded, Query, Refused, Translator

QUERIES = dialects.queries()
ANSWERED = [query for query in QUERIES if not query.refused]
TARGETS = ("spark", "trino", "duckdb")
SCHEMA = "CREATE TABLE test.foo (a VARCHAR, b ARRAY(INTEGER))"


def each(queries):
    return pytest.mark.parametrize("query", queries, ids=lambda query: query.key)


@pytest.fixture(scope="module")
def tables():
    return dialects.tables()


@pytest.fixture(scope="module")
def answers():
    return dialects.recorded()


@pytest.fixture(scope="module")
def translator(tmp_path_factory, tables):
    return Translator(tmp_path_factory.mktemp("schemas"), tables)


@pytest.fixture(scope="module")
def duckdb(tables):
    return DuckDb(tables)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory, tables):
    return Embedded(tmp_path_factory.mktemp("project"), tables)


def test_the_recording_answers_just_these_queries(answers):
    assert set(answers) == {query.key for query in ANSWERED}


@each(ANSWERED)
def test_the_embedded_engine_gives_the_dialects_answer(query, embedded, answers):
    assert embedded.run(query).difference(answers[query.key], query.is_sorted) is None, query.sql


@each([query for query in ANSWERED if "duckdb" not in query.not_for])
def test_a_translation_gives_it_on_duckdb(query, translator, duckdb, answers):
    answer = duckdb.run(translator.translate(query, "duckdb"))
    assert answer.difference(answers[query.key], query.is_sorted) is None, query.sql


@each([query for query in QUERIES if query.not_for])
def test_a_target_that_cannot_say_it_refuses(query, translator):
    for target in query.not_for:
        with pytest.raises(Refused, match=f"has no faithful translation to {target}"):
            translator.translate(query, target)


@each([query for query in QUERIES if query.refused])
def test_what_would_change_its_meaning_is_refused_by_name(query, translator):
    for target in TARGETS:
        with pytest.raises(Refused) as refusal:
            translator.translate(query, target)
        assert query.refused in str(refusal.value)


def test_a_model_in_trinos_sql_is_maintained(project):
    project.write("atoll.toml", 'dialect = "trino"')
    project.warehouse.create("t", "k INT, a INT[]")
    project.warehouse.insert("t", "(1, [7, NULL]), (2, [])")
    project.model(
        "m",
        "SELECT k, sum(n) / 2 AS half, array_agg(n ORDER BY place DESC) AS backwards "
        "FROM t CROSS JOIN UNNEST(a) WITH ORDINALITY AS u(n, place) GROUP BY k",
    )
    project.output("refresh")
    project.warehouse.insert("t", "(3, [1, 4])")
    project.output("refresh", "--strategy", "incremental")
    rows = sorted(tuple(row.values()) for row in project.warehouse.read("m").to_pylist())
    assert rows == [(1, 3, [None, 7]), (3, 2, [4, 1])]


def test_hives_limit_takes_an_offset(project):
    project.write("atoll.toml", 'dialect = "hive"')
    result = json.loads(project.output("sql", "--json", "SELECT id FROM range(9) ORDER BY id DESC LIMIT 1, 2"))
    assert result["rows"] == [[7], [6]]


@pytest.mark.parametrize(
    ("left", "right", "rows"),
    [
        ("named_struct('a', 1, 'b', 2)", "named_struct('B', 4, 'a', 3)", [[1, 2], [3, 4]]),
        ("named_struct('a', 1, 'old', 'x')", "named_struct('new', 'y', 'a', 2L, 'newer', 0)", [[1], [2]]),
        ("named_struct('a', 1, 'b', 2)", "named_struct('c', 3, 'd', 4)", [[1, 2], [3, 4]]),
        ("named_struct('zip', 1)", "(SELECT home FROM emp WHERE id = 3)", [[1], None]),
        ("array(named_struct('years', 0))", "(SELECT jobs FROM emp WHERE id = 5)", [[[0]], [[1], None]]),
        (
            "named_struct('all', array(array(named_struct('a', 1, 'b', 2))))",
            "named_struct('n', 0, 'all', array(array(named_struct('b', 4, 'a', 3))))",
            [[[[[1, 2]]]], [[[[3, 4]]]]],
        ),
    ],
)
def test_hives_union_keeps_the_struct_fields_that_both_sides_name(left, right, rows, embedded, translator, duckdb):
    query = Query("a union", "hive", f"SELECT {left} AS x UNION ALL SELECT {right}")
    expected = Answer(["x"], [[row] for row in rows])
    assert embedded.run(query).difference(expected, is_sorted=False) is None
    assert duckdb.run(translator.translate(query, "duckdb")).difference(expected, is_sorted=False) is None


def test_hives_union_matches_the_structs_in_a_map(embedded):
    sides = ("named_struct('a', 1, 'b', 2)", "named_struct('b', 4, 'c', 5, 'a', 3)")
    query = Query("a union", "hive", " UNION ALL ".join(f"SELECT map('k', {side}) AS m" for side in sides))
    assert sorted(embedded.run(query).rows) == [[[["k", [1, 2]]]], [[["k", [3, 4]]]]]


def test_translate_takes_an_argument_or_standard_input(project):
    project.write("schema.sql", SCHEMA)
    sql, flags = "SELECT b[1] AS x FROM test.foo", ["--dialect", "trino", "--to", "spark", "--schema", "schema.sql"]
    expected = "SELECT foo.b[0] AS x\nFROM test.foo AS foo\n"
    assert project.output("translate", sql, *flags) == expected
    assert project.output("translate", "-", *flags, stdin=sql) == expected
    assert json.loads(project.output("translate", sql, *flags, "--json")) == {"sql": expected.strip()}


def test_translate_falls_back_on_the_projects_tables_and_dialect(project):
    project.write("atoll.toml", 'dialect = "trino"')
    project.warehouse.create("t", "n INT")
    project.warehouse.insert("t", "(7)")
    sql = project.output("translate", "SELECT n / 2 AS half FROM t", "--to", "duckdb")
    assert project.warehouse.query(sql).to_pylist() == [{"half": 3}]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["SELECT 1", "--to", "oracle"], 2, "unknown dialect `oracle`"),
        (["SELECT 1", "--schema", "missing.sql"], 2, "missing.sql"),
        (["SELECT nope FROM test.foo", "--schema", "schema.sql"], 1, "no column `nope`"),
        (["SELECT a FROM test.foo WHERE", "--schema", "schema.sql"], 1, "1:29"),
        (["SELECT instr(a, 'x') FROM test.foo", "--schema", "schema.sql"], 1, "unknown function `instr`"),
        (["SELECT * FROM UNNEST(1)"], 1, "`UNNEST` takes arrays and maps"),
    ],
)
def test_translate_says_what_is_wrong(project, arguments, status, words):
    project.write("schema.sql", SCHEMA)
    done = project.run("translate", "--dialect", "trino", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    "call",
    [
        "sequence(1, 2000000000)",
        "sequence(TIMESTAMP '2000-01-01', TIMESTAMP '2030-01-01', INTERVAL 1 SECOND)",
        "array_repeat(1, 2000000000)",
        "array_repeat(array_repeat(1, 10000), 10000)",
        "repeat('ab', 1000000000)",
        "space(2000000000)",
        "lpad('a', 2000000000, 'b')",
        "rpad('a', 2000000000)",
        "space(100000000 + int(id)) FROM range(100)",
    ],
)
def test_a_huge_count_is_an_error(project, call):
    done = project.run("sql", f"SELECT {call}")
    assert done.returncode == 1
    assert "size limit" in done.stderr
