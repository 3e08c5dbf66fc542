"""What the releases promised still holds: their names, and the first one's results and files."""

import shutil
from functools import reduce
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import blr_ref as blr
from tests.project.release import cases, interface
from tests.project.release.cases import HERE, X
from tests.project.release.comparing import assert_same, assert_same_draws, stored

RESULTS, POSTERIORS = stored("results"), stored("posteriors")
NAMES = stored("names") | {f"{name} (later)": x for name, x in stored("later/names").items()}
FIGURES = """batch-size cartpole evidence geometry implicit-bias inference minimum-norm mixture
    moons positive sag smoothing symmetry uncertainty""".split()
# Defaults changed on purpose: see CHANGELOG.md.
CHANGED_DEFAULTS = dict.fromkeys(
    """em vmp svi laplace_approximation laplace_evidence conjugate_computation_vi
    gp_classification""".split(),
    {"steps": "None"},
) | dict.fromkeys(["fit_shards", "BLRClassifier", "BLRRegressor"], {"prior_precision": "None"})
CHANGED_DEFAULTS["fit"] = {"prior_precision": "None", "method": "None"}


def instance(cls):
    """An object on which to look for an attribute that its constructor sets."""
    risk, theta = cases.problem()
    return {
        "Posterior": lambda: blr.load(HERE / "posteriors" / "named.blr"),
        "Approximation": lambda: blr.approximate(lambda x: -x @ x, [0.0]),
        "Model": lambda: risk.model,
        "FigureResult": lambda: blr.figures.run("geometry", quick=True),
        "MLP": lambda: risk.model,
        "Loss": lambda: blr.Loss(**cases.BOWL),
        "Risk": lambda: risk,
        "History": lambda: blr.algorithms.adam(risk, theta, steps=1, rho=0.1).history,
        "CartPole": lambda: blr.rl.CartPole(rng=0),
        **cases.FAMILIES,
    }.get(cls.__name__, lambda: cls)()


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_accepts_the_calls_that_it_did(name):
    module, path = name.split()[0].split(":")
    *owners, last = path.split(".")
    owner = reduce(getattr, owners, import_module(module))
    value = getattr(owner if hasattr(owner, last) or not owners else instance(owner), last)
    if "extends" in NAMES[name]:
        assert issubclass(value, getattr(blr, NAMES[name]["extends"]))
    if "parameters" in NAMES[name]:
        old, new = NAMES[name]["parameters"], interface.parameters(value)
        changed = CHANGED_DEFAULTS.get(last, {})
        old = [[p, kind, changed.get(p, default)] for p, kind, default in old]
        assert [p for p in new if p in old] == old
        positional = [p for p in old if "POSITIONAL" in p[1]]
        assert new[: len(positional)] == positional
        added = [p for p in new if p not in old and not p[1].startswith("VAR_")]
        assert all(default != interface.REQUIRED for *_, default in added)


@pytest.mark.parametrize("subcommand", interface.COMMANDS)
def test_the_command_keeps_its_flags(subcommand):
    flags = interface.usage(subcommand).items()
    assert stored("command")[subcommand].items() <= flags
    assert stored("later/command")[subcommand].items() <= flags


def test_the_command_keeps_its_figures():
    listed = interface.command("figures", "--list").splitlines()
    assert set(FIGURES) <= {line.split()[0] for line in listed if line.strip()}


@pytest.mark.filterwarnings("ignore:after 12 steps")  # Short runs remember their start.
@pytest.mark.parametrize("name", RESULTS)
def test_a_deterministic_result_is_the_released_one(name):
    # `fit` takes no tolerance, and another path to its optimum may stop elsewhere near it.
    iterated = name.startswith(("fit-", "sklearn-"))
    assert_same(cases.CASES[name](), RESULTS[name], 1e-6 if iterated else 1e-9)


@pytest.mark.parametrize("name", POSTERIORS)
def test_a_released_posterior_opens_whole(name):
    posterior = blr.load(HERE / "posteriors" / f"{name}.blr")
    assert_same(cases.attributes(posterior), POSTERIORS[name]["attributes"])


@pytest.mark.parametrize("name", POSTERIORS)
def test_a_released_posterior_predicts_as_it_did(name):
    posterior, expected = blr.load(HERE / "posteriors" / f"{name}.blr"), POSTERIORS[name]
    found, released = (
        np.array(posterior.predict(X[:4], interval=0.8)),
        np.array(expected["predict"]),
    )
    assert found.shape == released.shape
    if posterior.likelihood == "softmax" or "network" in name:
        assert_same_draws(found, released)
    else:
        np.testing.assert_allclose(found, released, rtol=1e-9, atol=1e-9)
    if "labels" in expected:
        assert posterior.predict_label(X[:4]).tolist() == expected["labels"]


def test_a_released_posterior_matches_columns_by_name():
    posterior = blr.load(HERE / "posteriors" / "named.blr")
    swapped = pd.DataFrame(X[:4, ::-1], columns=["price ($)", "größe"])
    np.testing.assert_allclose(posterior.predict(swapped), POSTERIORS["named"]["predict"][0], 1e-9)


def test_a_released_figure_is_redrawn_from_its_json(tmp_path):
    shutil.copy(HERE / "positive.json", tmp_path)
    interface.command("figures", "positive", "--replot", "--out", tmp_path)
    assert (tmp_path / "positive.json").read_bytes() == (HERE / "positive.json").read_bytes()
    assert (tmp_path / "positive.pdf").read_bytes().startswith(b"%PDF")
    colours = imread(tmp_path / "positive.png")[..., :3]
    assert (np.ptp(colours, axis=-1) > 0.2).mean() > 0.002  # Curves, and not just black axes.
