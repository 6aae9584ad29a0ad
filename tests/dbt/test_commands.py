"""What a project holds beside its models, and dbt's other commands, by the binary and by the service."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness.service import Service

PROPERTIES = """
sources:
  - name: raw
    config: {freshness: {error_after: {count: 1, period: day}}}
    tables: [{name: t}]
models:
  - name: totals
    description: Each key's total; it's \\ maintained
    config: {persist_docs: {relation: true, columns: true}}
    columns:
      - {name: k, description: The key, data_tests: [unique, not_null]}
unit_tests:
  - name: adds_up
    model: totals
    given:
      - {input: "source('raw', 't')", rows: [{k: "it's", v: 1}, {k: "it's", v: 2}]}
    expect: {rows: [{k: "it's", total: 3}]}
snapshots:
  - name: history
    relation: ref('totals')
    config: {unique_key: k, strategy: check, check_cols: all, hard_deletes: invalidate}
"""


@pytest.fixture(params=["path", "url"])
def reached(request, dbt, monkeypatch):
    if request.param == "path":
        yield
        return
    monkeypatch.setenv("ATOLL_TOKEN", "a-token-of-this-test")
    with Service(dbt.atoll.root) as service:
        dbt.profile(url=f"http://127.0.0.1:{service.port}", token="a-token-of-this-test", threads=4)
        # With no binary to fall back on, it is the service that answers.
        monkeypatch.setenv("PATH", str(dbt.root))
        yield
    assert "a-token-of-this-test" not in (dbt.root / "logs/dbt.log").read_text()


def test_a_whole_project(dbt, reached):
    dbt.sql("create table raw.t (k string, v int) as values ('a', 1), ('a', 2), ('b', 4)")
    dbt.write("models/properties.yml", PROPERTIES)
    dbt.write("seeds/names.csv", "k,name\na,Apple\nc,Cherry\n")
    dbt.model("totals", "select k, sum(v) as total from {{ source('raw', 't') }} group by k", "incremental_maintenance")
    dbt.model("named", "select name, total from {{ ref('totals') }} join {{ ref('names') }} using (k)", "view")
    dbt.model("merged", "select * from {{ ref('named') }}", "incremental", unique_key="name")
    assert len(dbt.run("build").results) == 8

    dbt.sql("insert into raw.t values ('c', 8), ('a', 1); delete from raw.t where k = 'b'")
    assert dbt.run("build").message("totals") == "incremental +2 -2 rows (its sources changed)"
    assert dbt.rows("merged") == [("Apple", 4), ("Cherry", 8)]
    versions = dbt.sql("select k, total, dbt_valid_to is null from main.history order by 1, 2")
    assert versions == [["a", 3, False], ["a", 4, True], ["b", 4, False], ["c", 8, True]]
    assert dbt.tables() == ["history", "merged", "named", "names", "totals"]

    assert "| Cherry |     8 |" in dbt.run("show", "--select", "named").log
    assert dbt.run("source", "freshness").results["t"].status == "pass"
    dbt.run("docs", "generate")
    catalog = json.loads((dbt.root / "target/catalog.json").read_text())
    totals = catalog["nodes"]["model.shop.totals"]
    assert totals["metadata"]["comment"] == "Each key's total; it's \\ maintained"
    assert [(column["type"], column["comment"]) for column in totals["columns"].values()] == [
        ("string", "The key"),
        ("bigint", None),
    ]
    assert (totals["stats"]["num_rows"]["value"], len(catalog["nodes"]), len(catalog["sources"])) == (2, 5, 1)

    before = dbt.files()
    assert dbt.run("build", "--exclude", "merged").message("totals").startswith("unchanged")
    assert dbt.files() == before

    dbt.model(
        "totals", "select k,\n  sum(w) as total from {{ source('raw', 't') }} group by k", "incremental_maintenance"
    )
    message = dbt.attempt("run").message("totals")
    assert message.startswith("Database Error in model totals") and "no column `w`" in message
    [(number, line)] = [
        (number, line)
        for number, line in enumerate((dbt.root / "target/run/shop/models/totals.sql").read_text().splitlines(), 1)
        if "sum(w)" in line
    ]
    assert f"line {number}, column 7:\n  | {line}\n  |       ^" in message


def test_a_seed_holds_what_its_file_does(dbt):
    texts = ["it's", "a\\n\\", "100% %s {{ x }} ${y}", "');--", "two\nlines", "é☃𝄞", 'say ""hi""']
    dbt.write("seeds/texts.csv", "n,text\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(texts)))
    dbt.write(
        "seeds/typed.csv",
        "order,Unit Price,code,exact,huge,day,at,flag\n"
        "1,1.5,007,12345678901234567.89,12345678901234567890123,2024-02-29,2024-02-29 10:00:00,true\n2,,,,,,,\n",
    )
    dbt.configure(seeds={"shop": {"typed": {"+column_types": {"code": "string", "exact": "decimal(20, 2)"}}}})
    dbt.run("--warn-error", "seed")
    assert dbt.rows("texts") == [(n, text.replace('""', '"')) for n, text in enumerate(texts)]
    numbers = (1, 1.5, "007", Decimal("12345678901234567.89"), 12345678901234567890123)
    assert dbt.rows("typed") == [
        (*numbers, date(2024, 2, 29), datetime(2024, 2, 29, 10, tzinfo=UTC), True),
        (2, *[None] * 7),
    ]


def test_tests_that_should_fail_do(dbt):
    dbt.sql("create table raw.t (k string, v int) as values ('a', 1), (null, 2)")
    dbt.write("models/properties.yml", PROPERTIES.replace("total: 3", "total: 4"))
    dbt.model("totals", "select k, sum(v) as total from {{ source('raw', 't') }} group by k", "incremental_maintenance")
    dbt.run()
    statuses = {name: result.status for name, result in dbt.attempt("test", "--store-failures").results.items()}
    assert statuses == {"adds_up": "fail", "not_null_totals_k": "fail", "unique_totals_k": "pass"}
    assert dbt.sql("select * from main_dbt_test__audit.not_null_totals_k") == [[None, 2]]
