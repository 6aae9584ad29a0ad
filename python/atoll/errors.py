"""What the calls raise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .reports import Refreshed, Verified


class AtollError(Exception):
    """`file`, `line` and `column` say where the mistake is, if it has a place. They count from 1."""

    def __init__(
        self,
        message: str,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        help: str | None = None,
    ):
        super().__init__(message)
        self.message, self.file, self.line, self.column, self.help = message, file, line, column, help

    @staticmethod
    def of(error: Mapping[str, Any]) -> AtollError:
        """From the `error` of an answer."""
        file = error.get("file") or error.get("field")
        return AtollError(error["message"], file, error.get("line"), error.get("column"), error.get("help"))

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return self.message + (f" (at {place})" if place else "") + (f"; {self.help}" if self.help else "")


class Unreachable(AtollError):
    """There is no binary, or the service gave no answer or refused the token."""


class Cancelled(AtollError):
    """The refresh was stopped. Each table is as it was, or refreshed whole."""


class RefreshFailed(AtollError):
    """Some models failed. `models` reports on all, those that were refreshed too."""

    def __init__(self, message: str, models: Sequence[Refreshed] = ()):
        super().__init__(message)
        self.models = list(models)


class Mismatch(AtollError):
    """Some tables differ from their queries, or could not be compared. `models` reports on all."""

    def __init__(self, message: str, models: Sequence[Verified] = ()):
        super().__init__(message)
        self.models = list(models)


class AtollWarning(UserWarning):
    """What a statement warns of."""
