"""Tables for random queries that make pruning work hard: tiny pages, row groups and files, full of extreme values.

DuckDB sorts a NULL within a struct or a list last, and Spark first. So the oracle reads a copy of each table in which
such a NULL is a value below all others, and a map is the sorted list of its entries.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from datetime import datetime

from deltalake import ColumnProperties, WriterProperties

from .churn import TABLES, Tables, set_clock
from .expressions import DATE, EXTREMES, HUGE, INT, LIST, LONG, MAP, PAIR, REAL, STAMP, WIDE, for_duckdb, spelt
from .generate import Vocabulary
from .rows import Bag
from .warehouse import Warehouse

# Name, type in DuckDB, and values. The last four are nested.
COLUMNS = [
    ("k", "INT", [str(number) for number in range(8)]),
    ("i", "INT", ["-2147483648", "-1", "0", "1", "7", "2147483646", "2147483647"]),
    ("w", "BIGINT", EXTREMES[WIDE]),
    ("t", "STRING", EXTREMES[LONG]),
    ("g", "DECIMAL(38,6)", EXTREMES[HUGE]),
    ("d", "DATE", ["'0001-01-01'", "'1582-10-10'", "'1969-12-31'", "'2023-12-31'", "'2024-01-01'", "'9999-12-31'"]),
    ("e", "TIMESTAMPTZ", EXTREMES[STAMP]),
    ("r", "DOUBLE", [*EXTREMES[REAL], "CAST('-NaN' AS DOUBLE)"]),
    ("xs", "INT[]", ["[]", "[1]", "[2, 2]", "[3, NULL, 0]"]),
    ("ys", "INT[]", ["[]", "[NULL]", "[1]", "[1, NULL]", "[1, 0]", "[1, 2]", "[NULL, 2]"]),
    ("p", "STRUCT(x INT, y STRING)", [f"{{x: {x}, y: {y}}}" for x in ("1", "2", "NULL") for y in ("'p'", "NULL")]),
    (
        "tags",
        "MAP(STRING, INT)",
        ["MAP {}", "MAP {'a': 1}", "MAP {'a': NULL}", "MAP {'a': 1, 'b': 2}", "MAP {'b': 2, 'a': 1}", "MAP {'b': 1}"],
    ),
]
FLAT_KINDS = {"i": WIDE, "w": WIDE, "t": LONG, "g": HUGE, "d": DATE, "e": STAMP, "r": REAL}
NESTED_KINDS = {"ys": LIST, "p": PAIR, "tags": MAP}
FOR_THE_ORACLE = """SELECT * REPLACE (
    list_transform(ys, lambda y: coalesce(y, -1)) AS ys,
    CASE WHEN p IS NOT NULL THEN {x: coalesce(p.x, -1), y: coalesce(p.y, '')} END AS p,
    list_sort(list_transform(map_entries(tags), lambda v: {key: v.key, value: coalesce(v.value, -1)})) AS tags)"""


def vocabulary(seed: int) -> Vocabulary:
    """Each batch of queries reads just a few of the columns, so that the sides of a join have kinds in common."""
    rng = random.Random(seed)
    nested = list(NESTED_KINDS.items())[seed % len(NESTED_KINDS)]
    columns = dict([("k", INT), *rng.sample(list(FLAT_KINDS.items()), 3), nested])
    tables = [spelt(table, f"ordered_{table}") for table in TABLES]
    return Vocabulary(tables, columns, results=list(columns.values()), filtered=0.3, most_joins=3)


def _tiny_pages(rng: random.Random) -> WriterProperties:
    page_rows = rng.choice([1, 2, 2, 3])
    return WriterProperties(
        data_page_row_count_limit=page_rows,
        write_batch_size=page_rows,
        max_row_group_size=rng.choice([4, 7, 12]),
        statistics_truncate_length=rng.choice([None, None, 3, 16]),
        default_column_properties=ColumnProperties(dictionary_enabled=rng.random() < 0.5, statistics_enabled="PAGE"),
        writer_version=rng.choice(["PARQUET_1_0", "PARQUET_2_0"]),
    )


def _value(rng: random.Random, data_type: str, values: list[str]) -> str:
    return f"CAST({'NULL' if rng.random() < 0.15 else for_duckdb(rng.choice(values))} AS {data_type})"


def _insert(rng: random.Random, warehouse: Warehouse, table: str, count: int) -> None:
    """As one file, sorted by some column, so that its pages and row groups have narrow bounds."""
    rows = [", ".join(_value(rng, data_type, values) for _, data_type, values in COLUMNS) for _ in range(count)]
    listed = ", ".join(f"({row})" for row in rows + rng.sample(rows, rng.randint(0, 1)))
    warehouse.insert(table, f"FROM (VALUES {listed}) ORDER BY {rng.randint(1, 1 + len(FLAT_KINDS))}")


def _change(rng: random.Random, warehouse: Warehouse, table: str) -> None:
    some_rows = rng.choice([f"k = {rng.randrange(8)}", f"k > {rng.randint(4, 6)}", "k IS NULL", "i < 0", "w IS NULL"])
    action = rng.choices(["insert", "update", "delete"], [4, 3, 3])[0]
    if action == "insert":
        _insert(rng, warehouse, table, rng.randint(1, 6))
    elif action == "update":
        name, _, values = rng.choice(COLUMNS[:4])
        warehouse.update(table, f"{name} = {rng.choice([*values, 'NULL'])} WHERE {some_rows}")
    else:
        warehouse.delete(table, some_rows)


def _states(seed: int, warehouse: Warehouse, count: int) -> Iterator[tuple[int, datetime]]:
    rng = random.Random(seed)
    warehouse.writer = _tiny_pages(rng)
    for table in TABLES:
        definition = ", ".join(f"{name} {data_type}" for name, data_type, _ in COLUMNS)
        warehouse.create(table, definition, rng.choice([None] * 8 + [["d"], ["w"]]), feed=rng.random() < 0.3)
        for rows in (14, 7, rng.randint(1, 4)):
            _insert(rng, warehouse, table, rows)
    for state in range(count):
        for table in rng.sample(TABLES, rng.choice([1, 2, 3, 3]) if state > 0 else 0):
            for _ in range(rng.randint(1, 2)):
                _change(rng, warehouse, table)
        for table in TABLES:
            warehouse.db.execute(f"CREATE OR REPLACE TABLE ordered_{table} AS {FOR_THE_ORACLE} FROM {table}")
        yield state, set_clock(rng, warehouse)


def _nested_as_in_the_oracle(value: Hashable) -> Hashable:
    if not isinstance(value, tuple):
        return value
    parts = [None if part in (-1, "") else _nested_as_in_the_oracle(part) for part in value]
    is_map = all(isinstance(part, tuple) for part in parts)
    return tuple(sorted(parts, key=str) if is_map else parts)


def _alike(rows: Bag) -> Bag:
    return Counter(tuple(map(_nested_as_in_the_oracle, row)) for row in rows.elements())


EXTREME_TABLES = Tables(_states, _alike)
