"""The ``blr-ref`` command. Numba and Matplotlib load only once there is a figure to make."""

import argparse
import io
import json
import runpy
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from blr_ref import __version__, check_equations
from blr_ref.figures import registry
from blr_ref.figures.errors import FigureError


class _CheckError(Exception):
    """The document did not pass, or its symbols could not be loaded."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe has no Greek, for one.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        arguments.command(arguments)
    except (FigureError, OSError, _CheckError) as error:
        print(f"blr-ref: error: {error}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, SystemError) as error:
        if not _is_interrupt(error):
            raise
        advice = " Run the same command to resume." if arguments.command is _figures else ""
        print(f"\nblr-ref: interrupted.{advice}", file=sys.stderr)
        return 130
    return 0


def _is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is the cause: inside a Numba kernel it surfaces as a SystemError."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="blr-ref", description="A reference implementation of the Bayesian Learning Rule."
    )
    parser.add_argument("--version", action="version", version=f"blr-ref {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    figures = commands.add_parser(
        "figures",
        help="run the experiments and draw their figures",
        description="Run experiments and write NAME.png, NAME.pdf and NAME.json for each.",
    )
    figures.set_defaults(command=_figures)
    add = figures.add_argument
    defaults = " ".join(entry.name for entry in registry.select([]))
    add("names", nargs="*", metavar="NAME", help=f"figures to make, or all (default: {defaults})")
    add("--out", type=Path, default="figures", metavar="DIR", help="folder (default: figures)")
    add("--seed", type=_integer_from(0), default=0, metavar="N", help="random seed (default: 0)")
    add("--quick", action="store_true", help="make small previews; full-size results are kept")
    add("--jobs", type=_integer_from(1), default=1, metavar="N", help="processes (default: 1)")
    add("--list", action="store_true", help="list the figures, or NAME's settings and panels")
    add("--replot", action="store_true", help="redraw from NAME.json without running anything")
    add(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a setting, such as noise=0.3 or sizes=2,8,1; may be repeated",
    )
    add("--panels", metavar="LETTERS", help="draw only these panels, such as b or a,c")
    add("--width", type=_width, help="column, page, slide or a number of inches")
    add("--no-caption", action="store_true", help="leave out the caption")
    add("--format", default="png,pdf", help="any of png,pdf,svg,pgf (default: png,pdf)")
    add("--style", metavar="FILE_OR_NAME", help="a Matplotlib style")
    add("--overwrite", action="store_true", help="write NAME.* even over a full run's files")

    check = commands.add_parser(
        "check",
        help="test the displayed equations of a document",
        description="Evaluate each displayed equation. The status is 1 if any is false or unread.",
    )
    check.set_defaults(command=_check)
    check.add_argument("file", type=Path, metavar="FILE", help="a .tex, .md or .ipynb file")
    check.add_argument(
        "--symbols",
        type=Path,
        metavar="FILE.py",
        help="a script to run: its `symbols` (a dict, or a function), or else its variables",
    )

    explore = commands.add_parser(
        "explore",
        help="watch the rule move q over a loss, in a window",
        description="Choose a loss, a family and an approximation, click a start, and drag rho.",
    )
    explore.set_defaults(command=_explore)
    explore.add_argument(
        "--save", type=Path, metavar="FILE.gif", help="write an animated tour; needs no display"
    )
    return parser


def _integer_from(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, not {text}")
        return int(text)

    return integer


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    return name.strip(), value


def _width(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _figures(arguments: argparse.Namespace) -> None:
    entries = registry.select(arguments.names)
    if arguments.list:
        _describe(entries) if arguments.names else _list_figures()
        return

    from blr_ref.figures import drawing, making, settings, study, style

    folder = arguments.out.expanduser()
    run = study.Run(arguments.seed, arguments.jobs, None, folder / ".checkpoints", progress=True)
    formats = tuple(dict.fromkeys(arguments.format.lower().replace(",", " ").split()))
    with style.sheet(arguments.style):
        look = drawing.Look(
            arguments.panels, not arguments.no_caption, arguments.width, formats, arguments.style
        )
        planned = []  # Every figure is checked before work starts on any.
        for entry in entries:
            files = making.Files(entry, folder, look, arguments.overwrite)
            changes = {key: settings.parse(entry.load(), key, text) for key, text in arguments.set}
            try:
                asked = making.request(entry, run, arguments.quick, changes)
                if arguments.replot:
                    stem, saved = files.find(asked, bool(changes))
                else:
                    stem, saved = files.stem_for(asked), None
                files.check(stem, saved)
            except FigureError as error:
                raise FigureError(f"{entry.name}: {error}") from None
            planned.append((entry, files, asked, stem, saved))

        pictures = []
        for entry, files, asked, stem, saved in planned:
            print(f"{entry.name}: {entry.description}", flush=True)
            start = time.perf_counter()
            if saved:
                written = files.replot(stem, saved)
            else:
                result = making.compute(entry, run, asked)
                written = files.save(stem := files.stem_for(result), result)
            if stem.name != entry.name:
                print(f"  kept the existing {folder / entry.name}.*; --overwrite replaces it")
            names, seconds = ", ".join(map(str, written)), time.perf_counter() - start
            print(f"  wrote {names} in {seconds:.1f} s", flush=True)
            pictures += [path.resolve() for path in written if path.suffix == f".{formats[0]}"]
    if len(entries) > 1:
        print("\nThe pictures:", *pictures, sep="\n  ")


def _describe(entries: Sequence[registry.Entry]) -> None:
    from blr_ref.figures.settings import flatten

    for entry in entries:
        study = entry.load()
        print(f"{entry.name}: {entry.description}\n\nSettings (--set NAME=VALUE):")
        quick, choices = flatten(study.quick), study.choices
        for name, value in flatten(study.settings).items():
            notes = f"  (--quick: {json.dumps(quick[name])})" if name in quick else ""
            notes += f"  (one of {', '.join(choices[name])})" if name in choices else ""
            print(f"  {name} = {json.dumps(value)}{notes}")
        print("\nPanels (--panels LETTERS):")
        for letter, panel in study.chosen(None, None).items():
            print(f"  {letter}  {panel.title}")
        print()


def _check(arguments: argparse.Namespace) -> None:
    symbols, path = None, sys.path.copy()
    try:
        if arguments.symbols:
            script = arguments.symbols.expanduser()
            sys.path.insert(0, str(script.resolve().parent))  # It may import the code under test.
            names = runpy.run_path(str(script))
            symbols = names.get("symbols", {k: x for k, x in names.items() if k[0] != "_"})
        try:
            print(check_equations(arguments.file.expanduser(), symbols))
        except (AssertionError, ValueError, TypeError) as error:
            raise _CheckError(error) from None
    finally:
        sys.path[:] = path


def _explore(arguments: argparse.Namespace) -> None:
    from blr_ref.figures.playground import tour, window

    if arguments.save is None:
        window.show()
    else:
        path = arguments.save.expanduser()
        tour.save(path)
        print(f"wrote {path}")


def _list_figures() -> None:
    width = max(len(entry.name) for entry in registry.FIGURES)
    for entry in registry.FIGURES:
        print(f"{entry.name:{width}} {'*' if entry.default else ' '} {entry.description}")
    print("\n* made when no name is given; `all` makes every figure")
