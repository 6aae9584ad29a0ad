"""read_files, on files as people save them."""

import csv
import datetime
import gzip
import io
import json
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.rows import bag

HEADER = ["id", "name", "amount", "day"]
ROWS = [(1, "Café Aurora", 19.5, "2025-01-06"), (2, 'Cedar, "Ltd"\nPorto', None, "2025-01-07"), (3, "x", 4.0, None)]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def as_csv(rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


CLEAN, LINES = as_csv(), "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
SAVED = {
    "clean.csv": CLEAN.encode(),
    "marked.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n").encode(),
    "unended.csv": CLEAN.rstrip("\n").encode(),
    "semicolons.csv": as_csv(delimiter=";").encode(),
    "hinted.csv": ("sep=;\n" + as_csv(delimiter=";")).encode(),
    "tabs.csv": as_csv(delimiter="\t").encode("utf-16"),
    "unmarked.csv": CLEAN.encode("utf-16-be"),
    "windows.csv": CLEAN.encode("cp1252"),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL).encode(),
    "backslashes.csv": as_csv(doublequote=False, escapechar="\\").encode(),
    "shouting.csv": as_csv([[f" {name.upper()}" for name in HEADER], *ROWS]).encode(),
    "gaps.csv": as_csv([[], HEADER, ROWS[0], [], [None] * 4, *ROWS[1:], []]).encode(),
    "titled.csv": ("Orders, January\n\n" + CLEAN).encode(),
    "padded_title.csv": ("Orders,,,\n" + CLEAN).encode(),
    "trailing.csv": as_csv([(*row, None) for row in (HEADER, *ROWS)]).encode(),
    "joined.csv": as_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]).encode(),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.json": LINES.encode(),
    "spaced.json": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "array.json": json.dumps(OBJECTS, indent=2).encode("utf-16"),
    "legacy.json": LINES.replace('"name"', '"Name"').encode("cp1252"),
    "packed.json.gz": gzip.compress(LINES.encode()),
}


