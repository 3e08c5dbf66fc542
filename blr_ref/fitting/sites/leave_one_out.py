"""Each row as the other rows see it: q less that row's site (lesson 42; Nickl et al. 2023).

Under q a row's output is N(f, v), and its loss has the expected slope g and bend h. With the
leverage u = hv (the lesson's w), subtracting its site leaves

    f′ = f + vg/(1 − u),    v′ = v/(1 − u),    Cook's distance = g²v/(d(1 − u)²)

With K outputs, f and g are vectors and v, h and u are K × K matrices, as all are in this file.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ..._base import tables
from ..._base.types import Array
from ..._base.warnings import warn
from ...families.gaussian import LOG_2PI
from ...families.precision import DensePrecision, Precision
from ...problems.likelihoods import Likelihood
from ...rule.estimators import FixedDraws
from ...rule.iterate import whitened
from ..fitted import Fitted
from ..priors.given import MOST_IN_FULL
from ..reading import Data, read_weights
from ..solve.laplace import Convex
from ..solve.problem import Problem, Solution
from ..solve.sampled import draws_for

_DRAWS, _NODES = 2048, 161  # for several outputs, and for one
_BLOCK = 2**20  # numbers in one working array
_HIGH, _LOST = 0.99, 1 - 1e-12  # leverages: the row stands alone; 1 − u is only rounding


class LeaveOneOut(NamedTuple):
    """What `Posterior.leave_one_out` finds. Each array has an entry for each row."""

    prediction: Array  # what `predict` would say of the row, had it not been fitted
    log_loss: Array  # −log of the probability, or density, that its target would then have
    leverage: Array  # the row's own share of the precision of its output
    influence: Array  # Cook's distance: the mean's squared shift in standard deviations, over d


def _cavity(f: Array, v: Array, g: Array, h: Array) -> tuple[Array, Array, Array]:
    """Each output's mean and variance without its own site, and the squared shift of θ's mean."""
    rest = np.eye(f.shape[1]) - h @ v  # 1 − w
    pull = np.linalg.solve(rest, g[:, :, None])
    shift = v @ pull
    variance = np.linalg.solve(rest.swapaxes(1, 2), v)
    return f + shift[:, :, 0], variance, (pull * shift).sum(axis=(1, 2))


@np.errstate(all="ignore")  # What overflows is refused or named below.
def leave_one_out(p: Fitted, data: Data) -> LeaveOneOut:
    problem, q, facts, units, model = _read(p, data), p.q, p.facts, p.units, p.model
    likelihood, (n, d) = problem.likelihood, (len(problem.X), model.n_params)
    draws = None
    if problem.n_outputs > 1:
        draws = draws_for(problem, np.random.default_rng(0), _DRAWS)

    # A diagonal q's mean answers to the whole curvature too, so S is summed anew from the sites.
    sites, (gradient, S) = [], problem.prior.at(q.mean, 2)
    for rows, f, J in _blocks(problem, q.mean):
        v = None if facts.method == "laplace" else _variance(J, q.factorised)
        g, h = _slope_and_bend(likelihood, f, v, problem.y[rows], draws)
        w = problem.weights[rows, None]
        copy = np.minimum(w, 1)  # A weight of 3 is three rows, and only one of them leaves.
        sites.append((copy * g, copy[:, None] * h))
        g, h = w * g, w[:, None] * h
        gradient = gradient + g.ravel() @ J.reshape(-1, d)
        S = S + J.reshape(-1, d).T @ (h @ J).reshape(-1, d)
    slack = 0.02 * d if draws is not None else 0.05 if facts.notes else 1e-3
    full = _check_rest(p.solution, gradient, S, slack)

    parts, highest = [], np.empty(n)
    for (rows, f, J), (g, h) in zip(_blocks(problem, q.mean), sites, strict=True):
        v = _variance(J, full)
        highest[rows] = np.linalg.eigvals(u := h @ v).real.max(axis=1)
        h = h * (highest[rows] < _LOST)[:, None, None]  # Such a row is struck out below.
        mean, variance, shift = _cavity(f, v, g, h)
        if q.precision.ndim == 1:  # A diagonal refit would keep only the diagonal of what is left.
            variance = J / (S.diagonal() - (J * (h @ J)).sum(axis=1))[:, None] @ J.swapaxes(1, 2)
        scores = _score(likelihood, mean, variance, problem.y[rows], f, v, draws)
        parts.append((*scores, np.trace(u, axis1=1, axis2=2), shift / d))
    prediction, log_loss, leverage, influence = map(np.concatenate, zip(*parts, strict=True))

    if (lost := highest >= _LOST).any():
        prediction[lost] = log_loss[lost] = influence[lost] = np.nan
    overflows = ~np.isfinite(np.c_[prediction, log_loss]).all(axis=1) & ~lost
    if overflows.any():
        which = tables.listing(np.flatnonzero(overflows).tolist())
        warn(f"the held-out prediction overflows at row {which}. Raise prior_precision.")
    if (alone := highest > _HIGH).any():
        which = tables.listing(np.flatnonzero(alone).tolist())
        warn(
            f"the leverage is near or above 1 at row {which}. The other rows say little about such "
            "a row, so its held-out prediction rests on the prior"
            f"{', and is NaN where no Gaussian is left' * bool(lost.any())}. Fit again without it "
            "to be sure, group rare levels, or raise prior_precision."
        )
    prediction = units.y_center + units.y_scale * prediction
    return LeaveOneOut(prediction, log_loss + np.log(units.y_scale), leverage, influence)


def _read(p: Fitted, data: Data) -> Problem:
    """All the rows, those of weight zero too."""
    (X, y, sample_weight, offset), model = data, p.model
    if not model.is_linear:
        raise ValueError(
            f"leave_one_out needs a linear model, and this is {model!r}, whose sites are not "
            "functions of one row's output. Hold some rows out, and fit the others."
        )
    if model.n_params > MOST_IN_FULL:
        raise ValueError(
            f"leave_one_out needs the full curvature, too large over {model.n_params:,} parameters "
            f"(the limit is {MOST_IN_FULL:,}). Hold some rows out, and fit the others."
        )
    tables.check_pairing(X=X, y=y, sample_weight=sample_weight)
    rows = p.read((X, y, 1.0, offset))
    p.require_all_rows("leave_one_out", weights := read_weights(sample_weight, len(rows.X)))
    return p.problem(rows._replace(weights=weights))


def _blocks(problem: Problem, mean: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Some rows at a time, with their outputs at the mean and their Jacobians."""
    model, K = problem.model, problem.n_outputs
    size = max(16, _BLOCK // (K * max(mean.size, _NODES if K == 1 else _DRAWS * K)))
    for rows in (slice(start, start + size) for start in range(0, len(problem.X), size)):
        X = problem.X[rows]
        f = model.forward(mean, X)[0] + (0.0 if problem.offset is None else problem.offset[rows])
        yield rows, f.reshape(len(X), K), model.jacobian(mean, X)


def _variance(J: Array, S: Precision) -> Array:
    """JS⁻¹Jᵀ for each row."""
    if not isinstance(S, DensePrecision):
        return J * S.variances() @ J.swapaxes(1, 2)
    root = (J.reshape(-1, J.shape[2]) @ S.spread.T).reshape(J.shape)
    return root @ root.swapaxes(1, 2)


def _check_rest(solution: Solution, gradient: Array, S: Array, slack: float) -> DensePrecision:
    """The prior and the fitted rows' sites add up to q. Other rows leave a gap, here in nats."""
    q, gap = solution.q, np.inf
    if np.isfinite(S).all():
        change = (S if q.precision.ndim == 2 else S.diagonal()) - q.precision
        gap = (whitened(q, change) ** 2).sum() / 2
    if gap <= 1 + 10 * slack:
        precision = DensePrecision(S, "the curvature of these rows and the prior")
        gap += float(gradient @ precision.solve(gradient)) / 2
    fault = (
        f"these rows miss the posterior by about {gap:.2g} nats, so the results would be off. Pass "
        "the X, y, sample_weight and offset that were fitted. If these are they, the fit did not "
        "converge, or update, forget or merge approximated it: fit them again."
    )
    if not gap <= 1 + 10 * slack:
        raise ValueError(fault)
    if gap > slack:
        warn(fault.replace("would", "may"))
    return precision


def _sampled(f: Array, v: Array, y: Array, draws: FixedDraws) -> tuple[Array, Array]:
    """Draws of each row's outputs, one after another, and a target for each."""
    K, k = f.shape[1], min(f.shape[1], draws.noise.shape[1])
    if k < K:  # A softmax sees only the logits less the last.
        v = (less_last := np.eye(K) - np.eye(K)[-1]) @ v @ less_last.T
    values, axes = np.linalg.eigh(v)
    root = (axes * np.sqrt(abs(values))[:, None])[:, :, -k:]
    F = f[:, None] + draws.noise[:, :k] @ root.swapaxes(1, 2)
    return F.reshape(-1, K), y.repeat(len(draws.noise), axis=0)


def _average(values: Array, draws: FixedDraws) -> Array:
    values = values.reshape(-1, len(draws.weights), *values.shape[1:])
    return np.einsum("s,ns...->n...", draws.weights, values)


def _slope_and_bend(
    likelihood: Likelihood, f: Array, v: Array | None, y: Array, draws: FixedDraws | None
) -> tuple[Array, Array]:
    """Averaged over N(f, v); with no v, at the mode, as Laplace's method has them."""
    if v is None:
        at = f[:, 0] if draws is None else f
        g, h = likelihood.slope(at, y), Convex(likelihood).bend(at, y)
    elif draws is None:
        _, g, h = likelihood.expected(f[:, 0], v[:, 0, 0], y)
    else:
        F, Y = _sampled(f, v, y, draws)
        g, h = _average(likelihood.slope(F, Y), draws), _average(likelihood.bend(F, Y), draws)
    return g.reshape(f.shape), h if h.ndim == 3 else h.reshape(len(f), 1, -1) * np.eye(f.shape[1])


def _score(
    likelihood: Likelihood,
    m: Array,
    v: Array,
    y: Array,
    f: Array,
    width: Array,
    draws: FixedDraws | None,
) -> tuple[Array, Array]:
    """The prediction and −log E[p(y | output)], for an output that is N(m, v)."""
    if draws is not None:
        F, Y = _sampled(m, v, y, draws)
        losses = likelihood.value(F, Y).reshape(len(m), len(draws.weights), -1).sum(axis=2)
        return _average(likelihood.prediction(F), draws), -logsumexp(-losses, 1, draws.weights)
    m, f, tiny = m[:, 0], f[:, 0], np.finfo(float).tiny
    v, width = np.maximum(v[:, 0, 0], tiny), np.maximum(width[:, 0, 0], tiny)
    prediction = likelihood.expected_prediction(m, v)
    if likelihood.is_conjugate:
        total = v + 1 / likelihood.bend(m, y)
        return prediction, ((y - m) ** 2 / total + np.log(total) + LOG_2PI) / 2
    # The integrand peaks where q's own N(f, width) does, however narrow or far out that
    # is. So the nodes are dense there, and thin out towards the ends of N(m, v).
    unit = np.sqrt(np.minimum(v, width)) / 2
    end = np.arcsinh((abs(m - f) + 9 * np.sqrt(v)) / unit)
    t = end * np.linspace(-1, 1, _NODES)[:, None]
    F, lengths = (f + unit * np.sinh(t)), unit * np.cosh(t) * 2 * end / (_NODES - 1)
    outputs, Y = F.ravel(), np.concatenate([y] * _NODES)
    losses = likelihood.value(outputs, Y)
    if likelihood.n_classes == 2 and not likelihood.is_probability:  # normalised, as by `predict`
        losses = np.logaddexp(0.0, losses - likelihood.value(outputs, -Y))
    log_density = -((F - m) ** 2 / v + np.log(v) + LOG_2PI) / 2
    return prediction, -logsumexp(log_density - losses.reshape(F.shape), 0, lengths)
