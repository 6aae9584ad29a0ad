"""Delta tables in Glue, signed requests, profiles, and two accounts in one query."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import boto3
import pyarrow as pa
import pytest
import servers
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from deltalake import DeltaTable, write_deltalake
from story import Story


def test_delta_tables_are_registered_in_glue_and_read_from_it(project, schema, glue):
    client = boto3.client("glue", endpoint_url=glue, region_name=os.environ["AWS_REGION"])
    project.write("atoll.toml", f'[catalogs.prod]\ntype = "glue"\nuri = "{glue}"')

    def described(name):
        return client.get_table(DatabaseName=schema, Name=name)["Table"]

    Story(
        project, schema, lambda name: [DeltaTable(described(name)["StorageDescriptor"]["Location"]).to_pyarrow_table()]
    ).changes()
    assert (
        described("totals")["Description"] == "by group" and described("totals")["Parameters"]["table_type"] == "delta"
    )
    project.model(
        "totals", f"CREATE MATERIALIZED VIEW prod.{schema}.totals (n COMMENT 'all') AS SELECT count(*) FROM t"
    )
    project.refresh()
    assert described("totals")["StorageDescriptor"]["Columns"] == [{"Name": "n", "Type": "bigint", "Comment": "all"}]

    # As Spark registers one.
    storage = {
        "Location": "s3://nowhere/x-__PLACEHOLDER__",
        "SerdeInfo": {"Parameters": {"path": str(project.warehouse.path("t"))}},
    }
    for name, provider in ("theirs", "DELTA"), ("hive", "parquet"):
        table = {"Name": name, "Parameters": {"spark.sql.sources.provider": provider}, "StorageDescriptor": storage}
        client.create_table(DatabaseName=schema, TableInput=table)
    assert project.rows(f"SELECT count(*) FROM prod.{schema}.Theirs") == project.rows("SELECT count(*) FROM t")
    assert "neither a Delta nor an Iceberg table" in project.refusal("sql", f"SELECT * FROM prod.{schema}.hive")
    assert len(project.rows(f"SHOW TABLES IN prod.{schema}")) == 4


@pytest.mark.parametrize(("kind", "service"), [("glue", "glue"), ("rest", "glue"), ("rest", "s3tables")])
def test_requests_are_signed_as_botocore_signs_them(project, kind, service):
    checked = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body, given = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers["Authorization"]
            signed = {name: self.headers[name] for name in given.split("SignedHeaders=")[1].split(",")[0].split(";")}
            request = AWSRequest(self.command, f"http://{self.headers['Host']}{self.path}", signed, body)
            request.context["timestamp"] = self.headers["X-Amz-Date"]
            signer = SigV4Auth(Credentials(servers.KEY, servers.SECRET), service, "us-east-1")
            signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
            checked.append(given.endswith(f"Signature={signature}"))
            is_config = "config" in self.path
            self.send_response(200 if is_config else 404)
            self.end_headers()
            prefix = {"overrides": {"prefix": "arn%3Aaws%3As3tables%3Abucket%2Fb"}}
            self.wfile.write(json.dumps(prefix if is_config else {"__type": "EntityNotFoundException"}).encode())

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = f'sigv4 = "{service}"\nwarehouse = "arn:aws:s3tables:bucket/b"' if kind == "rest" else ""
        project.write(
            "atoll.toml", f'[catalogs.prod]\ntype = "{kind}"\nuri = "http://127.0.0.1:{server.server_port}"\n{own}'
        )
        assert "no table" in project.refusal("sql", "SELECT * FROM prod.sales.`a b`")
        server.shutdown()
    assert checked and all(checked)


@pytest.fixture
def accounts(seaweed, schema, monkeypatch):
    """A table in each of two buckets. The environment has the key of `ours` alone."""
    options = servers.credentials(seaweed.s3_port)
    for number, bucket in enumerate(servers.OWNED, 1):
        write_deltalake(
            f"s3://{bucket}/{schema}", pa.table({"n": [number]}), storage_options=options | {"AWS_ALLOW_HTTP": "true"}
        )
    for name, value in (options | {"AWS_ACCESS_KEY_ID": "ours-key", "AWS_SECRET_ACCESS_KEY": "ours-secret"}).items():
        monkeypatch.setenv(name, value)
    return f"SELECT a.n + b.n FROM delta.`s3://ours/{schema}` a, delta.`s3://theirs/{schema}` b"


def test_two_accounts_meet_in_one_query(project, accounts, seaweed, monkeypatch):
    assert "403" in project.refusal("sql", accounts)
    project.write("atoll.toml", '[credentials."s3://theirs"]\nenv_prefix = "PARTNER_"')
    assert "no environment variable starts with PARTNER_AWS_" in project.refusal("sql", accounts)
    theirs = {"AWS_ACCESS_KEY_ID": "theirs-key", "AWS_SECRET_ACCESS_KEY": "theirs-secret"}
    for name, value in (servers.credentials(seaweed.s3_port) | theirs).items():
        monkeypatch.setenv(f"PARTNER_{name}", value)
    assert project.rows(accounts) == [[3]]


def test_profiles_give_keys_or_run_a_process(project, accounts, seaweed, monkeypatch):
    printed = json.dumps({"Version": 1, "AccessKeyId": "theirs-key", "SecretAccessKey": "theirs-secret"})
    project.write("keys.py", f"print({printed!r})")
    place = f"region = us-east-1\nendpoint_url = http://127.0.0.1:{seaweed.s3_port}"
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        f"[profile partner]\ncredential_process = {sys.executable} {project.root}/keys.py\n{place}\n"
        f"[profile own]\naws_access_key_id = ours-key\naws_secret_access_key = ours-secret\n{place}\n"
    )
    project.write("atoll.toml", '[credentials."s3://theirs"]\nprofile = "partner"')
    assert project.rows(accounts) == [[3]]
    for name in servers.credentials(0):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "own")
    assert project.rows(accounts) == [[3]]
    monkeypatch.setenv("AWS_PROFILE", "other")
    assert "there is no AWS profile `other`" in project.refusal("sql", accounts)
