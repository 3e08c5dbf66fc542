"""The NoisyNet agents in PyTorch with Gymnasium. `dqn` describes the arguments, and races them."""

import gymnasium
import numpy as np
import torch

SHAPES = [(4, 24), (24, 24), (24, 2)]
CAPACITY = 100_000


def weights(parameters, factors):
    """The three layers, each with its biases as a last row. `factors` hold f(ε)."""
    layers, factors = [parameters[0]], factors.split([24, 24, 24, 2])
    for k in range(2):
        incoming = torch.nn.functional.pad(factors[2 * k], (0, 1), value=1.0)
        noise = torch.outer(incoming, factors[2 * k + 1])
        layers.append(torch.addcmul(parameters[1 + k], parameters[3 + k], noise))
    return layers


def network(layers, x):
    for k, W in enumerate(layers):
        x = torch.addmm(W[-1], x.relu() if k else x, W[:-1])
    return x


def play(agent, start, draws):
    """Take a step and learn for each of `draws`, and yield whether the episode ended."""
    game, shapes = gymnasium.make("CartPole-v1"), [(n + 1, m) for n, m in SHAPES + SHAPES[1:]]
    sizes = [n * m for n, m in shapes]

    def split(vector):
        return [part.view(shape) for part, shape in zip(vector.split(sizes), shapes, strict=True)]

    theta = torch.tensor(start, requires_grad=True)
    adam = torch.optim.Adam([theta], lr=0.01, fused=True)
    u, v = torch.zeros_like(theta), torch.zeros_like(theta)
    buffer, over = np.zeros((CAPACITY, 10)), True
    for t, (fresh, uniforms, factors, shakes) in enumerate(draws):
        if over:
            game.reset()
            game.unwrapped.state = fresh
        factors, points = torch.from_numpy(factors), [theta]
        factors = factors.sign() * factors.abs().sqrt()
        if agent == "vadam":
            shakes = torch.nn.functional.pad(torch.from_numpy(shakes), (sizes[0], 0))
            points = [theta + offset for offset in 0.01 * shakes * (v / 90 + 1).rsqrt()]
        samples = [weights(split(p), f) for p, f in zip(points, factors, strict=True)]
        state = np.array(game.unwrapped.state)  # The observation would be rounded to float32.
        with torch.no_grad():
            action = int(network(samples[0], torch.from_numpy(state)[None]).argmax())
        _, _, fell, timed_out, _ = game.step(action)
        buffer[t % CAPACITY] = [*state, *game.unwrapped.state, action, not fell]
        if t >= 29:
            batch = torch.from_numpy(buffer[(uniforms * min(t + 1, CAPACITY)).astype(int)])
            states, actions, gradients = batch[:, :4], batch[:, 8:9].long(), []
            with torch.no_grad():
                best = network(samples[0], batch[:, 4:8]).amax(1, keepdim=True)
                y = 1 + 0.95 * batch[:, 9:] * best
            for layers in samples:
                loss = torch.nn.functional.mse_loss(network(layers, states).gather(1, actions), y)
                gradients += torch.autograd.grad(loss, theta)
            if agent == "adam":
                theta.grad = gradients[0]
                adam.step()
            else:
                with torch.no_grad():
                    g = 90 * torch.stack(gradients)
                    u.lerp_(g.mean(0) + theta, 0.1), v.lerp_(g.square().mean(0), 0.001)
                    scale = (v / (1 - 0.999 ** (t - 28))).sqrt() + 1
                    theta.addcdiv_(u, scale, value=-0.01 / (1 - 0.9 ** (t - 28)))
        yield (over := fell or timed_out)
