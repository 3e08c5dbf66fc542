"""Reduce the many ways of typing a formula to the few tokens that the grammar knows."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile

from .algebra import OPERATORS
from .limits import limit
from .macros import Macros, argument, expand

RELATIONS = "=", "<", ">", r"\le", r"\ge", r"\approx", r"\propto", r"\leftarrow"
BREAK = r"\qquad"
OPENING = "{", "(", "[", r"\langle", r"\lvert", r"\lVert", r"\begin{pmatrix}", r"\begin{cases}"
CLOSING = "}", ")", "]", r"\rangle", r"\rvert", r"\rVert", r"\end{pmatrix}", r"\end{cases}"


class Mark(str):
    """A token that the grammar takes for a plainer one, and that `is` tells apart."""


IF, THEN, IFF, ROW = (Mark(BREAK) for _ in range(4))
IN_SET = Mark(r"\in")
_PREMISE = re.compile(r"\\\(?(for(?!example)|if|when|where|with|provided|given|assum|since|aslong)")
_IGNORED = re.compile(
    r"\\([,;:!>\s]|[bB]igg?[lrm]?|m?left|m?right|middle|(text|display|script)style|(no)?limits"
    r"|nonumber|notag|(thin|med|thick|en)space|qedhere|allowbreak|rm|it|sf"
    r"|(begin|end)\{(align(ed)?(at)?|split|gather(ed)?|multlined?|equation|eqnarray)\*?\})|[~\u200b]"
)
_SYNONYMS = {
    spelling: token
    for token, spellings in {
        r"\frac": r"\tfrac \dfrac \cfrac \nicefrac \sfrac", r"\le": r"\leq \leqslant ≤",
        r"\ge": r"\geq \geqslant ≥", "<": r"\lt", ">": r"\gt", r"\neq": r"\ne ≠", "-": "− –",
        "=": r"\coloneqq \coloneq \eqqcolon \triangleq \equiv \doteq", ",": r"; \mid \parallel",
        r"\approx": r"\to \simeq ≈", r"\leftarrow": r"\gets \longleftarrow ←", "/": r"\oslash \div",
        r"\cdot": r"\times \cdotp × · ⋅", r"\circ": r"\odot ⊙", r"\top": r"\intercal ⊤",
        "[": r"\{ \lbrace \lbrack", "]": r"\} \rbrace \rbrack", "(": r"\lparen", ")": r"\rparen",
        "|": r"\vert", r"\|": r"\Vert ‖", r"\hat": r"\widehat", r"\tilde": r"\widetilde",
        r"\bar": r"\overline", r"\log": r"\ln", r"\tr": r"\Tr \trace \Trace", r"\diag": r"\Diag",
        r"\sign": r"\sgn", r"\artanh": r"\arctanh \atanh", r"\relu": r"\ReLU", r"\Var": r"\var",
        r"\Cov": r"\cov", r"\nabla": "∇", r"\partial": "∂", r"\infty": "∞", r"\ell": "ℓ",
        r"\lambda": r"\lamda", r"\mathcal": r"\cal \mathscr", "": ":",
        BREAK: r"\quad", r"\dots": r"\ldots \cdots \dotsc \dotsb …",
        r"\begin{pmatrix}": r"\begin{bmatrix} \begin{matrix}", r"\begin{cases}": r"\begin{dcases}",
        r"\end{pmatrix}": r"\end{bmatrix} \end{matrix} \end{array}",
        r"\end{cases}": r"\end{dcases}",
    }.items()
    for spelling in spellings.split()
}  # fmt: skip
_SYNONYMS |= dict.fromkeys([r"\implies", r"\Rightarrow", r"\Longrightarrow"], THEN)
_SYNONYMS |= dict.fromkeys([r"\iff", r"\Leftrightarrow", r"\Longleftrightarrow"], IFF)
_BOLD = re.compile(r"\\(mathbf|bm|boldsymbol|pmb|vec|mathbfit|symbf|textbf|bf)")
_FONT = re.compile(r"\\(math(rm|bb|sf|it|tt|cal)|operatorname|text(rm|sf|it|up|normal)?|mbox)")
_WORDS = {*OPERATORS, "KL", "Var", "Cov", "const"}  # Other text is prose, unless it is applied.
_ARGUMENTS = {"^": 1, "_": 1, r"\frac": 2, r"\sqrt": 1, r"\underbrace": 1}
_ARGUMENTS |= dict.fromkeys([r"\hat", r"\bar", r"\tilde"], 1)
_UNFINISHED = {*OPENING, *RELATIONS, BREAK, *"+-/,^_&", "\\\\", r"\cdot", r"\circ"}


class Relation(str):
    """A relation's sign, which knows how many lines into its display it stands."""

    line = 0


