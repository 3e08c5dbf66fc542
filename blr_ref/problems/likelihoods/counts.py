"""Counts: of events at a rate exp(f), or of successes at log odds f."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, expit, gammaln, pdtr

from ..._base import checks
from ..._base.types import Array
from ..._base.warnings import warn
from ..marginals import Terms
from .base import Likelihood, numbers
from .labels import Logistic


class Poisson(Likelihood):
    """A count of rate exp(f)."""

    name, broadcasts, is_count = "poisson", True, True

    def value(self, f: Array, y: Array) -> Array:
        return np.exp(f) - y * f + gammaln(y + 1.0)

    def slope(self, f: Array, y: Array) -> Array:
        return np.exp(f) - y

    def bend(self, f: Array, y: Array) -> Array:
        return np.exp(f)

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return _counts(y, shape, "a Poisson")

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        return float(np.log((w @ y + 0.5) / w.sum())), self

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        rate = self.expected_prediction(m, v)
        return np.array([rate - y * m + _log_factorial(y), rate - y, rate])

    def mean(self, f: Array) -> Array:
        return np.exp(f)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return np.exp(m + v / 2)

    def variance(self, f: Array) -> Array:
        return np.exp(f)

    def cdf(self, f: Array, y: Array) -> Array:
        return pdtr(y, np.exp(f))


class Binomial(Likelihood):
    """Successes and failures, the two columns of y, in trials of probability 1/(1 + exp(−f))."""

    name, broadcasts = "binomial", True

    def value(self, f: Array, y: Array) -> Array:
        return _trials(Logistic().value, f, *y.T) - _log_choices(*y.T)

    def slope(self, f: Array, y: Array) -> Array:
        return _trials(Logistic().slope, f, *y.T)

    def bend(self, f: Array, y: Array) -> Array:
        return _trials(Logistic().bend, f, *y.T)

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        if len(shape) > 1 or checks.array("y", y).shape[1:] != (2,):
            raise ValueError(
                "likelihood='binomial' needs a model with one output, and y with two columns: "
                "successes and failures. For labels 0/1, use likelihood='logistic'."
            )
        return _counts(y, (*shape, 2), "a binomial")

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        successes, failures = w @ y + 0.5
        return float(np.log(successes / failures)), self

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        result = _trials(lambda m, sign: Logistic().expected(m, v, sign), m, *y.T)
        result[0] -= _log_choices(*y.T)
        return result

    def mean(self, f: Array) -> Array:
        """Of one trial: the probability of success."""
        return expit(f)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return Logistic().expected_prediction(m, v)


class NegativeBinomial(Likelihood):
    """A count of mean μ = exp(f) and variance μ + μ²/r, where r is the size.

    It counts the successes before failure number r, in trials of log odds f − log r.
    """

    name, broadcasts, is_count = "negative_binomial", True, True

    def __init__(self, size: float = 1.0) -> None:
        self.dispersion = {"size": checks.positive("size", size)}

    @property
    def r(self) -> float:
        return self.dispersion["size"]

    def value(self, f: Array, y: Array) -> Array:
        r = self.r
        return _trials(Logistic().value, f - np.log(r), y, r) - _log_choices(y, r - 1)

    def slope(self, f: Array, y: Array) -> Array:
        return _trials(Logistic().slope, f - np.log(self.r), y, self.r)

    def bend(self, f: Array, y: Array) -> Array:
        return _trials(Logistic().bend, f - np.log(self.r), y, self.r)

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return _counts(y, shape, "a negative binomial")

    @property
    def dispersion_bounds(self) -> dict[str, tuple[float, float]]:
        return {"size": (1e-4, 1e6)}

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        f, _ = Poisson().first_guess(y, w)
        excess = np.average((y / np.exp(f) - 1) ** 2, weights=w) - np.exp(-f)  # 1/r, by moments
        return f, self.with_dispersion(size=1 / np.clip(excess, 0.01, 100))

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        r = self.r
        result = _trials(lambda m, sign: Logistic().expected(m, v, sign), m - np.log(r), y, r)
        result[0] -= _log_choices(y, r - 1)
        return result

    def mean(self, f: Array) -> Array:
        return np.exp(f)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return np.exp(m + v / 2)

    def variance(self, f: Array) -> Array:
        return np.exp(f) + np.exp(2 * f) / self.r

    def cdf(self, f: Array, y: Array) -> Array:
        return betainc(self.r, y + 1, expit(np.log(self.r) - f))


def check_exposure(offset: Array, counts: Array) -> None:
    """An offset o makes the expected count proportional to exp(o)."""
    if offset.min() > 0 and offset.max() > 40:
        raise ValueError(
            f"offset reaches {offset.max():g}, but for counts it is the logarithm of the exposure. "
            "Pass np.log(exposure)."
        )
    if offset.min() > 0 and np.ptp(offset) > 3 and counts.any():
        # The deviances of one rate for all rows, as given and as if the logarithm were forgotten.
        given, logged = (-counts @ np.log(e / e.sum()) for e in (np.exp(offset), offset))
        if given - logged > 10 + 0.3 * counts.sum():
            warn(
                "the counts grow like offset, and not like exp(offset). If it is an exposure, pass "
                "its logarithm."
            )


def _trials(of_one: Terms, f: Array, successes: Array, failures: Array | float) -> Array:
    """A logistic formula, summed over trials."""
    ones = np.ones_like(successes)
    return successes * of_one(f, ones) + failures * of_one(f, -ones)


def _log_choices(a: Array, b: Array | float) -> Array:
    """log((a + b)!/(a! b!))."""
    return -betaln(a + 1, b + 1) - np.log1p(a + b)


def _log_factorial(y: Array) -> Array:
    """Many rows share few counts, and a table is ten times as quick."""
    if 0 < (top := y.max(initial=0)) < len(y):
        return gammaln(np.arange(top + 1) + 1)[y.astype(np.intp)]
    return gammaln(y + 1.0)


def _counts(y: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    y = numbers(y, shape)
    if (wrong := y[(y < 0) | (y != np.floor(y))]).size:
        raise ValueError(f"y must hold counts 0, 1, 2, … for {what}, but holds {wrong[0]:g}.")
    return y
