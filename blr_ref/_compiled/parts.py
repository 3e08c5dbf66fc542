"""A data term and a network that run on kernels, and which jobs are worth them."""

from operator import attrgetter
from typing import TypeVar

from .._base.noise import Stream
from .._base.types import Array, Derivatives, Indices
from ..problems.examples import Examples
from ..problems.mlp import MLP
from ..problems.risk import Risk
from . import averages, cache, formulas

_T = TypeVar("_T")

# Rough seconds that a twin saves for each θ of a network, and for each exp or tanh.
_PER_PASS, PER_NUMBER = 2e-5, 1e-8
WORTH_A_RUN = 0.1  # what a run of known length must save
_WORTH_A_CALL = 1.5e-4  # what a lone call must, as it is likely to be one of many

_METHODS = attrgetter(*(f"{name}.__func__" for name in (
    "gradient", "curvature", "likelihood.slope", "likelihood.bend", "model.forward",
    "model.backward", "model.backpropagate", "model.layers", "model.outputs", "model.jacobian",
    "model.residual_curvature", "model.sigma.value", "model.sigma.slope", "model.sigma.bend",
)), "__class__", "likelihood.__class__", "model.__class__", "model.sigma.__class__")  # fmt: skip
_served: set[object] = set()


def speed_up(part: object, calls: int | None) -> object:
    if isinstance(part, Risk) and formulas.is_ours(type(part)) and not part.overridden():
        twin = speed_up(part.examples, calls)
        return part if twin is part.examples else _as(type(part), part, _term=twin)
    if type(part) is Examples and is_served(part):
        return _as(CompiledExamples, part, original=part, calls=calls)
    if type(part) is MLP and formulas.is_network(part):
        return _as(CompiledMLP, part, calls=calls)
    return part


class CompiledMLP(MLP):
    calls: int | None

    def outputs(self, thetas: Array, X: Array) -> Array:
        if len(thetas) > 16 and _takes(self, thetas, X, self.calls, share=0.5):
            return averages.outputs(self, thetas, X)
        return super().outputs(thetas, X)


class CompiledExamples(Examples):
    model: MLP
    original: Examples | None = None  # Its tiles are kept from one job to the next.
    calls: int | None = None

    def batch(self, rows: Indices) -> Examples:
        batch = super().batch(rows)
        return _as(CompiledExamples, batch, original=batch, calls=self.calls)

    def values(self, thetas: Array) -> Array:
        if len(thetas) <= 16:
            return super().values(thetas)
        return _as(Examples, self, model=speed_up(self.model, self.calls)).values(thetas)

    def gradients(self, thetas: Array) -> Array:
        if self._takes(thetas):
            return averages.gradients(self, thetas)
        return super().gradients(thetas)

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        twin = self._takes(thetas) and averages.average(self, thetas, weights, kind, ndim)
        return twin or super().average(thetas, weights, kind, ndim)

    def _takes(self, thetas: Array) -> bool:
        return _takes(self.model, thetas, self.X, self.calls) and is_served(self)


def heat_map(stream: Stream, means: Array, stds: Array, samples: int) -> Array | None:
    saving = len(stds) * samples * (len(means) + 100) * 4 * PER_NUMBER
    if saving < WORTH_A_RUN or not cache.available():
        return None
    return averages.heat_map(stream, means, stds, samples)


def _as(kind: type[_T], part: object, **changes: object) -> _T:
    """A shallow copy, of another class."""
    twin = object.__new__(kind)
    vars(twin).update(vars(part), **changes)
    return twin


def is_served(examples: Examples) -> bool:
    try:  # `serves` takes as long as a small average, so remember the methods that it passed.
        methods = _METHODS(examples), examples.offset is None
    except AttributeError:
        return False
    if methods not in _served and formulas.serves(examples):
        _served.add(methods)
    return methods in _served


def _takes(model: MLP, thetas: Array, X: Array, calls: int | None, share: float = 1.0) -> bool:
    """Whether this stack is worth a kernel, and fits: kernels do not check their indices."""
    sizes = model.sizes  # A linear model's reference takes all θ at once, and so has no passes.
    each = share * (_PER_PASS * (len(sizes) - 2) + PER_NUMBER * len(X) * sum(sizes[1:]))
    fits = thetas.shape[1:] == (model.n_params,) and X.shape[1:] == sizes[:1]
    return is_worth(len(thetas), len(thetas) * each, calls) and fits and cache.available()


def is_worth(n_thetas: int, saving: float, calls: int | None) -> bool:
    if calls is None:
        return n_thetas >= 8 and saving >= _WORTH_A_CALL
    return calls * saving >= WORTH_A_RUN
