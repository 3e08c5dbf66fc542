"""The natural gradient as a plain gradient in μ (the report, §2.1 and §2.2).

For a Gaussian N(m, Σ), the theorems of Bonnet and Price move the derivative inside:

    ∇_m E[ℓ] = E[∇ℓ] = g,    ∇_Σ E[ℓ] = E[∇²ℓ]/2 = G/2

and the family's `chain_rule` turns them into ∇_μ E[ℓ] = (g − Gm, G/2). No Fisher matrix appears.

The families that are not Gaussian have identities of their own, in `factors`.
"""

from collections.abc import Iterator

import numpy as np

from .._base.types import Array, Derivatives
from ..families.base import ExponentialFamily
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss, finite
from .entries import checked_gradient
from .expectations import Expectation, delta
from .factors import by_factors
from .pathwise import stein_curvature


@checked_gradient
def natural_gradient(
    q: ExponentialFamily,
    loss: Loss,
    *,
    expectation: Expectation = delta,
    curvature: str = "hessian",
) -> Array:
    """Compute ∇_μ E_q[ℓ], as a flat vector laid out like ``q.natural_params``.

    Parameters
    ----------
    q : family
        `Bernoulli` and `Categorical` need only the loss's values, or with `delta` its gradient at
        the mean. `Gamma`, `Beta`, `Dirichlet` and `NormalWishart` need its gradient, and refuse
        `delta`. A `Product` needs what its factors need. A family of your own, or a `Product` that
        holds one, needs only values and refuses `delta`: see `natural_gradient_via_fisher`.
    loss : Loss
    expectation : delta, monte_carlo(...) or gauss_hermite(...)
    curvature : str
        What stands for ∇²ℓ. Only a Gaussian that learns its precision needs it.

        - "hessian": itself.
        - "reparameterization": Stein's identity, which is unbiased and needs only gradients.
        - "gauss_newton": the Hessian without the model's own bending; never indefinite.
        - "empirical_fisher": the sum of the examples' squared gradients; never indefinite.

    Returns
    -------
    vector

    Examples
    --------
    >>> from blr_ref import Gaussian, Loss
    >>> bowl = Loss(lambda t: (t - 3) ** 2, lambda t: 2 * (t - 3), lambda t: 2.0)
    >>> natural_gradient(Gaussian([1.0], precision=5.0), bowl)  # ℓ = −6θ + θ² + constant
    array([-6.,  1.])
    """
    if not isinstance(q, GaussianFamily):
        return by_factors(q, loss, expectation, curvature)
    g, G = np.zeros(q.mean.size), np.zeros(q.mean.shape * q.curvature_ndim)  # E[∇ℓ] and E[∇²ℓ]
    for share in _gaussian_shares(q, loss, expectation, curvature):
        g, G = g + share.gradient, G + share.curvature
    return q.chain_rule(g, G)


def _gaussian_shares(
    q: GaussianFamily, loss: Loss, expectation: Expectation, curvature: str
) -> Iterator[Derivatives]:
    """The share of each block of points in g, and in as much of G as the family learns."""
    if curvature != "reparameterization" or not q.curvature_ndim:
        for thetas, weights in expectation(q):
            yield loss.average(thetas, weights, curvature, q.curvature_ndim)
        return
    baseline = loss.gradient(q.mean)  # Subtracting it removes noise but no signal: E[θ − m] = 0.
    for thetas, weights in expectation(q):
        gradients = finite("gradient", loss.gradients(thetas))
        G = stein_curvature(q, thetas, weights, gradients - baseline)
        yield Derivatives(weights @ gradients, G)
