"""Check your work on problem set 3: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

# The references are plain numbers, so that reading this file spoils nothing.


def example():
    """m, g and h."""
    return np.array([1.0, -2.0, 0.5]), np.array([0.6, 3.0, -1.5]), np.array([1.0, 4.0, 10.0])


def natural_gradient(work):
    got = work.natural_gradient(*example())
    if not isinstance(got, np.ndarray) or got.shape != (4,):
        raise Hint("natural_gradient must return one vector of d + 1 numbers: see np.append.")
    slips = [
        (5.0, "A factor is missing: see Price's theorem."),
        (7.5, "The last entry of mu holds the variance of all d coordinates, not of one."),
    ]
    compare("the last entry", got[-1], 2.5, "How does the variance depend on mu?", slips)
    slips = [([0.6, 3, -1.5], "With the last entry of mu held, moving m changes the variance.")]
    hint = "Apply the chain rule through both the mean and the variance."
    compare("the first block", got[:-1], [-4.4, 13, -4], hint, slips)


def stepped(work):
    m, g, h = example()
    result = work.rule(m, 2.0, g, h, 0.2)
    if not isinstance(result, tuple) or len(result) != 2:
        raise Hint("rule must return a pair: the new m, and the new s.")
    if not np.array_equal((m, g, h), example()):
        raise Hint("rule changed its arguments. Avoid -= and += on arrays.")
    return result


def precision_step(work):
    s = stepped(work)[1]
    if np.ndim(s):
        raise Hint("s must be one number: this family has one precision for all coordinates.")
    slips = [
        (4.6, "It grows with the dimension. How many variances does the last entry of mu hold?"),
        (3.0, "It never forgets. Did you leave out the entropy?"),
        (2.1, "A factor is astray. Write the last entry of lambda in terms of s."),
        (4.4, "rho weights the wrong term: rho = 0 should change nothing."),
    ]
    compare("the new s", s, 2.6, "Start from the last entry of the rule for lambda.", slips)


def mean_step(work):
    slips = [
        ([0.94, -2.3, 0.65], "It uses the old precision. Which s belongs to the new lambda?"),
        ([0.925579, -2.372104, 0.686052], "The rule has no square root: that is RMSprop's edit."),
        ([1.046154, -1.769231, 0.384615], "It walks uphill."),
        ([0.769231, -3.153846, 1.076923], "rho = 0 should leave the mean alone."),
    ]
    hint = "Get C2 right, then solve the first block of the rule for the new m."
    compare("the new m", stepped(work)[0], [0.953846, -2.230769, 0.615385], hint, slips)


def optimiser(work):
    m, g, h = example()
    data = SimpleNamespace(gradient=g - m / 2, curvature=h - 0.5)
    prior = SimpleNamespace(gradient=m / 2, curvature=np.full(3, 0.5))
    state = work.Isotropic().update(work.State(m, np.full(3, 2.0)), data, prior, 0.2)
    hint = "Get C2 and C3 right, and give rule the derivatives of the whole loss."
    slips = [([2.5] * 3, "The prior's curvature is missing.")]
    compare("state.precision", state.precision, [2.6] * 3, hint, slips)
    slips = [([0.992308, -2.307692, 0.634615], "The prior's gradient is missing.")]
    compare("state.mean", state.mean, [0.953846, -2.230769, 0.615385], hint, slips)
    q, hint = work.run([1, 2, 9], 0.5, 150).q, "Keep all that changes in the State."
    compare("the end of a run", [q.mean, q.precision], [[1] * 3, [4] * 3], hint)


PARTS = [natural_gradient, precision_step, mean_step, optimiser]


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
