"""Regenerate the table of algorithms, in the docs and the README: python -m tests.table.make"""

import functools
import inspect
import itertools
import operator
import re
import warnings
from importlib import import_module
from pathlib import Path

import blr_ref

ROOT = Path(__file__).parents[2]
MODULES = sorted(path.stem for path in Path(__file__).parent.glob("rows_*.py"))
ROWS = [row for name in MODULES for row in import_module(f"tests.table.{name}").ROWS]
ROWS.sort(key=lambda row: row.derivation)
BLOCK = re.compile(r"(?<=<!-- table -->\n).*?(?=<!-- end of table -->)", re.DOTALL)


@functools.cache
def deviation(row):
    with warnings.catch_warnings():  # The mixtures' rows compare early iterates, on purpose.
        warnings.filterwarnings("ignore", ".*the mixture has not converged")
        return float(row.deviation())


def markdown(*lines):
    head, *body = ("| " + " | ".join(cells) + " |\n" for cells in lines)
    return head + "| --- " * len(lines[0]) + "|\n" + "".join(body)


def long_form(measure):
    def cells(row):
        function = operator.attrgetter(row.function)(blr_ref)
        file = Path(inspect.getfile(inspect.unwrap(function)))
        file = file.relative_to(Path(blr_ref.__file__).parents[1])
        return [
            f"[{row.algorithm}](../derivations/{row.derivation})",
            *row[1:4],
            f"[`{function.__name__}`](../{file.as_posix()})",
            row.oracle,
            f"{measure(row):.0e}",
        ]

    head = "Algorithm, Family, Approximation, Status, Function, Oracle, Deviation"
    return markdown(head.split(", "), *map(cells, ROWS))


def short_form():
    order = ["exact", "approximation", "limit", "heuristic", "another rule"]
    rows = sorted(ROWS, key=lambda row: order.index(row.status))
    groups = [
        [status, ", ".join(f"[{row.algorithm}](derivations/{row.derivation})" for row in group)]
        for status, group in itertools.groupby(rows, key=lambda row: row.status)
    ]
    return markdown(["Relation to the rule", "Algorithms"], *groups)


if __name__ == "__main__":
    for name, text in ("docs/algorithms.md", long_form(deviation)), ("README.md", short_form()):
        page = ROOT / name
        page.write_text(BLOCK.sub(lambda _, text=text: text, page.read_text("utf-8")), "utf-8")
