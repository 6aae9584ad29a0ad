"""Compares Atoll with real Spark: values, result types, and which rows raise an error.

The SQL that Atoll writes for Spark and for DuckDB must give the same values there, on the rows that raise none.
"""

import argparse
import re
import shelve
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cases
import pyspark
from cases import Block
from engines import Atoll, DuckDB, Failed, Result, Spark
from pyspark.sql import types
from trino import Trino
from values import agree, canonical

#: What has no delta query for appended rows, so that its translation cannot be asked for.
NOT_APPENDABLE = re.compile(r" OVER |\b(rand\w*|uuid|now|cur\w*date|current_timestamp|localtimestamp)\b|timestamp\(\)")


@dataclass
class Expected:
    """The right answer for one expression. It has no type if it is invalid, and no value for a row that fails."""

    expression: str
    kind: types.DataType | None
    values: dict[int, Any]


def ask(oracle: Spark | Trino, block: Block, expression: str) -> Expected:
    def values(ids: list[int] | None) -> dict[int, Any]:
        result = oracle.run(block, block.select([expression], ids))
        return {row[0]: canonical(row[1], result.types[1]) for row in result.rows}

    try:
        kind = oracle.type_of(block, expression)
    except Failed:
        return Expected(expression, None, {})
    try:
        return Expected(expression, kind, values(None))
    except Failed:
        found: dict[int, Any] = {}
        for id in block.ids:
            try:
                found |= values([id])
            except Failed:
                continue
        # What fails on all but NULL is a mistake in the query, which Atoll reports before it reads a row.
        return Expected(expression, kind, found if any(value is not None for value in found.values()) else {})


def spelling(kind: str) -> str:
    return re.sub(r"[ `]", "", kind.lower())


