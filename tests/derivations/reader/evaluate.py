"""The value of a parsed expression, given a page's symbols."""

import functools
import inspect

import numpy as np
from scipy.optimize import minimize

from .algebra import OPERATORS, Row, differences, plus, power, times, transposed
from .symbols import Derived

_RENAMED = {"lambda": "lam", "I": "Id", "l": "el", "O": "Oh", "*": "star", "calN": "N_pdf"}
_T, _ONE = ("name", "t"), ("number", "1")
_TIMES = {("signed", _T, "+", _ONE): "next", ("signed", _T, "-", _ONE): "prev"}
_PREFIXES = {*OPERATORS, "nabla", "partial", "sum", "prod", "int", "E", "Cov", "Var", "arg"}


class Unbound(KeyError):
    pass


def spelled(tree):
    """A symbol's name in Python, such as g_hat, m_next or beta_1. None if it is no symbol."""
    match tree:
        case ("name" | "number", text):
            return _RENAMED.get(text, text)
        case ("accent", accent, base) if name := spelled(base):
            return f"{name}_{accent}"
        case ("prime", base) if name := spelled(base):
            return f"{name}p" if name.endswith(("_p", "_pp")) else f"{name}_p"
        case ("sup", base, ("name", "*" | "star" | "ast")) if name := spelled(base):
            return f"{name}_star"
        case ("sub", base, index) if name := spelled(base):
            parts = index[1:] if index[0] in ("product", "items") else [index]
            names = [_TIMES.get(part) or spelled(part) for part in parts]
            return f"{name}_{''.join(names)}" if all(names) else None
    return None


def _scripts(tree):
    """An operator's name, its subscript and its superscript."""
    found = {}
    while tree[0] in ("sub", "sup"):
        found[tree[0]], tree = tree[2], tree[1]
    return tree[1] if tree[0] == "name" else None, found.get("sub"), found.get("sup")


@functools.cache
def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty]


