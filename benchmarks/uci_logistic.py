"""The logistic-regression losses of Mishkin et al. 2018: python benchmarks/uci_logistic.py FOLDER

docs/accuracy.md has the protocol, the data's credit and format, and the table that this prints.
"""

import argparse
from pathlib import Path

import numpy as np
from uci import load

import blr_ref as blr

PUBLISHED = {"full": 0.09124, "diagonal": 0.09367}  # mean test log loss, in nats
INTERCEPT_PRECISION = 1e-5


def evaluate(X, y, test_rows, family: str) -> tuple[float, int, bool]:
    """Fit on the other rows, and return the test log loss, the steps and whether it converged."""
    posterior = blr.fit(
        np.delete(X, test_rows, axis=0),
        np.delete(y, test_rows),
        likelihood="logistic",
        family=family,
        prior_precision=np.append(np.ones(X.shape[1]), INTERCEPT_PRECISION),
        standardize=False,  # The paper's prior is on the columns as they are.
    )
    probability = posterior.predict(X[test_rows])
    loss = -np.mean(np.log(np.where(y[test_rows] == 1, probability, 1 - probability)))
    return loss, len(posterior.history), posterior.converged


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds breast_cancer_683.npz")
    path = parser.parse_args(arguments).folder / "breast_cancer_683.npz"
    try:
        X, y, splits = load(path)
        if set(y) != {0, 1}:
            raise ValueError("y must hold the labels 0 and 1")
    except ValueError as error:
        parser.error(f"cannot read {path}: {error}. See docs/accuracy.md for the format.")
    print("| Family | Test log loss | Published | Difference | Steps | Converged |")
    print("| --- " * 6 + "|")
    for family, published in PUBLISHED.items():
        losses, steps, converged = np.transpose([evaluate(X, y, rows, family) for rows in splits])
        difference = losses.mean() - published
        row = (
            f"| {family} | {losses.mean():.5f} | {published:.5f} | {difference:+.5f} "
            f"| {steps.min():.0f}–{steps.max():.0f} | {converged.sum():.0f} of {len(splits)} |"
        )
        print(row.replace("| -", "| −"))


if __name__ == "__main__":
    main()
