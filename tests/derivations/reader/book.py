"""Find each page's displayed blocks, and check their statements against its symbols."""

import functools
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import latex
from .algebra import DEFAULTS, Row
from .evaluate import Scope, Unbound, spelled
from .symbols import Derived

FOLDER = Path(__file__).resolve().parents[3] / "derivations"
PAGES = sorted(FOLDER.glob("*.md"))
_BLOCK = re.compile(
    r"(?:<!--\s*(checked|not evaluated):\s*((?:(?!-->).)*?)\s*-->\s*)?"
    r"(?:```math[^\n]*\n(.*?)```|\$\$(.*?)\$\$)",
    re.DOTALL,
)


class Block(NamedTuple):
    line: int
    mark: str | None  # "checked" or "not evaluated"
    label: str | None  # the function that binds its symbols, or the reason
    latex: str


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, m.start()) + 1, m[1], m[2], m[3] or m[4] or "")
        for m in _BLOCK.finditer(text)
    ]


def groups(page):
    """The page's checked blocks by label. Those of one label are read in order, in one scope."""
    found = {}
    for block in blocks(page):
        if block.mark == "checked":
            found.setdefault(block.label, []).append(block)
    return found


def bindings(page):
    return import_module("tests.derivations.pages.p" + page.stem.lower().replace("-", "_"))


@functools.cache
def cases(page, label):
    """Each set of symbols that the label's function returns or yields, with room for its values."""
    bind, rng = getattr(bindings(page), label), np.random.default_rng(0)
    found = list(bind(rng)) if inspect.isgeneratorfunction(bind) else [bind(rng)]
    return [(symbols, {}) for symbols in found]


def check(statements, symbols, memory=None):
    """Raise AssertionError unless every statement holds, and every definition is used."""
    symbols = DEFAULTS | {"step": 2e-3, "tolerance": 1e-6, "roughly": 1e-2} | symbols
    after, used, defined, changes = dict(symbols.pop("after", {})), set(), set(), ()
    for number, statement in enumerate(statements, 1):
        # Values are remembered for as long as the same statements have changed the symbols.
        scope = Scope(symbols, used, None if memory is None else memory.setdefault(changes, {}))
        try:
            with np.errstate(all="ignore"):
                new = _check_statement(statement, scope, after)
        except Exception as error:
            error.add_note(f"in statement {number} of this label")
            raise
        if new:
            defined |= new.keys() - after.keys()
            used -= new.keys()
            symbols, changes = symbols | new, (*changes, statement)
    assert not defined - used, f"nothing checks what was said of {sorted(defined - used)}"


def _check_statement(statement, scope, after):
    """Compare each side with the next. Return the symbol that it defines or updates, if any."""
    assert statement[0] == "relation", "a statement needs an = or another relation"
    sides, signs, new = list(statement[1::2]), list(statement[2::2]), {}
    if signs[0] == r"\leftarrow":
        name = spelled(sides[0])
        new = {name: scope.number(sides[1])}
        if name in after:
            _compare(new[name], "=", after[name], scope.symbols["tolerance"])
        sides, signs = sides[1:], signs[1:]
    elif signs[0] == "=" and (new := _definition(sides[0], sides[1], scope)):
        sides, signs = sides[1:], signs[1:]
    for left, sign, right in zip(sides, signs, sides[1:], strict=False):
        (left, one), (right, other) = _less_order(left, scope), _less_order(right, scope)
        relative = scope.symbols["roughly" if sign == r"\approx" else "tolerance"]
        slack = one + other
        _compare(scope.number(left), sign, scope.number(right), 1e-13 if slack else relative, slack)
    return new


def _definition(left, right, scope):
    """`x = …` or `f(x) = …`, if that symbol is not bound yet."""
    match left:
        case ("product", function, ("brackets", ("items", *variables))):
            name, variables = spelled(function), list(map(spelled, variables))
            if name and all(variables) and _is_free(function, scope):

                def defined(*values):
                    return scope.where(**dict(zip(variables, values, strict=True))).number(right)

                kind = inspect.Parameter.POSITIONAL_ONLY
                defined.__signature__ = inspect.Signature(
                    inspect.Parameter(v, kind) for v in variables
                )
                return {name: defined}
        case _ if left[0] != "number" and (name := spelled(left)) and _is_free(left, scope):
            try:
                return {name: scope.number(right)}
            except Unbound:  # It depends on a variable, such as θ under an expectation.
                return {name: Derived(lambda inner: inner.number(right), takes_scope=True)}
    return {}


def _is_free(symbol, scope):
    if symbol[0] == "name" or spelled(symbol) in scope.symbols:
        return spelled(symbol) not in {
            *scope.symbols,
            "E",
            "Cov",
            "Var",
            "log",
            "tr",
            "diag",
            "det",
        }
    if symbol[0] == "sub" and symbol[1] in (("name", "E"), ("name", "Cov"), ("name", "Var")):
        return False
    try:
        scope.value(symbol)
    except Unbound:
        return True
    return False


def _less_order(side, scope):
    """A side without its last term + O(x), and the error 10|x| that the term allows."""
    match side:
        case ("signed", *terms, "+", ("product", ("name", "O"), order)):
            return ("signed", *terms) if len(terms) > 1 else terms[0], 10 * abs(scope.number(order))
    return side, 0.0


def _compare(a, sign, b, relative, slack=0.0):
    a, b = (np.asarray(x.vector if isinstance(x, Row) else x, float) for x in (a, b))
    if a.shape != b.shape and not any(x.size == 1 and (sign != "=" or not x.any()) for x in (a, b)):
        assert a.size == b.size and 1 in (a.ndim, b.ndim) or a.size == b.size == 1, (
            f"the sides have shapes {a.shape} and {b.shape}"
        )
        a, b = a.ravel(), b.ravel()
    if sign == r"\propto":
        assert a.size > 1, "a proportion needs several numbers"
        a, b = a / a.sum(), b / b.sum()
    finite = np.isfinite(a) & np.isfinite(b)
    size = np.max(np.maximum(abs(a), abs(b)), initial=0, where=finite)
    allowed = slack + relative * (size if a.any() and b.any() else 1.0)
    gap = {r"\le": a - b, "<": a - b, r"\ge": b - a, ">": b - a}.get(sign, abs(a - b))
    assert np.all((gap <= allowed) | (a == b)), f"{a} {sign} {b} is false"


def statements(group_tokens):
    return [statement for tokens in group_tokens for statement in latex.parse(tokens)]
