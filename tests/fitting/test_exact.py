import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import blr_ref as blr
from blr_ref.families.named import FAMILIES as KINDS
from blr_ref.fitting.priors.learned import LearnedPrior
from blr_ref.fitting.solve import solver
from blr_ref.fitting.solve.problem import Problem
from blr_ref.problems.likelihoods import for_fit
from blr_ref.problems.prior import Prior
from tests.oracles import assert_close

LOSSES = {
    "squared": lambda f, y: (f - y) ** 2 / 2,
    "logistic": lambda f, y: np.logaddexp(0, -y * f),
    "smoothed_hinge": lambda f, y: np.clip(1 - y * f, 0, 1) ** 2 / 2 + np.maximum(-y * f, 0),
    "poisson": lambda f, y: np.exp(f) - y * f + special.gammaln(y + 1),
}
FAMILIES = ["full", "diagonal"]
RAW = dict(standardize=False, prior_precision=1.0)  # as the oracles have it
# Doubts about a model are tested elsewhere. Here only the arithmetic has to stay quiet.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def data(likelihood, n=40, d=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    f = X @ rng.normal(size=d) / np.sqrt(d) + 0.3
    if likelihood == "poisson":
        return X, rng.poisson(np.exp(f))
    return X, f + rng.normal(size=n) if likelihood == "squared" else f > rng.logistic(size=n)


