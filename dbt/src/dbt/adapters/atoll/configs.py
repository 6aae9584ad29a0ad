"""A model's configs: those that shape its table, and the check that none is ignored without a word."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from dbt.adapters.base import BaseRelation
from dbt.adapters.events.types import AdapterEventWarning
from dbt_common.events.functions import warn_or_error
from dbt_common.exceptions import CompilationError

from .cursor import literal, text_of
from .relation import quote

TABLE = {"partition_by", "cluster_by", "liquid_clustered_by", "location_root", "tblproperties"}
# Coral's package needs the last two. Atoll finds a model's tables itself, and calls no other service.
MAINTAINED = {"refresh_policy", "table_names", "coral_url"}
PREDICATES = {"incremental_predicates", "predicates"}
STRATEGIES = {
    "append": set(),
    "merge": {"unique_key", "merge_update_columns", "merge_exclude_columns"} | PREDICATES,
    "delete+insert": {"unique_key"} | PREDICATES,
    "insert_overwrite": PREDICATES,
    "microbatch": PREDICATES,
    "replace_where": PREDICATES,
}
INCREMENTAL = {"incremental_strategy", "on_schema_change"}
ANY_STRATEGY = set().union(*STRATEGIES.values())
HONOURED = {
    "view": set(),
    "table": TABLE | {"maintain", "refresh_policy"},
    "seed": TABLE,
    "snapshot": TABLE | {"unique_key"},
    "incremental": TABLE | INCREMENTAL,
    "incremental_maintenance": TABLE | MAINTAINED,
    "materialized_view": TABLE | MAINTAINED,
    "streaming_table": TABLE,
}
KNOWN = TABLE | MAINTAINED | INCREMENTAL | ANY_STRATEGY | {"maintain"}
CHOICES = {
    "file_format": ["delta", "parquet"],
    "on_schema_change": ["ignore", "fail", "append_new_columns", "sync_all_columns"],
    "on_configuration_change": ["apply"],
    "refresh_policy": ["auto", "incremental", "incremental_strict", "full"],
}

NAME = r"(?:\w+|`(?:[^`]|``)+`)"


class Config(Protocol):
    def get(self, name: str, default: Any = None) -> Any: ...


def warn(message: str) -> None:
    """`--warn-error` makes it an error."""
    warn_or_error(AdapterEventWarning(name="Atoll", base_msg="{}", args=[message]))


def check(node: Any) -> None:
    """Fails on a value that Atoll cannot give, and warns of a config that has no effect on this node."""
    config, kind = node.config, node.config.materialized
    if kind not in HONOURED:
        return
    for name, choices in CHOICES.items():
        value = config.get(name)
        if value is not None and str(value).lower() not in choices:
            raise CompilationError(f"`{name}` cannot be '{value}' with Atoll. It takes {', '.join(choices)}.", node)

    if kind != "view" and str(config.get("file_format")).lower() == "parquet":
        warn(f"{node.name} asks for file_format='parquet', and is a Delta table, as all of Atoll's are.")

    honoured, what = HONOURED[kind] | {"file_format", "sql_header"}, f"materialized='{kind}'"
    if kind == "incremental":
        strategy = config.get("incremental_strategy") or "merge"
        if strategy in ("merge", "delete+insert") and not config.get("unique_key"):
            what += " without a unique_key"
        else:
            # What a project's own strategy reads is not known.
            honoured, what = honoured | STRATEGIES.get(strategy, set(config.extra) | KNOWN), f"the strategy {strategy}"
    given = {name for name in {*config.extra, *KNOWN, "grants"} if config.get(name) not in (None, {}, [])}
    if config.get("on_schema_change") == "ignore":
        given.remove("on_schema_change")
    if kind in ("view", "table"):
        # dbt_project.yml gives a whole folder the configs that are meant for some of its models.
        given -= KNOWN - set(node.config_call_dict)
    for name in sorted(given - honoured - ({"maintain"} - set(node.config_call_dict))):
        why = f"with {what}" if name in KNOWN else "in Atoll"
        warn(f"`{name}` has no effect {why}. Remove it from {node.name}.")


def writes(hook: str, relation: BaseRelation) -> bool:
    """Whether the hook, before it is rendered, is seen to change the relation's rows or columns."""
    verb = r"insert\s+(into|overwrite)(\s+table)?|update|delete\s+from|merge\s+into|(truncate|alter)\s+table"
    table = rf"\{{\{{\s*this\s*\}}\}}|\S*(\b{re.escape(relation.identifier or '')}\b|\{{\{{\s*this\.)"
    return bool(re.search(rf"\b({verb})\s+({table})", hook, re.IGNORECASE))


