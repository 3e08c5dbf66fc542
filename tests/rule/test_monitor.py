import numpy as np
import pytest

import blr_ref as blr
from blr_ref.rule.monitor import Monitor

BOWL = blr.Loss(lambda t: t @ t)


def growing(factor):
    return lambda q, t: q.moved_to(factor * q.mean)


@pytest.mark.parametrize("scale", [1.0, 1e30])
def test_a_runaway_is_judged_against_the_scale_of_the_first_step(scale):
    q = blr.FixedGaussian([scale], precision=1.0)
    with pytest.raises(blr.DomainError, match="at step 7, .* Lower rho, or else") as caught:
        list(Monitor("or else").follow(growing(200.0), q, 20))  # 200⁵ < 10¹² < 200⁶
    np.testing.assert_allclose(caught.value.last.mean, scale * 200.0**6)


def test_only_a_run_that_ends_far_above_its_first_loss_warns(recwarn):
    q = blr.FixedGaussian([1.0], precision=1.0)
    assert len(list(Monitor().follow(growing(1.1), q, 3, BOWL))) == 3 and not recwarn
    with pytest.warns(UserWarning, match="rose from 1 to 64"):
        list(Monitor().follow(growing(2.0), q, 3, BOWL))
