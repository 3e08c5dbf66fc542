"""The natural gradient as a plain gradient in μ (the report, §2.1 and §2.2).

For a Gaussian N(m, Σ), the theorems of Bonnet and Price move the derivative inside:

    ∇_m E[ℓ] = E[∇ℓ] = g,    ∇_Σ E[ℓ] = E[∇²ℓ]/2 = G/2

and the family's chain rule turns (g, G) into ∇_μ E[ℓ]. No Fisher matrix appears.
"""

from typing import Any

import numpy as np

from . import _checks
from ._types import Array
from .expectations import _check_expectation, _Expectation, delta
from .families._gaussian import GaussianFamily
from .losses import Loss, _check_loss, _finite

_CURVATURES = ("hessian", "gauss_newton", "empirical_fisher", "reparameterization")


def natural_gradient(
    q: GaussianFamily, loss: Loss, *, expectation: _Expectation = delta, curvature: str = "hessian"
) -> Array:
    """Compute ∇_μ E_q[ℓ], as a flat vector laid out like ``q.natural_params``.

    Parameters
    ----------
    q : FixedGaussian, DiagonalGaussian or Gaussian
    loss : Loss
    expectation : delta, monte_carlo(...) or gauss_hermite(...)
    curvature : str
        What stands for ∇²ℓ. A `FixedGaussian` needs none.

        - "hessian": itself.
        - "reparameterization": Stein's identity, which is unbiased and needs only gradients.
        - "gauss_newton": the Hessian without the model's own bending; never indefinite.
        - "empirical_fisher": the sum of the examples' squared gradients; never indefinite.

    Examples
    --------
    >>> from blr_ref import Gaussian, Loss
    >>> bowl = Loss(lambda t: (t - 3) ** 2, lambda t: 2 * (t - 3), lambda t: 2.0)
    >>> natural_gradient(Gaussian([1.0], precision=5.0), bowl)  # ℓ = −6θ + θ² + constant
    array([-6.,  1.])
    """
    _check_choices(q, loss, expectation, curvature)
    G = np.zeros(q.mean.shape * q._curvature_ndim) if q._curvature_ndim else None
    if curvature == "reparameterization" and G is not None:
        g = _by_stein(q, loss, expectation, G)
    else:
        g = sum(loss._average(thetas, weights, curvature, G) for thetas, weights in expectation(q))
    with np.errstate(all="ignore"):
        return _finite("gradient or curvature", q._chain_rule(g, G))


def _by_stein(q: GaussianFamily, loss: Loss, expectation: _Expectation, G: Array) -> Any:
    """Return g, and write G = S E[(θ − m) ∇ℓᵀ], symmetrised."""
    g = np.zeros(q.mean.size)
    baseline = loss.gradient(q.mean)  # Subtracting it removes noise but no signal: E[θ − m] = 0.
    for thetas, weights in expectation(q):
        gradients = _finite("gradient", loss._gradients(thetas))
        scores = weights[:, None] * q._precision.times(thetas - q.mean)
        g += weights @ gradients
        if G.ndim == 1:
            G += (scores * (gradients - baseline)).sum(axis=0)
        else:
            product = scores.T @ (gradients - baseline)
            G += (product + product.T) / 2
    return g


def _check_choices(q: Any, loss: Loss, expectation: _Expectation, curvature: str) -> None:
    _checks.instance("q", q, GaussianFamily, "a FixedGaussian, DiagonalGaussian or Gaussian")
    _check_loss(loss, "q", q.mean.size)
    _check_expectation(expectation)
    if q._curvature_ndim:
        _check_curvature(loss, curvature, at_mean=expectation is delta)
    else:
        _checks.choice("curvature", curvature, _CURVATURES)


def _check_curvature(loss: Loss, curvature: str, *, at_mean: bool) -> None:
    _checks.choice("curvature", curvature, _CURVATURES)
    if curvature == "reparameterization" and at_mean:
        raise ValueError(
            "curvature='reparameterization' compares gradients around the mean, so the delta "
            "method would give zero. Sample from q (monte_carlo), or choose another curvature."
        )
    if curvature == "hessian" and loss._has_kinks:
        raise ValueError(
            "curvature='hessian' misses the kinks of a ReLU network, where its gradient jumps. "
            "Use curvature='gauss_newton', or 'reparameterization', which counts them."
        )
