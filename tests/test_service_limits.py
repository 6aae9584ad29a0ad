"""The service goes on, whatever its statements and its clients do, and knows its refreshes after a restart."""

import contextlib
import json
import socket
import subprocess
from pathlib import Path

import pytest

from harness.project import binary, until
from harness.service import REWRITE, Service

REFRESHES = "/api/refreshes"
ENDLESS = "SELECT count(*) AS n FROM range(3000000) a JOIN range(3000000) b ON a.id + b.id = -1"
SLIDING = "SELECT max(m) FROM (SELECT {} OVER (ORDER BY id ROWS 250000 PRECEDING) m FROM range(500000))"
BUSY = {
    "nested loop": ENDLESS,
    "crowded key": "SELECT count(*) FROM range(300000) a JOIN range(300000) b ON a.id DIV 999999 = b.id DIV 999999 "
    "AND a.id + b.id = -1",
    "sliding frame": SLIDING.format("min(id % 977)"),
    "sliding sum": SLIDING.format("sum(id / 3)"),
    "spilling sort": "SELECT a.id, repeat('x', 200) FROM range(99999) a, range(99999) b ORDER BY a.id * b.id, 2",
    "spilling aggregate": "SELECT count(DISTINCT a.id * 99999 + b.id) FROM range(99999) a, range(99999) b",
}


def open_files(service, folder):
    names = []
    for link in Path(f"/proc/{service.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(link.readlink())
    return [name for name in names if name.parent == folder]


def ended(service, refresh):
    until(lambda: service.get(f"{REFRESHES}/{refresh['id']}?wait=5")["ended_at"])
    return service.get(f"{REFRESHES}/{refresh['id']}")


@pytest.fixture
def spills(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("spills")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.parametrize("name", BUSY)
def test_a_statement_that_is_stopped_frees_its_thread_and_its_files(project, spills, name):
    with Service(project.root, "--threads", "1", "--timeout", "4s", "--memory-limit", "128MB") as service:
        assert service.post("/api/sql", sql=BUSY[name])[0] == 503
        assert service.post("/api/sql", sql="SELECT 1")[1]["rows"] == [[1]]
        until(lambda: not open_files(service, spills))
        assert not list(spills.iterdir())


def test_an_answer_that_is_not_read_waits_on_the_disk(project, spills):
    body = json.dumps({"sql": "SELECT id, repeat('x', 1000) FROM range(20000)"})
    with Service(project.root) as service, socket.create_connection(("127.0.0.1", service.port)) as client:
        client.sendall(
            f"POST /api/sql HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        assert client.recv(12) == b"HTTP/1.1 200"
        assert open_files(service, spills)
        client.close()
        until(lambda: not open_files(service, spills))
        assert service.request("POST", "/api/sql", body.encode())[1]["rows"][19999] == [19999, "x" * 1000]


def test_the_longest_idle_connection_makes_room(project):
    with Service(project.root) as service, contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", service.port))) for _ in range(512)]
        assert service.get("/health")["status"] == "ok"
        assert idle[0].recv(1) == b""
        idle[1].sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle[1].recv(12) == b"HTTP/1.1 200"


def test_refreshes_and_their_keys_survive_a_restart(project):
    project.model("good", "SELECT 1 AS n")
    project.model("bad", "SELECT nothing")
    with Service(project.root) as service:
        done = [ended(service, service.post(REFRESHES, name, select=[name])[1]) for name in ("good", "bad")]
    with Service(project.root) as service:
        assert [refresh["status"] for refresh in done] == ["succeeded", "failed"]
        assert service.get(REFRESHES)["refreshes"] == done[::-1]
        assert service.post(REFRESHES, "good", select=["good"]) == (200, done[0])
        assert service.post(REFRESHES, "good", select=["bad"])[0] == 409


@pytest.mark.parametrize("restarts, status", [(0, "succeeded"), (1, "failed")])
def test_a_refresh_that_was_cut_off_gets_one_more_try(project, restarts, status):
    project.model("m", ENDLESS)
    with Service(project.root) as service:
        _, refresh = service.post(REFRESHES, "key")
    for _ in range(restarts):
        with Service(project.root) as service:
            assert not service.get(f"{REFRESHES}/{refresh['id']}")["ended_at"]
    project.model("m", "SELECT 1 AS n")
    with Service(project.root) as service:
        assert ended(service, refresh)["status"] == status
        assert service.post(REFRESHES, "key")[1]["id"] == refresh["id"]


def test_stored_refreshes_of_a_newer_format_are_refused_and_damaged_ones_passed_over(project):
    project.write("lake/_atoll/refreshes/a.json", '{"format": 1, "refre')
    with Service(project.root) as service:
        assert service.get(REFRESHES) == {"refreshes": []}
    project.write("lake/_atoll/refreshes/b.json", '{"format": 2}')
    assert "format version 2" in project.run("serve", "--port", "0").stderr


@pytest.mark.parametrize("command", ["refresh", "run"])
def test_a_run_that_is_killed_has_logged_its_finished_models(project, command):
    project.model("quick", "SELECT 1 AS n")
    project.model("slow", f"{ENDLESS} JOIN quick q ON q.n > 0")
    logged = ["sql", "--format", "csv", "SELECT model, status FROM atoll.event_log"]
    with subprocess.Popen([binary(), command], cwd=project.root, stderr=subprocess.DEVNULL) as run:
        try:
            until(lambda: "quick" in project.run(*logged).stdout)
        finally:
            run.kill()
    assert project.output(*logged).split()[1:] == ["quick,refreshed"]


def test_the_second_token_only_reads_and_rewrites(project):
    project.model("m", "SELECT 1 AS n")
    with Service(project.root, "--read-token", "reader", token="writer") as service:

        def status(method, path, **fields):
            body = json.dumps(fields).encode() if method == "POST" else None
            return service.send(method, path, body, {"Authorization": "Bearer reader"}).status

        assert [status("GET", path) for path in ("/api/models", "/api/status", REFRESHES, "/metrics")] == [200] * 4
        schema = "CREATE TABLE t (k INT)"
        assert status("POST", REWRITE, query="SELECT k FROM t", schema=schema) == 200
        for path in (REFRESHES, f"{REFRESHES}/any/cancel", "/api/sql", "/api/catalog-ops/execute"):
            assert status("POST", path) == 403, path
        assert service.post(REFRESHES)[0] == 202
    for flags in (["--read-token", "a"], ["--read-token", "a", "--token", "a"]):
        assert project.run("serve", "--port", "0", *flags).returncode == 2
