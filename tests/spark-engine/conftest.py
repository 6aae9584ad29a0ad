import cluster
import pytest
from iceberg import IcebergProject

from harness.project import Project


def pytest_addoption(parser):
    parser.addoption("--remote", help="the address that `tests/spark-engine/run --serve` printed")
    parser.addoption("--seed", type=int, default=1, help="the seed of the random queries")


@pytest.fixture(scope="session")
def remote(request):
    if given := request.config.getoption("remote"):
        yield given
    else:
        with cluster.server(cluster.SMALL | cluster.CONTRARY) as address:
            yield address


@pytest.fixture
def project(tmp_path, remote):
    """A project that refreshes on Spark."""
    project = Project(tmp_path / "project")
    project.write("atoll.toml", f'engine = "spark"\nremote = "{remote}"\n')
    return project


@pytest.fixture
def as_if_large(project):
    """Treats tables of a few rows as it does large ones, whose reading is narrowed by the change's keys."""
    with (project.root / "atoll.toml").open("a") as settings:
        settings.write("[spark]\natoll.smallTableRows = 0\n")


@pytest.fixture
def session(remote, project):
    """A session of the test's own, to write sources and read results."""
    with cluster.client(remote, project.warehouse.root) as session:
        yield session


@pytest.fixture
def on_iceberg(project, session, tmp_path):
    return IcebergProject(project.root, session, tmp_path)


@pytest.fixture(params=["delta", "iceberg"])
def either(request):
    """A project of each table format."""
    return request.getfixturevalue("project" if request.param == "delta" else "on_iceberg")
