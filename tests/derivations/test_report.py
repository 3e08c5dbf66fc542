"""The worked report runs from a copy, says what it finds, and stops at a slip."""

import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest


@pytest.fixture
def folder(tmp_path):
    for name in ("report.py", "report.tex"):
        shutil.copy(Path(__file__).parents[2] / "derivations/report" / name, tmp_path)
    return tmp_path


def run(folder):
    with plt.rc_context():
        return runpy.run_path(str(folder / "report.py"), run_name="__main__")


def test_a_copy_makes_its_figure_and_table_and_bears_out_its_verdict(folder, capsys):
    study = run(folder)["study"]
    plt.close("all")
    assert capsys.readouterr().out.startswith("5 checked")
    assert (folder / "comparison.pdf").read_bytes().startswith(b"%PDF")
    table = (folder / "table.tex").read_text("utf-8")
    assert "trials & log loss & accuracy & difference" in table
    assert f"& {study.scores['Leash']['accuracy'].mean():.4f} " in table
    assert "trials & log loss & difference" in study.to_latex()
    verdicts = [study.difference("Leash", other).verdict for other in ("Adam", "IVON")]
    assert (
        verdicts == ["worse", "worse"] and study.difference("Adam", "IVON").verdict == "undecided"
    )
    assert study.best["IVON"]["rho"] > 1  # past the plateau from 0.01 to 0.3
    [warning] = study.warnings
    assert warning.startswith("Leash") and "too narrow" in warning
    assert len((folder / "report.py").read_text("utf-8").splitlines()) < 60


@pytest.mark.parametrize(
    "name, right, wrong",
    [
        ("report.tex", r"\rho^2 s_{t+1} g^2", r"\rho s_{t+1} g^2"),
        ("report.tex", r"(1 - \rho) s +", "s +"),
        ("report.tex", r"-s_{t+1}/2", r"s_{t+1}/2"),
        ("report.tex", r"\ell''", r"\ell'"),
        ("report.py", "rho**2 * s", "rho**2 * state.precision"),
        ("report.py", " + prior.curvature", ""),
    ],
)
def test_a_slip_in_the_text_or_the_code_stops_it(folder, name, right, wrong):
    text = (folder / name).read_text("utf-8")
    assert text.count(right) == 1
    (folder / name).write_text(text.replace(right, wrong), "utf-8")
    with pytest.raises(AssertionError, match=r"report\.tex:\d+: = is false"):
        run(folder)
    assert not (folder / "table.tex").exists()
