"""How labels are checked and coded for the formulas: as ±1 for two classes, or else one-hot."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..._base import checks, tables
from ..._base.types import Array
from ..marginals import Terms
from .base import Likelihood, numbers


class Binary(Likelihood):
    n_classes = 2

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y = numbers(y, shape)
        if not (((y == 0) | (y == 1)).all() or (abs(y) == 1).all()):
            raise ValueError(
                f"y must hold the labels 0/1 or -1/+1 for likelihood={self.name or self!r}, but "
                f"holds {np.unique(y)[:6].tolist()}. Recode it, as in y == positive_label. "
                "A Risk also takes probabilities, from 0 to 1."
            )
        return np.where(y == 1, 1.0, -1.0)

    def prediction(self, f: Array) -> Array:
        """The probability of +1: exp(−ℓ), normalised over the two labels."""
        return expit(self.value(f, -np.ones_like(f)) - self.value(f, np.ones_like(f)))

    def mean(self, f: Array) -> Array:
        return 2 * self.prediction(f) - 1


class Soft(Binary):
    """The label +1 has a probability p, and the loss is pℓ(+1, f) + (1 − p)ℓ(−1, f).

    The formulas read the label's mean, y = 2p − 1.
    """

    def __init__(self, hard: Likelihood) -> None:
        self.hard, self.broadcasts = hard, hard.broadcasts

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return 2 * numbers(y, shape) - 1

    def value(self, f: Array, y: Array) -> Array:
        return _over_label(self.hard.value, f, y)

    def slope(self, f: Array, y: Array) -> Array:
        return _over_label(self.hard.slope, f, y)

    def bend(self, f: Array, y: Array) -> Array:
        return _over_label(self.hard.bend, f, y)

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return _over_label(lambda m, label: self.hard.expected(m, v, label), m, y)


def _over_label(formula: Terms, f: Array, y: Array) -> Array:
    return ((1 + y) * formula(f, np.ones_like(y)) + (1 - y) * formula(f, -np.ones_like(y))) / 2


def for_labels(likelihood: Likelihood, y: ArrayLike) -> Likelihood:
    """The likelihood, or its `Soft` form if it has two classes and y holds probabilities."""
    reads_signs = type(likelihood).targets is Binary.targets
    if not reads_signs or (p := tables.as_array("y", y)).dtype.kind != "f":
        return likelihood
    return Soft(likelihood) if ((0 <= p) & (p <= 1)).all() and (p % 1).any() else likelihood


def odds(y: Array, w: Array) -> float:
    """Of the label +1, with half an example added to each class."""
    return float((w @ (y > 0) + 0.5) / (w @ (y < 0) + 0.5))


class OneOfK(Likelihood):
    n_classes = None

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        if len(shape) == 2 and tables.as_array("y", y).shape == shape:  # soft labels
            p = checks.probabilities("y", numbers(y, shape))
            return p / p.sum(axis=1, keepdims=True)  # The slope relies on a sum of exactly 1.
        y = numbers(y, shape[:1])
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
