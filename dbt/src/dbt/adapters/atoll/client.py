"""Runs SQL: in a process of `atoll sql`, or by a request to `atoll serve`. Both answer with the same JSON."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dbt.flags import get_flags

from .__version__ import version
from .credentials import AtollCredentials

Answer = dict[str, Any]

# For reaching the service. A statement may take as long as it needs.
CONNECT_SECONDS = 30
TRIES_WHILE_BUSY = 300


class Unreachable(Exception):
    """Atoll gave no answer. The message says what to do."""


class Client(ABC):
    def __init__(self, profile: AtollCredentials):
        self.profile = profile

    @staticmethod
    def of(profile: AtollCredentials) -> "Client":
        return Service(profile) if profile.url else Binary(profile)

    @abstractmethod
    def run(self, sql: str) -> Answer:
        """`columns`, `rows` and any `warnings`, or else `error`."""

    @abstractmethod
    def cancel(self) -> None:
        """Stops the running statement, from another thread."""

    @abstractmethod
    def version(self) -> str: ...

    def check(self) -> None:
        """Fails unless this Atoll understands the adapter's SQL."""
        found, wanted = self.version(), ".".join(version.split(".")[:2])
        if not found.startswith(f"{wanted}."):
            raise Unreachable(
                f"{self} has version {found}, and dbt-atoll {version} needs {wanted}.x. "
                "Install the same version of both."
            )
        answer = self.run(r"select length('\\')")
        if "error" in answer:
            error = answer["error"]
            raise Unreachable(". ".join(filter(None, [error.get("file"), error["message"], error.get("help")])))
        if answer["rows"] != [[1]]:
            raise Unreachable('dbt-atoll writes Spark SQL. Set dialect = "spark" in atoll.toml, or remove the line.')


class Binary(Client):
    def __init__(self, profile: AtollCredentials):
        super().__init__(profile)
        binary = shutil.which("atoll")
        if binary is None:
            raise Unreachable(
                "There is no `atoll` on the PATH. Install Atoll and put its folder on the PATH, "
                "or give the profile the `url` of a running `atoll serve` in place of `path`."
            )
        self._binary = binary
        # From the dbt project, so that a run from another folder does not start an empty warehouse there.
        base = Path(getattr(get_flags(), "PROJECT_DIR", None) or ".")
        self._project = (base / Path(profile.path or ".").expanduser()).absolute()
        self._process: subprocess.Popen[bytes] | None = None

    def __str__(self) -> str:
        return self._binary

    def version(self) -> str:
        printed, _ = self._call("--version")
        return printed.strip().removeprefix("atoll ") or "unknown"

    def run(self, sql: str) -> Answer:
        try:
            self._project.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unreachable(f"The profile's `path` cannot be a folder: {error}") from error
        chosen = {"engine": self.profile.engine, "remote": self.profile.remote}
        options = [f"--{name}={value}" for name, value in chosen.items() if value]
        printed, told = self._call("sql", "--json", f"--project={self._project}", *options, "-", stdin=sql)
        try:
            answer: Answer = json.loads(printed)
        except ValueError:
            raise Unreachable(told.strip() or f"{self} was stopped. Was it out of memory?") from None
        warnings = [line.removeprefix("warning: ") for line in told.splitlines() if line.startswith("warning: ")]
        return {"warnings": warnings} | answer

    def cancel(self) -> None:
        if self._process:
            self._process.kill()

    def _call(self, *arguments: str, stdin: str = "") -> tuple[str, str]:
        pipe, environment = subprocess.PIPE, os.environ | {"NO_COLOR": "1"}
        try:
            process = subprocess.Popen(
                [self._binary, *arguments], stdin=pipe, stdout=pipe, stderr=pipe, env=environment
            )
        except OSError as error:
            raise Unreachable(f"{self} cannot be run: {error}") from error
        self._process = process
        printed, told = process.communicate(stdin.encode())
        return printed.decode(errors="replace"), told.decode(errors="replace")


class Service(Client):
    def __init__(self, profile: AtollCredentials):
        super().__init__(profile)
        self._url = urlsplit(profile.url or "")
        self._socket: socket.socket | None = None

    def __str__(self) -> str:
        return f"The service at {self.profile.url}"

    def version(self) -> str:
        return str(self._request("GET", "/health").get("version", "unknown"))

    def run(self, sql: str) -> Answer:
        return self._request("POST", "/api/sql", json.dumps({"sql": sql}).encode())

    def cancel(self) -> None:
        # The service stops a statement whose connection has closed.
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _request(self, method: str, route: str, body: bytes | None = None, tries: int = TRIES_WHILE_BUSY) -> Answer:
        token = (self.profile.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Unreachable("The profile's `token` holds a character that no token has.")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        try:
            with contextlib.closing(kind(self._url.netloc, timeout=CONNECT_SECONDS)) as connection:
                connection.connect()
                self._socket = connection.sock
                connection.sock.settimeout(None if body else CONNECT_SECONDS)
                # A request that is refused may be answered before all of it is sent.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, self._url.path.rstrip("/") + route, body, headers)
                response = connection.getresponse()
                status, text = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(
                f"{self} did not answer: {error}. Check that `atoll serve` is running, and the profile's `url`."
            ) from error
        if status == http.client.TOO_MANY_REQUESTS and tries > 1:
            # Its queue was full, and it has not started the statement.
            time.sleep(1)
            return self._request(method, route, body, tries - 1)
        if status == http.client.UNAUTHORIZED:
            raise Unreachable(
                f"{self} {'refused the token' if token else 'needs a token'}. "
                "Set the profile's `token` to the one that `atoll serve` was started with."
            )
        with contextlib.suppress(ValueError):
            answer = json.loads(text)
            if isinstance(answer, dict) and (status == http.client.OK or isinstance(answer.get("error"), dict)):
                return answer
        raise Unreachable(f"{self} answered {route} with status {status}, and not as Atoll does. Check the `url`.")
