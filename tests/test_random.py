"""The property: under any changes, any query's incremental result is what DuckDB computes from scratch."""

import math

from harness.churn import check_refreshes, check_rewrites
from harness.generate import random_queries

BATCH = 50
# One query is rewritten for every few that are refreshed.
REWRITTEN_IN_BATCH = 15


def pytest_generate_tests(metafunc):
    first, queries = metafunc.config.getoption("seed"), metafunc.config.getoption("queries")
    metafunc.parametrize("seed", range(first, first + math.ceil(queries / BATCH)))


def test_refreshes(seed, project):
    check_refreshes(project, random_queries(seed, BATCH, chained=True), seed)


def test_weighted_rewrites(seed, project, service, caller):
    queries = random_queries(seed, REWRITTEN_IN_BATCH, chained=False)
    check_rewrites(service, caller, project.warehouse, queries, "weighted", seed)
