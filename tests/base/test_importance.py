import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from blr_ref import DomainError
from blr_ref._base.importance import Importance, diagnose, pareto_warning


@pytest.mark.filterwarnings("ignore")  # ArviZ announces its next version.
def test_pareto_k_matches_arviz():
    arviz, rng = pytest.importorskip("arviz"), np.random.default_rng(0)
    for n in (30, 200, 4000):
        z = rng.normal(size=n)
        for logs in (z, 5 * z, 0.45 * z**2, -(z**2), z.round(1), np.where(z < 0, -np.inf, z)):
            assert diagnose(logs).pareto_k == pytest.approx(float(arviz.psislw(logs)[1]), abs=1e-8)


@pytest.mark.parametrize("k", [-0.3, 0.0, 0.3, 0.7, 1.5])
def test_pareto_k_finds_a_known_tail(k):
    weights = stats.genpareto(k).rvs(250_000, random_state=0)
    error = (1 + k) / np.sqrt(1500)  # of the likeliest k, from a tail of 1,500
    assert diagnose(np.log(weights)).pareto_k == pytest.approx(k, abs=4 * error)


@pytest.mark.parametrize("shift", [-1e5, 0.0, 1e5])
def test_the_evidence_is_the_mean_weight_at_any_scale(shift):
    logs = np.append(np.random.default_rng(0).normal(size=500), [-np.inf] * 100)
    k, evidence, size = diagnose(logs + shift)
    assert evidence - shift == pytest.approx(logsumexp(logs) - np.log(600))
    assert size == pytest.approx(np.exp(2 * logsumexp(logs) - logsumexp(2 * logs)))
    assert k == pytest.approx(diagnose(logs).pareto_k)


def test_weights_that_differ_by_rounding_have_no_tail():
    logs = 3 + 1e-11 * np.random.default_rng(0).standard_cauchy(1000)
    assert diagnose(logs) == pytest.approx((-np.inf, 3, 1000))
    assert diagnose(np.repeat([0, -np.inf], 500)) == pytest.approx((-np.inf, np.log(0.5), 500))


def test_too_few_weights_that_count_are_not_trusted():
    assert diagnose(np.full(100, -np.inf)) == (np.inf, -np.inf, 0)
    few = np.append(np.arange(8.0), np.full(992, -np.inf))
    for logs in (few, np.zeros(1), np.arange(10.0), 1e3 * np.arange(1000), np.eye(1000)[0]):
        assert diagnose(logs).pareto_k == np.inf


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_undefined_weight_is_refused(bad):
    with pytest.raises(DomainError, match=f"is {bad} at a draw"):
        diagnose(np.array([0.0, bad, 1.0]))


def test_only_a_high_k_with_unequal_weights_is_doubted():
    assert pareto_warning(Importance(2.0, 0, 3900), "") is None
    assert (
        pareto_warning(Importance(0.7, 0, 9), "") is None
        and pareto_warning(Importance(-np.inf, 0, 9), "") is None
    )
    assert "0.71" in pareto_warning(Importance(0.71, 0, 9), "") and pareto_warning(
        Importance(np.inf, 0, 9), ""
    )
