"""Check your work on problem set 5: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm

Z, W = np.polynomial.hermite_e.hermegauss(40)
W = W / W.sum()


def loss(x, y):
    return -norm.logpdf(y, scale=np.exp(x / 2))


def best(m0, s0, y):
    """The Gaussian of least objective, by quadrature and a general-purpose search."""

    def objective(p):
        x = p[0] + Z * np.exp(-p[1] / 2)
        return W @ (loss(x, y) + s0 * (x - m0) ** 2 / 2) + p[1] / 2

    m, log_s = minimize(objective, [m0, np.log(s0)]).x
    return m, np.exp(log_s)


def prediction(work):
    slips = [
        ([1.6, 1 / 0.7], "A variance does not scale as a mean does."),
        ([1.6, 0.66], "Return a precision, not a variance."),
        ([1.6, 8.25], "Variances add; precisions do not."),
        ([1.6, 1 / 0.41], "noise is a variance already."),
    ]
    hint = "Find the mean and variance of a sum of independent terms."
    compare("predict", work.predict(2.0, 4.0, 0.8, 0.5), [1.6, 1 / 0.66], hint, slips)


def expected_derivatives(work):
    def average(variance):
        left, mid, right = (W @ loss(0.4 + e + Z * variance**0.5, 1.5) for e in (-1e-3, 0, 1e-3))
        return (right - left) / 2e-3, (left - 2 * mid + right) / 1e-6

    slips = [
        (average(0), "That is the delta method: average over x."),
        (average(2.5), "s is a precision, not a variance."),
        (average(0.8), "The variance counts twice as much as it should."),
    ]
    got, hint = work.expected_derivatives(0.4, 2.5, 1.5), "exp(x) is the variance of y."
    compare("expected_derivatives", got, average(0.4), hint, slips)


def update(work):
    for y in (1.5, 0.0, 12.0):
        slips = [(best(0.0, 2.5, y), "The prior's mean is not zero.")]
        hint = (
            f"With y = {y}: the prior is part of the loss, and stays fixed. Iterate until settled."
        )
        compare("update", work.update(0.4, 2.5, y), best(0.4, 2.5, y), hint, slips, 1e-3)


def whole_filter(work):
    got = work.track(np.array([1.5]), 2.0, 4.0, 0.8, 0.5)
    first, hint = best(1.6, 1 / 0.66, 1.5), "Get C1 and C3 right, and record after the update."
    slips = [([best(2.0, 4.0, 1.5)], "The given belief is of the day before the first.")]
    compare("the first day", got, [first], hint, slips, 1e-3)
    gap = work.predict(*first, 0.8, 0.5)
    want = [first, gap, best(*work.predict(*gap, 0.8, 0.5), -0.3)]
    got = work.track(np.array([1.5, np.nan, -0.3]), 2.0, 4.0, 0.8, 0.5)
    compare("track", got, want, "On a missing day time passes, but nothing is seen.", (), 1e-3)


PARTS = [prediction, expected_derivatives, update, whole_filter]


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
    for value, advice in [(want, None), *slips, flipped, (got, hint)]:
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
