"""The controls. Any change recomputes the two paths, along which a timer moves q."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.backend_bases import MouseButton
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore
from matplotlib.figure import Figure
from matplotlib.widgets import Button, RadioButtons, Slider

from blr_ref import plot
from blr_ref.figures import style
from blr_ref.figures.errors import FigureError

from .choices import MENUS, OPTIMISERS, Choice, name
from .pictures import Curves, Picture
from .runs import STEPS, follow, remedy
from .scene import Scene, built_in

SIZE = (11.6, 7.0)
TICK = 110  # Milliseconds a step.
SIDES = ("left", "right")
_REST = 12  # Ticks at the end of a path, before it plays again.
_COLORS = plot.PALETTE[3], plot.PALETTE[0]
_KEY = (
    "Click a picture to start there. Rings: q = N(m, S⁻¹) at 1 and 2 standard deviations. "
    "Darker: lower loss.\n"
)


class Playground:
    """Fill `figure` with the playground. Keep a reference: Matplotlib holds callbacks weakly."""

    def __init__(self, figure: Figure, scenes: dict[str, Scene] | None = None) -> None:
        self.figure, self.scenes = figure, scenes or built_in()
        self.choices = [Choice(), Choice(family="full", approximation="quadrature")]
        self.side, self.clock, self.playing = 0, 0, True
        self.pictures, self.curves = [], []
        for left, color in zip((0.235, 0.635), _COLORS, strict=True):
            self.pictures.append(Picture(figure.add_axes((left, 0.39, 0.35, 0.435)), color))
            self.curves.append(Curves(figure.add_axes((left, 0.13, 0.35, 0.155)), _COLORS))
        self.key = figure.text(0.235, 0.015, "", size=9.5, color="#444444", linespacing=1.4)
        self._add_controls()
        self.set_loss("yours" if "yours" in self.scenes else "banana")
        figure.canvas.mpl_connect("button_press_event", self._click)
        figure.canvas.mpl_connect("key_press_event", self._press)
        self.timer = figure.canvas.new_timer(interval=TICK)
        self.timer.add_callback(self.tick)
        figure.canvas.mpl_connect("close_event", lambda _: self.timer.stop())

    def set_loss(self, label: str) -> None:
        """Show another loss, from its own start and with step sizes that suit it."""
        self.loss, self.scene = label, self.scenes[label]
        self.start = self.scene.start
        self.choices = [replace(choice, rho=None) for choice in self.choices]
        for picture in self.pictures:
            picture.shade(self.scene)
        exact = "Dashed: the exact posterior p ∝ exp(−ℓ), around the same 39% and 86% of the mass."
        none = "No exact posterior: exp(−ℓ) does not die away near this view."
        self.key.set_text(f"{_KEY}{exact if self.scene.exact else none} {self.scene.note}")
        self.update()

    def choose(self, **changes: Any) -> None:
        """Change one side's method. Under a new ρ the step stays, so that q follows the slider."""
        choice = replace(self.choices[self.side], **changes)
        if choice.method in OPTIMISERS and changes.keys() & {"family", "approximation"}:
            choice = replace(choice, method="plain rule")
        self.choices[self.side] = replace(choice, **OPTIMISERS.get(choice.method, {}))  # type: ignore[arg-type]
        self.update(self.clock if "rho" in changes else 0)

    def update(self, step: int = 0) -> None:
        """Make the pictures, the curves and the controls agree with the choices."""
        scene, start = self.scene, self.start
        self.runs = runs = [follow(scene, start, choice) for choice in self.choices]
        for picture, run in zip(self.pictures, runs, strict=True):
            message = run.trouble and f"{run.trouble}\n{remedy(scene, start, run)}"
            picture.show(run, name(run.choice, conjugate=self.loss == "bowl"), message)
        losses = [run.losses for run in runs]
        least = float(np.nanmin(np.concatenate([*losses, scene.view[1].ravel()])))
        self.curves[0].show("The loss at the mean, ℓ(m), above the least seen", losses, least)
        objectives = [run.objectives[: 0 if run.choice.method == "Adam" else None] for run in runs]
        title = r"The objective $L(q) = \mathbb{E}_q[\ell] - H(q)$"
        if scene.exact:
            title, least = title + ", plus log Z: KL(q ‖ p)", -scene.exact.log_z
        else:
            title += ", above the least seen"
            least = min((v for v in np.concatenate(objectives) if np.isfinite(v)), default=0)
        self.curves[1].show(title, objectives, least)

        shown = vars(self.choices[self.side]) | {"loss": self.loss, "side": SIDES[self.side]}
        for key, menu in self.menus.items():
            menu.eventson = False
            menu.activecolor = "black" if key == "loss" else _COLORS[self.side]
            menu.set_active([label.get_text() for label in menu.labels].index(shown[key]))
            menu.eventson = True
        self.slider.eventson = False
        self.slider.set_val(runs[self.side].rho)
        self.slider.poly.set_color(_COLORS[self.side])
        self.slider.eventson = True
        self.go_to(step)

    def tick(self) -> None:
        """Unless paused, move on by one step; at the end, rest and start again."""
        if self.playing:
            self.go_to((self.clock + 1) % (STEPS + _REST))

    def go_to(self, step: int) -> None:
        self.clock = step
        for picture, curves in zip(self.pictures, self.curves, strict=True):
            picture.go_to(step)
            curves.go_to(step)
        self.buttons["Pause"].label.set_text("Pause" if self.playing else "Play")
        self.figure.canvas.draw_idle()

    def _move(self, by: int) -> None:
        """Take single steps, which pauses. No step at all switches between pause and play."""
        self.playing = not (by or self.playing)
        self.go_to(min(max(min(self.clock, STEPS) + by, 0), STEPS))

    def _add_controls(self) -> None:
        self.menus: dict[str, RadioButtons] = {}
        menus: dict[str, Sequence[str]] = {"loss": list(self.scenes), "side": SIDES, **MENUS}
        top = 0.965
        for key, options in menus.items():
            height = 0.031 * len(options)
            heading = "Side to change" if key == "side" else key.capitalize()
            self.figure.text(0.02, top, heading, weight="bold")
            axes = self.figure.add_axes((0.003, top - height - 0.02, 0.15, height + 0.03))
            axes.set_frame_on(False)
            self.menus[key] = RadioButtons(axes, options, useblit=False, radio_props={"s": 55})
            self.menus[key].drawon = False  # It would draw the old path first.
            self.menus[key].on_clicked(partial(self._select, key))
            top -= height + 0.045
        self.figure.text(0.02, top, "Step size ρ", weight="bold")
        axes = self.figure.add_axes((0.025, top - 0.05, 0.125, 0.035), xscale="log")
        rhos = [float(f"{m}e{e}") for e in (-4, -3, -2) for m in range(10, 100, 5)] + [1.0]
        self.slider = Slider(axes, "", 0.001, 1, valstep=rhos, valfmt=" %g", initcolor="none")
        axes.minorticks_off()
        self.slider.on_changed(lambda rho: self.choose(rho=float(rho)))
        actions: dict[str, tuple[float, float, Callable[[object], None]]] = {
            "auto": (0.122, top - 0.01, lambda _: self.choose(rho=None)),
            "Back": (0.018, 0.03, lambda _: self._move(-1)),
            "Pause": (0.07, 0.03, lambda _: self._move(0)),
            "Step": (0.122, 0.03, lambda _: self._move(1)),
        }
        self.buttons: dict[str, Button] = {}
        for label, (x, y, action) in actions.items():
            axes = self.figure.add_axes((x, y, 0.048, 0.036))
            axes.spines[:].set_visible(False)
            self.buttons[label] = Button(axes, label, useblit=False)
            self.buttons[label].on_clicked(action)

    def _select(self, key: str, label: Any) -> None:
        if key == "loss":
            self.set_loss(label)
        elif key == "side":
            self.side = SIDES.index(label)
            self.update(self.clock)
        else:
            self.choose(**{key: label})

    def _click(self, event: Any) -> None:
        inside = any(event.inaxes is picture.axes for picture in self.pictures)
        zooming = self.figure.canvas.widgetlock.locked()
        if inside and event.button == MouseButton.LEFT and not zooming:
            self.start = float(event.xdata), float(event.ydata)
            self.update()

    def _press(self, event: Any) -> None:
        if (by := {"left": -1, " ": 0, "right": 1}.get(event.key)) is not None:
            self._move(by)


