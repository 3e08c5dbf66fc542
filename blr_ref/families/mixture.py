"""A mixture of Gaussians, q(θ) = Σₖ πₖ N(θ | mₖ, Sₖ⁻¹).

It is no exponential family, so it has no λ, μ or A. The joint q(θ, k) is one, and
`algorithms.mixture_step` takes its geometry from there (Lin, Khan & Schmidt 2019).
"""

from collections.abc import Iterable
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._base import checks, display
from .._base.immutable import Immutable
from .._base.types import Array, Seed
from .diagonal import DiagonalGaussian
from .full import Gaussian

_Component = Gaussian | DiagonalGaussian


class Mixture(Immutable):
    """An immutable weighted sum of Gaussians.

    Parameters
    ----------
    components : sequence of Gaussian or DiagonalGaussian
    weights : vector, optional
        π: positive, with sum 1. Equal by default.

    Examples
    --------
    >>> q = Mixture([Gaussian([m], precision=1.0) for m in (-2.0, 2.0)], [0.25, 0.75])
    >>> q.mean, q.covariance, q.responsibilities([0.0])
    (array([1.]), array([[4.]]), array([0.25, 0.75]))
    """

    def __init__(self, components: Iterable[_Component], weights: ArrayLike | None = None) -> None:
        checks.instance("components", components, Iterable, "a list of Gaussians")
        self._components = tuple(components)
        if not (count := len(self._components)):
            raise ValueError("components is empty. Give at least one Gaussian.")
        for k, each in enumerate(self._components):
            checks.instance(f"components[{k}]", each, _Component, "a Gaussian or DiagonalGaussian")
        if len(sizes := {each.mean.size for each in self._components}) > 1:
            raise ValueError(f"components must share one dimension, but have {sorted(sizes)}.")
        pi = np.full(count, 1 / count)
        if weights is not None:
            pi = checks.vector("weights", weights, count)
        if pi.min() <= 0:
            raise checks.DomainError(
                f"weights must be positive, but entry {pi.argmin()} is {pi.min():g}. "
                "Leave an empty component out."
            )
        self._log_weights = scipy.special.log_softmax(np.log(checks.probabilities("weights", pi)))

    @classmethod
    def of(cls, components: Iterable[_Component], logits: Array) -> Self:
        """Keep the weights as logarithms, so that one which underflows can still come back."""
        q = cls.__new__(cls)
        q._components, q._log_weights = tuple(components), scipy.special.log_softmax(logits)
        return q

    def __repr__(self) -> str:
        return f"Mixture({list(self.components)!r}, {self.weights!r})"

    def _repr_html_(self) -> str:
        return display.family(self)

    @property
    def components(self) -> tuple[_Component, ...]:
        """The Gaussians qₖ."""
        return self._components

    @property
    def weights(self) -> Array:
        """π."""
        return np.exp(self._log_weights)

    @property
    def mean(self) -> Array:
        """Σ πₖmₖ, which may lie far from every mode."""
        return self.weights @ np.array([each.mean for each in self.components])

    @property
    def covariance(self) -> Array:
        """The spread within the components plus that between them."""
        offsets = np.array([each.mean for each in self.components]) - self.mean
        within = np.tensordot(self.weights, [each.covariance for each in self.components], 1)
        return within + (self.weights * offsets.T) @ offsets

    def log_pdf(self, theta: ArrayLike) -> Array:
        """log q(θ), for one point or for each row of a stack."""
        return np.logaddexp.reduce(self._log_joint(theta), axis=-1)

    def responsibilities(self, theta: ArrayLike) -> Array:
        """rₖ(θ) = q(k | θ), along the last axis."""
        return scipy.special.softmax(self._log_joint(theta), axis=-1)

    def sample(self, n: int, rng: Seed) -> Array:
        """Draw n points, one a row."""
        n, generator = checks.count("n", n, 0), checks.generator(rng)
        labels = generator.choice(len(self.components), n, p=self.weights)
        points = np.empty((n, self.mean.size))
        for k, each in enumerate(self.components):
            points[labels == k] = each.sample(int(np.sum(labels == k)), generator)
        return points

    def _log_joint(self, theta: ArrayLike) -> Array:
        log_pdfs = [each.log_pdf(theta) for each in self.components]
        return np.stack(log_pdfs, axis=-1) + self._log_weights

    def average_log_pdf(self, thetas: Array, w: Array, ndim: int) -> tuple[float, Array, Array]:
        """Σ w log q, Σ w ∇log q and Σ w ∇²log q; of the last only the diagonal if ndim is 1.

        With uₖ = ∇log qₖ:  ∇log q = Σ rₖuₖ = ū,  ∇²log q = Σ rₖ((uₖ − ū)(uₖ − ū)ᵀ − Sₖ).
        """
        log_joint, d = self._log_joint(thetas), thetas.shape[1]
        r = scipy.special.softmax(log_joint, axis=-1).T
        u = np.array([each.factorised.times(each.mean - thetas) for each in self.components])
        slope, hessian = np.einsum("kn,knd->nd", r, u), np.zeros((d,) * ndim)
        for each, share, spread in zip(self.components, r * w, u - slope, strict=True):
            S = each.precision if each.precision.ndim == ndim else np.diag(each.precision)
            outer = share @ spread**2 if ndim == 1 else (share * spread.T) @ spread
            hessian += outer - share.sum() * S
        return float(w @ np.logaddexp.reduce(log_joint, axis=-1)), w @ slope, hessian
