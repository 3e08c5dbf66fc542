"""Choose among priors by the evidence. Were the sites the likelihood, it would have a closed form.

For a site with the precision G and the linear term h, and a prior of precision S₀ = F + δP,

    2 log evidence = log det S₀ − log det(G + S₀) + hᵀ(G + S₀)⁻¹h + constant.

One basis makes G + F and P both diagonal, and then each δ costs only a sum.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh

from ..._base.types import Array
from ...rule.iterate import factorise
from ..priors.learned import LearnedPrior
from ..sites.site import Site
from .problem import Problem, Solution

_SAME = 5e-3  # nats between two posteriors that nobody could tell apart
_SITE_ERROR = 3.0  # the most nats by which the sites of one fit are taken to misjudge another


def under_best_prior(problem: Problem, solve: Callable[[Problem], Solution]) -> Solution:
    """Solve under the first candidate, and under each other one that its sites give a chance."""
    best = solve(problem._replace(priors=problem.priors[:1]))
    for other in problem.priors[1:]:
        assert other.limits is not None
        log, score = best_strength(site := best.site, other, 0.0, *np.log(other.limits))
        guess = (site + Site.of_gaussian(other.at(np.exp(log)))).best(problem.family)[0]
        gain, apart = score - _score(best, problem), guess.kl(best.q)
        is_tie = apart < _SAME and gain < 1
        if gain + other.log_odds + min(apart / 2, _SITE_ERROR) > 0 and not is_tie:
            priors = (other._replace(start=np.exp(log)),)
            found = solve(problem._replace(priors=priors, start=guess))
            best = max(best, found, key=lambda each: _score(each, problem))
    return best


def _score(solution: Solution, problem: Problem) -> float:
    assert solution.choice is not None
    name, strength = solution.choice
    [prior] = (prior for prior in problem.priors if prior.name == name)
    return float(solution.history[-1] + prior.log_density(np.log(strength)) + prior.log_odds)


def best_strength(
    site: Site, prior: LearnedPrior, near: float, low: float, high: float
) -> tuple[float, float]:
    """The best log δ between `low` and `high`, and the log evidence plus its log density there."""
    there = prior.at(np.exp(near))
    whole = site + Site(0.0, 0 * prior.mean, there.precision)
    h, P = -site.slope(prior.mean), Site(0.0, 0 * prior.mean, np.exp(near) * prior.shape)
    log_det = factorise(there.precision).log_det() - factorise(whole.precision).log_det()
    if whole.precision.ndim == 1:
        shares, z = P.precision / whole.precision, h / np.sqrt(whole.precision)
    else:
        shares, axes = eigh(P.matrix, whole.precision)  # the prior's share of each precision
        z = h @ axes
    shares = np.clip(shares, 0, 1)

    def score(logs: Array) -> Array:
        precisions = 1 - shares + np.outer(np.exp(logs - near), shares)
        terms = (z**2 / precisions - np.log(precisions)).sum(axis=1)
        return (terms + prior.rank * (logs - near) + log_det) / 2 + prior.log_density(logs)

    logs = np.linspace(low, high, int(2 * (high - low)) + 3)
    for _ in range(2):  # Zoom in twentyfold, twice, and then take the top of a parabola.
        best = int(np.argmax(score(logs)))
        logs = np.linspace(logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)], 41)
    log = logs[best := int(np.argmax(scores := score(logs)))]
    if 0 < best < 40 and (bend := scores[best - 1 : best + 2] @ [1, -2, 1]) < 0:
        log += (logs[1] - logs[0]) * (scores[best - 1] - scores[best + 1]) / (2 * bend)
    return float(log), float(scores[best]) + site.log(prior.mean)
