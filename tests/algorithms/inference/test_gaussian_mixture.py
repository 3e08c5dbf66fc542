import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import blr_ref as blr
from blr_ref.algorithms import em, svi, vmp
from tests.table.rows_gaussian_mixture import em_gap, peer, problem, vmp_gap

SHAPES = [{"seed": 1, "d": 1, "K": 2}, {"seed": 2, "d": 2, "K": 4}, {"seed": 3, "d": 5, "K": 3}]
X, R, PRIOR = problem()
pytestmark = pytest.mark.filterwarnings("ignore:after .* steps the mixture")  # Runs are short.


@pytest.mark.parametrize("shape", SHAPES)
def test_em_matches_scikit_learn(shape):
    pytest.importorskip("sklearn")
    assert em_gap(**shape) < 1e-10


@pytest.mark.parametrize("shape", SHAPES)
def test_vmp_matches_scikit_learn(shape):
    pytest.importorskip("sklearn")
    assert vmp_gap(**shape) < 1e-10


def test_svi_with_the_full_batch_and_unit_step_is_vmp():
    ours = svi(X, R, batch_size=len(X), rho=1.0, steps=7)
    assert_allclose(ours.q.natural_params, vmp(X, R, steps=7).q.natural_params, rtol=1e-12)


def test_an_svi_step_averages_to_a_damped_vmp_step_over_all_batches():
    few, q = X[:4], vmp(X, R, steps=1, prior=PRIOR).q
    settings = {"steps": 1, "prior": PRIOR}
    seen = {}
    for seed in range(100):
        lam = svi(few, q, batch_size=2, rho=0.3, rng=seed, **settings).q.natural_params
        seen[tuple(lam.round(6))] = lam
    assert len(seen) == 6
    wanted = 0.7 * q.natural_params + 0.3 * vmp(few, q, **settings).q.natural_params
    assert_allclose(np.mean(list(seen.values()), axis=0), wanted, atol=1e-10)


def test_ems_objective_is_the_log_likelihood():
    pytest.importorskip("sklearn")
    assert_allclose(em(X, R, steps=4).objectives[-1], peer(X, R, 4).score(X) * len(X))


