"""One asset a model, in real Dagster."""

import pytest
from dagster import AssetKey, Definitions, asset, materialize

from atoll.dagster import atoll_assets
from harness.connected import WAYS, connected
from harness.project import Project

SOURCE, TOTALS, TOP, SHARES = (AssetKey(key) for key in (["raw", "t"], ["sales", "totals"], "top", "shares"))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.rows("CREATE TABLE raw.t (k STRING, v INT) AS VALUES ('a', 1), ('b', 2)")
    project.model("sales.Totals", "SELECT k, sum(v) AS total FROM raw.t GROUP BY k")
    project.model("top", "SELECT max(total) AS most FROM sales.totals")
    project.model("shares", "SELECT 8 div v AS share FROM raw.t")
    return project


@pytest.fixture(params=WAYS)
def assets(request, project):
    with connected(project, request.param) as api:
        yield atoll_assets(api)


def strategies(result):
    made = [event.materialization for event in result.get_asset_materialization_events()]
    return {own.asset_key: own.metadata["strategy"].value for own in made if "strategy" in own.metadata}


def test_the_graph_is_the_projects(assets):
    Definitions.validate_loadable(Definitions(assets=[assets]))
    assert assets.asset_deps == {TOTALS: {SOURCE}, TOP: {TOTALS}, SHARES: {SOURCE}}


def test_the_models_are_refreshed_after_the_asset_that_loads_their_source(project, assets):
    @asset(key=SOURCE)
    def load():
        project.rows("INSERT INTO raw.t VALUES ('b', 4)")

    assert set(strategies(materialize([assets, load])).values()) == {"full"}
    assert strategies(materialize([assets, load])) == dict.fromkeys([TOTALS, TOP, SHARES], "incremental")
    assert project.warehouse.read("top").to_pylist() == [{"most": 10}]


def test_a_selection_refreshes_only_itself(project, assets):
    assert strategies(materialize([assets], selection=[TOTALS])) == {TOTALS: "full"}
    assert not project.warehouse.path("top").exists()


def test_a_model_that_fails_fails_the_run_and_the_others_are_materialized(project, assets):
    project.rows("INSERT INTO raw.t VALUES ('c', 0)")
    result = materialize([assets], raise_on_error=False)
    assert not result.success and strategies(result).keys() == {TOTALS, TOP}
    assert "shares: " in str(result.get_step_failure_events()[0].event_specific_data.error)
