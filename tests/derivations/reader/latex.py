"""From a displayed block of LaTeX to a tree of tuples. README.md lists the notation."""

import functools
import re

from lark import Lark, Transformer

_TOKEN = re.compile(
    r"\\(?:begin|end|text)\{[^{}]*\}|\\math(?:rm|bb|cal|bf)\s*(?:\{[^{}]*\}|\w)|\\[A-Za-z]+|\\.|\S"
)
_SPACING = re.compile(
    r"\\([,;:! ]|[bB]igg?[lr]?|left|right|textstyle|displaystyle|limits|(begin|end)\{aligned\})|~"
)
_SYNONYMS = {
    r"\tfrac": r"\frac", r"\dfrac": r"\frac", r"\leq": r"\le", r"\geq": r"\ge",
    r"\|": ",", r"\mid": ",", r"\Vert": ",", ";": ",", r"\times": r"\cdot", r"\{": "[", r"\}": "]",
    r"\quad": r"\qquad", r"\Longrightarrow": r"\qquad", r"\to": r"\approx", ":": "",
    r"\ne": r"\neq",
}  # fmt: skip
_ARGUMENTS = {"^": 1, "_": 1, r"\frac": 2, r"\sqrt": 1, r"\underbrace": 1}
_ARGUMENTS |= dict.fromkeys([r"\hat", r"\bar", r"\tilde"], 1)
RELATIONS = "=", "<", ">", r"\le", r"\ge", r"\approx", r"\propto", r"\leftarrow", r"\in", r"\notin"

_GRAMMAR = r"""
    block: _BREAK* chain (_BREAK+ chain)* _BREAK*
    ?chain: sum | sum (RELATION sum)+ -> relation
    ?sum: term | SIGN? term (SIGN term)+ -> signed | SIGN term -> signed
    ?term: product | term "/" product -> frac
    ?product: factor | factor factor+
    ?factor: atom | factor "_" group -> sub | factor "^" group -> sup | factor "'" -> prime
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

    _BREAK: "\\qquad"
    SIGN: "+" | "-"
    ACCENT.2: /\\(hat|bar|tilde)\b/
    RELATION.2: /[=<>]|\\(le|ge|approx|propto|leftarrow|in|notin|neq)\b/
    NUMBER: /\d+(\.\d+)?/
    NAME: /(?!\\begin|\\end)\\?[A-Za-z]+|\*/
    %ignore " "
"""


def tokens(latex):
    """The block's tokens, with spacing and punctuation gone and every argument in braces."""
    result, depth = [], 0  # of matrices and cases, where & and \\ mean something
    for token in _TOKEN.findall(latex):
        if _SPACING.fullmatch(token) or (token == "&" and not depth):
            continue
        depth += token.startswith(r"\begin") - token.startswith(r"\end")
        if font := re.fullmatch(r"\\math(rm|bb|cal|bf)\s*\{?([^{}]+)\}?", token):
            token = "\\" + "cal" * (font[1] == "cal") + font[2].strip()
        if token.startswith(r"\text{") or (token == "\\\\" and not depth):
            token = "" if depth else r"\qquad"
        token = _SYNONYMS.get(token, token)
        while token in (*RELATIONS, "+") and result[-1:] == [r"\qquad"]:
            result.pop()  # This line continues the last.
        result += [token] if token else []
    ends = r"\qquad", "\\\\", "&", r"\end{cases}", r"\end{pmatrix}", None
    pairs = zip(result, [*result[1:], None], strict=True)
    return _braced([a for a, b in pairs if not (a in ",." and b in ends)])


def _braced(stream):
    stream, result = list(stream), []
    while stream:
        result += _one(stream)
    return result


def _one(stream, whole_number=True):
    """Take one token with its arguments, or one group."""
    taken = [stream.pop(0)]
    if taken[0] == "{":
        while stream[0] != "}":
            taken += _one(stream)
        return [*taken, stream.pop(0)]
    while whole_number and taken[0][0].isdigit() and stream and stream[0] in "0123456789.":
        taken[0] += stream.pop(0)
    for _ in range(_ARGUMENTS.get(taken[0], 0)):
        argument = _one(stream, whole_number=False)
        taken += argument if argument[0] == "{" else ["{", *argument, "}"]
    return taken


class _ToTuples(Transformer):
    def __default__(self, kind, children, meta):
        return (str(kind), *children)

    def __default_token__(self, token):
        return str(token).lstrip("\\") if token.type != "RELATION" else str(token)


@functools.cache
def _parser():
    return Lark(_GRAMMAR, start="block", parser="lalr")


def parse(block_tokens):
    """The block's statements."""
    return _ToTuples().transform(_parser().parse(" ".join(block_tokens)))[1:]
