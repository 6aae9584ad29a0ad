"""`atoll serve` on a free port of this machine."""

import http.client
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .project import PATIENCE_SECONDS, binary

REWRITE = "/api/incremental/rewrite"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str


class Service:
    def __init__(self, project: Path, *flags: str, token: str | None = None):
        self.log = project / "serve.log"
        self.headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        command, environment = [binary(), "serve", "--port", "0", *flags], {"ATOLL_TOKEN": token} if token else {}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=project, env=os.environ | environment, stdout=log, stderr=log)
        self.port = self._announced_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def _announced_port(self) -> int:
        for _ in range(1200):
            if found := re.search(r"127\.0\.0\.1:(\d+)\D", self.log.read_text()):
                return int(found[1])
            if self.process.poll() is not None:
                break
            time.sleep(0.05)
        self.process.kill()
        raise AssertionError(f"the service did not start:\n{self.log.read_text()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, body, self.headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def request(
        self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> tuple[int, Any]:
        """The status, and the JSON that the answer must be."""
        reply = self.send(method, path, body, headers)
        return reply.status, json.loads(reply.text)

    def get(self, path: str) -> Any:
        """The answer to a request that must succeed."""
        status, answer = self.request("GET", path)
        assert status == 200, answer
        return answer

    def post(self, path: str, key: str | None = None, /, **fields: object) -> tuple[int, Any]:
        return self.request("POST", path, json.dumps(fields).encode(), {"Idempotency-Key": key} if key else None)

    def rewrite(self, **fields: object) -> tuple[int, Any]:
        return self.post(REWRITE, **fields)
