"""A whole project on an S3 server."""

import subprocess
import uuid
from collections import Counter

import pyarrow as pa
import pytest
import servers
import views
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyarrow.fs import FileSystem

from harness.project import binary


class Bucket:
    def __init__(self, port):
        self.url = f"s3://lake/{uuid.uuid4()}"
        self.options = servers.credentials(port) | {"AWS_ALLOW_HTTP": "true"}
        self.uri_options = f"scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"

    def table(self, name):
        return DeltaTable(f"{self.url}/{name}", storage_options=self.options)

    def read(self, name):
        return pa.table(QueryBuilder().register("t", self.table(name)).execute("SELECT * FROM t").read_all())

    def append(self, start, stop):
        rows = views.source_rows(start, stop)
        write_deltalake(f"{self.url}/t", rows, mode="append", partition_by=["g"], storage_options=self.options)


@pytest.fixture
def bucket(project, seaweed, s3):
    bucket = Bucket(seaweed.s3_port)
    project.write("atoll.toml", f'warehouse = "{bucket.url}"\n[tables]\nlabels = "lake/labels"')
    views.define(project, "t")
    bucket.append(0, 50_000)
    return bucket


def test_racing_refreshes_apply_each_change_once(project, bucket):
    command = [binary(), "refresh", "--strategy", "incremental", "--project", project.root]
    for number in range(12):
        racers = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(3)]
        bucket.append(100_000 + 10 * number, 100_010 + 10 * number)
        bucket.table("t").delete(f"id = {number}")
        assert {racer.wait() for racer in racers} <= {0, 1}
    views.refresh_incrementally(project)
    views.check(project, bucket.read("t"), bucket.read)
    project.output("verify")


def test_writes_whose_answers_are_lost_take_effect_once(project, bucket, s3):
    views.refresh_incrementally(project)
    bucket.append(100_000, 100_010)
    s3.requests.clear()
    s3.loses = lambda request: request.startswith("PUT") and s3.requests.count(request) == 1
    views.refresh_incrementally(project)
    views.check(project, bucket.read("t"), bucket.read)
    assert bucket.table("copied").version() == 1


def test_a_small_refresh_makes_few_requests(project, bucket, s3):
    views.refresh_incrementally(project)
    bucket.append(100_000, 100_001)
    for name, when in [("copied", "after an append"), ("totals", "after an append"), ("totals", "with no change")]:
        s3.requests.clear()
        project.output("refresh", "--select", name)
        kinds = Counter("LIST" if "list-type" in request else request.split()[0] for request in s3.requests)
        print(f"{name}, {when}: {len(s3.requests)} requests, {dict(kinds)}")
        assert len(s3.requests) < 60, s3.requests


def test_a_wrong_secret_is_an_error_that_does_not_repeat_it(project, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    done = project.run("refresh")
    assert done.returncode != 0 and "403" in done.stdout + done.stderr
    assert "not-the-secret" not in done.stdout + done.stderr


def test_files_on_the_store_are_taken_once(project, bucket):
    store, folder = FileSystem.from_uri(f"{bucket.url}/landing?{bucket.uri_options}")

    def land(name, content):
        with store.open_output_stream(f"{folder}/{name}") as file:
            file.write(content)

    files = f"read_files('{bucket.url}/landing', format => 'csv')"
    project.model("landed", f"CREATE STREAMING TABLE landed AS SELECT * FROM STREAM {files}")
    land("day=1/a b.csv", b"id,note\n1,x\n2,y\n")
    assert project.refresh("--select", "landed")["landed"]["rows_inserted"] == 2
    land("day=2/b.csv.gz", b"id,note\n3,z\n")
    assert project.refresh("--select", "landed")["landed"]["files_read"] == 1
    assert project.refresh("--select", "landed")["landed"]["status"] == "unchanged"
    rows = sorted((row["id"], row["note"], row["day"]) for row in bucket.read("landed").to_pylist())
    assert rows == [(1, "x", 1), (2, "y", 1), (3, "z", 2)]
