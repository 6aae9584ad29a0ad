#!/usr/bin/env python3
"""Times a refresh that finds nothing to do, beside `atoll status`, which reads the same logs and binds no query."""

from statistics import median

from common import arguments, scratch

SOURCES = 10
QUERIES = [
    "SELECT id, v FROM {a} WHERE k = {n}",
    "SELECT k, sum(v) + {n} AS total, avg(v) AS mean FROM {a} GROUP BY k",
    "SELECT a.k, count(b.v) AS n FROM {a} a LEFT JOIN {b} b ON a.id = b.id + {n} GROUP BY a.k",
    "SELECT k, id FROM {a} WHERE v > {n} QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) = 1",
]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--models", type=int, default=200, help="how many the project has")
    parser.add_argument("--repeats", type=int, default=11, help="runs, of which the median is taken")
    options = parser.parse_args()
    with scratch() as project:
        for n in range(SOURCES):
            project.run("sql", f"CREATE TABLE t{n} AS SELECT id, id % 300 AS k, id * 7 % 1000 AS v FROM range(1000)")
        for n in range(options.models):
            query = QUERIES[n % len(QUERIES)].format(n=n, a=f"t{n % SOURCES}", b=f"t{(n + 1) % SOURCES}")
            project.write(f"models/m{n}.sql", query)
        project.refresh()
        assert all(model["status"] == "unchanged" for model in project.refresh().models)
        for command in (["--version"], ["status"], ["refresh"], ["refresh", "--select", "m1"]):
            seconds = median(project.run(*command).seconds for _ in range(options.repeats))
            print(f"atoll {' '.join(command):24}{seconds:8.3f}s")


if __name__ == "__main__":
    main()
