"""What a page's file uses to bind its symbols."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import blr_ref as blr


class Derived(NamedTuple):
    """A value that follows from other symbols, which its function's parameters name."""

    function: Callable
    takes_scope: bool = False


def law(name, values, weights=None):
    """A variable that takes these values, by default equally often."""
    weights = np.full(len(values), 1 / len(values)) if weights is None else np.asarray(weights)
    return [{name: value} for value in values], weights


def standard_normal(name, n=20):
    points, weights = np.polynomial.hermite_e.hermegauss(n)
    return law(name, points, weights / weights.sum())


def grid(low, high, n=120):
    """Points and weights for an integral over an interval."""
    z, w = np.polynomial.legendre.leggauss(n)
    return low + (high - low) * (z + 1) / 2, w * (high - low) / 2


def around(q, n=12):
    """The usual symbols of a distribution q, each of which a derivative may vary.

    In one dimension they are numbers. Expectations take n nodes along each axis.
    """

    def flat(x):
        return np.ravel(x)[0] if np.size(x) == 1 else x

    def nodes(q):
        points, weights = q.quadrature(n)
        return [{"theta": flat(point)} for point in points], weights

    def at(lam):
        return q.with_natural_params(np.ravel(lam))

    symbols = dict(
        q=q,
        nodes=nodes,
        q_=at,
        lam=Derived(lambda q: flat(q.natural_params)),
        mu=Derived(lambda q: flat(q.expectation_params)),
        F=Derived(lambda q: flat(q.fisher())),
        T=lambda theta: flat(q.sufficient_statistics(np.ravel(theta))),
        A=lambda lam: at(lam).log_partition(),
        H=lambda q: q.entropy(),
        KL=lambda a, b: a.kl(b),
        vary_lam=lambda lam: dict(q=at(lam)),
        vary_mu=lambda mu: dict(q=q.with_expectation_params(np.ravel(mu))),
    )
    if not isinstance(q, blr.Gaussian | blr.DiagonalGaussian | blr.FixedGaussian):
        return symbols

    def gaussian(q, mean=None, precision=None):
        mean = q.mean if mean is None else np.ravel(mean)
        return dict(q=type(q)(mean, precision=q.precision if precision is None else precision))

    def inverse(Sigma):
        return 1 / Sigma if np.ndim(Sigma) < 2 else np.linalg.inv(Sigma)

    return symbols | dict(
        m=Derived(lambda q: flat(q.mean)),
        s=Derived(lambda q: flat(q.precision)),
        S=Derived(lambda q: flat(np.diag(q.precision) if q.precision.ndim == 1 else q.precision)),
        Sigma=Derived(lambda q: flat(q.covariance)),
        v=Derived(lambda q: flat(q.std**2)),
        sigma=Derived(lambda q: flat(q.std)),
        vary_m=lambda q, m: gaussian(q, mean=m),
        vary_s=lambda q, s: gaussian(q, precision=s),
        vary_Sigma=lambda q, Sigma: gaussian(q, precision=inverse(Sigma)),
        vary_v=lambda q, v: gaussian(q, precision=1 / v),
        vary_sigma=lambda q, sigma: gaussian(q, precision=sigma**-2),
    )
