"""Records and Delta commits keep coming, while the service and the broker are killed again and again."""

import contextlib
import copy
import random
import shutil
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import debezium
import pyarrow as pa
from confluent_kafka import KafkaException
from deltalake import DeltaTable, write_deltalake

from harness.project import PATIENCE_SECONDS, Project
from harness.service import Service

MODELS = """
CREATE STREAMING TABLE numbers TRIGGER ON UPDATE AS
SELECT value::string::bigint AS n
FROM STREAM read_kafka(bootstrapServers => '${brokers}', subscribe => 'numbers', startingOffsets => 'earliest');

CREATE MATERIALIZED VIEW digits TRIGGER ON UPDATE AS SELECT n % 10 AS digit, count(*) AS c FROM numbers GROUP BY 1;

CREATE MATERIALIZED VIEW regions TARGET_LAG = '2 seconds' AS
SELECT region, sum(cents) AS cents FROM orders JOIN customers USING (customer_id) GROUP BY region;
"""
FLAGS = ["--interval", "0.5"]


def produce(broker, stop):
    """Transactions over both topics, of which some are aborted. Returns the orders and numbers that were committed."""
    chance, orders, numbers, start = random.Random(1), {}, [], 0
    producer = broker.producer(transactional_id="kills", transaction_timeout_ms=300_000)
    producer.init_transactions()
    while not stop.wait(0.2):
        changed, batch = copy.copy(orders), range(start, start := start + chance.randrange(1, 80))
        producer.begin_transaction()
        for key, value in debezium.changes(changed, chance, 20, keys=5000):
            producer.produce(debezium.TOPIC, value, key)
        for n in batch:
            producer.produce("numbers", str(n), str(n))
        producer.flush()
        if end(producer, commits=chance.random() < 0.8):
            orders = changed
            numbers += batch
    return orders, numbers


def end(producer, commits):
    """Tries until the broker has answered, and says whether the transaction was committed."""
    while True:
        try:
            producer.commit_transaction() if commits else producer.abort_transaction()
            return commits
        except KafkaException as error:
            assert error.args[0].retriable() or error.args[0].txn_requires_abort(), error
            commits &= not error.args[0].txn_requires_abort()


def move_customers(table, regions, stop):
    chance = random.Random(2)
    while not stop.wait(1):
        customer = chance.randrange(debezium.CUSTOMERS)
        regions[customer] = chance.randrange(5)
        DeltaTable(table).update(new_values={"region": regions[customer]}, predicate=f"customer_id = {customer}")


def resident_megabytes(service):
    return int(Path(f"/proc/{service.process.pid}/statm").read_text().split()[1]) / 256


def require_all_rows(project, orders, numbers, regions):
    """The services get there by themselves: nothing here refreshes."""
    cents = {}
    for customer, _, spent in debezium.spending(orders):
        cents[regions[customer]] = cents.get(regions[customer], 0) + spent
    wanted = {
        "SELECT n FROM numbers": [[n] for n in numbers],
        "SELECT sum(c) FROM digits": [[len(numbers)]],
        "SELECT * FROM spending": debezium.spending(orders),
        "SELECT * FROM regions": sorted(map(list, cents.items())),
    }
    deadline = time.monotonic() + PATIENCE_SECONDS
    while wrong := [query for query, rows in wanted.items() if sorted(project.rows(query)) != rows]:
        assert time.monotonic() < deadline, wrong
        time.sleep(1)
    project.output("verify")


def test_kills_lose_and_double_nothing(tmp_path, broker, request):
    """Two warehouses follow the same sources. One's service is killed, and the other's shows its memory."""
    seconds, customers = 60 * request.config.getoption("minutes"), tmp_path / "customers"
    regions = [0] * debezium.CUSTOMERS
    write_deltalake(customers, pa.table({"customer_id": range(debezium.CUSTOMERS), "region": regions}))
    for topic in ("numbers", debezium.TOPIC):
        broker.create(topic)
    # The example's tables soon reach their retention, and the others keep all their past.
    settings = f'tables.customers = "{customers}"\nvars = {{ brokers = "{broker.address}", history = "5 minutes" }}'
    killed, steady = projects = [Project(tmp_path / name) for name in ("killed", "steady")]
    for project in projects:
        shutil.copytree(debezium.EXAMPLE, project.root, dirs_exist_ok=True)
        project.write("atoll.toml", settings)
        project.model("more", MODELS)
    stop, chance, memory, broker_kills = threading.Event(), random.Random(3), [], 0
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(stop.set)
        watched = stack.enter_context(Service(steady.root, *FLAGS))
        writers = pool.submit(produce, broker, stop), pool.submit(move_customers, customers, regions, stop)
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            with Service(killed.root, *FLAGS):
                time.sleep(chance.uniform(0.2, 8))
                if elapsed > min(120, seconds / 2) * (broker_kills + 0.5):
                    broker.kill()
                    broker.start()
                    broker_kills += 1
            memory.append(resident_megabytes(watched))
        stop.set()
        (orders, numbers), _ = (writer.result() for writer in writers)
        stack.enter_context(Service(killed.root, *FLAGS))
        for project in projects:
            require_all_rows(project, orders, numbers, regions)

    sixths = [memory[len(memory) * at // 6 : len(memory) * (at + 1) // 6] for at in range(6)]
    print(f"\n{len(memory)} kills of the service and {broker_kills} of the broker; {len(numbers)} numbers committed")
    print("commits:", {name: steady.warehouse.delta(name).version() for name in ("numbers", "orders", "regions")})
    print("MB, by sixths of the run:", [round(statistics.median(part)) for part in sixths if part])
    assert broker_kills and len(numbers) > 100
