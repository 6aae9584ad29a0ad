import pytest

from harness.callers import DuckDb, Spark
from harness.project import Project
from harness.service import Service


def pytest_addoption(parser):
    parser.addoption("--queries", type=int, default=150, help="how many random queries the property test refreshes")
    parser.addoption("--seed", type=int, default=1, help="the seed of its first batch; each next batch takes the next")
    parser.addoption("--rounds", type=int, help="how many changes a random query is refreshed after")
    parser.addoption("--forced", action="store_true", help="force indexes and rewrites on in every random batch")
    parser.addoption("--spilled", action="store_true", help="force spills in every random batch")
    parser.addoption("--every-damage", action="store_true", help="run all of the damage sweep, not a sample")
    parser.addoption("--on-spark", action="store_true", help="run delta queries on real Spark instead of DuckDB")
    parser.addoption("--update-plans", action="store_true", help="rewrite the expected text in fixtures/plans")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def force_on(monkeypatch):
    """Call it to have small tables get the indexes and the state that only large ones do."""

    def force():
        monkeypatch.setenv("ATOLL_FORCE_INDEXES", "1")
        monkeypatch.setenv("ATOLL_FORCE_REWRITES", "all")

    return force


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A service in an empty folder, for requests that bring their own schema."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def caller(request, tmp_path_factory):
    return Spark(tmp_path_factory.mktemp("spark")) if request.config.getoption("on_spark") else DuckDb()
