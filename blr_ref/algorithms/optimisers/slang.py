"""SLANG (Mishkin et al. 2018): the rule for a full Gaussian, cut back to low rank plus diagonal.

With S = UUᵀ + diag(s), and the data's curvature given by a factor as G = FFᵀ,

    W = (1 − ρ)UUᵀ + ρFFᵀ,    U ← the top r eigenpairs of W,
    s ← (1 − ρ)s + ρδ + diag(W − UUᵀ),    m ← m − ρS⁻¹(g + δm)

W is never formed. If F has k columns, a step takes O(d(r + k)²) time and O(d(r + k)) memory.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base import checks
from ..._base.types import Array
from ...families.low_rank import LowRankGaussian
from ...problems.curvature import bend_roots
from ...problems.examples import Examples
from ...problems.loss import Loss, finite
from ..result import Result
from .base import Estimate, Optimiser
from .estimates import Sample
from .run import Options, Start, named, run
from .starting import count_examples, first_mean


class SLANGState(NamedTuple):
    q: LowRankGaussian


@dataclass(frozen=True)
class SLANG(Optimiser[SLANGState]):
    rank: int
    n_examples: int
    curvature: str = "empirical_fisher"
    per_sample = averages_by_rho = True

    def init(self, mean: Array, precision: Array) -> SLANGState:
        return SLANGState(LowRankGaussian(mean, np.zeros((mean.size, self.rank)), precision))

    def update(
        self, state: SLANGState, data: list[Sample], prior: Estimate, rho: float  # type: ignore[override]
    ) -> SLANGState:  # fmt: skip
        g = finite("gradient", np.mean([sample.gradient for sample in data], axis=0))
        F = np.hstack([self.factor(sample) for sample in data]) / np.sqrt(len(data))
        finite("curvature", (F**2).sum(axis=1))
        return SLANGState(self.step(state.q, g, F, prior, rho))

    def step(
        self, q: LowRankGaussian, g: Array, F: Array, prior: Estimate, rho: float
    ) -> LowRankGaussian:
        """One step, from the data's gradient g and the factor F of their curvature."""
        m, U, s, r = q.mean, q.factor, q.diagonal, self.rank
        stack = np.hstack([np.sqrt(1 - rho) * U, np.sqrt(rho) * F])  # the rule: W = stack @ stack.T
        directions, lengths, _ = np.linalg.svd(stack, full_matrices=False)
        U, rest = np.hsplit(directions * lengths, [r])  # departure: keep r directions,
        s = (1 - rho) * s + rho * prior.curvature + (rest**2).sum(axis=1)  # and the rest's diagonal
        m = m - rho * LowRankGaussian(m, U, s).solve(g + prior.gradient)  # the rule, with the new S
        return LowRankGaussian(m, U, s)

    def factor(self, sample: Sample) -> Array:
        """F, such that FFᵀ is the minibatch's curvature."""
        batch, gain = sample.batch, self.n_examples / len(sample.rows)
        if self.curvature == "gauss_newton" and isinstance(batch, Examples):
            return _gauss_newton_factor(batch, sample.theta)
        w = batch.w if isinstance(batch, Examples) else gain  # Each row holds w, and F needs √w.
        return sample.per_example_gradients.T / np.sqrt(np.where(w, w, 1)).ravel()


@named(precision=None, n_samples=1)
def slang(
    loss: Loss, start: Start, *, rank: int, curvature: str = "empirical_fisher",
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Learn a Gaussian with `rank` directions of correlation, at a cost linear in the parameters.

    Parameters
    ----------
    rank : int
        From 0, which is `vogn`, to the number of parameters, which is the rule for a `Gaussian`.
    curvature : "empirical_fisher", or for a `Risk` "gauss_newton"
        Both are sums of squares, with a term for each example of the minibatch and each sample.

    The other arguments are those of every optimiser; see `blr_ref.algorithms`. `rho` is at most 1,
    and the precision starts at N + δ unless given.

    Returns
    -------
    Result
        `q` has `mean`, `std` and ``sample(n, rng)``. Its precision is UUᵀ + diag(s), where U is
        `q.factor` and s is `q.diagonal`, and ``q.solve(v)`` is the covariance times v.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> q = slang(ridge, [0, 0], steps=50, rho=0.5, rank=2, curvature="gauss_newton", rng=0).q
    >>> (q.factor @ q.factor.T + np.diag(q.diagonal)).round(6)
    array([[15.,  6.],
           [ 6.,  4.]])
    """
    checks.choice("curvature", curvature, ("empirical_fisher", "gauss_newton"))
    if rank > (d := first_mean(loss, start).size):
        raise ValueError(f"rank must be at most the {d} parameters, not {rank}.")
    precision = options["precision"]
    if loss.prior.is_full or (
        precision is not None and checks.array("precision", precision).ndim > 1
    ):
        raise ValueError(
            "slang holds no d × d matrix, so precision and the loss's prior must be diagonal. "
            "For a full matrix, run learn on a Gaussian."
        )
    if curvature == "gauss_newton" and not isinstance(loss.data_term, Examples):
        raise ValueError(
            "curvature='gauss_newton' needs a model's Jacobians, as slang holds no d × d "
            "matrix. Pass a Risk with no overrides, or use curvature='empirical_fisher'."
        )
    return run(SLANG(rank, count_examples(loss, start), curvature), loss, start, **options)


def _gauss_newton_factor(batch: Examples, theta: Array) -> Array:
    """Jᵀ√(wB) for each example, side by side, where B = ∂²ℓ/∂f²."""
    f, J = batch.model.forward(theta, batch.X)[0], batch.model.jacobian(theta, batch.X)
    roots = bend_roots(batch.likelihood, f, batch.y) * np.sqrt(batch.w).reshape(-1, 1, 1)
    return (roots.swapaxes(1, 2) @ J).reshape(-1, theta.size).T
