"""Makes projects and packages take the path that they have for Databricks, whose SQL is Atoll's.

dbt lets an adapter inherit only from adapters that are installed, and dbt-databricks would bring its drivers and
its own macros, which call methods that Atoll lacks. So three of dbt's functions are wrapped here. They answer as
before for any other adapter.
"""

from typing import Any

from dbt.adapters.factory import FACTORY
from dbt.config.profile import Profile
from dbt.context.providers import BaseDatabaseWrapper

from .credentials import AtollCredentials

OWN = "atoll"
# After `atoll__x`, dbt looks for `databricks__x` and `spark__x`, and only then for `default__x`.
PARENTS = ["databricks", "spark"]


class TargetType(str):
    """Equals both 'databricks' and 'atoll', and prints as the second.

    Its characters are those of the first, since packages write `target.type in ('databricks')`, which asks
    for a substring.
    """

    def __eq__(self, other: object) -> bool:
        return other == OWN if type(other) is str and other != PARENTS[0] else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __str__(self) -> str:
        return OWN


def inherits(profile: Any) -> bool:
    credentials = getattr(profile, "credentials", None)
    return isinstance(credentials, AtollCredentials) and credentials.as_databricks


def install() -> None:
    type_names, target, adapter_type = FACTORY.get_adapter_type_names, Profile.to_target_dict, BaseDatabaseWrapper.type

    def with_parents(name: str | None) -> list[str]:
        adapter = FACTORY.adapters.get(name or "")
        return type_names(name) + (PARENTS if adapter and inherits(getattr(adapter, "config", None)) else [])

    def databricks_target(profile: Profile) -> dict[str, Any]:
        if not inherits(profile):
            return target(profile)
        # Packages tell a cluster from a SQL warehouse by `http_path`. An empty one is no cluster's.
        others = {"host": "", "http_path": "", "catalog": profile.credentials.database}
        return target(profile) | others | {"type": TargetType(PARENTS[0])}

    def databricks_type(wrapper: BaseDatabaseWrapper) -> Any:
        return TargetType(PARENTS[0]) if inherits(wrapper.config) else adapter_type(wrapper)  # type: ignore[no-untyped-call]

    FACTORY.get_adapter_type_names = with_parents  # type: ignore[method-assign]
    Profile.to_target_dict = databricks_target  # type: ignore[method-assign, assignment]
    BaseDatabaseWrapper.type = databricks_type  # type: ignore[method-assign]
