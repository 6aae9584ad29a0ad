"""The queries of fixtures/queries under random changes: refreshed, and rewritten in both modes."""

import re

import pytest

from harness.cases import FIXTURES, read_cases
from harness.churn import SCHEMA, Query, check_refreshes, check_rewrites

each_file = pytest.mark.parametrize("path", sorted(FIXTURES.glob("queries/*.txt")), ids=lambda path: path.stem)


def queries(path, *verbs):
    found = []
    for case in read_cases(path):
        query, oracle = case.steps[0], case.step("oracle")
        assert query.verb in ("appendable", "query"), case
        if query.verb in verbs:
            found.append(Query("q_" + re.sub(r"\W+", "_", case.title.lower()), query.text, (oracle or query).text))
    return found


@each_file
def test_refreshes(path, project):
    check_refreshes(project, queries(path, "appendable", "query"), seed=7, rounds=5)


@each_file
def test_weighted_rewrites(path, project, service, caller):
    check_rewrites(service, caller, project.warehouse, queries(path, "appendable", "query"), "weighted", seed=8)


@each_file
def test_append_rewrites(path, project, service, caller):
    check_rewrites(service, caller, project.warehouse, queries(path, "appendable"), "append", seed=9)
    for query in queries(path, "query"):
        status, answer = service.rewrite(query=query.spark, schema=SCHEMA)
        assert status == 422 and "weighted" in answer["error"]["message"], query.spark
