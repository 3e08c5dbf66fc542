import itertools
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import KeyEvent, MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from scipy.optimize import approx_fprime, minimize

import blr_ref as blr
from blr_ref._cli import main
from blr_ref.figures.errors import FigureError
from blr_ref.figures.playground import explore, tour, window
from blr_ref.figures.playground.choices import MENUS, OPTIMISERS, Choice, formula
from blr_ref.figures.playground.landscapes import LIMITS, LOSSES
from blr_ref.figures.playground.runs import FAMILIES, STEPS, follow, remedy
from blr_ref.figures.playground.scene import built_in, own

SCENES = built_in()
CHOICES = [Choice(*c) for c in itertools.product(*MENUS.values()) if c[0] not in OPTIMISERS]
CHOICES += [Choice(method, **rest) for method, rest in OPTIMISERS.items()]
VI = Choice(family="full", approximation="quadrature")


@pytest.fixture
def playground():
    return window.Playground(window.Offscreen(Figure(figsize=window.SIZE)).figure, SCENES)


def words(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def send(playground, kind, pixel, button=1):
    canvas = playground.figure.canvas
    canvas.callbacks.process(kind, MouseEvent(kind, canvas, *pixel, button=button))


def click(playground, pixel, button=1):
    send(playground, "button_press_event", pixel, button)
    send(playground, "button_release_event", pixel, button)


def pick(playground, **labels):
    for key, label in labels.items():
        text = next(text for text in playground.menus[key].labels if text.get_text() == label)
        click(playground, text.get_window_extent().get_points().mean(axis=0))


def push(playground, label):
    click(playground, playground.buttons[label].ax.transAxes.transform((0.5, 0.5)))


def start_at(playground, point, button=1):
    click(playground, playground.pictures[1].axes.transData.transform(point), button)


def drag(playground, *rhos):
    at = playground.slider.ax.transData.transform
    send(playground, "button_press_event", at((0.1, 0.5)))
    for rho in rhos:
        send(playground, "motion_notify_event", at((rho, 0.5)))
    send(playground, "button_release_event", at((rhos[-1], 0.5)))


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_derivatives_match_finite_differences(loss):
    for theta in np.random.default_rng(0).uniform(-2.5, 2.5, (30, 2)):
        assert loss.gradient(theta) == pytest.approx(approx_fprime(theta, loss.value), abs=1e-4)
        assert loss.hessian(theta) == pytest.approx(approx_fprime(theta, loss.gradient), abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("family", FAMILIES.values())
def test_all_points_at_once_equal_one_point_at_a_time(loss, family):
    q, plain = family([-1, 0.3], precision=2), blr.Loss(loss.value, loss.gradient, loss.hessian)
    a, b = (blr.natural_gradient(q, f, expectation=blr.gauss_hermite(4)) for f in (loss, plain))
    assert a == pytest.approx(b)


@pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)
def test_every_choice_works_at_its_defaults(scene):
    least = minimize(scene.loss.value, scene.start).fun
    for choice in CHOICES:
        run = follow(scene, scene.start, choice)
        assert not run.trouble and len(run.path) == STEPS + 1, choice
        kl = run.objectives + scene.exact.log_z
        if choice.approximation == "delta":
            assert run.losses[-1] < least + 0.1, choice
        else:
            assert -1e-3 < kl[-1] < kl[0] / 2, choice


def test_on_the_rim_of_the_sharp_well_every_choice_finds_a_step_size():
    assert not any(follow(SCENES["two wells"], (-3, 0), choice).trouble for choice in CHOICES)


@pytest.mark.parametrize("choice", [c for c in CHOICES if c.approximation == "delta"], ids=str)
def test_the_formula_on_the_screen_gives_the_path(choice):
    scene = SCENES["logistic"]
    run, shown = follow(scene, scene.start, choice), " ".join(formula(choice))
    m, S, u, v, rho = np.array(scene.start), 4 * np.eye(2), 0, 0, run.rho
    for t, q in enumerate(run.path[1:9], start=1):
        g, G = scene.loss.gradient(m), scene.loss.hessian(m)
        P = (1 - rho) * S + rho * (np.diag(np.diag(G)) if "diag" in shown else G)
        if r"S \leftarrow (1 - \rho)S" in shown:
            S = P
        if "0.999v" in shown:
            u, v = 0.9 * u + 0.1 * g, 0.999 * v + 0.001 * g**2
            m = m - rho * u / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t))
        else:
            m = m - rho * np.linalg.solve(S, g)
        if "PS^{-1}P" in shown:
            S = (S + P @ np.linalg.solve(S, P)) / 2
        assert q.mean == pytest.approx(m, abs=1e-6)