def names(config: Config, key: str) -> list[str]:
    """The columns in a config that takes one, a list, or several with commas between them."""
    value = config.get(key) or []
    if isinstance(value, str):
        value = re.findall(NAME, value) if re.fullmatch(rf"\s*{NAME}(\s*,\s*{NAME})*\s*", value) else [value]
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise CompilationError(f"`{key}` takes a column's name or a list of names, not {value}.")
    return [name[1:-1].replace("``", "`") if re.fullmatch("`.+`", name) else name for name in value]


def key_expressions(unique_key: str | list[str]) -> list[str]:
    if not isinstance(unique_key, str):
        return list(unique_key)
    is_list = re.fullmatch(rf"\s*{NAME}(\s*,\s*{NAME})+\s*", unique_key)
    return re.findall(NAME, unique_key) if is_list else [unique_key]


@dataclass
class Storage:
    """How and where a model's table is to be stored."""

    partition_by: list[str]
    cluster_by: list[str]
    location: str | None
    properties: dict[str, str]

    @classmethod
    def of(cls, config: Config, relation: BaseRelation) -> "Storage":
        cluster_by, liquid = names(config, "cluster_by"), names(config, "liquid_clustered_by")
        if cluster_by and liquid and cluster_by != liquid:
            raise CompilationError("`cluster_by` and `liquid_clustered_by` mean the same here. Give one of them.")
        root, properties = config.get("location_root"), config.get("tblproperties") or {}
        if not isinstance(properties, dict):
            raise CompilationError(f"`tblproperties` takes names with their values, not {properties}.")
        location = f"{str(root).rstrip('/')}/{relation.identifier}" if root else None
        properties = {str(name): text_of(value) for name, value in properties.items()}
        return cls(names(config, "partition_by"), cluster_by or liquid, location, properties)

    def clauses(self) -> str:
        """For a statement that makes the table."""
        clauses = [
            self.partition_by and f"partitioned by ({', '.join(map(quote, self.partition_by))})",
            self.cluster_by and f"cluster by ({', '.join(map(quote, self.cluster_by))})",
            self.location and f"location {literal(self.location)}",
            self.properties and f"tblproperties ({self._properties()})",
        ]
        return " ".join(str(clause) for clause in clauses if clause)

    def alterations(self, table: dict[str, Any]) -> list[str]:
        """What brings a table that exists into line. Warns of what only a rebuild can."""
        if lower(self.partition_by) != lower(table["partition_columns"]):
            warn(f"{table['name']} is not partitioned as `partition_by` says. It will be after --full-refresh.")
        is_at_home = self.location and not table["link"] and table["location"].endswith(self.location.lstrip("./"))
        if self.location != table["link"] and not is_at_home:
            warn(f"{table['name']} does not lie where `location_root` says. It will after --full-refresh.")
        alterations = []
        if lower(self.cluster_by) != lower(table["clustering_columns"]):
            columns = ", ".join(map(quote, self.cluster_by))
            alterations.append(f"cluster by ({columns})" if columns else "cluster by none")
        if not self.properties.items() <= dict(table["properties"]).items():
            alterations.append(f"set tblproperties ({self._properties()})")
        return alterations

    def _properties(self) -> str:
        return ", ".join(f"{literal(name)} = {literal(value)}" for name, value in self.properties.items())


def lower(columns: list[str]) -> list[str]:
    return [name.lower() for name in columns]
