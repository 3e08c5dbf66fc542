import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from tests import oracles
from tests.families.cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_family_of_the_library_passes(case):
    assert blr.check_family(case.q)["μ = ∇A"] < 1e-6


@pytest.mark.parametrize(
    "method, spoil, law",
    [
        ("log_partition", lambda a: 2 * a, "μ = ∇A"),
        ("fisher", lambda F: 1.01 * F, "F = ∇μ: error 0.0099"),
        ("entropy", lambda H: H + 0.2, r"H = −E\[log q\]"),
        ("entropy_gradient", lambda g: 0 * g, "∇_λ H = F ∇_μ H"),
        ("kl", lambda kl: 2 * kl, "KL ≈ δᵀFδ/2: error 1,"),
        ("sample", lambda x: 1.1 * x, "samples have E"),
        ("log_pdf", lambda x: x + np.log(2), "the density integrates to 1"),
        ("quadrature", lambda rule: (rule[0], 2 * rule[1]), "quadrature has"),
    ],
)
def test_a_spoilt_family_is_told_which_law_it_breaks(method, spoil, law):
    def spoilt(self, *arguments):
        return spoil(getattr(blr.Gaussian, method)(self, *arguments))

    q = type("Spoilt", (blr.Gaussian,), {method: spoilt})([1.0, -0.5], precision=[2.0, 3.0])
    with pytest.raises(AssertionError, match=law):
        blr.check_family(q)


@pytest.mark.parametrize("likelihood", oracles.LIKELIHOODS)
def test_every_risk_passes(likelihood):
    model = blr.MLP([2, 3, 3 if likelihood == "softmax" else 1])
    assert len(blr.check_loss(oracles.random_risk(model, likelihood), model.init(0))) == 4


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e4])
@pytest.mark.parametrize(
    "name, factor",
    [("gradient", 1.001), ("hessian", 0.5), ("gauss_newton", -1), ("per_example_gradients", 0.5)],
)
def test_a_spoilt_loss_is_told_which_derivative_is_wrong(name, factor, scale):
    parts = {
        "gradient": lambda t: scale * np.sinh(scale * t),
        "hessian": lambda t: scale**2 * np.diag(np.cosh(scale * t)),
        "gauss_newton": lambda t: np.eye(2),
        "per_example_gradients": lambda t: scale * np.diag(np.sinh(scale * t)),
    }
    theta, value = np.array([0.5, -1.0]) / scale, lambda t: np.cosh(np.clip(scale * t, -9, 9)).sum()
    with np.errstate(over="ignore"):
        assert len(blr.check_loss(blr.Loss(value, **parts), theta)) == 4
        spoilt = parts | {name: lambda t: factor * parts[name](t)}
        with pytest.raises(AssertionError, match=f"\n  {name} "):
            blr.check_loss(blr.Loss(value, **spoilt), theta)


@pytest.mark.parametrize("rate", [0.05, 2.0, 20.0])
def test_a_poisson_family_needs_its_base_measure(rate):
    class Bare(blr.ExponentialFamily):
        def __init__(self, rate):
            self.rate = rate

        mean = expectation_params = property(lambda self: np.array([self.rate]))
        natural_params = property(lambda self: np.log([self.rate]))

        def with_natural_params(self, lam):
            return type(self)(np.exp(lam[0]))

        def with_expectation_params(self, mu):
            return type(self)(mu[0])

        def sufficient_statistics(self, theta):
            return np.asarray(theta, float)

        def log_partition(self):
            return self.rate

        def fisher(self):
            return np.array([[self.rate]])

        def sample(self, n, rng):
            return rng.poisson(self.rate, (n, 1)).astype(float)

    class Whole(Bare):
        def log_pdf(self, theta):
            return stats.poisson.logpmf(theta[..., 0], self.rate)

        def entropy(self):
            return stats.poisson.entropy(self.rate)

        def entropy_gradient(self):
            k = np.arange(200)
            return np.array([stats.poisson.pmf(k, self.rate) @ np.log((k + 1) / self.rate)])

    assert blr.check_family(Whole(rate))["the density gives the samples' frequencies"] < 4
    with pytest.raises(AssertionError, match="base measure"):
        blr.check_family(Bare(rate))
