"""What is drawn: a run over its loss, and the curves of two runs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Polygon
from matplotlib.ticker import SymmetricalLogLocator

from blr_ref import plot
from blr_ref._base.types import Array

from .choices import formula
from .runs import STEPS, Run
from .scene import Scene

_SHADES = LinearSegmentedColormap.from_list("loss", ["#B4BCC4", "#E2E6EA", "#FFFFFF"])


class Picture:
    """One method: its name, its formula, and the path of q beside the exact posterior."""

    def __init__(self, axes: Axes, color: str) -> None:
        self.axes = axes
        axes.set(xlabel="θ₁", ylabel="θ₂")
        axes.spines[:].set(visible=True, color=plot.GREY)
        axes.xaxis.labelpad = axes.yaxis.labelpad = 0
        (self._ahead,) = axes.plot([], [], color=color, linewidth=1, alpha=0.35)
        (self.trail,) = axes.plot([], [], "o-", color=color, markersize=3)
        (self._start,) = axes.plot([], [], "o", color=plot.BLACK, mfc="white", markersize=7)
        self.rings = [Polygon([[0, 0]], fc=(color, 0.16), ec=color, lw=1.4) for _ in range(2)]
        for ring in self.rings:
            axes.add_patch(ring)
        at = axes.transAxes
        self.title = axes.text(0, 1.3, "", transform=at, size=12, weight="bold", color=color)
        self.lines = [axes.text(0, y, "", transform=at, size=11.5) for y in (1.21, 1.125, 1.04)]
        self.status = axes.text(0.02, 0.975, "", transform=at, va="top")
        box = {"facecolor": "white", "edgecolor": color, "boxstyle": "round,pad=0.4"}
        self.message = axes.text(0.5, 0.04, "", transform=at, ha="center", va="bottom", bbox=box)
        self.message.set_fontsize(9.5)

    def shade(self, scene: Scene) -> None:
        for old in list(self.axes.collections):
            old.remove()
        points, values = scene.view
        x, y, finite = points[..., 0], points[..., 1], np.ma.masked_invalid(values)
        height = np.ma.sqrt(finite - values.min())  # Evenly spaced contours in a bowl.
        levels = np.linspace(0, np.quantile(height.compressed(), 0.85) or 1, 11)
        self.axes.contourf(x, y, height, levels, cmap=_SHADES, zorder=0)
        if scene.exact:
            levels = np.unique(scene.exact.levels)
            self.axes.contour(x, y, finite, levels, colors="k", linewidths=1, linestyles="dashed")
        self.axes.set(xlim=scene.limits[0], ylim=scene.limits[1])

    def show(self, run: Run, title: str, message: str) -> None:
        self.run, self._means = run, np.array([q.mean for q in run.path])
        self._ahead.set_data(*self._means.T)
        self._start.set_data(*self._means[:1].T)
        self.title.set_text(title)
        self.message.set_text(message)
        for text, line in zip(self.lines, formula(run.choice), strict=True):
            text.set_text(f"${line}$")

    def go_to(self, step: int) -> None:
        step = min(step, len(self._means) - 1)
        self.trail.set_data(*self._means[: step + 1].T)
        q, has_q = self.run.path[step], self.run.choice.method != "Adam"
        outer = plot.ellipse(q.mean, q.covariance)
        for ring, outline in zip(self.rings, ((q.mean + outer) / 2, outer), strict=True):
            ring.set(xy=outline, visible=has_q)
        aside = "" if has_q else ". Adam learns no spread: no rings."
        self.status.set_text(f"ρ = {self.run.rho:g}, step {step}{aside}")


class Curves:
    """A quantity against the step for each method, as its height above a floor."""

    def __init__(self, axes: Axes, colors: Sequence[str]) -> None:
        self.axes = axes
        self.lines = [axes.plot([], [], "o-", color=color, markevery=[])[0] for color in colors]
        axes.set_yscale("asinh", linear_width=0.03)  # Logarithmic, but with a zero.
        axes.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=0.1))
        axes.minorticks_off()
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlim=(0, STEPS), xlabel="step")
        axes.xaxis.labelpad = 0
        axes.grid(axis="y", color="#E8E8E8")

    def show(self, title: str, curves: Sequence[Array], floor: float) -> None:
        for line, curve in zip(self.lines, curves, strict=True):
            line.set_data(np.arange(len(curve)), curve - floor)
        first = [curve[0] - floor for curve in curves if np.isfinite(curve[:1]).any()]
        self.axes.set_ylim(-0.01, 3 * max([1.0, *first]))
        self.axes.set_title(title, loc="left", size=10.5)

    def go_to(self, step: int) -> None:
        for line in self.lines:
            line.set_markevery(list(range(np.size(line.get_xdata())))[: step + 1][-1:])
