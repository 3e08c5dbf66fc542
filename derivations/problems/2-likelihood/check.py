"""Check your work on problem set 2: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

# The references are plain numbers, so that this file holds no answer to read or import.

K, F = 1.7, np.array([0.3, -0.8, 1.1, 0.2])
Y = np.array([[0.5, 1], [2.0, 1], [0.7, 0], [1.6, 0]])


def value(work):
    slips = [
        (
            [0.07004256, 1.244043, 0.2573335, 1.655951],
            "A machine that is still running has not failed at t.",
        ),
        ([0.4154678, 1.459874, 0.2573335, 1.655951], "The second column is 1 for a failure."),
        ([0.1154678, 2.259874, 1.638289, 2.715582], "Keep the terms that are free of f."),
    ]
    got = work.Weibull(K).value(F.copy(), Y.copy())
    hint = "A failure contributes a density, and a survivor a probability."
    compare("value", got, [0.07004256, 1.244043, 1.638289, 2.715582], hint, slips)


def derivatives(work):
    got, want = (
        work.Weibull(K).slope(F.copy(), Y.copy()),
        [-0.5845322, 0.4598741, 1.638289, 2.715582],
    )
    slips = [
        ([-0.5845322, 0.4598741, 0.6382893, 1.715582], "It treats the survivors as failures."),
        ([0.4154678, 1.459874, 1.638289, 2.715582], "It treats the failures as survivors."),
    ]
    compare("slope", got, want, "Differentiate each term of the value in f.", slips)
    got, want = work.Weibull(K).bend(F.copy(), Y.copy()), [0.4154678, 1.459874, 1.638289, 2.715582]
    slips = [
        ([0.3416779, 0.2114842, 2.683992, 7.374384], "A squared slope is not a second derivative.")
    ]
    compare("bend", got, want, "Differentiate the slope in f.", slips)


def mean_lifetime(work):
    slips = [
        ([0.6756592, 1.290452, 0.4220402, 0.7165961], "That is the median."),
        (
            [0.8382234, 1.600936, 0.5235835, 0.8890098],
            "That is the scale. A factor in k is missing.",
        ),
        ([1.064447, 0.5573269, 1.704111, 1.003639], "A greater hazard should shorten life."),
    ]
    got, hint = work.Weibull(K).mean(F.copy()), "Integrate the survival function."
    compare("mean", got, [0.7479002, 1.428426, 0.4671645, 0.7932141], hint, slips)


def expected_slope(work):
    slips = [
        (
            [-0.5845322, 0.4598741, 1.638289, 2.715582],
            "That is the delta method: the variance matters.",
        ),
        (
            [-0.4925465, 1.406926, 6.01137, 6.043638],
            "The variance counts twice as much as it should.",
        ),
        ([-0.5761392, 0.6542541, 3.813901, 3.739703], "v is a variance already: do not square it."),
        (
            [-0.4804246, 1.079034, 2.897187, 4.247029],
            "It has the standard deviation in place of v.",
        ),
    ]
    got = work.expected_slope(K, F.copy(), np.array([0.2, 0.5, 1.3, 0.8]), Y.copy())
    want = [-0.5408371, 0.8745155, 3.13821, 4.051172]
    compare("expected_slope", got, want, "Complete the square in the integral.", slips)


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
