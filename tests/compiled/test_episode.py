from itertools import islice, product

import numpy as np
import pytest

import blr_ref as blr
from blr_ref._base.twins import twins
from blr_ref._compiled import cache
from blr_ref.algorithms.optimisers.adam import Adam
from blr_ref.rl import Settings, agents, cartpole, train
from blr_ref.rl.dqn import Learner
from tests.oracles import assert_close

pytestmark = pytest.mark.skipif(not cache.available(), reason="needs Numba")


def learner(settings, seed=0, episodes=1000):
    return Learner(settings, episodes, np.random.default_rng(seed))


def assert_same(twin, reference):
    assert twin.stream.position == reference.stream.position
    assert (twin.updates, twin.buffer.count) == (reference.updates, reference.buffer.count)
    assert_close(twin.buffer.rows[:200], reference.buffer.rows[:200], 1e-10)
    assert_close(twin.target, reference.target, 1e-8)
    for a, b in zip(twin.plain + twin.noisy, reference.plain + reference.noisy, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("agent", agents.AGENTS)
def test_the_twin_plays_and_learns_as_the_reference_does(agent):
    for seed, (target_period, warmup) in enumerate(product([0, 3], [0, 25])):
        rng = np.random.default_rng(seed)
        settings = Settings(
            agent, rho=rng.uniform(0.001, 0.02), discount=rng.uniform(0.5, 1),
            batch_size=rng.integers(1, 20), capacity=rng.integers(20, 60),
            width=rng.integers(1, 12), sigma0=rng.uniform(0.1, 1), target_period=target_period,
            warmup=warmup,
        )  # fmt: skip
        twin, reference = learner(settings, seed), learner(settings, seed)
        play = twins().episode(twin)
        for _ in range(4):
            assert play() == reference.episode()
        assert reference.updates > 10
        assert_same(twin, reference)


def test_each_can_go_on_from_where_the_other_stopped_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(cartpole, "TIME_LIMIT", 5)
    mixed, reference = (learner(Settings(batch_size=4, target_period=4)) for _ in range(2))
    twin = twins().episode(mixed)
    for play in twin, mixed.episode, twin:
        assert play() == reference.episode() == 5
    assert_same(mixed, reference)


def test_both_report_an_overflow_at_the_same_step_with_the_same_last_weights():
    errors = []
    first, second = (learner(Settings(rho=1e200, batch_size=2)) for _ in range(2))
    for play in twins().episode(first), second.episode:
        with pytest.raises(blr.DomainError, match="at step 2, the Q-network diverged") as caught:
            play()
        errors.append(caught.value)
    np.testing.assert_allclose(errors[0].last, errors[1].last, rtol=1e-9)


def test_a_long_run_takes_the_twin_and_begins_as_a_short_one_does(monkeypatch):
    short = list(train(Settings(), episodes=8, rng=0))
    monkeypatch.delattr(Learner, "episode")
    assert list(islice(train(Settings(), episodes=1000, rng=0), 8)) == short


def test_short_runs_large_networks_and_replaced_methods_are_left_to_the_reference(monkeypatch):
    assert twins().episode(learner(Settings(), episodes=5)) is None
    assert twins().episode(learner(Settings(width=500))) is None
    monkeypatch.setattr(Adam, "update", lambda self, state, *_: state)
    assert twins().episode(learner(Settings())) is None


def test_without_numba_a_long_run_takes_the_reference(monkeypatch):
    monkeypatch.setattr(cache, "available", lambda: False)
    assert twins().episode(learner(Settings())) is None
    assert next(train(Settings(), episodes=1000, rng=0)) == learner(Settings()).episode()
