"""The queries of fixtures/dialects, their tables, and the answers that real Trino and real Spark gave."""

import base64
import hashlib
import json
import math
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import write_deltalake

from .cases import FIXTURES, cases_in
from .project import Project, binary
from .warehouse import connect

SOURCES = ("trino", "hive", "spark")
ANSWERS = FIXTURES / "dialects/answers.jsonl"
# Where Spark keeps that a string is a CHAR(n).
DECLARED_TYPE = b"__CHAR_VARCHAR_TYPE_STRING"
Tables = Mapping[str, pa.Table]


@dataclass(frozen=True)
class Query:
    title: str
    dialect: str
    sql: str
    # The targets that must refuse it.
    not_for: tuple[str, ...] = ()
    # What the error must name, if no target can have it.
    refused: str | None = None

    @property
    def key(self) -> str:
        return f"{self.dialect}-{hashlib.sha256(self.sql.encode()).hexdigest()[:12]}"

    @property
    def is_sorted(self) -> bool:
        outer, count = self.sql, 1
        while count:
            outer, count = re.subn(r"\([^()]*\)", "", outer)
        return "ORDER BY" in outer.upper()

    @property
    def has_delta(self) -> bool:
        """A recursive query has no delta query, and that of one that reads the clock needs a table for it."""
        return not (self.refused or "RECURSIVE" in self.sql or "current_date" in self.sql)


@dataclass
class Answer:
    names: list[str]
    rows: list[list[Any]]

    @classmethod
    def of(cls, table: pa.Table) -> "Answer":
        return cls(
            table.column_names, [plain(row) for row in zip(*(c.to_pylist() for c in table.columns), strict=True)]
        )

    def bag(self) -> Counter[str]:
        return Counter(json.dumps(row, ensure_ascii=False) for row in self.rows)

    def changed_by(self, weighted: "Answer") -> "Answer":
        """These rows, with those of a delta query added and removed."""
        rows = self.bag()
        for *row, weight in weighted.rows:
            rows[json.dumps(row, ensure_ascii=False)] += weight
        overdrawn = [["removed too often", row] for row, count in rows.items() if count < 0]
        return Answer(self.names, [json.loads(row) for row in rows.elements()] + overdrawn)

    def difference(self, expected: "Answer", is_sorted: bool) -> str | None:
        missing, unexpected = expected.bag() - self.bag(), self.bag() - expected.bag()
        if missing or unexpected:
            return f"missing {sorted(missing)[:3]}, unexpected {sorted(unexpected)[:3]}"
        if is_sorted and self.rows != expected.rows:
            return f"the order is {self.rows[:8]}, not {expected.rows[:8]}"
        # Trino has no capitals in the names of a table's columns.
        if [name.lower() for name in self.names] != [name.lower() for name in expected.names]:
            return f"the columns are {self.names}, not {expected.names}"
        return None


def plain(value: Any) -> Any:
    """One form in JSON for a value of any engine. A float keeps ten digits; all else is exact."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case float():
            rounded = float(f"{round(value, 12):.10g}")
            return int(rounded) if rounded.is_integer() else rounded
        case Decimal():
            return int(value) if value == int(value) else f"{value:f}".rstrip("0")
        case datetime():
            return str(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value)
        case date():
            return str(value)
        case bytes():
            return value.hex()
        case dict():
            return [plain(field) for field in value.values()]
        case [tuple(), *_] if isinstance(value, list):
            return sorted(map(plain, value), key=str)
        case list() | tuple():
            return [plain(item) for item in value]
    return value


def queries() -> list[Query]:
    found = []
    for case in cases_in("dialects"):
        for step in case.steps:
            for dialect in SOURCES if step.verb == "all" else step.verb.split("+"):
                assert dialect in SOURCES, f"{case.path}:{step.line}"
                match step.arguments:
                    case ["refused", *words]:
                        found.append(Query(str(case), dialect, step.text, refused=" ".join(words)))
                    case ["not", *targets] | ([] as targets):
                        found.append(Query(str(case), dialect, step.text, not_for=tuple(targets)))
                    case _:
                        raise ValueError(f"{case.path}:{step.line}: unknown arguments")
    return found


def recorded() -> dict[str, Answer]:
    lines = map(json.loads, ANSWERS.read_text(encoding="utf-8").splitlines())
    return {key: Answer(names, rows) for key, names, rows in lines}


def record(answers: Mapping[str, Answer]) -> None:
    lines = ([key, answer.names, answer.rows] for key, answer in answers.items())
    text = "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines)
    ANSWERS.write_text(text, encoding="utf-8")


def tables() -> dict[str, pa.Table]:
    db = connect()
    db.execute((FIXTURES / "dialects/tables.sql").read_text(encoding="utf-8"))
    names = db.sql("SELECT schema_name || '.' || table_name FROM duckdb_tables()").fetchall()
    comments = db.sql("SELECT schema_name || '.' || table_name, column_name, comment FROM duckdb_columns()").fetchall()
    declared = {(table, column): {DECLARED_TYPE: kind} for table, column, kind in comments if kind}

    def read(name: str) -> pa.Table:
        rows = db.sql(f"FROM {name}").to_arrow_table()
        fields = [field.with_metadata(declared.get((name, field.name), {})) for field in rows.schema]
        return pa.Table.from_arrays(rows.columns, schema=pa.schema(fields))

    return {name.removeprefix("main."): read(name) for (name,) in names}


def before_a_change(after: Tables) -> dict[str, pa.Table]:
    """Tables that lack some rows and have one too often, each with the weighted change that mends it."""
    bound = {}
    for name, rows in after.items():
        kept = rows.num_rows // 2
        change = pa.concat_tables([rows.slice(0, 1), rows.slice(kept)])
        weights = pa.array([-1] + [1] * (rows.num_rows - kept), pa.int64())
        bound[name] = bound[name.replace(".", "_")] = pa.concat_tables([rows.slice(0, 1), rows.slice(0, kept)])
        bound[name.replace(".", "_") + "_delta"] = change.append_column("_weight", weights)
    return bound


def quoted(name: str, dialect: str) -> str:
    quote = '"' if dialect == "trino" else "`"
    return quote + name.replace(quote, quote * 2) + quote


def type_name(kind: pa.DataType, dialect: str) -> str:
    """A timestamp has no zone in Trino, as in a table that Hive's connector reads."""
    is_trino = dialect == "trino"

    def nested(name: str, parts: Iterable[str]) -> str:
        return f"{name}({', '.join(parts)})" if is_trino else f"{name}<{', '.join(parts)}>"

    if pa.types.is_map(kind):
        return nested("MAP", [type_name(kind.key_type, dialect), type_name(kind.item_type, dialect)])
    if pa.types.is_list(kind):
        return nested("ARRAY", [type_name(kind.value_type, dialect)])
    if pa.types.is_struct(kind):
        fields = (f"{field.name}{' ' if is_trino else ':'}{type_name(field.type, dialect)}" for field in kind)
        return nested("ROW" if is_trino else "STRUCT", fields)
    if pa.types.is_decimal(kind):
        return f"DECIMAL({kind.precision},{kind.scale})"
    names = {
        "bool": ("BOOLEAN", "BOOLEAN"),
        "int32": ("INT", "INTEGER"),
        "int64": ("BIGINT", "BIGINT"),
        "float": ("FLOAT", "REAL"),
        "double": ("DOUBLE", "DOUBLE"),
        "string": ("STRING", "VARCHAR"),
        "string_view": ("STRING", "VARCHAR"),
        "date32": ("DATE", "DATE"),
        "timestamp": ("TIMESTAMP", "TIMESTAMP(6)"),
    }
    return names[str(kind).partition("[")[0]][is_trino]


