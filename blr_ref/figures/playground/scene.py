"""A loss, the view of it, and its exact posterior p = exp(−ℓ)/Z, summed on a grid."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blr_ref._base import checks
from blr_ref._base.types import Array, Function
from blr_ref.problems.loss import Loss, check_fits

from .landscapes import LIMITS, LOSSES, STARTS

MASSES = 1 - np.exp([-1 / 2, -2])  # Within one and two standard deviations of a Gaussian's mean.
_TAIL = 14.0  # Where ℓ is this far above its least value, p is negligible.


class Exact(NamedTuple):
    log_z: float
    levels: Array  # The values of ℓ whose contours hold MASSES.


@dataclass(eq=False)
class Scene:
    loss: Loss
    limits: Array
    start: tuple[float, float]
    precision: Array  # Of the first q.
    n_points: int = 32  # Of the quadrature, along each axis.
    n_grid: int = 161
    curvature: str = "hessian"
    note: str = ""

    def grid(self, box: Array) -> tuple[Array, Array]:
        """Points that cover a box, and ℓ at each: infinite outside its domain."""
        points = np.stack(np.meshgrid(*np.linspace(box[:, 0], box[:, 1], self.n_grid).T), axis=-1)
        with np.errstate(all="ignore"):
            values = self.loss.values(points.reshape(-1, 2)).reshape(points.shape[:2])
        return points, np.where(np.isfinite(values), values, np.inf)

    @cached_property
    def view(self) -> tuple[Array, Array]:
        return self.grid(self.limits)

    @cached_property
    def exact(self) -> Exact | None:
        """Grow or shrink the grid until it fits p. None if it never does, as when Z = ∞."""
        box, (points, values) = self.limits, self.view
        for _ in range(10):
            held = points[values <= values.min() + _TAIL]
            tight, width = np.column_stack([held.min(axis=0), held.max(axis=0)]), np.ptp(box, 1)
            cell = width / (self.n_grid - 1)
            cut = abs(tight - box) < cell[:, None] / 2
            if not cut.any() and (np.ptp(tight, 1) > width / 4).all():
                values = np.sort(values, axis=None)
                mass = np.cumsum(np.exp(values[0] - values))
                levels = values[np.searchsorted(mass, MASSES * mass[-1])]
                return Exact(float(np.log(mass[-1] * cell.prod()) - values[0]), levels)
            box, pad = (box, cut * width[:, None]) if cut.any() else (tight, 5 * cell[:, None])
            box = box + pad * [-1, 1]
            points, values = self.grid(box)
        return None


def built_in() -> dict[str, Scene]:
    return {k: Scene(LOSSES[k], np.array(LIMITS), STARTS[k], np.full(2, 4.0)) for k in LOSSES}


def own(loss: Loss, limits: ArrayLike, start: ArrayLike | None) -> Scene:
    """The scene of a user's loss. It is called a point at a time, so the grids are coarser."""
    check_fits(loss, "the playground's plane", 2)
    box = checks.array("limits", limits)
    if box.shape != (2, 2) or (box[:, 0] >= box[:, 1]).any():
        raise ValueError(f"limits must be ((left, right), (bottom, top)), rising, not {limits!r}.")
    width = np.ptp(box, 1)
    first = (
        box[:, 0] + width * [1 / 8, 1 / 2] if start is None else checks.vector("start", start, 2)
    )
    if (first < box[:, 0]).any() or (first > box[:, 1]).any():
        raise ValueError(f"start is {start!r}, outside the view. Move it, or widen limits.")
    with np.errstate(all="ignore"):
        if not np.isfinite(loss.values(first[None])).all():
            raise ValueError(f"the loss is not finite at start, {first}. Pass another start.")

    scene = Scene(loss, box, (first[0], first[1]), (16 / width) ** 2, n_points=8, n_grid=101)
    has = loss.data_term.supplies
    if loss.has_kinks and has("gauss_newton"):
        scene.curvature, scene.note = "gauss_newton", "The Gauss–Newton matrix stands in for ∇²ℓ."
    elif not (has("gradient") and has("hessian")):
        steps = 1e-5 * width
        by_differences = partial(_central_differences, loss.value, steps)
        gradient = loss.gradient if has("gradient") else by_differences

        def hessian(theta: Array) -> Array:
            H = _central_differences(gradient, steps, theta)
            return (H + H.T) / 2

        scene.loss = Loss(lambda theta: loss.values(theta[None])[0], gradient, hessian)
        scene.note = f"Finite differences give {'' if has('gradient') else '∇ℓ and '}∇²ℓ."
    # A steep loss starts from a narrower q, so that gradient descent can take steps of ρ near 1.
    points, values = scene.view
    for theta in first, points.reshape(-1, 2)[values.argmin()]:
        with suppress(checks.DomainError), np.errstate(all="ignore"):  # At the domain's edge.
            curvature = abs(getattr(scene.loss, scene.curvature)(theta))
            scene.precision = np.maximum(scene.precision, curvature @ width / width / 2)
    return scene


def _central_differences(f: Function, steps: Array, theta: Array) -> Array:
    """SciPy's `approx_fprime` is one-sided, and too slow to follow the mouse."""
    return np.array([(f(theta + h) - f(theta - h)) / (2 * h.sum()) for h in np.diag(steps)])
