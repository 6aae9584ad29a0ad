"""A table of orders as Debezium's connector for PostgreSQL would publish it, made up here."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).parents[2] / "examples" / "debezium"
TOPIC, CUSTOMERS = "shop.public.orders", 40
Orders = dict[int, dict[str, Any]]


def changes(orders: Orders, chance: random.Random, count: int, keys: int = 300) -> Iterator[tuple[str, str | None]]:
    """Changes `orders`, and yields the key and the value of each record."""
    for _ in range(count):
        key = chance.randrange(keys)
        before, after = orders.pop(key, None), None
        if before is None or chance.random() < 0.8:
            after = {"id": key, "customer_id": chance.randrange(CUSTOMERS), "cents": chance.randrange(10_000)}
            orders[key] = after
        operation = "d" if after is None else "u" if before else chance.choice("cr")
        # By default PostgreSQL tells only the key of a row that is deleted.
        gone = None if after else {"id": key, "customer_id": 0, "cents": 0}
        event = {"before": gone, "after": after, "source": {"table": "orders"}, "op": operation, "ts_ms": 0}
        with_schema = {"schema": {"type": "struct", "name": f"{TOPIC}.Envelope"}, "payload": event}
        yield json.dumps({"id": key}), json.dumps(chance.choice([event, with_schema]))
        if after is None:
            yield json.dumps({"id": key}), None


def spending(orders: Orders) -> list[list[int]]:
    counts, cents = Counter(), Counter()
    for order in orders.values():
        counts[order["customer_id"]] += 1
        cents[order["customer_id"]] += order["cents"]
    return sorted([customer, count, cents[customer]] for customer, count in counts.items())
