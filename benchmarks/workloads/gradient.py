"""Monte Carlo averages: logistic regression by the rule, and Figure 1's heat map."""

from collections import deque
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.blas import dtrsm

import blr_ref as blr
from blr_ref.figures.report.smoothing import heat_map
from workloads import Race

SAMPLES, CALLS, STEPS, RHO = 32, 500, 500, 0.05
MEANS, STDS, DRAWS = np.linspace(-2, 2, 401), np.linspace(0.1, 1, 91), 300
EVALUATIONS = len(MEANS) * len(STDS) * DRAWS

raw, labels = blr.datasets.breast_cancer()
features = (raw - raw.mean(axis=0)) / raw.std(axis=0)
y = 2.0 * labels - 1
Z = y[:, None] * np.column_stack([features, np.ones(len(raw))])  # The margins are Zθ.
D = Z.shape[1]
logistic = blr.Risk(blr.Linear(D - 1), features, y, likelihood="logistic")
ZT, SQUARES, LOWER, EYE = Z.T.copy(), Z * Z, np.tril_indices(D), np.eye(D)
SHARES = (1 - EYE / 2)[LOWER]  # An entry below the diagonal stands for its mirror image too.


def derivatives(xp, thetas, full):
    """The average gradient and Hessian, or its diagonal, where `xp` is NumPy or JAX's."""
    p, weights = 1 / (1 + xp.exp(thetas @ ZT)), np.full(len(thetas), 1 / len(thetas))
    g, c = weights @ thetas - (weights @ p) @ Z, weights @ (p - p * p)
    return g, (ZT * c) @ Z + EYE if full else c @ SQUARES + 1


def by_hand(xp, m, thetas, full):
    """∇_μ E[ℓ] by Bonnet's and Price's theorems."""
    g, H = derivatives(xp, thetas, full)
    return xp.concatenate([g - H @ m, H[LOWER] * SHARES] if full else [g - H * m, H / 2])


def by_numpy(m, root, noise):
    full = root.ndim == 2
    offsets = (dtrsm(1.0, root, e, side=1, lower=1) if full else e / root for e in noise)
    return [by_hand(np, m, m + offset, full) for offset in offsets]


def points(m, root, e):
    return m + (solve_triangular(root, e.T, trans=1, lower=True).T if root.ndim == 2 else e / root)


@jax.jit
def by_jax(m, root, noise):
    return jax.lax.map(lambda e: by_hand(jnp, m, points(m, root, e), root.ndim == 2), noise)


@jax.jit
def by_scan(m, S, noise):
    """The whole run, in mean and precision, with one factorisation a step."""
    full = S.ndim == 2
    factorise = partial(jnp.linalg.cholesky, symmetrize_input=False) if full else jnp.sqrt

    def step(state, e):
        m, S, root = state
        g, H = derivatives(jnp, points(m, root, e), full)
        S = (1 - RHO) * S + RHO * H
        root = factorise(S)
        return (m - RHO * (cho_solve((root, True), g) if full else g / S), S, root), None

    return jax.lax.scan(step, (m, S, factorise(S)), noise)[0][:2]


def start(family):
    precision = 10 * EYE + Z.T @ Z / len(Z)
    return family(
        np.full(D, 0.1), precision=precision if family is blr.Gaussian else np.diag(precision)
    )


def by_learn(q, expectation):
    return deque(blr.learn(q, logistic, rho=RHO, steps=STEPS, expectation=expectation), 1)[0]


def by_loop(q, expectation):
    for _ in range(STEPS):
        q = blr.step(q, blr.natural_gradient(q, logistic, expectation=expectation), RHO)
    return q


