"""A Spark Connect server on the loopback address, with the Delta and Iceberg extensions."""

import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession
from servers import free_ports, is_listening, running
from spark import jars

# What Atoll must not depend on. Each would change the rows of some query.
CONTRARY = {
    "sql.ansi.enabled": "false",
    "sql.session.timeZone": "Asia/Tokyo",
    "sql.parser.escapedStringLiterals": "true",
    "sql.files.ignoreMissingFiles": "true",
}
# For tables of a few rows, where compiling costs more than it saves.
SMALL = {
    "driver.memory": "3g",
    "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=400m",
    "sql.codegen.wholeStage": "false",
    "sql.shuffle.partitions": "2",
    "databricks.delta.snapshotPartitions": "1",
}


@contextlib.contextmanager
def server(settings: dict[str, str]) -> Iterator[str]:
    """Yields its address."""
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="atoll-spark-") as folder:
        settings = settings | {
            "connect.grpc.binding.address": "127.0.0.1",
            "connect.grpc.binding.port": str(port),
            "driver.extraClassPath": str(jars() / "*"),
            "driver.host": "127.0.0.1",
            "driver.bindAddress": "127.0.0.1",
            "local.dir": folder,
            "log.level": "ERROR",
            "ui.enabled": "false",
            "sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
            "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "sql.warehouse.dir": folder,
        }
        home = Path(pyspark.__file__).parent
        command = [
            "env",
            "-C",
            folder,
            f"SPARK_HOME={home}",
            "SPARK_LOCAL_IP=127.0.0.1",
            str(home / "bin/spark-submit"),
        ]
        command += ["--master", f"local[{min(os.cpu_count() or 1, 4)}]"]
        command += [word for name, value in settings.items() for word in ("--conf", f"spark.{name}={value}")]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
        with running(command, lambda: is_listening(port)):
            yield f"sc://127.0.0.1:{port}"


@contextlib.contextmanager
def client(remote: str, warehouse: Path) -> Iterator[SparkSession]:
    """A session with Spark 4's usual meaning, in which `ice` is a Hadoop catalog of the Iceberg tables in a folder."""
    settings = {
        "sql.ansi.enabled": "true",
        "sql.session.timeZone": "UTC",
        "sql.parser.escapedStringLiterals": "false",
        "sql.files.ignoreMissingFiles": "false",
        "sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "sql.catalog.ice.type": "hadoop",
        "sql.catalog.ice.warehouse": str(warehouse),
        "sql.catalog.ice.cache-enabled": "false",
    }
    session = SparkSession.builder.remote(remote).config(map={f"spark.{k}": v for k, v in settings.items()}).create()
    try:
        yield session
    finally:
        session.stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with server(SMALL | CONTRARY) as address, contextlib.suppress(KeyboardInterrupt):
        print(address, flush=True)
        signal.pause()
