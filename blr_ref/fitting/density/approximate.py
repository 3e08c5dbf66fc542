"""`approximate`: from a log density to a Gaussian, in one call."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from ..._base import checks, importance
from ..._base.types import Array, Function, Seed
from ..._base.warnings import warn
from ...families.full import Gaussian
from .approximation import Approximation
from .coordinates import Coordinates
from .solver import solve
from .target import SINGLE, USE_DOUBLES, Improper, Target

MOST, MOST_WITHOUT_GRADIENT = 500, 50  # parameters
_REMEDY = "Write the model in parameters that are more nearly Gaussian, or check it with MCMC."


def approximate(
    log_density: Function,
    start: ArrayLike | Mapping[str, ArrayLike],
    *,
    gradient: Function | None = None,
    bounds: Mapping[str, Any] | tuple[Any, Any] | None = None,
    batched: bool = False,
    rng: Seed = 0,
    progress: bool = False,
) -> Approximation:
    """Approximate any density by a full Gaussian, with the rule and nothing to tune.

    It warns if it did not converge, if its starts end in different modes, or if the Pareto k̂ of
    the importance weights is high.

    Parameters
    ----------
    log_density : function
        From parameters in the structure of `start` to a number. It need not be normalised.
    start : array, or dict of numbers and arrays
        A point where the density is positive, of at most 500 parameters.
    gradient : function, optional
        The gradient of `log_density`, in the structure of `start` and with no regard to `bounds`.
        It is checked once. Without it, finite differences serve for up to 50 parameters.
    bounds : dict of (low, high), or one (low, high) if `start` is an array
        Each end is None, a number or an array. The transforms and Jacobians are added for you.
    batched : bool
        Whether the functions take, and return, a leading axis of points on every parameter.
    rng : seed or numpy.random.Generator
    progress : bool
        Whether to count the steps on standard error.

    Examples
    --------
    >>> result = approximate(lambda p: -2 * (p["mu"] - 3) ** 2, {"mu": 0.0})
    >>> print(result.q.mean.round(2), result.q.std.round(2))
    [3.] [0.5]
    """
    checks.instance("log_density", log_density, Callable, "a function")
    if gradient is not None:
        checks.instance("gradient", gradient, Callable, "a function or None")
    space, rng = Coordinates(start, bounds, MOST), checks.generator(rng)
    if gradient is None and space.size > MOST_WITHOUT_GRADIENT:
        raise ValueError(
            f"start holds {space.size} parameters, and finite differences are offered for at most "
            f"{MOST_WITHOUT_GRADIENT}. Pass gradient=, such as jax.grad(log_density)."
        )
    target = Target(log_density, gradient, space, batched)
    target.check(rng)
    try:
        with tqdm(desc="approximate", unit=" steps", disable=not progress) as bar:
            found = solve(target, space.free(space.start), rng, bar.update)
        q = found.q
        out_of_floats = (q.mean + q.std == q.mean) | (space.is_bounded & (np.abs(q.mean) > 650))
        if not found.converged and out_of_floats.any():
            raise Improper(q.mean)
        target.check_spread(draws := q.sample(importance.DRAWS, rng))
    except Improper as error:
        raise checks.DomainError(
            "the density seems improper: q ran off without bound, reaching "
            f"{space.described(space.bounded(error.point))}. Give every parameter a proper prior, "
            "and check that log_density returns the log density and not its negative."
        ) from None
    losses = target.values(draws)
    weighed = importance.diagnose(-losses - q.log_pdf(draws))
    messages = [*found.warnings, *_warnings(target, q, found.converged, draws, losses)]
    messages += filter(None, [importance.pareto_warning(weighed, _REMEDY)])
    for message in messages:
        warn(message)
    counts = target.n_evaluations, target.n_gradients
    return Approximation(q, found.converged, found.elbo, weighed, *counts, tuple(messages), space)


def _warnings(
    target: Target, q: Gaussian, converged: bool, draws: Array, losses: Array
) -> Iterator[str]:
    """What only the user's function can be blamed for: holes in it, and too few digits."""
    if (holes := np.isinf(losses)).any():
        yield (
            f"log_density is not finite at {holes.sum()} of {len(draws)} draws from q, such as "
            f"{target.space.described(target.space.bounded(draws[holes][0]))}. A Gaussian has no "
            "edge: give bounds to parameters that have them."
        )
    if target.rounding == SINGLE:
        magnitude = max(np.abs(losses).min(), (np.abs(q.mean) / q.std).max())
        if not converged or SINGLE * magnitude > 0.01:
            yield USE_DOUBLES
