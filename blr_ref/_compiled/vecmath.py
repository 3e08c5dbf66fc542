"""Elementary functions of one number, for kernels to call in loops that are to be vectorised.

A call to the C library would force the loop around it to take one element at a time, so each is a
range reduction and a polynomial, or a ratio of two, instead. AVX2 can neither shift a signed 64-bit
integer to the right nor convert one to a float, so nothing here does.
"""
# mypy: disable-error-code="return-value"

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from .cache import jitable

# Adding it rounds to an integer, which lands in the sum's low bits with an exponent's bias.
_ROUNDER = 1.5 * 2.0**52 + 1023
_LN2 = math.log(2)
_LOG2_E = 1 / _LN2
_LN2_HIGH = 0.693145751953125  # few enough bits that its product with an exponent is exact
_LN2_LOW = 1.4286068203094173e-06
_ROOT_HALF, _ONE, _TWO_TO_52 = np.array([math.sqrt(0.5), 1.0, 2.0**52]).view(np.uint64)
_MANTISSA = np.uint64(52)  # bits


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
def _power_of_two(rounded: float) -> float:
    """2ᵏ, from k + _ROUNDER."""
    return np.uint64(np.float64(rounded).view(np.uint64) << _MANTISSA).view(np.float64)


@jitable
def clamp(x: float, low: float, high: float) -> float:
    x = low if x < low else x  # NaN passes through.
    return high if x > high else x


@jitable
def exp(x: float) -> float:
    x = clamp(x, -746.0, 710.0)  # Beyond these the result is 0 or ∞.
    k = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    p = r + r * r * ((0.5 + r * (1 / 6)) + r * r * _polynomial(_EXP_TAIL, r))
    half = 0.5 * k + _ROUNDER  # 2ᵏ itself may be out of range.
    return (1.0 + p) * _power_of_two(half) * _power_of_two(k - (half - _ROUNDER) + _ROUNDER)


@jitable
def reduce(x: float) -> tuple[float, float]:
    """2ᵏ and a small r with exp(x) = 2ᵏ exp(r), for |x| ≤ 700 and to about |x| roundings."""
    rounded = x * _LOG2_E + _ROUNDER
    return _power_of_two(rounded), x - (rounded - _ROUNDER) * _LN2


@jitable
def pade(r: float) -> tuple[float, float]:
    """E and O with exp(r) = (E + rO)/(E − rO), for |r| ≤ log(2)/2.

    Padé's ratio needs half of a polynomial's terms, and its division is free in a formula that
    divides anyway.
    """
    r2 = r * r
    even = ((r2 + 840.0) * r2 + 75600.0) * r2 + 665280.0
    return even, (42.0 * r2 + 10080.0) * r2 + 332640.0


@jitable
def tanh(x: float) -> float:
    s, r = reduce(40.0 if abs(x) > 20.0 else 2.0 * abs(x))
    even, odd = pade(r)
    odd, below, above = r * odd, s - 1.0, s + 1.0  # So grouped, it stays accurate near zero.
    return math.copysign((even * below + odd * above) / (even * above + odd * below), x)


@jitable
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@jitable
def log(x: float) -> float:
    """Only for a finite number of at least 1e-307, which is not checked."""
    bits = np.float64(x).view(np.uint64)
    biased = (bits + (_ONE - _ROOT_HALF)) >> _MANTISSA  # k + 1023
    mantissa = np.uint64(bits + _ONE - (biased << _MANTISSA)).view(np.float64)  # x/2ᵏ, in [√½, √2)
    k = np.uint64(biased | _TWO_TO_52).view(np.float64) - (2.0**52 + 1023)
    return k * _LN2 + 2.0 * _odd(_ATANH_TAIL, (mantissa - 1.0) / (mantissa + 1.0))


@jitable
def cospi(x: float) -> float:
    """cos(πx), whose period of 2 makes the range reduction exact."""
    return _odd(_SINE_TAIL, math.pi * (0.5 - abs(x - 2.0 * np.rint(0.5 * x))))


@jitable
def where(condition: bool, a: float, b: float) -> float:
    return a if condition else b
