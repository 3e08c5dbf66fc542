"""A tour of the playground, recorded as a GIF without a display."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from blr_ref._base.files import write_atomically
from blr_ref.figures import FigureError, style
from blr_ref.figures.making import prepare_folder

from .choices import MENUS, Choice
from .window import SIZE, TICK, Playground

_PAUSE = 1100  # Milliseconds on the last frame of a scene.

# Each scene is a choice, and the steps of its path to show.
SCENES: Sequence[tuple[Choice, Sequence[int]]] = (
    (Choice("banana", "full", "quadrature", rho=0.3), [*range(14), 16, 20, 28, 40]),
    (Choice("banana", "fixed", "delta", rho=0.8), [*range(6), *range(7, 41, 3)]),
    (
        Choice("bowl", "diagonal", "one sample", rho=0.3, start=(-3, -2)),
        [*range(10), *range(10, 41, 5)],
    ),
    (
        Choice("logistic", "full", "delta", rho=1.0, start=(-0.5, -0.2)),
        [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 5],
    ),
    (
        Choice("two wells", "diagonal", "quadrature", rho=0.2, start=(-2.8, 1.8)),
        [*range(14), 16, 20, 28, 40],
    ),
)


class _Canvas(FigureCanvasAgg):
    def draw_idle(self, *args: object, **kwargs: object) -> None:
        """Draw once a frame, and not after each control that is set."""


def save(path: Path) -> None:
    """Write the tour to `path`, which keeps its old contents unless all goes well."""
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise FigureError(f"--save needs a file name that ends in .gif, not {path}.")
    prepare_folder(path.parent, "--save")
    with style.context():
        frames, durations = zip(*_frames(), strict=True)
    # With one palette and no dithering, a frame stores only the pixels that changed.
    sample = Image.fromarray(np.vstack(frames[:: max(len(frames) // 8, 1)]))
    palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=list(durations), loop=0)
    write_atomically({path: file.getvalue()})


def _frames() -> Iterator[tuple[Image.Image, int]]:
    canvas = _Canvas(Figure(figsize=SIZE, dpi=100))
    playground = Playground(canvas.figure)
    for choice, steps in SCENES:
        for key, menu in playground.menus.items():
            menu.set_active(list(MENUS[key]).index(getattr(choice, key)))
        playground.slider.set_val(choice.rho)
        playground.choose(start=choice.start)
        for count, step in enumerate(steps, start=1):
            playground.go_to(step)
            canvas.draw()
            frame = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            yield frame, _PAUSE if count == len(steps) else TICK + 30
