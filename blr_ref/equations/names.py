"""Which symbols a formula holds, and what they are called in Python."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .algebra import OPERATORS, Value
from .latex import Tree
from .limits import limit

RENAMED = {"lambda": "lam", "I": "Id", "l": "el", "O": "Oh", "*": "star", "calN": "N_pdf"}
RENAMED |= {"calO": "Oh"}
PREFIXES = {*OPERATORS, "nabla", "partial", "sum", "prod", "int", "E", "Cov", "Var", "arg"}
_T, _ONE, _D = ("name", "t"), ("number", "1"), ("name", "d")
_TIMES: dict[Tree, str] = {("signed", _T, "+", _ONE): "next", ("signed", _T, "-", _ONE): "prev"}


def spelled(tree: Tree) -> str:
    """A symbol's name in Python, such as g_hat, m_next or beta_1. Empty if it is no symbol."""
    match tree:
        case ("name" | "number", text):
            return RENAMED.get(text) or text
        case ("accent", accent, base) if name := spelled(base):
            return f"{name}_{accent}"
        case ("prime", base) if name := spelled(base):
            return f"{name}p" if name.endswith(("_p", "_pp")) else f"{name}_p"
        case ("sup", base, ("name", "*" | "star" | "ast")) if name := spelled(base):
            return f"{name}_star"
        case ("sub", base, index) if name := spelled(base):
            parts = index[1:] if index[0] in ("product", "items") else [index]
            names = [_TIMES.get(part) or spelled(part) for part in parts]
            return f"{name}_{''.join(names)}" if all(names) else ""
    return ""


def scripts_of(tree: Tree) -> tuple[Any, Any, Any]:
    """An operator's name, its subscript and its superscript."""
    found: dict[str, Tree] = {}
    while tree[0] in ("sub", "sup"):
        found[tree[0]], tree = tree[2], tree[1]
    return tree[1] if tree[0] == "name" else None, found.get("sub"), found.get("sup")


def is_subscript(index: Tree, tree: Any, symbols: Mapping[str, Value]) -> bool:
    """Whether the index picks an entry somewhere in the tree, as i does in |gᵢ|."""
    if not isinstance(tree, tuple):
        return False
    if tree[0] == "sub" and index in (tree[2], *tree[2]):
        return np.iterable(symbols.get(spelled(tree[1])))
    return any(is_subscript(index, part, symbols) for part in tree[1:])


def is_transpose(mark: Tree, symbols: Mapping[str, Value]) -> bool:
    """⊤ always is, and T unless it is bound to a number."""
    return mark == ("name", "top") or (mark == ("name", "T") and not np.isscalar(symbols.get("T")))


def derivative_in(tree: Tree, symbols: Mapping[str, Value]) -> tuple[list[Tree], Tree]:
    """The variables and the operand of ∂²f/∂x∂y, d/dx and the like. Both are empty otherwise."""
    if tree[0] != "frac" or tree[2][0] != "product" or len(tree[2]) % 2 == 0:
        return [], ()
    top, below = tree[1][1:] if tree[1][0] == "product" else tree[1:2], tree[2][1:]
    d, _, order = scripts_of(top[0])
    is_d = d == "partial" or (d == "d" and ("d" not in symbols or len(top) == 1))
    if not is_d or set(below[::2]) != {("name", d)}:
        return [], ()
    variables = []
    for x in below[1::2]:
        n = int(x[2][1]) if order and x[0] == "sup" and x[2][0] == "number" else 0
        limit("derivatives of one function", n)
        variables += [x[1]] * n or [x]
    if (order or _ONE) != ("number", str(len(variables))):
        raise ValueError("the orders above and below a derivative's line differ")
    return variables, top[1:]


def mentions(
    tree: Any, symbols: Mapping[str, Value], inner: frozenset[str] = frozenset()
) -> Iterator[tuple[str, str]]:
    """Each symbol's name with its role: "number", "count", "applied" or "array".

    The variables in `inner` belong to a sum or an integral. An empty name marks notation that is
    not for numbers alone.
    """

    def within(*parts: Any) -> Iterator[tuple[str, str]]:
        return (each for part in parts for each in mentions(part, symbols, inner))

    if not isinstance(tree, tuple) or tree[0] == "number":
        return
    name, (head, sub, sup) = spelled(tree), scripts_of(tree)
    variables, operand = derivative_in(tree, symbols)
    if name in symbols and name not in inner:
        yield name, "number"
    elif variables:
        yield from within(*variables, *operand)
    elif head in PREFIXES and head not in symbols:
        if head in ("tr", "det", "logdet", "diag", "sym", "softmax", "E", "Cov", "Var", "arg"):
            yield "", "array"
        if head in ("E", "Cov", "Var"):
            law = sub[3] if sub and sub[0] == "relation" else sub or ("name", "q")
            yield from () if f"law_{spelled(law)}" in symbols else within(law)
        else:
            role = "count" if head in ("sum", "prod") else "number"
            yield from ((each, role) for each, _ in within(sub, sup))
    elif tree[0] == "product":
        factors = list(tree[1:])
        for i, factor in enumerate(factors):
            head, sub, _ = scripts_of(factor)
            if sub and (
                head in ("sum", "prod")
                or (head in ("min", "max") and is_subscript(sub, tree, symbols))
            ):
                inner |= {spelled(sub[1] if sub[0] == "relation" else sub)}
            elif head == "int" and _D in factors[:-1]:
                inner |= {"d", spelled(factors[factors.index(_D) + 1])}
            elif head in ("E", "Cov", "Var") and head not in symbols:
                inner |= {spelled(sub[1]) if sub and sub[0] == "relation" else "theta"}
            after: Tree = factors[i + 1] if factors[i + 1 :] else ("",)
            while after[0] in ("sub", "sup"):
                after = after[1]
            is_applied = after[0] == "brackets" and spelled(factor)
            yield from ((x, "applied" if is_applied else role) for x, role in within(factor))
    elif tree[0] == "sub" and tree[1][0] == "norm":
        yield from within(tree[1], None if tree[2] == ("name", "F") else tree[2])
    elif tree[0] == "sub" and f"{spelled(tree[1])}_" in symbols:
        yield from within(tree[2])
    elif tree[0] == "sub" and (
        np.iterable(symbols.get(spelled(tree[1])))
        or set(within(tree[2])) != set(mentions(tree[2], symbols))
    ):
        yield from ((x, "array") for x, _ in within(*tree[1:]))
    elif tree[0] == "prime" and spelled(tree[1]) in symbols and callable(symbols[spelled(tree[1])]):
        yield from within(tree[1])
    elif name:
        if name not in inner | {"cdot", "circ"}:
            yield name, "number"
    elif tree[0] == "sup" and is_transpose(tree[2][-1] if tree[2][1] == "-" else tree[2], symbols):
        yield from [("", "array"), *within(tree[1])]
    else:
        yield from [("", "array")] if tree[0] in ("norm", "inner") else []
        yield from within(*tree[1:])
