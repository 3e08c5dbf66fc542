"""Decide whether each statement holds: by its bound symbols, or on random numbers."""

import difflib
import inspect
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np

from .algebra import DEFAULTS, Row, Value
from .conditions import Clause
from .evaluate import Scope, Unbound
from .latex import Tree
from .names import PREFIXES, mentions, spelled
from .spelling import RELATIONS
from .symbols import Derived

# What may be taken for a number. Other capitals tend to be matrices, which do not commute.
_NUMBER = re.compile(
    r"([a-zNMK]|el|ell|lam|alpha|beta|gamma|delta|(var)?(epsilon|theta|phi|rho)|zeta|eta|iota"
    r"|kappa|mu|nu|xi|sigma|tau|upsilon|chi|omega)(_\w+)?"
)
_TRIALS = 30


class NoValue(ValueError):
    """A side is not a finite number."""


class Checker:
    """Checks statements in order. What one defines or updates holds for those after it."""

    def __init__(self, symbols: dict[str, Value], memory: dict[Any, Any] | None = None) -> None:
        self.symbols, self.memory = DEFAULTS | symbols, memory
        self.after = self.symbols.pop("after", {})
        self.definitions: dict[str, list[tuple[str, str]]] = {}  # what each one mentions
        self.changes: tuple[Tree, ...] = ()
        self.operations = [0]
        self.used: set[str] = set()  # by the last statement
        self.defined = ""  # by the last statement
        self.step = 0  # which of its relations was reached
        self.clauses: list[Clause] = []  # of the display that is being checked

    def is_condition(self, clause: Clause) -> bool:
        """Whether it is no claim. A trailing inequality between bound symbols is a claim."""
        found = mentions(clause.condition, self.symbols)
        is_open = any(name and name not in self.symbols for name, _ in found)
        return bool(clause.condition) and (clause.is_premise or is_open)

    def _conditions(self) -> list[Tree]:
        return [c.condition for c in self.clauses if c.condition and self.is_condition(c)]

    def check(self, tree: Tree, bold: frozenset[str] = frozenset()) -> bool:
        """Raise AssertionError if the statement is false. Return whether anything was compared."""
        self.used, self.defined, self.step, self.operations[0] = set(), "", 0, 0
        if tree[0] != "relation":
            raise ValueError("it needs an = or another relation")
        sides, signs = list(tree[1::2]), list(tree[2::2])
        if unknown := {*signs} - {*RELATIONS} or {r"\leftarrow"} & {*signs[1:]}:
            raise ValueError(f"the checker cannot test {min(unknown)} here")
        # Values are remembered for as long as the same statements have changed the symbols.
        memory = None if self.memory is None else self.memory.setdefault(self.changes, {})
        scope = Scope(self.symbols, self.used, memory, self.operations)
        if not all(_holds(c, scope) for c in self._conditions() if not self._free([c])):
            raise ValueError("the bound values break its condition: bind some that meet it")
        name = spelled(sides[0])
        if signs[0] == r"\leftarrow" and name.endswith("_next") and name in self.symbols:
            signs[0] = "="
        new, is_compared = {}, False
        with np.errstate(all="ignore"):
            if signs[0] == r"\leftarrow":
                if not name:
                    raise ValueError("the left of an update must be one symbol")
                try:
                    new = {name: scope.number(sides[1])}
                except Unbound as error:
                    raise self._unbound([*self._free(sides[1:2]), error.args[0]]) from None
                if is_compared := name in self.after:
                    _compare(new[name], "=", self.after[name], self.symbols["tolerance"])
                    gap = np.ravel(new[name]) - np.ravel(self.after[name])
                    _refuse_hidden_term(sides[1:2], new[name], gap, "tolerance", scope)
            elif signs[0] == "=":
                new = self._definition(sides[0], sides[1], scope)
            if new:
                (self.defined,) = new
                self.symbols, self.changes = self.symbols | new, (*self.changes, tree)
            for self.step in range(bool(new), len(signs)):
                left, right = sides[self.step : self.step + 2]
                try:
                    _relate(left, signs[self.step], right, scope)
                except Unbound as error:
                    self._unbound_relation(left, signs[self.step], right, scope, bold, error)
                is_compared = True
        return is_compared

    def _mentions(self, trees: list[Tree]) -> list[tuple[str, str]]:
        """The symbols of these sides, and those of the definitions that they rest on."""
        found = [each for tree in trees for each in mentions(tree, self.symbols)]
        return found + sorted({x for name, _ in found for x in self.definitions.get(name, [])})

    def _free(self, trees: list[Tree]) -> list[str]:
        return [name for name, _ in self._mentions(trees) if name and name not in self.symbols]

    def _definition(self, left: Tree, right: Tree, scope: Scope) -> dict[str, Value]:
        """`x = …` or `f(x) = …`, if that symbol is neither bound nor on the right."""
        variables = []
        match left:
            case ("product", function, ("brackets", ("items", *arguments))):
                left, variables = function, list(map(spelled, arguments))
        name = spelled(left)
        if left[0] == "number" or not name or not all(variables) or not _is_free(left, scope):
            return {}
        needs = [each for each in self._mentions([right]) if each[0] not in variables]
        if name in dict(needs):
            return {}
        self.definitions[name] = needs
        if not variables:
            try:
                return {name: scope.number(right)}
            except Unbound:  # It depends on a variable, such as θ under an expectation.
                return {name: Derived(lambda inner: inner.number(right), takes_scope=True)}

        def function_in(inner: Scope) -> Value:
            def defined(*values: Value) -> Value:
                return inner.where(**dict(zip(variables, values, strict=True))).number(right)

            kind = inspect.Parameter.POSITIONAL_ONLY
            parameters = [inspect.Parameter(v, kind) for v in variables]
            vars(defined)["__signature__"] = inspect.Signature(parameters)
            return defined

        return {name: Derived(function_in, takes_scope=True)}

    def _unbound_relation(
        self, left: Tree, sign: str, right: Tree, scope: Scope, bold: frozenset[str], error: Unbound
    ) -> None:
        """Supply an identity matrix, or random numbers, or else say what must be bound."""
        found = self._mentions([left, right])
        free = list(dict.fromkeys(self._free([left, right])))
        bound = [self.symbols[x] for x, _ in found if x in self.symbols and x not in DEFAULTS]
        bound += [self.symbols[x] for x in self.used & self.symbols.keys() - DEFAULTS.keys()]
        arrays = [x for x in bound if isinstance(x, np.ndarray) or hasattr(x, "log_pdf")]
        sizes = {n for x in arrays for n in getattr(x, "shape", np.shape(getattr(x, "mean", 0)))}
        try:
            if len(free) == len(sizes) == 1 and free[0].split("_")[0] == "Id":
                return _relate(left, sign, right, scope.where(**{free[0]: np.eye(*sizes)}))
            roles = {x: {role for name, role in found if name == x} for x in free}
            if (
                arrays
                or sign in (r"\approx", r"\propto")
                or any(role == "array" for _, role in found)
                or any(roles[x] == {"applied"} or not _NUMBER.fullmatch(x) for x in free)
                or any(x.split("_")[0] in bold for x in free)
                or not free
            ):
                raise error
            n_valid, conditions = 0, self._conditions()
            conditions *= bool({*free} & {*self._free(conditions)})
            for c in conditions:
                for x in self._free([c]):
                    roles.setdefault(x, set()).add("count" if c[0] == "counted" else "number")
            draws = _draws(roles, 5 if sign == "=" else 100)
            met = (d for d in draws if all(_holds(c, scope.where(**d)) for c in conditions))
            for draw in islice(met, _TRIALS):
                try:
                    _relate(left, sign, right, scope.where(**draw))
                    n_valid += 1
                except (NoValue, ZeroDivisionError):
                    continue  # outside the domain of a root or a logarithm
                except AssertionError as failure:
                    if any(c.is_premise and not c.condition for c in self.clauses):
                        raise ValueError(
                            f"draws cannot meet its condition: bind {', '.join(free)} to meet it"
                        ) from None
                    if bound and any(self._free([left, right]).count(x) == 1 for x in free):
                        raise error from None  # more likely a symbol that was forgotten
                    values = ", ".join(f"{name} = {x:.6g}" for name, x in draw.items())
                    raise AssertionError(f"{failure}\n  at {values} (unbound, so drawn)") from None
            if n_valid < 3:
                raise error
        except Unbound as last:
            raise self._unbound(free or [last.args[0]]) from None

    def _unbound(self, names: list[str]) -> ValueError:
        names, given = list(dict.fromkeys(names)), self.symbols.keys() - DEFAULTS.keys() - self.used
        near = [(x, y) for x in names for y in difflib.get_close_matches(x, given, 1, 0.8)]
        hints = "".join(f". If `{y}` means {x}, rename it" for x, y in near)
        return ValueError(f"unbound symbols: {', '.join(names)}. Bind them in `symbols`{hints}")


