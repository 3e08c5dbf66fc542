"""Check your work on problem set 6: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit, logsumexp, softmax

Z = np.linspace(-8, 8, 4001)
CASES = [(20.0, 4.0), (3.0, -1.0)]


def loss(z, a, b):
    return z**2 / 2 - log_expit(a * z + b)


def differences(z, a, b):
    left, mid, right = (loss(z + e, a, b) for e in (-1e-4, 0, 1e-4))
    return mid, (right - left) / 2e-4, (left - 2 * mid + right) / 1e-8


def kl(mean, std, a, b):
    log_q = -(((Z - mean) / std) ** 2) / 2
    log_ratio = log_q - logsumexp(log_q) + loss(Z, a, b) + logsumexp(-loss(Z, a, b))
    return softmax(log_q) @ log_ratio


def mode_and_width(a, b):
    mode = minimize_scalar(loss, args=(a, b)).x
    return mode, differences(mode, a, b)[2] ** -0.5


def derivatives(work):
    z = np.array([-50.0, -0.3, 0.1, 1.0])
    (value, slope, bend), got = differences(z, 20.0, 4.0), work.derivatives(z.copy(), 20.0, 4.0)
    compare("the loss", got[0], value, "It must hold at z = -50 too: see log_expit.")
    slips = [(z + (slope - z) / 20, "The chain rule has lost a factor.")]
    compare("the first derivative", got[1], slope, "Differentiate log sigma first.", slips, 1e-3)
    slips = [(1 + (bend - 1) / 20, "The chain rule applies twice."), (bend - 1, "Add the prior.")]
    compare("the second derivative", got[2], bend, "Differentiate sigma.", slips, 1e-3)


def laplace(work):
    for a, b in CASES:
        m, std = mode_and_width(a, b)
        slips = [([m, std**k], "Return a standard deviation.") for k in (2, -2)]
        hint = f"Is the slope zero at your mean, for a = {a:g}? Undamped Newton steps can cycle."
        compare("laplace", work.laplace(a, b), [m, std], hint, slips, 1e-3)


def variational(work):
    for a, b in CASES:
        m, log_std = minimize(lambda p, *ab: kl(p[0], np.exp(p[1]), *ab), [0.5, -1], (a, b)).x
        p, std = softmax(-loss(Z, a, b)), np.exp(log_std)
        slips = [
            (mode_and_width(a, b), "That is Laplace's: the delta method is still on."),
            ([p @ Z, np.sqrt(p @ Z**2 - (p @ Z) ** 2)], "Matching moments minimises the other KL."),
            *(([m, std**k], "Return a standard deviation.") for k in (2, -2)),
        ]
        hint = f"For a = {a:g}, try more points, a smaller rho and more steps. The bend is narrow."
        compare("variational", work.variational(a, b), [m, std], hint, slips, 3e-3)


def divergence(work):
    for a, b in CASES:
        want = kl(0.5, 0.6, a, b)
        slips = [(want - logsumexp(-loss(Z, a, b), b=Z[1] - Z[0]), "p must be normalised.")]
        hint = "Average under q, not p, and remember the grid's spacing."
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
