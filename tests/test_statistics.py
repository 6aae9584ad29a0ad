"""Statistics never lose a row: whoever wrote them, in whatever form, and however extreme the values."""

import json
import operator
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

INSTANT = pa.timestamp("us", "UTC")
TIMES = [
    datetime(1, 1, 1),
    datetime(1600, 2, 29, 1, 2, 3, 4),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(2024, 5, 6, 7, 8, 9, 123456),
    datetime(9999, 12, 31),
    datetime(9999, 12, 31, 23, 59, 59, 999999),
]
LONG = "x" * 70
# For each column its type, its name in SQL, and six values in order.
COLUMNS = {
    "at": (INSTANT, "TIMESTAMP", [time.replace(tzinfo=UTC) for time in TIMES]),
    "local": (pa.timestamp("us"), "TIMESTAMP_NTZ", TIMES),
    "day": (pa.date32(), "DATE", [date.min, date(1582, 10, 10), *(time.date() for time in TIMES[1:5])]),
    "tiny": (pa.int8(), "TINYINT", [-128, -1, 0, 1, 2, 127]),
    "big": (pa.int64(), "BIGINT", [-(2**63), -1, 0, 2**53 + 1, 2**63 - 2, 2**63 - 1]),
    "whole": (
        pa.decimal128(38),
        "DECIMAL(38)",
        [Decimal(n) for n in (1 - 10**38, -(2**64), 0, 2**53 + 1, 2**64, 10**37)],
    ),
    "exact": (
        pa.decimal128(38, 18),
        "DECIMAL(38, 18)",
        [Decimal(n) for n in ("-1.000000000000000001", "-1", "1E-18", "0.1", "1.000000000000000001", "9" * 20)],
    ),
    "text": (pa.string(), "STRING", ["", LONG, LONG + "a", LONG + "\U0010ffff", "é" * 70, "\U0010ffff" * 70]),
    "real": (pa.float64(), "DOUBLE", [float(n) for n in ("-inf", "-1e300", "0", "0.1", "inf", "nan")]),
}
ROWS = pa.table({"id": range(6)} | {name: pa.array(values, of) for name, (of, _, values) in COLUMNS.items()})
TESTS = {"<": operator.lt, "=": operator.eq, ">": operator.gt}


def check_every_comparison(project):
    queries, expected = [], set()
    for name, (_, of, values) in COLUMNS.items():
        for rank, value in enumerate(values):
            literal = f"CAST('{value:f}' AS {of})" if isinstance(value, Decimal) else f"CAST('{value}' AS {of})"
            for sign, holds in TESTS.items():
                label = f"{name} {sign} value {rank}"
                queries.append(f"SELECT '{label}', id FROM t WHERE `{name}` {sign} {literal}")
                expected |= {(label, row) for row in range(6) if holds(row, rank)}
    assert set(map(tuple, project.rows(" UNION ALL ".join(queries)))) == expected


def write_a_file_a_row(project, **properties):
    for row in range(6):
        write_deltalake(project.warehouse.path("t"), ROWS.slice(row, 1), mode="append", configuration=properties)


def checkpoints(project):
    return sorted(project.warehouse.path("t").glob("_delta_log/*.checkpoint.parquet"))


