from operator import attrgetter

import pytest

import blr_ref
from tests.table.make import BLOCK, ROOT, ROWS, deviation, long_form, short_form
from tests.tracing import reaches

STALE = "the table is stale: run python -m tests.table.make"


def block(name):
    return BLOCK.search((ROOT / name).read_text("utf-8")).group()


def printed():
    lines = block("docs/algorithms.md").splitlines()[2:]
    return {line.split("](")[0][3:]: float(line.split("|")[-2]) for line in lines}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.algorithm)
def test_each_algorithm_equals_its_oracle_as_closely_as_the_table_says(row):
    assert deviation(row) <= row.tolerance
    # Rounding errors differ between machines, so compare orders of magnitude, above a floor.
    ratio = max(deviation(row), 1e-12) / max(printed()[row.algorithm], 1e-12)
    assert 0.1 < ratio < 10, STALE


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.algorithm)
def test_each_row_measures_the_function_that_it_names(row):
    assert reaches(row.deviation, attrgetter(row.function)(blr_ref))


def test_both_tables_list_todays_rows():
    numbers = printed()
    assert block("README.md") == short_form(), STALE
    assert block("docs/algorithms.md") == long_form(lambda row: numbers[row.algorithm]), STALE
