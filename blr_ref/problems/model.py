"""A model f = f_θ(x): a forward pass, and a backward pass that applies the chain rule.

    backward(slopes) = Σᵢ Jᵢᵀ slopesᵢ,    Jᵢ = ∂f(xᵢ)/∂θ

Everything else that the library asks of a model follows from those two.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks
from .._base.levels import model_inputs
from .._base.matrices import Outer, Shapes, split
from .._base.types import Array, Seed

Tape = Any  # whatever a forward pass keeps for its backward pass

_PASSES = {"forward", "backward", "layers", "backpropagate"}
_SHORTCUTS = ("is_linear", "outputs", "jacobian", "residual_curvature", "matrix_gradients")


class Model(ABC):
    """A function of parameters θ and inputs X. Subclass it: set `n_params`, define both passes.

    Each row of X must give its output regardless of the others. The Jacobian, the curvatures and
    each example's gradient follow from `backward`, which `check_loss` tests.

    Attributes
    ----------
    n_params : the length of θ
    is_linear : set it if f is linear in θ; the Hessian is then exact
    has_kinks : set it if the gradient jumps; ``curvature="hessian"`` is then refused

    Examples
    --------
    >>> class Decay(Model):  # f = θ₀ exp(−θ₁x)
    ...     n_params = 2
    ...     def forward(self, theta, X):
    ...         shape = np.exp(-theta[1] * X)
    ...         return theta[0] * shape, (X, shape)
    ...     def backward(self, theta, tape, slopes):
    ...         X, shape = tape
    ...         return np.array([slopes @ shape, -theta[0] * slopes @ (X * shape)])
    >>> Decay()([2.0, 0.0], [1.0, 3.0])
    array([2., 2.])
    """

    n_params: int
    """The length of θ."""

    is_linear = False
    """Set it if f is linear in θ. An average over samples then needs only one Jacobian."""

    has_kinks = False  # whether the gradient jumps, so that its pointwise derivative misleads
    has_hidden_units = False  # whether units can swap places, and learn nothing from θ = 0
    n_columns: int | None = None  # of X, if it must be a matrix of that width
    n_positions: int | None = None  # if f holds outputs for each position of a sequence, in turn
    _keeps_shortcuts: ClassVar[bool]

    @property
    def has_coefficients(self) -> bool:
        """Whether θ is a row of slopes for each column of X, and then a row of intercepts."""
        return False

    @cached_property
    def is_weight(self) -> NDArray[np.bool_]:
        """Which entries of θ are not intercepts or biases: by default, all."""
        return checks.frozen(np.ones(self.n_params, bool))

    def __init_subclass__(cls, keeps_shortcuts: bool = False) -> None:
        """A parent's shortcuts know nothing of its child's passes, so the child loses them."""
        cls._keeps_shortcuts = keeps_shortcuts  # if its passes compute what the parent expects
        changed = (k for k in cls.__mro__ if not vars(k).get("_keeps_shortcuts"))
        passes = [k for k in changed if _PASSES & vars(k).keys()]
        for name in _SHORTCUTS:
            owner = next(k for k in cls.__mro__ if name in vars(k))
            if cls.__mro__.index(passes[0]) < cls.__mro__.index(owner):
                setattr(cls, name, vars(Model)[name])

    def __setattr__(self, name: str, value: object) -> None:
        """So does an object that is given a pass of its own."""
        if name in _PASSES and hasattr(type(self), name):
            vars(self)["is_linear"] = False
            for shortcut in _SHORTCUTS[1:]:
                vars(self).setdefault(shortcut, partial(getattr(Model, shortcut), self))
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    @abstractmethod
    def forward(self, theta: Array, X: Array) -> tuple[Array, Tape]:
        """Return f, of shape (n,) for one output or else (n, K), and what `backward` will need."""

    @abstractmethod
    def backward(self, theta: Array, tape: Tape, slopes: Array) -> Array:
        """Return ∇_θ of Σ slopes · f, for fixed `slopes` shaped like f, from `forward`'s `tape`."""

    def init(self, rng: Seed) -> Array:
        """Draw a θ to start from: by default, small normal numbers."""
        return 0.1 * checks.generator(rng).standard_normal(self.n_params)

    def __call__(self, theta: ArrayLike, X: ArrayLike) -> Array:
        """The outputs at each row of X: a vector for one output, and otherwise a row for each.

        A stack of parameter vectors, such as ``q.sample(n, rng)``, adds a leading axis.
        """
        theta, X = checks.points("theta", theta, self.n_params), self.inputs(X)
        with np.errstate(all="ignore"):
            F = self.outputs(theta.reshape(-1, self.n_params), X)
        if not np.isfinite(F).all():
            raise checks.DomainError("the model's output overflows. Scale down theta or X.")
        return F.reshape(theta.shape[:-1] + F.shape[1:])

    def jacobian(self, theta: Array, X: Array) -> Array:
        """∂f/∂θ, of shape (n, K, n_params). Override it to spare a backward pass for each row."""
        rows = []
        for i in range(len(X)):
            f, tape = self.forward(theta, X[i : i + 1])
            rows.append([self.backward(theta, tape, e.reshape(f.shape)) for e in np.eye(f.size)])
        return np.array(rows)

    def inputs(self, X: ArrayLike) -> Array:
        """Check X, and return a copy in the form that `forward` reads."""
        X, _ = model_inputs(X, alone=True)
        if X.ndim == 0 or len(X) == 0:
            raise ValueError(f"X must have one row for each example, but has shape {X.shape}.")
        return X

    def outputs(self, thetas: Array, X: Array) -> Array:
        """f for each θ of a stack."""
        return np.array([self.forward(theta, X)[0] for theta in thetas])

    @property
    def matrix_shapes(self) -> Shapes:
        """The weight matrices in θ, for the optimisers that use them: by default, one column."""
        return [(self.n_params, 1)]

    def matrix_gradients(self, theta: Array, tape: Tape, slopes: Array) -> Sequence[Array | Outer]:
        """`backward` for each matrix, as its two factors where the model knows them."""
        return split(self.backward(theta, tape, slopes), self.matrix_shapes)

    def residual_curvature(self, theta: Array, X: Array, slopes: Array, ndim: int) -> Array:
        """Σ slopes · ∇²f, or its diagonal: what the Hessian adds to the Gauss–Newton matrix.

        It is the derivative of `backward`, here by central differences, to about ten digits.
        """

        def pulled_back(theta: Array) -> Array:
            return np.asarray(self.backward(theta, self.forward(theta, X)[1], slopes))

        h = 6e-6 * np.maximum(abs(theta), 1e-2)
        G = np.array([pulled_back(theta + e) - pulled_back(theta - e) for e in np.diag(h)])
        G = G / (2 * h[:, None])
        return (G + G.T) / 2 if ndim == 2 else np.diag(G)
