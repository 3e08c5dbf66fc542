import numpy as np
import pytest

import blr_ref as blr


@pytest.mark.parametrize("at_once", [1, 10**6], ids=["a step a call", "all in one call"])
@pytest.mark.parametrize(("steps", "records"), [(0, 5), (1, 5), (7, 7), (50, 7), (50, 1)])
def test_the_history_holds_the_iterates_however_the_run_is_cut(
    monkeypatch, at_once, steps, records
):
    monkeypatch.setattr("blr_ref.algorithms.optimisers.monitor._AT_ONCE", at_once)
    # The slope meets only the prior, and the intercept one example: θ ← θ − ρ(θ₀, 2θ₁ − 3).
    risk = blr.Risk(blr.Linear(1), [0.0], [3.0], likelihood="squared")
    history = blr.algorithms.sgd(risk, [1.0, 0.0], steps=steps, rho=0.1, records=records).history
    t = history.steps
    assert (t[0], t[-1], len(t)) == (0, steps, min(steps, records) + 1)
    np.testing.assert_allclose(history.means, np.c_[0.9**t, 1.5 * (1 - 0.8**t)], rtol=1e-13)


def test_a_callback_that_stops_the_run_by_accident_warns():
    bowl = blr.Loss(lambda t: t @ t, lambda t: 2 * t)
    with pytest.warns(UserWarning, match="returned a list.*Return None"):
        result = blr.algorithms.adam(bowl, [1.0], steps=5, rho=0.1, callback=lambda t, q: [q])
    assert result.history.steps.tolist() == [0]
