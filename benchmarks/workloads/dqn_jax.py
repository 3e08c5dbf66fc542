"""The NoisyNet agents and CartPole in one `lax.scan`, with gradients by hand. `dqn` races them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

PLAIN, NOISY, BATCH = 120, 650, 30  # the first layer's weights, the others', and a minibatch


def push(state, action):
    _, velocity, angle, spin = state
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    drive = (20.0 * action - 10.0 + 0.05 * spin**2 * sin) / 1.1
    angular = (9.8 * sin - cos * drive) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    state += 0.02 * jnp.stack([velocity, drive - 0.05 * angular * cos / 1.1, spin, angular])
    return state, (abs(state[0]) > 2.4) | (abs(state[2]) > np.radians(12))


def weights(theta, f):
    """The three layers, each with its biases as a last row, and the noise ε. `f` holds f(ε)."""
    first, mu, sigma = jnp.split(theta, [PLAIN, PLAIN + NOISY])
    a, b, c, d = jnp.split(f, [24, 48, 72])
    epsilon = jnp.concatenate([jnp.outer(a, b).ravel(), b, jnp.outer(c, d).ravel(), d])
    w = mu + sigma * epsilon
    return (first.reshape(5, 24), w[:600].reshape(25, 24), w[600:].reshape(25, 2)), epsilon


def forward(layers, x):
    """The input of each layer, then Q."""
    A = [x]
    for k, W in enumerate(layers):
        z = A[-1] @ W[:-1] + W[-1]
        A.append(jnp.maximum(z, 0) if k < 2 else z)
    return A


def gradient(theta, f, batch, y):
    """Of the mean squared TD error."""
    layers, epsilon = weights(theta, f)
    A, parts = forward(layers, batch[:, :4]), []
    D = 2 / BATCH * (batch[:, 8:9] == jnp.arange(2)) * (A[3] - y[:, None])
    for k in 2, 1, 0:
        parts = [(A[k].T @ D).ravel(), D.sum(0), *parts]
        D = (D @ layers[k][:-1].T) * (A[k] > 0)
    g = jnp.concatenate(parts)
    return jnp.concatenate([g, g[PLAIN:] * epsilon])


@partial(jax.jit, static_argnames="agent")
def play(agent, start, draws):
    """Take a step and learn for each of `draws`, and return whether each ended an episode."""
    n, prior, floor = (90.0, 1.0, 1.0) if agent == "vadam" else (1.0, 0.0, 1e-8)

    def step(carry, draw, learn):
        (theta, u, v, buffer, state, age), (t, fresh, uniforms, f, shakes) = carry, draw
        points = theta[None]
        if agent == "vadam":
            points += 0.01 * jnp.pad(shakes, ((0, 0), (PLAIN, 0))) * jax.lax.rsqrt(v / n + prior)
        layers, state = weights(points[0], f[0])[0], jnp.where(age == 0, fresh, state)
        action = forward(layers, state)[-1].argmax()
        after, fell = push(state, action)
        buffer = buffer.at[t].set(jnp.concatenate([state, after, jnp.array([action, 1.0 - fell])]))
        if learn:
            batch, k = buffer[(uniforms * (t + 1)).astype(int)], t + 2.0 - BATCH
            y = 1 + 0.95 * batch[:, 9] * forward(layers, batch[:, 4:8])[-1].max(1)
            at = partial(gradient, batch=batch, y=y)
            g = n * (jax.vmap(at)(points, f) if len(f) > 1 else at(points[0], f[0])[None])
            u = 0.9 * u + 0.1 * (g.mean(0) + prior * theta)
            v = 0.999 * v + 0.001 * (g * g).mean(0)
            theta -= 0.01 / (1 - 0.9**k) * u / (jnp.sqrt(v / (1 - 0.999**k)) + floor)
        over = fell | (age == 499)
        return (theta, u, v, buffer, after, jnp.where(over, 0, age + 1)), over

    fresh, uniforms, factors, shakes = draws
    steps, zeros = len(fresh), jnp.zeros_like(start)
    draws = jnp.arange(steps), fresh, uniforms, jnp.sign(factors) * jnp.sqrt(abs(factors)), shakes
    carry = start, zeros, zeros, jnp.zeros((steps, 10)), jnp.zeros(4), 0
    carry, early = jax.lax.scan(partial(step, learn=False), carry, [x[: BATCH - 1] for x in draws])
    rest = [x[BATCH - 1 :] for x in draws]
    late = jax.lax.scan(partial(step, learn=True), carry, rest)[1]
    return jnp.concatenate([early, late])
