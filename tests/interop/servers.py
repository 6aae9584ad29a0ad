"""Servers for the tests, each on the loopback address and gone when its `with` block ends."""

import base64
import contextlib
import http.client
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "atoll"
PROGRAMS = CACHE / "interop-servers/bin"
KEY, SECRET = "atoll-test-key", "atoll-test-secret"
# Each of these buckets has a key of its own, `NAME-key` with `NAME-secret`, which reaches no other.
OWNED, RIGHTS = ["ours", "theirs"], ["Read", "Write", "List"]


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(command: list[str], is_ready: Callable[[], bool], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read().decode()[-2000:]}")
                time.sleep(0.5)
            yield process
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def credentials(port: int) -> dict[str, str]:
    """The environment for an S3 client. With all of it given, no client looks for credentials elsewhere."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }


@dataclass
class Seaweed:
    s3_port: int
    iceberg_port: int


@contextlib.contextmanager
def seaweedfs(folder: Path) -> Iterator[Seaweed]:
    """An S3 server with the bucket `lake`, and an Iceberg REST catalog over the bucket `warehouse`."""
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for key, secret, actions in [
            (KEY, SECRET, ["Admin"]),
            *((f"{bucket}-key", f"{bucket}-secret", [f"{may}:{bucket}" for may in RIGHTS]) for bucket in OWNED),
        ]
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip([*names, "s3.port.iceberg"], free_ports(9), strict=True))
    command = [
        *(str(PROGRAMS / "weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=64"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with running(command, lambda: is_listening(ports["s3.port"]) and is_listening(ports["s3.port.iceberg"])):
        shell = [
            str(PROGRAMS / "weed"),
            "shell",
            f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}",
        ]
        script = "".join(f"s3.bucket.create -name {bucket}\n" for bucket in ["lake", *OWNED])
        script += "s3tables.bucket -create -name warehouse -account admin\n"
        subprocess.run(shell, input=script, text=True, check=True, capture_output=True, timeout=60)
        yield Seaweed(ports["s3.port"], ports["s3.port.iceberg"])


AZURE_ACCOUNT, AZURE_KEY = "atoll", base64.b64encode(SECRET.encode()).decode()


def azure_credentials(port: int) -> dict[str, str]:
    return {
        "AZURE_STORAGE_ACCOUNT_NAME": AZURE_ACCOUNT,
        "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
        "AZURE_STORAGE_ENDPOINT": f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}",
    }


@contextlib.contextmanager
def azurite() -> Iterator[int]:
    """Yields the port of a server for Azure's blobs, which has no container yet."""
    (port,) = free_ports(1)
    command = [str(PROGRAMS / "azurite-blob"), "--blobHost=127.0.0.1", f"--blobPort={port}", "--inMemoryPersistence"]
    command += ["--skipApiVersionCheck", "--disableTelemetry", "--silent"]
    with running(
        command, lambda: is_listening(port), env=os.environ | {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    ):
        yield port


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Yields the URI, password included, of an empty database."""
    # PostgreSQL refuses to run as root, and another user cannot enter root's cache, so this is the system's own.
    programs = Path(
        subprocess.run(["pg_config", "--bindir"], check=True, capture_output=True, text=True).stdout.strip()
    )
    user = "nobody" if os.geteuid() == 0 else None
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        Path(folder, "password").write_text(SECRET)
        setup = [f"-D{folder}/data", "--username=atoll", f"--pwfile={folder}/password", "--auth=scram-sha-256"]
        subprocess.run(
            [programs / "initdb", "--no-sync", *setup], user=user, cwd=folder, check=True, capture_output=True
        )
        start = [str(programs / "postgres"), f"-D{folder}/data", "-h127.0.0.1", f"-p{port}", f"-k{folder}"]
        probe = [str(programs / "pg_isready"), "-q", "-h127.0.0.1", f"-p{port}"]
        with running(start, lambda: subprocess.run(probe).returncode == 0, user=user):
            yield f"postgresql+psycopg2://atoll:{SECRET}@127.0.0.1:{port}/postgres"


@dataclass
class Proxy:
    port: int = 0
    requests: list[str] = field(default_factory=list)
    # Chooses requests that are passed on, but answered with an error.
    loses: Callable[[str], bool] = lambda request: False
    # Is called with each request and its headers, which it may change. It may return a status to answer with.
    before: Callable[[str, dict[str, str]], int | None] = lambda request, headers: None
    # May change the body of an answer.
    edits: Callable[[str, bytes], bytes] = lambda request, body: body


@contextlib.contextmanager
def proxy(target: int) -> Iterator[Proxy]:
    """Stands in front of a local server, and notes each request as `METHOD path`."""
    state = Proxy()

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            request = f"{self.command} {self.path}"
            state.requests.append(request)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            if status := state.before(request, headers):
                self.send_response(status)
                self.send_header("ETag", '"any"')
                self.end_headers()
                return
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", target)) as server:
                server.request(self.command, self.path, body, headers)
                answer = server.getresponse()
                content = state.edits(request, answer.read())
            if state.loses(request):
                self.send_error(503)
                return
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() == "content-length" and self.command != "HEAD":
                    self.send_header(name, str(len(content)))
                elif name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            # A client that has lost a race drops the requests that it has in flight.
            with contextlib.suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        state.port = server.server_port
        threading.Thread(target=server.serve_forever).start()
        try:
            yield state
        finally:
            server.shutdown()
