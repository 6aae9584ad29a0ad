"""dbt Labs' suite for adapters, dbt-tests-adapter. docs/dbt.md lists what is changed in it, and what is left out."""

import re

import pytest
from dbt.adapters.atoll import AtollAdapter

# Patterns of Postgres' SQL, with what Spark's has for them. A class may have more, in `respellings`.
RESPELLINGS = {r'"(\w+)"': r"`\1`", " default null": ""}


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    return {"type": "atoll", "threads": 4, "path": str(tmp_path_factory.mktemp("warehouse"))}


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("logs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder)
        yield folder


@pytest.fixture(scope="class")
def profile_user():
    return None


@pytest.fixture(scope="class", autouse=True)
def setup_sql_in_spark(request):
    """The suite sets its tables up and reads them in Postgres' SQL. What dbt and the adapter run is not touched."""
    run = AtollAdapter.run_sql_for_tests

    def respelled(adapter, sql, fetch, connection):
        for pattern, replacement in (RESPELLINGS | getattr(request.cls, "respellings", {})).items():
            sql = re.sub(pattern, replacement, sql)
        return run(adapter, sql, fetch, connection)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AtollAdapter, "run_sql_for_tests", respelled)
        yield
