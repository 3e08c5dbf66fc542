import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy.optimize import approx_fprime

import blr_ref as blr
from blr_ref._cli import main
from blr_ref.figures.explore import tour, window
from blr_ref.figures.explore.choices import MENUS, STEPS, Choice, follow, name
from blr_ref.figures.explore.landscapes import LOSSES


@pytest.fixture
def playground():
    playground = window.Playground(tour._Canvas(Figure(figsize=window.SIZE)).figure)
    playground.axes.apply_aspect()
    return playground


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


def start_at(playground, point, button=1):
    click(playground, playground.axes.transData.transform(point), button)


def on_slider(playground, rho):
    return playground.slider.ax.transData.transform((rho, 0.5))


def drag_to_one(playground):
    send(playground, "button_press_event", on_slider(playground, 0.5))
    send(playground, "motion_notify_event", on_slider(playground, 1.1))
    send(playground, "button_release_event", on_slider(playground, 1.1))


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_derivatives_match_finite_differences(loss):
    for theta in np.random.default_rng(0).uniform(-2.5, 2.5, (30, 2)):
        assert loss.gradient(theta) == pytest.approx(approx_fprime(theta, loss.value), abs=1e-4)
        assert loss.hessian(theta) == pytest.approx(approx_fprime(theta, loss.gradient), abs=1e-4)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("family", MENUS["family"].values())
def test_all_points_at_once_equal_one_point_at_a_time(loss, family):
    q, plain = family([-1, 0.3], precision=2), blr.Loss(loss.value, loss.gradient, loss.hessian)
    a, b = (blr.natural_gradient(q, f, expectation=blr.gauss_hermite(4)) for f in (loss, plain))
    assert a == pytest.approx(b)


def test_every_menu_entry_can_be_clicked(playground):
    for key, options in MENUS.items():
        for label in reversed(options):
            pick(playground, **{key: label})
            assert getattr(playground.choice, key) == label


def test_a_click_starts_gradient_descent_there(playground):
    start_at(playground, (2, 1))
    for _ in range(5):
        playground.tick()
    trail = playground.trail.get_xydata()
    assert playground.title.get_text() == "Gradient descent"
    assert len(trail) == 6 and trail[0] == pytest.approx([2, 1], abs=0.02)
    for old, new in itertools.pairwise(trail):
        assert new == pytest.approx(old - 0.5 / 4 * LOSSES["banana"].gradient(old))


def test_other_clicks_leave_the_start_alone(playground):
    start_at(playground, (2, 1), button=3)
    click(playground, (1, 1))
    playground.figure.canvas.widgetlock(object())  # As the toolbar's zoom does.
    start_at(playground, (2, 1))
    assert playground.choice == Choice()


def test_q_follows_the_slider_until_it_is_released(playground):
    playground.tick()
    send(playground, "button_press_event", on_slider(playground, 0.5))
    moves = []
    for rho in (0.2, 0.8):
        send(playground, "motion_notify_event", on_slider(playground, rho))
        moves.append(np.diff(playground.trail.get_xydata(), axis=0))
    send(playground, "button_release_event", on_slider(playground, 0.8))
    send(playground, "motion_notify_event", on_slider(playground, 0.1), button=None)
    assert playground.choice.rho == 0.8
    assert moves[0].shape == (1, 2) and moves[1] == pytest.approx(4 * moves[0])


def test_dragging_rho_to_one_turns_online_newton_into_newtons_method(playground):
    pick(playground, loss="logistic", family="full")
    assert playground.title.get_text() == "Online Newton"
    drag_to_one(playground)
    assert playground.title.get_text() == "Newton's method"
    loss = LOSSES["logistic"]
    for old, new in itertools.pairwise(q.mean for q in playground.path):
        assert new == pytest.approx(old - np.linalg.solve(loss.hessian(old), loss.gradient(old)))


def test_bayes_rule_puts_the_rings_on_the_contours_of_the_bowl_in_one_step(playground):
    pick(playground, loss="bowl", family="full", approximation="quadrature")
    drag_to_one(playground)
    playground.tick()
    assert playground.title.get_text() == "Bayes' rule, in one step"
    for stds, ring in enumerate(playground.rings, start=1):
        assert [LOSSES["bowl"].value(t) for t in ring.get_xy()] == pytest.approx(
            np.full(len(ring.get_xy()), stds**2 / 2)
        )


def test_leaving_the_family_is_a_message_whose_remedy_works(playground):
    pick(playground, family="full")
    start_at(playground, (0, 2.5))
    drag_to_one(playground)
    assert playground.message.get_text().startswith("Step 1 left the family")
    for _ in range(20):
        playground.tick()
    playground.figure.canvas.draw()
    click(playground, on_slider(playground, 0.5))
    pick(playground, rule="positive")
    assert playground.message.get_text() == "" and len(playground.path) == STEPS + 1


@pytest.mark.filterwarnings("error")
def test_overshooting_is_a_message_and_not_a_warning(playground):
    pick(playground, loss="logistic", family="full")
    drag_to_one(playground)
    assert playground.message.get_text().startswith("The loss rose")


def test_the_path_plays_again_after_a_rest(playground):
    lengths = []
    for _ in range(2 * STEPS):
        playground.tick()
        lengths.append(len(playground.trail.get_xydata()))
    assert lengths.index(1) > lengths.index(STEPS + 1) + 1


def test_every_choice_has_a_name_and_either_finishes_or_says_why():
    rng, failures = np.random.default_rng(0), 0
    for labels, rho in itertools.product(itertools.product(*MENUS.values()), (0.3, 1.0)):
        choice = Choice(*labels, rho, tuple(rng.uniform([-4, -3], [4, 3])))
        path, failure = follow(choice)
        assert name(choice) and failure.startswith("Step") == (len(path) <= STEPS)
        assert all(np.isfinite(blr.plot.ellipse(q.mean, q.covariance)).all() for q in path)
        failures += bool(failure)
    assert failures


def test_no_scene_of_the_tour_fails():
    assert not any(follow(choice)[1] for choice, _ in tour.SCENES)


@pytest.fixture
def short_tour(monkeypatch):
    monkeypatch.setattr(tour, "SCENES", [(tour.SCENES[0][0], [0, 3, 40])])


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
@pytest.mark.parametrize("backend", ["", "TkAgg"])
def test_without_a_display_it_suggests_save(backend):
    env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {"MPLBACKEND": backend}
    command = [sys.executable, "-m", "blr_ref", "explore"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "no display" in done.stderr and "--save" in done.stderr


def test_with_a_display_the_window_is_shown_and_then_closed(monkeypatch):
    pyplot.switch_backend("Agg")
    before, titles = pyplot.get_fignums(), []
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "headless")
    monkeypatch.setattr(
        pyplot, "show", lambda block: titles.append(pyplot.gcf().axes[0].get_title("left"))
    )
    assert main(["explore"]) == 0
    assert titles == ["Gradient descent"] and pyplot.get_fignums() == before


def test_the_committed_animation_is_small():
    assert (Path(__file__).parents[2] / "figures" / "explore.gif").stat().st_size < 1.5e6
