"""Each committed record is taken once, and a loss is never silent."""

import json
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import debezium
import pytest
from confluent_kafka.admin import NewPartitions

from harness.service import Service


@pytest.fixture
def stream(project, read):
    def define(**options):
        query = f"SELECT value::string::int AS n FROM STREAM {read(**options)}"
        project.model("taken", f"CREATE STREAMING TABLE taken AS {query}")

    define()
    return define


def taken(project, *flags):
    report = project.refresh(*flags)["taken"]
    assert report["status"] != "failed", report
    return sorted(project.warehouse.read("taken")["n"].to_pylist())


def status(project):
    return json.loads(project.output("status", "--json"))["models"][0]


def test_the_columns_are_those_of_spark(project, broker, topic, read):
    headers = [("a", b"1"), ("a", None)]
    broker.send(topic, ["é"], key="k", partition=2, timestamp=1_700_000_000_123, headers=headers)
    broker.send(topic, [None], key=None, partition=2, timestamp=1)
    project.model("t", f"CREATE STREAMING TABLE t AS SELECT * FROM STREAM {read(includeHeaders='true')}")
    project.output("refresh")

    rows = sorted(project.warehouse.read("t").to_pylist(), key=lambda row: row["offset"])
    assert [round(row.pop("timestamp").timestamp() * 1000) for row in rows] == [1_700_000_000_123, 1]
    place = {"topic": topic, "partition": 2, "timestampType": 0}
    headers = [{"key": key, "value": value} for key, value in headers]
    assert rows == [
        place | {"key": b"k", "value": "é".encode(), "offset": 0, "headers": headers},
        place | {"key": None, "value": None, "offset": 1, "headers": None},
    ]
    assert project.rows(f"SELECT partition, offset, key::string FROM {read()} ORDER BY offset") == [
        [2, 0, "k"],
        [2, 1, None],
    ]


def test_each_refresh_takes_what_is_new(project, broker, topic, stream):
    assert taken(project) == []
    for count, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        broker.send(topic, range(100 * count, 100 * count + 100), broker.producer(compression_type=codec))
        assert taken(project) == list(range(100 * count + 100)), codec
    assert project.refresh()["taken"]["status"] == "unchanged"
    assert taken(project, "--full-refresh") == list(range(500))


def test_a_backlog_larger_than_the_memory_limit(project, broker, topic, read, stream):
    producer = broker.producer(compression_type="lz4")
    for start in range(0, 300_000, 50_000):
        broker.send(topic, (f"{n:1000}" for n in range(start, start + 50_000)), producer, key=None)
    assert taken(project, "--memory-limit", "256MB") == list(range(300_000))
    assert len(project.rows(f"SELECT offset FROM {read()} LIMIT 3")) == 3


def test_only_committed_transactions_count(project, broker, topic, stream):
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions()

    def transaction(values, ending):
        producer.begin_transaction()
        broker.send(topic, values, producer)
        ending()
        # The broker answers before it has marked the partitions.
        time.sleep(0.5)

    transaction(range(10), producer.commit_transaction)
    transaction(range(10, 20), producer.abort_transaction)
    assert taken(project) == list(range(10))
    transaction(range(20, 30), producer.abort_transaction)
    assert status(project)["status"] == "current"

    # What follows an open transaction waits for it.
    transaction(range(30, 60), lambda: broker.send(topic, [60]))
    assert taken(project) == list(range(10))
    producer.commit_transaction()
    time.sleep(0.5)
    assert taken(project) == [*range(10), *range(30, 61)]
    assert project.refresh()["taken"]["status"] == "unchanged"

    # One connection reads the same end again and again.
    with Service(project.root) as service:
        for _ in range(3):
            code, answer = service.post("/api/sql", sql="REFRESH STREAMING TABLE taken FULL")
            assert code == 200, answer
            assert project.warehouse.read("taken").num_rows == 41


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"startingOffsets": None}, 10),
        ({"startingOffsets": "latest"}, 10),
        ({"startingOffsets": '{"TOPIC": {"0": 4, "1": -2, "2": -1}}'}, 4),
        ({"startingTimestamp": 6500}, 7),
        ({"subscribe": None, "assign": '{"TOPIC": [0]}'}, 0),
    ],
)
def test_where_a_stream_starts(project, broker, topic, stream, options, first):
    producer = broker.producer()
    for n in range(10):
        broker.send(topic, [n], producer, partition=0, timestamp=1 + 1000 * n)
    stream(**{name: value and str(value).replace("TOPIC", topic) for name, value in options.items()})
    warnings = project.refresh()["taken"].get("warnings", [])
    assert any("are left out" in warning for warning in warnings) == (options == {"startingOffsets": None})

    broker.send(topic, [10], partition=0)
    assert taken(project) == list(range(first, 11))


def test_partitions_and_topics_that_come_later_are_read_whole(project, broker, topic, stream):
    stream(subscribe=None, subscribePattern=rf"{topic}(\\.\\w+)?", startingOffsets="latest")
    assert taken(project) == []
    broker.admin.create_partitions([NewPartitions(topic, 4)])[topic].result()
    broker.wait_for(topic, 4)
    broker.send(topic, [1], partition=3)
    broker.send(broker.create(f"{topic}.more"), [2])
    broker.send(broker.create(f"not-{topic}"), [3])
    assert taken(project) == [1, 2]


