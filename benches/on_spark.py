#!/usr/bin/env python3
"""Times a refresh on the Spark engine after 0.1% new orders, beside Spark's own recompute into a Delta table.

Run it through `tests/spark-engine/run --bench`, which installs Spark. Both use one warm server.
"""

import time
from pathlib import Path
from statistics import geometric_mean, median

import cluster
from common import arguments, model_queries, scratch


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=float, default=3, help="of TPC-H")
    parser.add_argument("--models", type=Path, help="a folder of models over TPC-H, in place of those of `atoll bench`")
    parser.add_argument("--repeats", type=int, default=3, help="changes, of whose refreshes the median is taken")
    options = parser.parse_args()
    with scratch() as project, cluster.server({"driver.memory": "8g"}) as remote:
        project.generate_tpch(options.scale)
        project.use_models(options.models)
        queries = model_queries(project.root / "models")
        project.refresh()
        times: dict[str, list[float]] = {name: [] for name in queries}
        # The first change only warms the server.
        for batch in range(1, options.repeats + 2):
            project.place_orders(batch, orders=round(1500 * options.scale))
            for name in queries:
                run = project.refresh("--select", name, "--remote", remote)
                assert run.models[0]["strategy"] == "incremental", run.output
                times[name].append(run.seconds)
        project.run("verify")

        print(f"{'model':18}{'recompute':>10}{'refresh':>10}{'times faster':>14}")
        gains = []
        with cluster.client(remote, project.root / "lake") as spark:
            for table in ("lineitem", "orders", "customer", "supplier", "nation", "region"):
                spark.read.format("delta").load(str(project.root / "lake" / table)).createTempView(table)
            for name, query in queries.items():
                # Spark has no QUALIFY, and the translation of any other query is the same plan.
                sql, recomputes = project.run("translate", query).output, []
                for _ in range(2):
                    start = time.perf_counter()
                    spark.sql(sql).write.format("delta").mode("overwrite").save(str(project.root / "own" / name))
                    recomputes.append(time.perf_counter() - start)
                recompute, refresh = min(recomputes), median(times[name][1:])
                gains.append(recompute / refresh)
                print(f"{name:18}{recompute:9.2f}s{refresh:9.2f}s{gains[-1]:14.2f}", flush=True)
        print(f"{'geometric mean':38}{geometric_mean(gains):14.2f}")


if __name__ == "__main__":
    main()
