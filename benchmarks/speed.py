"""Race every workload against its peers: python benchmarks/speed.py [WORD …] [--save]

Needs the `benchmarks` extra and a clone. docs/performance.md has the method and the last results.
"""

from timing import duration, processor, race  # isort: skip

import argparse
import platform
import re
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

MODULES = ["gradient", "svm", "ivon", "dqn", "reference", "posterior", "start_up"]
COMPILED_JAX = {"JAX, compiled loop", "lax.scan"}
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEAD = "| Workload | Our time | Compiled JAX | Other peers |\n" + "| --- " * 4 + "|"
MARKS = {  # by a pattern in the peer's name
    "JAX|scan|NumPyro": ("JAX, BlackJAX or NumPyro", "o", "#0072B2"),
    "^PyTorch": ("PyTorch", "s", "#D55E00"),
    r"^NumPy\b": ("NumPy", "^", "#009E73"),
    "^scikit-learn": ("scikit-learn", "D", "#CC79A7"),
}


class Result(NamedTuple):
    name: str
    unit: str
    ours: float
    ratios: dict[str, float]  # each peer's time over ours

    @property
    def against_jax(self) -> list[float]:
        return [ratio for peer, ratio in self.ratios.items() if peer in COMPILED_JAX]

    def __str__(self) -> str:
        others: dict[str, float] = {}  # Of one library's variants, the quickest stands for it.
        for peer in sorted(self.ratios.keys() - COMPILED_JAX, key=self.ratios.get):
            others.setdefault(peer.split(",")[0], self.ratios[peer])
        jax = "".join(map(times, self.against_jax))
        rest = ", ".join(f"{peer} {times(ratio)}" for peer, ratio in others.items())
        return f"| {self.name} | {duration(self.ours)}/{self.unit} | {jax} | {rest} |"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}×"


def results_of(module: str) -> Iterator[Result]:
    """Each workload takes turns with all of its peers."""
    entries = import_module(f"workloads.{module}").RACES
    for name in dict.fromkeys(entry.name for entry in entries):
        rivals, units = {}, {}
        for entry in (entry for entry in entries if entry.name == name):
            rivals["ours"], rivals[entry.peer] = entry.prepare()
            units["ours"], units[entry.peer] = entry.units
        each = {who: seconds / units[who] for who, seconds in race(rivals).items()}
        ours = each.pop("ours")
        yield Result(name, entry.unit, ours, {peer: time / ours for peer, time in each.items()})


def summary(results: list[Result]) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "Numba", "JAX"))
    text = f"Processor: {processor()}.\nPython {platform.python_version()}, {libraries}."
    if ratios := [ratio for result in results for ratio in result.against_jax]:
        text += (
            f"\nOver the {len(ratios)} workloads that race compiled JAX, the geometric mean of the "
            f"ratios is **{times(geometric_mean(ratios))}**,\n"
            f"the least {times(min(ratios))} and the greatest {times(max(ratios))}."
        )
    return text


def save(block: str, text: str) -> None:
    """Replace what stands between two comments on the page."""
    pattern = rf"(?s)(?<=<!-- {block} -->\n).*?(?=<!-- end of {block} -->)"
    PAGE.write_text(re.sub(pattern, lambda _: text + "\n", PAGE.read_text("utf-8")), "utf-8")


def chart(results: list[Result]) -> None:
    from matplotlib.figure import Figure

    names = [result.name for result in results]
    figure = Figure(figsize=(9, 1.3 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="grey")
    for pattern, (label, marker, color) in MARKS.items():
        points = [
            (ratio, row)
            for row, result in enumerate(results)
            for peer, ratio in result.ratios.items()
            if re.search(pattern, peer)
        ]
        axes.plot(*zip(*points, strict=True), marker, color=color, label=label)
    axes.set_yticks(range(len(names)), [name.replace("`", "") for name in names], fontsize=8.5)
    axes.set(xscale="log", ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel("the peer's time over ours (right of 1, we are faster)")
    axes.xaxis.set_major_formatter("{x:g}×"), axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(MARKS), fontsize=8.5, frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help=f"any of {', '.join(MODULES)}")
    parser.add_argument("--save", action="store_true", help="rewrite the table and chart in docs/")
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
