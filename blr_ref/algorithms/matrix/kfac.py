"""Noisy K-FAC (Zhang et al. 2018), in its eigenbasis (Bae, Zhang & Grosse 2018; lesson 52).

A layer with inputs a, whose outputs have the Gauss–Newton curvature Λ, has the curvature Σ aaᵀ ⊗ Λ.
K-FAC (Martens & Grosse 2015) takes the two averages apart:

    A ← β₂A + (1 − β₂) mean(aaᵀ),    B ← β₂B + (1 − β₂) Σ Λ,    S = A ⊗ B + δI,    m ← m − ρS⁻¹g

In the eigenvectors of A and B, S is diagonal with sᵢⱼ = αᵢβⱼ + δ, so the prior needs no damping.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.matrices import Outer, Shapes, join
from ..._base.types import Array, Indices
from ...families.kronecker import Basis, KroneckerGaussian
from ...problems.curvature import bend_roots
from ...problems.examples import Examples
from ...problems.loss import Loss
from ..optimisers.base import Estimate, Optimiser
from ..optimisers.estimates import Sample
from ..optimisers.run import Options, Start, named, run
from ..optimisers.starting import first_mean, memory
from ..result import Result
from . import factors as F

_MOST_PASSES = 16  # backward passes. With more outputs, one pass takes a random mix of them.


class KFACState(NamedTuple):
    t: int
    q: KroneckerGaussian
    momentum: Array
    factors: F.Factors
    first: Array  # the precision that it started with
    weight: float = 1.0  # of that start in the present precision
    limit: float = np.inf  # on ΔmᵀSΔm, which is twice the KL of a step


@dataclass(frozen=True)
class KFAC(Optimiser[KFACState]):
    shapes: Shapes
    beta1: float
    beta2: float
    every: int
    curvature = "squared_gradient"  # It reads no curvature from the loop.
    aims_at_posterior = per_sample = True

    def init(self, mean: Array, precision: Array) -> KFACState:
        q = KroneckerGaussian(mean, Basis.standard(self.shapes), precision)
        return KFACState(0, q, 0 * mean, F.zeros(self.shapes), precision)

    def update(  # type: ignore[override]
        self, state: KFACState, data: list[Sample], prior: Estimate, rho: float
    ) -> KFACState:
        t, q, u, factors, first, w, limit = state
        basis, s = q.basis, q.eigenvalues
        if t % self.every == 0:  # departure: on one sample, and perhaps not in every step
            kept, new = self.beta2**self.every, kronecker_factors(data[0], np.random.default_rng(t))
            factors = F.blend(factors, kept, new, 1 - kept)  # the rule, factor by factor
            w, limit = w * kept, longest_step(data[0])
            basis, values = F.eigen(factors)  # Both averages lack the share w, which the start has.
            s = join(values) / (1 - w) + basis.diagonal(w * first + (1 - w) * prior.curvature)
        g = np.mean([sample.gradient for sample in data], axis=0)
        u = self.beta1 * u + (1 - self.beta1) * g  # departure: momentum, and its bias correction
        g = u / (1 - self.beta1 ** (t + 1)) + prior.gradient
        z = basis.into(g) / s
        rho /= max(1.0, rho * float(z**2 @ s / limit) ** 0.5)  # departure: a bound on the step's KL
        m = q.mean - rho * basis.back(z)  # the rule
        return KFACState(t + 1, KroneckerGaussian(m, basis, s), u, factors, first, w, limit)

    def share_kept(self, t: Indices, rho: Array) -> Array | float:
        return self.beta2


def longest_step(sample: Sample) -> float:
    """A network's factors hold only near the mean, so ΔmᵀSΔm is kept to 0.001 for each example.

    A loss above 1 for each example raises the bound, or large targets would never be reached.
    """
    batch, m = sample.batch, sample.q.mean
    if isinstance(batch, Examples) and batch.model.is_linear:
        return np.inf
    return 1e-3 * max(sample.loss.data_term.count(m), float(batch.values(m[None])[0]))


def kronecker_factors(sample: Sample, rng: np.random.Generator) -> F.Factors:
    """A and B for each matrix. If the loss's bend is RRᵀ, B comes from backpropagating R."""
    batch, theta = sample.batch, sample.theta
    assert isinstance(batch, Examples)
    (f, tape), w = batch.forward(theta), batch.w.reshape(-1, 1)
    if batch.likelihood.has_bend:  # departure: Gauss–Newton for the Hessian
        roots = bend_roots(batch.likelihood, f, batch.y)
    else:  # departure: squared slopes for the bend
        roots = batch.likelihood.slope(f, batch.y).reshape(len(f), -1, 1)
    if roots.shape[2] > _MOST_PASSES:
        roots = roots @ rng.choice([-1.0, 1.0], (len(f), roots.shape[2], 1))
    # Random signs keep the examples apart where a layer gives only their summed gradient.
    columns = np.moveaxis(roots, 2, 0) * np.sqrt(w) * rng.choice([-1, 1], w.shape)
    passes = [batch.model.matrix_gradients(theta, tape, R.reshape(f.shape)) for R in columns]
    return tuple(_of_matrix(gradients, w) for gradients in zip(*passes, strict=True))


def _of_matrix(gradients: tuple[Array | Outer, ...], w: Array) -> tuple[Array, Array]:
    """departure: the average of a Kronecker product is taken as the product of the averages."""
    if not isinstance(first := gradients[0], Outer):
        whole = [np.asarray(G) for G in gradients]
        wide, tall = np.hstack(whole), np.vstack(whole)
        return wide @ wide.T / max(float(np.vdot(wide, wide)), 1e-300), tall.T @ tall
    a = np.column_stack([first.A, np.ones(len(first.A))]) if first.has_bias else first.A
    shares = w.repeat(len(a) // len(w), axis=0)  # An example has a row for each position.
    a = a * np.sqrt(shares / max(shares.sum(), 1e-300))
    return a.T @ a, np.sum([G.D.T @ G.D for G in gradients if isinstance(G, Outer)], axis=0)


@named(precision=None, n_samples=1)
def kfac(
    loss: Loss, start: Start, *, beta1: float = 0.9, beta2: float | None = None, every: int = 1,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Noisy K-FAC: a Gaussian whose precision is a Kronecker product in each layer, plus δ.

    It needs a `Risk`. With ``n_samples=0`` it is K-FAC itself, and q stands at a mode.
    On a network, a step is shortened if it would change the outputs by too much.

    Parameters
    ----------
    beta1, beta2 : float
        The shares of momentum and of the factors kept in each step. By default 1 − β₂ = 10/steps.
    every : int
        The steps between two renewals of the factors. A longer gap is quicker, but a minibatch
        that the factors have not seen, such as one with a rare token, can throw the mean far.

    Returns
    -------
    Result
        `q` is as for `evon`.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> kfac(ridge, [0, 0], steps=300, rho=0.2, n_samples=0).q.mean.round(2)
    array([ 2.17, -0.25])
    """
    first_mean(loss, start)  # This checks both.
    if not isinstance(loss.data_term, Examples):
        raise TypeError(
            "kfac needs each layer's inputs. Pass a Risk with no overrides, or use evon."
        )
    F.require_diagonal_prior(loss)
    shapes = F.shapes_of(loss, start, None)
    optimiser = KFAC(shapes, beta1, memory(beta2, options["steps"], start), every)
    return run(optimiser, loss, start, **options)
