"""`approximate` as a user meets it, against closed forms."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln

import blr_ref as blr
from blr_ref.fitting.density.coordinates import Coordinates
from blr_ref.fitting.density.target import Target

START = {"a": 0.0, "w": np.zeros((2, 1))}


def bowl(p):
    """N(3, 1/4) for a and N(−1, 1) for each w. It takes batches, and JAX's and PyTorch's arrays."""
    return -2 * (p["a"] - 3) ** 2 - ((p["w"] + 1) ** 2).sum((-1, -2)) / 2


def bowl_gradient(p):
    return {"w": -(p["w"] + 1), "a": -4 * (p["a"] - 3)}


def assert_is_bowl(result, tolerance=0.02):
    assert result.converged
    assert_allclose(result.q.mean, [3, -1, -1], atol=tolerance)
    assert_allclose(result.q.std, [0.5, 1, 1], rtol=tolerance)
    assert_allclose(result.log_evidence, np.log(0.5 * (2 * np.pi) ** 1.5), atol=tolerance)


@pytest.fixture(scope="module")
def result():
    return blr.approximate(bowl, START, batched=True)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("gradient", [None, bowl_gradient])
def test_a_gaussian_is_recovered_and_every_evaluation_counted(gradient, batched):
    sizes = []

    def counted(function):
        return function and (lambda p: (sizes.append(np.size(p["a"])), function(p))[1])

    result = blr.approximate(counted(bowl), START, gradient=counted(gradient), batched=batched)
    assert_is_bowl(result)
    assert result.n_evaluations == sum(sizes)
    assert (max(sizes) > 1) == batched


def test_densities_that_are_gaussian_once_transformed_are_exact_under_each_kind_of_bound():
    def log_density(x):
        share = (x[:, 2] - 2) / 4
        return (
            stats.lognorm.logpdf(x[:, 0], 0.5, loc=1, scale=np.e)
            + stats.lognorm.logpdf(-3 - x[:, 1], 0.2)
            + stats.johnsonsb.logpdf(share, -1, 2)
            + stats.norm.logpdf(x[:, 3], 7)
        )

    bounds = [1, None, 2, -np.inf], [None, -3, 6, None]
    result = blr.approximate(log_density, [2, -5, 3, 0], bounds=bounds, batched=True)
    assert_allclose(result.q.mean, [1, 0, 0.5, 7], atol=0.01)
    assert_allclose(result.q.std, [0.5, 0.2, 0.5, 1], rtol=0.01)
    assert_allclose([result.elbo, result.log_evidence], np.log(4), atol=0.01)
    rows = [line.split()[1:] for line in result.summary(0.9).splitlines() if line[:5] == "theta"]
    first, second = stats.lognorm(0.5, loc=1, scale=np.e), stats.lognorm(0.2)
    expected = [
        [first.mean(), first.std(), *first.interval(0.9)],
        [-3 - second.mean(), second.std(), *(-3 - second.ppf([0.95, 0.05]))],
    ]
    assert_allclose(np.array(rows[:2], dtype=float), expected, rtol=0.01)
    draws = result.sample(500, 0)
    assert (draws[:, :3] > [1, -np.inf, 2]).all() and (draws[:, :3] < [np.inf, -3, 6]).all()


def test_a_supplied_gradient_is_carried_through_each_transform():
    space = Coordinates([2, -5, 3, 0], ([1, None, 2, None], [None, -3, 6, None]), 4)
    thetas = np.random.default_rng(0).normal(size=(20, 4))
    target = Target(lambda x: np.sin(x).sum(), np.cos, space, False)
    slopes = [
        (target.values(thetas + h) - target.values(thetas - h)) / 2e-6 for h in 1e-6 * np.eye(4)
    ]
    assert_allclose(target.gradients(thetas), np.transpose(slopes), atol=1e-6)
    assert_allclose(space.free(space.bounded(thetas)), thetas, atol=1e-12)


@pytest.mark.parametrize("constant", [0, 1e7])
def test_differences_are_accurate_on_scales_from_a_billionth_to_a_billion(constant):
    centre, scale = np.array([0, 1e3, 0, 0, 1e12]), np.array([1e-9, 1e-3, 1, 1e9, 1e6])
    space = Coordinates(centre, None, 5)
    target = Target(lambda x: constant - np.cosh((x - centre) / scale).sum(), None, space, False)
    x = centre + scale * np.random.default_rng(0).normal(size=(100, 5))
    assert_allclose(target.gradients(x) * scale, np.sinh((x - centre) / scale), 1e-3, 1e-3)


def test_draws_have_the_structure_of_the_start_and_survive_pickling(result):
    draws = result.sample(7, 0)
    assert {name: part.shape for name, part in draws.items()} == {"a": (7,), "w": (7, 2, 1)}
    assert result.names == ("a", "w[0, 0]", "w[1, 0]")
    assert_allclose(pickle.loads(pickle.dumps(result)).sample(7, 0)["w"], draws["w"])


def test_a_notebook_shows_names_as_text_and_progress_is_counted(capsys):
    html = blr.approximate(lambda p: -(p["<i>"] ** 2), {"<i>": 1}, progress=True)._repr_html_()
    assert "&lt;i&gt;" in html and "0.707" in html and "<i>" not in html
    assert "approximate:" in capsys.readouterr().err


def test_arviz_gets_one_chain_of_the_draws(result):
    pytest.importorskip("arviz")
    assert_allclose(result.to_arviz(50, 1).posterior["w"], result.sample(50, 1)["w"][None])


def test_jax_works_in_float32_and_is_told_when_that_is_too_coarse():
    jax = pytest.importorskip("jax")
    assert_is_bowl(blr.approximate(jax.jit(bowl), START, gradient=jax.jit(jax.grad(bowl))))
    with pytest.warns(UserWarning) as caught:
        coarse = lambda p: np.float32(bowl(p) - 1e5)  # noqa: E731
        blr.approximate(coarse, START, gradient=bowl_gradient, batched=True)
    assert any("jax_enable_x64" in str(warning.message) for warning in caught)


def test_differences_work_in_float32():
    def single(p):
        return bowl({name: part.astype(np.float32) for name, part in p.items()})

    assert_is_bowl(blr.approximate(single, START, batched=True))


def test_the_pytorch_recipe_works():
    torch = pytest.importorskip("torch")

    def tensors(p):
        return {name: torch.as_tensor(value) for name, value in p.items()}

    def gradient(p):
        leaves = {name: value.requires_grad_() for name, value in tensors(p).items()}
        return dict(zip(p, torch.autograd.grad(bowl(leaves), [*leaves.values()]), strict=True))

    assert_is_bowl(blr.approximate(lambda p: bowl(tensors(p)), START, gradient=gradient))


def test_a_distant_edge_only_shortens_steps():
    result = blr.approximate(
        lambda x: np.where(x > 0, -50 * (x - 1) ** 2, -np.inf), 5.0, batched=True
    )
    assert_allclose([result.q.mean, result.q.std], [[1], [0.1]], rtol=0.02)


def test_doubts_are_warned_of_and_kept():
    with pytest.warns(UserWarning) as caught:
        result = blr.approximate(lambda x: -0.6 * np.log1p(x**2), 0.5, batched=True)
    assert result.pareto_k > 0.7 and not result.reliable
    assert "do not use these numbers" in result.summary().splitlines()[0]
    assert result.doubts == tuple(str(warning.message) for warning in caught)


def square(p):
    return -(p["s"] ** 2)


def fussy(p):
    if np.any(p["s"] < 1):
        raise KeyError("too small")
    return square(p)


@pytest.mark.parametrize(
    ("log_density", "options", "message"),
    [
        (lambda p: np.log(-p["s"]), {}, "is nan at the start, s=2"),
        (lambda p: -np.inf, {}, "is -inf at the start, s=2"),
        (lambda p: np.ones(3), {}, r"at s=2: .* one number .* shape \(3,\)"),
        (lambda p: None, {}, "at s=2: .*got None"),
        (lambda p: square(p).sum(), {"batched": True}, r"s=\S+ .* shape \(1,\)"),
        (lambda p: p["s"] - p["s"].sum(), {"batched": True}, "s=.* alone, but"),
        (lambda p: p["t"], {}, "raised KeyError at s=2"),
        (fussy, {"batched": True}, r"raised KeyError at s=(-|0\.|0 |\S+e-)"),
        (lambda p: 0.0, {}, "improper.* s="),
        (lambda p: p["s"] ** 2, {"batched": True}, "improper.* s="),
        (lambda p: 0.0, {"bounds": {"s": (0, None)}}, "improper.* s="),
        (lambda p: -np.log(p["s"]), {"bounds": {"s": (0, None)}, "batched": True}, "improper.* s="),
        (square, {"bounds": {"s": (2, None)}}, r"s=2, which is not strictly inside .*\(2, inf\)"),
        (square, {"bounds": {"s": (0, 1)}}, "s=2, which is not strictly inside"),
        (square, {"bounds": {"s": (3, 1)}}, "low < high"),
        (square, {"bounds": {"t": (0, 1)}}, "names 't', but start has only 's'"),
        (square, {"bounds": {"s": ([0, 0], None)}}, r"shape \(2,\)"),
        (square, {"bounds": {"s": 0}}, r"one tuple \(low, high\)"),
        (square, {"gradient": lambda p: 1.0}, "at s=2: it must return a dict of 's'"),
        (square, {"gradient": lambda p: {"s": np.nan}}, "gradient is nan for s at the start, s=2"),
        (square, {"gradient": lambda p: {"s": 5}, "bounds": {"s": (0, 9)}}, "gives 5 for s, .* -4"),
    ],
)
def test_an_error_names_the_parameter_values(log_density, options, message):
    with pytest.raises(ValueError, match=message):
        blr.approximate(log_density, {"s": 2.0}, **options)


def test_a_gradient_that_is_right_only_at_the_start_is_caught():
    with pytest.raises(ValueError, match=r"gradient gives .* for theta\[1\]"):
        blr.approximate(lambda x: -x @ x, np.zeros(2), gradient=lambda x: -x * [2, 1])


def test_a_list_of_pairs_is_not_mistaken_for_lows_and_highs():
    with pytest.raises(ValueError, match="one tuple"):
        blr.approximate(np.sum, [1.0, 2.5], bounds=[(0, 2), (2, 3)])


@pytest.mark.parametrize(("size", "gradient"), [(51, None), (501, pytest.fail)])
def test_too_many_parameters_are_refused_before_any_evaluation(size, gradient):
    with pytest.raises(ValueError, match=f"{size} parameters.* at most {size - 1}"):
        blr.approximate(pytest.fail, np.zeros(size), gradient=gradient)


def test_the_summary_tells_the_ends_of_a_narrow_interval_apart():
    result = blr.approximate(lambda x: -0.5 * ((x[0] - 1) / 1e-4) ** 2, [0.0])
    low, high = map(float, result.summary().splitlines()[-1].split()[-2:])
    assert (low, high) == pytest.approx((1 - 1.96e-4, 1 + 1.96e-4), abs=1e-5)


JOINT = {
    "a": np.full((2, 3), 1 / 3),
    "b": np.array([-1.0, 0, 2]),
    "c": np.array([1.0, 2]),
    "s": 1.0,
}
KINDS = {"a": "simplex", "b": "ordered", "c": "positive_ordered", "s": (0, None)}


def test_joint_constraints_have_the_jacobian_and_gradient_of_differences():
    space = Coordinates(JOINT, KINDS, 20)
    thetas, steps = np.random.default_rng(0).normal(size=(5, 10)), 1e-6 * np.eye(10)
    free = np.isin(space.entries, space.names)
    J = np.stack([(space.bounded(thetas + h) - space.bounded(thetas - h)) / 2e-6 for h in steps], 1)
    assert_allclose(space.log_jacobian(thetas), np.linalg.slogdet(J[..., free])[1], atol=1e-6)
    assert_allclose(space.free(space.bounded(thetas)), thetas, atol=1e-12)
    target = Target(
        lambda p: sum(np.sin(3 * x).sum() for x in p.values()),
        lambda p: {name: 3 * np.cos(3 * x) for name, x in p.items()},
        space,
        False,
    )
    slopes = [(target.values(thetas + h) - target.values(thetas - h)) / 2e-6 for h in steps]
    assert_allclose(target.gradients(thetas), np.transpose(slopes), atol=1e-6)


def test_a_simplex_has_the_evidence_and_intervals_of_a_dirichlet():
    alpha = np.array([2.0, 5, 9])
    result = blr.approximate(
        lambda p: np.log(p["w"]) @ (alpha - 1),
        {"w": [0.2, 0.3, 0.5]},
        bounds={"w": "simplex"},
        gradient=lambda p: {"w": (alpha - 1) / p["w"]},
        batched=True,
    )
    assert result.names == ("w[0]", "w[1]") and "w[2]" in result.summary()
    assert_allclose(result.sample(9, 0)["w"].sum(axis=1), 1)
    assert result.log_evidence == pytest.approx(gammaln(alpha).sum() - gammaln(16), abs=0.02)
    ends = [end["w"] for end in result.intervals(0.9)]
    assert_allclose(stats.beta(alpha, 16 - alpha).cdf(ends), [[0.05] * 3, [0.95] * 3], atol=0.012)


@pytest.mark.parametrize(
    ("start", "kind", "message"),
    [
        ([0.5, 0.6], "simplex", "be positive and sum to 1"),
        ([0.0, 1.0], "simplex", "be positive and sum to 1"),
        ([1.0, 1.0], "ordered", "must rise strictly"),
        ([-1.0, 1.0], "positive_ordered", "be positive and rise"),
        (1.0, "simplex", "two or more entries"),
        ([0.5, 0.5], "simplx", "'simplex'"),
    ],
)
def test_a_start_must_keep_its_joint_constraint(start, kind, message):
    with pytest.raises(ValueError, match=message):
        blr.approximate(pytest.fail, {"w": start}, bounds={"w": kind})
