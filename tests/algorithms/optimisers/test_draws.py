"""Recorded and supplied draws, against loops that share no code with ours."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import blr_ref as blr
from blr_ref import algorithms
from blr_ref.algorithms import Draws

pytestmark = pytest.mark.filterwarnings("ignore:after .* steps")
N, START = 40, np.array([0.1, -0.2, 0.3])
X = np.random.default_rng(0).normal(size=(N, 2))
Y = 1.0 * (X @ [1.0, -1.0] + np.random.default_rng(1).logistic(size=N) > 0)
RISK = blr.Risk(blr.Linear(2), X, Y, likelihood="logistic", prior_precision=1.0)
OPTIONS = dict(steps=20, records=20, rho=0.01, batch_size=8)


def mean_loss(torch, theta, rows):
    f = torch.tensor(X[rows]) @ theta[:2] + theta[2]
    return torch.nn.functional.binary_cross_entropy_with_logits(f, torch.tensor(Y[rows]))


def test_pytorchs_adam_replays_a_recorded_run():
    torch = pytest.importorskip("torch")
    ours = algorithms.adam(RISK, START, eps=N * 1e-8, rng=(draws := Draws(0)), **OPTIONS)
    theta = torch.tensor(START, requires_grad=True)
    adam = torch.optim.Adam([theta], lr=0.01, weight_decay=1 / N)
    for rows, mean in zip(draws.batches, ours.history.means[1:], strict=True):
        adam.zero_grad()
        mean_loss(torch, theta, rows).backward()
        adam.step()
        assert_allclose(theta.detach(), mean, atol=1e-12)


def test_ivon_follows_ivon_opt_on_its_draws():
    torch, ivon = pytest.importorskip("torch"), pytest.importorskip("ivon")
    torch.manual_seed(0)
    theta = torch.tensor(START, requires_grad=True)
    theirs = ivon.IVON(
        [theta], lr=0.01, ess=N, beta2=0.9, weight_decay=1 / N, hess_init=1.0, rescale_lr=False
    )
    batches = [np.random.default_rng(t).integers(N, size=8 - t % 2) for t in range(20)]
    noise, means = [], [START]
    for rows in batches:
        root = (N * theirs.param_groups[0]["hess"].numpy() + 1) ** 0.5
        with theirs.sampled_params(train=True):
            noise.append((theta.detach().numpy() - means[-1]) * root)
            theirs.zero_grad()
            mean_loss(torch, theta, rows).backward()
        theirs.step()
        means.append(theta.detach().numpy().copy())
    draws = Draws(batches=batches, noise=noise)
    ours = algorithms.ivon(RISK, START, beta2=0.9, rng=draws, **OPTIONS)
    assert_allclose(ours.history.means, means, atol=1e-10)


@pytest.mark.parametrize(
    "name, own",
    [(name, {}) for name in ("sgd", "saga", "svrg", "ivon", "vadam", "vogn", "bayes_binn")]
    + [("vadam", dict(n_samples=3)), ("slang", dict(rank=2)), ("dropout_sgd", dict(keep=0.8))]
    + [("straight_through", {}), ("natural_evolution_strategies", dict(batch_size=...))],
)
def test_recording_changes_nothing_and_the_record_fixes_the_run(name, own):
    options = {k: v for k, v in (OPTIONS | own).items() if v is not ...}

    def means(rng):
        return getattr(algorithms, name)(RISK, START, rng=rng, **options).history.means

    plain = means(0)
    assert_array_equal(means(draws := Draws(0)), plain)
    assert_array_equal(means(Draws(1, batches=draws.batches, noise=draws.noise)), plain)
    assert not np.array_equal(means(1), plain)


def test_a_q_of_ones_own_gets_matrices_of_supplied_noise():
    class Walk(blr.Optimiser):
        per_sample = True

        def init(self, mean, precision):
            def sample(n, rng):
                return mean + 2 * rng.normal(size=(n, 3, 1))[..., 0]

            return SimpleNamespace(q=SimpleNamespace(mean=mean, sample=sample))

        def update(self, state, data, prior, rho):
            return self.init(data[0].theta, None)

    noise = np.random.default_rng(0).normal(size=(20, 3, 1)) / 100
    result = algorithms.run(Walk(), RISK, START, n_samples=1, rng=Draws(noise=noise), **OPTIONS)
    assert_allclose(result.q.mean, START + 2 * noise.sum((0, 2)))


@pytest.mark.filterwarnings("ignore:the loss at the mean rose")  # It sees one example only.
def test_a_run_long_enough_to_compile_obeys():
    draws = Draws(batches=[[0]] * 6001)
    result = algorithms.sgd(RISK, START, steps=6001, rho=1e-3, rng=draws)
    m, x = START, np.r_[X[0], 1]
    for _ in range(6001):
        m = m - 1e-3 * (N * x * (1 / (1 + np.exp(-x @ m)) - Y[0]) + m)
    assert_allclose(result.q.mean, m)


def test_a_resumed_run_goes_on_with_its_draws_or_takes_new_ones():
    whole = algorithms.ivon(RISK, START, rng=(record := Draws(0)), **OPTIONS)
    draws = Draws(batches=record.batches, noise=record.noise)
    half = algorithms.ivon(RISK, START, rng=draws, **OPTIONS | dict(steps=10))
    rest = Draws(batches=record.batches[10:], noise=record.noise[10:])
    for start, rng in (half, None), (pickle.loads(pickle.dumps(half)), None), (half, rest):
        assert_array_equal(algorithms.ivon(RISK, start, steps=10, rng=rng).q.mean, whole.q.mean)
    assert len(draws.noise) == len(rest.noise) == 10


@pytest.mark.parametrize(
    "name, given, message",
    [
        ("ivon", dict(noise=np.zeros((19, 3))), "ran out at draw 20"),
        ("ivon", dict(noise=np.zeros((40, 4))), "does not fit draw 2"),
        ("ivon", dict(noise=np.zeros((40, 2))), "does not fit draw 1"),
        ("ivon", dict(noise=[[np.nan] * 3]), "noise"),
        ("adam", dict(batches=[[0, 1]]), "ran out after 1"),
        ("adam", dict(batches=[[0, N]]), "from 0 to 39"),
        ("adam", dict(batches=[[0.5]]), "integers"),
        ("adam", dict(batches=[range(9)]), "batch_size"),
        ("saga", dict(batches=[[1, 1]]), "repeats"),
    ],
)
def test_draws_that_do_not_fit_are_refused(name, given, message):
    with pytest.raises(ValueError, match=message):
        getattr(algorithms, name)(RISK, START, rng=Draws(**given), **OPTIONS)
