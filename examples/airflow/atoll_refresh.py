"""An Airflow 3 DAG that has `atoll serve` refresh a project every hour. It reads ATOLL_URL and ATOLL_TOKEN."""

import json
import os
import urllib.error
import urllib.request
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseOperator, Context, dag


def call(method: str, path: str, body: object = None, key: str | None = None) -> Any:
    headers = {"Idempotency-Key": key} if key else {}
    if token := os.environ.get("ATOLL_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    url = os.environ.get("ATOLL_URL", "http://127.0.0.1:8080") + path
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    try:
        with urllib.request.urlopen(request, timeout=90) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as refusal:
        raise RuntimeError(f"Atoll answered {refusal.code}: {refusal.read().decode()}") from None


class AtollRefresh(BaseOperator):
    def __init__(self, select: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.select = select
        self.path: str | None = None

    def execute(self, context: Context) -> None:
        # A key for each try: the same key would only give the same failed refresh again.
        task = context["ti"]
        key = f"{task.dag_id}/{task.task_id}/{task.run_id}/{task.try_number}"
        refresh = call("POST", "/api/refreshes", {"select": self.select}, key)
        self.path = f"/api/refreshes/{refresh['id']}"
        while not refresh["ended_at"]:
            refresh = call("GET", f"{self.path}?wait=60")
        for model in refresh["models"]:
            self.log.info("%s: %s %s", model["name"], model["strategy"] or model["status"], model["reason"] or "")
        if refresh["status"] != "succeeded":
            causes = [f"{model['name']}: {model['reason']}" for model in refresh["models"] if "error" in model]
            causes += [refresh["error"]["message"]] if "error" in refresh else []
            raise RuntimeError("; ".join([f"the refresh ended as {refresh['status']}", *causes]))

    def on_kill(self) -> None:
        if self.path:
            call("POST", f"{self.path}/cancel")


@dag(schedule="@hourly", catchup=False, max_active_runs=1)
def atoll_refresh() -> None:
    AtollRefresh(task_id="all_models", select=[], retries=2, retry_delay=timedelta(minutes=1))


atoll_refresh()
