"""A comparison is fair, says what it cannot decide, and resumes only its own runs."""

import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics

import blr_ref as blr
from blr_ref import algorithms
from blr_ref.comparing.fingerprint import fingerprint
from blr_ref.comparing.tuning import tune

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TRAIN, VALIDATION, TEST = (blr.datasets.two_moons(60, 0.2, seed) for seed in range(3))
RISK = blr.Risk(blr.Linear(2), *TRAIN, likelihood="logistic")
QUICK = dict(steps=15, batch_size=20, seeds=3, tuning_seeds=1, records=3, progress=False)


def compare(methods, risk=RISK, **options):
    return blr.compare(methods, risk, **QUICK | dict(validation=VALIDATION, test=TEST) | options)


class Sign(blr.Optimiser):
    def __init__(self, gain=1.0):
        self.gain = gain

    def init(self, mean, precision):
        return SimpleNamespace(mean=mean, precision=precision)

    def update(self, state, data, prior, rho):
        step = self.gain * rho * np.sign(data.gradient + prior.gradient)
        return self.init(state.mean - step, state.precision)


def test_every_winner_is_bracketed_on_an_equal_budget():
    peaks = {"low": 1e-6, "inside": 0.003, "high": 3.0, "two": 0.1, "fragile": 1e-5}

    def loss(name, s):
        diverges = name == "fragile" and s["rho"] > 1e-5
        return np.inf if diverges else abs(np.log(s["rho"] / peaks[name])) + s.get("b", 0)

    grids = dict.fromkeys(peaks, [{"rho": rho} for rho in (0.001, 0.003, 0.01)])
    grids["two"] = [s | {"b": b} for s in grids["two"] for b in (1, 0)]
    found = tune(lambda arms: [loss(*arm) for arm in arms], grids, 12)
    assert {name: t.best["rho"] for name, t in found.items()} == peaks
    assert all(t.bracketed for t in found.values()) and found["two"].best["b"] == 0
    assert {len(set(map(str, t.settings))) for t in found.values()} == {10}
    assert not tune(lambda arms: [loss(*arm) for arm in arms], grids, 1)["low"].bracketed


def test_test_rows_and_final_seeds_play_no_part_in_tuning():
    starts = []

    def spy(risk, start, **options):
        starts.append(tuple(start))
        return algorithms.adam(risk, start, **options)

    study = compare({"a": spy}, keep=lambda result: result.predict(TEST[0]))
    assert len(set(starts[-3:])) == 3 and set(starts[-3:]).isdisjoint(starts[:-3])
    assert compare({"a": spy}, test=(TEST[0], 1 - TEST[1])).tuning == study.tuning
    expected = [metrics.log_loss(TEST[1], p) for p in study.kept["a"]]
    assert study.scores["a"]["log_loss"] == pytest.approx(expected)


def test_every_kind_of_method_runs():
    needs = {"sam": {"radius": 0.1}, "slang": {"rank": 1}, "dropout_sgd": {"keep": 0.9}}
    names = "adagrad bayes_binn gradient_descent ivon laplace_approximation momentum newton ogn"
    names += " natural_evolution_strategies rmsprop sag saga straight_through svrg vadam vogn von"
    methods = {
        n: partial(getattr(algorithms, n), **needs.get(n, {})) for n in [*names.split(), *needs]
    }
    methods |= {"class": Sign, "instance": Sign(), "partial": partial(Sign, gain=1.0)}
    study = compare(methods, grids={n: [0.01] for n in methods if "laplace" not in n}, extensions=0)
    assert not any(map(np.any, study.diverged.values()))
    assert study.difference("class", "instance") == study.difference("partial", "class")
    assert study.difference("class", "instance") == (0, 0, 0, "undecided")
    uphill = compare({"a": Sign}, grids={"gain": [-1.0, 1.0]})
    assert uphill.best["a"]["gain"] == 1


def test_a_step_that_a_method_refuses_brackets_its_winner():
    slow = Sign(gain=0.01)  # It would gain from a longer step than any that it accepts.
    slow.averages_by_rho = True
    study = compare({"a": slow}, grids={"rho": [1.0]})
    assert study.tuning["a"].by_rho[3.0] == np.inf and study.tuning["a"].bracketed


