"""The property: under any changes, any query's incremental result is what DuckDB computes from scratch."""

import math
import re

import pytest

from harness.churn import check_refreshes, check_rewrites
from harness.extremes import EXTREME_TABLES, vocabulary
from harness.generate import PORTABLE, random_queries

BATCH = 50
# One query is rewritten for every few that are refreshed.
REWRITTEN_IN_BATCH = 15


def pytest_generate_tests(metafunc):
    first, queries = metafunc.config.getoption("seed"), metafunc.config.getoption("queries")
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(first, first + math.ceil(queries / BATCH)))


@pytest.fixture
def forced_by_turns(seed, force_on, pytestconfig, monkeypatch):
    if seed % 2 == 0 or pytestconfig.getoption("forced"):
        force_on()
    if seed % 3 == 0 or pytestconfig.getoption("spilled"):
        monkeypatch.setenv("ATOLL_FORCE_SPILLS", "1")


@pytest.mark.usefixtures("forced_by_turns")
def test_refreshes(seed, project, pytestconfig):
    rounds = pytestconfig.getoption("rounds") or 4
    check_refreshes(project, random_queries(seed, BATCH, chained=True), seed, rounds)


@pytest.mark.usefixtures("forced_by_turns")
def test_extremes(seed, project, pytestconfig):
    rounds = pytestconfig.getoption("rounds") or 2
    queries = random_queries(seed, BATCH, chained=True, vocabulary=vocabulary(seed))
    check_refreshes(project, queries, seed, rounds, EXTREME_TABLES)


def test_the_extreme_tables_are_pruned_by_page(project, monkeypatch):
    next(EXTREME_TABLES.states(1, project.warehouse, 1))
    monkeypatch.setenv("ATOLL_LOG", "atoll_lake::scan=trace")
    log = project.run("sql", "SELECT count(*) FROM a JOIN b USING (t) WHERE a.k = 3").stderr
    row_groups = [(int(rows), int(kept)) for rows, kept in re.findall(r"pages .* rows=(\d+) kept=(\d+)", log)]
    assert any(0 < kept < rows for rows, kept in row_groups), log


def test_weighted_rewrites(seed, project, service, caller):
    queries = random_queries(seed, REWRITTEN_IN_BATCH, chained=False, vocabulary=PORTABLE)
    check_rewrites(service, caller, project.warehouse, queries, "weighted", seed)