def tokens(latex: str, macros: Macros | None = None) -> list[str]:
    r"""A display's tokens, with spacing and punctuation gone and every argument in braces.

    A bold S comes out as \bfS.
    """
    result: list[str] = []
    depth = line = 0  # The depth is of matrices and cases, where & and \\ mean something.
    stream = list(_plain(expand(latex, macros or {})[::-1]))
    for i, token in enumerate(stream):
        line += token == "\n"
        depth += token.startswith(r"\begin") - token.startswith(r"\end")
        if token in ("", "\n") or token == (BREAK if depth else "&"):
            continue
        token = ROW if token == "\\\\" and not depth else token
        if token in (*RELATIONS, "+", r"\cdot") or (token == "-" and not _starts_row(stream, i)):
            while result[-1:] == [BREAK]:
                result.pop()  # This line continues the last.
        if token == BREAK and result and result[-1] in (*RELATIONS, *"+-", r"\cdot"):
            continue
        if token in (BREAK, "\\\\", "&", r"\end{cases}", r"\end{pmatrix}"):
            while result and result[-1] in (",", ".", "\\\\"):
                result.pop()
        if token in RELATIONS:
            token = Relation(token)
            token.line = line
        result.append(token)
    while result and result[-1] in (",", ".", BREAK):
        result.pop()
    return _braced(_paired(result)[::-1])


def _starts_row(stream: list[str], i: int) -> bool:
    """Whether a minus sign begins a statement: it is not indented, and a relation follows."""
    rest = takewhile(lambda token: token not in ("\\\\", BREAK), stream[i:])
    return stream[i - 2 : i] != ["&", BREAK] and any(token in RELATIONS for token in rest)


def _plain(stack: list[str], depth: int = 0, is_script: bool = False) -> Iterator[str]:
    """Resolve fonts, text, spacing and synonyms."""
    limit("levels of nesting", depth)
    while stack:
        token = stack.pop()
        if len(token) == 1 and (name := unicodedata.name(token, "")).startswith("GREEK"):
            token = "\\" + (str.title if "CAPITAL" in name else str.lower)(name.split()[-1])
        token, ahead = _SYNONYMS.get(token, token), "".join(stack[:-12:-1])
        if re.fullmatch(r"\\(left|right)", token) and ahead[:1] in (".", "<", ">"):
            yield {".": "", "<": r"\langle", ">": r"\rangle"}[stack.pop()]
        elif token == r"\forall" or (
            token == r"\text" and re.match(r"\{for(all|any|every)\}", ahead)
        ):
            if token == r"\text":
                argument(stack)
            rest = list(takewhile(lambda t: t not in ("\\\\", "\n"), reversed(stack)))
            if re.search(r"[<>≤≥]|\\[lg][et]|\\neq|\\in[\[(]", "".join(rest).replace(r"\left", "")):
                yield IF
            else:  # Every value is tried anyway.
                del stack[len(stack) - len(rest) :]
        elif token == r"\in" and re.match(r"(\\left|\\bigl?)?\\(\{|lbrace)", ahead):
            yield IN_SET
        elif token == r"\underbrace":
            inner = ["{", *argument(stack), "}"]
            if re.match(r"_\{?\\(text|mbox)", "".join(stack[:-4:-1])):  # Words claim no value.
                stack.pop()
                if argument(stack)[1:] == []:
                    argument(stack)
            elif stack[-1:] == ["_"]:
                yield token
            stack += inner[::-1]
        elif token == "*" and not is_script:
            yield r"\cdot"
        elif token == r"\left" and ahead[:1] == "|":
            stack[-1] = r"\lvert"
        elif token == r"\right" and ahead[:1] == "|":
            stack[-1] = r"\rvert"
        elif token == "\\\\" and re.match(r"\[-?[\d.]+(pt|ex|em|mm|cm)\]", ahead):
            argument(stack, "[", "]")
            yield token
        elif token == r"\sqrt" and ahead[:1] == "[":
            root = argument(stack, "[", "]")
            stack += ["{", "(", *argument(stack), *")^{1/(", *root, *")}}"][::-1]
        elif token == "^" and (primes := re.match(r"\\prime|\{(\\prime)+\}", ahead)):
            argument(stack)
            yield from "'" * primes[0].count("prime")
        elif token == "{" and re.match(r"\\(rm|sf|it)", ahead):
            stack[-1:] = ["{", r"\mathrm"]
        elif token in ("^", "_"):
            script = argument(stack)
            if len(script) == 1 and ahead[:1] != "{" and _takes_argument(script[0]):
                script += ["{", *argument(stack), "}"]
            yield from [token, "{", *_plain(script[::-1], depth + 1, True), "}"]
        elif token == "{" and re.match(r"[-+=]?\}", ahead):
            stack.append(token)
            stack += argument(stack)
        elif _BOLD.fullmatch(token):
            inner = [_bold(t) for t in _plain(argument(stack)[::-1], depth + 1)]
            yield from [r"\ones"] if inner == ["1"] else ["{", *inner, "}"]
        elif _FONT.fullmatch(token):
            if ahead[:1] == "*":
                stack.pop()
            inner = [t for t in argument(stack) if not _IGNORED.fullmatch(t)]
            word = "\\" + "cal" * (token == r"\mathcal") + "".join(inner).replace("\n", "")
            word, is_text = _SYNONYMS.get(word, word), re.match(r"\\(text|mbox)", token)
            is_symbol = is_script or len(word) == 2 or word[1:] in _WORDS or stack[-1:] == ["("]
            if word in (r"\argmin", r"\argmax"):
                yield from (r"\arg", "\\" + word[4:])
            elif re.fullmatch(r"[\d.]*[eE][-+\d]+", word[1:]):  # 1\text{e-3} is not prose.
                stack += inner[::-1]
            elif is_text and (not is_symbol or not word[1:].isalpha()):
                gap = IF if _PREMISE.match(word) else BREAK
                yield from [gap] + ["\n"] * inner.count("\n") if inner else []
            elif word[1:].isalpha():
                yield word
            else:
                stack += inner[::-1]
        elif not _IGNORED.fullmatch(token):
            yield token


