"""APPLY CHANGES, against a plain replay of the events in their order."""

import random
from collections import Counter

import pytest

from harness.rows import bag

SOURCE = "FROM STREAM(events) KEYS (k) APPLY AS DELETE WHEN op = 'D'"
COLUMNS = "SEQUENCE BY seq COLUMNS * EXCEPT (op, seq)"
# Each with whether it ignores NULLs, and the positions of the values whose history it keeps.
TARGETS = {
    "latest": (f"APPLY AS TRUNCATE WHEN op = 'T' {COLUMNS}", False, None),
    "patched": (f"IGNORE NULL UPDATES APPLY AS TRUNCATE WHEN op = 'T' {COLUMNS} STORED AS SCD TYPE 1", True, None),
    "history": (f"WHERE op <> 'T' {COLUMNS} STORED AS SCD TYPE 2", False, [0, 1]),
    "tracked": (f"WHERE op <> 'T' IGNORE NULL UPDATES {COLUMNS} STORED AS SCD TYPE 2 TRACK HISTORY ON a", True, [0]),
}


def replay(events, ignore_nulls, tracked):
    current, closed = {}, []
    for k, a, b, op, seq in sorted(set(events), key=lambda event: event[4]):
        old = current.get(k)
        if op == "T":
            current = current if tracked else {}
            continue
        values = tuple(old[0][i] if ignore_nulls and old and v is None else v for i, v in enumerate((a, b)))
        goes_on = old and op != "D" and all(old[0][i] == values[i] for i in tracked or [])
        if old and not goes_on:
            closed.append((k, *current.pop(k)[0], old[1], seq))
        if op != "D":
            current[k] = (values, old[1] if goes_on else seq)
    if not tracked:
        return Counter((k, *values) for k, (values, _) in current.items())
    return Counter(closed + [(k, *values, start, None) for k, (values, start) in current.items()])


def insert(project, events):
    project.warehouse.insert("events", ", ".join(map(str, events)).replace("None", "NULL"))


@pytest.fixture
def changes(project):
    project.warehouse.create("events", "k INT, a INT, b STRING, op STRING, seq INT")
    return project


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_batching_gives_the_same_table(changes, seed):
    rng = random.Random(seed)
    for name, (clauses, _, _) in TARGETS.items():
        changes.model(name, f"CREATE STREAMING TABLE {name}; APPLY CHANGES INTO {name} {SOURCE} {clauses}")
    events = [
        (rng.choice([1, 2, 3, 4, None]), rng.choice([1, 2, None]), rng.choice(["x", "y", None]), op, seq)
        for seq, op in enumerate(rng.choices("UDT", weights=[30, 7, 1], k=70))
    ]
    events += rng.sample(events, 15)
    rng.shuffle(events)
    cuts = [0, *sorted(rng.sample(range(1, len(events)), 5)), len(events)]
    for start, end in zip(cuts, cuts[1:], strict=False):
        insert(changes, events[start:end])
        changes.output("refresh", "--strategy", "incremental")
        for name, (_, ignore_nulls, tracked) in TARGETS.items():
            assert bag(changes.warehouse.read(name)) == replay(events[:end], ignore_nulls, tracked), name


@pytest.mark.parametrize(
    "bad, words",
    [
        ([(1, 2, "x", "U", None)], "NULL as its sequence value"),
        ([(1, 2, "x", "U", 1)], "two different events"),
        ([(2, 1, "x", "U", 5), (2, 1, "x", "D", 5)], "two different events"),
    ],
)
def test_an_event_without_one_place_in_the_order_fails(changes, bad, words):
    changes.model("m", f"CREATE STREAMING TABLE m; APPLY CHANGES INTO m {SOURCE} {COLUMNS}")
    insert(changes, [(1, 1, "x", "U", 1)])
    changes.output("refresh")
    insert(changes, bad)
    assert words in changes.refresh()["m"]["reason"]
    assert bag(changes.warehouse.read("m")) == Counter([(1, 1, "x")])


def test_events_may_gain_columns_hold_maps_and_be_sequenced_by_several_values(project):
    files = "STREAM read_files('in', format => 'json', schemaHints => 'tags MAP<STRING, INT>')"
    flow = "KEYS (k) SEQUENCE BY day, n COLUMNS * EXCEPT (day, n, _rescued_data)"
    project.model("m", f"CREATE STREAMING TABLE m; AUTO CDC INTO m FROM {files} {flow}")
    project.write("in/1.json", '{"k": 1, "day": 2, "n": 1, "tags": {"a": 1}}\n{"k": 2, "day": 1, "n": 1}')
    project.output("refresh")
    project.write("in/2.json", '{"k": 1, "day": 1, "n": 9, "more": 5}\n{"k": 2, "day": 1, "n": 2, "more": 6}')
    project.output("refresh")
    assert bag(project.warehouse.read("m")) == Counter([(1, (("a", 1),), None), (2, None, 6)])
