"""Reads the cases in fixtures/spark, whose README describes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Block:
    """A table `t`, and what to evaluate over it. Its column `id` tells the rows, or the groups, apart."""

    title: str
    columns: list[tuple[str, str]] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    grouped: bool = False
    dialect: str = "spark"
    zone: str = "UTC"
    expressions: list[str] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)
    #: The expressions whose doubles may differ in their last digits.
    approximate: set[str] = field(default_factory=set)
    #: For a target, the expressions whose translation is known to differ on one of these rows.
    exempt: dict[str, set[str]] = field(default_factory=dict)
    #: The expressions that Atoll may refuse to write for Spark.
    embedded: set[str] = field(default_factory=set)

    @property
    def ids(self) -> list[int]:
        return sorted({int(row[0]) for row in self.rows})

    def schema(self) -> str:
        return ", ".join(f"{name} {kind}" for name, kind in self.columns)

    def values(self) -> str:
        """The table as a query."""
        kinds = [kind for _, kind in self.columns]
        rows = (", ".join(f"CAST({v} AS {kind})" for v, kind in zip(row, kinds, strict=True)) for row in self.rows)
        names = ", ".join(name for name, _ in self.columns)
        values = f"VALUES {', '.join(f'({row})' for row in rows)}"
        return f"SELECT * FROM {f'({values})' if self.dialect == 'trino' else values} AS v({names})"

    def select(self, expressions: Sequence[str], ids: Sequence[int] | None = None) -> str:
        items = ", ".join(f"{expression} AS c{n}" for n, expression in enumerate(expressions))
        where = "" if ids is None else f" WHERE id IN ({', '.join(map(str, ids))})"
        return f"SELECT id, {items} FROM t{where}{' GROUP BY id' if self.grouped else ''}"


def split(text: str, separator: str, brackets: str = "()[]") -> list[str]:
    """Splits outside quotes and brackets."""
    parts, depth = [""], 0
    for token in re.findall(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", text):
        depth += (token in list(brackets[::2])) - (token in list(brackets[1::2]))
        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def blocks() -> Iterator[Block]:
    for path in sorted((ROOT / "fixtures/spark").glob("*.cases")):
        for section in re.split(r"^== ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
            title, *lines = section.splitlines()
            block = Block(f"{path.stem}: {title}")
            for line in lines:
                add(block, line)
            if not block.grouped:
                block.columns.insert(0, ("id", "INT"))
                block.rows = [[str(number), *row] for number, row in enumerate(block.rows, 1)]
            yield block


def add(block: Block, line: str) -> None:
    match line.partition(": "):
        case _ if not line or line.startswith("#"):
            pass
        case ("columns", _, text):
            block.columns = [column.partition(" ")[::2] for column in split(text, ",", "()<>")]
        case ("row", _, text):
            block.rows.append(split(text, ","))
        case ("dialect", _, text):
            block.dialect = text
        case ("zone", _, text):
            block.zone = text
        case ("not for spark", _, text):
            block.expressions += split(text, ";")
            block.embedded.update(split(text, ";"))
        case ("query", _, text):
            block.queries.append(text)
        case ("approximately", _, text):
            block.expressions += split(text, ";")
            block.approximate.update(split(text, ";"))
        case (label, _, text) if label.startswith("differs in "):
            block.expressions += split(text, ";")
            for target in label.removeprefix("differs in ").split(" and "):
                block.exempt.setdefault(target, set()).update(split(text, ";"))
        case ("grouped", "", ""):
            block.grouped = True
        case _:
            block.expressions += split(line, ";")


def offered() -> set[str]:
    """The names in the manual's tables and lists, which a Rust test keeps equal to those in the code."""
    manual = (ROOT / "docs/functions.md").read_text(encoding="utf-8").partition("## Scalar functions")[2]
    cells = re.findall(r"^(?:\| (`.*?`) \||(`.*))", manual, flags=re.MULTILINE)
    return {name.replace("\\|", "|") for cell in cells for name in re.findall(r"`(.*?)`", "".join(cell))}


def is_used(name: str, text: str) -> bool:
    """Whether SQL calls this function, or uses this operator."""
    if name in ("and", "or", "div"):
        return f" {name.upper()} " in text
    if name[0].isalpha():
        return re.search(rf"\b{name}\(", text) is not None
    return name[0] in text if name in ("[]", ":") else re.search(rf"(^| ){re.escape(name)}[ a-z]", text) is not None
