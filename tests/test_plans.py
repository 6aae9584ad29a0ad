"""What commands print for the queries of fixtures/plans. `--update-plans` accepts the present output."""

import pytest

from harness.cases import cases_in, replace_expected
from harness.project import Project

TABLES = {
    "shop.inventory": "id INT, product_name STRING",
    "shop.prices": "id INT, product_price INT",
    "customers": "id INT, name STRING, region STRING",
    "orders": "id INT, customer INT, amount DECIMAL(9,2), placed DATE, tags STRING[]",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("plans"))
    for table, columns in TABLES.items():
        project.warehouse.create(table, columns)
    return project


@pytest.mark.parametrize("case", cases_in("plans"), ids=str)
def test_plan(case, shop, request):
    (step,) = case.steps
    shop.model("example", step.text)
    subject = "example" if step.verb == "explain" else "-"
    printed = shop.output(step.verb, subject, *step.arguments, stdin=step.text).strip()
    if request.config.getoption("update_plans"):
        replace_expected(case, printed)
    else:
        assert printed == "\n".join(case.expected).strip()
