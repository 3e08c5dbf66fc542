import numpy as np
import pytest
from scipy.optimize import linprog

import blr_ref as blr


def shallow(inputs, width):
    return blr.MLP([inputs, width, 1], activation="relu")


def cheapest_network(x, y):
    """Minimise Σ|a| over units facing either way, with kinks on, between and beyond the data."""
    kinks = np.concatenate([x, np.linspace(x.min() - 5, x.max() + 5, 41)])
    w, b = np.repeat([1.0, -1.0], len(kinks)), np.concatenate([-kinks, kinks])
    units = np.maximum(np.outer(x, w) + b, 0)
    fit = linprog(
        np.append(np.ones(2 * len(w)), 0),
        A_eq=np.column_stack([units, -units, np.ones(len(x))]),
        b_eq=y,
        bounds=[(0, None)] * (2 * len(w)) + [(None, None)],
    )
    assert fit.success
    a = np.subtract(*fit.x[:-1].reshape(2, -1))
    return fit.fun, shallow(1, len(w)), np.concatenate([w, b, a, fit.x[-1:]])


@pytest.mark.parametrize("n", [1, 2, 3, 5, 12])
@pytest.mark.parametrize("tilt", [0, 1, -4, 30])
def test_the_minimum_norm_solves_the_linear_programme(n, tilt):
    rng = np.random.default_rng(n)
    for _ in range(5):
        x = rng.permutation(np.cumsum(rng.uniform(0.3, 2, n))) - 3
        y = rng.normal(size=n) + tilt * x
        least, model, theta = cheapest_network(x, y)
        assert blr.minimum_barron_norm(x, y) == pytest.approx(least, rel=1e-7, abs=1e-9)
        assert np.allclose(model(theta, x), y)
        assert blr.barron_norm(model, theta) == pytest.approx(least)


def test_no_network_beats_the_minimum_for_its_own_values():
    rng = np.random.default_rng(0)
    for width in rng.integers(1, 6, 200):
        model, x = shallow(1, width), rng.normal(size=8)
        theta = rng.normal(size=model.n_params)
        least = blr.minimum_barron_norm(x, model(theta, x))
        assert least - 1e-8 <= blr.barron_norm(model, theta) <= blr.weight_norm(model, theta)


def test_balancing_each_unit_keeps_the_function_and_makes_the_norms_equal():
    rng, model = np.random.default_rng(1), shallow(3, 5)
    W, a, X = rng.normal(size=(4, 5)), rng.normal(size=5), rng.normal(size=(20, 3))
    k = np.sqrt(np.abs(a) / np.linalg.norm(W[:3], axis=0))
    theta, balanced = (np.concatenate([(W * s).ravel(), a / s, [0.3]]) for s in (1, k))
    assert np.allclose(model(theta, X), model(balanced, X))
    assert blr.weight_norm(model, balanced) == pytest.approx(blr.barron_norm(model, theta))
    assert blr.weight_norm(model, balanced) < blr.weight_norm(model, theta)


def test_a_prior_on_the_weights_adds_their_norm_to_the_loss():
    rng, model = np.random.default_rng(2), blr.MLP([2, 4, 3, 1])
    theta, X = rng.normal(size=model.n_params), rng.normal(size=(6, 2))
    prior = 3 * model.is_weight
    risk = blr.Risk(model, X, model(theta, X), likelihood="squared", prior_precision=prior)
    assert risk.value(theta) == pytest.approx(3 * blr.weight_norm(model, theta))


def test_a_column_of_inputs_and_repeated_points_change_nothing():
    x = np.array([2.0, -1.0, 1.0, -2.0, 1.0])
    assert blr.minimum_barron_norm(x[:, None], np.abs(x)) == 2
    assert x.tolist() == [2, -1, 1, -2, 1]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (blr.minimum_barron_norm, ([0, 1, 1], [0, 1, 2]), "x = 1 has two different targets"),
        (blr.minimum_barron_norm, ([0, 1], [0, 1, 2]), "y must be a vector of length 2"),
        (blr.minimum_barron_norm, ([0, np.nan], [0, 1]), "x must be finite"),
        (blr.minimum_barron_norm, (np.eye(2), [0, 1]), "x must be a non-empty vector"),
        (blr.barron_norm, (blr.MLP([1, 1, 1]), np.ones(4)), "must be a ReLU network"),
        (blr.barron_norm, (blr.MLP([1, 1, 1, 1], activation="relu"), np.ones(6)), "one hidden"),
        (blr.barron_norm, (blr.MLP([1, 1, 2], activation="relu"), np.ones(6)), "one output"),
        (blr.weight_norm, (shallow(1, 1), np.ones(3)), "theta must be a vector of length 4"),
    ],
)
def test_bad_input_is_explained(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
