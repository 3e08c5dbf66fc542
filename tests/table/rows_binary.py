import numpy as np

import blr_ref as blr
from tests.table.row import Row

_data = np.random.default_rng(0)
X, y, START = _data.normal(size=(12, 5)), _data.normal(size=12), _data.normal(size=5) / 2
LOSS = blr.Loss(lambda w: np.sum((X @ w - y) ** 2) / 2, lambda w: X.T @ (X @ w - y))


def straight_through(clip=None):
    q = blr.algorithms.straight_through(LOSS, START, steps=50, rho=0.05, clip=clip).q
    latent = START
    for _ in range(50):
        latent = latent - 0.05 * X.T @ (X @ np.sign(latent) - y)
        if clip:
            latent = np.clip(latent, -clip, clip)
    return float(np.abs(q.natural_params - latent).max())


def bayes_binn(r=0.7, prior=0.2, rho=0.01):
    q = blr.algorithms.bayes_binn(LOSS, START, steps=20, rho=rho, softness=r, prior=prior, rng=1).q
    lam, rng = START, np.random.default_rng(1)
    for _ in range(20):
        u = rng.random(5)
        w = np.tanh((lam + np.log(u / (1 - u)) / 2) / r)
        scale = (1 - w**2) / (r * (1 - np.tanh(lam) ** 2))
        lam = (1 - rho) * lam + rho * (prior - scale * (X.T @ (X @ w - y)))
    return float(np.abs(q.natural_params - lam).max())


ROWS = [
    Row(
        "Straight-through estimator",
        "Bernoulli",
        "no entropy, gradient at the mode",
        "heuristic",
        "algorithms.straight_through",
        "31-straight-through.md",
        "the latent-weight update",
        straight_through,
    ),
    Row(
        "BayesBiNN",
        "Bernoulli",
        "relaxed samples",
        "approximation",
        "algorithms.bayes_binn",
        "32-bayesbinn.md",
        "the published update, without guards",
        bayes_binn,
    ),
]
