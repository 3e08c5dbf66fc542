"""Check your work on problem set 4: python check.py [FILE]. FILE is starter.py by default."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

# The references are plain numbers, so that this file holds no answer to read or import.


def draw(*shapes):
    """Fixed inputs with no pattern to them."""
    numbers = iter(1.5 * np.sin(np.arange(1, 200) ** 2))
    return [np.fromiter(numbers, float, np.prod(shape)).reshape(shape) for shape in shapes]


def digest(name, got, shape):
    """Two weighted sums of the entries, which stand for the whole array."""
    if got is None or np.shape(got) != shape:
        raise Hint(f"{name} should be an array of shape {shape}.")
    return np.cos(np.outer([1, 2], np.arange(1, np.size(got) + 1))) @ np.ravel(got)


def normalisation(work):
    slips = [
        ([-0.5866526, 2.04489], "The divisor depends on Z too."),
        ([-1.618823, -1.639007], "The divisor holds a mean, not a sum."),
        ([-0.2425957, 3.272856], "The path through the divisor has the wrong sign."),
    ]
    name, hint = "normalise_backward", "Each entry moves its whole row, and no other. Keep EPS."
    got = digest(name, work.normalise_backward(*draw((5, 3), (5, 3))), (5, 3))
    compare(name, got, [-0.9307096, 0.8169245], hint, slips)


def gate(work):
    dN, dV = work.gate_backward(*draw((5, 3), (3, 3), (5, 3)))
    slips = [
        ([0.5520469, 2.840943], "N is used twice, and you miss its use in the gate."),
        ([0.05531037, 0.5786831], "N is used twice, and you follow only its use in the gate."),
        ([0.7330577, 3.354511], "V is square, so shapes hide a lost transpose."),
    ]
    name, hint = "the gradient in N", "Add one term for each use of N."
    compare(name, digest(name, dN, (5, 3)), [0.6073573, 3.419626], hint, slips)
    slips = [
        ([-0.07540597, 0.09923006], "It is transposed."),
        ([-0.2732105, 0.07681446], "Sum over the rows; do not average."),
    ]
    name, hint = "the gradient in V", "Find the gradient in N @ V first."
    compare(name, digest(name, dV, (3, 3)), [-1.366052, 0.3840723], hint, slips)


def whole_model(work):
    model = work.Gated(2, 3)
    theta, X, slopes = draw(model.n_params, (5, 2), 5)
    got = model.backward(theta, model.forward(theta, X)[1], slopes)
    if np.shape(got) != theta.shape:
        raise Hint("backward must return one flat vector, laid out like theta.")
    blocks = dict(zip("WbVw", model.unpack(got), strict=True))
    for name, want, hint in [
        ("w", [-0.5064648, 0.6156343], "It needs only the slopes and the tape."),
        ("V", [-1.980608, 0.3644149], "Give gate_backward the gradient in its output."),
        ("b", [0.9970553, 2.325899], "Step back through normalise, which needs Z."),
        ("W", [2.662218, 2.034889], "It needs X and the gradient in Z."),
    ]:
        slips = [(np.divide(want, 5), "Sum over the rows; do not average.")]
        got = digest(name, blocks[name], blocks[name].shape)
        compare(f"the gradient in {name}", got, want, hint, slips)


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
