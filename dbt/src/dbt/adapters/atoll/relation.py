"""Names and column types."""

from dataclasses import dataclass
from typing import ClassVar

from dbt.adapters.base import BaseRelation, Column
from dbt_common.dataclass_schema import StrEnum

from .credentials import DATABASE


def quote(name: str) -> str:
    return "`" + str(name).replace("`", "``") + "`"


def type_name(atolls: str) -> str:
    """In lower case, as dbt projects expect it, unless that would respell the fields of a struct."""
    return atolls if "STRUCT<" in atolls else atolls.lower()


class AtollRelationType(StrEnum):
    """dbt's own, which cannot be extended, and one more."""

    Table = "table"
    View = "view"
    CTE = "cte"
    MaterializedView = "materialized_view"
    Ephemeral = "ephemeral"
    External = "external"
    PointerTable = "pointer_table"
    Function = "function"
    StreamingTable = "streaming_table"


@dataclass(frozen=True, eq=False, repr=False)
class AtollRelation(BaseRelation):
    type: AtollRelationType | None = None  # type: ignore[assignment]
    quote_character: str = "`"
    require_alias: bool = False

    @property
    def is_streaming_table(self) -> bool:
        return self.type == AtollRelationType.StreamingTable

    @property
    def is_delta(self) -> bool:
        """Macros that were written for Spark ask."""
        return not self.is_view

    def render(self) -> str:
        is_in_warehouse = (self.database or "").lower() == DATABASE
        return BaseRelation.render(self.include(database=False) if is_in_warehouse else self)

    def matches(self, database: str | None = None, schema: str | None = None, identifier: str | None = None) -> bool:
        """Names ignore letter case, quoted or not."""
        pairs = zip((database, schema, identifier), (self.database, self.schema, self.identifier), strict=True)
        return all(wanted is None or wanted.strip("`").lower() == (own or "").lower() for wanted, own in pairs)


@dataclass
class AtollColumn(Column):
    TYPE_LABELS: ClassVar[dict[str, str]] = {"TEXT": "string"}

    @property
    def quoted(self) -> str:
        return quote(self.column)

    @property
    def data_type(self) -> str:
        return self.dtype

    def is_string(self) -> bool:
        return self.dtype == "string"

    def is_integer(self) -> bool:
        return self.dtype in ("tinyint", "smallint", "int", "bigint")

    def is_numeric(self) -> bool:
        return self.dtype.startswith("decimal")

    def literal(self, value: object) -> str:
        return f"cast({value} as {self.dtype})"

    @classmethod
    def string_type(cls, size: int) -> str:
        return "string"
