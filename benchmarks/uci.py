"""The UCI regression results of Khan et al. 2018: python benchmarks/uci.py DATA_FOLDER

docs/uci.md has the protocol, the format of the data and the table that this prints.
"""

import argparse
import itertools
import math
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from scipy.special import logsumexp
from tqdm import tqdm

import blr_ref as blr
from blr_ref._base.twins import speed_up
from blr_ref.algorithms import ivon, vadam, vogn

# Vadam's test RMSE and its band, read from the paper's Figure 4.
PUBLISHED = {
    "yacht": (1.30, 0.09),
    "energy": (1.55, 0.08),
    "concrete": (6.83, 0.10),
    "wine": (0.658, 0.008),
}
# The empirical Fisher would count the noise precision as repeats of an example.
METHODS = {"Vadam": vadam, "VOGN": partial(vogn, curvature="gauss_newton"), "IVON": ivon}
EPOCHS, HIDDEN, PREDICTIVE_DRAWS, PARTS = 40, 50, 100, 5


class Choice(NamedTuple):
    """Natural logarithms of the prior precision, the noise precision and the rate."""

    prior: float
    noise: float
    rate: float


FIRST = Choice(0.0, 3.0, math.log(0.01))
GRID = list(itertools.product((-3.0, 0.0, 3.0), (1.0, 3.0, 5.0)))
LOWEST, HIGHEST = Choice(-4.0, 0.0, -7.0), Choice(4.0, 5.0, 0.0)


class Protocol(NamedTuple):
    method: str
    batch_size: int
    n_samples: int
    trials: int
    folds: int
    seed: int


class Score(NamedTuple):
    rmse: float
    log_likelihood: float


