"""Asks `atoll serve`, one request a call, but for a refresh, which is started and then waited for."""

from __future__ import annotations

import http.client
import json
import time
from contextlib import closing, suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from .errors import AtollError, Cancelled, Unreachable

Answer = dict[str, Any]

ARROW = "application/vnd.apache.arrow.stream"
# For reaching the service. Its answer may take as long as it needs.
CONNECT_SECONDS = 30
TRIES_WHILE_BUSY = 300


class Service:
    def __init__(self, url: str, token: str | None):
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Unreachable("the token holds a character that no token has")
        self._url = urlsplit(url)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._refreshing: set[str] = set()

    def refresh(self, terms: list[str], strategy: str, full_refresh: bool, key: str | None) -> list[Answer]:
        request = {"select": terms, "full_refresh": True} if full_refresh else {"select": terms, "strategy": strategy}
        refresh = self._json("POST", "/api/refreshes", request, {"Idempotency-Key": key} if key else {})
        route = f"/api/refreshes/{refresh['id']}"
        self._refreshing.add(route)
        try:
            while not refresh["ended_at"]:
                refresh = self._json("GET", f"{route}?wait=60")
        except AtollError:
            raise
        except BaseException:
            # The caller was interrupted, by Ctrl-C or by its scheduler.
            self._json("POST", f"{route}/cancel")
            raise
        finally:
            self._refreshing.discard(route)
        if refresh["status"] == "cancelled":
            raise Cancelled("the refresh was cancelled")
        if refresh.get("error"):
            raise AtollError.of(refresh["error"])
        return list(refresh["models"])

    def cancel(self) -> None:
        for route in list(self._refreshing):
            self._json("POST", f"{route}/cancel")

    def report(self, command: str, terms: list[str]) -> Answer:
        query = f"?{urlencode({'select': ','.join(terms)})}" if terms else ""
        return self._json("POST" if command == "verify" else "GET", f"/api/{command}{query}")

    def sql(self, statements: str) -> tuple[bytes, list[str]]:
        stream, headers = self._send("POST", "/api/sql", {"sql": statements}, {"Accept": ARROW})
        if headers.get("Content-Type") != ARROW:
            raise Unreachable(f"{self} did not answer in Arrow", help="it needs a later version of Atoll")
        return stream, [warning for _, warning in parse_qsl(headers.get("Atoll-Warnings", ""))]

    def rewrite(self, query: str, schema: str | None, mode: str, dialect: str, to: str) -> Answer:
        request = {"query": query, "schema": schema, "mode": mode, "language": dialect, "targetLanguage": to}
        return self._json("POST", "/api/incremental/rewrite", request)

    def __str__(self) -> str:
        return f"the service at {self._url.netloc.rpartition('@')[2]}"

    def _json(self, method: str, route: str, body: object = None, headers: dict[str, str] | None = None) -> Answer:
        try:
            return dict(json.loads(self._send(method, route, body, headers or {})[0]))
        except (ValueError, TypeError):
            raise Unreachable(f"{self} did not answer as Atoll does", help="check its URL") from None

    def _send(
        self, method: str, route: str, body: object, own: dict[str, str]
    ) -> tuple[bytes, http.client.HTTPMessage]:
        for _ in range(TRIES_WHILE_BUSY):
            status, content, headers = self._exchange(method, route, body, own)
            # Its queue was full, and it has started nothing.
            if status != http.client.TOO_MANY_REQUESTS:
                break
            time.sleep(1)
        if status in (http.client.OK, http.client.ACCEPTED):
            return content, headers
        if status == http.client.UNAUTHORIZED:
            raise Unreachable(f"{self} {'refused the token' if self._headers else 'needs a token'}")
        try:
            error = AtollError.of(json.loads(content)["error"])
        except (ValueError, TypeError, KeyError, AttributeError):
            error = Unreachable(f"{self} answered with status {status}, and not as Atoll does", help="check its URL")
        raise error

    def _exchange(
        self, method: str, route: str, body: object, own: dict[str, str]
    ) -> tuple[int, bytes, http.client.HTTPMessage]:
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        content = None if body is None else json.dumps(body).encode()
        try:
            with closing(kind(self._url.netloc.rpartition("@")[2], timeout=CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(None)
                # A request that is refused may be answered before all of it is sent.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, self._url.path.rstrip("/") + route, content, {**self._headers, **own})
                response = connection.getresponse()
                return response.status, response.read(), response.headers
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"{self} did not answer: {error}", help="is `atoll serve` running?") from error
