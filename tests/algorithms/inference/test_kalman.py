import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import blr_ref as blr
from blr_ref.algorithms import kalman_filter, kalman_smoother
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


def exact(y, prior, model):
    """Condition the joint Gaussian of all states and observations, in rational arithmetic."""
    rational = np.vectorize(Fraction, otypes=[object])
    (n, p), d = y.shape, prior.mean.size
    A, Q, C, R = (
        np.asarray(M, float) if np.ndim(M) == 3 else np.tile(np.asarray(M, float), (n, 1, 1))
        for M in model.values()
    )
    M = rational(np.eye(n * d))  # from x₁ and the process noise to the states
    for t in range(1, n):
        M[t * d : (t + 1) * d] += rational(A[t - 1]) @ M[(t - 1) * d : t * d]
    M = np.vstack([M, rational(block_diag(*C)) @ M])
    m = M[:, :d] @ rational(prior.mean)
    P = M @ rational(block_diag(prior.covariance, *Q[: n - 1])) @ M.T
    P[n * d :, n * d :] += rational(block_diag(*R))
    means, covariances, evidence = [], [], 0.0
    for t in range(n):
        for i, value in enumerate(y[t], start=n * d + t * p):
            if not np.isnan(value):
                r, v = Fraction(value) - m[i], P[i, i]
                evidence -= (np.log(2 * np.pi * float(v)) + float(r * r / v)) / 2
                m, P = m + P[i] * r / v, P - np.outer(P[i], P[i] / v)
        now = slice(t * d, (t + 1) * d)
        means.append(m[now].astype(float))
        covariances.append(P[now, now].astype(float))
    P, t = P[: n * d, : n * d].astype(float).reshape(n, d, n, d), np.arange(n)
    smoothed = m[: n * d].astype(float).reshape(n, d), P[t, :, t], P[t[1:], :, t[:-1]], evidence
    return (np.array(means), np.array(covariances), evidence), smoothed


@pytest.mark.parametrize("noise", ["full", "rank one", "zero", "zero, and a singular transition"])
@pytest.mark.parametrize("n", [1, 2, 4])
def test_varying_matrices_and_singular_noise_match_the_joint_gaussian(n, noise):
    y, prior, first = state_space(0, n)
    model = {k: np.array([state_space(t, n)[2][k] for t in range(n)]) for k in first}
    Q = model["transition_covariance"]
    if noise != "full":
        Q[:] = Q[:, :, :1] * Q[:, :1] * (noise == "rank one")
    if "singular" in noise:
        model["transition"][:, 0] = 0
    short = {k: M[:-1] if "transition" in k else M for k, M in model.items()}
    for run, wanted in zip([kalman_filter, kalman_smoother], exact(y, prior, model), strict=True):
        assert gap(run(y, prior, **model), wanted) < 1e-10
        assert gap(run(y, prior, **short), wanted) < 1e-10


@both
def test_transition_t_leads_from_row_t_to_the_next(run):
    A, Q = np.reshape([2, 3], (2, 1, 1)), np.reshape([10, 100], (2, 1, 1))
    model = dict(transition=A, transition_covariance=Q, observation=1, observation_covariance=1)
    found = run([np.nan] * 3, blr.Gaussian([1.0], precision=1), **model)
    assert_allclose([found.means.ravel(), found.covariances.ravel()], [[1, 2, 6], [1, 14, 226]])


def tracking(Q, R, C=(1, 0)):
    """A position and a velocity."""
    y = 3 + np.arange(8.0)[:, None] / 2 + R**0.5 * np.random.default_rng(0).normal(size=(8, 1))
    model = dict(transition=[[1, 1], [0, 1]], transition_covariance=np.diag(Q))
    return y, model | dict(observation=[C], observation_covariance=[[R]])


@pytest.mark.parametrize("C", [(1, 0), (0.6, 0.8)])
@pytest.mark.parametrize(
    "variance, Q, R", [(1, (0, 0.01), 1), (1e7, (1e-9, 1e-10), 1e-8), (1e7, (0, 0), 1e-8)]
)
def test_a_vague_prior_and_a_precise_sensor_keep_their_digits(variance, Q, R, C):
    (y, model), prior = tracking(Q, R, C), blr.Gaussian([0, 0], precision=1 / variance)
    results = kalman_filter(y, prior, **model), kalman_smoother(y, prior, **model)
    for ours, wanted in zip(results, exact(y, prior, model), strict=True):
        std = np.sqrt(np.einsum("tii->ti", wanted[1]))
        assert abs((ours.means - wanted[0]) / std).max() < 1e-7
        assert abs((ours.covariances - wanted[1]) / std[:, None] / std[:, :, None]).max() < 1e-7
        assert ours.log_evidence == pytest.approx(wanted[-1], abs=1e-7)
    assert abs((ours[2] - wanted[2]) / std[1:, :, None] / std[:-1, None]).max() < 1e-7
    assert_allclose(results[0].covariances[-1], results[1].covariances[-1], rtol=1e-12)


