"""An upgrade rebuilds just the views that a correction touches, and says so. fixtures/corrections has what the first
release stored."""

import json
import shutil

import pytest

from harness.cases import FIXTURES

# What the report names, and the right value. The release had stored another.
CORRECTED = {
    "spread": ("variance", 4.0),
    "thirds": ("decimal", "0.6666666666667"),
    "padded": ("BINARY", "00AABB"),
    "previous": ("`lag`", "007"),
    "swapped": ("column list", 10),
}


@pytest.fixture
def upgraded(project):
    shutil.copytree(FIXTURES / "corrections" / "models", project.root / "models", dirs_exist_ok=True)
    shutil.unpack_archive(FIXTURES / "corrections" / "project.tar.gz", project.root, filter="data")
    return project


def column(project, query):
    return sorted(value for (value,) in json.loads(project.output("sql", "--json", query))["rows"])


def test_just_the_corrected_views_are_rebuilt(upgraded):
    assert all(column(upgraded, f"SELECT x FROM {name}") != [right] for name, (_, right) in CORRECTED.items())
    reports = upgraded.refresh()
    assert {name for name, report in reports.items() if report["strategy"] == "full"} == set(CORRECTED)
    for name, (subject, right) in CORRECTED.items():
        assert reports[name]["reason"].startswith("this version of Atoll corrects")
        assert subject in reports[name]["reason"]
        assert column(upgraded, f"SELECT x FROM {name}") == [right]
    assert {report["status"] for report in upgraded.refresh().values()} == {"unchanged"}


def test_streams_and_the_other_views_go_on(upgraded):
    upgraded.output("sql", "INSERT INTO t VALUES (3, 6, 0, '007', NULL)")
    upgraded.write("landing/2.csv", "n\n4\n")
    reports = upgraded.refresh("--strategy", "incremental")
    assert {report["strategy"] for name, report in reports.items() if name not in CORRECTED} == {"incremental"}
    assert column(upgraded, "SELECT id FROM streamed") == [1, 2, 3]
    assert column(upgraded, "SELECT n FROM landed") == [1, 2, 4]
    assert column(upgraded, "SELECT id FROM latest") == [2, 3]
    upgraded.output("verify")


def test_an_edit_after_the_upgrade_is_not_taken_for_a_correction(upgraded):
    upgraded.output("refresh")
    models = upgraded.root / "models" / "corrected.sql"
    models.write_text(models.read_text().replace("var_pop", "var_samp"))
    assert upgraded.refresh()["spread"]["reason"] == "its query changed"
