#!/usr/bin/env python3
"""Times a one-row refresh of an aggregate, and one with nothing to do, on an S3 server whose every answer is late.

It needs the server that `tests/interop/install` installs.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from common import arguments, scratch

sys.path.append(str(Path(__file__).parents[1] / "tests/interop"))
import servers  # noqa: E402


class SlowLink:
    """Passes connections on to a local port, and holds each request back."""

    def __init__(self, target: int, seconds: float):
        self.target, self.seconds = target, seconds
        # When each came, and its first line.
        self.requests: list[tuple[float, str]] = []
        # The loop holds its tasks only weakly.
        self.connections: list[object] = []
        loop = asyncio.new_event_loop()
        self.port = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1")).sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.append(asyncio.current_task())
        answers, requests = await asyncio.open_connection("127.0.0.1", self.target)
        await asyncio.gather(self.pass_on(reader, requests), self.pass_on(answers, writer), return_exceptions=True)

    async def pass_on(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while content := await reader.read(1 << 20):
            if content.startswith((b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")):
                self.requests.append((time.perf_counter(), content.partition(b" HTTP/")[0].decode()))
                await asyncio.sleep(self.seconds)
            writer.write(content)
        writer.close()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--delay", type=float, default=0.03, help="in seconds, for each request")
    parser.add_argument("--repeats", type=int, default=25, help="refreshes of each kind")
    parser.add_argument("--trace", action="store_true", help="print the requests of the last of each kind")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, servers.seaweedfs(Path(folder)) as server, scratch() as project:
        link = SlowLink(server.s3_port, options.delay)
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ |= servers.credentials(link.port)
        project.write("atoll.toml", 'warehouse = "s3://lake/warehouse"')
        project.write("models/totals.sql", "SELECT g, count(*) AS n, sum(v) AS total FROM t GROUP BY g")
        project.run("sql", "CREATE TABLE t AS SELECT id % 100 AS g, id AS v FROM range(1000000)")
        project.refresh()
        runs: dict[str, list[tuple[float, list[tuple[float, str]]]]] = {"one row": [], "nothing to do": []}
        for number in range(options.repeats):
            project.run("sql", f"INSERT INTO t VALUES ({number}, 1)")
            for own, strategy in zip(runs.values(), ["incremental", None], strict=True):
                link.requests, start = [], time.perf_counter()
                run = project.refresh()
                assert run.models[0]["strategy"] == strategy, run.output
                own.append((run.seconds, [(at - start, request) for at, request in link.requests]))
        project.run("verify")
        for kind, own in runs.items():
            times, requests = [seconds for seconds, _ in own], statistics.median(len(made) for _, made in own)
            median = statistics.median(times)
            print(f"{kind:15} median {median:.3f} s, at most {max(times):.3f} s, {requests:.0f} requests")
            if options.trace:
                print("\n".join(f"  {1000 * at:4.0f} ms  {request}" for at, request in own[-1][1]))


if __name__ == "__main__":
    main()
