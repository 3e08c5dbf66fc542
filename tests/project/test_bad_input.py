"""Bad input gets an error that names it; unusual but meaningful input just works."""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import gradient_descent, newton, sag, sgd
from tests.oracles import assert_close, quadratic

X, Y = np.array([[1.0, 2], [0, -1], [3, 1], [-2, 0]]), np.array([1.0, 0, 0, 1])
THETA, S = np.array([1.0, -1, 2]), np.array([[4.0, 1, 0], [1, 3, 1], [0, 1, 5]])
Q, BOWL = blr.Gaussian(THETA, precision=S), quadratic(S, THETA)
FAMILIES = [blr.FixedGaussian, blr.DiagonalGaussian, blr.Gaussian]
OPTIMISERS = [gradient_descent, sgd, sag, newton]


def risk(X=X, y=Y, model=None, likelihood="logistic", **options):
    return blr.Risk(model or blr.Linear(2), X, y, likelihood=likelihood, **options)


def spoiled(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "message, call",
    [
        ("X must be finite.*row 2, column 1", lambda bad: risk(X=spoiled(X, (2, 1), bad))),
        ("y must be finite.*index 3", lambda bad: risk(y=spoiled(Y, 3, bad))),
        ("weight must be finite", lambda bad: risk(weight=bad)),
        ("prior_precision must be finite", lambda bad: risk(prior_precision=bad)),
        ("theta must be finite", lambda bad: risk().value([0, bad, 0])),
        ("mean must be finite", lambda bad: blr.Gaussian([bad], precision=1)),
        ("precision must be finite", lambda bad: blr.Gaussian([0], precision=bad)),
        ("gradient.* must be finite", lambda bad: blr.step(Q, np.full(9, bad), 0.1)),
        ("start must be finite", lambda bad: sgd(risk(), [0, bad, 0], steps=1, rho=0.1)),
        (
            "value is not finite",
            lambda bad: blr.natural_gradient_via_fisher(Q, blr.Loss(lambda t: bad), n_points=3),
        ),
        (
            "gradient.* not finite",
            lambda bad: blr.natural_gradient(Q, blr.Loss(sum, lambda t: t * bad, lambda t: S)),
        ),
        (
            "curvature is not finite",
            lambda bad: blr.natural_gradient(
                Q, blr.Loss(sum, lambda t: t, lambda t: np.full((3, 3), bad))
            ),
        ),
        (
            "step 1.* not finite",
            lambda bad: gradient_descent(blr.Loss(sum, lambda t: t * bad), [1], steps=5, rho=0.1),
        ),
    ],
)
def test_a_non_finite_number_is_named(message, call, bad):
    with pytest.raises(ValueError, match=message):
        call(bad)


