"""Every displayed equation of the book is read from its page and evaluated. See README.md."""

import pytest

from blr_ref import check_equations
from blr_ref.equations.check import outcomes, report
from tests.derivations import book

GROUPS = [(page, label) for page in book.PAGES for label in book.groups(page)]


@pytest.mark.parametrize("page, label", GROUPS, ids=[f"{p.stem}-{label}" for p, label in GROUPS])
def test_the_printed_equations_hold(page, label):
    for symbols, _ in book.cases(page, label):
        assert report(outcomes(book.groups(page)[label], symbols)).n_checked


@pytest.mark.parametrize("page", book.PAGES, ids=lambda page: page.stem)
def test_each_block_is_checked_or_says_why_not(page):
    assert [block.line for block in book.blocks(page) if not block.label] == []


ERRATA = book.FOLDER / "errata.md"
MISPRINTS = [block for block in book.blocks(ERRATA) if block.mark == "not evaluated"]


@pytest.mark.parametrize("block", MISPRINTS, ids=lambda block: block.label.split()[-1])
def test_each_quoted_misprint_is_found_false(block):
    for symbols, _ in book.cases(ERRATA, block.label.split()[-1]):
        with pytest.raises(AssertionError, match="1 false"):
            check_equations(f"$${block.latex}$$", symbols)


def test_under_a_tenth_of_the_blocks_are_not_evaluated():
    marks = [block.mark for page in book.PAGES for block in book.blocks(page)]
    assert marks.count("not evaluated") < len(marks) / 10
