"""How far a posterior built on old sites may lie from a refit, in standard deviations (lesson 43).

A site has its row's slope g and bend h, but not the next derivative, which is about κh at most.
When the row's output moves by Δ and its variance by Δv, the site's slope errs by κh(Δ² + Δv)/2.
The sums M = Σ hΔ², V = Σ hΔv and H = Σ h can be read from the sites, without the rows:

    errors of one sign, as when the rows drift, move the mean by    κ|M + V|/(2√H);
    errors of either sign, as when they are shuffled, by about      κ√h · M/H.

These sums overlook a small group of rows, and rows with next to no bend, so each has a term of its
own. The factors in front are set by simulation, and `benchmarks/updating.py` measures the outcome.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ...rule.iterate import factorise
from ..fitted import Fitted
from ..solve.problem import Problem
from ..statistics import Statistics
from ..units import recoding
from .expansion import Chart, Expansion, Sites, expand_parameters
from .site import Site

TOLERATED = 0.5
_FAR = 2.5  # a move, times κ, after which a site says nothing of its row's bend


class Part(NamedTuple):
    """Rows that count only through their sites. All is in the units of the fit that gave these."""

    fitted: Fitted
    sites: Sites
    statistics: Statistics | None
    weight: float

    @classmethod
    def of(cls, p: Fitted) -> "Part":
        return cls(p, p.all_sites, p.statistics, p.facts.total_weight)


def staleness(new: Fitted, old: Sites, parts: Sequence[Part], rows: Problem | None) -> float:
    """The largest error of a coefficient; for a network, the typical error of an output."""
    q, e, total = new.q, old.parameters, new.facts.total_weight
    # About the largest of so many standard normals
    worst = 1.0 if new.model.has_hidden_units else np.sqrt(2 * np.log(2 * q.mean.size))
    share = min(abs(e.anchors.spread(q) / new.site.spread(q)), 1.0)  # of the curvature, in old rows
    u = Chart(new.facts.learned, new.units.y_scale)(new.likelihood)
    errors = [2 * worst * np.sqrt(old.dispersions.moved(u) / total)] if len(u) else []
    S = factorise((new.site.flattened(q.mean) + Site.of_gaussian(new.prior)).precision)
    is_dense = all(part.sites.is_dense for part in parts)
    if not (new.model.has_coefficients and is_dense):
        move = np.sqrt(e.moved(q.mean) / abs(e.anchors.spread(q)))
        errors += [worst * share * move * _misjudged(new, e, is_dense, rows)]
    elif not new.likelihood.is_conjugate:
        errors += _of_bends(new, e, parts, S.inverse(), share, worst)
    # A diagonal q's standard deviations are smaller than those that the errors are counted in.
    return float(np.linalg.norm(errors) * np.sqrt(S.variances() / q.factorised.variances()).max())


def _misjudged(new: Fitted, e: Expansion, is_dense: bool, rows: Problem | None) -> float:
    """The share by which sites misjudge a move, if nothing is known of the model but some rows.

    Those rows are tried: give them sites where the old ones were taken, and compare the change of
    slope that these foretell with the true one.
    """
    q = new.q
    if new.model.is_linear and is_dense:
        mean_square = e.moved(q.mean) / new.facts.total_weight  # of hΔ², which κΔ grows with
        return 0.0 if new.likelihood.is_conjugate else min(np.sqrt(10 * mean_square), 1.0)
    if rows is None or new.model.has_hidden_units:
        return 1.0
    before, after = (expand_parameters(rows, at, 1.0) for at in (q.moved_to(e.centre), q))
    told = (before if is_dense else before.diagonal(e.centre)).site.slope(q.mean)
    error, change = told - after.site.slope(q.mean), told - before.site.slope(e.centre)
    sizes = [float(x @ q.factorised.solve(x)) ** 0.5 for x in (error, change)]
    return min(sizes[0] / (sizes[1] + 1e-300), 1.0)


def _of_bends(
    new: Fitted, e: Expansion, parts: Sequence[Part], covariance: Array, share: float, worst: float
) -> list[float]:
    q, K = new.q, new.n_outputs
    M, V = e.moved(q.mean) / K, (e.anchors.spread(q) - e.spread) / K
    H, H_old = (max(site.diagonal[-K:].mean(), 1e-300) for site in (new.site, e.site))
    h = np.nan_to_num(H / new.facts.total_weight, nan=1.0)  # The oldest files do not count rows.
    kappa = np.sqrt(h) if new.likelihood.in_units_of_y else 1.0
    # A drift shifts or stretches all the outputs, and a coefficient bears only some of that.
    std, ways = np.sqrt(covariance.diagonal()), np.array([q.mean, np.eye(q.mean.size)[-1]])
    lengths = np.sqrt((ways * np.linalg.solve(covariance, ways.T).T).sum(axis=1)) + 1e-300
    drift = kappa * abs(M + V) / 2 / np.sqrt(H) * (abs(ways / std).max(axis=1) / lengths).max()
    # The share of a coefficient's variance that comes from the old rows
    owed = abs((covariance @ e.anchors.matrix * covariance).sum(axis=1) / std**2).mean()
    scatter = 1.2 * worst * kappa * np.sqrt(h * owed) * M / max(H_old, share * H)
    moves, walls = np.transpose([_of_far_rows(new, part, kappa) for part in parts])
    is_lost = np.maximum(moves, kappa * np.sqrt(M / H_old)) > _FAR
    weights = np.nan_to_num([part.weight for part in parts], nan=H)
    lost = is_lost @ weights * h / kappa / np.sqrt(H)
    gain = _feedback(new)
    return [gain * drift, gain * scatter, kappa * _of_groups(new, parts), lost, *walls]


def _feedback(new: Fitted) -> float:
    """A learned δ weakens as the slopes grow, so it adds to an error in their size.

    Along the mean, the prior's share ρ of the precision then turns to −ρ, for q's spread as well.
    """
    if not new.facts.learns_prior or "prior_precision" in new.solution.at_bounds:
        return 1.0
    away = new.q.mean - new.prior.mean
    prior, data = 2 * float(new.prior.values(new.q.mean)), abs(float(away @ new.site.matrix @ away))
    return (1 - 2 * min(prior / (prior + data + 1e-300), 0.2)) ** -2


def _of_groups(new: Fitted, parts: Sequence[Part]) -> float:
    """The drift of each group of rows that a column marks, and of the rest. Chance gives M = 1."""
    if (seen := new.statistics) is None:
        return 0.0
    units, (c, p) = new.units, seen.groups(new.units)
    c = c * np.sqrt(p * (1 - p))[:, None] / np.where(seen.std > 0, seen.std, 1)[:-1]
    U = np.column_stack([c * units.x_scale, p + c @ (units.x_center - seen.mean[:-1])])
    U = np.asarray(np.kron(np.r_[U, np.eye(U.shape[1])[-1] - U], np.eye(new.n_outputs)), float)
    H, excess = abs((U @ new.site.matrix * U).sum(axis=1)), np.zeros(len(U))
    for part in parts if len(U) else ():
        t = part.sites.parameters.anchors.carried(part.fitted.units, units, new.n_outputs)
        excess += (U @ t.slope(new.q.mean)) ** 2 / np.maximum((U @ t.matrix * U).sum(1), 1e-12) - 1
    return float((excess / 2 / np.sqrt(H + 0.5)).max(initial=0.0))


def _of_far_rows(new: Fitted, part: Part, kappa: float) -> tuple[float, float]:
    """How far the mean row's output moves, and the error that a row far from the mean may hide.

    A row far out along a column is a wall: its loss is flat for slopes of one sign, and steep for
    the other. No parabola follows that, unless q keeps four standard deviations away. Such rows
    are there if the bends see little of a column's variance, or if the column is known to be wild.
    """
    old, seen = part.fitted, part.statistics
    if seen is None:
        return 0.0, 0.0
    K, std, G = old.n_outputs, seen.std[:-1], part.sites.parameters.site.matrix
    G = np.trace(G.reshape(len(G) // K, K, -1, K), axis1=1, axis2=3) + 1e-300 * np.eye(len(G) // K)
    visible = (G / G[-1, -1] - np.outer(G[-1], G[-1]) / G[-1, -1] ** 2)[:-1, :-1]
    spreads = np.sqrt(abs(visible.diagonal())) + 1e-100
    hidden = 1 - np.minimum(spreads * old.units.x_scale / np.maximum(std, 1e-100), 1) ** 2
    R = visible / np.outer(spreads, spreads) if seen.correlation is None else seen.correlation
    is_group = np.array([tally is not None for tally in seen.tallies[: len(R)]])
    # To subtract a wild row's site leaves its errors behind, so it counts though it may be gone.
    wild = [j for j in (old.statistics or seen).wild if not is_group[j]]
    # Each of these is as far out as it would be if one row had all of that variance.
    rows = (
        np.sqrt(part.weight) * std * np.vstack([np.sqrt(hidden)[:, None] * R, np.eye(len(R))[wild]])
    )
    rows = np.vstack([np.pad(rows, [(0, 0), (0, 1)]), np.append(seen.mean[:-1], 1)])
    recoded = np.column_stack([rows @ recoding(old.units, new.units).T, rows[:, -1]])
    (m0, s0, _), (m1, s1, bearing) = _outputs(old, rows), _outputs(new, recoded)
    kappa /= new.units.y_scale
    change = ((m1 - m0) ** 2 + abs(s1**2 - s0**2)) / (2 * s0 * s1)
    distance = np.minimum(abs(m0) / s0, np.sign(m0) * m1 / s1)
    suspected = ((distance < 4) * change * np.minimum(kappa * s0, 1) * bearing**2)[: len(R)]
    suspected *= (np.where(is_group, 0.4, 3.0) * hidden**3)[:, None]
    # The mean of a rate eᶠ feels half the variance of f. A real target has walls on both sides.
    is_near = (distance < 4 + kappa * s0 * new.likelihood.is_count) | new.likelihood.in_units_of_y
    wall = max(suspected.max(), 5 * (is_near * np.sqrt(change))[len(R) : -1].max(initial=0.0))
    return kappa * abs(m1 - m0)[-1].max(), wall


def _outputs(p: Fitted, rows: Array) -> tuple[Array, Array, Array]:
    """Their means and spreads in y's units, and their closest correlation with a coefficient.

    A row is in the data's units, and ends with a 1. A difference of two rows ends with a 0.
    """
    e, K, ones = p.units, p.n_outputs, rows[:, -1:]
    Z = np.column_stack([(rows[:, :-1] - ones * e.x_center) / e.x_scale, ones])
    J = np.kron(Z * e.y_scale, np.eye(K) - (K > 1) / K)  # A softmax ignores what all outputs share.
    covariances = J @ p.q.covariance
    spreads = np.sqrt(abs((covariances * J).sum(axis=1))) + 1e-100
    found = J @ p.q.mean, spreads, abs(covariances / p.q.std).max(axis=1) / spreads
    means, spreads, bearings = (x.reshape(-1, K) for x in found)
    return means + ones * e.y_center, spreads, bearings
