"""A whole project on an object store: an S3 server, and Azurite."""

import gzip
import hashlib
import subprocess
import uuid

import pyarrow as pa
import pytest
import servers
import views
from azure.storage.blob import BlobServiceClient
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyarrow.fs import FileSystem

from harness.project import binary


class Bucket:
    def __init__(self, scheme, options, proxy, secret):
        """Atoll reaches it through `proxy`, with the key that is in the variable `secret`."""
        self.name = str(uuid.uuid4())
        self.url, self.options, self.proxy, self.secret = f"{scheme}://lake/{self.name}", options, proxy, secret

    def table(self, name):
        return DeltaTable(f"{self.url}/{name}", storage_options=self.options)

    def read(self, name):
        return pa.table(QueryBuilder().register("t", self.table(name)).execute("SELECT * FROM t").read_all())

    def append(self, start, stop):
        rows = views.source_rows(start, stop)
        write_deltalake(f"{self.url}/t", rows, mode="append", partition_by=["g"], storage_options=self.options)


class S3Bucket(Bucket):
    def __init__(self, port, proxy):
        super().__init__("s3", servers.credentials(port) | {"AWS_ALLOW_HTTP": "true"}, proxy, "AWS_SECRET_ACCESS_KEY")
        self.store, _ = FileSystem.from_uri(
            f"{self.url}?scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
        )

    def put(self, path, content):
        with self.store.open_output_stream(f"lake/{self.name}/{path}", compression=None) as file:
            file.write(content)


class AzureContainer(Bucket):
    def __init__(self, port, proxy):
        options = servers.azure_credentials(port)
        # Azurite cannot start a listing at a name, and delta-rs must be told so.
        super().__init__("az", options | {"AZURE_STORAGE_USE_EMULATOR": "true"}, proxy, "AZURE_STORAGE_ACCOUNT_KEY")
        key = {"account_name": servers.AZURE_ACCOUNT, "account_key": servers.AZURE_KEY}
        self.container = BlobServiceClient(options["AZURE_STORAGE_ENDPOINT"], key).get_container_client("lake")
        if not self.container.exists():
            self.container.create_container()

    def put(self, path, content):
        self.container.upload_blob(f"{self.name}/{path}", content)


@pytest.fixture(params=["s3", "azure"])
def bucket(request, project):
    if request.param == "s3":
        bucket = S3Bucket(request.getfixturevalue("seaweed").s3_port, request.getfixturevalue("s3"))
    else:
        bucket = AzureContainer(request.getfixturevalue("azurite"), request.getfixturevalue("azure"))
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


def test_writes_whose_answers_are_lost_take_effect_once(project, bucket):
    views.refresh_incrementally(project)
    bucket.append(100_000, 100_010)
    bucket.proxy.requests.clear()
    bucket.proxy.loses = lambda request: request.startswith("PUT") and bucket.proxy.requests.count(request) == 1
    views.refresh_incrementally(project)
    views.check(project, bucket.read("t"), bucket.read)
    assert bucket.table("copied").version() == 1


def test_a_small_refresh_makes_few_requests(project, bucket):
    views.refresh_incrementally(project)
    bucket.append(100_000, 100_001)
    for name in "copied", "totals", "totals":
        bucket.proxy.requests.clear()
        project.output("refresh", "--select", name)
        assert len(bucket.proxy.requests) < 60, bucket.proxy.requests


def test_a_large_file_goes_in_parts(project, bucket):
    project.rows("CREATE TABLE large AS SELECT id, unhex(sha2(CAST(id AS STRING), 512)) AS noise FROM range(300000)")
    assert sum("partNumber=" in request or "comp=block&" in request for request in bucket.proxy.requests) > 1
    noise = dict(zip(*bucket.read("large").to_pydict().values(), strict=True))
    assert len(noise) == 300_000 and noise[299_999] == hashlib.sha512(b"299999").digest()


def test_a_store_that_ignores_conditional_put_is_refused(project, bucket):
    views.refresh_incrementally(project)
    bucket.append(100_000, 100_001)
    # Such a store takes a file whether or not it has one.
    bucket.proxy.before = (
        lambda request, headers: 200 if "if-none-match" in headers and request.startswith("PUT") else None
    )
    assert "ignores conditional put" in project.refusal("refresh")


def test_a_wrong_secret_is_an_error_that_does_not_repeat_it(project, bucket, monkeypatch):
    monkeypatch.setenv(bucket.secret, "NotTheSecret")
    done = project.run("refresh")
    assert done.returncode != 0 and "403" in done.stdout + done.stderr
    assert "NotTheSecret" not in done.stdout + done.stderr


def test_files_on_the_store_are_taken_once(project, bucket):
    files = f"read_files('{bucket.url}/landing', format => 'csv')"
    project.model("landed", f"CREATE STREAMING TABLE landed AS SELECT * FROM STREAM {files}")
    bucket.put("landing/day=1/a b.csv", b"id,note\n1,x\n2,y\n")
    assert project.refresh("--select", "landed")["landed"]["rows_inserted"] == 2
    bucket.put("landing/day=2/b.csv.gz", gzip.compress(b"id,note\n3,z\n"))
    assert project.refresh("--select", "landed")["landed"]["files_read"] == 1
    assert project.refresh("--select", "landed")["landed"]["status"] == "unchanged"
    rows = sorted((row["id"], row["note"], row["day"]) for row in bucket.read("landed").to_pylist())
    assert rows == [(1, "x", 1), (2, "y", 1), (3, "z", 2)]
