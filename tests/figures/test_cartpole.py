import numpy as np
import pytest

import blr_ref as blr
from blr_ref import rl
from blr_ref.figures.errors import FigureError
from blr_ref.figures.report import cartpole
from blr_ref.figures.report import cartpole_report as report
from blr_ref.figures.report import cartpole_solving as solving
from blr_ref.figures.report._tuning import tune
from blr_ref.figures.settings import settings_of
from blr_ref.figures.study import Run


def test_level_and_drawdown_by_hand():
    blocks = np.array([[100.0, 200, 100, 50], [10, 20, 30, 40]])
    np.testing.assert_allclose(report.level(blocks), [75, 35])
    np.testing.assert_allclose(report.drawdown(blocks), [(0.5 + 0.75) / 4, 0])


def test_runs_that_never_learn_are_counted_apart_from_those_that_collapse():
    counts = report.summarise(np.array([[20.0, 9], [30, 40], [200, 9], [20, 200]]))
    assert (counts["never_learned"], counts["collapsed"], counts["diverged"]) == (2, 1, 0)


def test_verdicts_fall_either_way():
    noise = np.random.default_rng(0).uniform(0.99, 1.01, (20, 4))
    steady, collapsing = 200 * noise, [200, 300, 50, 50] * noise
    for a, b, verdict in (steady, collapsing, "yes"), (collapsing, steady, "no"):
        outcome = report.compare(a, b)
        assert outcome["matches"] == outcome["more_stable"] == verdict
    assert report.compare(steady, steady)["more_stable"] == "undecided"


def test_a_diverged_run_scores_zero_from_then_on_and_is_unsolved():
    blocks = report.play(rl.Settings(rho=1e200), 20, 1, seed=0)
    assert blocks[0] > 0 and blocks[-1] == 0
    outcome = solving.solve(rl.Settings(rho=1e200), 100, 90, 5, 1.0, seed=0)
    assert outcome["diverged"] and not outcome["solved"]


def test_the_grid_grows_until_it_brackets_each_winner_or_says_that_it_does_not():
    peaks = {"low": 1e-4, "inside": 0.003, "high": 0.03, "far": 1e-9}

    def score(arms):
        return [-abs(np.log(rate / peaks[agent])) for agent, rate in arms]

    grids = tune(score, peaks, [0.001, 0.003, 0.01], 3)
    assert [grid["best"] for grid in grids.values()] == [1e-4, 0.003, 0.03, 3e-5]
    assert [grid["bracketed"] for grid in grids.values()] == [True, True, True, False]
    assert grids["high"]["rates"] == [0.001, 0.003, 0.01, 0.03, 0.1]


class Scripted:
    """A training whose episodes last 100 steps, and whose evaluations score as it is told."""

    def __init__(self, scores):
        self.scores, self.steps, self.starts = iter(scores), 0, []

    def __iter__(self):
        while True:
            self.steps += 100
            yield 100

    def evaluate(self, episodes, rng):
        self.starts += list(np.random.default_rng(rng).random(episodes))
        return np.full(episodes, next(self.scores))


@pytest.mark.parametrize(
    "scores, steps, solved",
    [([9, 475, 475], 400, True), ([9, 500, 474], 400, False), ([9, 9, 9, 500], 700, False)],
)
def test_solving_takes_a_check_in_time_and_then_fresh_episodes(monkeypatch, scores, steps, solved):
    training = Scripted(scores)
    monkeypatch.setattr(blr.rl, "train", lambda *_, **__: training)
    outcome = solving.solve(rl.Settings(), 600, 200, 10, 475.0, seed=0)
    assert (outcome["steps"], outcome["solved"]) == (steps, solved)
    assert len(set(training.starts)) == 10 * len(scores)


def test_the_share_solved_has_wilsons_interval_and_only_solved_runs_count_their_steps():
    solved = np.arange(10) < 8
    runs = {"solved": solved, "steps": np.where(solved, 30, 99), "passed_check": np.arange(10) < 9}
    summary = solving.summarise(runs | {"diverged": np.zeros(10)})
    np.testing.assert_allclose(summary["share"], [0.8, 0.4902, 0.9433], atol=1e-4)
    assert summary["steps_when_solved"] == [30, 30, 30] and summary["failed_fresh_test"] == 1
    assert solving.compare(runs, runs | {"steps": np.full(10, 50)}, 100)[
        "chance_of_being_sooner"
    ] == pytest.approx((8 * 10 + 2 * 2 / 2) / 100)


def test_tuning_runs_are_as_long_as_the_reported_ones_and_share_no_seed_with_them():
    calls = []

    class Recorded(Run):
        def sweep(self, batch, label):
            calls.append(batch)
            outcome = dict.fromkeys(["solved", "passed_check", "diverged"], False) | {"steps": 1}
            return [[9, 9] if call.func is report.play else outcome for call in batch]

    changes = {"protocol.extensions": 0, "solving.extensions": 0}
    cartpole.compute(settings_of(cartpole.STUDY, changes=changes), Recorded())
    assert len({call.keywords["seed"] for batch in calls for call in batch}) == 4 + 20 + 3 + 12
    assert [{call.args[1] for call in batch} for batch in calls] == 2 * [{1300}] + 2 * [{80_000}]


def test_a_preview_runs_only_the_reports_comparison_and_says_what_it_cannot_show():
    result = blr.figures.run("cartpole", quick=True, protocol={"episodes": 4, "block": 2})
    assert list(result.statistics["agents"]) == ["adam, report", "vadam, report"]
    figure = result.draw()
    assert [axes.get_title("left")[1] for axes in figure.axes] == ["a", "d", "e"]
    assert "Too short to judge stability" in " ".join(figure.get_supxlabel().split())


@pytest.mark.parametrize(
    "name, value",
    [
        ("protocol.block", 7),
        ("protocol.discount", 2),
        ("solving.extensions", -1),
        ("solving.seeds", -1),
        ("solving.pass_mark", 501),
        ("solving.steps", 3000),
        ("solving.warmup", -1),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(name, value):
    with pytest.raises(FigureError, match=name.split(".")[1]):
        settings_of(cartpole.STUDY, changes={name: value})
