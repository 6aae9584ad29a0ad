#!/usr/bin/env python3
"""Times joins on ranges beside DuckDB, which reads the same Parquet files.

It needs the packages of tests/requirements.txt.
"""

import duckdb
from beside_duckdb import Engines
from common import arguments, scratch

FACTS = "SELECT i AS id, (hash(i) % 100)::INT AS k, (hash(i, 1) % {span})::BIGINT AS t FROM range({rows}) r(i)"
# They follow each other without a gap: all of them by `lo` and `hi`, and those of each key by `since` and `until`.
RANGES = """SELECT i AS id, (i % 100)::INT AS k, i * 100 AS lo, i * 100 + 99 AS hi, i // 100 * 10000 AS since,
                   CASE WHEN i + 100 < {ranges} THEN since + 10000 END AS until FROM range({ranges}) r(i)"""
JOINS = {
    "BETWEEN": "JOIN ranges r ON f.t BETWEEN r.lo AND r.hi",
    "LEFT JOIN, BETWEEN": "LEFT JOIN ranges r ON f.t BETWEEN r.lo AND r.hi",
    "overlap": "JOIN ranges r ON f.t <= r.hi AND r.lo <= f.t + 150",
    "type 2 dimension": "JOIN ranges r ON f.k = r.k AND f.t >= r.since AND (f.t < r.until OR r.until IS NULL)",
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="that are looked up")
    parser.add_argument("--ranges", type=int, default=100_000, help="that they are looked up in")
    options = parser.parse_args()
    with scratch() as project, duckdb.connect() as db:
        engines = Engines(project, db)
        for name, rows in (("facts", FACTS), ("ranges", RANGES)):
            engines.create(name, rows.format(span=100 * options.ranges, **vars(options)))
        print(f"{'the faster of three':22}{'atoll':>9}{'DuckDB':>9}")
        for title, join in JOINS.items():
            query = f"SELECT count(*) AS n, sum(f.id + r.id) AS total FROM facts f {join}"
            theirs, ours = engines.in_duckdb(query), engines.in_atoll(query)
            assert ours.rows == theirs.rows
            print(f"{title:22}{ours.seconds:8.3f}s{theirs.seconds:8.3f}s", flush=True)


if __name__ == "__main__":
    main()
