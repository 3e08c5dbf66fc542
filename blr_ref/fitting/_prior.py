"""The prior that the arguments of `fit` ask for, in standardised units."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.mlp import MLP
from ..problems.model import Model
from ..problems.prior import Prior
from ._inputs import Encoding

MOST_IN_FULL = 3000  # parameters: a fit holds some thirty such matrices, 2 GB in all
_WIDE = 1e-6


def has_coefficients(model: Model) -> bool:
    """Whether θ is slopes and an intercept, which can be put in any units."""
    return (
        isinstance(model, MLP) and len(model.sizes) == 2 and (model.is_linear or type(model) is MLP)
    )


def unit_map(encoding: Encoding, outputs: int) -> tuple[Array, Array]:
    """A and b, where a linear model's coefficients in the data's units are Aθ + b."""
    A = np.diag(np.append(1 / encoding.x_scale, 1.0))
    A[-1, :-1] = -encoding.x_center / encoding.x_scale
    b = np.append(np.zeros(len(A) - 1), encoding.y_center)
    return np.kron(encoding.y_scale * A, np.eye(outputs)), b.repeat(outputs)


def check_fits_in_full(model: Model, remedy: str) -> None:
    if model.n_params > MOST_IN_FULL:
        raise ValueError(
            f"a full covariance over {model.n_params:,} parameters is too large to hold (the limit "
            f"is {MOST_IN_FULL:,}). {remedy}"
        )


def from_arguments(
    precision: ArrayLike | str,
    wide_intercept: bool,
    gaussian: GaussianFamily | None,
    encoding: Encoding,
    model: Model,
    outputs: int = 1,
) -> tuple[Prior, NDArray[np.bool_] | None, str]:
    """The prior, which entries of its δ are to be learned, and its kind, as `Facts` names it."""
    delta = encoding.coding.per_parameter("prior_precision", precision, outputs)
    prior, auto = _from_precision(delta, wide_intercept, model)
    if gaussian is None:
        return prior, auto, "precision" if auto is None else "auto" if auto.all() else "auto_slopes"
    if auto is not None or (prior.precision != 1).any():
        raise ValueError("prior says it all. Leave prior_precision and wide_intercept out.")
    return _from_gaussian(gaussian, encoding, model, outputs), None, "gaussian"


def _from_precision(
    precision: ArrayLike | str, wide_intercept: bool, model: Model
) -> tuple[Prior, NDArray[np.bool_] | None]:
    """N(0, 1/δ), and which entries of δ are to be learned."""
    d, auto = model.n_params, None
    if isinstance(precision, str):
        checks.choice("prior_precision, unless it is numeric,", precision, ["auto"])
        precision, auto = 1.0, np.ones(d, bool)
    delta = np.full(d, checks.non_negative_array("prior_precision", precision, d, "parameter"))
    if not delta.all():
        raise ValueError("prior_precision must be positive. For a nearly flat prior, use 1e-6.")
    checks.instance("wide_intercept", wide_intercept, bool | np.bool_, "True or False")
    if wide_intercept:
        if not isinstance(model, MLP):
            raise ValueError(
                "wide_intercept cannot tell which parameter of this model is an intercept. Give "
                "prior_precision one entry for each parameter."
            )
        delta[-model.sizes[-1] :] = _WIDE
        if auto is not None:
            auto[-model.sizes[-1] :] = False
    return Prior(np.zeros(d), delta), auto


def _from_gaussian(q: GaussianFamily, encoding: Encoding, model: Model, outputs: int) -> Prior:
    """A Gaussian over the parameters in the data's units, carried to the standardised ones."""
    wanted = "a Gaussian over the coefficients, as in Gaussian(mean, precision=1 / std**2)"
    checks.instance("prior", q, GaussianFamily, wanted)
    if q.mean.size != model.n_params:
        order = f" ({', '.join(encoding.column_names[:6])}, …, intercept)"
        raise ValueError(
            f"prior has {q.mean.size} parameters, but the model has {model.n_params}"
            f"{order * has_coefficients(model)}. Give it one for each."
        )
    shifts, scales = (encoding.x_center, encoding.y_center), (encoding.x_scale, encoding.y_scale)
    if not np.hstack(shifts).any() and (np.hstack(scales) == 1).all():
        return Prior(q.mean, q.precision)
    if not has_coefficients(model) or model.n_params > MOST_IN_FULL:
        raise ValueError(
            "prior is in the data's units, and only that of a linear model of at most "
            f"{MOST_IN_FULL:,} parameters can be carried to others. Pass standardize=False."
        )
    A, b = unit_map(encoding, outputs)
    root = q.factorised.whiten(A.T)
    return Prior(np.linalg.solve(A, q.mean - b), root @ root.T)
