"""Check the choices, standardise the data, pose the problem, and wrap its solution."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from .._base import checks
from .._base.types import Array, Seed
from ..families.gaussian import GaussianFamily
from ..families.named import Family, as_family
from ..problems.likelihoods import Likelihood, for_fit
from ..problems.linear import Linear
from ..problems.model import Model
from ..problems.shapes import check_likelihood, output_shape
from .diagnostics.warnings import announce, refuse_lost_effect, warnings_of
from .fitted import Facts, conclude
from .posterior import Posterior
from .priors.default import with_priors
from .priors.given import check_fits_in_full, hold_dispersions, prior_from
from .reading import first_rows
from .solve.problem import METHODS, Problem, is_dense
from .solve.solver import solve
from .units import Units


def fit(
    X: Any,
    y: Any,
    *,
    likelihood: str | Likelihood,
    model: Model | None = None,
    family: Family = "full",
    prior_precision: ArrayLike | str | None = None,
    noise_precision: float | None = None,
    standardize: bool = True,
    sample_weight: ArrayLike | None = None,
    steps: int | None = None,
    rng: Seed = 0,
    offset: ArrayLike | None = None,
    prior: GaussianFamily | None = None,
    wide_intercept: bool = False,
    dispersion: Mapping[str, float] | None = None,
    classes: ArrayLike | None = None,
    progress: bool = False,
    method: str | None = None,
) -> Posterior:
    """Fit a Gaussian posterior over a model's parameters by the rule, with nothing to tune.

    Parameters
    ----------
    X : array or data frame, one row for each example
        Text, categorical and boolean columns are coded against a reference level.
    y : array
        Real targets, counts, or labels of any kind.
    likelihood : a name, or a `Likelihood` of your own
        "squared" or "student_t" for real targets; "poisson" or "negative_binomial" for counts;
        "binomial" for two columns, of successes and failures; "logistic", "probit",
        "smoothed_hinge" or "softmax" for labels.
    model : MLP or a `Model` of your own, optional
        By default the model is linear, with an intercept.
    family : "full" or "diagonal", or the class `Gaussian` or `DiagonalGaussian`
        A diagonal Gaussian scales further, but understates the spread of correlated parameters.
    prior_precision : number, one for each parameter, or "auto", optional
        δ of the prior N(0, 1/δ) on all parameters, the intercept last. "auto" maximises the
        evidence bound. The default prior leaves the intercept free, and for the slopes takes the
        better of a ridge and a g-prior, at the strength that the evidence favours.
    noise_precision : number, optional
        1/variance of the noise in y, for "squared". By default it is learned.
    standardize : bool
        Fit to standardised columns and, if it is real, a standardised target. `q` and
        the model are then in those units; summaries and predictions keep the data's.
    sample_weight : vector, optional
        A weight of 3 counts as three copies of the row.
    steps : int, optional
        The most steps to take for one choice of δ and noise. A fit that has not converged warns.
    rng : seed or numpy.random.Generator
        For the softmax and for nonlinear models. Other fits draw nothing.
    offset : vector, optional
        Added to the model's output. For counts, it is the logarithm of the exposure.
    prior : Gaussian, optional
        Over the coefficients in the data's units, in place of `prior_precision`.
    wide_intercept : bool
        Leave the intercept out of `prior_precision`, as the default prior does.
    dispersion : dict, optional
        Values to hold fixed, such as ``{"dof": 4}``. By default they are learned.
    classes : list, optional
        Every label, if these rows lack some that `update` or `merge` will bring.
    progress : bool
        Count the steps on the screen.
    method : {"variational", "laplace"}, optional
        "laplace" puts q at a mode, with Gauss–Newton curvature, and predicts through the model's
        tangent there. A network's error bars then grow away from the data, if q is full. What is
        learned follows Laplace's estimate of the evidence, which is no bound. It is the default
        for a network with a full q and the default prior, and "variational" for all else.

    Examples
    --------
    >>> posterior = fit([1, 2, 3, 4, 5, 6], list("aababb"), likelihood="logistic")
    >>> posterior.converged, posterior.predict([1, 3.5, 6]).round(1)
    (True, array([0.2, 0.5, 0.8]))
    """
    kind, formulas, given = as_family(family), for_fit(likelihood), model
    method = None if method is None else checks.choice("method", method, METHODS)
    steps = None if steps is None else checks.count("steps", steps)

    def accept(units: Units) -> bool:
        model = _check_model(given, len(units.x_center), _outputs(formulas, units), kind)
        is_default = prior_precision is None and prior is None
        return is_default and model.has_coefficients and is_dense(model, kind)

    data = X, y, sample_weight, offset
    units, rows, seen = first_rows(formulas, data, standardize, classes, accept)
    model = _check_model(given, rows.X.shape[1], outputs := _outputs(formulas, units), kind)
    if is_vector := np.ndim(X) == 1 and rows.X.shape[1] == 1 and model.n_columns is None:
        rows = rows._replace(X=rows.X[:, 0])
    if not (formulas.name and type(model) is Linear):
        outputs = _check_parts(model, formulas, rows.X, rows.y, outputs)
    formulas, learned = hold_dispersions(formulas, dispersion, noise_precision, units)
    regulariser, prior_kind = prior_from(
        prior_precision, wide_intercept, prior, units, model, outputs
    )
    if model.has_hidden_units and prior_kind == "default":
        method = method or ("laplace" if kind.curvature_ndim == 2 else None)
        if method != "laplace":  # A variational bound would choose a δ that switches units off.
            prior_kind = "precision"

    problem = Problem(model, *rows, formulas, learned, kind, regulariser, n_outputs=outputs)
    problem = problem._replace(steps=steps, method=method or "variational")
    problem = with_priors(problem, prior_kind, seen, units)
    with tqdm(desc="fit", unit=" steps", disable=not progress) as bar:
        solution = solve(problem, checks.generator(rng), standardize, bar.update)
    refuse_lost_effect(problem, solution, seen, units)
    facts = Facts(
        total_weight=float(rows.weights.sum()),
        has_offset=rows.offset is not None,
        is_vector=is_vector,
        warnings=tuple(warnings_of(problem, solution, units, seen, sample_weight)),
        standardized=bool(standardize),
        prior_kind=prior_kind,
        is_weighted=bool((rows.weights != 1).any()),
    )
    return Posterior(announce(conclude(problem, solution, units, facts, seen)))


def _outputs(likelihood: Likelihood, units: Units) -> int:
    return len(np.asarray(units.classes)) if likelihood.n_classes is None else 1


def _check_model(
    model: Model | None, inputs: int, outputs: int, family: type[GaussianFamily]
) -> Model:
    model = Linear(inputs, outputs) if model is None else model
    checks.not_a_class("model", model)
    checks.instance("model", model, Model, "an MLP, a Model of your own, or None for a linear one")
    checks.count("the model's n_params", getattr(model, "n_params", None))
    if model.n_columns not in (None, inputs):
        raise _wrong_size(model, inputs, outputs)
    if family.curvature_ndim == 2:
        check_fits_in_full(model, "Use family='diagonal'.")
    return model


def _check_parts(model: Model, likelihood: Likelihood, X: Array, y: Array, outputs: int) -> int:
    """Try the parts on a few rows, and return the number of outputs: the model's, if it is free."""
    (_, found, *_) = *output_shape(model, X), 1
    if found != outputs and (likelihood.name or likelihood.n_classes != 0):
        raise _wrong_size(model, X[0].size, outputs)
    check_likelihood(likelihood, model, X, y)
    with np.errstate(all="ignore"):
        f = model.forward(model.init(0), X)[0]
        undefined = [
            ~np.isfinite(likelihood.value(g, y)).reshape(len(y), -1).all(1) for g in (f, 1 + f**2)
        ]
    if (rows := np.flatnonzero(np.all(undefined, axis=0))).size and len(rows) < len(y):
        raise ValueError(
            f"{type(likelihood).__name__}.value is not finite for y = {y[rows[0]]}, at row "
            f"{rows[0]}. Drop such rows, or choose a likelihood that allows them."
        )
    return found


def _wrong_size(model: Model, inputs: int, outputs: int) -> ValueError:
    return ValueError(
        f"model must have {inputs} inputs and {outputs} outputs for this data and likelihood, "
        f"as in MLP([{inputs}, 16, {outputs}]), but is {model!r}."
    )
