"""Six models of posteriordb (Magnusson et al.), written for either `numpy` or `jax.numpy`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

POSITIVE, UNIT = (0, None), (0, 1)


class Model(NamedTuple):
    log_density: Callable
    start: dict
    bounds: dict
    reported: Callable = lambda p: list(p.values())  # In the order of the reference.


def normal(xp, x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - xp.log(sd)


def eight_schools(xp, data):
    def theta(p):
        return p["mu"] + p["tau"] * p["z"]

    def log_density(p):
        prior = -p["z"] @ p["z"] / 2 - p["mu"] ** 2 / 50 - xp.log1p((p["tau"] / 5) ** 2)
        return prior + normal(xp, data["y"], theta(p), data["sigma"]).sum()

    start = {"mu": 0.0, "tau": 1.0, "z": np.zeros(8)}
    return Model(log_density, start, {"tau": POSITIVE}, lambda p: [theta(p), p["mu"], p["tau"]])


def regression(xp, columns, y, prior=lambda p: 0.0):
    X = np.column_stack([np.ones(len(y)), *columns])

    def log_density(p):
        return prior(p) + normal(xp, y, X @ p["beta"], p["sigma"]).sum()

    return Model(log_density, {"beta": np.zeros(X.shape[1]), "sigma": 1.0}, {"sigma": POSITIVE})


def autoregression(xp, data):
    def prior(p):
        return -p["beta"] @ p["beta"] / 200 - xp.log1p((p["sigma"] / 2.5) ** 2)

    y, K = data["y"], int(data["K"])
    return regression(xp, [y[K - k : -k] for k in range(1, K + 1)], y[K:], prior)


def mesquite(xp, data):
    names = "diam1", "diam2", "canopy_height", "total_height", "density", "group"
    return regression(xp, [data[name] for name in names], data["weight"])


def nes(xp, data):
    ages = [data["age_discrete"] == age for age in (2, 3, 4)]
    rest = [data[name] for name in ("educ1", "gender", "income")]
    return regression(xp, [data["real_ideo"], data["race_adj"], *ages, *rest], data["partyid7"])


def garch(xp, data):
    """beta1 < 1 − alpha1 is not a fixed bound, so the parameter is beta1's share of that room."""

    def beta1(p):
        return p["share"] * (1 - p["alpha1"])

    def log_density(p):
        # sₜ² = Σⱼ beta1ʲ uₜ₋ⱼ, where u starts with s₁²
        u = xp.append(
            data["sigma1"] ** 2, p["alpha0"] + p["alpha1"] * (data["y"][:-1] - p["mu"]) ** 2
        )
        variances = xp.convolve(u, beta1(p) ** np.arange(len(u)))[: len(u)]
        return normal(xp, data["y"], p["mu"], xp.sqrt(variances)).sum() + xp.log1p(-p["alpha1"])

    start = {"mu": 0.0, "alpha0": 1.0, "alpha1": 0.5, "share": 0.5}
    bounds = {"alpha0": POSITIVE, "alpha1": UNIT, "share": UNIT}
    return Model(
        log_density, start, bounds, lambda p: [p["mu"], p["alpha0"], p["alpha1"], beta1(p)]
    )


def mixture(xp, data):
    """The means are ordered by a positive gap between them."""

    def means(p):
        return xp.stack([p["mu"], p["mu"] + p["gap"]])

    def log_density(p):
        mu, sigma, log_weights = means(p), p["sigma"], (xp.log(p["theta"]), xp.log1p(-p["theta"]))
        parts = [log_weights[k] + normal(xp, data["y"], mu[k], sigma[k]) for k in (0, 1)]
        return xp.logaddexp(*parts).sum() - (mu @ mu + sigma @ sigma) / 8 + 4 * sum(log_weights)

    start = {"mu": 0.0, "gap": 1.0, "sigma": np.ones(2), "theta": 0.5}
    bounds = {"gap": POSITIVE, "sigma": POSITIVE, "theta": UNIT}
    return Model(log_density, start, bounds, lambda p: [means(p), p["sigma"], p["theta"]])


MODELS = {
    "eight_schools": eight_schools,
    "arK": autoregression,
    "garch": garch,
    "low_dim_gauss_mix": mixture,
    "mesquite": mesquite,
    "nes2000": nes,
}


def load(folder: Path, name: str, xp) -> tuple[Model, np.ndarray]:
    """A model, and the reference's means and standard deviations as two rows."""
    (path,) = folder.glob(f"{name}-*.json")
    stored = json.loads(path.read_text())
    data = {key: np.array(value, float) for key, value in stored["data"].items()}
    return MODELS[name](xp, data), np.array(list(stored["mean_and_sd"].values())).T


def constrain(xp, model: Model, free):
    """The parameters at a point of the free coordinates, and the log Jacobian."""
    p, log_jacobian, at = {}, 0.0, 0
    for name, start in model.start.items():
        u = free[at : at + np.size(start)].reshape(np.shape(start))
        at += u.size
        if model.bounds.get(name) == POSITIVE:
            u, log_jacobian = xp.exp(u), log_jacobian + u.sum()
        elif model.bounds.get(name) == UNIT:
            below, above = xp.logaddexp(0, -u), xp.logaddexp(0, u)
            u, log_jacobian = xp.exp(-below), log_jacobian - (below + above).sum()
        p[name] = u
    return p, log_jacobian


def size(model: Model) -> int:
    return sum(np.size(value) for value in model.start.values())
