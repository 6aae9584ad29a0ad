"""Atoll from Python, on a project's folder or a running service alike.

    import atoll

    project = atoll.connect("path/to/project")      # or "https://atoll.example.com", with token=…
    project.refresh()
    project.sql("SELECT * FROM revenue").to_pandas()

project.py   the calls
reports.py   what they return
errors.py    what they raise
_folder.py   runs the binary
_service.py  asks the service
dagster.py   one asset a model
"""

import subprocess
import sys

from ._folder import find_binary
from .errors import AtollError, AtollWarning, Cancelled, Mismatch, RefreshFailed, Unreachable
from .project import Project, connect
from .reports import Explained, Model, Refreshed, Rewritten, Status, Verified

__all__ = [
    "AtollError",
    "AtollWarning",
    "Cancelled",
    "Explained",
    "Mismatch",
    "Model",
    "Project",
    "RefreshFailed",
    "Refreshed",
    "Rewritten",
    "Status",
    "Unreachable",
    "Verified",
    "connect",
    "main",
]


def main() -> None:
    """Passes this process's arguments to the binary, for schedulers that can only start a Python function.

    It returns on success, since Databricks takes any exit for a failure.
    """
    if status := subprocess.call([find_binary(), *sys.argv[1:]]):
        sys.exit(status)
