import numpy as np
import pytest

from blr_ref.rl import CartPole


def balance(state):
    return int(state @ [0.1, 0.5, 10.0, 2.0] > 0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("skilled", [False, True])
def test_each_step_equals_gymnasiums(seed, skilled):
    peer = pytest.importorskip("gymnasium").make("CartPole-v1")
    peer.reset(seed=seed)
    ours, rng, ends = CartPole(peer.unwrapped.state), np.random.default_rng(seed), (False, False)
    while not any(ends):
        peer.unwrapped.state = ours.state  # An upright pole would amplify rounding errors.
        action = balance(ours.state) if skilled else int(rng.integers(2))
        (state, *ends), (_, reward, *peer_ends, _) = ours.step(action), peer.step(action)
        np.testing.assert_allclose(state, peer.unwrapped.state, rtol=0, atol=1e-13)
        assert ends == peer_ends and reward == 1
    assert ends == [not skilled, skilled]


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    "position, degrees, falls", [(2.41, 0, True), (0, 12.1, True), (2.39, 11.9, False)]
)
def test_the_bounds(sign, position, degrees, falls):
    start = [sign * position, 0, sign * np.radians(degrees), 0]
    assert CartPole(start).step(0)[1:] == (falls, False)


def test_a_wrong_action_and_a_finished_episode_are_refused():
    game = CartPole([3, 0, 0, 0])
    with pytest.raises(ValueError, match="action must be 0"):
        game.step(-1)
    game.step(1)
    with pytest.raises(ValueError, match="episode is over"):
        game.step(1)
