"""`check_loss` and the evidence, on a user's parts."""

import re

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import blr_ref as blr
from tests.problems import own_parts as own
from tests.problems.own_parts import CASES, LABELS, PLANE, TARGETS, WORDS, X, changed


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("scale", [0.0, 0.01, 1.0, 3.0])
def test_right_parts_are_not_accused(case, scale):
    risk = own.risk_of(case)
    for theta in scale * np.random.default_rng(0).normal(size=(2, risk.n_params)):
        assert blr.check_loss(risk, theta)["hessian = ∇gradient"] < 1e-5


@pytest.mark.parametrize("likelihood", [own.Cauchy(), own.NoBend()])
def test_a_likelihood_may_bend_downward_or_have_no_bend(likelihood):
    risk = blr.Risk(own.RBF(), X, TARGETS, likelihood=likelihood, prior_precision=0)
    assert blr.check_loss(risk, [-1.0, -1.0, -1.0])["gradient = ∇value"] < 1e-8


def off(part, method):
    """The part with one method wrong by a hundredth."""
    return changed(part, **{method: lambda *given: 1.01 * getattr(part, method)(*given)})


def network(activation):
    return blr.MLP([1, 3, 2, 1], activation=activation)


DIAGONAL_ONLY = changed(own.Trees, bend=lambda s, f, y: own.Trees.bend(s, f, y).diagonal(0, 1, 2))
FAULTS = [
    (own.RBF(), X, LABELS, off(own.Probit, "slope")(), ["likelihood's slope"]),
    (own.RBF(), X, LABELS, off(own.Probit, "bend")(), ["likelihood's bend"]),
    (own.Waves(3), PLANE, WORDS, DIAGONAL_ONLY(), ["likelihood's bend"]),
    (off(own.Decay, "backward")(), X, TARGETS, "squared", ["model's backward"]),
    (off(own.Waves, "jacobian")(3), PLANE, WORDS, own.Trees(), ["model's jacobian"]),
    (changed(own.Decay, is_linear=True)(), X, TARGETS, "squared", ["model's is_linear"]),
    (network(off(own.BentSigmoid, "slope")()), X, LABELS, "logistic", ["activation's slope"]),
    (network(off(own.BentSigmoid, "bend")()), X, LABELS, "logistic", ["activation's bend"]),
    (
        off(own.RBF, "backward")(), X, LABELS, off(own.Probit, "slope")(),
        ["model's backward", "likelihood's slope"],
    ),
]  # fmt: skip


@pytest.mark.parametrize("model, X, y, likelihood, culprits", FAULTS)
def test_the_wrong_part_is_named_and_no_other(model, X, y, likelihood, culprits):
    with pytest.raises(AssertionError) as caught:
        blr.check_loss(blr.Risk(model, X, y, likelihood=likelihood), model.init(0))
    assert re.findall(r"the (\w+'s \w+)", str(caught.value)) == culprits


@pytest.mark.parametrize("family", [blr.Gaussian, blr.DiagonalGaussian, blr.FixedGaussian])
def test_the_evidence_under_any_gaussian_prior_is_the_closed_form(family):
    prior, F = own.gaussian_prior(family, 3), np.exp(-((X[:, None] - [-1, 0, 1]) ** 2))
    marginal = multivariate_normal(F @ prior.mean, F @ prior.covariance @ F.T + np.eye(24))
    risk = blr.Risk(own.RBF(), X, TARGETS, likelihood=own.Normal(), prior=prior)
    fit = blr.laplace_evidence(risk)
    found = [
        fit.log_evidence,
        fit.log_occam_factor - fit.cost,
        blr.evidence_bound(fit.q, risk, expectation=blr.gauss_hermite(3)),
        blr.importance_evidence(fit.q, risk, n_samples=10, rng=0).log_evidence,
    ]
    np.testing.assert_allclose(found, marginal.logpdf(TARGETS), rtol=1e-10)


def test_the_evidence_of_a_nonlinear_model_is_that_of_a_grid():
    risk, prior = own.risk_of("decay"), own.gaussian_prior(blr.Gaussian, 2)
    grid = np.stack(np.meshgrid(np.arange(0, 4, 0.02), np.arange(-0.5, 1.5, 0.01)), axis=-1)
    joint = norm.logpdf(TARGETS, grid[..., :1] * np.exp(-grid[..., 1:] * X)).sum(axis=-1)
    joint += multivariate_normal(prior.mean, prior.covariance).logpdf(grid)
    exact, q = np.log(np.exp(joint).sum() * 0.02 * 0.01), blr.laplace_evidence(risk).q
    wide = blr.Gaussian(q.mean, precision=q.precision / 2)
    sampled = blr.importance_evidence(wide, risk, n_samples=4000, rng=0)
    assert abs(sampled.log_evidence - exact) < 4 / np.sqrt(sampled.effective_sample_size)
    assert blr.evidence_bound(q, risk, expectation=blr.gauss_hermite(10)) < exact
