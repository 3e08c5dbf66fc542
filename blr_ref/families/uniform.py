"""The uniform distribution on a box [0, b] (the report, §4): θ = bε, with ε uniform on [0, 1].

Its support moves with b, so it is no exponential family and has no regular Fisher matrix.
`algorithms.uniform_step` moves it by rescaling instead.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_sh_legendre

from .._base import checks, display
from .._base.immutable import Immutable
from .._base.types import Array, Seed
from .grids import check_grid, product_grid
from .positive import positive_vectors


class Uniform(Immutable):
    """Independent coordinates, each uniform between 0 and its entry of `upper`. Immutable.

    Parameters
    ----------
    upper : number or vector, positive

    Examples
    --------
    >>> q = Uniform([1.0, 4.0])
    >>> q.mean, np.exp(q.log_pdf([[0.5, 3.0], [0.5, 5.0]]))
    (array([0.5, 2. ]), array([0.25, 0.  ]))
    """

    def __init__(self, upper: ArrayLike) -> None:
        (self._upper,) = positive_vectors(upper=upper)

    def __repr__(self) -> str:
        return f"Uniform({self.upper!r})"

    def _repr_html_(self) -> str:
        return display.family(self)

    @property
    def upper(self) -> Array:
        """b."""
        return self._upper

    @property
    def mean(self) -> Array:
        """b/2."""
        return self.upper / 2

    def entropy(self) -> float:
        """H(q) = Σ log b."""
        return float(np.log(self.upper).sum())

    def log_pdf(self, theta: ArrayLike) -> Array:
        """log q(θ), for one point or for each row of a stack; −∞ outside the box."""
        theta = checks.points("theta", theta, self.upper.size)
        inside = ((theta >= 0) & (theta <= self.upper)).all(axis=-1)
        return np.where(inside, -self.entropy(), -np.inf)[()]

    def kl(self, other: Uniform) -> float:
        """KL(self ‖ other), which is infinite unless the other box holds this one."""
        if not isinstance(other, Uniform) or other.upper.shape != self.upper.shape:
            raise ValueError(f"other must be a Uniform of dimension {self.upper.size}.")
        return other.entropy() - self.entropy() if (self.upper <= other.upper).all() else np.inf

    def sample(self, n: int, rng: Seed) -> Array:
        """Draw n points, one a row."""
        shape = checks.count("n", n, 0), self.upper.size
        return self.upper * checks.generator(rng).random(shape)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """The Gauss–Legendre rule, which `gauss_hermite` uses for this family."""
        axis = roots_sh_legendre(check_grid(n_points, self.upper.size))
        noise, weights = product_grid([axis] * self.upper.size)
        return self.upper * noise, weights
