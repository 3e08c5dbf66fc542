"""Symbols of lesson 45: the library's natural gradients, and its second step of SVRG."""

from importlib import import_module
from itertools import combinations
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import blr_ref as blr
from blr_ref._base.noise import Batches
from blr_ref.equations import Derived, law

svrg = import_module("blr_ref.algorithms.optimisers.svrg")


def one(rng):
    return dict(m=0.7, m_0=1.9, ell=lambda t: ((t - 1) ** 2 + (t + 1) ** 2) / 2)


def _risk(X, y, delta=1.6):
    return blr.Risk(blr.Linear(1), X, y, likelihood="logistic", prior_precision=delta)


def estimate(rng):
    X, y = rng.normal(size=5), np.arange(5) % 2
    q, old = (blr.DiagonalGaussian(rng.normal(size=2), precision=s) for s in (1.7, 2.9))
    risk, prior = (
        _risk(X, y),
        blr.Loss(lambda t: 0.8 * t @ t, lambda t: 1.6 * t, lambda t: 1.6 * np.eye(2)),
    )

    def of(loss):
        return lambda lam: blr.natural_gradient(q.with_natural_params(lam), loss)

    def on(B):
        return of(risk.on_rows(np.array(B) - 1))

    def corrected(B):
        """What the library's SVRG hands to the rule at q, after a snapshot at `old`."""
        optimiser = svrg.SVRG(blr.DiagonalGaussian, blr.delta, "hessian", every=2)
        data = SimpleNamespace(loss=risk, batch=risk.minibatch(np.array(B) - 1))
        with patch.object(svrg, "positive_step", return_value=q) as rule:
            state = optimiser.update(optimiser.init(old.mean, old.precision), data, None, 0.3)
            optimiser.update(state, data, None, 0.3)
        return rule.call_args.args[1]

    lam, lam_0 = q.natural_params, old.natural_params
    return dict(
        N=5, M=2, B=[2, 5], lam=lam, lam_0=lam_0, n=of(risk), r=of(prior),
        n_=lambda i: on(i) if np.ndim(i) else of(_risk(X[[i - 1]], y[[i - 1]], 0)),
        n_hat=Derived(corrected), range_i=5,
        law_B=law("B", list(combinations(range(1, 6), 2))),
    )  # fmt: skip


def textbook(rng):
    risk, m_0, s = _risk(rng.normal(size=5), np.arange(5) % 2), rng.normal(size=2), [1.7, 2.9]
    run = blr.algorithms.svrg(risk, m_0, steps=2, rho=0.3, batch_size=2, precision=s, rng=0)
    batches = iter(Batches(np.random.default_rng(0), 5, 2))
    _, rows = next(batches), next(batches)
    return dict(
        m_0=m_0, m=run.history.means[1], rho=0.3, S=np.diag(s), ell=risk.value,
        g_B=risk.on_rows(rows).gradient, after=dict(m=run.q.mean),
    )  # fmt: skip
