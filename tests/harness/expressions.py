"""Random scalar expressions, aggregates and window calls. Every result is exact, so that rows compare equal."""

import random
import re
from dataclasses import dataclass

INT, TEXT, MONEY, DATE, BOOL, FLOAT, ARRAY = "int", "text", "money", "date", "bool", "float", "array"
# The kinds of extremes.py. No arithmetic is done on them, since it would overflow.
WIDE, LONG, HUGE, STAMP, REAL, LIST, PAIR, MAP = "wide", "long", "huge", "stamp", "real", "list", "pair", "map"
ORDERED = [INT, INT, INT, TEXT, MONEY, DATE, FLOAT, WIDE, WIDE, LONG, LONG, HUGE, STAMP, REAL, LIST, PAIR]


@dataclass(frozen=True)
class Value:
    sql: str
    kind: str


def spelt(spark: str, duckdb: str) -> str:
    """A fragment that the two engines spell differently. `for_spark` and `for_duckdb` pick one."""
    return f"«{for_spark(spark)}¦{for_duckdb(duckdb)}»"


def for_spark(sql: str) -> str:
    return re.sub("«(.*?)¦.*?»", r"\1", sql)


def for_duckdb(sql: str) -> str:
    return re.sub("«.*?¦(.*?)»", r"\1", sql)


def casts(data_type: str, texts: str) -> list[str]:
    return [f"CAST('{text}' AS {data_type})" for text in texts.split(", ")]


TODAY = spelt("current_date", "getvariable('today')")
# Statistics keep the first 16, 32 or 64 bytes or characters of a string, and round the greatest one up.
LONG_TEXTS = [
    "",
    "a",
    "z" * 64,
    "z" * 70,
    "z" * 70 + "a",
    "z" * 63 + "é",
    "é" * 40,
    "語" * 33,
    "\U0010ffff" * 35,
    "\uffff",
]
EXTREMES = {
    WIDE: casts("BIGINT", f"{-(2**63)}, {1 - 2**63}, {-(2**31)}, -1, 0, 7, {2**31 - 1}, {2**53 + 1}, {2**63 - 1}"),
    LONG: [f"'{text}'" for text in LONG_TEXTS],
    HUGE: casts(
        "DECIMAL(38,6)", "-{0}.999999, -0.000001, 0, 18446744073709.551616, {0}.999998, {0}.999999".format("9" * 32)
    ),
    STAMP: casts(
        spelt("TIMESTAMP", "TIMESTAMPTZ"),
        "0001-01-01 00:00:00, 1969-12-31 23:59:59.999999, 1970-01-01 00:00:00, 2024-01-01 00:00:00.000100, "
        "2024-01-01 00:00:00.000900, 2262-04-12 00:00:00, 9999-12-31 23:59:59.999999",
    ),
    REAL: casts("DOUBLE", "-Infinity, -1.7976931348623157e308, -0.0, 0.0, 1.5, Infinity, NaN"),
    LIST: [spelt("array(1)", "[1]"), spelt("array(1, NULL)", "[1, -1]")],
    PAIR: [spelt("named_struct('x', 1, 'y', 'p')", "{x: 1, y: 'p'}")],
    MAP: [spelt("map('b', 2, 'a', 1)", "[{key: 'a', value: 1}, {key: 'b', value: 2}]")],
}
LITERALS = {
    INT: ["0", "1", "2", "3"],
    TEXT: ["'p'", "'q'"],
    MONEY: ["0.50", "2.00"],
    DATE: ["DATE '2024-01-01'"],
    BOOL: ["true", "false"],
    FLOAT: ["1e0", "25e-2"],
    **EXTREMES,
}


def orderable(value: Value, in_oracle: str = "") -> str:
    """The value as a sort key. Spark sorts no maps, and the oracle holds their sorted entries in their place."""
    plain = in_oracle or value.sql
    return spelt(f"sort_array(map_entries({value.sql}))", plain) if value.kind == MAP else plain


def guarded_division(x: str, y: str) -> str:
    """A condition that fails if its second half ever sees a row that the first removes."""
    return f"({x} <> {y} AND 12 % {spelt(f'({x} - {y})', f'nullif({x} - {y}, 0)')} = 0)"


def rounded(sql: str) -> str:
    """An inexact number as an integer. The odd offset keeps round results clear of a boundary."""
    return f"CAST(floor({sql} * 100 + 4321e-4) AS BIGINT)"


