"""A materialized view over read_files holds what a fresh build would, whatever the history of its files."""

import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def result(project, query):
    found = json.loads(project.output("sql", "--json", query))
    return found["columns"], sorted(found["rows"], key=str)


def test_a_fraction_after_a_whole_number_is_summed(project):
    project.model("m", "SELECT sum(n) AS n FROM read_files('in')")
    for name, value in [("b", 1), ("c", 1.5)]:
        project.write(f"in/{name}.csv", f"n\n{value}\n")
        assert not project.refresh()["m"].get("warnings")
    assert result(project, "SELECT * FROM m")[1] == [[2.5]]

    # Neither an earlier name, nor a narrower type, nor a new column has the other files read again.
    for name, text in [("a", "n\n2\n"), ("d", "note,n\nx,3\n")]:
        project.write(f"in/{name}.csv", text)
        for old in (project.root / "in").glob("[bc].csv"):
            rewrite_unseen(old, bytes(old.stat().st_size))
        assert project.refresh("--strategy", "incremental")["m"]["strategy"] == "incremental"
    assert result(project, "SELECT * FROM m")[1] == [[7.5]]


def rewrite_unseen(path, content):
    """Changes a file, but not its size or time."""
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(("content", "words"), [(b"n\n999\n", "differs"), (b"n\n1.5\n", "DOUBLE in the files")])
def test_verify_reads_the_files_themselves(project, content, words):
    project.model("m", "SELECT sum(n) AS n FROM read_files('in')")
    project.write("in/a.csv", "n\n100\n")
    project.output("refresh")
    project.write("in/waiting.csv", "n\n5\n")
    assert "matches" in project.output("verify")
    rewrite_unseen(project.root / "in/a.csv", content)
    done = project.run("verify")
    assert done.returncode == 1 and words in done.stdout + done.stderr


def test_a_copy_without_a_survey_is_checked_once_and_healed(project):
    for name in ("right", "wrong"):
        project.model(name, f"SELECT sum(n) AS n FROM read_files('{name}')")
        project.write(f"{name}/a.csv", "n\n100\n")
    project.output("refresh")
    for path in project.root.glob("lake/*/_atoll/files/*/_atoll/progress/*"):
        record = json.loads(path.read_text())
        del record["state"]["flows"]["files"]["survey"]
        path.write_text(json.dumps(record))
    rewrite_unseen(project.root / "wrong/a.csv", b"n\n1.5\n")
    reports = project.refresh()
    assert reports["right"]["rows_inserted"] == 0 and result(project, "SELECT * FROM wrong")[1] == [[1.5]]
    assert {report["status"] for report in project.refresh().values()} == {"unchanged"}


def test_paths_in_the_rows_follow_a_project_that_is_moved(project):
    project.model("m", "SELECT _metadata.file_path FROM read_files('in')")
    project.write("in/a.csv", "n\n1\n")
    project.output("refresh")
    project.root = project.root.rename(project.root.with_name(project.root.name + "_moved"))
    project.output("refresh")
    assert result(project, "SELECT * FROM m")[1] == [[str(project.root / "in/a.csv")]]


TEXTS = ["", "", "1", "2", "3.0", "1.5", "007", "true", "2025-01-01", "2025-01-01 10:00:00", "NaN", str(2**60 + 1)]
VALUES = [None, None, 1, 2, 1.5, "5", 2**60 + 1, {}, {"p": 1}, {"q": None}, {"Q": 0.5, "p": 2}, [], [1], [{"p": 1}]]
ARRAYS = [pa.array([1], pa.int32()), pa.array([2**40]), pa.array([0.5]), pa.array([None]), pa.array([{"p": 1}])]


def write_at_random(path, rng):
    path.parent.mkdir(parents=True, exist_ok=True)
    names, rows = rng.sample(["x", rng.choice("yY"), "z"], rng.randint(0, 2)), rng.choice([0, 1, 1, 2])
    if path.suffix == ".csv":
        lines = [["id", *names]] + [["1", *(rng.choice(TEXTS) for _ in names)] for _ in range(rows)]
        path.write_text("".join(",".join(line) + "\n" for line in lines))
    elif path.suffix == ".json":
        objects = [{"id": 1} | {name: rng.choice(VALUES) for name in names} for _ in range(rows)]
        path.write_text("".join(json.dumps(row) + "\n" for row in objects))
    else:
        pq.write_table(pa.table({"id": [1]} | {name: rng.choice(ARRAYS) for name in names})[:rows], path)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_any_history_gives_what_reading_all_the_files_does(project, extension, seed):
    rng = random.Random(f"{extension} {seed}")
    options = rng.choice(["", ", schemaEvolutionMode => 'rescue'", ", schemaHints => 'z STRING'"])
    query = f"SELECT * FROM read_files('in'{options})"
    project.model("m", query)
    project.write("in/k=1/m.json", '{"id": 0}')
    for step in range(10):
        path = project.root / "in" / rng.choice(["k=1", "k=1", "k=0.5"]) / f"{rng.choice('abcdwxyz')}.{extension}"
        if path.exists() and rng.random() < 0.5:
            path.unlink()
        else:
            write_at_random(path, rng)
            os.utime(path, (step, step))
        project.output("refresh")
        assert result(project, "SELECT * FROM m") == result(project, query), step
    assert "matches" in project.output("verify")
