"""A model of the disk under a process: which files and names it has made, and not yet synced."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

from harness.project import Project, binary

CALLS = "openat,mkdir,mkdirat,fsync,fdatasync,link,linkat,rename,renameat,renameat2,unlink,unlinkat"
# The state that is not synced, since its damage is detected.
REBUILDABLE = re.compile(r"/_atoll/(stages|files|event_log)(/|$)|/lake/_atoll$|/\.atoll-dropped-")


class Disk:
    def __init__(self, project: Project):
        self.project = project
        self.contents: set[Path] = set()
        self.names: set[Path] = set()
        self.commits = 0
        self.removals = 0

    def run(self, *arguments: str) -> None:
        """Runs `atoll`, and fails unless a power failure at any moment, or after its end, would have done no harm."""
        trace = self.project.root / "trace"
        # Only calls that succeed are shown, each as it returns, with the paths of its descriptors.
        strace = ["strace", "--follow-forks", "--successful-only", "-y", f"--trace={CALLS}", f"--output={trace}"]
        subprocess.run([*strace, binary(), *arguments], cwd=self.project.root, check=True, capture_output=True)
        for call, operands in re.findall(r"^\d+ +(\w+)\((.*)\) += ", trace.read_text(), re.MULTILINE):
            self.follow(call, operands)
        unsafe = [path for path in self.unsynced() if not REBUILDABLE.search(str(path))]
        assert not unsafe, f"atoll {arguments} has returned, and these are not on the disk: {unsafe}"

    def unsynced(self) -> list[Path]:
        return sorted(path for path in self.contents | self.names if path.exists())

    def follow(self, call: str, operands: str) -> None:
        named = [Path(folder, name) for folder, name in re.findall(r'(?:<([^>]*)>, )?"([^"]*)"', operands)]
        if call in ("fsync", "fdatasync"):
            synced = Path(operands[operands.index("<") + 1 : -1])
            self.contents.discard(synced)
            self.names -= {path for path in self.names if path.parent == synced}
        elif not named[-1].is_relative_to(self.project.root):
            pass
        elif call == "openat" and "O_CREAT" in operands:
            self.contents.add(named[0])
            self.names.add(named[0])
        elif call.startswith("mkdir"):
            self.names.add(named[0])
        elif call.startswith(("link", "rename")):
            self.give_name(*named)
        elif call.startswith("unlink"):
            self.remove(named[0])

    def give_name(self, old: Path, new: Path) -> None:
        self.names.add(new)
        if old in self.contents:
            assert REBUILDABLE.search(str(new)) or new.parent.name == "progress", f"{new} is named before it is whole"
            self.contents.add(new)
        if new.parent.name == "_delta_log" and new.suffix == ".json" and not REBUILDABLE.search(str(new)):
            self.commits += 1
            for needed in files_named_by(new):
                assert needed not in self.contents, f"{new} is committed before the content of {needed}"
                assert not self.names & {needed, *needed.parents}, f"{new} is committed before the name of {needed}"

    def remove(self, path: Path) -> None:
        if not path.name.startswith(".atoll-") and not REBUILDABLE.search(str(path)):
            self.removals += 1
            log = next((folder / "_delta_log" for folder in path.parents if (folder / "_delta_log").exists()), None)
            unsafe = [name for name in self.names if name.parent == log and not name.name.startswith(".atoll-")]
            assert not unsafe, f"{path} is removed behind {unsafe}"
        self.contents.discard(path)
        self.names.discard(path)


def files_named_by(commit: Path) -> list[Path]:
    """Its data files and its progress record. None if the commit has been cleaned up since."""
    table, files = commit.parent.parent, []
    for action in map(json.loads, commit.read_text().splitlines() if commit.exists() else []):
        files += [table / unquote(action[kind]["path"]) for kind in ("add", "cdc") if kind in action]
        if "txn" in action:
            files.append(table / "_atoll" / "progress" / f"{action['txn']['version']:020}.json")
    return files