@pytest.mark.parametrize("std", [0.05, 0.5, 1.5, 30.0])
@pytest.mark.parametrize("name", LOSSES)
def test_row_expectations_equal_adaptive_quadrature(name, std):
    m, y, std = 0.7, -1.0 if name != "poisson" else 3.0, min(std, 2) if name == "poisson" else std

    def moment(hermite):
        def f(z):
            return LOSSES[name](m + std * z, y) * hermite(z) * np.exp(-z * z / 2)

        kinks = np.clip([-m / std, (-1 - m) / std], -11, 11)
        return integrate.quad(f, -12, 12, points=kinks, epsabs=1e-12)[0] / np.sqrt(2 * np.pi)

    expected = [
        moment(lambda z: 1),
        moment(lambda z: z / std),
        moment(lambda z: (z * z - 1) / std**2),
    ]
    expected[0] += np.log(2 * np.pi) / 2 * (name == "squared")
    assert_close(for_fit(name).expected(*np.array([[m], [std**2], [y]]))[:, 0], expected, 1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("likelihood", ["logistic", "poisson"])
def test_fit_finds_the_gaussian_that_bfgs_finds(likelihood, family):
    X, y = data(likelihood)
    A, coded = np.c_[X, np.ones(40)], 2.0 * y - 1 if likelihood == "logistic" else y
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    mask = np.tril(np.ones((3, 3)), -1) * (family == "full")

    def unpack(x):
        return x[:3], np.diag(np.exp(x[3:6])) + mask * x[6:].reshape(3, 3)

    def objective(x):
        m, root = unpack(x)
        f = (A @ m)[:, None] + np.linalg.norm(A @ root, axis=1)[:, None] * nodes
        kl = (m @ m + (root**2).sum() - 3) / 2 - x[3:6].sum()
        return LOSSES[likelihood](f, coded[:, None]).sum(0) @ weights / weights.sum() + kl

    best = optimize.minimize(objective, np.r_[np.zeros(3), -2, -2, -2, np.zeros(9)], jac="3-point")
    m, root = unpack(best.x)
    ours = blr.fit(X, y, likelihood=likelihood, family=family, **RAW)
    assert ours.converged and len(ours.history) < 36
    assert abs((ours.q.mean - m) / ours.q.std).max() < 1e-4
    np.testing.assert_allclose(ours.q.covariance, root @ root.T, atol=1e-6)
    assert ours.elbo == pytest.approx(-best.fun, abs=1e-8)


def test_regression_maximises_the_exact_evidence():
    X, y = data("squared")
    A = np.c_[X, np.ones(40)]

    def evidence(prior, noise):
        return stats.multivariate_normal(cov=A @ A.T / prior + np.eye(40) / noise).logpdf(y)

    given = blr.fit(X, y, likelihood="squared", noise_precision=3.0, **RAW)
    assert given.elbo == pytest.approx(evidence(1.0, 3.0), abs=1e-9)
    best = optimize.minimize(lambda x: -evidence(*np.exp(x)), [0, 0], jac="3-point")
    ours = blr.fit(X, y, likelihood="squared", prior_precision="auto", standardize=False)
    found = [np.mean(ours.prior_precision), ours.noise_precision]
    np.testing.assert_allclose(found, np.exp(best.x), rtol=1e-4)
    assert ours.elbo == pytest.approx(-best.fun, abs=1e-8)


def test_auto_beats_its_neighbours():
    X, y = data("logistic", n=80)
    best = blr.fit(X, y, likelihood="logistic", prior_precision="auto")
    for factor in 0.95, 1.05:
        other = blr.fit(X, y, likelihood="logistic", prior_precision=factor * best.prior_precision)
        assert other.elbo < best.elbo


def test_a_change_of_units_changes_only_the_units():
    X, y = data("squared")
    a = blr.fit(X, y, likelihood="squared")
    b = blr.fit(X * [1e-4, 1e4] + 7, 1000 * y - 5, likelihood="squared")
    assert_close(b.q.mean, a.q.mean, 1e-7)
    assert b.noise_precision == pytest.approx(a.noise_precision / 1e6, rel=1e-6)
    assert b.elbo == pytest.approx(a.elbo - 40 * np.log(1000), abs=1e-6)


@pytest.mark.parametrize("likelihood", LOSSES)
def test_weights_equal_repeated_rows(likelihood):
    (X, y), w = data(likelihood), np.r_[0, 50, np.ones(38, int)]
    a = blr.fit(X, y, likelihood=likelihood, sample_weight=w)
    b = blr.fit(X.repeat(w, axis=0), y.repeat(w), likelihood=likelihood)
    assert_close(a.q.natural_params, b.q.natural_params, 1e-6)
    assert a.elbo == pytest.approx(b.elbo, abs=1e-7)


def awkward(name, likelihood):
    X, y = data(likelihood, n=60, d=600 if name == "very wide" else 90 if name == "wide" else 4)
    if name == "scales":
        X = X * [1e-4, 1, 1e2, 1e4]
    if name == "repeated":
        X = np.c_[X, X[:, 0], np.full(60, 3.0)]
    if name == "exact":  # separable, free of noise, or in the millions
        y = {"squared": X[:, 0], "poisson": np.round(1e6 * np.exp(X[:, 0]))}.get(
            likelihood, X[:, 0] > 0
        )
    if name == "rare":
        y = np.arange(60) == 0 if likelihood != "squared" else 1.0 * (np.arange(60) == 0)
    return X, y * 1


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("likelihood", LOSSES)
@pytest.mark.parametrize("name", ["scales", "repeated", "exact", "rare", "wide"])
def test_awkward_data_converges(name, likelihood, family, standardize):
    X, y = awkward(name, likelihood)
    posterior = blr.fit(X, y, likelihood=likelihood, family=family, standardize=standardize)
    assert posterior.converged and np.isfinite(posterior.predict(X)).all()


def test_a_wide_diagonal_fit_finds_the_ridge_mean_without_a_hessian():
    X, y = awkward("very wide", "squared")
    options = dict(family="diagonal", noise_precision=1.0, **RAW)
    A, ours = np.c_[X, np.ones(60)], blr.fit(X, y, likelihood="squared", **options)
    assert_close(ours.q.mean, A.T @ np.linalg.solve(A @ A.T + np.eye(60), y), 1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("standardize", [True, False])
def test_breast_cancer_takes_a_few_dozen_steps(standardize, family):
    X, y = blr.datasets.breast_cancer()
    options = dict(family=family, standardize=standardize, prior_precision=1.0)
    posterior = blr.fit(X, y, likelihood="logistic", **options)
    assert posterior.converged and len(posterior.history) <= 48


def test_too_few_steps_warn():
    with pytest.warns(UserWarning, match="not converged after 2 steps"):
        assert not blr.fit(*data("logistic"), likelihood="logistic", steps=2, **RAW).converged


def test_a_covariance_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="family='diagonal'"):
        blr.fit(np.eye(2, 50_000), [0, 1], likelihood="logistic")


def nearly_equal_columns(n=1000):
    rng = np.random.default_rng(0)
    a = rng.normal(50, 50, n)
    b = a + rng.normal(size=n)
    return np.c_[a, b], b - a + 0.01 * rng.normal(size=n)


@pytest.mark.parametrize("prior", [1.0, "auto"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("likelihood", ["squared", "student_t"])
def test_learned_precisions_find_the_highest_peak(likelihood, family, prior):
    X, y = nearly_equal_columns()
    ours = blr.fit(X, y, likelihood=likelihood, family=family, prior_precision=prior)
    assert ours.converged
    np.testing.assert_allclose(ours.coefficients[:2], [-1, 1], atol=2e-3)
    if (likelihood, family, prior) == ("squared", "full", 1.0):
        assert ours.elbo == pytest.approx(903, abs=0.5)


@pytest.mark.parametrize("family", FAMILIES)
def test_auto_crosses_a_valley_in_the_bound_of_labels(family):
    rng = np.random.default_rng(0)
    a, hidden = rng.normal(size=(2, 400))
    X, y = np.c_[a, a + 1e-3 * hidden], 3 * hidden > rng.logistic(size=400)
    options = dict(likelihood="logistic", family=family)
    others = [blr.fit(X, y, prior_precision=10.0**k, **options).elbo for k in range(-9, 5)]
    assert np.diff(others)[-1] > 0  # There is a lesser peak, at which θ = 0.
    assert blr.fit(X, y, prior_precision="auto", **options).elbo >= max(others)


def solve(X, y, likelihood, learned=(), family="full", prior=None, auto=None, tick=int, **more):
    likelihood, d = for_fit(likelihood), X.shape[1] + 1
    y, prior = likelihood.targets(y, (len(X),)), prior or Prior(np.zeros(d), np.ones(d))
    problem = Problem(
        blr.Linear(d - 1),
        X,
        y,
        np.ones(len(X)),
        None,
        likelihood,
        learned,
        KINDS[family],
        prior,
        () if auto is None else (LearnedPrior.auto(prior, auto),),
    )
    return solver.solve(problem._replace(**more), np.random.default_rng(0), tick=tick)


@pytest.mark.parametrize("unit", [1e-100, 1.0, 1e100])
@pytest.mark.parametrize("noise", [1e-3, 1e-7])
def test_a_tiny_noise_is_that_of_least_squares(noise, unit):
    x = np.linspace(0, 1000, 50)
    y = 3 * x + noise * np.random.default_rng(0).normal(size=50)
    expected = np.sqrt(np.polyfit(x, y, 1, full=True)[1][0] / 48)
    ours = blr.fit(x, unit * y, likelihood="squared")
    assert ours.converged
    assert ours.noise_precision**-0.5 / unit == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["noise_precision", "scale"])
def test_only_exact_data_leaves_the_noise_without_a_peak(name, family, repeated):
    X, noise = data("squared")[0], np.random.default_rng(1).normal(size=40)
    X, likelihood = np.c_[X, X[:, :repeated]], "student_t" if name == "scale" else "squared"
    assert solve(X, X[:, 0], likelihood, (name,), family).at_bounds == (name,)
    noisy = solve(X, X[:, 0] + 1e-5 * noise, likelihood, (name,), family)
    assert noisy.converged and noisy.at_bounds == ()


@pytest.mark.parametrize("level, size", [(0, 1e-30), (0, 1e30), (1e9, 1.0)])
def test_the_noise_of_a_y_far_from_the_priors_scale_is_its_root_mean_square(level, size):
    X, y = data("squared")
    y = level + size * y
    prior = Prior(np.zeros(3), np.full(3, 1e9 / np.mean(y**2)))
    ours = solve(X, y, "squared", ("noise_precision",), prior=prior)
    assert ours.converged and ours.at_bounds == ()
    assert ours.likelihood.dispersion["noise_precision"] * np.mean(y**2) == pytest.approx(1, 1e-5)


def test_what_has_no_peak_is_reported():
    X = data("squared", n=200)[0]
    assert solve(X, 2 + np.arange(200) % 2, "negative_binomial", ("size",)).at_bounds == ("size",)
    assert solve(X, np.linspace(-1, 1, 200), "student_t", ("scale", "dof")).at_bounds == ("dof",)
    X, y, auto = np.r_[X, X], np.repeat([1.0, -1.0], 200), np.ones(3, bool)  # no signal at all
    for likelihood in "squared", "logistic":
        assert solve(X, y, likelihood, auto=auto).at_bounds == ("prior_precision",)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("likelihood", ["student_t", "negative_binomial"])
def test_learned_dispersions_beat_their_neighbours(likelihood, family):
    rng, (X, _) = np.random.default_rng(1), data("squared", n=150)
    y = X[:, 0] + rng.standard_t(3, 150)
    y = y if likelihood == "student_t" else rng.poisson(np.exp(X[:, 0]) * rng.gamma(2, size=150))
    best = blr.fit(X, y, likelihood=likelihood, family=family)
    assert best.converged
    for name, value in best.dispersion.items():
        for factor in 0.99, 1.01:
            held = best.dispersion | {name: factor * value}
            other = blr.fit(X, y, likelihood=likelihood, family=family, dispersion=held)
            assert other.elbo < best.elbo


def correlated_prior(d):
    rng = np.random.default_rng(2)
    root = rng.normal(size=(d, d))
    return Prior(rng.normal(size=d), root @ root.T + np.eye(d))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n", [2, 40, 9000])
def test_regression_with_a_full_prior_and_an_offset_takes_one_step_to_bayes_rule(n, family):
    (X, y), prior, ticks = data("squared", n), correlated_prior(3), []
    A, offset = np.c_[X, np.ones(n)], np.cos(np.arange(n))
    more = dict(offset=offset, tick=lambda: ticks.append(1))
    ours = solve(X, y, "squared", (), family, prior, **more)
    S = prior.precision + A.T @ A
    mean = np.linalg.solve(S, prior.precision @ prior.mean + A.T @ (y - offset))
    assert_close(ours.q.mean, mean, 1e-10)
    assert_close(ours.q.precision, S if family == "full" else np.diag(S), 1e-10)
    assert len(ticks) == len(ours.history) == 1


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["full prior", "partly auto"])
def test_the_closed_form_agrees_with_a_search_that_does_not_know_it(kind, family):
    class Disguised(type(for_fit("squared"))):
        is_conjugate = False

    X, y = data("squared", d=4)
    options = {"prior": correlated_prior(5)} if kind == "full prior" else {"auto": np.arange(5) < 4}
    a, b = (
        solve(X, y, each, ("noise_precision",), family, **options)
        for each in ("squared", Disguised())
    )
    assert a.history[-1] == pytest.approx(b.history[-1], abs=1e-8)
    assert_close(a.q.natural_params, b.q.natural_params, 1e-4)


@pytest.mark.parametrize("n", [30, 5000])
@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "student_t"])
def test_the_answer_is_a_fixed_point_of_the_rule(likelihood, n):
    """For a user's linear model with a constant term, an offset, weights and a full prior."""

    class Shifted(blr.Model):
        n_params, is_linear = 3, True

        def forward(self, theta, X):
            return np.c_[X, X[:, 0] * X[:, 1] / 9] @ theta + 0.5, X

        def backward(self, theta, X, slopes):
            return slopes @ np.c_[X, X[:, 0] * X[:, 1] / 9]

    X, y = data("squared" if likelihood == "student_t" else likelihood, n)
    prior, offset, w = correlated_prior(3), np.cos(np.arange(n)), 1.0 + np.arange(n) % 3
    ours = solve(X, y, likelihood, prior=prior, model=Shifted(), offset=offset, weights=w)
    q, A, of = ours.q, np.c_[X, X[:, 0] * X[:, 1] / 9], ours.likelihood
    nodes, weights = np.polynomial.hermite_e.hermegauss(100)
    f = A @ q.mean + 0.5 + offset + np.sqrt((A @ q.covariance * A).sum(1)) * nodes[:, None]
    y, weights = of.targets(y, (n,)), weights / weights.sum()
    g = A.T @ (w * (weights @ of.slope(f, y))) + prior.precision @ (q.mean - prior.mean)
    assert ours.converged and g @ q.covariance @ g < 1e-12
    assert_close(q.precision, A.T * (w * (weights @ of.bend(f, y))) @ A + prior.precision, 1e-7)


@pytest.mark.parametrize("likelihood", ["logistic", "poisson"])
def test_many_rows_take_few_steps_even_if_a_subsample_misleads(likelihood):
    X, y = data(likelihood, n=20_000, d=5)
    assert len(blr.fit(X, y, likelihood=likelihood).history) <= 4
    rare = np.isin(np.arange(20_000), [1, 3, 7])  # which an evenly spaced subsample misses
    for columns, target in (np.c_[X, rare], y), (X, 1 * rare):
        ours = blr.fit(columns, target, likelihood=likelihood)
        assert ours.converged and len(ours.history) < 40