def land(project, path, content):
    (project.root / path).parent.mkdir(parents=True, exist_ok=True)
    (project.root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def stream(project, options="", select="*", name="m", path="in"):
    project.model(name, f"CREATE STREAMING TABLE {name} AS SELECT {select} FROM STREAM read_files('{path}'{options})")


def found(project, table="m"):
    return project.warehouse.read(table).to_pylist()


def test_every_way_of_saving_gives_the_same_rows_alone_and_after_a_clean_file(project):
    for file, content in SAVED.items():
        name, extension = file.split(".", 1)
        land(project, f"{name}/{file}", content)
        land(project, f"after_{name}/0.{extension}", SAVED["clean.csv" if "csv" in file else "lines.json"])
        for table in (name, f"after_{name}"):
            stream(project, select="* EXCEPT (day), CAST(day AS STRING) AS day", name=table, path=table)
    project.output("refresh")
    for file, content in SAVED.items():
        land(project, f"after_{file.split('.')[0]}/{file}", content)
    project.output("refresh")
    expected = Counter((*row[:3], None, row[3]) for row in ROWS)
    for name in (file.split(".")[0] for file in SAVED):
        assert bag(project.warehouse.read(name)) == expected, name
        assert bag(project.warehouse.read(f"after_{name}")) == expected + expected, name


def parquet(table):
    content = io.BytesIO()
    pq.write_table(table, content)
    return content.getvalue()


BROKEN = {
    "cut_row.csv": ("id,name\n1,a\n2", ":3: expected 2 fields, found 1"),
    "cut_quote.csv": ('id,name\n1,"a\n2,b\n', ":2: a quote is never closed"),
    "long_row.csv": ("id,name\n1,a\n2,b,c\n3,d\n", ":3: expected 2 fields, found 3; check `sep`"),
    "stray_quote.csv": ('id,name\n1,"a\n2,"b"\n', ":3: text follows a closing quote"),
    "ambiguous.csv": ("a;b,c\nx;1,5\n", "`sep`"),
    "headless.csv": ("1,2\n3,4\n", "`header`"),
    "twice.csv": ("a,A\nx,y\n", "twice"),
    "cyrillic.csv": ("id,name\n1,Москва\n".encode("cp1251"), ":2: this is not"),
    "zeros.csv": (b"id,name\n1,a\n" + bytes(50), ":3: this is not"),
    "cut_zip.csv.gz": (gzip.compress(b"id,name\n" + b"1,a\n" * 999)[:-9], "cannot read it to its end"),
    "cut_object.json": ('{"id": 1}\n{"id": ', ":2: the JSON is not closed"),
    "cut_array.json": ('[{"id": 1},', "not closed"),
    "malformed.json": ('{"id": 1}\n\n{"id" 2}\n', ":3: malformed JSON"),
    "cut_footer.parquet": (parquet(pa.table({"id": [1]}))[:-3], "not a whole Parquet file"),
}


def test_a_broken_or_ambiguous_file_is_named_with_its_line(project):
    for file, (content, _) in BROKEN.items():
        name = file.split(".")[0]
        land(project, f"{name}/{file}", content)
        stream(project, name=name, path=name)
    reports = project.refresh()
    for file, (_, words) in BROKEN.items():
        reason = reports[file.split(".")[0]]["reason"]
        assert file in reason and words in reason, reason


@pytest.mark.parametrize("ignores", [False, True])
def test_an_empty_or_half_written_file_is_taken_once_it_is_whole(project, ignores):
    stream(project, f", ignoreCorruptFiles => {ignores}", "id")
    land(project, "in/a.csv", "id,name\n1,a\n")
    land(project, "in/b.csv", "")
    land(project, "in/c.csv", "id,name\n")
    land(project, "in/d.csv.tmp", "id,name\n9,z\n")
    project.output("refresh")
    land(project, "in/b.csv", "id,name\n2,b\n")
    land(project, "in/c.csv", 'id,name\n3,c\n4,"')
    report = project.refresh()["m"]
    assert "in/c.csv:3" in (report["warnings"][0] if ignores else report["reason"])
    assert len(found(project)) == (2 if ignores else 1)
    land(project, "in/c.csv", 'id,name\n3,c\n4,"d"\n')
    project.output("refresh")
    assert sorted(row["id"] for row in found(project)) == [1, 2, 3, 4]


def test_a_path_without_rows_is_warned_of_until_some_land(project):
    stream(project, ", schemaHints => 'id INT'", "*")
    project.model(
        "latest", "CREATE STREAMING TABLE latest; APPLY CHANGES INTO latest FROM STREAM(m) KEYS (id) SEQUENCE BY at"
    )
    told = project.run("refresh").stderr
    assert "no file at `in` has any rows yet" in told and "the columns are id, _rescued_data" in told
    land(project, "in/a.csv", "id,at\n1,2\n")
    for _ in range(2):
        assert not project.refresh()["m"].get("warnings")


def test_a_file_that_is_taken_is_never_opened_again(project):
    stream(project)
    land(project, "in/a.csv", "id\n1\n")
    project.output("refresh")
    land(project, "in/a.csv", bytes(99))
    land(project, "in/b.csv", "id\n2\n")
    report = project.refresh()["m"]
    assert (report["rows_inserted"], report["files_read"]) == (1, 1) and "allowOverwrites" in report["warnings"][0]


def test_types_are_inferred_from_every_row_and_lose_nothing(project):
    stream(project)
    first = "1,12345,9007199254740993,2025-01-01,true,1\n" * 3000
    land(project, "in/a.csv", f"n,zip,big,at,ok,long\n{first}1.5,01234,1,2025-01-01 10:00:00,FALSE,{'9' * 25}\n")
    project.output("refresh")
    types = [field.type.type for field in project.warehouse.delta("m").schema().fields]
    assert types == ["double", "string", "long", "timestamp", "boolean", "string", "string"]
    assert all(row["_rescued_data"] is None for row in found(project))


def test_records_span_the_reader_s_windows(project):
    rows = [(n, "é,\n" * (n % 50), n / 8 - 99) for n in range(1, 6000)] + [(0, "long" * 200_000, 0.0)]
    rows = [(n, text or None, x) for n, text, x in rows]
    land(project, "a/1.csv", as_csv([("n", "text", "x"), *rows], lineterminator="\r\n"))
    land(project, "b/1.json", json.dumps([dict(n=n, text=text, x=x) for n, text, x in rows], ensure_ascii=False))
    for name in "ab":
        stream(project, select="n, text, x", name=name, path=name)
    project.output("refresh")
    assert bag(project.warehouse.read("a")) == bag(project.warehouse.read("b")) == Counter(rows)


def test_new_columns_and_misfits_in_each_mode(project):
    for mode in ("addNewColumns", "rescue", "failOnNewColumns", "none"):
        stream(project, f", schemaEvolutionMode => '{mode}'", name=mode)
    land(project, "in/a.json", '{"id": 1, "at": {"x y": 1}}')
    project.output("refresh")
    land(project, "in/b.json", '{"id": 2, "at": {"x y": 2, "z": [3]}, "new": 0.10}')
    assert "in/b.json:1" in project.refresh()["failOnNewColumns"]["reason"]
    assert {"id": 2, "at": {"x y": 2, "z": [3]}, "_rescued_data": None, "new": 0.1} in found(project, "addNewColumns")
    assert {"id": 2, "at": {"x y": 2}} in found(project, "none")
    (rescued,) = (row["_rescued_data"] for row in found(project, "rescue") if row["id"] == 2)
    assert '"new":0.10' in rescued and json.loads(rescued)["at"]["z"] == [3]

    land(project, "in/c.json", '\n{"id": "three"}')
    reports = project.refresh()
    assert "`id` at in/c.json:2" in reports["addNewColumns"]["warnings"][0]
    assert "in/c.json:2" in reports["none"]["reason"] and "three" in reports["none"]["reason"]


def test_parquet_partition_folders_and_metadata(project):
    stream(project, ", schemaHints => 'price DECIMAL(5, 2)'", "*, _metadata.file_name AS file", path="in/y=202[45]")
    stream(project, name="whole")
    day = datetime.date(2025, 1, 2)
    land(project, "in/y=2025/at=a%2Fb/1.parquet", parquet(pa.table({"n": pa.array([1], pa.int32()), "price": [1.005]})))
    project.output("refresh")
    land(project, "in/y=2025/at=c/2.parquet", parquet(pa.table({"N": [2, 2**40], "day": [day, None]})))
    project.output("refresh")
    rows = sorted(found(project, "whole"), key=lambda row: row["n"] or 9)
    assert [(row["n"], row["y"], row["at"], row["day"]) for row in rows[:2]] == [
        (1, 2025, "a/b", None),
        (2, 2025, "c", day),
    ]
    assert json.loads(rows[2]["_rescued_data"])["n"] == str(2**40)
    (first,) = (row for row in found(project) if row["file"] == "1.parquet")
    assert first["price"] == Decimal("1.01") and "_metadata" not in first


def test_cloud_files_reads_strings_unless_told(project):
    land(project, "in/a.csv", "1|2\n")
    options = 'map("header", "false", "delimiter", "|", "cloudFiles.schemaHints", "_c1 INT")'
    project.model("m", f'CREATE STREAMING LIVE TABLE m AS SELECT * FROM cloud_files("in", "csv", {options})')
    project.output("refresh")
    assert found(project) == [{"_c0": "1", "_c1": 2, "_rescued_data": None}]


def test_a_materialized_view_follows_files_as_they_come_and_go(project):
    project.model("m", "SELECT sum(n) AS n FROM read_files('in/*.csv')")
    land(project, "in/a.csv", "n\n1\n")
    project.output("refresh")
    land(project, "in/b.csv", "n\n2\n")
    assert project.refresh()["m"]["strategy"] == "incremental" and found(project) == [{"n": 3}]
    (project.root / "in/a.csv").unlink()
    project.output("refresh")
    assert found(project) == [{"n": 2}] and "matches" in project.output("verify")
    assert project.output("sql", "-f", "csv", "SELECT n FROM read_files('in/b.csv')") == "n\n2\n"


def test_a_long_id_is_never_rounded_to_a_double(project):
    long = str(2**53 + 1)
    land(project, "csv/a.csv", "ref\n" + "7\n" * 2000 + f"{long}\n0.5\n")
    land(project, "json/a.json", f'{{"ref": [0.5, {long}]}}')
    land(project, "later/a.csv", "ref\n0.5\n")
    for name in ("csv", "json", "later"):
        stream(project, name=name, path=name)
    project.output("refresh")
    assert {row["ref"] for row in found(project, "csv")} == {"7", long, "0.5"}
    assert found(project, "json")[0]["ref"] == ["0.5", long]
    land(project, "later/b.csv", f"ref\n{long}\n")
    assert "later/b.csv:2" in project.refresh()["later"]["warnings"][0]
    assert any(long in (row["_rescued_data"] or "") for row in found(project, "later"))


def test_nan_and_the_infinities_are_numbers(project):
    words = ["1", "NaN", "nan", "Inf", "+Inf", "-Inf", "inf", "-Infinity"]
    land(project, "csv/a.csv", as_csv([("x", "who"), *((word, "Nan") for word in words)]))
    # Enough rows for a window of the reader to end within one of the words.
    objects = [{"x": float(word), "who": 'NaN "Infinity', "in": {"xs": [float(word)]}} for word in words] * 2000
    land(project, "json/a.json", json.dumps(objects))
    stream(project, select="x, who", name="csv", path="csv")
    stream(project, select="x, who, `in`.xs[0] AS inner", name="json", path="json")
    project.output("refresh")
    numbers = [str(float(word)) for word in words]
    assert Counter((str(row["x"]), row["who"]) for row in found(project, "csv")) == Counter((n, "Nan") for n in numbers)
    rows = Counter((str(row["x"]), row["who"], str(row["inner"])) for row in found(project, "json"))
    assert rows == Counter((n, 'NaN "Infinity', n) for n in numbers * 2000)


def test_a_bare_nan_is_found_wherever_the_reader_s_window_ends(project):
    for cut in range(12):
        start = '{"pad": "' + "p" * ((256 << 10) - 17 - cut) + '", "x": '
        land(project, f"in/{cut}.json", start + "-Infinity}\n")
    stream(project, select="x")
    project.output("refresh")
    assert found(project) == [{"x": float("-inf")}] * 12


COMMA, POINT = ", decimalSeparator => ','", ", decimalSeparator => '.'"
# The rows under `price;count`, the options, and then the rows that are read and the words that are said.
MARKS = {
    "mixed": ("4,5;3\n7,25;2.500", "", None, "a.csv:3: `2.500` in the column `count` is ambiguous"),
    "declared": ("4,5;2.000", ", schemaHints => 'count INT'", None, "a.csv:2: `2.000`"),
    "unsure": ("4;2.500", "", [(4, 2.5)], "a.csv:2: `2.500` in the column `count` is ambiguous"),
    "text": ("4,5;3", "", [("4,5", 3)], "a.csv:2: the column `price` is read as text"),
    "grouped": ("4.5;1,200", "", [(4.5, "1,200")], "a.csv:2: the column `count` is read as text"),
    "misfit": ("4,5;3", ", schemaHints => 'price DOUBLE'", [(None, 3)], "a.csv:2: `4,5` in the column `price`"),
    "refused": ("4,5;3", ", schemaHints => 'price DOUBLE', schemaEvolutionMode => 'none'", None, "a.csv:2"),
    "shown_below": ("4;2.500\n5;0.125", "", [(4, 2.5), (5, 0.125)], None),
    "shown_beside": ("4.5;2.500", "", [(4.5, 2.5)], None),
    "comma": ("-1.234,5;2.500\n1,5E2;1 000", COMMA, [(-1234.5, 2500), (150, 1000)], None),
    "exact": ("1.234,56;2.5", COMMA + ", schemaHints => 'price DECIMAL(6, 2)'", [(Decimal("1234.56"), "2.5")], None),
    "point": ("1,234.5;2.500", POINT, [(1234.5, 2.5)], None),
}


def test_a_number_that_depends_on_the_decimal_separator_is_named(project):
    for name, (rows, options, _, _) in MARKS.items():
        land(project, f"{name}/a.csv", f"price;count\n{rows}\n")
        stream(project, options, "price, count", name, name)
    reports = project.refresh()
    for name, (_, _, rows, words) in MARKS.items():
        said = reports[name]["reason"] if rows is None else "".join(reports[name].get("warnings", []))
        assert (words in said and "decimalSeparator" in said) if words else not said, (name, said)
        assert (
            reports[name]["status"] == "failed" if rows is None else bag(project.warehouse.read(name)) == Counter(rows)
        )
    assert "ambiguous" in project.run("sql", "SELECT * FROM read_files('unsure')").stderr
    assert project.output("sql", "-f", "csv", "SELECT 1 AS one FROM read_files('mixed')") == "one\n1\n1\n"


def test_a_path_that_is_edited_goes_on_from_the_files_that_it_names(project):
    (project.root / "link").symlink_to("in")
    paths = ["in", "in/*.csv", "./in/", "models/../in/{0,1,2,3,4,5,6}.csv", "link", f"{project.root}/in", "in"]
    for count, path in enumerate(paths):
        stream(project, select="id, code", path=path)
        if count:
            assert project.refresh()["m"]["status"] != "failed" and len(found(project)) == count, path
        land(project, f"in/{count}.csv", f"id,code\n{count},{count or 'x'}\n")
        assert not project.refresh()["m"].get("warnings"), path
    assert bag(project.warehouse.read("m")) == Counter((n, str(n or "x")) for n in range(len(paths)))


def test_one_word_that_turns_a_column_of_numbers_into_text_is_named(project):
    land(project, "in/a.csv", "id,n\n1,5\n2,5\n3,5\nSum,15\n")
    stream(project)
    stream(project, ", schemaHints => 'id STRING'", name="meant")
    reports = project.refresh()
    assert "in/a.csv:5: the column `id` is read as text, since it has `Sum`" in reports["m"]["warnings"][0]
    assert not reports["meant"].get("warnings")


def test_nested_parquet_values_are_converted_part_by_part(project):
    point = pa.struct([("y", pa.int64()), ("X", pa.float64())])
    fits, too_large = {"y": 2, "X": 1.0}, {"y": 2**40, "X": 3.0}
    columns = {
        "path": pa.array([[fits, None], None, [too_large]], pa.list_(point)),
        "named": pa.array([[(1, fits)], [], None], pa.map_(pa.int64(), point)),
    }
    land(project, "in/a.parquet", parquet(pa.table({"id": [1, 2, 3]} | columns)))
    declared = "STRUCT<x: INT, y: INT>"
    stream(project, f", schema => 'id INT, path ARRAY<{declared}>, named MAP<INT, {declared}>'")
    project.output("refresh")
    rows = sorted(found(project), key=lambda row: row["id"])
    assert [(row["path"], row["named"], row["_rescued_data"] is None) for row in rows] == [
        ([{"x": 1, "y": 2}, None], [(1, {"x": 1, "y": 2})], True),
        (None, [], True),
        ([{"x": 3, "y": None}], None, False),
    ]
