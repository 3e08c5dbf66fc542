import numpy as np
import pytest
from scipy import integrate, special, stats

import blr_ref as blr
from blr_ref._compiled.formulas import serves
from blr_ref.problems import likelihoods as ours

COUNTS, SIGNS, REALS = np.array([0.0, 3, 40]), np.array([1.0, -1, 1]), np.array([0.3, -2, 9])
TRIALS = np.array([[0.0, 4], [3, 2], [30, 0]])

# A likelihood, targets as it reads them, and SciPy's distribution given f.
CASES = {
    "gaussian": (ours.GaussianNoise(4.0), REALS, lambda f: stats.norm(f, 0.5)),
    "student_t": (ours.StudentT(0.7, 3.0), REALS, lambda f: stats.t(3, f, 0.7)),
    "sharp_t": (ours.StudentT(0.01, 2.5), REALS, lambda f: stats.t(2.5, f, 0.01)),
    "poisson": (ours.Poisson(), COUNTS, lambda f: stats.poisson(np.exp(f))),
    "negative_binomial": (
        ours.NegativeBinomial(2.5),
        COUNTS,
        lambda f: stats.nbinom(2.5, 2.5 / (2.5 + np.exp(f))),
    ),
    "binomial": (ours.Binomial(), TRIALS, lambda f: stats.binom([4, 5, 30], special.expit(f))),
    "logistic": (ours.Logistic(), SIGNS, lambda f: stats.bernoulli(special.expit(f))),
    "probit": (ours.Probit(), SIGNS, lambda f: stats.bernoulli(stats.norm.cdf(f))),
    "smoothed_hinge": (ours.SmoothedHinge(), SIGNS, None),
    "squared": (ours.Squared(), REALS, None),
}
each = pytest.mark.parametrize("name", CASES)
F = np.array([-1.2, 0.4, 2.5])


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][2]])
def test_value_and_moments_are_those_of_scipys_distribution(name):
    likelihood, y, given = CASES[name]
    law = given(F)
    seen = y[:, 0] if y is TRIALS else y > 0 if y is SIGNS else y
    log_p = law.logpdf(seen) if y is REALS else law.logpmf(seen)
    assert likelihood.value(F, y) == pytest.approx(-log_p, rel=1e-11)
    assert likelihood.prediction(F) == pytest.approx(law.mean() / (y.sum(1) if y is TRIALS else 1))
    if y is not TRIALS:
        assert likelihood.variance(F) == pytest.approx(law.var() * (4 if y is SIGNS else 1))
    if likelihood.has_cdf:
        assert likelihood.cdf(F, y) == pytest.approx(law.cdf(y))


@each
def test_slope_and_bend_are_the_derivatives(name):
    likelihood, y, _ = CASES[name]
    for function, derivative in (
        (likelihood.value, likelihood.slope),
        (likelihood.slope, likelihood.bend),
    ):
        differences = (function(F + 1e-5, y) - function(F - 1e-5, y)) / 2e-5
        assert derivative(F, y) == pytest.approx(differences, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"poisson"}))
@pytest.mark.parametrize("f", [-1e8, -800.0, 800.0, 1e8])
def test_far_outputs_do_not_overflow(name, f):
    likelihood, y, _ = CASES[name]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert np.isfinite(likelihood.expected(np.full(3, f), np.array([0, 0.1, 9]), y)).all()


@pytest.mark.parametrize("z", [-30.0, -199.0, -201.0, -1e4, -1e9])
def test_the_probits_bend_keeps_its_digits_in_the_tail(z):
    mp = pytest.importorskip("mpmath")
    with mp.workdps(80):
        ratio = mp.npdf(z) / mp.ncdf(z)
        exact = float(ratio * (ratio + z))
    assert ours.Probit().bend(np.array([z]), np.ones(1)) == pytest.approx([exact], rel=1e-10)


def by_quad(likelihood, m, std, y):
    def integrand(z):
        f = np.array([m + std * z])
        terms = [
            formula(f, y)[0] for formula in (likelihood.value, likelihood.slope, likelihood.bend)
        ]
        return np.array(terms) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    bends = (np.array([-30, -1, 0, 1, 30, y.flat[0]]) - m) / std
    points = [0, *bends[abs(bends) < 14]]
    return integrate.quad_vec(integrand, -14, 14, points=points, epsabs=1e-11, epsrel=1e-11)[0]


