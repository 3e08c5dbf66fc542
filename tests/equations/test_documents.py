"""Equations are found where they are, counted honestly, and refused when they are too large."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest

from blr_ref import check_equations
from blr_ref._cli import main

TEX = r"""\documentclass{article}
\newcommand{\half}{\tfrac12} \def\sq#1{{#1}^2} \newcommand\scaled[2][2]{#1 \cdot #2}
\DeclareMathOperator*{\lg}{log} \DeclarePairedDelimiter{\size}{\lvert}{\rvert}
\begin{document} It costs \$5, or 5\%, and $a$$b$ is inline. % $$ 1 = 2 $$
\begin{equation}\label{eq:a_1} \half + \half = 1 \tag*{one} \end{equation}
\begin{align*}
  \sq{(a + b)} &= (a + b)(a + b) \\ % = 0 \end{align*}
     &= a^2 + 2ab + b^2, \\
  \scaled{3} &= \scaled[3]{2}.
\end{align*}
\begin{verbatim} \[ 1 = 2 \] \end{verbatim} \iffalse \[ 1 = 2 \] \fi
% not evaluated: a model
\[ x \sim p \]
\begin{gather} \size*{-2} = 2 \\ \lg e = 1 \end{gather}
\end{document} $$ 1 = 2 $$
"""
MARKDOWN = r"""# Notes \[1\]
$\newcommand{\two}{2}$ 50% of it: $$1 + 1 = \two$$ and `$$ 1 = 2 $$` <!-- $$ 1 = 2 $$ -->
```python
print("$$ 1 = 2 $$")
```
> $$
> 2 \cdot 2 = 4
> $$

