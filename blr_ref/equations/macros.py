"""Cut LaTeX into tokens, and expand the document's own commands by substitution."""

import re
from typing import NamedTuple

from .limits import limit

DEFINITION = (
    r"\\(?:(?:re)?newcommand|providecommand|def|DeclareMathOperator|DeclarePairedDelimiter)\b"
)
_HEAD = re.compile(
    r"\\(\w+)\*?\s*\{?\s*(\\[A-Za-z]+|\\.)\s*\}?\s*(?:\[(\d)\]|(?:#(\d))+)?\s*(?:\[([^\]]{0,99})\])?\s*"
)
TOKEN = re.compile(r"\\(?:begin|end)\s*\{[a-zA-Z*]*\}|\\[A-Za-z]+|\\.|#\d|\S|\n", re.DOTALL)


class Macro(NamedTuple):
    body: str
    n_arguments: int = 0
    default: str | None = None  # of an optional first argument


Macros = dict[str, Macro]

# Commands that are read as others are. A document's own definition comes first.
_BUILT_IN = {
    name: Macro(body, n)
    for names, n, body in [
        ("label tag hspace vspace phantom hphantom vphantom color", 1, ""),
        ("intertext shortintertext", 1, r"\\"),
        ("boxed ensuremath smash mathop mathrel mathbin mathclap substack lefteqn", 1, "#1"),
        ("textcolor overset stackrel", 2, "#2"),
        ("underset", 2, "#2_{#1}"),
        ("norm", 1, r"\lVert#1\rVert"),
        ("abs", 1, r"\lvert#1\rvert"),
        ("binom tbinom dbinom", 2, r"\frac{(#1)!}{(#2)!(#1-(#2))!}"),
        ("argmin", 0, r"\arg\min"),
        ("argmax", 0, r"\arg\max"),
    ]
    for name in (f"\\{word}" for word in names.split())
} | {r"\begin{alignat}": Macro("", 1), r"\begin{alignedat}": Macro("", 1)}
_BUILT_IN[r"\begin{array}"] = Macro(r"\begin{matrix}", 1)


def define(text: str, start: int, macros: Macros) -> int:
    """Add the definition at `start` to `macros`, and return where it ends."""
    if not (head := _HEAD.match(text, start)):
        return start + 2
    kind, name, n, last, default = head.groups()
    body, end = _group(text, head.end())
    if kind == "DeclarePairedDelimiter":
        closing, end = _group(text, end)
        macros[name] = Macro(f"{body} #2 {closing}", 2, "")
    elif kind == "DeclareMathOperator":
        macros[name] = Macro(rf"\operatorname{{{body}}}")
    elif kind != "providecommand" or name not in macros:
        macros[name] = Macro(body, int(n or last or 0), default)
    limit("macros", len(macros))
    return end


def _group(text: str, start: int) -> tuple[str, int]:
    depth = 0
    for token in TOKEN.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth <= 0 and token[0] != "\n":
            body = re.sub(r"(?<!\\)%.*", "", text[start : token.end()]).strip()
            return body[1:-1] if body.startswith("{") else body, token.end()
    raise ValueError("a brace of this definition is never closed")


def argument(stack: list[str], opening: str = "{", closing: str = "}") -> list[str]:
    """Pop one token, or the contents of one group, from tokens that are stored last first."""
    taken, depth = [], 0
    while stack:
        taken.append(token := stack.pop())
        depth += (token == opening) - (token == closing)
        if depth <= 0 and token != "\n":
            if token != closing:
                return taken
            if depth == 0:
                taken.remove(opening)
                return taken[:-1]
            break
    raise ValueError("a command lacks its argument, or a brace is never closed")


def expand(latex: str, macros: Macros) -> list[str]:
    """The tokens of a display, with every macro replaced by its body."""
    stack, result = TOKEN.findall(latex)[::-1], []
    size = len(stack)
    while stack:
        limit("tokens in a display, with its macros expanded", size)
        token = stack.pop()
        if (macro := macros.get(token) or _BUILT_IN.get(token)) is None:
            result.append(token)
            continue
        if stack[-1:] == ["*"] and (macro.n_arguments or "arg" in token):
            stack.pop()
        given = []
        if macro.default is not None:
            is_given = stack[-1:] == ["["]
            given.append(argument(stack, "[", "]") if is_given else TOKEN.findall(macro.default))
        given += [argument(stack) for _ in range(macro.n_arguments - len(given))]
        values = {f"#{n}": value for n, value in enumerate(given, 1)}
        for part in TOKEN.findall(macro.body.replace("\n", " "))[::-1]:
            stack += (new := values.get(part, [part]))[::-1]
            limit("tokens in a display, with its macros expanded", size := size + len(new))
    return result