def checkpoint_as_spark_does(project):
    """With typed statistics alone, in which instants are cut to milliseconds and stored as INT96."""
    project.warehouse.forget_history("t")
    actions = pq.read_table(checkpoints(project)[0]).select(["add", "metaData", "protocol"])
    bounds = pa.struct(field for field in ROWS.schema if field.name != "local")
    typed = pa.struct({"numRecords": pa.int64(), "minValues": bounds, "maxValues": bounds})
    rows = actions.to_pylist()
    for add in filter(None, (row["add"] for row in rows)):
        [row] = pq.read_table(project.warehouse.path("t") / add["path"], columns=bounds.names).to_pylist()
        row["at"] = row["at"].replace(microsecond=row["at"].microsecond // 1000 * 1000)
        add["stats_parsed"] = {"numRecords": 1, "minValues": row, "maxValues": row}
    kept = [field for field in actions.schema.field("add").type if not field.name.startswith("stats")]
    schema = actions.schema.set(0, pa.field("add", pa.struct([*kept, pa.field("stats_parsed", typed)])))
    pq.write_table(pa.Table.from_pylist(rows, schema), checkpoints(project)[0], use_deprecated_int96_timestamps=True)


def checkpointed_bounds(project):
    """Has Atoll write a checkpoint, and gives each row's upper bounds in it."""
    project.output("sql", "ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointInterval' = '1')")
    adds = filter(None, pq.read_table(checkpoints(project)[-1])["add"].to_pylist())
    bounds = (json.loads(add["stats"], parse_float=Decimal)["maxValues"] for add in adds)
    return {row["id"]: row for row in bounds}


def edit_statistics(project, edit):
    for commit in project.warehouse.path("t").glob("_delta_log/*.json"):
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for add in (action["add"] for action in actions if "add" in action):
            stats = json.loads(add["stats"])
            edit(stats["minValues"], stats["maxValues"])
            add["stats"] = json.dumps(stats)
        commit.write_text("\n".join(map(json.dumps, actions)))


def test_the_statistics_of_commits_by_delta_rs(project):
    write_a_file_a_row(project)
    check_every_comparison(project)


def test_the_typed_statistics_of_a_checkpoint_by_delta_rs(project):
    write_a_file_a_row(
        project, **{"delta.checkpoint.writeStatsAsJson": "false", "delta.checkpoint.writeStatsAsStruct": "true"}
    )
    project.warehouse.forget_history("t")
    check_every_comparison(project)


def test_atolls_own_statistics(project):
    write_deltalake(project.warehouse.path("source"), ROWS)
    inserts = "; ".join(f"INSERT INTO t FROM source WHERE id = {row}" for row in range(6))
    project.output("sql", f"CREATE TABLE t AS FROM source LIMIT 0; {inserts}")
    check_every_comparison(project)


def test_int96_statistics_are_read_and_handed_on(project):
    write_a_file_a_row(project)
    checkpoint_as_spark_does(project)
    check_every_comparison(project)
    project.model("open", "SELECT id FROM t WHERE `at` > TIMESTAMP '2100-01-01'")
    assert project.refresh()["open"]["files_read"] == 2

    bounds = checkpointed_bounds(project)
    assert [bounds[row]["at"] for row in (0, 4)] == ["0001-01-01T00:00:00.000Z", "9999-12-31T00:00:00.000Z"]
    for name in ("tiny", "big", "whole", "exact", "text"):
        assert [bounds[row][name] for row in range(6)] == COLUMNS[name][2]
    assert [bounds[row].get("real") for row in (3, 4, 5)] == [Decimal("0.1"), None, None]
    check_every_comparison(project)


def test_int96_data_is_read_in_every_century(project):
    times = ROWS.select(["id", "at"]).append_column(
        "ats", pa.array([[at] for at in COLUMNS["at"][2]], pa.list_(INSTANT))
    )
    write_deltalake(project.warehouse.path("t"), times)
    [file], [commit] = (project.warehouse.path("t").glob(pattern) for pattern in ("*.parquet", "_delta_log/*.json"))
    size = f'"size":{file.stat().st_size}'
    pq.write_table(times, file, use_deprecated_int96_timestamps=True, row_group_size=1, write_page_index=True)
    commit.write_text(commit.read_text().replace(size, f'"size":{file.stat().st_size}'))
    found = project.rows("SELECT year(`at`), year(ats[0]) FROM t WHERE `at` <> TIMESTAMP '9999-12-31' ORDER BY id")
    assert found == [[year, year] for year in (1, 1600, 1969, 2024, 9999)]
    assert project.rows("SELECT id FROM t WHERE `at` > TIMESTAMP '9999-12-31'") == [[5]]


def test_a_bound_with_no_zone_is_neither_believed_nor_handed_on(project):
    write_deltalake(project.warehouse.path("t"), ROWS.select(["id", "at", "local"]).slice(4, 1))
    edit_statistics(project, lambda *sides: [side.update(at="1816-03-29T05:56:08.066") for side in sides])
    assert project.rows("SELECT id FROM t WHERE `at` > TIMESTAMP '2100-01-01'") == [[4]]
    assert set(checkpointed_bounds(project)[4]) == {"id", "local"}


def test_an_offset_may_have_lost_its_seconds(project):
    write_deltalake(project.warehouse.path("t"), ROWS.select(["id", "at"]).slice(1, 1))
    # The offset of Los Angeles was then -07:52:58.
    edit_statistics(project, lambda *sides: [side.update(at="1600-02-28T17:09:05.000-07:52") for side in sides])
    assert project.rows("SELECT id FROM t WHERE `at` > TIMESTAMP '1600-02-29 01:02:00'") == [[1]]


@pytest.mark.parametrize("liar", ["the log", "the footer"])
def test_verify_believes_no_statistics(project, liar):
    least, most = 0x0102030405, 0x0A0B0C0D0E
    write_deltalake(project.warehouse.path("t"), pa.table({"n": [least, most]}))
    if liar == "the log":
        edit_statistics(project, lambda _, greatest: greatest.update(n=least))
    else:
        [file] = project.warehouse.path("t").glob("*.parquet")
        content = file.read_bytes()
        start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        footer = content[start:].replace(most.to_bytes(8, "little"), least.to_bytes(8, "little"))
        file.write_bytes(content[:start] + footer)
    project.model("m", f"SELECT n FROM t WHERE n > {least}")
    project.output("refresh")
    assert project.warehouse.read("m").num_rows == 0
    done = project.run("verify")
    assert done.returncode == 1 and str(most) in done.stdout
