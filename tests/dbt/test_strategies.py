"""Classic `incremental` models. Each case is a model over one source, which holds FIRST and then SECOND."""

import pytest

FIRST = [(1, "a", 10, "old"), (2, "a", 20, "old"), (3, "b", 30, "old"), (4, None, 40, "old")]
SECOND = [(1, "b", 11, "new"), (3, "b", 31, "new"), (5, None, 50, "new")]
(ONE, TWO, THREE, FOUR), (NEW_ONE, NEW_THREE, FIVE) = FIRST, SECOND

BY_ID, BY_ID_AND_PART = [NEW_ONE, TWO, NEW_THREE, FOUR, FIVE], [ONE, NEW_ONE, TWO, NEW_THREE, FOUR, FIVE]
ONLY_V = [(1, "a", 11, "old"), TWO, (3, "b", 31, "old"), FOUR, FIVE]
LARGE = ["DBT_INTERNAL_DEST.v > 10"]
CASES = [
    ("append", {}, FIRST + SECOND),
    (None, {}, FIRST + SECOND),
    (None, {"unique_key": "id"}, BY_ID),
    ("merge", {"unique_key": ["id", "part"], "file_format": "delta"}, BY_ID_AND_PART),
    ("merge", {"unique_key": "id, part"}, BY_ID_AND_PART),
    ("merge", {"unique_key": "concat(id, '-', coalesce(part, ''))"}, BY_ID_AND_PART),
    ("merge", {"unique_key": "id", "merge_update_columns": ["V"]}, ONLY_V),
    ("merge", {"unique_key": "id", "merge_exclude_columns": ["part", "note"]}, ONLY_V),
    ("merge", {"unique_key": "id", "incremental_predicates": LARGE}, BY_ID_AND_PART),
    ("merge", {"unique_key": "id", "predicates": ["DBT_INTERNAL_SOURCE.v > 11 or false"]}, BY_ID_AND_PART),
    ("merge", {"unique_key": "id", "partition_by": "part", "cluster_by": ["v"]}, BY_ID),
    ("delete+insert", {"unique_key": "id"}, BY_ID),
    ("delete+insert", {"unique_key": "part"}, [ONE, TWO, FOUR, *SECOND]),
    ("delete+insert", {"unique_key": ["id", "part"]}, BY_ID_AND_PART),
    ("delete+insert", {"unique_key": "id % 2"}, [TWO, FOUR, *SECOND]),
    ("delete+insert", {"unique_key": "id", "incremental_predicates": LARGE}, BY_ID_AND_PART),
    ("insert_overwrite", {}, SECOND),
    ("insert_overwrite", {"partition_by": ["part"]}, [ONE, TWO, *SECOND]),
    ("insert_overwrite", {"partition_by": ["part", "id"]}, BY_ID_AND_PART),
    ("insert_overwrite", {"liquid_clustered_by": "part"}, [ONE, TWO, *SECOND]),
]


def load(dbt, rows):
    values = ", ".join(map(str, rows)).replace("None", "null")
    dbt.sql(f"create or replace table raw.t (id int, part string, v int, note string) as values {values}")


def test_each_strategy_gives_its_rows_in_one_commit(dbt):
    dbt.configure(
        models={"shop": {"folder": {"+materialized": "incremental", "+incremental_strategy": "insert_overwrite"}}}
    )
    dbt.write("models/folder/by_folder.sql", "select * from raw.t")
    expected = {"by_folder": SECOND}
    for number, (strategy, config, rows) in enumerate(CASES):
        config = config | ({"incremental_strategy": strategy} if strategy else {})
        dbt.model(f"m{number}", "select * from raw.t", "incremental", **config)
        expected[f"m{number}"] = rows
    for rows in FIRST, SECOND:
        load(dbt, rows)
        run = dbt.run("--warn-error", "run", "--threads", "4")
    assert {name: dbt.rows(name) for name in expected} == {name: sorted(expected[name], key=repr) for name in expected}
    assert {dbt.delta(name).version() for name in expected} == {1}
    assert dbt.tables() == sorted(expected)
    assert run.message("m2") == "OK +1 ~2 rows"


