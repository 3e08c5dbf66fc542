"""Each correction in derivations/errata.md: the printed statement fails, and ours holds."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from scipy.stats import entropy

import blr_ref as blr
from blr_ref import datasets


def parabola(curvature):
    return blr.Loss(
        lambda t: curvature * t @ t / 2, lambda t: curvature * t, lambda t: np.array([[curvature]])
    )


def argmin(function, low, high):
    return minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-10}).x


def test_natural_gradient_is_not_the_gradient_in_the_natural_parameter():
    def fourth_moment(lam):
        v = -1 / (2 * lam[1])
        m = lam[0] * v
        return m**4 + 6 * m**2 * v + 3 * v**2

    q = blr.Gaussian([1.0], precision=1.0)
    quartic = blr.Loss(lambda t: np.sum(t**4), lambda t: 4 * t**3, lambda t: np.diag(12 * t**2))
    in_lambda = [fourth_moment(q.natural_params + 1e-20j * e).imag / 1e-20 for e in np.eye(2)]
    in_mu = blr.natural_gradient(q, quartic, expectation=blr.gauss_hermite(5))
    assert_allclose(in_lambda, [16, 56])
    assert_allclose(in_mu, [-8, 12])
    assert_allclose(np.linalg.solve(q.fisher(), in_lambda), in_mu)


# Equation 3, on a fair coin (λ = 0, μ = ½, F = ¼) that loses 2 on heads. Its entropy is at a
# maximum, so the objective's gradient is that of E[ℓ] = 2μ.
RHO, GRADIENT_IN_MU, GRADIENT_IN_LAMBDA = 0.1, 2.0, 0.5
EQUATION_4 = -RHO * GRADIENT_IN_LAMBDA / 0.25


def kl_to_fair_coin(p):
    return entropy([p, 1 - p], [0.5, 0.5])


def test_equation_3_corrected_is_the_rule():
    p = argmin(lambda p: GRADIENT_IN_MU * p + kl_to_fair_coin(p) / RHO, 0, 1)
    assert logit(p) == pytest.approx(EQUATION_4, abs=1e-6)


def test_linearising_in_lambda_is_not_the_rule():
    def objective(lam):
        return GRADIENT_IN_LAMBDA * lam + kl_to_fair_coin(expit(lam)) / RHO

    local = argmin(objective, -1, 1)
    assert local - EQUATION_4 == pytest.approx(-0.0020, abs=1e-4)
    assert objective(-30) < objective(local)


def test_equation_3_as_printed_has_no_minimum():
    lam = np.linspace(-30, 30, 601)
    printed = GRADIENT_IN_LAMBDA * lam + np.array([kl_to_fair_coin(p) for p in expit(lam)]) / 2
    assert np.all(np.diff(printed) / np.diff(lam) > 0.3)


@pytest.mark.parametrize("d", [1e-1, 1e-2, 1e-3])
def test_kl_is_a_quadratic_form_in_fisher(d):
    q = blr.FixedGaussian([1.0], precision=2.0)
    kl, fisher = q.with_natural_params(q.natural_params + d).kl(q), q.fisher().item()
    assert kl < fisher / 100
    assert kl == pytest.approx(d * fisher * d / 2)


def test_curvature_of_the_loss_comes_from_the_gradient_not_from_fisher():
    q = blr.Gaussian([0.0], precision=1.0)
    for curvature in (1.0, 100.0):
        gradient = blr.natural_gradient(q, parabola(curvature))
        assert 2 * gradient[1] == pytest.approx(curvature)
    assert_allclose(q.fisher(), [[1, 0], [0, 2]])  # Cov(θ, θ²), whichever the loss


@pytest.mark.parametrize(
    ("std", "expectation", "flat_wins"),
    [
        (0.066, blr.gauss_hermite(40), False),
        (0.068, blr.gauss_hermite(40), True),
        (1.0, blr.delta, False),
    ],
)
def test_a_flat_minimum_wins_only_above_a_threshold(std, expectation, flat_wins):
    def sharp(t):
        return -1.2 * np.exp(-((t - 5) ** 2) / (2 * 0.1**2))

    def flat(t):
        return -np.exp(-((t + 5) ** 2) / 2)

    wells = blr.Loss(
        lambda t: np.sum(sharp(t) + flat(t)),
        lambda t: -(t - 5) / 0.1**2 * sharp(t) - (t + 5) * flat(t),
    )
    at_flat, at_sharp = (
        blr.bayes_objective(
            blr.FixedGaussian([mean], precision=std**-2), wells, expectation=expectation
        )
        for mean in (-5.0, 5.0)
    )
    assert (at_flat < at_sharp) == flat_wins


# Equation 5, on ridge regression. The last column of DESIGN is the intercept.
N, M, DELTA = 40, 4, 5.0
DATA = np.random.default_rng(0).normal(size=(N, 3))
DESIGN, Y = np.column_stack([DATA[:, :2], np.ones(N)]), DATA @ [1.0, -2.0, 0.5]


def ridge(delta):
    return np.linalg.solve(DESIGN.T @ DESIGN + delta * np.eye(3), DESIGN.T @ Y)


def equation_5(old_gradient_at, *, factor, seed=0):
    """Run one reading of equation 5; return the last iterate and the size of the last step."""
    rng = np.random.default_rng(seed)
    m, previous, buffer = np.zeros((3, 3))
    last_visit, seen = np.zeros((N, 3)), np.zeros(N, dtype=bool)
    for _ in range(5000):
        batch = rng.choice(N, M, replace=False)
        rows, y = DESIGN[batch], Y[batch]
        old = {
            "previous iterate": seen[batch] * (rows @ previous - y),
            "last visit": seen[batch] * (np.sum(rows * last_visit[batch], axis=1) - y),
        }[old_gradient_at]
        buffer = buffer + factor * rows.T @ (rows @ m - y - old)
        last_visit[batch], seen[batch] = m, True
        previous, m = m, m - 1e-3 / factor * (buffer + DELTA * m)
    return m, np.linalg.norm(m - previous)


def test_sag_corrected_reaches_the_ridge_solution():
    assert_allclose(equation_5("last visit", factor=1)[0], ridge(DELTA), atol=1e-10)
    risk = blr.Risk(blr.Linear(2), DESIGN[:, :2], Y, likelihood="squared", prior_precision=DELTA)
    result = blr.algorithms.sag(risk, np.zeros(3), steps=3000, rho=1e-3, batch_size=M, rng=0)
    assert_allclose(result.q.mean, ridge(DELTA), atol=1e-10)


def test_sag_with_the_previous_iterate_keeps_its_early_errors():
    runs = [equation_5("previous iterate", factor=N / M, seed=seed) for seed in (0, 1)]
    for m, last_step in runs:
        assert last_step < 1e-6 and np.linalg.norm(m - ridge(DELTA)) > 0.1
    assert np.linalg.norm(runs[0][0] - runs[1][0]) > 0.1


def test_sag_with_the_minibatch_factor_solves_another_problem():
    m, _ = equation_5("last visit", factor=N / M)
    assert_allclose(m, ridge(DELTA * M / N), atol=1e-10)
    assert np.linalg.norm(m - ridge(DELTA)) > 0.1


def hinge(z):
    return np.where(z < 0, 0.5 - z, 0.5 * np.maximum(1 - z, 0) ** 2)


def figure_4(steps, batch_size=None, divisor=569):
    """Descend on the raw data by the report's steps of 10⁻⁷; return the labels and last margins."""
    X, y = datasets.breast_cancer()
    signed, m = np.column_stack([X, np.ones(569)]) * (2 * y - 1)[:, None], np.ones(31)
    rng = np.random.default_rng(0)
    for _ in range(steps):
        rows = signed[rng.integers(569, size=batch_size)] if batch_size else signed
        m = m + 1e-7 * (1 - rows @ m).clip(0, 1) @ rows / divisor
    return y, signed @ m


