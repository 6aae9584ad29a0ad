"""What a stream has taken is stored at a cost that follows its new files, and none is taken twice."""

import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parent.parent / "fixtures" / "warehouses" / "format-2"
MODEL = (STORED / "models" / "m.sql").read_text()


def land(project, numbers):
    for number in numbers:
        project.write(f"landing/{number:05}.csv", f"n\n{number}\n")


def taken(project):
    project.output("refresh")
    return sorted(project.warehouse.read("m")["n"].to_pylist())


def stored(project, pattern):
    return sorted((project.warehouse.path("m") / "_atoll" / "progress").glob(pattern))


@pytest.fixture
def stream(project):
    project.model("m", MODEL)
    land(project, range(900))
    assert taken(project) == list(range(900))
    return project


def test_a_new_file_does_not_rewrite_the_list(stream):
    (part,) = stored(stream, "*.part")
    land(stream, [900])
    assert taken(stream) == list(range(901))
    record = stored(stream, "*.json")[-1]
    assert stored(stream, "*.part") == [part] and record.stat().st_size < 2000
    assert json.loads(record.read_text())["format"] == 2


def test_lists_are_merged_and_those_that_no_record_names_go(stream):
    count = 900
    for new in [210, 210, 210, *[1] * 44]:
        land(stream, range(count, count + new))
        count += new
        stream.output("refresh")
    assert taken(stream) == list(range(count))
    named = json.loads(stored(stream, "*.json")[-1].read_text())["parts"]
    assert len(named) == 3 and [part.name for part in stored(stream, "*.part")] == named


@pytest.mark.parametrize("damage", [Path.unlink, lambda part: part.write_text("{}")], ids=["lost", "emptied"])
def test_a_damaged_list_repeats_no_row(stream, damage):
    land(stream, range(900, 1200))
    stream.output("refresh")
    damage(stored(stream, "*.part")[-1])
    stream.run("refresh")
    assert stream.warehouse.read("m").num_rows == 1200
    stream.output("sql", "RESTORE TABLE m TO VERSION AS OF 0")
    assert taken(stream) == list(range(1200))


def test_a_stream_of_format_2_goes_on(project):
    shutil.unpack_archive(STORED / "lake.tar.gz", project.root, filter="data")
    project.model("m", MODEL)
    land(project, range(305))
    assert taken(project) == list(range(305))
    assert project.warehouse.delta("m").version() == 2
