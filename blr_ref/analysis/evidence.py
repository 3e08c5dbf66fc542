"""The evidence p(y) = ∫ p(y | θ) p(θ) dθ of a model, and its Occam factor (Smith & Le, §2).

    log p(y) ≈ log p(y | m) − δ‖m‖²/2 − ½ log det(∇²ℓ(m)/δ)

at a minimum m of the risk ℓ. A risk omits constants: p(y, θ) = exp(c − ℓ(θ)). Everything here
restores c, so that models with different priors, sizes and noise levels can be compared. With
a Gaussian as the risk's `prior`, read (m − m₀)ᵀS₀(m − m₀) for δ‖m‖², and S₀ for δ.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.importance import Importance, diagnose
from .._base.types import Seed
from .._base.warnings import warn
from ..algorithms.inference.laplace import laplace_approximation
from ..families.full import Gaussian
from ..families.gaussian import LOG_2PI, GaussianFamily
from ..problems.loss import check_fits, finite
from ..problems.risk import Risk
from ..rule.expectations import Expectation, delta, monte_carlo
from ..rule.objective import bayes_objective


@dataclass(frozen=True, eq=False)
class _LaplaceEvidence:
    """Laplace's estimate, log_evidence = log_occam_factor − cost.

    Attributes
    ----------
    q : Gaussian
        N(m, ∇²ℓ(m)⁻¹).
    cost : float
        δ‖m‖²/2 − log p(y | m), the depth of the minimum.
    log_occam_factor : float
        −½ log det(∇²ℓ(m)/δ), its breadth: the log of q's volume over the prior's.
    converged : bool
    """

    q: Gaussian
    log_evidence: float
    cost: float
    log_occam_factor: float
    converged: bool


def laplace_evidence(
    risk: Risk, start: ArrayLike | None = None, *, steps: int | None = None, tolerance: float = 1e-8
) -> _LaplaceEvidence:
    """Estimate log p(y) from the depth and breadth of a minimum; exact for linear regression.

    Parameters
    ----------
    risk : Risk
        Every prior precision must be positive. With the squared loss, an example's weight is its
        noise precision, and one of weight 0 is left out. With the others it is a number of copies.
    start : vector
        Where to look for the minimum. A linear model needs none. For a network the estimate
        covers this one minimum, and not its images under swaps of the hidden units.
    steps, tolerance
        As for `algorithms.laplace_approximation`.

    Returns
    -------
    estimate
        With `q`, and `log_evidence`, which is `log_occam_factor` less `cost`, the minimum's depth.

    Examples
    --------
    >>> from blr_ref import Linear
    >>> fit = laplace_evidence(Risk(Linear(1), [[1.0]], [3.0], likelihood="squared"))
    >>> round(fit.log_evidence, 6)  # log N(3 | 0, 3)
    -2.968245
    >>> round(fit.log_occam_factor, 6)  # −½ log 3
    -0.549306
    """
    of_prior, of_likelihood = _log_constants(risk)
    if risk.has_kinks:
        raise ValueError(
            "risk has a ReLU network, or the like, whose Hessian misses its kinks. Use "
            "activation='tanh', or fit a q with ivon and take its evidence_bound."
        )
    if start is None:
        if risk.model.has_hidden_units:
            raise ValueError("start is needed, as a network has many minima. Pass trained weights.")
        model = risk.model
        start = np.zeros(model.n_params) if model.is_linear else model.init(0)
    fit = laplace_approximation(risk, start, steps=steps, tolerance=tolerance, records=1)
    q = fit.q
    assert isinstance(q, Gaussian)
    log_evidence = fit.log_evidence + of_prior + of_likelihood
    cost = risk.value(q.mean) - of_likelihood
    log_occam_factor = of_prior - float(q.log_pdf(q.mean))  # the ratio of the two peaks
    return _LaplaceEvidence(q, log_evidence, cost, log_occam_factor, fit.converged)


def evidence_bound(q: GaussianFamily, risk: Risk, *, expectation: Expectation) -> float:
    """Compute c − L(q) = log p(y) − KL(q ‖ posterior), where L is the Bayes objective.

    It is a lower bound as far as `expectation` is accurate, so not with `delta`. The risk is
    read as in `laplace_evidence`.

    Returns
    -------
    float, the evidence lower bound (ELBO), in nats

    Examples
    --------
    >>> from blr_ref import Linear, gauss_hermite
    >>> risk = Risk(Linear(1), [[1.0]], [3.0], likelihood="squared")
    >>> round(evidence_bound(laplace_evidence(risk).q, risk, expectation=gauss_hermite(3)), 6)
    -2.968245
    """
    checks.instance("q", q, GaussianFamily, "a Gaussian, such as a result's .q")
    if expectation is delta:
        warn("under the delta method this is no bound. Sample from q.")
    return sum(_log_constants(risk)) - bayes_objective(q, risk, expectation=expectation)


def importance_evidence(q: GaussianFamily, risk: Risk, *, n_samples: int, rng: Seed) -> Importance:
    """Estimate log p(y) as the log of the mean of p(y, θ)/q(θ) over draws θ ~ q.

    With an `effective_sample_size` under about 100, or a `pareto_k` over 0.7, it is erratic, and
    mostly too low. Neither sees mass that q never reaches. The risk is read as in
    `laplace_evidence`.

    Returns
    -------
    log_evidence, effective_sample_size, pareto_k : float, in a named tuple

    Examples
    --------
    >>> from blr_ref import Linear
    >>> risk = Risk(Linear(1), [[1.0]], [3.0], likelihood="squared")
    >>> sampled = importance_evidence(laplace_evidence(risk).q, risk, n_samples=10, rng=0)
    >>> round(sampled.log_evidence, 6), round(sampled.effective_sample_size, 6)
    (-2.968245, 10.0)
    """
    constant = sum(_log_constants(risk))
    checks.instance("q", q, GaussianFamily, "a Gaussian")
    check_fits(risk, "q", q.mean.size)
    logs = [
        constant - finite("value", risk.values(thetas)) - q.log_pdf(thetas)
        for thetas, _ in monte_carlo(n_samples, rng)(q)
    ]
    return diagnose(np.hstack(logs))


def _log_constants(risk: Risk) -> tuple[float, float]:
    """The prior's and the likelihood's shares of c."""
    checks.instance("risk", risk, Risk, "a Risk, whose likelihood has known constants")
    examples, prior = risk.examples, risk.prior.curvature(risk.model.n_params, 1)
    if not prior.all():
        raise ValueError(
            f"the risk's prior_precision is 0 for parameter {prior.argmin()}, and a flat prior has "
            "no evidence. Make it positive, for the intercepts and biases too."
        )
    if not examples.likelihood.is_probability:
        name = str(risk.likelihood).replace("_", " ")
        warn(
            f"the {name} is no log probability, so this is E[exp(−loss)] under the prior, not a "
            "probability of y. To compare models, use one that is, such as likelihood='logistic'."
        )
    log_det = (
        np.linalg.slogdet(risk.prior_precision)[1] if risk.prior.is_full else np.log(prior).sum()
    )
    of_prior = float(log_det - prior.size * LOG_2PI) / 2
    return of_prior, examples.likelihood.log_constant(examples.w, examples.n_outputs)
