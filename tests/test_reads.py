"""A refresh reads nothing twice, and the rows that a rewritten file merely carried over cancel in any order."""

import pytest

from harness.rows import bag, difference

ROWS = 100_000
FACTS = f"SELECT range, range % 7, range % 11, 'note ' || range % 13 FROM range({ROWS})"


@pytest.fixture
def facts(project):
    project.warehouse.create("facts", "id BIGINT, a BIGINT, b BIGINT, note VARCHAR")
    project.warehouse.insert("facts", FACTS)
    return project


def build(project, **models):
    for name, query in models.items():
        project.model(name, query)
    project.output("refresh")
    return models


def refresh(project, models, *flags):
    """Checks the models. Returns the scans of all their stages."""
    reports = project.refresh("--strategy", "incremental", *flags)
    for name, query in models.items():
        assert reports[name]["strategy"] == "incremental", reports[name]
        assert difference(bag(project.warehouse.read(name)), bag(project.warehouse.query(query))) is None, name
    stages = [stage for name in models for stage in project.explain(name)["stages"]]
    return [scan for stage in stages for scan in stage["last_refresh"]["scans"]]


def rows_of_the_change(scans):
    return sum(scan["rows_scanned"] for scan in scans if scan["of"] == "the change of facts")


def test_models_that_read_different_columns_share_a_change(facts):
    models = build(
        facts,
        by_a="SELECT a, count(*) AS n FROM facts GROUP BY a",
        by_b="SELECT B, max(ID) AS last FROM facts GROUP BY B",
        notes="SELECT DISTINCT note FROM facts",
    )
    facts.warehouse.update("facts", "a = 99, note = 'new' WHERE id % 5000 = 0")
    assert rows_of_the_change(refresh(facts, models)) == 2 * ROWS


def test_a_model_reads_the_columns_that_its_text_does_not_name(facts):
    models = build(facts, by_a="SELECT a, count(*) AS n FROM facts GROUP BY a", whole="SELECT * FROM facts")
    facts.warehouse.update("facts", "b = 99 WHERE id % 5000 = 0")
    assert rows_of_the_change(refresh(facts, models)) >= 2 * ROWS


def test_the_stages_of_a_model_share_a_change(facts):
    models = build(facts, m="SELECT id FROM facts WHERE a = 1 AND id > (SELECT max(b) * 5000 FROM facts)")
    facts.warehouse.update("facts", "a = 1, b = 11 WHERE id % 5000 = 0")
    assert rows_of_the_change(refresh(facts, models)) == 2 * ROWS


def test_groups_that_were_looked_up_are_not_looked_up_again_to_be_deleted(facts):
    models = build(facts, m="SELECT id % 5000 AS k, count(*) AS n FROM facts GROUP BY 1")
    facts.warehouse.insert("facts", "(17, 0, 0, ''), (4017, 0, 0, '')")
    read = {scan["of"] for scan in refresh(facts, models)}
    assert "stage 1" in read and "the rows to delete" not in read


@pytest.mark.parametrize("flags", [(), ("--threads", "1"), ("--memory-limit", "16MB")], ids=" ".join)
@pytest.mark.parametrize("order", ["id", "id DESC", "id // 700 % 5, id", "hash(id)"])
def test_rows_that_are_carried_over_cancel(order, flags, facts):
    models = build(facts, repeating="SELECT a, b, note FROM facts", unique="SELECT id, note FROM facts")
    kept = "SELECT * REPLACE (if(id % 977 = 0, 'new', note) AS note) FROM facts WHERE id % 1013 > 0"
    again = "FROM facts WHERE id BETWEEN 20000 AND 20300"
    facts.warehouse.insert("facts", f"FROM ({kept} UNION ALL {again}) ORDER BY {order}", overwrite=True)
    assert rows_of_the_change(refresh(facts, models, *flags)) >= 2 * ROWS
