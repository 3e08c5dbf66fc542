"""The loss ℓ(y, f) = −log p(y | f) of one example, and its two derivatives in the output f."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, gammaln, log_softmax, softmax

from .._base import checks
from .._base.types import Array


class Likelihood(ABC):
    """How a model's output f explains a target y. Subclass it and define the three methods.

    f has shape (n,) if the model has one output, and otherwise (n, K). y holds the same n rows of
    the targets, as they were given. `check_loss` tests the derivatives.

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

    broadcasts = False  # whether f may have a leading axis, with an entry for each of several θ
    is_probability = True  # whether exp(−value), with `log_constant`, sums to 1 over y

    def __init_subclass__(cls) -> None:
        if "broadcasts" not in vars(cls):  # A parent cannot vouch for its child's formulas.
            cls.broadcasts = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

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


class Squared(Likelihood):
    """Gaussian noise, whose precision is the example's weight."""

    broadcasts = True

    def value(self, f: Array, y: Array) -> Array:
        return (f - y) ** 2 / 2

    def slope(self, f: Array, y: Array) -> Array:
        return f - y

    def bend(self, f: Array, y: Array) -> Array:
        return 1.0 + 0.0 * f

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return _numbers(y, shape)

    def log_constant(self, weights: Array, n_outputs: int) -> float:
        return n_outputs * float(np.log(weights[weights > 0] / (2 * np.pi)).sum()) / 2


class Logistic(Likelihood):
    """A label y = ±1, with p(y | f) = 1/(1 + exp(−yf))."""

    broadcasts = True

    def value(self, f: Array, y: Array) -> Array:
        return np.logaddexp(0.0, -y * f)

    def slope(self, f: Array, y: Array) -> Array:
        return -y * expit(-(y * f))

    def bend(self, f: Array, y: Array) -> Array:
        return expit(y * f) * expit(-(y * f))

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return _signs(y, shape, "logistic")


class SmoothedHinge(Likelihood):
    """The support-vector machine's loss of the margin z = yf (the report, §3.1).

    It is ½ − z below 0, (1 − z)²/2 on [0, 1), and 0 above.
    """

    broadcasts, is_probability = True, False

    def value(self, f: Array, y: Array) -> Array:
        z = y * f
        return np.where(z < 0, 0.5 - z, np.maximum(1 - z, 0.0) ** 2 / 2)

    def slope(self, f: Array, y: Array) -> Array:
        return -y * np.minimum(np.maximum(1.0 - y * f, 0.0), 1.0)

    def bend(self, f: Array, y: Array) -> Array:
        return 1.0 * ((y * f >= 0.0) & (y * f < 1.0))

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return _signs(y, shape, "smoothed_hinge")


class Poisson(Likelihood):
    """A count of rate exp(f)."""

    broadcasts = True

    def value(self, f: Array, y: Array) -> Array:
        return np.exp(f) - y * f + gammaln(y + 1.0)

    def slope(self, f: Array, y: Array) -> Array:
        return np.exp(f) - y

    def bend(self, f: Array, y: Array) -> Array:
        return np.exp(f)

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y = _numbers(y, shape)
        if (wrong := y[(y < 0) | (y % 1 != 0)]).size:
            raise ValueError(
                f"y must hold counts 0, 1, 2, … for a Poisson, but holds {wrong[0]:g}."
            )
        return y


class Softmax(Likelihood):
    """One of K classes, with probabilities p ∝ exp(f). The formulas read y one-hot."""

    broadcasts = True

    def value(self, f: Array, y: Array) -> Array:
        return -(y * log_softmax(f, axis=-1)).sum(axis=-1)

    def slope(self, f: Array, y: Array) -> Array:
        return softmax(f, axis=-1) - y

    def bend(self, f: Array, y: Array) -> Array:
        p = softmax(f, axis=-1)
        return p[..., :, None] * (np.eye(f.shape[-1]) - p[..., None, :])  # diag(p) − ppᵀ

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y = _numbers(y, shape[:1])
        if len(shape) == 1:
            raise ValueError(
                "likelihood='softmax' needs a model with one output for each class, but this has "
                "one. Add outputs, or use likelihood='logistic'."
            )
        if (wrong := y[~np.isin(y, np.arange(shape[1]))]).size:
            raise ValueError(
                f"y must hold the classes 0 to {shape[1] - 1}, one for each output of the model, "
                f"but holds {wrong[0]:g}. Recode it, as with numpy.unique(y, return_inverse=True)."
            )
        return 1.0 * (y[:, None] == np.arange(shape[1]))


LIKELIHOODS: dict[str, Likelihood] = {
    "squared": Squared(),
    "logistic": Logistic(),
    "smoothed_hinge": SmoothedHinge(),
    "poisson": Poisson(),
    "softmax": Softmax(),
}


def as_likelihood(likelihood: str | Likelihood) -> Likelihood:
    if isinstance(likelihood, Likelihood):
        return likelihood
    checks.not_a_class("likelihood", likelihood)
    if hasattr(likelihood, "slope"):
        raise TypeError(f"likelihood's class {type(likelihood).__name__} must extend Likelihood.")
    return LIKELIHOODS[checks.choice("likelihood", likelihood, LIKELIHOODS)]


def _numbers(y: ArrayLike, shape: tuple[int, ...]) -> Array:
    y = checks.array("y", y)
    if y.shape != shape and (len(shape), y.shape) != (1, (*shape, 1)):
        raise ValueError(
            f"y must have shape {shape}, to match the rows of X and the model's outputs, "
            f"but has shape {y.shape}."
        )
    return y.reshape(shape)


def _signs(y: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    y = _numbers(y, shape)
    if not (np.isin(y, (0, 1)).all() or np.isin(y, (-1, 1)).all()):
        raise ValueError(
            f"y must hold the labels 0/1 or -1/+1 for likelihood={name!r}, but holds "
            f"{np.unique(y)[:6].tolist()}. Recode it, as in y == positive_label."
        )
    return np.where(y == 1, 1.0, -1.0)
