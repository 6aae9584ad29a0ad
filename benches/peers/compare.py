"""Runs the same new orders through Atoll's service, pg_ivm and Feldera's dbsp, and checks each result against DuckDB's.

The views are TPC-H's queries without ORDER BY and LIMIT, which pg_ivm refuses. It must be installed in the PostgreSQL
that `pg_config` names: `make install` in a checkout of github.com/sraoss/pg_ivm.
"""

import contextlib
import math
import re
import statistics
from typing import Protocol

import on_dbsp
from common import arguments, megabytes, scratch
from market import Market, add_arguments, queries
from on_postgres import OnPostgres
from served import Served

# Batches of 20 orders that are not timed, those that are, and the batches of 0.1%. One more follows the kill.
WARM_UP, SMALL, LARGE = 6, 15, 7


class Peer(Protocol):
    """The times are in seconds."""

    def build(self, query: str, /) -> float: ...
    def apply(self, batch: int) -> float: ...
    def settle(self) -> None: ...
    def memory(self) -> int: ...
    def resume(self, batch: int) -> float: ...
    def rows(self) -> list[tuple[object, ...]]: ...
    def stop(self) -> None: ...


def comparable(rows: list[tuple[object, ...]]) -> list[list[float | str]]:
    def plain(value: object) -> float | str:
        text = re.sub(r"^(\d{4})-(\d\d)-(\d\d)$", r"\1\2\3", str(value))
        return float(text) if re.fullmatch(r"-?[\d.]+(e-?\d+)?", text) else text

    return sorted([plain(value) for value in row] for row in rows)


def require_equal(found: list[tuple[object, ...]], wanted: list[tuple[object, ...]]) -> None:
    """To within the six decimals of Spark's averages."""
    for own, theirs in zip(comparable(found), comparable(wanted), strict=True):
        for a, b in zip(own, theirs, strict=True):
            assert math.isclose(a, float(b), abs_tol=1e-6) if isinstance(a, float) else a == b, (own, theirs)


def measure(market: Market, name: str, query: str, engine: str, peer: Peer) -> None:
    try:
        built, times = peer.build(query), []
        for batch in range(1, len(market.batches)):
            peer.settle()
            times.append(peer.apply(batch))
        peer.settle()
        memory, resumed = peer.memory(), peer.resume(len(market.batches))
        if query:
            require_equal(peer.rows(), market.answer(query))
    finally:
        peer.stop()
    small, large = (1000 * statistics.median(part) for part in (times[WARM_UP:-LARGE], times[-LARGE:]))
    figures = f"{built:10.2f} s{small:10.2f} ms{large:10.2f} ms{megabytes(memory):>13}{1000 * resumed:10.0f} ms"
    print(f"{name:6}{engine:16}{figures}", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    add_arguments(parser, scale=1)
    parser.add_argument("--peers", nargs="*", choices=["pg_ivm", "dbsp"], default=["pg_ivm", "dbsp"])
    options = parser.parse_args()
    views = {
        name: re.sub(r"(?is)\border\s+by\b[^)]*$", "", query)
        for name, query in queries().items()
        if re.search(options.only, name)
    }
    with contextlib.ExitStack() as stack:
        market = Market(stack.enter_context(scratch()).root, options.scale, options.data)
        for orders in [20] * (WARM_UP + SMALL) + [round(1500 * options.scale)] * LARGE + [20]:
            market.add_batch(orders)
        circuits, taken = [name for name in on_dbsp.QUERIES if "dbsp" in options.peers], []
        if circuits:
            files = stack.enter_context(scratch()).root
            program = on_dbsp.prepare(market, files)
        print(f"{'view':22}{'first build':>12}{'20 orders':>13}{'0.1%':>13}{'memory':>13}{'resume':>13}")
        if "pg_ivm" in options.peers:
            postgres = OnPostgres(market, stack.enter_context(scratch()).root)
            stack.callback(postgres.kill)
            postgres.load()
            refusals = {name: postgres.refusal(query) for name, query in views.items()}
            taken = [name for name, refusal in refusals.items() if refusal is None]
            print("".join(f"{name:6}pg_ivm: {why}\n" for name, why in refusals.items() if why), end="")
            measure(market, "none", "", "PostgreSQL", postgres)
        for name, query in views.items():
            if name in circuits + taken:
                with scratch() as project:
                    measure(market, name, query, "Atoll", Served(market, project))
            if name in taken:
                measure(market, name, query, "pg_ivm", postgres)
            if name in circuits:
                with scratch() as storage:
                    measure(market, name, query, "dbsp", on_dbsp.OnDbsp(program, files, name, storage.root))


if __name__ == "__main__":
    main()
