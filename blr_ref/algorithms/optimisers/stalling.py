"""Notice a run that uneven columns have brought to rest far from its minimum."""

import numpy as np

from ..._base.types import Array
from ..._base.warnings import warn
from ...families.gaussian import GaussianFamily
from ...problems.linear import Linear
from ...problems.loss import Loss
from ...problems.mlp import MLP
from ...problems.risk import Risk

_UNEVEN = 300.0  # Columns this far apart in scale differ in curvature by a factor near 10⁵.


@np.errstate(all="ignore")
def warn_if_stalled(risk: Loss, start: Array, q: GaussianFamily, *, sampled: bool) -> None:
    """A step short enough for the largest column leaves the other parameters almost at rest.

    The loss then levels off as if at its minimum. Runs on even columns pay only for a glance at
    some rows, and may stop where they like.
    """
    if not isinstance(risk, Risk) or q.precision.ndim == 2:
        return
    X, model, end = risk.examples.X, risk.model, q.mean
    if type(model) not in (Linear, MLP):  # Another model may do what it likes with its columns.
        return
    if not risk.examples.likelihood.has_bend:
        return
    scales = np.append(abs(X[:: 1 + len(X) // 1024]).max(axis=0), 1.0)
    if not (q.curvature_ndim or model.has_hidden_units):  # A fixed precision may even them out.
        scales /= np.sqrt(q.precision.reshape(len(scales), -1).mean(axis=1))
    large, small = scales.argmax(), np.where(scales > 0, scales, np.inf).argmin()
    if scales[large] <= _UNEVEN * scales[small]:
        return
    before, after = risk.values(np.array([start, end]))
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
    ndim = 2 if theta.size <= 200 else 1
    g = risk.data_term.gradient(theta) + risk.prior.gradient(theta)
    G = risk.data_term.curvature("gauss_newton", theta, ndim)
    G = G + risk.prior.curvature(theta.size, ndim)
    unit = np.sqrt(np.maximum(G if G.ndim == 1 else np.diag(G), 1e-100))
    g = g / unit
    if G.ndim == 1:
        return float((g * g).max() / 2)
    G = G / np.outer(unit, unit) + 1e-12 * np.eye(len(g))  # Columns may be duplicates.
    return float(g @ np.linalg.solve(G, g) / 2)
