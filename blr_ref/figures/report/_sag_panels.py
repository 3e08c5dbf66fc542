"""The panels of the `sag` study."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from blr_ref.figures import marks, style
from blr_ref.figures.study import (
    Numbers,
    Panel,
    Result,
)

ROUNDING = 5e-13  # Below this share of ℓ*, ℓ − ℓ* is mostly rounding error.
_NOTE: Numbers = {"arrowprops": {"arrowstyle": "->", "color": style.GREY}, "fontsize": "small"}


def _curves(axes: Axes, curves: Numbers, x: str, y: str, floor: float = -np.inf) -> None:
    """The methods' markers take turns, so that curves which coincide all stay in sight."""
    for turn, (method, curve) in enumerate(curves.items()):
        gap = max(1, len(curve[x]) // 18)
        look: Numbers = style.LOOKS[method] | {"markevery": ((turn + 1) * gap, 3 * gap)}
        axes.plot(curve[x], np.maximum(curve[y], floor), label=method, **look)
        if "low" in curve:
            low, high = np.maximum([curve["low"], curve["high"]], floor)
            marks.band(axes, curve[x], low, high, look["color"])
    axes.locator_params(axis="x", nbins=4)


def _printed(axes: Axes, result: Result) -> str:
    _curves(axes, result.data["printed"], "steps", "plotted")
    if step := result.statistics["printed"]["GD"]["first_step_at_zero"]:
        axes.annotate(f"0 at step {step:,}", (step, 0), (20, 20), "data", "offset points", **_NOTE)
    marks.label(axes, "steps", "hinge of the summed margins", "center right")
    return (
        "A linear SVM on the breast-cancer data, as the authors' code runs it: right and wrong "
        "margins cancel, SGD's steps are cut by the batch's share of the rows, and nothing is "
        "sampled."
    )


def _corrected(axes: Axes, result: Result) -> str:
    report, curves = result.settings["report"], result.data["report"]
    _curves(axes, curves, "steps", "losses")
    if report["mean_loss"]:
        axes.axhline(0.5, label=r"the loss at $\theta = 0$", **marks.DOTTED)
    gd = result.statistics.get("printed", {}).get("GD", {})
    if gd.get("first_step_at_zero"):
        at = gd["first_step_at_zero"], gd["true_loss_there"]
        note = f"the report shows\n0 for this {at[1]:.3g}"
        axes.annotate(
            note, at, (0.97, 0.97), "data", "axes fraction", ha="right", va="top", **_NOTE
        )
    axes.set_yscale("log")
    total = "mean" if report["mean_loss"] else "sum"
    marks.label(axes, "steps", f"{total} of the hinges", "center right", handlelength=1.4)
    losses = np.array([curve["losses"] for curve in curves.values()])
    if np.all(losses[:, -1] > losses[:, 0] / 10):
        axes.set_title("Unscaled columns slow all three")
    elif np.all(np.ptp(losses, axis=0) <= 0.1 * losses.max(axis=0)):
        axes.set_title("On the true loss, SGD keeps pace")
    step = result.statistics.get("report_rho", report["rho"]) / report["precision"]
    return (
        f"One run each with the true loss, sampled parameters and one step size, {step:.2g}. "
        f"Steps that are short enough average out the noise of batches of {report['batch_size']}."
    )


def _gaps(variant: str, axes: Axes, result: Result) -> str:
    sound, seeds, statistics = result.settings["sound"], result.settings["seeds"], result.statistics
    _curves(axes, result.data[variant], "passes", "median", ROUNDING * statistics["minimum"])
    axes.set_yscale("log")
    corner = "lower left" if variant == "at_mean" else "upper right"
    marks.label(axes, "passes over the data", r"gap to the minimum, $\ell(m) - \ell^*$", corner)
    last, at_mean = (statistics[f"gap_in_last_tenth_{each}"] for each in (variant, "at_mean"))
    if variant == "at_mean" and abs(last["SAG"]) < 1e-3 * abs(last["SGD"]):
        axes.set_title("SAG converges where SGD stalls")
    if abs(last["SAG"]) > 10 * abs(at_mean["SAG"]):
        axes.set_title("Sampling gives SAG a floor")
    draw = f"a draw of standard deviation {sound['precision'] ** -0.5:g}"
    text = (
        f"{'Standardised' if sound['standardize'] else 'Raw'} features, step size "
        f"{sound.get('rate', 1):g}/L, gradients at {draw if variant == 'sampled' else 'the mean'}. "
        f"Median and range of {seeds if isinstance(seeds, int) else len(seeds)} seeds"
        f"{', cut off at rounding error' * (variant == 'at_mean')}."
    )
    if held_out := statistics.get("test_accuracy"):
        scores = ", ".join(f"{name} {share:.3f}" for name, share in held_out[variant].items())
        text += f" Accuracy on {statistics['test_rows']:,} held-out rows: {scores}."
    return text


PANELS = (
    Panel("As printed: SGD seems stuck", _printed, needs="printed"),
    Panel("The report's settings, corrected", _corrected),
    Panel("Gradients at the mean", partial(_gaps, "at_mean")),
    Panel("Sampled gradients", partial(_gaps, "sampled")),
)
