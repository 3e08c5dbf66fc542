"""The Mixture family, and the rule for it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import blr_ref as blr
from blr_ref.algorithms import learn_mixture, mixture_objective, mixture_step
from tests.table import rows_multimodal as known

GRID = blr.gauss_hermite(5)
UNIT = blr.Gaussian([0.0], precision=1.0)
TILTED = blr.Loss(
    lambda t: 2 * t**4 - 12 * t**2 + t / 3,
    lambda t: 8 * t**3 - 24 * t + 1 / 3,
    lambda t: 24 * t**2 - 24,
)
PAIR = blr.Mixture([blr.Gaussian([m], precision=20.0) for m in (-1.0, 1.0)])


def test_density_and_moments_agree_with_scipy_and_with_samples():
    parts = list(zip(known.MEANS, known.PRECISIONS, strict=True))
    q = blr.Mixture([blr.Gaussian(m, precision=S) for m, S in parts], known.WEIGHTS)
    x = q.sample(20_000, 0)
    joint = known.WEIGHTS * np.transpose(
        [stats.multivariate_normal(m, np.linalg.inv(S)).pdf(x) for m, S in parts]
    )
    assert_allclose(q.log_pdf(x), np.log(joint.sum(axis=1)))
    assert_allclose(q.responsibilities(x), joint / joint.sum(axis=1, keepdims=True))
    products = np.einsum("ni,nj->nij", x - q.mean, x - q.mean)
    for draws, exact in ((x, q.mean), (products, q.covariance)):
        assert np.all(np.abs(draws.mean(axis=0) - exact) < 4 * stats.sem(draws))
    assert mixture_objective(q, known.three_modes(), expectation=GRID) == pytest.approx(7)


def test_a_known_mixture_is_recovered():
    assert known.recovery_error() < 1e-9


@pytest.mark.parametrize("family", [blr.Gaussian, blr.DiagonalGaussian])
def test_a_step_is_the_natural_gradient_under_the_fisher_matrix_of_the_joint(family):
    parts = [family([-0.4, 0.2], precision=[1.0, 2.0]), family([0.6, 0.5], precision=[1.5, 1.0])]
    loss = blr.Risk(blr.Linear(1), [[1.0], [-0.5], [2.0]], [1, 0, 0], likelihood="logistic")
    axis, width = np.linspace(-8, 8, 81, retstep=True)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    values = np.array([loss.value(point) for point in points])

    def flat(q):
        return np.hstack(
            [c.natural_params for c in q.components] + [np.log(q.weights[0] / q.weights[1])]
        )

    def objective(lam):
        members = [parts[0].with_natural_params(half) for half in np.split(lam[:-1], 2)]
        density = np.exp(lam[-1] + members[0].log_pdf(points)) + np.exp(members[1].log_pdf(points))
        density /= 1 + np.exp(lam[-1])
        return density @ (values + np.log(density)) * width**2

    q = blr.Mixture(parts, [0.3, 0.7])
    lam, n = flat(q), parts[0].natural_params.size
    slope = (
        np.array([objective(lam + h) - objective(lam - h) for h in 1e-5 * np.eye(lam.size)]) / 2e-5
    )
    natural = np.hstack(
        [
            np.linalg.solve(0.3 * parts[0].fisher(), slope[:n]),
            np.linalg.solve(0.7 * parts[1].fisher(), slope[n:-1]),
            slope[-1] / (0.3 * 0.7),
        ]
    )
    new = mixture_step(q, loss, 0.1, expectation=blr.gauss_hermite(50), rule=blr.step)
    assert_allclose(flat(new), lam - 0.1 * natural, atol=1e-6)


@pytest.mark.parametrize("rule", [blr.step, blr.positive_step])
@pytest.mark.parametrize("curvature", ["hessian", "reparameterization"])
def test_one_component_follows_the_ordinary_rule(rule, curvature):
    q, options = blr.Gaussian([1.5], precision=9.0), dict(expectation=GRID, curvature=curvature)
    (new,) = mixture_step(blr.Mixture([q]), TILTED, 0.3, rule=rule, **options).components
    assert_allclose(
        new.natural_params, rule(q, blr.natural_gradient(q, TILTED, **options), 0.3).natural_params
    )


@pytest.mark.parametrize("sampled", [False, True])
def test_weights_match_the_masses_of_wells_that_are_not_gaussian(sampled):
    left, right = (
        integrate.quad(lambda t: np.exp(-TILTED.value(t)), *ends)[0] for ends in ((-4, 0), (0, 4))
    )
    expectation = blr.monte_carlo(20, 0) if sampled else GRID
    result = learn_mixture(TILTED, PAIR, steps=80, rho=0.15, expectation=expectation, records=4)
    assert result.q.weights[0] == pytest.approx(
        left / (left + right), abs=0.01 if sampled else 1e-3
    )
    assert result.history.steps.tolist() == [0, 20, 40, 60, 80]
    assert_allclose(result.history.means[[0, -1]], [PAIR.mean, result.q.mean])


def test_identical_components_never_separate():
    twins = blr.Mixture([PAIR.components[0]] * 2)
    first, second = learn_mixture(TILTED, twins, steps=20, rho=0.2, expectation=GRID).q.components
    assert first.mean == second.mean


def test_a_weight_that_underflows_comes_back():
    far = blr.Mixture([blr.Gaussian([m], precision=50.0) for m in (-1.7, 10.0)])
    q = mixture_step(far, TILTED, 0.05, expectation=GRID)
    assert q.weights[1] == 0
    assert learn_mixture(TILTED, q, steps=300, rho=0.2, expectation=GRID).q.weights[1] > 0.2


def test_a_failed_run_names_its_step_and_component():
    ridge = blr.Mixture([blr.Gaussian([m], precision=20.0) for m in (2.0, 0.0)])
    with pytest.raises(blr.DomainError, match="step 1, in component 1.*positive_step") as error:
        learn_mixture(TILTED, ridge, steps=3, rho=0.9, expectation=GRID, rule=blr.step)
    assert error.value.last is ridge


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: blr.Mixture([]), "components is empty"),
        (lambda: blr.Mixture(UNIT), "list of Gaussians"),
        (lambda: blr.Mixture([blr.FixedGaussian([0], precision=1)]), r"components\[0\]"),
        (lambda: blr.Mixture([UNIT, blr.Gaussian([0, 0], precision=1)]), "one dimension"),
        (lambda: blr.Mixture([UNIT, UNIT], [0.5, 0.6]), "sum to 1"),
        (lambda: blr.Mixture([UNIT, UNIT], [1.0, 0.0]), "empty component"),
        (lambda: blr.Mixture([UNIT, UNIT], [1.0]), "length 2"),
        (lambda: mixture_step(PAIR, TILTED, -1, expectation=GRID), "rho must be positive"),
        (lambda: learn_mixture(TILTED, UNIT, steps=1, rho=1, expectation=GRID), "start must be"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
