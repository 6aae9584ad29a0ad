"""Runs a case of fixtures/scripts. Each public method is a verb."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from .cases import Case
from .project import Project, Report
from .rows import bag, difference


def run_script(case: Case, project: Project) -> None:
    script = Script(project)
    for step in case.steps:
        try:
            getattr(script, step.verb)(step.text, *step.arguments)
        except Exception as error:
            error.add_note(f"at {case.path}:{step.line}")
            raise


class Script:
    def __init__(self, project: Project):
        self._project = project
        self._warehouse = project.warehouse
        self._oracles: dict[str, str] = {}
        self._frozen: set[Path] = set()
        self._flags: list[str] = []
        self._reports: dict[str, Report] = {}

    def table(self, columns: str, name: str, *options: str) -> None:
        partition_by = [option.removeprefix("by=") for option in options if option.startswith("by=")]
        self._warehouse.create(name, columns, partition_by or None, feed="feed" in options)

    def insert(self, rows: str, table: str) -> None:
        self._warehouse.insert(table, rows)

    def overwrite(self, rows: str, table: str) -> None:
        self._warehouse.insert(table, rows, overwrite=True)

    def update(self, change: str, table: str) -> None:
        self._warehouse.update(table, change)

    def delete(self, condition: str, table: str) -> None:
        self._warehouse.delete(table, condition)

    def add_column(self, column: str, table: str) -> None:
        self._warehouse.add_column(table, column)

    def restore(self, version: str, table: str) -> None:
        self._warehouse.restore(table, int(version))

    def compact(self, _: str, table: str) -> None:
        self._warehouse.delta(table).optimize.compact()

    def vacuum(self, _: str, table: str) -> None:
        self._warehouse.delta(table).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)

    def forget_history(self, _: str, table: str) -> None:
        self._warehouse.forget_history(table)

    def freeze(self, _: str, table: str) -> None:
        self._frozen.update(self._warehouse.path(table).glob("[!_]*.parquet"))

    def model(self, sql: str, name: str) -> None:
        self._project.model(name, sql)
        self._oracles[name] = sql

    def oracle(self, sql: str, name: str) -> None:
        self._oracles[name] = sql

    def file(self, text: str, path: str) -> None:
        self._project.write(path, text)

    def remove(self, _: str, path: str) -> None:
        target = self._project.root / path
        if target.is_dir():
            shutil.rmtree(target)
        else:
            target.unlink()

    def flags(self, flags: str) -> None:
        self._flags = flags.split()

    def refresh(self, _: str, outcome: str = "auto") -> None:
        forced = ["--strategy", outcome] if outcome in ("incremental", "full") else []
        with self._frozen_files_emptied() if outcome != "full" else nullcontext():
            self._reports = self._project.refresh(*self._flags, *forced)
        allowed = {"auto": ("incremental", "full"), "unchanged": ()}.get(outcome, (outcome,))
        for report in self._reports.values():
            assert report["status"] == "unchanged" or report["strategy"] in allowed, report
            assert report["status"] in ("refreshed", "unchanged"), report
        for name, sql in self._oracles.items():
            self._warehouse.db.execute(f"CREATE OR REPLACE TABLE {name} AS {sql}")
            self._check(name, f"FROM {name}")
        self._project.output("verify")

    def fails(self, words: str, *flags: str) -> None:
        done = self._project.run("refresh", *self._flags, *flags)
        message = done.stdout + done.stderr
        assert done.returncode != 0 and "panicked" not in message, message
        assert all(word.strip() in message for word in words.split("|")), message

    def report(self, words: str, model: str, field: str) -> None:
        actual = self._reports[model][field]
        assert words in actual if isinstance(actual, str) else words == str(actual), self._reports[model]

    def rows(self, rows: str, table: str) -> None:
        self._check(table, f"VALUES {rows}" if rows else "SELECT 1 WHERE false")

    def columns(self, expected: str, table: str) -> None:
        fields = self._warehouse.delta(table).schema().fields
        assert ", ".join(f"{field.name} {field.type.type}" for field in fields) == " ".join(expected.split())

    def _check(self, table: str, sql: str) -> None:
        differing = difference(bag(self._warehouse.read(table)), bag(self._warehouse.query(sql)))
        assert differing is None, f"{table}: {differing}"

    @contextmanager
    def _frozen_files_emptied(self) -> Iterator[None]:
        contents = {file: file.read_bytes() for file in self._frozen if file.exists()}
        for file in contents:
            file.write_bytes(b"")
        try:
            yield
        finally:
            for file, content in contents.items():
                file.write_bytes(content)
