"""fit(method="laplace"), against SciPy's densities, complex-step Jacobians and closed forms."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, special, stats

import blr_ref as blr

RNG = np.random.default_rng(0)
X = RNG.uniform(0.8, 2, (40, 1)) * np.resize([-1, 1], (40, 1))
Y = np.sin(2 * X[:, 0]) + 0.2 * RNG.normal(size=40)
W, OFFSET, NEW = RNG.uniform(0.5, 2, 40), 0.2 * RNG.normal(size=40), np.c_[[-4.0, 0.0, 1.5]]
AUTO = {"prior_precision": "auto"}
COUNTS, CLASSES = RNG.poisson(np.exp(np.sin(2 * X[:, 0]))), np.digitize(Y, [-0.3, 0.3])


def laplace(y, likelihood, model=None, x=X, **options):
    options = {"standardize": False, "method": "laplace"} | options
    return blr.fit(x, y, likelihood=likelihood, model=model, **options)


def network(theta, x):
    """Three tanh units, and as many outputs as θ has room for."""
    last = theta[6:].reshape(4, -1)
    return np.tanh(x * theta[:3] + theta[3:6]) @ last[:3] + last[3]


def jacobian(theta, x):
    return np.stack([network(theta + 1e-30j * e, x).imag / 1e-30 for e in np.eye(len(theta))], -1)


class Line(blr.Model):
    """It does not say that it is linear, so it takes a network's path."""

    n_params = 2

    def forward(self, theta, x):
        return theta[0] * x[:, 0] + theta[1], x[:, 0]

    def backward(self, theta, x, slopes):
        return np.array([slopes @ x, slopes.sum()])


class NoBend(blr.Likelihood):
    def value(self, f, y):
        return -stats.poisson.logpmf(y, np.exp(f))

    def slope(self, f, y):
        return np.exp(f) - y


def poisson(f):
    return stats.poisson.logpmf(COUNTS, np.exp(f[:, 0]))


CASES = {  # y, likelihood, dispersion, log p(y | f)
    "squared": (Y, "squared", {"noise_precision": 25}, lambda f: stats.norm.logpdf(Y, *f.T, 0.2)),
    "student_t": (
        Y,
        "student_t",
        {"scale": 0.15, "dof": 3},
        lambda f: stats.t.logpdf(Y, 3, *f.T, 0.15),
    ),
    "logistic": (Y > 0, "logistic", {}, lambda f: special.log_expit(np.sign(Y) * f[:, 0])),
    "poisson": (COUNTS, "poisson", {}, poisson),
    "no bend": (COUNTS, NoBend(), {}, poisson),
    "softmax": (CLASSES, "softmax", {}, lambda f: special.log_softmax(f, 1)[range(40), CLASSES]),
}


@pytest.mark.filterwarnings("ignore:y is overdispersed")  # The offsets are not in y.
@pytest.mark.parametrize("family", ["full", "diagonal"])
@pytest.mark.parametrize("case", CASES)
def test_q_sits_at_a_mode_with_gauss_newton_curvature_and_laplaces_evidence(case, family):
    y, likelihood, dispersion, log_p = CASES[case]
    K = 3 if case == "softmax" else 1
    model, offset = blr.MLP([1, 3, K]), np.outer(OFFSET, np.arange(1, K + 1))
    d = model.n_params
    prior = blr.Gaussian(np.linspace(-0.3, 0.3, d), precision=0.5 * np.eye(d) + 0.02)
    given = {"sample_weight": W, "offset": offset.squeeze(), "dispersion": dispersion}
    fit = laplace(y, likelihood, model, prior=prior, family=family, **given)
    m, density = fit.q.mean, stats.multivariate_normal(prior.mean, prior.covariance)

    def joint(theta):
        return W @ log_p(network(theta, X) + offset) + density.logpdf(theta)

    slopes = [(joint(m + h) - joint(m - h)) / 2e-5 for h in 1e-5 * np.eye(d)]
    assert fit.converged and np.abs(slopes * fit.q.std).max() < 1e-4
    f, J, E = network(m, X) + offset, jacobian(m, X), 1e-4 * np.eye(K)
    B = [
        [log_p(f + a - b) + log_p(f - a + b) - log_p(f + a + b) - log_p(f - a - b) for a in E]
        for b in E
    ]
    B = np.array(B) / 4e-8
    S = prior.precision + np.einsum("i,ika,kli,ilb->ab", W, J, B.clip(0) if K == 1 else B, J)
    S = S if family == "full" else np.diag(np.diag(S))
    np.testing.assert_allclose(np.linalg.inv(fit.q.covariance), S, rtol=1e-4, atol=1e-4)
    assert fit.elbo == pytest.approx(joint(m) - np.linalg.slogdet(S / 2 / np.pi)[1] / 2, abs=1e-4)


