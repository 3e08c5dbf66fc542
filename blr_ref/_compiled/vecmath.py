"""Elementary functions of one number, for kernels to call in loops that are to be vectorised.

A call to the C library would force the loop around it to take one element at a time, so each is a
range reduction and a polynomial instead.
"""
# mypy: disable-error-code="return-value"

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from .cache import jitable

_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to an integer, which lands in the sum's low bits.
_LN2 = math.log(2)
_LOG2_E = 1 / _LN2
_LN2_HIGH = 0.693145751953125  # few enough bits that its product with an exponent is exact
_LN2_LOW = 1.4286068203094173e-06
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _shortened(taylor: list[float], low: float, high: float) -> tuple[float, ...]:
    """Eight coefficients that do a longer series' work on an interval (Chebyshev economisation)."""
    short = Polynomial(taylor).convert([low, high], Chebyshev).truncate(8)
    return tuple(map(float, short.convert(kind=Polynomial).coef))


# What follows the leading terms of exp(x), in x, and of sin(x)/x and atanh(x)/x, in x².
_EXP_TAIL = _shortened([1 / math.factorial(n) for n in range(4, 15)], -0.347, 0.347)
_SINE_TAIL = _shortened([(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 12)], 0, 2.47)
_ATANH_TAIL = _shortened([1 / (2 * n + 1) for n in range(1, 12)], 0, 0.0295)


@jitable
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Σ cₙxⁿ over eight terms, the even and the odd apart so that neither waits on the other."""
    x2 = x * x
    even = c[0] + x2 * (c[2] + x2 * (c[4] + x2 * c[6]))
    return even + x * (c[1] + x2 * (c[3] + x2 * (c[5] + x2 * c[7])))


@jitable
def _odd(tail: tuple[float, ...], x: float) -> float:
    return x + x * (x * x) * _polynomial(tail, x * x)


@jitable
def _power_of_two(k: int) -> float:
    return np.int64((k + 1023) << 52).view(np.float64)


@jitable
def _reduce(x: float) -> tuple[int, float]:
    """Return k and p with exp(x) = 2ᵏ(1 + p), where |log(1 + p)| ≤ log(2)/2."""
    shifted = x * _LOG2_E + _ROUNDER
    whole = shifted - _ROUNDER
    rest = x - whole * _LN2_HIGH - whole * _LN2_LOW
    k = np.float64(shifted).view(np.int64) - np.float64(_ROUNDER).view(np.int64)
    square = rest * rest
    return k, rest + square * ((0.5 + rest * (1 / 6)) + square * _polynomial(_EXP_TAIL, rest))


@jitable
def exp(x: float) -> float:
    x = -746.0 if x < -746.0 else x  # Beyond these the result is 0 or ∞; NaN passes through.
    x = 710.0 if x > 710.0 else x
    k, p = _reduce(x)
    return (1.0 + p) * _power_of_two(k >> 1) * _power_of_two(k - (k >> 1))


@jitable
def tanh(x: float) -> float:
    k, p = _reduce(-40.0 if abs(x) > 20.0 else -2.0 * abs(x))
    scale = _power_of_two(k)
    expm1 = scale * p + (scale - 1.0)  # keeps its relative accuracy near zero
    return math.copysign(expm1 / (expm1 + 2.0), x)


@jitable
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@jitable
def log(x: float) -> float:
    """Only for a finite number of at least 1e-307, which is not checked."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _BITS_OF_ROOT_HALF) >> 52
    mantissa = np.int64(bits - (k << 52)).view(np.float64)  # x/2ᵏ, between √½ and √2
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return k * _LN2 + 2.0 * _odd(_ATANH_TAIL, ratio)


@jitable
def cospi(x: float) -> float:
    """cos(πx), whose period of 2 makes the range reduction exact."""
    return _odd(_SINE_TAIL, math.pi * (0.5 - abs(x - 2.0 * np.rint(0.5 * x))))


@jitable
def where(condition: bool, a: float, b: float) -> float:
    return a if condition else b
