#!/usr/bin/env python3
"""Times the refresh of one fixed change, 1,500 new orders, at two scales of TPC-H."""

from statistics import median

from common import arguments, scratch

MODELS = ["daily_revenue", "order_totals"]


def measure(scale: float, repeats: int) -> dict[str, float]:
    times: dict[str, list[float]] = {model: [] for model in MODELS}
    with scratch() as project:
        project.generate_tpch(scale)
        project.refresh("--select", *MODELS)
        for batch in range(1, repeats + 1):
            project.place_orders(batch)
            for model in MODELS:
                times[model].append(project.refresh("--select", model).seconds)
        project.run("verify", "--select", *MODELS)
    return {model: median(seconds) for model, seconds in times.items()}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scales", type=float, nargs=2, default=[1, 10], help="the small scale and the large")
    parser.add_argument("--repeats", type=int, default=5, help="changes, of whose refreshes the median is taken")
    options = parser.parse_args()
    small, large = (measure(scale, options.repeats) for scale in options.scales)
    print(f"{'model':16}" + "".join(f"{f'scale {scale:g}':>12}" for scale in options.scales) + f"{'ratio':>8}")
    for model in MODELS:
        print(f"{model:16}{small[model]:11.3f}s{large[model]:11.3f}s{large[model] / small[model]:8.2f}")


if __name__ == "__main__":
    main()
