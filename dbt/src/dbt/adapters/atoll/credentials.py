"""The profile."""

from dataclasses import dataclass, fields
from typing import Any

from dbt.adapters.contracts.connection import Credentials
from dbt.adapters.utils import translate_aliases
from dbt_common.dataclass_schema import ValidationError

# Stands for the warehouse itself, and so is left out of names.
DATABASE = "atoll"


@dataclass
class AtollCredentials(Credentials):
    database: str = DATABASE
    schema: str = "main"
    path: str | None = None
    url: str | None = None
    token: str | None = None
    engine: str | None = None
    remote: str | None = None
    # As `database`, and also where the names of two parts in SQL are looked for.
    catalog: str | None = None
    maintain_tables: bool = False
    as_databricks: bool = True

    def __post_init__(self) -> None:
        self.database = self.catalog or self.database

    @classmethod
    def translate_aliases(cls, kwargs: dict[str, Any], recurse: bool = False) -> dict[str, Any]:
        """A model or a source may say `catalog` for `database`. In a profile it means more, and is kept."""
        is_profile = not recurse and ("path" in kwargs or "url" in kwargs)
        return translate_aliases(kwargs, {} if is_profile else {"catalog": "database"})

    @classmethod
    def __pre_deserialize__(cls, data: dict[str, Any]) -> dict[str, Any]:
        known = [field.name for field in fields(cls) if not field.name.startswith("_")]
        if unknown := [key for key in data if key not in known]:
            raise ValidationError(f"`{unknown[0]}` is not a setting; the settings are {', '.join(known)} and threads")
        if bool(data.get("path")) == bool(data.get("url")):
            raise ValidationError("give either `path`, an Atoll project's folder, or `url`, that of `atoll serve`")
        if data.get("url") and not data["url"].startswith(("http://", "https://")):
            raise ValidationError("`url` must start with http:// or https://")
        if data.get("token") and not data.get("url"):
            raise ValidationError("`token` is for a service: give it with `url`, or leave it out")
        if data.get("engine") not in (None, "embedded", "spark"):
            raise ValidationError("`engine` is `embedded` or `spark`")
        if data.get("engine") and data.get("url"):
            raise ValidationError("a service chooses its own engine: give `atoll serve` the option, not the profile")
        if data.get("remote") and data.get("engine") != "spark":
            raise ValidationError("`remote` is the address of Spark: give it with `engine: spark`, or leave it out")
        if data.get("catalog") and data.get("database", DATABASE) not in (DATABASE, data["catalog"]):
            raise ValidationError("`catalog` and `database` name the same thing: give one of them")
        return data

    @property
    def type(self) -> str:
        return "atoll"

    @property
    def unique_field(self) -> str:
        return self.url or self.path or ""

    def _connection_keys(self) -> tuple[str, ...]:
        # The token is a secret, and the address of Spark may hold one.
        return ("database", "schema", "path", "url", "engine", "maintain_tables")
