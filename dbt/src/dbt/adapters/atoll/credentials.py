"""The profile."""

from dataclasses import dataclass, fields
from typing import Any

from dbt.adapters.contracts.connection import Credentials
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
        return data

    @property
    def type(self) -> str:
        return "atoll"

    @property
    def unique_field(self) -> str:
        return self.url or self.path or ""

    def _connection_keys(self) -> tuple[str, ...]:
        # The token is a secret, and the address of Spark may hold one.
        return ("database", "schema", "path", "url", "engine")
