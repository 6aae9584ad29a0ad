"""No module imports another that imports it back, other than a `mod.rs` and its children."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CRATES = sorted([*ROOT.glob("crates/*/src"), ROOT / "service/src"])

# A query holds expressions and an expression holds queries, so their parsers must call each other.
RECURSIVE_GRAMMAR = ("syntax",)


def expand(tree):
    """`a::{b, c::{d, e}}` as the paths `a::b`, `a::c::d` and `a::c::e`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = ",".join(group[1] + item.strip() for item in group[2].split(",") if item.strip())
        tree = tree[: group.start()] + paths + tree[group.end() :]
    return [tuple(path.split(" as ")[0].strip().split("::")) for path in tree.split(",")]


def read_modules(source):
    """The paths that each module names, from the crate's root."""
    files = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        if "tests" not in parts:
            files[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = file

    def absolute(module, path):
        if path[0] == "super":
            return absolute(module[:-1], path[1:] if path[1] == "super" else ("self", *path[1:]))
        if path[0] in ("crate", "self"):
            return (module if path[0] == "self" else ()) + path[1:]
        return module + path if (*module, path[0]) in files else None

    modules = {}
    for module, file in files.items():
        code = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])
        uses = re.compile(r"^\s*(?:pub\S* )?use ([^;]*);", re.MULTILINE)
        trees = uses.findall(code) + re.findall(r"\b(?:crate|super)(?:::\w+)+", uses.sub("", code))
        paths = [absolute(module, path) for tree in trees for path in expand(tree)]
        modules[module] = [path for path in paths if path]
    return modules


def home(modules, path):
    """The module that defines an item, past any that only export it again."""
    module = max((known for known in modules if path[: len(known)] == known), key=len)
    name = path[len(module) : len(module) + 1]
    exported = [other for other in modules[module] if other[-1:] == name and other != module + name]
    return home(modules, exported[0]) if exported and name != ("self",) else module


def find_circle(source):
    modules = read_modules(source)

    def counts(a, b):
        is_nested = a[: len(b)] == b or b[: len(a)] == a
        return not is_nested and not a[:1] == b[:1] == RECURSIVE_GRAMMAR

    imports = {a: {b for path in paths if counts(a, b := home(modules, path))} for a, paths in modules.items()}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return {"::".join(module) for module in error.args[1]}
    return None


@pytest.mark.parametrize("source", CRATES, ids=lambda source: source.parent.name)
def test_a_crate_has_no_import_circle(source):
    assert find_circle(source) is None


def test_a_circle_is_found_through_the_crate_root(tmp_path):
    (tmp_path / "lib.rs").write_text("mod a;\nmod b;\npub use a::A;\n")
    (tmp_path / "a.rs").write_text("use crate::b::{self, B};\n")
    (tmp_path / "b.rs").write_text("use crate::A;\n")
    assert find_circle(tmp_path) == {"a", "b"}