def test_ivon_runs_with_the_constants_on_the_screen():
    scene = SCENES["bowl"]
    run = follow(scene, scene.start, CHOICES[-1])
    settings = {"steps": STEPS, "rho": run.rho, "precision": 4, "beta1": 0.9, "beta2": 0.9}
    assert "0.9u + 0.1g" in formula(run.choice)[1] and "0.9s + 0.1h" in formula(run.choice)[1]
    q = blr.algorithms.ivon(scene.loss, scene.start, rng=0, **settings).q
    assert run.path[-1].natural_params == pytest.approx(q.natural_params)


def test_the_exact_posterior_matches_closed_forms():
    # In (θ₁, r) the banana is a Gaussian of variances 2 and 1/2, and the map keeps areas.
    for label, z in ("bowl", 2 * np.pi / np.sqrt(15 - 3.2**2)), ("banana", 2 * np.pi):
        assert SCENES[label].exact.log_z == pytest.approx(np.log(z), abs=1e-4)
        assert SCENES[label].exact.levels == pytest.approx([0.5, 2], rel=0.03)


def test_every_menu_entry_can_be_clicked_and_changes_one_side(playground):
    pick(playground, loss="bowl", side="right")
    for key, options in MENUS.items():
        for label in reversed(options):
            pick(playground, **{key: label})
            assert getattr(playground.runs[1].choice, key) == label
    assert playground.loss == "bowl" and playground.runs[0].choice == Choice()


def test_the_menus_show_an_optimisers_family_and_lead_back_to_the_rule(playground):
    pick(playground, method="IVON", side="right")
    assert playground.menus["family"].value_selected == "full"
    pick(playground, side="left")
    assert playground.menus["approximation"].value_selected == "one sample"
    pick(playground, family="full")
    assert playground.pictures[0].title.get_text() == "VON with a full covariance"
    pick(playground, method="Adam")
    assert not playground.pictures[0].rings[0].get_visible()
    assert not len(playground.curves[1].lines[0].get_xdata())


def test_a_left_click_on_a_picture_starts_both_methods_there(playground):
    start_at(playground, (2, 1))
    start_at(playground, (0, 0), button=3)
    playground.figure.canvas.widgetlock(object())  # As the toolbar's zoom does.
    start_at(playground, (0, 0))
    for picture in playground.pictures:
        assert picture.trail.get_xydata() == pytest.approx(np.array([[2, 1]]), abs=0.03)


def test_pause_and_single_steps(playground):
    def step_after_a_tick():
        playground.tick()
        return len(playground.pictures[0].trail.get_xydata()) - 1

    seen = [step_after_a_tick()]
    for label in "Pause", "Step", "Step", "Back", "Pause":
        push(playground, label)
        seen.append(step_after_a_tick())
    canvas = playground.figure.canvas
    for key in "right", "left", " ":
        canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", canvas, key))
        seen.append(step_after_a_tick())
    assert seen == [1, 1, 2, 3, 2, 3, 4, 3, 4]
    later = [step_after_a_tick() for _ in range(2 * STEPS)]
    assert later.index(0) > later.index(STEPS) + 1  # It rests, and plays again.


