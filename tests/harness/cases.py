"""The text format of fixtures. fixtures/README.md describes it."""

from dataclasses import dataclass, field
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


@dataclass
class Step:
    """`verb argument ...: text`, where the text goes on over indented lines."""

    verb: str
    arguments: list[str]
    text: str
    line: int


@dataclass
class Case:
    path: Path
    title: str
    steps: list[Step] = field(default_factory=list)
    # The lines between `----` and the next case, and their place in the file.
    expected: list[str] = field(default_factory=list)
    expected_at: int | None = None

    def __str__(self) -> str:
        return f"{self.path.stem}: {self.title}"

    def step(self, verb: str) -> Step | None:
        return next((step for step in self.steps if step.verb == verb), None)


def read_cases(path: Path) -> list[Case]:
    cases: list[Case] = []
    for index, line in enumerate(path.read_text().splitlines()):
        if line.startswith("== "):
            cases.append(Case(path, line[3:]))
        elif cases and cases[-1].expected_at is not None:
            cases[-1].expected.append(line)
        elif line == "----":
            cases[-1].expected_at = index + 1
        elif line.startswith("  "):
            step = cases[-1].steps[-1]
            step.text = f"{step.text}\n{line[2:]}".lstrip("\n")
        elif line and not line.startswith("#"):
            head, _, text = f"{line} ".partition(": ")
            verb, *arguments = head.split()
            cases[-1].steps.append(Step(verb, arguments, text.strip(), index + 1))
    return cases


def cases_in(folder: str) -> list[Case]:
    return [case for path in sorted((FIXTURES / folder).glob("*.txt")) for case in read_cases(path)]


def replace_expected(case: Case, text: str) -> None:
    """Writes `text` into the case's file, after its `----`."""
    (current,) = (other for other in read_cases(case.path) if other.title == case.title)
    assert current.expected_at is not None, f"{case} has no `----`"
    lines = case.path.read_text().splitlines()
    lines[current.expected_at : current.expected_at + len(current.expected)] = [*text.splitlines(), ""]
    case.path.write_text("\n".join(lines).rstrip("\n") + "\n")
