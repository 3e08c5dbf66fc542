"""Where the searches of `_sampled` and `_laplace` begin, and how far a dispersion may go."""

import numpy as np

from .._base.types import Array
from ..problems.likelihoods import Likelihood
from ..problems.mlp import MLP
from ._problem import Problem


def scattered(problem: Problem, rng: np.random.Generator, networks: int) -> list[Array]:
    """That many usual starts for an MLP. Otherwise, or if it is 0, four of growing size."""
    model, mean = problem.model, problem.prior.mean
    if networks and isinstance(model, MLP):
        return [mean + model.init(rng, hidden_biases=True) for _ in range(networks)]
    return [model.init(rng), *(mean + s * model.init(rng) for s in (1, 3, 10))]


def with_noise(problem: Problem, share: float) -> Likelihood:
    """The likelihood whose learned noise is a share of y's whole spread.

    Start with little, or a network may settle for calling all of y noise.
    """
    if not problem.learned:
        return problem.likelihood
    guess = problem.likelihood.first_guess(problem.y, problem.weights)[1]
    powers = guess.dispersion_powers
    little = {k: guess.dispersion[k] * share ** powers.get(k, 0) for k in problem.learned}
    return problem.likelihood.with_dispersion(**little)


def dispersion_limits(problem: Problem) -> dict[str, Array]:
    """The least and the most for each learned dispersion, in y's units."""
    unit = float(np.std(problem.y)) or 1.0 if problem.learned else 1.0
    bounds, powers = problem.likelihood.dispersion_bounds, problem.likelihood.dispersion_powers
    return {k: np.array(bounds[k]) * unit ** powers.get(k, 0) for k in problem.learned}
