"""Problem set 1. Replace each `raise`, then run `python check.py`."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import i0e, i1e  # noqa: F401

import blr_ref as blr


class VonMises(blr.ExponentialFamily):
    """q(θ) ∝ exp(κ cos(θ − direction)) on [−π, π), with T = (cos θ, sin θ)."""

    def __init__(self, direction, kappa):
        if not kappa > 0:
            raise blr.DomainError(f"kappa must be positive, not {kappa}.")
        self.direction, self.kappa = float(direction), float(kappa)

    @property
    def natural_params(self):
        """C1. λ, of shape (2,)."""
        raise NotImplementedError("natural_params")

    def with_natural_params(self, lam):
        """C1. The VonMises at λ."""
        raise NotImplementedError("with_natural_params")

    def log_partition(self):
        """C2. A. SciPy's i0e(κ) is exp(−κ) I₀(κ), and i1e(κ) is exp(−κ) I₁(κ)."""
        raise NotImplementedError("log_partition")

    @property
    def expectation_params(self):
        """C3. μ, of shape (2,)."""
        raise NotImplementedError("expectation_params")

    def fisher(self):
        """C4. F, of shape (2, 2)."""
        raise NotImplementedError("fisher")

    # The rest is given.

    def with_expectation_params(self, mu):
        if not 0 < (length := np.hypot(*mu)) < 1:
            raise blr.DomainError("mu must lie inside the unit circle, off its centre.")
        kappa = brentq(lambda k: type(self)(0, k).expectation_params[0] - length, 1e-12, 1e12)
        return type(self)(np.angle(complex(*mu)), kappa)

    def sufficient_statistics(self, theta):
        return np.concatenate([np.cos(theta), np.sin(theta)], axis=-1)

    def sample(self, n, rng):
        return np.random.default_rng(rng).vonmises(self.direction, self.kappa, (n, 1))

    def quadrature(self, n_points):
        nodes = np.linspace(-np.pi, np.pi, 2 * n_points + 1)[1::2]
        weights = np.exp(self.kappa * (np.cos(nodes - self.direction) - 1))
        return nodes[:, None], weights / weights.sum()

    @property
    def mean(self):
        """E[θ] on [−π, π), which is not the direction."""
        nodes, weights = self.quadrature(4000)
        return weights @ nodes


def compass_gradient(readings, kappa):
    """C5. ∇_μ E[ℓ] for ℓ(θ) = −κ Σᵢ cos(readingᵢ − θ), of shape (2,)."""
    raise NotImplementedError("compass_gradient")
