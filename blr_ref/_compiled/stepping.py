"""The kernel of the optimisers' loop. `optimising` prepares its arguments.

It works in turns of one tile of examples at one θ, and can stop after any turn and go on from its
cursor. Where it stops changes no arithmetic, so Python regains control often at no cost in bits.
"""

import functools
from collections import namedtuple

import numpy as np

from .._base.types import Array, Derivatives, Function, Indices
from ..algorithms.optimisers.base import PlainState
from ..algorithms.optimisers.descent import Descent
from . import network
from .arrays import borrowed
from .batches import Build, Data, exchange
from .cache import jitable
from .formulas import method
from .network import A, D, load
from .noise import draw_batch, draw_normal

# The rows of `vectors`. Step t reads the state in four rows from 4(t mod 2) and writes the other
# four, so a failure spoils nothing. G and H belong to one θ, and the next two average them.
G, H, MEAN_G, MEAN_H, NOISE, STD, THETA, SPARE, PRIOR_G, PRIOR_H, PRIOR_MEAN, N_ROWS = range(8, 20)
Numbers = tuple[float, ...]

# A dead unit's state decays for ever, and subnormal products are a hundredfold slower. So what is
# yet to be squared is rounded to zero below 1e-150, and the rest below 1e-300.
_FLOORS = {"mean": 1e-150, "momentum": 1e-150, "move": 1e-150}


@jitable
def _same(x: float) -> float:
    return x


@jitable
def _none_for_nan(x: float) -> float | None:
    return None if np.isnan(x) else x


@jitable
def _flushed(x: float, floor: float) -> float:
    return 0.0 if abs(x) < floor else x


@jitable
def is_sane(m: float, s: float, limit: float) -> bool:
    """|m| < limit and 0 < s < ∞. A comparison with ∞ would compile to many integer operations."""
    return (abs(m) + 0.0 * s < limit) & (s > 0.0)


@functools.cache
def elementwise(optimiser: type, State: type, names: tuple[str, ...], has_none: bool) -> Function:
    """An optimiser's own update of one coordinate, whose state is always four numbers.

    `names` are its constants. The step t is a float, so that a power of it leaves the loop.
    """
    # "arcp" lets a division by a constant of the step become a product.
    update, Self = method(optimiser, "update", ("arcp",)), namedtuple("Self", names)
    fields, n, read = State._fields, len(names), _none_for_nan if has_none else _same  # type: ignore[attr-defined]
    counts = int(fields[0] == "t")
    first, stop = 1 - counts, 1 - counts + len(fields)
    floors = tuple(_FLOORS.get(name, 1e-300) for name in (*fields[counts:], "", ""))

    def coordinate(
        c: Numbers, t: float, old: Numbers, data: Derivatives, prior: Derivatives, rho: float
    ) -> Numbers:
        self = Self(*(read(c[0]), read(c[1]), read(c[2]), read(c[3]))[:n])  # type: ignore[arg-type]
        state = State(*(t, old[0], old[1], old[2], old[3])[first:stop])
        new = update(self, state, data, prior, rho)[counts:] + (0.0, 0.0)  # noqa: RUF005
        m, s, u, v = new[0], new[1], new[2], new[3]
        return _flushed(m, floors[0]), s, _flushed(u, floors[2]), _flushed(v, floors[3])

    return jitable(coordinate)


@functools.cache
def stored(optimiser: type) -> Function:
    """As `elementwise`, for SAG: descent along its estimate. The constant is N/M."""
    estimate, descend = method(optimiser, "estimate"), method(Descent, "update")

    def coordinate(
        c: Numbers, t: float, old: Numbers, data: Derivatives, prior: Derivatives, rho: float
    ) -> Numbers:
        (m, s, total, _), change = old, data.gradient
        g = Derivatives(estimate(None, total, change, c[0]), data.curvature)
        m, s = descend(None, PlainState(m, s), g, prior, rho)  # type: ignore[arg-type]
        return _flushed(m, 1e-150), s, total + change, 0.0  # type: ignore[return-value]

    return jitable(coordinate)


