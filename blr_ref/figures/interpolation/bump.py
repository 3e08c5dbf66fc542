"""The radial function of least Barron norm with f(0) = 1 and f = 0 on ‖x‖ ≥ 1, for odd d.

Averaging a network over rotations keeps these values and cannot raise its norm. So take

    f(x) = E h(u·x),    h(t) = Σⱼ cⱼ (sⱼ − |t|)₊,    0 = s₀ < s₁ < … ≤ 1,    Σⱼ cⱼ = 0,

with u uniform on the sphere. The norm is the total variation of h′, which is 2 Σⱼ |cⱼ|, and
f(0) = Σⱼ cⱼsⱼ. A coordinate of u has density ∝ (1 − t²)^((d − 3)/2), a polynomial for odd d, so f
vanishes outside the ball just when Σⱼ cⱼ p(sⱼ) = 0 for every even polynomial p of degree < d. Then

    1 = Σⱼ cⱼ (sⱼ − p(sⱼ)) ≤ Σⱼ |cⱼ| · max |s − p(s)|,

with equality if p is the best uniform approximation of s on [0, 1], and the knots sⱼ are where its
error peaks. Remez's exchange algorithm finds both.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev, chebvander
from numpy.typing import ArrayLike
from scipy.special import beta, betainc

from blr_ref._base import checks
from blr_ref._base.types import Array

_EXCHANGES = 10  # Convergence is quadratic: half as many reach rounding error.


class Bump(NamedTuple):
    dimension: int
    knots: Array
    coefficients: Array

    @property
    def norm(self) -> float:
        return float(2 * np.abs(self.coefficients).sum())

    def profile(self, radii: ArrayLike) -> Array:
        """f at ‖x‖ = r. Each E(s − r|u₁|)₊ has a closed form, as u₁² ~ Beta(1/2, (d − 1)/2)."""
        r, s, n = np.asarray(radii, dtype=float)[..., None], self.knots, (self.dimension - 1) / 2
        edge = np.divide(s, r, out=np.ones((r * s).shape), where=r > s) ** 2
        terms = s * betainc(0.5, n, edge) - r * (1 - (1 - edge) ** n) / (n * beta(0.5, n))
        return terms @ self.coefficients


def minimum_norm_bump(dimension: int) -> Bump:
    """The minimiser in an odd dimension.

    Examples
    --------
    >>> bump = minimum_norm_bump(3)
    >>> round(bump.norm, 9), bump.knots
    (16.0, array([0. , 0.5, 1. ]))
    """
    d = checks.count("dimension", dimension, 3)
    if d % 2 == 0:
        raise ValueError(f"dimension must be odd for the minimiser to be known, not {d}.")
    knots = np.sin(np.linspace(0, np.pi / 2, (d + 3) // 2))
    signs, p = (-1.0) ** np.arange(len(knots)), np.zeros(d)
    for _ in range(_EXCHANGES):
        system = np.column_stack([chebvander(knots, d - 1)[:, ::2], signs])
        p[::2] = np.linalg.solve(system, knots)[:-1]  # The error at the knots is now ± one number.
        peaks = (Chebyshev(p).deriv() - 1).roots()
        peaks = peaks[peaks.imag == 0].real
        knots[1:-1] = peaks[(peaks > 0) & (peaks < 1)]
    conditions = np.vstack([knots, chebvander(knots, d - 1).T[::2]])
    return Bump(d, knots, np.linalg.solve(conditions, np.eye(len(knots))[0]))
