"""The example DAG, in real Airflow."""

import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import atoll
from harness.project import Project
from harness.service import Service

DAGS = Path(__file__).parents[2] / "examples/airflow"
TOKEN = "for-the-scheduler"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.warehouse.create("t", "v INT")
    project.warehouse.insert("t", "(1), (2)")
    return project


@pytest.fixture
def service(project, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.mktemp("airflow")))
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(DAGS))
    monkeypatch.setenv("PYTHONPATH", str(Path(atoll.__file__).parents[1]))
    monkeypatch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
    with Service(project.root, token=TOKEN) as service:
        monkeypatch.setenv("ATOLL_URL", service.url)
        monkeypatch.setenv("ATOLL_TOKEN", TOKEN)
        yield service


def airflow(*arguments):
    command = [sys.executable, "-B", "-m", "airflow", *arguments]
    done = subprocess.run(command, env=os.environ, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def execute(operator, attempt=1):
    operator.execute({"ti": SimpleNamespace(dag_id="d", task_id="t", run_id="r", try_number=attempt)})


@pytest.fixture
def operator(service):
    return runpy.run_path(DAGS / "atoll_refresh.py")["AtollRefresh"](task_id="t", select=[])


def test_each_run_of_the_dag_refreshes_the_project(project, service):
    project.model("total", "SELECT sum(v) AS v FROM t")
    airflow("db", "migrate")
    assert "total: full first build" in airflow("dags", "test", "atoll_refresh")
    project.warehouse.insert("t", "(4)")
    assert "total: incremental" in airflow("dags", "test", "atoll_refresh")
    assert project.warehouse.read("total").to_pylist() == [{"v": 7}]


def test_a_failure_fails_the_task_and_the_next_try_starts_anew(project, operator):
    project.model("total", "SELECT sum(w) AS v FROM t")
    with pytest.raises(atoll.RefreshFailed, match="total: no column `w`"):
        execute(operator)
    project.model("total", "SELECT sum(v) AS v FROM t")
    execute(operator, attempt=2)
    assert project.warehouse.read("total").to_pylist() == [{"v": 3}]


def test_a_refusal_is_told_in_the_services_words(operator):
    with pytest.raises(atoll.AtollError, match="the project has no models"):
        execute(operator)


def test_a_task_that_is_killed_cancels_its_refresh(project, service, operator):
    project.model("endless", "SELECT max(a.id ^ b.id) AS n FROM range(3000000) a, range(3000000) b")
    with ThreadPoolExecutor() as pool:
        task = pool.submit(execute, operator)
        while not task.done():
            service.get("/health")
            operator.on_kill()
        with pytest.raises(atoll.Cancelled):
            task.result()
    assert service.get("/api/refreshes")["refreshes"][0]["status"] == "cancelled"
