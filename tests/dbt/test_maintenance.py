"""`incremental_maintenance`, and what keeps it incremental among the other models of a project."""

import pytest

MAINTAINED = "incremental_maintenance"
TOTALS = "select k, sum(v) as total from {} group by k"


@pytest.fixture(autouse=True)
def source(dbt):
    dbt.sql("create table raw.t (id int, k string, v int) as values (1, 'a', 1), (2, 'a', 2), (3, 'b', 4)")


def outcome(run, name):
    response = run.results[name].adapter_response
    return response.get("strategy"), response["rows_inserted"], response["rows_deleted"]


def test_it_sees_through_views_and_ephemeral_models_and_other_maintained_ones(dbt):
    dbt.model("inner_view", "select * from raw.t where v > 0 -- a remark;", "view")
    dbt.model("fleeting", "with c as (select * from {{ ref('inner_view') }}) select k, 10 * v as v from c", "ephemeral")
    dbt.model("outer_view", "select * from {{ ref('fleeting') }}", "view")
    dbt.model("totals", TOTALS.format("{{ ref('outer_view') }}"), MAINTAINED)
    dbt.model("direct", TOTALS.format("{{ ref('fleeting') }}"), MAINTAINED, table_names=["raw.t"], coral_url="unused")
    dbt.model("top", "select max(total) as most from {{ ref('totals') }}", "materialized_view")
    assert dbt.run("--warn-error", "run").message("totals") == "full +2 -0 rows (first build)"

    dbt.sql("insert into raw.t values (4, 'c', 8), (5, 'b', -1); delete from raw.t where id = 1")
    run = dbt.run("run", "--threads", "4")
    assert outcome(run, "totals") == outcome(run, "direct") == ("incremental", 2, 1)
    assert outcome(run, "top") == ("incremental", 1, 1)
    assert dbt.rows("totals") == dbt.rows("direct") == [("a", 20), ("b", 40), ("c", 80)]
    assert dbt.rows("top") == [(80,)]

    dbt.model("inner_view", "select * from raw.t", "view")
    assert "its query changed" in dbt.run().message("totals")
    assert dbt.rows("totals") == [("a", 20), ("b", 30), ("c", 80)]


def test_tables_that_are_built_or_seeded_again_keep_the_models_below_incremental(dbt):
    dbt.write("seeds/names.csv", "k,name\na,Apple\nb,Bean\n")
    dbt.model("copied", "select * from raw.t", "table")
    dbt.model("appended", "select * from raw.t", "incremental", unique_key="id")
    dbt.model("kept", "select * from raw.t", MAINTAINED)
    joined = """select name, sum(c.v + a.v + m.v) as total from {{ ref('copied') }} c join {{ ref('names') }} using (k)
                join {{ ref('appended') }} a on a.id = c.id join {{ ref('kept') }} m on m.id = c.id group by name"""
    dbt.model("below", joined, MAINTAINED, full_refresh=False, refresh_policy="incremental_strict")
    tables = ["names", "copied", "appended", "kept", "below"]
    dbt.run("build")
    identities = [dbt.delta(table).metadata().id for table in tables]

    dbt.write("seeds/names.csv", "k,name\na,Apricot\nb,Bean\n")
    dbt.sql("update raw.t set v = 5 where id = 3")
    assert outcome(dbt.run("build"), "below") == ("incremental", 2, 2)
    dbt.sql("delete from raw.t where id = 1")
    rebuilt = dbt.run("build", "--full-refresh")
    assert "a full refresh was asked for" in rebuilt.message("kept")
    assert outcome(rebuilt, "below") == ("incremental", 1, 1)
    assert dbt.rows("below") == [("Apricot", 6), ("Bean", 15)]

    assert outcome(dbt.run("build", "--exclude", "appended"), "below") == (None, 0, 0)
    assert [dbt.delta(table).metadata().id for table in tables] == identities
    assert dbt.sql("select name from main.names version as of 0 order by 1") == [["Apple"], ["Bean"]]


def test_a_model_moves_from_any_materialization_to_any_other(dbt):
    dbt.model("below", "select sum(total) as total from {{ ref('m') }}", MAINTAINED)
    identities = []
    for step, kind in enumerate(["view", MAINTAINED, "table", MAINTAINED, "incremental", MAINTAINED, "view"]):
        dbt.model("m", TOTALS.format("raw.t"), kind)
        dbt.sql("insert into raw.t values (9, 'b', 1)")
        below = outcome(dbt.run(), "below")
        assert dbt.sql("select * from main.m order by k") == [["a", 3], ["b", 5 + step]], kind
        assert dbt.rows("below") == [(8 + step,)], kind
        if kind != "view":
            assert below[0] == ("incremental" if identities else "full"), kind
            identities.append(dbt.delta("m").metadata().id)
    assert len(set(identities)) == 1
    assert dbt.tables() == ["below", "m"]


