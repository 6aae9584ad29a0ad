"""Reads a seed into the types that dbt would give it, a column at a time.

dbt's own reader tries every type on every cell, which takes most of a minute for a large seed. Here a type
is dropped at the first value that does not fit it, and each distinct value is read once.
"""

import csv
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import agate
from dbt_common.clients.agate_helper import ISODateTime, Number, build_type_tester
from dbt_common.exceptions import CompilationError

from .cursor import text_of

# In the order in which dbt prefers them. The last is text, which everything fits.
KINDS: list[agate.DataType] = list(build_type_tester(())._possible_types)
TEXT = KINDS[-1]
# The usual spellings, which the standard library reads many times faster.
DAY, TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d"
USUAL = {
    agate.Date: (re.compile(DAY, re.ASCII), date.fromisoformat),
    agate.DateTime: (re.compile(f"{DAY} {TIME}", re.ASCII), datetime.fromisoformat),
    ISODateTime: (re.compile(rf"{DAY}T{TIME}(\.\d{{1,6}})?Z?", re.ASCII), datetime.fromisoformat),
}
SQL_TYPES = {agate.Date: "date", agate.DateTime: "timestamp", ISODateTime: "timestamp", agate.Boolean: "boolean"}
# `dbt seed --show` picks ten rows.
SHOWN_ROWS = 100


@dataclass
class SeedColumn:
    name: str
    kind: agate.DataType
    sql_type: str
    # Each is the text from which a cast gives the value.
    cells: list[str | None]


@dataclass
class Seed:
    columns: list[SeedColumn]
    row_count: int
    sample: agate.Table

    @classmethod
    def read(cls, path: Path, delimiter: str, types: dict[str, str], is_empty: bool) -> "Seed":
        """`types` are the project's `column_types`. With `is_empty`, the rows only decide the types."""
        header, rows = read_rows(path, delimiter)
        names = agate.utils.deduplicate(header, column_names=True)
        texts = zip(*rows, strict=True) if rows else [()] * len(names)
        columns = [read_column(name, own, types.get(name)) for name, own in zip(names, texts, strict=True)]
        count = 0 if is_empty else len(rows)
        return cls(columns, count, agate.Table(rows[: min(count, SHOWN_ROWS)], names, [c.kind for c in columns]))

    def fields(self) -> str:
        """The schema of `json_rows`."""
        return ", ".join(f"c{place} string" for place in range(len(self.columns)))

    def json_rows(self) -> list[str]:
        members = [
            [texts[cell] for cell in column.cells]
            for place, column in enumerate(self.columns)
            for texts in [{cell: f'"c{place}":{json.dumps(cell)}' for cell in set(column.cells)}]
        ]
        return [f"{{{','.join(row)}}}" for row in zip(*members, strict=True)]


def read_rows(path: Path, delimiter: str) -> tuple[list[str], list[list[Any]]]:
    """As dbt does, it fills a short row with NULLs."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            header, *rows = list(csv.reader(file, delimiter=delimiter)) or [[]]
    except UnicodeDecodeError as error:
        raise CompilationError(f"{path.name} is not UTF-8 ({error}). Save it as UTF-8.") from None
    except (OSError, csv.Error, TypeError) as error:
        raise CompilationError(f"{path.name} cannot be read as CSV: {error}") from None
    if not header:
        raise CompilationError(f"{path.name} does not start with a line of column names.")
    for number, row in enumerate(rows, 1):
        if len(row) > len(header):
            raise CompilationError(f"Row {number} of {path.name} has {len(row)} values for {len(header)} columns.")
    return header, [row + [None] * (len(header) - len(row)) if len(row) < len(header) else row for row in rows]


def read_column(name: str, texts: Collection[str | None], given_type: str | None) -> SeedColumn:
    distinct = set(texts)
    readings = ((kind, read_as(kind, distinct)) for kind in ([TEXT] if given_type else KINDS))
    kind, values = next((kind, values) for kind, values in readings if values is not None)
    present = [value for value in values.values() if value is not None]
    # A column of NULLs fits the first kind.
    is_number = isinstance(kind, Number) or kind is KINDS[0]
    sql_type = given_type or (number_type(present) if is_number else SQL_TYPES.get(type(kind), "string"))
    cells = {text: None if value is None else text_of(value) for text, value in values.items()}
    return SeedColumn(name, kind, sql_type, [cells[text] for text in texts])


def read_as(kind: agate.DataType, texts: Iterable[str | None]) -> dict[str | None, Any] | None:
    """None if some text is not of that kind."""
    pattern, quick = USUAL.get(type(kind), (None, kind.cast))
    values = {}
    for text in texts:
        try:
            try:
                values[text] = quick(text) if text and pattern and pattern.fullmatch(text) else kind.cast(text)
            except ValueError:
                # Such as the hour 24, on which dbt's reader has the last word.
                values[text] = kind.cast(text)
        except agate.CastError:
            return None
    return values


def number_type(values: Collection[Decimal]) -> str:
    if any(not Decimal(value).is_finite() or value != int(value) for value in values):
        return "double"
    largest = max(map(abs, values), default=Decimal(0))
    return "bigint" if largest < 2**63 else "decimal(38,0)" if largest < 10**38 else "double"
