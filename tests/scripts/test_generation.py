import pytest

from bregsym.pipeline.guarantee import resolve_kernel
from bregsym.pipeline.modules import install, shipped_source
from bregsym.pipeline.selftest import check_module
from scripts.generation import GENERATED, refresh, statements


def test_generated_files_are_not_stale():
    assert refresh(write=False) == [], "run scripts/regenerate"


@pytest.mark.parametrize("name", statements())
def test_a_shipped_module_is_found_and_passes_the_test_of_a_new_one(name):
    problem = resolve_kernel(statements()[name])
    module = install(shipped_source(problem))
    assert problem.to_dict() == module.PROBLEM
    check_module(module, problem)


def test_a_shipped_module_is_short():
    files = (GENERATED / "modules").glob("*.py")
    lengths = {file.stem: file.read_text(encoding="utf-8").count("\n") for file in files}
    assert lengths["completion"] <= 150
    assert max(lengths.values()) <= 250
