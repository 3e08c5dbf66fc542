"""What binds symbols that are more than a number, an array or a function."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..families.diagonal import DiagonalGaussian
from ..families.fixed import FixedGaussian
from ..families.full import Gaussian
from .algebra import Value

Law = tuple[list[dict[str, Value]], Array]
_legendre = functools.cache(np.polynomial.legendre.leggauss)


class Derived(NamedTuple):
    r"""A symbol whose value follows from others, also while a derivative varies them.

    Parameters
    ----------
    function : callable
        Its parameters name the symbols that it needs.
    takes_scope : bool
        For the checker's own use, with definitions that it reads from the text.

    Examples
    --------
    >>> from blr_ref import check_equations
    >>> symbols = {"s": 2.5, "v": Derived(lambda s: 1 / s)}
    >>> check_equations(r"$$ \partial_s v = -v^2 $$", symbols).n_checked
    1
    """

    function: Callable[..., Value]
    takes_scope: bool = False


def law(name: str, values: Sequence[Value], weights: Sequence[float] | None = None) -> Law:
    r"""A discrete distribution. Bind it as ``law_z`` to give ``\mathbb E_z`` its meaning.

    Parameters
    ----------
    name : str
        The random variable's symbol.
    values : sequence
        The values that it takes.
    weights : sequence of float, optional
        Their probabilities. By default they are equal.

    Returns
    -------
    tuple
        The outcomes and their probabilities.

    Examples
    --------
    >>> from blr_ref import check_equations
    >>> check_equations(r"$$ \mathbb E_z[z^2] = 5 $$", {"law_z": law("z", [1, 3])}).n_checked
    1
    """
    chances = np.full(len(values), 1 / len(values)) if weights is None else np.asarray(weights)
    return [{name: value} for value in values], chances


def grid(low: float, high: float, n: int = 120) -> tuple[Array, Array]:
    r"""A Gauss–Legendre rule. Bind it as ``grid_x`` for an integral over x without limits.

    Parameters
    ----------
    low, high : float
        The interval. With an infinite end the rule is in arctan x, which suits widths near 1.
    n : int
        The number of points.

    Returns
    -------
    points, weights : ndarray of shape (n,)

    Examples
    --------
    >>> from blr_ref import check_equations
    >>> check_equations(r"$$ \int x^2 dx = 9 $$", {"grid_x": grid(0, 3)}).n_checked
    1
    """
    if np.isinf(low) or np.isinf(high):
        angles, w = grid(np.arctan(low), np.arctan(high), n)
        return np.tan(angles), w / np.cos(angles) ** 2
    z, w = _legendre(n)
    return low + (high - low) * (z + 1) / 2, w * (high - low) / 2


def _flat(x: Value) -> Value:
    return np.ravel(x)[0] if np.size(x) == 1 else x


def nodes(q: Value, n: int = 12) -> Law:
    """The law of θ under a family's quadrature rule."""
    points, weights = q.quadrature(n)
    return law("theta", [_flat(point) for point in points], weights)


def around(q: Value, n: int = 12) -> dict[str, Value]:
    r"""The usual symbols of a distribution, bound so that a derivative in any of them moves q.

    Parameters
    ----------
    q : ExponentialFamily
        The distribution. In one dimension its symbols are numbers.
    n : int
        The quadrature nodes that an expectation takes along each axis.

    Returns
    -------
    dict
        ``q``, ``lam``, ``mu``, ``F``, ``T``, ``A``, ``H`` and ``KL``, and for a Gaussian also
        ``m``, ``S``, ``s``, ``Sigma``, ``v`` and ``sigma``.

    Examples
    --------
    >>> from blr_ref import Gaussian, check_equations
    >>> symbols = around(Gaussian([0.4], precision=2.5))
    >>> check_equations(r"$$ \nabla_\lambda A = \mu $$", symbols).n_checked
    1
    """

    def at(lam: Value) -> Value:
        return q.with_natural_params(np.ravel(lam))

    symbols: dict[str, Value] = dict(
        q=q,
        nodes=lambda q: nodes(q, n),
        q_=at,
        lam=Derived(lambda q: _flat(q.natural_params)),
        mu=Derived(lambda q: _flat(q.expectation_params)),
        F=Derived(lambda q: _flat(q.fisher())),
        T=lambda theta: _flat(q.sufficient_statistics(np.ravel(theta))),
        A=lambda lam: at(lam).log_partition(),
        H=lambda q: q.entropy(),
        KL=lambda a, b: a.kl(b),
        vary_lam=lambda lam: dict(q=at(lam)),
        vary_mu=lambda mu: dict(q=q.with_expectation_params(np.ravel(mu))),
    )
    if not isinstance(q, Gaussian | DiagonalGaussian | FixedGaussian):
        return symbols

    def gaussian(q: Value, mean: Value = None, precision: Value = None) -> Value:
        mean = q.mean if mean is None else np.ravel(mean)
        return dict(q=type(q)(mean, precision=q.precision if precision is None else precision))

    def inverse(Sigma: Value) -> Value:
        return 1 / Sigma if np.ndim(Sigma) < 2 else np.linalg.inv(Sigma)

    return symbols | dict(
        m=Derived(lambda q: _flat(q.mean)),
        s=Derived(lambda q: _flat(q.precision)),
        S=Derived(lambda q: _flat(np.diag(q.precision) if q.precision.ndim == 1 else q.precision)),
        Sigma=Derived(lambda q: _flat(q.covariance)),
        v=Derived(lambda q: _flat(q.std**2)),
        sigma=Derived(lambda q: _flat(q.std)),
        vary_m=lambda q, m: gaussian(q, mean=m),
        vary_s=lambda q, s: gaussian(q, precision=s),
        vary_Sigma=lambda q, Sigma: gaussian(q, precision=inverse(Sigma)),
        vary_v=lambda q, v: gaussian(q, precision=1 / v),
        vary_sigma=lambda q, sigma: gaussian(q, precision=sigma**-2),
    )
