"""The configs that shape a table, hooks, contracts, and the configs that are not honoured."""

import json

import pytest
from deltalake import DeltaTable

KINDS = ["table", "incremental", "incremental_maintenance"]
ALL = "select * from raw.t"


@pytest.fixture(autouse=True)
def source(dbt):
    dbt.sql("create table raw.t (id int, part string) as values (3, 'a'), (1, 'a'), (2, 'b')")


def detail(dbt, name):
    answer = json.loads(dbt.atoll.output("sql", "--json", f"describe detail main.{name}"))
    return dict(zip([column["name"] for column in answer["columns"]], answer["rows"][0], strict=True))


def test_a_table_is_stored_as_its_configs_say(dbt, tmp_path):
    root = tmp_path / "it's elsewhere"
    storage = {
        "partition_by": "part",
        "liquid_clustered_by": ["id"],
        "location_root": str(root),
        "file_format": "delta",
    }
    for kind in KINDS:
        sql = ALL + "{% if is_incremental() %} where id > 3 {% endif %}"
        dbt.model(kind, sql, kind, tblproperties={"owner's": "a\\b", "n": 1}, **storage)
    dbt.model("below", "select count(*) as n from {{ ref('table') }}", "incremental_maintenance")
    dbt.run("--warn-error", "run")
    dbt.sql("insert into raw.t values (4, 'c')")
    run = dbt.run("--warn-error", "run")
    assert run.message("below").startswith("incremental +1 -1")
    assert run.message("incremental_maintenance").startswith("incremental +1 -0")
    for kind in KINDS:
        table = DeltaTable(root / kind)
        assert table.metadata().partition_columns == ["part"]
        assert table.metadata().configuration.items() >= {"owner's": "a\\b", "n": "1"}.items()
        assert detail(dbt, f"`{kind}`")["clustering_columns"] == ["id"]
        assert dbt.sql(f"select id from main.`{kind}` order by id") == [[1], [2], [3], [4]]


def test_a_classic_model_takes_new_configs_or_says_that_it_needs_a_rebuild(dbt):
    dbt.model("m", ALL, "incremental", unique_key="id")
    dbt.run()
    dbt.model("m", ALL, "incremental", unique_key="id", cluster_by="id", partition_by="part", location_root="far")
    log = dbt.run().log
    assert "is not partitioned as `partition_by` says" in log and "does not lie where `location_root` says" in log
    assert detail(dbt, "m")["clustering_columns"] == ["id"]
    dbt.run("--warn-error", "run", "--full-refresh")
    assert DeltaTable(dbt.atoll.root / "far/m").metadata().partition_columns == ["part"]
    assert dbt.sql("select count(*) from main.m") == [[3]]


def test_hooks_run_around_a_model_and_upkeep_leaves_it_incremental(dbt):
    dbt.sql("create table raw.seen (model string, moment string, n bigint)")
    note = "insert into raw.seen select '{{{{ this.name }}}}', '{}', count(*) from {}"
    upkeep = ["OPTIMIZE {{ this }}", "ANALYZE TABLE {{ this }} COMPUTE STATISTICS FOR ALL COLUMNS"]
    before = note.format("before", "{{ this if load_relation(this) else 'range(0)' }}")
    for kind in KINDS:
        sql = ALL + "{% if is_incremental() %} where id > 3 {% endif %}"
        dbt.model(kind, sql, kind, pre_hook=before, post_hook=[*upkeep, note.format("after", "{{ this }}")])
    dbt.run()
    for row in 4, 5:
        dbt.sql(f"truncate table raw.seen; delete from raw.t where id = 4; insert into raw.t values ({row}, 'c')")
        assert dbt.run().message("incremental_maintenance").startswith("incremental +1")
        if row == 4:
            seen = {(kind, moment, n) for kind in KINDS for moment, n in [("before", 3), ("after", 4)]}
            assert set(map(tuple, dbt.sql("select * from raw.seen"))) == seen
            assert [len(dbt.delta(kind).file_uris()) for kind in KINDS] == [1, 1, 1]
    assert dbt.rows("incremental_maintenance") == [(1, "a"), (2, "b"), (3, "a"), (5, "c")]


