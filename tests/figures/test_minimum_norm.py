import numpy as np
import pytest

import blr_ref as blr
from blr_ref.figures.errors import FigureError
from blr_ref.figures.interpolation import minimum_norm
from blr_ref.figures.interpolation.lasso import best_network
from blr_ref.figures.settings import settings_of
from blr_ref.figures.study import Run


@pytest.mark.parametrize("share", [0.001, 0.3, 0.9, 1.5])
def test_the_lasso_matches_the_closed_form_for_symmetric_inputs(share):
    u = np.abs(np.random.default_rng(0).standard_t(3, 15))
    x, y = np.append(u, -u), np.tile(u, 2)
    model, theta = best_network(x, y, share * u.var() / 2)
    k = max(0, 1 - share)
    assert blr.weight_norm(model, theta) == pytest.approx(2 * k)
    assert np.allclose(model(theta, x), u.mean() + k * (y - u.mean()))


@pytest.mark.parametrize("decay", [1e-5, 1e-3, 3e-2])
def test_the_lasso_has_no_duality_gap_against_units_placed_anywhere(decay):
    x, y = np.random.default_rng(1).normal(size=(2, 40))
    model, theta = best_network(x, y, decay)
    residual = y - model(theta, x)
    shifted = x - np.append(x, np.linspace(-9, 9, 500))[:, None]
    units = np.maximum(np.vstack([shifted, -shifted]), 0)
    assert abs(residual.mean()) < 1e-9
    assert np.abs(units @ residual / 40).max() == pytest.approx(decay, rel=1e-4)
    paid = decay * blr.weight_norm(model, theta)
    assert residual @ model(theta, x) / 40 == pytest.approx(paid, rel=1e-4)


def test_the_lasso_tends_to_the_minimum_norm_on_real_data():
    x, y = minimum_norm.patients(10)
    norm = blr.weight_norm(*best_network(x, y, 1e-8))
    assert norm == pytest.approx(blr.minimum_barron_norm(x, y), rel=1e-5)


def test_training_nears_the_least_norm_as_the_data_grow():
    settings = settings_of(minimum_norm.STUDY, quick=True)
    data = minimum_norm.compute(settings, Run())[1]
    sizes = np.array(settings["protocol"]["sizes"])
    variance = (1 - 4 / sizes**2) / 12
    exact = 2 - 0.08 / np.cbrt(sizes) / variance
    assert np.allclose(data["grid"]["exact_norm"], exact)
    # The first network, of 16 units, can stop in a local minimum, as the gallery reports.
    assert np.allclose(data["grid"]["norm"][:, 1:], exact[1:], atol=0.02)
    assert (np.diff(data["grid"]["error"]) < 0).all()
    assert (data["widths"]["excess"] < 0.01).all()
    assert (np.diff(data["patients"]["norm"]) > 0).all()
    for name in ("grid", "heavy", "widths", "patients"):
        assert (data[name]["excess"] > -1e-9).all()  # Nothing beats the exact minimiser.
    assert (data["noisy_fixed"]["error"].mean(axis=0) > data["clean_fixed"]["error"][0]).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("protocol.sizes", [16]), ("protocol.sizes", [15, 64]), ("protocol.width_steps", 5)],
)
def test_a_setting_that_cannot_run_is_refused_by_name(name, value):
    with pytest.raises(FigureError, match=name):
        settings_of(minimum_norm.STUDY, changes={name: value})
