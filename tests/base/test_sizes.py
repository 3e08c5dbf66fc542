import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import ivon, laplace_approximation, newton

ZEROS = np.zeros(10**5)
BOWL = blr.Loss(lambda t: t @ t / 2, lambda t: t, lambda t: pytest.fail("it was built"))
Q = blr.DiagonalGaussian(ZEROS, precision=1)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: blr.Gaussian(ZEROS, precision=1),
        lambda: blr.Gaussian(ZEROS[:500], precision=1).fisher(),
        lambda: blr.FixedGaussian(ZEROS, precision=1).fisher(),
        lambda: blr.Gamma(ZEROS + 1, 1).fisher(),
        lambda: blr.Mixture([Q]).covariance,
        lambda: Q.covariance,
        Q.fisher,
        lambda: BOWL.hessian(ZEROS),
        lambda: newton(BOWL, ZEROS, steps=1),
        lambda: laplace_approximation(BOWL, ZEROS),
    ],
)
def test_a_matrix_too_large_to_hold_is_refused(ask):
    with pytest.raises(ValueError, match=r"too large to hold.*DiagonalGaussian"):
        ask()


def test_a_diagonal_gaussian_serves_at_that_size():
    q = ivon(BOWL, ZEROS + 1, steps=30, rho=0.1, rng=0).q
    assert np.median(q.std) == pytest.approx(1, rel=0.1)


def test_a_risk_refuses_a_hessian_too_large_to_hold():
    risk = blr.Risk(blr.Linear(10**5 - 1), [ZEROS[1:]], [0.0], likelihood="squared")
    with pytest.raises(ValueError, match="DiagonalGaussian"):
        risk.hessian(ZEROS)
