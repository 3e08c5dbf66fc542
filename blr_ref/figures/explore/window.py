"""The controls and the picture. Any change recomputes the path, along which a timer moves q."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.backend_bases import MouseButton
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.widgets import RadioButtons, Slider

from blr_ref import plot
from blr_ref.figures import FigureError, style

from .choices import MENUS, STEPS, Choice, follow, name
from .landscapes import LIMITS, LOSSES

SIZE = (8.8, 5.4)
TICK = 90  # Milliseconds a step.
_REST = 12  # Ticks at the end of a path, before it plays again.
_SHADES = LinearSegmentedColormap.from_list("loss", ["#4A9BD0", "#BFDFF2", "#FFFFFF"])
_COLOR = style.VERMILION


class Playground:
    """Fill `figure` with the playground. Keep a reference: Matplotlib holds callbacks weakly."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.choice = figure, Choice()
        self._add_picture()
        self._add_controls()
        self._shade()
        self.choose()
        figure.canvas.mpl_connect("button_press_event", self._click)
        self.timer = figure.canvas.new_timer(interval=TICK)
        self.timer.add_callback(self.tick)
        figure.canvas.mpl_connect("close_event", lambda _: self.timer.stop())

    def choose(self, **changes: Any) -> None:
        """Change the choice. Under a new ρ the step stays, so that q follows the slider."""
        self.choice = replace(self.choice, **changes)
        if "loss" in changes:
            self._shade()
        self.path, failure = follow(self.choice)
        self._means = np.array([q.mean for q in self.path])
        self._ahead.set_data(*self._means.T)
        self._start.set_data(*self._means[:1].T)
        self.title.set_text(name(self.choice))
        self.message.set_text(failure)
        self.go_to(self._clock if "rho" in changes else 0)

    def tick(self) -> None:
        """Move on by one step; at the end, rest and start again."""
        self.go_to(self._clock + 1 if self._clock + 1 < len(self.path) + _REST else 0)

    def go_to(self, step: int) -> None:
        self._clock: int = step
        step = min(step, len(self.path) - 1)
        self.trail.set_data(*self._means[: step + 1].T)
        q = self.path[step]
        outer = plot.ellipse(q.mean, q.covariance)
        self.rings[0].set_xy((q.mean + outer) / 2)
        self.rings[1].set_xy(outer)
        self._counter.set_text(f"step {step} of {STEPS}")
        self.figure.canvas.draw_idle()

    def _add_picture(self) -> None:
        self.axes = axes = self.figure.add_axes((0.29, 0.085, 0.69, 0.83))
        axes.set(xlim=LIMITS[0], ylim=LIMITS[1], aspect="equal", xlabel="θ₁", ylabel="θ₂")
        axes.spines[:].set(visible=True, color=style.GREY)
        axes.xaxis.labelpad = axes.yaxis.labelpad = 0
        self.title = axes.set_title("", loc="left", fontsize=13, weight="bold", pad=9)
        (self._ahead,) = axes.plot([], [], color=_COLOR, linewidth=1, alpha=0.35)
        (self.trail,) = axes.plot([], [], "o-", color=_COLOR, markersize=3.5)
        (self._start,) = axes.plot([], [], "o", color=style.BLACK, mfc="white", markersize=7)
        self.rings = [
            Polygon([[0, 0]], facecolor=("#FFE9C2", alpha), edgecolor=_COLOR, zorder=1.9)
            for alpha in (0.6, 0.4)
        ]
        for ring in self.rings:
            axes.add_patch(ring)
        write = partial(axes.text, transform=axes.transAxes)
        self._counter = write(0.98, 0.975, "", ha="right", va="top")
        box = {"facecolor": "white", "edgecolor": _COLOR, "boxstyle": "round,pad=0.5"}
        self.message = write(0.5, 0.05, "", ha="center", va="bottom", bbox=box)
        self._contours: Any = None

    def _add_controls(self) -> None:
        self.menus: dict[str, RadioButtons] = {}
        top, row = 0.93, 0.041
        for key, options in MENUS.items():
            height = row * len(options)
            axes = self.figure.add_axes((0.01, top - height - 0.015, 0.2, height + 0.025))
            axes.set_frame_on(False)
            self._heading(top, key.capitalize())
            self.menus[key] = RadioButtons(
                axes,
                list(options),
                active=list(options).index(getattr(self.choice, key)),
                activecolor=_COLOR,
                useblit=False,
                radio_props={"s": 55},
            )
            self.menus[key].drawon = False  # It would draw the old path first.
            self.menus[key].on_clicked(partial(self._select, key))
            top -= height + 0.055
        self._heading(top, "Step size ρ")
        axes = self.figure.add_axes((0.033, top - 0.055, 0.155, 0.045))
        rhos = np.arange(1, 101) / 100  # Listed, so that the last is exactly 1.
        self.slider = Slider(
            axes, "", 0.01, 1, valinit=self.choice.rho, valstep=rhos, valfmt=" %.2f", color=_COLOR
        )
        self.slider.vline.set_visible(False)
        self.slider.on_changed(lambda rho: self.choose(rho=float(rho)))
        hint = (
            "Click the picture to start there.\nRings: q at 1 and 2 std.\nDarker blue: lower loss."
        )
        self.figure.text(0.025, 0.03, hint, fontsize=8.5, color="#444444", linespacing=1.4)

    def _heading(self, y: float, text: str) -> None:
        self.figure.text(0.025, y + 0.004, text, weight="bold")

    def _shade(self) -> None:
        if self._contours is not None:
            self._contours.remove()
        x, y = np.meshgrid(*(np.linspace(*limits, 161) for limits in LIMITS))
        values = LOSSES[self.choice.loss].values(np.stack([x, y], axis=-1))
        height = np.sqrt(values - values.min())  # Evenly spaced contours in a bowl.
        levels = np.linspace(0, np.quantile(height, 0.85), 11)
        self._contours = self.axes.contourf(x, y, height, levels, cmap=_SHADES, zorder=0)

    def _select(self, key: str, label: str | None) -> None:
        self.choose(**{key: label})

    def _click(self, event: Any) -> None:
        zooming = self.figure.canvas.widgetlock.locked()
        if event.inaxes is self.axes and event.button == MouseButton.LEFT and not zooming:
            self.choose(start=(float(event.xdata), float(event.ydata)))


def show() -> None:
    """Open the window, and return when it is closed."""
    from matplotlib import pyplot

    advice = "Write an animation instead: blr-ref explore --save explore.gif"
    with style.context():
        try:
            figure = pyplot.figure("blr-ref explore", figsize=SIZE)
        except (ImportError, RuntimeError) as error:
            raise FigureError(f"there is no display to draw on ({error}). {advice}") from None
        try:
            if figure.canvas.required_interactive_framework is None:
                raise FigureError(
                    "there is no display, or no window toolkit such as Tk or Qt (Matplotlib's "
                    f"backend is {pyplot.get_backend()}). {advice}"
                )
            playground = Playground(figure)
            playground.timer.start()
            pyplot.show(block=True)
        finally:
            pyplot.close(figure)