class Scope:
    """Symbols by their Python names. `used` collects those that were read."""

    def __init__(self, symbols, used, memory=None):
        self.symbols, self.used, self.memory = symbols, used, memory

    def where(self, **changes):
        return Scope(self.symbols | changes, self.used)

    def varied(self, name, value):
        """Change a variable, and whatever a `vary_` function says follows from it."""
        if setter := self.symbols.get(f"vary_{name}"):
            return self.where(**self.where(**{name: value}).call(setter))
        return self.where(**{name: value})

    def get(self, name):
        if name not in self.symbols:
            raise Unbound(name)
        self.used.add(name)
        found = self.symbols[name]
        if isinstance(found, Derived):
            return found.function(self) if found.takes_scope else self.call(found.function)
        return found

    def call(self, function):
        """A function written without arguments takes the symbols that its parameters name."""
        return function(*map(self.get, _parameters(function)))

    def number(self, tree):
        return self.plain(self.value(tree))

    def plain(self, x):
        if hasattr(x, "log_pdf"):
            return self.apply(x, [self.get("theta")])
        return self.plain(self.call(x)) if callable(x) else x

    def apply(self, function, arguments):
        if hasattr(function, "log_pdf"):
            return np.exp(function.log_pdf(np.atleast_1d(*arguments)))
        return function(*arguments)

    def argument(self, tree):
        """A distribution stays one, and a function becomes its value."""
        x = self.value(tree)
        return self.call(x) if callable(x) else x

    def value(self, tree):
        if self.memory is None:
            return self._value(tree)
        if tree not in self.memory:
            inner = Scope(self.symbols, set(), self.memory)
            self.memory[tree] = inner._value(tree), inner.used
        result, used = self.memory[tree]
        self.used |= used
        return result

    def _value(self, tree):
        if tree[0] != "number" and (name := spelled(tree)) in self.symbols:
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
            case ("sup", base, ("name", "top")):
                return transposed(self.number(base))
            case ("sup", base, exponent):
                return power(self.number(base), self.number(exponent))
            case ("sub", base, index):
                return self._entry(base, index, name)
            case ("prime", base) if callable(function := self.value(base)):
                return self._derivative(function)
            case ("brackets", ("items", x)):
                return self.argument(x)
            case ("brackets", ("items", *xs)):
                return np.concatenate([np.ravel(self.number(x)) for x in xs])
            case ("inner", ("items", a, b)):
                return np.vdot(self.number(a), self.number(b))
            case ("norm" | "abs" as kind, x):
                return (np.linalg.norm if kind == "norm" else np.abs)(self.number(x))
            case ("underbrace", x, label):
                if not np.allclose(self.number(x), self.number(label), rtol=1e-6, atol=0):
                    raise AssertionError("an underbrace is not what its label says")
                return self.number(x)
            case ("matrix", *rows):
                cells = [[self.number(cell) for cell in row[1:]] for row in rows]
                if len(cells[0]) == 1 and np.ndim(cells[0][0]) < 2:
                    return np.concatenate([np.ravel(cell) for (cell,) in cells])
                return np.block(cells)
            case ("cases", *rows):
                for _, x, *test in rows:
                    if all(map(self._holds, test)):
                        return self.number(x)
                raise ValueError("none of the cases holds")
        raise Unbound(name or f"no meaning for {tree}")

    def _holds(self, relation):
        _, left, sign, right = relation
        if sign in (r"\in", r"\notin"):
            return (self.number(left) in self.value(right)) == (sign == r"\in")
        a, b = self.number(left), self.number(right)
        if sign == r"\neq":
            return a != b
        return {"=": a == b, "<": a < b, ">": a > b, r"\le": a <= b, r"\ge": a >= b}[sign]

    def _entry(self, base, index, name):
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

    def _derivative(self, function):
        h = self.symbols["step"]

        @functools.wraps(function)
        def derivative(x, *rest):
            return differences(lambda x: function(x, *rest), x, h)

        return derivative

    def _by(self, variable, tree):
        """∂ tree/∂ variable, where the variable may be an entry of a vector or a matrix."""
        name = spelled(variable)
        if name not in self.symbols and variable[0] == "sub":
            whole, parts = self._by(variable[1], tree), variable[2]
            parts = parts[1:] if parts[0] == "product" else [parts]
            return whole[(..., *(round(self.number(k)) - 1 for k in parts))][()]
        x, h = self.get(name), self.symbols["step"]
        return differences(lambda x: self.varied(name, x).number(tree), x, h)

    def _fraction(self, top, bottom):
        d = ("name", "partial"), ("name", "d")
        if top[0] == bottom[0] == "product" and top[1] == bottom[1] in d and len(bottom) == 3:
            if top[1] == d[0] or "d" not in self.symbols:
                return self._by(bottom[2], ("product", *top[2:]))
        a, b = self.number(top), self.number(bottom)
        if np.ndim(b) == 2:
            raise TypeError("a matrix cannot divide: write its inverse")
        return Row(a.vector / b) if isinstance(a, Row) else a / b

    # Products. An item is a factor with whatever it takes as its argument.

    def _product(self, factors):
        result, join = None, times
        while factors:
            if factors[0] in (("name", "circ"), ("name", "cdot")):
                join, factors = np.multiply if factors[0][1] == "circ" else times, factors[1:]
            n = self._length(factors)
            item = self._item(factors[:n])
            result = item if result is None else join(self.plain(result), self.plain(item))
            factors, join = factors[n:], times
        return result

    def _length(self, factors):
        first, name = factors[0], _scripts(factors[0])[0]
        if name in ("sum", "prod", "int"):
            return len(factors)
        if self._operator_fraction(first) or (name in _PREFIXES and name not in self.symbols):
            return 1 + self._length(factors[1:])
        following = factors[1] if len(factors) > 1 else ("",)
        while following[0] in ("sup", "sub"):
            following = following[1]
        if following[0] == "brackets" and first[0] in ("name", "sub", "prime", "accent"):
            function = self.value(first)
            return 1 + (callable(function) or hasattr(function, "log_pdf"))
        return 1

    def _operator_fraction(self, tree):
        """The variable of ∂/∂x."""
        match tree:
            case ("frac", ("name", "partial" | "d"), ("product", ("name", "partial" | "d"), x)):
                return x

    def _item(self, factors):
        if len(factors) == 1:
            return self.value(factors[0])
        (name, sub, sup), first, rest = _scripts(factors[0]), factors[0], factors[1:]
        operand = rest[0] if len(rest) == 1 else ("product", *rest)
        if name in ("sum", "prod"):
            terms = [scope.number(operand) for scope in self._range(sub, sup)]
            return (np.sum if name == "sum" else np.prod)(terms, axis=0)
        if name == "int":
            return self._integral(sub, sup, rest)
        if variable := self._operator_fraction(first):
            return self._by(variable, operand)
        if name in ("nabla", "partial"):
            return self._gradient(sub, 1 if sup is None else round(self.number(sup)), rest)
        if name == "arg":
            return self._optimum(*_scripts(rest[0])[:2], ("product", *rest[1:]))[0]
        if name in ("min", "max") and sub:
            return self._optimum(name, sub, operand)[1]
        scripts = []  # In f(x)² the power is of the value.
        while len(rest) == 1 and operand[0] in ("sup", "sub") and _scripts(operand)[0] is None:
            scripts, operand = [operand, *scripts], operand[1]
        if operand[0] != "brackets":
            scripts, operand = [], scripts[-1] if scripts else operand
        arguments = operand[1][1:] if operand[0] == "brackets" else [operand]
        if name in ("E", "Cov", "Var") and name not in self.symbols:
            result = self._moment(name, sub, arguments)
        elif name in OPERATORS and name not in self.symbols:
            result = OPERATORS[name](*map(self.number, arguments))
            result = result if sup is None else power(result, self.number(sup))
        else:
            result = self.apply(self.value(first), list(map(self.argument, arguments)))
        for kind, _, script in scripts:
            result = self.where(it=result).value((kind, ("name", "it"), script))
        return result

    def _gradient(self, variable, order, rest):
        if variable is not None:
            inner = [("sub", ("name", "nabla"), variable)] * (order - 1)
            return self._by(variable, ("product", *inner, *rest))
        function, scripts = rest[0], []
        while not callable(self.value(function)) or function[0] == "sup":
            function, scripts = function[1], [function, *scripts]
        function = self.value(function)
        for _ in range(order):
            function = self._derivative(function)
        head = ("name", "it")
        for kind, _, script in scripts:
            head = (kind, head, script)
        return self.where(it=function)._item([head, *rest[1:]])

    def _range(self, sub, sup):
        """The scopes of a sum's terms. An index i runs to range_i, unless limits are printed."""
        index = sub[1] if sub[0] == "relation" else sub
        name, has_limits = spelled(index), sub[0] == "relation" and sub[2] == "="
        if sub[0] == "relation" and sub[2] == r"\in":
            return [self.where(**{name: k}) for k in self.value(sub[3])]
        first = round(self.number(sub[3])) if has_limits else 1
        last = round(self.number(sup)) if has_limits else self.get(f"range_{name}")
        scopes = [self.where(**{name: k}) for k in range(first, last + 1)]
        return [s for s in scopes if has_limits or sub is index or s._holds(sub)]

    def _integral(self, low, high, factors):
        *integrand, d, variable = factors
        assert d == ("name", "d"), "an integral ends in dx"
        name = spelled(variable)
        if low is None:
            points, weights = self.get(f"grid_{name}")
        else:
            (z, w), a, b = np.polynomial.legendre.leggauss(80), self.number(low), self.number(high)
            points, weights = a + (b - a) * (z + 1) / 2, w * (b - a) / 2
        values = [self.where(**{name: x}).number(("product", *integrand)) for x in points]
        return np.tensordot(weights, values, 1)[()]

    def _moment(self, name, sub, arguments):
        label = "q" if sub is None else spelled(sub)
        law = (
            self.get(f"law_{label}")
            if f"law_{label}" in self.symbols
            else self.value(sub or ("name", "q"))
        )
        draws, weights = self.get("nodes")(law) if hasattr(law, "quadrature") else law
        values = [np.array([self.where(**draw).number(x) for draw in draws]) for x in arguments]
        if name == "E":
            return np.tensordot(weights, *values, 1)[()]
        a, b = (x - np.tensordot(weights, x, 1) for x in (values[0], values[-1]))
        return np.tensordot((a.T * weights).T, b, (0, 0))[()]

    def _optimum(self, kind, variable, operand):
        """Where the operand is least or greatest, and its value there."""
        name, sign = spelled(variable), 1 if kind == "min" else -1
        start, h = np.asarray(self.get(name), float), self.symbols["step"]

        def f(x):
            try:
                return sign * self.varied(name, x.reshape(start.shape)[()]).number(operand)
            except ValueError:  # outside the family
                return np.inf

        x = minimize(f, start.ravel(), method="Nelder-Mead", options={"xatol": 1e-4}).x
        for _ in range(2):
            bend = differences(lambda x: differences(f, x, h), x, h)
            x = x - np.linalg.solve(bend, differences(f, x, h))
        return x.reshape(start.shape)[()], sign * f(x)
