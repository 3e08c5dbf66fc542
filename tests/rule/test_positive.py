"""`positive_step` stays inside the cone, over wide ranges of step size and curvature."""

import numpy as np
import pytest
from scipy import linalg

import blr_ref as blr


def quadratic(G):
    return blr.Loss(lambda t: t @ G @ t / 2, lambda t: G @ t, lambda t: G)


def symmetric(eigenvalues, rng):
    rotation = np.linalg.qr(rng.normal(size=(len(eigenvalues),) * 2))[0]
    matrix = rotation * eigenvalues @ rotation.T
    return (matrix + matrix.T) / 2


@pytest.mark.parametrize("family", [blr.DiagonalGaussian, blr.Gaussian])
def test_the_precision_at_most_halves_whatever_rho_and_the_curvature(family):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(400):
        d, rho = rng.integers(1, 7), 10 ** rng.uniform(-6, 3)
        S = symmetric(10 ** (rng.uniform(-6, 6) + rng.uniform(-1, 1, d)), rng)
        G = symmetric(
            rng.choice([-1, 1], d) * 10 ** (rng.uniform(-8, 8) + rng.uniform(-1, 1, d)), rng
        )
        q = family(rng.normal(size=d), precision=S if family is blr.Gaussian else np.diag(S))
        gradient = blr.natural_gradient(q, quadratic(G))
        new = blr.positive_step(q, gradient, rho)
        if family is blr.Gaussian:
            ratios = linalg.eigvalsh(new.precision, q.precision)
        else:
            ratios = new.precision / q.precision
        assert ratios.min() >= 0.5 - 1e-13 * ratios.max() and ratios.min() > 0
        try:
            blr.step(q, gradient, rho)
        except blr.DomainError:
            refused += 1
    assert refused > 100  # So these cases do need the remedy.


@pytest.mark.parametrize("rho", [1e-4, 0.1, 1.0, 50.0])
def test_the_bound_is_met_where_the_plain_rule_touches_the_boundary(rho):
    q = blr.Gaussian([0.0], precision=3.0)
    gradient = blr.natural_gradient(q, quadratic(np.array([[3 * (1 - 1 / rho)]])))
    assert blr.positive_step(q, gradient, rho).precision.item() == pytest.approx(1.5)


def test_the_step_follows_the_geodesic_to_second_order():
    rng = np.random.default_rng(1)
    S, G = symmetric([1.0, 2.0, 4.0], rng), symmetric([-3.0, 1.0, 5.0], rng)
    q = blr.Gaussian(np.zeros(3), precision=S)

    def gap(rho):
        new = blr.positive_step(q, blr.natural_gradient(q, quadratic(G)), rho)
        return np.abs(new.precision - S @ linalg.expm(rho * np.linalg.solve(S, G - S))).max()

    assert gap(1e-2) / gap(1e-3) == pytest.approx(1000, rel=0.05)


def test_a_step_beyond_floating_point_is_refused():
    q = blr.Gaussian([0.0], precision=1.0)
    with pytest.raises(blr.DomainError, match="too long for floating point"):
        blr.positive_step(q, [0.0, -1e200], 1.0)
