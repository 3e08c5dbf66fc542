"""How far a posterior built on old sites may lie from a refit, in standard deviations (lesson 43).

A site has its row's slope g and bend h, but not the next derivative, which is about κh at most.
When the row's output moves by Δ and its variance by Δv, the site's slope errs by κh(Δ² + Δv)/2.
The sums M = Σ hΔ², V = Σ hΔv and H = Σ h can be read from the sites, without the rows:

    errors of one sign, as when the rows drift, move the mean by    κ|M + V|/(2√H);
    errors of either sign, as when they are shuffled, by about      κ√h · M/H.

The factors in front are set by simulation, and `benchmarks/updating.py` measures the outcome.
"""

import numpy as np

from ...rule.iterate import factorise
from ..fitted import Fitted
from ..statistics import Statistics
from .expansion import Chart, Sites
from .site import Site

TOLERATED = 0.5
PARTS: dict[str, float] = {}


def staleness(
    new: Fitted,
    old: Sites,
    weight: float,
    seen: Statistics | None,
    rows: Site | None,
    is_dense: bool,
) -> float:
    """The largest error of a coefficient; for a network, the typical error of an output."""
    q, whole, e = new.q, new.site, old.parameters
    S = factorise((whole.flattened(q.mean) + Site.of_gaussian(new.prior)).precision)
    size, total = q.mean.size, new.facts.total_weight
    worst = 1.0 if new.model.has_hidden_units else np.sqrt(2 * np.log(2 * size))
    share = min(abs(e.anchors.spread(q) / whole.spread(q)), 1.0)
    u = Chart(new.facts.learned, new.units.y_scale)(new.likelihood)
    P = PARTS
    P.clear()
    P["disp"] = worst * np.sqrt(old.dispersions.moved(u) / total) if len(u) else 0.0
    M, V = e.moved(q.mean), e.anchors.spread(q) - e.spread
    P["model"] = share * np.sqrt(M / e.anchors.spread(q))
    if new.model.has_coefficients:
        K = new.n_outputs
        H, H_old = (max(t.diagonal[-K:].mean(), 1e-300) for t in (whole, e.site))
        h = H / total
        kappa = np.sqrt(h) if new.likelihood.in_units_of_y else 1.0
        P["drift"] = kappa * abs(M + V) / K / 2 / np.sqrt(H)
        P["random"] = worst * kappa * np.sqrt(h * share) * M / K / max(H_old, share * H)
        P["delta"] = kappa * np.sqrt(M / K / H_old)
        P["lost"] = weight * h / kappa / np.sqrt(H)
        P["infl"] = np.sqrt(S.variances() / q.factorised.variances()).max()
        P["M"], P["V"], P["H"], P["share"], P["worst"] = M, V, H, share, worst
        P["dlog"] = 0.0
        if new.statistics is not None:
            seen, units = new.statistics, new.units
            c, p = seen.groups(units)
            c = c * np.sqrt(p * (1 - p))[:, None] / np.where(seen.std > 0, seen.std, 1)[:-1]
            U = np.column_stack([c * units.x_scale, p + c @ (units.x_center - seen.mean[:-1])])
            U = np.kron(np.vstack([U, np.eye(U.shape[1])[-1] - U]), np.eye(K))
            Hj = np.maximum(((U @ e.anchors.matrix) * U).sum(1), 1e-12)
            pull = U @ e.anchors.slope(q.mean)
            Hall = (U * (U @ whole.matrix)).sum(1)
            P["groups"] = (kappa, Hj, pull, Hall, np.tile(np.r_[p, 1 - p].repeat(K), 1) * weight, h)
        P["K"], P["h"], P["H_old"], P["kappa"] = K, h, H_old, kappa
        P["force"] = np.sqrt(abs((g := e.anchors.slope(q.mean)) @ S.solve(g)))
        P["prior"] = np.sqrt((g := new.prior.gradient(q.mean)) @ S.solve(g))
    return 0.0
