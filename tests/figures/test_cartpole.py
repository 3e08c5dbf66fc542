import numpy as np
import pytest

from blr_ref import rl
from blr_ref.figures.making import Run, make
from blr_ref.figures.registry import select
from blr_ref.figures.report import cartpole


def test_level_and_drawdown_by_hand():
    blocks = np.array([[100.0, 200, 100, 50], [10, 20, 30, 40]])
    np.testing.assert_allclose(cartpole.level(blocks), [75, 35])
    np.testing.assert_allclose(cartpole.drawdown(blocks), [(0.5 + 0.75) / 4, 0])


def test_verdicts_fall_either_way():
    noise = np.random.default_rng(0).uniform(0.99, 1.01, (20, 4))
    steady, collapsing = 200 * noise, [200, 300, 50, 50] * noise
    for a, b, verdict in (steady, collapsing, "yes"), (collapsing, steady, "no"):
        outcome = cartpole.compare(a, b)
        assert outcome["matches"] == outcome["more_stable"] == verdict
    assert cartpole.compare(steady, steady)["more_stable"] == "undecided"


def test_a_diverged_run_scores_zero_from_then_on():
    blocks = cartpole.play(cartpole.Task(rl.Settings("natural", 1e3), 200, 10, seed=0))
    assert blocks[0] > 0 and blocks[-1] == 0


@pytest.fixture
def tiny(monkeypatch):
    protocol = cartpole.Protocol(2, 10, 5, rates=(0.01,), tuning_seeds=1, tuning_episodes=10)
    monkeypatch.setattr(cartpole, "QUICK", protocol)


def test_the_figure_is_the_same_for_any_number_of_jobs(tiny, tmp_path):
    stems = [
        make(*select(["cartpole"]), Run(tmp_path / str(jobs), quick=True, jobs=jobs))
        for jobs in (1, 2)
    ]
    assert len({stem.with_suffix(".json").read_bytes() for stem in stems}) == 1
