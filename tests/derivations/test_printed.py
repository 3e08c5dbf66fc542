"""Every displayed equation of the book is read from its page and evaluated. See README.md."""

import pytest

from tests.derivations.reader import book, latex

GROUPS = [(page, label) for page in book.PAGES for label in book.groups(page)]


@pytest.mark.parametrize("page, label", GROUPS, ids=[f"{p.stem}-{label}" for p, label in GROUPS])
def test_the_printed_equations_hold(page, label):
    statements = book.statements(latex.tokens(block.latex) for block in book.groups(page)[label])
    for symbols, _ in book.cases(page, label):
        book.check(statements, symbols)


@pytest.mark.parametrize("page", book.PAGES, ids=lambda page: page.stem)
def test_each_block_is_checked_or_says_why_not(page):
    assert [block.line for block in book.blocks(page) if not block.label] == []


def test_under_a_tenth_of_the_blocks_are_not_evaluated():
    marks = [block.mark for page in book.PAGES for block in book.blocks(page)]
    assert marks.count("not evaluated") < len(marks) / 10
