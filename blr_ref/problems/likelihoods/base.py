"""What a likelihood must define, and the defaults of all else that `fit` asks of it."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._base import checks
from ..._base.types import Array
from ..marginals import average

_FORMULAS = {"value", "slope", "bend", "mean", "prediction"}
_SHORTCUTS = (
    *("is_conjugate", "as_weighted", "terms"),
    *("expected", "expected_prediction", "variance", "cdf"),
)


class Likelihood(ABC):
    """How a model's output f explains a target y. Subclass it and define the three methods.

    They are the loss, `value`, its first derivative in f, `slope`, and its second, `bend`.
    f has shape (n,) if the model has one output, and otherwise (n, K). y holds the same n rows of
    the targets, as they were given. `check_loss` tests the derivatives.

    Attributes
    ----------
    dispersion : a dict of the positive numbers that the formulas read, for `fit` to learn
    is_count : set it if y is one of 0, 1, 2, …, so that intervals end at whole numbers

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> class Waiting(Likelihood):  # an exponential waiting time of mean exp(f)
    ...     def value(self, f, y): return f + y * np.exp(-f)
    ...     def slope(self, f, y): return 1 - y * np.exp(-f)
    ...     def bend(self, f, y): return y * np.exp(-f)
    >>> Risk(Linear(1), [0.0, 1.0], [2.0, 5.0], likelihood=Waiting()).gradient([0.0, 0.0])
    array([-4., -5.])
    """

    name: str | None = None  # of a built-in likelihood
    broadcasts = False  # whether f may have a leading axis, with an entry for each of several θ
    is_probability = True  # whether exp(−value), with `log_constant`, sums to 1 over y
    n_classes: int | None = 0  # 0 if y is no label; None for any number, with one output each
    in_units_of_y = False  # whether f is a location of y, so that `fit` may standardise y
    is_conjugate = False  # whether the noise is Gaussian, so that the expected loss is quadratic
    is_count = False  # whether y is one of 0, 1, 2, …
    dispersion: dict[str, float] = {}  # noqa: RUF012  (positive numbers, never changed in place)

    def __init_subclass__(cls) -> None:
        """A parent cannot vouch for its child's formulas, so the child loses its shortcuts."""
        lost = [name for name in ("name", "broadcasts") if name not in vars(cls)]
        for parent in cls.__mro__:
            if _FORMULAS & vars(parent).keys():
                kept = cls.__mro__[: cls.__mro__.index(parent) + 1]
                lost += [name for name in _SHORTCUTS if all(name not in vars(k) for k in kept)]
                break
        for name in lost:
            setattr(cls, name, vars(Likelihood)[name])

    def __repr__(self) -> str:
        held = self.dispersion if isinstance(self.dispersion, dict) else {}
        return f"{type(self).__name__}({', '.join(f'{k}={x:g}' for k, x in held.items())})"

    @abstractmethod
    def value(self, f: Array, y: Array) -> Array:
        """−log p(y | f), constants included: one number for each row."""

    @abstractmethod
    def slope(self, f: Array, y: Array) -> Array:
        """∂value/∂f, shaped like f."""

    def bend(self, f: Array, y: Array) -> Array:
        """∂²value/∂f², shaped like f, or (n, K, K) if the outputs interact."""
        raise ValueError(
            f"this needs the likelihood's second derivative. Give {type(self).__name__} a method "
            "bend(f, y), or use curvature='reparameterization'."
        )

    @property
    def has_bend(self) -> bool:
        return getattr(self.bend, "__func__", None) is not Likelihood.bend

    def on_stack(self, formula: str, F: Array, y: Array) -> Array:
        """The "value", "slope" or "bend" for each of a stack of outputs f."""
        method = getattr(self, formula)
        if self.broadcasts:
            return method(F, y)
        results = np.array([method(f, y) for f in F], dtype=float)
        return results if results.ndim > 1 else (results * np.ones(F.T.shape)).T  # a constant

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
        """Check y against the shape of f, and return a copy in the form that the formulas read."""
        targets = np.array(y)
        if targets.dtype.kind in "biuf":
            checks.array("y", y)
        if targets.shape[:1] != shape[:1]:
            raise ValueError(
                f"y must have an entry for each of the {shape[0]} rows of X, but has shape "
                f"{targets.shape}."
            )
        return targets

    def log_constant(self, weights: Array, n_outputs: int) -> float:
        """log p(y | f) + Σ w · value, which only the evidence needs."""
        return 0.0

    def as_weighted(self) -> tuple[Likelihood, float, float]:
        """(other, weight, constant), with value = weight · other.value + constant."""
        return self, 1.0, 0.0

    # Dispersions

    @property
    def dispersion_powers(self) -> dict[str, int]:
        """The power of y's unit that each dispersion carries."""
        return dict.fromkeys(self.dispersion, 0)

    @property
    def dispersion_bounds(self) -> dict[str, tuple[float, float]]:
        """Where to look for each dispersion, in units where y has variance 1."""
        return dict.fromkeys(self.dispersion, (1e-6, 1e6))

    def with_dispersion(self, **values: float) -> Likelihood:
        """A copy, in which these dispersions are replaced."""
        if unknown := values.keys() - self.dispersion.keys():
            raise ValueError(
                f"dispersion names {min(unknown)!r}, but {type(self).__name__} has "
                f"{list(self.dispersion) or 'none'}. Leave it out."
            )
        if not values:
            return self
        other = copy.copy(self)
        other.dispersion = self.dispersion | {k: checks.positive(k, x) for k, x in values.items()}
        return other

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        """A constant output, and dispersions, from which to start a fit to y with weights w."""
        return 0.0, self

    # Averages over one output f ~ N(m, v)

    def terms(self, f: Array, y: Array) -> Array:
        """The value, the slope and the bend, as rows."""
        return np.array(np.broadcast_arrays(self.value(f, y), self.slope(f, y), self.bend(f, y)))

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        """E[value], E[slope] and E[bend], as rows."""
        if self.has_bend:
            return average(self.terms, m, v, y)

        def by_stein(f: Array, row: Array) -> Array:  # E[ℓ″] = E[(f − m)(ℓ′(f) − ℓ′(m))]/v
            rows = row.astype(int)
            slope = self.slope(f, y[rows])
            bend = (f - m[rows]) * (slope - centre[rows]) / v[rows]
            return np.array([self.value(f, y[rows]), slope, bend])

        centre, v = self.slope(m, y), np.maximum(v, 1e-12 * (1 + m * m))
        return average(by_stein, m, v, np.arange(len(m), dtype=float))

    # Prediction

    def mean(self, f: Array) -> Array:
        """E[y | f]."""
        return f

    def variance(self, f: Array) -> Array | None:
        """Var[y | f], if it is known."""
        return None

    def prediction(self, f: Array) -> Array:
        """What `predict` averages over the posterior."""
        return self.mean(f)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return average(lambda f, _: self.prediction(f)[None], m, v, m)[0]

    def cdf(self, f: Array, y: Array) -> Array:
        """P(target ≤ y | f). With it, an interval is of a new target, and not of the prediction."""
        raise NotImplementedError

    @property
    def has_cdf(self) -> bool:
        return getattr(self.cdf, "__func__", None) is not Likelihood.cdf


def numbers(y: ArrayLike, shape: tuple[int, ...]) -> Array:
    y = checks.array("y", y)
    if y.shape != shape and (len(shape), y.shape) != (1, (*shape, 1)):
        raise ValueError(
            f"y must have shape {shape}, to match the rows of X and the model's outputs, "
            f"but has shape {y.shape}."
        )
    return y.reshape(shape)
