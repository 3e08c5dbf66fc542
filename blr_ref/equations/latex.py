"""From a display's tokens to its statements, each a tree of tuples."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .limits import limit
from .spelling import BREAK, CLOSING, OPENING, RELATIONS

Tree = tuple[Any, ...]  # Its kind, then its parts: ("frac", ("number", "1"), ("name", "x"))

_GRAMMAR = r"""
    ?chain: sum | sum (RELATION sum)+ -> relation
    ?sum: term | SIGN? term (SIGN term)+ -> signed | SIGN term -> signed
    ?term: product | term "/" product -> slash | term "\\at" "_" group -> at
    ?product: factor | factor factor+
    ?factor: atom | factor "_" group -> sub | factor "^" group -> sup | factor "'" -> prime
        | factor "!" -> factorial
    ?atom: NUMBER -> number | NAME -> name | group
        | "(" items ")" -> brackets | "[" items "]" -> brackets
        | "\\frac" group group -> frac | "\\sqrt" group -> sqrt | ACCENT group -> accent
        | "\\underbrace" group "_" group -> underbrace
        | "\\langle" items "\\rangle" -> inner
        | "\\lVert" sum "\\rVert" -> norm | "\\lvert" sum "\\rvert" -> abs
        | "\\begin{pmatrix}" row ("\\\\" row)* "\\end{pmatrix}" -> matrix
        | "\\begin{cases}" row ("\\\\" row)* "\\end{cases}" -> cases
    ?group: "{" chain "}" | "{" chain ("," chain)+ "}" -> items
    items: chain ("," chain)*
    row: chain ("&" chain)*

    SIGN: "+" | "-"
    ACCENT.2: /\\(hat|bar|tilde)\b/
    RELATION.2: /[=<>]|\\(le|ge|approx|propto|leftarrow|in|notin|neq|sim)\b/
    NUMBER: /[0-9]*\.?[0-9]+/
    NAME: /(?!\\begin|\\end|\\[lr][vV]ert|\\rangle)\\?[A-Za-z]+|\*/
    %ignore " "
"""
_UNREAD = {"\\" + name for name in "lim limsup liminf dots succeq preceq succ prec".split()}


class Statement(NamedTuple):
    tree: Tree
    lines: tuple[int, ...]  # of each relation's sign, counted from the display's first line


def split(tokens: list[str]) -> Iterator[list[str]]:
    """The tokens of each statement. A comma between two relations separates them too."""
    return (part for _, part in separated(tokens))


def separated(tokens: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The separators before each statement, and its tokens."""
    before: list[str] = []
    part: list[str] = []
    depth = 0
    for i, token in enumerate([*tokens, BREAK]):
        depth += (token in OPENING) - (token in CLOSING)
        ends = token == "," and not depth and set(part) & {*RELATIONS, r"\in", r"\neq"}
        if ends and re.match(r"\\dots ,|\S+ ,( \d+ ,)* \\dots", " ".join(tokens[i - 1 : i + 8])):
            ends = False  # 1, 2, …, T
        if token == BREAK or ends:
            if part:
                yield before, part
                before = []
            before, part, depth = [*before, token], [], 0
        else:
            part.append(token)


def parse(tokens: list[str]) -> Statement:
    """Read one statement, or raise ValueError."""
    from lark import UnexpectedInput

    depth, lines, text = 0, [], " ".join(tokens)
    for token in tokens:
        depth += (token in OPENING) - (token in CLOSING)
        if token in RELATIONS and not depth:
            lines.append(getattr(token, "line", 0))
    if unread := _UNREAD.intersection(tokens):
        raise ValueError(f"{min(unread)} is not read: restate the claim without it")
    if depth:
        raise ValueError("its brackets do not pair up")
    if re.search(r"\d (\{ )?\\?[eE] ([-+{}] )*\d", text):
        raise ValueError(
            r"a number such as 2e-3 is ambiguous: write 2 \cdot 10^{-3}, or 2 \cdot e - 3"
        )
    try:
        return Statement(_tuples(_parser().parse(text)), tuple(lines))
    except UnexpectedInput as error:
        start = max((error.pos_in_stream or 0) - 20, 0)
        raise ValueError(f"cannot read the LaTeX near `{text[start : start + 50]}`") from None


@functools.cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="chain", parser="lalr")


def _tuples(node: Any, depth: int = 0) -> Any:
    if isinstance(node, str):
        return str(node) if getattr(node, "type", "") == "RELATION" else node.lstrip("\\")
    limit("levels of nesting", depth / 4)  # A bracket takes up to four levels of the tree.
    return _as_meant((str(node.data), *(_tuples(child, depth + 1) for child in node.children)))


def _as_meant(tree: Tree) -> Tree:
    """Mend what the grammar reads too literally."""
    match tree:
        case ("sup", base, ("brackets", ("items", index))) if _is_index(index):  # x⁽ᵗ⁾
            return "sub", base, index
        case ("slash", top, bottom):
            has_dot = {("name", "cdot"), ("name", "circ")} & {*bottom}
            if bottom[0] == "product" and (has_dot or bottom[1][0] == "number"):
                raise ValueError(r"a/2c or a/b \cdot c is ambiguous: use \frac or brackets")
            return "frac", top, bottom
        case ("abs", ("abs", x)):  # ||x||
            return "norm", x
        case ("sub", ("sup", base, power), index) if power[1] not in ("*", "star", "ast"):
            return "sup", ("sub", base, index), power
        case ("signed", ("product", ("name", "arg") as arg, which, *first), *rest):
            whole = "signed", first[0] if len(first) == 1 else ("product", *first), *rest
            return ("product", arg, which, ("brackets", ("items", whole))) if first else tree
    return tree


def _is_index(tree: Tree) -> bool:
    return tree[0] in ("name", "number") or tree[:2] == ("signed", ("name", "t"))
