"""The regularised empirical risk of a model (the report, eq. 1), and its minibatches.

ℓ(θ) = Σᵢ wᵢ ℓ(yᵢ, f_θ(xᵢ) + oᵢ) + δ‖θ‖²/2

This file joins the parts. `inputs` reads the data, and `examples` has the arithmetic.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from .._base import checks, tables
from .._base.noise import Batches
from .._base.types import Array, Indices, Labels, Seed
from .data_term import DataTerm
from .examples import Examples
from .inputs import read_examples, read_inputs
from .likelihoods import GaussianNoise, Likelihood, Squared, as_likelihood, for_labels
from .likelihoods.positions import EachPosition
from .loss import METHODS, Loss
from .model import Model
from .prior import Prior


@runtime_checkable
class _Gaussian(Protocol):
    @property
    def mean(self) -> Array: ...

    @property
    def precision(self) -> Array: ...


class Risk(Loss):
    """The loss of a model on data.

    Parameters
    ----------
    model : Linear, MLP, or a `Model` of your own
    X : array or data frame, one row for each example
        A text or categorical column of L levels becomes L − 1 inputs, against its first level.
    y : array
        Real targets, counts or labels, as the likelihood needs. Labels that are plain numbers must
        be 0/1 or ±1, or 0, 1, … for a softmax. Text, booleans and categoricals become
        `classes` as in `fit`: sorted, unless y is an ordered categorical. Soft labels are
        probabilities: of the class 1, or for a softmax a row for each example. The loss is then
        the cross-entropy, which averages the loss over the label.
    likelihood : a name, or a `Likelihood` of your own
        "squared" is half the squared residual. "logistic", "softmax" and "poisson" are negative
        log probabilities, constants included. "smoothed_hinge" makes an SVM.
    prior_precision : number, or one for each parameter
        δ. A single number applies to the intercepts too. For a linear model, a series or a dict
        may be labelled by X's columns and "intercept".
    weight : number, or one for each example
        w. In the loss, an example of weight 3 counts as three copies, and one of weight 0 as none.
    prior : Gaussian, DiagonalGaussian or FixedGaussian, optional
        N(m₀, S₀⁻¹), in place of `prior_precision`. It adds (θ − m₀)ᵀS₀(θ − m₀)/2 to the loss.
    offset : number, or one for each example and output, optional
        o, a known term in the model's output. For counts, it is the logarithm of the exposure.
    classes : list, optional
        Every label, of any kind, if these rows may lack some. Their order here does not count.

    Attributes
    ----------
    model, likelihood : those that the loss is made of
    n_examples : N, the number of rows

    Examples
    --------
    >>> from blr_ref import Linear
    >>> risk = Risk(Linear(1), [[0.0], [1.0]], [0.0, 2.0], likelihood="squared")
    >>> risk.value([0.0, 0.0]), risk.gradient([0.0, 0.0])
    (2.0, array([-2., -2.]))
    """

    _term: Examples

    def __init__(
        self,
        model: Model,
        X: ArrayLike,
        y: ArrayLike,
        *,
        likelihood: str | Likelihood,
        prior_precision: ArrayLike = 1.0,
        weight: ArrayLike = 1.0,
        prior: _Gaussian | None = None,
        offset: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> None:
        checks.not_a_class("model", model)
        checks.instance("model", model, Model, "a Linear, an MLP or a subclass of Model")
        self._likelihood, formulas = likelihood, as_likelihood(likelihood)
        self.n_params = checks.count("the model's n_params", getattr(model, "n_params", None))
        self.has_kinks = model.has_kinks
        tables.check_pairing(X=X, y=y, weight=weight, offset=offset)
        given, (X, coding) = X, read_inputs(model, X)
        self._coding, self._names = coding, tables.read_table(given).names if coding else None
        if model.n_positions and likelihood == "softmax":
            self._likelihood = formulas = EachPosition(model.n_positions)
        elif classes is None:
            formulas = for_labels(formulas, tables.unframed("y", y, len(X)))
        if coding and model.has_coefficients:
            outputs = model.n_params // (X.shape[1] + 1)
            prior_precision = coding.per_parameter("prior_precision", prior_precision, outputs)
        self._set_prior(prior_precision)
        if prior is not None:
            self.prior = self._as_prior(prior)
        self._term, self._classes = read_examples(model, formulas, X, y, weight, offset, classes)
        self._n_examples = len(X)

    def _as_prior(self, prior: _Gaussian) -> Prior:
        checks.not_a_class("prior", prior)
        checks.instance("prior", prior, _Gaussian, "a full or a diagonal Gaussian")
        if (self.prior_precision != 1).any():
            raise ValueError("prior has a precision of its own. Leave prior_precision out.")
        if prior.mean.size != self.n_params:
            raise ValueError(
                f"prior has {prior.mean.size} parameters, but the model has {self.n_params}. "
                "A model's n_params counts its intercepts too."
            )
        return Prior(prior.mean, prior.precision)

    @property
    def model(self) -> Model:
        return self.examples.model

    @property
    def likelihood(self) -> str | Likelihood:
        return self._likelihood

    @property
    def n_examples(self) -> int:
        return len(self.examples.X)

    @property
    def classes(self) -> Labels | None:
        """The labels, in the order of the model's outputs; None unless classifying."""
        return self._classes

    @property
    def examples(self) -> Examples:
        return self._term

    @property
    def new_likelihood(self) -> Likelihood:
        """That of a new example. Gaussian noise takes its precision from a weight shared by all."""
        likelihood, w = as_likelihood(self.likelihood), self.examples.w
        if type(likelihood) is not Squared or vars(likelihood):
            return likelihood
        shared = set(w[w > 0].tolist())
        return GaussianNoise(shared.pop() if len(shared) == 1 else 1.0)

    def read_rows(self, X: Any, offset: ArrayLike | None) -> tuple[Array, Array | None]:
        """New inputs and their offset, coded as this risk's own were."""
        tables.check_pairing(X=X, offset=offset)
        if self._coding:
            X = self._coding.read(X, self._names).reshape(-1, *self.examples.X.shape[1:])
        X = self.model.inputs(X)
        if offset is not None:
            return X, tables.read_numbers("offset", offset, len(X), self.examples.n_outputs)
        if self.examples.offset is not None:
            raise ValueError(
                "the risk had an offset, and these rows have none. Pass theirs, or an offset of 0."
            )
        return X, None

    def on_rows(self, rows: Indices) -> Risk:
        """The risk of some examples, scaled by N/M to stand for them all."""
        return self.with_examples(self.examples.batch(rows))

    def with_examples(self, examples: Examples) -> Risk:
        other = copy.copy(self)
        other._term, other._n_examples = examples, len(examples.X)
        return other

    def minibatch(self, rows: Indices) -> DataTerm:
        if type(self) is Risk and vars(self).keys().isdisjoint(METHODS):  # the same, but sooner
            return self._term.batch(rows)
        if "per_example_gradients" in vars(self):  # That gives every row.
            return super().minibatch(rows)
        return self.on_rows(rows).data_term

    def split(self, theta: Array, batch_size: int | None) -> tuple[int, int]:
        n = self.n_examples
        return n if batch_size is None else checks.batch_size(batch_size, n), n


def minibatches(risk: Risk, batch_size: int, rng: Seed) -> Iterator[Risk]:
    """Yield unbiased estimates of a risk without end (the report, §3.1).

    Each is a fresh uniform draw of M of the N examples, without replacement. The data term is
    scaled by N/M and the prior is not.

    Yields
    ------
    `Risk`

    Examples
    --------
    >>> from blr_ref import Linear
    >>> risk = Risk(Linear(1), [[1.0]] * 10, [1.0] * 10, likelihood="squared")
    >>> batch = next(minibatches(risk, 2, rng=0))
    >>> batch.n_examples, batch.value([0.0, 0.0]) == risk.value([0.0, 0.0])
    (2, True)
    """
    checks.instance("the loss", risk, Risk, "a Risk to be split into minibatches here")
    size = checks.batch_size(batch_size, risk.n_examples)
    return _Minibatches(risk, Batches(checks.generator(rng), risk.n_examples, size))


class _Minibatches(Iterator[Risk]):
    """Unlike a generator, it can be pickled. `batches` holds the place in the stream."""

    def __init__(self, risk: Risk, batches: Batches) -> None:
        self.risk, self.batches = risk, batches

    def __next__(self) -> Risk:
        return self.risk.on_rows(next(iter(self.batches)))