def _takes_argument(token: str) -> bool:
    return bool(_BOLD.fullmatch(token) or _FONT.fullmatch(token)) or _ARGUMENTS.get(token) == 1


def _bold(token: str) -> str:
    name = token.lstrip("\\")
    is_symbol = name.isalpha() and token not in {*_ARGUMENTS, *_UNFINISHED, *CLOSING}
    return rf"\bf{name}" if is_symbol and not name.startswith("bf") else token


def _paired(stream: list[str]) -> list[str]:
    """Tell whether each bar opens, closes, separates arguments, or says where to evaluate."""
    result: list[str] = []
    opened, stack = [""], stream[::-1]
    while stack:
        token = stack.pop()
        if token == "|" and stack[-1:] == ["|"] and opened[-1] != r"\lvert":
            token = token if _bar_ahead(stack[:-1]) else "\\" + stack.pop()
        if token in ("|", r"\|"):
            name = "vert" if token == "|" else "Vert"
            follows_value = bool(result) and result[-1] not in _UNFINISHED
            if follows_value and opened[-1] == rf"\l{name}":
                token = rf"\r{name}"
            elif token == "|" and stack[-1:] == ["_"]:
                token = r"\at"
            else:
                token = rf"\l{name}" if not follows_value or _bar_ahead(stack) else ","
        elif token == r"\rvert" and opened[-1] != r"\lvert":
            token = r"\at"
        if token in OPENING:
            opened.append(token)
            limit("levels of nesting", len(opened) - 1)
        elif token in CLOSING and len(opened) > 1:
            opened.pop()
        result.append(token)
    return result


def _bar_ahead(stack: list[str]) -> bool:
    depth = 0
    for token in reversed(stack):
        depth += (token in OPENING) - (token in CLOSING)
        if depth < 0 or (depth == 0 and token in ("|", r"\|", BREAK, *RELATIONS)):
            return token in ("|", r"\|")
    return False


def _braced(stack: list[str], depth: int = 0) -> list[str]:
    """Join digits into numbers, and put each command's arguments in braces."""
    limit("levels of nesting", depth)
    result = []
    while stack:
        token = stack.pop()
        if token in "0123456789.":
            while stack and stack[-1] in "0123456789.":
                token += stack.pop()
        result.append(token)
        for _ in range(_ARGUMENTS.get(token, 0)):
            inner = argument(stack)
            if len(inner) == 1:  # as in \sqrt\frac12
                for _ in range(_ARGUMENTS.get(inner[0], 0)):
                    inner += ["{", *argument(stack), "}"]
            result += ["{", *_braced(inner[::-1], depth + 1), "}"]
    return result
