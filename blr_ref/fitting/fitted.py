"""All that a posterior holds. Updating, storage and the summary take this, and not its face."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base import checks
from .._base.immutable import Immutable
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.likelihoods import Likelihood
from ..problems.model import Model
from ..problems.prior import Prior
from .reading import Data, Rows, read_rows
from .solve.problem import Problem, Solution
from .units import Units


class Facts(NamedTuple):
    """What a posterior remembers of its fit, besides the solution and the units."""

    total_weight: float  # the number of rows; NaN if it is not known
    dof: float = np.inf  # of Student's t, where a learned noise level makes intervals wider
    learned: tuple[str, ...] = ()
    has_offset: bool = False
    is_vector: bool = False  # whether the model takes its one column as a vector
    warnings: tuple[str, ...] = ()
    standardized: bool = True  # whether the units follow the rows
    prior_kind: str = "precision"  # or "gaussian" if given whole, "auto", or "auto_slopes"
    notes: tuple[str, ...] = ()  # what update, forget or merge had to approximate
    method: str = "variational"
    is_weighted: bool = False

    @property
    def learns_prior(self) -> bool:
        return self.prior_kind not in ("precision", "gaussian")


@dataclass(eq=False)
class Fitted(Immutable):
    solution: Solution  # in standardised units, but for its history
    units: Units
    model: Model
    facts: Facts

    def __post_init__(self) -> None:
        self.solution = self.solution._replace(
            history=checks.frozen(np.array(self.solution.history, dtype=np.float64)),
            prior=Prior(*(checks.frozen(np.array(part)) for part in self.prior)),
        )

    @property
    def q(self) -> GaussianFamily:
        return self.solution.q

    @property
    def prior(self) -> Prior:
        return self.solution.prior

    @property
    def likelihood(self) -> Likelihood:
        return self.solution.likelihood

    @property
    def bound(self) -> float:
        return float(self.solution.history[-1])

    @cached_property
    def n_outputs(self) -> int:
        row = np.zeros(1 if self.facts.is_vector else (1, len(self.units.x_center)))
        with np.errstate(all="ignore"):
            return self.model.forward(self.q.mean, row)[0].size

    @property
    @np.errstate(over="ignore")
    def dispersion(self) -> dict[str, float]:
        """In y's own units."""
        unit, powers = np.float64(self.units.y_scale), self.likelihood.dispersion_powers
        held = self.likelihood.dispersion.items()
        return {name: float(value * unit ** powers.get(name, 0)) for name, value in held}

    def read(self, data: Data, units: Units | None = None) -> Rows:
        """More rows, in the fit's units or in these."""
        rows = read_rows(units or self.units, self.likelihood, data)
        if self.facts.has_offset and rows.offset is None:
            raise ValueError("the fit had an offset, and these rows have none. Pass theirs, or 0.")
        return rows

    def problem(self, rows: Rows) -> Problem:
        """These rows under the fit's model, prior and dispersions, with nothing left to learn."""
        X, parts = rows.X[:, 0] if self.facts.is_vector else rows.X, (self.likelihood, ())
        problem = Problem(self.model, X, *rows[1:], *parts, type(self.q), self.prior)
        return problem._replace(n_outputs=self.n_outputs)

    def require_all_rows(self, purpose: str, weights: Array) -> None:
        if abs(weights.sum() - (total := self.facts.total_weight)) > 1e-9 * total:
            raise ValueError(
                f"{purpose} needs all the rows that were fitted, which count {total:g}, but these "
                f"count {weights.sum():g}. Pass the same X, y and sample_weight; for other rows, "
                "use predict."
            )

    def require_variational(self, purpose: str) -> None:
        if self.facts.method != "variational":
            raise ValueError(
                f"{purpose} needs a variational posterior, and this has "
                f"method={self.facts.method!r}. Fit again on all the rows that count, or leave "
                "method out."
            )
