"""The averages of a linear model with one output, without sampling.

    E[ℓ] = Σᵢ wᵢ E[ℓᵢ],    g = Σᵢ wᵢ E[ℓᵢ′] xᵢ,    G = Σᵢ wᵢ E[ℓᵢ″] xᵢxᵢᵀ

Under q = N(m, Σ) the output of row x is N(xᵀm + offset, xᵀΣx), so each expectation is the
likelihood's integral in one dimension.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood
from ...problems.loss import Loss
from ...rule.estimators import Estimator, Moments
from .problem import DENSE_UP_TO, Problem, examples_of
from .pseudo_observations import compressed

_BLOCK = 2**18  # numbers at a time, which then stay in the processor's cache


class Block(NamedTuple):
    """Some rows of the data, whose outputs are θ @ design + offset."""

    design: Array  # one column for each row
    offset: Array
    y: Array
    w: Array

    def variances(self, q: GaussianFamily) -> Array:
        if q.curvature_ndim == 1:
            return q.factorised.variances() @ self.design**2
        whitened = blas.dtrmm(1.0, q.factorised.spread.T, self.design.T, side=1)  # rows of L⁻¹x
        return np.einsum("ij,ij->i", whitened, whitened)

    def curvature(self, bends: Array, ndim: int) -> Array:
        """Σ bᵢxᵢxᵢᵀ, or its diagonal."""
        if ndim == 1:
            return self.design**2 @ bends
        half = self.design * np.sqrt(abs(bends))  # A product AAᵀ takes half the work of another.
        if not bends.min() < 0:
            return half @ half.T
        downward = half[:, bends < 0]
        return half @ half.T - 2 * (downward @ downward.T)


@dataclass(eq=False)
class Marginals(Estimator):
    """It holds a risk's rows, laid out for speed, and reads only the likelihood off the loss."""

    blocks: list[Block]
    _last: tuple[GaussianFamily, Likelihood, float, Moments] | None = field(
        default=None, init=False
    )

    @classmethod
    def of(cls, problem: Problem) -> Marginals:
        n, size = len(problem.X), problem.model.n_params
        length = max(2048, min(_BLOCK // size, n // 4 + 1))
        pieces = [slice(start, start + length) for start in range(0, n, length)]
        if problem.likelihood.is_conjugate and n > 2 * size + 2:
            blocks = (_block(problem, rows) for rows in pieces)
            table, w = compressed((np.vstack([b.design, b.y - b.offset]).T, b.w) for b in blocks)
            return cls([Block(table[:, :-1].T.copy(), np.zeros(len(w)), table[:, -1], w)])
        whole = np.empty(n * size)  # One allocation is quicker than many.
        return cls([_block(problem, r, whole[r.start * size : r.stop * size]) for r in pieces])

    def value(self, q: GaussianFamily, loss: Loss) -> float:
        return self._evaluate(q, examples_of(loss).likelihood)[0]

    def moments(self, q: GaussianFamily, loss: Loss) -> Moments:
        return self._evaluate(q, examples_of(loss).likelihood)[1]

    def terms(self, block: Block, q: GaussianFamily, likelihood: Likelihood) -> Iterable[Array]:
        """E[ℓ], E[ℓ′] and E[ℓ″] for each row."""
        return likelihood.expected(
            q.mean @ block.design + block.offset, block.variances(q), block.y
        )

    def _evaluate(self, q: GaussianFamily, likelihood: Likelihood) -> tuple[float, Moments]:
        """One pass gives the value and the moments, so the last is kept for the second question."""
        if self._last is None or self._last[0] is not q or self._last[1] is not likelihood:
            ndim = 2 if q.mean.size <= DENSE_UP_TO else q.curvature_ndim
            value, g, G, bends = 0.0, np.zeros(q.mean.size), np.zeros(q.mean.shape * ndim), []
            for block in self.blocks:
                losses, slopes, bend = self.terms(block, q, likelihood)
                value, g = value + float(block.w @ losses), g + block.design @ (block.w * slopes)
                G = G + block.curvature(block.w * bend, ndim)
                bends += [block.w * np.maximum(bend, 0)] if ndim == 1 else []

            def times(x: Array) -> Array:
                pairs = zip(blocks, bends, strict=True)
                return sum((b.design @ (bend * (x @ b.design)) for b, bend in pairs), 0 * x)

            blocks = self.blocks
            self._last = q, likelihood, value, Moments(g, G, times if bends else None)
        return self._last[2:]

    @property
    def n_rows(self) -> int:
        return sum(len(block.w) for block in self.blocks)


class AtTheMean(Marginals):
    """The delta method on the same rows. Those that curve downward add no curvature."""

    def terms(self, block: Block, q: GaussianFamily, likelihood: Likelihood) -> Iterable[Array]:
        value, slope, bend = likelihood.terms(q.mean @ block.design + block.offset, block.y)
        return value, slope, np.maximum(bend, 0)


def thinned(blocks: Sequence[Block], stride: int) -> list[Block]:
    """Every so many rows, weighted to stand for all."""
    parts, few = [(b.design[:, ::stride].T, *(a[::stride] for a in b[1:])) for b in blocks], []
    for i in range(0, len(parts), stride):
        X, offset, y, w = map(np.concatenate, zip(*parts[i : i + stride], strict=True))
        few.append(Block(np.ascontiguousarray(X.T), offset, y, stride * w))
    return few


def _block(problem: Problem, rows: slice, room: Array | None = None) -> Block:
    model, X, zero = problem.model, problem.X[rows], np.zeros(problem.model.n_params)
    design = np.empty((zero.size, len(X))) if room is None else room.reshape(zero.size, -1)
    offset = np.zeros(len(X)) if problem.offset is None else problem.offset[rows]
    if model.has_coefficients:
        design[:-1], design[-1] = X.T, 1.0
    else:
        design[:] = model.jacobian(zero, X)[:, 0].T
        offset = offset + model.forward(zero, X)[0].ravel()
    return Block(design, offset, problem.y[rows], problem.weights[rows])
