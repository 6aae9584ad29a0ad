"""`atoll serve` on a free port of this machine."""

import http.client
import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any, Self

from .project import PATIENCE_SECONDS, binary

REWRITE = "/api/incremental/rewrite"


class Service:
    def __init__(self, project: Path):
        self._log = project / "serve.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen([binary(), "serve", "--port", "0"], cwd=project, stdout=log, stderr=log)
        self.port = self._announced_port()

    def _announced_port(self) -> int:
        for _ in range(1200):
            if found := re.search(r"127\.0\.0\.1:(\d+)\D", self._log.read_text()):
                return int(found[1])
            if self.process.poll() is not None:
                break
            time.sleep(0.05)
        self.process.kill()
        raise AssertionError(f"the service did not start:\n{self._log.read_text()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def request(self, method: str, path: str, body: bytes | None = None) -> tuple[int, Any]:
        """The status, and the JSON that every answer must be."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()

    def rewrite(self, **fields: object) -> tuple[int, Any]:
        return self.request("POST", REWRITE, json.dumps(fields).encode())
