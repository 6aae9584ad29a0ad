"""What `read_kafka` refuses before it asks any broker. tests/kafka has the rest."""

import pytest

CALL = "read_kafka(bootstrapServers => '127.0.0.1:1', subscribe => 't'"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("read_kafka(subscribe => 't')", "needs bootstrapServers"),
        ("read_kafka(bootstrapServers => 'b')", "just one of `subscribe`"),
        ("read_kafka('b', 't')", "expected an option"),
        ("read_kafka(bootstrapServers => 'b', subscribe => 'a b')", "must be names of topics"),
        ("read_kafka(bootstrapServers => 'b', subscribePattern => '(')", "must be a regular expression"),
        ("read_kafka(bootstrapServers => 'b', subscribe => secret('a', 'b'))", "cannot be a secret"),
        (CALL + ", assign => '{}')", "just one of `subscribe`"),
        (CALL + ", startingOffset => 'earliest')", "did you mean `startingOffsets`?"),
        (CALL + ", startingOffsets => 'first')", "must be earliest, latest, or JSON"),
        (CALL + ", failOnDataLoss => 0)", "must be true or false"),
        (CALL + ", `kafka.isolation.level` => 'read_uncommitted')", "must be read_committed"),
        (CALL + ", `kafka.plugin.library.paths` => 'x')", "is not an option of read_kafka"),
        (CALL + ", `kafka.client.id` => upper('x'))", "expected a string, secret(scope, key)"),
        (CALL + ", `kafka.sasl.password` => secret('no', 'such-key'))", "needs ATOLL_SECRET_NO_SUCH_KEY to be set"),
        (CALL + ", `kafka.ssl.truststore.location` => 'ca.pem')", "is not there"),
        (CALL + ", `kafka.security.protocol` => 'TLS')", "security.protocol"),
    ],
)
def test_a_wrong_option_is_named(project, call, words):
    project.model("t", f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {call}")
    said = project.refusal("refresh")
    assert words in said and "models/t.sql" in said


def test_only_a_streaming_table_keeps_records(project):
    project.model("t", f"SELECT count(*) AS n FROM {CALL})")
    assert "a materialized view cannot read from Kafka" in project.refusal("refresh")
    assert "only a streaming table or a flow" in project.refusal("sql", f"SELECT * FROM STREAM {CALL})")
