"""The natural gradient as a plain gradient in μ (the report, §2.1 and §2.2).

For a Gaussian N(m, Σ), the theorems of Bonnet and Price move the derivative inside:

    ∇_m E[ℓ] = E[∇ℓ] = g,    ∇_Σ E[ℓ] = E[∇²ℓ]/2 = G/2

and the family's `chain_rule` turns them into ∇_μ E[ℓ] = (g − Gm, G/2). No Fisher matrix appears.

For a discrete variable E[ℓ] is linear in μ, so its gradient is a difference of losses. The other
continuous families move their points with their parameters, in `pathwise`. In a product, each
factor takes its own route while the other factors' coordinates stay where they were drawn.
"""

from collections.abc import Iterator

import numpy as np

from .._base import checks
from .._base.twins import speed_up
from .._base.types import Array, Derivatives, Function, Real
from ..families.base import ExponentialFamily
from ..families.bernoulli import Bernoulli
from ..families.categorical import Categorical
from ..families.dirichlet import Beta, Dirichlet
from ..families.gamma import Gamma
from ..families.gaussian import GaussianFamily
from ..families.normal_wishart import NormalWishart
from ..families.product import Product
from ..problems.loss import Loss, check_fits, finite
from . import pathwise
from .expectations import Expectation, check_expectation, delta

CURVATURES = ("hessian", "gauss_newton", "empirical_fisher", "reparameterization")
_PATHWISE: dict[type, Function] = {
    Gamma: pathwise.for_gamma,
    Beta: pathwise.for_beta,
    Dirichlet: pathwise.for_dirichlet,
    NormalWishart: pathwise.for_normal_wishart,
}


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
    check_choices(q, loss, expectation, curvature)
    loss = speed_up(loss)
    if not isinstance(q, GaussianFamily):
        blocks = (_by_factors(q, loss, *b, curvature, expectation is delta) for b in expectation(q))
        return finite("gradient or curvature", np.asarray(sum(blocks)))
    g, G = np.zeros(q.mean.size), np.zeros(q.mean.shape * q.curvature_ndim)  # E[∇ℓ] and E[∇²ℓ]
    with np.errstate(all="ignore"):
        for share in _gaussian_shares(q, loss, expectation, curvature):
            g, G = g + share.gradient, G + share.curvature
        return finite("gradient or curvature", q.chain_rule(g, G))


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
        G = _stein_curvature(q, thetas, weights, gradients - baseline)
        yield Derivatives(weights @ gradients, G)


def _stein_curvature(q: GaussianFamily, thetas: Array, weights: Array, gradients: Array) -> Array:
    """Stein's identity: G = S E[(θ − m) ∇ℓᵀ], symmetrised."""
    scores = weights[:, None] * q.factorised.times(thetas - q.mean)
    if q.curvature_ndim == 1:
        return (scores * gradients).sum(axis=0)
    return pathwise.symmetrise(scores.T @ gradients)


def _by_factors(
    q: ExponentialFamily, loss: Loss, thetas: Array, weights: Array, curvature: str, at_mean: bool
) -> Array:
    """The share of one block of points in ∇_μ E[ℓ]."""
    factors, parts, end = _factors(q), [], 0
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
                G = _stein_curvature(f, thetas[:, own], weights, (gradients - baseline)[:, own])
            else:
                G = curvatures[(own,) * ndim]
                G = np.diag(G) if ndim > f.curvature_ndim else G
            parts.append(f.chain_rule(weights @ gradients[:, own], G))
        else:
            route = next(route for kind, route in _PATHWISE.items() if isinstance(f, kind))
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


def _factors(q: ExponentialFamily) -> list[ExponentialFamily]:
    return [leaf for f in q.factors for leaf in _factors(f)] if isinstance(q, Product) else [q]


def curvature_ndim(q: ExponentialFamily) -> int:
    if isinstance(q, GaussianFamily):
        return q.curvature_ndim
    return max(map(curvature_ndim, q.factors)) if isinstance(q, Product) else 0


def check_choices(
    q: ExponentialFamily, loss: Loss, expectation: Expectation, curvature: str
) -> None:
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    check_fits(loss, "q", q.mean.size)
    check_expectation(expectation)
    checks.choice("curvature", curvature, CURVATURES)
    if not isinstance(q, GaussianFamily):
        _check_factors(q, expectation, curvature)
    if curvature_ndim(q):
        check_curvature(loss, curvature, at_mean=expectation is delta)


def _check_factors(q: ExponentialFamily, expectation: Expectation, curvature: str) -> None:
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


def check_curvature(loss: Loss, curvature: str, *, at_mean: bool) -> None:
    checks.choice("curvature", curvature, CURVATURES)
    if curvature == "reparameterization" and at_mean:
        raise ValueError(
            "curvature='reparameterization' compares gradients around the mean, so the delta "
            "method would give zero. Sample from q (expectation=monte_carlo(...) in the rule, "
            "n_samples=1 in an optimiser), or choose another curvature."
        )
    if curvature in ("hessian", "gauss_newton") and not loss.data_term.supplies(curvature):
        raise ValueError(
            f"this needs the loss's {curvature}. Pass {curvature}= to Loss, or "
            f"{'sample from q and ' if at_mean else ''}use curvature='reparameterization'."
        )
    if curvature == "hessian" and loss.has_kinks:
        raise ValueError(
            "curvature='hessian' misses the kinks of a ReLU network, where its gradient jumps. "
            "Use curvature='gauss_newton', or 'reparameterization', which counts them."
        )
