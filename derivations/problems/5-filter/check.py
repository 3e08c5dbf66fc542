"""Check your work on problem set 5: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

# The references are plain numbers, so that this file holds no answer to read or import.


def prediction(work):
    slips = [
        ([1.6, 1.428571], "A variance does not scale as a mean does."),
        ([1.6, 1.333333], "The factor a scales the variance too."),
        ([1.6, 0.66], "Return a precision, not a variance."),
        ([1.6, 8.25], "Variances add; precisions do not."),
        ([1.6, 2.439024], "noise is a variance already."),
    ]
    hint = "Find the mean and variance of a sum of independent terms."
    compare("predict", work.predict(2.0, 4.0, 0.8, 0.5), [1.6, 1.515152], hint, slips)


def expected_derivatives(work):
    slips = [
        ([-0.05865856, 0.5586585], "That is the delta method: average over x."),
        ([-1.44991, 1.94991], "s is a precision, not a variance."),
        ([-0.3334206, 0.8334206], "The variance counts twice as much as it should."),
    ]
    got, hint = work.expected_derivatives(0.7, 2.5, 1.5), "exp(x) is the variance of y."
    compare("expected_derivatives", got, [-0.1823471, 0.682347], hint, slips)


def update(work):
    slips = [
        ([0.2170869, 3.542718], "The prior's mean is not zero."),
        ([0.7192113, 3.048028], "That is Laplace's: average the derivatives over x, as in C2."),
    ]
    hint = "The prior is part of the loss, and stays fixed. Iterate until settled."
    compare("update", work.update(0.7, 2.5, 1.5), [0.7495684, 3.123922], hint, slips, 1e-3)
    got, hint = work.update(0.7, 2.5, 0.0), "Compare it with your answer to P4."
    compare("update at y = 0", got, [0.5, 2.5], hint, (), 1e-3)
    got, hint = work.update(0.7, 2.5, 12.0), "A crash needs a smaller rho, and more steps."
    compare("update at y = 12", got, [2.655658, 7.889159], hint, (), 1e-3)


def whole_filter(work):
    got = work.track(np.array([1.5]), 2.0, 4.0, 0.8, 0.5)
    slips = [
        ([[1.9214, 4.185584]], "The given belief is of the day before the first."),
        ([[1.6, 1.515152]], "Record the belief after the update."),
    ]
    want = [[1.489461, 1.847669], [1.191569, 1.181499], [0.4800941, 1.005755]]
    compare("the first day", got, want[:1], "Predict, update, then record.", slips, 1e-3)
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