@both
@pytest.mark.filterwarnings("error")
def test_lost_digits_are_refused_until_the_prior_is_narrowed(run):
    y, model = tracking((0, 0), 1e-8)
    with pytest.raises(blr.DomainError, match="digits.*Narrow the prior"):
        run(y, blr.Gaussian([0, 0], precision=1e-20), **model)
    run(y, blr.Gaussian([0, 0], precision=1e-7), **model)


@pytest.mark.parametrize("kind", ["trend", "seasonal", "regression"])
def test_structural_models_match_statsmodels(kind):
    sm = pytest.importorskip("statsmodels.api")
    rng, t = np.random.default_rng(0), np.arange(60)
    X = rng.normal(size=(60, 2))
    y = 0.1 * t + np.sin(t * np.pi / 2) + X @ [1, -2] + rng.normal(size=60)
    y[[0, 20, 21, 59]] = np.nan
    settings, variances = {
        "trend": (dict(level="local linear trend"), [1, 0.2, 0.01]),
        "seasonal": (dict(level="smooth trend", seasonal=4), [1, 0.01, 0.05]),
        "regression": (dict(level="local level", exog=X, mle_regression=False), [1, 0.2]),
    }[kind]
    peer = sm.tsa.UnobservedComponents(y, **settings)
    peer.update(variances)
    ssm, d = peer.ssm, peer.k_states
    ssm.initialize_known(np.ones(d), 10 * np.eye(d))
    ssm.loglikelihood_burn, ssm.tolerance = 0, 0
    theirs, C = ssm.smooth(), ssm["design"]
    model = {
        "transition": ssm["transition"],
        "transition_covariance": ssm["selection"] @ ssm["state_cov"] @ ssm["selection"].T,
        "observation": np.moveaxis(C, -1, 0) if C.ndim == 3 else C,
        "observation_covariance": ssm["obs_cov"],
    }
    prior, cross = blr.Gaussian(np.ones(d), precision=0.1), theirs.smoothed_state_autocov
    filtered = theirs.filtered_state.T, theirs.filtered_state_cov.T, theirs.llf
    smoothed = theirs.smoothed_state.T, theirs.smoothed_state_cov.T
    assert gap(kalman_filter(y, prior, **model), filtered) < 1e-9
    wanted = *smoothed, np.moveaxis(cross, -1, 0)[:-1], theirs.llf
    assert gap(kalman_smoother(y, prior, **model), wanted) < 1e-9


@both
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_nulls_in_a_frame_are_missing_observations(run, library):
    module, (_, prior, model) = pytest.importorskip(library), state_space(0, 3)
    columns = {"a": [1, None, 3], "b": [None, 0.5, 2.0]}
    frames = [(module.table if library == "pyarrow" else module.DataFrame)(columns)]
    if library == "pandas":
        frames += [frames[0].convert_dtypes(), frames[0].convert_dtypes().astype(object)]
    y, one = np.array(list(columns.values()), float).T, state_space(0, 3, p=1)[2]
    for frame in frames:
        assert gap(run(frame, prior, **model), run(y, prior, **model)) == 0
        assert gap(run(frame["a"], prior, **one), run(y[:, 0], prior, **one)) == 0


@both
@pytest.mark.parametrize(
    "change, message",
    [
        ({"y": [[1, np.inf]]}, "infinite at row 0"),
        ({"y": []}, "non-empty"),
        ({"y": [[1e300, 1e300]]}, "floating point"),
        ({"observation": np.ones((3, 2))}, r"observation must have shape \(2, 3\)"),
        ({"transition": np.ones((3, 3, 3))}, r"\(4, 3, 3\) or \(5, 3, 3\) to vary with time"),
        ({"transition_covariance": [np.eye(3)] * 3 + [-np.eye(3)]}, r"covariance\[3\] must be pos"),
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
