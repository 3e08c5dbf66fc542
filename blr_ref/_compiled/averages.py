"""The twins of the averages over samples, on the side of Python.

Importing this is free of Numba. Python sees Ctrl-C only between calls of a kernel, so a long job is
cut into pieces, which also bounds its memory.
"""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from importlib import import_module
from operator import is_
from threading import get_ident
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg.blas import dsyrk

from .._base.noise import Stream
from .._base.types import Array, Derivatives, Function, Indices
from ..problems.curvature import blocks
from ..problems.examples import Examples
from ..problems.mlp import MLP
from ..problems.stacks import ignore_overflow
from . import cache

NARROW = 64  # parameters of a linear model, up to which a wide tile fits the processor's cache
_PIECE = 2**27  # multiplications in one call of a kernel
_KEPT = 2**21  # numbers in a second copy of a linear model's data

_dot = ignore_overflow(np.dot)
_kept: WeakKeyDictionary[Examples, tuple[tuple[object, ...], list[Array]]] = WeakKeyDictionary()


def average(
    examples: Examples, thetas: Array, weights: Array, kind: str, ndim: int
) -> Derivatives | None:
    if (sizes := examples.model.sizes)[1:] == (1,):  # type: ignore[attr-defined]
        return _linear_average(examples, thetas, weights, kind, ndim)
    if ndim == 2 and (len(sizes) == 2 or kind == "hessian"):
        return None
    each, G = _network_sums(examples, thetas, weights, kind, ndim)
    if ndim == 2 and np.isnan(G.diagonal()).any():
        return None  # The twin takes square roots, which a negative weight or bend lacks.
    return Derivatives(_dot(weights, each), G)


@ignore_overflow
def gradients(examples: Examples, thetas: Array) -> Array:
    if examples.model.sizes[1:] != (1,):  # type: ignore[attr-defined]
        return _network_sums(examples, thetas, np.ones(len(thetas)), "", 0)[0]
    each, thetas = np.zeros(thetas.shape), _plain(thetas)
    to_slopes = _kernel("linear_slopes", type(examples.likelihood))
    for rows in blocks(len(examples.X), 8 * len(thetas)):
        F = examples.model.outputs(thetas, examples.X[rows])
        to_slopes(_plain(examples.y[rows]), _plain(examples.w[rows]), F)
        each[:, :-1] += F @ examples.X[rows]
        each[:, -1] += F.sum(axis=1)
    return each


