"""∇_μ E[ℓ] for every family that is not one Gaussian (lessons 19 to 21).

For a discrete variable E[ℓ] is linear in μ, so its gradient is a difference of losses. The other
continuous families move their points with their parameters, in `pathwise`. In a product, each
factor takes its own route while the other factors' coordinates stay where they were drawn.

Any other family, and a product that holds one, takes the Fisher route.
"""

import numpy as np

from .._base.types import Array, Function, Real
from ..families.base import ExponentialFamily
from ..families.bernoulli import Bernoulli
from ..families.categorical import Categorical
from ..families.dirichlet import Beta, Dirichlet
from ..families.gamma import Gamma
from ..families.gaussian import GaussianFamily
from ..families.normal_wishart import NormalWishart
from ..families.product import Product
from ..problems.loss import Loss, finite
from . import pathwise
from .expectations import Expectation, delta
from .fisher_route import regress

PATHWISE: dict[type, Function] = {
    Gamma: pathwise.for_gamma,
    Beta: pathwise.for_beta,
    Dirichlet: pathwise.for_dirichlet,
    NormalWishart: pathwise.for_normal_wishart,
}


def by_factors(q: ExponentialFamily, loss: Loss, expectation: Expectation, curvature: str) -> Array:
    if not has_identities(q):  # ∇H is the answer at the rule's fixed point, so it is a good guess.
        return regress(q, loss, expectation, guess=q.entropy_gradient())
    shares = (_share(q, loss, *block, curvature, expectation is delta) for block in expectation(q))
    return np.asarray(sum(shares))


def _share(
    q: ExponentialFamily, loss: Loss, thetas: Array, weights: Array, curvature: str, at_mean: bool
) -> Array:
    """The share of one block of points in ∇_μ E[ℓ]."""
    factors, parts, end = factors_of(q), [], 0
    if at_mean or not all(isinstance(f, Bernoulli | Categorical) for f in factors):
        gradients = finite("gradient", loss.gradients(thetas))
    if (ndim := curvature_ndim(q)) and curvature != "reparameterization":
        curvatures = loss.average(thetas, weights, curvature, ndim).curvature
    for f in factors:
        own = slice(end, end := end + f.mean.size)
        if isinstance(f, Bernoulli | Categorical):
            if at_mean:
                parts.append(_by_relaxation(f, gradients[0, own]))
            else:
                parts.append(_by_differences(f, loss, thetas, weights, own.start))
        elif isinstance(f, GaussianFamily):
            if not f.curvature_ndim:
                G: Array = np.zeros(())
            elif curvature == "reparameterization":
                baseline = loss.gradients(_replaced(thetas, own.start, f.mean))
                G = pathwise.stein_curvature(
                    f, thetas[:, own], weights, (gradients - baseline)[:, own]
                )
            else:
                G = curvatures[(own,) * ndim]
                G = np.diag(G) if ndim > f.curvature_ndim else G
            parts.append(f.chain_rule(weights @ gradients[:, own], G))
        else:
            route = next(route for kind, route in PATHWISE.items() if isinstance(f, kind))
            with np.errstate(over="ignore", invalid="ignore"):
                parts.append(route(f, thetas[:, own], weights, gradients[:, own]))
    return np.concatenate(parts)


def _by_differences(
    q: Bernoulli | Categorical, loss: Loss, thetas: Array, weights: Array, start: int
) -> Array:
    """Set one variable to each of its values in turn, and average the loss over the others."""

    def given(column: int, value: Real) -> float:
        return float(weights @ finite("value", loss.values(_replaced(thetas, column, value))))

    end = start + q.mean.size
    if isinstance(q, Bernoulli):
        return np.array([given(i, 1.0) - given(i, q._low) for i in range(start, end)]) / q._gap
    K = q.logits.shape[-1]
    losses = np.array([[given(i, state) for state in np.eye(K)] for i in range(start, end, K)])
    return against_last(losses)


def _by_relaxation(q: Bernoulli | Categorical, gradient: Array) -> Array:
    """∇_μ ℓ(mean), which is exact if ℓ is linear in each variable on its own."""
    return gradient if isinstance(q, Bernoulli) else against_last(gradient.reshape(q.logits.shape))


def against_last(by_probs: Array) -> Array:
    """∇_μ from ∇_p, as p_K = 1 − Σμₖ."""
    return (by_probs[..., :-1] - by_probs[..., -1:]).ravel()


def _replaced(thetas: Array, start: int, values: Real) -> Array:
    thetas = thetas.copy()
    thetas[:, start : start + np.size(values)] = values
    return thetas


def factors_of(q: ExponentialFamily) -> list[ExponentialFamily]:
    return [leaf for f in q.factors for leaf in factors_of(f)] if isinstance(q, Product) else [q]


def has_identities(q: ExponentialFamily) -> bool:
    known = GaussianFamily, Bernoulli, Categorical, *PATHWISE
    return all(isinstance(f, known) for f in factors_of(q))


def curvature_ndim(q: ExponentialFamily) -> int:
    if isinstance(q, GaussianFamily):
        return q.curvature_ndim
    return max(map(curvature_ndim, q.factors)) if isinstance(q, Product) else 0
