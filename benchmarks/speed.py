"""Race every workload against its peer: python benchmarks/speed.py [WORD …] [--save]

Needs the `benchmarks` extra. docs/performance.md has the method and the last results.
"""

from timing import race  # isort: skip

import argparse
import re
from importlib import import_module
from pathlib import Path

MODULES = ["gradient", "svm", "ivon", "dqn", "posterior"]
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEAD = "| Workload | Peer | Ours | Theirs | Ratio | Target |\n" + "| --- " * 6 + "|\n"


def duration(seconds: float) -> str:
    units = (1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")
    size, name = next((unit for unit in units if seconds >= unit[0]), units[-1])
    return f"{float(f'{seconds / size:.3g}'):g} {name}"


def chart(results: list[tuple[str, float, float]]) -> None:
    from matplotlib.figure import Figure

    labels, ratios, targets = zip(*results[::-1], strict=True)
    figure = Figure(figsize=(8.5, 1 + 0.26 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="grey")
    axes.plot(targets, labels, "|", color="black", markersize=10, label="target")
    axes.plot(ratios, labels, "o", color="#0072B2", label="measured")
    axes.set(xscale="log", xlabel="the peer's time over ours (right of 1, we are faster)")
    axes.tick_params(labelsize=8.5), axes.grid(axis="y", alpha=0.3), axes.legend()
    figure.savefig(PAGE.with_suffix(".png"), dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help=f"any of {', '.join(MODULES)}")
    parser.add_argument("--save", action="store_true", help="rewrite the table and chart in docs/")
    options = parser.parse_args()
    if set(options.words) - set(MODULES) or (options.words and options.save):
        parser.error(f"choose from {', '.join(MODULES)}; --save needs them all, so name none.")
    table, results = HEAD, []
    print(HEAD, end="")
    for module in options.words or MODULES:
        for entry in import_module(f"workloads.{module}").RACES:
            rivals = dict(zip(("ours", "peer"), entry.prepare(), strict=True))
            times = race(rivals, rounds=2 if "process start" in entry.name else 7)
            ours, theirs = times["ours"] / entry.units[0], times["peer"] / entry.units[1]
            ratio = theirs / ours
            cells = [entry.name, entry.peer, f"{duration(ours)} a {entry.unit}", duration(theirs)]
            cells += [f"{ratio:.3g}×", f"{entry.target:g}×" + ", missed" * (ratio < entry.target)]
            print(line := "| " + " | ".join(cells) + " |", flush=True)
            table += line + "\n"
            results.append((f"{entry.name}: {entry.peer}", ratio, entry.target))
    if options.save:
        block = r"(?s)(?<=<!-- table -->\n).*?(?=<!-- end of table -->)"
        PAGE.write_text(re.sub(block, lambda _: table, PAGE.read_text("utf-8")), "utf-8")
        chart(results)


if __name__ == "__main__":
    main()
