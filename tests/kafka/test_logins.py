"""TLS and SASL, and that a secret goes nowhere but to its brokers."""

import pytest
from broker import MODULES, PASSWORD, USER

from harness.service import Service

SECRET = "secret('kafka', 'reader-password')"


@pytest.fixture
def login(broker, topic, monkeypatch):
    """Writes a call for a listener. The options are SQL, by their names after `kafka.`."""
    monkeypatch.setenv("ATOLL_SECRET_KAFKA_READER_PASSWORD", PASSWORD)
    broker.send(topic, range(3))

    def call(listener, options):
        usual = {
            "bootstrap.servers": f"'{broker.at(listener)}'",
            "security.protocol": f"'{listener}'",
            "ssl.truststore.location": f"'{broker.folder}/authority.pem'",
        }
        given = ", ".join(f"`kafka.{name}` => {value}" for name, value in (usual | options).items() if value)
        return f"read_kafka(subscribe => '{topic}', startingOffsets => 'earliest', {given})"

    return call


def jaas(module, password=SECRET):
    return f"""concat('{MODULES}.{module} required username="{USER}" password="', {password}, '";')"""


PLAIN = {"sasl.mechanism": "'PLAIN'", "sasl.jaas.config": jaas("plain.PlainLoginModule")}


def test_each_way_of_logging_in(project, broker, login):
    def pem(name):
        return f"'{(broker.folder / name).read_text()}'"

    client = broker.folder / "client"
    project.write("certificates/ca.pem", (broker.folder / "authority.pem").read_text())
    for listener, options in [
        ("SASL_SSL", PLAIN),
        ("SASL_SSL", {"sasl.mechanism": "'SCRAM-SHA-512'", "sasl.jaas.config": jaas("scram.ScramLoginModule")}),
        ("SASL_SSL", {"sasl.username": f"'{USER}'", "sasl.password": f"'' || {SECRET}"}),
        ("SASL_SSL", PLAIN | {"ssl.truststore.location": "'certificates/ca.pem'"}),
        ("SASL_SSL", PLAIN | {"ssl.truststore.location": None, "ssl.truststore.certificates": pem("authority.pem")}),
        ("SSL", {"ssl.keystore.location": f"'{client}.p12'", "ssl.keystore.password": SECRET}),
        ("SSL", {"ssl.certificate.location": f"'{client}.pem'", "ssl.key.location": f'"{client}.key"'}),
        ("SSL", {"ssl.keystore.certificate.chain": pem("client.pem"), "ssl.keystore.key": pem("client.key")}),
    ]:
        assert project.rows(f"SELECT count(*) FROM {login(listener, options)}") == [[3]], options


def test_a_refusal_names_its_cause(project, broker, login):
    by_name = {"bootstrap.servers": f"'localhost:{broker.ports['SASL_SSL']}'"}
    for listener, options, cause in [
        ("SASL_SSL", {"sasl.jaas.config": jaas("plain.PlainLoginModule", "'wrong'")}, "Invalid username or password"),
        ("SASL_SSL", PLAIN | {"ssl.truststore.location": f"'{broker.folder}/stranger.pem'"}, "verify failed"),
        ("SASL_SSL", PLAIN | {"ssl.truststore.location": None}, "verify failed"),
        ("SASL_SSL", PLAIN | by_name, "verify failed"),
        ("SASL_SSL", PLAIN | {"ssl.truststore.location": f"'{broker.folder}/authority.p12'"}, "must be PEM"),
        ("SASL_SSL", PLAIN | {"sasl.mechanism": "'GSSAPI'"}, "GSSAPI"),
        ("SSL", {}, "certificate"),
    ]:
        said = project.refusal("sql", f"SELECT * FROM {login(listener, options)}")
        assert cause in said and PASSWORD not in said, said
    unchecked = PLAIN | by_name | {"ssl.endpoint.identification.algorithm": "''"}
    assert project.rows(f"SELECT count(*) FROM {login('SASL_SSL', unchecked)}") == [[3]]


def test_a_secret_is_neither_stored_nor_logged(project, login, monkeypatch):
    monkeypatch.setenv("ATOLL_LOG", "trace")
    done = project.run("sql", f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {login('SASL_SSL', PLAIN)}")
    assert project.warehouse.read("t").num_rows == 3 and PASSWORD not in done.stdout + done.stderr
    assert not any(PASSWORD.encode() in file.read_bytes() for file in project.root.rglob("*") if file.is_file())


def test_the_service_reads_only_what_a_model_file_does(project, broker, topic, login):
    own = login("SASL_SSL", PLAIN)
    project.model("t", f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {own}")
    with Service(project.root) as service:
        assert service.post("/api/sql", sql=f"SELECT count(*) FROM {own}")[1]["rows"] == [[3]]
        for other in (login("PLAINTEXT", PLAIN), own.replace(topic, broker.create())):
            code, answer = service.post("/api/sql", sql=f"SELECT count(*) FROM {other}")
            assert code == 400 and "outside the project's sources" in str(answer)