def test_q_follows_the_slider_and_auto_takes_it_back(playground):
    playground.tick()
    first = np.diff(playground.pictures[0].trail.get_xydata(), axis=0)
    drag(playground, 0.05)
    assert np.diff(playground.pictures[0].trail.get_xydata(), axis=0) == pytest.approx(first / 10)
    push(playground, "auto")
    assert playground.slider.val == 0.5


def test_bayes_rule_reaches_the_exact_posterior_in_one_step(playground):
    pick(playground, loss="bowl", side="right")
    drag(playground, 2)
    playground.tick()
    picture = playground.pictures[1]
    assert picture.title.get_text() == "Bayes' rule, in one step"
    for stds, ring in enumerate(picture.rings, start=1):
        assert LOSSES["bowl"].values(ring.get_xy()) == pytest.approx(stds**2 / 2)
    kl = playground.curves[1].lines[1].get_ydata()
    posterior = blr.Gaussian([0.5, 0], precision=[[3, -3.2], [-3.2, 5]])
    assert kl[:2] == pytest.approx([picture.run.path[0].kl(posterior), 0], abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "loss, family, start, cause",
    [
        ("banana", "full", (0, 2.5), "Step 1 left the family"),
        ("logistic", "full", (-3, 0), "overshot"),
        ("two wells", "fixed", (-2.2, -0.7), "oscillates"),
    ],
)
def test_a_failure_explains_itself_and_its_remedy_works(playground, loss, family, start, cause):
    pick(playground, loss=loss, family=family)
    start_at(playground, start)
    drag(playground, 0.5 if cause == "oscillates" else 2)
    message = playground.pictures[0].message
    text = message.get_text()
    assert cause in text
    if "positive rule" in text:
        pick(playground, method="positive rule")
        assert not message.get_text()
        pick(playground, method="plain rule")
    drag(playground, float(re.search(r"lower ρ to (0\.\d+)", text)[1]))
    assert not message.get_text() and len(playground.runs[0].path) == STEPS + 1


@pytest.mark.parametrize("given", [1, 2], ids=["value", "gradient"])
def test_missing_derivatives_do_not_change_newtons_path(given):
    loss = LOSSES["banana"]
    scene = own(blr.Loss(*(loss._stacked[:given])), LIMITS, (-3, 0))
    for old, new in itertools.pairwise(follow(scene, (-1, -2), Choice(family="full", rho=1)).path):
        m = old.mean
        newton = m - np.linalg.solve(loss.hessian(m), loss.gradient(m))
        assert new.mean == pytest.approx(newton, abs=1e-3)
    assert "Finite differences" in scene.note


def test_a_steep_risk_gets_its_closed_form_posterior():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 1)), rng.normal(size=200)
    risk = blr.Risk(blr.Linear(1), x, y, likelihood="squared")
    scene, S = own(risk, LIMITS, None), risk.hessian([0, 0])
    m = -np.linalg.solve(S, risk.gradient([0, 0]))
    log_z = np.log(2 * np.pi / np.sqrt(np.linalg.det(S))) - risk.value(m)
    assert scene.exact.log_z == pytest.approx(log_z, abs=1e-4)
    for choice in Choice(), Choice(family="full"):
        assert follow(scene, scene.start, choice).path[-1].mean == pytest.approx(m, abs=1e-4)


def test_a_posterior_that_curves_far_out_of_view_is_summed_whole():
    valley = blr.Loss(lambda t: (1 - t[0]) ** 2 + 10 * (t[1] - t[0] ** 2) ** 2)
    exact = own(valley, ((-2, 3), (-1, 5)), None).exact
    assert exact.log_z == pytest.approx(np.log(np.pi / np.sqrt(10)), abs=0.01)


