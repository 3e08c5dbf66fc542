"""The NoisyNet agents in PyTorch with Gymnasium: python benchmarks/dqn_torch.py"""

from timing import race  # isort: skip

from collections.abc import Callable

import gymnasium
import numpy as np
import torch

from blr_ref import rl

torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
SHAPES = [(4, 24), (24, 24), (24, 2)]


def torch_steps(agent: str, steps: int) -> None:
    """Play and learn for so many steps, as `rl.train` does."""
    rng, game = np.random.default_rng(0), gymnasium.make("CartPole-v1")
    means = [(2 * torch.rand(n + 1, m) - 1) / n**0.5 for n, m in SHAPES]
    sigmas = [torch.full((n + 1, m), 0.5 / n**0.5) for n, m in SHAPES[1:]]
    parameters = [p.requires_grad_() for p in means + sigmas]
    adam = torch.optim.Adam(parameters, lr=0.01, fused=True)
    u, v = ([torch.zeros_like(p) for p in parameters] for _ in range(2))

    def draw() -> Callable[[torch.Tensor], torch.Tensor]:
        p = list(parameters)
        if agent == "vadam":
            p[1:] = [
                x + 0.01 * torch.randn_like(x) / (s / 90 + 1).sqrt()
                for x, s in zip(p[1:], v[1:], strict=True)
            ]
        layers = [p[0]]
        for mu, sigma, (n, m) in zip(p[1:3], p[3:], SHAPES[1:], strict=True):
            noise = torch.randn(n + 1 + m)
            noise = noise.sign() * noise.abs().sqrt()
            noise[n] = 1.0
            layers.append(torch.addcmul(mu, sigma, torch.outer(noise[: n + 1], noise[n + 1 :])))

        def network(x: torch.Tensor) -> torch.Tensor:
            for k, W in enumerate(layers):
                x = torch.addmm(W[-1], x.relu() if k else x, W[:-1])
            return x

        return network

    buffer, state = np.zeros((steps, 10)), game.reset(seed=0)[0]
    for t in range(steps):
        network = draw()
        with torch.no_grad():
            action = int(network(torch.from_numpy(state).double()[None]).argmax())
        after, _, fell, timed_out, _ = game.step(action)
        buffer[t] = [*state, *after, action, not fell]
        state = game.reset()[0] if fell or timed_out else after
        if t < 29:
            continue
        batch = torch.from_numpy(buffer[rng.integers(t + 1, size=30)])
        with torch.no_grad():
            y = 1 + 0.95 * batch[:, 9:] * network(batch[:, 4:8]).amax(1, keepdim=True)
        gradients = []
        for sample in range(7 if agent == "vadam" else 1):
            chosen = (draw() if sample else network)(batch[:, :4]).gather(1, batch[:, 8:9].long())
            loss = torch.nn.functional.mse_loss(chosen, y)
            gradients.append(torch.autograd.grad(loss, parameters))
        with torch.no_grad():
            for i, p in enumerate(parameters):
                if agent == "adam":
                    p.grad = gradients[0][i]
                    continue
                g = 90 * torch.stack([sample[i] for sample in gradients])
                u[i].lerp_(g.mean(0) + p, 0.1), v[i].lerp_(g.square().mean(0), 0.001)
                scale = (v[i] / (1 - 0.999 ** (t - 28))).sqrt() + 1
                p.addcdiv_(u[i], scale, value=-0.01 / (1 - 0.9 ** (t - 28)))
        if agent == "adam":
            adam.step()


def main() -> None:
    for agent, episodes in ("adam", 60), ("vadam", 25):

        def ours(agent: str = agent, episodes: int = episodes) -> int:
            return sum(rl.train(rl.Settings(agent), episodes=episodes, rng=0))

        steps = ours()
        times = race({"ours": ours, "torch": lambda a=agent, n=steps: torch_steps(a, n)}, rounds=1)
        rates = {name: steps / seconds for name, seconds in times.items()}
        print(
            f"{agent:6} {steps} steps; a second: ours {rates['ours']:,.0f}, "
            f"PyTorch {rates['torch']:,.0f}; {rates['ours'] / rates['torch']:.0f}×"
        )


if __name__ == "__main__":
    main()