class Expressions:
    """Expressions over the given columns."""

    def __init__(self, rng: random.Random, columns: list[Value]):
        self.rng = rng
        self.columns = columns

    def kind(self) -> str:
        """An ordered type that some column has."""
        return self.rng.choice([kind for kind in ORDERED if any(c.kind == kind for c in self.columns)] or [INT])

    def column(self, kind: str) -> str:
        return self.rng.choice([c.sql for c in self.columns if c.kind == kind] or LITERALS[kind])

    def value(self, kind: str) -> str:
        if self.rng.random() < 0.7:
            return self.column(kind)
        x, y, literal = self.column(kind), self.column(kind), self.rng.choice(LITERALS[kind])
        forms = [f"coalesce({x}, {literal})", f"CASE WHEN {self.test()} THEN {x} ELSE {y} END"]
        forms += [f"nullif({x}, {y})"] * (kind != MAP)
        forms += {
            INT: [f"({x} + {y})", f"({x} % 3)", f"({x} * 2 - 1)", f"abs({x})", f"length({self.column(TEXT)})", literal],
            TEXT: [f"upper({x})", f"({x} || {y})", f"substring({x}, 1, 1)"],
            MONEY: [f"({x} - {y})"],
            BOOL: [f"({self.test()})"],
            FLOAT: [f"({x} + {y})"],
            LONG: [f"({x} || {y})", f"substring({x}, 1, 33)"],
            REAL: [f"(- {x})"],
        }.get(kind, [])
        return self.rng.choice(forms + self.parts() * (kind == INT))

    def parts(self) -> list[str]:
        """Integers from within the nested columns."""
        fields = [spelt(f"{c.sql}.x", f"nullif({c.sql}.x, -1)") for c in self.columns if c.kind == PAIR]
        return fields + [f"{spelt('size', 'len')}({c.sql})" for c in self.columns if c.kind in (LIST, MAP)]

    def test(self) -> str:
        if self.rng.random() < 0.08:
            return f"{self.column(DATE)} {self.rng.choice(['<', '>=', '='])} {TODAY} - {self.rng.choice('01')}"
        if self.rng.random() < 0.08:
            return guarded_division(self.column(INT), self.column(INT))
        kind = self.kind()
        x, other = self.column(kind), self.rng.choice([self.column(kind), *LITERALS[kind]])
        if kind in EXTREMES and self.rng.random() < 0.2:
            return f"{x} IN ({', '.join(self.rng.choices(LITERALS[kind], k=self.rng.choice([2, 4])))})"
        return self.rng.choice(
            [
                f"{x} {self.rng.choice(['<', '<=', '>', '>=', '<>'])} {other}",
                f"{x} {self.rng.choice(['>=', '<>', '=', 'IS DISTINCT FROM'])} {other}",
                f"{x} IS {self.rng.choice(['NOT ', 'NOT ', ''])}NULL",
                f"{self.column(INT)} {self.rng.choice(['IN (1, 2)', 'NOT IN (0, 5)', 'BETWEEN 1 AND 3'])}",
            ]
        )

    def condition(self) -> str:
        x, y = self.test(), self.test()
        return self.rng.choice([x, x, x, f"({x}) AND ({y})", f"(({x}) OR ({y}))", f"NOT ({x})"])

    def link(self, other: "Expressions") -> str:
        """A condition between these columns and the others: mostly an equality, often with more."""
        shared = [kind for kind in ORDERED if all(any(c.kind == kind for c in e.columns) for e in (self, other))]

        def compare(*operators: str) -> str:
            kind = self.rng.choice(shared or [INT])
            left = self.value(kind) if self.rng.random() < 0.3 else self.column(kind)
            return f"({left} {self.rng.choice(operators)} {other.column(kind)})"

        equal, unequal = compare("=", "=", "=", "IS NOT DISTINCT FROM"), compare("<", ">=", "<>")
        divides = guarded_division(self.column(INT), other.column(INT))
        extra = self.rng.choice([compare("="), unequal, divides, f"({self.test()})", f"({other.test()})"])
        return self.rng.choices([equal, f"{equal} AND {extra}", unequal, f"({equal} OR {extra})"], [5, 4, 1, 1])[0]

    def aggregate(self, kind: str, over: str = "") -> str:
        """An aggregate call of this type. With `over`, a window call."""
        x, y, anything = self.value(kind), self.value(INT), self.column(self.kind())
        over = over or (f" FILTER (WHERE {self.test()})" if self.rng.random() < 0.15 else "")
        distinct = "DISTINCT " if self.rng.random() < 0.2 and "OVER" not in over else ""
        forms = [f"min({x}){over}", f"max({x}){over}"]
        if kind == MAP:
            forms = [spelt(f"{f}_by({x}, {orderable(Value(x, MAP))})", f"{f}({x})") + over for f in ("min", "max")]
        if kind in (INT, MONEY, FLOAT):
            forms += [f"sum({distinct}{x}){over}"] * 3
        if kind == BOOL:
            forms = [f"bool_or({x}){over}", f"bool_and({x}){over}"]
        if kind == INT:
            statistic = self.rng.choice(["avg", "avg", "median", "stddev_samp", "var_pop"])
            forms += [f"count(*){over}", f"count({distinct}{anything}){over}"] * 2
            forms += [rounded(f"{statistic}(CAST({x} AS DOUBLE)){over}")] * 2
        if kind == INT and not over:
            collected = spelt(f"size(collect_set({anything}))", f"count(DISTINCT {anything})")
            percentile = spelt(f"percentile({x}, 0.25)", f"quantile_cont(CAST({x} AS DOUBLE), 0.25)")
            distinct_values = spelt(f"approx_count_distinct({x})", f"count(DISTINCT {x})")
            forms += [distinct_values, spelt(f"percentile_approx({x}, 0.5)", f"quantile_disc({x}, 0.5)")]
            forms += [collected, rounded(percentile), f"max_by({y} + 1, {y})", f"bit_or({x})"]
        return self.rng.choice(forms)

    def sort_keys(self, values: list[str]) -> str:
        orders = ["", "", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
        return ", ".join(value + self.rng.choice(orders) for value in values)


class Windows:
    """Calls over one window. Those that see the order of tied rows sort by every column, so only equal rows tie."""

    def __init__(self, scope: Expressions):
        self.scope, self.rng = scope, scope.rng
        shuffled = self.rng.sample(scope.columns, len(scope.columns))
        keys = [column.sql for column in shuffled[: self.rng.choice([0, 1, 1, 1, 2])]]
        columns = [orderable(column) for column in shuffled]
        self.partition = f"PARTITION BY {', '.join(keys)} " if keys else ""
        self.total = f"{self.partition}ORDER BY {scope.sort_keys(columns[::-1])}"
        self.partial = f"{self.partition}ORDER BY {scope.sort_keys(columns[-1:])}"

    def rank(self) -> str:
        ranks = [f"row_number() OVER ({self.total})"] * 2
        return self.rng.choice([*ranks, f"rank() OVER ({self.partial})", f"dense_rank() OVER ({self.partial})"])

    def call(self, kind: str) -> str:
        x, numbers = self.scope.column(kind), [c.sql for c in self.scope.columns if c.kind == INT]
        start = self.rng.choice(["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW"])
        end = self.rng.choice(["CURRENT ROW", "1 FOLLOWING", "UNBOUNDED FOLLOWING"])
        by_rows = f"{self.total} ROWS BETWEEN {start} AND {end}"
        windows = [self.partition, self.partial, by_rows]
        if numbers:
            key = self.scope.sort_keys([self.rng.choice(numbers)])
            windows.append(f"{self.partition}ORDER BY {key} RANGE BETWEEN {start} AND {end}")
        pick = self.rng.choice(["first_value", "last_value"])
        forms = [self.scope.aggregate(kind, f" OVER ({self.rng.choice(windows)})")] * 4
        forms += [
            f"{self.rng.choice(['lag', 'lead'])}({x}{self.rng.choice(['', ', 2', f', 1, {x}'])}) OVER ({self.total})",
            f"{pick}({x}) OVER ({by_rows})",
            self.rng.choice([spelt(f"{pick}({x}) IGNORE NULLS", f"{pick}({x} IGNORE NULLS)"), f"nth_value({x}, 2)"])
            + f" OVER ({by_rows})",
        ]
        if kind == INT:
            share = rounded(f"{self.rng.choice(['percent_rank', 'cume_dist'])}() OVER ({self.partial})")
            forms += [self.rank(), self.rank(), f"ntile(3) OVER ({self.total})", share]
        return self.rng.choice(forms)