def _holds(condition: Tree, scope: Scope) -> bool:
    links = zip(pairwise(condition[1::2]), condition[2::2], strict=True)
    return all(np.all(scope.holds(("relation", a, sign, b))) for (a, b), sign in links)


def _draws(roles: dict[str, set[str]], largest: float) -> Iterator[dict[str, float]]:
    """Numbers below 1, then positive numbers, then numbers of either sign. σ stays positive."""
    rng = np.random.default_rng(0)
    for trial in range(30 * _TRIALS):
        draw = {}
        for name, role in roles.items():
            is_large = trial >= 5 and rng.random() < 0.5
            x = 1.1 * (largest / 1.1) ** rng.random() if is_large else rng.uniform(0.1, 0.9)
            is_negative = trial >= 12 and rng.random() < 0.5 and not name.startswith("sigma")
            draw[name] = float(rng.integers(2, 9)) if "count" in role else -x if is_negative else x
        yield draw


def _is_free(symbol: Tree, scope: Scope) -> bool:
    head = symbol[1] if symbol[0] == "sub" else symbol
    if spelled(symbol) in scope.symbols or spelled(head) in PREFIXES:
        return False
    try:
        scope.value(symbol)
    except Unbound:
        return True
    return False


def _relate(left: Tree, sign: str, right: Tree, scope: Scope) -> None:
    (left, one), (right, other) = _less_order(left, scope), _less_order(right, scope)
    a, b = scope.number(left), scope.number(right)
    is_valid = np.isfinite if "infty" not in repr((left, right)) else lambda x: ~np.isnan(x)
    if not all(is_valid(x).all() for x in (a, b)):
        raise NoValue(f"a side is not finite: the left is {a}, and the right is {b}")
    within = "roughly" if sign == r"\approx" else "tolerance"
    _compare(a, sign, b, 1e-13 if one + other else scope.symbols[within], one + other)
    if sign in ("=", r"\approx") and not one + other:
        sums = [left, right] if sign == "=" else [right]  # s + ε ≈ s drops a term on purpose.
        _refuse_hidden_term(sums, a, np.ravel(a) - np.ravel(b), within, scope)


