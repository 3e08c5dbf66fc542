import numpy as np
import pytest
from blr_ref._kernels.jit import compiled, plain
from blr_ref.rl.dqn import _Learner

import blr_ref as blr
from blr_ref._base.noise import new_stream
from blr_ref.rl import Settings, _episode, _noisy, _replay, train
from tests.oracles import assert_close

AGENTS = ["adam", "vadam", "adam_independent", "natural"]


def learner(agent, **options):
    return _Learner(Settings(agent, width=5, batch_size=4, **options), 9, np.random.default_rng(0))


def spy(monkeypatch, name, record):
    """Collect record(*arguments) after each call of a function of the episode."""
    original, seen = getattr(_episode, name), []

    def watched(*arguments):
        result = original(*arguments)
        seen.append(record(*arguments))
        return result

    monkeypatch.setattr(_episode, name, watched)
    return seen


def q_values(torch, w, states):
    for n, m in ((4, 5), (5, 5), (5, 2)):
        layer, w = w[: (n + 1) * m].reshape(n + 1, m), w[(n + 1) * m :]
        states = (states if n == 4 else torch.relu(states)) @ layer[:n] + layer[n]
    return states


@pytest.mark.parametrize("agent, n, prior", [("adam", 1, 0), ("adam_independent", 1e4, 100)])
def test_the_adam_agents_equal_pytorch_given_the_same_noise_and_batches(
    monkeypatch, agent, n, prior
):
    torch = pytest.importorskip("torch")
    ours = learner(agent)
    start = np.concatenate([ours.first[0][0, 0], ours.noisy[0][0, 0]])
    d, epsilon = ours.model.n_params, ours.arrays[4][_noisy.EPSILON]
    steps = spy(monkeypatch, "td_gradient", lambda *a: (a[3][0][a[3][1]], epsilon[: d - 25].copy()))
    for _ in range(3):
        ours.episode(plain)

    p = torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.Adam([p], lr=0.01)
    for batch, noise in steps:
        batch, w = torch.tensor(batch), torch.cat([p[:25], p[25:d] + p[d:] * torch.tensor(noise)])
        y = 1 + 0.95 * batch[:, 9] * q_values(torch, w, batch[:, 4:8]).max(1).values.detach()
        chosen = q_values(torch, w, batch[:, :4]).gather(1, batch[:, 8:9].long())[:, 0]
        loss = n * ((chosen - y) ** 2).mean()
        if prior:
            loss = loss + prior * (p**2).sum() / 2 - p[d:].abs().log().sum()
        optimiser.zero_grad(), loss.backward(), optimiser.step()
    assert len(steps) > 20
    assert_close(ours.mean_weights(), p.detach().numpy()[:d], 1e-9)


def test_the_natural_agent_takes_a_positive_step_on_mean_and_variance(monkeypatch):
    ours = learner("natural")
    states, (theta, _, g) = ours.noisy[0], ours.vectors
    seen = spy(monkeypatch, "td_gradient", lambda *_: (states.copy(), theta[25:] + 0, g[25:] + 0))
    ours.episode(plain)
    (m, s, _, _), w, g = seen[0][0][0], seen[0][1], seen[0][2]
    new_m, new_s, _, _ = seen[1][0][1]
    G = s * (w - m) * g + 100
    gradient = np.concatenate([g + 100 * m - G * m, G / 2])
    q = blr.positive_step(blr.DiagonalGaussian(m, precision=s), gradient, 0.001)
    assert_close(new_s, q.precision, 1e-12)
    assert_close(new_m, m - 0.01 * (g + 100 * m) / new_s, 1e-12)


