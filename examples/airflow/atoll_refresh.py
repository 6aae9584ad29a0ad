"""An Airflow 3 DAG that refreshes a project every hour.

ATOLL_URL is the address of `atoll serve`, whose token is in ATOLL_TOKEN, or else a project's folder on the worker.
"""

import os
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseOperator, Context, dag

import atoll


class AtollRefresh(BaseOperator):
    def __init__(self, select: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.select = select
        self.project: atoll.Project | None = None

    def execute(self, context: Context) -> None:
        self.project = atoll.connect(os.environ.get("ATOLL_URL", "http://127.0.0.1:8080"))
        # A key for each try: the same key would only give the same failed refresh again.
        task = context["ti"]
        key = f"{task.dag_id}/{task.task_id}/{task.run_id}/{task.try_number}"
        for model in self.project.refresh(self.select, key=key):
            self.log.info("%s: %s %s", model.name, model.strategy or model.status, model.reason or "")

    def on_kill(self) -> None:
        if self.project:
            self.project.cancel()


@dag(schedule="@hourly", catchup=False, max_active_runs=1)
def atoll_refresh() -> None:
    AtollRefresh(task_id="all_models", select=[], retries=2, retry_delay=timedelta(minutes=1))


atoll_refresh()
