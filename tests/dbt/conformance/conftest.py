"""dbt Labs' suite for adapters, dbt-tests-adapter. docs/dbt.md lists what is changed in it, and what is left out."""

import re

import pytest


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    return {"type": "atoll", "threads": 4, "path": str(tmp_path_factory.mktemp("warehouse"))}


@pytest.fixture(scope="class")
def profile_user():
    return None


@pytest.fixture(scope="class", autouse=True)
def setup_sql_in_spark(adapter):
    """The suite sets its tables up and reads them in Postgres' SQL. What dbt and the adapter run is not touched."""
    run = adapter.run_sql_for_tests

    def respelled(sql, fetch, connection):
        sql = re.sub(r'"(\w+)"', r"`\1`", sql)
        sql = re.sub(r"(?i) default null", "", sql)
        return run(sql, fetch, connection)

    adapter.run_sql_for_tests = respelled
