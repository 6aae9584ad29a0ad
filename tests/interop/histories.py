"""What Spark does to a source table `t`, commit by commit. Atoll must follow every step incrementally."""

CREATE = "CREATE TABLE {t} (id BIGINT, g STRING, v INT, day DATE, at TIMESTAMP, price DECIMAL(12, 2))"


def rows(start: int, stop: int, more: str = "") -> str:
    return f"""SELECT id, nullif(concat('g ', id % 3, '%/'), 'g 0%/') AS g, CAST(id % 7 AS INT) AS v,
        date_add(DATE '1969-12-31', CAST(id % 2 AS INT)) AS day, timestamp_micros(id * 1000001) AS at,
        CAST(id / 4 AS DECIMAL(12, 2)) AS price {more} FROM range({start}, {stop}, 1, 1)"""


def merge(start: int, stop: int, more: str = "") -> str:
    return f"""MERGE INTO {{t}} t USING ({rows(start, stop, more)}) s ON t.id = s.id
        WHEN MATCHED AND s.v = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET v = t.v + 10
        WHEN NOT MATCHED THEN INSERT *"""


EDITS = [
    f"INSERT INTO {{t}} {rows(0, 300)}",
    f"INSERT INTO {{t}} {rows(300, 340)}",
    "UPDATE {t} SET v = v + 1, price = NULL WHERE id % 50 = 3",
    "DELETE FROM {t} WHERE id % 40 = 5",
    merge(320, 360),
]
EXTRA = ", named_struct('a', id, 'b', array('x', NULL)) AS extra"
NEW_COLUMN = ["ALTER TABLE {t} ADD COLUMN extra STRUCT<a: BIGINT, b: ARRAY<STRING>>", merge(350, 370, EXTRA)]
REWRITE = "CALL ice.system.rewrite_data_files(table => '{t}', options => map('rewrite-all', 'true'))"

DELTA = {
    "copy_on_write": [
        f"{CREATE} USING delta PARTITIONED BY (g) TBLPROPERTIES (delta.enableChangeDataFeed = true)",
        *EDITS,
        "OPTIMIZE {t}",
        "RESTORE {t} TO VERSION AS OF 3",
        f"INSERT OVERWRITE {{t}} {rows(100, 200)}",
    ],
    "every_feature": [
        f"""{CREATE} USING delta CLUSTER BY (id) TBLPROPERTIES (
            delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true, delta.enableRowTracking = true,
            delta.enableInCommitTimestamps = true, delta.enableTypeWidening = true, delta.columnMapping.mode = 'name',
            delta.checkpointPolicy = 'v2', delta.checkpointInterval = 3)""",
        *EDITS,
        "ALTER TABLE {t} ALTER COLUMN price TYPE DECIMAL(20, 4)",
        "OPTIMIZE {t}",
        *NEW_COLUMN,
    ],
    "merge_on_read": [
        f"""{CREATE} USING delta PARTITIONED BY (day) TBLPROPERTIES (
            delta.enableDeletionVectors = true, delta.columnMapping.mode = 'id', delta.checkpointInterval = 4,
            delta.checkpoint.writeStatsAsJson = false, delta.checkpoint.writeStatsAsStruct = true)""",
        *EDITS,
        "ALTER TABLE {t} RENAME COLUMN at TO moment",
        "RESTORE {t} TO VERSION AS OF 3",
    ],
}

MERGE_ON_READ = ", ".join(f"'write.{verb}.mode' = 'merge-on-read'" for verb in ("update", "delete", "merge"))

# A step that starts with `@` is a method of `spark.Writer`, for what SQL cannot say.
ICEBERG = {
    "copy_on_write": [
        f"{CREATE} USING iceberg PARTITIONED BY (g, bucket(2, id)) TBLPROPERTIES ('format-version' = 1)",
        *EDITS,
        REWRITE,
        f"INSERT INTO {{t}} {rows(400, 410)}",
        "CALL ice.system.expire_snapshots(table => '{t}', older_than => TIMESTAMP '2999-01-01')",
        f"INSERT OVERWRITE {{t}} {rows(100, 200)}",
    ],
    "merge_on_read": [
        f"""{CREATE} USING iceberg PARTITIONED BY (day)
            TBLPROPERTIES ({MERGE_ON_READ}, 'write.delete.granularity' = 'partition')""",
        *EDITS,
        "CALL ice.system.rewrite_position_delete_files(table => '{t}', options => map('rewrite-all', 'true'))",
        "CALL ice.system.rewrite_manifests('{t}')",
        *NEW_COLUMN,
    ],
    # The crate's own tests keep this one as a fixture.
    "evolving": [
        f"{CREATE} USING iceberg TBLPROPERTIES ({MERGE_ON_READ})",
        *EDITS[:3],
        "@delete_by_equality 7 8 53",
        "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = 3)",
        "DELETE FROM {t} WHERE id % 40 = 5",
        "ALTER TABLE {t} RENAME COLUMN at TO moment",
        "ALTER TABLE {t} ALTER COLUMN price TYPE DECIMAL(20, 2)",
        "ALTER TABLE {t} ADD PARTITION FIELD day",
        "@add_column_with_default stars 5",
        f"INSERT INTO {{t}} {rows(7, 8, ', 1 AS stars')}",
        REWRITE,
        "DELETE FROM {t} WHERE id BETWEEN 10 AND 14",
        "@roll_back 3",
    ],
}

HISTORIES = {f"delta_{name}": steps for name, steps in DELTA.items()}
HISTORIES |= {f"iceberg_{name}": steps for name, steps in ICEBERG.items()}
