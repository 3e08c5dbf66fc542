"""Check your work on problem set 1: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import blr_ref as blr

ANGLES = np.linspace(-np.pi, np.pi, 2000, endpoint=False)
T = np.array([np.cos(ANGLES), np.sin(ANGLES)])


def weights(direction, kappa):
    """The density on a grid. Every reference value below is a sum over it."""
    p = np.exp(kappa * (np.cos(ANGLES - direction) - 1))
    return p / p.sum()


def natural_parameters(work):
    for direction in (0.6, 2.5):
        q = work.VonMises(direction, 3.0)
        lam = np.linalg.lstsq(T.T, np.log(weights(direction, 3.0)), rcond=None)[0]
        slips = [(lam[::-1], "Keep the order of T.")]
        compare("natural_params", q.natural_params, lam, "Expand the cosine.", slips)
        back = q.with_natural_params(lam)
        compare("kappa", back.kappa, 3.0, "with_natural_params must undo natural_params.")
        got, want = (np.array([np.cos(a), np.sin(a)]) for a in (back.direction, direction))
        slips = [
            (-want, "It points backwards: arctan loses the quadrant."),
            (want[::-1], "arctan2 takes the sine first."),
        ]
        compare("the direction", got, want, "Draw lambda.", slips)


def log_partition(work):
    for kappa in (3.0, 900.0):
        A = np.log(2 * np.pi * np.exp(kappa * (T[0] - 1)).mean()) + kappa
        slips = [
            (A - np.log(2 * np.pi), "A constant is missing. How long is the circle?"),
            (A - kappa, "i0e is a scaled Bessel function: undo the scaling."),
        ]
        hint = f"The density must integrate to 1, here with kappa = {kappa:g}."
        compare("log_partition", work.VonMises(0.6, kappa).log_partition(), A, hint, slips)


def expectation_parameters(work):
    for kappa in (3.0, 900.0):
        mu, q = T @ weights(2.5, kappa), work.VonMises(2.5, kappa)
        slips = [(mu / np.hypot(*mu), "That is T at the mode. An average lies inside the circle.")]
        hint = f"Differentiate A in lambda, through kappa, which is {kappa:g} here."
        compare("expectation_params", q.expectation_params, mu, hint, slips)


def fisher_matrix(work):
    q, p = work.VonMises(2.5, 3.0), weights(2.5, 3.0)
    F = np.cov(T, aweights=p, bias=True)
    slips = [
        (p * T @ T.T, "That is a second moment, and F is a covariance."),
        (np.diag(np.linalg.eigvalsh(F)), "That holds for direction 0 only. Rotate it."),
    ]
    compare("fisher", q.fisher(), F, "Treat moves along lambda and across it separately.", slips)
    blr.check_family(q)


def compass(work):
    readings = np.array([3.0, -2.9, 2.6])
    g = np.linalg.lstsq(T.T, -2.0 * np.cos(readings[:, None] - ANGLES).sum(axis=0), rcond=None)[0]
    slips = [(g / 3, "The loss is a sum, not a mean."), (g / 2, "Where is kappa?")]
    hint = "Write the loss as a linear function of T. Do not average the angles."
    compare("compass_gradient", work.compass_gradient(readings, 2.0), g, hint, slips)


PARTS = [natural_parameters, log_partition, expectation_parameters, fisher_matrix, compass]


# ---- The runner. Every set carries a copy, so that its folder works alone. ----


class Hint(Exception):
    """What to tell the student."""


def compare(name, got, want, hint, slips=(), tolerance=1e-5):
    """Pass if got is near want. Otherwise give the hint of the slip that it matches, if any."""
    if got is None:
        raise Hint(f"{name} is None. Is a return missing?")
    got = np.asarray(got, dtype=float)
    if got.shape != np.shape(want):
        raise Hint(f"{name} has shape {got.shape}, and should have shape {np.shape(want)}.")
    if not np.isfinite(got).all():
        raise Hint(f"{name} is not finite. Look for an overflow, a NaN or the log of 0. {hint}")
    flipped = -np.asarray(want), "Its sign is reversed."
    unknown = got, f"It matches no common slip, so here is general advice. {hint}"
    for value, advice in [(want, None), *slips, flipped, unknown]:
        if np.allclose(got, value, rtol=tolerance, atol=tolerance):
            if advice:
                raise Hint(f"{name} is wrong. {advice}")
            return


def explain(error, path):
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    where = f" at line {frames[-1].lineno} of your file" if frames else ""
    return f"{type(error).__name__}{where}: {error}"


def main(path):
    """Print a verdict on each part. Return 0 if all pass, and otherwise 1."""
    try:
        work = SimpleNamespace(**runpy.run_path(str(path)))
    except Exception as error:
        print(f"Could not run {path}. {explain(error, path)}")
        return 1
    passed = 0
    for number, part in enumerate(PARTS, start=1):
        try:
            with np.errstate(all="ignore"):
                part(work)
            verdict, passed = "passed", passed + 1
        except NotImplementedError as error:
            verdict = f"not yet attempted (it needs {str(error) or 'more code'})"
        except Hint as hint:
            verdict = f"FAILED\n    {hint}"
            if passed < number - 1:
                verdict += "\n    If this part uses an earlier one, the cause may lie there."
        except Exception as error:
            verdict = f"FAILED\n    {explain(error, path)}"
        print(f"C{number} {part.__name__.replace('_', ' ')}: {verdict}")
    print(f"{passed} of {len(PARTS)} parts pass.")
    return int(passed < len(PARTS))


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default=Path(__file__).with_name("starter.py"))
    sys.exit(main(parser.parse_args().file))
