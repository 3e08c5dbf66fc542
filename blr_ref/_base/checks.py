"""Validation at the public boundary, so that the mathematics inside stays bare."""

import math
import numbers
from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .types import Array, Schedule, Seed

_Entry = TypeVar("_Entry", bound=np.generic)


class DomainError(ValueError):
    """Parameters lie outside their family, as after too long a step or a non-finite gradient.

    Attributes
    ----------
    step : int or None
        In a run, the step that failed, counted from 1.
    last : family or None
        In a run, the last good q, from which to resume.

    Examples
    --------
    >>> from blr_ref import Gaussian, step
    >>> try:
    ...     step(Gaussian([0.0], precision=1.0), [0.0, -1.0], rho=1.0)  # ℓ = −θ² has no minimum
    ... except DomainError:
    ...     print("The precision would be negative.")
    The precision would be negative.
    """

    step: int | None = None
    last: Any = None


def failed_at(step: int, last: object, cause: object) -> DomainError:
    """The error for a run that broke down at `step`."""
    error = DomainError(f"at step {step}, {cause} The last good q is this error's `last`.")
    error.step, error.last = step, last
    return error


def floats(name: str, value: Any) -> Array:
    """A fresh, contiguous float64 copy. Masked entries become NaN."""
    try:
        raw = np.asarray(value)
        if value is None or raw.dtype.kind not in "biufO":
            raise TypeError(f"got {'None' if value is None else f'dtype {raw.dtype}'}")
        result = raw.astype(np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of real numbers ({error}). Convert it first."
        ) from None
    if hasattr(value, "filled"):
        result[np.ma.getmaskarray(value)] = np.nan
    return result


def array(name: str, value: object) -> Array:
    """As `floats`, with every entry finite."""
    result = floats(name, value)
    finite = np.isfinite(result)
    if not finite.all():
        index = tuple(int(i) for i in np.argwhere(~finite)[0])
        place = {0: "", 1: " at index {}", 2: " at row {}, column {}"}.get(len(index))
        where = f" at index {index}" if place is None else place.format(*index)
        raise ValueError(
            f"{name} must be finite, but holds {result[index]}{where}. Remove or replace it."
        )
    return result


def vector(name: str, value: object, size: int | None = None) -> Array:
    """A finite, non-empty vector. A number counts as a vector of one entry."""
    result = np.atleast_1d(array(name, value))
    if result.ndim != 1 or result.size == 0 or size not in (None, result.size):
        wanted = "a non-empty vector" if size is None else f"a vector of length {size}"
        raise ValueError(f"{name} must be {wanted}, but has shape {result.shape}.")
    return result


def halves(name: str, value: object, size: int) -> Array:
    """A flat vector as two rows of `size` entries."""
    return vector(name, value, 2 * size).reshape(2, size)


def points(name: str, value: object, size: int) -> Array:
    """One point of `size` coordinates, or a stack of them along the last axis."""
    result = np.atleast_1d(array(name, value))
    if size == 1 and result.ndim == 1 and result.size != 1:
        return result[:, None]
    if result.shape[-1] != size:
        raise ValueError(
            f"{name} must have {size} entries along its last axis, but has shape {result.shape}."
        )
    return result


def rows(name: str, value: object, width: int | None = None) -> Array:
    """At least one point, each a row. A vector holds points of one dimension."""
    result = array(name, value)
    result = result[:, None] if result.ndim == 1 else result
    if result.ndim != 2 or result.size == 0 or width not in (None, result.shape[1]):
        raise ValueError(
            f"{name} must have shape (n, {width or 'd'}), a point a row, but has {result.shape}."
        )
    return result


def probabilities(name: str, values: Array) -> Array:
    """Numbers that are not negative, and sum to 1 along the last axis up to rounding."""
    if (values < 0).any():
        raise DomainError(f"{name} must hold probabilities, not logs, but holds {values.min():g}.")
    totals = np.ravel(values.sum(axis=-1))
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        row = wrong.argmax()
        what = name if values.ndim == 1 else f"row {row} of {name}"
        raise DomainError(f"{what} must sum to 1, not {totals[row]:.9g}. Divide by the sum.")
    return values


def non_negative_array(name: str, value: object, size: int | None, each: str) -> Array:
    """One non-negative number, or one for `each` of `size` things."""
    result = array(name, value)
    if result.ndim > 1 or (result.ndim == 1 and size not in (None, result.size)):
        raise ValueError(
            f"{name} must be a number or hold one for each {each} ({size}), "
            f"but has shape {result.shape}."
        )
    if (result < 0).any():
        raise ValueError(f"{name} must not be negative, but holds {result.min():g}.")
    return result


def symmetric(name: str, matrix: Array) -> Array:
    """A square matrix that is symmetric up to rounding, made exactly so."""
    scale = np.sqrt(np.abs(np.diag(matrix)))
    excess = np.abs(matrix - matrix.T) - 1e-6 * np.outer(scale, scale)
    if excess.max() > 0:
        i, j = np.unravel_index(excess.argmax(), excess.shape)
        raise ValueError(
            f"{name} must be symmetric, but entry [{i}, {j}] is {matrix[i, j]:g} and entry "
            f"[{j}, {i}] is {matrix[j, i]:g}. Use (A + A.T) / 2 if that is what you mean."
        )
    return matrix / 2 + matrix.T / 2


def number(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}.")
    return float(value)


def positive(name: str, value: object) -> float:
    if (result := number(name, value)) <= 0:
        raise ValueError(f"{name} must be positive, not {value}.")
    return result


def non_negative(name: str, value: object) -> float:
    if (result := number(name, value)) < 0:
        raise ValueError(f"{name} must be zero or positive, not {value}.")
    return result


def decay(name: str, value: object) -> float:
    if not 0 <= (result := number(name, value)) < 1:
        raise ValueError(f"{name} is the share of an average to keep: in [0, 1), not {value}.")
    return result


def count(name: str, value: object, minimum: int = 1) -> int:
    if type(value) is int and value >= minimum:
        return value
    if not (whole := number(name, value)).is_integer() or whole < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value}.")
    return int(whole)


def batch_size(value: object, n_examples: int) -> int:
    if (result := count("batch_size", value)) > n_examples:
        raise ValueError(
            f"batch_size is {result}, but there are only {n_examples} examples. Lower it."
        )
    return result


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def instance(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}.")


def same_family(q: Any, other: Any) -> None:
    sizes = attrgetter("mean.size", "natural_params.size")
    if type(other) is not type(q) or sizes(other) != sizes(q):
        raise ValueError(f"other must be a {type(q).__name__} of the same size as this one.")


def not_a_class(name: str, value: object) -> None:
    if isinstance(value, type):
        raise TypeError(f"{name} must be an object, not its class. Pass {value.__name__}().")


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a non-negative integer seed or a numpy.random.Generator, not {rng!r}."
        ) from None


def schedule(rho: Schedule) -> Callable[[int], float]:
    """The step size as a function of t = 0, 1, …, checked as it is used. A warm-up may give 0."""
    if callable(rho):
        return lambda t: non_negative(f"rho({t})", rho(t))
    rate = positive("rho", rho)
    return lambda t: rate


def frozen(values: NDArray[_Entry]) -> NDArray[_Entry]:
    """Make an array of our own read-only."""
    values.flags.writeable = False
    return values


def tails(name: str, level: float) -> tuple[float, float]:
    """The probabilities below the two ends of a central interval."""
    if not 0 < (level := number(name, level)) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, as in 0.9, not {level:g}.")
    return (1 - level) / 2, (1 + level) / 2
