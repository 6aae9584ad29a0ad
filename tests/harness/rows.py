"""Results as bags of rows."""

import math
from collections import Counter
from collections.abc import Hashable

import pyarrow as pa

Bag = Counter[tuple[Hashable, ...]]


def comparable(value: object) -> Hashable:
    """Floats keep nine digits, since the order in which they are added is free. All else is exact."""
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else float(f"{round(value, 9):.9g}")
    if isinstance(value, dict):
        return tuple(map(comparable, value.values()))
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    assert isinstance(value, Hashable)
    return value


def bag(table: pa.Table) -> Bag:
    return Counter(zip(*(map(comparable, column.to_pylist()) for column in table.columns), strict=True))


def difference(actual: Bag, expected: Bag) -> str | None:
    """A few of the rows that differ, if any do."""
    missing, unexpected = expected - actual, actual - expected
    if not missing and not unexpected:
        return None
    samples = [
        f"{rows.total()} {kind}: {rows.most_common(3)}"
        for kind, rows in [("missing", missing), ("unexpected", unexpected)]
    ]
    return "; ".join(samples)
