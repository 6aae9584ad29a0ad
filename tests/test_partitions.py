"""Partition values, which a Delta log holds as text."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake


@pytest.mark.parametrize("layout", ["PARTITIONED BY (p)", ""])
def test_an_unused_partition_column_may_change_its_type(project, layout):
    table = project.warehouse.path("t")
    write_deltalake(table, pa.table({"p": ["north", "south"], "n": [1, 2]}), partition_by=["p"])
    project.model("m", "SELECT sum(n) AS n FROM t WHERE n > 1")
    project.output("refresh")
    project.output("sql", f"CREATE OR REPLACE TABLE t {layout} AS SELECT 7 AS p, CAST(5 AS BIGINT) AS n")
    assert project.refresh("--strategy", "incremental")["m"]["status"] == "refreshed"
    assert project.rows("FROM m") == [[5]]
    project.output("verify")


@pytest.mark.parametrize("of", ["TIMESTAMP", "TIMESTAMP_NTZ", "DATE"])
def test_a_partition_may_lie_in_any_year(project, of):
    times = ["-0044-03-15 12:00:00", "0001-01-01", "10000-02-29 01:02:03.000004", "+99999-12-31 23:59:59"]
    rows = ", ".join(f"({number}, CAST('{time}' AS {of}))" for number, time in enumerate(times))
    project.output("sql", f"CREATE TABLE plain (n INT, p {of}); INSERT INTO plain VALUES {rows}")
    project.output("sql", "CREATE TABLE t PARTITIONED BY (p) AS FROM plain")
    assert project.rows("SELECT year(p) FROM t JOIN plain USING (n, p) ORDER BY n") == [[-44], [1], [10000], [99999]]
    assert project.rows(f"SELECT n FROM t WHERE p = CAST('{times[2]}' AS {of})") == [[2]]
