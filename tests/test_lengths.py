"""`CHAR(n)` and `VARCHAR(n)`. tests/interop holds the same rules against Spark."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.rows import bag

KEY = "__CHAR_VARCHAR_TYPE_STRING"


def append_unpadded(project, *rows):
    """As Spark writes to a Delta table."""
    fields = [pa.field(name, pa.string(), metadata={KEY: of}) for name, of in [("c", "char(3)"), ("d", "char(5)")]]
    schema = pa.schema([pa.field("id", pa.int32()), *fields])
    table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    write_deltalake(project.warehouse.path("t"), table, mode="append")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("c = 'NL'", [1, 2]),
        ("'NL      ' = c", [1, 2]),
        ("c <> 'NL'", [3, 4]),
        ("c <= 'NL'", [1, 2, 3, 4]),
        ("c IN ('NL', '')", [1, 2, 4]),
        ("c IS NOT DISTINCT FROM 'NL'", [1, 2]),
        ("CASE c WHEN 'NL' THEN true END", [1, 2]),
        ("c = d", [1, 3]),
        ("length(c) = 3", [1, 2, 3, 4]),
        ("c LIKE 'NL'", []),
        ("upper(c) = 'NL'", []),
        ("CAST(c AS STRING) = 'NL'", []),
        ("id IN (SELECT id FROM (SELECT id, c AS other FROM t) WHERE other = 'NL')", [1, 2]),
    ],
)
def test_a_char_is_padded_and_so_is_what_it_is_compared_with(project, condition, ids):
    for row in [(1, "NL", "NL"), (2, "NL ", "x"), (3, "BEL", "BEL "), (4, "", None), (5, None, None)]:
        append_unpadded(project, row)
    assert project.rows(f"SELECT id FROM t WHERE {condition} ORDER BY id") == [[found] for found in ids]


def test_a_char_stays_one_through_models(project):
    append_unpadded(project, (1, "NL", "NL"), (2, "BEL", "x"))
    project.model("counts", "SELECT c AS country, count(*) AS n FROM t GROUP BY c")
    project.model("dutch", "SELECT n FROM counts WHERE country = 'NL'")
    project.model("pairs", "SELECT id FROM t JOIN (SELECT country AS d FROM counts) USING (d)")
    project.output("validate")
    project.output("refresh")
    append_unpadded(project, (3, "NL ", "BEL"))
    project.output("refresh", "--strategy", "incremental")
    assert set(bag(project.warehouse.read("counts"))) == {("NL ", 2), ("BEL", 1)}
    assert (project.rows("FROM dutch"), project.rows("FROM pairs ORDER BY id")) == ([[2]], [[1], [3]])
    project.output("verify")


def test_a_query_that_reads_no_char_has_the_plan_of_any_other(project):
    append_unpadded(project, (1, "NL", "NL"))
    query = "SELECT id, count(*) AS n FROM (SELECT * FROM t WHERE id > 0) GROUP BY id"
    project.model("m", f"CREATE MATERIALIZED VIEW m REFRESH POLICY INCREMENTAL AS {query}")
    project.output("refresh")
    project.output("sql", "ALTER TABLE t ALTER COLUMN c TYPE STRING, ALTER COLUMN d TYPE STRING")
    assert project.refresh()["m"]["strategy"] == "incremental"


def test_statistics_rule_out_files_by_a_char_and_never_one_too_many(project):
    append_unpadded(project, (1, "a", "x"), (2, "a\t", "x"))
    for letter in "bcd":
        append_unpadded(project, (3, letter, letter))
    project.output("sql", "CREATE TABLE wanted (c CHAR(3)); INSERT INTO wanted VALUES ('a')")
    project.model("filtered", "SELECT id FROM t WHERE c = 'a'")
    project.model("joined", "SELECT id FROM t JOIN wanted USING (c)")
    assert [report["files_read"] for report in project.refresh().values()] == [1, 2]
    assert project.rows("FROM filtered, joined") == [[1, 1]]


TABLE = """CREATE TABLE t (id INT, c CHAR(3), v VARCHAR(3), n STRUCT<s: STRING, l: ARRAY<VARCHAR(1)>>,
                           m MAP<CHAR(2), INT>);
           INSERT INTO t VALUES (1, 'é', 'ééé', struct('any length', array('x', NULL)), map('k', 1))"""


def test_what_fits_is_stored_and_a_char_padded(project):
    project.output("sql", f"{TABLE}; UPDATE t SET v = 'a ' WHERE c = 'é'")
    stored = {"id": 1, "c": "é  ", "v": "a ", "n": {"s": "any length", "l": ["x", None]}, "m": [("k ", 1)]}
    assert project.warehouse.read("t").to_pylist() == [stored]
    declared = [field.metadata.get(KEY) for field in project.warehouse.delta("t").schema().fields]
    assert declared == [None, "char(3)", "varchar(3)", "struct<s:string,l:array<varchar(1)>>", "map<char(2),int>"]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("INSERT INTO t (v) VALUES ('abcd')", "`v` is varchar(3), and a text for it has 4 characters"),
        ("INSERT INTO t (v) VALUES ('abc ')", "`v` is varchar(3)"),
        ("INSERT INTO t (c) VALUES (1234)", "`c` is char(3)"),
        ("INSERT OVERWRITE t BY NAME SELECT named_struct('s', '', 'l', array('xy')) AS n", "`n` is struct<"),
        ("INSERT INTO t (m) REPLACE WHERE id = 1 VALUES (map('key', 1))", "`m` is map<"),
        ("UPDATE t SET v = v || '!'", "`v` is varchar(3)"),
        ("MERGE INTO t USING (SELECT 'long' AS v) s ON false WHEN NOT MATCHED THEN INSERT (v) VALUES (s.v)", "`v`"),
        ("COPY INTO t FROM 'in' FILEFORMAT = CSV", "`v` is varchar(3)"),
        ("ALTER TABLE t ALTER COLUMN v TYPE VARCHAR(2)", "`v` is varchar(2)"),
        ("CREATE OR REPLACE TABLE t (v VARCHAR(2)) AS SELECT v FROM t", "`v` is varchar(2)"),
        ("CREATE MATERIALIZED VIEW m (v CHAR(2)) AS SELECT v FROM t", "`v` is char(2)"),
    ],
)
def test_a_longer_text_is_refused(project, statement, words):
    project.write("in/a.csv", "id,v\n2,abcd\n")
    project.output("sql", TABLE)
    done = project.run("sql", statement)
    assert done.returncode == 1 and words in done.stderr, done.stderr
    assert project.warehouse.delta("t").version() == 1


@pytest.mark.parametrize(
    "definition",
    [
        "MATERIALIZED VIEW m (c CHAR(4), v VARCHAR(2)) AS FROM t",
        "STREAMING TABLE m (c CHAR(4), v VARCHAR(2)) AS FROM STREAM t",
    ],
)
def test_a_model_keeps_to_its_column_list(project, definition):
    project.model("m", f"CREATE OR REFRESH {definition}")
    project.output("sql", "CREATE TABLE t (c STRING, v STRING)")
    for _ in range(2):
        project.output("sql", "INSERT INTO t VALUES ('NL', 'ab')")
        project.output("refresh")
    assert project.rows("FROM m WHERE c = 'NL'") == [["NL  ", "ab"]] * 2
    assert project.refresh()["m"]["status"] == "unchanged"
    project.output("sql", "INSERT INTO t VALUES ('NL', 'abc')")
    assert "`v` is varchar(2)" in project.refresh()["m"]["reason"]
