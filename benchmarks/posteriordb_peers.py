"""The peers of posteriordb.py. All start where ours does: at 0 in the free coordinates."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions, infer
from numpyro.infer.autoguide import AutoMultivariateNormal
from posteriordb_models import Model, constrain, size
from scipy.optimize import minimize
from scipy.stats import qmc

SCHEDULES = [(10, 1e-2), (1, 1e-3), (0.1, 1e-3), (0.03, 1e-4), (0.01, 1e-3)]  # First, last step.
BUDGETS = [250 * 2**k for k in range(9)]


def free_density(model: Model):
    def log_density(free):
        p, log_jacobian = constrain(jnp, model, free)
        return model.log_density(p) + log_jacobian

    return log_density


def normals(d: int, n: int) -> np.ndarray:
    return qmc.MultivariateNormalQMC(np.zeros(d), rng=0).random(n)


def kl(q, best) -> float:
    """KL(q ‖ best), each Gaussian being a mean and a Cholesky factor of its covariance."""
    A, shift = np.linalg.solve(best[1], q[1]), np.linalg.solve(best[1], q[0] - best[0])
    value = (np.sum(A**2) + shift @ shift - len(shift)) / 2 - np.linalg.slogdet(A)[1]
    return float(np.nan_to_num(value, nan=np.inf, posinf=np.inf))


def nuts(model: Model) -> np.ndarray:
    log_density = free_density(model)
    kernel = infer.NUTS(potential_fn=lambda free: -log_density(free))
    chain = infer.MCMC(kernel, num_warmup=1000, num_samples=4000, progress_bar=False)
    chain.run(jax.random.key(0), init_params=jnp.zeros(size(model)))
    return np.asarray(chain.get_samples())


def pathfinder(model: Model) -> np.ndarray:
    from blackjax.vi.pathfinder import approximate, sample

    @jax.jit
    def draws(first, second):
        start = jnp.zeros(size(model))
        state, _ = approximate(first, free_density(model), start, 50, maxiter=200, maxls=50)
        return sample(second, state, 20_000)[0]

    return np.asarray(draws(*jax.random.split(jax.random.key(0))))


def best_gaussian(model: Model, draws: np.ndarray):
    """Maximise the ELBO on Sobol points by L-BFGS, in coordinates that whiten NUTS's draws."""
    d, log_density = size(model), jax.vmap(free_density(model))
    centre, scale, noise = draws.mean(0), np.linalg.cholesky(np.cov(draws.T)), normals(d, 2**14)

    def gaussian(x):
        A = x[d:].reshape(d, d)
        return centre + scale @ x[:d], scale @ (jnp.tril(A, -1) + jnp.diag(jnp.exp(jnp.diag(A))))

    def loss(x):
        m, L = gaussian(x)
        return -log_density(m + noise @ L.T).mean() - jnp.log(jnp.diag(L)).sum()

    objective, options = jax.jit(jax.value_and_grad(loss)), {"gtol": 1e-3, "ftol": 0}
    found = minimize(objective, np.zeros(d + d * d), jac=True, method="L-BFGS-B", options=options)
    assert found.success, found.message
    return tuple(map(np.asarray, jax.jit(gaussian)(found.x)))


def adam(steps, first, last):
    return numpyro.optim.Adam(lambda t: first * (last / first) ** (t / steps))


def full_rank(model: Model, optimiser) -> infer.SVI:
    def program():
        flat = distributions.ImproperUniform(distributions.constraints.real, (), (size(model),))
        numpyro.factor("density", free_density(model)(numpyro.sample("free", flat)))

    start = infer.init_to_value(values={"free": jnp.zeros(size(model))})
    guide = AutoMultivariateNormal(program, init_loc_fn=start)
    return infer.SVI(program, guide, optimiser, infer.Trace_ELBO())


def tuned(model: Model, best):
    """The least budget, and its schedule, that ends within 0.05 nat on two seeds of three."""
    svi = full_rank(model, adam(1, 1, 1))
    initial = svi.init(jax.random.PRNGKey(0))

    @jax.jit
    def run(key, steps, first, last):
        svi.optim = adam(steps, first, last)  # Traced, so that one compilation serves all.
        state = initial._replace(rng_key=key)
        state = jax.lax.fori_loop(0, steps, lambda _, s: svi.stable_update(s)[0], state)
        found = svi.get_params(state)
        return found["auto_loc"], found["auto_scale_tril"]

    for steps in BUDGETS:
        medians = []
        for schedule in SCHEDULES:
            ends = [run(jax.random.PRNGKey(s), steps, *map(float, schedule)) for s in range(3)]
            ends = [tuple(map(np.asarray, q)) for q in ends]
            distance, q = sorted(((kl(q, best), q) for q in ends), key=lambda pair: pair[0])[1]
            medians.append({"kl": distance, "q": q, "steps": steps, "schedule": schedule})
        winner = min(medians, key=lambda median: median["kl"])
        if winner["kl"] < 0.05:
            break
    return winner