def test_vadam_averages_seven_gradients_and_their_squares_before_one_update(monkeypatch):
    ours = learner("vadam")
    m, states = ours.first[0][0, 0].copy(), ours.first[0]
    seen = spy(monkeypatch, "td_gradient", lambda *a: (a[-1][:25].copy(), states[1, 0].copy()))
    ours.episode(plain)
    means = np.array([g for g, _ in seen[:7]]) / 90
    expected = m - 0.01 * (means.mean(0) + m / 90) / (np.sqrt((means**2).mean(0)) + 1 / 90)
    assert len(np.unique(means, axis=0)) == 7
    assert_close(seen[7][1], expected, 1e-12)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_kernel_equals_the_same_code_in_python(agent):
    a, b = learner(agent), learner(agent)
    assert [a.episode(compiled) for _ in range(3)] == [b.episode(plain) for _ in range(3)]
    assert_close(a.mean_weights(), b.mean_weights(), 1e-8)


def test_factorised_noise_has_rank_one_in_each_layer_and_the_known_variance():
    layout, stream = blr.MLP([4, 5, 5, 2])._layout[1:], new_stream(np.random.default_rng(0))
    draws = np.empty((3000, 42))
    for row in draws:
        _noisy.factorised(stream, layout, np.empty(10), row)
    assert np.linalg.matrix_rank(draws[0, :30].reshape(6, 5)) == 1
    assert np.linalg.matrix_rank(draws[0, 30:].reshape(6, 2)) == 1
    for squares, expected in (draws[:, 0] ** 2, 2 / np.pi), (draws[:, 25] ** 2, (2 / np.pi) ** 0.5):
        assert abs(squares.mean() - expected) < 4 * squares.std() / len(squares) ** 0.5


def test_noise_is_fresh_at_each_step_and_vanishes_with_sigma(monkeypatch):
    weights = spy(monkeypatch, "best_action", lambda *arguments: arguments[2].copy())
    learner("adam").episode(plain)
    assert (weights[0][25:] != weights[1][25:]).all()  # No update has happened yet.
    quiet = learner("adam")
    quiet.noisy[0][0, 0, 42:], mean = 0.0, quiet.mean_weights()
    weights.clear()
    quiet.episode(plain)
    assert (weights[0] == mean).all()


def test_the_time_limit_is_no_fall_and_its_target_bootstraps(monkeypatch):
    monkeypatch.setattr(_episode, "_TIME_LIMIT", 5)  # too short for the pole to fall
    ours = learner("adam")
    assert ours.episode(plain) == 5 and ours.buffer[:5, _replay.ALIVE].all()
    ours.buffer[3, _replay.ALIVE], theta, y = 0.0, ours.vectors[0], np.empty(2)
    batch = (ours.buffer, np.array([4, 3]), *ours.model._workspace(2)[:2])
    _episode.td_targets(_episode.RELU, ours.model._layout, theta, batch, 0.95, y)
    assert_close(y, [1 + 0.95 * ours.model(theta, ours.buffer[4:5, 4:8]).max(), 1], 1e-12)


def test_a_target_network_stays_frozen_for_its_period(monkeypatch):
    used = spy(monkeypatch, "td_targets", lambda *arguments: arguments[2].copy())
    ours = learner("adam", target_period=3)
    ours.episode(plain), ours.episode(plain)
    changed = [bool((a != b).any()) for a, b in zip(used[:6], used[1:7], strict=True)]
    assert changed == [False, False, True] * 2


def test_a_full_buffer_forgets_its_oldest_transition():
    buffer = np.zeros((3, _replay.WIDTH))
    for count in range(5):
        _replay.store(buffer, count, np.full(4, count), 1, np.zeros(4), False)
    assert sorted(buffer[:, 0]) == [2, 3, 4]


def test_divergence_names_the_step_and_carries_finite_weights():
    with pytest.raises(blr.DomainError, match="at step .* diverged") as caught:
        list(train(Settings("natural", rho=1e3), episodes=200, rng=0))
    assert np.isfinite(caught.value.last).all()


@pytest.mark.parametrize(
    "name, value",
    [("agent", "sgd"), ("rho", 0), ("discount", 1.5), ("batch_size", 10**7), ("width", 0)],
)
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        Settings(**{name: value})
