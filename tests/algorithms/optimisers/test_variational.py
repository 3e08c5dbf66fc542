"""Vprop and Vadam against the textbook, and IVON against `ivon-opt`, on the same noise."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import sem

import blr_ref as blr
from blr_ref.algorithms import adam, ivon, rmsprop, vadam, vprop
from tests.algorithms.problem import DELTA, START, STEPS, N, draws, gradients, logistic, torch_terms
from tests.oracles import assert_close

each_draw = pytest.mark.parametrize(("size", "n_samples"), [(1, 1), (6, 3), (N, 1)])
OPTIONS = dict(steps=STEPS, rho=0.02, rng=3, beta2=0.95)


@each_draw
@pytest.mark.parametrize("precision", [None, 10.0])
@pytest.mark.parametrize("algorithm", [vprop, vadam])
def test_vprop_and_vadam_match_the_textbook(algorithm, precision, size, n_samples):
    """In the paper's units: mean gradients, and a precision of Ns + δ."""
    path, u, s = [m := START], 0.0, ((precision or DELTA) - DELTA) / N
    for t, (rows, noise) in enumerate(draws(3, size, n_samples), start=1):
        thetas = m + noise / np.sqrt(N * s + DELTA)
        g = np.array([gradients(theta)[rows].mean(axis=0) for theta in thetas])
        s, direction = 0.95 * s + 0.05 * np.mean(g**2, axis=0), g.mean(axis=0) + DELTA / N * m
        u = 0.9 * u + 0.1 * direction
        if algorithm is vprop:
            m = m - 0.02 * direction / (np.sqrt(s) + DELTA / N)
        else:
            m = m - 0.02 * u / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.95**t)) + DELTA / N)
        path.append(m)
    options = dict(batch_size=size, n_samples=n_samples, precision=precision, **OPTIONS)
    result = algorithm(logistic(), START, **options)
    assert_close(result.history.means, path, 1e-10)
    assert_close(result.q.precision, N * s + DELTA, 1e-10)


@pytest.mark.parametrize(("noisy", "plain"), [(vprop, rmsprop), (vadam, adam)])
def test_without_noise_or_prior_they_are_rmsprop_and_adam(noisy, plain):
    options = dict(batch_size=6, n_samples=0, precision=1e-30, **OPTIONS)
    expected = plain(logistic(0.0), START, eps=0.0, **options).history.means
    assert_close(noisy(logistic(0.0), START, **options).history.means, expected, 1e-10)


@pytest.mark.parametrize("size", [1, 5, 15])
def test_vprops_precision_shrinks_with_the_batch_size(size):
    """Gradients that sum to zero, as at an optimum: E[ĝ²]/N = Σgᵢ² (N − M)/(M(N − 1))."""
    rows = np.random.default_rng(0).normal(size=(N, 1))
    rows -= rows.mean()
    loss = blr.Loss(lambda t: t @ t, lambda t: 2 * t, per_example_gradients=lambda t: rows)
    options = dict(steps=150, rho=1e-3, batch_size=size, precision=1e-6, beta2=0.95)
    found = [
        vprop(loss, [0.0], rng=seed, records=1, **options).q.precision[0] for seed in range(12)
    ]
    expected = np.sum(rows**2) * (N - size) / (size * (N - 1))
    assert abs(np.mean(found) - expected) < 4 * sem(found) < expected / 2


def peers_path(monkeypatch, start, mean_loss, batches, **options):
    """The means and precisions of `ivon-opt`, with its noise replaced by ours."""
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("ivon")
    theta, means, precisions = torch.tensor(start, requires_grad=True), [], []
    optimizer = peer.IVON([theta], **options)
    for rows, noise in batches:
        for epsilon in noise:
            monkeypatch.setattr(torch, "randn", lambda *_, e=epsilon, **__: torch.tensor(e))
            with optimizer.sampled_params(train=True):
                optimizer.zero_grad()
                mean_loss(torch, theta, rows).backward()
        optimizer.step()
        hess = optimizer.param_groups[0]["hess"].numpy()
        means.append(theta.detach().numpy().copy())
        precisions.append(options["ess"] * (hess + options["weight_decay"]))
    return np.array(means), np.array(precisions)


