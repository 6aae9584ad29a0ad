"""examples/dbt, as its README walks through it."""

import shutil
import subprocess
import sys
from pathlib import Path

from dbt_project import DbtProject

EXAMPLE = Path(__file__).parents[2] / "examples/dbt"
MODELS = ["revenue_maintained", "revenue_watermark"]

FIRST = {1: 30, 2: 24, 3: 18.5, 4: 12, 5: 60}
# Each change, the revenue by order after it, and the rows that the maintained model gains and loses.
CHANGES = [
    ("late_order", {1: 30, 2: 24, 3: 18.5, 4: 12, 5: 60, 6: 55.5}, "+1 -0"),
    ("price_change", {1: 30, 2: 30, 3: 18.5, 4: 15, 5: 60, 6: 55.5}, "+2 -2"),
    ("cancelled_order", {2: 30, 3: 18.5, 4: 15, 5: 60, 6: 55.5}, "+0 -1"),
]


def copy_into(dbt):
    shutil.copytree(EXAMPLE, dbt.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("warehouse", "target", "logs"))


def revenue(dbt, model):
    return sorted((row[0], row[-1]) for row in dbt.rows(model))


def test_the_maintained_model_is_right_after_each_change_and_the_watermark_is_not(dbt):
    copy_into(dbt)
    assert dbt.run("build").results["watermark_is_right"].status == "pass"
    assert [revenue(dbt, model) for model in MODELS] == [list(FIRST.items())] * 2
    for change, expected, rows in CHANGES:
        dbt.run("run-operation", change)
        built = dbt.run("build")
        assert f"[incremental {rows} rows (its sources changed) in " in built.log
        assert revenue(dbt, "revenue_maintained") == list(expected.items())
        assert revenue(dbt, "revenue_watermark") == list(FIRST.items())
    assert (built.results["watermark_is_right"].status, built.results["watermark_is_right"].failures) == ("warn", 4)

    before = dbt.files()
    assert dbt.run("build").message("revenue_maintained") == "unchanged +0 -0 rows (no source changed)"
    assert dbt.files() == before


def test_four_threads_of_the_installed_command_give_the_same_tables(dbt, tmp_path):
    threaded = DbtProject(tmp_path / "threaded")
    copy_into(dbt)
    copy_into(threaded)
    changes = """insert into raw.orders values (6, 2, 3, '2024-03-02 08:00'), (7, 1, 1, '2024-03-04 08:00');
                 update raw.products set price = price + 1; delete from raw.orders where order_id = 1"""
    for statements in ["select 1", changes]:
        dbt.sql(statements)
        threaded.sql(statements)
        dbt.run("build", "--threads", "1")
        command = [Path(sys.executable).with_name("dbt"), "build", "--threads", "4"]
        done = subprocess.run(command, cwd=threaded.root, capture_output=True, text=True)
        assert done.returncode == 0 and "Concurrency: 4 threads" in done.stdout, done.stdout + done.stderr
        assert [threaded.rows(model) for model in MODELS] == [dbt.rows(model) for model in MODELS]
    assert len(threaded.rows("revenue_maintained")) == 6
