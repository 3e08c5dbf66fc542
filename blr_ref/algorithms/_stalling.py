"""Notice a run that uneven columns have brought to rest far from its minimum."""

import numpy as np

from .._types import Array
from .._warnings import warn
from ..risk import Risk

_UNEVEN = 300.0  # Columns this far apart in scale differ in curvature by a factor near 10⁵.


def _warn_if_stalled(
    risk: Risk, start: Array, end: Array, precision: Array | None, *, sampled: bool
) -> None:
    """A step short enough for the largest column leaves the other parameters almost at rest.

    The loss then levels off as if at its minimum. Runs on even columns pay only for a glance at
    some rows, and may stop where they like.
    """
    X = risk._data.X
    scales = abs(X[:: 1 + len(X) // 1024]).max(axis=0)
    if precision is not None and len(risk.model.sizes) == 2:  # It may make up for the scales.
        scales /= np.sqrt(precision.reshape(len(scales), -1).mean(axis=1))
    large, small = scales.argmax(), np.where(scales > 0, scales, np.inf).argmin()
    if scales[large] <= _UNEVEN * scales[small]:
        return
    before, after = risk._values(np.array([start, end]))
    # A loss of ½ is one posterior standard deviation. Sampling aims at the best Gaussian's mean,
    # which is near the minimum but not on it.
    allowed = min(0.5, 1e-3 * after) + 1e-14 * before + (end.size / 2 if sampled else 0.0)
    if (gain := min(after, _newtons_gain(risk, end))) > allowed:
        one, other = (
            f"column {j}" if j < len(scales) - 1 else "the intercept" for j in (large, small)
        )
        warn(
            f"the run has not converged: its loss of {after:.4g} could still fall by about "
            f"{gain:.2g}. In X, {one} has {scales[large] / scales[small]:.2g} times the scale of "
            f"{other}, and no one rho suits both. Standardise the columns, or use newton or fit."
        )


def _newtons_gain(risk: Risk, theta: Array) -> float:
    """gᵀG⁻¹g/2, the fall that a Gauss–Newton step promises, whatever the units of θ.

    With many parameters, it is the most that a step in any one of them promises.
    """
    g = risk._data_gradient(theta) + risk.prior_precision * theta
    G = risk._data_curvature("gauss_newton", theta, 2 if theta.size <= 200 else 1)
    risk._add_prior(G, 1.0)
    unit = np.sqrt(np.maximum(G if G.ndim == 1 else np.diag(G), 1e-100))
    g = g / unit
    if G.ndim == 1:
        return float((g * g).max() / 2)
    G = G / np.outer(unit, unit) + 1e-12 * np.eye(len(g))  # Columns may be duplicates.
    return float(g @ np.linalg.solve(G, g) / 2)
