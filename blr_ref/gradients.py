"""The natural gradient as a plain gradient in μ (the report, §2.1 and §2.2).

For a Gaussian N(m, Σ), the theorems of Bonnet and Price move the derivative inside:

    ∇_m E[ℓ] = E[∇ℓ] = g,    ∇_Σ E[ℓ] = E[∇²ℓ]/2 = G/2

and the family's `_chain_rule` turns them into ∇_μ E[ℓ] = (g − Gm, G/2). No Fisher matrix appears.

For a discrete variable E[ℓ] is linear in μ, so its gradient is a difference of losses. The other
continuous families move their points with their parameters, in `_pathwise`. In a product, each
factor takes its own route while the other factors' coordinates stay where they were drawn.
"""

from typing import Any

import numpy as np

from . import _checks, _pathwise
from ._types import Array, Function
from .expectations import _check_expectation, _Expectation, delta
from .families._gaussian import GaussianFamily
from .families.base import ExponentialFamily
from .families.bernoulli import Bernoulli
from .families.categorical import Categorical
from .families.dirichlet import Beta, Dirichlet
from .families.gamma import Gamma
from .families.normal_wishart import NormalWishart
from .families.product import Product
from .losses import Loss, _check_loss, _finite

_CURVATURES = ("hessian", "gauss_newton", "empirical_fisher", "reparameterization")
_PATHWISE: dict[type, Function] = {
    Gamma: _pathwise.for_gamma,
    Beta: _pathwise.for_beta,
    Dirichlet: _pathwise.for_dirichlet,
    NormalWishart: _pathwise.for_normal_wishart,
}


