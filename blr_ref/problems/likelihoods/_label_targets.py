"""How labels are checked and coded for the formulas: as ±1 for two classes, or else one-hot."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..._base.types import Array
from .base import Likelihood, numbers


class Binary(Likelihood):
    n_classes = 2

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y = numbers(y, shape)
        if not (((y == 0) | (y == 1)).all() or (abs(y) == 1).all()):
            raise ValueError(
                f"y must hold the labels 0/1 or -1/+1 for likelihood={self.name or self!r}, but "
                f"holds {np.unique(y)[:6].tolist()}. Recode it, as in y == positive_label."
            )
        return np.where(y == 1, 1.0, -1.0)

    def prediction(self, f: Array) -> Array:
        """The probability of +1: exp(−ℓ), normalised over the two labels."""
        return expit(self.value(f, -np.ones_like(f)) - self.value(f, np.ones_like(f)))

    def mean(self, f: Array) -> Array:
        return 2 * self.prediction(f) - 1


def odds(y: Array, w: Array) -> float:
    """Of the label +1, with half an example added to each class."""
    return float((w @ (y > 0) + 0.5) / (w @ (y < 0) + 0.5))


class OneOfK(Likelihood):
    n_classes = None

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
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