@each
def test_expectations_match_scipys_quadrature_at_any_width(name):
    likelihood, targets, _ = CASES[name]
    # Those below 1 lie just inside the limits of the cheaper rules.
    stds = np.array([1e-5, 0.0048, 0.038, 0.088, 0.18, 0.28, 0.43, 0.62, 0.79, 0.84, 3, 40, 1000])
    stds = stds[stds <= 3] if name == "poisson" else stds
    rng = np.random.default_rng(0)
    m, y = rng.normal(size=len(stds)) * (1 + stds), targets[np.arange(len(stds)) % 3]
    exact = [by_quad(likelihood, *row) for row in zip(m, stds, y[:, None], strict=True)]
    assert likelihood.expected(m, stds**2, y).T == pytest.approx(np.array(exact), 1e-9, 1e-9)


class Bare(blr.Likelihood):
    """A built-in's value and slope, as a user would give them."""

    def __init__(self, inner):
        self.inner = inner

    def value(self, f, y):
        assert f.shape == y.shape[:1]
        return self.inner.value(f, y)

    def slope(self, f, y):
        return self.inner.slope(f, y)


@each
def test_value_and_slope_alone_give_the_same_expectations(name):
    likelihood, targets, _ = CASES[name]
    rng = np.random.default_rng(1)
    std = 10 ** rng.uniform(-3, 0.5 if name == "poisson" else 2, 900)
    m, y = rng.normal(size=900) * (1 + 3 * std), targets[np.arange(900) % 3]
    bare, known = Bare(likelihood).expected(m, std**2, y), likelihood.expected(m, std**2, y)
    np.testing.assert_allclose(bare, known, rtol=2e-9, atol=2e-9)


def test_rows_of_many_blocks_get_what_they_would_alone():
    rng = np.random.default_rng(2)
    m, v, y = rng.normal(size=20_000), np.geomspace(1e-9, 9, 20_000), rng.choice([-1.0, 1], 20_000)
    some, expected = slice(None, None, 997), ours.Logistic().expected
    assert expected(m, v, y)[:, some] == pytest.approx(expected(m[some], v[some], y[some]), 1e-13)


@pytest.mark.parametrize("name", ["gaussian", "logistic", "poisson", "student_t", "binomial"])
def test_a_child_with_its_own_formulas_loses_the_shortcuts(name):
    parent, y, _ = CASES[name]

    class Doubled(type(parent)):
        def value(self, f, y):
            return 2 * super().value(f, y)

    child, v = Doubled(*parent.dispersion.values()), np.full(3, 0.3)
    assert child.expected(F, v, y)[0] == pytest.approx(2 * parent.expected(F, v, y)[0])
    assert child.name is None and not child.is_conjugate and child.as_weighted()[0] is child


def test_gaussian_noise_is_a_weighted_squared_loss():
    noise = ours.for_fit("squared").with_dispersion(noise_precision=3.0)
    other, weight, constant = noise.as_weighted()
    assert weight * other.value(F, REALS) + constant == pytest.approx(noise.value(F, REALS))


def test_a_dispersion_is_checked_and_changes_only_the_copy():
    default = ours.as_likelihood("student_t")
    assert default.with_dispersion(dof=9).dispersion == {"scale": 1, "dof": 9}
    assert default.dispersion == {"scale": 1, "dof": 4}
    for bad, message in [({"size": 1}, "'size'.*'scale', 'dof'"), ({"dof": 0}, "dof.*positive")]:
        with pytest.raises(ValueError, match=message):
            default.with_dispersion(**bad)


@pytest.mark.parametrize("name", ["probit", "binomial", "negative_binomial", "student_t"])
def test_a_risk_takes_the_new_names_and_leaves_them_to_numpy(name):
    risk = blr.Risk(blr.Linear(1), F, CASES[name][1], likelihood=name, weight=[1, 2, 0])
    blr.check_loss(risk, [0.3, -0.2])
    assert not serves(risk.examples)


@pytest.mark.parametrize("name", ["squared", "logistic", "smoothed_hinge", "poisson"])
def test_the_stateless_likelihoods_reach_the_compiled_twins(name):
    assert serves(blr.Risk(blr.Linear(1), F, CASES[name][1], likelihood=name).examples)


@pytest.mark.parametrize(
    "name, y, message",
    [
        ("binomial", [0, 1, 1], "two columns"),
        ("binomial", -TRIALS, "counts"),
        ("negative_binomial", [0, 1.5, 2], "counts.*1.5"),
        ("probit", [0, 1, 2], "labels.*'probit'"),
    ],
)
def test_impossible_targets_are_refused(name, y, message):
    with pytest.raises(ValueError, match=message):
        blr.Risk(blr.Linear(1), F, y, likelihood=name)
