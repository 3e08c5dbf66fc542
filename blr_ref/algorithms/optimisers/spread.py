"""Notice a variational run whose precision has gone astray, upward or downward.

The best diagonal Gaussian has s = h, the loss's expected curvature. An estimate of h made from
gradients has noise that grows with them, and far from a minimum that noise becomes the precision.
The steps ρg/s then shrink, and the run stays where it is. A precision that falls does the
opposite: the steps and the samples grow, and can undo a good fit.
"""

from collections.abc import Iterator

import numpy as np

from ..._base.types import Array
from ..._base.warnings import warn
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...problems.risk import Risk
from ...rule.monitor import unsettled
from .base import diagonal_precision

_NARROW = 25.0  # s/h, for spreads five times too small
_GLANCE = 512  # rows that are read first. Only a suspect run pays for them all.


@np.errstate(all="ignore")
def check_spread(loss: Loss, path: dict[int, GaussianFamily], kind: str, *, stopped: bool) -> None:
    """`path` has q at a few steps. A run that its callback has `stopped` is never refused."""
    q = path[steps := max(path)]
    if all(_too_narrow(term, loss, q) for term in _terms(loss)):
        fault = (
            f"q is far too narrow: its precision is over {_NARROW:g} times the loss's curvature. "
            "Large gradients have inflated it, which also holds the mean back. Start from a "
            "minimum, such as scipy.optimize.minimize(loss.value, start, jac=loss.gradient).x."
        )
        if kind in ("squared_gradient", "empirical_fisher"):
            fault += " If the residuals are large even there, use ivon: it squares none."
        unsettled(fault, steps, q, asked=stopped)
    elif isinstance(loss, Risk) and all(_relapsed(term, path) for term in _terms(loss)):
        values = loss.data_term.values(np.array([each.mean for each in path.values()]))
        warn(
            f"the fit has got worse: the data's loss at the mean was {values.min():.4g} at step "
            f"{list(path)[values.argmin()]}, and ends at {values[-1]:.4g}. As the precision fell, "
            "the steps and the samples grew. Lower rho, or raise the loss's prior_precision."
        )
    elif not stopped and any(
        all(is_far(term, loss, q) for term in _terms(loss)) for is_far in (_far_from_rest, _creeps)
    ):
        warn(
            "the run has not converged: its mean is many of q's standard deviations from a "
            "minimum. Take more steps; with minibatches, also let rho fall towards the end. "
            "Correlated parameters need very many, so start those from a minimum."
        )


def _terms(loss: Loss) -> Iterator[DataTerm]:
    """A few of the examples, if there are many, and then all."""
    if type(loss) is Risk and loss.n_examples > 2 * _GLANCE:
        yield loss.minibatch(np.random.default_rng(0).integers(loss.n_examples, size=_GLANCE))
    yield loss.data_term


def _too_narrow(term: DataTerm, loss: Loss, q: GaussianFamily) -> bool:
    """Whether s ≫ h on average, or else in the parameter that is furthest from rest."""
    m, std, rng = q.mean, q.std, np.random.default_rng(0)

    def is_flat(z: Array) -> bool:
        """ℓ(m + σz) − 2ℓ(m) + ℓ(m − σz) ≈ Σ z²h/s, and cross terms that may have either sign."""
        thetas = np.array([m + std * z, m, m - std * z])
        left, middle, right = term.values(thetas) + loss.prior.values(thetas)
        return bool(left - 2 * middle + right + 1e-15 * abs(middle) < z @ z / _NARROW)

    if all(is_flat(rng.choice([-radius, radius], m.size)) for radius in (2.0, 1.0, 3.0) * 4):
        return True
    pull = abs(term.gradient(m) + loss.prior.gradient(m)) * std
    return pull.max() > 10 and is_flat(2.0 * (np.arange(m.size) == pull.argmax()))


def _far_from_rest(term: DataTerm, loss: Loss, q: GaussianFamily) -> bool:
    """Whether moving one parameter by 10σ gains as much as it would 15σ from a minimum."""
    pull = (term.gradient(q.mean) + loss.prior.gradient(q.mean)) * q.std
    furthest = np.arange(pull.size) == abs(pull).argmax()
    thetas = np.array([q.mean, q.mean - 10 * q.std * np.sign(pull) * furthest])
    here, there = term.values(thetas) + loss.prior.values(thetas)
    return bool(here - there > 100)


def _creeps(term: DataTerm, loss: Loss, q: GaussianFamily) -> bool:
    """Whether L-BFGS finds a clearly better mean 15σ away, along a valley that no one axis shows.

    A mirrored pair of draws stands in for q, whose best mean need not be near a mode.
    """
    if isinstance(loss, Risk) and loss.model.has_hidden_units:
        return False  # A network can always be trained further.
    from scipy.optimize import minimize

    m, std = q.mean, q.std
    pair = np.outer([1, -1], np.random.default_rng(0).choice([-1, 1], m.size))

    def average(u: Array) -> tuple[float, Array]:
        thetas = m + std * (u + pair)
        gradient = sum(term.gradient(theta) + loss.prior.gradient(theta) for theta in thetas)
        return float(np.mean(term.values(thetas) + loss.prior.values(thetas))), std * gradient / 2

    options = {"maxfun": 30, "gtol": 0.01, "ftol": 0.0}
    end = minimize(average, 0 * m, jac=True, method="L-BFGS-B", options=options)
    return bool(abs(end.x).max() > 15 and average(0 * m)[0] - end.fun > 10 + m.size)


def _relapsed(term: DataTerm, path: dict[int, GaussianFamily]) -> bool:
    """Whether the loss has doubled from its best, and lost a tenth of its fall, as s halved."""
    qs = list(path.values())
    fell = [np.median(diagonal_precision(qs[-1]) / diagonal_precision(q)) < 0.5 for q in qs]
    if not any(fell[1:]):
        return False
    values = term.values(np.array([q.mean for q in qs]))
    best = values.argmin()
    allowed = max(abs(values[best]), (values[0] - values[best]) / 10, 10.0)
    return bool(best and fell[best] and values[-1] - values[best] > allowed)
