#!/usr/bin/env python3
"""Refreshes two models after each of many small changes, and shows how their time and their folders grow."""

from pathlib import Path
from statistics import median

from common import arguments, megabytes, scratch

MODELS = ["daily_revenue", "order_totals"]
# A time is the median of this many refreshes up to the one named, since every tenth also writes a checkpoint.
WINDOW = 10


def usage(folder: Path) -> str:
    sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
    return f"{len(sizes):6} files {megabytes(sum(sizes)):>11}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--refreshes", type=int, default=500, help="how many changes there are")
    parser.add_argument("--scale", type=float, default=0.1, help="of TPC-H")
    parser.add_argument("--retention", help="how long the models keep old versions, as '10 seconds', not Delta's week")
    options = parser.parse_args()
    times: dict[str, list[float]] = {model: [] for model in MODELS}
    with scratch() as project:
        project.generate_tpch(options.scale)
        if options.retention:
            names = ("deletedFileRetentionDuration", "logRetentionDuration")
            properties = ", ".join(f"'delta.{name}' = 'interval {options.retention}'" for name in names)
            models = (project.root / "models/tpch.sql").read_text()
            for model in MODELS:
                models = models.replace(f"VIEW {model} AS", f"VIEW {model} TBLPROPERTIES ({properties}) AS")
            project.write("models/tpch.sql", models)
        project.refresh("--select", *MODELS)
        print(f"{'model':16}{'refresh':>8}{'time':>9}{'to 10th':>9}   folder")
        for batch in range(1, options.refreshes + 1):
            project.place_orders(batch, orders=20)
            for model, seconds in times.items():
                seconds.append(project.refresh("--select", model).seconds)
                if batch in (WINDOW, options.refreshes) or batch % 100 == 0:
                    now, first = median(seconds[-WINDOW:]), median(seconds[:WINDOW])
                    print(f"{model:16}{batch:8}{now:8.3f}s{now / first:9.2f}{usage(project.root / 'lake' / model)}")
        project.run("verify", "--select", *MODELS)


if __name__ == "__main__":
    main()
