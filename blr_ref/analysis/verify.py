"""Check your own mathematics: the laws of an exponential family, and the derivatives of a loss."""

import math
import unicodedata
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array, Seed
from ..families.base import ExponentialFamily
from ..problems.loss import Loss, check_fits
from .derivatives import SMOOTH, Law, differences, loss_laws

_SAMPLED = 6.0  # the error allowed by sampling, in standard errors
_SPELLINGS = {
    "→": "->", "∇": "grad ", "≈": "~", "−": "-", "ᵀ": "'", "λ": "lambda", "δ": "d",
}  # fmt: skip


class _Errors(dict[str, float]):
    """Each law's error. It prints in ASCII, which any stream takes. Either spelling is a key."""

    def __repr__(self) -> str:
        return repr({_spelled(law): error for law, error in self.items()})

    def __missing__(self, key: str) -> float:
        return {_spelled(law): error for law, error in self.items()}[key]


def _spelled(law: str) -> str:
    law = law.translate(str.maketrans(_SPELLINGS))
    words = (c if c.isascii() else unicodedata.name(c).split()[-1].lower() for c in law)
    return " ".join("".join(words).split())


def check_family(q: ExponentialFamily, *, rng: Seed = 0) -> dict[str, float]:
    """Test the laws of a minimal exponential family at q.

    Errors are in standard deviations of T, or in standard errors where a law is tested on samples.
    The density's total is tested if q is discrete, or continuous in at most three dimensions.
    Choose a q well inside the family: near its edge, rare states go unsampled and samples round
    to the boundary, so that a correct family can fail.

    Parameters
    ----------
    q : ExponentialFamily
        Its `quadrature` is tested if it has one, in at most three dimensions.
    rng : seed or numpy.random.Generator

    Returns
    -------
    dict
        The error of each law, if all hold.

    Raises
    ------
    AssertionError
        With each law that fails, and by how much.

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> check_family(Gaussian([1.0, 2.0], precision=3.0))["μ = ∇A"] < 1e-8
    True
    """
    checks.instance("q", q, ExponentialFamily, "an ExponentialFamily")
    k, F = q.natural_params.size, np.asarray(q.fisher())
    if np.shape(q.expectation_params) != (k,) or F.shape != (k, k):
        raise AssertionError(f"λ has {k} entries, so μ must have shape ({k},) and F ({k}, {k}).")
    if not (np.diag(F) > 0).all():
        raise AssertionError(f"F = Cov[T] must have a positive diagonal, not {np.diag(F)}.")
    laws = [*_smooth_laws(q), *_sampled_laws(q, checks.generator(rng))]
    hint = "\nIf q lies near the edge of its family, try another."
    if any("density" in law and not error <= allowed for law, error, allowed in laws):
        hint = (
            "\nIs a base measure missing, such as the Poisson's 1/θ!? Unless it is 1, override "
            f"log_pdf, entropy and entropy_gradient to include it.{hint}"
        )
    return _report(type(q).__name__, laws, hint)


def check_loss(loss: Loss, theta: ArrayLike) -> dict[str, float]:
    """Test each derivative that a loss supplies against finite differences at θ.

    Errors are relative. Choose a θ away from kinks and minima. The result, and the error on
    failure, are as for `check_family`. For a `Risk`, the error also names the part at fault: the
    likelihood, the model or the activation, and which of its methods.

    Returns
    -------
    dict, the error of each derivative, if all are right

    Examples
    --------
    >>> check_loss(Loss(lambda t: t**3, lambda t: 2 * t**2), [1.0])
    Traceback (most recent call last):
    AssertionError: the loss breaks 1 of 1 laws:
      gradient = ∇value: error 0.33, allowed 1e-05
    """
    theta = checks.vector("theta", theta)
    check_fits(loss, "theta", theta.size)
    if not loss.data_term.supplies("gradient"):
        raise ValueError("loss has no gradient, so there is nothing to check. Pass one to Loss.")
    try:
        with np.errstate(all="ignore"):  # The longer differences may leave the loss's domain.
            return _report("the loss", list(loss_laws(loss, theta)))
    except checks.DomainError:
        raise AssertionError("the loss or one of its derivatives is not finite at theta.") from None


