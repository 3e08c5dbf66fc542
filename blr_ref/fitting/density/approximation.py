"""What `approximate` returns: the posterior, read in the user's own parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, roots_hermitenorm

from ..._base import checks
from ..._base.immutable import Immutable
from ..._base.types import Array, Seed
from ...families.full import Gaussian
from ...families.mixture import Mixture
from .. import summary
from ..summary import Contents
from .coordinates import Coordinates, Parameters
from .correction import Corrected, moments


@dataclass(frozen=True, eq=False, repr=False)
class Approximation(Immutable):
    """An approximation of a density, made by `approximate`.

    Attributes
    ----------
    q : Gaussian
        The best single Gaussian, over the free coordinates, in the order of `names`.
    converged : whether q came to rest
    elbo : q's lower bound on log ∫ exp(log_density)
    n_evaluations : how many points were passed to `log_density` or `gradient`
    n_gradients : how many gradients were taken, in either way
    doubts : tuple of str
        The warnings that were given.

    Examples
    --------
    >>> from blr_ref import approximate
    >>> result = approximate(lambda p: -2 * (p["mu"] - 3) ** 2, {"mu": 0.0})
    >>> result.reliable, result.sample(5, rng=0)["mu"].shape
    (True, (5,))
    """

    q: Gaussian
    converged: bool
    elbo: float
    n_evaluations: int
    n_gradients: int
    doubts: tuple[str, ...]
    _found: Corrected
    _space: Coordinates

    def __repr__(self) -> str:
        return (
            f"<Approximation of {len(self._space.entries)} parameters, "
            f"log_evidence={self.log_evidence:.6g}, reliable={self.reliable}>"
        )

    def _repr_html_(self) -> str:
        return summary.as_html("Approximation", self._contents(0.95))

    @property
    def reliable(self) -> bool:
        """Whether the draws and the summary passed every check. If not, do not use them."""
        return not self.doubts

    @property
    def mixture(self) -> Mixture:
        """What the draws came from before they were weighted, over the same coordinates as q."""
        return self._found.mixture

    @property
    def modes(self) -> list[tuple[float, Parameters]]:
        """The mass and the mean of each mode, the heaviest first. Empty if there is only one."""
        return [(float(mass), self._space.structured(x)) for mass, x in self._found.modes]

    @property
    def log_evidence(self) -> float:
        """log ∫ exp(log_density), by importance weighting."""
        return self._found.log_evidence

    @property
    def pareto_k(self) -> float:
        """How heavy the tail of the weights p/q is. It judges q alone, and not the draws."""
        return self._found.pareto_k

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each coordinate of q, such as "z[3]". A simplex's last entry has none."""
        return self._space.names

    def sample(self, n: int, rng: Seed) -> Parameters:
        """Draws in the structure of `start` and inside the bounds, with a leading axis of n.

        If q needed correcting, they come from a pool of some thousands, and so can repeat.
        """
        n, rng, found = checks.count("n", n, 0), checks.generator(rng), self._found
        if found.points is None:
            thetas = found.mixture.sample(n, rng)
        else:  # Evenly spaced picks repeat no more than they must.
            picks = (rng.permutation(n) + rng.random()) / max(n, 1)
            order = rng.permutation(len(found.weights))
            thetas = found.points[order[np.cumsum(found.weights[order])[:-1].searchsorted(picks)]]
        return self._space.structured(self._space.bounded(thetas))

    @property
    def entries(self) -> tuple[str, ...]:
        """A name for each number in `start`, in order, as the summary lists them."""
        return self._space.entries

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
        found, space = self._found, self._space
        size = len(found.mixture.components)
        source = "one Gaussian" if size == 1 else f"a mixture of {size} Gaussians"
        if found.points is not None:
            source += (
                f", weighted: {len(found.weights):,} draws are worth {found.effective_size:,.0f}"
            )
        facts = {
            "Verdict": "reliable" if self.reliable else "NOT RELIABLE: do not use these numbers",
            "Posterior": source,
            "Log evidence": f"{self.log_evidence:.2f}, by importance weighting",
            "Best Gaussian": f"evidence bound {self.elbo:.2f}",
            "Evaluations": f"{self.n_evaluations:,}",
        }
        for k, (mass, x) in enumerate(found.modes, 1):
            facts[f"Mode {k} of {len(found.modes)}"] = (
                f"{mass:.1%} of the mass, around {space.described(x)}"
            )
        return facts, space.entries, self._rows(level), [f"Warning: {each}" for each in self.doubts]

    @np.errstate(over="ignore", invalid="ignore")
    def _rows(self, level: float) -> Array:
        """The mean, the standard deviation and the interval of each entry."""
        (mixture, thetas, weights), tails = self._found[:3], checks.tails("level", level)
        if thetas is None and len(mixture.components) == 1 and not self._space.joint:
            # Each transform is monotone in one coordinate: quantiles map, and moments are 1-D sums.
            m, std, bounded = self.q.mean, self.q.std, self._space.bounded
            nodes, weights = roots_hermitenorm(100)
            mean, spread = moments(bounded(m + std * nodes[:, None]), weights / weights.sum())
            ends = np.sort(bounded(m + std * ndtri(tails)[:, None]), axis=0)
            return np.column_stack([np.where(self._space.is_bounded, mean, m), spread, *ends])
        if thetas is None:
            thetas, weights = mixture.sample(2**15, 0), np.full(2**15, 2.0**-15)
        x = self._space.bounded(thetas)
        ends = np.quantile(x, tails, axis=0, weights=weights, method="inverted_cdf")
        return np.column_stack([*moments(x, weights), *ends])