def outputs(model: MLP, thetas: Array, X: Array) -> Array:
    from .network import A

    sizes, fill, thetas = model.sizes, _kernel("network_outputs", type(model.sigma)), _plain(thetas)
    layers, work = _room(sizes, width := _width(sizes, len(X)), get_ident())
    F = np.empty((len(thetas), len(X), sizes[-1]))
    for first in range(0, len(X), width):
        n = min(width, len(X) - first)
        work[A, : sizes[0], :n] = X[first : first + n].T
        for some in _pieces(len(thetas), _PIECE // (width * model.n_params)):
            fill(layers, thetas[some], work, first, n, F[some])
    return F[..., 0] if sizes[-1] == 1 else F


def heat_map(stream: Stream, means: Array, stds: Array, samples: int) -> Array:
    total, add = np.zeros((len(stds), len(means))), _kernel("bumpy_sums")
    for row, std in zip(total, stds, strict=True):
        for some in _pieces(samples, _PIECE // (20 * len(means))):
            n = some.stop - some.start
            add(np.uint64(stream.position), _plain(means), float(std), n, row)
            stream.position = (stream.position + n * (len(means) + len(means) % 2)) % 2**64
    return total / samples


def _linear_average(
    examples: Examples, thetas: Array, weights: Array, kind: str, ndim: int
) -> Derivatives:
    thetas, weights = np.ascontiguousarray(thetas, float), np.ascontiguousarray(weights, float)
    (n, d), fisher = thetas.shape, kind == "empirical_fisher"
    add = _kernel("linear_average", type(examples.likelihood), fisher, ndim, d <= NARROW)
    g, G, most = np.zeros(d), np.zeros((d,) * ndim), _PIECE // ((d + 20) * (n + d * (ndim == 2)))
    for some in tiles(examples, max(min(most, _KEPT // d), 32)):
        add(some, thetas, weights, g, G)
    return Derivatives(g, np.where(np.tri(d, dtype=bool), G, G.T) if ndim == 2 else G)


def tiles(examples: Examples, most: int) -> Iterable[Array]:
    """Runs of at most so many examples, as the kernel reads them. A single run is kept."""
    if len(examples.X) > most:
        return (_tiled(examples, rows) for rows in _pieces(len(examples.X), most))
    data = examples.X, examples.y, examples.w, examples.likelihood
    owner = getattr(examples, "original", None) or examples
    if (kept := _kept.get(owner)) is None or not all(map(is_, kept[0], data)):
        kept = _kept[owner] = data, [_tiled(examples, slice(None))]
    return kept[1]


def _tiled(examples: Examples, rows: slice) -> Array:
    from .arrays import aligned

    X, y, w = (_plain(part[rows]) for part in (examples.X, examples.y, examples.w))
    width = _width(X.shape[1:], len(X))
    tiles = aligned(-(-len(X) // width), X.shape[1] + 3, width)
    _kernel("linear_tiles", type(examples.likelihood))(X, y, w, tiles)
    return tiles


def _network_sums(
    examples: Examples, thetas: Array, weights: Array, kind: str, ndim: int
) -> tuple[Array, Array]:
    """Each θ's gradient, and the weighted sum of the curvatures."""
    model, (n, K), d = examples.model, (len(examples.X), examples.n_outputs), thetas.shape[1]
    assert isinstance(model, MLP)
    kind, width = kind if ndim else "gauss_newton", _width(model.sizes, n)
    add = _kernel("network_sums", type(model.sigma), type(examples.likelihood), kind, ndim)
    layers, work = _room(model.sizes, width, get_ident())
    thetas, weights, each = _plain(thetas), _plain(weights), np.zeros(thetas.shape)
    G, passes = np.zeros((d,) * ndim), 1 if kind == "empirical_fisher" or not ndim else K
    if kind == "hessian":
        passes += sum(model.sizes[2:-1])
    most = (2**16 if ndim == 2 else _PIECE) // (width * d * passes)
    for rows in _pieces(n, width):
        y = examples.y[rows].reshape(-1, K)
        batch = map(_plain, (examples.X[rows], y, examples.w[rows].ravel()))
        _kernel("network_load")(*batch, np.arange(len(y)), layers, work)
        for some in _pieces(len(thetas), most):
            out = np.empty((d, len(thetas[some]) * passes * width)) if ndim == 2 else G
            add(layers, thetas[some], weights[some], work, each[some], out)
            if ndim == 2:  # G's lower triangle += out outᵀ
                dsyrk(1.0, out.T, 1.0, G.T, trans=1, overwrite_c=True)
    return each, G + np.tril(G, -1).T if ndim == 2 else G


@functools.lru_cache(8)
def _room(sizes: tuple[int, ...], width: int, thread: int) -> tuple[Indices, Array]:
    """A network's layout and workspace, which take longer to make than a small pass."""
    from .network import layout, workspace

    return layout(sizes), workspace(sizes, width)


def _width(sizes: tuple[int, ...], n: int) -> int:
    """Equal tiles of examples, in whole vectors, whose workspace fits the processor's cache."""
    tiles = -(-n // min(max(2**14 // sum(sizes), 32), 320))
    return 8 * -(-n // (8 * tiles))


def _pieces(n: int, most: int) -> Iterator[slice]:
    size = max(most, 1)
    return (slice(start, min(start + size, n)) for start in range(0, n, size))


def _plain(values: Array) -> Array:
    """Contiguous, float64 and read-only, so that one compiled kernel serves every array."""
    view = np.ascontiguousarray(values, float).view()
    view.setflags(write=False)
    return view


@functools.cache
def _kernel(name: str, *choices: Hashable) -> Function:
    build: Callable[..., Function] = getattr(import_module(f"{__package__}.average_kernels"), name)
    return cache.kernel(build, *choices)
