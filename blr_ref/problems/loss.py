"""A loss ℓ(θ) = Σᵢ ℓᵢ(θ) + R(θ): a data term and a prior (the report, eq. 1).

Everywhere in this library ℓ is a *sum* over examples, so that exp(−ℓ) is an unnormalised
posterior. R is δ‖θ‖²/2 unless a `Risk` is given another Gaussian.
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.immutable import Immutable
from .._base.sizes import check_square
from .._base.types import Array, Derivatives, Function, Indices
from .data_term import DataTerm, Functions
from .prior import Prior

METHODS = (
    "value", "gradient", "hessian", "gauss_newton", "empirical_fisher", "per_example_gradients"
)  # fmt: skip


class Loss(Immutable):
    """A loss given by plain functions of one parameter vector.

    A subclass may override `value` and the derivatives instead: every algorithm then calls those.
    Its ``__init__`` must still call this one, as in ``super().__init__(self.value)``.

    Parameters
    ----------
    value, gradient, hessian : callable
        θ ↦ a number, a vector and a matrix. Leave out what your algorithm does not need.
    gauss_newton : callable, optional
        θ ↦ a positive semidefinite substitute for the Hessian.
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

    n_params: int | None = None
    has_kinks = False  # whether the gradient jumps, so that its pointwise derivative misleads
    prior = Prior(np.zeros(()), np.zeros(()))
    _n_examples: int | None = None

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
        given = value, gradient, hessian, gauss_newton, None, per_example_gradients
        functions = dict(zip(METHODS, given, strict=True))
        for name, function in functions.items():
            if not callable(function) and (function is not None or name == "value"):
                raise TypeError(f"{name} must be a function of θ, not {type(function).__name__}.")
        self._set_prior(prior_precision)
        self._n_examples = None if n_examples is None else checks.count("n_examples", n_examples)
        self._term = Functions(functions, self._n_examples)

    @staticmethod
    def of(term: DataTerm, prior: Prior = prior) -> "Loss":
        """Join parts that we made ourselves, with no checks and no copies."""
        loss = Loss.__new__(Loss)
        loss._term, loss.prior = term, prior
        return loss

    @functools.cached_property
    def _term(self) -> DataTerm:
        """Σᵢ ℓᵢ, which `__init__` sets."""
        raise TypeError(
            f"{type(self).__name__}.__init__ never calls super().__init__. Call it with a Risk's "
            "model and data, or for a Loss as super().__init__(self.value)."
        )

    def _set_prior(self, precision: ArrayLike) -> None:
        delta = checks.non_negative_array("prior_precision", precision, self.n_params, "parameter")
        self.prior = Prior(np.zeros(()), checks.frozen(delta))
        if delta.ndim == 1:
            self.n_params = delta.size

    @property
    def prior_precision(self) -> Array:
        """δ, or the precision of the Gaussian that was given as the prior."""
        return self.prior.precision

    def value(self, theta: ArrayLike) -> float:
        """ℓ(θ)."""
        thetas = self._theta(theta)[None]
        return float(finite("value", self._term.values(thetas) + self.prior.values(thetas))[0])

    def gradient(self, theta: ArrayLike) -> Array:
        """∇ℓ(θ)."""
        theta = self._theta(theta)
        return finite("gradient", self._term.gradient(theta) + self.prior.gradient(theta))

    def hessian(self, theta: ArrayLike) -> Array:
        """∇²ℓ(θ)."""
        return self._matrix("hessian", theta)

    def gauss_newton(self, theta: ArrayLike) -> Array:
        """Σᵢ Jᵢᵀ (∂²ℓᵢ/∂f²) Jᵢ + δI, with J the Jacobian of the model's outputs f."""
        return self._matrix("gauss_newton", theta)

    def empirical_fisher(self, theta: ArrayLike) -> Array:
        """Σᵢ ∇ℓᵢ ∇ℓᵢᵀ + δI: each example's gradient is squared before the sum."""
        if "per_example_gradients" not in self.overridden():
            return self._matrix("empirical_fisher", theta)
        rows = np.asarray(self.per_example_gradients(theta))
        w = getattr(self._term, "w", 1.0)  # A row holds its example's weight, which counts once.
        G = rows.T @ (rows / np.where(w, w, 1).reshape(-1, 1))
        return G + self.prior.curvature(len(G), 2)

    def per_example_gradients(self, theta: ArrayLike) -> Array:
        """∇ℓᵢ(θ), one a row. With the prior's δθ they sum to the gradient."""
        return finite("gradient", self._term.per_example_gradients(self._theta(theta)))

    def _matrix(self, kind: str, theta: ArrayLike) -> Array:
        theta = self._theta(theta)
        check_square(f"the loss's {kind}", theta.size)
        G = self._term.curvature(kind, theta, 2) + self.prior.curvature(theta.size, 2)
        return finite(kind, G)

    def _theta(self, theta: ArrayLike) -> Array:
        return checks.vector("theta", theta, self.n_params)

    # What the rule asks for: the whole loss at a stack of points.

    def values(self, thetas: Array) -> Array:
        return self.data_term.values(thetas) + self.prior.values(thetas)

    def gradients(self, thetas: Array) -> Array:
        return self.data_term.gradients(thetas) + self.prior.gradient(thetas)

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        """Σ w ∇ℓ, and Σ w curvature as a matrix, as its diagonal, or (ndim 0) not at all."""
        g, G = self.data_term.average(thetas, weights, kind, ndim)
        g = g + weights.dot(self.prior.gradient(thetas))
        return Derivatives(g, G + weights.sum() * self.prior.curvature(g.size, ndim))

    # What the optimisers ask for: the data term alone, and minibatches of it.

    @property
    def data_term(self) -> DataTerm:
        """Σᵢ ℓᵢ. Where a subclass overrides a method, it is whatever that leaves of the prior."""
        if not (overridden := self.overridden()):
            return self._term
        names = [n for n in METHODS if n in overridden or self._term.supplies(n)]
        return Functions(
            {n: functools.partial(self._less_prior, n) for n in names}, self._n_examples
        )

    def minibatch(self, rows: Indices) -> DataTerm:
        return self.data_term.batch(rows)

    def split(self, theta: Array, batch_size: int | None) -> tuple[int, int]:
        """Check a choice of minibatch, and return its size M and the number of examples N."""
        n = self.data_term.count(theta)
        if batch_size not in (None, n):
            self.data_term.check_rows(theta, f"batch_size={batch_size}")
        return n if batch_size is None else checks.batch_size(batch_size, n), n

    def overridden(self) -> list[str]:
        kind, own = type(self), vars(self)
        return [n for n in METHODS if n in own or getattr(kind, n) is not getattr(Loss, n)]

    def _less_prior(self, name: str, theta: Array) -> Array:
        whole = checks.floats(f"the result of the loss's {name}", getattr(self, name)(theta.copy()))
        overridden = self.overridden()
        if name == "per_example_gradients" and name not in overridden and "gradient" in overridden:
            # The examples share equally whatever the override adds to their sum.
            return whole + (self._less_prior("gradient", theta) - whole.sum(axis=0)) / len(whole)
        if name == "per_example_gradients" or not self.prior.precision.any():
            return whole
        if name == "value":
            return whole - self.prior.values(theta)
        if name == "gradient":
            return whole - self.prior.gradient(theta)
        return whole - self.prior.curvature(theta.size, 2)


def finite(name: str, values: Array) -> Array:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise checks.DomainError(
            f"the loss's {name} is not finite here. Check that the loss is defined wherever q "
            "reaches; if a run is diverging, lower rho."
        )
    return values


def check_fits(loss: Loss, name: str, size: int) -> None:
    checks.not_a_class("loss", loss)
    checks.instance("loss", loss, Loss, "a Risk, or functions wrapped as Loss(value, gradient)")
    if loss.n_params not in (None, size):
        raise ValueError(
            f"{name} has {size} parameters, but the loss takes {loss.n_params}. "
            "A model's n_params counts its intercepts too."
        )
