"""The plots, on a user's parts."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import blr_ref as blr
from tests.problems import own_parts as own
from tests.problems.own_parts import LABELS, PLANE, WORDS


class Ring(blr.Model):
    n_params = 1

    def forward(self, theta, X):
        return (X**2).sum(axis=1) - theta[0], None

    def backward(self, theta, tape, slopes):
        return -slopes.sum(keepdims=True)


def test_the_boundary_of_a_ring_is_a_circle():
    ax = blr.plot.boundary(Ring(), PLANE, LABELS, q=[1.44], ax=Figure().subplots())
    radii = np.hypot(*ax.collections[-1].get_paths()[0].vertices.T)
    np.testing.assert_allclose(radii, 1.2, atol=1e-3)


def test_the_shading_is_the_probability_under_the_given_likelihood():
    ax = Figure().subplots()
    blr.plot.boundary(Ring(), PLANE, LABELS, q=[2.0], likelihood=own.Probit(), ax=ax)
    radii = np.hypot(*ax.collections[0].get_paths()[0].vertices.T)  # the edge of p < 0.1
    np.testing.assert_allclose(norm.cdf(radii**2 - 2), 0.1, atol=1e-3)


def test_text_labels_name_the_classes():
    ax = Figure().subplots()
    blr.plot.boundary(own.Waves(3), PLANE, WORDS, q=np.arange(6) / 6, likelihood=own.Trees(), ax=ax)
    assert [line.get_label() for line in ax.lines[:3]] == ["class ash", "class elm", "class oak"]


def test_a_model_of_one_feature_is_refused():
    with pytest.raises(ValueError, match="two features"):
        blr.plot.boundary(own.RBF(), own.X, q=np.ones(3))


def test_a_run_on_own_parts_is_drawn():
    risk = own.risk_of("decay")
    result = blr.algorithms.adam(risk, [1.0, 0.0], steps=20, rho=0.05)
    line = blr.plot.path(risk, result, ax=Figure().subplots()).lines[0]
    np.testing.assert_array_equal(line.get_xydata(), result.history.means)
    line = blr.plot.history(result, ax=Figure().subplots()).lines[0]
    assert line.get_ydata()[-1] == risk.value(result.q.mean)
