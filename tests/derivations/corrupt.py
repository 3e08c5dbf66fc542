"""Corrupt the book's equations one slip at a time, and count the slips that the tests catch.

    python -m tests.derivations.corrupt [PAGE …]      # as in 17-ivon; by default, every page

The slips are each sign flipped, each number raised by 1, each term doubled, each inverse dropped
and each fraction turned over. Subscripts and O(…) are left alone. No file is changed.
"""

import sys
from collections import Counter

from blr_ref.equations import latex, spelling
from blr_ref.equations.statements import Checker
from tests.derivations import book

_OPENING, _CLOSING = ("{", "(", "["), ("}", ")", "]")


def _end(tokens, start):
    """Just past the bracket that closes the one at `start`."""
    depth = 0
    for i in range(start, len(tokens)):
        if not (depth := depth + (tokens[i] in _OPENING) - (tokens[i] in _CLOSING)):
            return i + 1


def slips(tokens):
    """Yield the kind of each slip, its place, and the tokens with that slip."""
    i = 0
    while i < len(tokens):
        token, ahead = tokens[i], tokens[i + 1 : i + 5]
        if token == "_" or [token, *ahead[:2]] == ["+", "O", "("]:
            i = _end(tokens, i + 1 + (token == "+"))
            continue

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
        i += 1


def outcome(page, label, group):
    # A slip must still be LaTeX that we can read.
    trees = [latex.parse(part).tree for tokens in group for part in latex.split(tokens)]
    try:
        for symbols, memory in book.cases(page, label):
            checker = Checker(symbols, memory)
            for tree in trees:
                checker.check(tree)
    except AssertionError:
        return "false"
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return "meaningless"
    return "missed"


def corrupt(page):
    """Yield the kind, the outcome and a description of each slip on a page."""
    for label, blocks in book.groups(page).items():
        group = [spelling.tokens(block.latex) for block in blocks]
        assert outcome(page, label, group) == "missed", f"{page.stem} fails as it is, at {label}"
        for k, tokens in enumerate(group):
            for kind, i, wrong in slips(tokens):
                result = outcome(page, label, [*group[:k], wrong, *group[k + 1 :]])
                near = " ".join(wrong[max(i - 5, 0) : i + 9])
                yield kind, result, f"{page.name}:{blocks[k].line}: {kind} in … {near} …"


def main(names):
    counts = Counter()
    for page in book.PAGES:
        for kind, result, place in corrupt(page) if page.stem in names or not names else ():
            counts.update([(kind, result), ("all", result)])
            if result == "missed":
                print("missed", place, flush=True)
    if not counts:
        sys.exit(f"no page among {names} has a checked equation. Name one as in 17-ivon.")
    for kind in ("sign", "factor", "inverse", "all"):
        false, meaningless, missed = (counts[kind, r] for r in ("false", "meaningless", "missed"))
        share = (false + meaningless) / max(total := false + meaningless + missed, 1)
        print(f"{kind}: {share:.1%} of {total} caught ({meaningless} no longer had a value)")
    return int(share < 0.95)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