def test_a_diverged_run_loses_and_is_shown():
    def fragile(risk, start, **options):
        return algorithms.sgd(risk, start, **options | {"rho": 1e6 if start[0] > 0 else 0.01})

    with pytest.warns(UserWarning, match="fragile: . of 6 runs diverged"):
        study = compare({"fragile": fragile, "idle": partial(algorithms.sgd, rho=1e-9)}, seeds=6)
    lost = study.diverged["fragile"]
    assert 0 < lost.sum() < 6 and (np.isinf(study.scores["fragile"]["log_loss"]) == lost).all()
    assert study.difference("fragile", "idle").verdict == "worse"
    assert study.difference("idle", "fragile", "accuracy").verdict == "better"
    assert f"{lost.sum()} of 6" in study.to_latex() and "nan" not in study.to_markdown()
    assert f"{lost.sum()} of 6" in study.plot(figure=Figure()).legends[0].texts[0].get_text()


def test_without_noise_from_seeds_the_interval_is_the_paired_t_interval_over_rows():
    X, y = TEST[0][::3], TEST[1][::3]
    methods = {n: partial(algorithms.sgd, rho=rho) for n, rho in {"a": 0.01, "b": 1e-5}.items()}
    study = compare(methods, batch_size=None, start=np.zeros(3), test=(X, y))
    a, b = (-stats.bernoulli.logpmf(y, study.predictions[n][0]) for n in "ab")
    found = study.difference("a", "b")
    assert found[1:3] == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()))
    assert (found.verdict, study.difference("b", "a").verdict) == ("better", "worse")


def test_without_noise_from_rows_the_interval_is_the_paired_t_interval_over_seeds():
    study = compare({"a": algorithms.adam, "b": Sign}, test=(np.ones((5, 2)), np.ones(5)))
    expected = stats.ttest_rel(*(study.scores[n]["brier"] for n in "ab")).confidence_interval(0.9)
    assert study.difference("a", "b", "brier", level=0.9)[1:3] == pytest.approx(tuple(expected))


def test_amounts_are_scored_by_the_risks_likelihood():
    X, y = TEST[0], np.arange(60) % 4
    risk = blr.Risk(blr.Linear(2), TRAIN[0], y, likelihood="poisson", offset=0.5)
    study = compare(
        {"a": algorithms.adam}, risk, validation=(VALIDATION[0], y, 0.5), test=(X, y, 1)
    )
    rate = study.predictions["a"][0]
    assert study.scores["a"]["log_loss"][0] == pytest.approx(-stats.poisson.logpmf(y, rate).mean())
    assert study.scores["a"]["r2"][0] == pytest.approx(metrics.r2_score(y, rate))


def test_names_stay_text_and_the_figure_takes_the_users_style():
    markdown = pytest.importorskip("markdown_it").MarkdownIt().enable("table")
    name = r"_[a](b) $\x^$ 5% | <i> & *c*"
    study = compare({name: algorithms.adam, "ρ": Sign}, extensions=0)
    assert r"<td>_[a](b) $\x^$ 5% | &lt;i&gt; &amp; *c*</td>" in markdown.render(
        study.to_markdown()
    )
    latex = r"\_{[}a{]}(b) \$\textbackslash{}x\textasciicircum{}\$ 5\% \textbar{} \textless{}i"
    assert latex in study.to_latex() and study.to_latex().isascii()
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color=["teal", "plum"])}):
        figure = study.plot("ece", figure=Figure())
    figure.draw_without_rendering()
    assert figure.legends[0].texts[0].get_text() == name
    assert [line.get_color() for line in figure.axes[2].lines] == ["teal", "plum"]


def test_where_it_runs_changes_nothing():
    run = partial(compare, {"a": algorithms.ivon, "b": Sign()}, extensions=1)
    expected = run().to_markdown()
    with ThreadPoolExecutor(2) as threads:
        assert run(executor=threads).to_markdown() == expected
    ours = partial(compare, {"a": lambda *a, **k: algorithms.ivon(*a, **k)}, extensions=1)
    assert ours(jobs=2).to_markdown() == ours().to_markdown()
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, dashboard_address=None, n_workers=1) as client:
        assert run(executor=client.get_executor()).to_markdown() == expected


