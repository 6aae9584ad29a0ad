"""Development and production, from one `atoll.toml`."""

import pytest

from harness.service import Service

SETTINGS = """
warehouse = "${env}_lake"
default_target = "dev"
vars = { env = "dev", least = 0 }

[targets.dev]

[targets.prod]
schema = "gold"
vars.env = "prod"
"""


@pytest.fixture(autouse=True)
def model(project):
    project.write("atoll.toml", SETTINGS)
    project.model("m", "SELECT '${env}' AS env, ${least} AS least")


def test_each_target_has_its_settings_over_the_projects(project, monkeypatch):
    assert project.refresh().keys() == {"m"}
    assert project.refresh("--target", "prod", "--var", "least=5").keys() == {"gold.m"}
    assert (project.root / "dev_lake/m").is_dir() and (project.root / "prod_lake/gold/m").is_dir()
    assert project.rows("SELECT * FROM m") == [["dev", 0]]
    monkeypatch.setenv("ATOLL_TARGET", "prod")
    assert project.rows("SELECT * FROM m") == [["prod", 5]]


def test_a_service_keeps_to_its_target(project):
    project.refresh("--target", "prod")
    with Service(project.root, "--target", "prod") as service:
        assert service.post("/api/sql", sql="SELECT env FROM m")[1]["rows"] == [["prod"]]


def test_mistakes_name_their_place(project):
    assert "the targets are dev, prod" in project.refusal("refresh", "--target", "test")
    project.write("atoll.toml", SETTINGS + "warehuose = 'x'")
    assert "atoll.toml:11" in (said := project.refusal("refresh")) and "did you mean `warehouse`" in said
    project.write("atoll.toml", 'warehouse = "${evn}_lake"')
    assert "atoll.toml:1" in (said := project.refusal("refresh")) and "`evn`" in said
    assert not list(project.root.glob("*lake*/m"))


def test_a_warehouse_that_was_made_under_the_unfilled_name_stays_in_use(project):
    project.write("atoll.toml", 'vars = { env = "dev", least = 0 }')
    project.refresh()
    (project.root / "lake").rename(project.root / "${env}_lake")
    project.write("atoll.toml", SETTINGS)
    done = project.run("refresh")
    assert "unchanged" in done.stdout and "${env}_lake" in done.stderr
