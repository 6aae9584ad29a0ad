import os

import pytest
import servers

from harness.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def s3(seaweed, monkeypatch):
    """Points Atoll at the S3 server, through a proxy, and away from any account of the user's own."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with servers.proxy(seaweed.s3_port) as proxy:
        for name, value in (servers.credentials(proxy.port) | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(name, value)
        yield proxy
