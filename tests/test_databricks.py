"""The exported job and notebook runs, held against the types of Databricks' own SDK."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from databricks.sdk.service import jobs

SETTINGS = """
[jobs.train]
notebook = "/Workspace/train"
parameters = { day = "today" }
cluster = "large"
retries = 2
retry_delay = "1.5s"
timeout = "1h"

[jobs.db_t]
command = "true"

[databricks]
name = "nightly"
project = "/Volumes/main/shop"
wheel = "/Volumes/main/atoll.whl"
clusters.default = { spark_version = "16.4.x-scala2.12", node_type_id = "m5.large", num_workers = 1 }
clusters.large = { spark_version = "16.4.x-scala2.12", node_type_id = "m5.xlarge", autoscale = { max_workers = 8 } }
"""


def typed(kind, value):
    """The SDK drops any field that it does not know, so this holds only if it knows them all."""
    parsed = kind.from_dict(value)
    assert parsed.as_dict() == value
    return parsed


def test_the_exported_job(project):
    project.write("atoll.toml", SETTINGS)
    project.write("workflow.dag", "db.t <- db_t\ntrain <- top")
    project.model("db.t", "SELECT 1 AS x")
    project.model("top", "SELECT * FROM db.t")
    job = typed(jobs.JobSettings, json.loads(project.output("graph", "--format", "databricks")))
    command, table, top, train = job.tasks
    assert len({task.task_key for task in job.tasks}) == 4
    assert all(re.fullmatch(r"[\w-]{1,100}", task.task_key) for task in job.tasks)
    for parent, child in [(command, table), (table, top), (top, train)]:
        assert child.depends_on == [jobs.TaskDependency(parent.task_key)]
    assert [cluster.job_cluster_key for cluster in job.job_clusters] == ["default", "large"]
    assert (top.job_cluster_key, train.job_cluster_key) == ("default", "large")
    assert (train.max_retries, train.min_retry_interval_millis, train.timeout_seconds) == (2, 1500, 3600)
    assert train.notebook_task == jobs.NotebookTask("/Workspace/train", {"day": "today"})


def test_an_exported_task_runs_its_node(project):
    project.model("a", "SELECT 1 AS x")
    project.model("b", "SELECT 2 AS x")
    job = typed(jobs.JobSettings, json.loads(project.output("graph", "--format", "databricks")))
    assert job.tasks[0].job_cluster_key == job.job_clusters[0].job_cluster_key
    project.output(*job.tasks[0].python_wheel_task.parameters)
    assert project.warehouse.path("a").exists() and not project.warehouse.path("b").exists()


@pytest.fixture
def workspace(project, monkeypatch):
    """Stands in for Databricks. It gives `states` in turn, the last one for good, and keeps what it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.sent.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.answer(503 if len(server.sent) == 1 else 200, {"run_id": 7})

        def do_GET(self):
            assert self.path == "/api/2.2/jobs/runs/get?run_id=7"
            state = server.states.pop(0) if len(server.states) > 1 else server.states[0]
            self.answer(200, jobs.Run(run_id=7, state=state).as_dict())

        def answer(self, status, body):
            is_known = self.headers["Authorization"] == "Bearer sesame"
            self.send_response(status if is_known else 403)
            self.end_headers()
            self.wfile.write(json.dumps(body if is_known else {"message": "Invalid access token."}).encode())

    project.write("atoll.toml", SETTINGS.replace('"1h"', "5"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sent, server.states = [], [jobs.RunState(jobs.RunLifeCycleState.RUNNING)]
        monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("DATABRICKS_TOKEN", "sesame")
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def train(project):
    done = project.run("run", "--json", "--once", "--select", "train")
    assert "sesame" not in done.stdout + done.stderr
    return json.loads(done.stdout)["nodes"][0]


def ended(result, message=None):
    return jobs.RunState(jobs.RunLifeCycleState.TERMINATED, result_state=result, state_message=message)


def test_a_notebook_is_submitted_once_and_awaited(project, workspace):
    workspace.states.append(ended(jobs.RunResultState.SUCCESS))
    assert train(project)["status"] == "succeeded"
    first, (path, body) = workspace.sent
    assert first == (path, body) and path == "/api/2.2/jobs/runs/submit" and body["idempotency_token"]
    assert typed(jobs.SubmitTask, body["tasks"][0]).new_cluster.node_type_id == "m5.xlarge"


def test_a_notebook_that_fails_says_why(project, workspace):
    workspace.states = [ended(jobs.RunResultState.FAILED, "Task train failed")]
    assert train(project)["reason"] == "the notebook ended as FAILED: Task train failed"


def test_a_notebook_that_times_out_is_cancelled(project, workspace):
    assert "timed out" in train(project)["reason"]
    assert workspace.sent[-1] == ("/api/2.2/jobs/runs/cancel", {"run_id": 7})


def test_credentials_that_are_wrong_or_missing(project, workspace, monkeypatch):
    monkeypatch.setenv("DATABRICKS_TOKEN", "sesame2")
    assert "403 Forbidden Invalid access token." in train(project)["reason"]
    monkeypatch.delenv("DATABRICKS_TOKEN")
    assert "DATABRICKS_TOKEN" in train(project)["reason"]
