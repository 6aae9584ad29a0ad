"""Scattered keys are looked up in indexes that refreshes build, and that may vanish or be damaged at any time."""

import json
import os
import shutil
import subprocess

import pytest

from harness.damage import damages
from harness.project import binary
from harness.rows import bag, difference

QUERY = "SELECT c.id, c.tier, o.amount, o.note FROM customers c JOIN orders o ON o.customer = c.id WHERE c.tier > 0"
ORDERS = "SELECT range * 7919 % 20011, range % 1000, 'n' || range % 50 FROM range(100000)"


@pytest.fixture
def shop(project):
    project.warehouse.create("orders", "customer BIGINT, amount DECIMAL(8,2), note VARCHAR")
    project.warehouse.insert("orders", ORDERS)
    project.warehouse.create("customers", "id BIGINT, tier INT")
    project.warehouse.insert("customers", "(5, 1)")
    project.model("m", QUERY)
    project.output("refresh")
    return project


def add_customers(project):
    (first,) = project.warehouse.db.execute("SELECT count(*) FROM customers").fetchone()
    project.warehouse.insert("customers", f"SELECT {first} + range * 997, 1 FROM range(20)")


def refresh(project):
    """Adds customers with scattered keys, checks the result, and tells how `orders` was read."""
    add_customers(project)
    assert project.refresh("--strategy", "incremental")["m"]["strategy"] == "incremental"
    check(project)
    scans = project.explain("m")["stages"][0]["last_refresh"]["scans"]
    (orders,) = [scan for scan in scans if scan["of"] == "orders"]
    return "scanned" if orders["rows_scanned"] else "looked up"


def check(project):
    assert difference(bag(project.warehouse.read("m")), bag(project.warehouse.query(QUERY))) is None


def index_files(project, folder="lake/_atoll/indexes"):
    return sorted(file for kind in ("keys", "values") for file in (project.root / folder).rglob(f"*.{kind}"))


def test_an_index_is_built_when_it_is_missed_again_and_then_shown(shop):
    assert refresh(shop) == "scanned" and not index_files(shop)
    assert [refresh(shop), refresh(shop)] == ["scanned", "looked up"]

    size = sum(file.stat().st_size for file in index_files(shop))
    columns = ["customer", "amount", "note"]
    assert shop.explain("m")["indexes"] == [
        {"table": "orders", "keys": ["customer"], "columns": columns, "bytes": size}
    ]
    sources = json.loads(shop.output("status", "--json"))["models"][0]["sources"]
    assert {source["name"]: source["index_bytes"] for source in sources} == {"customers": 0, "orders": size}
    assert "orders by customer" in shop.output("status")
    assert "index on orders by customer" in shop.output("explain")
    assert "looked up in an index" in shop.output("explain", "--analyze")


def test_models_share_an_index(shop):
    refresh(shop), refresh(shop)
    built = index_files(shop)
    shop.model("other", "SELECT sum(amount) AS total FROM customers JOIN orders ON customer = id")
    shop.output("refresh")
    refresh(shop)
    assert "looked up in an index" in shop.output("explain", "--analyze", "other")
    assert index_files(shop) == built


@pytest.mark.parametrize("keys", [("note", "customer"), ("customer", "note")], ids=" and ".join)
def test_of_two_keys_the_finer_is_indexed(keys, shop):
    shop.warehouse.create("asked", "customer BIGINT, note VARCHAR")
    query = f"SELECT amount FROM asked JOIN orders USING ({', '.join(keys)})"
    shop.model("m", query)
    shop.output("refresh")
    for turn in range(3):
        shop.warehouse.insert("asked", f"SELECT customer, note FROM orders WHERE customer % 1999 = {turn}")
        shop.output("refresh", "--strategy", "incremental")
    assert difference(bag(shop.warehouse.read("m")), bag(shop.warehouse.query(query))) is None
    assert [index["keys"] for index in shop.explain("m")["indexes"]] == [["customer"]]


