"""Four losses of two parameters. Each function takes one point, or a stack of them."""

import numpy as np
from scipy.special import expit

from blr_ref._base.types import Array, Derivatives, Function
from blr_ref.problems.loss import Loss

LIMITS = (-4.0, 4.0), (-3.0, 3.0)  # The part of the plane that is shown.


class Landscape(Loss):
    """A loss that evaluates all of q's points at once, so that a path keeps up with the mouse."""

    def __init__(self, value: Function, gradient: Function, hessian: Function) -> None:
        super().__init__(value, gradient, hessian)
        self._stacked = value, gradient, hessian

    def values(self, thetas: Array) -> Array:
        return self._stacked[0](thetas)

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        _, gradient, hessian = self._stacked
        G = np.tensordot(weights, hessian(thetas), 1) if ndim else np.zeros(())
        return Derivatives(weights @ gradient(thetas), np.diag(G) if ndim == 1 else G)


def _outer(v: Array) -> Array:
    return v[..., :, None] * v[..., None, :]


def _bowl() -> Landscape:
    """(θ − c)ᵀA(θ − c)/2, whose posterior is N(c, A⁻¹)."""
    A, c = np.array([[3.0, -3.2], [-3.2, 5.0]]), np.array([0.5, 0.0])
    return Landscape(
        lambda t: ((t - c) @ A * (t - c)).sum(axis=-1) / 2,
        lambda t: (t - c) @ A,
        lambda t: np.broadcast_to(A, (*t.shape, 2)),
    )


def _banana() -> Landscape:
    """(θ₁ − 1)²/4 + r², where r = θ₂ + 1.5 − θ₁²/4 is the height above a parabola."""

    def r(t: Array) -> Array:
        return t[..., 1] + 1.5 - t[..., 0] ** 2 / 4

    def slope(t: Array) -> Array:
        return t * [-0.5, 0] + [0, 1]

    return Landscape(
        lambda t: (t[..., 0] - 1) ** 2 / 4 + r(t) ** 2,
        lambda t: (t - 1) * [0.5, 0] + 2 * r(t)[..., None] * slope(t),
        lambda t: (0.5 - r(t))[..., None, None] * np.diag([1.0, 0]) + 2 * _outer(slope(t)),
    )


def _logistic() -> Landscape:
    """Σ log(1 + exp(−yᵢxᵢᵀθ)) + ‖θ‖²/8 on separable data, whose posterior is skewed."""
    Z = np.array([[3.0, -2.0], [-1.0, 3.0], [2.0, 1.0], [2.5, -2.5], [0.5, 2.0]])  # Rows yᵢxᵢ.
    return Landscape(
        lambda t: np.logaddexp(0, -t @ Z.T).sum(axis=-1) + (t * t).sum(axis=-1) / 8,
        lambda t: t / 4 - expit(-t @ Z.T) @ Z,
        lambda t: np.eye(2) / 4 + np.tensordot(expit(t @ Z.T) * expit(-t @ Z.T), _outer(Z), 1),
    )


def _two_wells() -> Landscape:
    """A sharp Gaussian well and a wide one, equally deep, in the bowl ‖θ‖²/8."""
    centres = np.array([[-1.8, -0.9], [1.5, 0.6]])
    depths, precisions = np.array([4.5, 4.5]), np.array([0.5, 1.3]) ** -2

    def dips(t: Array) -> Array:
        return depths * np.exp(-precisions * ((t[..., None, :] - centres) ** 2).sum(axis=-1) / 2)

    def pulls(t: Array) -> Array:
        return precisions[:, None] * (t[..., None, :] - centres)

    def hessian(t: Array) -> Array:
        each = precisions[:, None, None] * np.eye(2) - _outer(pulls(t))
        return np.eye(2) / 4 + (dips(t)[..., None, None] * each).sum(axis=-3)

    return Landscape(
        lambda t: (t * t).sum(axis=-1) / 8 - dips(t).sum(axis=-1),
        lambda t: t / 4 + (dips(t)[..., None] * pulls(t)).sum(axis=-2),
        hessian,
    )


LOSSES = {"bowl": _bowl(), "banana": _banana(), "logistic": _logistic(), "two wells": _two_wells()}
STARTS = {"bowl": (-3, 0), "banana": (-3, 0), "logistic": (-2, -1), "two wells": (-1, 2)}
