"""Joins on ranges and crowded keys, and every kind of window, in memory and spilled, against DuckDB."""

import pytest

from harness.rows import bag, difference

COLUMNS = "id INT, k INT, lo INT, hi INT, d DATE, s VARCHAR, f DOUBLE, m DECIMAL(20,2), xs VARCHAR[]"
JOINS = {
    "inner": "SELECT a.id, b.id AS other FROM a JOIN b ON {}",
    "left": "SELECT a.id, b.id AS other, b.xs FROM a LEFT JOIN b ON {}",
    "right": "SELECT a.id, b.id AS other FROM a RIGHT JOIN b ON {}",
    "full": "SELECT a.id, b.id AS other FROM a FULL JOIN b ON {}",
    "semi": "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE {})",
    "anti": "SELECT id FROM b WHERE NOT EXISTS (SELECT 1 FROM a WHERE {})",
    "mark": "SELECT id, EXISTS (SELECT 1 FROM b WHERE {}) AS found FROM a",
}
CONDITIONS = [
    "a.lo BETWEEN b.lo AND b.hi",
    "b.lo > a.lo AND b.lo < a.hi",
    "a.lo < b.hi AND b.lo < a.hi",
    "a.k = b.k AND a.lo >= b.lo AND (a.lo < b.hi OR b.hi IS NULL)",
    "a.k IS NOT DISTINCT FROM b.k AND (a.lo IS NULL OR a.lo > b.hi) AND a.id % 9 = b.id % 7",
    "a.d > b.d AND a.d <= b.d + 3",
    "a.s < b.s AND a.f >= b.f AND a.id % 31 = 0",
    "a.m <= b.m AND b.m < a.m + 2",
    "a.k = b.k AND a.id + b.id = 150",
    "a.id + b.id = 77",
    "a.lo = b.hi",
]
FRAMES = [
    "ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING",
    "ROWS BETWEEN 9 PRECEDING AND 4 PRECEDING",
    "ROWS BETWEEN 2 FOLLOWING AND 30 FOLLOWING",
    "ROWS UNBOUNDED PRECEDING",
    "ROWS BETWEEN UNBOUNDED PRECEDING AND 5 PRECEDING",
    "ROWS BETWEEN UNBOUNDED PRECEDING AND 5 FOLLOWING",
    "ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING",
    "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
]
AGGREGATES = ["sum(hi)", "count(hi)", "min(s)", "sum(m)", "sum(id / 4)"]
PICKS = ["first_value(hi{})", "last_value(hi{})", "nth_value(hi, 3{})"]


def rows(count, salt):
    def number(column, values):
        return f"(hash(i, {salt}, {column}) % {values})::INT"

    def sometimes(column, value):
        return f"CASE WHEN {number(column, 7)} > 0 THEN {value} END"

    low = number(1, 200)
    high = f"{low} + {number(6, 12)} - 2"
    return f"""SELECT i, {sometimes(2, number(3, 3))}, {sometimes(4, low)}, {sometimes(5, high)},
        DATE '1969-12-01' + {number(7, 90)}, 'the same sixteen bytes ' || {number(8, 50)},
        (['NaN', '-0.0', '0.0', '-inf', '-2.5', '7'][1 + {number(9, 6)}])::DOUBLE, {number(10, 9000)} / 100 - 45,
        ['a text that is not short ' || i, NULL] FROM range({count}) t(i)"""


@pytest.fixture(params=["in memory", "spilled"])
def check(request, project, monkeypatch):
    if request.param == "spilled":
        monkeypatch.setenv("ATOLL_FORCE_SPILLS", "1")

    def check(queries, **sizes):
        """Each query is Atoll's and DuckDB's spelling."""
        warehouse = project.warehouse
        for salt, (table, count) in enumerate(sizes.items()):
            warehouse.create(table, COLUMNS)
            warehouse.insert(table, rows(count, salt))
        for at, (query, _) in enumerate(queries):
            project.model(f"m{at}", query)
        project.output("refresh")
        for at, (query, oracle) in enumerate(queries):
            assert difference(bag(warehouse.read(f"m{at}")), bag(warehouse.query(oracle))) is None, query

    return check


@pytest.mark.parametrize("kind", JOINS)
@pytest.mark.parametrize("a, b", [(110, 150), (150, 110)])
def test_joins(check, kind, a, b):
    check([(JOINS[kind].format(condition),) * 2 for condition in CONDITIONS], a=a, b=b)


@pytest.mark.parametrize("partition", ["", "PARTITION BY k"])
def test_windows(check, partition):
    def query(calls, order, frame=""):
        items = (f"{call} OVER ({partition} ORDER BY {order} {frame}) AS c{at}" for at, call in enumerate(calls))
        return f"SELECT id, {', '.join(items)} FROM a"

    def both(calls, *window):
        """Spark says IGNORE NULLS after the call, and DuckDB within it."""
        plain = [call.format("") for call in calls]
        picks = [call for call in calls if "{}" in call]
        spark = plain + [call.format("") + " IGNORE NULLS" for call in picks]
        return query(spark, *window), query(plain + [call.format(" IGNORE NULLS") for call in picks], *window)

    unique, tied = "lo DESC NULLS LAST, id", "lo NULLS FIRST"
    ranges = ["", "RANGE BETWEEN 7 PRECEDING AND 2 FOLLOWING", "RANGE BETWEEN CURRENT ROW AND 4 FOLLOWING"]
    queries = [both(calls, unique, frame) for frame in FRAMES for calls in (AGGREGATES, PICKS)]
    queries += [both(AGGREGATES, tied, frame) for frame in ranges]
    queries += [both([call], tied) for call in ("rank()", "dense_rank()", "percent_rank()", "cume_dist()")]
    queries += [both([call], unique) for call in ("row_number()", "ntile(7)", "lag(hi, 4{})", "lead(hi, 2{})")]
    check(queries, a=400)


def test_a_failing_bound_is_not_reached_behind_its_guard(project):
    divisors = "(SELECT id AS n FROM range(-20, 21)) b"
    query = f"SELECT count(*) FROM range(100) a JOIN {divisors} ON a.id * b.n > 0 AND a.id < 100 DIV b.n"
    expected = sum(a * n > 0 and a < 100 // n for a in range(100) for n in range(1, 21))
    assert project.output("sql", "--format", "csv", query).split()[1] == str(expected)
