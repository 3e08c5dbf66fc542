"""Try a user's parts on a few rows, before a slip can broadcast or overwrite unnoticed."""

import inspect
from typing import Any

import numpy as np

from .._base.types import Array
from .likelihoods import Likelihood
from .model import Model

_SHAPE_HINTS = {
    "backward": "Give one number for each parameter, summed over the rows.",
    "jacobian": "Its axes are rows, outputs and parameters: for one output, J[:, None].",
}
_SHAPE_HINT = "Do not sum over the rows, and if y is a column, pass y.ravel()."


def check_signature(part: object, name: str, *arguments: str) -> None:
    try:
        inspect.signature(getattr(part, name)).bind(*arguments)
    except (AttributeError, TypeError):
        raise TypeError(
            f"{type(part).__name__} must have a method {name}(self, {', '.join(arguments)})."
        ) from None
    except ValueError:  # A compiled function need not have a signature.
        pass


@np.errstate(all="ignore")
def trial(part: object, name: str, shapes: list[tuple[int, ...]] | None, **arguments: Any) -> Any:
    """Call a method. It must leave its arguments alone, and return an array of one of `shapes`."""
    if not type(part).__module__.startswith("blr_ref."):
        check_signature(part, name, *arguments)
    who = f"{type(part).__name__}.{name}"
    arrays = {key: x.copy() for key, x in arguments.items() if isinstance(x, np.ndarray)}
    result = getattr(part, name)(*(arguments | arrays).values())
    for key, value in arrays.items():
        if value.tobytes() != arguments[key].tobytes():
            raise ValueError(
                f"{who} changes {key} in place, but its caller still needs it. Make a new array: "
                f"`{key} = {key} * c`, not `{key} *= c`."
            )
    if shapes and not isinstance(result, np.ndarray | np.generic | float | int):
        raise TypeError(f"{who} must return a NumPy array, not {type(result).__name__}.")
    if shapes and np.shape(result) not in shapes:
        given = " and ".join(f"{key} of shape {value.shape}" for key, value in arrays.items())
        raise ValueError(
            f"{who} must return shape {shapes[0]} for {given}, but returned {np.shape(result)}. "
            + _SHAPE_HINTS.get(name, _SHAPE_HINT)
        )
    return result


def _forward(model: Model, X: Array) -> tuple[Array, Array, object]:
    theta, name = np.linspace(0.1, 0.2, model.n_params), type(model).__name__
    result = trial(model, "forward", None, theta=theta, X=X)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], np.ndarray)):
        raise TypeError(
            f"{name}.forward must return a pair: the array f, and a tape with whatever backward "
            "needs, as in `return f, X`."
        )
    if (f := result[0]).ndim not in (1, 2) or len(f) != len(X) or f.shape[1:] == (1,):
        raise ValueError(
            f"{name}.forward must return f of shape (n,) for one output, or (n, K) for several, "
            f"but returned {f.shape} for n = {len(X)} rows."
        )
    return theta, *result


@np.errstate(all="ignore")
def output_shape(model: Model, X: Array) -> tuple[int, ...]:
    """The shape of f on all of X, if the model is sound on seven rows and on one."""
    name = type(model).__name__
    for few in X[:7], X[:1]:
        theta, f, tape = _forward(model, few)
        first, again = (
            trial(model, "backward", [theta.shape], theta=theta, tape=tape, slopes=np.ones(f.shape))
            for _ in range(2)
        )
        if first is again or not np.allclose(first, again, equal_nan=True):
            raise ValueError(
                f"{name}.backward may be called twice on one tape. It must leave the tape as it "
                "is, and return a new array each time."
            )
        if not getattr(model.jacobian, "__module__", "").startswith("blr_ref."):  # Ours is sound.
            trial(model, "jacobian", [(len(few), f[0].size, theta.size)], theta=theta, X=few)
    if type(model).__call__ is not Model.__call__ and not np.allclose(model(theta, few), f):
        raise TypeError(
            f"{name} overrides __call__, but a Risk needs the derivative too. Override forward "
            "and backward instead; __call__ follows them."
        )
    return (len(X), *f.shape[1:])


def check_likelihood(likelihood: Likelihood, model: Model, X: Array, y: Array) -> None:
    for n in 7, 1:
        _, f, _ = _forward(model, X[:n])
        trial(likelihood, "value", [f.shape[:1], f.shape], f=f, y=y[:n])
        trial(likelihood, "slope", [f.shape], f=f, y=y[:n])
        if likelihood.has_bend:
            trial(likelihood, "bend", [f.shape, f.shape + f.shape[1:], ()], f=f, y=y[:n])
