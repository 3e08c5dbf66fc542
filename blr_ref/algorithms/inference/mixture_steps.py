"""The two steps of the rule that EM, VMP and SVI share, for a mixture of K Gaussians.

    local:   q(zᵢ), categorical, takes ρ = 1 on the loss −E[log p(xᵢ, zᵢ | θ)]
    global:  q(θ) = q(π) Πₖ q(mₖ, Λₖ) steps with ∇_μ E[ℓ] = −(λ₀ + Σᵢ rᵢₖ t(xᵢ))

Each component is handled with the origin at its own location. The rule is the same for any
origin, and at this one λ holds W⁻¹ without the term κmmᵀ, which would swamp it.
"""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array, Indices
from ...families.categorical import Categorical
from ...families.dirichlet import Dirichlet
from ...families.full import flatten_quadratic
from ...families.gaussian import LOG_2PI
from ...families.normal_wishart import NormalWishart, triangle
from ...families.product import Product
from ...rule.factors import against_last
from ...rule.steps import step

_UNDERFLOW = 750.0  # exp(−750) is exactly 0 in floating point
_RESOLUTION = 1e-13  # a sum this small beside its terms is mostly rounding error
_REMEDY = "Use fewer components or another start, or vmp, whose prior prevents this."


def moved(q: NormalWishart, shift: Array) -> NormalWishart:
    """A Normal-Wishart with `shift` added to its location."""
    return NormalWishart(q.location + shift, kappa=q.kappa, scale=q.scale, dof=q.dof)


def point(q: Product, *, mode: bool) -> tuple[Array, Array, Array]:
    """The weights, means and precisions at the mode of q, or at its mean."""
    dirichlet, *components = q.factors
    counts = dirichlet.concentration - (1 if mode else 0)
    precisions = [(c.dof - (c.location.size if mode else 0)) * c.scale for c in components]
    return counts / counts.sum(), np.array([c.location for c in components]), np.array(precisions)


def log_joint(q: Product, X: Array, *, mode: bool) -> Array:
    """log p(xᵢ, zᵢ = k | θ) in row i and column k: at the mode of q, or averaged over q."""
    (dirichlet, *components), d = q.factors, X.shape[1]
    weights, means, precisions = point(q, mode=mode)
    if mode:
        constant = np.log(weights) + np.linalg.slogdet(precisions)[1] / 2
    else:
        # E[log π] and E[log det Λ] are entries of μ; d/κ is the price of not knowing the mean.
        constant = dirichlet.expectation_params + np.array(
            [(c.expectation_params[-1] - d / c.kappa) / 2 for c in components]
        )
    roots = np.linalg.cholesky(precisions)
    with np.errstate(over="ignore"):
        squares = [(((X - m) @ L) ** 2).sum(axis=1) for m, L in zip(means, roots, strict=True)]
    if not np.isfinite(squares).all():
        raise DomainError("a row of X is so far from a component that its distance overflows.")
    return constant - (np.transpose(squares) + d * LOG_2PI) / 2


def local_step(q: Product, X: Array, *, mode: bool) -> Array:
    """The responsibilities rᵢₖ = q(zᵢ = k), by one step with ρ = 1."""
    loss = -log_joint(q, X, mode=mode)
    # The cap changes no probability, but keeps a distant last class from swamping the others.
    loss = np.minimum(loss - loss.min(axis=1, keepdims=True), _UNDERFLOW)
    return step(Categorical(logits=np.zeros_like(loss)), against_last(loss), 1.0).probs


def statistics(X: Array, r: Array) -> Array:
    """Σᵢ rᵢ t(xᵢ), where t(x) = (x, −1/2, −xxᵀ/2, 1/2) multiplies T in log N(x | m, Λ⁻¹)."""
    count = r.sum()
    return np.concatenate([r @ X, [-count / 2], flatten_quadratic(-(X.T * r) @ X / 2), [count / 2]])


@dataclass(frozen=True, eq=False)
class Model:
    """The data and the priors. No `prior` is a flat one, λ₀ = 0, as is a concentration α of 1."""

    X: Array
    alpha: float
    prior: NormalWishart | None
    mode: bool  # whether the labels' step sees only the mode of q(θ), as in EM

    def global_step(self, q: Product, X: Array, r: Array, rho: float) -> Product:
        """One step of q(θ), on a batch X with responsibilities r."""
        (dirichlet, *components), prior = q.factors, self.prior
        r = r * (len(self.X) / len(X))
        if self.mode:
            _check_weights(r.sum(axis=0) + (0 if prior is None else self.alpha - 1))
        factors = [step(dirichlet, -(self.alpha - 1 + r.sum(axis=0)), rho)]
        for k, component in enumerate(components):
            origin = component.location
            if prior is None:
                _check_spread(k, component, X, r[:, k])
            lam0 = 0.0 if prior is None else moved(prior, -origin).natural_params
            gradient = -(lam0 + statistics(X - origin, r[:, k]))
            factors.append(moved(step(moved(component, -origin), gradient, rho), origin))
        return Product(*factors)

    def sweep(self, q: Product, rows: Indices | slice = slice(None), rho: float = 1.0) -> Product:
        """The local step on some rows, and then the global one."""
        X = self.X[rows]
        return self.global_step(q, X, local_step(q, X, mode=self.mode), rho)

    def objective(self, q: Product) -> float:
        (dirichlet, *components), prior = q.factors, self.prior
        total = np.logaddexp.reduce(log_joint(q, self.X, mode=self.mode), axis=1).sum()
        weights_prior = Dirichlet(np.full(len(components), self.alpha))
        if prior is not None and not self.mode:
            total -= dirichlet.kl(weights_prior)
            for c in components:
                total -= moved(c, -c.location).kl(moved(prior, -c.location))
            return float(total)
        weights, means, precisions = point(q, mode=True)
        if prior is not None or self.alpha != 1:
            total += weights_prior.log_pdf(weights)
        if prior is not None:
            points = np.hstack([means - prior.location, triangle(precisions)])
            total += moved(prior, -prior.location).log_pdf(points).sum()
        return float(total)


def _check_weights(counts: Array) -> None:
    """Refuse a mode that lies on the edge of the simplex."""
    if counts.min() <= _RESOLUTION * counts.sum():
        raise DomainError(
            f"component {counts.argmin()} is empty (its count is {counts.min():.3g}), so EM "
            f"cannot estimate it. {_REMEDY}"
        )


def _check_spread(k: int, old: NormalWishart, X: Array, r: Array) -> None:
    """Refuse a scatter matrix that is singular, or that the step's rounding would make so."""
    centred = X - r @ X / r.sum()
    terms = r @ (X - old.location) ** 2 + np.diag(np.linalg.inv(old.scale))
    size = np.sqrt(terms + _RESOLUTION * (r @ X**2))
    if np.linalg.eigvalsh((centred.T * r) @ centred / np.outer(size, size))[0] <= _RESOLUTION:
        raise DomainError(
            f"component {k} has collapsed: its {r.sum():.3g} points have no spread in some "
            f"direction, so the likelihood has no maximum. {_REMEDY}"
        )
