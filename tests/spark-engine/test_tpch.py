"""All of TPC-H, under inserts, updates and deletes, with several commits to a table between two refreshes."""

import pyarrow as pa
import tpch

from harness.rows import bag, difference

KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey", "customer": "c_custkey", "partsupp": "ps_partkey"}


def as_floats(table):
    """DuckDB divides and averages decimals as doubles, and Spark keeps six places."""
    columns = [column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column for column in table.columns]
    rounded = [[round(v, 3) if isinstance(v, float) else v for v in column.to_pylist()] for column in columns]
    return bag(pa.table(rounded, names=[str(at) for at in range(len(columns))]))


def test_every_query(either, tmp_path):
    warehouse = either.warehouse
    queries = {f"q{query.title.split()[1]}": query.sql for query in tpch.queries() if query.dialect == "spark"}
    for name, sql in queries.items():
        either.model(name, sql)
    for name, rows in tpch.tables(tmp_path / "tpch").items():
        warehouse.db.from_arrow(rows).create_view(f"all_{name}")
        columns = warehouse.db.sql(f"DESCRIBE all_{name}").fetchall()
        warehouse.create(name, ", ".join(f"{column} {kind}" for column, kind, *_ in columns))
        warehouse.insert(name, f"FROM all_{name} WHERE {KEYS.get(name, 1)} % 7 <> 0")

    def check(*strategies):
        reports = either.refresh("--strategy", "incremental")
        assert {name: report for name, report in reports.items() if report["strategy"] not in strategies} == {}
        assert all(report["status"] != "failed" for report in reports.values()), reports
        found = {name: as_floats(warehouse.read(name)) for name in queries}
        wrong = {name: difference(found[name], as_floats(warehouse.query(sql))) for name, sql in queries.items()}
        assert not any(wrong.values()), wrong

    check("full")
    for name, key in KEYS.items():
        warehouse.insert(name, f"FROM all_{name} WHERE {key} % 7 = 0")
    warehouse.update("lineitem", "l_quantity = l_quantity + 1, l_returnflag = 'R' WHERE l_orderkey % 11 = 0")
    warehouse.delete("lineitem", "l_orderkey % 13 = 0 AND l_linenumber = 1")
    warehouse.delete("orders", "o_orderkey % 17 = 0")
    warehouse.update("customer", "c_nationkey = 7, c_mktsegment = 'BUILDING' WHERE c_custkey % 19 = 0")
    warehouse.update("partsupp", "ps_supplycost = 1 WHERE ps_suppkey % 9 = 0")
    warehouse.delete("supplier", "s_suppkey % 23 = 0")
    warehouse.update("part", "p_size = 15 WHERE p_partkey % 5 = 0")
    check("incremental")
    check(None)
