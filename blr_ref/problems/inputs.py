"""From the data that people give a `Risk` to its `Examples`."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, tables
from .._base.labels import code_labels, is_coded
from .._base.levels import Coding, Kept, model_inputs
from .._base.types import Array, Labels
from .examples import Examples
from .layered import Layered
from .likelihoods import Likelihood
from .likelihoods.counts import check_exposure
from .model import Model
from .shapes import check_likelihood, output_shape


def read_inputs(model: Model, X: ArrayLike) -> tuple[Array, Coding | None]:
    """X as the model reads it, and how it was coded. A user's `inputs` gets X as it was given."""
    coding = None
    if getattr(model.inputs, "__func__", None) in (Model.inputs, Layered.inputs):
        X, coding = model_inputs(X)
    try:
        return np.array(model.inputs(X)), coding
    except ValueError as error:
        if coding is None:
            raise
        raise ValueError(f"{error}{coding.described()}") from None


def read_examples(
    model: Model,
    likelihood: Likelihood,
    X: Array,
    y: ArrayLike,
    weight: ArrayLike,
    offset: ArrayLike | None,
    classes: ArrayLike | None,
) -> tuple[Examples, Labels | None]:
    """The examples, which take over the X of `read_inputs`, and the classes of any labels."""
    n, shape = len(X), output_shape(model, X)
    weight = tables.unframed("weight", weight, n)
    w = np.full(n, checks.non_negative_array("weight", weight, n, "example"))
    kept: Kept = w > 0 if w.any() else slice(None)
    y, classes = read_targets(likelihood, y, shape, kept, classes)
    n_outputs = math.prod(shape[1:])
    if offset is not None:
        offset = tables.read_numbers("offset", offset, n, n_outputs)
        if likelihood.is_count:
            check_exposure(offset[kept].ravel(), y[kept].ravel())
    for part in (X, y) if offset is None else (X, y, offset):
        # Overwrite the examples of weight 0: their losses could overflow, and 0 · ∞ is NaN.
        part[w == 0] = part[w.argmax()]
        checks.frozen(part)
    check_likelihood(likelihood, model, X, y)
    w = w if len(shape) == 1 else w[:, None]
    return Examples(model, likelihood, X, y, w, n_outputs, offset), classes


def read_targets(
    likelihood: Likelihood,
    y: ArrayLike,
    shape: tuple[int, ...],
    kept: Kept,
    declared: ArrayLike | None,
) -> tuple[Array, Labels | None]:
    """y as the formulas read it, and its classes."""
    n, values = shape[0], tables.unframed("y", y, shape[0])
    if declared is None and likelihood.n_classes == 0:
        return np.array(likelihood.targets(values, shape)), None
    n_classes = likelihood.n_classes or shape[-1]
    if declared is None and is_coded(y, n, n_classes):
        targets, values = np.array(likelihood.targets(values, shape)), np.asarray(values)
        if n_classes == 2 and values.dtype == bool:
            return targets, checks.frozen(np.array([False, True]))
        classes = np.array([-1, 1]) if (values < 0).any() else np.arange(n_classes)
        return targets, checks.frozen(classes)
    codes = np.zeros(n)
    classes, codes[kept] = code_labels(y, n, kept, likelihood, declared)
    wanted, found = 1 if likelihood.n_classes == 2 else len(classes), math.prod(shape[1:])
    if found != wanted:
        raise ValueError(
            f"y holds the classes {tables.listing(classes.tolist())}, so the model must have "
            f"{wanted} output{'s' * (wanted > 1)}, and not {found}. If these rows lack some "
            "classes, name them all in classes=[...]."
        )
    return likelihood.targets(codes, shape), classes
