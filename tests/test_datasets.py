import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer

from blr_ref.datasets import breast_cancer, digits, two_moons


def test_breast_cancer_equals_scikit_learns_copy():
    for ours, theirs in zip(breast_cancer(), load_breast_cancer(return_X_y=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_the_digits_labels_are_integers_that_can_index_and_be_counted():
    assert np.bincount(digits()[1]).tolist() == [500] * 10


def test_changing_the_returned_data_does_not_change_the_next_load():
    breast_cancer()[0][:] = 0
    assert breast_cancer()[0].any()


@pytest.mark.parametrize("label, centre, side", [(0, [0, 0], 1), (1, [1, 0.5], -1)])
def test_noiseless_moons_are_uniform_on_half_circles(label, centre, side):
    X, y = two_moons(1001, noise=0, rng=0)
    offsets = side * (X[y == label] - centre)
    assert len(offsets) in (500, 501)
    np.testing.assert_allclose(np.hypot(*offsets.T), 1)
    angles = np.arctan2(offsets[:, 1], offsets[:, 0])
    assert stats.kstest(angles / np.pi, "uniform").pvalue > 1e-3


def test_noise_is_the_standard_deviation_of_each_coordinate():
    difference = two_moons(2000, 0.3, rng=1)[0] - two_moons(2000, 0, rng=1)[0]
    assert stats.kstest(difference.ravel() / 0.3, "norm").pvalue > 1e-3


def test_a_seed_and_its_generator_give_the_same_moons():
    X, _ = two_moons(rng=3)
    np.testing.assert_array_equal(X, two_moons(rng=np.random.default_rng(3))[0])
    assert not np.array_equal(X, two_moons(rng=4)[0])


@pytest.mark.parametrize(
    "name, value", [("n", 1), ("n", 2.5), ("noise", -1), ("noise", np.nan), ("noise", "a")]
)
def test_bad_moon_arguments_are_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name} "):
        two_moons(**{name: value})
