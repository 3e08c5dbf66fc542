"""All that a posterior holds. Updating, storage and the summary take this, not a `Posterior`."""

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
from .sites.expansion import Chart, Expansion, Sites, expand_dispersions, expand_parameters
from .sites.site import Site
from .solve.problem import Problem, Solution, is_dense
from .statistics import Statistics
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
    prior_kind: str = "precision"  # or "default", "gaussian" if given whole, "auto", "auto_slopes"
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
    statistics: Statistics | None = None  # An old file may lack them.
    sites: Sites | None = None  # unless q and the prior tell all that is known of them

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
    def all_sites(self) -> Sites:
        if self.sites is not None:
            return self.sites
        chart = Chart(self.facts.learned, self.units.y_scale)
        guessed = chart.guessed(self.likelihood, self.facts.total_weight)
        return Sites(Expansion.under(self.solution.site, self.q), guessed)

    @property
    def site(self) -> Site:
        return self.all_sites.parameters.site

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
        if self.facts.is_weighted and (*data, None)[2] is None:
            raise ValueError(
                "the fit had weights, and these rows have none. Pass their sample_weight, or 1."
            )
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

    def require_variational(self, purpose: str, remedy: str) -> None:
        if self.facts.method != "variational":
            cost = ", though a network is then overconfident away from its rows"
            raise ValueError(
                f"{purpose} needs a variational posterior, and this has method="
                f"{self.facts.method!r}. {remedy}, or fit with method='variational'"
                f"{cost * self.model.has_hidden_units}."
            )


def conclude(
    problem: Problem,
    solution: Solution,
    units: Units,
    facts: Facts,
    statistics: Statistics | None,
    sites: Sites | None = None,
) -> Fitted:
    """Complete the facts, put the bound in y's units, and keep what `update` will need."""
    dof = degrees_of_freedom(problem, solution, facts.total_weight)
    facts = facts._replace(dof=dof, learned=problem.learned, method=problem.method)
    history = solution.history - problem.weights.sum() * np.log(units.y_scale)
    solution, q = solution._replace(history=history), solution.q
    # Sums of squares tell a linear model's Gaussian noise. Other dispersions need an expansion.
    has_squares = problem.likelihood.is_conjugate and problem.model.has_coefficients
    is_told = not problem.learned or has_squares and is_dense(problem.model, problem.family)
    if (
        not sites
        and problem.method == "variational"
        and (problem.loses_correlations or not is_told)
    ):
        rows = problem._replace(likelihood=solution.likelihood), q, units.y_scale
        told = Expansion.under(solution.site, q)
        parameters = expand_parameters(*rows) if problem.loses_correlations else told
        sites = Sites(parameters, expand_dispersions(*rows))
    return Fitted(solution, units, problem.model, facts, statistics, sites)


def degrees_of_freedom(problem: Problem, solution: Solution, weight: float) -> float:
    """Of the Student's t that carries a learned noise level's uncertainty: n − γ, at least 1."""
    if not problem.learned_noise:
        return np.inf
    if problem.has_default_prior and problem.is_wide:
        return weight  # The spread is then mostly the prior's, whose δ all the rows tell.
    return max(float(weight - solution.determined.sum()), 1.0)
