"""A seed gets the types and values that dbt's own reader gives it."""

import csv
import random

import pytest
from dbt.adapters.atoll.cursor import text_of
from dbt.adapters.atoll.seeds import Seed
from dbt_common.clients.agate_helper import from_csv

from harness.service import Service

CELLS = [
    ["1", "-2", "007", " 3 ", "1,000", "$5", "1e3", "99999999999999999999"],
    ["1.5", "0.10", "NaN", "5%"],
    ["2024-02-29", "2023-02-29", "2024-1-5", "0001-01-01"],
    ["2024-02-29 12:00:00", "2024-02-29 24:00:00", "2024-02-29 1:02:03"],
    ["2024-02-29T12:00:00", "2024-02-29T12:00:00.25Z", "2024-02-29T12:00:00+02:00", "2024-02-29T25:00:00"],
    ["true", "FALSE"],
    ["text", "two\nlines", 'a "quote"', "é"],
]


def test_random_columns_are_read_as_dbt_reads_them(tmp_path):
    chance, path = random.Random(1), tmp_path / "seed.csv"
    pools = [sum(chance.choices(CELLS, k=chance.choice([1, 1, 2])), ["", "null"]) for _ in range(600)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([range(600), *([chance.choice(pool) for pool in pools] for _ in range(3))])
    for own, theirs in zip(Seed.read(path, ",", {}, False).columns, from_csv(path, {}).columns, strict=True):
        assert type(own.kind) is type(theirs.data_type), own
        assert own.cells == [None if value is None else text_of(value) for value in theirs.values()]


@pytest.mark.parametrize("way", ["path", "url"])
def test_a_seed_of_several_parts_arrives_whole(dbt, way):
    text = 'it\'s \\ "é" ${x} %s\n\U0001f600'
    lines = [f'{n};"{text.replace(chr(34), 2 * chr(34))}";{"" if n else "2024-01-31"}' for n in range(2500)]
    dbt.write("seeds/s.csv", "\ufeffn;text;day\r\n" + "\r\n".join(lines))
    dbt.configure(seeds={"+delimiter": ";", "+column_types": {"n": "int"}})
    with Service(dbt.atoll.root) as service:
        dbt.profile(**{way: service.url if way == "url" else "warehouse"})
        assert dbt.run("seed").message("s") == "INSERT 2500"
    summary = "select sum(n), any_value(typeof(n)), collect_set(text), collect_list(day) from main.s"
    assert dbt.sql(summary) == [[2500 * 2499 // 2, "int", [text], ["2024-01-31"]]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        # dbt itself reads a seed of up to 1 MB, to hash it.
        (b"a\n" + b"\xe9\n" * 600_000, "is not UTF-8"),
        (b"a\n1\n2,3\n", "Row 2 of s.csv has 2 values"),
        (b"", "a line of column names"),
    ],
    ids=["latin", "long row", "empty"],
)
def test_a_file_that_will_not_do_says_why(dbt, content, words):
    dbt.write("seeds/s.csv", "")
    (dbt.root / "seeds/s.csv").write_bytes(content)
    assert words in dbt.attempt("seed").log
