"""Every displayed equation of the book is read from its page and evaluated. See README.md."""

import pytest

from blr_ref import check_equations
from blr_ref.equations import latex, spelling
from blr_ref.equations.check import outcomes, report
from tests.derivations import book, corrupt

GROUPS = [(page, label) for page in book.PAGES for label in book.groups(page)]


@pytest.mark.parametrize("page, label", GROUPS, ids=[f"{p.stem}-{label}" for p, label in GROUPS])
def test_the_printed_equations_hold(page, label):
    blocks = book.groups(page)[label]
    parts = [part for block in blocks for part in latex.split(spelling.tokens(block.latex))]
    for symbols, _ in book.cases(page, label):
        assert report(outcomes(blocks, symbols)).n_checked
        assert not corrupt.blind_updates([latex.parse(part).tree for part in parts], symbols)


@pytest.mark.parametrize("wrong", [r"p \| q", r"q \| q"])
def test_the_bayes_objective_holds_only_with_its_own_kl(wrong):
    ((symbols, _),) = book.cases(book.FOLDER / "04-mirror-descent.md", "objective")
    identity = r"$$ L(q) = \mathrm{KL}(%s) - \log Z $$"
    assert check_equations(identity % r"q \| p", symbols).n_checked == 1
    with pytest.raises(AssertionError, match="1 false"):
        check_equations(identity % wrong, symbols)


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
