"""Where the rule starts: the best, by the bound, of a few Gaussians at the start and at modes.

Laplace's approximation at a mode finds scales and correlations for a few gradients a parameter,
where each step of the rule costs at least four. But a mode alone is unsafe: a funnel has none, and
the search for one ends far down its neck.
"""

from itertools import combinations

import numpy as np

from ..._base.types import Array
from .._draws import Draws
from .whitened import Density, Frame, Whitened

_NEGLIGIBLE = np.log(1000)  # A mode whose bound is so far below the best holds little mass.


def choose(
    rule: Whitened, start: Array, draws: Draws, rng: np.random.Generator
) -> tuple[Frame, int]:
    """The best Gaussian to start from, and how many separate modes of some mass were met."""
    target, unit = rule.target, np.eye(start.size)
    first, is_mode = _laplace(target, Frame(start, unit))
    tried = [rule.begin(q, draws) for q in (first, Frame(start, unit))]
    modes = tried[:1] if is_mode else []
    if not tried[0][1] > tried[1][1]:
        tried += [rule.begin(Frame(first.m, width * unit), draws) for width in (0.1, 0.001)]
    # In the best coordinates so far, searching again from elsewhere is cheap.
    L = max(tried, key=lambda pair: pair[1])[0].L
    shifts = rng.choice([-1, 1], (2, start.size)) * rng.uniform(0.5, 1, (2, start.size))
    for shift in (2 * shifts[0], -2 * shifts[0], 6 * shifts[1], -6 * shifts[1]):
        end, arrived = descend(target, Frame(start + shift, L), 30)
        if arrived and all(_separate(target, end, q.m) for q, _ in modes):
            q, is_mode = _laplace(target, Frame(end, L))
            tried.append(rule.begin(q, draws))
            modes += tried[-1:] if is_mode else []
    best, highest = max(tried, key=lambda pair: pair[1])
    heavy = [q.m for q, bound in modes if bound > highest - _NEGLIGIBLE]
    repeats = {
        j
        for i, j in combinations(range(len(heavy)), 2)
        if not _separate(target, heavy[i], heavy[j])
    }
    return best, len(heavy) - len(repeats)


def _laplace(target: Density, q: Frame) -> tuple[Frame, bool]:
    """Descend and measure the curvature by turns, each in the coordinates of the last.

    Returns Laplace's approximation, and whether it stands at a mode.
    """
    d, h = q.m.size, 1e-3
    for _ in range(4):
        m, arrived = descend(target, q, 20 + d)
        z = target.gradients(np.vstack([m, m + h * q.L.T])) @ q.L
        H = (z[1:] - z[0]) / h
        if not np.isfinite(H).all():
            return Frame(m, q.L), False
        e, V = np.linalg.eigh((H + H.T) / 2)
        wider = Frame(m, q.L @ (V / np.sqrt(np.maximum(abs(e), 1e-6)) @ V.T))
        if wider.is_unbounded():
            return Frame(m, q.L), False
        q = wider
        if arrived and 0.25 < abs(e).min() and abs(e).max() < 4:
            break
    return q, bool(arrived and e.min() > 0)


def descend(target: Density, q: Frame, evaluations: int) -> tuple[Array, bool]:
    """L-BFGS from q's mean in q's coordinates: where it ends, and whether ℓ is level there."""
    from scipy.optimize import minimize

    first = target.values(q.m[None])[0]
    if not np.isfinite(first):
        return q.m, False

    def loss(u: Array) -> tuple[float, Array]:
        theta = (q.m + q.L @ u)[None]
        if np.isfinite(theta).all() and np.isfinite(value := target.values(theta)[0]):
            z = target.gradients(theta)[0] @ q.L
            if np.isfinite(z @ z):
                return value, z
        return first + 1 + abs(first), np.zeros(u.size)  # L-BFGS backs away, but not from ∞.

    options = {"maxfun": evaluations, "gtol": 1e-2, "ftol": 0.0}
    end = minimize(loss, np.zeros(q.L.shape[1]), jac=True, method="L-BFGS-B", options=options)
    if not end.fun <= first:
        return q.m, False
    return q.m + q.L @ end.x, bool(abs(end.jac).max() < 0.1)


def _separate(target: Density, a: Array, b: Array) -> bool:
    """Whether the density dips on the way from a to b."""
    values = target.values(np.linspace(a, b, 9))
    return bool(values.max() > max(values[0], values[-1]) + 0.1)
