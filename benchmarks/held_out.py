"""Held-out log loss of the default prior and of prior_precision=1: python benchmarks/held_out.py

Both see the same folds. A row's loss is averaged over the repeats, and the standard error is that
of the paired differences over the rows. docs/accuracy.md has the table that this prints.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
from scipy import stats
from scipy.special import logsumexp, xlogy
from sklearn import datasets
from sklearn.model_selection import RepeatedKFold
from statsmodels import datasets as published

import blr_ref as blr

Array = np.ndarray


def cases() -> Iterator[tuple[str, str, Array, Array]]:
    yield "breast cancer", "logistic", *blr.datasets.breast_cancer()
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits, 3 or 8", "logistic", X[rows := np.isin(y, [3, 8])], y[rows] == 8
    yield "iris", "softmax", *datasets.load_iris(return_X_y=True)
    yield "wine", "softmax", *datasets.load_wine(return_X_y=True)
    yield "diabetes", "squared", *datasets.load_diabetes(return_X_y=True)
    likelihoods = dict.fromkeys(["longley", "copper", "stackloss", "scotland"], "squared")
    likelihoods |= dict(spector="logistic", star98="binomial", cpunish="poisson")
    for name, likelihood in likelihoods.items():
        table = getattr(published, name).load_pandas()
        yield name, likelihood, table.exog.to_numpy(), table.endog.to_numpy()


def log_loss(posterior: blr.Posterior, X: Array, y: Array) -> Array:
    """Of each row; for a binomial, of one of its trials."""
    if posterior.likelihood == "squared":
        mean, _, high = posterior.predict(X, interval=0.9)
        dof = posterior.fitted.facts.dof
        return -stats.t.logpdf(y, dof, mean, (high - mean) / stats.t.ppf(0.95, dof))
    if posterior.likelihood == "poisson":
        draws = posterior.sample(4000, rng=0)
        rates = np.exp(draws[:, :-1] @ X.T + draws[:, -1:])
        return -logsumexp(stats.poisson.logpmf(y, rates), axis=0, b=1 / len(draws))
    p = posterior.predict(X)
    if posterior.likelihood == "softmax":
        return -np.log(p[np.arange(len(y)), y])
    share = y[:, 0] / y.sum(axis=1) if y.ndim == 2 else y
    return -xlogy(share, p) - xlogy(1 - share, 1 - p)


def held_out(likelihood: str, X: Array, y: Array, prior: float | None, repeats: int) -> Array:
    losses = np.zeros(len(y))
    for train, test in RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(X):
        with warnings.catch_warnings(action="ignore"):  # Every fit counts.
            posterior = blr.fit(X[train], y[train], likelihood=likelihood, prior_precision=prior)
        losses[test] += log_loss(posterior, X[test], y[test]) / repeats
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of five folds")
    repeats = parser.parse_args().repeats
    print("| Data | Rows | Default | `prior_precision=1.0` | Difference |")
    print("| --- " * 5 + "|")
    for name, likelihood, X, y in cases():
        default, fixed = (held_out(likelihood, X, y, prior, repeats) for prior in (None, 1.0))
        gap = f"{np.mean(default - fixed):+.3f} ± {stats.sem(default - fixed):.3f}"
        cells = name, str(len(y)), f"{default.mean():.3f}"
        print(f"| {' | '.join(cells)} | {fixed.mean():.3f} | {gap.replace('-', '−')} |", flush=True)


if __name__ == "__main__":
    main()
