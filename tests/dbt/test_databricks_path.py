"""A project that was written for Databricks needs only another profile."""

import json

import pytest

MACROS = """
{% macro default__a() %}default{% endmacro %}{% macro spark__a() %}spark{% endmacro %}
{% macro default__b() %}default{% endmacro %}{% macro spark__b() %}spark{% endmacro %}
{% macro databricks__b() %}databricks{% endmacro %}
{% macro default__c() %}default{% endmacro %}{% macro databricks__c() %}databricks{% endmacro %}
{% macro atoll__c() %}atoll{% endmacro %}
"""
TESTS = [
    "target.type == 'databricks'",
    "target.type in ('databricks')",
    "target.type in ['spark', 'databricks']",
    "{'databricks': true}.get(target.type, false)",
    "adapter.type() == 'databricks'",
    "target.type == 'atoll'",
    "'' ~ target.type == 'atoll'",
    "not target.type != 'atoll'",
    "target.type != 'postgres'",
]


@pytest.mark.parametrize("inherits", [True, False])
def test_macros_and_tests_of_the_type_take_databricks_path(dbt, inherits):
    dbt.profile(path="warehouse", **{} if inherits else {"as_databricks": False})
    dbt.write("macros/all.sql", MACROS)
    dbt.configure(models={"+alias": "{{ 'there' if target.type == 'databricks' else 'here' }}"})
    values = [f"'{{{{ adapter.dispatch('{name}')() }}}}'" for name in "abc"] + [f"{{{{ {test} }}}}" for test in TESTS]
    dbt.model("m", "select " + ", ".join(f"{value} as c{place}" for place, value in enumerate(values)), "table")
    dbt.run()
    if inherits:
        assert dbt.rows("there") == [("spark", "databricks", "atoll", *[True] * 9)]
    else:
        assert dbt.rows("here") == [("default", "default", "atoll", *[False] * 5, *[True] * 4)]


def test_names_have_three_parts(dbt):
    dbt.sql("create table bronze.raw.t as select 1 as n; create table legacy.t as select 2 as n")
    dbt.sql("create table prod.raw.t as select 4 as n")
    dbt.profile(path="warehouse", catalog="prod")
    sources = [
        {"name": "raw", "catalog": "bronze", "tables": [{"name": "t"}]},
        {"name": "legacy", "database": "hive_metastore", "tables": [{"name": "t"}]},
    ]
    dbt.write("models/sources.yml", json.dumps({"sources": sources}))
    union = "select n from {{ source('raw', 't') }} union all select n from {{ source('legacy', 't') }}"
    dbt.model("both", f"{union} union all select n from raw.t", "view")
    dbt.model("total", "select sum(n) as n from {{ ref('both') }}", "incremental_maintenance", database="gold")
    dbt.run()
    dbt.sql("insert into prod.raw.t values (8)")
    assert dbt.run().message("total").startswith("incremental")
    assert dbt.sql("select * from gold.main.total") == [[15]]
    assert dbt.sql("select count(*) from prod.main.both") == [[4]]
    dbt.run("docs", "generate")
    assert len(json.loads((dbt.root / "target/catalog.json").read_text())["nodes"]) == 2
    dbt.model("both", "select\n  m from raw.t", "view")
    assert "|   m from raw.t" in dbt.attempt("run").message("both")


def test_replace_where_replaces_the_rows_that_meet_the_predicates(dbt):
    def model(rows):
        config = {"incremental_strategy": "replace_where", "incremental_predicates": "day >= 2"}
        dbt.model("m", f"select * from values {rows} as t(day, v)", "incremental", file_format="parquet", **config)

    model("(1, 'a'), (2, 'b'), (3, 'c')")
    assert "asks for file_format='parquet', and is a Delta table" in dbt.run().log
    model("(2, 'B')")
    dbt.run()
    assert dbt.rows("m") == [(1, "a"), (2, "B")]
    model("(1, 'A'), (2, 'b')")
    assert "1 of the model's rows do not meet" in dbt.attempt("run").message("m")
    assert dbt.rows("m") == [(1, "a"), (2, "B")]
