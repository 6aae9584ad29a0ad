"""dbt's connection. It holds no session and no transaction: each statement is a commit of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from dbt.adapters.contracts.connection import AdapterResponse, Connection, ConnectionState
from dbt.adapters.exceptions import FailedToConnectError
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError

from .client import Answer, Client, Unreachable
from .credentials import AtollCredentials
from .cursor import Cursor, StatementError
from .relation import type_name

# Characters of a long line that are shown on each side of a mistake.
CONTEXT = 60


@dataclass
class AtollResponse(AdapterResponse):
    """Goes into run_results.json."""

    strategy: str | None = None
    reason: str | None = None
    rows_inserted: int | None = None
    rows_updated: int | None = None
    rows_deleted: int | None = None


@dataclass
class Handle:
    client: Client

    def cursor(self) -> Cursor:
        return Cursor(self.client)


class AtollConnectionManager(SQLConnectionManager):
    TYPE = "atoll"

    # dbt opens a connection for each model, and Atoll is checked for only the first of a run.
    _checked: ClassVar[AtollCredentials | None] = None
    _checking = threading.Lock()

    @classmethod
    def open(cls, connection: Connection) -> Connection:
        if connection.state == ConnectionState.OPEN:
            return connection
        assert isinstance(connection.credentials, AtollCredentials)
        try:
            client = Client.of(connection.credentials)
            with cls._checking:
                if cls._checked is not connection.credentials:
                    client.check()
                    cls._checked = connection.credentials
        except Unreachable as error:
            connection.handle, connection.state = None, ConnectionState.FAIL
            raise FailedToConnectError(str(error)) from None
        connection.handle, connection.state = Handle(client), ConnectionState.OPEN
        return connection

    def cancel(self, connection: Connection) -> None:
        connection.handle.client.cancel()

    def begin(self) -> None:
        pass

    def commit(self) -> None:
        pass

    @contextmanager
    def exception_handler(self, sql: str) -> Iterator[None]:
        try:
            yield
        except Unreachable as error:
            raise DbtDatabaseError(str(error)) from None
        except StatementError as failure:
            # Lines are numbered as in target/run, where there is no query comment above the statement.
            comment = self._add_query_comment("")
            raise DbtDatabaseError(explain(failure.error, sql, comment if sql.startswith(comment) else "")) from None

    @classmethod
    def get_response(cls, cursor: Cursor) -> AdapterResponse:
        report = cursor.report
        if report.keys() >= {"status", "strategy", "reason", "rows_inserted", "rows_deleted", "files_read"}:
            return refreshed(report)
        if not isinstance(report.get("num_affected_rows"), int):
            return AtollResponse("OK")
        counts = {f"rows_{kind}": report.get(f"num_{kind}_rows") for kind in ("inserted", "updated", "deleted")}
        changes = " ".join(f"{sign}{count}" for sign, count in zip("+~-", counts.values(), strict=True) if count)
        message = f"OK {changes} rows" if changes else "OK"
        return AtollResponse(message, rows_affected=report["num_affected_rows"], **counts)

    @classmethod
    def data_type_code_to_name(cls, type_code: int | str) -> str:
        return type_name(str(type_code))


def refreshed(report: dict[str, Any]) -> AtollResponse:
    strategy, inserted, deleted = report["strategy"], report["rows_inserted"], report["rows_deleted"]
    reason = report["reason"] or ("its sources changed" if strategy else "no source changed")
    return AtollResponse(
        f"{strategy or report['status']} +{inserted} -{deleted} rows ({reason})",
        code=report["status"],
        rows_affected=inserted + deleted,
        strategy=strategy,
        reason=reason,
        rows_inserted=inserted,
        rows_deleted=deleted,
    )


def explain(error: Answer, sql: str, comment: str) -> str:
    """Atoll's message, with the place marked."""
    lines, line, column = [error["message"]], error.get("line"), error.get("column")
    if line and error.get("file", "query") != "query":
        lines.append(f"in {error['file']}, line {line}, column {column}")
    elif line and column:
        text = "".join(sql.split("\n")[line - 1 : line]).replace("\t", " ")
        start, number = max(column - 1 - CONTEXT, 0), line - comment.count("\n")
        lines += [f"line {number}, column {column}:", f"| {text[start : column + CONTEXT].rstrip()}"]
        lines.append(f"| {' ' * (column - 1 - start)}^")
    return "\n".join(filter(None, [*lines, error.get("help")]))
