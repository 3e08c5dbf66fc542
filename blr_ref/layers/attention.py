"""Layers for sequences of shape (positions, width) (Vaswani et al. 2017; lesson 55)."""

from dataclasses import dataclass

import numpy as np

from .._base import checks
from .._base.matrices import Outer
from .._base.types import Array
from ..problems.model import Tape
from .base import Backward, Layer, Shape, Weights, require_axes
from .dense import affine, affine_backward


@dataclass
class Embedding(Layer):
    """From tokens to vectors: a learned one for the token, plus a learned one for its position.

    Parameters
    ----------
    n_tokens : int
        The tokens are the whole numbers below this. They are the first rows of the weights.
    width : int
        The length of a vector.

    Examples
    --------
    >>> Embedding(26, 8).build((5,))
    (5, 8)
    """

    n_tokens: int
    width: int

    def build(self, shape: Shape) -> Shape:
        require_axes(shape, "positions", "Put it first, with a row of tokens as each example.")
        rows = checks.count("n_tokens", self.n_tokens) + shape[0]
        self.shapes = [(rows, checks.count("width", self.width))]
        return shape[0], self.width

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        tokens = x.clip(0, self.n_tokens - 1).astype(np.intp)
        if (tokens != x).any():
            raise ValueError(
                f"X must hold the tokens 0 to {self.n_tokens - 1} for {self!r}, but holds "
                f"{x[tokens != x][0]:g}. Number them from 0, and give `fit` standardize=False."
            )
        return weights[0][tokens] + weights[0][self.n_tokens :], tokens

    def backward(self, weights: Weights, tokens: Tape, dy: Array) -> Backward:
        each, chosen = np.arange(tokens.size), np.zeros((tokens.size, len(weights[0])))
        chosen[each, tokens.ravel()] = chosen[each, self.n_tokens + each % tokens.shape[1]] = 1
        return 0.0 * tokens, [Outer(chosen, dy.reshape(-1, self.width), has_bias=False)]


class LayerNorm(Layer):
    """Standardise along the last axis. It needs no gain or bias, as the next weights have them.

    Examples
    --------
    >>> LayerNorm().forward([], np.array([[1.0, 5.0]]))[0].round(3)
    array([[-1.,  1.]])
    """

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        centred = x - _mean(x)
        std = np.sqrt(_mean(centred * centred) + 1e-5)
        return (y := centred / std), (y, std)

    def backward(self, weights: Weights, tape: Tape, dy: Array) -> Backward:
        y, std = tape  # Neither a shift nor a stretch of x changes y, so dx has no part along them.
        return (dy - _mean(dy) - y * _mean(dy * y)) / std, []


@dataclass
class Attention(Layer):
    """Self-attention: each position takes an average of values, weighted by softmax(QKᵀ/√d).

    Parameters
    ----------
    heads : int
        How many such averages, each on its own d = width/heads of the columns.
    causal : bool
        Whether a position sees only itself and those before it, as it must to predict the next.

    Examples
    --------
    >>> Attention(4).build((16, 32))
    (16, 32)
    """

    heads: int
    causal: bool = True
    has_bias = True

    def build(self, shape: Shape) -> Shape:
        require_axes(shape, "positions, width", "Put an Embedding before it.")
        if (width := shape[1]) % checks.count("heads", self.heads):
            raise ValueError("its heads must divide the width. Change one of them.")
        self.shapes = [(width + 1, 3 * width), (width + 1, width)]
        self._scale = np.sqrt(self.heads / width)
        self._mask = np.triu(np.full((shape[0],) * 2, -np.inf if self.causal else 0.0), 1)
        return shape

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        Q, K, V = np.split(self._by_head(affine(weights[0], x), 3 * self.heads), 3, axis=1)
        scores = self._scale * Q @ K.mT + self._mask
        P = np.exp(scores - scores.max(axis=-1, keepdims=True))
        P /= _sum(P)
        mixed = (P @ V).swapaxes(1, 2).reshape(x.shape)
        return affine(weights[1], mixed), (x, Q, K, V, P, mixed)

    def backward(self, weights: Weights, tape: Tape, dy: Array) -> Backward:
        x, Q, K, V, P, mixed = tape
        dmixed, dW_out = affine_backward(weights[1], mixed, dy)
        dP = (dmixed := self._by_head(dmixed, self.heads)) @ V.mT
        dscores = P * (dP - _sum(P * dP))  # through the softmax
        dQ, dK, dV = self._scale * (dscores @ K), self._scale * (dscores.mT @ Q), P.mT @ dmixed
        dQKV = np.concatenate([each.swapaxes(1, 2) for each in (dQ, dK, dV)], axis=2)
        dx, dW_in = affine_backward(weights[0], x, dQKV.reshape(*x.shape[:2], -1))
        return dx, [dW_in, dW_out]

    @staticmethod
    def _by_head(x: Array, heads: int) -> Array:
        """From (examples, positions, width) to (examples, heads, positions, d)."""
        return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def _sum(x: Array) -> Array:
    """Along the last axis. For a short one, a product is several times as quick as `sum`."""
    return (x.reshape(-1, x.shape[-1]) @ np.ones(x.shape[-1])).reshape(*x.shape[:-1], 1)


def _mean(x: Array) -> Array:
    return _sum(x) / x.shape[-1]
