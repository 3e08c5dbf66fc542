import numpy as np
import pytest
from scipy import special, stats

import blr_ref as blr
from blr_ref.analysis.evidence import evidence_bound, importance_evidence, laplace_evidence


def regression(seed, n=7, d=2, outputs=1):
    """A risk with uneven priors and noise, and its evidence as a Gaussian density of y."""
    rng = np.random.default_rng(seed)
    X, Y, noise = rng.normal(size=(n, d)), rng.normal(size=(n, outputs)), rng.uniform(0.2, 5, n)
    delta, A = rng.uniform(0.1, 4, (d + 1, outputs)), np.c_[X, np.ones(n)]
    exact = sum(
        stats.multivariate_normal.logpdf(y, cov=A / prior @ A.T + np.diag(1 / noise))
        for y, prior in zip(Y.T, delta.T, strict=True)
    )
    options = {"likelihood": "squared", "prior_precision": delta.ravel(), "weight": noise}
    return blr.Risk(blr.Linear(d, outputs), X, Y, **options), exact


def small(likelihood="logistic", y=(0, 1), **options):
    return blr.Risk(blr.Linear(1), [-1.0, 2.0], y, likelihood=likelihood, **options)


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 2, 1), (3, 9, 1), (40, 4, 3)])
def test_laplace_is_exact_for_linear_regression(shape):
    risk, exact = regression(0, *shape)
    fit = laplace_evidence(risk)
    assert fit.converged
    assert fit.log_evidence == pytest.approx(exact, abs=1e-9)
    assert fit.log_occam_factor - fit.cost == pytest.approx(exact, abs=1e-9)


def test_an_example_of_weight_zero_is_left_out():
    fit = laplace_evidence(small("squared", (9.0, 1.0), weight=[0, 4]))
    assert fit.log_evidence == pytest.approx(stats.norm.logpdf(1, scale=np.sqrt(5 + 1 / 4)))


def test_a_networks_occam_factor_is_smith_and_les_sum_over_eigenvalues():
    model, x = blr.MLP([1, 2, 1]), np.linspace(-2, 2, 30)
    risk = blr.Risk(model, x, np.sin(2 * x), likelihood="squared", prior_precision=0.5, weight=9)
    fit = laplace_evidence(risk, model.init(0))
    m = fit.q.mean
    H = [(risk.gradient(m + e) - risk.gradient(m - e)) / 2e-6 for e in 1e-6 * np.eye(m.size)]
    assert fit.log_occam_factor == pytest.approx(-np.log(np.linalg.eigvalsh(H) / 0.5).sum() / 2)
    log_likelihood = stats.norm.logpdf(np.sin(2 * x), model(m, x).ravel(), 1 / 3).sum()
    assert fit.cost == pytest.approx(m @ m / 4 - log_likelihood)


@pytest.mark.parametrize("likelihood", ["logistic", "poisson"])
def test_the_three_estimates_stand_to_a_grid_integral_as_they_should(likelihood):
    rng = np.random.default_rng(0)
    x, grid = rng.normal(size=100), np.linspace(-2, 2, 81)
    slope, intercept = (g.reshape(-1, 1) for g in np.meshgrid(grid, grid))
    law = {
        "logistic": lambda f: stats.bernoulli(special.expit(f)),
        "poisson": lambda f: stats.poisson(np.exp(f)),
    }[likelihood]
    y, prior = law(x / 2).rvs(random_state=rng), stats.norm(scale=2).logpdf
    joint = law(slope * x + intercept).logpmf(y).sum(axis=1) + (prior(slope) + prior(intercept)).T
    exact = special.logsumexp(joint) + 2 * np.log(0.05)

    risk = blr.Risk(blr.Linear(1), x, y, likelihood=likelihood, prior_precision=0.25)
    fit = laplace_evidence(risk)
    assert fit.log_evidence == pytest.approx(exact, abs=3 / len(x))  # the error is O(1/n)
    assert 0 < exact - evidence_bound(fit.q, risk, expectation=blr.gauss_hermite(20)) < 0.1
    wide, n = blr.Gaussian(fit.q.mean, precision=fit.q.precision / 2), 20000
    sampled = importance_evidence(wide, risk, n_samples=n, rng=0)
    error = np.sqrt(1 / sampled.effective_sample_size - 1 / n)
    assert abs(sampled.log_evidence - exact) < 4 * error < 0.03


def test_softmax_evidences_of_all_labellings_sum_to_one():
    def evidence(label):
        risk = blr.Risk(blr.Linear(1, 3), [1.0], [label], likelihood="softmax", prior_precision=200)
        return np.exp(laplace_evidence(risk).log_evidence)

    assert sum(map(evidence, range(3))) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_falls_short_by_the_divergence_from_the_posterior(seed):
    (risk, exact), rng = regression(seed), np.random.default_rng(seed)
    q = blr.Gaussian(rng.normal(size=3), precision=rng.uniform(1, 5, 3))
    bound = evidence_bound(q, risk, expectation=blr.gauss_hermite(3))
    assert exact - bound == pytest.approx(q.kl(laplace_evidence(risk).q))


def test_the_effective_sample_size_of_a_wide_proposal_has_its_closed_form():
    risk, _ = regression(0)
    posterior = laplace_evidence(risk).q
    q = blr.Gaussian(posterior.mean, precision=posterior.precision / 2)
    size = importance_evidence(q, risk, n_samples=40000, rng=0).effective_sample_size
    assert size / 40000 == pytest.approx((np.sqrt(3) / 2) ** 3, abs=0.01)


@pytest.mark.parametrize("n", [1, 1024, 1025])
def test_every_draw_from_the_posterior_counts_even_if_the_evidence_underflows(n):
    risk = small("squared", (500.0, -500.0))
    fit = laplace_evidence(risk)
    sampled = importance_evidence(fit.q, risk, n_samples=n, rng=0)
    assert sampled.log_evidence == pytest.approx(fit.log_evidence) and fit.log_evidence < -1000
    assert sampled.effective_sample_size == pytest.approx(n)


def test_the_hinge_warns_that_it_is_no_probability():
    with pytest.warns(UserWarning, match="no log probability"):
        laplace_evidence(small("smoothed_hinge"))


def test_bad_input_is_explained():
    with pytest.raises(ValueError, match="prior_precision is 0 for parameter 1"):
        laplace_evidence(small(prior_precision=[1, 0]))
    with pytest.raises(TypeError, match="risk must be a Risk"):
        laplace_evidence(blr.Loss(np.sum))
    with pytest.raises(ValueError, match="start is needed"):
        laplace_evidence(blr.Risk(blr.MLP([1, 2, 1]), [1.0], [1.0], likelihood="squared"))
    with pytest.raises(ValueError, match="q has 1 parameters"):
        importance_evidence(blr.Gaussian([0], precision=1), small(), n_samples=5, rng=0)
    with pytest.raises(ValueError, match="n_samples"):
        importance_evidence(blr.Gaussian([0, 0], precision=1), small(), n_samples=0, rng=0)


def test_a_relu_network_and_the_delta_method_are_flagged():
    network = blr.MLP([1, 1, 1], activation="relu")
    risk = blr.Risk(network, [0.0, 1.0], [0.0, 1.0], likelihood="squared")
    with pytest.raises(ValueError, match="activation='tanh'"):
        blr.laplace_evidence(risk, np.ones(4))
    with pytest.warns(UserWarning, match="no bound"):
        blr.evidence_bound(blr.Gaussian(np.ones(4), precision=1), risk, expectation=blr.delta)