def test_figure_4_is_the_hinge_of_the_summed_margins():
    (_, first), (y, last) = figure_4(0), figure_4(20_600)
    assert round(hinge(first.sum()).item()) == 142_528 and hinge(first).sum() > 599_000
    assert hinge(last.sum()) == 0 and round(hinge(last).mean()) == 190
    assert np.array_equal(last > 0, y == 1)  # Every row is given the label 1.


def test_figure_4s_sgd_is_flat_only_because_its_steps_are_short():
    start = figure_4(0)[1].sum()
    gd, printed, corrected = (
        figure_4(5000, *how)[1].sum() - start for how in ((), (10, 569), (10, 10))
    )
    # A row's gradient has a standard deviation under twice its mean, and 50,000 are drawn.
    error = 2 / np.sqrt(50_000)
    assert corrected == pytest.approx(gd, rel=4 * error)
    assert printed == pytest.approx(gd * 10 / 569, rel=4 * error)


def figure_4s_sag(batch_size, divisor):
    """Yield the margins after each step of SAG. With all 569 rows it is gradient descent."""
    X, y = datasets.breast_cancer()
    signed, m = np.column_stack([X, np.ones(569)]) * (2 * y - 1)[:, None], np.ones(31)
    rng, table = np.random.default_rng(0), np.zeros(569)
    while True:
        rows = rng.choice(569, batch_size, replace=False) if batch_size < 569 else slice(None)
        table[rows] = (1 - signed[rows] @ m).clip(0, 1)
        m = m + 1e-7 * table @ signed / divisor
        yield signed @ m


