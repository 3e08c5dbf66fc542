"""Corrupt the book's equations one slip at a time, and count the slips that the tests catch.

    python -m tests.derivations.corrupt [PAGE …]      # as in 17-ivon; by default, every page

The slips are each sign flipped, each number raised by 1, each term doubled, each inverse dropped,
each fraction turned over, each pair of arguments swapped, and each symbol replaced by the nearest
other one of its shape. Subscripts and O(…) are left alone. No file is changed.
"""

import inspect
import sys
from collections import Counter

import numpy as np

from blr_ref.equations import latex, names, spelling
from blr_ref.equations.algebra import DEFAULTS
from blr_ref.equations.evaluate import Scope
from blr_ref.equations.statements import Checker
from tests.derivations import book

_OPENING, _CLOSING = ("{", "(", "[", r"\langle"), ("}", ")", "]", r"\rangle")
_ACCENTS = (r"\hat", r"\bar", r"\tilde")
_NO_VALUE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
KINDS = ("sign", "factor", "inverse", "argument", "symbol")


def _end(tokens, start):
    """Just past the bracket that closes the one at `start`."""
    depth = 0
    for i in range(start, len(tokens)):
        if not (depth := depth + (tokens[i] in _OPENING) - (tokens[i] in _CLOSING)):
            return i + 1


def _places(tokens):
    """The index of each token outside subscripts and O(…)."""
    i = 0
    while i < len(tokens):
        if tokens[i] == "_" or tokens[i : i + 3] == ["+", "O", "("]:
            i = _end(tokens, i + 1 + (tokens[i] == "+"))
        else:
            yield i
            i += 1


def _arguments(tokens, start):
    """The two arguments in the bracket at `start`, if it has two. Bars are read as commas."""
    i, end, marks = start + 1, _end(tokens, start) - 1, []
    while i < end:
        marks += [i] * (tokens[i] == ",")
        i = _end(tokens, i) if tokens[i] in _OPENING else i + 1
    if len(marks) == 1:
        return tokens[start + 1 : marks[0]], tokens[marks[0] + 1 : end]


def _shape(value):
    """Values of one shape can stand for each other: for functions, those of the same variables."""
    if hasattr(value, "log_pdf"):
        return "distribution"
    return list(inspect.signature(value).parameters) if callable(value) else np.shape(value)


def _symbols(tokens, bound):
    """Yield the start, the end and the shape of each bound symbol, with its accent and scripts."""
    scope, end = Scope(DEFAULTS | bound, set(), None, [0]), 0
    for i in _places(tokens):
        if i < end or not tokens[i].lstrip("\\").isalpha():
            continue
        end = _end(tokens, i + 1) if tokens[i] in _ACCENTS else i + 1
        while tokens[end : end + 1] in (["_"], ["'"]):
            end = _end(tokens, end + 1) if tokens[end] == "_" else end + 1
        try:
            tree = latex.parse(tokens[i:end]).tree
            if names.spelled(tree) in bound:
                yield i, end, _shape(scope.value(tree))
        except _NO_VALUE:
            continue  # an operator, or a symbol that has a value only under an integral


def wrong_symbols(group, k, bound):
    """Replace each symbol of block k by one of its shape, so that the slip still has a value."""
    tokens = group[k]
    found = [(j, *each) for j, block in enumerate(group) for each in _symbols(block, bound)]
    for _, i, end, shape in (each for each in found if each[0] == k):
        others = [
            (abs(j - k), abs(a - i), group[j][a:b])
            for j, a, b, other in found
            if other == shape and group[j][a:b] != tokens[i:end]
        ]
        if others:
            yield "symbol", i, [*tokens[:i], *min(others)[2], *tokens[end:]]


def slips(tokens):
    """Yield the kind of each slip, its place, and the tokens with that slip."""
    for i in _places(tokens):
        token, ahead = tokens[i], tokens[i + 1 : i + 5]

        def swap(new, stop=i + 1, i=i):
            return [*tokens[:i], *new, *tokens[stop:]]

        if token in ("+", "-"):
            yield "sign", i, swap(["+" if token == "-" else "-"])
        if token[0].isdigit():
            yield "factor", i, swap([f"{float(token) + 1:g}"])
        if token in ("+", "-", *spelling.RELATIONS) and ahead[0] not in ("-", "0", r"\infty"):
            yield "factor", i, swap([token, "2", r"\cdot"])
        if [token, *ahead] == ["^", "{", "-", "1", "}"]:
            yield "inverse", i, swap([], i + 5)
        if token == r"\frac" and ahead[1] not in (r"\partial", r"\d"):
            middle = _end(tokens, i + 1)
            end = _end(tokens, middle)
            yield "inverse", i, swap([token, *tokens[middle:end], *tokens[i + 1 : middle]], end)
        if (
            token == "("
            and tokens[i - 1] not in (r"\max", r"\min")
            and (two := _arguments(tokens, i))
        ):
            first, second = two
            if first != second:
                yield "argument", i, swap(["(", *second, ",", *first, ")"], _end(tokens, i))


def blind_updates(trees, symbols):
    """The symbols that are updated, though the binding has no new value to compare with."""
    updated = {names.spelled(tree[1]) for tree in trees if tree[2] == r"\leftarrow"}
    return updated - {*symbols.get("after", ()), *(x for x in symbols if x.endswith("_next"))}


def outcome(page, label, group):
    # A slip must still be LaTeX that we can read.
    trees = [latex.parse(part).tree for tokens in group for part in latex.split(tokens)]
    try:
        for symbols, memory in book.cases(page, label):
            assert not blind_updates(trees, symbols)
            checker = Checker(symbols, memory)
            for tree in trees:
                checker.check(tree)
    except AssertionError:
        return "false"
    except _NO_VALUE:
        return "meaningless"
    return "missed"


def corrupt(page):
    """Yield the kind, the outcome and a description of each slip on a page."""
    for label, blocks in book.groups(page).items():
        group = [spelling.tokens(block.latex) for block in blocks]
        assert outcome(page, label, group) == "missed", f"{page.stem} fails as it is, at {label}"
        for k, tokens in enumerate(group):
            for kind, i, wrong in [
                *slips(tokens),
                *wrong_symbols(group, k, book.cases(page, label)[0][0]),
            ]:
                result = outcome(page, label, [*group[:k], wrong, *group[k + 1 :]])
                near = " ".join(wrong[max(i - 5, 0) : i + 9])
                yield kind, result, f"{page.name}:{blocks[k].line}: {kind} in … {near} …"


def main(stems):
    counts = Counter()
    for page in book.PAGES:
        for kind, result, place in corrupt(page) if page.stem in stems or not stems else ():
            counts.update([(kind, result), ("all", result)])
            if result == "missed":
                print("missed", place, flush=True)
    if not counts:
        sys.exit(f"no page among {stems} has a checked equation. Name one as in 17-ivon.")
    for kind in (*KINDS, "all"):
        false, meaningless, missed = (counts[kind, r] for r in ("false", "meaningless", "missed"))
        share = (false + meaningless) / max(total := false + meaningless + missed, 1)
        print(f"{kind}: {share:.1%} of {total} caught ({meaningless} no longer had a value)")
    return int(share < 0.95)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
