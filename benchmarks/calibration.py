"""How often 90% intervals hold a fixed truth: OMP_NUM_THREADS=1 python benchmarks/calibration.py

Every fit has default settings, and counts whether or not it warns. docs/accuracy.md has the table
that this prints.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit, ndtr

import blr_ref as blr

LEVEL, CLASSES, TRIALS, SIZE, DOF = 0.9, 3, 10, 3, 4

Array, Generator = np.ndarray, np.random.Generator
DRAW: dict[str, Callable[[Generator, Array], Array]] = {
    "squared": lambda r, f: r.normal(f),
    "student_t": lambda r, f: f + r.standard_t(DOF, f.shape),
    "logistic": lambda r, f: r.binomial(1, expit(f)),
    "probit": lambda r, f: r.binomial(1, ndtr(f)),
    "binomial": lambda r, f: np.column_stack([k := r.binomial(TRIALS, expit(f)), TRIALS - k]),
    "poisson": lambda r, f: r.poisson(np.exp(f)),
    "negative_binomial": lambda r, f: r.poisson(np.exp(f) * r.gamma(SIZE, 1 / SIZE, f.shape)),
    "softmax": lambda r, f: (f + r.gumbel(size=f.shape)).argmax(axis=1),
}
LABELS = {"logistic": 2, "probit": 2, "softmax": CLASSES}
# A design's slopes are in logits. These factors give about as much signal under the other links.
SCALE = dict(probit=0.6, poisson=0.5, negative_binomial=0.5)
# The intercepts that give about 8 events in 1,000 rows.
RARE = dict(logistic=-5.0, probit=-2.5, binomial=-7.3, poisson=-5.0, negative_binomial=-5.0)


class Design(NamedTuple):
    columns: Callable[[Generator], Array]
    slopes: Array
    scored: slice = slice(None)  # the coefficients that count, the intercept last
    centre: float | Array = 0.0  # the row at which the output is the intercept below
    intercept: float = 0.5


def normal(rows: int, columns: int, correlation: float = 0.0) -> Callable[[Generator], Array]:
    shared, own = np.sqrt([correlation, 1 - correlation])
    return lambda r: shared * r.normal(size=(rows, 1)) + own * r.normal(size=(rows, columns))


def years(r: Generator) -> Array:
    return r.uniform(2000, 2020, (200, 1)) ** [1, 2]


def group_by_year(r: Generator) -> Array:
    group, t = r.integers(0, 2, 200), r.uniform(2000, 2020, 200)
    return np.column_stack([group, t, group * t])


def rare_level(r: Generator) -> Array:
    return np.column_stack([np.arange(500) < 4, r.normal(size=500)])


def skewed(r: Generator) -> Array:
    return np.exp(0.7 * r.normal(size=(200, 3)))


def many_levels(r: Generator) -> Array:
    return np.eye(20)[r.permutation(300) % 20, 1:]


def alternating(size: int) -> Array:
    return (-1.0) ** np.arange(size)


def bell(size: int) -> Array:
    """Fixed values, spread as a standard normal's are."""
    return np.random.default_rng(0).normal(size=size)


FIRST, YEAR = slice(1), np.array([2010.0, 2010**2])
DESIGNS = {
    "200 × 5": Design(normal(200, 5), alternating(5) / 5**0.5),
    "30 × 3": Design(normal(30, 3), alternating(3) / 3**0.5),
    "Rare events": Design(normal(1000, 2), alternating(2) / 2),
    "A slope of 4": Design(normal(100, 1), np.array([4.0]), FIRST),
    "One weak slope": Design(normal(100, 1), np.array([0.2]), FIRST),
    "One strong slope in 20": Design(normal(200, 20), 1.5 * np.eye(20)[0], FIRST),
    "100 × 25, small slopes": Design(normal(100, 25), alternating(25) / 5),
    "100 × 25, large slopes": Design(normal(100, 25), alternating(25) * 0.6),
    "Two close columns": Design(normal(200, 2, 0.995), 10 * alternating(2), slice(2)),
    "Year², strong": Design(years, 0.03 * np.array([-4020, 1]), slice(2), YEAR, -0.5),
    "Year², weak": Design(years, 0.01 * np.array([-4020, 1]), slice(2), YEAR),
    "Group × year": Design(group_by_year, np.array([-301, 0.05, 0.15]), slice(3), [0, 2010, 0]),
    "A level with four rows": Design(rare_level, np.array([-1.5, 0.5]), FIRST),
    "20 levels": Design(many_levels, bell(19)),
    "Skewed columns": Design(skewed, np.array([0.5, -0.5, 0.2])),
    "200 × 10, correlated": Design(normal(200, 10, 0.8), bell(10) / 2),
    "60 × 40": Design(normal(60, 40), bell(40) / 4),
    "50 × 100": Design(normal(50, 100), bell(100) / 5),
}


def trial(likelihood: str, name: str, r: Generator) -> tuple[float, bool]:
    """The share of its coefficients that one fit covered, and whether it warned."""
    design = DESIGNS[name]
    slopes = design.slopes * SCALE.get(likelihood, 1.0)
    level = RARE[likelihood] if name == "Rare events" else design.intercept
    truth = np.append(slopes, level - np.sum(design.centre * slopes))
    if likelihood == "softmax":
        truth = np.outer(truth, np.linspace(-1, 1, CLASSES) * 0.7)
    X = design.columns(r)
    y = DRAW[likelihood](r, X @ truth[:-1] + truth[-1])
    if len(np.unique(y)) < LABELS.get(likelihood, 0):
        return trial(likelihood, name, r)  # A class that never occurs cannot be fitted.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        low, high = blr.fit(X, y, likelihood=likelihood).intervals(LEVEL)
    return ((low <= truth) & (truth <= high))[design.scored].mean(), bool(caught)


def measure(likelihood: str, name: str, fits: int, seed: int) -> Array:
    if name == "Rare events" and likelihood not in RARE:
        return np.full(2, np.nan)
    r = np.random.default_rng(seed)
    return np.mean([trial(likelihood, name, r) for _ in range(fits)], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=200, help="for each cell of the table")
    parser.add_argument("--likelihoods", nargs="+", choices=DRAW, default=[*DRAW])
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    print(f"| Design | {' | '.join(options.likelihoods)} |")
    print("| --- " * (1 + len(options.likelihoods)) + "|")
    warned = []
    for name in options.designs:
        cells = Parallel(options.jobs)(
            delayed(measure)(likelihood, name, options.fits, options.seed)
            for likelihood in options.likelihoods
        )
        shares = ["" if np.isnan(held) else f"{100 * held:.0f}" for held, _ in cells]
        print(f"| {name} | {' | '.join(shares)} |", flush=True)
        warned += [loud for _, loud in cells]
    print(f"\n{np.nanmean(warned):.1%} of the fits warned.")


if __name__ == "__main__":
    main()
