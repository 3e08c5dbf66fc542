"""The value of a parsed expression, given its symbols."""

import functools
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from .._base.checks import DomainError
from ..families.full import Gaussian
from .algebra import (
    OPERATORS,
    Row,
    Value,
    bars,
    differences,
    norm,
    plus,
    power,
    scalar,
    times,
    transposed,
)
from .latex import Tree
from .limits import limit
from .names import (
    PREFIXES,
    derivative_in,
    is_subscript,
    is_transpose,
    mentions,
    scripts_of,
    spelled,
)
from .symbols import Derived, grid, nodes


class Unbound(KeyError):
    """The symbol of this name has no value."""


def _gradient_in(tree: Tree) -> list[Tree]:
    name, variable, _ = scripts_of(tree)
    return [variable] if name in ("nabla", "partial") and variable else []


def _is_vector(x: Value) -> bool:
    return not isinstance(x, Row) and np.ndim(x) == 1 and np.size(x) > 1


@functools.cache
def _parameters(function: Value) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty]


@dataclass
class Scope:
    """Symbols by their Python names. `used` collects those that were read."""

    symbols: dict[str, Value]
    used: set[str]
    memory: dict[Tree, Value] | None = None  # values already found with these symbols
    operations: list[int] = field(default_factory=lambda: [0])  # one count, shared by inner scopes
    repeats: int = 1  # how often the enclosing sums, integrals and derivatives come here

    def where(self, /, **changes: Value) -> "Scope":
        return Scope(self.symbols | changes, self.used, None, self.operations, self.repeats)

    def repeated(self, n: int) -> "Scope":
        limit("terms in nested sums, integrals and derivatives", self.repeats * n)
        return replace(self, repeats=self.repeats * max(n, 1))

    def varied(self, name: str, value: Value) -> "Scope":
        """Change a variable, and whatever a `vary_` function says follows from it."""
        if setter := self.symbols.get(f"vary_{name}"):
            return self.where(**self.where(**{name: value}).call(setter))
        return self.where(**{name: value})

    def get(self, name: str) -> Value:
        if name not in self.symbols:
            raise Unbound(name)
        self.used.add(name)
        found = self.symbols[name]
        if isinstance(found, Derived):
            return found.function(self) if found.takes_scope else self.call(found.function)
        return found

    def call(self, function: Value) -> Value:
        """A function written without arguments takes the symbols that its parameters name."""
        return function(*map(self.get, _parameters(function)))

    def number(self, tree: Tree) -> Value:
        return self.plain(self.value(tree))

    def plain(self, x: Value) -> Value:
        if hasattr(x, "log_pdf"):
            return self.apply(x, [self.get("theta")])
        return self.plain(self.call(x)) if callable(x) else x

    def apply(self, function: Value, arguments: Value) -> Value:
        if hasattr(function, "log_pdf"):
            return np.exp(function.log_pdf(np.atleast_1d(*arguments)))
        return function(*arguments)

    def argument(self, tree: Tree) -> Value:
        """A distribution stays one, and a function becomes its value."""
        x = self.value(tree)
        return self.call(x) if callable(x) else x

    def value(self, tree: Tree) -> Value:
        self.operations[0] += 1
        limit("operations in an equation", self.operations[0])
        if self.memory is None:
            return self._value(tree)
        if tree not in self.memory:
            inner = replace(self, used=set())
            self.memory[tree] = inner._value(tree), inner.used
        result, used = self.memory[tree]
        self.used |= used
        return result

    def _value(self, tree: Tree) -> Value:
        name = spelled(tree)
        if tree[0] != "number" and name in self.symbols:
            return self.get(name)
        match tree:
            case ("number", text):
                return float(text)
            case ("name" | "accent", *_):
                raise Unbound(name)
            case ("signed", *parts):
                parts = parts if parts[0] in ("+", "-") else ["+", *parts]
                signs = [1.0 if sign == "+" else -1.0 for sign in parts[::2]]
                total, *terms = map(self.number, parts[1::2])
                total = times(signs[0], total)
                for sign, term in zip(signs[1:], terms, strict=True):
                    total = plus(total, term, sign)
                return total
            case ("product", *factors):
                return self._product(factors)
            case ("frac", top, bottom):
                return self._fraction(top, bottom)
            case ("sqrt", x):
                return power(self.number(x), 0.5)
            case ("sup", base, ("signed", "-", mark)) if is_transpose(mark, self.symbols):
                return transposed(power(self.number(base), -1))
            case ("sup", base, mark) if is_transpose(mark, self.symbols):
                return transposed(self.number(base))
            case ("sup", base, ("name", "T")) if np.ndim(x := self.number(base)):
                return transposed(x)
            case ("sup", _, ("name", "*" | "star" | "ast")):
                raise Unbound(name)
            case ("sup", base, exponent):
                return power(self.number(base), self.number(exponent))
            case ("sub", ("norm", x), kind):
                return norm(self.number(x), None if kind == ("name", "F") else self.number(kind))
            case ("factorial", x):
                return special.gamma(self.number(x) + 1)
            case ("at", x, ("relation", variable, "=", point)) if spelled(variable):
                return self.varied(spelled(variable), self.number(point)).number(x)
            case ("sub", base, index):
                return self._entry(base, index, name)
            case ("prime", base) if callable(function := self.value(base)):
                return self._derivative(function)
            case ("brackets", ("items", x)):
                return self.argument(x)
            case ("brackets", ("items", *xs)):
                return np.concatenate([np.ravel(x) for x in self._numbers(xs)])
            case ("inner", ("items", a, b)):
                return np.vdot(self.number(a), self.number(b))
            case ("norm" | "abs" as kind, x):
                return (norm if kind == "norm" else bars)(self.number(x))
            case ("underbrace", x, label):
                if not np.allclose(self.number(x), self.number(label), rtol=1e-6, atol=0):
                    raise AssertionError("an underbrace is not what its label says")
                return self.number(x)
            case ("matrix", *rows):
                cells = [self._numbers(row[1:], len(rows)) for row in rows]
                if len(cells[0]) == 1 and np.ndim(cells[0][0]) < 2:
                    return np.concatenate([np.ravel(cell) for (cell,) in cells])
                return np.block(cells)
            case ("cases", *rows):
                for _, x, *test in rows:
                    if all(map(self.holds, test)):
                        return self.number(x)
                raise ValueError("none of the cases holds")
        if name:
            raise Unbound(name)
        raise ValueError(f"the checker knows no meaning for this use of `{tree[0]}`")

    def _numbers(self, trees: Sequence[Tree], n: int = 1) -> list[Value]:
        """The parts of an array that has n such rows."""
        parts = [self.number(tree) for tree in trees]
        limit("entries in a computed array", n * sum(map(np.size, parts)))
        return parts

    def holds(self, relation: Tree) -> bool:
        if relation[0] != "relation" or len(relation) != 4:
            raise ValueError("a condition must be one relation, such as x > 0")
        _, left, sign, right = relation
        if sign in (r"\in", r"\notin"):
            return (self.number(left) in self.value(right)) == (sign == r"\in")
        a, b = self.number(left), self.number(right)
        if sign == r"\neq":
            return a != b
        return {"=": a == b, "<": a < b, ">": a > b, r"\le": a <= b, r"\ge": a >= b}[sign]

    def _entry(self, base: Tree, index: Tree, name: str) -> Value:
        """xᵢ counts from 1. A function bound as x_ takes the subscript as its argument."""
        if (family := f"{spelled(base)}_") in self.symbols:
            parts = index[1:] if index[0] == "items" else [index]
            return self.get(family)(*map(self.number, parts))
        if base[0] == "prime" and spelled(base) not in self.symbols:
            return self.value(("prime", ("sub", base[1], index)))
        try:
            x = self.argument(base)
            for part in index[1:] if index[0] in ("product", "items") else [index]:
                if (k := self.number(part)) < 1 or k != round(k):
                    raise IndexError(f"a subscript counts from 1, and cannot be {k}")
                x = x[round(k) - 1]
        except Unbound as error:
            raise Unbound(name or error.args[0]) from None
        return x

    def _derivative(self, function: Value) -> Value:
        h, order = self.symbols["step"], getattr(function, "derivative_order", 0) + 1
        limit("derivatives of one function", order)

        @functools.wraps(function)
        def derivative(x: Value, *rest: Value) -> Value:
            return differences(lambda x: function(x, *rest), x, h)

        vars(derivative)["derivative_order"] = order
        return derivative

    def _by(self, variable: Any, tree: Tree) -> Value:
        """∂ tree/∂ variable, where the variable may be an entry of a vector or a matrix."""
        name = spelled(variable)
        if variable[0] == "sup" and variable[2][0] == "number":  # by σ², through the chain rule
            x, p = self.number(variable[1]), self.number(variable[2])
            if np.ndim(x) < 2:
                return self._by(variable[1], tree) / (p * x ** (p - 1))
        if not name and variable[0] != "sub":
            raise ValueError("a derivative must be in one symbol: give this variable a name")
        if name not in self.symbols and variable[0] == "sub":
            whole, parts = self._by(variable[1], tree), variable[2]
            parts = parts[1:] if parts[0] == "product" else [parts]
            return whole[(..., *(round(self.number(k)) - 1 for k in parts))][()]
        x, h = self.get(name), self.symbols["step"]
        inner = self.repeated(6 * np.size(x))
        return differences(lambda x: inner.varied(name, x).number(tree), x, h)

    def _partials(self, variables: Sequence[Tree], tree: Tree) -> Value:
        for variable in variables[1:]:
            tree = "product", ("sub", ("name", "partial"), variable), ("brackets", ("items", tree))
        return self._by(variables[0], tree)

    def _fraction(self, top: Tree, bottom: Tree) -> Value:
        variables, operand = derivative_in(("frac", top, bottom), self.symbols)
        if operand:
            return self._partials(variables, ("product", *operand))
        a, b = self.number(top), self.number(bottom)
        if np.ndim(b) == 2:
            raise TypeError("a matrix cannot divide: write its inverse")
        return Row(a.vector / b) if isinstance(a, Row) else a / b

    # Products. An item is a factor with whatever it takes as its argument.

    def _product(self, factors: Sequence[Tree]) -> Value:
        result = None
        is_dotted = False  # whether a vector has been followed by a dot
        while factors:
            sign = factors[0][1] if factors[0] in (("name", "circ"), ("name", "cdot")) else ""
            factors = factors[bool(sign) :]
            n = self._length(factors)
            self._refuse_open_argument(factors, n)
            item = self._item(factors[:n])
            if result is not None:
                result, item = self.plain(result), self.plain(item)
                is_dotted = _is_vector(result) and (is_dotted or sign == "cdot")
                if is_dotted and _is_vector(item):
                    raise ValueError(
                        r"\cdot, \times or * between vectors is ambiguous: "
                        r"write a^\top b for the dot product, or a \odot b"
                    )
                item = (np.multiply if sign == "circ" else times)(result, item)
            result, factors = item, factors[n:]
        return result

    def _refuse_open_argument(self, factors: Sequence[Tree], n: int) -> None:
        """log xy may be log(xy) or log(x) y. The first n factors are the shorter reading."""
        name, rest = scripts_of(factors[0])[0], factors[n:]
        if name not in OPERATORS or name in self.symbols:
            return
        kind, first, *_ = factors[1]
        is_closed = kind in ("brackets", "abs") or (kind == "frac" and first[0] != "number")
        if name in ("tr", "det", "logdet"):  # Also tr A · B and tr (A + B) C
            rest = rest[1:] if rest and rest[0][1] in ("cdot", "circ") else rest
            is_closed = kind == "brackets" and first[1][0] != "signed"
        if rest and not is_closed and scripts_of(rest[0])[0] not in (*PREFIXES, "cdot", "circ"):
            raise ValueError(
                f"the argument of {name} is ambiguous: put all of it in brackets, "
                f"and any other factor before {name}"
            )

    def _length(self, factors: Sequence[Tree]) -> int:
        first, name = factors[0], scripts_of(factors[0])[0]
        if name in ("sum", "prod", "int"):
            return len(factors)
        if self._operator_fraction(first) or (name in PREFIXES and name not in self.symbols):
            if len(factors) == 1:
                raise ValueError(f"{name or 'a derivative'} has nothing to act on")
            if name in OPERATORS and factors[1][0] == "number" and factors[2:]:  # log 2πσ²
                letters = [scripts_of(factor)[0] for factor in factors[2:]]
                ends = [x is None or x in PREFIXES or x in ("cdot", "circ") for x in letters]
                return 2 + [*ends, True].index(True)
            n = 1 + self._length(factors[1:])
            if n == 2 and (variables := self._operator_fraction(first) or _gradient_in(first)):
                later = {x for factor in factors[2:] for x, _ in mentions(factor, self.symbols)}
                name = spelled(variables[0]) or spelled(variables[0][1])
                return len(factors) if name in later else n  # ∇ₘ ½ mᵀSm
            return n
        following = factors[1] if len(factors) > 1 else ("",)
        while following[0] in ("sup", "sub"):
            following = following[1]
        if following[0] == "brackets" and self._is_power_of_function(first):
            return 2
        if following[0] == "brackets" and first[0] in ("name", "sub", "prime", "accent"):
            function = self.value(first)
            return 1 + (callable(function) or hasattr(function, "log_pdf"))
        return 1

    def _is_power_of_function(self, tree: Tree) -> bool:
        """As in f²(x) and F⁻¹(λ)."""
        is_power = tree[0] == "sup" and tree[2][0] in ("number", "signed")
        return is_power and callable(self.symbols.get(spelled(tree[1])))

    def _operator_fraction(self, tree: Tree) -> list[Tree]:
        """The variables of ∂/∂x or ∂²/∂x∂y."""
        variables, operand = derivative_in(tree, self.symbols)
        return [] if operand else variables

    def _item(self, factors: Sequence[Tree]) -> Value:
        if len(factors) == 1:
            return self.value(factors[0])
        (name, sub, sup), first, rest = scripts_of(factors[0]), factors[0], factors[1:]
        operand: Tree = rest[0] if len(rest) == 1 else ("product", *rest)
        if name in ("sum", "prod"):
            terms = [scope.number(operand) for scope in self._range(sub, sup)]
            return (np.sum if name == "sum" else np.prod)(terms, axis=0)
        if name == "int":
            return self._integral(sub, sup, rest)
        if variables := self._operator_fraction(first):
            return self._partials(variables, operand)
        if name in ("nabla", "partial"):
            return self._gradient(sub, 1 if sup is None else round(self.number(sup)), rest)
        if name == "arg":
            return self._optimum(*scripts_of(rest[0])[:2], ("product", *rest[1:]))[0]
        if name in ("min", "max") and sub:
            return self._optimum(name, sub, operand)[1]
        scripts: list[Tree] = []  # In f(x)² the power is of the value.
        while len(rest) == 1 and operand[0] in ("sup", "sub") and scripts_of(operand)[0] is None:
            scripts, operand = [operand, *scripts], operand[1]
        if operand[0] != "brackets":
            scripts, operand = [], scripts[-1] if scripts else operand
        arguments = operand[1][1:] if operand[0] == "brackets" else [operand]
        if name in ("E", "Cov", "Var") and name not in self.symbols:
            result = self._moment(name, sub, arguments)
            result = result if sup is None else power(result, self.number(sup))
        elif name in OPERATORS and name not in self.symbols:
            if (sub and name != "log") or (arguments[1:] and name not in ("min", "max")):
                raise ValueError(f"{name} takes one argument and no subscript")
            if sup and self.number(sup) < 0:
                raise ValueError(f"a negative power of {name} may mean its inverse: write which")
            result = OPERATORS[name](*map(self.number, arguments))
            result = result if sub is None else result / np.log(self.number(sub))
            result = result if sup is None else power(result, self.number(sup))
        elif self._is_power_of_function(first):
            result = self.apply(self.value(first[1]), list(map(self.argument, arguments)))
            if self.number(first[2]) < 0 and np.ndim(result) < 2:
                raise ValueError("a negative power of a function may mean its inverse: write which")
            result = power(result, self.number(first[2]))
        else:
            result = self.apply(self.value(first), list(map(self.argument, arguments)))
        for kind, _, script in scripts:
            result = self.where(it=result).value((kind, ("name", "it"), script))
        return result

    def _gradient(self, variable: Any, order: int, rest: Value) -> Value:
        limit("derivatives of one function", order)
        if order < 1:
            raise ValueError("the order of a derivative must be at least 1")
        match rest:  # ∇_θ ℓ(θₜ) is the gradient at θₜ, unless θₜ follows θ.
            case [_, ("brackets", ("items", point))] if variable and spelled(point) in self.symbols:
                is_fixed = not isinstance(self.symbols[spelled(point)], Derived)
                if is_fixed and spelled(point).startswith(f"{spelled(variable)}_"):
                    variable = None
        if variable is not None:
            inner = [("sub", ("name", "nabla"), variable)] * (order - 1)
            return self._by(variable, ("product", *inner, *rest))
        function: Value = rest[0]
        scripts: list[Tree] = []
        while not callable(self.value(function)) or function[0] == "sup":
            function, scripts = function[1], [function, *scripts]
        function = self.value(function)
        for _ in range(order):
            function = self._derivative(function)
        head: Tree = ("name", "it")
        for kind, _, script in scripts:
            head = (kind, head, script)
        return self.where(it=function)._item([head, *rest[1:]])

    def _range(self, sub: Any, sup: Any) -> list["Scope"]:
        """The scopes of a sum's terms. An index i runs to range_i, unless limits are printed."""
        if sub is None or (sub[0] == "relation" and sub[2] == "=" and sup is None):
            raise ValueError("a sum needs an index and limits, as in \\sum_{i=1}^n")
        index = sub[1] if sub[0] == "relation" else sub
        name, has_limits = spelled(index), sub[0] == "relation" and sub[2] == "="
        if sub[0] == "relation" and sub[2] == r"\in":
            members = self.value(sub[3])
            return [self.repeated(len(members)).where(**{name: k}) for k in members]
        first = self.number(sub[3]) if has_limits else 1
        last = self.number(sup) if sup else self.get(f"range_{name}")
        if np.isinf(last):
            raise ValueError("an infinite sum is not read: state it for finitely many terms")
        inner = self.repeated(last - first + 1)
        if first % 1 or last % 1:
            raise ValueError(f"a sum cannot run from {first} to {last}")
        scopes = [inner.where(**{name: k}) for k in range(round(first), round(last) + 1)]
        return [s for s in scopes if has_limits or sub is index or s.holds(sub)]

    def _integral(self, low: Any, high: Any, factors: Sequence[Tree]) -> Value:
        if len(factors) < 2 or factors[-2] != ("name", "d"):
            raise ValueError("an integral ends in dx: put a sum under it in brackets")
        integrand, name = factors[:-2] or [("number", "1")], spelled(factors[-1])
        if low is None:
            points, weights = self.get(f"grid_{name}")
        else:
            points, weights = grid(self.number(low), self.number(high))
        inner = self.repeated(len(points))
        values = [inner.where(**{name: x}).number(("product", *integrand)) for x in points]
        return np.tensordot(weights, values, 1)[()]

    def _moment(self, name: str, sub: Any, arguments: Value) -> Value:
        variable = ""
        if sub and sub[0] == "relation" and sub[2] == r"\sim":
            variable, sub = spelled(sub[1]), sub[3]
        match sub:
            case ("product", ("name", "calN"), ("brackets", ("items", *at, mean, spread))):
                m, V = self.number(mean), self.number(spread)
                ones = np.ones(max(np.size(m), len(np.atleast_1d(V))))
                q = Gaussian(m * ones, precision=np.linalg.inv(V) if np.ndim(V) == 2 else ones / V)
                drawn = "name", variable or (spelled(at[0]) if at else "theta")
                sub = "relation", drawn, r"\sim", ("name", "it")
                return self.where(it=q)._moment(name, sub, arguments)
            case ("product", family, *_, ("brackets", ("items", point, *_))):  # q(θ)
                variable, sub = spelled(point), family
        label = "q" if sub is None else spelled(sub)
        law = (
            self.get(f"law_{label}")
            if f"law_{label}" in self.symbols
            else self.value(sub or ("name", "q"))
        )
        if hasattr(law, "quadrature"):
            points, weights = self.get("nodes")(law) if "nodes" in self.symbols else nodes(law)
            law = (
                [{variable: p["theta"]} if variable and "theta" in p else p for p in points],
                weights,
            )
        draws, weights = law
        inner = self.repeated(len(draws))
        values = [np.array([inner.where(**draw).number(x) for draw in draws]) for x in arguments]
        if name == "E":
            return np.tensordot(weights, values[0], 1)[()]
        a, b = (x - np.tensordot(weights, x, 1) for x in (values[0], values[-1]))
        return np.tensordot((a.T * weights).T, b, (0, 0))[()]

    def _optimum(self, kind: str, variable: Any, operand: Tree) -> Value:
        """Where the operand is least or greatest, and its value there."""
        from scipy.optimize import minimize

        if variable is None or kind not in ("min", "max"):
            raise ValueError("an optimum needs its variable, as in \\arg\\min_x")
        if is_subscript(variable, operand, self.symbols):  # maxᵢ gᵢ
            values = [scalar(scope.number(operand)) for scope in self._range(variable, None)]
            at = int(np.argmin(values) if kind == "min" else np.argmax(values))
            return at + 1.0, values[at]
        variable = variable[1] if variable[0] == "relation" and variable[3][1] == "R" else variable
        if not spelled(variable):
            raise ValueError("the checker cannot search a constrained set")
        inner = self.repeated(100)
        name, sign = spelled(variable), 1 if kind == "min" else -1
        start, h = np.asarray(self.get(name), float), self.symbols["step"]

        def f(x: Value) -> Value:
            try:
                return sign * inner.varied(name, x.reshape(start.shape)[()]).number(operand)
            except DomainError:  # outside the family
                return np.inf

        x = minimize(f, start.ravel(), method="Nelder-Mead", options={"xatol": 1e-4}).x
        if not np.all(np.abs(x) < 1e12):
            raise AssertionError(f"the objective has no {kind}imum: it has no bound in {name}")
        for _ in range(2):
            bend = differences(lambda x: differences(f, x, h), x, h)
            x = x - np.linalg.solve(bend, differences(f, x, h))
        return x.reshape(start.shape)[()], sign * f(x)
