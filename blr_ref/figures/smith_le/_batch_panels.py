"""The panels of the `batch-size` figure."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from blr_ref.figures import style
from blr_ref.figures.results import Numbers
from blr_ref.figures.study import Panel
from blr_ref.figures.summaries import interval

TOLERANCE = 0.35  # An exponent this close to 1 agrees with the paper.
SGD = style.COLORS["SGD"]


def gap(axes: Axes, result: Numbers) -> None:
    gains, small = result["statistics"]["gains"], result["settings"]["protocol"]["small_batch"]
    rows = {
        f"$B = {small}$": gains["small"],
        f"$B = {small}$,\nwith decay": gains["small_decay"],
        "full batch,\nweight noise": gains["weight_noise"],
    }
    _rows(axes, rows)
    axes.axvline(0, color=style.GREY, linewidth=0.8)
    axes.set_xlabel("gain over full batch (points)")


def peak(axes: Axes, result: Numbers) -> None:
    fit = result["statistics"]["scaling"]["rate"]
    curves = np.array(interval(result["data"]["rate"]["test_accuracy"]))
    shown = range(len(fit["factors"]))[-3:][::2] if len(fit["factors"]) > 2 else (0, 1)
    for i, color, marker in zip(shown, (style.BLUE, style.VERMILION), "os", strict=True):
        label = rf"$\epsilon = {fit['factors'][i]:g}$"
        _curve(axes, fit["batches"], curves[:, i], color, marker, label)
    tops = curves[0, shown].max(axis=1)
    axes.set(xlabel="batch size $B$", ylabel="test accuracy (percent)")
    axes.set_ylim(tops.min() - 3, tops.max() + 1.5)
    style.ticks(axes.xaxis, fit["batches"][::2])
    axes.legend(loc="upper right", ncols=2)


def exponents(axes: Axes, result: Numbers) -> None:
    fits, p = result["statistics"]["scaling"], result["settings"]["protocol"]
    wide = f"$N$, {p['large_width']} units"
    labels = {"rate": r"$\epsilon$", "momentum": "$1/(1 - m)$", "size": "$N$", "size_large": wide}
    _rows(axes, {label: fits[name]["exponent"] for name, label in labels.items()})
    axes.axvspan(1 - TOLERANCE, 1 + TOLERANCE, color=style.GREY, alpha=0.15, linewidth=0)
    axes.axvline(1, color=style.GREY, linestyle="--", label="predicted")
    axes.set(xlabel="exponent of the best $B$", xlim=(min(0, axes.get_xlim()[0]), None))
    axes.legend(loc="lower right", handlelength=1.2, borderaxespad=0)


def budget(axes: Axes, result: Numbers) -> None:
    fits, p = result["statistics"]["budgets"], result["settings"]["protocol"]
    steps = [round(time * (1 - p["momentum"]) / p["rate"]) for time in p["budgets"]]
    axes.axhspan(1 - TOLERANCE, 1 + TOLERANCE, color=style.GREY, alpha=0.15, linewidth=0)
    axes.axhline(1, color=style.GREY, linestyle="--", label=rf"predicted, $1 \pm {TOLERANCE}$")
    _curve(axes, steps, np.transpose([fit["exponent"] for fit in fits]), SGD, "o", "measured")
    axes.set(xlabel="training steps", ylabel="exponent in $N$")
    axes.set_ylim(top=axes.get_ylim()[1] + 0.2)
    axes.legend(loc="upper right", ncols=2)


def evidence(axes: Axes, result: Numbers) -> None:
    found, batches = result["statistics"]["evidence"], _protocol(result)["evidence_batches"]
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    _curve(axes, batches, found["over_largest"]["log_evidence"], SGD, "o")
    axes.axvline(found["best_by_test"], color=style.BLACK, linestyle=":", label="tests best")
    axes.set(xlabel="batch size $B$", ylabel=f"log evidence over $B = {batches[-1]}$")
    axes.legend()


def arrival(axes: Axes, result: Numbers) -> None:
    found, sizes = result["statistics"]["arrival"], _protocol(result)["sizes"]
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    for name, stage, color, marker in (
        ("first", 0, style.BLUE, "o"),
        ("last", -1, style.VERMILION, "s"),
    ):
        label = f"over a fixed $B = {found['batches'][stage]}$"
        _curve(axes, sizes, found["gain_over"][name], color, marker, label)
    axes.set(xlabel="examples so far, $N$", ylabel=r"gain of $B \propto N$ (points)")
    axes.legend()


def _rows(axes: Axes, estimates: Numbers) -> None:
    """One labelled row for each estimate and its interval."""
    (middle, low, high), y = np.transpose(list(estimates.values())), range(len(estimates))
    axes.plot(middle, y, "o", color=SGD)
    axes.hlines(y, low, high, color=SGD)
    axes.set_yticks(y, list(estimates))
    axes.set_ylim(len(y) - 0.5, -0.5)


def _curve(
    axes: Axes, x: list[int], estimate: ArrayLike, color: str, marker: str, label: str = ""
) -> None:
    middle, low, high = np.asarray(estimate)
    axes.plot(x, middle, color=color, marker=marker, label=label)
    style.band(axes, x, low, high, color)
    axes.set_xscale("log")
    style.ticks(axes.xaxis, x)


def _protocol(result: Numbers) -> Numbers:
    return result["settings"]["protocol"]


def _caption(result: Numbers, text: str) -> str:
    """Fill in the settings, and say what the intervals are."""
    return (text.rstrip(".") + " (95% intervals, {seeds} seeds).").format(**_protocol(result))


def _budget_caption(result: Numbers) -> str:
    verdicts = [fit["verdict"] for fit in result["statistics"]["budgets"]]
    most = max(verdicts, key=verdicts.count)
    verdict = f"{most}, for {verdicts.count(most)} of {len(verdicts)} budgets"
    sizes = ", ".join(map(str, _protocol(result)["budget_sizes"]))
    return _caption(result, rf"Best $B \propto N$, over $N$ = {sizes}: {verdict}.")


def _evidence_caption(result: Numbers) -> str:
    verdict = result["statistics"]["evidence"]["verdict"]
    return _caption(result, f"Laplace's evidence favours the batch that tests best: {verdict}.")


def _arrival_caption(result: Numbers) -> str:
    verdict = result["statistics"]["arrival"]["verdict"]
    return _caption(result, f"A growing batch ends up testing better than a fixed one: {verdict}.")


PANELS = (
    Panel(
        "Does noise help?",
        gap,
        lambda r: _caption(r, "Test accuracy; decay {decay:g}, weight noise {weight_noise:g}."),
    ),
    Panel(
        "Is there a best batch size?",
        peak,
        lambda r: _caption(r, "Curves leave the panel where training breaks down."),
    ),
    Panel(
        "How does it scale?",
        exponents,
        lambda r: _caption(r, rf"Grey is the predicted $1 \pm {TOLERANCE}$."),
    ),
    Panel("Does the budget matter?", budget, _budget_caption, needs="budgets"),
    Panel("Does the evidence agree?", evidence, _evidence_caption, needs="evidence"),
    Panel("Should the batch grow with the data?", arrival, _arrival_caption, needs="arrival"),
)
