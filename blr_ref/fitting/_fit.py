"""Check the choices, standardise the data, pick a solver, and wrap its answer."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array, Seed
from .._base.warnings import warn
from ..families.named import FAMILIES
from ..problems.linear import Linear
from ..problems.mlp import MLP
from . import _exact, _sampled
from ._inputs import prepare
from ._problem import Problem
from .posterior import Posterior

_MOST_IN_FULL = 3000  # parameters: a fit holds some thirty such matrices, 2 GB in all


def fit(
    X: Any,
    y: Any,
    *,
    likelihood: str,
    model: MLP | None = None,
    family: str = "full",
    prior_precision: ArrayLike | str = 1.0,
    noise_precision: float | None = None,
    standardize: bool = True,
    sample_weight: ArrayLike | None = None,
    steps: int | None = None,
    rng: Seed = 0,
) -> Posterior:
    """Fit a Gaussian posterior over a model's parameters by the rule, with nothing to tune.

    Parameters
    ----------
    X : array or data frame, one row for each example
    y : array
        Real targets, counts, or labels of any kind.
    likelihood : {"squared", "logistic", "softmax", "poisson", "smoothed_hinge"}
    model : MLP, optional
        By default the model is linear, with an intercept.
    family : {"full", "diagonal"}
        A diagonal Gaussian scales further, but understates the spread of correlated parameters.
    prior_precision : number, one for each parameter, or "auto"
        Of the prior N(0, 1/δ) on all parameters, the intercept last. "auto" maximises the
        evidence bound.
    noise_precision : number, optional
        1/variance of the noise in y, for "squared". By default it is learned.
    standardize : bool
        Put the prior on standardised columns and, for "squared", a standardised target. `q` is
        then in those units; summaries and predictions keep the data's.
    sample_weight : vector, optional
        A weight of 3 counts as three copies of the row.
    steps : int, optional
        The most steps to take for one choice of δ and noise. A fit that has not converged warns.
    rng : seed or numpy.random.Generator
        For the softmax and for networks. Other fits draw nothing.

    Examples
    --------
    >>> posterior = fit([1, 2, 3, 4, 5, 6], list("aababb"), likelihood="logistic")
    >>> posterior.converged, posterior.predict([1, 3.5, 6]).round(1)
    (True, array([0.2, 0.5, 0.8]))
    """
    checks.choice("family", family, FAMILIES)
    steps = None if steps is None else checks.count("steps", steps)
    encoding, X, y, weights = prepare(X, y, sample_weight, likelihood, standardize)
    outputs = len(np.asarray(encoding.classes)) if likelihood == "softmax" else 1
    model = _check_model(model, X.shape[1], outputs, family)
    noise: float | None = None if likelihood == "squared" else 1.0
    if noise_precision is not None:
        if likelihood != "squared":
            raise ValueError(f"noise_precision has no meaning for {likelihood!r}. Leave it out.")
        noise = checks.positive("noise_precision", noise_precision) * encoding.y_scale**2
    prior = _check_prior(prior_precision, model.n_params)

    problem = Problem(model, X, y, weights, likelihood, family, prior, noise, steps)
    solver = _exact if problem.is_linear and outputs == 1 else _sampled
    try:
        solution = solver.solve(problem, checks.generator(rng))
    except checks.DomainError as error:
        remedy = "Raise prior_precision" if standardize else "Use standardize=True"
        raise checks.DomainError(
            f"this posterior is beyond floating point: {error} {remedy}, or drop columns that "
            "repeat others."
        ) from None
    if not solution.converged:
        remedy = "Raise steps or prior_precision" + ("" if standardize else ", or standardize")
        warn(
            f"fit has not converged after {len(solution.history)} steps, so q may be far from the "
            f"best Gaussian. {remedy}."
        )
    history = solution.history - weights.sum() * np.log(encoding.y_scale)  # y's change of units
    return Posterior(solution._replace(history=history), encoding, model, likelihood)


def _check_model(model: MLP | None, inputs: int, outputs: int, family: str) -> MLP:
    model = Linear(inputs, outputs) if model is None else model
    checks.instance("model", model, MLP, "an MLP, or None for a linear model")
    if (model.sizes[0], model.sizes[-1]) != (inputs, outputs):
        raise ValueError(
            f"model must have {inputs} inputs and {outputs} outputs for this data and likelihood, "
            f"as in MLP([{inputs}, 16, {outputs}]), but is {model!r}."
        )
    if family == "full" and model.n_params > _MOST_IN_FULL:
        raise ValueError(
            f"a full covariance over {model.n_params:,} parameters is too large to hold (the limit "
            f"is {_MOST_IN_FULL:,}). Use family='diagonal'."
        )
    return model


def _check_prior(value: ArrayLike | str, size: int) -> Array | None:
    if isinstance(value, str):
        checks.choice("prior_precision, unless it is numeric,", value, ["auto"])
        return None
    prior = np.full(size, checks.non_negative_array("prior_precision", value, size, "parameter"))
    if not prior.all():
        raise ValueError("prior_precision must be positive. For a nearly flat prior, use 1e-6.")
    return prior
