"""What the weights r = p(θ, y)/q(θ), at draws from q, say about q (lesson 50).

Their mean estimates the evidence. The largest follow a generalised Pareto law,

    P(r − u > x | r > u) = (1 + kx/σ)^(−1/k),

and only moments below 1/k exist. A large k means that q seldom goes where p has mass (Vehtari et
al. 2024; Yao et al. 2018).
"""

from typing import NamedTuple

import numpy as np

from .checks import DomainError
from .types import Array

DRAWS = 4000  # how many weights `pareto_warning` expects
TRUSTED_UP_TO = 0.7


class Importance(NamedTuple):
    """What some importance weights r say about the q that they were drawn from."""

    pareto_k: float  # −inf if the largest weights are equal; inf if too few count to fit a tail
    log_evidence: float  # the log of their mean
    effective_sample_size: float  # how many equal weights they are worth: (Σr)²/Σr²


def diagnose(log_weights: Array) -> Importance:
    """Summarise a vector of log r, in which −inf is a weight of zero."""
    logs = np.sort(log_weights)
    if not (top := logs[-1]) < np.inf:  # NaN sorts last.
        raise DomainError(f"the log density is {top} at a draw from q. It must be finite or -inf.")
    if top == -np.inf:
        return Importance(np.inf, -np.inf, 0.0)
    r = np.exp(logs - top)
    return Importance(_pareto_k(logs), float(top + np.log(r.mean())), float(r.sum() ** 2 / (r @ r)))


def pareto_warning(importance: Importance, remedy: str) -> str | None:
    """The warning that a high k̂ deserves, unless the weights are nearly equal.

    k̂ has no scale. Where q is nearly exact, the weights have a plateau with a few slightly above
    it, and that shape reads as a heavy tail however slight they are.
    """
    if importance.pareto_k <= TRUSTED_UP_TO or importance.effective_sample_size > 0.9 * DRAWS:
        return None
    return (
        f"Pareto k is {importance.pareto_k:.2f}, above {TRUSTED_UP_TO}: q seldom goes where some "
        f"of the posterior's mass lies, so its spreads and the evidence may be too low. {remedy}"
    )


def _pareto_k(logs: Array) -> float:
    """k̂ from the largest min(n/5, 3√n) of n sorted log weights."""
    size = int(np.ceil(min(len(logs) / 5, 3 * np.sqrt(len(logs)))))
    tail = logs[-size - 1 :] - logs[-1]  # with the threshold u in front
    if len(logs) > 1 and -tail[0] < 1e-6 + 1e-13 * abs(logs[-1]):
        return -np.inf  # There is no tail, and a fit would describe the rounding errors.
    excess = np.exp(tail) - np.exp(tail[0])
    excess = excess[excess > 0]
    if len(excess) < 5 or tail[0] < -600:  # The threshold is zero, or as good as zero.
        return np.inf
    # A weak prior, worth ten weights, draws the estimate towards ½.
    return (len(excess) * _shape(excess) + 10 * 0.5) / (len(excess) + 10)


def _shape(x: Array) -> float:
    """Fit k to sorted excesses (Zhang & Stephens 2009).

    Given b = k/σ, the likeliest k is the mean of log(1 + bx). So average b over a grid of its
    prior's quantiles, weighted by the likelihood at that k.
    """
    n, m = len(x), 30 + int(np.sqrt(len(x)))
    quartile = x[int(n / 4 + 0.5) - 1]
    b = (np.sqrt(m / (np.arange(m) + 0.5)) - 1) / (3 * quartile) - 1 / x[-1]
    b = b[b != 0]  # where b/k would be 0/0
    k = np.log1p(np.outer(b, x)).mean(axis=1)
    log_likelihood = n * (np.log(b / k) - k - 1)
    mean_b = np.average(b, weights=np.exp(log_likelihood - log_likelihood.max()))
    return float(np.log1p(mean_b * x).mean())
