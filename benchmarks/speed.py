"""Race every workload against its peers: python benchmarks/speed.py [WORD …] [--save]

Needs the `benchmarks` extra and a clone. docs/performance.md has the method and the last results.
"""

from timing import duration, race  # isort: skip

import argparse
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import release

KERNELS = ["gradient", "svm", "ivon", "dqn"]  # The release has races of the same names for these.
MODULES = [*KERNELS, "reference", "posterior", "start_up"]
COMPILED_JAX = "JAX, compiled loop", "lax.scan"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEAD = "| Workload | Ours | Peer | Theirs | Ratio |\n" + "| --- " * 5 + "|"
MARKS = {  # by a word in the peer's name
    "JAX": ("JAX, BlackJAX or NumPyro", "o", "#0072B2"),
    "PyTorch": ("PyTorch", "s", "#D55E00"),
    "NumPy": ("NumPy, by hand", "^", "#009E73"),
    "scikit-learn": ("scikit-learn", "D", "#CC79A7"),
    release.NAME: (release.NAME, "x", "black"),
}


class Result(NamedTuple):
    name: str
    unit: str
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        ours, theirs = f"{duration(self.ours)} a {self.unit}", duration(self.theirs)
        return f"| {self.name} | {ours} | {self.peer} | {theirs} | {self.ratio:.3g}× |"


def results_of(module: str) -> Iterator[Result]:
    """Each workload takes turns with all of its peers."""
    entries = import_module(f"workloads.{module}").RACES
    for name in dict.fromkeys(entry.name for entry in entries):
        rivals, units = {}, {}
        for entry in (entry for entry in entries if entry.name == name):
            rivals["ours"], rivals[entry.peer] = entry.prepare()
            units["ours"], units[entry.peer] = entry.units
        if module in KERNELS:
            rivals[release.NAME] = release.workload(module, name, units["ours"])
            units[release.NAME] = units["ours"]
        times = {who: seconds / units[who] for who, seconds in race(rivals).items()}
        ours = times.pop("ours")
        yield from (Result(name, entry.unit, ours, *peer) for peer in times.items())


def summary(results: list[Result]) -> str:
    lines = [
        "| Against | Workloads | Least ratio | Geometric mean | Greatest |",
        "| --- " * 5 + "|",
    ]
    for label, peers in ("Compiled JAX", COMPILED_JAX), ("The release", [release.NAME]):
        if ratios := [result.ratio for result in results if result.peer in peers]:
            cells = (f"{of(ratios):.3g}×" for of in (min, geometric_mean, max))
            lines.append(f"| {label} | {len(ratios)} | {' | '.join(cells)} |")
    return "\n".join(lines)


def save(block: str, text: str) -> None:
    """Replace what stands between two comments on the page."""
    pattern = rf"(?s)(?<=<!-- {block} -->\n).*?(?=<!-- end of {block} -->)"
    PAGE.write_text(re.sub(pattern, lambda _: text + "\n", PAGE.read_text("utf-8")), "utf-8")


def chart(results: list[Result]) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(result.name for result in results))
    figure = Figure(figsize=(9, 1.3 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="grey")
    for word, (label, marker, color) in MARKS.items():
        own = [r for r in results if word in re.sub("lax.scan|NumPyro|, NumPy's.*", "JAX", r.peer)]
        rows = [names.index(result.name) for result in own]
        axes.plot([result.ratio for result in own], rows, marker, color=color, label=label)
    axes.set_yticks(range(len(names)), [name.replace("`", "") for name in names], fontsize=8.5)
    axes.set(xscale="log", ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel("the peer's time over ours (right of 1, we are faster)")
    axes.xaxis.set_major_formatter("{x:g}×"), axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(MARKS), fontsize=8.5, frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help=f"any of {', '.join(MODULES)}")
    parser.add_argument("--save", action="store_true", help="rewrite the tables and chart in docs/")
    options = parser.parse_args()
    if set(options.words) - set(MODULES) or (options.words and options.save):
        parser.error(f"choose from {', '.join(MODULES)}; --save needs them all, so name none.")
    results = []
    print(HEAD)
    for module in options.words or MODULES:
        for result in results_of(module):
            print(result, flush=True)
            results.append(result)
    print("\n" + summary(results))
    if options.save:
        save("summary", summary(results))
        save("table", "\n".join(map(str, [HEAD, *results])))
        chart(results)


if __name__ == "__main__":
    main()
