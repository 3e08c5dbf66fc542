"""The rule for a mixture of Gaussians (Lin, Khan & Schmidt 2019).

With the Fisher matrix of the joint q(θ, k), b = ℓ + log q, and Eₖ under component k,

    λₖ ← λₖ − ρ ∇_μₖ Eₖ[b],    log πₖ ← log πₖ − ρ Eₖ[b] + constant.

The log q inside b stands for the entropy. It pushes the components apart.
"""

from functools import partial

import numpy as np

from ..._base import checks
from ..._base.twins import speed_up
from ..._base.types import Array, Schedule
from ...families.gaussian import GaussianFamily
from ...families.mixture import Mixture
from ...problems.loss import Loss, check_fits, finite
from ...rule.entries import check_choices, check_rule
from ...rule.expectations import Expectation, check_expectation
from ...rule.gradients import natural_gradient
from ...rule.learning import Rule
from ...rule.positive import positive_step
from ...rule.steps import descend
from ..repeat import repeat
from ..result import Callback, Result


def mixture_step(
    q: Mixture,
    loss: Loss,
    rho: float,
    *,
    expectation: Expectation,
    curvature: str = "hessian",
    rule: Rule = positive_step,
) -> Mixture:
    """Move every component, and the weights, by one natural-gradient step.

    Parameters
    ----------
    q : Mixture
    loss : Loss
        Its values set the weights, and its derivatives move the components.
    rho : float
    expectation, curvature
        As in `natural_gradient`, under each component in turn.
    rule : `positive_step` or `step`
        A loss with several modes curves downward between them, where `step` may fail.

    Returns
    -------
    `Mixture`

    Examples
    --------
    >>> from blr_ref import Gaussian, gauss_hermite, step
    >>> bowl = Loss(lambda t: (t - 3) ** 2, lambda t: 2 * (t - 3), lambda t: 2.0)
    >>> q = Mixture([Gaussian([0.0], precision=1.0)])
    >>> mixture_step(q, bowl, 1.0, expectation=gauss_hermite(3), rule=step).mean.round(9)
    array([3.])
    """
    _check(q, loss, expectation, curvature, rule)
    loss, rho = speed_up(loss), checks.positive("rho", rho)
    components, costs = [], []
    for k, component in enumerate(q.components):
        try:
            cost, gradient = _under(component, q, loss, expectation, curvature)
            # The rule brings in this component's own entropy, which log q already counts.
            components.append(rule(component, gradient + component.entropy_gradient(), rho))
        except checks.DomainError as error:
            raise checks.DomainError(f"in component {k}, {error}") from None
        costs.append(cost)
    with np.errstate(over="ignore"):
        logits = descend(q._log_weights, np.array(costs), 0.0, rho)
    if not np.isfinite(logits).all():
        raise checks.DomainError(f"the step with rho={rho:g} overflowed the weights. Lower rho.")
    return Mixture.of(components, logits)


def learn_mixture(
    loss: Loss,
    start: Mixture,
    *,
    steps: int,
    rho: Schedule,
    expectation: Expectation,
    curvature: str = "hessian",
    rule: Rule = positive_step,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Fit a mixture to exp(−ℓ) by repeating `mixture_step`, whose arguments these are.

    The search is local: spread the components of `start` over the region of interest, and give
    more of them than you expect modes. The history follows the mean of the whole mixture.

    Parameters
    ----------
    start : Mixture

    Examples
    --------
    >>> from blr_ref import Gaussian, gauss_hermite
    >>> wells = Loss(lambda t: t**4 - 8 * t**2, lambda t: 4 * t**3 - 16 * t,
    ...              lambda t: 12 * t**2 - 16)
    >>> start = Mixture([Gaussian([m], precision=10.0) for m in (-1.0, 3.0)], [0.9, 0.1])
    >>> q = learn_mixture(wells, start, steps=100, rho=0.2, expectation=gauss_hermite(5)).q
    >>> q.weights.round(3), np.round([each.mean[0] for each in q.components], 1)
    (array([0.5, 0.5]), array([-2.,  2.]))
    """
    _check(start, loss, expectation, curvature, rule, name="start")
    advance = partial(mixture_step, expectation=expectation, curvature=curvature, rule=rule)
    return repeat(advance, loss, start, steps, rho, records, callback)


def mixture_objective(q: Mixture, loss: Loss, *, expectation: Expectation) -> float:
    """Compute L(q) = E_q[ℓ] − H(q) = Σ πₖ Eₖ[ℓ + log q], to compare runs from several starts.

    Parameters
    ----------
    q : Mixture

    Returns
    -------
    float

    Examples
    --------
    >>> from blr_ref import Gaussian, gauss_hermite
    >>> q, bowl = Mixture([Gaussian([0.0], precision=1.0)] * 2), Loss(lambda t: t**2 / 2)
    >>> round(mixture_objective(q, bowl, expectation=gauss_hermite(5)), 6)  # −log √(2π)
    -0.918939
    """
    checks.instance("q", q, Mixture, "a Mixture")
    check_fits(loss, "q", q.mean.size)
    check_expectation(expectation)
    loss = speed_up(loss)
    costs = [
        sum(w @ (finite("value", loss.values(t)) + q.log_pdf(t)) for t, w in expectation(each))
        for each in q.components
    ]
    return float(q.weights @ np.array(costs))


def _under(
    component: GaussianFamily, q: Mixture, loss: Loss, expectation: Expectation, curvature: str
) -> tuple[float, Array]:
    """Eₖ[b] and its gradient in μₖ. Sharing points lets the noise of ℓ and of log q cancel."""
    cost, gradient = 0.0, np.zeros_like(component.natural_params)
    for thetas, weights in expectation(component):
        log_q, g, G = q.average_log_pdf(thetas, weights, component.curvature_ndim)
        cost += float(weights @ finite("value", loss.values(thetas)) + log_q)
        gradient += component.chain_rule(g, G) + natural_gradient(
            component, loss, expectation=_at(thetas, weights), curvature=curvature
        )
    return cost, gradient


def _at(thetas: Array, weights: Array) -> Expectation:
    return lambda _: iter([(thetas, weights)])


def _check(
    q: Mixture, loss: Loss, expectation: Expectation, curvature: str, rule: Rule, name: str = "q"
) -> None:
    checks.instance(name, q, Mixture, "a Mixture")
    check_rule(rule)
    check_choices(q.components[0], loss, expectation, curvature)
