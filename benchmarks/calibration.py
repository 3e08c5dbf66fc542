"""How often 90% intervals hold the truth: OMP_NUM_THREADS=1 python benchmarks/calibration.py

docs/accuracy.md has the method and the table that this prints.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

import blr_ref as blr

LEVEL, NEW_ROWS, CLASSES, TRIALS, SIZE, DOF = 0.9, 10, 3, 10, 3, 4

Array = np.ndarray
DRAW: dict[str, Callable[[np.random.Generator, Array], Array]] = {
    "squared": lambda r, f: r.normal(f),
    "student_t": lambda r, f: f + r.standard_t(DOF, f.shape),
    "logistic": lambda r, f: r.binomial(1, expit(f)),
    "probit": lambda r, f: r.binomial(1, ndtr(f)),
    "binomial": lambda r, f: np.column_stack([k := r.binomial(TRIALS, expit(f)), TRIALS - k]),
    "poisson": lambda r, f: r.poisson(np.exp(f)),
    "negative_binomial": lambda r, f: r.poisson(np.exp(f) * r.gamma(SIZE, 1 / SIZE, f.shape)),
    "softmax": lambda r, f: (f + r.gumbel(size=f.shape)).argmax(axis=1),
}
OBSERVED = ("squared", "student_t", "poisson", "negative_binomial")  # predict a new observation
LABELS = {"logistic": 2, "probit": 2, "softmax": CLASSES}
SLOW = ("student_t", "negative_binomial", "softmax")  # These get half as many fits.
# The intercepts that give about 8 events in 1,000 rows.
RARE = dict(logistic=-5.3, probit=-3.4, binomial=-7.6, poisson=-5.3, negative_binomial=-5.3)


class Design(NamedTuple):
    rows: int
    columns: int
    is_rare: bool = False
    wide_intercept: bool = False
    prior_precision: float | str = 1.0


DESIGNS = {
    "ordinary": Design(200, 5),
    "few rows": Design(15, 3),
    "many columns": Design(100, 25),
    "many, firm": Design(100, 25, wide_intercept=True, prior_precision=6.2),
    "many, auto": Design(100, 25, prior_precision="auto"),
    "rare": Design(1000, 2, is_rare=True),
    "rare, wide": Design(1000, 2, is_rare=True, wide_intercept=True),
}


def true_parameters(likelihood: str, design: Design, drawn: bool, r: np.random.Generator) -> Array:
    """From the prior; or slopes of alternating sign and length 1, and an intercept of ½."""
    theta = np.append((-1.0) ** np.arange(design.columns) / np.sqrt(design.columns), 0.5)
    if likelihood == "softmax":
        theta = np.outer(theta, np.linspace(-1, 1, CLASSES))
    if drawn:
        theta = r.normal(size=theta.shape)
        if design.prior_precision != "auto":
            theta[:-1] /= np.sqrt(design.prior_precision)
    if design.is_rare:
        theta[-1] = RARE[likelihood]
    return theta


def trial(likelihood: str, design: Design, drawn: bool, r: np.random.Generator) -> Array:
    """Whether one fit was loud, and the shares of its coefficients and new rows that it covered."""
    theta, n = true_parameters(likelihood, design, drawn, r), design.rows
    X = r.normal(size=(n + NEW_ROWS, design.columns))
    X = (X - X[:n].mean(axis=0)) / X[:n].std(axis=0)  # so that the prior is on θ itself
    y = DRAW[likelihood](r, X @ theta[:-1] + theta[-1])
    if len(np.unique(y[:n])) < LABELS.get(likelihood, 0):
        return trial(likelihood, design, drawn, r)  # A class that never occurs cannot be fitted.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = blr.fit(
            X[:n],
            y[:n],
            likelihood=likelihood,
            wide_intercept=design.wide_intercept,
            prior_precision=design.prior_precision,
        )
    if caught:
        return np.array([1, np.nan, np.nan])
    if likelihood == "softmax":  # Only differences between classes have a meaning.
        contrast = np.kron(np.eye(len(theta)), np.diff(np.eye(CLASSES), axis=0))
        std = np.sqrt(np.diag(contrast @ fit.coefficient_covariance @ contrast.T))
        held = abs(contrast @ (fit.coefficients - theta).ravel()) < ndtri((1 + LEVEL) / 2) * std
    else:
        low, high = fit.intervals(LEVEL)
        held = (low <= theta) & (theta <= high)
    if likelihood not in OBSERVED:
        return np.array([0, held.mean(), np.nan])
    _, low, high = fit.predict(X[n:], interval=LEVEL)
    return np.array([0, held.mean(), np.mean((low <= y[n:]) & (y[n:] <= high))])


def percent(shares: Array) -> str:
    """A mean and its standard error, over fits, as those of one fit are not independent."""
    shares = 100 * shares[~np.isnan(shares)]
    if len(shares) < 10:
        return "–"
    return f"{shares.mean():.1f} ± {shares.std(ddof=1) / np.sqrt(len(shares)):.1f}"


def measure(likelihood: str, name: str, fits: int) -> str:
    cells = [likelihood, name, str(fits)]
    for drawn in (True, False):
        r = np.random.default_rng(0)
        loud, *held = np.array([trial(likelihood, DESIGNS[name], drawn, r) for _ in range(fits)]).T
        cells += [f"{100 * loud.mean():.1f}", *map(percent, held)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=40, help="for each cell of the table")
    parser.add_argument("--likelihoods", nargs="+", choices=DRAW, default=DRAW)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    arguments = parser.parse_args()
    measures = "warned | Coefficients | New y"
    print(f"| Likelihood | Design | Fits | Drawn: {measures} | Fixed: {measures} |")
    print("| --- " * 9 + "|")
    for likelihood in arguments.likelihoods:
        for name in arguments.designs:
            design = DESIGNS[name]
            if design.prior_precision == "auto" and likelihood != "logistic":
                continue  # The search is slow.
            if name == "many, firm" and likelihood not in LABELS:
                continue  # It is the remedy of a warning that only labels get.
            if likelihood in RARE or not design.is_rare:
                is_slow = likelihood in SLOW or design.prior_precision == "auto"
                print(measure(likelihood, name, arguments.fits // (1 + is_slow)), flush=True)


if __name__ == "__main__":
    main()
