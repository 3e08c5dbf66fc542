"""The prior and the dispersions that the arguments of `fit` give, in standardised units."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._base import checks
from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood
from ...problems.model import Model
from ...problems.prior import Prior
from ..units import Units
from .learned import LearnedPrior

MOST_IN_FULL = 3000  # parameters: a fit holds some thirty such matrices, 2 GB in all
_WIDE = 1e-6


def intercepts(model: Model) -> NDArray[np.bool_]:
    """The biases that follow the last weight: those of a network's outputs."""
    return np.logical_and.accumulate(~model.is_weight[::-1])[::-1]


def unit_map(units: Units, outputs: int) -> tuple[Array, Array]:
    """A and b, where a linear model's coefficients in the data's units are Aθ + b."""
    A = np.diag(np.append(1 / units.x_scale, 1.0))
    A[-1, :-1] = -units.x_center / units.x_scale
    b = np.append(np.zeros(len(A) - 1), units.y_center)
    return np.kron(units.y_scale * A, np.eye(outputs)), b.repeat(outputs)


def check_fits_in_full(model: Model, remedy: str) -> None:
    if model.n_params > MOST_IN_FULL:
        raise ValueError(
            f"a full covariance over {model.n_params:,} parameters is too large to hold (the limit "
            f"is {MOST_IN_FULL:,}). {remedy}"
        )


def prior_from(
    precision: ArrayLike | str | None,
    wide_intercept: bool,
    gaussian: GaussianFamily | None,
    units: Units,
    model: Model,
    outputs: int = 1,
) -> tuple[Prior, str]:
    """The prior, and its kind as `Facts` names it. What is to be learned of it stands at 1."""
    delta = units.coding.per_parameter(
        "prior_precision", 1.0 if precision is None else precision, outputs
    )
    prior = _from_precision(delta, wide_intercept, model)
    if gaussian is not None:
        if isinstance(precision, str) or (prior.precision != 1).any():
            raise ValueError("prior says it all. Leave prior_precision and wide_intercept out.")
        return _from_gaussian(gaussian, units, model, outputs), "gaussian"
    if isinstance(precision, str):
        return prior, "auto_slopes" if wide_intercept else "auto"
    return prior, "default" if precision is None else "precision"


def auto_prior(kind: str, prior: Prior, model: Model) -> LearnedPrior:
    return LearnedPrior.auto(prior, ~(intercepts(model) & (kind == "auto_slopes")))


def _from_precision(precision: ArrayLike | str, wide_intercept: bool, model: Model) -> Prior:
    """N(0, 1/δ)."""
    d = model.n_params
    if isinstance(precision, str):
        checks.choice("prior_precision, unless it is numeric,", precision, ["auto"])
        precision = 1.0
    delta = np.full(d, checks.non_negative_array("prior_precision", precision, d, "parameter"))
    if not delta.all():
        raise ValueError("prior_precision must be positive. For a nearly flat prior, use 1e-6.")
    checks.instance("wide_intercept", wide_intercept, bool | np.bool_, "True or False")
    if wide_intercept:
        if model.is_weight.all():
            raise ValueError(
                "wide_intercept cannot tell which parameter of this model is an intercept. Give "
                "prior_precision one entry for each parameter."
            )
        delta[intercepts(model)] = _WIDE
    return Prior(np.zeros(d), delta)


def _from_gaussian(q: GaussianFamily, units: Units, model: Model, outputs: int) -> Prior:
    """A Gaussian over the parameters in the data's units, carried to the standardised ones."""
    wanted = "a Gaussian over the coefficients, as in Gaussian(mean, precision=1 / std**2)"
    checks.instance("prior", q, GaussianFamily, wanted)
    if q.mean.size != model.n_params:
        order = f" ({', '.join(units.column_names[:6])}, …, intercept)"
        raise ValueError(
            f"prior has {q.mean.size} parameters, but the model has {model.n_params}"
            f"{order * model.has_coefficients}. Give it one for each."
        )
    if units.is_raw:
        return Prior(q.mean, q.precision)
    if not model.has_coefficients or model.n_params > MOST_IN_FULL:
        raise ValueError(
            "prior is in the data's units, and only that of a linear model of at most "
            f"{MOST_IN_FULL:,} parameters can be carried to others. Pass standardize=False."
        )
    A, b = unit_map(units, outputs)
    root = q.factorised.whiten(A.T)
    return Prior(np.linalg.solve(A, q.mean - b), root @ root.T)


def hold_dispersions(
    likelihood: Likelihood,
    dispersion: Mapping[str, float] | None,
    noise_precision: float | None,
    units: Units,
) -> tuple[Likelihood, tuple[str, ...]]:
    """The likelihood with the given dispersions, in standardised units, and those left to learn."""
    checks.instance("dispersion", dispersion, Mapping | None, "a dict such as {'dof': 4}")
    given = dict(dispersion or {})
    if noise_precision is not None:
        given["noise_precision"] = noise_precision
    for name in given.keys() - likelihood.dispersion.keys():
        others = " and ".join(map(repr, likelihood.dispersion))
        raise ValueError(
            f"{name} has no meaning for {likelihood.name or likelihood!r}. Leave it out"
            + (f", or give {others} in dispersion." if others else ".")
        )
    powers, unit = likelihood.dispersion_powers, units.y_scale
    held = {k: checks.positive(k, x) * unit ** -powers.get(k, 0) for k, x in given.items()}
    learned = tuple(name for name in likelihood.dispersion if name not in held)
    return likelihood.with_dispersion(**held) if held else likelihood, learned
