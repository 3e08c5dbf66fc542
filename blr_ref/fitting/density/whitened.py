"""A loss in the coordinates ε where q is N(0, I): θ = m + Lε.

The rule is the same in any linear coordinates, and in these the scales and correlations of θ cost
no digits. After a step to N(m′, S⁻¹), the frame takes it up and q is N(0, I) again:

    m ← m + Lm′,    L ← L S^(−½)

The symmetric root keeps each fixed draw in its place; a Cholesky factor would turn them.
"""

from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ...families.full import Gaussian
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm, Functions
from ...problems.loss import Loss
from ...rule.estimators import Estimator
from ...rule.iterate import Iterate


class Frame(NamedTuple):
    """q = N(m, LLᵀ)."""

    m: Array
    L: Array

    @property
    def std(self) -> Array:
        return np.linalg.norm(self.L, axis=1)

    def after(self, q: GaussianFamily) -> "Frame":
        """The frame of a q that is given in this one."""
        s, V = np.linalg.eigh(q.precision)
        return Frame(self.m + self.L @ q.mean, self.L @ (V / np.sqrt(s) @ V.T))

    def is_unbounded(self) -> bool:
        """Whether q is too far or wide for floating point, or too long for its width."""
        std = self.std
        return not (std + abs(self.m)).max() < 1e30 or np.linalg.cond(self.L / std[:, None]) > 5e7

    def gaussian(self) -> Gaussian:
        std = self.std
        root = np.linalg.solve(self.L / std[:, None], np.diag(1 / std))
        return Gaussian(self.m, precision=root.T @ root)


class Whitened(Functions):
    """ℓ(m + Lε) − log |det L|, whose evidence is that of ℓ."""

    def __init__(self, target: DataTerm, frame: Frame) -> None:
        super().__init__({}, None)
        self.target, self.frame, self.has_holes = target, frame, False

    def values(self, thetas: Array) -> Array:
        m, L = self.frame
        return self.target.values(m + thetas @ L.T) - np.linalg.slogdet(L)[1]

    def gradients(self, thetas: Array) -> Array:
        """A draw without a gradient gets that of q itself, and so has no say in the step."""
        m, L = self.frame
        gradients = self.target.gradients(m + thetas @ L.T) @ L
        is_known = np.isfinite(gradients).all(axis=1, keepdims=True)
        self.has_holes |= not is_known.all()
        return np.where(is_known, gradients, thetas)


def in_frame(target: DataTerm, frame: Frame, draws: Estimator) -> Iterate:
    white = Gaussian(np.zeros(frame.m.size), precision=1.0)
    return Iterate(white, Loss.of(Whitened(target, frame)), draws)


def whitening(now: Iterate) -> Whitened:
    assert isinstance(term := now.loss.data_term, Whitened)
    return term


def frame_of(now: Iterate) -> Frame:
    return whitening(now).frame.after(now.q)
