"""`approximate`: from a log density to its posterior, in one call."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from ..._base import checks
from ..._base.types import Function, Seed
from ..._base.warnings import warn
from .approximation import Approximation
from .coordinates import Coordinates
from .correction import correct
from .solver import solve
from .target import SINGLE, USE_DOUBLES, Improper, Target

MOST, MOST_WITHOUT_GRADIENT = 500, 50  # parameters
_REMEDY = (
    "Write the model in parameters that are more nearly Gaussian (a hierarchy is best non-centred "
    "if its groups have little data, and centred if they have much), or use MCMC."
)


def approximate(
    log_density: Function,
    start: ArrayLike | Mapping[str, ArrayLike],
    *,
    gradient: Function | None = None,
    bounds: Mapping[str, Any] | tuple[Any, Any] | str | None = None,
    batched: bool = False,
    rng: Seed = 0,
    progress: bool = False,
) -> Approximation:
    """Approximate any density by the rule, with nothing to tune.

    It finds the best Gaussian q, and searches for other modes. Unless q is already right, it grows
    a mixture and weighs draws from that. If this fails, it warns, and the summary says so too.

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
        Each end is None, a number or an array. In place of a pair, "simplex", "ordered" or
        "positive_ordered" constrains the last axis. Transforms and Jacobians are added for you.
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
            q, converged, elbo, others = solve(target, rng, bar.update)
            std = q.std
            out_of_floats = (q.m + std == q.m) | (space.is_bounded & (np.abs(q.m) > 650))
            if not converged and out_of_floats.any():
                raise Improper(q.m)
            target.check_spread(q.m + 3.5 * np.array([std, -std]))
            corrected = correct(target, q, others, rng, bar.update)
    except Improper as error:
        raise checks.DomainError(
            "the density seems improper: q ran off without bound, reaching "
            f"{space.described(space.bounded(error.point))}. Give every parameter a proper prior, "
            "and check that log_density returns the log density and not its negative."
        ) from None
    messages = []
    if corrected.fault:
        messages.append(f"do not use these numbers: {corrected.fault}. {_REMEDY}")
    if target.rounding == SINGLE:
        magnitude = max(abs(target.values(q.m[None])[0]), (abs(q.m) / std).max())
        if corrected.fault or SINGLE * magnitude > 0.01:
            messages.append(f"do not use these numbers: {USE_DOUBLES}")
    for message in messages:
        warn(message)
    counts = target.n_evaluations, target.n_gradients
    return Approximation(q.gaussian(), converged, elbo, *counts, tuple(messages), corrected, space)
