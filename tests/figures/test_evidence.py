import numpy as np
import pytest
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref.figures.smith_le import evidence
from blr_ref.figures.smith_le._logistic import anneal, best_diagonal, best_full


def test_both_gaussians_are_fixed_points_of_the_rule_with_the_stated_bounds():
    rng, exact = np.random.default_rng(0), blr.gauss_hermite(30)
    x = rng.normal(size=15) + 1
    risk = evidence._risk(x[:, None], x + rng.logistic(size=15) > 1, 0.5)
    full = best_full(risk)
    for q, bound in (full, best_diagonal(risk, full[0])):
        assert bound == pytest.approx(blr.evidence_bound(q, risk, expectation=exact), abs=1e-7)
        moved = blr.step(q, blr.natural_gradient_via_fisher(q, risk), 1.0)
        assert moved.kl(q) < 1e-6


@pytest.mark.parametrize("features", [1, 5])
def test_annealing_finds_an_evidence_known_by_symmetry(features):
    # Each label has evidence ½, and with the intercept the two points are at right angles.
    X = np.zeros((2, features))
    X[:, 0] = 1, -1
    risk = evidence._risk(X, np.ones(2), 0.01)
    q, bound = best_full(risk)
    sampled = anneal(risk, q, 1000, 40, np.random.default_rng(0))
    error = np.sqrt(1 / sampled.effective_sample_size - 1 / 1000)
    assert abs(sampled.log_evidence - np.log(1 / 4)) < 4 * error < (np.log(1 / 4) - bound) / 4


def test_the_preview_accepts_true_labels_rejects_random_ones_and_orders_the_bounds():
    result = blr.figures.run("evidence", quick=True, seed=1)
    passing = result.statistics["splits_passing"]
    assert passing["accepts_true"] == result.settings["protocol"]["splits"]
    assert (np.array(result.data["fits"]["random"]["laplace"])[:, -1] < -10).all()
    for estimates in result.data["first_split"].values():
        assert np.less(estimates["diagonal"], estimates["full"]).all()
        assert estimates["full"][-1] < estimates["annealed"][-1]
    for panel in evidence.PANELS:
        panel.draw(axes := Figure().add_subplot(), result)
        assert axes.has_data()


@pytest.mark.parametrize(("name", "value"), [("precisions", [1.0, 10.0]), ("n_train", 1000)])
def test_a_setting_that_cannot_run_is_named(name, value):
    with pytest.raises(ValueError, match=f"protocol.{name} must"):
        blr.figures.run("evidence", protocol={name: value})
