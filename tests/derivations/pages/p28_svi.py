"""Symbols of the lesson on SVI, from quadrature and one step of the library's `svi`."""

import itertools

import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from blr_ref.equations import law
from tests.derivations.pages.p27_vmp import DATA, PRIOR, first_step, nodes, t


def one_mean(rng):
    q, batch = blr.Gaussian([0.7], precision=5.0), DATA[[1, 3]]
    target = blr.Gaussian([batch.mean()], precision=5.0)
    return dict(
        x=DATA, N=5, M=2, B=[2, 4], law_B=law("B", list(itertools.combinations(range(1, 6), 2))),
        m=0.7, rho=0.3, after=dict(m=blr.step(q, -target.natural_params, 0.3).mean[0]),
    )  # fmt: skip


def gradient(rng):
    x, r, fit = first_step(rng)
    q = fit.q.factors[2]

    def vary(mu_k):
        m, Lambda, weights = nodes(q.with_expectation_params(mu_k))
        losses = -r[:, 1] @ stats.norm.logpdf(x, m, Lambda**-0.5) - PRIOR.log_pdf(np.c_[m, Lambda])
        return dict(law_q=law("ell", losses, weights))

    return dict(
        x=x, r=r, t=t, k=2, N=len(x), lam_0=PRIOR.natural_params,
        mu_k=q.expectation_params, vary_mu_k=vary, step=2e-4,
    )  # fmt: skip


def update(rng):
    x, _, old = first_step(rng)
    options = dict(batch_size=3, steps=1, rho=0.3, prior=PRIOR, concentration=1.6)
    with pytest.warns(UserWarning, match="not converged"):
        new = blr.algorithms.svi(x, old.q, **options)
    r = old.responsibilities(x)
    # The Dirichlet's step shows which batch was drawn.
    counts = (new.q.factors[0].concentration - 0.7 * old.q.factors[0].concentration) / 0.3 - 1.6
    batches = map(np.array, itertools.combinations(range(8), 3))
    (batch,) = (B for B in batches if np.allclose(8 * r[B].mean(axis=0), counts))
    return dict(
        x=x, r=r, t=t, k=2, N=8, M=3, B=batch + 1, rho=0.3, lam_0=PRIOR.natural_params,
        lam_k=old.q.factors[2].natural_params, after=dict(lam_k=new.q.factors[2].natural_params),
    )  # fmt: skip
