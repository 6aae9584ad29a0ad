"""Random queries over the tables of churn.py or extremes.py. Any operator may be the input of any other."""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from .churn import TABLES, Query
from .expressions import (
    ARRAY,
    BOOL,
    DATE,
    FLOAT,
    INT,
    MONEY,
    TEXT,
    Expressions,
    Value,
    Windows,
    for_duckdb,
    for_spark,
    orderable,
    spelt,
)
from .features import EVERY_FEATURE, PORTABLE_FEATURES, Feature

Relation = tuple[str, dict[str, str]]


@dataclass(frozen=True)
class Vocabulary:
    """What queries are made of. Every table also has an array `xs`, to explode."""

    tables: list[str]
    columns: dict[str, str]
    # The kinds of a result's columns, each as often as it should be drawn.
    results: list[str]
    # The share of SELECTs that get a condition of their own.
    filtered: float
    # Each join multiplies the rows, so a query with more is drawn again.
    most_joins: float = math.inf
    features: tuple[Feature, ...] = EVERY_FEATURE


PLAIN = Vocabulary(
    tables=TABLES,
    columns={"k": INT, "n": INT, "s": TEXT, "m": MONEY, "d": DATE, "f": FLOAT},
    results=[INT, INT, INT, TEXT, TEXT, MONEY, DATE, FLOAT, BOOL],
    filtered=0.2,
)
PORTABLE = replace(PLAIN, features=PORTABLE_FEATURES)


@dataclass(frozen=True)
class Place:
    """Where a query stands: how many operators may nest from here down, and what it can see."""

    depth: int
    relations: tuple[Relation, ...]
    # The columns of enclosing queries.
    outer: tuple[Value, ...] = ()

    def below(self) -> "Place":
        return replace(self, depth=self.depth - 1)


def random_queries(seed: int, count: int, chained: bool, vocabulary: Vocabulary = PLAIN) -> list[Query]:
    """Most are three operators deep. If `chained`, some read the results of earlier ones."""
    generator = Generator(random.Random(seed), vocabulary)
    queries: list[Query] = []
    models: list[Relation] = []
    joins: dict[str, int] = {}
    while len(queries) < count:
        name, depth, kinds = f"q{len(queries)}", generator.rng.choice([1, 2, 3, 3, 3]), generator.kinds()
        sql = generator.query(Place(depth, tuple(models[-1:])), kinds)
        joins[name] = count_joins(for_spark(sql), joins)
        if joins[name] > vocabulary.most_joins:
            continue
        queries.append(Query(name, for_spark(sql), for_duckdb(sql)))
        if chained and depth == 1:
            models.append((name, named(kinds)))
    return queries


def count_joins(sql: str, of_models: dict[str, int]) -> int:
    """At most how many joins multiply the query's rows, with those of the models that it reads. A CTE is read twice."""
    own = len(re.findall(r"(?<!SEMI )(?<!ANTI )JOIN|, LATERAL", sql))
    inherited = sum(of_models[model] for model in re.findall(r"\bq\d+\b", sql))
    return (own + inherited) << sql.count("WITH ")


def named(kinds: list[str]) -> dict[str, str]:
    return {f"c{index}": kind for index, kind in enumerate(kinds)}


def positions(kinds: list[str]) -> list[str]:
    """The items of a select list, as sort keys."""
    return [orderable(Value(f"c{index}", kind), str(index + 1)) for index, kind in enumerate(kinds)]


def select(values: list[str]) -> str:
    return "SELECT " + ", ".join(f"{value} AS c{index}" for index, value in enumerate(values))


