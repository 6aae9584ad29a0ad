"""What holds around a refresh on Spark: it happens once, whatever fails, and either engine can go on from it."""

import random
import subprocess
import time

import pytest
from servers import free_ports

from harness.project import binary
from harness.rows import bag

MODELS = {
    "totals": "SELECT k, count(*) AS n, sum(v) AS v, max(v) AS top FROM t GROUP BY k HAVING count(*) > 0",
    "copies": "SELECT t.k, v, label FROM t LEFT JOIN labels ON labels.k = t.k",
}


def set_up(project):
    for name, sql in MODELS.items():
        project.model(name, sql)
    project.warehouse.create("t", "k INT, v INT")
    project.warehouse.insert("t", "(1, 1), (1, 1), (2, 5), (NULL, 7)")
    project.warehouse.create("labels", "k INT, label STRING")
    project.warehouse.insert("labels", "(1, 'it''s \\ `one` ${x}')")


def check(project, *flags, strategies=("incremental",)):
    reports = project.refresh("--strategy", "incremental", *flags)
    assert all(r["status"] != "failed" and r["strategy"] in strategies for r in reports.values()), reports
    for name, sql in MODELS.items():
        assert bag(project.warehouse.read(name)) == bag(project.warehouse.query(sql))


def files(project):
    return {path: path.stat().st_mtime_ns for path in project.warehouse.root.rglob("*") if path.is_file()}


def test_a_rerun_changes_nothing(either):
    set_up(either)
    check(either, strategies=["full"])
    before = files(either)
    check(either, strategies=[None])
    assert files(either) == before


def test_a_model_moves_between_the_engines(either):
    set_up(either)
    check(either, "--engine", "embedded", strategies=["full"])
    for step, engine in enumerate(["spark", "embedded", "spark", "spark"]):
        either.warehouse.insert("t", f"({step}, {step}), (1, 1)")
        either.warehouse.delete("t", f"v = {step + 4} OR k = {step - 1}")
        check(either, "--engine", engine)
    either.output("verify")


def test_state_that_spark_lacks_moves_between_the_engines_too(project):
    query = "SELECT k, stddev(v) AS spread, sum(v / 4) AS total FROM t GROUP BY k"
    project.warehouse.create("t", "k INT, v INT")
    project.model("m", query)
    for step, engine in enumerate(["embedded", "spark", "spark", "embedded"]):
        project.warehouse.insert("t", f"(1, {step}), (1, {step * 2}), (2, 7)")
        project.warehouse.delete("t", f"v = {step - 1}")
        report = project.refresh("--engine", engine, "--strategy", "incremental")["m"]
        assert report["strategy"] == ("incremental" if step else "full"), report
        assert bag(project.warehouse.read("m")) == bag(project.warehouse.query(query))


def test_a_kill_loses_nothing_and_repeats_nothing(either):
    set_up(either)
    check(either, strategies=["full"])
    chance, whole = random.Random(1), 0.0
    for step in range(8):
        old = {name: bag(either.warehouse.query(sql)) for name, sql in MODELS.items()}
        either.warehouse.insert("t", f"({step % 3}, {step + 10})")
        either.warehouse.delete("t", f"v = {step + 8}")
        start = time.monotonic()
        with subprocess.Popen([binary(), "refresh"], cwd=either.root, stdout=subprocess.DEVNULL) as refresh:
            # One round shows how long a refresh takes, so that the kills fall within those of the others.
            if step == 0:
                assert refresh.wait() == 0
                whole = time.monotonic() - start
            time.sleep(chance.random() * whole * bool(step))
            refresh.kill()
        for name, sql in MODELS.items():
            assert bag(either.warehouse.read(name)) in (old[name], bag(either.warehouse.query(sql)))
        check(either, strategies=["incremental", None])


def test_a_path_is_not_taken_for_a_pattern(project):
    project.write("atoll.toml", (project.root / "atoll.toml").read_text() + 'warehouse = "a [lake] {1,2}* 100%41"')
    project.model("m", "SELECT id % 2 AS k, sum(id) AS total FROM t GROUP BY 1")
    for statement in ("CREATE TABLE t AS FROM range(9)", "DELETE FROM t WHERE id = 4"):
        project.output("sql", statement)
        project.output("refresh", "--strategy", "incremental")
    assert project.output("sql", "-f", "csv", "FROM m ORDER BY k") == "k,total\n0,16\n1,16\n"


def test_an_unreachable_spark_is_named_with_the_model(project):
    set_up(project)
    address = f"127.0.0.1:{free_ports(1)[0]}"
    done = project.run("refresh", "--remote", f"sc://{address}/;token=hush")
    assert done.returncode == 1 and address in done.stderr and "totals" in done.stderr
    assert "hush" not in done.stdout + done.stderr
    check(project, strategies=["full"])


def test_a_job_that_fails_halfway_gives_sparks_message(project):
    set_up(project)
    project.model("shares", "SELECT k, 10 DIV v AS share FROM t")
    project.output("refresh")
    before = bag(project.warehouse.read("shares"))
    project.warehouse.insert("t", "(3, 2), (3, 0)")
    report = project.refresh()["shares"]
    assert report["status"] == "failed" and "DIVIDE_BY_ZERO" in report["reason"]
    assert bag(project.warehouse.read("shares")) == before
    project.warehouse.delete("t", "v = 0")
    assert project.refresh("--strategy", "incremental")["shares"]["rows_inserted"] == 1
    project.output("verify")


@pytest.mark.parametrize("engine", ["spark", "embedded"])
@pytest.mark.parametrize("form", ["delta", "iceberg"])
def test_spark_reads_partitions_and_every_type(project, session, engine, form):
    query = """SELECT id % 2 AS k, nullif(concat('a/b =', id % 3), 'a/b =0') AS `p q`,
        DATE '2024-01-01' + int(id % 2) AS d,
        id, tinyint(id) AS t, id / 4 AS f, id * 1.25 AS m, timestamp_seconds(id) AS at, id > 2 AS b, binary('x') AS raw,
        TIMESTAMP_NTZ '2024-01-01 01:02:03' AS local, array(id, NULL) AS xs, map('k', id) AS pairs,
        named_struct('a', id, 'b', array('x')) AS parts FROM {}"""
    project.model("m", f"CREATE MATERIALIZED VIEW m USING {form} PARTITIONED BY (k, `p q`, d) AS {query.format('t')}")
    project.warehouse.create("t", "id BIGINT")
    table = "ice.m" if form == "iceberg" else f"delta.`{project.warehouse.path('m')}`"
    for added, gone in [(range(6), 9), (range(6, 9), 2)]:
        project.warehouse.insert("t", ", ".join(f"({n})" for n in added))
        project.warehouse.delete("t", f"id = {gone}")
        project.output("refresh", "--engine", engine, "--strategy", "incremental")
        source = f"range({added.stop}) WHERE id <> {gone}"
        for shape in ("SELECT * FROM {} ORDER BY id", "SELECT min(id), max(at), count(*) FROM {} WHERE k = 1"):
            assert (
                session.sql(shape.format(table)).collect()
                == session.sql(shape.format(f"({query.format(source)})")).collect()
            )
