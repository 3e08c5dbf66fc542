"""A tour of the playground, recorded as a GIF without a display."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from blr_ref._base.files import write_atomically
from blr_ref.figures import style
from blr_ref.figures.errors import FigureError, prepare_folder

from .choices import Choice
from .window import SIZE, TICK, Offscreen, Playground

_PAUSE = 1800  # Milliseconds on the last frame of a stop.

# Each stop is a loss, its two methods, and the steps of their paths to show.
_SHOWN = (*range(9), 10, 12, 15, 20, 26, 34, 45, 60)
_VI = Choice(family="full", approximation="quadrature")
STOPS: Sequence[tuple[str, Choice, Choice, Sequence[int]]] = (
    ("banana", Choice(), _VI, _SHOWN),
    ("bowl", replace(_VI, family="diagonal"), replace(_VI, rho=1.0), _SHOWN),
    ("logistic", Choice(family="full"), _VI, _SHOWN),
    ("two wells", Choice("Adam", "diagonal"), Choice("IVON", "diagonal", "one sample"), _SHOWN),
)


def save(path: Path) -> None:
    """Write the tour to `path`, which keeps its old contents unless all goes well."""
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise FigureError(f"--save needs a file name that ends in .gif, not {path}.")
    prepare_folder(path.parent, "--save")
    with style.context():
        frames, durations = zip(*_frames(), strict=True)
    # With one palette and no dithering, a frame stores only the pixels that changed.
    sample = Image.fromarray(np.vstack(frames[:: max(len(frames) // 8, 1)]))
    palette = sample.quantize(255, Image.Quantize.MEDIANCUT)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=list(durations), loop=0)
    write_atomically({path: file.getvalue()})


def _frames() -> Iterator[tuple[Image.Image, int]]:
    canvas = Offscreen(Figure(figsize=SIZE, dpi=90))
    playground = Playground(canvas.figure)
    for loss, left, right, steps in STOPS:
        playground.set_loss(loss)
        playground.choices = [left, right]
        playground.update()
        for count, step in enumerate(steps, start=1):
            playground.go_to(step)
            canvas.draw()
            frame = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            yield frame, _PAUSE if count == len(steps) else 2 * TICK
