"""The panels of the `batch-size` figure."""

import numpy as np
from matplotlib.axes import Axes

from blr_ref.figures import marks, style
from blr_ref.figures.study import (
    Numbers,
    Panel,
    Result,
)
from blr_ref.figures.summaries import interval

TOLERANCE = 0.35  # An exponent this close to 1 agrees with the paper.
SGD: Numbers = style.LOOKS["SGD"] | {"marker": "o"}


def gap(axes: Axes, result: Result) -> str:
    gains, p = result.statistics["gains"], result.settings["protocol"]
    rows = {
        f"$B = {p['small_batch']}$": gains["small"],
        f"$B = {p['small_batch']}$,\nwith decay": gains["small_decay"],
        "full batch,\nweight noise": gains["weight_noise"],
    }
    _rows(axes, rows)
    axes.axvline(0, **marks.GUIDE)
    axes.set_xlabel("gain over full batch (points)")
    return _caption(p, f"Test accuracy; decay {p['decay']:g}, weight noise {p['weight_noise']:g}")


def peak(axes: Axes, result: Result) -> str:
    fit, p = result.statistics["scaling"]["rate"], result.settings["protocol"]
    rates, curves = fit["factors"], np.array(interval(result.data["rate"]["test_accuracy"]))
    shown = range(len(rates))[-3:][::2] if len(rates) > 2 else (0, 1)
    for i, look in zip(shown, (style.FIRST, style.SECOND), strict=True):
        marks.curve(axes, fit["batches"], curves[:, i], rf"$\epsilon = {rates[i]:g}$", **look)
    tops = curves[0, shown].max(axis=1)
    axes.set_ylim(tops.min() - 3, tops.max() + 1.5)
    marks.log_ticks(axes.xaxis, fit["batches"][::2])
    marks.label(axes, "batch size $B$", "test accuracy (percent)", "upper right", ncols=2)
    return _caption(p, "Curves leave the panel where training breaks down")


def exponents(axes: Axes, result: Result) -> str:
    fits, p = result.statistics["scaling"], result.settings["protocol"]
    wide = f"$N$, {p['large_width']} units"
    labels = {"rate": r"$\epsilon$", "momentum": "$1/(1 - m)$", "size": "$N$", "size_large": wide}
    _rows(axes, {label: fits[name]["exponent"] for name, label in labels.items()})
    axes.axvspan(1 - TOLERANCE, 1 + TOLERANCE, **marks.STRIP)
    axes.axvline(1, color=style.GREY, linestyle="--", label="predicted")
    axes.set(xlabel="exponent of the best $B$", xlim=(min(0, axes.get_xlim()[0]), None))
    axes.legend(loc="lower right", handlelength=1.2, borderaxespad=0)
    return _caption(p, rf"Grey is the predicted $1 \pm {TOLERANCE}$")


def budget(axes: Axes, result: Result) -> str:
    fits, p = result.statistics["budgets"], result.settings["protocol"]
    steps = [round(time * (1 - p["momentum"]) / p["rate"]) for time in p["budgets"]]
    axes.axhspan(1 - TOLERANCE, 1 + TOLERANCE, **marks.STRIP)
    axes.axhline(1, color=style.GREY, linestyle="--", label=rf"predicted, $1 \pm {TOLERANCE}$")
    marks.curve(axes, steps, np.transpose([fit["exponent"] for fit in fits]), "measured", **SGD)
    marks.log_ticks(axes.xaxis, steps)
    axes.set_ylim(top=axes.get_ylim()[1] + 0.2)
    marks.label(axes, "training steps", "exponent in $N$", "upper right", ncols=2)
    verdicts, sizes = [fit["verdict"] for fit in fits], ", ".join(map(str, p["budget_sizes"]))
    most = max(verdicts, key=verdicts.count)
    verdict = f"{most}, for {verdicts.count(most)} of {len(verdicts)} budgets"
    return _caption(p, rf"Best $B \propto N$, over $N$ = {sizes}: {verdict}")


def evidence(axes: Axes, result: Result) -> str:
    found, p = result.statistics["evidence"], result.settings["protocol"]
    batches = p["evidence_batches"]
    axes.axhline(0, **marks.GUIDE)
    marks.curve(axes, batches, found["over_largest"]["log_evidence"], "", **SGD)
    marks.log_ticks(axes.xaxis, batches)
    axes.axvline(found["best_by_test"], color=style.BLACK, linestyle=":", label="tests best")
    marks.label(axes, "batch size $B$", f"log evidence over $B = {batches[-1]}$", "best")
    return _caption(p, f"Laplace's evidence favours the batch that tests best: {found['verdict']}")


def arrival(axes: Axes, result: Result) -> str:
    found, p = result.statistics["arrival"], result.settings["protocol"]
    axes.axhline(0, **marks.GUIDE)
    for name, stage, look in ("first", 0, style.FIRST), ("last", -1, style.SECOND):
        label = f"over a fixed $B = {found['batches'][stage]}$"
        marks.curve(axes, p["sizes"], found["gain_over"][name], label, **look)
    marks.log_ticks(axes.xaxis, p["sizes"])
    marks.label(axes, "examples so far, $N$", r"gain of $B \propto N$ (points)", "best")
    claim = "A growing batch ends up testing better than a fixed one"
    return _caption(p, f"{claim}: {found['verdict']}")


def _rows(axes: Axes, estimates: Numbers) -> None:
    """One labelled row for each estimate and its interval."""
    (middle, low, high), y = np.transpose(list(estimates.values())), range(len(estimates))
    axes.plot(middle, y, linestyle="", **SGD)
    axes.hlines(y, low, high, color=SGD["color"])
    axes.set_yticks(y, list(estimates))
    axes.set_ylim(len(y) - 0.5, -0.5)


def _caption(p: Numbers, text: str) -> str:
    return f"{text} (95% intervals, {p['seeds']} seeds)."


PANELS = (
    Panel("Does noise help?", gap),
    Panel("Is there a best batch size?", peak),
    Panel("How does it scale?", exponents),
    Panel("Does the budget matter?", budget, needs="budgets"),
    Panel("Does the evidence agree?", evidence, needs="evidence"),
    Panel("Should the batch grow with the data?", arrival, needs="arrival"),
)
