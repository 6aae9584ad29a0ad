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


@pytest.fixture(scope="session")
def azurite():
    with servers.azurite() as port:
        yield port


@pytest.fixture
def azure(azurite, monkeypatch):
    """The same for Azure."""
    for name in [name for name in os.environ if name.startswith("AZURE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AZURITE_BLOB_STORAGE_URL", f"http://127.0.0.1:{azurite}")
    with servers.proxy(azurite) as proxy:
        for name, value in servers.azure_credentials(proxy.port).items():
            monkeypatch.setenv(name, value)
        yield proxy