def natural_gradient(
    q: ExponentialFamily,
    loss: Loss,
    *,
    expectation: _Expectation = delta,
    curvature: str = "hessian",
) -> Array:
    """Compute ∇_μ E_q[ℓ], as a flat vector laid out like ``q.natural_params``.

    Parameters
    ----------
    q : family
        `Bernoulli` and `Categorical` need only the loss's values, or with `delta` its gradient at
        the mean. `Gamma`, `Beta`, `Dirichlet` and `NormalWishart` need its gradient, and refuse
        `delta`. A `Product` needs what its factors need.
    loss : Loss
    expectation : delta, monte_carlo(...) or gauss_hermite(...)
    curvature : str
        What stands for ∇²ℓ. Only a Gaussian that learns its precision needs it.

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
    if not isinstance(q, GaussianFamily):
        blocks = (_by_factors(q, loss, *b, curvature, expectation is delta) for b in expectation(q))
        return _finite("gradient or curvature", np.asarray(sum(blocks)))
    G = q._zero_curvature()  # Either route returns g = E[∇ℓ], and adds E[∇²ℓ] into this.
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
        g += weights @ gradients
        G += _stein_curvature(q, thetas, weights, gradients - baseline)
    return g


def _stein_curvature(q: GaussianFamily, thetas: Array, weights: Array, gradients: Array) -> Array:
    scores = weights[:, None] * q._precision.times(thetas - q.mean)
    if q._curvature_ndim == 1:
        return (scores * gradients).sum(axis=0)
    return _pathwise._symmetrise(scores.T @ gradients)


def _by_factors(
    q: ExponentialFamily, loss: Loss, thetas: Array, weights: Array, curvature: str, at_mean: bool
) -> Array:
    """The share of one block of points in ∇_μ E[ℓ]."""
    factors, parts, end = _factors(q), [], 0
    if at_mean or not all(isinstance(f, Bernoulli | Categorical) for f in factors):
        gradients = _finite("gradient", loss._gradients(thetas))
    if (ndim := _curvature_ndim(q)) and curvature != "reparameterization":
        curvatures = np.zeros(q.mean.shape * ndim)
        loss._average(thetas, weights, curvature, curvatures)
    for f in factors:
        own = slice(end, end := end + f.mean.size)
        if isinstance(f, Bernoulli | Categorical):
            if at_mean:
                parts.append(_by_relaxation(f, gradients[0, own]))
            else:
                parts.append(_by_differences(f, loss, thetas, weights, own.start))
        elif isinstance(f, GaussianFamily):
            if not f._curvature_ndim:
                G = None
            elif curvature == "reparameterization":
                baseline = loss._gradients(_replaced(thetas, own.start, f.mean))
                G = _stein_curvature(f, thetas[:, own], weights, (gradients - baseline)[:, own])
            else:
                G = curvatures[(own,) * ndim]
                G = np.diag(G) if ndim > f._curvature_ndim else G
            parts.append(f._chain_rule(weights @ gradients[:, own], G))
        else:
            route = next(route for kind, route in _PATHWISE.items() if isinstance(f, kind))
            with np.errstate(over="ignore", invalid="ignore"):
                parts.append(route(f, thetas[:, own], weights, gradients[:, own]))
    return np.concatenate(parts)


def _by_differences(
    q: Bernoulli | Categorical, loss: Loss, thetas: Array, weights: Array, start: int
) -> Array:
    """Set one variable to each of its values in turn, and average the loss over the others."""

    def given(column: int, value: Any) -> float:
        return float(weights @ _finite("value", loss._values(_replaced(thetas, column, value))))

    end = start + q.mean.size
    if isinstance(q, Bernoulli):
        return np.array([given(i, 1.0) - given(i, q._low) for i in range(start, end)]) / q._gap
    K = q.logits.shape[-1]
    losses = np.array([[given(i, state) for state in np.eye(K)] for i in range(start, end, K)])
    return _against_last(losses)


def _by_relaxation(q: Bernoulli | Categorical, gradient: Array) -> Array:
    """∇_μ ℓ(mean), which is exact if ℓ is linear in each variable on its own."""
    return gradient if isinstance(q, Bernoulli) else _against_last(gradient.reshape(q.logits.shape))


def _against_last(by_probs: Array) -> Array:
    """∇_μ from ∇_p, as p_K = 1 − Σμₖ."""
    return (by_probs[..., :-1] - by_probs[..., -1:]).ravel()


def _replaced(thetas: Array, start: int, values: Any) -> Array:
    thetas = thetas.copy()
    thetas[:, start : start + np.size(values)] = values
    return thetas


def _factors(q: Any) -> list[Any]:
    return [leaf for f in q.factors for leaf in _factors(f)] if isinstance(q, Product) else [q]


def _curvature_ndim(q: Any) -> int:
    if isinstance(q, GaussianFamily):
        return q._curvature_ndim
    return max(map(_curvature_ndim, q.factors)) if isinstance(q, Product) else 0


def _check_choices(q: Any, loss: Loss, expectation: _Expectation, curvature: str) -> None:
    _checks.instance("q", q, ExponentialFamily, "an exponential family")
    _check_loss(loss, "q", q.mean.size)
    _check_expectation(expectation)
    _checks.choice("curvature", curvature, _CURVATURES)
    if not isinstance(q, GaussianFamily):
        _check_factors(q, expectation, curvature)
    if _curvature_ndim(q):
        _check_curvature(loss, curvature, at_mean=expectation is delta)


def _check_factors(q: Any, expectation: _Expectation, curvature: str) -> None:
    factors = _factors(q)
    for f in factors:
        if not isinstance(f, (GaussianFamily, Bernoulli, Categorical, *_PATHWISE)):
            raise TypeError(
                f"q holds a {type(f).__name__}, for which natural_gradient knows no identity. "
                "Pass natural_gradient_via_fisher(q, loss) to step: it serves any family."
            )
        if expectation is delta and isinstance(f, tuple(_PATHWISE)):
            raise ValueError(
                f"expectation=delta sees the loss only at the mean, so a {type(f).__name__} could "
                "not learn its spread. Pass expectation=monte_carlo(...) or gauss_hermite(...)."
            )
    if curvature != "hessian" and not any(isinstance(f, GaussianFamily) for f in factors):
        raise ValueError(
            f"curvature={curvature!r} sets a Gaussian's precision, but q has no Gaussian factor. "
            "Leave curvature out."
        )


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