class Generator:
    """Each operator's method returns a query whose columns c0, c1, ... have the given types."""

    def __init__(self, rng: random.Random, vocabulary: Vocabulary):
        self.rng = rng
        self.vocabulary = vocabulary
        self.aliases = 0

    def kinds(self) -> list[str]:
        return [INT, *self.rng.choices(self.vocabulary.results, k=self.rng.randint(1, 3))]

    def query(self, place: Place, kinds: list[str]) -> str:
        operators: dict[Callable[[Place, list[str]], str], int] = {
            self.plain: 1,
            self.join: 6,
            self.semi_join: 1,
            self.subquery: 5,
            self.lateral: 1,
            self.shared_cte: 1,
            self.aggregate: 4,
            self.grouping_sets: 1,
            self.window: 3,
            self.top_k: 1,
            self.set_operation: 3,
            self.explode: 1,
            self.feature: 3,
        }
        operator = self.rng.choices(list(operators), list(operators.values()))[0] if place.depth > 0 else self.plain
        return operator(place, kinds)

    def alias(self) -> str:
        self.aliases += 1
        return f"t{self.aliases}"

    def scope(self, *scopes: Expressions) -> Expressions:
        return Expressions(self.rng, [column for scope in scopes for column in scope.columns])

    def bind(self, sql: str, columns: dict[str, str]) -> tuple[str, Expressions]:
        alias = self.alias()
        return f"{sql} {alias}", Expressions(self.rng, [Value(f"{alias}.{c}", kind) for c, kind in columns.items()])

    def source(self, place: Place, shallow: bool = False) -> tuple[str, Expressions]:
        """An item of FROM. One side of a binary operator is often `shallow`, or results would grow huge."""
        depth = self.rng.randrange(max(place.depth, 1)) if shallow else place.depth - 1
        if depth > 0:
            kinds = self.kinds()
            return self.bind(f"({self.query(replace(place, depth=depth), kinds)})", named(kinds))
        tables = [(table, self.vocabulary.columns) for table in self.vocabulary.tables]
        return self.bind(*self.rng.choice([*tables, *place.relations]))

    def where(self, place: Place, scope: Expressions, *conditions: str, correlated: float = 0.3) -> str:
        if self.rng.random() < self.vocabulary.filtered:
            conditions += (scope.condition(),)
        if place.outer and self.rng.random() < correlated:
            conditions += (scope.link(Expressions(self.rng, list(place.outer))),)
        return " WHERE " + " AND ".join(conditions) if conditions else ""

    def finish(self, place: Place, kinds: list[str], tables: str, scope: Expressions, *conditions: str) -> str:
        visible = Expressions(self.rng, [*scope.columns, *(place.outer if self.rng.random() < 0.3 else ())])
        return f"{select([visible.value(kind) for kind in kinds])} FROM {tables}{self.where(place, scope, *conditions)}"

    def plain(self, place: Place, kinds: list[str]) -> str:
        sql = self.finish(place, kinds, *self.source(place))
        return sql.replace("SELECT", "SELECT DISTINCT", 1) if place.depth > 0 and self.rng.random() < 0.7 else sql

    def two_sources(self, place: Place) -> list[tuple[str, Expressions]]:
        return self.rng.sample([self.source(place), self.source(place, shallow=True)], 2)

    def join(self, place: Place, kinds: list[str]) -> str:
        kind = self.rng.choice(["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
        # DuckDB cannot correlate the inputs of most outer joins.
        inside = place if kind == "JOIN" else replace(place, outer=())
        (left, left_scope), (right, right_scope) = self.two_sources(inside)
        tables, scope = f"{left} {kind} {right} ON {left_scope.link(right_scope)}", self.scope(left_scope, right_scope)
        if self.rng.random() < 0.2:
            third, third_scope = self.source(replace(inside, depth=0))
            tables += f" {self.rng.choice(['JOIN', 'LEFT JOIN'])} {third} ON {scope.link(third_scope)}"
            scope = self.scope(scope, third_scope)
        return self.finish(place, kinds, tables, scope)

    def semi_join(self, place: Place, kinds: list[str]) -> str:
        (left, scope), (right, right_scope) = self.two_sources(replace(place, outer=()))
        kind = f"{spelt('LEFT ', '')}{self.rng.choice(['SEMI', 'ANTI'])} JOIN"
        return self.finish(place, kinds, f"{left} {kind} {right} ON {scope.link(right_scope)}", scope)

    def inner_query(self, place: Place, scope: Expressions) -> tuple[str, Expressions]:
        """The FROM and WHERE of a subquery, which mostly reads the columns of `scope`, and at times at any depth."""
        outside = replace(place, outer=(*place.outer, *scope.columns))
        table, inner = self.source(outside if self.rng.random() < 0.3 else replace(place, outer=()), shallow=True)
        return f"FROM {table}{self.where(outside, inner, correlated=0.75)}", inner

    def scalar_subquery(self, place: Place, scope: Expressions, kind: str) -> str:
        rest, inner = self.inner_query(place, scope)
        if self.rng.random() < 0.75:
            return f"(SELECT {inner.aggregate(kind)} {rest})"
        return f"(SELECT {inner.column(kind)} {rest} ORDER BY {inner.sort_keys(['1'])} LIMIT 1)"

    def subquery_test(self, place: Place, scope: Expressions) -> str:
        kind, negation = scope.kind(), self.rng.choice(["", "NOT "])
        rest, inner = self.inner_query(place, scope)
        return self.rng.choice(
            [
                f"{negation}EXISTS (SELECT 1 {rest})",
                f"{scope.value(kind)} {negation}IN (SELECT {inner.value(kind)} {rest})",
                f"{scope.value(kind)} {self.rng.choice(['=', '<', '>='])} {self.scalar_subquery(place, scope, kind)}",
            ]
        )

    def subquery(self, place: Place, kinds: list[str]) -> str:
        table, scope = self.source(place)
        test = self.subquery_test(place, scope)
        if self.rng.random() < 0.6:
            return self.finish(place, kinds, table, scope, self.rng.choice([test, test, f"({test} OR {scope.test()})"]))
        verdict = f"CASE ({test}) WHEN true THEN 1 WHEN false THEN 0 END"
        first = self.scalar_subquery(place, scope, kinds[0]) if kinds[0] != INT or self.rng.random() < 0.6 else verdict
        return f"{select([first, *map(scope.value, kinds[1:])])} FROM {table}{self.where(place, scope)}"

    def lateral(self, place: Place, kinds: list[str]) -> str:
        (table, scope), inner_kinds = self.source(place), self.kinds()
        rest, inner = self.inner_query(place, scope)
        rows = f"{select([inner.value(kind) for kind in inner_kinds])} {rest}"
        totals = f"{select([inner.aggregate(kind) for kind in inner_kinds])} {rest}"
        sql = self.rng.choice([rows, totals, f"{rows} ORDER BY {inner.sort_keys(positions(inner_kinds))} LIMIT 2"])
        right, right_scope = self.bind(f"LATERAL ({sql})", named(inner_kinds))
        tables = self.rng.choice([f"{table}, {right}", f"{table} LEFT JOIN {right} ON true"])
        return self.finish(place, kinds, tables, self.scope(scope, right_scope))

    def shared_cte(self, place: Place, kinds: list[str]) -> str:
        name, inner_kinds = f"w{self.alias()}", self.kinds()
        definition = self.query(replace(place.below(), outer=()), inner_kinds)
        (left, left_scope), (right, right_scope) = (self.bind(name, named(inner_kinds)) for _ in range(2))
        link, scope = left_scope.link(right_scope), self.scope(left_scope, right_scope)
        uses = [
            self.finish(place, kinds, f"{left} {self.rng.choice(['JOIN', 'LEFT JOIN'])} {right} ON {link}", scope),
            self.finish(place, kinds, left, left_scope, f"NOT EXISTS (SELECT 1 FROM {right} WHERE {link})"),
            f"{self.finish(place, kinds, left, left_scope)} UNION ALL {self.finish(place, kinds, right, right_scope)}",
        ]
        return f"WITH {name} AS ({definition}) {self.rng.choice(uses)}"

    def grouped(self, scope: Expressions, kinds: list[str], count: int) -> tuple[list[str], list[str]]:
        """Up to `count` keys, and a select list of keys and aggregates."""
        keys = self.rng.sample(scope.columns, min(count, len(scope.columns)))
        chosen = [[key.sql for key in keys if key.kind == kind and self.rng.random() < 0.5] for kind in kinds]
        values = [options[0] if options else scope.aggregate(kind) for options, kind in zip(chosen, kinds, strict=True)]
        return [key.sql for key in keys], values

    def aggregate(self, place: Place, kinds: list[str]) -> str:
        table, scope = self.source(place)
        keys, values = self.grouped(scope, kinds, self.rng.choice([0, 1, 1, 1, 2]))
        if keys and self.rng.random() < 0.2:
            values[0] = f"coalesce({scope.column(kinds[0])}, {scope.column(kinds[0])})"
            keys.append("1")
        group_by = f" GROUP BY {', '.join(keys)}" if keys else ""
        having = f" HAVING {scope.aggregate(INT)} {self.rng.choice('<>')} 2" if self.rng.random() < 0.25 else ""
        return f"{select(values)} FROM {table}{self.where(place, scope)}{group_by}{having}"

    def grouping_sets(self, place: Place, kinds: list[str]) -> str:
        table, scope = self.source(replace(place, outer=()))
        keys, values = self.grouped(scope, kinds, 2)
        first, second = keys[0], keys[-1]
        if kinds[0] == INT and self.rng.random() < 0.4:
            values[0] = f"grouping({second})"
        both = f"({first}, {second})"
        sets = self.rng.choice([f"ROLLUP {both}", f"CUBE {both}", f"GROUPING SETS (({first}), ({second}), {both})"])
        # On no rows DuckDB gives the grand total, and Spark nothing.
        return f"{select(values)} FROM {table} GROUP BY {sets} HAVING count(*) > 0"

    def window(self, place: Place, kinds: list[str]) -> str:
        table, scope = self.source(place)
        windows, qualifies = Windows(scope), self.rng.random() < 0.4
        chances = [0.2 if qualifies else 1.0] + [0.3] * (len(kinds) - 1)
        calls = [self.rng.random() < chance for chance in chances]
        values = [windows.call(kind) if call else scope.value(kind) for kind, call in zip(kinds, calls, strict=True)]
        qualify = f" QUALIFY {windows.rank()} {self.rng.choice(['= 1', '<= 2', '> 1'])}" if qualifies else ""
        return f"{select(values)} FROM {table}{self.where(place, scope)}{qualify}"

    def top_k(self, place: Place, kinds: list[str]) -> str:
        table, scope = self.source(place)
        order = scope.sort_keys(self.rng.sample(positions(kinds), len(kinds)))
        limit = self.rng.choice(["LIMIT 1", "LIMIT 3", "LIMIT 5", "LIMIT 2 OFFSET 2", "OFFSET 3"])
        return f"{self.finish(place, kinds, table, scope)} ORDER BY {order} {limit}"

    def set_operation(self, place: Place, kinds: list[str]) -> str:
        operation = self.rng.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.rng.choice(["", " ALL"])
        # The sides share their first columns alone, or too few rows would match.
        shared = kinds[: self.rng.randint(1, 2)]
        depths = self.rng.sample([place.depth - 1, self.rng.randrange(place.depth)], 2)
        left, right = (self.query(replace(place, depth=depth), shared) for depth in depths)
        table, scope = self.bind(f"(({left}) {operation} ({right}))", named(shared))
        return self.finish(place, kinds, table, scope)

    def explode(self, place: Place, kinds: list[str]) -> str:
        if place.depth > 1:
            table, scope = self.source(place)
            items = f"{scope.value(INT)}, {scope.value(INT)}"
            array = f"CASE WHEN {scope.test()} THEN {spelt(f'array({items})', f'[{items}]')} END"
        else:
            table, scope = self.bind(self.rng.choice(self.vocabulary.tables), {**self.vocabulary.columns, "xs": ARRAY})
            array = scope.columns.pop().sql
        alias, outer = self.alias(), self.rng.choice(["", "OUTER "])
        spark = f"LATERAL VIEW {outer}posexplode({array}) {alias} AS p, e"
        elements = f"LATERAL (SELECT generate_subscripts({array}, 1) - 1 AS p, unnest({array}) AS e) {alias}"
        lateral = spelt(spark, f"{'LEFT ' if outer else ''}JOIN {elements} ON true")
        scope.columns += [Value(f"{alias}.p", INT), Value(f"{alias}.e", INT), Value(f"{alias}.e", INT)]
        return self.finish(place, kinds, f"{table} {lateral}", scope)

    def feature(self, place: Place, kinds: list[str]) -> str:
        sql, inner_kinds = self.rng.choice(self.vocabulary.features)(*self.source(replace(place, outer=())))
        return self.finish(place, kinds, *self.bind(f"({sql})", named(inner_kinds)))
