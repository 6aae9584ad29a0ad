"""Runs the binary on a project's folder, one process a call."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .errors import AtollError, Cancelled, Unreachable

Answer = dict[str, Any]


def find_binary() -> str:
    """That of this wheel, even if its environment is not active; without a wheel, the one on the PATH."""
    files = [file for wheel in metadata.distributions(name="atoll") for file in wheel.files or []]
    own = [str(file.locate()) for file in files if file.name in ("atoll", "atoll.exe")]
    binary = own[0] if own else shutil.which("atoll")
    if binary is None:
        raise Unreachable("there is no `atoll` on the PATH", help="install Atoll, or connect to a service")
    return binary


class Folder:
    def __init__(self, path: str, target: str | None, variables: Mapping[str, str]):
        self._options = ["--json", f"--project={Path(path).expanduser().absolute()}"]
        self._options += [f"--target={target}"] if target else []
        self._options += [f"--var={name}={value}" for name, value in variables.items()]
        self._refreshing: set[subprocess.Popen[bytes]] = set()

    def refresh(self, terms: list[str], strategy: str, full_refresh: bool, key: str | None) -> list[Answer]:
        flags = ["--full-refresh"] if full_refresh else [f"--strategy={strategy}"]
        return list(self._run("refresh", *flags, *selecting(terms))[0]["models"])

    def cancel(self) -> None:
        for process in list(self._refreshing):
            self._refreshing.discard(process)
            process.kill()

    def report(self, command: str, terms: list[str]) -> Answer:
        return self._run(command, *selecting(terms))[0]

    def sql(self, statements: str) -> tuple[bytes, list[str]]:
        with TemporaryDirectory() as folder:
            result = Path(folder, "result.arrows")
            _, told = self._run("sql", f"--arrow={result}", "-", stdin=statements)
            lines = told.splitlines()
            return result.read_bytes(), [line.partition(" ")[2] for line in lines if line.startswith("warning: ")]

    def rewrite(self, query: str, schema: str | None, mode: str, dialect: str, to: str) -> Answer:
        flags = [f"--mode={mode}", f"--dialect={dialect}", f"--to={to}"]
        with TemporaryDirectory() as folder:
            if schema is not None:
                Path(folder, "schema.sql").write_text(schema, encoding="utf-8")
                flags.append(f"--schema={Path(folder, 'schema.sql')}")
            return self._run("rewrite", *flags, "-", stdin=query)[0]

    def _run(self, command: str, *arguments: str, stdin: str = "") -> tuple[Answer, str]:
        """What it printed as its result, and what it told besides."""
        line, pipe = [find_binary(), command, *self._options, *arguments], subprocess.PIPE
        try:
            process = subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=pipe, env={**os.environ, "NO_COLOR": "1"})
        except OSError as error:
            raise Unreachable(f"{line[0]} cannot be run: {error}") from error
        if command == "refresh":
            self._refreshing.add(process)
        try:
            printed, told = process.communicate(stdin.encode())
        finally:
            is_cancelled = command == "refresh" and process not in self._refreshing
            self._refreshing.discard(process)
            # An interrupted caller leaves no process behind.
            process.kill()
            process.wait()
        try:
            answer: Answer = json.loads(printed)
        except ValueError:
            if is_cancelled:
                raise Cancelled("the refresh was cancelled") from None
            said = told.decode(errors="replace").strip().removeprefix("error: ")
            raise AtollError(said or f"atoll was stopped, with status {process.returncode}") from None
        if "error" in answer:
            raise AtollError.of(answer["error"])
        return answer, told.decode(errors="replace")


def selecting(terms: list[str]) -> list[str]:
    return [f"--select={term}" for term in terms]
