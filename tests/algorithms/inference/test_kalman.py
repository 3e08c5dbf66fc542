import tracemalloc

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import kalman_filter, kalman_smoother
from blr_ref.families.gaussian_chain import GaussianChain
from tests.algorithms.chains import dense, gain_form, gap, state_space

both = pytest.mark.parametrize("run", [kalman_filter, kalman_smoother])
shapes = pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 2), (2, 2, 4), (9, 1, 3), (25, 4, 3)])


@shapes
def test_the_filter_matches_the_gain_form(shape):
    for seed in range(5):
        y, prior, model = state_space(seed, *shape)
        assert gap(kalman_filter(y, prior, **model), gain_form(y, prior, model)[0]) < 1e-9


@shapes
def test_the_smoother_matches_dense_algebra(shape):
    for seed in range(5):
        y, prior, model = state_space(seed, *shape)
        assert gap(kalman_smoother(y, prior, **model), dense(y, prior, model)) < 1e-9


def test_ten_thousand_steps_match_the_classical_recursions():
    y, prior, model = state_space(0, 10_000)
    y[:3] = y[4000:4500] = y[-3:] = np.nan
    for run, exact in zip(
        [kalman_filter, kalman_smoother], gain_form(y, prior, model), strict=True
    ):
        ours = run(y, prior, **model)
        assert gap(ours[:-1], exact[:-1]) < 1e-9
        assert ours.log_evidence == pytest.approx(exact[-1], rel=1e-12)


@both
def test_memory_is_linear(run):
    peaks = []
    for n in (100, 400):
        y, prior, model = state_space(0, n)
        tracemalloc.start()
        run(y, prior, **model)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


@both
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(run, unit):
    y, prior, model = state_space(1, 10)
    scaled = {k: v * unit**2 if "covariance" in k else v for k, v in model.items()}
    ours = run(
        y * unit, blr.Gaussian(prior.mean * unit, precision=prior.precision / unit**2), **scaled
    )
    assert gap((ours.means / unit, ours.covariances / unit**2), run(y, prior, **model)[:2]) < 1e-9


@both
def test_a_slow_walk_far_from_zero_keeps_its_digits(run):
    y = np.random.default_rng(0).normal(size=200)
    walk = dict(transition=1, transition_covariance=1e-8, observation=1, observation_covariance=1)
    near, far = (run(y + m, blr.Gaussian([m], precision=1), **walk) for m in (0, 1e6))
    assert gap([far.means - 1e6], [near.means]) < 1e-8


def test_only_the_filter_takes_singular_noise():
    y, prior, model = state_space(2, 20)
    model["transition_covariance"] = np.ones((3, 3))
    assert gap(kalman_filter(y, prior, **model), gain_form(y, prior, model)[0]) < 1e-9
    with pytest.raises(ValueError, match="Only kalman_filter"):
        kalman_smoother(y, prior, **model)


def test_lost_digits_are_announced():
    y, prior, model = state_space(2, 20)
    with pytest.warns(RuntimeWarning, match="digits"):
        kalman_smoother(y, prior, **model | {"transition_covariance": 1e-12})


@both
@pytest.mark.parametrize(
    "change, message",
    [
        ({"y": [[1, np.inf]]}, "infinite at row 0"),
        ({"y": []}, "non-empty"),
        ({"y": [[1e300, 1e300]]}, "floating point"),
        ({"observation": np.ones((3, 2))}, r"observation must have shape \(2, 3\)"),
        ({"transition": np.nan}, "transition must be finite"),
        ({"transition": 1e200}, "overflowed"),
        ({"transition_covariance": -1}, "semi-definite"),
        ({"observation_covariance": 0}, "observation_covariance must be positive"),
        ({"observation_covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
    ],
)
def test_bad_input_is_explained(run, change, message):
    y, prior, model = state_space(0, 5)
    with pytest.raises(ValueError, match=message):
        run(**{"y": y, "prior": prior} | model | change)


def test_the_gaussian_chain_is_a_minimal_exponential_family():
    rng = np.random.default_rng(0)
    blocks = rng.normal(size=(3, 2)), np.tile([[4, 1], [1, 5]], (3, 1, 1)), rng.random((2, 2, 2))
    q = GaussianChain(GaussianChain.pack(*blocks), 3, 2)
    points, w = q.quadrature(3)
    T, mu, F = q.sufficient_statistics(points), q.expectation_params, q.fisher()
    assert (
        gap((mu, F, q.entropy()), (w @ T, np.cov(T.T, aweights=w, ddof=0), -w @ q.log_pdf(points)))
        < 1e-9
    )
    assert np.linalg.eigvalsh(F)[0] > 1e-3
    assert np.allclose(q.with_expectation_params(mu).natural_params, q.natural_params, rtol=0)
    drawn = q.sufficient_statistics(q.sample(20_000, rng)).mean(axis=0)
    assert (np.abs(drawn - mu) < 5 * np.sqrt(np.diag(F) / 20_000)).all()
