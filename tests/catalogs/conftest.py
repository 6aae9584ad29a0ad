import os
import sys
import uuid

import pytest
import servers
import spark as sparks
import unity as unities

from harness.project import Project


@pytest.fixture(autouse=True)
def no_account(monkeypatch, tmp_path):
    """Keeps every client from any account of the user's own."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    nowhere = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": tmp_path / "aws-config"}
    for name, value in (servers.credentials(1) | nowhere | {"AWS_SHARED_CREDENTIALS_FILE": os.devnull}).items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.warehouse.create("t", "id BIGINT, g VARCHAR, v INT")
    project.warehouse.insert("t", "SELECT range, 'g' || range % 3, range % 7 FROM range(100)")
    return project


@pytest.fixture
def schema():
    """The name of one that no other test has."""
    return f"s{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def unity(tmp_path_factory):
    with unities.server(tmp_path_factory.mktemp("unity")) as server:
        yield server


@pytest.fixture
def proxy(unity):
    """Atoll reaches the server through this."""
    with servers.proxy(unity.port) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture(scope="session")
def spark(unity):
    """It knows Unity Catalog as `prod`, and the same server's Iceberg tables as `rest`."""
    session = sparks.start(sparks.jars() / "*", unities.connector())
    for name, value in {
        "prod": "io.unitycatalog.spark.UCSingleCatalog",
        "prod.uri": unity.uri,
        "prod.token": "none",
        "rest": "org.apache.iceberg.spark.SparkCatalog",
        "rest.type": "rest",
        "rest.uri": f"{unity.uri}/api/2.1/unity-catalog/iceberg",
        "rest.warehouse": unities.CATALOG,
        "rest.io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
        "rest.cache-enabled": "false",
    }.items():
        session.conf.set(f"spark.sql.catalog.{name}", value)
    return session


@pytest.fixture(scope="session")
def glue():
    """The address of moto, which stands in for it."""
    (port,) = servers.free_ports(1)
    command = [sys.executable, "-m", "moto.server", "-H127.0.0.1", f"-p{port}"]
    with servers.running(command, lambda: servers.is_listening(port)):
        yield f"http://127.0.0.1:{port}"
