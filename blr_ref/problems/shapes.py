"""Try a model and a likelihood on a few rows, before a wrong shape can broadcast unnoticed."""

import numpy as np

from .._base.types import Array
from .examples import Examples, quietly
from .likelihoods import Likelihood
from .model import Model


def _trial(model: Model, X: Array) -> tuple[Array, Array]:
    """A θ, and a number of rows that no other axis is likely to share."""
    return np.linspace(0.1, 0.2, model.n_params), X[:7].copy()


@quietly
def output_shape(model: Model, X: Array) -> tuple[int, ...]:
    """The shape of f on all of X."""
    (theta, few), name = _trial(model, X), type(model).__name__
    result = model.forward(theta, few)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], np.ndarray)):
        raise TypeError(
            f"{name}.forward must return a pair: the array f, and a tape with whatever backward "
            "needs, as in `return f, X`."
        )
    f, tape = result
    if f.ndim not in (1, 2) or len(f) != len(few) or f.shape[1:] == (1,):
        raise ValueError(
            f"{name}.forward must return f of shape (n,) for one output, or (n, K) for several, "
            f"but returned {f.shape} for {len(few)} rows."
        )
    if (shape := np.shape(model.backward(theta, tape, np.ones(f.shape)))) != theta.shape:
        raise ValueError(
            f"{name}.backward must return one number for each parameter, summed over the rows: "
            f"shape {theta.shape}, not {shape}."
        )
    if type(model).__call__ is not Model.__call__ and not np.allclose(model(theta, few), f):
        raise TypeError(
            f"{name} overrides __call__, but a Risk needs the derivative too. Override forward "
            "and backward instead; __call__ follows them."
        )
    return (len(X), *f.shape[1:])


@quietly
def check_shapes(examples: Examples) -> None:
    (theta, X), likelihood = _trial(examples.model, examples.X), examples.likelihood
    (f, _), y = examples.model.forward(theta, X), examples.y[: len(X)]
    allowed = {"value": [f.shape[:1], f.shape], "slope": [f.shape]}
    if type(likelihood).bend is not Likelihood.bend:
        allowed["bend"] = [f.shape, f.shape + f.shape[1:], ()]
    for name, shapes in allowed.items():
        if (shape := np.shape(getattr(likelihood, name)(f, y))) not in shapes:
            raise ValueError(
                f"{type(likelihood).__name__}.{name} must return shape {shapes[0]} for f of shape "
                f"{f.shape} and y of shape {y.shape}, but returned {shape}. Do not sum over "
                "the rows, and see that y has the shape that the formula expects."
            )
