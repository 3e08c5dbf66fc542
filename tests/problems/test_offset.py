"""An offset is a feature whose coefficient is held at 1, and so a model can play it too."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import blr_ref as blr
from blr_ref import algorithms

rng = np.random.default_rng(0)
N = 40
X, WEIGHT = rng.normal(size=(N, 2)), np.resize([1.0, 0.0, 2.5], N)
COUNTS = rng.poisson(2, N)
CASES = {
    "linear": (blr.Linear(2), "poisson", COUNTS, rng.normal(size=N)),
    "network": (blr.MLP([2, 3, 1]), "logistic", COUNTS > 1, rng.normal(size=N)),
    "softmax": (blr.Linear(2, 3), "softmax", COUNTS % 3, rng.normal(size=(N, 3))),
    "outputs": (blr.MLP([2, 2, 2]), "squared", rng.normal(size=(N, 2)), rng.normal(size=(N, 2))),
}


class Shifted(blr.Model):
    """Another model on the first two columns, plus the remaining columns."""

    def __init__(self, inner):
        self.inner, self.n_params = inner, inner.n_params

    def forward(self, theta, X):
        f, tape = self.inner.forward(theta, X[:, :2])
        return f + X[:, 2:].reshape(f.shape), tape

    def backward(self, theta, tape, slopes):
        return self.inner.backward(theta, tape, slopes)


@pytest.fixture(params=CASES)
def pair(request):
    model, likelihood, y, offset = CASES[request.param]
    how = dict(likelihood=likelihood, weight=WEIGHT)
    ours = blr.Risk(model, X, y, offset=offset, **how)
    return ours, blr.Risk(Shifted(model), np.column_stack([X, offset]), y, **how), model.init(1)


def test_every_derivative_has_the_offset_in_every_minibatch(pair):
    *risks, theta = pair
    blr.check_loss(risks[0], theta + 0.1)
    for ours, theirs in risks, [next(blr.minibatches(risk, 7, rng=0)) for risk in risks]:
        names = "value gradient hessian gauss_newton empirical_fisher per_example_gradients"
        for name in names.split():
            found, expected = (getattr(risk, name)(theta) for risk in (ours, theirs))
            np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("curvature", ["gauss_newton", "empirical_fisher", "reparameterization"])
def test_a_long_run_of_the_rule_keeps_the_offset(pair, curvature):
    *risks, theta = pair
    q, ends = blr.DiagonalGaussian(theta, precision=50.0), []
    for risk in risks:
        how = dict(expectation=blr.monte_carlo(20, 0), curvature=curvature)
        end = next(iter(blr.learn(q, risk, steps=10**9, rho=0.01, **how)))
        objective = blr.bayes_objective(q, risk, expectation=blr.monte_carlo(20, 0))
        ends.append([*end.natural_params, objective])
    np.testing.assert_allclose(*ends, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:after 20 steps")  # Short runs remember their start.
@pytest.mark.parametrize("name", ["sag", "ivon"])
def test_the_optimisers_keep_the_offset(pair, name):
    *risks, theta = pair
    run, how = getattr(algorithms, name), dict(steps=20, rho=1e-3, batch_size=5, rng=0)
    np.testing.assert_allclose(*(run(risk, theta, **how).q.mean for risk in risks), atol=1e-10)


def test_the_mode_is_that_of_statsmodels():
    offset = CASES["linear"][3]
    risk = blr.Risk(
        blr.Linear(2), X, COUNTS, likelihood="poisson", offset=offset, prior_precision=0
    )
    glm = sm.GLM(COUNTS, np.c_[X, np.ones(N)], sm.families.Poisson(), offset=offset).fit(tol=1e-12)
    q = algorithms.laplace_approximation(risk, np.zeros(3)).q
    np.testing.assert_allclose(q.mean, glm.params, rtol=1e-6)
    assert risk.value(q.mean) == pytest.approx(-glm.llf)


def test_the_evidence_of_a_regression_is_that_of_y_less_the_offset():
    offset = CASES["linear"][3]
    ours = blr.Risk(blr.Linear(2), X, COUNTS, likelihood="squared", offset=offset)
    moved = blr.Risk(blr.Linear(2), X, COUNTS - offset, likelihood="squared")
    found, expected = (blr.laplace_evidence(risk).log_evidence for risk in (ours, moved))
    assert found == pytest.approx(expected)


def test_one_number_moves_the_intercept_and_the_callers_array_is_its_own():
    def risk(offset):
        how = dict(likelihood="poisson", prior_precision=0, weight=WEIGHT)
        return blr.Risk(blr.Linear(2), X, COUNTS, offset=offset, **how)

    given = np.where(WEIGHT > 0, 0.7, 1e4)  # A row of weight 0 may hold anything.
    for offset in 0.7, given:
        assert risk(offset).value([1, 2, 0]) == pytest.approx(risk(None).value([1, 2, 0.7]))
    assert given.flags.writeable and given[1] == 1e4


@pytest.mark.parametrize(
    ("offset", "said"),
    [
        (np.zeros(N - 1), "offset must hold one value for each of the 40 rows"),
        (np.full(N, np.nan), "offset has a missing value"),
        (np.arange(1, N + 1) * 5.0, r"np.log\(exposure\)"),
        (pd.Series(np.zeros(N))[::-1], "offset has the index of X in another order"),
    ],
)
def test_a_bad_offset_is_refused(offset, said):
    with pytest.raises(ValueError, match=said):
        blr.Risk(blr.Linear(2), pd.DataFrame(X), COUNTS, likelihood="poisson", offset=offset)
