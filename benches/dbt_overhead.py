#!/usr/bin/env python3
"""Times the refresh of a model by dbt, beside `atoll refresh` of the same query after the same change.

Run it with the Python of an environment that has the adapter: pip install ./dbt
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from common import BINARY, Project, arguments, scratch

QUERY = """SELECT o_orderpriority, l_shipmode, count(*) AS items, sum(l_quantity) AS quantity
FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY o_orderpriority, l_shipmode"""
PROFILE = {"bench": {"target": "bench", "outputs": {"bench": {"type": "atoll", "path": ".."}}}}
DBT = Path(sys.executable).with_name("dbt")


def dbt_run(project: Project) -> tuple[float, float, float]:
    """The seconds of the model, of all that dbt does once it has parsed the project, and of its whole process."""
    folder = project.root / "dbt"
    environment = os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "1"}
    start = time.perf_counter()
    done = subprocess.run([DBT, "run"], cwd=folder, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"dbt run failed\n{done.stdout}{done.stderr}")
    results = json.loads((folder / "target/run_results.json").read_text())
    [model] = results["results"]
    assert model["adapter_response"].get("strategy") == "incremental" or "first build" in model["message"], model
    return model["execution_time"], results["elapsed_time"], seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=float, default=0.1, help="of TPC-H")
    parser.add_argument("--repeats", type=int, default=11, help="changes, of which the median is taken")
    options = parser.parse_args()
    if not DBT.exists():
        sys.exit(f"{DBT} is missing: run `pip install ./dbt`")
    with scratch() as project:
        project.generate_tpch(options.scale)
        project.write("models/direct.sql", QUERY)
        project.write("dbt/dbt_project.yml", "name: bench\nprofile: bench\n")
        project.write("dbt/profiles.yml", json.dumps(PROFILE))
        project.write("dbt/models/by_dbt.sql", "{{ config(materialized='incremental_maintenance') }}\n" + QUERY)
        (project.root / "dbt/bin").mkdir()
        (project.root / "dbt/bin/atoll").symlink_to(BINARY)
        project.refresh("--select", "direct")
        dbt_run(project)
        rounds = []
        for batch in range(1, options.repeats + 1):
            project.place_orders(batch, orders=150)
            direct = project.refresh("--select", "direct")
            assert direct.models[0]["strategy"] == "incremental", direct.models
            model, run, process = dbt_run(project)
            rounds.append((direct.seconds, model, model - direct.seconds, run - direct.seconds, process))
        labels = [
            "atoll refresh, the whole process",
            "the model in dbt",
            "added to the model",
            "added, with what dbt does once a run",
            "dbt run, the whole process",
        ]
        print(f"{'':40}{'median':>9}{'largest':>9}")
        for label, seconds in zip(labels, zip(*rounds, strict=True), strict=True):
            print(f"{label:40}{median(seconds):8.3f}s{max(seconds):8.3f}s")


if __name__ == "__main__":
    main()
