import numpy as np
import pytest

from blr_ref.rl import CartPole, Settings, train
from blr_ref.rl.cartpole import play_together
from blr_ref.rl.dqn import Learner


def alone(policy, start):
    game, length, ends = CartPole(start), 0, [False]
    while not any(ends):
        _, *ends = game.step(int(policy(game.state)))
        length += 1
    return length


@pytest.mark.parametrize("gains", [[0.1, 0.5, 10, 2], [0, 0, 1, 0]])
def test_games_played_together_last_as_long_as_each_does_alone(gains):
    starts = np.random.default_rng(0).uniform(-0.05, 0.05, (4, 4))
    starts[2, 1] = 0.3  # falls at once

    def policy(states):
        return np.dot(gains, states) > 0

    assert list(play_together(policy, starts)) == [alone(policy, start) for start in starts.T]


def test_evaluation_is_greedy_in_the_mean_weights():
    training = train(Settings(sigma0=5.0), episodes=0, rng=3)
    learner = training._learner
    learner.plain.mean[:] = 0.0
    learner.plain.mean[[48, 49]] = 1, -1  # The first two units read ±angle,
    mu = learner.noisy.mean[:650]
    mu[:] = 0.0
    mu[[0, 25, 601, 602]] = 1.0  # and reach Q(right) and Q(left).
    starts = np.random.default_rng(1).uniform(-0.05, 0.05, (4, 6)).T
    expected = [alone(lambda state: state[2] > 0, start) for start in starts]
    assert list(training.evaluate(6, rng=1)) == expected and min(expected) > 20


def test_evaluation_leaves_training_as_it_was():
    watched, left = (train(Settings(batch_size=4), episodes=4, rng=0) for _ in range(2))
    for a, b in zip(watched, left, strict=True):
        watched.evaluate(3)
        assert a == b and watched.steps == left.steps
    assert (watched._learner.mean_weights() == left._learner.mean_weights()).all()
    with pytest.raises(ValueError, match="episodes"):
        watched.evaluate(0)


def test_the_warm_up_stores_true_transitions_of_a_fair_coin_and_learns_nothing():
    learner = Learner(Settings(warmup=900), 0, np.random.default_rng(0))
    rows = learner.buffer.rows
    assert (learner.buffer.count, len(rows), learner.updates) == (900, 900, 0)
    assert abs(rows[:, 8].mean() - 0.5) < 4 * 0.5 / 30 and not rows[:100, 9].all()
    for row in rows[:100]:
        after, fell, _ = CartPole(row[:4]).step(int(row[8]))
        assert (after == row[4:8]).all() and fell != row[9]
