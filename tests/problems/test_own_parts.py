"""A user's likelihood, model, activation and prior work wherever ours do."""

import numpy as np
import pytest
from scipy.optimize import minimize

import blr_ref as blr
from blr_ref import algorithms
from tests.problems import own_parts as own
from tests.problems.own_parts import CASES, LABELS, PLANE, TARGETS, WORDS, X, changed, risk_of

FAMILIES = blr.Gaussian, blr.DiagonalGaussian, blr.FixedGaussian
OPTIMISERS = (
    "gradient_descent sgd momentum sag saga rmsprop adam newton von vogn ogn vprop vadam ivon"
)
every_case = pytest.mark.parametrize("case", CASES)


def torch_parts(torch, case):
    """θ ↦ f, and f ↦ each example's loss."""
    x, plane, signs, targets = map(torch.tensor, (X, PLANE, 2.0 * LABELS - 1, TARGETS))
    classes = torch.tensor(np.unique(WORDS, return_inverse=True)[1])

    def probit(f):
        return -torch.special.log_ndtr(signs * f)

    def network(t):
        return torch.sigmoid(x[:, None] * t[:2] + t[2:4]) @ t[4:6] + t[6]

    def waves(t):
        return torch.sin(plane @ t.reshape(2, -1))

    def normal(y):
        return lambda f: -torch.distributions.Normal(f, 1).log_prob(y).reshape(24, -1).sum(1)

    return {
        "probit on bumps": (
            lambda t: (-((x[:, None] - torch.arange(-1, 2)) ** 2)).exp() @ t,
            probit,
        ),
        "decay": (lambda t: t[0] * (-t[1] * x).exp(), normal(targets)),
        "text labels": (waves, lambda f: -f.log_softmax(1)[range(24), classes]),
        "two columns": (waves, normal(plane.sin())),
    }.get(case, (network, probit))


@every_case
def test_every_derivative_is_that_of_pytorch(case):
    torch = pytest.importorskip("torch")
    jacobian, hessian = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
    w = np.linspace(0, 2, 24)
    risk, (model, losses) = risk_of(case, weight=w), torch_parts(torch, case)
    theta, prior = np.cos(np.arange(risk.n_params)), own.gaussian_prior(blr.Gaussian, risk.n_params)
    t, weights, m, S = map(torch.tensor, (theta, w, prior.mean, prior.precision))

    def whole(t):
        return weights @ losses(model(t)) + (t - m) @ S @ (t - m) / 2

    rows, J = jacobian(lambda t: losses(model(t)), t), jacobian(lambda t: model(t).ravel(), t)
    B = hessian(lambda f: weights @ losses(f), model(t)).reshape(len(J), len(J))
    for name, expected in {
        "value": whole(t),
        "gradient": jacobian(whole, t),
        "hessian": hessian(whole, t),
        "gauss_newton": J.T @ B @ J + S,
        "empirical_fisher": rows.T * weights @ rows + S,
        "per_example_gradients": weights[:, None] * rows,
    }.items():
        np.testing.assert_allclose(getattr(risk, name)(theta), expected, atol=1e-8, err_msg=name)


def by_functions(risk):
    """The same loss with its prior folded in, so that none of a risk's shortcuts apply."""
    loss = blr.Loss(risk.value, risk.gradient, risk.hessian, gauss_newton=risk.gauss_newton)
    loss.empirical_fisher = risk.empirical_fisher
    return loss


@every_case
@pytest.mark.parametrize("family", FAMILIES)
def test_learn_takes_the_steps_that_the_derivatives_imply(case, family):
    risk = risk_of(case)
    q = family(np.full(risk.n_params, 0.3), precision=30.0)
    for curvature in "hessian", "gauss_newton", "empirical_fisher", "reparameterization":
        ends = [
            list(
                blr.learn(
                    q,
                    loss,
                    steps=2,
                    rho=0.01,
                    curvature=curvature,
                    expectation=blr.monte_carlo(3, 0),
                )
            )[-1].natural_params
            for loss in (risk, by_functions(risk))
        ]
        np.testing.assert_allclose(*ends, atol=1e-9)


@every_case
def test_minibatches_that_cover_the_data_average_to_the_whole(case):
    risk = risk_of(case)
    theta = np.sin(np.arange(risk.n_params))
    for name in "value", "gradient", "gauss_newton":
        each = [getattr(risk.on_rows(np.array([i])), name)(theta) for i in range(24)]
        np.testing.assert_allclose(np.mean(each, axis=0), getattr(risk, name)(theta), atol=1e-10)
    q = blr.Gaussian(theta, precision=30.0)
    batches = blr.minibatches(risk, 6, rng=0)
    *_, q = blr.learn(q, batches, steps=30, rho=0.1, curvature="gauss_newton")
    assert risk.value(q.mean) < risk.value(theta)


@pytest.mark.parametrize("name", OPTIMISERS.split())
@pytest.mark.parametrize("case", ["probit on bumps", "text labels"])
def test_every_optimiser_finds_the_minimum_under_a_full_prior(name, case):
    risk, start = risk_of(case), np.zeros(CASES[case][0].n_params)
    best = minimize(risk.value, start).fun
    rho = {"sgd": 0.005, "sag": 0.005, "saga": 0.005, "newton": 0.3, "ivon": 0.05}.get(name, 0.02)
    rho *= 0.1 if name == "momentum" else 1  # Its steps add up to ρ/(1 − β₁).
    options = {"curvature": "gauss_newton"} if name in ("newton", "von") else {}
    q = getattr(algorithms, name)(
        risk, start, steps=300, rho=rho, rng=0, batch_size=12, **options
    ).q
    assert risk.value(q.mean) < best + 0.5 < risk.value(start)  # within a standard deviation


