"""The tutorial's commands work, and print what it says."""

import os
import re
import subprocess
from pathlib import Path

from harness.project import binary

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def test_it_runs_as_it_is_written(tmp_path, tmp_path_factory):
    tools = tmp_path_factory.mktemp("bin")
    (tools / "atoll").symlink_to(binary())
    environment, printed = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}, ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "sh":
            done = subprocess.run(["bash", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, block + done.stderr
            printed = done.stdout
        else:
            # The page leaves out the columns that differ from run to run.
            assert re.search(".*".join(map(re.escape, block.split())), printed), printed
    assert "×" in printed
