"""A profile that does not lead to a working Atoll says what to do."""

import contextlib
import http.server
import socket
import threading

import pytest

from harness.service import Service


@pytest.fixture(autouse=True)
def model(dbt):
    dbt.model("m", "select 1 as n", "incremental_maintenance")


def refusal(dbt):
    run = dbt.attempt("run")
    assert not run.succeeded and "Traceback" not in run.log and not dbt.atoll.warehouse.path("main.m").exists()
    return run.log


@contextlib.contextmanager
def answering(body):
    """A web server that gives one answer to any GET. Yields its URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_settings_that_do_not_fit(dbt):
    for settings, words in [
        ({}, "give either `path`"),
        ({"path": "warehouse", "url": "http://nowhere.invalid"}, "give either `path`"),
        ({"url": "nowhere.invalid"}, "must start with http"),
        ({"path": "warehouse", "shema": "main"}, "`shema` is not a setting"),
        ({"path": "warehouse", "token": "t"}, "`token` is for a service"),
        ({"path": "warehouse", "engine": "flink"}, "`engine` is `embedded` or `spark`"),
        ({"path": "warehouse", "remote": "sc://nowhere.invalid"}, "give it with `engine: spark`"),
    ]:
        dbt.profile(**settings)
        assert words in refusal(dbt)


def test_a_folder_that_will_not_do(dbt):
    dbt.atoll.write("atoll.toml", 'dialect = "trino"')
    assert "dbt-atoll writes Spark SQL" in refusal(dbt)
    dbt.atoll.write("atoll.toml", "warehuose = 1")
    assert "atoll.toml" in (log := refusal(dbt)) and "warehuose" in log
    dbt.profile(path="profiles.yml")
    assert "`path` cannot be a folder" in refusal(dbt)


def test_a_binary_that_is_missing_or_of_another_version(dbt, monkeypatch):
    monkeypatch.setenv("PATH", str(dbt.root / "bin"))
    assert "There is no `atoll` on the PATH. Install Atoll" in refusal(dbt)
    dbt.write("bin/atoll", "#!/bin/sh\necho atoll 99.1.0\n")
    (dbt.root / "bin/atoll").chmod(0o755)
    assert "has version 99.1.0" in (log := refusal(dbt)) and "Install the same version of both" in log


def test_a_token_that_is_wrong_or_missing(dbt, monkeypatch):
    monkeypatch.setenv("ATOLL_TOKEN", "the-token-of-this-test")
    with Service(dbt.atoll.root) as service:
        dbt.profile(url=f"http://127.0.0.1:{service.port}", token="another-token")
        assert "refused the token. Set the profile's `token`" in (log := refusal(dbt)) and "another-token" not in log
        dbt.profile(url=f"http://127.0.0.1:{service.port}")
        assert "needs a token" in refusal(dbt)


def test_a_service_that_is_down_or_of_another_version_or_not_atoll(dbt):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dbt.profile(url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "Check that `atoll serve` is running" in refusal(dbt)
    for body, words in [(b'{"version": "99.1.0"}', "has version 99.1.0"), (b"<html>", "not as Atoll does")]:
        with answering(body) as url:
            dbt.profile(url=url)
            assert words in refusal(dbt)


def test_the_profile_chooses_spark(dbt, monkeypatch):
    """That a refresh on Spark is right is for tests/spark-engine to show."""
    monkeypatch.delenv("SPARK_REMOTE", raising=False)
    dbt.profile(path="warehouse", engine="spark")
    assert "the engine is Spark, but its address is not known" in dbt.attempt("run").message("m")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        dbt.profile(path="warehouse", engine="spark", remote=f"sc://{address}")
        run = dbt.attempt("run")
    assert not run.succeeded and address in run.message("m")