@pytest.mark.parametrize(
    "message, call",
    [
        (r"X must .* 2 columns.*\(2, 4\)", lambda: risk(X=X.T)),
        (r"X must .*\(0, 2\)", lambda: risk(X=X[:0], y=Y[:0])),
        ("X must be rectangular", lambda: risk(X=[[1, 2], [3]])),
        (r"y must have shape \(4,\).*\(3,\)", lambda: risk(y=Y[:3])),
        (r"y must have shape \(4,\).*\(1, 4\)", lambda: risk(y=Y[None])),
        ("weight .* each example", lambda: risk(weight=[1, 2])),
        ("prior_precision .* each parameter", lambda: risk(prior_precision=[1, 2])),
        ("theta .* length 3", lambda: risk().gradient([0, 0])),
        ("theta must have 3 entries", lambda: Q.log_pdf([0, 0])),
        ("mean must be a non-empty", lambda: blr.Gaussian([], precision=1)),
        ("precision .* match the mean", lambda: blr.Gaussian([0, 0], precision=S)),
        ("precision .* use Gaussian", lambda: blr.DiagonalGaussian(THETA, precision=S)),
        ("dimension 3", lambda: Q.kl(blr.Gaussian([0], precision=1))),
        ("gradient .* length 9", lambda: blr.step(Q, THETA, 0.1)),
        (
            "q has 2 .* takes 3",
            lambda: blr.natural_gradient(blr.Gaussian([0, 0], precision=1), risk()),
        ),
        ("start has 2 .* takes 3", lambda: sag(risk(), [0, 0], steps=1, rho=0.1)),
        ("gradient must return shape", lambda: blr.Loss(sum, sum).gradient(THETA)),
        ("value must return one number", lambda: blr.Loss(lambda t: t).value(THETA)),
    ],
)
def test_a_mismatched_shape_is_named(message, call):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "message, call",
    [
        ("X .* real numbers", lambda: risk(X=X + 1j)),
        ("column 0 of X .* row 2", lambda: risk(X=np.ma.masked_equal(X, 3))),
        ("weight must not be negative", lambda: risk(weight=-1)),
        ("prior_precision must not be negative", lambda: risk(prior_precision=-1)),
        ("likelihood must be one of .*'logistic'", lambda: risk(likelihood="logit")),
        ("activation must be one of", lambda: blr.MLP([2, 1], activation="gelu")),
        ("sizes", lambda: blr.MLP([2])),
        ("sizes", lambda: blr.MLP([2, 0, 1])),
        ("batch_size is 5.* 4 examples", lambda: blr.minibatches(risk(), 5, 0)),
        ("batch_size", lambda: sgd(risk(), THETA, steps=1, rho=0.1, batch_size=0)),
        ("steps", lambda: blr.learn(Q, BOWL, rho=0.1, steps=-1)),
        ("n_samples", lambda: blr.monte_carlo(0, 0)),
        ("n_samples must be even", lambda: blr.monte_carlo(3, 0, antithetic=True)),
        ("rng", lambda: blr.monte_carlo(1, "seed")),
        ("n_points", lambda: blr.gauss_hermite(2.5)),
        ("temperature", lambda: blr.step(Q, np.zeros(9), 0.1, temperature=-1)),
        ("curvature must be one of", lambda: blr.natural_gradient(Q, BOWL, curvature="exact")),
        ("Pass hessian=", lambda: blr.natural_gradient(Q, blr.Loss(sum, np.ones_like))),
        ("delta method", lambda: blr.natural_gradient(Q, BOWL, curvature="reparameterization")),
        (
            "kinks",
            lambda: blr.natural_gradient(
                blr.Gaussian(np.ones(5), precision=1),
                risk(model=blr.MLP([2, 1, 1], activation="relu")),
            ),
        ),
        (
            "singular",
            lambda: blr.natural_gradient_via_fisher(
                blr.Gaussian([1e4], precision=1e8), blr.Loss(sum)
            ),
        ),
    ],
)
def test_a_meaningless_setting_is_named(message, call):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "message, call",
    [
        ("loss must be", lambda: blr.natural_gradient(Q, sum)),
        ("q must be", lambda: blr.natural_gradient(THETA, BOWL)),
        ("expectation must be", lambda: blr.natural_gradient(Q, BOWL, expectation=blr.monte_carlo)),
        ("rho must be a number", lambda: blr.learn(Q, BOWL, rho="0.1", steps=1)),
        ("model must be", lambda: risk(model=blr.Linear)),
        ("value must be a function", lambda: blr.Loss(1.0)),
    ],
)
def test_the_wrong_kind_of_argument_is_named(message, call):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize("likelihood", ["squared", "logistic", "smoothed_hinge", "poisson"])
def test_a_column_of_targets_is_read_as_a_vector(likelihood):
    column, vector = (risk(y=y, likelihood=likelihood) for y in (Y[:, None], Y))
    assert column.value(THETA) == vector.value(THETA)


@pytest.mark.parametrize(
    "likelihood, y",
    [
        ("logistic", [1, 2, 2, 1]),
        ("logistic", [-1, 0, 1, 1]),
        ("logistic", [0.2, 0, 1.2, 1]),
        ("smoothed_hinge", [1, 2, 2, 1]),
        ("poisson", [1, -1, 0, 2]),
        ("poisson", [1, 0.5, 0, 2]),
        ("softmax", [1, 2, 3, 1]),
    ],
)
def test_other_labels_are_refused(likelihood, y):
    with pytest.raises(ValueError, match="y must"):
        risk(y=y, likelihood=likelihood, model=blr.Linear(2, 3 if likelihood == "softmax" else 1))


@pytest.mark.parametrize("family", [blr.FixedGaussian, blr.Gaussian])
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize(
    "message, matrix",
    [("symmetric", [[2, 1], [0, 2]]), ("positive definite", [[1, 2], [2, 1]])],
)
def test_an_asymmetric_or_indefinite_precision_is_refused(family, scale, message, matrix):
    with pytest.raises(ValueError, match=f"precision .*{message}"):
        family([0, 0], precision=scale * np.array(matrix))


def test_asymmetry_from_rounding_is_forgiven():
    q = blr.Gaussian(THETA, precision=spoiled(S, (0, 1), 1 + 1e-13))
    np.testing.assert_array_equal(q.precision, q.precision.T)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("precision", [0, -1, [1, 0]])
def test_a_precision_must_be_positive(family, precision):
    with pytest.raises(blr.DomainError, match="precision is not positive"):
        family([0, 0], precision=precision)


@pytest.mark.parametrize("rho", [0, -0.1, np.nan, np.inf])
def test_rho_must_be_positive_and_finite(rho):
    for rule in (blr.step, blr.positive_step):
        with pytest.raises(ValueError, match="rho must be"):
            rule(Q, np.zeros(9), rho)
    with pytest.raises(ValueError, match="rho must be"):
        blr.learn(Q, BOWL, rho=rho, steps=1)
    for algorithm in OPTIMISERS:
        with pytest.raises(ValueError, match="rho must be"):
            algorithm(risk(), THETA, steps=1, rho=rho)
        with pytest.raises(ValueError, match=r"rho\(2\) must be"):
            algorithm(risk(), THETA, steps=5, rho=lambda t: 0.01 if t < 2 else rho or -1)


