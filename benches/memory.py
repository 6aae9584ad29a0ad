#!/usr/bin/env python3
"""Shows the peak resident memory of a first build and of refreshes after small and large changes."""

from pathlib import Path

from common import arguments, megabytes, scratch


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=float, default=10, help="of TPC-H")
    parser.add_argument("--memory-limit", default="512MB", help="passed to each refresh")
    parser.add_argument("--models", type=Path, help="a folder of models over TPC-H, in place of those of `atoll bench`")
    options = parser.parse_args()
    with scratch() as project:

        def refresh(title: str) -> None:
            run = project.refresh("--memory-limit", options.memory_limit)
            print(f"{title:40}{run.seconds:8.2f}s{megabytes(run.peak_bytes):>14}", flush=True)

        project.generate_tpch(options.scale)
        project.use_models(options.models)
        print(f"{'all models, in one run':40}{'time':>9}{'peak':>14}")
        refresh("first build")
        project.place_orders(1, orders=round(1500 * options.scale))
        refresh("0.1% new orders")
        project.run("sql", "UPDATE customer SET c_name = upper(c_name), c_nationkey = 0 WHERE c_custkey % 1000 = 0")
        refresh("0.1% of customers updated")
        project.run("sql", "DELETE FROM lineitem WHERE l_suppkey % 10 = 0")
        refresh("10% of items deleted, from every file")


if __name__ == "__main__":
    main()
