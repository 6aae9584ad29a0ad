#!/usr/bin/env python3
"""Keeps a query's result up to date with your own Spark, as one task of a DAG would. Atoll only gives the delta query.

The sources are Delta tables with a change feed. The result has each distinct row once, with its number of `copies`.
The source versions that it shows go into the same commit as its rows, so a task that is run again repeats nothing.
Run only one such task for a result at a time.
"""

import argparse
import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

Versions = dict[str, int]
NOTE = "spark.databricks.delta.commitInfo.userMetadata"


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def history(spark: SparkSession, path: str) -> DataFrame:
    return spark.sql(f"DESCRIBE HISTORY delta.{quoted(path)}").orderBy(F.desc("version"))


def read(spark: SparkSession, path: str, **options: Any) -> DataFrame:
    return spark.read.format("delta").options(**options).load(path)


def rewrite(service: str, request: dict[str, Any]) -> Any:
    headers = {"Authorization": f"Bearer {token}"} if (token := os.environ.get("ATOLL_TOKEN")) else {}
    asked = urllib.request.Request(f"{service}/api/incremental/rewrite", json.dumps(request).encode(), headers)
    try:
        with urllib.request.urlopen(asked) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as refusal:
        sys.exit(json.load(refusal)["error"]["message"])


def change(spark: SparkSession, path: str, after: int, until: int, weight: str) -> DataFrame:
    if after == until:
        return read(spark, path, versionAsOf=until).limit(0).withColumn(weight, F.lit(1).cast("bigint"))
    feed = read(spark, path, readChangeFeed=True, startingVersion=after + 1, endingVersion=until)
    sign = F.when(F.col("_change_type").isin("insert", "update_postimage"), 1).otherwise(-1).cast("bigint")
    return feed.withColumn(weight, sign).drop("_change_type", "_commit_version", "_commit_timestamp")


def merge(spark: SparkSession, into: str, rows: DataFrame, weight: str) -> None:
    columns = [quoted(name) for name in rows.columns if name != weight]
    rows.groupBy(*columns).agg(F.sum(weight).alias("copies")).where("copies <> 0").createOrReplaceTempView("net")
    same = " AND ".join(f"old.{column} <=> net.{column}" for column in columns)
    spark.sql(f"""MERGE INTO delta.{quoted(into)} AS old USING net ON {same}
        WHEN MATCHED AND old.copies + net.copies = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET copies = old.copies + net.copies
        WHEN NOT MATCHED THEN INSERT *""")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument(
        "--table", action="append", required=True, metavar="NAME=PATH", help="each source, by a name without dots"
    )
    parser.add_argument("--into", required=True, metavar="PATH", help="the Delta table of the result")
    parser.add_argument("--first", action="store_true", help="make that table, by computing the whole query")
    parser.add_argument("--service", default="http://127.0.0.1:8080", help="the address of `atoll serve`")
    parser.add_argument("--remote", default="sc://127.0.0.1:15002", help="the address of Spark Connect")
    options = parser.parse_args()
    paths = dict(table.split("=", 1) for table in options.table)
    settings = {"spark.sql.ansi.enabled": "true", "spark.sql.session.timeZone": "UTC"}
    settings["spark.sql.parser.escapedStringLiterals"] = "false"
    spark = SparkSession.builder.remote(options.remote).config(map=settings).create()

    # Every source is pinned once, so that all terms of the delta query see the same change.
    now: Versions = {name: history(spark, path).head().version for name, path in paths.items()}
    spark.conf.set(NOTE, json.dumps(now))
    if options.first:
        for name, path in paths.items():
            read(spark, path, versionAsOf=now[name]).createOrReplaceTempView(quoted(name))
        rows = spark.sql(options.query)
        counted = rows.groupBy(*map(quoted, rows.columns)).agg(F.count("*").alias("copies"))
        counted.write.format("delta").save(options.into)
        return
    then: Versions = json.loads(history(spark, options.into).where("userMetadata IS NOT NULL").head().userMetadata)
    if then == now:
        return

    before = {name: read(spark, path, versionAsOf=then[name]) for name, path in paths.items()}
    schema = ";".join(f"CREATE TABLE {quoted(name)} ({rows.schema.toDDL()})" for name, rows in before.items())
    request = {"query": options.query, "schema": schema, "tableNames": list(paths), "mode": "weighted"}
    answer = rewrite(options.service, request)
    weight, names = answer["weight_column"], answer["underscore_delimited_table_names"]
    for name, old, delta in zip(paths, names, answer["incremental_table_names"], strict=True):
        before[name].createOrReplaceTempView(quoted(old))
        change(spark, paths[name], then[name], now[name], weight).createOrReplaceTempView(quoted(delta))
    merge(spark, options.into, spark.sql(answer["incremental_maintenance_sql"]), weight)


if __name__ == "__main__":
    main()
