"""A figure from Python: run it with any settings, look at its numbers, draw it and save it."""

from collections.abc import Iterable
from concurrent.futures import Executor
from numbers import Integral
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from blr_ref._base.files import write_atomically
from blr_ref.figures import drawing, making, own_data, registry, results
from blr_ref.figures.errors import FigureError, prepare_folder
from blr_ref.figures.study import Numbers, Result, Run


class FigureResult:
    """The numbers of one run of a figure, as its JSON file holds them.

    Attributes
    ----------
    settings : those that the run used
    statistics : the numbers that sum it up
    data : what is drawn

    Examples
    --------
    >>> run("smoothing", quick=True)
    <FigureResult of 'smoothing': bumpy, wall, wells>
    """

    settings: Numbers
    statistics: Numbers
    data: Numbers

    def __init__(self, entry: registry.Entry, result: Result) -> None:
        self._entry, self._result = entry, result
        self.settings, self.statistics, self.data = result.settings, result.statistics, result.data

    def __repr__(self) -> str:
        return f"<FigureResult of {self._entry.name!r}: {', '.join(self.statistics)}>"

    def draw(
        self,
        panels: Iterable[str] | None = None,
        caption: bool = True,
        width: str | float | None = None,
    ) -> Figure:
        """Return a Matplotlib figure in your current style, with or without its `caption`.

        `panels` are letters, such as "b" or "ac". `width` is "column", "page", "slide" or inches.
        """
        return drawing.draw(self._entry.load(), self._result, drawing.Look(panels, caption, width))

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

        Parameters
        ----------
        path, formats
            The folder or file, and the kinds of picture.
        panels, caption, width
            As in `draw`.
        """
        path = Path(path).expanduser()
        kind = path.suffix[1:]
        if kind == "json":
            contents = {path: results.encode(self._result)}
        elif kind in drawing.FORMATS:
            look = drawing.Look(panels, caption, width, (kind,))
            contents = drawing.render(self._entry.load(), self._result, look, path.with_suffix(""))
        else:
            kinds = formats.split(",") if isinstance(formats, str) else formats
            look = drawing.Look(panels, caption, width, tuple(kinds))
            files = making.Files(self._entry, path, look, overwrite)
            prepare_folder(path, "path")
            return files.save(files.stem_for(self._result), self._result)
        prepare_folder(path.parent, "path")
        write_atomically(contents)
        return sorted(contents)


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

    Examples
    --------
    >>> list(run("smoothing", quick=True).statistics)
    ['bumpy', 'wall', 'wells']
    """
    entry, *others = registry.select([name])
    if name == "all":
        raise FigureError(f"name must be one of {', '.join(e.name for e in (entry, *others))}.")
    for option, value, least in ("seed", seed, 0), ("jobs", jobs, 1):
        if not isinstance(value, Integral) or value < least:
            raise FigureError(f"{option} must be a whole number from {least}, not {value!r}.")
    own = None if data is None else _own_data(entry, data)
    how = Run(int(seed), jobs, executor, progress=not quick, data=own)
    asked = making.request(entry, how, bool(quick), settings)
    return FigureResult(entry, making.compute(entry, how, asked))


def _own_data(entry: registry.Entry, data: object) -> own_data.Examples:
    if not entry.load().takes_data:
        takers = [each.name for each in registry.FIGURES if each.load().takes_data]
        raise FigureError(f"{entry.name} takes no data. These do: {', '.join(takers)}.")
    if not (isinstance(data, tuple | list) and len(data) == 2):
        raise FigureError(f"data must be a pair (X, y), not {type(data).__name__}.")
    try:
        return own_data.read(*data)
    except (TypeError, ValueError) as error:
        raise FigureError(f"in data, {error}") from None
