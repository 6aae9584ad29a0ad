#!/usr/bin/env python3
"""Times the refresh after changes of a fixed size, at two scales of TPC-H."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

from common import Project, arguments, scratch

# What the first refreshes spend on building indexes does not count.
LAST_REFRESHES = 3


def append(project: Project, scale: float, batch: int) -> None:
    project.place_orders(batch)


def dimension(project: Project, scale: float, batch: int) -> None:
    """150 customers change, whose orders lie in every file."""
    changes = "c_nationkey = 8, c_mktsegment = 'BUILDING', c_name = 'renamed'"
    project.run("sql", f"UPDATE customer SET {changes} WHERE c_custkey % {round(1000 * scale)} = {batch}")


def upsert(project: Project, scale: float, batch: int) -> None:
    """1,500 orders change, all over their table. The modulus is odd because order keys come in runs of eight."""
    changes = "o_totalprice = o_totalprice + 1, o_orderdate = date_add(o_orderdate, 1)"
    project.run("sql", f"UPDATE orders SET {changes} WHERE o_orderkey % {round(1000 * scale) | 1} = {batch}")


CHANGES: list[Callable[[Project, float, int], None]] = [append, dimension, upsert]


def measure(scale: float, repeats: int, feeds: list[str]) -> dict[tuple[str, str], float]:
    """The seconds for each change and each model that it reaches."""
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    with scratch() as project:
        project.generate_tpch(scale)
        project.write("atoll.toml", "deletion_vectors = true")
        for table in feeds:
            project.run("sql", f"ALTER TABLE {table} SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')")
        models = [report["name"] for report in project.refresh().models]
        for change in CHANGES:
            for batch in range(1, repeats + 1):
                change(project, scale, batch)
                for model in models:
                    run = project.refresh("--select", model)
                    if run.models[0]["status"] == "refreshed":
                        times[change.__name__, model].append(run.seconds)
        project.run("verify")
    return {case: median(seconds[-LAST_REFRESHES:]) for case, seconds in times.items()}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scales", type=float, nargs=2, default=[1, 10], help="the small scale and the large")
    parser.add_argument("--repeats", type=int, default=7, help="changes of each kind")
    parser.add_argument("--feeds", nargs="*", default=["orders", "customer"], help="the tables with a change feed")
    options = parser.parse_args()
    small, large = (measure(scale, options.repeats, options.feeds) for scale in options.scales)
    scales = "".join(f"{f'scale {scale:g}':>12}" for scale in options.scales)
    print(f"{'change':11}{'model':16}{scales}{'ratio':>8}")
    for (change, model), seconds in small.items():
        more = large[change, model]
        print(f"{change:11}{model:16}{seconds:11.3f}s{more:11.3f}s{more / seconds:8.2f}")


if __name__ == "__main__":
    main()
