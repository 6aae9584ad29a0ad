#!/usr/bin/env python3
"""Times the ingestion of one large CSV file beside DuckDB, then of one new file among many that are taken.

It needs the packages of tests/requirements.txt.
"""

import time

import duckdb
from common import arguments, megabytes, scratch
from deltalake import write_deltalake

MODEL = "CREATE STREAMING TABLE t AS SELECT * FROM STREAM read_files('landing', format => 'csv')"
ROWS = """SELECT i AS id, hash(i) % 100000 AS customer, DATE '2020-01-01' + (i % 2000)::INT AS day,
                 (hash(i + 1) % 100000 / 100)::DECIMAL(8, 2) AS amount, ['open', 'paid', 'sent'][i % 3 + 1] AS status,
                 'A note, with a comma: ' || md5(i::TEXT) AS note
          FROM range(?) AS r(i)"""
BYTES_PER_ROW = 94


def large_file(gigabytes: float) -> None:
    with scratch() as project:
        project.write("models/t.sql", MODEL)
        file = project.root / "landing" / "large.csv"
        file.parent.mkdir()
        rows = ROWS.replace("?", str(int(gigabytes * 2**30 / BYTES_PER_ROW)))
        duckdb.execute(f"COPY ({rows}) TO ? (FORMAT csv)", [str(file)])
        run = project.refresh()
        start = time.perf_counter()
        write_deltalake(project.root / "duckdb", duckdb.read_csv(str(file)).to_arrow_reader())
        seconds = time.perf_counter() - start
        print(f"{megabytes(file.stat().st_size)} of CSV, {run.models[0]['rows_inserted']:,} rows, into a Delta table")
        print(f"  atoll  {run.seconds:6.2f}s, peak {megabytes(run.peak_bytes)}\n  DuckDB {seconds:6.2f}s")


def many_files(count: int) -> None:
    with scratch() as project:
        project.write("models/t.sql", MODEL)
        for number in range(count):
            project.write(f"landing/{number % 100}/{number}.csv", f"id,note\n{number},x\n")
        first = project.refresh()
        project.write("landing/new.csv", "id,note\n0,new\n")
        run = project.refresh()
        print(f"{count:,} files: {first.seconds:.2f}s")
        print(f"  one more: {run.seconds:.3f}s, files opened: {run.models[0]['files_read']}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--gigabytes", type=float, default=1, help="the size of the large file")
    parser.add_argument("--files", type=int, default=10_000, help="how many small files there are")
    options = parser.parse_args()
    large_file(options.gigabytes)
    many_files(options.files)


if __name__ == "__main__":
    main()
