"""The rule for a full Gaussian, in the coordinates ε where q is N(0, I): θ = m + Lε.

With z = Lᵀ∇ℓ(θ), Stein's identity gives the expected curvature from gradients alone:

    g = E[z],    G = E[zεᵀ],    S = (1 − ρ)I + ρG,    m ← m − ρ L S⁻¹ g,    L ← L S^(−½)

The rule is the same in any linear coordinates, and in these the scales and correlations of θ cost
no digits. The symmetric root keeps each fixed draw in its place; a Cholesky factor would turn them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.full import Gaussian
from ...families.gaussian import LOG_2PI
from ...rule.steps import step
from .._draws import Draws, mirrored

_BLOCK = 1024  # points evaluated at once


class Density(Protocol):
    """ℓ = −log density and its gradient, at each row."""

    @property
    def size(self) -> int: ...

    def values(self, thetas: Array) -> Array: ...

    def gradients(self, thetas: Array) -> Array: ...


class Frame(NamedTuple):
    """q = N(m, LLᵀ)."""

    m: Array
    L: Array

    def blocks(self, draws: Draws) -> Iterator[tuple[Array, Array]]:
        for first in range(0, len(draws.noise), _BLOCK):
            noise = draws.noise[first : first + _BLOCK]
            yield noise, self.m + noise @ self.L.T

    def entropy(self) -> float:
        return float(np.linalg.slogdet(self.L)[1] + self.m.size * (1 + LOG_2PI) / 2)

    def is_unbounded(self) -> bool:
        """Whether q is too far or wide for floating point, or too long for its width."""
        std = np.linalg.norm(self.L, axis=1)
        return not (std + abs(self.m)).max() < 1e30 or np.linalg.cond(self.L / std[:, None]) > 5e7

    def gaussian(self) -> Gaussian:
        std = np.linalg.norm(self.L, axis=1)
        root = np.linalg.solve(self.L / std[:, None], np.diag(1 / std))
        return Gaussian(self.m, precision=root.T @ root)


class Estimate(NamedTuple):
    g: Array  # along the axes V
    e: Array  # G = V diag(e) Vᵀ
    V: Array
    change: Array  # G − I, flat
    distance: float  # KL of a whole step, to second order


@dataclass
class Whitened:
    """The estimates and the step that `settle` controls."""

    target: Density

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return mirrored(rng.standard_normal((n // 2, self.target.size)), np.ones(n // 2))

    def bound(self, q: Frame, draws: Draws) -> float:
        """H(q) − E_q[ℓ], or −∞ if a draw falls where the density is 0."""
        total = 0.0
        for _, thetas in q.blocks(draws):
            total += self.target.values(thetas).sum() if np.isfinite(thetas).all() else np.inf
            if not np.isfinite(total):
                return -np.inf
        return q.entropy() - total / len(draws.noise)

    def begin(self, q: Frame, draws: Draws) -> tuple[Frame, float]:
        """Narrow q until the density is positive at every draw."""
        for halvings in (0, 0.25, 0.5, 1, 2, 4, 8, 16, 32):
            narrow = Frame(q.m, q.L / 2**halvings)
            if (bound := self.bound(narrow, draws)) > -np.inf:
                return narrow, bound
        return q, -np.inf

    def propose(self, q: Frame, draws: Draws) -> Estimate:
        if q.is_unbounded():
            raise DomainError("q has outgrown floating point.")
        n, d = draws.noise.shape
        g, change, complete = np.zeros(d), np.zeros((d, d)), True
        for noise, thetas in q.blocks(draws):
            # z − ε has the same mean as z, and E[(z − ε)εᵀ] = G − I.
            excess = self.target.gradients(thetas) @ q.L - noise
            # A draw without a gradient has no say in the step, and forbids convergence.
            known = np.isfinite(excess).all(axis=1)
            g += excess[known].sum(axis=0) / n
            change += excess[known].T @ noise[known] / n
            complete &= bool(known.all())
        change = (change + change.T) / 2
        distance = float(g @ g / 2 + (change**2).sum() / 4)
        if not np.isfinite(distance):
            raise DomainError("the gradients overflowed.")
        e, V = np.linalg.eigh(np.eye(d) + change)
        return Estimate(g @ V, e, V, change.ravel(), distance if complete else np.inf)

    def settled(self, proposal: Estimate, bounds: list[float], draws: Draws) -> bool:
        """Whether what remains is small beside the error of n draws, which falls as d/n."""
        n, d = draws.noise.shape
        # Far smaller: in a funnel the steps are short, and many of them remain.
        return proposal.distance < 0.005 * max(1, d / 50) * d / n

    def advance(
        self, q: Frame, proposal: Estimate, draws: Draws, bound: float, rho: float
    ) -> tuple[Frame, float] | None:
        """The step, if the bound gains a tenth of what its slope promises (Armijo's test)."""
        g, e, V = proposal[:3]
        floored = np.maximum(e, 1 - 0.75 / rho)  # Where ℓ curves downward, q's width only doubles.
        white = Gaussian(np.zeros(g.size), precision=1.0)
        white = step(white, white.chain_rule(g, np.diag(floored)), rho)
        s = np.diag(white.precision)
        new = Frame(q.m + q.L @ (V @ white.mean), q.L @ (V / np.sqrt(s) @ V.T))
        promise = -g @ white.mean + (e - 1) @ (1 - 1 / s) / 2
        new_bound = self.bound(new, draws)
        return (new, new_bound) if new_bound > bound + promise / 10 - 1e-6 else None
