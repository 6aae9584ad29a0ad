"""The damage sweep. Each file and folder of a small warehouse in turn is missing, empty, zeroed, cut or an older copy.
A read and a refresh then give the right rows, or an error that names a way on which works.

`--every-damage` tries them all, and otherwise `--seed` picks a sample.
"""

import json
import random
import shutil
from collections import Counter

import pytest
from pyiceberg.table import StaticTable

from harness.damage import damages, insist, repair, ways_on
from harness.project import Project
from harness.rows import bag

MODELS = """
CREATE STREAMING TABLE clicks TBLPROPERTIES ('delta.checkpointInterval' = '2')
AS SELECT k, v FROM STREAM read_files('landing', format => 'csv');

CREATE STREAMING TABLE latest;
APPLY CHANGES INTO latest FROM STREAM(clicks) KEYS (k) SEQUENCE BY v;

CREATE MATERIALIZED VIEW means TBLPROPERTIES ('delta.checkpointInterval' = '2')
AS SELECT k, CAST(avg(v) AS BIGINT) AS v FROM orders GROUP BY k;

CREATE MATERIALIZED VIEW doubled USING ICEBERG AS SELECT k, v * 2 AS v FROM means;

CREATE MATERIALIZED VIEW filed (CONSTRAINT is_positive EXPECT (v > 0))
AS SELECT k, v FROM read_files('landing', format => 'csv');
"""
ORDERS = """
CREATE TABLE orders TBLPROPERTIES ('delta.checkpointInterval' = '2', 'delta.enableDeletionVectors' = 'true')
AS SELECT id % 3 AS k, id * 6 AS v FROM range(1000)
"""
# The first leaves a deletion vector that is too large for the log.
CHANGES = ["DELETE FROM orders WHERE v % 5 = 1 OR v % 7 = 0", "UPDATE orders SET v = v + 6 WHERE v = 12"]
LAST_CHANGE = "INSERT INTO orders VALUES (3, 60)"
RIGHT = {
    "clicks": "FROM landed",
    "latest": "SELECT k, max(v) FROM landed GROUP BY k",
    "means": "SELECT k, sum(v)::BIGINT // count(*) AS v FROM orders GROUP BY k",
    "doubled": "SELECT k, sum(v)::BIGINT // count(*) * 2 FROM orders GROUP BY k",
    "filed": "FROM landed",
}
# What is refreshed and read after each folder of the warehouse is damaged.
AFFECTED = {
    "orders": ["orders", "means"],
    "clicks": ["clicks", "latest"],
    "latest": ["clicks", "latest"],
    "means": ["means", "doubled"],
    "doubled": ["doubled"],
    "filed": ["filed"],
    "_atoll": ["filed"],
}
SAMPLE = 25


def land(project, number):
    project.write(f"landing/{number}.csv", f"k,v\n0,{10 * number + 1}\n{number + 1},{10 * number + 2}\n")


def read(project, table):
    done = project.run("sql", "--json", f"SELECT k, v FROM {table}")
    return Counter(map(tuple, json.loads(done.stdout)["rows"])) if done.returncode == 0 else done.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The project, copies of it from after its last and its first refresh, and the rows that each table has had."""
    project, whole, older = (
        Project(tmp_path_factory.mktemp("damaged")),
        *map(tmp_path_factory.mktemp, ["whole", "older"]),
    )
    project.model("all", MODELS)
    history = {table: [] for table in ["orders", *RIGHT]}
    for number, statement in enumerate([ORDERS, *CHANGES, "INSERT INTO orders VALUES (0, 600)"]):
        project.output("sql", statement)
        land(project, number)
        project.output("refresh")
        for table, versions in history.items():
            versions.append(read(project, table))
        if number == 0:
            shutil.copytree(project.root, older, dirs_exist_ok=True)
    assert list(project.warehouse.path("orders").glob("deletion_vector_*"))
    shutil.copytree(project.root, whole, dirs_exist_ok=True)
    return project, whole, older, history


def check_first_read(project, table, versions, goes_back):
    """Before any repair: the latest rows, or an error with a way on. Only if the newest commits are gone altogether
    can nothing tell that the table ever had them."""
    found = read(project, table)
    if isinstance(found, str):
        assert ways_on(found) or (goes_back and ("no table" in found or "not been built" in found)), found
    else:
        assert found in (versions if goes_back else versions[-1:])


def check_orders(project, versions, goes_back):
    """The plain table keeps all its rows unless the user, told to, takes it back to an earlier version or drops it."""
    found = read(project, "orders")
    if isinstance(found, str) and ways_on(found):
        repair(project, found)
        found, goes_back = read(project, "orders"), True
    if isinstance(found, str):
        assert goes_back and "no table" in found, found
        project.output("sql", ORDERS)
    else:
        assert found in (versions if goes_back else versions[-1:])


def check_models(project, models):
    insist(project, "refresh", "--select", *models)
    for model in models:
        if insist(project, "sql", f"SELECT sum(k + v) FROM {model}")[1]:
            insist(project, "refresh", "--select", *models)
    db = project.warehouse.db
    db.register("orders", project.warehouse.read("orders"))
    db.execute(f"CREATE OR REPLACE VIEW landed AS FROM read_csv('{project.root}/landing/*.csv')")
    for model in models:
        right = bag(project.warehouse.query(RIGHT[model]))
        assert bag(project.warehouse.read(model)) == right, model
        if (hint := project.warehouse.path(model) / "metadata" / "version-hint.text").exists():
            published = StaticTable.from_metadata(str(hint.with_name(f"v{hint.read_text()}.metadata.json")))
            assert bag(published.scan().to_arrow()) == right, f"{model}, as Iceberg"


def check(project, folder, history, goes_back):
    if folder in history:
        check_first_read(project, folder, history[folder], goes_back)
    if folder == "orders":
        check_orders(project, history["orders"], goes_back)
    land(project, 9)
    if folder in ("orders", "means"):
        project.output("sql", LAST_CHANGE)
    check_models(project, [table for table in AFFECTED[folder] if table in RIGHT])
    if folder == "_atoll":
        insist(project, "sql", "SELECT count(model) FROM atoll.event_log")


@pytest.mark.parametrize("folder", AFFECTED)
def test_damage_to(folder, built, request):
    project, whole, older, history = built
    top = whole / "lake" / folder
    # In the order of their writing, since names are random.
    paths = [top, *sorted(top.rglob("*"), key=lambda path: path.stat().st_mtime_ns)]
    cases = [(path, *damage) for path in paths for damage in damages(path, older / path.relative_to(whole))]
    if not request.config.getoption("every_damage"):
        cases = random.Random(request.config.getoption("seed")).sample(cases, SAMPLE)
    newest_commit, failures = max(top.glob("_delta_log/*.json"), default=None), []
    for path, name, damage in cases:
        shutil.rmtree(project.root)
        shutil.copytree(whole, project.root)
        damage(project.root / path.relative_to(whole))
        goes_back = path in (top, top / "_delta_log") or (path == newest_commit and name == "missing")
        try:
            check(project, folder, history, goes_back)
        except Exception as failure:
            failures.append(f"{path.relative_to(whole)} {name}: {type(failure).__name__} {str(failure)[:600]}")
    print(f"{folder}: {len(cases)} damages")
    assert not failures, f"{len(failures)} of {len(cases)}:\n" + "\n".join(failures)
