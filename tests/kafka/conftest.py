import pytest
from broker import Broker

from harness.project import Project


def pytest_addoption(parser):
    parser.addoption("--minutes", type=float, default=1, help="how long the test of kills runs")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("broker"))
    broker.start()
    yield broker
    broker.kill()


@pytest.fixture
def topic(broker):
    return broker.create()


@pytest.fixture
def read(broker, topic):
    """Writes a call of read_kafka. An option that is None is left out."""

    def call(**options):
        usual = {"bootstrapServers": broker.address, "subscribe": topic, "startingOffsets": "earliest"}
        given = [f"`{name}` => '{value}'" for name, value in (usual | options).items() if value is not None]
        return f"read_kafka({', '.join(given)})"

    return call
