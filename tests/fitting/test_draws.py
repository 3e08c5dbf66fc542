"""Both kinds of posterior have `names`, `sample`, `intervals` and `to_arviz`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import blr_ref as blr

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.normal(50, 9, 12), "town": list("ab") * 6})
Y = 0.2 * X["dose"] + RNG.normal(size=12)
FITS = {"squared": Y, "softmax": list("xyz") * 4}


@pytest.fixture(scope="module", params=FITS)
def posterior(request):
    return blr.fit(X, FITS[request.param], likelihood=request.param, prior_precision=1.0)


def test_draws_fill_the_intervals(posterior):
    draws, (low, high) = posterior.sample(20_000, 0), posterior.intervals(0.9)
    assert draws.shape == (20_000, *posterior.coefficients.shape)
    for share in (draws < low).mean(axis=0), (draws > high).mean(axis=0):
        assert abs(share - 0.05).max() < 4 * np.sqrt(0.05 * 0.95 / 20_000)


def test_the_names_are_those_of_the_summary(posterior):
    rows = {line[:-48].strip(): line.split() for line in posterior.summary().splitlines()}
    for name, mean in zip(posterior.names, posterior.coefficients.ravel(), strict=True):
        assert float(rows[name][-4]) == pytest.approx(mean, rel=1e-3)


def test_arviz_gets_the_draws_by_name(posterior):
    pytest.importorskip("arviz")
    found = posterior.to_arviz(50, 3).posterior["coefficients"].sel(name=posterior.names[1])
    np.testing.assert_array_equal(found[0], posterior.sample(50, 3).reshape(50, -1)[:, 1])


def test_a_network_has_draws_but_no_coefficients():
    net = blr.fit(X, Y, likelihood="squared", model=blr.MLP([2, 1, 1]), method="laplace")
    assert net.sample(5, 0).shape == (5, len(net.names)) and not hasattr(net, "coefficients")


def test_an_approximation_has_intervals_in_the_structure_of_its_start():
    law = stats.lognorm(0.5)
    result = blr.approximate(
        lambda p: law.logpdf(p["s"]), {"s": 2.0}, bounds={"s": (0, None)}, batched=True
    )
    low, high = result.intervals(0.8)
    assert (low["s"], high["s"]) == pytest.approx(law.interval(0.8), rel=1e-3)


@pytest.mark.parametrize("name", ["chain", "draw"])
def test_a_name_that_arviz_would_drop_is_refused(name):
    with pytest.raises(ValueError, match=f"'{name}'.*Rename"):
        blr.approximate(lambda p: -(p[name] ** 2), {name: 0.0}).to_arviz()


def test_a_family_is_a_name_or_a_class_and_a_network_without_hidden_units_is_linear():
    a = blr.fit(X, Y, likelihood="squared", family="diagonal")
    b = blr.fit(X, Y, likelihood="squared", family=blr.DiagonalGaussian, model=blr.MLP([2, 1]))
    assert a.summary().splitlines()[1:] == b.summary().splitlines()[1:]