def _smooth_laws(q: ExponentialFamily) -> Iterator[Law]:
    lam, mu, F, at = q.natural_params, q.expectation_params, q.fisher(), q.with_natural_params
    sd = np.sqrt(np.diag(F))
    h, units = 1e-3 / sd, np.outer(sd, sd)

    def worst(gap: Array) -> float:
        return float(abs(gap).max())

    yield "λ → q → λ", worst((at(lam).natural_params - lam) * sd), SMOOTH
    back = q.with_expectation_params(mu).natural_params
    yield "μ → q → λ", worst((back - lam) * sd), SMOOTH
    slope = differences(lambda x: at(x).log_partition(), lam, h)
    yield "μ = ∇A", worst((slope - mu) / sd), SMOOTH
    bend = differences(lambda x: at(x).expectation_params, lam, h)
    yield "F = ∇μ", worst((bend - F) / units), SMOOTH
    yield "T is minimal (the condition number of F)", float(np.linalg.cond(F / units)), 1e12
    slope = differences(lambda x: at(x).entropy(), lam, h)
    yield "∇_λ H = F ∇_μ H", worst((slope - F @ q.entropy_gradient()) / sd), SMOOTH
    step = h * np.cos(np.arange(lam.size)) / lam.size
    ratio = (q.kl(at(lam + step)) + q.kl(at(lam - step))) / (step @ F @ step)
    yield "KL ≈ δᵀFδ/2", float(abs(ratio - 1)), 1e-3


def _sampled_laws(q: ExponentialFamily, rng: np.random.Generator) -> Iterator[Law]:
    points = q.sample(20_000, rng)
    centred, log_q = q.sufficient_statistics(points) - q.expectation_params, q.log_pdf(points)
    yield "samples have the mean q.mean", _score(points - q.mean), _SAMPLED
    yield "samples have E[T] = μ", _score(centred), _SAMPLED
    scores = [_score(centred * centred[:, [i]] - row) for i, row in enumerate(q.fisher())]
    yield "samples have Cov[T] = F", max(scores), _SAMPLED
    yield "H = −E[log q]", _score(log_q + q.entropy()), _SAMPLED
    yield from _total_mass_law(points, log_q)
    if points.shape[1] <= 3:
        try:
            nodes, weights = q.quadrature(30)
        except NotImplementedError:  # It is optional.
            return
        gap = weights @ q.sufficient_statistics(nodes) - q.expectation_params
        error = max(abs(weights.sum() - 1), abs(gap / np.sqrt(np.diag(q.fisher()))).max())
        yield "quadrature has E[1] = 1 and E[T] = μ", error, 1e-2


def _total_mass_law(points: Array, log_q: Array) -> Iterator[Law]:
    """That the density's total is 1, where samples can tell."""
    n, d = points.shape
    _, first, counts = np.unique(points, return_index=True, return_counts=True, axis=0)
    spread = np.atleast_2d(np.cov(points.T))
    if counts.max() >= 100 or len(counts) < n / 2:  # Each state is drawn as often as q says.
        with np.errstate(over="ignore"):
            claimed = np.exp(log_q[first])
        gaps = 2 * abs(np.sqrt(counts) - np.sqrt(n * claimed))  # A count's root has variance ≤ ¼.
        yield "the density sums to 1", max(claimed.sum() - 1, 0.0), SMOOTH
        yield "the density gives the samples' frequencies", gaps.max(), _SAMPLED
    elif d <= 3 and min(len(set(x)) for x in points.T) > n / 2 and np.linalg.cond(spread) < 1e10:
        # E[1/q; θ in a small ellipsoid] is the volume of that ellipsoid.
        root = np.linalg.cholesky(spread)
        radii = np.linalg.norm(np.linalg.solve(root, (points - np.median(points, 0)).T), axis=0)
        radius = np.quantile(radii, 0.05)
        volume = (np.sqrt(np.pi) * radius) ** d / math.gamma(d / 2 + 1) * np.diag(root).prod()
        inside = np.exp(-log_q, out=np.zeros(n), where=radii < radius)
        yield "the density integrates to 1", _score(inside / volume - 1), _SAMPLED


def _score(errors: Array) -> float:
    """How many standard errors from zero the mean of the worst column lies."""
    return float(np.max(abs(errors.mean(0)) / (errors.std(0) / np.sqrt(len(errors)) + 1e-12)))


def _report(subject: str, laws: list[Law], hint: str = "") -> dict[str, float]:
    broken = [
        f"\n  {name}: error {error:.2g}, allowed {allowed:g}"
        for name, error, allowed in laws
        if not error <= allowed
    ]
    if broken:
        raise AssertionError(
            f"{subject} breaks {len(broken)} of {len(laws)} laws:{''.join(broken)}{hint}"
        )
    return _Errors({name: float(error) for name, error, _ in laws})