def test_a_strategy_that_fails_changes_nothing(dbt):
    strategies = {"append": {}, "merge": {"unique_key": "id"}, "delete+insert": {"unique_key": "id"}}
    strategies["insert_overwrite"] = {"partition_by": "part"}
    names = [f"m{number}" for number in range(len(strategies))]
    for name, (strategy, config) in zip(names, strategies.items(), strict=True):
        dbt.model(name, "select * from raw.t", "incremental", incremental_strategy=strategy, **config)
    load(dbt, FIRST)
    dbt.run()
    # The new rows can be computed, so it is the strategy's own statement that fails: one does not fit the table.
    dbt.sql("create or replace table raw.t (id, part, v, note) as values (1, 'a', '11', ''), (2, 'a', 'many', '')")
    before, run = dbt.files(), dbt.attempt("run")
    assert all("many" in run.message(name) for name in names), run.log
    assert dbt.files() == before


@pytest.mark.parametrize("key", [1, 9], ids=["a key that the table has", "a new key"])
def test_duplicate_keys_in_the_source_of_a_merge_fail_it(dbt, key):
    dbt.model("m", "select * from raw.t", "incremental", unique_key="id", on_schema_change="append_new_columns")
    load(dbt, FIRST)
    dbt.run()
    load(dbt, [(key, "a", 1, "x"), (key, "a", 2, "y"), FIVE])
    dbt.sql("alter table raw.t add column more int")
    before, message = dbt.files(), dbt.attempt("run").message("m")
    assert "Database Error" in message and f"2 rows have (id) = ({key})" in message
    assert dbt.files() == before


def test_null_keys_match_when_the_project_says_so(dbt):
    dbt.model("m", "select * from raw.t", "incremental", unique_key="part")
    load(dbt, [FOUR])
    dbt.run()
    load(dbt, [FOUR, FIVE])
    dbt.run()
    assert dbt.rows("m") == [FOUR, FOUR, FIVE]
    dbt.configure(flags={"enable_truthy_nulls_equals_macro": True})
    assert "2 rows have (part) = (NULL)" in dbt.attempt("run").message("m")
    load(dbt, [FIVE])
    dbt.run()
    assert dbt.rows("m") == [FIVE, FIVE, FIVE]


def test_on_schema_change(dbt):
    for choice in "ignore", "fail", "append_new_columns", "sync_all_columns":
        dbt.model(choice, "select * from raw.t", "incremental", unique_key="id", on_schema_change=choice)
    dbt.sql("create table raw.t (id int, v int, gone string) as values (1, 1, 'x'), (2, 2, 'y')")
    dbt.run()
    dbt.sql("create or replace table raw.t (added string, ID int, V bigint) as values ('new', 2, 3), ('new', 3, 4)")
    run = dbt.attempt("run")
    assert "out of sync" in run.message("fail") and "`gone`" in run.message("ignore")
    assert dbt.rows("fail") == dbt.rows("ignore") == [(1, 1, "x"), (2, 2, "y")]
    assert dbt.rows("append_new_columns") == [(1, 1, "x", None), (2, 3, "y", "new"), (3, 4, None, "new")]
    assert dbt.rows("sync_all_columns") == [(1, 1, None), (2, 3, "new"), (3, 4, "new")]
    assert dbt.sql("describe main.sync_all_columns") == [["id", "INT"], ["v", "BIGINT"], ["added", "STRING"]]

    dbt.sql("alter table raw.t add column gone string")
    dbt.run("run", "--select", "ignore")
    assert dbt.rows("ignore") == [(1, 1, "x"), (2, 3, None), (3, 4, None)]
