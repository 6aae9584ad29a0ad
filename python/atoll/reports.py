"""What the calls return. The fields are those of the commands' JSON, all of which is in `raw`."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Optional, TypeVar

from .errors import AtollError

Strategy = Optional[Literal["incremental", "full"]]
R = TypeVar("R", bound="Report")


@dataclass(frozen=True)
class Report:
    raw: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls: type[R], raw: dict[str, Any]) -> R:
        return cls(**{own.name: raw[own.name] for own in fields(cls) if own.name in raw}, raw=raw)

    @property
    def error(self) -> AtollError | None:
        """Why this model failed, if it did."""
        return AtollError.of(self.raw["error"]) if self.raw.get("error") else None


@dataclass(frozen=True)
class Model(Report):
    name: str
    kind: Literal["materialized_view", "streaming_table"]
    depends_on: list[str]
    # The tables that it reads and that are not models.
    sources: list[str]


@dataclass(frozen=True)
class Refreshed(Report):
    name: str
    status: Literal["refreshed", "unchanged", "failed", "skipped"]
    strategy: Strategy
    # Why it was recomputed, failed or was skipped.
    reason: str | None
    rows_inserted: int
    rows_deleted: int
    seconds: float
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Explained(Report):
    name: str
    status: Literal["explained", "failed", "skipped"]
    # Whether the query can be maintained from changes at all.
    incremental: bool = False
    # What the next refresh would do, and why.
    strategy: Strategy = None
    reason: str | None = None
    incremental_seconds: float | None = None
    full_seconds: float | None = None


@dataclass(frozen=True)
class Verified(Report):
    name: str
    status: Literal["matches", "differs", "failed", "skipped"]
    reason: str | None = None
    rows: int = 0
    missing_rows: int = 0
    unexpected_rows: int = 0


@dataclass(frozen=True)
class Status(Report):
    name: str
    status: Literal["current", "behind", "unbuilt", "failed"]
    version: int | None
    # In ISO 8601.
    refreshed_at: str | None
    lag_seconds: float | None


@dataclass(frozen=True)
class Rewritten(Report):
    incremental_maintenance_sql: str
    # The names under which the SQL reads each table as it was, and its change.
    underscore_delimited_table_names: list[str]
    incremental_table_names: list[str]
    weight_column: str
