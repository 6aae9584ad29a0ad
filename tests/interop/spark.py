"""Real Spark with Delta and Iceberg, and recordings of what it writes.

Spark is slow to run, so each history is written once and kept in the user's cache: the table's folder after every
step, and the rows that Spark then read from it. Editing a history, or changing a version, records it again.
"""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from histories import HISTORIES
from pyspark.sql import SparkSession
from servers import CACHE

POM = Path(__file__).with_name("pom.xml")
# Iceberg's metadata holds absolute paths, so this one ends up in the recordings.
WAREHOUSE = Path(tempfile.gettempdir()) / "atoll-spark-warehouse"


def cached(kind: str, *inputs: object) -> Path:
    return CACHE / kind / hashlib.sha256(repr((POM.read_text(), pyspark.__version__, inputs)).encode()).hexdigest()


def jars() -> Path:
    folder = cached("jars")
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        # Spark has the other dependencies already, in its own versions.
        copy = [f"-DoutputDirectory={partial}", "-DincludeGroupIds=io.delta,io.unitycatalog,org.apache.iceberg"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "-f", POM, "dependency:copy-dependencies", *copy], check=True)
        partial.rename(folder)
    return folder


@functools.cache
def session() -> SparkSession:
    return start(jars() / "*")


def start(*class_path: Path) -> SparkSession:
    shutil.rmtree(WAREHOUSE, ignore_errors=True)
    settings = {
        "driver.extraClassPath": os.pathsep.join(map(str, class_path)),
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "sql.catalog.ice.type": "hadoop",
        "sql.catalog.ice.warehouse": str(WAREHOUSE),
        "sql.catalog.ice.cache-enabled": "false",
        "sql.warehouse.dir": str(WAREHOUSE),
        "sql.session.timeZone": "UTC",
        "sql.shuffle.partitions": "1",
        "sql.codegen.wholeStage": "false",
        "databricks.delta.snapshotPartitions": "1",
        "databricks.delta.checkpoint.partSize": "5",
    }
    spark = SparkSession.builder.master("local[1]").config(map={f"spark.{k}": v for k, v in settings.items()})
    return spark.getOrCreate()


class Writer:
    """Changes one table, through SQL or through Iceberg's Java API."""

    def __init__(self, name: str):
        self.name = f"ice.{name}" if name.startswith("iceberg") else name
        self.spark = session()
        self.java: Any = self.spark.sparkContext._gateway
        self.iceberg = self.java.jvm.org.apache.iceberg

    def run(self, step: str) -> None:
        if step.startswith("@"):
            method, *arguments = step[1:].split()
            getattr(self, method)(
                self.iceberg.spark.Spark3Util.loadIcebergTable(self.spark._jsparkSession, self.name), *arguments
            )
        else:
            self.spark.sql(step.replace("{t}", self.name)).collect()

    def delete_by_equality(self, table: Any, *ids: str) -> None:
        """As Flink deletes."""
        field_id = table.schema().findField("id").fieldId()
        schema = pa.schema([pa.field("id", pa.int64(), metadata={"PARQUET:field_id": str(field_id)})])
        path = f"{table.location()}/data/equality-deletes.parquet"
        pq.write_table(pa.table({"id": [int(key) for key in ids]}, schema=schema), path)
        field_ids = self.java.new_array(self.java.jvm.int, 1)
        field_ids[0] = field_id
        file = table.io().newInputFile(path)
        metrics = self.iceberg.parquet.ParquetUtil.fileMetrics(file, self.iceberg.MetricsConfig.getDefault())
        builder = self.iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(field_ids)
        table.newRowDelta().addDeletes(builder.withInputFile(file).withMetrics(metrics).build()).commit()

    def add_column_with_default(self, table: Any, name: str, value: str) -> None:
        default = self.iceberg.expressions.Expressions.lit(int(value))
        table.updateSchema().addColumn(name, self.iceberg.types.Types.IntegerType.get(), default).commit()

    def roll_back(self, table: Any, steps: str) -> None:
        table.manageSnapshots().rollbackTo(table.history()[-1 - int(steps)].snapshotId()).commit()


def recording(name: str) -> list[Path]:
    """For each step of a history, a folder that holds `table` and `rows.parquet`."""
    steps = HISTORIES[name]
    folder = cached("recordings", name, steps)
    folders = [folder / str(number) for number in range(len(steps))]
    if not (folders[-1] / "rows.parquet").exists():
        shutil.rmtree(folder, ignore_errors=True)
        writer = Writer(name)
        for step, kept in zip(steps, folders, strict=True):
            writer.run(step)
            shutil.copytree(WAREHOUSE / name, kept / "table", ignore=shutil.ignore_patterns(".*.crc"))
            pq.write_table(writer.spark.table(writer.name).toArrow(), kept / "rows.parquet")
    return folders
