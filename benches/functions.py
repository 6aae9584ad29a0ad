#!/usr/bin/env python3
"""Times 40 common functions beside DuckDB, which reads the same Parquet files.

Each query is `SELECT max(call) FROM t`, and the two answers must agree. It needs the packages of
tests/requirements.txt.
"""

import statistics

import duckdb
from beside_duckdb import Engines
from common import arguments, scratch

ROWS = """SELECT (hash(i) % 100000)::INT AS n, (hash(i, 1) % 1000000) / 100 + 1 AS x, x::DECIMAL(12,2) AS m,
    DATE '2015-01-01' + n % 4000 AS d,
    make_timestamp(1420070400000000 + (hash(i, 2) % 300000000)::BIGINT * 1000000) AS t,
    ' User' || hash(i, 3) % 10000000 || '@Example' || n % 50 || '.com ' AS s, d::VARCHAR AS day, n::VARCHAR AS digits,
    '{{"id":' || n || ',"tag":"t' || i % 1000 || '"}}' AS j FROM range({rows}) r(i)"""
# Spark's spelling, and DuckDB's if it differs.
CALLS = {
    "upper(s)": "",
    "lower(s)": "",
    "trim(s)": "",
    "length(s)": "",
    "substring(s, 3, 8)": "",
    "left(s, 5)": "",
    "right(s, 5)": "",
    "concat(s, '-', day)": "",
    "concat_ws('|', s, day)": "",
    "replace(s, 'Example', 'x')": "",
    "lpad(digits, 8, '0')": "",
    "reverse(s)": "",
    "instr(s, '@')": "",
    "contains(s, '77')": "",
    "startswith(s, ' User1')": "starts_with(s, ' User1')",
    "s LIKE '%1_3%'": "",
    "split_part(s, '@', 2)": "",
    "split(s, '@')[0]": "string_split(s, '@')[1]",
    "s RLIKE '[0-4]{3}@'": "regexp_matches(s, '[0-4]{3}@')",
    "regexp_extract(s, '([0-9]+)@', 1)": "",
    "regexp_replace(s, '[0-9]+', '#')": "regexp_replace(s, '[0-9]+', '#', 'g')",
    "md5(s)": "",
    "get_json_object(j, '$.tag')": "json_extract_string(j, '$.tag')",
    "CAST(n AS STRING)": "",
    "CAST(digits AS INT)": "",
    "abs(n - 500)": "",
    "round(x, 1)": "",
    "round(m, 1)": "",
    "floor(x)": "floor(x)::BIGINT",
    "sqrt(x)": "",
    "ln(x)": "",
    "greatest(n, 500)": "",
    "year(d)": "",
    "month(d)": "",
    "hour(t)": "",
    "date_add(d, 30)": "d + 30",
    "datediff(d, DATE '2020-01-01')": "d - DATE '2020-01-01'",
    "to_date(day)": "day::DATE",
    "day(date_trunc('week', t))": "",
    "date_format(t, 'yyyy-MM')": "strftime(t, '%Y-%m')",
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000, help="in the table")
    parser.add_argument("-k", dest="words", default="", help="only the calls with these words")
    options = parser.parse_args()
    with scratch() as project, duckdb.connect() as db:
        engines = Engines(project, db)
        engines.create("t", ROWS.format(rows=options.rows))
        print(f"{'the fastest of three':36}{'atoll':>9}{'DuckDB':>9}")
        ratios = []
        for call in (call for call in CALLS if options.words in call):
            theirs = engines.in_duckdb(f"SELECT max({CALLS[call] or call}) FROM t")
            ours = engines.in_atoll(f"SELECT max({call}) FROM t")
            ((found,),), ((expected,),) = ours.rows, theirs.rows
            assert str(found) == str(expected), (call, found, expected)
            ratios.append(ours.seconds / theirs.seconds)
            print(f"{call:36}{ours.seconds:8.3f}s{theirs.seconds:8.3f}s{ratios[-1]:7.2f}", flush=True)
        print(f"geometric mean: {statistics.geometric_mean(ratios):.2f} times DuckDB's time")


if __name__ == "__main__":
    main()
