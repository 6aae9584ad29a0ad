"""What a power failure, a careless hand or a restored backup does to one file or folder, and the user's way on."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .project import Project

Damage = Callable[[Path], object]
# A repair may uncover the next error, but not for ever.
MOST_REPAIRS = 3


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def overwrite(content: bytes, path: Path) -> None:
    path.write_bytes(content)


def put_back(older: Path, path: Path) -> None:
    remove(path)
    shutil.copytree(older, path)


def damages(path: Path, older: Path) -> Iterator[tuple[str, Damage]]:
    """Each way to damage `path`, of which `older` is an earlier copy if it exists."""
    yield "missing", remove
    if path.is_dir():
        if older.exists():
            yield "older", partial(put_back, older)
        return
    content = path.read_bytes()
    yield "empty", partial(overwrite, b"")
    yield "zeroed", partial(overwrite, bytes(len(content)))
    line_ends = [found.end() for found in re.finditer(b"\n", content[:-1])] if path.suffix == ".json" else []
    for end in sorted({*line_ends[:1], *line_ends[-1:]}) or [len(content) // 2]:
        yield f"cut at {end}", partial(overwrite, content[:end])
    if older.exists() and older.read_bytes() != content:
        yield "older", partial(overwrite, older.read_bytes())


def ways_on(error: str) -> list[list[str]]:
    """The commands that an error names, as arguments of `atoll`."""
    error = error.replace("refresh with --full-refresh", "`atoll refresh --full-refresh`")
    named = re.findall(r"`((?:RESTORE|DROP) TABLE [\w.]+|atoll refresh [^`]+)`", error)
    return [shlex.split(way)[1:] if way.startswith("atoll") else ["sql", way] for way in named]


def insist(project: Project, *arguments: str) -> tuple[str, list[str]]:
    """Runs a command until it succeeds, doing what each error says. Gives its output, and the repairs that it took."""
    repairs: list[str] = []
    for _ in range(MOST_REPAIRS):
        done = project.run(*arguments)
        if done.returncode == 0:
            return done.stdout, repairs
        repairs.append(repair(project, done.stdout + done.stderr))
    raise AssertionError(f"atoll {' '.join(arguments)} still fails after {repairs}:\n{done.stdout}{done.stderr}")


def repair(project: Project, error: str) -> str:
    """Takes the first way on that an error names or, if that is refused, the one that the refusal names."""
    for _ in range(2):
        ways = ways_on(error)
        assert ways, f"the error names no way on:\n{error}"
        done = project.run(*ways[0])
        if done.returncode == 0:
            return " ".join(ways[0])
        error = done.stdout + done.stderr
    raise AssertionError(f"the way on does not work:\n{error}")