@pytest.mark.parametrize(
    "kind, key",
    [("BIGINT", "{}"), ("BIGINT", "{} * 9973"), ("BIGINT", "({} - 10000) * 400000000000000"), ("VARCHAR", "'k' || {}")],
    ids=["dense", "sparse", "wide", "text"],
)
def test_keys_of_any_spread_are_found(kind, key, project):
    warehouse, query = project.warehouse, "SELECT k, n FROM asked JOIN facts USING (k)"
    warehouse.create("facts", f"k {kind}, n BIGINT")
    warehouse.insert("facts", f"SELECT {key.format('nullif(range * 7919 % 20011, 5)')}, range FROM range(100000)")
    warehouse.create("asked", f"k {kind}")
    project.model("m", query)
    project.output("refresh")
    for _ in range(3):
        warehouse.insert("asked", f"SELECT {key.format('range')} FROM range(-2001, 22012, 2001)")
        project.output("refresh", "--strategy", "incremental")
    assert "looked up in an index" in project.output("explain", "--analyze")
    assert difference(bag(warehouse.read("m")), bag(warehouse.query(query))) is None


def test_the_indexes_of_a_rewritten_file_go(shop):
    refresh(shop), refresh(shop)
    old = index_files(shop)
    shop.warehouse.update("orders", "amount = amount + 1 WHERE customer % 3 = 0")
    shop.output("refresh")
    assert [refresh(shop) for _ in range(3)] == ["scanned", "scanned", "looked up"]
    assert not set(old) & set(index_files(shop))


def test_damage_to_an_index_costs_only_time(shop, tmp_path_factory):
    refresh(shop), refresh(shop)
    nowhere = tmp_path_factory.mktemp("older") / "none"
    for file in index_files(shop):
        for name, damage in damages(file, nowhere):
            damage(file)
            assert refresh(shop) == "scanned", name
            assert file in index_files(shop), name
    shutil.rmtree(shop.root / "lake/_atoll/indexes")
    assert refresh(shop) == "scanned"


def test_the_budget_holds(shop):
    refresh(shop), refresh(shop)
    budget = sum(file.stat().st_size for file in index_files(shop)) - 1
    shop.write("atoll.toml", f"index_budget = {budget}")
    refresh(shop), refresh(shop)
    assert 0 < sum(file.stat().st_size for file in index_files(shop)) <= budget
    shop.write("atoll.toml", "index_budget = 0")
    assert [refresh(shop), refresh(shop)] == ["scanned", "scanned"]
    assert not index_files(shop)


def test_an_index_that_is_long_unused_goes(shop):
    refresh(shop), refresh(shop)
    for file in (shop.root / "lake/_atoll/indexes").rglob("*"):
        os.utime(file, (0, 0))
    shop.output("refresh")
    assert not index_files(shop)


def test_indexes_may_lie_elsewhere_and_need_not_be_writable(shop):
    shop.write("atoll.toml", 'index_folder = "fast disk"')
    assert [refresh(shop) for _ in range(3)][-1] == "looked up"
    assert index_files(shop, "fast disk") and not index_files(shop)
    shop.write("atoll.toml", 'index_folder = "atoll.toml/below a file"')
    assert [refresh(shop) for _ in range(3)][-1] == "scanned"


def test_a_budget_must_be_a_size(project):
    project.write("atoll.toml", 'index_budget = "plenty"')
    done = project.run("refresh")
    assert done.returncode == 2 and "`plenty` is not a size" in done.stderr and "atoll.toml:1" in done.stderr


def test_refreshes_race_while_their_indexes_vanish(shop, force_on):
    force_on()
    for _ in range(4):
        add_customers(shop)
        racers = [subprocess.Popen([binary(), "refresh"], cwd=shop.root, stdout=subprocess.DEVNULL) for _ in range(3)]
        while any(racer.poll() is None for racer in racers):
            for file in index_files(shop)[::2]:
                file.unlink(missing_ok=True)
        assert [racer.returncode for racer in racers] == [0, 0, 0]
        check(shop)
