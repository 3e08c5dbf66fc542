"""What `approximate` returns: q, read in the user's own parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, roots_hermitenorm

from ..._base import checks, importance
from ..._base.immutable import Immutable
from ..._base.types import Array, Seed
from ...families.full import Gaussian
from .. import summary
from ..summary import Contents
from .coordinates import Coordinates, Parameters


@dataclass(frozen=True, eq=False, repr=False)
class Approximation(Immutable):
    """A Gaussian approximation of a density, made by `approximate`.

    Attributes
    ----------
    q : Gaussian
        Over the free coordinates, in the order of `names`. All else is in your own coordinates.
    converged : bool
        Whether the solver met its stopping criterion.
    elbo, log_evidence : float
        Estimates of a lower bound on log ∫ exp(log_density), and by importance weighting of itself.
    pareto_k : float
        How heavy the tail of the weights p/q is. Above 0.7, q may be missing mass.
    n_evaluations, n_gradients : int
        The points passed to `log_density` or `gradient`; and the gradients taken, in either way.
    doubts : tuple of str
        The warnings that were given.
    """

    q: Gaussian
    converged: bool
    elbo: float
    _weighed: importance.Importance
    n_evaluations: int
    n_gradients: int
    doubts: tuple[str, ...]
    _space: Coordinates

    def __repr__(self) -> str:
        return (
            f"<Approximation of {len(self.names)} parameters, elbo={self.elbo:.6g}, "
            f"pareto_k={self.pareto_k:.2f}, converged={self.converged}>"
        )

    def _repr_html_(self) -> str:
        return summary.as_html("Approximation", self._contents(0.95))

    @property
    def log_evidence(self) -> float:
        return self._weighed.log_evidence

    @property
    def pareto_k(self) -> float:
        return self._weighed.pareto_k

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each coordinate of q, such as "z[3]"."""
        return self._space.names

    def sample(self, n: int, rng: Seed) -> Parameters:
        """Draws in the structure of `start` and inside the bounds, with a leading axis of n."""
        return self._space.structured(self._space.bounded(self.q.sample(n, rng)))

    def intervals(self, level: float = 0.95) -> tuple[Parameters, Parameters]:
        """The lower and the upper ends of central credible intervals, each shaped like `start`."""
        low, high = self._rows(level).T[2:]
        return self._space.structured(low), self._space.structured(high)

    def summary(self, level: float = 0.95) -> str:
        """A report to print: the checks, and each parameter's mean, spread and central interval."""
        return summary.as_text(self._contents(level), level)

    def to_arviz(self, n: int = 4000, rng: Seed = 0) -> Any:
        """ArviZ's container, with one chain of n independent draws. It needs the `arviz` extra."""
        draws = self.sample(checks.count("n", n), rng)
        named = draws if isinstance(draws, dict) else {"theta": draws}
        return summary.to_arviz({str(name): values for name, values in named.items()})

    def _contents(self, level: float) -> Contents:
        verdict = "converged" if self.converged else "NOT CONVERGED"
        alarming = not -np.inf < self.pareto_k <= importance.TRUSTED_UP_TO
        harmless = alarming and not importance.pareto_warning(self._weighed, "")
        facts = {
            "Posterior": f"full Gaussian, {verdict} after {self.n_evaluations:,} evaluations",
            "Evidence bound": f"{self.elbo:.2f}",
            "Log evidence": f"{self.log_evidence:.2f}, by importance weighting",
            "Pareto k": f"{self.pareto_k:.2f}" + ", but the weights are nearly equal" * harmless,
        }
        return facts, self.names, self._rows(level), [f"Warning: {each}" for each in self.doubts]

    @np.errstate(over="ignore", invalid="ignore")
    def _rows(self, level: float) -> Array:
        """Each transform is monotone in one coordinate: quantiles map, and moments are 1-D sums."""
        m, std, bounded = self.q.mean, self.q.std, self._space.bounded
        ends = np.sort(bounded(m + std * ndtri(checks.tails("level", level))[:, None]), axis=0)
        nodes, weights = roots_hermitenorm(100)
        x, weights = bounded(m + std * nodes[:, None]), weights / weights.sum()
        mean = np.where(self._space.is_bounded, weights @ x, m)
        return np.column_stack([mean, np.sqrt(weights @ (x - mean) ** 2), *ends])
