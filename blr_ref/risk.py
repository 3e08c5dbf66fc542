"""The regularised empirical risk of a built-in model (the report, eq. 1), and its minibatches.

ℓ(θ) = Σᵢ wᵢ ℓ(yᵢ, f_θ(xᵢ)) + δ‖θ‖²/2
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._kernels.jit import compiled, plain
from ._kernels.noise import new_stream, subsets
from ._types import Array, Indices, Seed
from .likelihoods import _LIKELIHOODS, _targets
from .losses import Loss
from .models._backprop import ACTIVATIONS
from .models._curvature import CURVATURES, Parts
from .models._examples import Examples
from .models.mlp import MLP


class Risk(Loss):
    """The loss of a model on data. Expectations of it run in compiled kernels.

    Parameters
    ----------
    model : Linear or MLP
    X : array, one row for each example
    y : array
        Real targets, labels 0/1 or ±1, classes 0, 1, …, or counts, as the likelihood needs.
    likelihood : {"squared", "logistic", "smoothed_hinge", "softmax", "poisson"}
        "squared" is half the squared residual. The logistic, softmax and Poisson losses are
        negative log probabilities, constants included.
    prior_precision : number, or one for each parameter
        δ. A single number applies to the intercepts too.
    weight : number, or one for each example
        w. In the loss, an example of weight 3 counts as three copies, and one of weight 0 as none.

    Examples
    --------
    >>> from blr_ref import Linear
    >>> risk = Risk(Linear(1), [[0.0], [1.0]], [0.0, 2.0], likelihood="squared")
    >>> risk.value([0.0, 0.0]), risk.gradient([0.0, 0.0])
    (2.0, array([-2., -2.]))
    """

    def __init__(
        self,
        model: MLP,
        X: ArrayLike,
        y: ArrayLike,
        *,
        likelihood: str,
        prior_precision: ArrayLike = 1.0,
        weight: ArrayLike = 1.0,
    ) -> None:
        _checks.instance("model", model, MLP, "a Linear or an MLP")
        self._model = model
        self._likelihood = _checks.choice("likelihood", likelihood, _LIKELIHOODS)
        self._n_params = model.n_params
        self._has_kinks = model.activation == "relu" and len(model.sizes) > 2
        self._set_prior(prior_precision)
        X = model._design(X)
        weight = _checks.non_negative_array("weight", weight, len(X), "example")
        Y = _targets(likelihood, y, len(X), model.sizes[-1])
        w = np.full((len(X), 1), weight.reshape(-1, 1))
        ignored = w[:, 0] == 0
        X[ignored], Y[ignored] = 0.0, 0.0  # Their losses could overflow, and 0 · ∞ is NaN.
        self._data = Examples(X, Y, w)

    @property
    def model(self) -> MLP:
        return self._model

    @property
    def likelihood(self) -> str:
        return self._likelihood

    @property
    def n_examples(self) -> int:
        return len(self._data.X)

    def _count_examples(self, theta: Array) -> int:
        return self.n_examples

    def _supplies(self, name: str) -> bool:
        return True

    def _check_rows(self, theta: Array, purpose: str) -> None:
        pass

    def _parts(self, curvature: str | None) -> Parts:
        return Parts(
            ACTIVATIONS[self.model.activation],
            _LIKELIHOODS[self.likelihood],
            CURVATURES[curvature or "hessian"],
        )

    def _batch(self, rows: Indices) -> "Risk":
        """The risk of some examples, scaled by N/M to stand for them all."""
        batch, (X, Y, w) = copy.copy(self), self._data
        batch._data = Examples(X[rows], Y[rows], w[rows] * (len(X) / len(rows)))
        return batch

    # One point goes through the formulas in Python, and many through their compiled form.
    # Overflow is silent in both, because every caller checks the result.

    @np.errstate(all="ignore")
    def _data_values(self, thetas: Array) -> Array:
        likelihood, (X, Y, w) = _LIKELIHOODS[self.likelihood], self._data
        values, size = np.zeros(len(thetas)), max(32, 2**18 // len(thetas))
        for rows in (slice(start, start + size) for start in range(0, len(X), size)):
            F = self.model._outputs(_for_kernel(thetas), X[rows])
            likelihood.normalize(F)
            values += likelihood.value(F, Y[rows].T).sum(axis=1) @ w[rows, 0]
        return values

    @np.errstate(all="ignore")
    def _data_gradient(self, theta: Array) -> Array:
        parts, one = self._parts(None), np.ones(1)
        return self.model._gradients(plain, parts, self._data, theta[None], one, None)[0]

    @np.errstate(all="ignore")
    def _data_curvature(self, curvature: str, theta: Array, ndim: int) -> Array:
        G = np.zeros(theta.shape * ndim)
        self.model._gradients(plain, self._parts(curvature), self._data, theta[None], np.ones(1), G)
        return (G + G.T) / 2

    @np.errstate(all="ignore")
    def _data_rows(self, theta: Array) -> Array:
        return self.model._per_example_gradients(self._parts(None), self._data, theta)

    @np.errstate(all="ignore")
    def _data_gradients(self, thetas: Array) -> Array:
        parts, thetas, ones = self._parts(None), _for_kernel(thetas), np.ones(len(thetas))
        return self.model._gradients(compiled, parts, self._data, thetas, ones, None)

    def _data_average(self, thetas: Array, weights: Array, curvature: str, G: Any) -> Array:
        parts = self._parts(None if G is None else curvature)
        thetas, weights = _for_kernel(thetas), _for_kernel(weights)
        return self.model._mean_gradient(parts, self._data, thetas, weights, G)


def _for_kernel(values: Array) -> Array:
    """Kernels assume contiguous float64, which a user's own expectation need not yield."""
    values = np.ascontiguousarray(values, np.float64)
    return values if values.flags.writeable else values.copy()


def minibatches(risk: Risk, batch_size: int, rng: Seed) -> Iterator[Risk]:
    """Yield unbiased estimates of a risk without end (the report, §3.1).

    Each is a fresh uniform draw of M of the N examples, without replacement. The data term is
    scaled by N/M and the prior is not.

    Examples
    --------
    >>> from blr_ref import Linear
    >>> risk = Risk(Linear(1), [[1.0]] * 10, [1.0] * 10, likelihood="squared")
    >>> batch = next(minibatches(risk, 2, rng=0))
    >>> batch.n_examples, batch.value([0.0, 0.0]) == risk.value([0.0, 0.0])
    (2, True)
    """
    _checks.instance("the loss", risk, Risk, "a Risk to be split into minibatches here")
    size = _checks.batch_size(batch_size, risk.n_examples)
    return map(risk._batch, subsets(new_stream(_checks.generator(rng)), risk.n_examples, size))
