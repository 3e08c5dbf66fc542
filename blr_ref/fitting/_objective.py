"""The evidence bound of a linear model with one output, and its natural gradient, without sampling.

    bound = −Σᵢ wᵢ E[ℓᵢ] − KL(q ‖ prior),    g = Σᵢ wᵢ E[ℓᵢ′] xᵢ,    G = Σᵢ wᵢ E[ℓᵢ″] xᵢxᵢᵀ

and the prior adds its own derivatives to g and G. Under q = N(m, Σ) the output of row x is
N(xᵀm + offset, xᵀΣx), so each expectation is the likelihood's integral in one dimension.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..families.named import FAMILIES
from ..families.precision import DensePrecision
from ..problems.likelihoods import Likelihood
from ..problems.linear import Linear
from ..problems.prior import Prior
from ._problem import Problem

_DENSE_UP_TO = 500  # parameters; beyond, a diagonal q never forms the Hessian
_BLOCK = 2**18  # numbers at a time, which then stay in the processor's cache


class Block(NamedTuple):
    """Some rows of the data, whose outputs are θ @ design + offset."""

    design: Array  # one column for each row
    offset: Array
    y: Array
    w: Array

    def marginals(self, q: GaussianFamily) -> tuple[Array, Array]:
        """The mean and the variance of each output."""
        mean = q.mean @ self.design + self.offset
        if not isinstance(q.factorised, DensePrecision):
            return mean, q.factorised.variances() @ self.design**2
        whitened = blas.dtrmm(1.0, q.factorised.spread.T, self.design.T, side=1)  # rows of L⁻¹x
        return mean, np.einsum("ij,ij->i", whitened, whitened)

    def curvature(self, bends: Array, ndim: int) -> Array:
        """Σ bᵢxᵢxᵢᵀ, or its diagonal."""
        if ndim == 1:
            return self.design**2 @ bends
        half = self.design * np.sqrt(abs(bends))  # A product AAᵀ takes half the work of another.
        if not bends.min() < 0:
            return half @ half.T
        downward = half[:, bends < 0]
        return half @ half.T - 2 * (downward @ downward.T)


class Point(NamedTuple):
    """A q, and what the loop needs to know of it."""

    q: GaussianFamily
    bound: float
    misfit: float  # Σ w E[ℓ]
    g: Array  # E[∇ℓ]
    G: Array  # E[∇²ℓ], or its diagonal
    newton: Array  # −E[∇²ℓ]⁻¹ g
    gap: float  # the length of a whole step, in standard deviations


@dataclass(frozen=True)
class Objective:
    blocks: list[Block]
    likelihood: Likelihood
    prior: Prior

    @classmethod
    def of(cls, problem: Problem) -> Objective:
        model, zero, blocks = problem.model, np.zeros(problem.model.n_params), []
        n = len(problem.X)
        length = max(2048, min(_BLOCK // zero.size, n // 4 + 1))
        whole = np.empty(n * zero.size)  # One allocation is quicker than many.
        for start in range(0, n, length):
            rows = slice(start, start + length)
            X = problem.X[rows]
            design = whole[start * zero.size : rows.stop * zero.size].reshape(zero.size, -1)
            offset = np.zeros(len(X))
            if type(model) is Linear:
                design[:-1], design[-1] = X.T, 1.0
            else:
                design[:] = model.jacobian(zero, X)[:, 0].T
                offset += model.forward(zero, X)[0].ravel()
            if problem.offset is not None:
                offset += problem.offset[rows]
            blocks.append(Block(design, offset, problem.y[rows], problem.weights[rows]))
        if problem.likelihood.is_conjugate and n > zero.size + 1:
            blocks = [_rotated(blocks)]
        return cls(blocks, problem.likelihood, problem.prior)

    def thinned(self, stride: int) -> Objective:
        """An estimate of this objective from every so many rows."""
        parts = [(b.design[:, ::stride].T, *(a[::stride] for a in b[1:])) for b in self.blocks]
        blocks = []
        for i in range(0, len(parts), stride):
            X, offset, y, w = map(np.concatenate, zip(*parts[i : i + stride], strict=True))
            blocks.append(Block(np.ascontiguousarray(X.T), offset, y, stride * w))
        return replace(self, blocks=blocks)

    @property
    def rows(self) -> int:
        return sum(len(block.w) for block in self.blocks)

    @cached_property
    def _prior(self) -> GaussianFamily:
        family = FAMILIES["full" if self.prior.is_full else "diagonal"]
        return family(self.prior.mean, precision=self.prior.precision)

    def at(self, q: GaussianFamily) -> Point:
        """Evaluate q."""
        ndim, size = q.curvature_ndim, q.mean.size
        order = 2 if size <= _DENSE_UP_TO else ndim
        misfit, bends = 0.0, []
        g, H = self.prior.at(q.mean, order)
        for block in self.blocks:
            value, slope, bend = self.likelihood.expected(*block.marginals(q), block.y)
            bends.append(block.w * bend)
            misfit += block.w @ value
            g = g + block.design @ (block.w * slope)
            H = H + block.curvature(bends[-1], order)
        bound = -misfit - q.kl(self._prior)
        if not (np.isfinite(bound) and np.isfinite(g).all()):
            raise DomainError("the evidence bound overflows.")
        G, newton = H if order == ndim else H.diagonal(), -self.divide(g, bends, H)
        gap = np.sqrt(abs(g @ newton) + (whitened(q, G - q.precision) ** 2).sum())
        return Point(q, float(bound), float(misfit), g, G, newton, float(gap))

    def curvature(self, bends: list[Array], ndim: int) -> Array:
        """G, or its diagonal, for these values of wℓ″."""
        shares = (b.curvature(bend, ndim) for b, bend in zip(self.blocks, bends, strict=True))
        return sum(shares, self.prior.curvature(self.prior.mean.size, ndim))

    def divide(self, g: Array, bends: list[Array], H: Array) -> Array:
        """H⁻¹g. Rows that curve downward are left out of H if they would turn the step uphill."""
        if H.ndim == 2:
            with suppress(DomainError):
                return DensePrecision(H).solve(g)
        bends = [np.maximum(bend, 0) for bend in bends]
        if H.ndim == 2 or g.size <= _DENSE_UP_TO:
            return DensePrecision(self.curvature(bends, 2)).solve(g)
        from scipy.sparse.linalg import LinearOperator, cg

        def hessian(x: Array) -> Array:
            pairs = zip(self.blocks, bends, strict=True)
            shares = (b.design @ (bend * (x @ b.design)) for b, bend in pairs)
            return sum(shares, self._prior.factorised.times(x))

        return cg(LinearOperator(g.shape * 2, hessian, dtype=float), g, rtol=1e-8, maxiter=1000)[0]


def _rotated(blocks: list[Block]) -> Block:
    """Sums of squares do not change under a rotation, which leaves only d + 1 rows."""
    R, total = np.empty((0, len(blocks[0].design) + 1)), sum(b.w.sum() for b in blocks)
    for design, offset, y, w in blocks:
        rows = np.vstack([design, y - offset]) * np.sqrt(w)
        R = np.asarray(np.linalg.qr(np.vstack([R, rows.T]), mode="r"))
    w = np.full(len(R), total / len(R))  # The same total keeps the likelihood's constants.
    R = np.ascontiguousarray(R.T / np.sqrt(w))
    return Block(R[:-1], np.zeros(len(w)), R[-1], w)


def whitened(q: GaussianFamily, change: Array) -> Array:
    """A change of q's precision, or a stack of them, scaled so that its norm is Fisher's."""
    if not isinstance(q.factorised, DensePrecision):
        return change / q.precision / np.sqrt(2)
    root = q.factorised.spread
    return root @ change @ root.T / np.sqrt(2)
