"""What an optimiser is: a first state, and a map from each state to the next.

For a Gaussian q = N(m, S⁻¹), with g = E[∇ℓ] and G = E[∇²ℓ], the rule reads (the report, §2.2)

    S ← (1 − ρ)S + ρG,    m ← m − ρ S⁻¹g

Each optimiser in this folder is those two lines, with its departures from them marked. The loop
estimates the data's share of g and G. The prior's share is exact.
"""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ..._base.types import Array, Indices
from ...families.gaussian import GaussianFamily


class State(Protocol):
    @property
    def mean(self) -> Array: ...

    @property
    def precision(self) -> Array: ...


class Estimate(Protocol):
    @property
    def gradient(self) -> Array: ...

    @property
    def curvature(self) -> Array: ...


class PlainState(NamedTuple):
    """The least that a state can hold."""

    mean: Array
    precision: Array


_State = TypeVar("_State")


class Optimiser(ABC, Generic[_State]):
    """An update of a Gaussian's mean and precision. Subclass it, and pass it to `algorithms.run`.

    A state is any object with a `mean` and a `precision`, such as a named tuple. For a
    structured distribution it has a `q` in their place, with a `mean` and ``sample(n, rng)``.

    Attributes
    ----------
    aims_at_posterior : set it if q's spread is meant as uncertainty; see `Result.is_posterior`
    averages_by_rho : set it if the old precision has the weight 1 − ρ, so that ρ > 1 is refused

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from blr_ref import Loss, algorithms
    >>> class SignDescent(Optimiser):
    ...     def init(self, mean, precision):
    ...         return SimpleNamespace(mean=mean, precision=precision)
    ...     def update(self, state, data, prior, rho):
    ...         g = data.gradient + prior.gradient
    ...         return self.init(state.mean - rho * g / abs(g), state.precision)
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> algorithms.run(SignDescent(), bowl, [0.0], steps=4, rho=0.5).q.mean
    array([2.])
    """

    curvature: str | None = None
    """What `data.curvature` estimates: a name as in `natural_gradient`, or "squared_gradient".

    By default it comes from Stein's identity if the run draws samples, and is otherwise the
    Gauss–Newton matrix at the mean, or the Hessian of a loss that has none.
    """

    per_example = False
    """Set it if `update` reads `data.rows` and `data.per_example_gradients`, as SAG does."""

    per_sample = False
    """Set it to get a list as `data`, with each sample's derivatives and `theta`, as SLANG does."""

    family: type[GaussianFamily] | None = None  # of q; by default, as the precision's shape says
    aims_at_posterior = False  # If so, a sampled run checks its last precision against the loss.
    averages_by_rho = False  # If so, the old precision has weight 1 − ρ, and ρ > 1 is refused.
    mirrored = False  # If so, each draw is used twice on one minibatch: at m + σε and at m − σε.

    @abstractmethod
    def init(self, mean: Array, precision: Array) -> _State:
        """The first state, from the starting `mean` and `precision`."""

    @abstractmethod
    def update(self, state: _State, data: Estimate, prior: Estimate, rho: float) -> _State:
        """The next `state`, at step size `rho`.

        `data` and `prior` each have a `gradient` and a `curvature`.

        The data's are estimates for the whole sum over examples. A curvature is shaped like the
        precision: a diagonal, or a matrix. ``data.gradient_at(theta)`` is the same minibatch's
        gradient at any other point.
        """

    def share_kept(self, t: Indices, rho: Array) -> Array | float:
        """The old precision's weight in the new one at the steps t, if it is a posterior's."""
        if not (self.aims_at_posterior or self.averages_by_rho):
            return 0.0
        return 1 - rho if (beta2 := getattr(self, "beta2", None)) is None else beta2


def has_own_q(state: object) -> bool:
    return not hasattr(state, "precision") and hasattr(state, "q")


def distribution(state: Any) -> Any:
    """The state's own q, or else a copy of its mean and precision, which no update can change."""
    if has_own_q(state):
        return state.q
    return PlainState(state.mean.copy(), np.array(state.precision))


def diagonal_precision(q: Any) -> Array:
    """The diagonal of q's precision, in some basis, as far as q tells it."""
    names = (name for name in ("precision", "diagonal", "eigenvalues") if hasattr(q, name))
    s = np.asarray(getattr(q, next(names, ""), 1.0))
    return s.diagonal() if s.ndim == 2 else s


def precision_ndim(q: object) -> int:
    """2 if the precision is a matrix. Any other q is told only the diagonal of a curvature."""
    return max(np.ndim(getattr(q, "precision", 0)), 1)
