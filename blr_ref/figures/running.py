"""A figure from Python: run it with any settings, look at its numbers, draw it and save it."""

from collections.abc import Iterable
from concurrent.futures import Executor
from numbers import Integral
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from blr_ref._base.files import write_atomically
from blr_ref.figures import FigureError, drawing, making, registry, results
from blr_ref.figures.making import Pair
from blr_ref.figures.report import own_data


class FigureResult:
    """The numbers of one run of a figure, as its JSON file holds them."""

    settings: results.Numbers
    statistics: results.Numbers
    data: results.Numbers

    def __init__(self, entry: registry.Entry, numbers: results.Numbers) -> None:
        self._entry, self._numbers = entry, numbers
        self.settings, self.statistics = numbers["settings"], numbers["statistics"]
        self.data = numbers["data"]

    def __repr__(self) -> str:
        return f"<FigureResult of {self._entry.name!r}: {', '.join(self.statistics)}>"

    def draw(
        self,
        panels: Iterable[str] | None = None,
        caption: bool = True,
        width: str | float | None = None,
    ) -> Figure:
        """Return a Matplotlib figure in your current style.

        `panels` are letters, such as "b" or "ac". `width` is "column", "page", "slide" or inches.
        """
        return drawing.draw(self._entry.load(), self._numbers, drawing.Look(panels, caption, width))

    def save(
        self,
        path: str | PathLike[str] = "figures",
        *,
        formats: Iterable[str] = ("png", "pdf"),
        panels: Iterable[str] | None = None,
        caption: bool = True,
        width: str | float | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the numbers and the pictures into a folder, and return the files' paths.

        They are named as by the command, so a full run's files are kept unless you `overwrite`.
        A path that ends in .png, .pdf, .svg, .pgf or .json names the one file to write instead.
        """
        path = Path(path).expanduser()
        kind = path.suffix[1:]
        if kind == "json":
            files = {path: results.encode(self._numbers)}
        elif kind in drawing.FORMATS:
            look = drawing.Look(panels, caption, width, (kind,))
            files = drawing.render(self._entry.load(), self._numbers, look, path.with_suffix(""))
        else:
            kinds = formats.split(",") if isinstance(formats, str) else formats
            look = drawing.Look(panels, caption, width, tuple(kinds))
            stem = making.stem_for(self._entry, self._numbers, path, look, overwrite)
            files = making.files_of(self._entry, self._numbers, stem, look, overwrite)
        making.prepare_folder(next(iter(files)).parent, "path")
        write_atomically(files)
        return sorted(files)


def run(
    name: str,
    *,
    quick: bool = False,
    seed: int = 0,
    jobs: int = 1,
    executor: Executor | None = None,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    **settings: object,
) -> FigureResult:
    """Run the experiment behind a figure, with any of its settings changed. Writes no file.

    Parameters
    ----------
    name
        One of the names that ``blr-ref figures --list`` prints.
    quick, seed
        Whether to make a reduced run, and the seed from which all others derive.
    jobs, executor
        Spread the independent runs over so many processes, or over an executor of yours.
    data
        Your own ``(X, y)``, for the figures that take it.
    settings
        What ``blr-ref figures NAME --list`` prints. Give a nested one as a dict,
        ``report={"batch_size": 5}``, or by its dotted name, ``**{"report.batch_size": 5}``.
    """
    entries = registry.select([name])
    if name == "all":
        raise FigureError(f"name must be one of {', '.join(each.name for each in entries)}.")
    for option, value, least in ("seed", seed, 0), ("jobs", jobs, 1):
        if not isinstance(value, Integral) or value < least:
            raise FigureError(f"{option} must be a whole number from {least}, not {value!r}.")
    own = None if data is None else _own_data(entries[0], data)
    asked = making.Run(None, int(seed), bool(quick), jobs, executor, not quick, own, settings)
    return FigureResult(entries[0], making.compute(entries[0], asked))


def _own_data(entry: registry.Entry, data: Pair) -> Pair:
    if not getattr(entry.load(), "TAKES_DATA", False):
        takers = [e.name for e in registry.FIGURES if getattr(e.load(), "TAKES_DATA", False)]
        raise FigureError(f"{entry.name} takes no data. These do: {', '.join(takers)}.")
    if not (isinstance(data, tuple | list) and len(data) == 2):
        raise FigureError(f"data must be a pair (X, y), not {type(data).__name__}.")
    try:
        own_data.read(*data)  # The study reads them again, with their names.
    except (TypeError, ValueError) as error:
        raise FigureError(f"in data, {error}") from None
    return data[0], data[1]