def fit_and_score(X, y, held_out, protocol: Protocol, choice: Choice) -> Score:
    """Train on all rows but `held_out`, and score on those, in the units of y."""
    rng, train = np.random.default_rng(protocol.seed), np.delete(np.arange(len(y)), held_out)
    spread = X[train].std(axis=0)
    X = (X - X[train].mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    centre, scale = y[train].mean(), y[train].std()
    prior, noise, rate = np.exp(choice)
    model = blr.MLP([X.shape[1], HIDDEN, 1], activation="relu")
    targets = (y[train] - centre) / scale
    risk = blr.Risk(
        model, X[train], targets, likelihood="squared", prior_precision=prior, weight=noise
    )
    steps = EPOCHS * math.ceil(len(train) / protocol.batch_size)
    q = METHODS[protocol.method](
        speed_up(risk, steps * protocol.trials * protocol.folds),  # No one run repays compiling.
        model.init(rng),
        steps=steps,
        rho=rate,
        batch_size=protocol.batch_size,
        precision=prior if protocol.method == "Vadam" else prior + noise * len(train),
        n_samples=protocol.n_samples,
        beta2=0.99,
        rng=rng,
        records=1,
    ).q
    predictions = centre + scale * model(q.sample(PREDICTIVE_DRAWS, rng), X[held_out])
    return score(predictions, y[held_out], scale**2 / noise)


def score(predictions, y, variance: float) -> Score:
    """Score the equal mixture of Gaussians that has one row of `predictions` for each draw."""
    log_densities = -0.5 * ((y - predictions) ** 2 / variance + np.log(2 * np.pi * variance))
    log_likelihood = np.mean(logsumexp(log_densities, axis=0)) - np.log(len(predictions))
    return Score(np.sqrt(np.mean((y - predictions.mean(axis=0)) ** 2)), log_likelihood)


def search(X, y, protocol: Protocol) -> list[Choice]:
    """Rank the choices tried by their held-out log-likelihood, best first."""
    order = np.random.default_rng(protocol.seed).permutation(len(y))
    folds = np.array_split(order, PARTS)[: protocol.folds]
    tried: dict[Choice, Score] = {}

    def ranked() -> list[Choice]:
        return sorted(tried, key=lambda choice: -tried[choice].log_likelihood)

    def improves(choice: Choice) -> bool:
        choice = Choice(*np.clip(choice, LOWEST, HIGHEST).round(9).tolist())
        if choice in tried or len(tried) == protocol.trials:
            return False
        tried[choice] = Score(np.inf, -np.inf)
        # A trial that diverges simply loses.
        with suppress(blr.DomainError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scores = [fit_and_score(X, y, fold, protocol, choice) for fold in folds]
            tried[choice] = Score(*np.mean(scores, axis=0))
        return ranked()[0] == choice

    def walk(name: str, size: float) -> None:
        """Step along one coordinate for as long as that helps: up or, failing that, down."""
        start = best = ranked()[0]
        for step in (size, -size):
            while improves(best._replace(**{name: getattr(best, name) + step})):
                best = ranked()[0]
            if best != start:
                return

    improves(FIRST)
    for size in 0.5 ** np.arange(protocol.trials):
        if protocol.method != "Vadam":  # Vadam keeps the paper's rate.
            walk("rate", size)
        if size == 1:  # A network that stays nearly linear is a local optimum: look around first.
            for prior, noise in GRID:
                improves(ranked()[0]._replace(prior=prior, noise=noise))
        best = ranked()[0]
        if np.isfinite(rmse := tried[best].rmse):
            improves(best._replace(noise=2 * np.log(y.std() / rmse)))
        walk("prior", 2 * size)
        walk("noise", 0.5 * size)
    return ranked()


def evaluate(X, y, test_rows, protocol: Protocol) -> tuple[Choice, Score]:
    """Tune on one split's training rows, refit on all of them, and score on its test rows."""
    for choice in search(np.delete(X, test_rows, axis=0), np.delete(y, test_rows), protocol):
        with suppress(blr.DomainError, UserWarning), warnings.catch_warnings():
            warnings.filterwarnings("error", "the loss at the mean rose")  # on the training rows
            return choice, fit_and_score(X, y, test_rows, protocol, choice)
    raise blr.DomainError(f"{protocol.method} diverged with every choice. Raise --trials.")


def verdict(rmse: float, published: float, error: float) -> str:
    """Compare by the published standard error alone, which is stricter than adding our own."""
    if abs(rmse - published) <= 2 * error:
        return "within"
    return "better" if rmse < published else "worse"


def load(path: Path):
    """Return X, y and each split's test rows. Any fault of the file raises ValueError."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as data:
            X, y, splits = data["X"].astype(float), data["y"].astype(float), data["test_rows"]
    except (OSError, EOFError, KeyError, BadZipFile, zlib.error) as error:
        raise ValueError(error) from None
    if X.ndim != 2 or y.shape != (len(X),) or not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise ValueError("X must be a finite matrix, with one finite y for each row")
    if splits.ndim != 2 or len(splits) < 2 or splits.dtype.kind not in "iu":
        raise ValueError("test_rows must hold integers, with a row for each of 2 or more splits")
    if not 0 < splits.shape[1] < len(y):
        raise ValueError("each split must have rows to test on, and rows left to train on")
    if splits.min() < 0 or splits.max() >= len(y):
        raise ValueError(f"test_rows must lie between 0 and {len(y) - 1}")
    return X, y, splits


def table(data: dict, methods: list[str], trials: int, folds: int) -> Iterator[str]:
    yield "| Data | Method | Test RMSE | Published Vadam | Verdict | Test log-likelihood |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for name, method in itertools.product(data, methods):
        X, y, splits = data[name]
        batch = (128, 5) if name == "wine" else (32, 10)
        scores = [
            evaluate(X, y, rows, Protocol(method, *batch, trials, folds, seed))[1]
            for seed, rows in enumerate(tqdm(splits, unit="split", leave=False, disable=None))
        ]
        mean, error = np.mean(scores, axis=0), np.std(scores, axis=0, ddof=1) / len(scores) ** 0.5
        digits = 3 if name == "wine" else 2
        rmse, published, log_likelihood = (
            f"{value:.{digits}f} ± {band:.{digits}f}".replace("-", "−")
            for value, band in ((mean[0], error[0]), PUBLISHED[name], (mean[1], error[1]))
        )
        outcome = verdict(mean[0], *PUBLISHED[name])
        yield f"| {name} | {method} | {rmse} | {published} | {outcome} | {log_likelihood} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="DATA_FOLDER", help="holds yacht.npz and the others")
    add("--data", nargs="+", choices=PUBLISHED, default=list(PUBLISHED), help="default: all")
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS), help="default: all")
    add("--trials", type=int, default=16, help="choices tried for each split (16; the paper: 30)")
    add("--folds", type=int, choices=range(1, PARTS + 1), default=1, help="fifths held out (1)")
    options, data = parser.parse_args(arguments), {}
    if options.trials < 1:
        parser.error("--trials must be at least 1.")
    for name in options.data:
        path = options.folder / f"{name}.npz"
        try:
            data[name] = load(path)
        except ValueError as error:
            parser.error(f"cannot read {path}: {error}. See docs/uci.md for the format.")
    for line in table(data, options.methods, options.trials, options.folds):
        print(line, flush=True)


if __name__ == "__main__":
    main()