def test_figure_4s_sag_lags_as_a_batch_of_one_does():
    gd, ten, one = (
        next(t for t, z in enumerate(figure_4s_sag(size, 569), 1) if z.sum() >= 1)
        for size in (569, 10, 1)
    )
    assert 20_400 < gd <= 20_600 and 21_000 < one <= 21_400
    assert 40 < ten - gd < 80  # A row waits 569 / 10 steps for its first visit.


def test_with_summed_gradients_gd_is_far_ahead_of_sag():
    gd, sag = (hinge(next(islice(figure_4s_sag(size, 1), 199, None))).mean() for size in (569, 10))
    assert round(gd, 1) == 3.2 and sag > 30


def test_a_batch_of_ten_is_not_1_6_percent_of_the_data():
    _, labels = datasets.breast_cancer()
    assert round(100 * 10 / len(labels), 2) == 1.76


@pytest.mark.parametrize("mean", [-1.0, 0.0, 2.0])
def test_precision_update_needs_the_hessian(mean):
    q, loss = blr.Gaussian([mean], precision=1.0), parabola(3.0)
    printed = loss.gradient(q.mean).item()  # ρ = 1, and E[∇ℓ] = ∇ℓ(m) for a quadratic
    assert printed != pytest.approx(3)
    assert blr.step(q, blr.natural_gradient(q, loss), 1.0).precision.item() == pytest.approx(3)


def test_it_is_newton_not_gauss_newton_that_leaves_the_family():
    model = blr.MLP([2, 3, 1])
    risk = blr.Risk(model, DESIGN[:, :2], Y, likelihood="squared")
    q = blr.Gaussian(model.init(0), precision=1.0)

    def full_step(curvature):
        loss = blr.Loss(risk.value, risk.gradient, curvature)
        return blr.step(q, blr.natural_gradient(q, loss), 1.0)

    with pytest.raises(blr.DomainError):
        full_step(risk.hessian)
    new = full_step(risk.gauss_newton)
    assert np.linalg.eigvalsh(new.precision).min() > 1 - 1e-10  # the prior's share


# Algorithm 1, on a constant gradient of 3, where neither the noise nor the sample can matter.
# There Adam's corrections are exact, and each step has length α = 0.01.
def algorithm_1(steps, *, delta=0.0, samples=1, misprint=None):
    """How far the mean moves with one of the printed lines, or with none. Here N = 1."""
    mean = u = s = 0.0
    for t in range(1, steps * (samples if misprint == "update in the loop" else 1) + 1):
        u, s = 0.9 * u + 0.1 * (3 + delta * mean), 0.999 * s + 0.001 * 9
        correction = 1 - (0.9 if misprint == "one gamma" else 0.999) ** t
        s_hat = s / (np.sqrt(correction) if misprint == "root of the correction" else correction)
        scale = np.sqrt(s_hat + delta) if misprint == "prior in the root" else s_hat**0.5 + delta
        mean -= 0.01 * u / (1 - 0.9**t) / scale
    return -mean


