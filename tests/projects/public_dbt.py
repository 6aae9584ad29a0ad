"""A copy of a public dbt project, with nothing added but a profile and its packages."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from harness.project import Project, binary

# So that two builds of a model that reads the clock can be compared.
NOW = "2026-01-15T12:00:00Z"


class PublicProject:
    def __init__(self, source: Path, root: Path, packages: list[Path], variables: dict[str, Any], **profile: object):
        """The packages are put where `dbt deps` would put them, so that no registry is asked."""
        self.root, self.variables = root / "project", variables
        self.atoll = Project(root / "warehouse")
        shutil.copytree(source, self.root)
        for package in packages:
            skipped = shutil.ignore_patterns("integration_tests", ".git", "docs")
            shutil.copytree(package, self.root / "dbt_packages" / settings(package)["name"], ignore=skipped)
        names = [settings(package)["name"] for package in packages]
        lock = {"packages": [{"local": f"dbt_packages/{name}", "name": name} for name in names]}
        (self.root / "package-lock.yml").write_text(json.dumps(lock))
        output = {"type": "atoll", "path": str(self.atoll.root), "threads": 2} | profile
        profiles = {settings(source)["profile"]: {"target": "atoll", "outputs": {"atoll": output}}}
        (root / "profiles.yml").write_text(json.dumps(profiles))
        (root / "bin").mkdir()
        (root / "bin/atoll").write_text(f'#!/bin/sh\nexec {shlex.quote(binary())} --now {NOW} "$@"\n')
        (root / "bin/atoll").chmod(0o755)

    def dbt(self, *arguments: str) -> dict[str, Any]:
        """The result of each node, by its id, with the name of its relation."""
        home, results = self.root.parent, self.root / "target/run_results.json"
        results.unlink(missing_ok=True)
        environment = {"PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "1"}
        command = [str(Path(sys.executable).with_name("dbt")), "--no-use-colors", *arguments, f"--profiles-dir={home}"]
        command += [f"--vars={json.dumps(self.variables)}"]
        done = subprocess.run(command, cwd=self.root, env=os.environ | environment, capture_output=True, text=True)
        assert results.exists(), done.stdout[-3000:] + done.stderr[-3000:]
        nodes = json.loads(results.with_name("manifest.json").read_text())["nodes"]
        return {
            result["unique_id"]: result | {"relation_name": nodes.get(result["unique_id"], {}).get("relation_name")}
            for result in json.loads(results.read_text())["results"]
        }


def settings(project: Path) -> dict[str, Any]:
    return dict(yaml.safe_load((project / "dbt_project.yml").read_text()))