@every_case
@pytest.mark.parametrize("name", ["dropout_sgd", "straight_through", "bayes_binn"])
def test_dropout_and_binary_weights_follow_the_gradients(case, name):
    model, X, y, likelihood = CASES[case]
    risk = blr.Risk(model, X, y, likelihood=likelihood, prior_precision=0)
    options = {"keep": 1.0} if name == "dropout_sgd" else {}
    ours, plain = (
        getattr(algorithms, name)(loss, model.init(0), steps=5, rho=0.001, rng=0, **options).q.mean
        for loss in (risk, by_functions(risk))
    )
    np.testing.assert_allclose(ours, plain)


def test_a_likelihood_without_a_bend_serves_what_needs_none():
    uneven = np.column_stack([X, 1000 * X**2])  # Such columns prompt a look at the curvature.
    risk = blr.Risk(blr.Linear(2), uneven, TARGETS, likelihood=own.NoBend())
    q = algorithms.adam(risk, np.zeros(3), steps=20, rho=1e-5).q
    assert risk.value(q.mean) < risk.value(np.zeros(3))
    with pytest.raises(ValueError, match=r"Give NoBend a method bend\(f, y\)"):
        algorithms.newton(risk, np.zeros(3), steps=1)


def scaling_the_tape(self, theta, features, slopes):
    features *= 2
    return slopes @ features / 2


@pytest.mark.parametrize(
    "methods, message",
    [
        ({"forward": lambda _, t, X: X * t[0]}, "must return a pair"),
        ({"forward": lambda _, t, X: (X[:, None], X)}, r"shape \(n,\) for one output"),
        ({"forward": lambda _, t, X: (X.squeeze(), np.ones((len(X), 3)))}, "n = 1 rows"),
        ({"forward": lambda _, t, X: (X.__imul__(2), X)}, "RBF.forward changes X in place"),
        ({"forward": lambda _, X: X}, r"a method forward\(self, theta, X\)"),
        ({"backward": lambda _, t, F, s: F * s[:, None]}, "summed over the rows"),
        ({"backward": lambda _, t, F, s: list(s @ F)}, "a NumPy array, not list"),
        ({"backward": lambda _, t, F, s: s.__imul__(2) @ F}, "changes slopes in place"),
        ({"backward": scaling_the_tape}, "changes tape in place"),
        (
            {"backward": lambda m, t, F, s: np.dot(s, F, out=m.out), "out": np.zeros(3)},
            "a new array each time",
        ),
        ({"jacobian": lambda m, t, X: m.forward(t, X)[1]}, r"J\[:, None\]"),
        ({"n_params": None}, "n_params"),
    ],
)
def test_a_slip_in_a_model_is_explained(methods, message):
    with pytest.raises((TypeError, ValueError), match=message):
        blr.Risk(changed(own.RBF, **methods)(), X, TARGETS, likelihood=own.Normal())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"likelihood": own.Normal}, r"Pass Normal\(\)"),
        ({"model": own.RBF}, r"Pass RBF\(\)"),
        ({"prior": blr.Gaussian}, "not its class"),
        ({"prior": blr.Gaussian([0.0], precision=1)}, "prior has 1 parameters"),
        ({"y": TARGETS[:, None]}, r"y of shape \(7, 1\)"),
        ({"likelihood": changed(own.Normal, value=lambda _, f, y: f.sum())()}, "Do not sum"),
        ({"likelihood": changed(own.Normal, slope=lambda _, f, y: None)()}, "not NoneType"),
        ({"likelihood": changed(own.Normal, slope=lambda _, f, y: f.__isub__(y))()}, "f in place"),
        ({"likelihood": changed(own.Normal, bend=lambda _, f: f)()}, r"bend\(self, f, y\)"),
    ],
)
def test_a_slip_in_a_risk_is_explained(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        blr.Risk(**{"model": own.RBF(), "X": X, "y": TARGETS, "likelihood": own.Normal()} | options)


@pytest.mark.parametrize(
    "activation, message",
    [
        (own.Sigmoid, r"Pass Sigmoid\(\)"),
        (np.tanh, "an object with the methods"),
        (changed(own.Sigmoid, slope=lambda _, z: z)(), r"slope\(self, z, a\)"),
        (changed(own.Sigmoid, value=lambda _, z: np.tanh(z, out=z))(), "changes z in place"),
    ],
)
def test_a_slip_in_an_activation_is_explained(activation, message):
    with pytest.raises((TypeError, ValueError), match=message):
        blr.MLP([1, 2, 1], activation=activation)


def test_binary_weights_feel_a_priors_mean_and_correlations():
    """With no data, one step at ρ = 1 from μ gives λ = S₀m₀ − (S₀ − its diagonal)μ."""
    prior, lam = own.gaussian_prior(blr.Gaussian, 3), np.array([0.5, -1.0, 0.2])
    risk = blr.Risk(own.RBF(), X, LABELS, likelihood=own.Probit(), prior=prior, weight=0)
    q, S = algorithms.bayes_binn(risk, lam, steps=1, rho=1.0, n_samples=0).q, prior.precision
    expected = S @ prior.mean - (S - np.diag(np.diag(S))) @ np.tanh(lam)
    np.testing.assert_allclose(q.natural_params, expected)