@each_draw
def test_ivon_matches_ivon_opt(monkeypatch, size, n_samples):
    means, precisions = peers_path(
        monkeypatch,
        START,
        lambda *arguments: torch_terms(*arguments).mean(),
        draws(3, size, n_samples),
        lr=0.02 / (1 + DELTA / N),  # which it multiplies by hess_init + weight_decay
        ess=N,
        weight_decay=DELTA / N,
        beta2=0.95,
    )
    result = ivon(logistic(), START, batch_size=size, n_samples=n_samples, **OPTIONS)
    assert_close(result.history.means[1:], means, 1e-10)
    assert_close(result.q.precision, precisions[-1], 1e-10)


def test_the_printed_trace_is_that_of_ivon_opt(monkeypatch):
    page = (Path(__file__).parents[3] / "derivations" / "17-ivon.md").read_text(encoding="utf-8")
    trace = np.loadtxt(re.search(r'TRACE = """\n(.*?)"""', page, re.DOTALL)[1].splitlines())
    means, precisions = peers_path(
        monkeypatch,
        np.array([1.0]),
        lambda torch, theta, rows: 2 * theta @ theta,
        [(None, np.array([[epsilon]])) for epsilon in trace[:, 1]],
        lr=0.1,
        rescale_lr=False,
        ess=1,
        weight_decay=0.5,
        beta2=0.9,
    )
    assert len(trace) == 5
    np.testing.assert_allclose(trace[:, -2:], np.hstack([precisions, means]), rtol=0, atol=5e-7)


def test_ivon_finds_the_best_gaussian_and_not_laplaces():
    """For ℓ = exp θ − 3θ that has s = 3 and m = log 3 − 1/6. Each coordinate is a replicate."""
    loss = blr.Loss(lambda t: np.sum(np.exp(t) - 3 * t), lambda t: np.exp(t) - 3)
    q = ivon(loss, np.zeros(50), steps=3000, rho=0.005, rng=0).q
    assert abs(q.mean.mean() - (np.log(3) - 1 / 6)) < 4 * sem(q.mean) < 0.03
    assert abs(q.precision.mean() - 3) < 4 * sem(q.precision) < 0.3


BOWL = blr.Loss(lambda t: 2 * t @ t, lambda t: 4 * t)


@pytest.mark.filterwarnings("error")
def test_ivons_defaults_learn_the_curvature():
    assert ivon(BOWL, np.ones(50), steps=0, rho=0.01).q.precision.tolist() == [1] * 50
    s = ivon(BOWL, np.ones(50), steps=2000, rho=0.01, rng=0).q.precision
    assert abs(s.mean() - 4) < 4 * sem(s) < 0.3


@pytest.mark.parametrize("algorithm", [vprop, vadam, ivon])
@pytest.mark.parametrize("options", [{"steps": 200, "beta2": 0.99999}, {"steps": 5}])
def test_a_run_too_short_to_learn_the_curvature_warns(algorithm, options):
    with pytest.warns(UserWarning, match="starting precision") as caught:
        algorithm(BOWL, [3.0], rho=0.01, rng=0, **options)
    assert caught[0].filename == __file__


def test_ivons_precision_stays_positive_where_the_loss_curves_down():
    waves = blr.Loss(lambda t: np.cos(t).sum(), lambda t: -np.sin(t), prior_precision=0.1)
    options = dict(steps=30, rho=1e-3, beta2=0.5, precision=4.0, rng=0)
    assert (ivon(waves, np.zeros(20), **options).q.precision > 0).all()
    with pytest.raises(blr.DomainError, match="precision"):
        blr.algorithms.von(waves, np.zeros(20), curvature="reparameterization", **options)


def test_without_prior_or_samples_vadam_starts_as_adam_does():
    loss = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh)
    options = dict(steps=50, rho=0.1, beta2=0.9, n_samples=0)
    expected = blr.algorithms.adam(loss, [1.0, -2.0], eps=0, **options).history.means
    assert_close(blr.algorithms.vadam(loss, [1.0, -2.0], **options).history.means, expected, 1e-12)
