//! The statements of Spark and Databricks that Atoll lacks, each refused by its name.

use atoll_ir::SqlError;

use crate::Result;
use crate::words::Words;

const ACCESS: &str = "who may read a table is up to its storage";
const ONE_COMMIT: &str = "each statement is a commit of its own";
const NOTHING_KEPT: &str = "Atoll reads each table's log anew, so it can be left out";

/// Opening words, and what to do instead.
const LACKING: &[(&[&str], &str)] = &[
    (&["GRANT", "REVOKE", "DENY", "SHOW GRANTS", "SHOW GRANT"], ACCESS),
    (&["BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK", "SAVEPOINT"], ONE_COMMIT),
    (
        &[
            "CACHE",
            "UNCACHE",
            "CLEAR CACHE",
            "REFRESH TABLE",
            "MSCK REPAIR",
            "REPAIR TABLE",
            "FSCK",
            "SYNC",
        ],
        NOTHING_KEPT,
    ),
    (&["DECLARE", "SET VAR", "SET VARIABLE"], "in a model file, `SET name = value` sets `${name}`"),
    (&["EXPLAIN"], "`atoll explain` shows the plans of a model"),
    (&["CREATE INDEX", "CREATE BLOOMFILTER INDEX", "DROP INDEX"], "Atoll makes indexes by itself"),
    (&["CREATE CATALOG", "DROP CATALOG"], "a catalog is a folder, which is made when it is needed"),
    (&["CREATE VOLUME", "CREATE EXTERNAL VOLUME"], "map its path under [paths] in atoll.toml"),
    (&["CREATE EXTERNAL TABLE"], "use CREATE TABLE with a LOCATION"),
    (&["LOAD DATA"], "use COPY INTO"),
    (&["CONVERT TO DELTA"], "use CREATE TABLE … AS SELECT * FROM parquet.`path`"),
    (
        &[
            "ADD JAR",
            "ADD FILE",
            "ALTER CATALOG",
            "ALTER DATABASE",
            "ALTER SCHEMA",
            "CALL",
            "CREATE CONNECTION",
            "CREATE EXTERNAL LOCATION",
            "CREATE PROCEDURE",
            "CREATE SHARE",
            "CREATE SINK",
            "CREATE WIDGET",
            "DESCRIBE CATALOG",
            "DESCRIBE FUNCTION",
            "EXECUTE IMMEDIATE",
            "GENERATE",
            "LIST",
            "REORG",
            "REPLACE TABLE",
            "RESET",
            "SHOW CATALOGS",
            "SHOW CREATE TABLE",
            "SHOW FUNCTIONS",
            "SHOW PARTITIONS",
            "SHOW VOLUMES",
            "UNDROP",
        ],
        "docs/sql.md lists the statements that there are",
    ),
];

/// Fails if the statement is one of them.
pub(crate) fn refuse(words: &Words) -> Result<()> {
    for (openings, help) in LACKING {
        if let Some(opening) = openings.iter().find(|opening| words.sees(opening)) {
            let error = SqlError::new(format!("the statement {opening} is not supported"));
            return Err(error.at(words.span()).with_help(*help));
        }
    }
    Ok(())
}
