"""The adaptive optimisers for one coordinate: the rule, and each one's departures from it.

For a diagonal Gaussian the rule is (the report, §2.2)

    s ← (1 − ρ)s + ρ(h + δ),    m ← m − ρ(g + δm)/s

where g and h estimate the data term's expected gradient and curvature, summed over the examples.
An update maps the state (m, s, u, v) to the next; u is momentum and v averages squared gradients.
"""

from typing import Any

import numpy as np

from .._kernels.jit import formula
from ..rule import _keep_positive, _mean_step, _precision_step
from ._loop import Method, Rates, models_curvature

SAME_RATE = -1.0  # as β₂: the precision moves at the mean's rate ρ, as the rule has it


@formula
def _rate(c: Rates) -> float:
    """Departure: a rate 1 − β₂ of its own for the precision."""
    return c.rho if c.beta2 == SAME_RATE else 1.0 - c.beta2


@formula
def _average(u: Any, g: Any, c: Rates) -> Any:
    """Departure: momentum, as a running average of the gradient."""
    return c.beta1 * u + (1.0 - c.beta1) * g


@formula
def _debiased(average: Any, beta: float, c: Rates) -> Any:
    """Departure: undo a running average's start at zero."""
    return average * (1.0 / (1.0 - beta**c.t))


@formula
def _squared_batch_gradient(g: Any, h: Any, offset: Any, s: Any) -> Any:
    """Departure: the square of the minibatch's gradient, which is no sum of squares."""
    return g * g


@formula
def _stein(g: Any, h: Any, offset: Any, s: Any) -> Any:
    """No departure: s(θ − m)∇ℓ(θ) is unbiased for the expected curvature."""
    return s * offset * g


@formula
def _online_newton(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    s = _precision_step(s, h + prior, _rate(c), 1.0)
    return _mean_step(m, s, g + prior * m, c.rho), s, u, v


@formula
def _rmsprop(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    g = g + prior * m
    v = _precision_step(v, g * g, _rate(c), 1.0)  # departure: a squared gradient for curvature
    s = np.sqrt(v) + c.eps  # departure: a square root, and ε
    return _mean_step(m, s, g, c.rho), s, u, v


@formula
def _adam(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    g = g + prior * m
    u = _average(u, g, c)
    v = _precision_step(v, g * g, _rate(c), 1.0)  # departure: a squared gradient for curvature
    s = np.sqrt(_debiased(v, c.beta2, c)) + c.eps  # departure: a square root, and ε
    return _mean_step(m, s, _debiased(u, c.beta1, c), c.rho), s, u, v


@formula
def _vprop(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    v = _precision_step(v, h, _rate(c), 1.0)
    scale = np.sqrt(v) + prior  # departure: a square root, in the step but not in q
    return _mean_step(m, scale, g + prior * m, c.rho), v * (1.0 / c.n) + prior, u, v


@formula
def _vadam(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    u = _average(u, g + prior * m, c)
    v = _precision_step(v, h, _rate(c), 1.0)
    scale = np.sqrt(_debiased(v, c.beta2, c)) + prior  # departure: a square root, as in Vprop
    return _mean_step(m, scale, _debiased(u, c.beta1, c), c.rho), v * (1.0 / c.n) + prior, u, v


@formula
def _ivon(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    u = _average(u, g, c)
    s = _keep_positive(s, _precision_step(s, h + prior, _rate(c), 1.0))
    return _mean_step(m, s, _debiased(u, c.beta1, c) + prior * m, c.rho), s, u, v


ONLINE_NEWTON = Method(_online_newton, models_curvature)
ONLINE_NEWTON_BY_STEIN = Method(_online_newton, _stein)
RMSPROP = Method(_rmsprop, models_curvature)
ADAM = Method(_adam, models_curvature)
VPROP = Method(_vprop, _squared_batch_gradient)
VADAM = Method(_vadam, _squared_batch_gradient)
IVON = Method(_ivon, _stein)
