"""The cache, in fresh processes on a copy of the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import blr_ref

GRADIENT = """
import json, blr_ref as blr
from blr_ref._kernels.jit import compiled
from blr_ref.models._linear_kernels import add_average
risk = blr.Risk(blr.Linear(1), [1.0], [3.0], likelihood="squared", prior_precision=0)
gradient = blr.natural_gradient(blr.FixedGaussian([0, 0], precision=1), risk)
hits = compiled(add_average, risk._parts(None)).stats.cache_hits
print(json.dumps([gradient[0], len(hits)]))
"""

NUMBERS = """
import json, sys, numpy as np, blr_ref as blr
X, y = blr.datasets.two_moons(20, 0.1, 0)
numbers = []
for model in blr.Linear(2), blr.MLP([2, 3, 1]):
    risk = blr.Risk(model, X, y, likelihood="logistic")
    q = blr.DiagonalGaussian(model.init(0), precision=4.0)
    options = dict(expectation=blr.monte_carlo(5, 0), curvature="gauss_newton")
    numbers += blr.natural_gradient(q, risk, **options).tolist()
    options = dict(steps=20, rho=0.1, batch_size=4, precision=9, n_samples=1, rng=0)
    numbers += blr.algorithms.sgd(risk, q.mean, **options).q.mean.tolist()
print(json.dumps(numbers))
"""


def run(code, folder, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(folder), **variables}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def copy(tmp_path):
    source = Path(blr_ref.__file__).parent
    shutil.copytree(source, tmp_path / "blr_ref", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_a_kernel_is_reused_until_a_formula_in_another_file_is_edited(copy):
    assert run(GRADIENT, copy) == [-3.0, 0]
    assert run(GRADIENT, copy) == [-3.0, 1]
    file = copy / "blr_ref" / "likelihoods.py"
    file.write_text(file.read_text("utf-8").replace("return f - y", "return f - 2 * y"), "utf-8")
    assert run(GRADIENT, copy) == [-6.0, 0]


def test_the_fingerprint_follows_constants_that_a_formula_reaches_indirectly(monkeypatch):
    from blr_ref._kernels import elementary, jit

    from blr_ref.problems.likelihoods import _logistic_slope

    before = jit.fingerprint(_logistic_slope)
    monkeypatch.setattr(elementary, "_LN2_LOW", 0.0)
    assert jit.fingerprint(_logistic_slope) != before


def test_kernels_run_where_no_cache_can_be_written(copy):
    # A file in a folder's place stops even root, whom permissions would not.
    (blocked := copy / "blr_ref" / "_kernels" / "__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocked))
    assert run(GRADIENT, copy, **homes) == [-3.0, 0]


def test_disabling_the_compiler_gives_the_same_numbers():
    folder = Path(blr_ref.__file__).parents[1]
    in_python = run(NUMBERS, folder, NUMBA_DISABLE_JIT="1")
    np.testing.assert_allclose(run(NUMBERS, folder), in_python, rtol=1e-11, atol=1e-13)


def test_importing_the_package_does_not_load_numba():
    code = "import sys, blr_ref; print(int('numba' in sys.modules))"
    assert run(code, Path(blr_ref.__file__).parents[1]) == 0
