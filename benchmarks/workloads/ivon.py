"""An IVON step on a tanh network with squared loss, in minibatches of 32.

Given our minibatches and noise, each peer must arrive at our mean and precision. When timed it
draws its own, in bulk. `ivon-opt` is under the GPL, and is only called.
"""

from functools import partial
from unittest.mock import patch

import ivon
import jax
import jax.numpy as jnp
import numpy as np
import torch

import blr_ref as blr
from blr_ref._base.noise import Batches, Stream
from blr_ref._base.twins import speed_up

from . import Race

N, BATCH, PRIOR, RHO, BETA1, BETA2 = 512, 32, 1.0, 0.01, 0.9, 0.99
CHECKED_STEPS = 25
# inputs, hidden units, samples, and the steps in one call of ours or of the scan
SIZES = [(2, 16, 1, 30_000), (2, 16, 10, 4000), (13, 50, 1, 6000), (13, 50, 10, 800)]


def problem(n, m):
    rng, model = np.random.default_rng(0), blr.MLP([n, m, 1])
    X = rng.standard_normal((N, n))
    y = np.sin(X.sum(axis=1) / n**0.5) + 0.1 * rng.standard_normal(N)
    risk = blr.Risk(model, X, y, likelihood="squared", prior_precision=PRIOR)
    return risk, X, y, model.init(rng)


def ours(risk, start, samples, steps, beta2=BETA2):
    options = dict(rho=RHO, batch_size=BATCH, n_samples=samples, beta1=BETA1, beta2=beta2)
    return blr.algorithms.ivon(risk, start, steps=steps, rng=0, records=1, **options).q


def our_draws(samples, d):
    """The minibatches and noise of the first steps of `ours`."""
    rng = np.random.default_rng(0)
    batches, normals = iter(Batches(rng, N, BATCH)), Stream(rng)
    rows, noise = np.empty((CHECKED_STEPS, BATCH), int), np.empty((CHECKED_STEPS, samples, d))
    for t in range(CHECKED_STEPS):
        rows[t], noise[t] = next(batches), [normals.normal(d) for _ in range(samples)]
    return rows, noise


def check(peer, risk, start, samples):
    """`peer` maps (β₂, rows, noise) to a mean and a precision. A short run needs a low β₂."""
    twin = speed_up(risk, 10**6)  # What is timed is the twin, which so short a run would not take.
    q = ours(twin, start, samples, CHECKED_STEPS, beta2=0.9)
    mean, precision = peer(0.9, *our_draws(samples, start.size))
    np.testing.assert_allclose(mean, q.mean, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(precision, q.precision, rtol=1e-8)


def gradient(theta, X, y):
    """X ends in a column of ones, for the first layer's biases."""
    m = (theta.size - 1) // (X.shape[1] + 1)
    W, w, b = theta[: -m - 1].reshape(-1, m), theta[-m - 1 : -1], theta[-1]
    H = jnp.tanh(X @ W)
    r = N / BATCH * (H @ w + b - y)
    D = r[:, None] * w * (1 - H * H)
    return jnp.concatenate([(X.T @ D).ravel(), r @ H, r.sum(keepdims=True)])


@jax.jit
def scan(X, y, start, beta2, rows, noise):
    def step(state, draws):
        (m, s, u), (t, rows, epsilon) = state, draws
        offsets, at = epsilon * jax.lax.rsqrt(s), partial(gradient, X=X[rows], y=y[rows])
        g = jax.vmap(at)(m + offsets) if len(offsets) > 1 else at(m + offsets[0])[None]
        u = BETA1 * u + (1 - BETA1) * g.mean(0)
        change = (1 - beta2) * (s * (offsets * g).mean(0) + PRIOR - s)
        s = s + change + change**2 / (2 * s)
        return (m - RHO * (u / (1 - BETA1**t) + PRIOR * m) / s, s, u), None

    state = start, jnp.full_like(start, N + PRIOR), jnp.zeros_like(start)
    draws = jnp.arange(1.0, len(rows) + 1), rows, noise
    return jax.lax.scan(step, state, draws)[0][:2]


def against_scan(n, m, samples, steps):
    risk, X, y, start = problem(n, m)
    data = map(jnp.asarray, (np.column_stack([X, np.ones(N)]), y, start))
    run, rng = partial(scan, *data), np.random.default_rng(0)
    check(run, risk, start, samples)

    def peer():  # NumPy draws normals faster than jax.random does.
        rows = rng.integers(N, size=(steps, BATCH))
        noise = rng.standard_normal((steps, samples, start.size))
        return jax.block_until_ready(run(BETA2, rows, noise))

    return partial(ours, risk, start, samples, steps), peer


def torch_steps(X, y, start, samples, beta2, batches):
    """One flat parameter, so that the optimiser has no list of tensors to walk."""
    theta, n = torch.tensor(start, requires_grad=True), X.shape[1]
    m = (start.size - 1) // (n + 2)
    options = dict(ess=N, weight_decay=PRIOR / N, beta1=BETA1, beta2=beta2, rescale_lr=False)
    optimizer = ivon.IVON([theta], lr=RHO, **options)
    for rows in torch.from_numpy(batches):
        inputs, targets = X[rows], y[rows]
        for _ in range(samples):
            with optimizer.sampled_params(train=True):
                optimizer.zero_grad()
                W, c, w, b = theta.split([n * m, m, m, 1])
                f = torch.addmv(b, torch.addmm(c, inputs, W.view(n, m)).tanh(), w)
                (torch.nn.functional.mse_loss(f, targets) / 2).backward()
        optimizer.step()
    return theta.detach().numpy(), N * optimizer.param_groups[0]["hess"].numpy() + PRIOR


def against_torch(n, m, samples, steps, peer_steps):
    risk, X, y, start = problem(n, m)
    run = partial(torch_steps, torch.tensor(X), torch.tensor(y), start, samples)

    def on_our_noise(beta2, rows, noise):
        with patch("torch.randn", side_effect=list(torch.tensor(noise).flatten(0, 1))):
            return run(beta2, rows)

    def peer():
        return run(BETA2, np.random.default_rng(0).integers(N, size=(peer_steps, BATCH)))

    check(on_our_noise, risk, start, samples)
    return partial(ours, risk, start, samples, steps), peer


def races(n, m, samples, steps):
    name, few = f"IVON, {n}-{m}-1, {samples} sample" + "s" * (samples > 1), 400 // samples
    scanned = partial(against_scan, n, m, samples, steps)
    eager = partial(against_torch, n, m, samples, steps, few)
    yield Race(name, "lax.scan", scanned, (steps, steps), "step")
    yield Race(name, "PyTorch, ivon-opt", eager, (steps, few), "step")


RACES = [race for size in SIZES for race in races(*size)]
