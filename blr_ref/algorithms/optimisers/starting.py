"""How the named optimisers begin: afresh, with defaults that suit the loss, or from a result."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import ParamSpec

from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array
from ..._base.warnings import warn
from ...families.gaussian import GaussianFamily
from ...problems.loss import Loss, check_fits
from ...problems.risk import Risk
from ...rule.entries import CURVATURES
from ..result import Result

Start = ArrayLike | Result
_P = ParamSpec("_P")
_CHECKS: dict[str, Callable[[str, object], object]] = {
    "beta1": checks.decay,
    "beta2": checks.decay,
    "beta3": checks.decay,
    "every": checks.count,
    "eps": checks.non_negative,
    "radius": checks.non_negative,
    "rank": functools.partial(checks.count, minimum=0),
    "snapshot_every": checks.count,
    "curvature": functools.partial(checks.choice, options=CURVATURES),
}
_SETTINGS = {"rho", "batch_size", "n_samples", "records", *_CHECKS}  # what a resumed run inherits
ANOTHER_ALGORITHM = (
    "start is the result of another algorithm, whose state this one cannot resume. "
    "Pass start.q.mean to begin afresh from there."
)


def starting_mean(loss: Loss, start: ArrayLike) -> Array:
    if isinstance(start, GaussianFamily):
        raise TypeError("start must be a vector, not a Gaussian. Pass q.mean.")
    if isinstance(start, Result):
        raise TypeError("start must be a vector: this algorithm cannot resume from a Result.")
    mean = checks.vector("start", start)
    check_fits(loss, "start", mean.size)
    return mean


def first_mean(loss: Loss, start: Start) -> Array:
    return starting_mean(loss, start.q.mean if isinstance(start, Result) else start)


def count_examples(loss: Loss, start: Start) -> int:
    return loss.data_term.count(first_mean(loss, start))


def cautious_precision(loss: Loss, start: Start, precision: ArrayLike | None) -> ArrayLike:
    """Unless told otherwise, credit each example with unit curvature: first steps are short."""
    if precision is not None:
        return precision
    return count_examples(loss, start) + loss.prior.curvature(first_mean(loss, start).size, 1)


def memory(beta2: float | None, steps: int, start: Start) -> float:
    """β₂. By default 1 − β₂ = 10/steps (at most 0.1), so that the precision forgets its start."""
    if beta2 is None and isinstance(start, Result) and start.progress:
        beta2 = getattr(start.progress.optimiser, "beta2", None)
    return 1 - 10 / max(checks.count("steps", steps, 0), 100) if beta2 is None else beta2


def warn_if_all_zeros(loss: Loss, mean: Array) -> None:
    if isinstance(loss, Risk) and loss.model.has_hidden_units and not mean.any():
        warn(
            "from a start of all zeros a network's hidden units get no gradient and never learn. "
            "Start from model.init(rng)."
        )


def resumable(function: Callable[_P, Result]) -> Callable[_P, Result]:
    """Check the settings. Given a result as `start`, take those left out from that run."""
    name, signature = function.__name__, inspect.signature(function)
    parameters = signature.parameters

    @functools.wraps(function)
    def wrapper(*arguments: _P.args, **options: _P.kwargs) -> Result:
        start = (dict(zip(parameters, arguments, strict=False)) | options).get("start")
        if isinstance(start, Result):
            if start.progress is None or name not in ("run", start.algorithm):
                raise ValueError(ANOTHER_ALGORITHM)
            for key in start.settings.keys() & parameters:
                options.setdefault(key, start.settings[key])
            if options.get("rho", 1) is None:
                raise TypeError("start followed a schedule, which it does not keep. Pass rho.")
        try:
            call = signature.bind(*arguments, **options)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        call.apply_defaults()
        for key, value in call.arguments.items():
            if key in _CHECKS and not (value is parameters[key].default is None):
                call.arguments[key] = _CHECKS[key](key, value)
        result = function(*call.args, **call.kwargs)
        # A function is not kept, as it could keep the result from being pickled.
        kept = {k: None if callable(v) else v for k, v in call.kwargs.items() if k in _SETTINGS}
        return replace(result, algorithm=name, settings=kept)

    return wrapper