def _refuse_hidden_term(
    sides: list[Tree], value: Value, gap: Value, within: str, scope: Scope
) -> None:
    """Sides that agree beside a sum's largest term must also do so beside its smallest."""
    error, rounding = abs(gap).max(initial=0), 1e-10 * np.abs(value).max(initial=0)
    share = scope.symbols[within] ** 0.25  # by default 3% for =, and 32% for ≈
    if not error > share * rounding:
        return
    for term in (x for side in sides if side[0] == "signed" for x in side[1:]):
        size = 0 if term in ("+", "-") else np.abs(scope.number(term)).max()
        if rounding < size < error / share:
            raise ValueError(
                f"the sides differ by {error:.2g}, and a term of size {size:.2g} is too small "
                "beside the others to be tested: bind larger values, such as a step size of 0.3"
            )


def _less_order(side: Tree, scope: Scope) -> tuple[Tree, float]:
    """A side without its last term + O(x), and the error 10|x| that the term allows."""
    match side:
        case ("signed", *terms, "+", ("product", ("name", "O" | "calO"), order)):
            return ("signed", *terms) if len(terms) > 1 else terms[0], 10 * abs(scope.number(order))
    return side, 0.0


def _compare(a: Value, sign: str, b: Value, relative: float, slack: float = 0.0) -> None:
    a, b = (np.asarray(x.vector if isinstance(x, Row) else x, float) for x in (a, b))
    if a.shape != b.shape and not any(
        x.size == 1 and (sign in RELATIONS[1:5] or not x.any()) for x in (a, b)
    ):
        if a.size != b.size or not (1 in (a.ndim, b.ndim) or a.size == 1):
            raise AssertionError(f"false: the sides have shapes {a.shape} and {b.shape}")
        a, b = a.ravel(), b.ravel()
    if sign == r"\propto":
        if a.size == 1:
            raise ValueError("a proportion needs several numbers: bind its variable to an array")
        a, b = a / a.sum(), b / b.sum()
    finite = np.isfinite(a) & np.isfinite(b)
    size = np.max(np.maximum(abs(a), abs(b)), initial=0, where=finite)
    allowed = slack + relative * (size if a.any() and b.any() else 1.0)
    gap = {r"\le": a - b, "<": a - b, r"\ge": b - a, ">": b - a}.get(sign, abs(a - b))
    if not np.all(gap < 0 if sign in ("<", ">") else (gap <= allowed) | (a == b)):
        left, right = (np.array2string(x, threshold=30, prefix=" " * 9) for x in (a, b))
        raise AssertionError(f"{sign} is false\n  left:  {left}\n  right: {right}")
