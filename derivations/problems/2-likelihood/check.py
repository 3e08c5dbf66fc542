"""Check your work on problem set 2: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.stats import weibull_min

K, F = 1.7, np.array([0.3, -0.8, 1.1, 0.2])
Y = np.array([[0.5, 1], [2.0, 1], [0.7, 0], [1.6, 0]])


def lifetime(f):
    return weibull_min(K, scale=np.exp(-f / K))


def loss(f, failed=Y[:, 1]):
    return -np.where(failed, lifetime(f).logpdf(Y[:, 0]), lifetime(f).logsf(Y[:, 0]))


def derivative(function, f):
    return (function(f + 1e-4) - function(f - 1e-4)) / 2e-4


def value(work):
    slips = [
        (loss(F, True), "A machine that is still running has not failed at t."),
        (loss(F, 1 - Y[:, 1]), "The second column is 1 for a failure."),
        (loss(F) + Y[:, 1] * np.log(K * Y[:, 0] ** (K - 1)), "Keep the terms that are free of f."),
    ]
    hint = "A failure contributes a density, and a survivor a probability."
    compare("value", work.Weibull(K).value(F.copy(), Y.copy()), loss(F), hint, slips)


def derivatives(work):
    own, slope = work.Weibull(K), derivative(loss, F)
    slips = [(derivative(lambda f: loss(f, True), F), "It treats the survivors as failures.")]
    compare("slope", own.slope(F.copy(), Y.copy()), slope, "Differentiate in f, not t.", slips)
    bend = derivative(lambda f: derivative(loss, f), F)
    slips = [(slope**2, "A squared slope is not a second derivative.")]
    compare("bend", own.bend(F.copy(), Y.copy()), bend, "Differentiate the slope in f.", slips)


def mean_lifetime(work):
    slips = [
        (lifetime(F).median(), "That is the median."),
        (lifetime(F).isf(np.exp(-1)), "That is the scale. A factor in k is missing."),
        (lifetime(-F).mean(), "A greater hazard should shorten life."),
    ]
    hint = "Integrate the survival function."
    compare("mean", work.Weibull(K).mean(F.copy()), lifetime(F).mean(), hint, slips)


def expected_slope(work):
    z, w = np.polynomial.hermite_e.hermegauss(40)
    v = np.array([0.2, 0.5, 1.3, 0.8])

    def average(v):
        return w @ derivative(loss, F + np.sqrt(v) * z[:, None]) / w.sum()

    slips = [
        (average(0 * v), "That is the delta method: the variance matters."),
        (average(2 * v), "The variance counts twice as much as it should."),
        (average(v**2), "v is a variance, not a standard deviation."),
    ]
    got = work.expected_slope(K, F.copy(), v.copy(), Y.copy())
    compare("expected_slope", got, average(v), "Complete the square in the integral.", slips)


PARTS = [value, derivatives, mean_lifetime, expected_slope]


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
