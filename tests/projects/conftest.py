import os
from pathlib import Path

import pytest


@pytest.fixture
def checkout():
    def find(name):
        path = Path(os.environ["CHECKOUTS"], name)
        assert path.is_dir(), f"{path} is missing; tests/projects/run lists what it needs"
        return path

    return find