def runs(family, run):
    q = start(family)

    def ours():
        return run(q, blr.monte_carlo(SAMPLES, rng=0))

    def theirs():
        noise = np.random.default_rng(0).standard_normal((STEPS, SAMPLES, D))
        return jax.block_until_ready(by_scan(q.mean, q.precision, noise))

    end, (mean, precision) = ours(), theirs()
    np.testing.assert_allclose(end.mean, mean, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(end.precision, precision, rtol=1e-8, atol=1e-8)
    return ours, theirs


def gradients(family, peer, samples=SAMPLES, calls=CALLS):
    """Both sides start from a factorised precision, and draw the same noise from NumPy."""
    q, full = start(family), family is blr.Gaussian
    root = np.linalg.cholesky(q.precision) if full else np.sqrt(q.precision)

    def ours():
        expectation = blr.monte_carlo(samples, rng=0)
        return [blr.natural_gradient(q, logistic, expectation=expectation) for _ in range(calls)]

    def theirs():
        noise = np.random.default_rng(0).standard_normal((calls, samples, D))
        result = peer(q.mean, root, noise)
        return result.block_until_ready() if peer is by_jax else result

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-9)
    return ours, theirs


@jax.jit
def heat_row(std, noise):
    theta = MEANS + std * noise
    ripple = jnp.cos(0.8 * jnp.pi * theta)
    return (0.7 - 0.15 * ripple**2 - 0.65 * jnp.exp(-30 * (theta - 0.5) ** 2)).mean(axis=0)


@jax.jit
def hashed_noise(counter, row):
    """Our generator in JAX: SplitMix64 of a counter, then the Box–Muller transform."""
    pairs, u64 = (len(MEANS) + 1) // 2, np.uint64

    def uniform(ahead):
        z = (counter + ahead.astype(u64)) * u64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> 30)) * u64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * u64(0x94D049BB133111EB)
        return (((z ^ (z >> 31)) >> 12).astype(float) + 0.5) * 2.0**-52

    i = row * DRAWS * pairs + jnp.arange(DRAWS * pairs).reshape(DRAWS, pairs)
    radius, angle = jnp.sqrt(-2 * jnp.log(uniform(2 * i))), 2 * jnp.pi * uniform(2 * i + 1)
    return jnp.hstack([radius * jnp.cos(angle), radius * jnp.sin(angle)])[:, : len(MEANS)]


def heat_maps(hashed):
    """Every cell has fresh draws, inside the timing. The peer's are ours, or else NumPy's."""
    ours = partial(heat_map, MEANS, STDS, DRAWS, 0)

    def theirs():
        rng = np.random.default_rng(0)
        counter, shape = rng.integers(2**64, dtype=np.uint64), (DRAWS, len(MEANS))
        rows = range(len(STDS))
        noise = (hashed_noise(counter, i) if hashed else rng.standard_normal(shape) for i in rows)
        return np.array(list(map(heat_row, STDS, noise)))

    if hashed:
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-10)
    else:  # ℓ spans less than 0.8, which bounds the standard error of a difference.
        errors, bound = ours() - theirs(), 0.4 * np.sqrt(2 / DRAWS)
        np.testing.assert_array_less(errors.std(), bound)
        np.testing.assert_array_less(abs(errors.mean()), 4 * bound / np.sqrt(errors.size))
    return ours, theirs


def races():
    for suffix, samples, calls in ("", SAMPLES, CALLS), (", 256 samples", 256, 60):
        for shape, family in ("diagonal", blr.DiagonalGaussian), ("full", blr.Gaussian):
            for name, peer in ("JAX, compiled loop", by_jax), ("NumPy", by_numpy):
                prepare = partial(gradients, family, peer, samples, calls)
                label = f"Natural gradient, {shape}{suffix}"
                yield Race(label, name, prepare, (calls, calls), "gradient")
    for label, run in ("`learn`", by_learn), ("A loop by hand", by_loop):
        for shape, family in ("diagonal", blr.DiagonalGaussian), ("full", blr.Gaussian):
            prepare = partial(runs, family, run)
            yield Race(f"{label}, {shape}", "lax.scan", prepare, (STEPS, STEPS), "step")
    for name, hashed in ("JAX, our generator", True), ("JAX, NumPy's generator", False):
        prepare = partial(heat_maps, hashed)
        yield Race("Figure 1's heat map", name, prepare, (EVALUATIONS,) * 2, "draw")


RACES = list(races())
