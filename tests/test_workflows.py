"""`workflow.dag`, `atoll run` and `atoll graph`. Order is shown by files that jobs wait for, never by the clock."""

import json
import os
import random
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from harness.project import binary


def declare(project, dag="", **jobs):
    """A job is a line for the shell, or its settings."""
    settings = {name: {"command": job} if isinstance(job, str) else job for name, job in jobs.items()}
    tables = [f"[jobs.{n}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in s.items()) for n, s in settings.items()]
    project.write("atoll.toml", "".join(tables))
    project.write("workflow.dag", dag)


def run(project, *flags):
    done = project.run("run", "--json", *flags)
    assert done.returncode != 2, done.stderr
    report = json.loads(done.stdout)
    nodes = {node["name"]: node for node in report["nodes"]}
    assert (done.returncode == 0) == all(node["status"].startswith("succeeded") for node in nodes.values())
    return nodes


def statuses(nodes):
    return {name: node["status"] for name, node in nodes.items()}


def note(name):
    return f"echo {name} >> order"


def order(project):
    names = (project.root / "order").read_text().split()
    (project.root / "order").unlink()
    return names


def until(file):
    return f"until [ -e {file} ]; do sleep 0.02; done"


def edges(project, *flags):
    nodes = json.loads(project.output("graph", "--format", "json", *flags))["nodes"]
    return {node["name"]: sorted(node["depends_on"]) for node in nodes}


def await_file(path):
    for _ in range(3000):
        if path.exists() and path.read_text():
            return path.read_text()
        time.sleep(0.02)
    raise AssertionError(f"{path} never came")


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.fixture
def shop(project):
    project.warehouse.create("sales", "k INT, amount INT")
    project.warehouse.insert("sales", "(1, 10), (2, 7)")
    project.model("totals", "SELECT k, sum(amount) AS total FROM sales GROUP BY k")
    project.model("views", "CREATE TEMPORARY VIEW large AS SELECT * FROM totals WHERE total > 8")
    project.model("best", "SELECT count(*) AS n, sum(total) AS total FROM large")
    project.write("load.sql", "INSERT INTO sales VALUES (2, ${amount})")
    publish = [binary(), "sql", "CREATE OR REPLACE TABLE published AS SELECT * FROM best"]
    declare(project, "totals <- load\npublish <- best", load={"sql": "load.sql"}, publish={"command": publish})
    return project


def test_jobs_and_models_run_as_one_graph(shop):
    assert edges(shop) == {"load": [], "totals": ["load"], "best": ["totals"], "publish": ["best"]}
    run(shop, "--var", "amount=5")
    nodes = run(shop, "--var", "amount=1", "--strategy", "incremental")
    assert shop.warehouse.read("published").to_pylist() == [{"n": 2, "total": 23}]
    assert nodes["totals"]["refresh"]["strategy"] == "incremental"
    assert "load → totals → best → publish" in shop.output("run", "--var", "amount=1").splitlines()[-1]
    assert shop.output("sql", "--format=csv", "SELECT count(*) AS n FROM atoll.event_log").split() == ["n", "6"]


def test_models_that_wait_for_no_job_read_one_version(project):
    project.warehouse.create("t", "v INT")
    project.warehouse.insert("t", "(1)")
    for name in ("a", "b", "late"):
        project.model(name, "SELECT sum(v) AS v FROM t")
    insert = {"command": [binary(), "sql", "INSERT INTO t VALUES (2)"]}
    declare(project, "insert <- a\nlate <- insert", insert=insert)
    nodes = run(project, "--jobs", "1")
    assert nodes["insert"]["started"] < nodes["b"]["started"]
    assert [project.warehouse.read(name)["v"][0].as_py() for name in ("a", "b", "late")] == [1, 1, 3]


def test_a_node_waits_for_no_layer(project):
    declare(project, "silver <- bronze\ngold <- silver", slow=until("x"), bronze="true", silver="true", gold="touch x")
    assert set(statuses(run(project, "--jobs", "2", "--timeout", "60")).values()) == {"succeeded"}


def test_the_longest_way_goes_first(project):
    declare(project, "c <- b", a=f"sleep 2; {note('a')}", b=note("b"), c=note("c"))
    run(project, "--jobs", "1")
    assert order(project) == ["b", "a", "c"]
    run(project, "--jobs", "1")
    assert order(project) == ["a", "b", "c"]


@pytest.mark.parametrize("seed", range(3))
def test_any_graph_keeps_its_order_and_its_limit(project, seed):
    chance = random.Random(seed)
    parents = {f"j{n}": {f"j{m}" for m in range(n) if chance.random() < 0.1} for n in range(30)}
    broken = set(chance.sample(sorted(parents), 2))
    jobs = {name: f"{note(name)}; sleep 0.01; {note(name)}; exit {int(name in broken)}" for name in parents}
    lines = [f"{name} <- {' '.join(above)}" for name, above in parents.items()]
    declare(project, "\n".join(chance.sample(lines, len(lines))), **jobs)
    expected = {}
    for name, above in parents.items():
        is_free = all(expected[parent] == "succeeded" for parent in above)
        expected[name] = "skipped" if not is_free else "failed" if name in broken else "succeeded"
    assert statuses(run(project, "--jobs", "3")) == expected
    running, ended = set(), set()
    for name in order(project):
        ended |= {name} & running
        running ^= {name}
        assert parents[name] <= ended and len(running) <= 3
    assert ended == {name for name, status in expected.items() if status != "skipped"}


def test_resuming_repeats_only_what_did_not_succeed(project):
    assert project.run("run", "--resume").returncode == 2
    jobs = {name: note(name) for name in "acd"} | {"b": f"{note('b')}; cat mended"}
    declare(project, "b <- a\nc <- b", **jobs)
    nodes = run(project, "--select", "+c")
    assert statuses(nodes) == {"a": "succeeded", "b": "failed", "c": "skipped"}
    assert "exit status: 1" in nodes["b"]["reason"] and "mended" in nodes["b"]["reason"]
    order(project)
    project.write("mended", "")
    assert statuses(run(project, "--resume")) == {"a": "succeeded_before", "b": "succeeded", "c": "succeeded"}
    assert order(project) == ["b", "c"]
    run(project)
    assert sorted(order(project)) == list("abcd")


def test_a_newer_record_is_refused_and_a_damaged_one_is_not(project):
    declare(project, a="true")
    run(project)
    [record] = (project.root / "lake/_atoll/runs").iterdir()
    assert json.loads(record.read_text())["format"] == 1
    record.write_text('{"format": 2}')
    assert "format version 2" in project.run("run").stderr
    record.write_text('{"format": 1, "succ')
    assert statuses(run(project)) == {"a": "succeeded"}


def test_each_failure_names_its_job(project):
    declare(project, one="exit 3", other="exit 3")
    told = project.run("run").stderr
    assert all(f"error: {name}: the command ended with exit status: 3" in told for name in ("one", "other"))


@pytest.mark.parametrize(
    "command, limit, words",
    [("run", "--timeout", "a time of 0"), ("serve", "--timeout", "a time of 0"), ("run", "--jobs", "from 1 up")],
)
def test_a_limit_of_nothing_is_refused(project, command, limit, words):
    done = project.run(command, limit, "0")
    assert done.returncode == 2 and words in done.stderr


def test_retries(project):
    third_time = f"{note('x')}; [ $(wc -l < order) -ge 3 ]"
    declare(
        project, flaky={"command": third_time, "retries": 5}, firm={"command": "false", "retries": 0}, plain="false"
    )
    nodes = run(project, "--retries", "1", "--retry-delay", "0")
    assert {name: node["attempts"] for name, node in nodes.items()} == {"flaky": 3, "firm": 1, "plain": 2}
    assert nodes["flaky"]["status"] == "succeeded"
    order(project)
    assert run(project, "--once")["flaky"]["attempts"] == 1


def test_a_timeout_stops_all_that_a_job_started(project):
    declare(project, stuck={"command": "(trap '' TERM; sleep 600) & echo $! > pid; wait", "timeout": "2s"})
    assert run(project)["stuck"]["reason"] == "it timed out after 2s"
    assert not is_running(await_file(project.root / "pid"))


def test_a_timeout_stops_a_model(project):
    project.model("m", "SELECT sum(hash(a.id, b.id)) AS h FROM range(1000000) a, range(1000000) b")
    assert "timed out" in run(project, "--timeout", "1")["m"]["reason"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_stops_its_jobs_and_resumes(project, how):
    declare(project, "b <- a\nc <- b", a=note("a"), b=f"echo $$ > pid; {until('go')}", c=note("c"))
    with subprocess.Popen([binary(), "run", "--json"], cwd=project.root, stdout=subprocess.PIPE) as process:
        pid = await_file(project.root / "pid")
        os.kill(process.pid, how)
        nodes = json.loads(process.communicate()[0])["nodes"]
    assert process.returncode == 130 and not is_running(pid)
    assert [node["status"] for node in nodes] == ["succeeded", "failed", "skipped"]
    project.write("go", "")
    run(project, "--resume")
    assert order(project) == ["a", "c"]


def test_output_goes_to_standard_error_and_words_stay_words(project):
    declare(project, say={"command": ["echo", "$(touch x); y"]}, lost={"command": ["./nothing"]}, bg="sleep 5 &")
    done = project.run("run", "--json")
    assert "say │ $(touch x); y" in done.stderr and "cannot start `./nothing`" in done.stderr
    assert json.loads(done.stdout) and not (project.root / "x").exists()


def test_selection_keeps_order_through_what_it_leaves_out(shop):
    assert edges(shop, "--select", "load,publish") == {"load": [], "publish": ["load"]}
    assert list(edges(shop, "--select", "+best")) == ["load", "totals", "best"]
    assert list(edges(shop, "--select", "sales+")) == ["totals", "best", "publish"]
    assert "did you mean `publish`?" in shop.run("run", "--select", "publsh").stderr


@pytest.mark.parametrize(
    "dag",
    [
        "\ufeff# first\r\n\r\n\tTOTALS<-load # why\r\nlive.totals <- load\r\npublish <- best",
        "load\ntotals <-\ntotals <- `load`,\npublish <- best, best\n",
    ],
)
def test_ways_of_writing_the_same_graph(shop, dag):
    expected = edges(shop)
    shop.write("workflow.dag", dag)
    assert edges(shop) == expected


@pytest.mark.parametrize(
    "dag, place, words",
    [
        ("\n# x\ntotals <- laod", "3:11", "did you mean `load`?"),
        ("nowhere <- load", "1:1", "[jobs.nowhere]"),
        ("totals <- sales", "1:11", "only a source"),
        ("large <- load", "1:1", "temporary view"),
        ("totals <- load\nload <- best", "2:9", "load <- best <- totals <- load"),
        ("load <- load", "1:9", "load <- load"),
        ("load->totals", "1:5", "wrong way"),
        ("totals load", "1:8", "expected `<-`"),
        ("best <- totals\n    load", "2:5", "does not go on"),
        ("<- load", "1:1", "no target"),
        ("best <- totals <- load", "1:16", "only one"),
        ("totals: load", "1:7", "unexpected `:`"),
        ("totals <- `load", "1:11", "not closed"),
    ],
)
@pytest.mark.parametrize("command", ["run", "graph", "validate"])
def test_mistakes_in_the_graph_are_placed(shop, command, dag, place, words):
    shop.write("workflow.dag", dag)
    done = shop.run(command)
    assert done.returncode == 2 and f"workflow.dag:{place}" in done.stderr and words in done.stderr


@pytest.mark.parametrize(
    "job, words",
    [
        ({}, "exactly one"),
        ({"command": "x", "sql": "y"}, "exactly one"),
        ({"command": []}, "empty"),
        ({"command": 3}, "a line for the shell"),
        ({"comand": "x"}, "unknown field `comand`"),
        ({"command": "x", "timeout": "soon"}, "90s"),
        ({"command": "x", "retries": -1}, "-1"),
        ({"command": "x", "cluster": "big"}, "[databricks.clusters.big]"),
    ],
)
def test_mistakes_in_a_job_are_placed(project, job, words):
    declare(project, a=job)
    done = project.run("run")
    assert done.returncode == 2 and "atoll.toml:" in done.stderr and words in done.stderr


def test_validate_reads_the_files_of_jobs(shop):
    assert "the variable `amount` is not set" in shop.run("validate").stderr
    assert shop.run("validate", "--var", "amount=1").returncode == 0
    assert "load.sql:1:" in shop.run("validate", "--var", "amount=)").stderr


def test_a_broken_model_gives_no_graph(shop):
    shop.model("totals", "SELECT FROM")
    done = shop.run("graph", "--format", "databricks")
    assert done.returncode == 1 and not done.stdout and "totals.sql:1:" in done.stderr


def test_a_chain_of_ten_thousand(project):
    declare(project, "\n".join(f"j{n + 1} <- j{n}" for n in range(9999)), **{f"j{n}": "false" for n in range(10000)})
    assert project.output("validate") == "10,000 jobs and no models\n"
    assert list(statuses(run(project)).values()) == ["failed"] + ["skipped"] * 9999


def test_pictures_keep_names_as_text(shop):
    shop.model("odd", 'CREATE MATERIALIZED VIEW `a<b>"&` AS SELECT * FROM totals')
    picture = ElementTree.fromstring(shop.output("graph", "--format", "svg"))
    assert {"sales", "load", "totals", 'a<b>"&'} <= {text.strip() for text in picture.itertext()}
    assert shop.output("graph", "--format", "dot").count("->") == 5
    mermaid = shop.output("graph", "--format", "mermaid")
    assert mermaid.count("-->") == 5 and '["a#60;b#62;#34;#38;"]' in mermaid
