"""Times the way from the commits of 20 orders and their items to the synced commit of a model in the service.

The views are TPC-H's queries over orders or items and the larger ones of `atoll bench`, one at a time.
"""

import re
import statistics
import time
from pathlib import Path

from common import arguments, megabytes, model_queries, scratch
from market import Market, add_arguments, queries
from served import Served

# The first refreshes are cold, and build indexes.
WARM_UP, REST_SECONDS = 6, 0.1
BENCH_MODELS = Path(__file__).parent.parent / "crates/cli/src/bench"


def measure(market: Market, query: str) -> tuple[list[float], int]:
    with scratch() as project:
        served, times = Served(market, project), []
        try:
            served.build(query)
            for batch in range(1, 1 + len(market.batches)):
                times.append(served.apply(batch))
                served.settle() if batch <= WARM_UP else time.sleep(REST_SECONDS)
            memory = served.memory()
        finally:
            served.stop()
        project.run("verify")
    return times[WARM_UP:], memory


def report(name: str, times: list[float], memory: int) -> None:
    median, worst = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]
    print(f"{name:18}{len(times):8}{1000 * median:10.1f} ms{1000 * worst:10.1f} ms{megabytes(memory):>13}", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    add_arguments(parser, scale=10)
    parser.add_argument("--repeats", type=int, default=30, help="changes that are timed, for each view")
    options = parser.parse_args()
    with scratch() as sources:
        market = Market(sources.root, options.scale, options.data)
        for _ in range(WARM_UP + options.repeats):
            market.add_batch(20)
        every: list[float] = []
        most = 0
        print(f"{'view':18}{'commits':>8}{'median':>13}{'99th':>13}{'memory':>13}")
        for name, query in (model_queries(BENCH_MODELS) | queries()).items():
            if re.search(options.only, name) and re.search(r"\b(orders|lineitem)\b", query):
                times, memory = measure(market, query)
                report(name, times, memory)
                every, most = every + times, max(most, memory)
        report("all", every, most)


if __name__ == "__main__":
    main()
