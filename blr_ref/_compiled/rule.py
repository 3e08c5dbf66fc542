"""The twins of `natural_gradient` and `step`, for a small linear model and a Gaussian.

At that size Python's checks and array operations cost more than the arithmetic, so each call is
one kernel. Each twin takes only arguments that would pass the checks, and leaves the rest, and the
explaining of a failed step, to the reference.
"""

import functools

import numpy as np

from .._base.checks import frozen
from .._base.types import Array, Function
from ..families.diagonal import DiagonalGaussian
from ..families.fixed import FixedGaussian
from ..families.full import Gaussian
from ..families.gaussian import GaussianFamily
from ..families.precision import DensePrecision, DiagonalPrecision
from ..problems.loss import finite
from ..problems.risk import Risk
from ..rule.expectations import MonteCarlo
from . import averages, cache, parts

_FAMILIES = FixedGaussian, DiagonalGaussian, Gaussian
_CURVATURES = "hessian", "gauss_newton", "empirical_fisher"
_PER_CALL = 1.5e-4  # rough seconds of Python that these twins save
_MOST_SAMPLES, _MOST_NUMBERS = 1024, 2**17  # in one call, so that it is soon over


class _FromKernel(np.ndarray):
    """The owner of a twin's gradient. `step` follows such a gradient onto its own kernel."""


def natural_gradient(q: GaussianFamily, loss: Risk, draws: MonteCarlo, kind: str) -> Array | None:
    if not (type(draws) is MonteCarlo and type(q) in _FAMILIES and type(loss) is Risk):
        return None
    term, prior, m, n = loss.examples, loss.prior, q.mean, draws.n_samples
    calls, saving, d = getattr(term, "calls", None), n * len(term.X) * parts.PER_NUMBER, len(m)
    # A loop by hand is taken to run as long again as it has so far.
    is_long = (calls or draws.uses) * (saving + _PER_CALL) >= parts.WORTH_A_RUN
    if not (
        (is_long or parts.is_worth(n, saving, calls))
        and (calls or (parts.is_served(term) and not loss.overridden()))  # `speed_up` has asked
        and term.model.sizes == (d - 1, 1) == (term.X.shape[1], 1)  # type: ignore[attr-defined]
        and (d <= averages.NARROW and n <= _MOST_SAMPLES and term.X.size <= _MOST_NUMBERS)
        and (type(kind) is str and kind in _CURVATURES and not prior.is_full)
        and cache.available()
    ):
        return None
    noise = draws.rng.standard_normal((n // 2 if draws.antithetic else n, d))
    noise = np.concatenate([noise, -noise]) if draws.antithetic else noise
    draws.uses += 1
    ndim, S = q.curvature_ndim, q.factorised
    U = S.root.T if isinstance(S, DensePrecision) else S.values
    fill = _kernel("gradient", type(term.likelihood), kind == "empirical_fisher", ndim, U.ndim == 2)
    out = _FromKernel(_size(d, ndim)).view(np.ndarray)
    (tiles,) = averages.tiles(term, len(term.X))
    valid = fill(tiles, prior.mean.flatten(), prior.precision.flatten(), m, U, noise, out)
    return out if valid else finite("gradient or curvature", out)


def step(q: GaussianFamily, gradient: Array, rho: float, tau: float) -> GaussianFamily | None:
    if not (type(gradient) is np.ndarray and type(gradient.base) is _FromKernel):
        return None
    if not (type(q) in _FAMILIES[1:] and isinstance(rho, float) and isinstance(tau, float)):
        return None
    m, S = q.mean, q.precision
    d = len(m)
    if not (
        gradient.shape == (_size(d, S.ndim),) and gradient.dtype == float and rho > 0 and tau >= 0
    ):
        return None
    mean, values = np.empty(d), np.empty(S.shape)
    precision: DiagonalPrecision | DensePrecision
    if S.ndim == 1:
        precision = object.__new__(DiagonalPrecision)
        valid = _kernel("diagonal_step")(m, S, gradient, rho, tau, mean, values)
    else:
        precision, U = object.__new__(DensePrecision), np.empty((d, d))
        valid = _kernel("full_step")(m, S, gradient, rho, tau, mean, values, U)
        precision.root = U.T
    new = object.__new__(type(q))  # The kernel has made the constructors' checks.
    new._mean, new.factorised, precision.values = frozen(mean), precision, frozen(values)
    return new if valid else None


def _size(d: int, ndim: int) -> int:
    return d + (0, d, d * (d + 1) // 2)[ndim]


@functools.cache
def _kernel(name: str, *choices: object) -> Function:
    from . import rule_kernels

    return cache.kernel(getattr(rule_kernels, name), *choices, same_types=True)
