"""Tell a display's claims from its side conditions, such as `for x > 0` or `t = 1, …, T`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import latex
from .latex import Tree
from .names import spelled
from .spelling import IF, IFF, IN_SET, ROW, THEN

ORDERS = {"<", ">", r"\le", r"\ge", r"\neq"}


class Clause(NamedTuple):
    tokens: list[str]
    is_premise: bool  # whether the text says so
    condition: Tree | None  # the inequalities that it may impose on draws


def clauses(tokens: list[str]) -> Iterator[Clause]:
    """A premise follows `if` or `for`, or precedes ⟹. A trailing x > 0 may be one as well."""
    parts, is_premise = list(latex.separated(tokens)), False
    for i, (before, part) in enumerate(parts):
        after = parts[i + 1][0] if parts[i + 1 :] else []
        is_premise = _has(before, IF) or (is_premise and before == [","])
        if _has(before + after, IFF):  # Restricted draws would test only one direction.
            yield Clause(part, True, None)
            continue
        is_marked = is_premise or _has(after, THEN)
        trails = i > 0 and not _has(before, ROW) and not _has(before, THEN)
        tree, is_range = _condition(part) if is_marked or trails else (None, False)
        is_bare = tree and all(spelled(x) or _is_constant(x) for x in tree[1::2])
        is_marked |= is_range
        yield Clause(part, is_marked, tree if is_marked or is_bare else None)


def _has(tokens: list[str], mark: str) -> bool:
    return any(token is mark for token in tokens)


def _is_constant(tree: Tree) -> bool:
    return "'name'" not in repr(tree)


def _condition(part: list[str]) -> tuple[Tree | None, bool]:
    """The part as a chain of inequalities if it is one, and whether it gives a symbol's range."""
    text = re.sub(r"^\( ([^()]*|.*\\in.*) \)$", r"\1", " ".join(part))
    is_range = bool(re.search(r"\\in |, \\dots", text))
    if counted := re.fullmatch(r"(.+?) (?:=|\\in \[) (\d+) ,.* ?\\dots.*", text):
        text = rf"{counted[1]} \ge {counted[2]}"
    elif _has(part, IN_SET):
        return None, True
    elif ends := re.fullmatch(r"(.+) \\in ([\[(]) ([^,]+) , ([^,]+) ([\])])", text):
        low, high = ("<" if end in "()" else r"\le" for end in ends.group(2, 5))
        text = f"{ends[3]} {low} {ends[1]} {high} {ends[4]}"
    text = re.sub(r"\\in \\R$", r"< \\infty", text)
    try:
        tree = latex.parse(text.split()).tree
    except ValueError:
        return None, is_range
    if tree[0] != "relation" or not {*tree[2::2]} <= ORDERS:
        return None, is_range
    return ("counted", *tree[1:]) if counted else tree, is_range
