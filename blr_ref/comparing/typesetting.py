"""Tables in Markdown and LaTeX. Every cell is text, and none is ever read as markup."""

import re

import numpy as np

from .._base.types import Array

_LATEX = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    "[": "{[}", "]": "{]}", "*": "{*}",  # After the last row's \\, these would be its options.
    "±": r"$\pm$", "∞": r"$\infty$",
}  # fmt: skip
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathrm{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_LATEX |= {chr(ord("α") + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split())}


def short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(getattr(value, "__name__", value))


def keywords(setting: dict[str, object]) -> str:
    return ", ".join(f"{key}={short(x)}" for key, x in setting.items()) or "as given"


def mean_and_error(values: Array) -> str:
    if not np.isfinite(mean := values.mean()):
        return "∞" if mean > 0 else "-∞"
    error = values.std(ddof=1) / len(values) ** 0.5
    return f"{mean:#.4g} ± {error if error > 1e-10 * abs(mean) else 0:.2g}"


def markdown(rows: list[list[str]], note: str, items: list[str]) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(cell.split()))

    head, *body = (f"| {' | '.join(map(text, row))} |" for row in rows)
    listed = [f"- {text(item)}\n" for item in items]
    return "\n".join([head, "|" + " --- |" * len(rows[0]), *body, "", text(note), "", *listed])


def latex(rows: list[list[str]], note: str) -> str:
    def text(cell: str) -> str:
        escaped = " ".join(cell.split()).translate(str.maketrans(_LATEX))
        return re.sub("-(?=-)", "-{}", escaped)

    def stacked(settings: str) -> str:
        parts = r" \\ ".join(map(text, re.split(r", | (?=\(not)", settings)))
        return (
            rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{parts}\end{{tabular}}"
            if r" \\ " in parts
            else parts
        )

    head, *body = (
        " & ".join([text(name), stacked(settings), *map(text, rest)]) + r" \\"
        for name, settings, *rest in rows
    )
    begin = rf"\begin{{tabular}}{{@{{}}ll{'r' * (len(rows[0]) - 3)}l@{{}}}}"
    lines = [
        f"% {text(note)}",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}%",
        begin,
        r"\hline",
        head,
        r"\hline",
    ]
    return "\n".join([*lines, *body, r"\hline", r"\end{tabular}}", ""])
