import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import linprog

import blr_ref as blr
from blr_ref.figures.errors import FigureError
from blr_ref.figures.interpolation import symmetry
from blr_ref.figures.interpolation.bump import minimum_norm_bump
from blr_ref.figures.settings import settings_of
from blr_ref.figures.study import Run


def network(w, b, a, c=0.0):
    """A shallow network and its θ, from a row of w for each unit."""
    model = blr.MLP([w.shape[1], len(w), 1], activation="relu")
    return model, np.concatenate([w.T.ravel(), b, a, [c]])


@pytest.mark.parametrize("d", [3, 7, 15, 31])
def test_the_bump_is_one_at_the_origin_and_vanishes_outside_the_ball(d):
    assert_allclose(minimum_norm_bump(d).profile([0, 1, 1.3, 5]), [1, 0, 0, 0], atol=1e-10)


@pytest.mark.parametrize("d", [3, 7, 31])
@pytest.mark.parametrize("r", [0.05, 0.3, 0.8])
def test_the_profile_is_the_average_of_ridge_functions_over_the_sphere(d, r):
    _, s, c = bump = minimum_norm_bump(d)

    def integral(h):
        return quad(lambda u: h(r * u) * (1 - u**2) ** ((d - 3) / 2), 0, 1, points=s[s < r] / r)[0]

    mean = integral(lambda t: c @ np.maximum(s - t, 0)) / integral(lambda t: 1)
    assert bump.profile(r) == pytest.approx(mean, abs=1e-9)


@pytest.mark.parametrize("d", [3, 5, 7, 11])
def test_a_linear_programme_over_many_knots_finds_the_same_norm_and_no_less(d):
    s = np.linspace(0, 1, 801)
    A = np.array([s, *(s**k for k in range(0, d, 2))])
    least = linprog(np.full(2 * len(s), 2), A_eq=np.hstack([A, -A]), b_eq=np.eye(len(A))[0]).fun
    assert 1 - 1e-7 < least / minimum_norm_bump(d).norm < 1 + 1e-3


def test_the_norm_grows_linearly_at_the_rate_of_bernsteins_constant():
    assert 2 * 100 / minimum_norm_bump(101).norm == pytest.approx(0.2801694990, rel=1e-3)


@pytest.mark.parametrize(("d", "cause"), [(4, "must be odd"), (1, "dimension")])
def test_a_dimension_without_a_known_minimiser_is_refused(d, cause):
    with pytest.raises(ValueError, match=cause):
        minimum_norm_bump(d)


def test_a_wide_network_built_from_the_minimiser_gets_perfect_scores():
    z, angle = np.linspace(-1, 1, 2001)[1::2], np.arange(1000) * np.pi * (3 - 5**0.5)
    u = np.column_stack([*np.sqrt(1 - z**2) * [np.cos(angle), np.sin(angle)], z])  # evenly spread
    biases, slopes = [-1, -0.5, 0, 0.5, 1], [-1, 4, -6, 4, -1]  # h in three dimensions
    model, theta = network(
        np.tile(u, (5, 1)), np.repeat(biases, len(u)), np.repeat(slopes, len(u)) / len(u)
    )
    scores = symmetry.measure(model, theta, symmetry.directions(20, 3, np.random.default_rng(0)))
    assert_allclose([scores[key] for key in ("norm", "stretch", "alignment")], [16, 1, 1], 0.01)
    assert scores["error"] < 0.01 and scores["spread"] < 0.01

    theta[: 3 * 5000] /= 2
    wider = symmetry.measure(model, theta, u[::50])
    assert wider["stretch"] == pytest.approx(2, rel=0.01)
    assert wider["rescaled_error"] < 0.01 and wider["error"] > 0.3


def test_the_spread_of_one_ridge_has_its_closed_form():
    rays = symmetry.directions(20_000, 3, np.random.default_rng(0))
    scores = symmetry.measure(*network(np.eye(3)[:1], [0], [1]), rays)
    # u₁ is uniform on [−1, 1], so (u₁)₊ has variance 1/6 − 1/16; the mean radius is 1.5.
    assert scores["spread"] == pytest.approx(1.5 * np.sqrt(1 / 6 - 1 / 16), rel=0.02)


def test_alignment_tells_axes_from_diagonals_and_is_one_without_a_preference():
    def alignment(w, a):
        return symmetry.alignment(*network(w, np.zeros(len(w)), a))

    assert alignment(2 * np.eye(7), np.ones(7)) == pytest.approx(3)
    assert alignment(np.vstack([np.ones(7), np.eye(7)]), -np.eye(8)[0]) == pytest.approx(3 / 7)
    w = np.random.default_rng(0).normal(size=(20_000, 7))
    assert alignment(w, np.ones(len(w))) == pytest.approx(1, abs=0.01)


def test_the_examples_are_values_of_the_minimiser():
    X, y = symmetry.examples(103, 5, np.random.default_rng(0))
    assert X.shape == (103, 5) and y.sum() == 20
    assert_allclose(minimum_norm_bump(5).profile(np.linalg.norm(X, axis=1)), y, atol=1e-12)


def test_in_a_preview_momentum_and_adam_fit_and_bumps_widen_with_the_dimension():
    statistics, _ = symmetry.compute(settings_of(symmetry.STUDY, quick=True), Run())
    networks = statistics["networks"]
    fast = [name for name in networks if name.startswith(("momentum", "weight noise", "Adam"))]
    assert all(networks[name]["mse"][0] < 0.016 for name in fast)  # a tenth of y's variance
    assert networks["momentum, d = 7"]["stretch"][0] > networks["momentum, d = 3"]["stretch"][0]
    assert all(
        networks[f"{arm}, d = 5"]["mse"][0] < 0.016 for arm in ("RMSprop 0.01", "AdaGrad 0.05")
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("protocol.dimensions", [3, 4]),
        ("protocol.compared_in", 1),
        ("protocol.examples", 10),
        ("arms.Adam 0.01.noise", 0.1),
        ("arms.SGD.optimiser", "newton"),
    ],
)
def test_a_setting_that_cannot_run_is_refused_by_name(name, value):
    with pytest.raises(FigureError, match=name):
        settings_of(symmetry.STUDY, changes={name: value})