def steps(
    coordinate: Function,
    n_vectors: int,
    source: Build,
    parts: tuple[type, type, str | None, bool],
    curvature: str | None,
) -> Function:
    """The loop for a state of so many vectors. `curvature` is None if the update reads none."""
    (activation, likelihood, kind, stores), small = parts, source == "small"
    curved, of_model = curvature is not None, kind is not None
    stein, linear = curvature == "reparameterization", callable(source)
    # One function around a network's passes would have LLVM optimise them all once more.
    add: Function = source(*parts) if callable(source) else _same
    forward, sum_products = network.forward_pass(activation, small), network.product_sums(small)
    slopes, backward = network.output_slopes(likelihood), network.backward_pass(activation, small)
    add_curvature = network.diagonal(activation, likelihood, kind or "", small)

    def run(
        arrays: Data, table: Array, vectors: Array, full_prior: Array, order: Indices,
        streams: Array, cursor: Indices, sizes: tuple[int, ...], fixed: bool, constants: Numbers,
        scale: float, limit: float, rhos: Array, recorded: Indices, means: Array, precisions: Array,
    ) -> bool:  # fmt: skip
        """Take up to `turns` turns, and say whether the state is still a Gaussian."""
        X, y, w, plan, work = arrays
        work, V, order = borrowed(work), borrowed(vectors), borrowed(order)  # These get sliced.
        first, size, n_samples, mirrored, turns = sizes
        d, P, width = means.shape[1], V.shape[1] & -8, work.shape[2]
        draws = max(n_samples, 1) * (1 + mirrored)
        t, sample, tile, kept = cursor[0], cursor[1], cursor[2], cursor[3]
        batches, noise, share, valid = streams[0], streams[1], 1.0 / draws, True
        averages = curved or draws > 1
        g, h, mean_g, mean_h, offset = V[G], V[H], V[MEAN_G], V[MEAN_H], V[NOISE]
        std, theta, prior_g, prior_h, m0 = V[STD], V[THETA], V[PRIOR_G], V[PRIOR_H], V[PRIOR_MEAN]
        for _ in range(turns):
            old, new = V[4 * (t & 1) :], V[4 - 4 * (t & 1) :]
            m, s = old[0], old[1]
            if tile == 0:
                if sample == 0:
                    batches = draw_batch(batches, order, size)
                    for j in range(P if averages else 0):
                        mean_g[j] = mean_h[j] = 0.0
                if n_samples:
                    if sample == 0 and (t == first or not fixed):
                        for j in range(P):
                            std[j] = 1.0 / np.sqrt(s[j])
                    if sample & mirrored:  # the second of a pair
                        for j in range(P):
                            offset[j] = -offset[j]
                    else:
                        noise = draw_normal(noise, offset[: d + (d & 1)])
                    if d & 1:
                        offset[d] = 0.0
                    for j in range(P):
                        theta[j] = m[j] + std[j] * offset[j]
                for j in range(P):
                    g[j] = 0.0
                    if of_model:
                        h[j] = 0.0

            rows = order[tile * width : min(size, (tile + 1) * width)]
            point, spare = theta if n_samples else m, V[SPARE]
            if linear:
                add((X, y, w, plan, work), table, rows, tile, scale, point, spare, g, h)
            else:
                if size > width or (sample == 0 and (t == first or size < len(order))):
                    load(X, y, w, rows, scale, plan, work)
                forward(plan, point, work)
                slopes(plan, work)
                backward(plan, point, work, np.intp(D))
                if stores:
                    exchange(plan, work, table, rows, g)
                else:
                    sum_products(plan, work, np.intp(A), np.intp(D), spare)
                    for j in range(P):
                        g[j] += spare[j]
                if of_model:
                    add_curvature(plan, point, work, spare, h)
            tile += 1
            if tile * width < size:
                continue

            if averages:
                for j in range(P):
                    gj = g[j]
                    hj = h[j] if of_model else s[j] * (std[j] * offset[j]) * gj if stein else gj**2
                    mean_g[j] += share * gj
                    if curved:
                        mean_h[j] += share * hj
            tile, sample = 0, sample + 1
            if sample < draws:
                continue

            for j in range(P):
                prior_g[j] = prior_h[j] * (m[j] - m0[j])
            for i in range(len(full_prior)):  # what lies off its diagonal
                gap = m[i] - m0[i]
                for j in range(d):
                    prior_g[j] += gap * full_prior[i, j]
            gradient, rho = mean_g if averages else g, rhos[t - first]
            for j in range(P):
                state = coordinate(
                    constants, float(t), (m[j], s[j], old[2, j], old[3, j]),
                    Derivatives(gradient[j], mean_h[j]), Derivatives(prior_g[j], prior_h[j]), rho,
                )  # fmt: skip
                new[0, j], new[1, j] = state[0] if j < d else 0.0, state[1] if j < d else 1.0
                if n_vectors > 2:
                    new[2, j] = state[2]
                if n_vectors > 3:
                    new[3, j] = state[3]
                valid &= is_sane(state[0], state[1], limit) | (j >= d)
            if not valid:
                break
            t, sample = t + 1, 0
            if kept < len(recorded) and t == recorded[kept]:
                for j in range(d):
                    means[kept, j], precisions[kept, j] = new[0, j], new[1, j]
                kept += 1
            if t == first + len(rhos):
                break
        cursor[0], cursor[1], cursor[2], cursor[3] = t, sample, tile, kept
        streams[0], streams[1] = batches, noise
        return valid

    return run
