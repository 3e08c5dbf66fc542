"""EM, VMP and SVI, against scikit-learn's two mixtures from the same start."""

import warnings

import numpy as np

import blr_ref as blr
from tests.table.row import Row


def problem(seed=0, d=2, K=3, n=150):
    """Overlapping clusters, soft first responsibilities, and a prior with nothing special."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % K
    X = 2 * rng.normal(size=(K, d))[labels] + rng.normal(size=(n, d))
    r = (np.eye(K)[labels] + rng.dirichlet(np.ones(K), n)) / 2
    scale = np.eye(d) + 0.3
    return X, r, blr.NormalWishart(rng.normal(size=d), kappa=0.7, scale=scale, dof=d + 1.5)


def peer(X, r, steps, prior=None, concentration=1.0):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

    class Peer(GaussianMixture if prior is None else BayesianGaussianMixture):
        def _initialize_parameters(self, X, *args, **kwargs):
            self._initialize(X, r)

    settings = {"n_components": r.shape[1], "reg_covar": 0, "tol": 0, "max_iter": steps}
    if prior is not None:
        settings |= {
            "weight_concentration_prior_type": "dirichlet_distribution",
            "weight_concentration_prior": concentration,
            "mean_prior": prior.location,
            "mean_precision_prior": prior.kappa,
            "degrees_of_freedom_prior": prior.dof,
            "covariance_prior": np.linalg.inv(prior.scale),
        }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return Peer(**settings).fit(X)


def gap(fit, other, X):
    pairs = [
        (fit.weights, other.weights_),
        (fit.means, other.means_),
        (fit.covariances, other.covariances_),
        (fit.responsibilities(X), other.predict_proba(X)),
    ]
    return float(np.max([np.abs(a - b).max() for a, b in pairs]))


def em_gap(**shape):
    X, r, _ = problem(**shape)
    return gap(blr.algorithms.em(X, r, steps=10), peer(X, r, 10), X)


def vmp_gap(**shape):
    X, r, prior = problem(**shape)
    fit = blr.algorithms.vmp(X, r, steps=10, prior=prior, concentration=0.4)
    return gap(fit, peer(X, r, 10, prior, 0.4), X)


def svi_gap():
    X, r, prior = problem()
    fit = blr.algorithms.svi(X, r, batch_size=len(X), rho=1.0, steps=10, prior=prior)
    return gap(fit, peer(X, r, 10, prior), X)


FAMILY = "Categorical, Dirichlet and Normal-Wishart"
ROWS = [
    Row(
        "EM",
        FAMILY,
        "ρ = 1, parameters at their mode",
        "approximation",
        "algorithms.em",
        "26-em.md",
        "scikit-learn's GaussianMixture",
        em_gap,
    ),
    Row(
        "Variational message passing",
        FAMILY,
        "mean field, ρ = 1",
        "exact",
        "algorithms.vmp",
        "27-vmp.md",
        "scikit-learn's BayesianGaussianMixture",
        vmp_gap,
    ),
    Row(
        "Stochastic variational inference",
        FAMILY,
        "mean field, minibatches",
        "exact",
        "algorithms.svi",
        "28-svi.md",
        "scikit-learn's coordinate ascent, at the full batch and ρ = 1",
        svi_gap,
    ),
]
