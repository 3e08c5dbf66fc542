"""The ``blr-ref`` command. Numba and Matplotlib load only once there is a figure to make."""

import argparse
import io
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from blr_ref import __version__
from blr_ref.figures import FigureError, registry


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe has no Greek, for one.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        arguments.command(arguments)
    except (FigureError, OSError) as error:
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
    add("--list", action="store_true", help="list the figures and exit")
    add("--replot", action="store_true", help="redraw from NAME.json without running anything")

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


def _figures(arguments: argparse.Namespace) -> None:
    entries = registry.select(arguments.names)
    if arguments.list:
        _list_figures()
        return

    from blr_ref.figures import making

    folder = arguments.out.expanduser()
    run = making.Run(folder, arguments.seed, arguments.quick, arguments.jobs, progress=True)
    making.check(entries, run, replot=arguments.replot)
    for entry in entries:
        print(f"{entry.name}: {entry.description}", flush=True)
        start = time.perf_counter()
        stem = (making.replot if arguments.replot else making.make)(entry, run)
        if stem.name != entry.name:
            print(f"  kept the existing {folder / entry.name}.*, which is not a preview")
        written = ".png and .pdf" if arguments.replot else ".png, .pdf and .json"
        print(f"  wrote {stem}{written} in {time.perf_counter() - start:.1f} s", flush=True)


def _explore(arguments: argparse.Namespace) -> None:
    from blr_ref.figures.explore import tour, window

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
