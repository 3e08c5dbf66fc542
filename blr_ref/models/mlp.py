"""The multilayer perceptron. `_backprop` has its gradient, and `_curvature` its curvatures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._kernels.jit import allocating, compiled, formula, plain
from .._kernels.loops import add_scaled, copy, exchange, set_all
from .._kernels.products import product
from .._types import Array, Function, Indices, Seed
from . import _backprop
from ._backprop import Activation, Work
from ._curvature import Parts
from ._examples import Examples, Source


class MLP:
    """A fully connected network with a linear last layer.

    θ holds the layers in order: for each, its (inputs × units) weights row by row, then its biases.

    Parameters
    ----------
    sizes : sequence of int
        The widths, from the inputs to the outputs.
    activation : {"tanh", "relu"}

    Examples
    --------
    >>> model = MLP([2, 16, 1])
    >>> model.n_params, model(model.init(0), np.ones((5, 2))).shape
    (65, (5,))
    """

    def __init__(self, sizes: Sequence[int], *, activation: str = "tanh") -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(
                f"sizes must list the inputs, any hidden layers and the outputs, as in [2, 16, 1], "
                f"not {sizes!r}."
            )
        self._sizes = tuple(_checks.count("each of sizes", size) for size in sizes)
        self._activation = _checks.choice("activation", activation, _backprop.ACTIVATIONS)
        n, m = np.array(self._sizes[:-1]), np.array(self._sizes[1:])
        stops = np.cumsum((n + 1) * m)
        self._layout = np.column_stack([n, m, stops - (n + 1) * m, stops]).astype(np.intp)

    def __repr__(self) -> str:
        return f"MLP({list(self.sizes)}, activation={self.activation!r})"

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._sizes

    @property
    def activation(self) -> str:
        return self._activation

    @property
    def n_params(self) -> int:
        return int(self._layout[-1, 3])

    @property
    def is_weight(self) -> NDArray[np.bool_]:
        """Which entries of θ are weights, not biases. Times δ, it is weight decay as a prior."""
        return np.concatenate([np.arange((n + 1) * m) < n * m for n, m, _, _ in self._layout])

    def init(self, rng: Seed, *, scale: float = 1.0, hidden_biases: bool = False) -> Array:
        """Draw a starting θ with weights of variance scale² · 2/(inputs + units) (Glorot).

        Biases are zero, unless `hidden_biases` draws those of hidden units like their weights.
        """
        rng, theta = _checks.generator(rng), np.zeros(self.n_params)
        scale = _checks.positive("scale", scale)
        for n, m, start, stop in self._layout:
            end = stop if hidden_biases and stop < self.n_params else stop - m
            theta[start:end] = rng.normal(0, scale * np.sqrt(2 / (n + m)), end - start)
        return theta

    def __call__(self, theta: ArrayLike, X: ArrayLike) -> Array:
        """The outputs at each row of X: a vector for one output, and otherwise a row for each.

        A stack of parameter vectors, such as ``q.sample(n, rng)``, adds a leading axis.
        """
        theta, X = _checks.points("theta", theta, self.n_params), self._design(X)
        with np.errstate(all="ignore"):
            F = self._outputs(theta.reshape(-1, self.n_params), X).swapaxes(1, 2)
        if not np.isfinite(F).all():
            raise _checks.DomainError("the model's output overflows. Scale down theta or X.")
        return F.reshape(*theta.shape[:-1], len(X), *([] if F.shape[2] == 1 else F.shape[2:]))

    def _design(self, X: ArrayLike) -> Array:
        """Check X, and append the column of ones that meets the first layer's biases."""
        X, n = _checks.array("X", X), self.sizes[0]
        if X.ndim == 1 and n == 1:
            X = X[:, None]
        if X.ndim != 2 or X.shape[1] != n or len(X) == 0:
            raise ValueError(
                f"X must have one row for each example and {n} columns, to match the model's "
                f"inputs, but has shape {X.shape}."
            )
        return np.column_stack([X, np.ones(len(X))])

    def _workspace(self, batch: int) -> Work:
        A = np.zeros((len(self.sizes), max(self.sizes) + 1, batch))
        A[range(len(self.sizes)), self.sizes] = 1.0
        return A, np.empty(A.shape), np.empty((self.sizes[-1], batch)), np.empty((1, batch))

    def _blocks(self, n_examples: int) -> Iterator[tuple[Indices, Work]]:
        """Split the examples so that a workspace fits the processor's cache."""
        size = min(max(32, 2**15 // max(self.sizes)), n_examples)
        work = self._workspace(size)
        for start in range(0, n_examples, size):
            rows = np.arange(start, min(start + size, n_examples))
            yield rows, work if len(rows) == size else self._workspace(len(rows))

    def _outputs(self, thetas: Array, X: Array) -> Array:
        """f at each θ, output and example."""
        F = np.empty((len(thetas), self.sizes[-1], len(X)))
        run = compiled if len(thetas) > 16 else plain
        for rows, (A, *_) in self._blocks(len(X)):
            A[0, : X.shape[1]] = X[rows].T
            block = np.empty((*F.shape[:2], len(rows)))
            run(_each_output, _backprop.ACTIVATIONS[self.activation])(
                self._layout, thetas, A, block
            )
            F[:, :, rows] = block
        return F

    def _gradients(
        self, run: Function, parts: Parts, data: Examples, thetas: Array, weights: Array, G: Any
    ) -> Array:
        """Return the gradient at each θ, and add the weighted curvatures to G unless it is None."""
        gradients = np.zeros(thetas.shape)
        for rows, work in self._blocks(len(data.X)):
            _backprop.load(*data, rows, work)
            run(_each_gradient, parts)(self._layout, thetas, weights, work, gradients, G)
        return gradients

    def _mean_gradient(
        self, parts: Parts, data: Examples, thetas: Array, weights: Array, G: Any
    ) -> Array:
        """As `_gradients`, compiled and averaged."""
        with np.errstate(all="ignore"):
            return weights @ self._gradients(compiled, parts, data, thetas, weights, G)

    def _per_example_gradients(self, parts: Parts, data: Examples, theta: Array) -> Array:
        result = np.empty((len(data.X), self.n_params))
        for rows, work in self._blocks(len(data.X)):
            _backprop.load(*data, rows, work)
            _backprop.propagate(parts.activation, parts.likelihood, self._layout, theta, work)
            result[rows] = _backprop.each_gradient(self._layout, work[0], work[1], len(theta)).T
        return result

    def _source(self, data: Examples, batch: int, stored: bool) -> tuple[Source, Any, int]:
        """A source, its data, and the width of one example's gradient if those are `stored`."""
        source = Source(_load_batch, _batch_derivatives)
        return source, (*data, self._layout, self._workspace(batch)), self.n_params


@formula
def _each_output(
    activation: Activation, layout: Indices, thetas: Array, A: Array, F: Array
) -> None:
    for k in range(len(thetas)):
        _backprop.forward(activation, layout, thetas[k], A)
        copy(F[k], A[len(layout), : F.shape[1]])


@allocating
def _each_gradient(
    parts: Parts, layout: Indices, thetas: Array, weights: Array, work: Work, out: Array, G: Any
) -> None:
    """The Monte Carlo hot loop of a network."""
    gradient = np.empty(thetas.shape[1])
    for k in range(len(thetas)):
        _backprop.propagate(parts.activation, parts.likelihood, layout, thetas[k], work)
        _backprop.sum_gradients(layout, work[0], work[1], gradient)
        add_scaled(out[k], 1.0, gradient)
        if G is not None:
            parts.curvature.of_network(parts, layout, thetas[k], work, weights[k], G)


@formula
def _load_batch(data: Any, rows: Indices) -> None:
    X, Y, w, _, work = data
    _backprop.load(X, Y, w, rows, work)


@formula
def _batch_derivatives(
    parts: Parts, data: Any, rows: Indices, theta: Array, table: Any, g: Array, h: Any
) -> None:
    _, _, _, layout, work = data
    _backprop.propagate(parts.activation, parts.likelihood, layout, theta, work)
    if table is None:
        _backprop.sum_gradients(layout, work[0], work[1], g)
    else:
        _sum_changes(layout, work, table, rows, g)
    if h is not None:
        set_all(h, 0.0)
        parts.curvature.of_network(parts, layout, theta, work, 1.0, h)


@allocating
def _sum_changes(layout: Indices, work: Work, table: Array, rows: Indices, g: Array) -> None:
    """Store each example's gradient, and sum how they differ from those stored before."""
    changes = _backprop.each_gradient(layout, work[0], work[1], len(g))
    exchange(table, rows, changes)
    product(changes, np.ones((len(rows), 1)), g.reshape(len(g), 1))