def test_the_elbo_is_the_log_joint_when_the_labels_are_certain():
    groups = [np.linspace(-1, 1, 30) - 50, np.linspace(-1, 2, 20) + 50]
    prior = blr.NormalWishart([0.0], kappa=1e-4, scale=[[1.0]], dof=3)
    wanted = special.betaln(32, 22) - special.betaln(2, 2)
    for x in groups:
        wanted += stats.multivariate_t(shape=(np.eye(len(x)) + 1e4) / 3, df=3).logpdf(x)
    fit = vmp(np.concatenate(groups), 2, steps=20, prior=prior, concentration=2)
    assert_allclose(fit.objectives[-1], wanted, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_sweep_lowers_the_objective(shape):
    X, r, prior = problem(**shape)
    map_fit = em(X, r, steps=25, prior=prior, concentration=3)
    for fit in em(X, r, steps=25), map_fit, vmp(X, r, steps=25, concentration=0.1):
        assert np.diff(fit.objectives).min() > -1e-9
        assert fit.objectives[-1] > fit.objectives[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_find_separated_clusters_in_any_units(seed):
    rng, centres = np.random.default_rng(seed), np.array([[0, 0], [10, 0], [0, 10], [10, 10]])
    labels = rng.integers(4, size=400)
    unit, offset = np.array([1e-6, 1e5]), np.array([1.0, 1e12])
    X = (centres[labels] + rng.normal(size=(400, 2))) * unit + offset
    for fit in em(X, 4, steps=15), vmp(X, 4, steps=15), svi(X, 4, batch_size=40, steps=60):
        found = fit.responsibilities(X).argmax(axis=1)
        assert len(set(zip(found, labels, strict=True))) == len(set(found)) == 4


def test_a_distant_component_costs_the_others_no_digits():
    r = np.block([[R, np.zeros((len(X), 1))], [np.zeros_like(R), np.ones((len(X), 1))]])
    fit = em(np.vstack([X, X + 1e6]), r, steps=10)
    assert_allclose(fit.covariances[-1], np.cov(X.T, bias=True), rtol=1e-8)
    alone = em(
        X,
        blr.Product(blr.Dirichlet(fit.q.factors[0].concentration[:3]), *fit.q.factors[1:4]),
        steps=3,
    )
    together = em(np.vstack([X, X + 1e6]), fit.q, steps=3)
    assert_allclose(together.covariances[:3], alone.covariances, atol=1e-10)


def test_an_empty_component_keeps_its_prior_in_vmp_and_stops_em():
    r = np.hstack([R, np.zeros((len(X), 1))])
    fit = vmp(X, r, steps=5, prior=PRIOR, concentration=1e-3)
    assert_allclose(fit.q.factors[-1].natural_params, PRIOR.natural_params, atol=1e-12)
    for prior in None, PRIOR:
        with pytest.raises(blr.DomainError, match="component 3 is empty"):
            em(X, r, prior=prior)
    kept = em(X, r, steps=0, prior=PRIOR, concentration=2)
    assert_allclose(kept.weights[-1], 1 / (len(X) + 4))
    assert_allclose(kept.means[-1], PRIOR.location)


@pytest.mark.parametrize("extra", [[[30, 30]], [[30.1, 30.7]] * 9, [[30, 30], [31, 32], [32, 34]]])
def test_a_collapse_stops_em_unless_it_has_a_prior(extra):
    data = np.vstack([X, extra])
    far = np.arange(len(data)) >= len(X)
    r = 0.9998 * np.eye(2)[far.astype(int)] + 0.0001
    with pytest.raises(blr.DomainError, match="component 1 has collapsed") as caught:
        em(data, r)
    rescued = em(data, caught.value.last, steps=10, prior=PRIOR)
    assert np.linalg.eigvalsh(rescued.covariances).min() > 1e-3


def test_a_run_resumes_from_its_q_and_keeps_few_records():
    for method, records in itertools.product([em, vmp], [1, 3]):
        whole = method(X, R, steps=6, records=records)
        assert len(whole.objectives) == len(whole.steps) == records + 1
        assert_allclose(method(X, method(X, R, steps=2).q, steps=4).means, whole.means)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: em([0.0, np.nan, 1.0], 2), "X must be finite"),
        (lambda: em(np.empty((0, 2)), 2), "X must have shape"),
        (lambda: em(X * 1e200, 2), "Rescale"),
        (lambda: em(X, 1), "at least 2"),
        (lambda: vmp([1.0, 1.0, 2.0], 3), "only 2 distinct rows"),
        (lambda: vmp(X * [1, 0], 2), "column 1 of X is constant"),
        (lambda: vmp(X, 2 * R), "sum to 1"),
        (lambda: vmp(X, R.argmax(axis=1)), "For labels"),
        (lambda: vmp(X, blr.Product(PRIOR, PRIOR)), "Product of a Dirichlet"),
        (lambda: vmp(X[:, 0], 2, prior=PRIOR), "prior has dimension 2"),
        (lambda: vmp(X, 2, concentration=0), "concentration must be positive"),
        (lambda: em(X, 2, concentration=0.5), "prior with a mode"),
        (lambda: svi(X, 2, batch_size=151), "only 150 examples"),
        (lambda: svi(X, R, batch_size=1, rho=5.0), "Lower rho"),
        (lambda: em(X, R, steps=0).responsibilities(np.ones((3, 3))), r"shape \(n, 2\)"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_start_that_cannot_separate_the_components_warns():
    with pytest.warns(UserWarning, match="never separate"):
        blr.algorithms.em([0.0, 1, 2, 20, 21, 22], [[0.5, 0.5]] * 6, steps=5)
