"""Check your work on problem set 6: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

# The references are plain numbers, so that this file holds no answer to read or import.


def derivatives(work):
    got = work.derivatives(np.array([-50.0, -0.3, 0.1, 1.0]), 20.0, 4.0)
    slips = [([996.0, 2.126928, 0.002475685, 3.775136e-11], "Add the prior.")]
    hint = "It must hold at z = -50 too: see log_expit."
    compare("the loss", got[0], [2246.0, 2.171928, 0.007475685, 0.5], hint, slips)
    slips = [
        ([-51.0, -1.180797, 0.09752738, 1.0], "The chain rule has lost a factor."),
        ([-20.0, -17.61594, -0.04945, -0.0], "Add the prior."),
    ]
    want, hint = [-70.0, -17.91594, 0.0505475, 1.0], "Differentiate log sigma first."
    compare("the first derivative", got[1], want, hint, slips, 1e-3)
    slips = [
        ([1.0, 3.09985, 1.04935, 1.0], "The chain rule applies twice."),
        ([0.0, 41.997, 0.987, 0.0], "Add the prior."),
    ]
    want = [1.0, 42.997, 1.987, 1.0]
    compare("the second derivative", got[2], want, "Differentiate sigma.", slips, 1e-3)


def laplace(work):
    for a, b, m, std in [[20.0, 4.0, 0.07747958, 0.627013], [3.0, -1.0, 0.718484, 0.6155469]]:
        slips = [([m, std**k], "Return a standard deviation.") for k in (2, -2)]
        hint = f"Is the slope zero at your mean, for a = {a:g}? Undamped Newton steps can cycle."
        got = work.laplace(a, b)
        compare("laplace's mean", got[0], m, hint, (), 1e-3)
        compare(
            "laplace", got, [m, std], "The width comes from the curvature at the mode.", slips, 1e-3
        )


def variational(work):
    for a, b, (m, std), mode, moments in [
        (20.0, 4.0, [0.7071201, 0.4936462], [0.07747958, 0.627013], [0.6728003, 0.643329]),
        (3.0, -1.0, [0.8479625, 0.6854364], [0.718484, 0.6155469], [0.8540883, 0.6971627]),
    ]:
        slips = [
            (mode, "That is Laplace's: the delta method is still on."),
            (moments, "Matching moments minimises the other KL."),
            *(([m, std**k], "Return a standard deviation.") for k in (2, -2)),
        ]
        hint = f"For a = {a:g}, try more points, a smaller rho and more steps. The bend is narrow."
        compare("variational", work.variational(a, b), [m, std], hint, slips, 3e-3)


def divergence(work):
    for a, b, want, unnormalised, other in [
        [20.0, 4.0, 0.5176041, 0.1452207, 0.1639069],
        [3.0, -1.0, 0.1443252, 0.1753567, 0.2078742],
    ]:
        slips = [(unnormalised, "p must be normalised."), (other, "Average under q, not p.")]
        hint = "Both densities must integrate to 1, with the grid's spacing."
        compare("divergence", work.divergence(0.5, 0.6, a, b), want, hint, slips, 1e-3)


PARTS = [derivatives, laplace, variational, divergence]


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
