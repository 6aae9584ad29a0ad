"""Checks many queries at once, over three small tables that change at random.

The values come from a few each, NULL among them, so that rows repeat, match and tie. A table is sometimes emptied.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from .callers import Caller
from .cases import read_cases
from .project import Project
from .rows import Bag, bag, difference
from .service import Service
from .warehouse import Warehouse

TABLES = ["a", "b", "c"]
# Name, type in DuckDB, and values.
COLUMNS = [
    ("k", "INT", ["0", "1", "2", "3"]),
    ("n", "BIGINT", ["-2", "0", "1", "2", "3", "5", "8"]),
    ("s", "STRING", ["'p'", "'q'", "'Pq'", "''"]),
    ("m", "DECIMAL(6,2)", ["-1.25", "0.00", "0.50", "2.00", "10.75"]),
    ("d", "DATE", ["'2023-12-31'", "'2024-01-01'", "'2024-02-29'"]),
    ("f", "DOUBLE", ["-0.5", "0.25", "1.0", "6.5"]),
    ("xs", "INT[]", ["[]", "[1]", "[2, 2]", "[3, NULL, 0]"]),
]
DEFINITION = ", ".join(f"{name} {kind}" for name, kind, _ in COLUMNS)
SCHEMA = "".join(f"CREATE TABLE {table} ({DEFINITION.replace('INT[]', 'ARRAY<INT>')});" for table in TABLES)
# The verbs of fixtures/queries, apart from `embedded`.
ON_BOTH_ENGINES = ("appendable", "query", "refreshed")


@dataclass(frozen=True)
class Query:
    name: str
    spark: str
    duckdb: str


def queries_in(path: Path, *verbs: str) -> list[Query]:
    """Those of a file in fixtures/queries that are written with one of these verbs."""
    found = []
    for case in read_cases(path):
        query, oracle = case.steps[0], case.step("oracle")
        assert query.verb in (*ON_BOTH_ENGINES, "embedded"), case
        if query.verb in verbs:
            found.append(Query("q_" + re.sub(r"\W+", "_", case.title.lower()), query.text, (oracle or query).text))
    return found


def _row(rng: random.Random) -> str:
    return "(" + ", ".join("NULL" if rng.random() < 0.15 else rng.choice(values) for _, _, values in COLUMNS) + ")"


def _insert(rng: random.Random, warehouse: Warehouse, table: str, count: int) -> None:
    rows = [_row(rng) for _ in range(count)]
    warehouse.insert(table, ", ".join(rows + rng.sample(rows, rng.randint(0, 1))))


def _change(rng: random.Random, warehouse: Warehouse, table: str) -> None:
    some_rows = rng.choice([f"k = {rng.randrange(4)}", f"n = {rng.randrange(4)}", "k IS NULL", "s = 'p'", "n > 4"])
    size = warehouse.query(f"FROM {table}").num_rows
    action = rng.choices(["insert", "update", "delete", "empty"], [2 * max(13 - size, 1), 6, 1 + size // 2, 0.7])[0]
    if action == "insert":
        _insert(rng, warehouse, table, rng.randint(1, 4 if size else 8))
    elif action == "update":
        name, _, values = rng.choice(COLUMNS[:4])
        warehouse.update(table, f"{name} = {rng.choice([*values, 'NULL'])} WHERE {some_rows}")
    else:
        warehouse.delete(table, some_rows if action == "delete" else "")


def set_clock(rng: random.Random, warehouse: Warehouse) -> datetime:
    day = rng.choice(["2023-12-31", "2024-01-01", "2024-01-01", "2024-01-02", "2024-03-01"])
    warehouse.db.execute(f"SET VARIABLE today = DATE '{day}'")
    return datetime.fromisoformat(f"{day}T12:00:00Z")


def states(seed: int, warehouse: Warehouse, count: int, only_inserts: bool = False) -> Iterator[tuple[int, datetime]]:
    """Takes the tables through `count` states, and yields the number and the time of each."""
    rng = random.Random(seed)
    for table in TABLES:
        warehouse.create(table, DEFINITION, feed=rng.random() < 0.3)
        if rng.random() < 0.95:
            _insert(rng, warehouse, table, rng.randint(6, 10))
    yield 0, set_clock(rng, warehouse)
    for state in range(1, count):
        # A change that only inserts takes other paths through the rules.
        appends = only_inserts or rng.random() < 0.2
        for table in rng.sample(TABLES, rng.choice([1, 2, 3, 3])):
            for _ in range(rng.randint(1, 2)):
                if appends:
                    _insert(rng, warehouse, table, rng.randint(1, 2))
                else:
                    _change(rng, warehouse, table)
        yield state, set_clock(rng, warehouse)


@dataclass(frozen=True)
class Tables:
    """How the tables are made and changed, as by `states`, and the form in which results over them are compared."""

    states: Callable[[int, Warehouse, int], Iterator[tuple[int, datetime]]]
    alike: Callable[[Bag], Bag]


SMALL_TABLES = Tables(states, lambda rows: rows)


def _recompute(warehouse: Warehouse, query: Query) -> Bag:
    """The result is kept in DuckDB under the query's name, for the queries that read it."""
    warehouse.db.execute(f"CREATE OR REPLACE TABLE {query.name} AS {query.duckdb}")
    return bag(warehouse.query(f"FROM {query.name}"))