@pytest.mark.parametrize("model", [None, Line()])
def test_a_lines_learned_noise_and_prior_maximise_the_exact_evidence(model):
    y, A = 0.6 * X[:, 0] + 0.5 + Y, np.c_[X, np.ones(40)]

    def surprise(logs):
        covariance = A @ A.T / np.exp(logs[0]) + np.eye(40) / np.exp(logs[1])
        return -stats.multivariate_normal(cov=covariance).logpdf(y)

    best, fit = optimize.minimize(surprise, [0, 0]), laplace(y, "squared", model, **AUTO)
    found = fit.prior_precision[0], fit.noise_precision
    np.testing.assert_allclose(found, np.exp(best.x), rtol=1e-3)
    assert fit.converged and fit.elbo == pytest.approx(-best.fun, abs=1e-6)


@pytest.fixture(scope="module")
def regression():
    return laplace(Y, "squared", blr.MLP([1, 3, 1]), **AUTO)


def test_a_networks_learned_noise_and_prior_satisfy_mackays_equations(regression):
    m, delta = regression.q.mean, regression.prior_precision[0]
    gamma = 10 - delta * np.trace(regression.q.covariance)
    errors = Y - network(m, X)[:, 0]
    assert delta == pytest.approx(gamma / (m @ m), rel=1e-3)
    assert regression.noise_precision == pytest.approx((40 - gamma) / (errors @ errors), rel=1e-3)


def test_an_interval_has_the_variance_of_the_tangent_plus_the_noise():
    fit = laplace(Y, "squared", blr.MLP([1, 3, 1]), noise_precision=25)
    J, f = jacobian(fit.q.mean, NEW)[:, 0], network(fit.q.mean, NEW)[:, 0]
    std = np.sqrt(np.diag(J @ fit.q.covariance @ J.T) + 1 / 25)
    expected = f + 1, *stats.norm.interval(0.9, f + 1, std)
    np.testing.assert_allclose(fit.predict(NEW, interval=0.9, offset=1.0), expected)


def test_a_softmax_averages_over_gaussian_logits():
    fit = laplace(CLASSES, "softmax", blr.MLP([1, 3, 3]))
    m, rng = fit.q.mean, np.random.default_rng(1)
    for f, J, found in zip(network(m, NEW), jacobian(m, NEW), fit.predict(NEW), strict=True):
        p = special.softmax(rng.multivariate_normal(f, J @ fit.q.covariance @ J.T, 50_000), axis=1)
        assert np.all(abs(found - p.mean(axis=0)) < 4 * p.std(axis=0) / np.sqrt(1024))


@pytest.mark.parametrize(
    ("y", "likelihood", "K"), [(Y > 0, "logistic", 1), (CLASSES, "softmax", 3)]
)
def test_predictions_and_plots_run_the_network_only_at_the_mode(y, likelihood, K, monkeypatch):
    x, seen, forward = np.c_[X, W], [], blr.MLP.forward
    fit = laplace(y, likelihood, blr.MLP([2, 3, K]), x)
    monkeypatch.setattr(blr.MLP, "forward", lambda s, t, x: seen.append(t) or forward(s, t, x))
    monkeypatch.setattr(blr.MLP, "outputs", None)
    fit.predict(x, interval=0.9)
    if K == 1:
        blr.plot.boundary(fit, x, y, n_samples=2, ax=Figure().subplots())
    assert seen and all(np.array_equal(theta, fit.q.mean) for theta in seen)


def test_a_saved_posterior_is_still_laplaces_and_says_so(regression, tmp_path):
    regression.save(tmp_path / "fit.blr")
    loaded = blr.load(tmp_path / "fit.blr")
    assert loaded.method == "laplace" and loaded.summary() == regression.summary()
    assert "Laplace evidence" in loaded.summary() and "linearised" in loaded.summary()
    np.testing.assert_allclose(*(p.predict(NEW, interval=0.9) for p in (loaded, regression)))


def test_a_model_that_fits_exactly_warns_of_its_noise():
    with pytest.warns(Warning) as caught:
        laplace(2 * X[:, 0] + 1, "squared", Line())
    assert any("exactly" in str(warning.message) for warning in caught)


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match=r"method.*laplace"):
        laplace(Y, "squared", method="mcmc")


@pytest.mark.parametrize("name", ["update", "forget"])
def test_what_would_sample_the_network_is_refused(regression, name):
    with pytest.raises(ValueError, match=f"{name} needs a variational posterior"):
        getattr(regression, name)(X[:3], Y[:3])
