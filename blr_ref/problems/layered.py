"""What an `MLP` has beside its two passes: its layout, its checks, and quicker derivatives.

`Model` could derive `outputs`, `jacobian` and `residual_curvature` from the two passes. Knowing the
layers gives the same numbers sooner.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks
from .._base.levels import model_inputs
from .._base.matrices import Outer, Shapes
from .._base.types import Array
from .activations import ACTIVATIONS, Activation
from .curvature import blocks, sandwich
from .model import Model, Tape
from .shapes import trial


class Layered(Model):
    """Fully connected layers. A tape holds their weights and biases, and then Z and A."""

    def __init__(self, sizes: Sequence[int], *, activation: str | Activation = "tanh") -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(
                f"sizes must list the inputs, any hidden layers and the outputs, as in [2, 16, 1], "
                f"not {sizes!r}."
            )
        self._sizes = tuple(checks.count("each of sizes", size) for size in sizes)
        self._activation, self.sigma = activation, _as_activation(activation)
        self.n_params = sum((n + 1) * m for n, m in pairwise(self._sizes))
        self.n_columns, self.has_hidden_units = self._sizes[0], len(sizes) > 2
        self.has_kinks = self.has_hidden_units and getattr(self.sigma, "has_kinks", False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.sizes)}, activation={self.activation!r})"

    @abstractmethod
    def backpropagate(self, tape: Tape, slopes: Array) -> list[Array]: ...

    @cached_property
    def _sizes(self) -> tuple[int, ...]:
        """The widths, which `__init__` sets."""
        raise TypeError(
            f"{type(self).__name__}.__init__ never calls super().__init__, so it has no layers. "
            "Call it, or extend Model, which needs only n_params."
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._sizes

    @property
    def activation(self) -> str | Activation:
        return self._activation

    @cached_property
    def is_linear(self) -> bool:  # type: ignore[override]
        """Whether f is linear in θ, as it is without hidden layers."""
        return not self.has_hidden_units

    @property
    def has_coefficients(self) -> bool:
        return self.is_linear and not self.has_hidden_units

    @property
    def is_weight(self) -> NDArray[np.bool_]:
        """Which entries of θ are weights, not biases. Times δ, it is weight decay as a prior."""
        return np.concatenate([np.arange((n + 1) * m) < n * m for n, m in pairwise(self.sizes)])

    @property
    def matrix_shapes(self) -> Shapes:
        return [(n + 1, m) for n, m in pairwise(self.sizes)]

    def matrix_gradients(self, theta: Array, tape: Tape, slopes: Array) -> list[Outer]:
        slopes = slopes.reshape(len(slopes), -1)
        if isinstance(tape, np.ndarray):  # A linear model keeps only X.
            return [Outer(tape, slopes)]
        return [Outer(a, D) for a, D in zip(tape[2], self.backpropagate(tape, slopes), strict=True)]

    def inputs(self, X: ArrayLike) -> Array:
        (X, coding), n = model_inputs(X, alone=True), self.sizes[0]
        if X.ndim == 1 and n == 1:
            X = X[:, None]
        if X.ndim != 2 or X.shape[1] != n or len(X) == 0:
            raise ValueError(
                f"X must have one row for each example and {n} columns, to match the model's "
                f"inputs, but has shape {X.shape}.{coding.described() if coding else ''}"
            )
        return X

    def outputs(self, thetas: Array, X: Array) -> Array:
        """Without hidden layers, one product serves every θ."""
        if self.has_hidden_units:
            return super().outputs(thetas, X)
        if (K := self._sizes[-1]) == 1:
            return thetas[:, :-1] @ X.T + thetas[:, -1:]
        tables = thetas.reshape(len(thetas), -1, K)
        return X @ tables[:, :-1] + tables[:, -1:]

    def jacobian(self, theta: Array, X: Array) -> Array:
        if self.has_hidden_units:
            return self._jacobian(*self.forward(theta, X)[1])
        design, K = np.column_stack([X, np.ones(len(X))]), self._sizes[-1]
        return (design[:, None, :, None] * np.eye(K)[:, None]).reshape(len(X), K, -1)

    def _jacobian(self, layers: list[tuple[Array, Array]], Z: list[Array], A: list[Array]) -> Array:
        """Backpropagate a slope of 1 from each output at once, and do not sum over examples."""
        n, K = len(A[0]), len(layers[-1][1])
        ones, parts = np.broadcast_to(np.eye(K)[:, None], (K, n, K)), []
        for a, D in zip(A, self.backpropagate((layers, Z, A), ones), strict=True):
            parts += [np.einsum("ni,knj->nkij", a, D).reshape(n, K, -1), D.swapaxes(0, 1)]
        return np.concatenate(parts, axis=2)

    def residual_curvature(self, theta: Array, X: Array, slopes: Array, ndim: int) -> Array:
        """A hidden unit adds two terms to ∇²f: by σ″, and as a multiplies its outgoing weights."""
        G = np.zeros(theta.shape * ndim)
        if not self.has_hidden_units:
            return G
        if not hasattr(self.sigma, "bend"):
            return super().residual_curvature(theta, X, slopes, ndim)
        _, tape = self.forward(theta, X)
        (layers, Z, A), D = tape, self.backpropagate(tape, slopes.reshape(len(X), -1))
        for k in range(1, len(layers)):
            W, n_below = layers[k][0], sum(V.size + b.size for V, b in layers[:k])
            below, outgoing = slice(n_below), slice(n_below, n_below + W.size)
            for rows in blocks(len(X), len(W) * n_below):
                z, a, d = Z[k - 1][rows], A[k][rows], D[k][rows]
                # ∂z/∂θ is the Jacobian of the network that ends at z.
                dz = self._jacobian(layers[:k], [x[rows] for x in Z], [x[rows] for x in A[:k]])
                G[(below,) * ndim] += sandwich(dz, (d @ W.T) * self.sigma.bend(z, a), ndim)
                if ndim == 2:  # The products reach no diagonal entry.
                    da = np.asarray(self.sigma.slope(z, a))[..., None] * dz
                    mixed = np.tensordot(d, da, (0, 0)).swapaxes(0, 1).reshape(W.size, -1)
                    G[outgoing, below] += mixed
                    G[below, outgoing] += mixed.T
        return G


def _as_activation(activation: str | Activation) -> Activation:
    if isinstance(activation, str):
        return ACTIVATIONS[checks.choice("activation", activation, ACTIVATIONS)]
    checks.not_a_class("activation", activation)
    wanted = "'tanh', 'relu', or an object with the methods value(z) and slope(z, a)"
    checks.instance("activation", activation, Activation, wanted)
    z = np.linspace(-1.0, 1.0, 6).reshape(2, 3)
    a = trial(activation, "value", [z.shape], z=z)
    for name in ("slope", "bend") if hasattr(activation, "bend") else ("slope",):
        trial(activation, name, [z.shape, ()], z=z, a=a)
    return activation
