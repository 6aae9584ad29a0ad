"""The calls, which are the same for a folder and a service."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Union

from ._folder import Folder
from ._service import Service
from .errors import AtollError, AtollWarning, Mismatch, RefreshFailed
from .reports import Explained, Model, Refreshed, Rewritten, Status, Verified

if TYPE_CHECKING:
    import pyarrow

# As `--select` takes them: `name`, `+name` or `name+`. With none, every model.
Select = Union[str, Sequence[str]]


def connect(
    place: str | os.PathLike[str] = ".",
    *,
    token: str | None = None,
    target: str | None = None,
    vars: Mapping[str, str] | None = None,
) -> Project:
    """`place` is a project's folder, or the URL of `atoll serve`. Nothing is read until the first call.

    `token` is for a service, and is `ATOLL_TOKEN` by default. `target` and `vars` are for a folder.
    """
    place = os.fspath(place)
    if not place.startswith(("http://", "https://")):
        return Project(Folder(place, target, vars or {}))
    if target or vars:
        raise AtollError("a service has its own target and variables", help="give them to `atoll serve`")
    return Project(Service(place, token or os.environ.get("ATOLL_TOKEN")))


class Project:
    """Made by `connect`. Threads may share one."""

    def __init__(self, backend: Folder | Service):
        self._backend = backend

    def refresh(
        self,
        select: Select = (),
        *,
        strategy: Literal["auto", "incremental", "full"] = "auto",
        full_refresh: bool = False,
        key: str | None = None,
    ) -> list[Refreshed]:
        """Brings models up to date, and raises `RefreshFailed` if any fails.

        A service starts one refresh for a `key`, however often it is asked. A folder needs none.
        """
        models = [Refreshed.of(model) for model in self._backend.refresh(terms(select), strategy, full_refresh, key)]
        if causes := [f"{model.name}: {model.error or model.reason}" for model in models if model.status == "failed"]:
            raise RefreshFailed("\n".join(causes), models)
        return models

    def cancel(self) -> None:
        """Stops the refreshes that other threads have started through this object. They raise `Cancelled`."""
        self._backend.cancel()

    def sql(self, statements: str) -> pyarrow.Table:
        """The result of the last statement. `.to_pandas()` and `polars.from_arrow` take it from there."""
        try:
            import pyarrow
        except ImportError:
            raise AtollError("`sql` returns an Arrow table", help="pip install pyarrow") from None
        stream, told = self._backend.sql(statements)
        for warning in told:
            warnings.warn(warning, AtollWarning, stacklevel=2)
        return pyarrow.ipc.open_stream(stream).read_all()

    def models(self, select: Select = ()) -> list[Model]:
        """Each comes after those that it reads."""
        nodes = self._backend.report("graph", terms(select))["nodes"]
        return [Model.of(node) for node in nodes if node["kind"] in ("materialized_view", "streaming_table")]

    def explain(self, select: Select = ()) -> list[Explained]:
        """How each model would refresh, and why. One that has a mistake is reported with its `error`."""
        return [Explained.of(model) for model in self._backend.report("explain", terms(select))["models"]]

    def status(self, select: Select = ()) -> list[Status]:
        return [Status.of(model) for model in self._backend.report("status", terms(select))["models"]]

    def verify(self, select: Select = ()) -> list[Verified]:
        """Compares each table with its query, and raises `Mismatch` if any differs."""
        models = [Verified.of(model) for model in self._backend.report("verify", terms(select))["models"]]
        causes = [
            f"{model.name}: {model.error or f'{model.missing_rows} missing, {model.unexpected_rows} unexpected'}"
            for model in models
            if model.status in ("differs", "failed")
        ]
        if causes:
            raise Mismatch("\n".join(causes), models)
        return models

    def rewrite(
        self,
        query: str,
        *,
        schema: str | None = None,
        mode: Literal["append", "weighted"] = "append",
        dialect: str = "spark",
        to: str | None = None,
    ) -> Rewritten:
        """The query's delta query. `schema` has `CREATE TABLE` statements, for tables that the project lacks."""
        return Rewritten.of(self._backend.rewrite(query, schema, mode, dialect, to or dialect))


def terms(select: Select) -> list[str]:
    return [select] if isinstance(select, str) else list(select)