def test_a_loss_with_an_edge_says_so_and_the_remedy_works():
    loss = blr.Loss(lambda t: (t - np.log(t)).sum(), lambda t: 1 - 1 / t + 0 * np.log(t))
    scene = own(loss, ((-1, 4), (-1, 4)), (0.5, 2))
    run = follow(scene, scene.start, VI)
    assert "not finite" in run.trouble and "choose delta" in remedy(scene, scene.start, run)
    assert follow(scene, scene.start, Choice(family="full")).path[-1].mean == pytest.approx([1, 1])


@pytest.mark.parametrize("method", ["plain rule", "positive rule"])
def test_a_run_that_blows_up_is_said_to_diverge(method):
    scene = replace(SCENES["bowl"], precision=np.full(2, 0.01))
    assert "diverged" in follow(scene, scene.start, Choice(method, rho=1.0)).trouble


def test_explore_draws_a_loss_that_has_no_posterior():
    flat = blr.Loss(lambda t: t[0] ** 2, lambda t: t * [2, 0], lambda t: np.diag([2.0, 0]))
    figure = explore(flat, show=False)
    figure.canvas.draw()
    assert "yours" in words(figure) and any("No exact posterior" in w for w in words(figure))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"loss": sum}, "wrapped as Loss"),
        ({"loss": blr.Loss(sum, prior_precision=[1, 1, 1])}, "the loss takes 3"),
        ({"loss": blr.Loss(sum), "limits": ((1, 0), (0, 1))}, "limits must be"),
        ({"loss": blr.Loss(sum), "start": (9, 0)}, "outside the view"),
        ({"loss": blr.Loss(lambda t: np.log(t[0]))}, "not finite at start"),
        ({"start": (0, 0)}, "a loss of your own"),
        ({}, "show=False"),
    ],
)
def test_explore_refuses_what_it_cannot_show(arguments, message):
    pyplot.switch_backend("Agg")
    with pytest.raises((TypeError, ValueError, FigureError), match=message):
        explore(**arguments)


def test_no_stop_of_the_tour_fails():
    for loss, *choices, _ in tour.STOPS:
        assert not any(follow(SCENES[loss], SCENES[loss].start, c).trouble for c in choices)


@pytest.fixture
def short_tour(monkeypatch):
    monkeypatch.setattr(tour, "STOPS", [(*tour.STOPS[-1][:3], [0, 3, 40])])


def test_save_writes_a_looping_animation(short_tour, tmp_path):
    path = tmp_path / "new" / "tour.gif"
    assert main(["explore", "--save", str(path)]) == 0
    with Image.open(path) as gif:
        assert (gif.format, gif.n_frames, gif.info["loop"]) == ("GIF", 3, 0)


def test_a_failed_save_keeps_the_old_file(short_tour, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    (path := tmp_path / "tour.gif").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert main(["explore", "--save", str(path)]) == 1
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize(
    "target, words", [("a.mp4", "ends in .gif"), ("file/a.gif", "cannot write")]
)
def test_a_bad_destination_is_refused(target, words, tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["explore", "--save", str(tmp_path / target)]) == 1
    assert words in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_without_a_display_it_suggests_save():
    env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {"MPLBACKEND": "TkAgg"}
    command = [sys.executable, "-m", "blr_ref", "explore"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "no display" in done.stderr and "--save" in done.stderr
    assert "blr-ref figures --quick" in done.stderr


def test_with_a_display_the_window_is_shown_and_then_closed(monkeypatch):
    pyplot.switch_backend("Agg")
    before, titles = pyplot.get_fignums(), []
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "headless")
    monkeypatch.setattr(pyplot, "show", lambda block: titles.extend(words(pyplot.gcf())))
    assert main(["explore"]) == 0
    assert "Gradient descent" in titles and pyplot.get_fignums() == before


def test_the_committed_animation_is_small():
    assert (Path(__file__).parents[2] / "figures" / "explore.gif").stat().st_size < 1.5e6
