"""A Trino server on this machine, started for one run."""

import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cases import Block
from engines import Failed, Result
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_type

from harness.dialects import Tables, declaration

#: Spark's types that have no parts, by Trino's names.
PLAIN: dict[str, types.DataType] = {
    "boolean": types.BooleanType(),
    "tinyint": types.ByteType(),
    "smallint": types.ShortType(),
    "integer": types.IntegerType(),
    "bigint": types.LongType(),
    "real": types.FloatType(),
    "double": types.DoubleType(),
    "varchar": types.StringType(),
    "varbinary": types.BinaryType(),
    "date": types.DateType(),
    "timestamp(6)": types.TimestampNTZType(),
    "timestamp(6) with time zone": types.TimestampType(),
}

CATALOGS = {
    "main": "connector.name=memory",
    "earlier": "connector.name=memory",
    "tpch": (
        "connector.name=tpch\ntpch.column-naming=STANDARD\ntpch.double-type-mapping=DECIMAL\ntpch.splits-per-node=1"
    ),
}


def type_name(kind: types.DataType) -> str:
    match kind:
        case types.ArrayType():
            return f"array({type_name(kind.elementType)})"
        case types.MapType():
            return f"map({type_name(kind.keyType)}, {type_name(kind.valueType)})"
        case types.StructType():
            return f"row({', '.join(f'{field.name} {type_name(field.dataType)}' for field in kind.fields)})"
    return next((name for name, plain in PLAIN.items() if plain == kind), kind.simpleString())


def spark_type(signature: dict[str, Any]) -> types.DataType:
    parts = [argument["value"] for argument in signature["arguments"]]
    match name := signature["rawType"]:
        case "array":
            return types.ArrayType(spark_type(parts[0]))
        case "map":
            return types.MapType(spark_type(parts[0]), spark_type(parts[1]))
        case "row":
            return types.StructType([types.StructField("", spark_type(part["typeSignature"])) for part in parts])
    by_family = {"decimal": types.DecimalType(), "timestamp": types.TimestampType()}
    return (PLAIN | by_family).get(name.partition(" ")[0], types.StringType())


def literal(value: Any, kind: types.DataType) -> str:
    match kind:
        case _ if value is None:
            text = "NULL"
        case types.ArrayType():
            text = f"ARRAY[{', '.join(literal(item, kind.elementType) for item in value)}]"
        case types.MapType():
            keys, values = types.ArrayType(kind.keyType), types.ArrayType(kind.valueType)
            text = f"map({literal(dict(value).keys(), keys)}, {literal(dict(value).values(), values)})"
        case types.StructType():
            parts = value.values() if isinstance(value, dict) else value
            text = f"ROW({', '.join(map(literal, parts, (field.dataType for field in kind.fields)))})"
        case types.DoubleType() | types.FloatType():
            text = f"'{json.dumps(value)}'"
        case types.DecimalType():
            text = f"'{value:f}'"
        case types.BinaryType():
            text = f"X'{value.hex()}'"
        case _:
            text = "'{}'".format(str(value).replace("'", "''"))
    return f"CAST({text} AS {type_name(kind)})"


class Trino:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    @classmethod
    @contextmanager
    def start(cls, scratch: Path) -> Iterator["Trino"]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        trino = cls(port)
        home = Path(os.environ["TRINO_HOME"]).resolve()
        (scratch / "plugin").mkdir(parents=True)
        for plugin in ("memory", "tpch"):
            (scratch / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        (scratch / "etc/catalog").mkdir(parents=True)
        for name, properties in CATALOGS.items():
            (scratch / f"etc/catalog/{name}.properties").write_text(properties)
        settings = {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": trino.url,
            "web-ui.enabled": "false",
            "query.min-expire-age": "30s",
            "task.concurrency": 1,
            "query.max-stage-count": 1000,
        }
        (scratch / "config").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        options = [
            "-Xmx4G",
            "-XX:ReservedCodeCacheSize=512m",
            "-XX:+UseG1GC",
            "-XX:TieredStopAtLevel=1",
            "-Djdk.attach.allowAttachSelf=true",
            "-Dconfig=config",
        ]
        command = ["java", *options, "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        with (
            (scratch / "log").open("w") as log,
            subprocess.Popen(command, cwd=scratch, stdout=log, stderr=log) as server,
        ):
            try:
                while "SERVER STARTED" not in (text := (scratch / "log").read_text()):
                    if server.poll() is not None:
                        raise RuntimeError(f"Trino did not start:\n{text[-3000:]}")
                    time.sleep(2)
                yield trino
            finally:
                server.kill()

    def load(self, catalog: str, tables: Tables) -> None:
        self.query("CREATE SCHEMA IF NOT EXISTS test", catalog)
        for name, table in tables.items():
            kinds = [from_arrow_type(kind) for kind in table.schema.types]
            rows = (f"({', '.join(map(literal, row.values(), kinds))})" for row in table.to_pylist())
            self.query(declaration(name, table, "trino"), catalog)
            self.query(f"INSERT INTO {name} VALUES {', '.join(rows)}", catalog)

    def query(self, sql: str, catalog: str = "main", schema: str = "default") -> Result:
        headers = {
            "X-Trino-Catalog": catalog,
            "X-Trino-Schema": schema,
            "X-Trino-User": "atoll",
            "X-Trino-Time-Zone": "UTC",
            "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
        }
        page, result = {"nextUri": f"{self.url}/v1/statement"}, Result([], [])
        body: bytes | None = sql.encode()
        while "nextUri" in page:
            try:
                with self.opener.open(urllib.request.Request(page["nextUri"], body, headers)) as response:
                    page, body = json.load(response), None
            except urllib.error.HTTPError as error:
                raise Failed(f"HTTP {error.code}: {error.read(300).decode(errors='replace')}") from error
            if "error" in page:
                raise Failed(page["error"].get("message"))
            result.rows += page.get("data", [])
            if columns := page.get("columns"):
                result.types = [spark_type(column["typeSignature"]) for column in columns]
                result.names = [column["name"] for column in columns]
        return result

    def run(self, block: Block, query: str) -> Result:
        return self.query(f"WITH t AS ({block.values()}) {query}")

    def type_of(self, block: Block, expression: str) -> types.DataType:
        return self.run(block, block.select([expression]) + " LIMIT 0").types[1]

    def run_over(self, table: Result, block: Block, query: str) -> Result:
        """Runs a translated query over the rows that Spark has."""
        rows = ", ".join(f"({', '.join(map(literal, row, table.types))})" for row in table.rows)
        names = ", ".join(name for name, _ in block.columns)
        return self.query(f"WITH t_delta({names}) AS (VALUES {rows}) SELECT * FROM ({query})")
