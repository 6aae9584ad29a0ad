import os

import pytest
from dbt.adapters.factory import reset_adapters
from dbt_project import DbtProject

from harness.project import binary

pytest_plugins = ["dbt.tests.fixtures.project"]

# dbt is to call no one.
os.environ |= {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}


@pytest.fixture(scope="session", autouse=True)
def atoll_on_the_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "atoll").symlink_to(binary())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        # `dbt debug` and `dbt --version` would ask a package index for newer releases.
        patch.setattr("dbt.version.get_latest_version", lambda *_, **__: None)
        yield


@pytest.fixture
def dbt(tmp_path, monkeypatch):
    # Not the project's folder, so that nothing works only from there.
    monkeypatch.chdir(tmp_path)
    yield DbtProject(tmp_path / "project")
    # Or the next test of dbt's suite would set itself up in this warehouse.
    reset_adapters()