def test_a_contract_is_enforced(dbt):
    columns = [
        {"name": "id", "data_type": "int", "constraints": [{"type": "not_null"}]},
        {"name": "part", "data_type": "string"},
    ]
    models = [{"name": kind, "config": {"contract": {"enforced": True}}, "columns": columns} for kind in KINDS]
    dbt.write("models/contracts.yml", json.dumps({"models": models}))
    for kind in KINDS:
        more = {"on_schema_change": "fail"} if kind == "incremental" else {}
        dbt.model(kind, "select part, id from raw.t", kind, **more)
    dbt.run()
    for change, words in [
        ("insert into raw.t values (null, 'c')", "NULL"),
        ("alter table raw.t alter column id type bigint", "data type mismatch"),
    ]:
        dbt.sql(change)
        run = dbt.attempt("run")
        assert all(words in run.message(kind) for kind in KINDS), run.log
        assert all(dbt.rows(kind) == [(1, "a"), (2, "b"), (3, "a")] for kind in KINDS)


def test_a_config_that_cannot_be_honoured_fails_the_model(dbt):
    cases = [
        ("table", {"file_format": "csv"}, "`file_format` cannot be 'csv'"),
        ("incremental", {"incremental_strategy": "replace_all"}, "replace_all"),
        ("incremental", {"on_schema_change": "guess"}, "`on_schema_change` cannot be 'guess'"),
        ("incremental_maintenance", {"refresh_policy": "never"}, "`refresh_policy` cannot be 'never'"),
        ("table", {"partition_by": {"field": "part"}}, "`partition_by` takes a column's name"),
        ("incremental_maintenance", {"partition_by": "prat"}, "no column `prat`"),
        ("table", {"cluster_by": "id) as select 1; --"}, "no column `id) as select 1; --`"),
        ("table", {"cluster_by": "id", "liquid_clustered_by": "part"}, "Give one of them"),
        ("incremental", {"unique_key": "id", "merge_update_columns": ["prat"]}, "names `prat`"),
    ]
    for number, (kind, config, _) in enumerate(cases):
        dbt.model(f"m{number}", ALL, kind, **config)
    dbt.sql(f"create table main.m8 as {ALL}")
    before, run = dbt.files(), dbt.attempt("run")
    for number, (_, _, words) in enumerate(cases):
        assert run.results[f"m{number}"].status == "error" and words in run.message(f"m{number}"), run.log
    assert {path: time for path, time in dbt.files().items() if "event_log" not in path.parts} == before


def test_a_config_that_has_no_effect_is_warned_of(dbt):
    cases = [
        ("incremental_maintenance", "unique_key", "id", {}),
        ("incremental_maintenance", "incremental_strategy", "merge", {}),
        ("incremental", "unique_key", "id", {"incremental_strategy": "append"}),
        ("incremental", "merge_update_columns", ["id"], {}),
        ("incremental", "merge_exclude_columns", ["id"], {"incremental_strategy": "delete+insert", "unique_key": "id"}),
        ("table", "buckets", 8, {}),
        ("table", "grants", {"select": ["analysts"]}, {}),
        ("view", "partition_by", "part", {}),
    ]
    for number, (kind, name, value, others) in enumerate(cases):
        dbt.model(f"m{number}", ALL, kind, **others | {name: value})
    warnings = [line for line in dbt.run().log.splitlines() if "has no effect" in line]
    assert len(warnings) == len(cases)
    for number, (_, name, _, _) in enumerate(cases):
        assert any(f"`{name}` has no effect" in line and f"m{number}." in line for line in warnings), warnings
    assert {result.status for result in dbt.attempt("--warn-error", "run").results.values()} == {"error"}
