"""Check your work on problem set 4: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def draw(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


def pulled_back(function, x, D):
    """The gradient of sum(D * function(x)), by central differences."""
    moves = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape(
        [np.sum(D * (function(x + e) - function(x - e))) / 2e-6 for e in moves], x.shape
    )


def normalisation(work):
    Z, D = draw((5, 3), (5, 3))
    want, direct = pulled_back(work.normalise, Z, D), D * work.normalise(Z) / Z
    slips = [
        (direct, "The divisor depends on Z too."),
        (direct + 3 * (want - direct), "The divisor holds a mean, not a sum."),
        (2 * direct - want, "The path through the divisor has the wrong sign."),
    ]
    hint = "Each entry moves its whole row, and no other row. Keep EPS."
    compare("normalise_backward", work.normalise_backward(Z, D), want, hint, slips)


def gate(work):
    N, V, D = draw((5, 3), (3, 3), (5, 3))
    dN, dV = (
        pulled_back(lambda n: work.gate(n, V), N, D),
        pulled_back(lambda v: work.gate(N, v), V, D),
    )
    direct = D * work.gate(N, V) / N
    got_N, got_V = work.gate_backward(N, V, D)
    slips = [(part, "N is used twice, and you follow one use.") for part in (direct, dN - direct)]
    compare("the gradient in N", got_N, dN, "V is square, so shapes hide a lost transpose.", slips)
    slips = [(dV.T, "It is transposed."), (dV / 5, "Sum over the rows; do not average.")]
    compare("the gradient in V", got_V, dV, "Find the gradient in N @ V first.", slips)


def whole_model(work):
    model = work.Gated(2, 3)
    theta, X, slopes = draw(model.n_params, (5, 2), 5)
    want = pulled_back(lambda t: model.forward(t, X)[0], theta, slopes)
    got = model.backward(theta, model.forward(theta, X)[1], slopes)
    if np.shape(got) != theta.shape:
        raise Hint("backward must return one flat vector, laid out like theta.")
    blocks = list(zip("WbVw", model.unpack(got), model.unpack(want), strict=True))
    for name, ours, theirs in reversed(blocks):
        slips = [(theirs / 5, "Sum over the rows; do not average.")]
        hint = "The blocks after it in theta are right, so look at the step back from them."
        hint = "It needs only the slopes and the tape." if name == "w" else hint
        compare(f"the gradient in {name}", ours, theirs, hint, slips)


PARTS = [normalisation, gate, whole_model]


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
