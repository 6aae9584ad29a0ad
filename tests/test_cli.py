"""What each command prints, and how it ends."""

import csv
import io
import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest

from harness.project import binary
from harness.rows import bag


@pytest.fixture
def shop(project):
    project.warehouse.create("sales", "k INT, amount INT")
    project.warehouse.insert("sales", "(1, 10), (1, 5), (2, 7)")
    project.model("totals", "SELECT k, sum(amount) AS total FROM sales GROUP BY k")
    project.model("best", "SELECT max(total) AS total FROM totals")
    return project


def models(project, *arguments):
    return {model["name"]: model for model in json.loads(project.run(*arguments, "--json").stdout)["models"]}


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_refresh_reports_in_the_documented_shape(shop):
    shop.output("refresh")
    shop.warehouse.insert("sales", "(2, 1), (3, 1)")
    report = shop.refresh("--strategy", "incremental")["totals"]
    fields = ["name", "status", "strategy", "reason", "rows_inserted", "rows_deleted", "files_read", "bytes_read"]
    assert list(report) == [*fields, "seconds"]
    assert (report["strategy"], report["rows_inserted"], report["rows_deleted"]) == ("incremental", 2, 1)
    assert report["files_read"] > 0 and report["bytes_read"] > 0

    before = files(shop.root)
    assert [line.split() for line in shop.output("refresh").splitlines()[1:]] == [
        ["totals", "unchanged"],
        ["best", "unchanged"],
    ]
    assert files(shop.root) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["refresh", "--project", "nowhere"],
        ["refresh", "--project", "models"],
        ["refresh", "--strategy", "fast"],
        ["refresh", "--now", "noon"],
        ["refresh", "--threads", "0"],
        ["refresh", "--memory-limit", "lots"],
        ["refresh", "--var", "x"],
        ["rewrite", "--schema", "missing.sql", "SELECT 1"],
        ["demo", "models"],
        ["bench", "--sizes", "200"],
        ["bench", "--tables", "nope"],
    ],
)
def test_bad_usage_ends_with_2(shop, arguments):
    done = shop.run(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and "error" in done.stderr


def test_explain_works_before_a_build_and_writes_nothing(shop):
    before = files(shop.root)
    assert [model["strategy"] for model in models(shop, "explain").values()] == ["full", "full"]
    assert "totals" in shop.output("explain", "best")
    assert files(shop.root) == before

    shop.output("refresh")
    assert models(shop, "explain")["totals"]["strategy"] is None
    shop.warehouse.insert("sales", "(2, 1)")
    explained = models(shop, "explain", "--strategy", "incremental")
    assert (explained["totals"]["strategy"], explained["best"]["after"]) == ("incremental", ["totals"])


def test_verify_shows_the_rows_that_differ(shop):
    assert {model["status"] for model in models(shop, "verify").values()} == {"skipped"}
    shop.output("refresh")
    shop.warehouse.insert("sales", "(9, 9)")
    assert {model["status"] for model in models(shop, "verify").values()} == {"matches"}

    shop.warehouse.delta("totals").update({"total": "99"}, predicate="k = 2")
    done = shop.run("verify", "--select", "totals")
    assert done.returncode == 1 and "99" in done.stdout
    verdict = models(shop, "verify")["totals"]
    assert (verdict["status"], verdict["missing"], verdict["unexpected"]) == ("differs", [[2, 7]], [[2, 99]])


def test_status_passes_lag_down_the_graph(shop):
    assert models(shop, "status")["best"]["status"] == "unbuilt"
    shop.output("refresh")
    assert models(shop, "status")["best"]["status"] == "current"
    shop.warehouse.insert("sales", "(2, 1)")
    status = models(shop, "status", "--now", "2999-01-01")
    assert [(s["name"], s["version"], s["latest_version"]) for s in status["totals"]["sources"]] == [("sales", 1, 2)]
    assert status["best"]["status"] == "behind" and status["best"]["lag_seconds"] > 86400
    shop.warehouse.create("sales", "k INT, amount INT")
    assert "made again" in shop.output("status")


def test_sql_loses_nothing_in_json(project):
    columns = {
        "9223372036854775807": ("BIGINT", 9223372036854775807),
        "1234567890123456789012.50": ("DECIMAL(24,2)", "1234567890123456789012.50"),
        "0.1D + 0.2D": ("DOUBLE", 0.1 + 0.2),
        "CAST(0.1 AS FLOAT)": ("FLOAT", 0.1),
        "CAST('-inf' AS DOUBLE)": ("DOUBLE", "-Infinity"),
        "TIMESTAMP '2024-01-02 03:04:05.000006'": ("TIMESTAMP", "2024-01-02T03:04:05.000006Z"),
        "X'00ff'": ("BINARY", "AP8="),
        "array(1, NULL)": ("ARRAY<INT>", [1, None]),
        "map(1, 'a')": ("MAP<INT,STRING>", [[1, "a"]]),
        "named_struct('d', DATE '2024-01-02')": ("STRUCT<d:DATE>", {"d": "2024-01-02"}),
    }
    result = json.loads(project.output("sql", "--json", "-", stdin=f"SELECT {', '.join(columns)};"))
    types = [column["type"].replace(" ", "") for column in result["columns"]]
    assert list(zip(types, result["rows"][0], strict=True)) == list(columns.values())


def test_sql_prints_csv_and_tables(project):
    query = r"""SELECT * FROM VALUES (1, 'a,"b"\n'), (22, ''), (3, NULL) AS t(n, text) ORDER BY n"""
    text = project.output("sql", "--format", "csv", query)
    assert list(csv.reader(io.StringIO(text))) == [["n", "text"], ["1", 'a,"b"\n'], ["3", ""], ["22", ""]]
    assert text.endswith('3,\n22,""\n')
    assert project.output("sql", query) == ' n  text\n 1  a,"b"\\n\n 3  NULL\n22\n'


@pytest.mark.parametrize("count", [0, 10_000, 25_000])
def test_sql_prints_results_of_any_length(project, count):
    result = json.loads(project.output("sql", "--json", f"SELECT id FROM range({count}) ORDER BY id"))
    assert result["rows"] == [[n] for n in range(count)]


def test_sql_places_a_mistake(shop):
    done = shop.run("sql", "SELECT amuont FROM sales")
    assert done.returncode == 1 and "query:1:8" in done.stderr
    assert "has not been built" in shop.run("sql", "SELECT * FROM totals").stderr


@pytest.mark.parametrize("arguments", [["sql", "SELECT * FROM range(1000000000)"], ["refresh"], ["--help"]])
def test_a_closed_pipe_is_no_error(shop, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([binary(), *arguments], cwd=shop.root, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_long_work_shows_progress_on_a_terminal(project):
    project.model("endless", "SELECT max(id % 7) AS n FROM range(10000000000)")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([binary(), "refresh"], cwd=project.root, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"endless: " not in shown:
                shown += os.read(screen, 1024)
        finally:
            process.kill()
            os.close(screen)


def test_rewrite_takes_tables_from_the_project_or_a_schema(shop):
    assert "sales_delta" in shop.output("rewrite", "SELECT k FROM sales")
    shop.write("schema.sql", "CREATE TABLE db.t (x INT)")
    answer = json.loads(shop.output("rewrite", "--json", "--schema", "schema.sql", stdin="SELECT x FROM db.t"))
    assert answer["incremental_table_names"] == ["db_t_delta"]
    done = shop.run("rewrite", "SELECT sum(k) FROM sales")
    assert done.returncode == 1 and "weighted" in done.stderr


def test_racing_refreshes_all_succeed(shop):
    for round in range(3):
        command = [binary(), "refresh", "--strategy", "incremental"]
        racers = [subprocess.Popen(command, cwd=shop.root, stdout=subprocess.DEVNULL) for _ in range(3)]
        shop.warehouse.insert("sales", f"({round}, 100)")
        assert [racer.wait() for racer in racers] == [0, 0, 0]
    shop.output("refresh")
    assert bag(shop.warehouse.read("totals")) == bag(
        shop.warehouse.query("SELECT k, sum(amount) FROM sales GROUP BY k")
    )


def test_the_demo_runs_twice_and_its_suggestions_work(project):
    assert json.loads(project.output("demo", "--json", "--orders", "2000"))["verified"]
    suggestions = project.output("demo", "--orders", "2000").partition("Try next:\n")[2]
    assert "atoll-demo-2" in suggestions
    script = f'set -e; atoll() {{ "$ATOLL" "$@"; }}\n{suggestions}'
    subprocess.run(["sh", "-c", script], cwd=project.root, check=True, capture_output=True)


def test_bench_sweeps_tpch_and_draws_it(project):
    arguments = ["--scale", "0.001", "--sizes", "1,50", "--select", "q1", "order_totals", "--svg", "sweep.svg"]
    cases = json.loads(project.output("bench", "--json", *arguments))["cases"]
    assert len({(case["change"], case["percent"], case["model"]) for case in cases}) == 8
    assert all(case["incremental_seconds"] > 0 and case["full_seconds"] > 0 for case in cases)
    dots = ElementTree.parse(project.root / "sweep.svg").findall("{*}circle")
    assert len(dots) == 8 + 2


def test_bench_leaves_a_project_as_it_was(shop, tmp_path_factory):
    shop.warehouse.insert("sales", "SELECT i % 9, i FROM range(500) r(i)")
    shop.model("lucky", "SELECT k, rand() AS luck FROM sales")
    before, scratch = files(shop.root), tmp_path_factory.mktemp("scratch")
    text = shop.output("bench", "--project", ".", "--sizes", "10", "--scratch", str(scratch))
    assert all(word in text for word in ["totals", "best", "lucky", "break-even", "within 20%"])
    assert files(shop.root) == before and not files(scratch)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_commands_and_their_options(project, shell):
    script = project.output("completions", shell)
    assert all(word in script for word in ("refresh", "translate", "full-refresh"))


def test_explain_draws_plans_and_syntax_trees(project):
    project.warehouse.create("t", "k INT, v INT")
    project.model("m", "SELECT k, sum(v) AS v FROM t WHERE '<a>&\"' <> string(k) GROUP BY k")
    picture = project.output("explain", "m", "--format", "svg", "--show", "syntax,plan,delta-syntax,delta")
    text = "".join(ElementTree.fromstring(picture).itertext())
    assert all(words in text for words in ("m: syntax tree of the delta query", "Change of t", "'<a>&\"'"))
    assert project.output("explain", "m", "--format", "dot").startswith("digraph")
