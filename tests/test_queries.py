"""The queries of fixtures/queries under random changes: refreshed, and rewritten in both modes."""

import pytest

from harness.cases import FIXTURES
from harness.churn import ON_BOTH_ENGINES, SCHEMA, check_refreshes, check_rewrites, queries_in

each_file = pytest.mark.parametrize("path", sorted(FIXTURES.glob("queries/*.txt")), ids=lambda path: path.stem)


@each_file
def test_refreshes(path, project):
    check_refreshes(project, queries_in(path, *ON_BOTH_ENGINES, "embedded"), seed=7, rounds=5)


@each_file
def test_refreshes_with_all_indexes_and_state(path, project, force_on):
    force_on()
    check_refreshes(project, queries_in(path, *ON_BOTH_ENGINES, "embedded"), seed=6, rounds=5)
    assert any(project.root.glob("lake/_atoll/indexes/*/*.keys"))


@each_file
def test_weighted_rewrites(path, project, service, caller):
    check_rewrites(service, caller, project.warehouse, queries_in(path, "appendable", "query"), "weighted", seed=8)


@each_file
def test_append_rewrites(path, project, service, caller):
    check_rewrites(service, caller, project.warehouse, queries_in(path, "appendable"), "append", seed=9)
    for query in queries_in(path, "query"):
        status, answer = service.rewrite(query=query.spark, schema=SCHEMA)
        assert status == 422 and "weighted" in answer["error"]["message"], query.spark
