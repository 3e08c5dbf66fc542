import numpy as np
import pytest

from blr_ref.figures.classroom.geometry import SETTINGS, path


def test_a_euclidean_step_in_the_moments_is_the_slope_of_the_kl():
    # KL = ((m − 1)² + σ² − 1)/2 − log σ has the slope (−2, −1.5) at (−1, 0.5).
    points = path("Euclidean", "moments", 0.1, SETTINGS | {"duration": 0.1})
    np.testing.assert_allclose(points[1], [-0.8, 0.65])


@pytest.mark.parametrize(("method", "ratio"), [("Euclidean", 1), ("natural", 2)])
def test_halving_rho_halves_the_gap_only_for_natural_steps(method, ratio):
    def gap(rho):
        one, other = (
            path(method, c, rho, SETTINGS | {"duration": 3}) for c in ("moments", "lambda")
        )
        return abs(one - other).max()

    assert gap(0.04) / gap(0.02) == pytest.approx(ratio, rel=0.05)
