import numpy as np

import blr_ref as blr
from tests.table.row import Row

STEPS, RHO, PAIRS = 20, 0.1, 10


def fitness(t):
    return abs(t[0] - 1) + np.sin(t[0] * t[1]) + t[1] ** 2 / 2


def statistic(thetas):
    a, b = thetas.T
    return np.column_stack([a, b, a * a, a * b, b * b])


def search_gradients():
    """Wierstra et al. (2014): λ ← λ − ρF⁻¹ mean(ℓ ∇ log q), with F built and solved in full."""
    m, S = np.array([0.5, -1.0]), np.array([[2.0, 0.6], [0.6, 1.0]])
    q = blr.algorithms.natural_evolution_strategies(
        blr.Loss(fitness), m, steps=STEPS, rho=RHO, precision=S, n_samples=2 * PAIRS, rng=0,
        rule=blr.step,
    ).q  # fmt: skip

    nodes, weights = np.polynomial.hermite_e.hermegauss(3)  # exact for the quartics in F
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    weights, rng = np.outer(weights, weights).ravel() / (2 * np.pi), np.random.default_rng(0)
    lam = np.r_[S @ m, -S[0, 0] / 2, -S[0, 1], -S[1, 1] / 2]
    for _ in range(STEPS):
        root, z = np.linalg.inv(np.linalg.cholesky(S)), rng.standard_normal((PAIRS, 2))
        thetas, T = m + np.r_[z, -z] @ root, statistic(m + grid @ root)
        scores, F = statistic(thetas) - weights @ T, np.cov(T.T, aweights=weights, bias=True)
        lam -= RHO * np.linalg.solve(F, (fitness(thetas.T) - fitness(m)) @ scores / len(thetas))
        S = -np.array([[2 * lam[2], lam[3]], [lam[3], 2 * lam[4]]])
        m = np.linalg.solve(S, lam[:2])
    return max(abs(q.mean - m).max(), abs(q.precision - S).max())


ROWS = [
    Row(
        "Natural evolution strategies",
        "Gaussian",
        "score function, no entropy",
        "exact",
        "algorithms.natural_evolution_strategies",
        "33-evolution-strategies.md",
        "search gradients and a dense Fisher matrix, by hand",
        search_gradients,
    )
]
