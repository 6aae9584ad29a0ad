"""Atoll's answers as Python values, behind the cursor that dbt expects, and Python values as SQL."""

import base64
import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from dbt.adapters.events.logging import AdapterLogger

from .client import Answer, Client

Row = tuple[Any, ...]

logger = AdapterLogger("Atoll")

# By type. These are what JSON cannot hold, and so come as strings.
READERS: dict[str, Callable[[str], Any]] = {
    "DECIMAL": Decimal,
    "FLOAT": float,
    "DOUBLE": float,
    "DATE": date.fromisoformat,
    "TIMESTAMP": datetime.fromisoformat,
    "TIMESTAMP_NTZ": datetime.fromisoformat,
    "BINARY": base64.b64decode,
}


class StatementError(Exception):
    def __init__(self, error: Answer):
        super().__init__(error["message"])
        self.error = error


class Cursor:
    def __init__(self, client: Client):
        self._client = client
        self._rows: Iterator[Row] = iter(())
        self.description: list[tuple[str, str]] = []
        # The row of a result that has just one, as that of a statement which writes has.
        self.report: dict[str, Any] = {}

    def execute(self, sql: str, bindings: Sequence[Any] | None = None) -> None:
        catalog = self._client.profile.catalog
        prelude = f"use catalog {literal(catalog)};\n" if catalog else ""
        answer = self._client.run(prelude + (sql % tuple(map(literal, bindings)) if bindings else sql))
        for warning in answer.get("warnings", []):
            logger.warning("{}", warning)
        if "error" in answer:
            error = answer["error"]
            if prelude and error.get("line") and error.get("file") == "query":
                error["line"] -= 1
            raise StatementError(error)
        names, rows = [column["name"] for column in answer["columns"]], answer["rows"]
        self.description = [(column["name"], column["type"]) for column in answer["columns"]]
        self.report = dict(zip(names, rows[0], strict=True)) if len(rows) == 1 else {}
        readers = [READERS.get(data_type.partition("(")[0]) for _, data_type in self.description]
        self._rows = (tuple(map(read, row, readers)) for row in rows)

    def fetchone(self) -> Row | None:
        return next(self._rows, None)

    def fetchmany(self, size: int) -> list[Row]:
        return list(itertools.islice(self._rows, size))

    def fetchall(self) -> list[Row]:
        return list(self._rows)


def read(value: Any, reader: Callable[[str], Any] | None) -> Any:
    if reader and isinstance(value, str):
        # A date past the year 9999 stays text.
        with contextlib.suppress(ValueError):
            return reader(value)
    return value


def escaped(text: str) -> str:
    """What stands for this text between single quotes."""
    plain = text.replace("\\", "\\\\").replace("'", "\\'")
    return re.sub(r"[\x00-\x1f]", lambda control: f"\\u{ord(control[0]):04x}", plain)


def literal(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool | int | float | Decimal):
        return text_of(value)
    return f"'{escaped(text_of(value))}'"


def text_of(value: Any) -> str:
    """The text from which a cast gives this value."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal) and value.is_finite():
        return str(int(value)) if value == int(value) else format(value, "f")
    return str(value)