def test_only_the_same_run_is_resumed(tmp_path):
    def is_new(method=algorithms.adam, **options):
        before = set(tmp_path.iterdir())
        options = dict(grids={"rho": [0.1]}, extensions=0) | options
        study = compare({"a": method}, checkpoints=tmp_path, **options)
        assert study.to_markdown() == compare({"a": method}, **options).to_markdown()
        return set(tmp_path.iterdir()) != before

    assert is_new() and not is_new() and is_new(Sign()) and not is_new(Sign())
    assert is_new(Sign(2.0)) and is_new(partial(algorithms.adam, beta1=0.5))
    assert is_new(functools.update_wrapper(partial(algorithms.adam, beta1=0.4), algorithms.adam))
    assert is_new(functools.update_wrapper(partial(algorithms.adam, beta1=0.3), algorithms.adam))
    assert is_new(risk=blr.Risk(blr.Linear(2), *TRAIN, likelihood="logistic", weight=2.0))
    changes = dict(steps=9, batch_size=9, rng=1, test=TRAIN, validation=TRAIN, start=np.ones(3))
    assert all(is_new(**{key: value}) for key, value in changes.items())


def test_using_a_risk_leaves_its_fingerprint_alone():
    risk = blr.Risk(blr.MLP([2, 4, 1]), *TRAIN, likelihood="logistic")
    before = fingerprint(risk)
    compare({"a": partial(algorithms.ivon, rho=0.1)}, risk, steps=8000, seeds=2)
    assert fingerprint(risk) == before


SOURCE = """
import dataclasses, functools, numpy as np, blr_ref as blr
from scipy.special import expit
GAIN = 1.5
@functools.cache
def helper(): return GAIN * 2.5
class Base(blr.Optimiser):
    kinds = {"x", "y", "z"}
    def init(self, mean, precision): return 3.5
    @staticmethod
    def fixed(): return [4.5 for _ in range(2)]
    @property
    def size(self): return np.tanh(expit(5.5))
def make(c):
    @dataclasses.dataclass
    class Mine(Base):
        beta: float = 6.5
        def update(self, state, data, prior, rho, d=7.5): return helper() + c + super().size
    return Mine()
method = make(8.5)
"""


def test_any_edit_of_a_users_code_is_noticed_and_a_new_process_is_not():
    def of(source):
        exec(compile(source, "cell", "exec"), scope := {"__name__": "__main__"})
        return fingerprint(scope["method"])

    edits = [SOURCE.replace(f"{i}.5", "0.25") for i in range(1, 9)] + [
        SOURCE.replace("tanh", "sin")
    ]
    assert len({of(SOURCE), of(SOURCE), *map(of, edits)}) == 10
    script = SOURCE + "from blr_ref.comparing.fingerprint import fingerprint\n"
    script += "print(fingerprint((method, blr.algorithms.ivon, blr.MLP([1, 2, 1]))))"
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


@pytest.mark.parametrize(
    "message, methods, options",
    [
        ("missing.*radius.*partial", {"a": algorithms.sam}, {}),
        ("fixes steps", {"a": partial(algorithms.adam, steps=5)}, {}),
        ("must be an Optimiser", {"a": "adam"}, {}),
        ("a name in grids", {"a": Sign}, {"grids": {"b": {"rho": [1]}}}),
        ("unexpected keyword.*lr", {"a": algorithms.adam}, {"grids": {"lr": [1]}}),
        ("seeds", {"a": Sign}, {"seeds": 1}),
        ("score must be one of", {"a": Sign}, {"score": "rmse"}),
        ("in test, y holds the class 2", {"a": Sign}, {"test": (TEST[0], TEST[1] + 1)}),
    ],
)
def test_bad_input_is_named_before_any_run(message, methods, options):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(methods, **options)


def test_a_chance_winner_on_a_plateau_is_not_taken_as_bracketed():
    curve = {0.003: 0.39, 0.01: 0.319, 0.03: 0.312, 0.1: 0.315, 0.3: 0.314, 1: 0.28, 3: 0.26}
    grids = dict.fromkeys("ab", [{"rho": rho} for rho in (0.003, 0.01, 0.03, 0.1)])

    def losses(arms):
        return [curve.get(s["rho"], 1) if n == "a" else abs(s["rho"] - 0.02) for n, s in arms]

    a, b = tune(losses, grids, 12, margin=0.1).values()
    assert a.best == {"rho": 3} and a.bracketed and len(a.losses) == len(b.losses) == 8
    assert not tune(losses, grids, 1, margin=0.1)["a"].bracketed


def test_a_failure_in_tuning_keeps_its_message():
    study = compare({"a": algorithms.vogn}, grids={"rho": [0.1, 3.0]}, extensions=0)
    [(setting, message)] = study.failures["a"]
    assert setting == {"rho": 3.0} and message.startswith("rho=")
    assert f"a failed at rho=3: {message[:10]}" in study.to_markdown()