def test_a_refresh_that_fails_leaves_the_table_and_the_next_one_catches_up(dbt):
    dbt.model("m", "select id, 8 div v as share from raw.t", MAINTAINED)
    dbt.run()
    dbt.sql("insert into raw.t values (4, 'c', 0), (5, 'c', 8)")
    assert "zero" in dbt.attempt("run").message("m")
    assert dbt.rows("m") == [(1, 8), (2, 4), (3, 2)]
    dbt.sql("delete from raw.t where v = 0")
    assert outcome(dbt.run(), "m") == ("incremental", 1, 0)
    assert dbt.rows("m") == [(1, 8), (2, 4), (3, 2), (5, 1)]


def test_a_model_that_cannot_be_incremental_says_why(dbt):
    dbt.model("m", "select id, rand() as luck from raw.t", MAINTAINED)
    dbt.run()
    dbt.sql("delete from raw.t where id = 1")
    message = dbt.run().message("m")
    assert message.startswith("full +2 -3 rows") and "rand" in message


def test_many_threads_share_sources_hooks_and_the_event_log(dbt):
    dbt.sql("create table raw.done (name string)")
    dbt.configure(models={"+post-hook": "insert into raw.done values ('{{ this.name }}')"})
    names = [f"m{number}" for number in range(12)]
    for number, name in enumerate(names):
        dbt.model(name, f"select sum(v) + {number} as n from raw.t", MAINTAINED)
    for total in 8, 9:
        dbt.sql("insert into raw.t values (9, 'c', 1)")
        assert "Atoll adapter" not in dbt.run("run", "--threads", "12").log
        assert [dbt.rows(name) for name in names] == [[(total + number,)] for number in range(12)]
    assert dbt.sql("select count(*), count(distinct name) from raw.done") == [[24, 12]]
    assert dbt.sql("select count(*) from atoll.event_log") == [[24]]


def test_one_setting_maintains_every_table_that_can_be(dbt):
    dbt.model("totals", TOTALS.format("raw.t"), "table")
    dbt.model("top", "select max(total) as most from {{ ref('totals') }}", "table", post_hook="optimize {{ this }}")
    dbt.model("hooked", "select id from raw.t", "table", post_hook="delete from {{ this }} where id = 2")
    dbt.model("listed", "select table_name from information_schema.tables where table_schema = 'raw'", "table")
    dbt.model("left_out", "select count(*) as n from raw.t", "table", maintain=False)
    dbt.run()
    identity = dbt.delta("totals").metadata().id

    dbt.profile(path="warehouse", maintain_tables=True)
    first = dbt.run("--warn-error", "run")
    assert first.message("totals").endswith("(first build)")
    assert "hooked is rebuilt, not maintained: a hook changes it" in first.log and "listed is rebuilt" in first.log
    dbt.sql("insert into raw.t values (4, 'b', 8)")
    run = dbt.run()
    assert {name for name, result in run.results.items() if result.adapter_response.get("strategy")} == {
        "totals",
        "top",
    }
    assert outcome(run, "totals") == outcome(run, "top") == ("incremental", 1, 1)
    assert [dbt.rows(name) for name in ("top", "hooked", "listed")] == [[(12,)], [(1,), (3,), (4,)], [("t",)]]

    dbt.sql("delete from raw.t where id = 4")
    assert {report["strategy"] for report in dbt.atoll.refresh().values()} == {"incremental"}
    assert dbt.rows("top") == [(4,)]

    dbt.profile(path="warehouse")
    dbt.run()
    assert dbt.delta("totals").metadata().id == identity and "no models" in dbt.atoll.refusal("refresh")


def test_a_maintained_table_with_a_mistake_fails_and_stays_maintained(dbt):
    dbt.profile(path="warehouse", maintain_tables=True)
    dbt.model("m", "select id from raw.t", "table")
    dbt.run()
    dbt.model("m", "select idd from raw.t", "table")
    assert "no column `idd`" in dbt.attempt("run").message("m")
    dbt.model("m", "select id from raw.t", "table")
    assert outcome(dbt.run(), "m") == (None, 0, 0)


def test_a_streaming_table_appends_and_is_not_dropped_unasked(dbt):
    dbt.atoll.write("landing/1.csv", "k,v\na,1\n")
    dbt.model("s", "select 'x' as k", "table")
    dbt.run()
    dbt.model("s", "select k, v from stream read_files('landing', format => 'csv')", "streaming_table")
    dbt.model("above", "select v from stream({{ ref('s') }})", "streaming_table")
    dbt.run()
    (dbt.atoll.root / "landing/1.csv").unlink()
    dbt.atoll.write("landing/2.csv", "k,v\nb,2\n")
    assert outcome(dbt.run(), "above") == ("incremental", 1, 0)
    assert dbt.rows("s") == [("a", 1), ("b", 2)]
    dbt.run("run", "--full-refresh")
    assert dbt.rows("above") == [(2,)]

    dbt.model("above", "select 5 as v", "view")
    assert "--full-refresh drops it" in dbt.attempt("run").message("above")
    dbt.run("run", "--full-refresh")
    assert dbt.sql("select * from main.above") == [[5]]
