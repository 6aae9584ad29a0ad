"""Under a memory limit, what is larger spills, and what cannot spill is refused."""

import subprocess

import pytest

from harness.project import binary

PAIRS = "SELECT count(*) AS n, count(a.s) AS lefts, sum(length(a.s) + length(b.s)) AS size, sum(b.k) AS keys FROM a"
OWN = "SELECT count(*) AS n, sum(length(s)) AS size, sum(k) AS keys FROM a WHERE"
MATCH = "EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.s <> a.s)"
MODELS = {
    "inner": f"{PAIRS} JOIN b ON a.k = b.k",
    "outer": f"{PAIRS} FULL JOIN b ON a.k = b.k AND a.s <> b.s",
    "anti": f"{OWN} NOT {MATCH}",
    "mark": f"{OWN} k % 9 = 0 OR {MATCH}",
    "copy": "SELECT k, s FROM a",
}
FLAGS = ("--memory-limit", "48MB", "--threads", "1", "--strategy", "incremental")


def rows(first, last, step):
    """More than the sixth of the limit that one relation may take."""
    key = f"CASE WHEN i % 101 > 0 THEN i * {step} // 2 END"
    return f"SELECT {key}, repeat('x', 180) || i % 7 FROM range({first}, {last}) t(i)"


@pytest.mark.parametrize("name", MODELS)
def test_large_inputs_give_the_same_rows(name, project):
    warehouse = project.warehouse
    for table, step in (("a", 1), ("b", 3)):
        warehouse.create(table, "k INT, s VARCHAR")
        warehouse.insert(table, rows(0, 60_000, step))
    project.model("m", MODELS[name])
    for change in (None, rows(50_000, 110_000, 1)):
        if change:
            warehouse.insert("a", change, overwrite=True)
        report = project.refresh(*FLAGS)["m"]
        assert report["status"] == "refreshed", report["reason"]
        warehouse.db.register("m", warehouse.read("m"))
        differing = f"(FROM m EXCEPT ALL {MODELS[name]}) UNION ALL ({MODELS[name]} EXCEPT ALL FROM m)"
        assert warehouse.query(differing).num_rows == 0


def value(project, query, limit="64MB"):
    return project.output("sql", "--format", "csv", "--memory-limit", limit, query).splitlines()[1]


MANY = "(SELECT id, id % 300000 AS k, concat(repeat('x', 90), id % 300000) AS s FROM range(600000))"


@pytest.mark.parametrize(
    "query, expected",
    [
        (f"SELECT sum(n) FROM (SELECT s, count(*) AS n FROM {MANY} GROUP BY s HAVING min(k) = max(k))", 600_000),
        (f"SELECT sum(length(b.s) DIV length(a.s)) FROM {MANY} a JOIN {MANY} b ON a.k = b.k", 1_200_000),
        (
            f"SELECT count_if(n = 3) FROM (SELECT count(s) OVER (ORDER BY id ROWS 2 PRECEDING) AS n FROM {MANY})",
            599_998,
        ),
        (f"SELECT id FROM {MANY} ORDER BY s DESC, id LIMIT 1 OFFSET 599999", 300_000),
    ],
    ids=["aggregate", "join", "window", "sort"],
)
def test_what_is_larger_than_the_limit_spills(project, query, expected):
    assert value(project, query, "32MB") == str(expected)


def test_arrays_are_built_for_few_rows_at_a_time(project):
    assert value(project, "SELECT count(*) FROM range(20000000)", "16MB") == "20000000"


def test_an_array_is_not_copied_for_each_of_its_elements(project):
    arrays = "SELECT sequence(1, 200000 + id) s FROM range(1)"
    query = f"SELECT sum(size(s) + x) FROM (SELECT s, explode(s) x FROM ({arrays}))"
    assert value(project, query) == str(200_000 * 200_000 + sum(range(200_001)))


@pytest.mark.parametrize(
    "query, culprit",
    [
        ("SELECT array_join(CAST(sequence(1, 10000) AS ARRAY<STRING>), repeat('b', 100000))", "`array_join`"),
        ("SELECT replace(repeat('a', 10000), 'a', repeat('b', 100000))", "`replace`"),
        ("SELECT regexp_replace(repeat('a', 10000), '(a+)', repeat('$1', 100000))", "`regexp_replace`"),
        ("SELECT transform(sequence(1, 30000), x -> sequence(1, 30000))", "a copy of a constant"),
        ("SELECT transform(s, x -> s) FROM (SELECT sequence(1, 30000 + id) s FROM range(1))", "a lambda"),
        ("SELECT max(length(concat(repeat('a', 1000000), id))) FROM range(8000)", "`concat`"),
        ("SELECT size(collect_list(repeat(id, 100))) FROM range(9000000)", "the one group"),
        ("SELECT collect_list(id) OVER (ORDER BY id) FROM range(20000)", "an aggregate over a window"),
        ("SELECT sum(n) FROM VALUES " + "(1)," * 300_000 + "(1) t(n)", "parsing this SQL"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_spill_is_refused_by_name(project, query, culprit):
    done = project.run("sql", "--memory-limit", "64MB", "-", stdin=query)
    assert done.returncode and culprit in done.stderr and "limit of 64 MB" in done.stderr, done.stderr[-500:]


def test_a_temporary_folder_that_cannot_be_used_is_named(project, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(project.root / "nowhere"))
    done = project.run("sql", "--memory-limit", "16MB", f"SELECT * FROM {MANY} ORDER BY s")
    assert done.returncode == 1 and "cannot spill to" in done.stderr and "nowhere" in done.stderr


def test_a_refresh_that_spills_runs_under_a_limit_on_data(project):
    project.model("m", f"SELECT s, count(*) AS n FROM {MANY} GROUP BY s")
    command = 'ulimit -d 6000000 && exec "$0" refresh --threads 2 --memory-limit 32MB'
    subprocess.run(["bash", "-c", command, binary()], cwd=project.root, check=True)
    assert project.warehouse.read("m").num_rows == 300_000


def test_a_thousand_columns_are_written_within_the_limit(project):
    items = ", ".join(f"id + {at} AS c{at}" for at in range(1000))
    project.output("sql", "--memory-limit", "64MB", f"CREATE TABLE wide AS SELECT {items} FROM range(10)")
    assert value(project, "SELECT sum(c999 - c1) FROM wide") == "9980"


def test_small_buffers_make_no_files_that_are_merged_again_and_again(project):
    project.model("m", "SELECT id, repeat('x', 2000) AS s FROM range(60000)")
    project.output("refresh", "--memory-limit", "64MB")
    table = project.warehouse.delta("m")
    assert table.version() == 0 and len(table.file_uris()) < 8
    assert value(project, "SELECT sum(length(s)) FROM m WHERE id > 49999") == "20000000"
