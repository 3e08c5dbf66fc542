import numpy as np
import pytest
from scipy import special, stats

import blr_ref as blr
from blr_ref.algorithms import bayes_rule
from tests.algorithms.chains import gap, regression


def test_one_step_solves_linear_regression():
    assert gap(*regression()) < 1e-9


def test_beta_binomial():
    q, evidence = bayes_rule(blr.Beta(2, 3), [7, 4], constant=np.log(special.comb(11, 7)))
    assert gap((q.a, q.b, evidence), (9, 7, stats.betabinom.logpmf(7, 11, 2, 3))) < 1e-9


def test_gamma_poisson():
    eta = blr.Gamma(7, 3).natural_params - blr.Gamma(3, 2).natural_params  # θ⁴ exp(−θ)
    q, evidence = bayes_rule(blr.Gamma(1.5, 4), eta, constant=-np.log(24))
    assert gap((q.shape, q.rate, evidence), (5.5, 5, stats.nbinom.logpmf(4, 1.5, 0.8))) < 1e-9


def test_dirichlet_multinomial():
    q, evidence = bayes_rule(blr.Dirichlet([1, 2, 0.5]), [2, 0, 1], constant=np.log(3))
    exact = stats.dirichlet_multinomial.logpmf([2, 0, 1], [1, 2, 0.5], 3)
    assert gap((q.concentration, evidence), ([3, 2, 1.5], exact)) < 1e-9


def test_a_base_measure_is_not_counted_twice():
    q, evidence = bayes_rule(blr.FixedGaussian([1.0], precision=4.0), [2.0])
    assert gap((q.mean, evidence), (1.5, 2 + 0.5)) < 1e-9  # The moment generating function.


def test_no_data_leave_the_prior():
    q, evidence = bayes_rule(blr.Gaussian([1.0], precision=4.0), np.empty((0, 2)))
    assert gap((q.mean, q.precision, evidence), (1, 4, 0)) < 1e-12


@pytest.mark.parametrize(
    "eta, message",
    [
        ([0, 9], "no proper posterior: the precision is not positive definite"),
        ([1, 2, 3], "2 entries"),
        ([np.nan, 0], "finite"),
    ],
)
def test_bad_coefficients_are_explained(eta, message):
    with pytest.raises(ValueError, match=f"coefficients.*{message}") as error:
        bayes_rule(blr.Gaussian([0.0], precision=1.0), eta)
    assert "rho" not in str(error.value)
