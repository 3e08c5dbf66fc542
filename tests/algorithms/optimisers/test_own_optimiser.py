"""A user's optimiser, through `run`."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import ivon, run
from tests.algorithms.problem import START, N, draws, gradients, logistic
from tests.problems import own_parts as own

LOSS = logistic()
OPTIONS = {"rho": 0.05, "batch_size": 5, "precision": 20.0, "n_samples": 1, "rng": 0}


class ByHand(blr.Optimiser):
    """IVON as Shen et al. write it."""

    def init(self, mean, precision):
        return SimpleNamespace(mean=mean, precision=precision, u=0, t=0)

    def update(self, state, data, prior, rho):
        s, h, t = state.precision, data.curvature + prior.curvature, state.t + 1
        u = 0.9 * state.u + 0.1 * data.gradient
        s = 0.8 * s + 0.2 * h + 0.2**2 / 2 * (s - h) ** 2 / s
        mean = state.mean - rho * (u / (1 - 0.9**t) + prior.gradient) / s
        return SimpleNamespace(mean=mean, precision=s, u=u, t=t)


class AsTuple(NamedTuple):
    rho: float = 99.0  # Its own fields are none of the run's business.
    init, update = ByHand.init, ByHand.update


@dataclass
class InPlace:
    init = ByHand.init

    def update(self, state, data, prior, rho):
        s = state.precision.copy()
        state.precision *= 0.8  # before the data's derivatives are read
        state.t, h = state.t + 1, data.curvature + prior.curvature
        state.precision += 0.2 * h + 0.2**2 / 2 * (s - h) ** 2 / s
        state.u += 0.1 * (data.gradient - state.u)
        state.mean -= rho * (state.u / (1 - 0.9**state.t) + prior.gradient) / state.precision
        return state


class Scribbling(ByHand):
    def update(self, state, data, prior, rho):
        g = data.gradient
        gradient, h = g.copy(), prior.curvature.copy()
        g += 1  # before the curvature is read
        prior.curvature[:] = 7.0
        data = SimpleNamespace(gradient=gradient, curvature=data.curvature)
        return super().update(state, data, prior._replace(curvature=h), rho)


@pytest.mark.parametrize("optimiser", [ByHand(), AsTuple(), InPlace(), Scribbling()])
@pytest.mark.parametrize("loss", [LOSS, own.risk_of("probit on bumps")])
@pytest.mark.parametrize("n_samples", [1, 3])
def test_ivon_by_hand_is_ivon_and_resumes(optimiser, loss, n_samples):
    options = OPTIONS | {"n_samples": n_samples}
    ours = run(optimiser, loss, START, steps=30, **options)
    theirs = ivon(loss, START, steps=30, beta2=0.8, **options)
    np.testing.assert_allclose(ours.history.means, theirs.history.means, rtol=1e-9)
    np.testing.assert_allclose(ours.history.precisions, theirs.history.precisions, rtol=1e-9)
    first = run(optimiser, loss, START, steps=11, **options)
    for _ in range(2):
        np.testing.assert_array_equal(run(optimiser, loss, first, steps=19).q.mean, ours.q.mean)


def updating(update, **more):
    return own.changed(ByHand, update=lambda self, *given: update(*given), **more)()


def test_a_matrix_precision_brings_matrices_and_so_bayes_rule():
    def newton(state, data, prior, rho):
        S, g = data.curvature + prior.curvature, data.gradient + prior.gradient
        return SimpleNamespace(mean=state.mean - np.linalg.solve(S, g), precision=S)

    prior, F = own.gaussian_prior(blr.Gaussian, 3), np.exp(-((own.X[:, None] - [-1, 0, 1]) ** 2))
    risk = blr.Risk(own.RBF(), own.X, own.TARGETS, likelihood=own.Normal(), prior=prior)
    q = run(updating(newton), risk, START, steps=1, rho=1, precision=np.eye(3)).q
    np.testing.assert_allclose(q.precision, F.T @ F + prior.precision)
    np.testing.assert_allclose(
        q.precision @ q.mean, F.T @ own.TARGETS + prior.precision @ prior.mean
    )


def with_precision(precision):
    return updating(lambda state, *_: SimpleNamespace(mean=state.mean, precision=precision))


@pytest.mark.parametrize(
    "optimiser, message",
    [
        (ByHand, r"Pass ByHand\(\)"),
        (ivon, "Call a named one itself"),
        (SimpleNamespace(init=ByHand().init), r"a method update\(self, state, data, prior, rho\)"),
        (own.changed(ByHand, init=lambda self, mean: mean)(), r"init\(self, mean, precision\)"),
        (own.changed(ByHand, init=lambda self, m, s: (m, s))(), "init must return a state whose"),
        (updating(lambda *_: None), "update must return a state.*returned None"),
        (updating(lambda state, *_: SimpleNamespace(mean=state.mean)), "mean and precision"),
        (with_precision(np.eye(3)), r"a precision of shape \(3,\), not"),
        (with_precision(-np.ones(3)), "at step 1, the precision of parameter 0 fell to -1"),
    ],
)
def test_a_slip_is_explained(optimiser, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(optimiser, LOSS, START, steps=2, **OPTIONS)


def spoiling(state, *_):
    state.mean *= np.nan
    return state


@pytest.mark.parametrize("optimiser", [updating(spoiling), with_precision(2 - np.eye(3))])
def test_a_failure_keeps_the_last_good_q(optimiser):
    with pytest.raises(blr.DomainError, match="at step 1") as caught:
        run(optimiser, LOSS, START, steps=2, rho=0.1, precision=np.eye(3))
    np.testing.assert_array_equal(caught.value.last.mean, START)


class Extragradient(ByHand):
    def update(self, state, data, prior, rho):
        m = state.mean - rho * data.gradient_at(state.mean - rho * data.gradient)
        return SimpleNamespace(mean=m, precision=state.precision)


def test_a_gradient_at_another_point_is_of_the_same_minibatch():
    m = START
    for rows, _ in draws(0, 5, steps=6):
        ahead = m - 0.05 * N / 5 * gradients(m)[rows].sum(axis=0)
        m = m - 0.05 * N / 5 * gradients(ahead)[rows].sum(axis=0)
    options = OPTIONS | {"n_samples": 0}
    np.testing.assert_allclose(run(Extragradient(), LOSS, START, steps=6, **options).q.mean, m)


class Corners(NamedTuple):
    """No Gaussian: each coordinate lies 1 to either side of its mean."""

    mean: np.ndarray

    def sample(self, n, rng):
        return self.mean + rng.choice([-1.0, 1.0], (n, self.mean.size))


class OnCorners(blr.Optimiser):
    def init(self, mean, precision):
        return SimpleNamespace(q=Corners(mean))

    def update(self, state, data, prior, rho):
        state.q = Corners(state.q.mean - rho * data.gradient)
        return state


def test_a_state_draws_from_its_own_q_and_resumes():
    seen = []
    loss = blr.Loss(lambda t: t @ t / 2, lambda t: seen.append(t) or t)
    options = dict(rho=0.1, n_samples=1, rng=0)
    whole = run(OnCorners(), loss, START, steps=20, **options)
    offsets = seen - whole.history.means[:-1]
    np.testing.assert_allclose(abs(offsets), 1)
    assert len(np.unique(offsets.round(), axis=0)) > 1 and whole.history.precisions is None
    first = run(OnCorners(), loss, START, steps=7, **options)
    assert (run(OnCorners(), loss, first, steps=13).q.mean == whole.q.mean).all()


def test_an_own_q_is_checked_and_the_last_good_one_kept():
    with pytest.raises(blr.DomainError, match="at step 1, the update overflowed") as caught:
        run(OnCorners(), blr.Loss(np.sum, lambda t: 1e9 + 0 * t), START, steps=2, rho=1e308)
    assert (caught.value.last.mean == START).all()
    with pytest.raises(TypeError, match="needs q.precision.*per_sample"):
        run(OnCorners(), LOSS, START, steps=1, rho=0.1, n_samples=2)
