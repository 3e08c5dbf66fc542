"""Weigh draws from a fit's q by p(y, θ)/q(θ), to see what q misses (lesson 50)."""

import numpy as np

from ..._base.importance import DRAWS, Importance, diagnose, pareto_warning
from ..._base.twins import speed_up
from ..._base.types import Seed
from ..._base.warnings import warn
from ...rule.expectations import monte_carlo
from ...rule.iterate import as_gaussian
from ..fitted import Fitted
from ..reading import Data


def check(p: Fitted, data: Data, rng: Seed) -> Importance:
    q, rows = p.q, p.read(data)
    p.require_all_rows("check", rows.weights)
    examples, p0 = speed_up(p.problem(rows).loss.data_term), as_gaussian(p.prior, q.mean.size)
    constant = rows.weights.sum() * np.log(p.units.y_scale)  # for y's own units
    with np.errstate(over="ignore"):  # A loss that overflows is a weight of zero.
        logs = np.hstack(
            [
                p0.log_pdf(thetas) - examples.values(thetas) - constant - q.log_pdf(thetas)
                for thetas, _ in monte_carlo(DRAWS, rng)(q)
            ]
        )
    found = diagnose(logs)
    if p.facts.method == "variational" and np.isfinite(logs).all():
        # On the fitted rows, the mean log weight is the evidence bound.
        slack = 6 * logs.std() / np.sqrt(DRAWS) + 0.05 + 0.02 * q.mean.size
        if abs(logs.mean() - p.bound) > slack:
            warn(
                f"on these rows q's evidence bound is {logs.mean():.6g}, but the fit's was "
                f"{p.bound:.6g}. Pass the X, y, sample_weight and offset that were fitted. If "
                "these are they, the fit's bound was approximate, as after update, forget or merge."
            )
    remedy = "Try family='full' first." if q.curvature_ndim == 1 else "Compare with MCMC."
    if message := pareto_warning(found, remedy):
        warn(message)
    return found