def declaration(name: str, rows: pa.Table, dialect: str) -> str:
    def kind(field: pa.Field) -> str:
        return (field.metadata or {}).get(DECLARED_TYPE, b"").decode() or type_name(field.type, dialect)

    columns = (f"{quoted(field.name, dialect)} {kind(field)}" for field in rows.schema)
    return f"CREATE TABLE {name} ({', '.join(columns)})"


class Refused(Exception):
    """Atoll's message."""


class Translator:
    def __init__(self, folder: Path, declared: Tables) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        for dialect in SOURCES:
            statements = (declaration(name, rows, dialect) for name, rows in declared.items())
            (folder / f"{dialect}.sql").write_text(";\n".join(statements))

    def translate(self, query: Query, to: str) -> str:
        return self._run(query, "translate", "--to", to)

    def delta(self, query: Query, to: str) -> str:
        return self._run(query, "rewrite", "--mode", "weighted", "--to", to)

    def _run(self, query: Query, *arguments: str) -> str:
        command = [binary(), *arguments, "--dialect", query.dialect, "--schema", f"{query.dialect}.sql"]
        done = subprocess.run(command, cwd=self.folder, input=query.sql, capture_output=True, encoding="utf-8")
        assert done.returncode in (0, 1) and "nternal error" not in done.stderr, f"{query.sql}\n{done.stderr}"
        if done.returncode:
            raise Refused(done.stderr.partition("\n")[0])
        return done.stdout


class DuckDb:
    def __init__(self, rows: Tables) -> None:
        self.db = connect()
        self.db.execute("CREATE SCHEMA test")
        for name, table in rows.items():
            self.db.register("given", table)
            self.db.execute(f"CREATE TABLE {name} AS FROM given")

    def run(self, sql: str) -> Answer:
        return Answer.of(self.db.sql(sql).to_arrow_table())


class Embedded:
    """Atoll's own engine."""

    def __init__(self, folder: Path, rows: Tables) -> None:
        self.project = Project(folder)
        for name, table in rows.items():
            write_deltalake(self.project.warehouse.path(name), table)

    def run(self, query: Query) -> Answer:
        self.project.write("atoll.toml", f'dialect = "{query.dialect}"')
        result = json.loads(self.project.output("sql", "--json", "-", stdin=query.sql))
        kinds = [column["type"] for column in result["columns"]]
        rows = [plain(list(map(from_json, row, kinds))) for row in result["rows"]]
        return Answer([column["name"] for column in result["columns"]], rows)


def from_json(value: Any, kind: str) -> Any:
    name, _, inner = re.sub("`[^`]*`", "", kind).removesuffix(">").partition("<")
    parts, depth = [""], 0
    for character in inner:
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    match name.strip().partition("(")[0]:
        case _ if value is None:
            return None
        case "ARRAY":
            return [from_json(item, inner) for item in value]
        case "MAP":
            return [tuple(map(from_json, entry, parts)) for entry in value]
        case "STRUCT":
            return list(map(from_json, value.values(), (part.partition(":")[2] for part in parts)))
        case "DECIMAL":
            return Decimal(value)
        case "DOUBLE":
            return float(value)
        case "FLOAT":
            return struct.unpack("f", struct.pack("f", float(value)))[0]
        case "BINARY":
            return base64.b64decode(value)
        case "TIMESTAMP" | "TIMESTAMP_NTZ":
            return datetime.fromisoformat(value)
    return value