@pytest.mark.filterwarnings("ignore:after . steps")
@pytest.mark.parametrize(
    ("misprint", "delta", "right", "printed"),
    [
        ("root of the correction", 0.0, 0.01, 0.0562),
        ("one gamma", 0.0, 0.01, 0.1),
        ("update in the loop", 0.0, 0.01, 0.07),
        ("prior in the root", 1.0, 0.0075, 0.00949),
    ],
)
def test_algorithm_1_as_printed_is_not_vadam(misprint, delta, right, printed):
    slope = blr.Loss(lambda t: 3 * t.sum(), lambda t: np.full(1, 3.0), prior_precision=delta)
    options = dict(rho=0.01, beta2=0.999, n_samples=7, precision=delta or 1e-30, rng=0)
    moves = -blr.algorithms.vadam(slope, [0.0], steps=5, **options).history.means[:, 0]
    assert_allclose(moves, [algorithm_1(t, delta=delta, samples=7) for t in range(6)], rtol=1e-10)
    assert moves[1] == pytest.approx(right)
    wrong = algorithm_1(1, delta=delta, samples=7, misprint=misprint)
    assert wrong == pytest.approx(printed, rel=1e-3)


def test_a_prior_inside_the_root_makes_the_step_depend_on_the_units_of_the_loss():
    def steps(g, delta):
        options = dict(steps=1, rho=0.01, beta2=0.0, rng=0)
        slope = blr.Loss(lambda t: g * t.sum(), lambda t: np.full(1, g), prior_precision=delta)
        ours = -blr.algorithms.vprop(slope, [0.0], **options).q.mean[0]
        return ours, 0.01 * g / np.sqrt(g**2 + delta)

    (ours, printed), (ours_scaled, printed_scaled) = steps(3.0, 1.0), steps(0.03, 0.01)
    assert ours_scaled == pytest.approx(ours) and printed_scaled < printed / 3


def test_a_sample_scales_the_noise_by_the_standard_deviation():
    epsilon, weights = np.polynomial.hermite_e.hermegauss(3)
    points, ours = blr.DiagonalGaussian([0.0], precision=4.0).quadrature(3)
    assert ours @ points[:, 0] ** 2 == pytest.approx(1 / 4)
    assert np.average((epsilon / np.sqrt(4)) ** 2, weights=weights) == pytest.approx(1 / 4)
    assert np.average((epsilon / 4) ** 2, weights=weights) == pytest.approx(1 / 16)


def test_noise_on_the_weights_is_not_noise_on_the_output():
    """One N(m, S⁻¹) added to the output would have the same variance at every input."""
    thetas, weights = blr.DiagonalGaussian([0.0, 0.0], precision=4.0).quadrature(3)
    outputs = np.array([blr.Linear(1)(theta, [[0.0], [3.0]]).ravel() for theta in thetas])
    assert_allclose(weights @ outputs**2, [0.25, 2.5])


@pytest.mark.parametrize(("temperature", "precision"), [(0.0, 1 + 100 * 0.5 * 3), (1.0, 3.0)])
def test_without_entropy_the_noise_dies_away(temperature, precision):
    q, loss = blr.DiagonalGaussian([1.0], precision=1.0), parabola(3.0)
    for _ in range(100):
        q = blr.step(q, blr.natural_gradient(q, loss), 0.5, temperature=temperature)
    assert q.precision.item() == pytest.approx(precision)


def test_the_uniform_has_no_regular_fisher_matrix():
    q, d = blr.Uniform(2.0), 1e-6
    wider, narrower = blr.Uniform(2 + d), blr.Uniform(2 - d)
    assert q.kl(narrower) == np.inf
    assert q.kl(wider) == pytest.approx(d / 2, rel=1e-5)  # first order in d
    points, weights = q.quadrature(5)
    score = (wider.log_pdf(points) - narrower.log_pdf(points)) / (2 * d)
    assert weights @ score == pytest.approx(-1 / 2)  # A regular family's has mean zero.
    assert weights @ (score * points[:, 0] ** 2 / 2) == pytest.approx(-1 / 3)  # The truth is 2/3.


def test_the_uniform_is_feasible_by_the_lie_group_rule():
    options = dict(steps=30, rho=0.5, expectation=blr.gauss_hermite(2))
    b = blr.algorithms.learn_uniform(parabola(1.0), blr.Uniform(0.1), **options).q.upper.item()
    assert b == pytest.approx(np.sqrt(3), abs=1e-12)
    assert b == pytest.approx(argmin(lambda b: b**2 / 6 - np.log(b), 0.1, 10), abs=1e-6)