class Offscreen(FigureCanvasAgg):
    def draw_idle(self, *args: object, **kwargs: object) -> None:
        """Draw when asked to, and not after each control that is set."""


def still(scenes: dict[str, Scene]) -> Figure:
    """The window at its last step, without a display."""
    with style.context():
        playground = Playground(Offscreen(Figure(figsize=SIZE)).figure, scenes)
        playground.go_to(STEPS)
    return playground.figure


def show(scenes: dict[str, Scene] | None = None) -> Figure:
    """Open the window, and return its figure when it is closed. In a notebook, return at once."""
    from matplotlib import pyplot

    advice = (
        "Instead, `blr-ref explore --save explore.gif` writes a tour of the playground, and "
        "`blr-ref figures --quick` draws the report's figures."
        if scenes is None
        else "Pass show=False for a still picture."
    )
    with style.context():
        try:
            figure = pyplot.figure("blr-ref explore", figsize=SIZE)
        except (ImportError, RuntimeError) as error:
            raise FigureError(f"there is no display to draw on ({error}). {advice}") from None
        if isinstance(figure.canvas, FigureCanvasWebAggCore):  # A browser draws it, as in Jupyter.
            playground = vars(figure)["playground"] = Playground(figure, scenes)  # Kept alive.
            playground.timer.start()
            pyplot.show()
            return figure
        try:
            if figure.canvas.required_interactive_framework is None:
                raise FigureError(
                    "there is no display, or no window toolkit such as Tk or Qt (Matplotlib's "
                    f"backend is {pyplot.get_backend()}). In Jupyter, install ipympl and first "
                    f"run `%matplotlib widget`. {advice}"
                )
            playground = Playground(figure, scenes)
            playground.timer.start()
            pyplot.show(block=True)
        finally:
            pyplot.close(figure)
    return figure
