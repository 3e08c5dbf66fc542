"""The problem sets: solutions pass, starters fail, and typical slips get their hints."""

import inspect
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2] / "derivations" / "problems"
SETS = "1-family 2-likelihood 3-optimiser 4-backpropagation 5-filter 6-replication".split()
SLIPS = [
    (1, "np.arctan2(lam[1], lam[0])", "np.arctan(lam[1] / lam[0])", "loses the quadrant"),
    (1, "2 * np.pi * i0e", "i0e", "How long is the circle"),
    (1, " - r**2", "", "second moment"),
    (1, "arctan2(lam[1], lam[0])", "arctan2(lam[0], lam[1])", "sine first"),
    (1, "arctan2(lam[1], lam[0])", "arctan2(-lam[1], lam[0])", "direction is wrong. It matches no"),
    (2, "np.exp(f) - failed\n", "np.exp(f)\n", "failures as survivors"),
    (2, "np.exp(f) - failed\n", "np.exp(f)\n", "the cause may lie there"),
    (2, "m + v / 2", "m + np.sqrt(v) / 2", "standard deviation in place"),
    (4, "E @ V.T", "E @ V", "lost transpose"),
    (4, "N.T @ E", "E.T @ N", "It is transposed"),
    (5, "a**2 / s", "1 / s", "scales the variance too"),
    (5, " + 1 / (2 * s)", "", "That is Laplace's"),
    (5, " * np.exp(-m + 1 / (2 * s))", "", "expected_derivatives is wrong. It matches no"),
    (6, "z**2 / 2 - log_expit", "-log_expit", "the loss is wrong. Add the prior"),
    (6, "np.exp(log_q) @ (log_q - log_p)", "np.exp(log_p) @ (log_p - log_q)", "under q, not p"),
    (2, "t, failed = y.T", "t, failed = y[:, 0], 1", "still running"),
    (2, "m + v / 2", "m", "delta method"),
    (3, "g - h.mean() * m", "g", "moving m changes the variance"),
    (3, "rho * h.mean()", "rho * h.sum()", "grows with the dimension"),
    (3, "rho * h.mean()", "rho * h", "one number"),
    (3, "(1 - rho) * s +", "s +", "entropy"),
    (3, "g / s, s", "g / 2.0, s", "old precision"),
    (3, "g / s, s", "g / np.sqrt(s), s", "no square root"),
    (3, "m - rho * g", "m + rho * g", "uphill"),
    (3, " + prior.gradient", "", "prior's gradient"),
    (3, " + prior.curvature", "", "prior's curvature"),
    (3, "return np.append", "np.append", "one vector"),
    (3, "g / s, s", "g / typo, s", "NameError at line"),
    (3, "def rule(", "def rule((", "Could not run"),
    (4, "(D * N).mean", "(D * N).sum", "a mean, not a sum"),
    (4, "D * G + E @ V.T", "D * G", "used twice"),
    (4, "dZ.sum(", "dZ.mean(", "in b is wrong. Sum over the rows"),
    (5, "a**2 / s", "a / s", "does not scale"),
    (5, "s0 * (m - m0)", "s0 * m", "mean is not zero"),
    (6, "a**2 * expit", "a * expit", "applies twice"),
    (6, "return m, s**-0.5", "return m, 1 / s", "standard deviation"),
    (6, " - np.log(np.exp(-loss).sum() * dz)", "", "normalised"),
]


def check(name, path, capsys):
    status = runpy.run_path(str(ROOT / name / "check.py"))["main"](path)
    return status, capsys.readouterr().out


@pytest.mark.parametrize("name", SETS)
def test_the_solution_passes_every_part_that_the_sheet_sets(name, capsys):
    status, report = check(name, ROOT / "solutions" / f"{name}.py", capsys)
    sheet = (ROOT / name / "README.md").read_text(encoding="utf-8")
    assert status == 0, report
    assert re.findall(r"(C\d) .*: passed", report) == re.findall(r"\*\*(C\d)\*\*", sheet)
    assert sum(map(int, re.findall(r"\((\d+) marks\)", sheet))) == 50


@pytest.mark.parametrize("name", SETS)
def test_the_starter_has_attempted_nothing(name, capsys):
    status, report = check(name, ROOT / name / "starter.py", capsys)
    assert status == 1 and all("not yet attempted" in line for line in report.splitlines()[:-1])


@pytest.mark.parametrize(("number", "right", "wrong", "hint"), SLIPS)
def test_a_typical_slip_gets_its_hint(number, right, wrong, hint, tmp_path, capsys):
    name, answer = SETS[number - 1], tmp_path / "answer.py"
    source = (ROOT / "solutions" / f"{name}.py").read_text(encoding="utf-8")
    assert right in source
    answer.write_text(source.replace(right, wrong), encoding="utf-8")
    status, report = check(name, answer, capsys)
    assert status == 1 and hint in report, report


@pytest.mark.parametrize("name", SETS)
def test_a_check_offers_no_function_to_build_an_answer_from(name):
    names = runpy.run_path(str(ROOT / name / "check.py"))
    runner = {"compare", "explain", "main", *(part.__name__ for part in names["PARTS"])}
    # These make inputs or read outputs, but for `weights`, the density that set 1 gives.
    harmless = {"example", "stepped", "draw", "digest", "weights"}
    assert {key for key, x in names.items() if inspect.isfunction(x)} <= runner | harmless


def test_a_folder_works_alone(tmp_path):
    folder = shutil.copytree(ROOT / SETS[2], tmp_path / "set")
    for arguments, status in [([], 1), ([ROOT / "solutions" / f"{SETS[2]}.py"], 0)]:
        command = [sys.executable, "check.py", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == status and "of 4 parts pass" in done.stdout


def test_every_set_carries_the_same_runner():
    sources = [(ROOT / name / "check.py").read_text(encoding="utf-8") for name in SETS]
    assert len({source.split("# ---- The runner")[1] for source in sources}) == 1


def test_the_optimiser_of_set_3_is_the_rule_in_natural_parameters():
    """Its check holds plain numbers, so here ∇_μ is taken by differences, on a quadratic."""
    work = runpy.run_path(str(ROOT / "solutions" / "3-optimiser.py"))
    m, a, s, rho = np.array([0.3, -1.0]), np.array([1.0, 6.0]), 1.7, 0.4

    def expected_loss(mu):
        return a @ ((mu[:2] - 1) ** 2 + (mu[2] - mu[:2] @ mu[:2]) / 2) / 2

    mu = np.append(m, m @ m + 2 / s)
    slope = np.array([expected_loss(mu + e) - expected_loss(mu - e) for e in np.eye(3) / 2])
    new_m, new_s = work["rule"](m, s, a * (m - 1), a, rho)
    assert work["natural_gradient"](m, a * (m - 1), a) == pytest.approx(slope)
    lam = (1 - rho) * s * np.append(m, -0.5) - rho * slope
    assert new_s * np.append(new_m, -0.5) == pytest.approx(lam)
