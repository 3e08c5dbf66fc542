"""Three ways to a full Gaussian for logistic regression with the prior N(0, I).

Each imports only its own library, so that a fresh process pays for nothing else. Each returns a
function that solves the problem and gives the mean and covariance, the intercept last. A peer's
defaults are the quickest of those tried (31 for BlackJAX, 17 for NumPyro) to end within 0.01 nat.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

Answer = tuple[np.ndarray, np.ndarray]
DATA = Path(__file__).parents[2] / "blr_ref" / "data" / "breast_cancer.csv"


def data() -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(DATA, delimiter=",", skiprows=1)
    X, y = table[:, :-1], table[:, -1]
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def signed_rows() -> np.ndarray:
    """The rows yᵢ(xᵢ, 1) for y = ±1, whose products with θ are the margins."""
    X, y = data()
    return (2 * y - 1)[:, None] * np.column_stack([X, np.ones(len(X))])


def ours(steps: int | None = None) -> Callable[[], Answer]:
    import blr_ref as blr

    X, y = data()

    def solve() -> Answer:
        with warnings.catch_warnings(action="ignore"):  # Stopping early is on purpose.
            q = blr.fit(
                X, y, likelihood="logistic", prior_precision=1.0, standardize=False, steps=steps
            ).q
        return q.mean, np.linalg.inv(q.precision)

    return solve


def by_blackjax(steps: int = 1500, samples: int = 8, rate: float = 0.01) -> Callable[[], Answer]:
    import blackjax
    import jax
    from blackjax.vi.fullrank_vi import _unflatten_cholesky

    Z = signed_rows()
    d = Z.shape[1]

    def log_density(theta):
        return _log_sigmoid(Z @ theta).sum() - theta @ theta / 2

    vi = blackjax.fullrank_vi(log_density, _adam(rate, steps), samples)

    @jax.jit
    def run(key):
        state = vi.init(jax.numpy.zeros(d))
        state = state._replace(chol_params=state.chol_params.at[:d].set(np.log(0.3)))
        keys = jax.random.split(key, steps)
        state, _ = jax.lax.scan(lambda state, key: (vi.step(key, state)[0], None), state, keys)
        root = _unflatten_cholesky(state.chol_params, d)
        return state.mu, root @ root.T

    return lambda: jax.device_get(run(jax.random.key(0)))


def by_numpyro(steps: int = 3000, samples: int = 32, rate: float = 0.005) -> Callable[[], Answer]:
    import jax
    import numpyro
    from numpyro import distributions, infer

    Z = signed_rows()
    d = Z.shape[1]

    def model():
        theta = numpyro.sample("theta", distributions.Normal().expand([d]).to_event(1))
        numpyro.factor("labels", _log_sigmoid(Z @ theta).sum())

    def guide():
        constraint = distributions.constraints.scaled_unit_lower_cholesky
        mean = numpyro.param("mean", np.zeros(d))
        root = numpyro.param("root", 0.3 * np.eye(d), constraint=constraint)
        numpyro.sample("theta", distributions.MultivariateNormal(mean, scale_tril=root))

    svi = infer.SVI(model, guide, _adam(rate, steps), infer.Trace_ELBO(samples))

    @jax.jit
    def run(key):
        state, _ = jax.lax.scan(lambda state, _: svi.update(state), svi.init(key), length=steps)
        found = svi.get_params(state)
        return found["mean"], found["root"] @ found["root"].T

    return lambda: jax.device_get(run(jax.random.key(0)))


def _log_sigmoid(margins):
    """With its slope by hand, so that a step needs no logarithm."""
    import jax

    f = jax.custom_jvp(lambda z: jax.nn.log_sigmoid(z))
    f.defjvps(lambda dz, _, z: dz / (1 + jax.numpy.exp(z)))
    return f(margins)


def _adam(rate: float, steps: int):
    import optax

    return optax.adam(optax.cosine_decay_schedule(rate, steps), b2=0.99)
