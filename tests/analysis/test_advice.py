"""Results print anywhere, and advice names only what its reader can pass."""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import ivon, laplace_approximation, newton

BOWL = blr.Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3))


def test_the_checks_print_in_ascii_and_keep_their_keys():
    family = blr.check_family(blr.Gaussian([1.0], precision=3.0))
    loss = blr.check_loss(BOWL, [1.0])
    assert f"{family} {loss!r}".isascii() and "'mu = grad A'" in str(family)
    assert family["mu = grad A"] == dict(family)["μ = ∇A"] and list(loss) == ["gradient = ∇value"]
    with pytest.raises(KeyError):
        family["no law"]


def test_laplace_without_a_hessian_gives_advice_that_works():
    with pytest.raises(ValueError, match="Pass hessian= to Loss, or fit a q with ivon") as error:
        laplace_approximation(BOWL, [0.0])
    assert "curvature" not in str(error.value)
    whole = blr.Loss(BOWL.value, BOWL.gradient, hessian=lambda t: 4.0)
    assert laplace_approximation(whole, [0.0]).q.std == pytest.approx(0.5)
    assert ivon(BOWL, [0.0], steps=2000, rho=0.01, rng=0).q.std == pytest.approx(0.5, rel=0.2)


def test_only_a_caller_that_takes_curvature_is_told_to_change_it():
    with pytest.raises(ValueError, match=r"Pass hessian= to Loss\.$"):
        BOWL.hessian([0.0])
    relu = blr.Risk(blr.MLP([1, 2, 1], activation="relu"), [0.0], [0.0], likelihood="squared")
    with pytest.raises(ValueError, match="activation='tanh', or fit a q with ivon"):
        laplace_approximation(relu, relu.model.init(0))
    with pytest.raises(ValueError, match="sample from q and use curvature='reparameterization'"):
        newton(BOWL, [0.0], steps=1)
    options = dict(n_samples=50, curvature="reparameterization", rng=0)
    assert newton(BOWL, [0.0], steps=50, rho=0.2, **options).q.std == pytest.approx(0.5, rel=0.2)


def test_twin_columns_get_advice_that_works():
    x, y = np.random.default_rng(0).normal(size=(2, 50))

    def evidence(*columns, **options):
        X = np.column_stack(columns)
        risk = blr.Risk(blr.Linear(len(columns)), X, y, likelihood="squared", **options)
        C = np.eye(50) + (X @ X.T + 1) / risk.prior_precision
        found = blr.laplace_evidence(risk).log_evidence
        return found, C

    with pytest.raises(blr.DomainError, match="Drop one of those, standardise the columns, or"):
        evidence(1e8 * x, 1e8 * x)
    for found, C in evidence(x, x), evidence(1e8 * x, 1e8 * x, prior_precision=1e16):
        exact = -(y @ np.linalg.solve(C, y) + np.linalg.slogdet(2 * np.pi * C)[1]) / 2
        assert found == pytest.approx(exact)
    assert np.isfinite(evidence(1e8 * x)[0])
