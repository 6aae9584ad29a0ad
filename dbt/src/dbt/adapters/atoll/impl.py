"""The adapter. What is marked `available` is for the macros."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from dbt.adapters.base import BaseRelation, available
from dbt.adapters.base.impl import ConstraintSupport, FreshnessResponse
from dbt.adapters.base.relation import InformationSchema
from dbt.adapters.capability import Capability, CapabilityDict, CapabilitySupport, Support
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.sql import SQLAdapter
from dbt.flags import get_flags
from dbt_common.contracts.constraints import ConstraintType
from dbt_common.exceptions import DbtDatabaseError

from . import configs
from .connections import AtollConnectionManager
from .credentials import DATABASE
from .cursor import escaped, literal, logger
from .relation import AtollColumn, AtollRelation, quote, type_name

if TYPE_CHECKING:
    # Only the commands that need agate wait for it to load.
    import agate

    from .seeds import Seed

CATALOG = ["table_database", "table_schema", "table_name", "table_type", "table_comment", "table_owner"]
CATALOG += ["column_name", "column_index", "column_type", "column_comment"]
STATISTICS = {"num_rows": "Rows", "size_in_bytes": "Bytes"}
# Each string of a seed that is sent to a service holds so many rows, which keeps its JSON values small.
SEED_ROWS_AT_ONCE = 1000


class Staged(threading.local):
    """The tables that stand in for temporary ones in this thread."""

    def __init__(self) -> None:
        self.relations: set[BaseRelation] = set()


class AtollAdapter(SQLAdapter):
    ConnectionManager = AtollConnectionManager
    Relation = AtollRelation
    Column = AtollColumn

    CONSTRAINT_SUPPORT = {
        ConstraintType.not_null: ConstraintSupport.ENFORCED,
        ConstraintType.primary_key: ConstraintSupport.NOT_ENFORCED,
        ConstraintType.foreign_key: ConstraintSupport.NOT_ENFORCED,
        ConstraintType.unique: ConstraintSupport.NOT_SUPPORTED,
        ConstraintType.check: ConstraintSupport.NOT_SUPPORTED,
    }
    _capabilities = CapabilityDict({Capability.TableLastModifiedMetadata: CapabilitySupport(Support.Full)})
    _staged = Staged()

    @classmethod
    def date_function(cls) -> str:
        return "current_timestamp()"

    @classmethod
    def quote(cls, identifier: str) -> str:
        return quote(identifier)

    def valid_incremental_strategies(self) -> list[str]:
        return list(configs.STRATEGIES)

    def pre_model_hook(self, config: Any) -> None:
        configs.check(config.model)

    def _records(self, sql: str) -> list[dict[str, Any]]:
        _, cursor = self.connections.add_select_query(sql)
        return [dict(zip([name for name, _ in cursor.description], row, strict=True)) for row in cursor.fetchall()]

    # What the warehouse holds

    def list_schemas(self, database: str) -> list[str]:
        # dbt has quoted the name already.
        within = "" if not database or database.strip("`").lower() == DATABASE else f" in {database}"
        return [schema["name"] for schema in self._records(f"show schemas{within}")]

    @available.parse(lambda *_, **__: False)
    def check_schema_exists(self, database: str, schema: str) -> bool:
        return schema.lower() in configs.lower(self.list_schemas(database))

    def _tables(self, schema: BaseRelation) -> list[tuple[BaseRelation, dict[str, Any]]]:
        return [
            (self.Relation.create(schema.database, schema.schema, name, table["type"].lower().replace(" ", "_")), table)
            for table in self._records(f"show tables extended in {schema.without_identifier().render()}")
            for name in table["name"].split(".")[-1:]
        ]

    def list_relations_without_caching(self, schema_relation: BaseRelation) -> list[BaseRelation]:
        return [relation for relation, _ in self._tables(schema_relation)]

    @available.parse_list
    def get_columns_in_relation(self, relation: BaseRelation) -> list[AtollColumn]:
        """None if there is no such relation, as packages expect."""
        try:
            columns = self._records(f"describe {relation.render()}")
        except DbtDatabaseError:
            if any(found.matches(identifier=relation.identifier) for found, _ in self._tables(relation)):
                raise
            return []
        return [AtollColumn(column["col_name"], type_name(column["data_type"])) for column in columns]

    def expand_column_types(self, goal: BaseRelation, current: BaseRelation) -> None:
        """A string has no length to outgrow."""

    def _get_one_catalog(
        self, information_schema: InformationSchema, schemas: set[str], used_schemas: frozenset[tuple[str, str]]
    ) -> "agate.Table":
        from dbt_common.clients.agate_helper import table_from_rows

        rows = []
        for schema in schemas:
            for relation, table in self._tables(self.Relation.create(information_schema.database, schema)):
                try:
                    columns = self._records(f"describe extended {relation}")
                except DbtDatabaseError as error:
                    logger.warning("{} is left out of the catalog: {}", relation, error.msg)
                    continue
                heading = [relation.database, schema, relation.identifier, table["type"], table["comment"], None]
                sizes = [
                    part
                    for key, label in STATISTICS.items()
                    for part in (label, table[key], "", table[key] is not None)
                ]
                for index, column in enumerate(columns, 1):
                    described = [column["col_name"], index, type_name(column["data_type"]), column["comment"]]
                    rows.append(heading + described + sizes)
        stats = [f"stats:{key}:{part}" for key in STATISTICS for part in ("label", "value", "description", "include")]
        return table_from_rows(rows, CATALOG + stats, text_only_columns=set(CATALOG) - {"column_index"})

    def calculate_freshness_from_metadata(
        self, source: BaseRelation, macro_resolver: Any = None
    ) -> tuple[AdapterResponse | None, FreshnessResponse]:
        [table] = self._records(f"describe detail {source}")
        if table["last_modified"] is None:
            raise DbtDatabaseError(f"{source} has no time of its last commit. Give the source a `loaded_at_field`.")
        return None, self._create_freshness_response(table["last_modified"], datetime.now(UTC))

    # Temporary tables. No session outlasts a statement, so they are real ones, dropped when the model is done.

    @available
    def unique_suffix(self) -> str:
        return uuid4().hex[:8]

    @available.parse_none
    def drop_on_release(self, relation: BaseRelation) -> None:
        self._staged.relations.add(relation)

    def release_connection(self) -> None:
        while self._staged.relations:
            relation = self._staged.relations.pop()
            try:
                self.execute(f"drop table if exists {relation}")
            except DbtDatabaseError as error:
                logger.warning("{} was left behind: {}", relation, error.msg)
        super().release_connection()

    # Configs

    @available
    def storage_clauses(self, config: configs.Config, relation: BaseRelation) -> str:
        return configs.Storage.of(config, relation).clauses()

    @available.parse_list
    def storage_alterations(self, config: configs.Config, relation: BaseRelation) -> list[str]:
        [table] = self._records(f"describe detail {relation}")
        return configs.Storage.of(config, relation).alterations(table)

    @available
    def configured_columns(self, config: configs.Config, key: str) -> list[str]:
        return configs.names(config, key)

    @available
    def key_expressions(self, unique_key: str | list[str]) -> list[str]:
        return configs.key_expressions(unique_key)

    @available
    def hooks_write(self, hooks: list[dict[str, Any]], relation: BaseRelation) -> bool:
        return any(configs.writes(hook["sql"], relation) for hook in hooks)

    @available.parse(lambda *_, **__: (None, None))
    def attempt(self, sql: str) -> tuple[AdapterResponse | None, str | None]:
        """The response, or else why the statement failed. A macro cannot catch an error."""
        try:
            return self.execute(sql)[0], None
        except DbtDatabaseError as error:
            return None, error.msg.partition("\n")[0]

    # Text and seeds

    @available
    def escaped(self, text: object) -> str:
        return escaped(str(text))

    @available.parse_none
    def read_seed(self, model: dict[str, Any]) -> "Seed":
        from .seeds import Seed

        project, config, file = self.config, model["config"], model["original_file_path"]
        is_own = model["package_name"] == project.project_name
        package = Path(project.project_root, *[] if is_own else [project.packages_install_path, model["package_name"]])
        path = package / file if (package / file).exists() else Path(model["root_path"], file)
        types = config.get("column_types") or {}
        seed = Seed.read(path, config.get("delimiter", ","), types, getattr(get_flags(), "EMPTY", False))
        if strays := sorted(set(types) - {column.name for column in seed.columns}):
            logger.warning("`column_types` names columns that {} lacks: {}", path.name, ", ".join(strays))
        return seed

    @available.parse_none
    def load_seed(self, create: str, seed: "Seed") -> None:
        """`create` lacks only its query. A service cannot read this machine's files, so it is sent their text."""
        rows = seed.json_rows() if seed.row_count else []
        with TemporaryDirectory() as folder:
            if rows and self.config.credentials.url:
                starts = range(0, len(rows), SEED_ROWS_AT_ONCE)
                arrays = (f"[{','.join(rows[start : start + SEED_ROWS_AT_ONCE])}]" for start in starts)
                create += f" as select inline(from_json(part, 'array<struct<{seed.fields()}>>')) from values "
                create += ",\n".join(f"({literal(array)})" for array in arrays) + " as parts(part)"
            elif rows:
                file = Path(folder, "seed.json")
                file.write_text("\n".join(rows), encoding="utf-8")
                options = f"format => 'json', schema => '{seed.fields()}', schemaEvolutionMode => 'none'"
                create += f" as select * from read_files({literal(file)}, {options})"
            self.add_query(create, abridge_sql_log=True)

    @classmethod
    def convert_text_type(cls, agate_table: "agate.Table", col_idx: int) -> str:
        return "string"

    @classmethod
    def convert_number_type(cls, agate_table: "agate.Table", col_idx: int) -> str:
        from .seeds import number_type

        return number_type(agate_table.columns[col_idx].values_without_nulls())

    convert_integer_type = convert_number_type

    @classmethod
    def convert_datetime_type(cls, agate_table: "agate.Table", col_idx: int) -> str:
        return "timestamp"

    @classmethod
    def convert_time_type(cls, agate_table: "agate.Table", col_idx: int) -> str:
        return "string"
