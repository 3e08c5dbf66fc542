"""What is drawn is read back from the axes, and compared with closed forms."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import norm

import blr_ref as blr
from blr_ref import plot

A = np.array([[3.0, 1.0], [1.0, 2.0]])
BOWL = blr.Loss(lambda t: t @ A @ t / 2, lambda t: A @ t, lambda t: A)
START = blr.Gaussian([2.0, -1.0], precision=[[9.0, -4.0], [-4.0, 5.0]])
LINE, THETA = blr.Linear(2), np.array([1.0, -2.0, 0.5])
X = np.random.default_rng(0).normal(size=(60, 2))
Y = (np.random.default_rng(1).random(60) < expit(X @ THETA[:2] + THETA[2])).astype(int)
RAW, WORDS = X * [1000, 0.01] + [5000, 1], np.array(["no", "yes"])[Y]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def fit():
    return blr.fit(RAW, WORDS, likelihood="logistic")


def curves(ax, color):
    sets = [c for c in ax.collections if not c.filled and to_hex(c.get_edgecolor()[0]) == color]
    return [c.get_paths()[0].vertices for c in sets]


def test_intervals_are_those_of_bayesian_linear_regression(ax):
    y, design = X @ [1.0, -2.0] + Y, np.column_stack([X, np.ones(60)])
    given = dict(prior_precision=1.0, noise_precision=4.0, standardize=False)
    posterior = blr.fit(X, y, likelihood="squared", **given)
    covariance = np.linalg.inv(np.eye(3) + 4 * design.T @ design)
    exact = norm.interval(0.8, 4 * covariance @ design.T @ y, np.sqrt(np.diag(covariance)))
    assert plot.intervals(posterior, level=0.8, ax=ax) is ax
    bars = np.array(ax.collections[0].get_segments())
    np.testing.assert_allclose(bars[:, :, 0].T, exact, atol=1e-4)
    assert ax.get_yticklabels()[-1].get_text() == "intercept"
    assert "80%" in ax.get_xlabel()


def test_a_large_intercept_is_written_out_and_does_not_flatten_the_slopes(ax):
    posterior = blr.fit(X, 500 + X @ [1.0, -2.0] + Y, likelihood="squared")
    left, right = plot.intervals(posterior, ax=ax).get_xlim()
    assert -3 < left < -2 and 1 < right < 2
    (note,) = ax.texts
    assert float(note.get_text().split()[0]) == pytest.approx(500 + Y.mean(), abs=0.2)


def test_each_softmax_interval_stands_beside_its_class_and_feature(ax):
    posterior = blr.fit(X, np.digitize(X[:, 1], [-0.5, 0.5]), likelihood="softmax")
    names = [label.get_text() for label in plot.intervals(posterior, ax=ax).get_yticklabels()]
    means = ax.containers[0][0].get_xdata()
    assert (names[means.argmin()], names[means.argmax()]) == ("0: x1", "2: x1")


def test_a_frames_names_label_the_plots_and_are_not_read_as_maths(ax):
    frame = pytest.importorskip("pandas").DataFrame(RAW, columns=["$_$", "age"])
    posterior = blr.fit(frame, WORDS, likelihood="logistic")
    assert plot.intervals(posterior, ax=ax).get_yticklabels()[0].get_text() == "$_$"
    assert plot.boundary(posterior, frame, WORDS, ax=ax.twinx()).get_ylabel() == "age"
    ax.figure.draw_without_rendering()


def test_a_fits_history_ends_at_its_evidence_bound(ax, fit):
    assert plot.history(fit, ax=ax) is ax
    assert tuple(ax.lines[0].get_xydata()[-1]) == (len(fit.history), fit.elbo)


def test_the_history_and_path_of_gradient_descent_follow_its_closed_form(ax):
    result = blr.algorithms.gradient_descent(BOWL, START.mean, steps=6, rho=0.1)
    means = [np.linalg.matrix_power(np.eye(2) - 0.1 * A, t) @ START.mean for t in range(7)]
    plot.path(None, result, ax=plot.history(result, ax=ax))
    losses = [(t, m @ A @ m / 2) for t, m in enumerate(means)]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), losses)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), means)
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_each_boundary_is_the_line_of_its_parameters(ax):
    q = blr.Gaussian(THETA, precision=25.0)
    assert plot.boundary(LINE, X, 2 * Y - 1, q=q, n_samples=3, rng=5, ax=ax) is ax
    lines = curves(ax, "#000000") + curves(ax, "#777777")
    for theta, line in zip([THETA, *q.sample(3, 5)], lines, strict=True):
        np.testing.assert_allclose(line @ theta[:2], -theta[2], atol=1e-9)
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), X[Y == 1])


def test_the_shading_is_the_probability_of_the_second_class(ax):
    bands = plot.boundary(LINE, X, q=THETA, ax=ax).collections[0].get_paths()
    for k, band in enumerate(bands):
        p = expit(band.vertices @ THETA[:2] + THETA[2])
        assert (p.min(), p.max()) == pytest.approx((k / 10, (k + 1) / 10), abs=2e-3)
    assert not curves(ax, "#777777")


def test_a_fits_boundary_is_in_the_units_of_the_data(ax, fit):
    (line,) = curves(plot.boundary(fit, RAW, WORDS, ax=ax), "#000000")
    np.testing.assert_allclose(fit.predict(line), 0.5, atol=1e-6)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), RAW[Y == 1])
    assert ax.lines[1].get_label() == "class yes"


def test_among_three_classes_the_two_largest_logits_tie_on_the_boundary(ax):
    W = np.array([[1.0, -1.0, 0.0], [0.0, 0.0, 1.5]])
    plot.boundary(blr.MLP([2, 3]), X, np.arange(60) % 3, q=[*W.ravel(), 0, 0, 0], ax=ax)
    logits = np.vstack(curves(ax, "#000000")) @ W
    assert np.diff(np.sort(logits))[:, 1].max() < 0.05  # The grid rounds the corner.
    assert set(logits.argmin(axis=1)) == {0, 1, 2}
    for k, region in enumerate(ax.collections[:3]):
        assert region.get_paths()[0].contains_point(W[:, k])


def test_ellipses_lie_two_standard_deviations_out_and_contours_on_their_level(ax):
    qs = [START, *blr.learn(START, BOWL, rho=0.3, steps=8)]
    assert plot.path(BOWL, iter(qs), ellipses=3, levels=[1.0], ax=ax) is ax
    for q, patch in zip(qs[::4], ax.patches, strict=True):
        offsets = patch.get_xy() - q.mean
        np.testing.assert_allclose((offsets @ q.precision * offsets).sum(axis=1), 4)
    (contour,) = curves(ax, "#777777")
    np.testing.assert_allclose((contour @ A * contour).sum(axis=1) / 2, 1, atol=0.01)


def test_each_component_of_a_mixture_has_its_own_path(ax):
    qs = [blr.Mixture([START, blr.Gaussian([t, 0], precision=1)]) for t in range(3)]
    plot.path(None, qs, ellipses=1, ax=ax)
    assert [list(line.get_xdata()) for line in ax.lines] == [[2, 2, 2], [0, 1, 2]]
    assert len(ax.patches) == 2


def test_contours_stop_at_the_edge_of_the_losss_domain(ax):
    loss = blr.Loss(lambda t: (t - np.log(t)).sum())
    plot.path(loss, [[1.0, 1.0]], limits=[(-1, 3), (-1, 3)], ax=ax)
    assert min(each.vertices.min() for each in ax.collections[0].get_paths()) > 0


def test_without_axes_a_figure_is_made_and_not_shown(fit, monkeypatch):
    pyplot.switch_backend("Agg")
    monkeypatch.setattr(pyplot, "show", pytest.fail)
    made = [plot.intervals(fit), plot.history(fit), plot.boundary(fit, RAW), plot.path(BOWL, X)]
    assert len({each.figure.number for each in made}) == 4
    assert made[2].figure.axes[1].get_ylabel() == "probability of class yes"
    pyplot.close("all")


def test_importing_the_module_does_not_import_matplotlib():
    code = "import sys, blr_ref.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda fit: plot.intervals(START), "what fit returns"),
        (lambda fit: plot.intervals(fit, level=95), "level"),
        (lambda fit: plot.history([1.0]), "run must be"),
        (lambda fit: plot.history(fit, ax=Figure()), "ax must be"),
        (lambda fit: plot.boundary(LINE, X), "pass q="),
        (lambda fit: plot.boundary(fit, X, q=THETA), "has its own"),
        (lambda fit: plot.boundary(LINE, X, q=START), "length 3"),
        (lambda fit: plot.boundary(blr.Linear(1), X, q=START), "two features"),
        (lambda fit: plot.boundary(fit, RAW, Y), "classes are no, yes"),
        (lambda fit: plot.boundary(fit, RAW, WORDS[1:]), "60 labels"),
        (lambda fit: plot.boundary(blr.fit(X, Y, likelihood="poisson"), X), "no classes"),
        (lambda fit: plot.path(BOWL, []), "only once"),
        (lambda fit: plot.path(BOWL, [THETA]), "length 2"),
        (lambda fit: plot.path(BOWL, X, limits=[(1, 0), (0, 1)]), "rising"),
        (lambda fit: plot.path(blr.Loss(lambda t: np.nan), X), "finite nowhere"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_empty_figure(call, message, fit):
    before = pyplot.get_fignums()
    with pytest.raises((TypeError, ValueError), match=message):
        call(fit)
    assert pyplot.get_fignums() == before


@pytest.mark.parametrize("label", ["$0-$50k", "$$", "_low", r"\$5 $x^$"])
@pytest.mark.parametrize("own_axes", [False, True])
def test_labels_are_drawn_as_typed(label, own_axes):
    fit = blr.fit(X, np.array(["!", label])[Y], likelihood="logistic")
    ax = plot.boundary(fit, X, np.array(["!", label])[Y], ax=Figure().gca() if own_axes else None)
    if own_axes:
        ax.legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    pyplot.close("all")
    assert f">class {label}</text>" in svg.getvalue()
    assert own_axes or f">probability of class {label}</text>" in svg.getvalue()
