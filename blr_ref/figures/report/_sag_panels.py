"""The panels of the `sag` study."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from blr_ref.figures import style
from blr_ref.figures.results import Numbers
from blr_ref.figures.study import Panel

ROUNDING = 5e-13  # Below this share of ℓ*, ℓ − ℓ* is mostly rounding error.
_ARROW = {"arrowstyle": "->", "color": style.GREY}


def _curves(axes: Axes, curves: Numbers, x: str, y: str, floor: float = -np.inf) -> None:
    """The methods' markers take turns, so that curves which coincide all stay in sight."""
    for turn, (method, curve) in enumerate(curves.items()):
        color, gap = style.COLORS[method], max(1, len(curve[x]) // 18)
        marks: Numbers = {"marker": style.MARKERS[method], "markevery": ((turn + 1) * gap, 3 * gap)}
        axes.plot(curve[x], np.maximum(curve[y], floor), color=color, label=method, **marks)
        if "low" in curve:
            low, high = np.maximum([curve["low"], curve["high"]], floor)
            style.band(axes, curve[x], low, high, color)
    axes.set_xlabel("steps" if x == "steps" else "passes over the data")
    axes.locator_params(axis="x", nbins=4)


def _printed(axes: Axes, result: Numbers) -> None:
    _curves(axes, result["data"]["printed"], "steps", "plotted")
    if step := result["statistics"]["printed"]["GD"]["first_step_at_zero"]:
        text: Numbers = {"xytext": (20, 20), "textcoords": "offset points", "fontsize": "small"}
        axes.annotate(f"0 at step {step:,}", (step, 0), arrowprops=_ARROW, **text)
    axes.set_ylabel("hinge of the summed margins")
    axes.legend(loc="center right")


def _corrected(axes: Axes, result: Numbers) -> None:
    report = result["settings"]["report"]
    _curves(axes, result["data"]["report"], "steps", "losses")
    if report["mean_loss"]:
        axes.axhline(0.5, linestyle=":", color=style.GREY, label=r"the loss at $\theta = 0$")
    gd = result["statistics"].get("printed", {}).get("GD", {})
    if gd.get("first_step_at_zero"):
        loss = gd["true_loss_there"]
        text: Numbers = {
            "xytext": (0.97, 0.97),
            "textcoords": "axes fraction",
            "ha": "right",
            "va": "top",
        }
        label = f"the report shows\n0 for this {loss:.3g}"
        at = (gd["first_step_at_zero"], loss)
        axes.annotate(label, at, arrowprops=_ARROW, fontsize="small", **text)
    axes.set(ylabel=f"{'mean' if report['mean_loss'] else 'sum'} of the hinges", yscale="log")
    axes.legend(loc="center right", handlelength=1.4)


def _corrected_title(result: Numbers) -> str:
    """Like the other titles, this claims only what the numbers show, if there are any yet."""
    if "data" in result:
        losses = np.array([curve["losses"] for curve in result["data"]["report"].values()])
        if np.all(losses[:, -1] > losses[:, 0] / 10):
            return "Unscaled columns slow all three"
        if np.all(np.ptp(losses, axis=0) <= 0.1 * losses.max(axis=0)):
            return "On the true loss, SGD keeps pace"
    return "The report's settings, corrected"


def _corrected_caption(result: Numbers) -> str:
    report, statistics = result["settings"]["report"], result["statistics"]
    step = statistics.get("report_rho", report["rho"]) / report["precision"]
    return (
        f"One run each with the true loss, sampled parameters and one step size, {step:.2g}. "
        f"Steps that are short enough average out the noise of batches of {report['batch_size']}."
    )


def _gaps(axes: Axes, result: Numbers, variant: str) -> None:
    floor = ROUNDING * result["statistics"]["minimum"]
    _curves(axes, result["data"][variant], "passes", "median", floor)
    axes.set(ylabel=r"gap to the minimum, $\ell(m) - \ell^*$", yscale="log")
    axes.legend(loc="lower left" if variant == "at_mean" else "upper right")


def _last_gap(result: Numbers, variant: str, method: str) -> float:
    gaps = result.get("statistics", {}).get(f"gap_in_last_tenth_{variant}")
    return abs(gaps[method]) if gaps else np.nan


def _gaps_title(result: Numbers) -> str:
    converges = _last_gap(result, "at_mean", "SAG") < 1e-3 * _last_gap(result, "at_mean", "SGD")
    return "SAG converges where SGD stalls" if converges else "Gradients at the mean"


def _sampled_title(result: Numbers) -> str:
    stalls = _last_gap(result, "sampled", "SAG") > 10 * _last_gap(result, "at_mean", "SAG")
    return "Sampling gives SAG a floor" if stalls else "Sampled gradients"


def _sound_caption(result: Numbers, variant: str) -> str:
    sound, seeds = result["settings"]["sound"], result["settings"]["seeds"]
    draw = f"a draw of standard deviation {sound['precision'] ** -0.5:g}"
    text = (
        f"{'Standardised' if sound['standardize'] else 'Raw'} features, step size "
        f"{sound.get('rate', 1):g}/L, gradients at {draw if variant == 'sampled' else 'the mean'}. "
        f"Median and range of {seeds if isinstance(seeds, int) else len(seeds)} seeds"
        f"{', cut off at rounding error' * (variant == 'at_mean')}."
    )
    if held_out := result["statistics"].get("test_accuracy"):
        scores = ", ".join(f"{name} {share:.3f}" for name, share in held_out[variant].items())
        text += f" Accuracy on {result['statistics']['test_rows']:,} held-out rows: {scores}."
    return text


PANELS = (
    Panel(
        "As printed: SGD seems stuck",
        _printed,
        "A linear SVM on the breast-cancer data, as the authors' code runs it: right and wrong "
        "margins cancel, SGD's steps are cut by the batch's share of the rows, and nothing is "
        "sampled.",
        needs="printed",
    ),
    Panel(_corrected_title, _corrected, _corrected_caption),
    *(
        Panel(title, partial(_gaps, variant=variant), partial(_sound_caption, variant=variant))
        for title, variant in ((_gaps_title, "at_mean"), (_sampled_title, "sampled"))
    ),
)
