"""Runs each query on the engine of its own dialect, and Atoll's translations of it on theirs. Hive's run on Spark.

Rows, their order and the names of columns must be the same. The engines run side by side.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import tpch
from engines import Failed
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from trino import Trino
from values import canonical

from harness import dialects
from harness.callers import local_spark
from harness.dialects import Answer, Query, Refused, Tables, Translator

#: Runs SQL of a dialect in one of the sets of tables: `main`, `tpch`, or `earlier`, which comes with changes.
Run = Callable[[str, str, str], Answer]
Sets = dict[str, Tables]


@contextmanager
def on_trino(sets: Sets, scratch: Path) -> Iterator[Run]:
    with Trino.start(scratch / "trino") as trino:
        yield trino_runner(trino, sets)


def trino_runner(trino: Trino, sets: Sets) -> Run:
    for catalog in ("main", "earlier"):
        trino.load(catalog, sets[catalog])

    def run(sql: str, _: str, where: str) -> Answer:
        result = trino.query(sql, *(("tpch", "tiny") if where == "tpch" else (where, "default")))
        return Answer(result.names, [dialects.plain(list(map(canonical, row, result.types))) for row in result.rows])

    return run


@contextmanager
def on_spark(sets: Sets, scratch: Path) -> Iterator[Run]:
    session = local_spark(scratch)
    session.sql("CREATE DATABASE test")
    for name, rows in {**sets["main"], **sets["tpch"]}.items():
        pq.write_table(rows, scratch / f"{name}.parquet")
        session.sql(f"{dialects.declaration(name, rows, 'spark')} USING parquet LOCATION '{scratch / name}.parquet'")

    def run(sql: str, dialect: str, _: str) -> Answer:
        session.conf.set("spark.sql.ansi.enabled", dialect != "hive")
        try:
            frame = session.sql(sql)
            kinds = [field.dataType for field in frame.schema]
            return Answer(frame.columns, [dialects.plain(list(map(canonical, row, kinds))) for row in frame.collect()])
        except (PySparkException, Py4JJavaError) as error:
            raise Failed(str(error).partition("\n")[0]) from error

    try:
        yield run
    finally:
        session.stop()


@contextmanager
def on_duckdb(sets: Sets, _: Path) -> Iterator[Run]:
    databases = {where: dialects.DuckDb(tables) for where, tables in sets.items()}

    def run(sql: str, _: str, where: str) -> Answer:
        try:
            return databases[where].run(sql)
        except duckdb.Error as error:
            raise Failed(str(error).partition("\n")[0]) from error

    yield run


ENGINES: dict[str, Callable[[Sets, Path], AbstractContextManager[Run]]] = {
    "trino": on_trino,
    "spark": on_spark,
    "duckdb": on_duckdb,
}
#: Trino's client mostly waits. Spark's mode belongs to its session, so it takes one query at a time.
AT_ONCE = {"trino": 3}


@dataclass
class Trial:
    query: Query
    target: str
    is_delta: bool
    #: An answer, or why there is none.
    outcome: Answer | str


def tables_of(query: Query) -> str:
    return "tpch" if query.title.startswith("TPC-H") else "main"


def trials(query: Query, target: str, translator: Translator, run: Run, with_deltas: bool) -> Iterator[Trial]:
    def attempt(is_delta: bool, answer: Callable[[], Answer]) -> Trial:
        try:
            return Trial(query, target, is_delta, answer())
        except (Failed, Refused) as error:
            print(f"{query.title}: {target} fails on the translation of {query.sql[:200]}\n    {error}", flush=True)
            return Trial(query, target, is_delta, f"{type(error).__name__}: {error}")

    def translation(where: str) -> Answer:
        return run(translator.translate(query, target), target, where)

    def changed() -> Answer:
        return translation("earlier").changed_by(run(translator.delta(query, target), target, "earlier"))

    yield attempt(False, lambda: translation(tables_of(query)))
    # The delta queries for Spark and DuckDB have tests of their own.
    if with_deltas and target == query.dialect == "trino" and tables_of(query) == "main" and query.has_delta:
        yield attempt(True, changed)


def judge(done: list[Trial], expected: dict[str, Answer]) -> int:
    same: Counter[str] = Counter()
    wrong = 0
    for trial in done:
        query, outcome = trial.query, trial.outcome
        if query.key not in expected:
            problem: str | None = "its own engine gave no answer"
        elif isinstance(outcome, str):
            problem = outcome
        else:
            problem = outcome.difference(expected[query.key], query.is_sorted and not trial.is_delta)
        what = f"{query.dialect} to {trial.target}{', as a delta query' if trial.is_delta else ''}"
        if problem:
            wrong += 1
            print(f"{query.title}, {what}: {' '.join(query.sql.split())[:200]}\n    {problem[:1500]}")
        else:
            same[what] += 1
    print("\n".join(f"{what}: {count} the same" for what, count in sorted(same.items())))
    compared = {trial.query for trial in done}
    print(f"queries: {len(compared)}, of {len({query.sql for query in compared})} texts\ndifferences: {wrong}")
    return 1 if wrong or not same else 0


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", dest="words", default="", help="only the queries whose title or text has these words")
    parser.add_argument("--on", nargs="+", choices=ENGINES, default=list(ENGINES), help="only these engines")
    parser.add_argument("--record", action="store_true", help="store the engines' own answers for the quick tests")
    parser.add_argument("--deltas", action="store_true", help="also run Trino's delta queries on Trino, which is slow")
    arguments = parser.parse_args(argv)
    cases = [query for query in dialects.queries() if not query.refused]
    chosen = [query for query in cases + tpch.queries() if arguments.words in f"{query.title} {query.sql}"]
    # An engine that is left out speaks through what it answered before.
    expected = dialects.recorded()
    with tempfile.TemporaryDirectory() as folder:
        scratch, tables = Path(folder), dialects.tables()
        sets: Sets = {
            "main": tables,
            "earlier": dialects.before_a_change(tables),
            "tpch": tpch.tables(scratch / "tpch"),
        }
        translator = Translator(scratch / "schemas", {**tables, **sets["tpch"]})

        def compare_on(engine: str) -> list[Trial]:
            with ENGINES[engine](sets, scratch) as uncached, ThreadPoolExecutor(AT_ONCE.get(engine, 1)) as pool:
                # A text that reads alike in several dialects often has one translation.
                run = cache(uncached)

                def compare(query: Query) -> list[Trial]:
                    if query.dialect.replace("hive", "spark") == engine:
                        expected.pop(query.key, None)
                        try:
                            expected[query.key] = run(query.sql, query.dialect, tables_of(query))
                        except Failed as error:
                            print(f"{query.title}: {engine} fails on {query.sql}\n    {error}", flush=True)
                    if engine in query.not_for:
                        return []
                    return list(trials(query, engine, translator, run, arguments.deltas))

                return [trial for some in pool.map(compare, chosen) for trial in some]

        with ThreadPoolExecutor() as engines:
            done = [trial for some in engines.map(compare_on, arguments.on) for trial in some]
    if arguments.record:
        dialects.record({query.key: expected[query.key] for query in cases if query.key in expected})
    own_engine_ran = [trial for trial in done if trial.query.dialect.replace("hive", "spark") in arguments.on]
    return judge([trial for trial in done if tables_of(trial.query) == "main" or trial in own_engine_ran], expected)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
