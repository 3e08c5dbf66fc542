"""What the second release promised still holds: its results, and its files of format 2."""

import numpy as np
import pytest

from tests.project.release import later_cases
from tests.project.release.comparing import assert_same, assert_same_draws, stored
from tests.project.release.later_cases import is_sampled

RESULTS, POSTERIORS, REUSED = (stored(f"later/{x}") for x in ("results", "posteriors", "reused"))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Their wording is not promised.


def tolerance(name, expected):
    """How far from the released numbers another path to the same optimum may stop."""
    is_learned = "auto" in name or any(key.startswith("dispersion") for key in expected)
    # The bound is flat in a learned prior or dispersion, so these are settled less closely.
    return 1e-3 if is_learned or name == "approximate" else 1e-5


def assert_same_sampled_fit(name, found, expected):
    """Other draws move q by a fraction of its spread."""
    assert found["elbo"] == pytest.approx(expected["elbo"], abs=0.5)
    if name.startswith("network-squared-diagonal"):
        return  # A ReLU unit can trade the scales of its two sides, so draws move these far more.
    std = np.array(expected["std"])
    assert np.all(abs(found["mean"] - expected["mean"]) <= 0.3 * std)
    np.testing.assert_allclose(found["std"], std, rtol=0.2)


@pytest.mark.parametrize("name", RESULTS)
def test_a_deterministic_result_is_the_released_one(name):
    is_iterated = name.startswith(("fit", "sklearn", "approximate"))
    found, expected = later_cases.CASES[name](), dict(RESULTS[name])
    if "softmax" in name:
        assert_same_draws(np.array(found.pop("predict")), np.array(expected.pop("predict")))
    assert_same(found, expected, tolerance(name, expected) if is_iterated else 1e-9)


@pytest.mark.parametrize("file", POSTERIORS)
def test_a_released_posterior_opens_whole(file):
    assert_same(later_cases.attributes(later_cases.load(file)), POSTERIORS[file]["attributes"])


@pytest.mark.parametrize("file", POSTERIORS)
def test_a_released_posterior_predicts_as_it_did(file):
    found = later_cases.predictions(later_cases.load(file), file.partition(".")[0])
    expected = POSTERIORS[file]["predictions"]
    if "softmax" in file or ("network" in file and "laplace" not in file):
        assert_same_draws(np.array(found["predict"]), np.array(expected["predict"]))
    else:
        assert_same(found, expected, 1e-8)


@pytest.mark.parametrize("file", POSTERIORS)
def test_a_released_posterior_has_the_same_numbers_in_its_summary(file):
    found, expected = later_cases.summary(later_cases.load(file)), POSTERIORS[file]["summary"]
    assert expected
    assert_same({label: found[label] for label in expected}, expected)


@pytest.mark.parametrize(("file", "call"), [(f, call) for f in REUSED for call in REUSED[f]])
def test_a_released_posterior_takes_further_rows_as_it_did(file, call):
    format_1, _, name = file.rpartition("/")
    calls = later_cases.reused_format_1(name) if format_1 else later_cases.reused(name)
    expected = REUSED[file][call]
    try:
        found = calls[call]()
    except ValueError as error:
        # Diagonal files kept no correlations, and the softmax has few rows for each level.
        assert ("diagonal" in name or name == "softmax-table") and call in ("forget", "merge")
        assert "refit on" in str(error).lower()
        return
    if call == "summary":
        assert_same({label: found[label] for label in expected}, expected)
    elif call == "leave_one_out":
        if name.endswith("table"):  # A row of a greater weight now leaves only one of its copies.
            light = np.resize(later_cases.EXTRAS["sample_weight"], len(expected["leverage"])) <= 1
            found, expected = ({k: np.array(d[k])[light] for k in d} for d in (found, expected))
        has_draws = "softmax" in name or name == "text-classes"
        assert_same(found, expected, 0.05 if has_draws else 1e-7)
    elif is_sampled(name) or name == "text-classes":
        assert_same_sampled_fit(name, found, expected)
    elif name.startswith("squared") and "diagonal" not in name:
        assert_same(found, expected, tolerance(name, expected))
    else:  # Both are approximations of a refit, and that release held what it had learned.
        assert np.all(abs(found["mean"] - expected["mean"]) <= 0.1 * np.array(expected["std"]))
        np.testing.assert_allclose(found["std"], expected["std"], rtol=0.1)
        if "auto" not in name:
            assert_same(*({"prior": np.array(d["prior_precision"])} for d in (found, expected)))