@pytest.mark.parametrize("steps", [100, 10**9])
@pytest.mark.parametrize(
    "run",
    [
        lambda **k: list(blr.learn(blr.FixedGaussian(THETA, precision=1), BOWL, **k)),
        lambda **k: gradient_descent(BOWL, THETA, **k),
        lambda **k: sgd(risk(), THETA, rng=0, **k),
        lambda **k: sag(risk(), THETA, rng=0, **k),
    ],
    ids=["learn", "gradient_descent", "sgd", "sag"],
)
def test_a_diverging_run_stops_early_with_its_last_good_q(run, steps):
    with pytest.raises(blr.DomainError, match="diverg.*[Ll]ower rho") as caught:
        run(steps=steps, rho=5.0)
    assert caught.value.step < 1000
    assert np.isfinite(caught.value.last.mean).all()


@pytest.mark.parametrize("d", [10, 1000])
def test_a_grid_too_large_to_hold_is_refused(d):
    q, loss = blr.FixedGaussian(np.zeros(d), precision=1), blr.Loss(sum, np.ones_like)
    with pytest.raises(ValueError, match="too many to hold.*monte_carlo"):
        blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(20))
    with pytest.raises(ValueError, match="too many to hold"):
        blr.natural_gradient_via_fisher(q, loss)


FORMS = {
    "list": lambda a: a.tolist(),
    "integer": lambda a: a.astype(np.int32),
    "float32": lambda a: a.astype(np.float32),
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_numbers(form):
    def results(cast):
        loss = risk(cast(X), cast(Y), weight=cast(Y + 1), prior_precision=cast(THETA**2))
        q = blr.Gaussian(cast(THETA), precision=cast(S))
        return np.hstack(
            [
                blr.natural_gradient(q, loss, expectation=blr.monte_carlo(3, 0)),
                blr.step(q, cast(np.arange(9.0)), 0.1).mean,
                q.log_pdf(cast(S)),
                loss.model(cast(THETA), cast(X)),
                sag(loss, cast(THETA), steps=9, rho=0.1, rng=0).q.mean,
            ]
        )

    assert_close(results(FORMS[form]), results(np.array), 1e-15)


def test_callers_arrays_are_neither_changed_nor_kept():
    arrays = X_, y, theta, precision = [a.copy() for a in (X, Y, THETA, S)]
    loss, q = risk(X_, y), blr.Gaussian(theta, precision=precision)
    for algorithm in OPTIMISERS:
        algorithm(loss, theta, steps=3, rho=0.1, rng=0)
    for array, original in zip(arrays, (X, Y, THETA, S), strict=True):
        np.testing.assert_array_equal(array, original)
        array[...] = 0
    assert loss.value(THETA) == risk().value(THETA)
    np.testing.assert_array_equal(q.natural_params, Q.natural_params)


def test_a_run_that_ends_far_above_its_start_warns():
    valley = blr.Loss(lambda t: np.hypot(1, t).sum(), lambda t: t / np.hypot(1, t))
    with pytest.warns(UserWarning, match="rose from 1.414 to 69.7.*Lower rho"):
        blr.algorithms.gradient_descent(valley, [1.0], steps=1, rho=100.0)
    with pytest.warns(UserWarning, match="rose from 1.414 to 69.7.*Lower rho"):
        list(blr.learn(blr.FixedGaussian([1.0], precision=1), valley, steps=1, rho=100.0))


def test_an_asymmetric_hessian_is_refused():
    loss = blr.Loss(np.sum, np.ones_like, lambda t: [[1.0, 3.0], [0.0, 1.0]])
    with pytest.raises(ValueError, match="hessian is not symmetric"):
        blr.natural_gradient(blr.Gaussian([0, 0], precision=1), loss)


def test_a_gaussian_as_the_start_of_an_optimiser_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match="q.mean"):
        blr.algorithms.sgd(blr.Loss(np.sum), blr.Gaussian([0], precision=1), steps=1, rho=1)


def test_per_example_gradients_that_do_not_add_up_are_refused():
    loss = blr.Loss(np.sum, np.ones_like, per_example_gradients=lambda t: np.ones((5, 2)))
    with pytest.raises(ValueError, match="must sum to its gradient, but miss it by 4"):
        blr.algorithms.sgd(loss, [0, 0], steps=1, rho=0.1)


def test_a_rate_that_would_extrapolate_the_precision_is_refused():
    with pytest.raises(ValueError, match="rho=1.5.*beta2"):
        blr.algorithms.von(blr.Loss(np.sum), [0], steps=1, rho=1.5)


def test_a_network_started_at_zero_warns():
    risk = blr.Risk(blr.MLP([1, 2, 1]), [0.0, 1.0], [0.0, 1.0], likelihood="squared")
    with pytest.warns(UserWarning, match="model.init"):
        blr.algorithms.adam(risk, np.zeros(7), steps=0, rho=0.1)