```math
3 = 3
```
"""


def written(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def lines(report):
    return [int(place.rpartition(":")[2]) for place in report.checked]


@pytest.mark.parametrize("ending, encoding", [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
@pytest.mark.parametrize(
    "name, text, expected", [("a.tex", TEX, [5, 8, 9, 14, 14]), ("a.md", MARKDOWN, [2, 7, 11])]
)
def test_each_display_is_found_at_its_line(tmp_path, name, text, expected, ending, encoding):
    text = text.replace("\n", ending)
    assert lines(check_equations(written(tmp_path, name, text, encoding))) == expected
    assert lines(check_equations(text)) == expected


def test_every_problem_is_named_by_file_and_line(tmp_path):
    text = TEX.replace("2ab", "ab").replace("% not evaluated: a model", "")
    with pytest.raises(AssertionError, match=r"(?s)a.tex:8: = is false.*left.*right.*a.tex:13: "):
        check_equations(written(tmp_path, "a.tex", text))


def test_skipped_displays_and_definitions_are_not_counted():
    report = check_equations("<!-- skip: later -->\n$$1 = 2$$\n$$y = 2$$\n$$y^2 = 4$$")
    assert report.n_checked == 1
    assert report.not_checked == (("<text>:2", "later"),)


@pytest.mark.parametrize(
    "text, message",
    [
        ("notes.tex", "Give a file as a Path"),
        ("$$1 = 1$$\n\\begin{align} 1 = 2", ":2: .* never closed"),
        ("$$y = 2$$ $$z = y$$ $$1 = 1$$", "said of y"),
        ("% not evaluated: this one\n$$1 = 2$$ $$x$$", "needs an ="),
        (r"$$\text{to do}$$", "only text"),
    ],
)
def test_nothing_passes_unseen(text, message):
    with pytest.raises(ValueError, match=message):
        check_equations(text)


def test_a_notebook_is_read_by_cell_and_its_code_is_left_alone(tmp_path):
    sources = [
        ("markdown", [r"$\def\x{2}$"]),
        ("code", "$$1=2$$"),
        ("markdown", ["\n", r"$$\x=3$$"]),
    ]
    cells = [dict(cell_type=kind, source=source) for kind, source in sources]
    with pytest.raises(AssertionError, match=r"(?s)cell 3:2: .* 1 false"):
        check_equations(written(tmp_path, "a.ipynb", json.dumps(dict(cells=cells))))
    with pytest.raises(ValueError, match="b.ipynb: this is not a Jupyter"):
        check_equations(written(tmp_path, "b.ipynb", "[]"))


def test_input_is_followed_only_inside_the_folder(tmp_path):
    (folder := tmp_path / "report").mkdir()
    written(tmp_path, "outside.tex", "$$1 = 2$$")
    written(folder, "part.tex", r"\def\x{2} $$1 = 1$$ \input{main}")
    report = check_equations(written(folder, "main.tex", r"\input{part}\input{../outside}$$\x=2$$"))
    assert (report.n_checked, len(report.not_checked)) == (2, 1)


def test_text_is_never_run(tmp_path):
    for code in (f"open('{tmp_path}/x', 'w')", rf"\mathrm{{open}}(\text{{{tmp_path}/x}})"):
        with pytest.raises(ValueError):
            check_equations(f"$$ 1 = {code} $$")
    assert not list(tmp_path.iterdir())


HUGE = {
    "text": "x" * 1_000_001,
    "brackets": "$$" + "(" * 60 + "1" + ")" * 60 + "= 1$$",
    "powers": "$$" + "1^{" * 900 + "1" + "}" * 900 + "= 1$$",
    "quotients": "$$1" + "/1" * 2000 + "= 1$$",
    "length": "$$1" + "+1" * 5000 + "= 1$$",
    "macro": r"\def\a{\a\a} $$\a = 1$$",
    "sum": r"$$\sum_{i=1}^{10^{12}} i = 1$$",
    "series": r"$$\sum_{i=1}^{10^9} 2^{-i} = 1$$",
    "sums": r"$$\sum_{i=1}^{999} \sum_{j=1}^{999} 1 = 1$$",
    "integrals": r"$$\int_0^1 \int_0^1 \int_0^1 1 dx dy dz = 1$$",
    "derivative": r"$$\nabla_x^{999999999} x = 0$$",
}


@pytest.mark.parametrize("name", HUGE)
def test_what_is_past_a_limit_is_refused_at_once(name):
    start = time.process_time()
    with pytest.raises(ValueError, match="the limit is"):
        check_equations(HUGE[name])
    assert time.process_time() - start < 2


PIECES = r"""x y 1 2 . + - = = ^ _ { } ( ) [ ] | \| & \\ , ' ! / $ % # \frac \sqrt \sum \int d \log
\left \right \text \mathbf \nabla \partial \mathbb E \top \gets \le \begin{pmatrix} \end{pmatrix}
\def \newcommand \a \arg \min \begin{align} \end{align} \quad \hat é""".split()


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_report_or_an_error_with_its_line(seed):
    rng = np.random.default_rng(seed)
    for _ in range(500):
        sides = (" ".join(rng.choice(PIECES, rng.integers(1, 7))) for _ in range(2))
        try:
            report = check_equations(r"$$1 = 1$$ \[ {} = {} \]".format(*sides))
        except (AssertionError, ValueError) as error:
            assert str(error).startswith("<text>:1: ")
        else:
            assert report.n_checked >= 1


def expression(rng, depth):
    """Random LaTeX in a random spelling, with its value at x = 0.7 by Python's arithmetic."""
    if depth == 0:
        return [("x", 0.7), ("3", 3.0), (r"\bm{x}", 0.7), ("1.5", 1.5)][rng.integers(4)]
    (a, u), (b, v) = expression(rng, depth - 1), expression(rng, rng.integers(depth))
    left, right = [("(", ")"), (r"\left[", r"\right]"), (r"\Big\{", r"\Big\}")][rng.integers(3)]
    return [
        (f"{a} + {b}", u + v),
        (f"{a} - {left}{b}{right}", u - v),
        (rf"{left}{a}{right}\,{left}{b}{right}", u * v),
        (rf"\dfrac{{{a}}}{{1 + {left}{b}{right}^2}}", u / (1 + v**2)),
        (rf"\left|{a}\right|", abs(u)),
        (rf"\operatorname{{tanh}}{left}{a}{right}", np.tanh(u)),
    ][rng.integers(6)]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_formula_has_the_value_that_python_gives(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        text, value = expression(rng, 4)
        assert check_equations(f"$$99 + {text} = y$$", dict(x=0.7, y=99 + value)).n_checked == 1
        with pytest.raises(AssertionError):
            check_equations(f"$$99 + {text} = y$$", dict(x=0.7, y=99.1 + value))


@pytest.mark.parametrize(
    "script", ["y = 4", "symbols = {'y': 4}", "symbols = lambda rng: {'y': 4}"]
)
def test_the_command_reports_and_sets_its_status(tmp_path, capsys, script):
    options = ["--symbols", str(written(tmp_path, "notes.py", script))]
    assert main(["check", str(written(tmp_path, "a.tex", r"\[y = 2^2\]")), *options]) == 0
    assert capsys.readouterr().out == "1 checked, 0 not checked\n"
    assert main(["check", str(written(tmp_path, "a.tex", r"\[y = 5\]")), *options]) == 1
    assert "a.tex:1: = is false" in capsys.readouterr().err
    assert main(["check", str(tmp_path / "missing.tex")]) == 1


def test_importing_the_package_does_not_import_the_parser():
    code = "import sys, blr_ref; assert 'lark' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