class Comparison:
    def __init__(self, atoll: Atoll, spark: Spark, trino: Trino | None) -> None:
        self.atoll, self.spark = atoll, spark
        self.targets: dict[str, Any] = {"spark": self.spark, "duckdb": DuckDB(self.spark)}
        self.oracles: dict[str, Any] = {"spark": self.spark, "hive": self.spark}
        if trino:
            self.oracles["trino"] = trino
            self.targets["trino"] = trino
        self.counts: Counter[str] = Counter()

    def report(self, block: Block, what: str, problem: str) -> None:
        self.counts["differences"] += 1
        print(f"{block.title}: {what}\n    {problem}", flush=True)

    def check(self, block: Block) -> None:
        by_rows: dict[tuple[int, ...], list[Expected]] = defaultdict(list)
        for expression in block.expressions:
            expected = ask(self.oracles[block.dialect], block, expression)
            self.counts["expressions"] += 1
            self.check_errors(block, expected)
            if expected.values:
                by_rows[tuple(sorted(expected.values))].append(expected)
        for group in by_rows.values():
            self.check_values(block, group, "Atoll", lambda query: self.atoll.run(block, query))
            group = [one for one in group if not block.grouped and not NOT_APPENDABLE.search(one.expression)]
            for dialect in self.targets if (block.dialect, block.zone) == ("spark", "UTC") else []:
                faithful = [one for one in group if one.expression not in block.exempt.get(dialect, ())]
                self.counts[f"known to differ in {dialect}"] += len(group) - len(faithful)
                self.check_values(block, faithful, dialect, partial(self.run_in, dialect, block))
        for query in block.queries:
            self.check_query(block, query)

    def run_in(self, dialect: str, block: Block, query: str) -> Result:
        translated = self.atoll.translate(block, query, dialect)
        if dialect == "trino":
            return self.targets[dialect].run_over(self.spark.run(block, "SELECT * FROM t"), block, translated)
        return self.targets[dialect].run(block, translated)

    def check_errors(self, block: Block, expected: Expected) -> None:
        failing = [[id] for id in block.ids if id not in expected.values] if expected.values else [block.ids]
        for ids in failing:
            self.counts["errors"] += 1
            try:
                result = self.atoll.run(block, block.select([expected.expression], ids))
            except Failed:
                continue
            self.report(block, expected.expression, f"{block.dialect} raises an error, but Atoll gives {result.rows}")

    def check_values(self, block: Block, group: list[Expected], who: str, run: Callable[[str], Result]) -> None:
        """Runs expressions that have values on the same rows in one query, and halves them if that fails."""
        if not group:
            return
        ids = sorted(group[0].values)
        try:
            result = run(block.select([one.expression for one in group], None if ids == block.ids else ids))
        except Failed as error:
            if len(group) > 1:
                self.check_values(block, group[: len(group) // 2], who, run)
                self.check_values(block, group[len(group) // 2 :], who, run)
            elif (who != "spark" or group[0].expression in block.embedded) and "no faithful translation" in str(error):
                self.counts[f"refused for {who}"] += 1
            else:
                self.report(block, group[0].expression, f"{who} fails: {error}")
            return
        for position, expected in enumerate(group, 1):
            self.counts[f"run in {who}"] += 1
            if who in ("Atoll", "spark") and block.dialect == "spark":
                self.check_type(block, expected.expression, who, expected.kind, result.types[position])
            values = {row[0]: canonical(row[position], expected.kind) for row in result.rows}
            tolerance = 1e-13 if expected.expression in block.approximate else 0
            wrong = [id for id in ids if id not in values or not agree(values[id], expected.values[id], tolerance)]
            if wrong:
                rows = (f"row {id}: {values.get(id)!r}, not {expected.values[id]!r}" for id in wrong[:3])
                self.report(block, expected.expression, f"{who} gives {'; '.join(rows)}")

    def check_type(self, block: Block, what: str, who: str, expected: Any, actual: Any) -> None:
        name = actual if isinstance(actual, str) else actual.simpleString()
        if spelling(name) != spelling(expected.simpleString()):
            self.report(block, what, f"{who} gives the type {name}, not {expected.simpleString()}")

    def check_query(self, block: Block, query: str) -> None:
        self.counts["queries"] += 1
        expected = self.spark.run(block, query)
        try:
            actual = self.atoll.run(block, query)
        except Failed as error:
            return self.report(block, query, f"Atoll fails: {error}")
        for expected_type, actual_type in zip(expected.types, actual.types, strict=True):
            self.check_type(block, query, "Atoll", expected_type, actual_type)
        want, got = (
            sorted((list(map(canonical, row, expected.types)) for row in r.rows), key=repr) for r in (expected, actual)
        )
        if not agree(want, got):
            self.report(block, query, f"Atoll gives {got}, not {want}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", dest="words", default="", help="only the cases whose title or text has these words")
    parser.add_argument("--no-trino", action="store_true", help="leave Trino out")
    arguments = parser.parse_args()
    words = arguments.words
    blocks = list(cases.blocks())
    text = " ".join(line for block in blocks if block.dialect == "spark" for line in block.expressions + block.queries)
    offered = cases.offered()
    untested = sorted(name for name in offered if not cases.is_used(name, text))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        trino = None if arguments.no_trino else stack.enter_context(Trino.start(scratch / "trino"))
        # Within the virtual environment, so that another version of Spark starts afresh.
        answers = stack.enter_context(shelve.open(f"{sys.prefix}/answers-{pyspark.__version__}"))
        comparison = Comparison(Atoll(scratch), Spark(scratch, answers), trino)
        for block in blocks:
            if words not in block.title:
                block.expressions = [expression for expression in block.expressions if words in expression]
                block.queries = [query for query in block.queries if words in query]
            if block.dialect in comparison.oracles:
                comparison.check(block)
            else:
                comparison.counts["not run without Trino"] += len(block.expressions)
    counts = comparison.counts
    differences = counts.pop("differences", 0)
    functions = sum(name[0].isalpha() for name in offered)
    print(f"offered: {functions} functions and {len(offered) - functions} operators")
    print(f"without a case: {', '.join(untested) or 'none'}")
    print("\n".join(f"{what}: {count}" for what, count in sorted(counts.items()) if count))
    print(f"differences: {differences}")
    return 1 if differences or untested or not offered or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
