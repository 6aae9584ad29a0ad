"""Public dbt projects pass their own tests unchanged, and with every table maintained they equal a rebuild."""

import csv
import json
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest
from public_dbt import NOW, PublicProject

FIVETRAN = ["dbt_fivetran_utils", "dbt-utils", "spark-utils"]


@dataclass
class Case:
    folder: str
    packages: list[str]
    # As their own CI gives them. Fivetran's projects look for their seeds in a schema of a fixed name.
    variables: dict = field(default_factory=dict)
    profile: dict = field(default_factory=dict)
    # Nodes that fail, each with the reason that lies in the project.
    own_failures: dict[str, str] = field(default_factory=dict)


CASES = {
    "jaffle-shop": Case(".", ["dbt-utils", "dbt-date", "dbt-audit-helper"], {"load_source_data": True}),
    "dbt-utils": Case(
        "integration_tests",
        ["dbt-utils"],
        # It declares these seeds' columns as `float`, which has 8 bytes on the warehouses of its CI and 4 in Spark.
        own_failures={
            "assert_equal_test_get_single_value_float_actual__float_expected": "CAST(3.3 AS FLOAT) is not 3.3",
            "dbt_utils_equality_data_test_equality_floats_a_ref_data_test_equality_floats_b___8": "they round alike",
        },
    ),
    "dbt-date": Case("integration_tests", ["dbt-date"]),
    "dbt_stripe": Case("integration_tests", ["dbt_stripe", *FIVETRAN], profile={"schema": "stripe_integrations_tests"}),
    "dbt_hubspot": Case(
        "integration_tests", ["dbt_hubspot", *FIVETRAN], profile={"schema": "hubspot_integration_tests"}
    ),
}


def make_up_orders(seeds):
    """jaffle-shop's two large seeds, for a checkout that was made without its large files."""
    customers, stores, products = (
        list(csv.DictReader((seeds / f"raw_{name}.csv").open())) for name in ("customers", "stores", "products")
    )
    chance, orders, items = random.Random(1), ["id,customer,ordered_at,store_id,subtotal,tax_paid,order_total"], []
    for order in range(60_000):
        bought, store = chance.choices(products, k=chance.randint(1, 2)), chance.choice(stores)
        subtotal = sum(int(product["price"]) for product in bought)
        tax = int(subtotal * float(store["tax_rate"]))
        time = (
            f"2017-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}T{chance.randint(7, 19):02}:{order % 60:02}:00"
        )
        orders.append(
            f"o{order},{chance.choice(customers)['id']},{time},{store['id']},{subtotal},{tax},{subtotal + tax}"
        )
        items += [f"i{order}-{place},o{order},{product['sku']}" for place, product in enumerate(bought)]
    (seeds / "raw_orders.csv").write_text("\n".join(orders))
    (seeds / "raw_items.csv").write_text("\n".join(["id,order_id,sku", *items]))


def copy_of(name, root, checkout, **profile):
    case = CASES[name]
    packages = [checkout(package) for package in case.packages]
    project = PublicProject(checkout(name) / case.folder, root, packages, case.variables, **case.profile, **profile)
    if name == "jaffle-shop" and not (project.root / "seeds/jaffle-data/raw_orders.csv").exists():
        make_up_orders(project.root / "seeds/jaffle-data")
    return project


def failures(results):
    fine = ("success", "pass", "warn", "no-op")
    return {node.split(".")[2]: result["message"] for node, result in results.items() if result["status"] not in fine}


def tables(results):
    return sorted(result["relation_name"] for result in results.values() if result.get("relation_name"))


def change(project, seeds):
    """In each seed, deletes a fifth of the rows, and changes a number in another fifth."""
    there = {name for name, _ in project.atoll.rows("show tables")}
    # One of dbt-utils' is dropped by its own hook.
    for seed in (seed for seed in seeds if seed.replace("`", "") in there):
        columns = project.atoll.rows(f"describe {seed}")
        fifth = f"pmod(xxhash64({', '.join(f'`{column[0]}`' for column in columns)}), 5)"
        statements = [f"delete from {seed} where {fifth} = 0"]
        for name in [name for name, kind, *_ in columns if kind in ("BIGINT", "DOUBLE")][-1:]:
            statements.append(f"update {seed} set `{name}` = `{name}` + 1 where {fifth} = 1")
        project.atoll.rows(";".join(statements))


def content(project, table):
    """Sums of doubles may differ in their last digits."""
    answer = project.atoll.output("sql", "--json", f"--now={NOW}", f"select * from {table}")
    return Counter(map(repr, json.loads(answer, parse_float=lambda text: f"{float(text):.10g}")["rows"]))


@pytest.mark.parametrize("name", CASES)
def test_it_passes_and_its_maintained_tables_equal_a_rebuild(name, tmp_path, checkout):
    rebuilt = copy_of(name, tmp_path / "rebuilt", checkout)
    maintained = copy_of(name, tmp_path / "maintained", checkout, maintain_tables=True)
    for project in rebuilt, maintained:
        seeds, models, checks = project.dbt("seed"), project.dbt("run"), project.dbt("test")
        failed = failures(seeds | models | checks)
        print(f"{name}: {len(seeds)} seeds, {len(models)} models and {len(checks)} tests, of which {len(failed)} fail")
        assert failed.keys() == CASES[name].own_failures.keys(), json.dumps(failed, indent=1)

    # Seeding again brings back what was deleted and changed.
    for step in (lambda project: change(project, tables(seeds)), lambda project: project.dbt("seed")):
        step(rebuilt), step(maintained)
        expected, found = rebuilt.dbt("run"), maintained.dbt("run")
        assert failures(found).keys() == failures(expected).keys()
        reports = [result["adapter_response"] for result in found.values()]
        print(Counter(f"{own['strategy']} ({own['reason']})" for own in reports if own.get("strategy")).most_common())
        built = {node: result for node, result in expected.items() if result["status"] == "success"}
        assert [table for table in tables(built) if content(maintained, table) != content(rebuilt, table)] == []
        assert "matches" in maintained.atoll.output("verify", f"--now={NOW}")
        assert not seeds or any(own.get("strategy") == "incremental" for own in reports)
