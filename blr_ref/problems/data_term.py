"""The data's share Σᵢ ℓᵢ(θ) of a loss, and how a user's plain functions supply it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from .._base import checks
from .._base.immutable import Immutable
from .._base.sizes import check_square
from .._base.types import Array, Derivatives, Function, Indices


class DataTerm(Immutable, ABC):
    """Σᵢ ℓᵢ(θ). Nothing here checks that its answers are finite: the callers do."""

    @abstractmethod
    def values(self, thetas: Array) -> Array:
        """The sum at each θ of a stack."""

    @abstractmethod
    def gradient(self, theta: Array) -> Array: ...

    @abstractmethod
    def per_example_gradients(self, theta: Array) -> Array: ...

    @abstractmethod
    def curvature(self, kind: str, theta: Array, ndim: int) -> Array:
        """The "hessian", "gauss_newton" or "empirical_fisher": its diagonal if ndim is 1."""

    @abstractmethod
    def batch(self, rows: Indices) -> "DataTerm":
        """The term of M of the N examples, scaled by N/M to stand for them all."""

    @abstractmethod
    def count(self, theta: Array) -> int:
        """N."""

    def supplies(self, name: str) -> bool:
        return True

    def check_rows(self, theta: Array, purpose: str) -> None:  # noqa: B027
        """Before a run relies on per-example gradients, see that they exist and add up."""

    def gradients(self, thetas: Array) -> Array:
        return np.array([self.gradient(theta) for theta in thetas])

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        """The weighted sums of the gradient and, unless ndim is 0, of the curvature."""
        G = np.zeros(thetas.shape[1:] * ndim)
        for theta, weight in zip(thetas, weights, strict=True) if ndim else ():
            G += weight * self.curvature(kind, theta, ndim)
        return Derivatives(weights @ self.gradients(thetas), G)


class Functions(DataTerm):
    """A term given by functions of θ. It has one Hessian, which serves every minibatch."""

    def __init__(self, functions: Mapping[str, Function | None], n_examples: int | None) -> None:
        self._functions, self._n_examples = functions, n_examples
        self._rows: Indices | None = None

    def values(self, thetas: Array) -> Array:
        return np.array([self._call("value", theta, ()) for theta in thetas])

    def gradient(self, theta: Array) -> Array:
        if self._rows is None:
            return self._call("gradient", theta, theta.shape)
        return self.per_example_gradients(theta).sum(axis=0)

    def per_example_gradients(self, theta: Array) -> Array:
        each, gain = self._chosen(theta)
        return gain * each

    def curvature(self, kind: str, theta: Array, ndim: int) -> Array:
        if ndim == 2:
            check_square(f"the loss's {kind}", theta.size)
        if kind == "empirical_fisher" and not self.supplies(kind):
            each, gain = self._chosen(theta)
            return gain * (each.T @ each if ndim == 2 else (each**2).sum(axis=0))
        matrix = self._call(kind, theta, theta.shape * 2)
        if np.isfinite(matrix).all() and abs(matrix - matrix.T).max() > 1e-3 * abs(matrix).max():
            raise ValueError(f"the loss's {kind} is not symmetric. Check its mixed terms.")
        return (matrix + matrix.T) / 2 if ndim == 2 else np.diag(matrix)

    def batch(self, rows: Indices) -> "Functions":
        batch = copy.copy(self)
        batch._rows = rows
        return batch

    def count(self, theta: Array) -> int:
        if self._n_examples is not None:
            return self._n_examples
        return len(self._chosen(theta)[0]) if self.supplies("per_example_gradients") else 1

    def supplies(self, name: str) -> bool:
        return self._functions.get(name) is not None

    def check_rows(self, theta: Array, purpose: str) -> None:
        if not self.supplies("per_example_gradients"):
            raise ValueError(
                f"{purpose} needs the loss's per_example_gradients. Pass them to Loss."
            )
        rows = self.per_example_gradients(theta)
        if self.supplies("gradient"):
            gap = abs(rows.sum(axis=0) - self.gradient(theta)).max()
            if gap > 1e-4 * abs(rows).sum(axis=0).max() + 1e-12:
                raise ValueError(
                    f"the loss's per_example_gradients must sum to its gradient, but miss it by "
                    f"{gap:.3g}. Use sums, not means, and give any prior as prior_precision. "
                    "A subclass that overrides the rows must override both."
                )

    def _chosen(self, theta: Array) -> tuple[Array, float]:
        """The gradients of this batch's examples, and N/M."""
        each = self._call("per_example_gradients", theta, None)
        chosen = each if self._rows is None else each[self._rows]
        return chosen, len(each) / len(chosen)

    def _call(self, name: str, theta: Array, shape: tuple[int, ...] | None) -> Array:
        """Call one of the user's functions on a copy of θ, and check the shape of its answer."""
        function = self._functions.get(name)
        if function is None:
            raise ValueError(f"this needs the loss's {name}. Pass {name}= to Loss.")
        result = checks.floats(f"the result of the loss's {name}", function(theta.copy()))
        if shape is None:
            if result.ndim == 2 and result.shape[1] != theta.size:
                raise ValueError(
                    f"the loss's {name} must return one row for each example and {theta.size} "
                    f"columns, but returned shape {result.shape}."
                )
            shape = (self._n_examples or len(np.atleast_1d(result)), theta.size)
        if result.shape != shape and result.squeeze().shape != tuple(n for n in shape if n != 1):
            raise ValueError(
                f"the loss's {name} must return {f'shape {shape}' if shape else 'one number'} "
                f"for {theta.size} parameters, but returned shape {result.shape}."
            )
        return result.reshape(shape)
