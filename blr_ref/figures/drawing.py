"""Laying out a study's panels and caption at a width, and turning them into files."""

import math
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from blr_ref.figures import style
from blr_ref.figures.errors import FigureError
from blr_ref.figures.study import Result, Study

FORMATS = ("png", "pdf", "svg", "pgf")
WIDTHS = {"column": 3.4, "page": 8.5, "slide": 12.0}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_PREVIEW = "PREVIEW: a reduced run (--quick), not the full protocol"


@dataclass(frozen=True)
class Look:
    """How to draw a result. `sheet` is a Matplotlib style, which otherwise is the current one."""

    panels: Iterable[str] | None = None
    caption: bool = True
    width: str | float | None = None
    formats: tuple[str, ...] = ("png", "pdf")
    sheet: str | None = None

    def __post_init__(self) -> None:
        width = self.width
        named = width is None or (isinstance(width, str) and width in WIDTHS)
        if not (named or (isinstance(width, Real) and 2 <= float(width) <= 100)):
            raise FigureError(
                f"width must be {', '.join(WIDTHS)} or from 2 to 100 inches, not {width!r}."
            )
        if not self.formats or not set(self.formats) <= set(FORMATS):
            raise FigureError(
                f"formats must be among {', '.join(FORMATS)}, not {', '.join(self.formats)!r}."
            )
        program = matplotlib.rcParams["pgf.texsystem"]
        if "pgf" in self.formats and not shutil.which(program):
            raise FigureError(
                f"the pgf format needs LaTeX, and {program} is not on the PATH. Install it, "
                "name another program as pgf.texsystem in your style, or choose pdf or svg."
            )

    def suffix(self, study: Study) -> str:
        """What sets the names of these pictures apart from those of the whole figure."""
        parts = [
            self.panels is not None and "".join(study.chosen(self.panels, None)),
            f"{self.width:g}in" if isinstance(self.width, int | float) else self.width,
            not self.caption and "nocaption",
            self.sheet and Path(self.sheet).stem,
        ]
        return f"-view-{'-'.join(str(part) for part in parts if part)}" if any(parts) else ""


def draw(study: Study, result: Result, look: Look) -> Figure:
    """Return the chosen panels, in as many columns as leave their text room."""
    panels = study.chosen(look.panels, result)

    def lettered(letters: list[str], text: str) -> str:
        return f"({', '.join(letters)}) {text}" if len(panels) > 1 else text

    with style.filled_in(_scale(look, len(panels))):
        em = matplotlib.rcParams["font.size"] / 72
        width = _inches(look, len(panels))
        columns = max(1, min(study.columns, len(panels), int(width / (19 * em))))
        rows = math.ceil(len(panels) / columns)
        figure = Figure(layout="constrained")
        captions: dict[str, list[str]] = {}  # One that several panels share is given once.
        for index, (letter, panel) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, index + 1)
            for axis in "xy":  # Ticks are made later, when our style no longer holds.
                size = FontProperties(size=matplotlib.rcParams[f"{axis}tick.labelsize"]).get_size()  # type: ignore[index]
                axes.tick_params(axis, which="both", labelsize=size)  # type: ignore[arg-type]
            axes.set_title(panel.title)
            captions.setdefault(panel.draw(axes, result), []).append(letter)
            title = lettered([letter], axes.get_title(matplotlib.rcParams["axes.titlelocation"]))
            room = width / columns - 5.5 * em
            axes.set_title(_wrap(title, room, matplotlib.rcParams["axes.titlesize"]))
        lines, text = 0, " ".join(lettered(each, text) for text, each in captions.items() if text)
        if look.caption and (caption := _wrap(text, width - em, "small")):
            figure.supxlabel(caption, x=0.5 * em / width, ha="left", fontsize="small", alpha=0.8)
            lines += caption.count("\n") + 1
        if result.quick:
            stamp = _wrap(_PREVIEW, 0.85 * width, "small")
            figure.suptitle(stamp, fontsize="small", color=style.VERMILION, weight="bold")
            lines += stamp.count("\n") + 1
        height = min(max(0.72 * width / columns, 22 * em), 5.8)
        figure.set_size_inches(width, rows * height + 1.05 * em * lines)
    return figure


def render(study: Study, result: Result, look: Look, stem: Path) -> dict[Path, bytes]:
    """Return the contents of STEM.png and so on, and of any images that a PGF file includes."""
    figure = draw(study, result, look)
    with style.filled_in(), tempfile.TemporaryDirectory() as folder:
        for kind in look.formats:
            options = {"metadata": _UNDATED[kind]} if kind in _UNDATED else {}
            figure.savefig(Path(folder, f"{stem.name}.{kind}"), **options)  # type: ignore[arg-type]
            if "pgf" not in look.formats:  # Laying out is most of the cost, and is now done.
                figure.set_layout_engine("none")
        return {stem.with_name(file.name): file.read_bytes() for file in Path(folder).iterdir()}


def _scale(look: Look, count: int) -> dict[str, float]:
    """Sizes of text and lines that suit the width."""
    if look.width == "slide":
        font = 20 if count == 1 else 15
    else:
        font = 8 if _inches(look, count) < 4 else 10
    ratios = {"font.size": 1, "lines.linewidth": 0.16, "lines.markersize": 0.45}
    ratios |= {"xtick.major.pad": 0.35, "ytick.major.pad": 0.35, "axes.titlepad": 0.6}
    return {key: ratio * font for key, ratio in ratios.items()}


def _inches(look: Look, count: int) -> float:
    if look.width is not None:
        return WIDTHS[look.width] if isinstance(look.width, str) else float(look.width)
    if style.is_the_users("figure.figsize"):
        return matplotlib.rcParams["figure.figsize"][0]
    return WIDTHS["page"] if count > 1 else 5.5


def _wrap(text: str, inches: float, size: str | float) -> str:
    """Break text into lines of that width, but never inside a formula."""
    font = FontProperties(size=size)

    def measure(word: str) -> float:
        is_math = len(re.findall(r"(?<!\\)\$", word)) > 1
        return text_to_path.get_text_width_height_descent(word, font, is_math)[0] / 72

    space, room = measure("x x") - measure("xx"), 0.0
    lines: list[list[str]] = []
    for word in re.findall(r"(?:\\\$|\$[^$]*\$|\S)+", text):
        length = 1.04 * (measure(word) + space)  # Hinting widens small text.
        if length > room:
            lines.append([])
            room = inches
        lines[-1].append(word)
        room -= length
    return "\n".join(" ".join(line) for line in lines)
