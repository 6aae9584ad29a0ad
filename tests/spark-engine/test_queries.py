"""The queries that the embedded engine is tested with, refreshed on Spark and compared with DuckDB."""

import pytest

from harness.cases import FIXTURES
from harness.churn import ON_BOTH_ENGINES, check_refreshes, queries_in
from harness.generate import PORTABLE, random_queries


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("queries/*.txt")), ids=lambda path: path.stem)
def test_every_operator(path, either):
    check_refreshes(either, queries_in(path, *ON_BOTH_ENGINES), seed=7, rounds=2)


def test_random_queries(project, as_if_large, request):
    seed = request.config.getoption("seed")
    check_refreshes(project, random_queries(seed, 12, chained=True, vocabulary=PORTABLE), seed, rounds=2)