def _summary(problems: dict[Query, str], seed: int) -> str:
    shortest = sorted(problems, key=lambda query: len(query.spark))[:5]
    details = "".join(f"\n\n{query.name}: {problems[query]}\n{query.spark}" for query in shortest)
    return f"{len(problems)} queries are wrong under the changes of seed {seed}. The shortest:{details}"


def check_refreshes(
    project: Project, queries: list[Query], seed: int, rounds: int = 4, tables: Tables = SMALL_TABLES
) -> None:
    """After each round of changes, every model must refresh incrementally to what DuckDB computes."""
    problems: dict[Query, str] = {}
    for query in queries:
        project.model(query.name, query.spark)
    for state, now in tables.states(seed, project.warehouse, 1 + rounds):
        reports = project.refresh("--strategy", "incremental", "--now", now.isoformat(), "--threads", str(1 + seed % 3))
        for query in queries:
            report, expected = reports[query.name], _recompute(project.warehouse, query)
            if report["status"] in ("failed", "skipped") or (state > 0 and report["strategy"] == "full"):
                problems.setdefault(query, f"in state {state}, {report}")
            elif differing := difference(tables.alike(bag(project.warehouse.read(query.name))), tables.alike(expected)):
                problems.setdefault(query, f"in state {state}, {differing}")
    assert not problems, _summary(problems, seed)


def _change_since(old: pa.Table, warehouse: Warehouse, table: str, weighted: bool) -> pa.Table:
    warehouse.db.register("old_rows", old)
    added, removed = f"FROM {table} EXCEPT ALL FROM old_rows", f"FROM old_rows EXCEPT ALL FROM {table}"
    # A caller need not net a change, so one row comes and goes as well.
    signed = f"""SELECT *, count(*) AS _weight FROM ({added}) GROUP BY ALL
        UNION ALL SELECT *, -1 FROM ({removed})
        UNION ALL SELECT 1, 4, 'p', 1, NULL, 1, [1], weight FROM (VALUES (2), (-2)) v(weight)"""
    return warehouse.query(signed if weighted else added)


def _applied(old: Bag, change: Bag, weighted: bool) -> Bag:
    result = Counter(old)
    for row, copies in change.items():
        weight = row[-1] if weighted else 1
        assert isinstance(weight, int), f"the weight is {weight!r}"
        result[row[:-1] if weighted else row] += copies * weight
    return result


def check_rewrites(
    service: Service, caller: Caller, warehouse: Warehouse, queries: list[Query], mode: str, seed: int
) -> None:
    """In each round, a query's old result and the rows of its delta query must add up to its new result."""
    weighted = mode == "weighted"
    problems: dict[Query, str] = {}
    rewritten: dict[Query, str] = {}
    for query in queries:
        status, answer = service.rewrite(query=query.spark, schema=SCHEMA, mode=mode, targetLanguage=caller.language)
        if status == 200:
            rewritten[query] = answer["incremental_maintenance_sql"]
        else:
            problems[query] = f"HTTP {status}: {answer}"
    old_tables: dict[str, pa.Table] = {}
    old_results: dict[Query, Bag] = {}
    then = datetime.fromisoformat("2024-01-01T00:00:00Z")
    for state, now in states(seed, warehouse, 1 + caller.rounds, only_inserts=not weighted):
        tables = {table: warehouse.query(f"FROM {table}") for table in TABLES}
        results = {query: _recompute(warehouse, query) for query in rewritten}
        for table, old in old_tables.items():
            caller.bind(table, old)
            caller.bind(f"{table}_delta", _change_since(old, warehouse, table, weighted))
        caller.bind("atoll_clock", pa.table({"now": [then]}))
        caller.bind("atoll_clock_delta", pa.table({"now": [then, now], "_weight": [-1, 1]}))
        for query, old_result in old_results.items():
            try:
                change = caller.run(rewritten[query])
                problem = difference(_applied(old_result, change, weighted), results[query])
            except Exception as error:
                problem = str(error)[:500]
            if problem:
                problems.setdefault(query, f"in state {state}, {problem}")
        old_tables, old_results, then = tables, results, now
    assert not problems, _summary(problems, seed)
