"""Bad input to the families beyond the Gaussians."""

import numpy as np
import pytest

import blr_ref as blr

BOWL = blr.Loss(lambda t: t @ t, lambda t: 2 * t)
GAMMA, COIN = blr.Gamma(2, 1), blr.Bernoulli([0.5])


def wishart(**changes):
    return blr.NormalWishart([0, 0], **{"kappa": 1, "scale": 1, "dof": 3, **changes})


OUTSIDE = [
    ("probs must lie strictly", lambda: blr.Bernoulli([0.5, 1])),
    ("row 1 of probs must sum to 1, not 0.9", lambda: blr.Categorical([[0.5, 0.5], [0.5, 0.4]])),
    ("probs must be positive", lambda: blr.Categorical([1, 0])),
    ("rate must be positive", lambda: blr.Gamma(1, [1, 0])),
    ("b must be positive", lambda: blr.Beta(1, -1)),
    ("concentration must be positive", lambda: blr.Dirichlet([1, 0])),
    ("kappa must be positive", lambda: wishart(kappa=0)),
    ("dof must exceed", lambda: wishart(dof=1)),
    ("scale is not positive definite", lambda: wishart(scale=[[1, 2], [2, 1]])),
    ("mu must", lambda: GAMMA.with_expectation_params([0, 1])),
    ("mu must", lambda: COIN.with_expectation_params([-0.5])),
    ("mu must", lambda: blr.Categorical([0.5, 0.5]).with_expectation_params([1])),
    ("mu must", lambda: blr.Beta(1, 1).with_expectation_params([-0.1, -0.1])),
    ("mu must", lambda: wishart().with_expectation_params([0, 0, 1, 1, 0, 1, 0])),
    ("factor 1 .* rate .* Lower rho", lambda: blr.step(blr.Product(COIN, GAMMA), [0, 0, -1], 1)),
]
MISUSED = [
    ("exactly one", lambda: blr.Bernoulli([0.5], logits=[0])),
    ("exactly one", lambda: blr.Categorical()),
    ("logits must be finite", lambda: blr.Categorical(logits=[0, np.nan])),
    ("at least 2", lambda: blr.Categorical([1])),
    ("at least 2", lambda: blr.Dirichlet([1])),
    ("one length", lambda: blr.Gamma([1, 2], [1, 2, 3])),
    ("scale must be symmetric", lambda: wishart(scale=[[1, 0.5], [0, 1]])),
    ("at least one factor", lambda: blr.Product()),
    ("factor 0 must be", lambda: blr.Product([COIN, GAMMA])),
    ("only 0 and 1", lambda: COIN.log_pdf([-1])),
    ("one-hot", lambda: blr.Categorical([0.5, 0.5]).log_pdf([1, 1])),
    ("be positive", lambda: GAMMA.log_pdf([0])),
    ("sum to 1", lambda: blr.Dirichlet([1, 1]).log_pdf([0.5, 0.6])),
    ("positive definite", lambda: wishart().log_pdf([0, 0, 1, 2, 1])),
    ("same two values", lambda: COIN.kl(blr.Bernoulli([0.5], signed=True))),
    ("too many", lambda: blr.Bernoulli(logits=np.zeros(99)).quadrature(2)),
    ("too many", lambda: blr.Product(*[GAMMA] * 9).quadrature(20)),
    ("Gamma could not learn", lambda: blr.learn(blr.Product(COIN, GAMMA), BOWL, rho=1, steps=1)),
    ("no Gaussian factor", lambda: blr.natural_gradient(COIN, BOWL, curvature="gauss_newton")),
]


@pytest.mark.parametrize("message, call", OUTSIDE)
def test_parameters_outside_a_family_are_refused(message, call):
    with pytest.raises(blr.DomainError, match=message):
        call()


@pytest.mark.parametrize("message, call", MISUSED)
def test_misuse_is_explained(message, call):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    "q", [blr.Gamma(1e-3, 1), blr.Beta(1e-3, 1e-3), blr.Dirichlet([1e-3] * 3)], ids=repr
)
def test_samples_that_underflow_stay_in_the_support(q):
    assert np.isfinite(q.log_pdf(q.sample(200, 0))).all()
    assert np.isfinite(blr.natural_gradient(q, BOWL, expectation=blr.monte_carlo(200, 0))).all()
