"""A loss ℓ(θ) = Σᵢ ℓᵢ(θ) + δ‖θ‖²/2 and its derivatives (the report, eq. 1).

Everywhere in this library ℓ is a *sum* over examples, so that exp(−ℓ) is an unnormalised
posterior. Private methods give the data term; the prior's share is added here, once.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._types import Array, Function


class Loss:
    """A loss given by plain functions of one parameter vector.

    Parameters
    ----------
    value, gradient, hessian : callable
        θ ↦ a number, a vector and a matrix. Leave out what your algorithm does not need.
    gauss_newton : callable, optional
        θ ↦ a positive semidefinite stand-in for the Hessian.
    per_example_gradients : callable, optional
        θ ↦ a matrix whose rows sum to ``gradient(θ)``, for minibatches and the empirical Fisher.
    prior_precision : number or vector
        δ. Adds δ‖θ‖²/2 to the functions above.
    n_examples : int, optional
        How many terms `value` sums: by default the rows of `per_example_gradients`, or else 1.

    Examples
    --------
    >>> loss = Loss(lambda t: (t**4).sum(), lambda t: 4 * t**3, prior_precision=2.0)
    >>> loss.value([1.0]), loss.gradient([1.0])
    (2.0, array([6.]))
    """

    _n_params: int | None = None
    _has_kinks = False  # whether the gradient jumps, so that its pointwise derivative misleads

    def __init__(
        self,
        value: Function,
        gradient: Function | None = None,
        hessian: Function | None = None,
        *,
        gauss_newton: Function | None = None,
        per_example_gradients: Function | None = None,
        prior_precision: ArrayLike = 0.0,
        n_examples: int | None = None,
    ) -> None:
        self._functions = {
            "value": value,
            "gradient": gradient,
            "hessian": hessian,
            "gauss_newton": gauss_newton,
            "per_example_gradients": per_example_gradients,
        }
        for name, function in self._functions.items():
            if not callable(function) and (function is not None or name == "value"):
                raise TypeError(f"{name} must be a function of θ, not {type(function).__name__}.")
        self._set_prior(prior_precision)
        self._n_examples = None if n_examples is None else _checks.count("n_examples", n_examples)

    def _set_prior(self, precision: ArrayLike) -> None:
        self._prior = _checks.frozen(
            _checks.non_negative_array("prior_precision", precision, self._n_params, "parameter")
        )
        if self._prior.ndim == 1:
            self._n_params = self._prior.size

    @property
    def prior_precision(self) -> Array:
        """δ."""
        return self._prior

    def value(self, theta: ArrayLike) -> float:
        """ℓ(θ)."""
        return float(_finite("value", self._values(self._theta(theta)[None]))[0])

    def gradient(self, theta: ArrayLike) -> Array:
        """∇ℓ(θ)."""
        theta = self._theta(theta)
        return _finite("gradient", self._data_gradient(theta) + self._prior * theta)

    def hessian(self, theta: ArrayLike) -> Array:
        """∇²ℓ(θ)."""
        return self._matrix("hessian", theta)

    def gauss_newton(self, theta: ArrayLike) -> Array:
        """Σᵢ Jᵢᵀ (∂²ℓᵢ/∂f²) Jᵢ + δI, with J the Jacobian of the model's outputs f."""
        return self._matrix("gauss_newton", theta)

    def empirical_fisher(self, theta: ArrayLike) -> Array:
        """Σᵢ ∇ℓᵢ ∇ℓᵢᵀ + δI: each example's gradient is squared before the sum."""
        return self._matrix("empirical_fisher", theta)

    def per_example_gradients(self, theta: ArrayLike) -> Array:
        """∇ℓᵢ(θ), one a row. With δθ they sum to the gradient."""
        return _finite("gradient", self._data_rows(self._theta(theta)))

    # The whole loss at a stack of points, for the rule.

    def _values(self, thetas: Array) -> Array:
        return self._data_values(thetas) + (self._prior * thetas * thetas).sum(axis=1) / 2

    def _gradients(self, thetas: Array) -> Array:
        return self._data_gradients(thetas) + self._prior * thetas

    def _average(self, thetas: Array, weights: Array, curvature: str, G: Any) -> Array:
        """Return Σ w ∇ℓ, and add Σ w curvature to G: a matrix, its diagonal, or None."""
        self._add_prior(G, weights.sum())
        return self._data_average(thetas, weights, curvature, G) + self._prior * weights.dot(thetas)

    def _add_prior(self, G: Any, scale: float) -> None:
        if G is not None:
            diagonal = G if G.ndim == 1 else G.ravel()[:: len(G) + 1]
            diagonal += scale * self._prior

    def _matrix(self, curvature: str, theta: ArrayLike) -> Array:
        theta = self._theta(theta)
        G = self._data_curvature(curvature, theta, 2)
        self._add_prior(G, 1.0)
        return _finite(curvature, G)

    def _theta(self, theta: ArrayLike) -> Array:
        return _checks.vector("theta", theta, self._n_params)

    def _check_size(self, name: str, size: int) -> None:
        if self._n_params not in (None, size):
            raise ValueError(
                f"{name} has {size} parameters, but the loss takes {self._n_params}. "
                "A model's n_params counts its intercepts too."
            )

    # The data term, which Risk overrides.

    def _data_values(self, thetas: Array) -> Array:
        return np.array([self._call("value", theta, ()) for theta in thetas])

    def _data_gradient(self, theta: Array) -> Array:
        return self._call("gradient", theta, theta.shape)

    def _data_gradients(self, thetas: Array) -> Array:
        return np.array([self._data_gradient(theta) for theta in thetas])

    def _data_rows(self, theta: Array) -> Array:
        return self._call("per_example_gradients", theta, None)

    def _data_curvature(self, curvature: str, theta: Array, ndim: int) -> Array:
        if curvature == "empirical_fisher":
            rows = self._data_rows(theta)
            return rows.T @ rows if ndim == 2 else (rows**2).sum(axis=0)
        matrix = self._call(curvature, theta, theta.shape * 2)
        if np.isfinite(matrix).all() and abs(matrix - matrix.T).max() > 1e-3 * abs(matrix).max():
            raise ValueError(f"the loss's {curvature} is not symmetric. Check its mixed terms.")
        return (matrix + matrix.T) / 2 if ndim == 2 else np.diag(matrix)

    def _data_average(self, thetas: Array, weights: Array, curvature: str, G: Any) -> Array:
        if G is not None:
            for theta, weight in zip(thetas, weights, strict=True):
                G += weight * self._data_curvature(curvature, theta, G.ndim)
        return weights @ self._data_gradients(thetas)

    def _count_examples(self, theta: Array) -> int:
        if self._n_examples is not None:
            return self._n_examples
        return len(self._data_rows(theta)) if self._functions["per_example_gradients"] else 1

    def _split(self, theta: Array, batch_size: int | None) -> tuple[int, int]:
        """Check a choice of minibatch, and return its size M and the number of examples N."""
        n = self._count_examples(theta)
        if batch_size not in (None, n):
            self._check_rows(theta, f"batch_size={batch_size}")
        return n if batch_size is None else _checks.batch_size(batch_size, n), n

    def _supplies(self, name: str) -> bool:
        return self._functions[name] is not None

    def _check_rows(self, theta: Array, purpose: str) -> None:
        """Before a run relies on per-example gradients, see that they exist and add up."""
        if not self._supplies("per_example_gradients"):
            raise ValueError(
                f"{purpose} needs the loss's per_example_gradients. Pass them to Loss."
            )
        rows = self._data_rows(theta)
        if self._supplies("gradient"):
            gap = abs(rows.sum(axis=0) - self._data_gradient(theta)).max()
            if gap > 1e-4 * abs(rows).sum(axis=0).max() + 1e-12:
                raise ValueError(
                    f"the loss's per_example_gradients must sum to its gradient, but miss it by "
                    f"{gap:.3g}. Use sums, not means, and give any prior as prior_precision."
                )

    def _call(self, name: str, theta: Array, shape: tuple[int, ...] | None) -> Array:
        """Call one of the user's functions on a copy of θ, and check the shape of its answer."""
        function = self._functions[name]
        if function is None:
            other = ", or use curvature='reparameterization'" if shape == theta.shape * 2 else ""
            raise ValueError(f"this needs the loss's {name}. Pass {name}= to Loss{other}.")
        result = _checks.floats(f"the result of the loss's {name}", function(theta.copy()))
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


def _finite(name: str, values: Array) -> Array:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise _checks.DomainError(
            f"the loss's {name} is not finite here. Check that the loss is defined wherever q "
            "reaches; if a run is diverging, lower rho."
        )
    return values


def _check_loss(loss: Any, name: str, size: int) -> None:
    _checks.instance("loss", loss, Loss, "a Risk, or functions wrapped as Loss(value, gradient)")
    loss._check_size(name, size)