def test_records_that_were_removed_are_an_error_with_a_way_on(project, broker, topic, stream):
    broker.send(topic, range(5), partition=1)
    assert taken(project) == list(range(5))
    broker.send(topic, range(5, 10), partition=1)
    broker.remove_before(topic, 1, 5)
    assert taken(project) == list(range(10))

    broker.send(topic, range(10, 15), partition=1)
    broker.remove_before(topic, 1, 13)
    said = project.refusal("refresh")
    assert f"offsets 10 to 12 of `{topic}`, partition 1, were removed" in said and "failOnDataLoss" in said
    assert project.warehouse.read("taken").num_rows == 10

    stream(failOnDataLoss="false")
    assert "offsets 10 to 12" in project.refresh()["taken"]["warnings"][0]
    assert taken(project) == [*range(10), 13, 14]


@pytest.mark.parametrize("records", [2, 9])
def test_a_topic_that_was_made_again_is_seen(project, broker, topic, read, stream, records):
    stream(failOnDataLoss="false")
    broker.send(topic, range(5), partition=0)
    assert taken(project) == list(range(5))
    broker.delete(topic)
    assert f"there is no topic `{topic}`" in project.refusal("refresh")
    broker.send(broker.create(topic), range(100, 100 + records), partition=0)

    said = project.refusal("refresh")
    assert "was made again" in said and "CREATE FLOW" in said
    query = f"SELECT value::string::int AS n FROM STREAM {read()}"
    project.model("taken", f"CREATE STREAMING TABLE taken; CREATE FLOW anew AS INSERT INTO taken BY NAME {query}")
    assert taken(project) == [*range(5), *range(100, 100 + records)]


def test_compaction_is_no_loss(project, broker, read, stream):
    topic = broker.create(None, 1, {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    stream(subscribe=topic)
    broker.send(topic, [1], key="same")
    assert taken(project) == [1]
    broker.send(topic, [2, 3], key="same")
    time.sleep(0.1)
    broker.send(topic, [4])
    while project.rows(f"SELECT count(*) FROM {read(subscribe=topic)}") != [[2]]:
        time.sleep(0.2)
    assert taken(project) == [1, 3, 4]


def test_a_record_that_fails_the_query_is_kept_for_a_better_one(project, broker, topic, read, stream):
    broker.send(topic, [1, "two", 3])
    assert "two" in project.refusal("refresh")
    view = f"CREATE TEMPORARY VIEW raw AS SELECT try_cast(value::string AS INT) AS n FROM STREAM {read()}"
    twice = "SELECT n FROM STREAM raw WHERE n > 0 UNION ALL SELECT -n FROM STREAM raw WHERE n > 0"
    project.model("taken", f"{view}; CREATE STREAMING TABLE taken AS {twice}")
    assert taken(project) == [-3, -1, 1, 3]


def test_refreshes_that_race_take_each_record_once(project, broker, topic, stream):
    for turn in range(5):
        broker.send(topic, range(50 * turn, 50 * turn + 50))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda _: project.output("refresh"), range(3)))
    assert taken(project) == list(range(250))


def test_status_counts_what_waits_and_for_how_long(project, broker, topic, stream):
    taken(project)
    broker.send(topic, range(7), timestamp=int(1000 * (time.time() - 3600)))
    behind = status(project)
    assert (behind["status"], behind["records_waiting"]) == ("behind", 7) and 3600 <= behind["lag_seconds"] < 7200
    assert "7 new records" in project.output("status")
    taken(project)
    assert (status(project)["status"], status(project)["records_waiting"]) == ("current", 0)


def test_a_broker_that_hangs_or_is_gone_fails_the_refresh_and_loses_nothing(project, broker, topic, stream):
    stream(**{"kafkaConsumer.pollTimeoutMs": 2000})
    broker.send(topic, range(5))
    broker.process.send_signal(signal.SIGSTOP)
    assert "no broker answers" in project.refusal("refresh")
    broker.kill()
    assert "Connection refused" in project.refusal("refresh")
    broker.start()
    stream()
    assert taken(project) == list(range(5))


def test_stored_positions_go_on(project, broker):
    stored = Path(__file__).parents[2] / "fixtures/warehouses/format-2-kafka"
    shutil.copytree(stored / "models", project.root / "models", dirs_exist_ok=True)
    shutil.unpack_archive(stored / "lake.tar.gz", project.root, filter="data")
    broker.send(broker.create("stored", 1), range(5), timestamp=1000)
    assert taken(project, "--var", f"brokers={broker.address}") == list(range(5))


def test_the_example_follows_debezium_into_an_aggregate(project, broker):
    shutil.copytree(debezium.EXAMPLE, project.root, dirs_exist_ok=True)
    broker.create(debezium.TOPIC)
    orders, chance, producer = {}, random.Random(1), broker.producer()
    flags = ["--var", f"brokers={broker.address}"]
    for _ in range(4):
        for key, value in debezium.changes(orders, chance, 500):
            producer.produce(debezium.TOPIC, value, key)
        producer.flush()
        project.output("refresh", *flags)
        assert sorted(project.rows("SELECT * FROM spending", *flags)) == debezium.spending(orders)
    project.output("verify", *flags)
