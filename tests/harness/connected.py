"""The Python API on a project, once through its folder and once through a service."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import atoll

from .project import Project, binary
from .service import Service

WAYS = ["folder", "service"]


@contextmanager
def connected(project: Project, way: str) -> Iterator[atoll.Project]:
    if way == "service":
        with Service(project.root, token="for-python") as service:
            yield atoll.connect(service.url, token="for-python")
        return
    with TemporaryDirectory() as folder, mock.patch.dict(os.environ, PATH=folder):
        Path(folder, "atoll").symlink_to(binary())
        yield atoll.connect(project.root)
