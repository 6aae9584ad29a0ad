"""Calls the `atoll` binary of this wheel, for schedulers that can only start a Python function."""

import subprocess
import sys
from importlib.metadata import files


def main() -> None:
    """Passes this process's arguments on. It returns on success, since Databricks takes any exit for a failure."""
    [binary] = [file for file in files("atoll") or [] if file.name in ("atoll", "atoll.exe")]
    if status := subprocess.call([str(binary.locate()), *sys.argv[1:]]):
        sys.exit(status)
