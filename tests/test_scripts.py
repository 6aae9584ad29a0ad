import pytest

from harness.cases import cases_in
from harness.script import run_script


@pytest.mark.parametrize("case", cases_in("scripts"), ids=str)
def test_script(case, project):
    run_script(case, project)
