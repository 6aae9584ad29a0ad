"""The queries that the embedded engine is tested with, refreshed on Spark and compared with DuckDB."""

import re

import pytest

from harness.cases import FIXTURES, read_cases
from harness.churn import Query, check_refreshes
from harness.generate import random_queries


def queries(path):
    steps = ((case.title, case.steps[0], case.step("oracle")) for case in read_cases(path))
    return [Query("q_" + re.sub(r"\W+", "_", title.lower()), q.text, (oracle or q).text) for title, q, oracle in steps]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("queries/*.txt")), ids=lambda path: path.stem)
def test_every_operator(path, either):
    check_refreshes(either, queries(path), seed=7, rounds=2)


def test_random_queries(project, as_if_large, request):
    seed = request.config.getoption("seed")
    check_refreshes(project, random_queries(seed, 12, chained=True), seed, rounds=2)
