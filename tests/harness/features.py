"""Random uses of what DuckDB spells quite differently, or lacks. Each reads a table and gives a relation."""

from collections.abc import Callable

from .expressions import INT, TEXT, Expressions, spelt

# A query, and the kinds of its columns c0, c1, ...
Derived = tuple[str, list[str]]
Feature = Callable[[str, Expressions], Derived]


def pipes(table: str, scope: Expressions) -> Derived:
    test, key, number = scope.condition(), scope.value(TEXT), scope.value(INT)
    spark = (
        f"FROM {table} |> WHERE {test} |> EXTEND {key} AS word, {number} AS size |> SET size = size + 1 "
        "|> AGGREGATE sum(size) AS c1 GROUP BY word AS c0"
    )
    return spelt(spark, f"SELECT {key} AS c0, sum({number} + 1) AS c1 FROM {table} WHERE {test} GROUP BY 1"), [
        TEXT,
        INT,
    ]


def collation(table: str, scope: Expressions) -> Derived:
    text = scope.column(TEXT)
    words = f"SELECT CASE WHEN {scope.test()} THEN upper({text}) ELSE {text} END AS w FROM {table}"
    spark = (
        "SELECT lower(w) COLLATE UTF8_BINARY AS c0, count(*) AS c1 "
        f"FROM (SELECT w COLLATE UTF8_LCASE AS w FROM ({words})) GROUP BY w"
    )
    return spelt(spark, f"SELECT lower(w) AS c0, count(*) AS c1 FROM ({words}) GROUP BY 1"), [TEXT, INT]


def sessions(table: str, scope: Expressions) -> Derived:
    events, gap = f"SELECT {scope.value(TEXT)} AS w, {scope.column(INT)} AS x FROM {table}", scope.rng.choice([1, 2])
    spark = (
        "SELECT w AS c0, unix_seconds(session_window.start) AS c1, unix_seconds(session_window.end) AS c2, "
        f"count(*) AS c3 FROM ({events}) GROUP BY w, session_window(timestamp_seconds(x), '{gap} seconds')"
    )
    in_time = "OVER (PARTITION BY w ORDER BY x)"
    opened = f"SELECT *, coalesce(x > lag(x) {in_time} + {gap}, true)::INT AS opens FROM ({events}) WHERE x IS NOT NULL"
    duckdb = (
        f"SELECT w AS c0, min(x) AS c1, max(x) + {gap} AS c2, count(*) AS c3 "
        f"FROM (SELECT *, sum(opens) {in_time} AS run FROM ({opened})) GROUP BY w, run"
    )
    return spelt(spark, duckdb), [TEXT, INT, INT, INT]


def paths(table: str, scope: Expressions) -> Derived:
    """Values go into JSON text or a VARIANT, which is stored by a window, and come out by their paths."""
    text, number = scope.value(TEXT), scope.value(INT)
    packed = f"{scope.rng.choice(['to_json', 'to_variant_object'])}(named_struct('w', {text}, 'xs', array({number})))"
    counted = f"SELECT {packed} AS v, count(*) OVER (PARTITION BY {text}) AS c2 FROM {table}"
    spark = f"SELECT v:w::STRING AS c0, v:xs[0]::BIGINT AS c1, c2 FROM ({counted})"
    duckdb = f"SELECT {text} AS c0, {number} AS c1, count(*) OVER (PARTITION BY {text}) AS c2 FROM {table}"
    return spelt(spark, duckdb), [TEXT, INT, INT]


def recursion(table: str, scope: Expressions) -> Derived:
    """Walks of up to three steps, in a graph that has cycles and parallel edges."""
    ends = f"CAST({scope.column(INT)} AS BIGINT) AS x, CAST({scope.value(INT)} AS BIGINT) AS y"
    edges = f"(SELECT DISTINCT {ends} FROM {table})"
    walks = (
        f"SELECT y, 1 FROM {edges} WHERE x <= 1 UNION ALL "
        f"SELECT e.y, steps + 1 FROM walks JOIN {edges} e ON e.x = node WHERE steps < 3"
    )
    totals = "SELECT node AS c0, max(steps) AS c1, count(*) AS c2 FROM walks GROUP BY node"
    return f"WITH RECURSIVE walks(node, steps) AS ({walks}) {totals}", [INT, INT, INT]


# The first have delta queries in SQL, for Spark and for DuckDB.
PORTABLE_FEATURES: tuple[Feature, ...] = (pipes, collation, sessions)
EVERY_FEATURE = (*PORTABLE_FEATURES, paths, recursion)
