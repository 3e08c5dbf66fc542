import numpy as np
import pytest

import blr_ref as blr
from blr_ref._base.noise import Stream
from blr_ref.rl import Settings, agents, cartpole, dqn, train
from blr_ref.rl.replay import Batch, ReplayBuffer
from tests.oracles import assert_close

# At width 5 there are 25 plain weights and 42 noisy ones.


def learner(agent, **options):
    settings = Settings(agent, width=5, batch_size=4, **options)
    return dqn.Learner(settings, 9, np.random.default_rng(0))


def spy(monkeypatch, owner, name, record):
    """Collect record(result, *arguments) after each call of a function."""
    original, seen = getattr(owner, name), []

    def watched(*arguments):
        result = original(*arguments)
        seen.append(record(result, *arguments))
        return result

    monkeypatch.setattr(owner, name, watched)
    return seen


def stream(seed=0):
    return Stream(np.random.default_rng(seed))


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
    start, d = np.concatenate([ours.plain.mean, ours.noisy.mean]), ours.network.n_params
    steps = spy(monkeypatch, ours, "learn", lambda _, draws, batch, y: (batch, draws[0][1]))
    for _ in range(3):
        ours.episode()

    p = torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.Adam([p], lr=0.01)
    for batch, noise in steps:
        states, after, actions, alive = map(torch.tensor, batch)
        w = torch.cat([p[:25], p[25:d] + p[d:] * torch.tensor(noise)])
        y = 1 + 0.95 * alive * q_values(torch, w, after).max(1).values.detach()
        chosen = q_values(torch, w, states).gather(1, actions[:, None].long())[:, 0]
        loss = n * ((chosen - y) ** 2).mean()
        if prior:
            loss = loss + prior * (p**2).sum() / 2 - p[d:].abs().log().sum()
        optimiser.zero_grad(), loss.backward(), optimiser.step()
    assert len(steps) > 20
    assert_close(ours.mean_weights(), p.detach().numpy()[:d], 1e-9)


def test_the_natural_agent_takes_a_positive_step_on_mean_and_variance(monkeypatch):
    ours = learner("natural")
    seen = spy(monkeypatch, dqn, "td_gradient", lambda g, _, w, *rest: (ours.noisy, w, g))
    ours.episode()
    (old, w, g), (new, _, _) = seen[:2]
    m, s, w, g = old.mean, old.precision, w[25:], 1e4 * g[25:]
    G = s * (w - m) * g + 100
    gradient = np.concatenate([g + 100 * m - G * m, G / 2])
    q = blr.positive_step(blr.DiagonalGaussian(m, precision=s), gradient, 0.001)
    assert_close(new.precision, q.precision, 1e-12)
    assert_close(new.mean, m - 0.01 * (g + 100 * m) / new.precision, 1e-12)


def test_vadam_averages_seven_gradients_and_their_squares_before_one_update(monkeypatch):
    ours = learner("vadam")
    m = ours.plain.mean
    seen = spy(monkeypatch, dqn, "td_gradient", lambda g, *_: (g[:25], ours.plain.mean))
    ours.episode()
    means = np.array([g for g, _ in seen[:7]])
    expected = m - 0.01 * (means.mean(0) + m / 90) / (np.sqrt((means**2).mean(0)) + 1 / 90)
    assert len(np.unique(means, axis=0)) == 7
    assert_close(seen[7][1], expected, 1e-12)


def test_vadam_shakes_mu_and_sigma_by_a_hundredth_of_their_standard_deviation():
    agent, n = agents.AGENTS["vadam"], 20_000
    state = agent.init(np.zeros(n), np.zeros(n))._replace(precision=np.repeat([4.0, 25.0], n))
    w = agent.weights(state, np.full(n, 3.0), stream())
    assert w.std() == pytest.approx(0.01 * np.hypot(1 / 2, 3 / 5), rel=4 / np.sqrt(2 * n))


@pytest.mark.parametrize("agent", ["adam", "adam_independent", "natural"])
def test_the_first_noise_is_sigma0_over_the_root_of_the_inputs(agent):
    ours = learner(agent, sigma0=0.3)
    theta, epsilon = ours.draw()
    expected = np.concatenate([np.zeros(25), 0.3 / np.sqrt(5) * epsilon])
    assert_close(theta - ours.mean_weights(), expected, 1e-12)


def test_factorised_noise_has_rank_one_in_each_layer_and_the_known_variance():
    source = stream()
    draws = np.array([agents.factorised(source, [5, 5, 2]) for _ in range(3000)])
    assert np.linalg.matrix_rank(draws[0, :30].reshape(6, 5)) == 1
    assert np.linalg.matrix_rank(draws[0, 30:].reshape(6, 2)) == 1
    for squares, expected in (draws[:, 0] ** 2, 2 / np.pi), (draws[:, 25] ** 2, (2 / np.pi) ** 0.5):
        assert abs(squares.mean() - expected) < 4 * squares.std() / len(squares) ** 0.5


def test_noise_is_fresh_at_each_step_and_vanishes_with_sigma(monkeypatch):
    ours = learner("adam")
    weights = spy(monkeypatch, ours, "draw", lambda draw: draw[0])
    ours.episode()
    assert (weights[0][25:] != weights[1][25:]).all()  # No update has happened yet.
    ours.noisy.mean[42:] = 0.0
    assert (ours.draw()[0] == ours.mean_weights()).all()


def test_the_time_limit_is_no_fall_and_its_target_bootstraps(monkeypatch):
    monkeypatch.setattr(cartpole, "TIME_LIMIT", 5)  # too short for the pole to fall
    ours = learner("adam")
    assert ours.episode() == 5 and ours.buffer.sample(stream(), 100).alive.all()
    theta, after = ours.mean_weights(), ours.buffer.rows[:2, 4:8]
    y = dqn.td_targets(ours.network, theta, Batch(None, after, None, np.array([1, 0])), 0.95)
    assert_close(y, [1 + 0.95 * ours.network(theta, after[:1]).max(), 1], 1e-12)


def test_a_target_network_stays_frozen_for_its_period(monkeypatch):
    used = spy(monkeypatch, dqn, "td_targets", lambda y, network, theta, *_: theta)
    ours = learner("adam", target_period=3)
    ours.episode(), ours.episode()
    changed = [bool((a != b).any()) for a, b in zip(used[:6], used[1:7], strict=True)]
    assert changed == [False, False, True] * 2


def test_a_full_buffer_forgets_its_oldest_transition():
    buffer = ReplayBuffer(3)
    for count in range(5):
        buffer.add(np.full(4, count), 1, np.zeros(4), False)
    assert set(buffer.sample(stream(), 100).states[:, 0]) == {2, 3, 4}


def test_divergence_names_the_step_and_carries_finite_weights():
    with pytest.raises(blr.DomainError, match="at step .* diverged") as caught:
        list(train(Settings("natural", rho=1e200), episodes=20, rng=0))
    assert np.isfinite(caught.value.last).all()


@pytest.mark.parametrize(
    "name, value",
    [("agent", "sgd"), ("rho", 0), ("discount", 1.5), ("batch_size", 10**7), ("width", 0)]
    + [("warmup", -1)],
)
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        Settings(**{name: value})
