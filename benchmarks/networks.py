"""Two networks, and the matrix optimisers: OMP_NUM_THREADS=1 python benchmarks/networks.py

It trains each network, and times steps beside PyTorch's on one thread in float64. Shampoo and SOAP
face pytorch-optimizer's, and Muon PyTorch's own. K-FAC and EVON face `torch_kronecker` below.
docs/networks.md has the results.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import blr_ref as blr
from blr_ref import algorithms
from blr_ref import layers as L

POSITIONS, WIDTH = 32, 32


def digits(net: blr.Model) -> tuple[blr.Risk, np.ndarray, np.ndarray]:
    X, y = blr.datasets.digits()
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [4000])
    return blr.Risk(net, X[train], y[train], likelihood="softmax"), X[test], y[test]


def convolutional() -> blr.Network:
    stack = [L.Conv(8, 3), L.ReLU(), L.Pool(2), L.Conv(16, 3), L.ReLU(), L.Flatten(), L.Dense(10)]
    return blr.Network(stack, input_shape=(1, 14, 14))


def alice() -> tuple[blr.Risk, blr.Risk, float]:
    """The first nine tenths of the text, the last tenth, and a bigram model's loss on that."""
    letters, tokens = np.unique([*blr.datasets.alice()], return_inverse=True)
    train, test = np.split(tokens, [len(tokens) * 9 // 10])
    attend = L.Residual(L.LayerNorm(), L.Attention(4))
    mix = L.Residual(L.LayerNorm(), L.Dense(4 * WIDTH), L.ReLU(), L.Dense(WIDTH))
    stack = [L.Embedding(len(letters), WIDTH), attend, mix, L.LayerNorm(), L.Dense(len(letters))]
    net, counts = blr.Network(stack, POSITIONS), np.full((len(letters),) * 2, 0.1)
    np.add.at(counts, (train[:-1], train[1:]), 1)
    bigram = -np.log(counts / counts.sum(1, keepdims=True))[test[:-1], test[1:]].mean()
    rows = (sliding_window_view(t, POSITIONS + 1)[::k] for t, k in ((train, 4), (test, POSITIONS)))
    return *(blr.Risk(net, r[:, :-1], r[:, 1:], likelihood="softmax") for r in rows), bigram


def trained(risk: blr.Risk, steps: int, rho: float, batch_size: int) -> tuple[object, float]:
    began, falling = time.process_time(), lambda t: rho * (1 - t / steps)
    how = dict(steps=steps, rho=falling, batch_size=batch_size, rng=0)
    return algorithms.adam(risk, risk.model.init(0), **how), time.process_time() - began


def train() -> None:
    risk, X, y = digits(convolutional())
    result, taken = trained(risk, 10_000, 0.01, 64)
    print(f"digits: {blr.scores(result.predict(X), y)['accuracy']:.1%} in {taken:.0f} s")
    risk, test, bigram = alice()
    result, taken = trained(risk, 1500, 0.01, 16)
    total = test.value(result.q.mean) - result.q.mean @ result.q.mean / 2
    nats = total / test.n_examples / POSITIONS
    print(f"Alice: {nats:.2f} nats a character in {taken:.0f} s; a bigram model has {bigram:.2f}")


def torch_network(name: str, n_tokens: int):
    import torch
    from torch import nn

    class Transformer(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.head = nn.Embedding(n_tokens, WIDTH), nn.Linear(WIDTH, n_tokens)
            self.places = nn.Parameter(torch.zeros(POSITIONS, WIDTH))
            self.block = nn.TransformerEncoderLayer(
                WIDTH, 4, 4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True
            )
            self.mask = nn.Transformer.generate_square_subsequent_mask(POSITIONS)

        def forward(self, x):
            x = self.block(self.tokens(x.long()) + self.places, self.mask, is_causal=True)
            return self.head(nn.functional.layer_norm(x, [WIDTH])).flatten(0, 1)

    if name == "transformer":
        return Transformer()
    if name == "MLP":  # Its biases are columns of ones, so that every parameter is a matrix.
        pad = nn.ConstantPad1d((0, 1), 1.0)
        return nn.Sequential(
            pad, nn.Linear(197, 32, False), nn.Tanh(), pad, nn.Linear(33, 10, False)
        )
    first = nn.Unflatten(1, (1, 14, 14)), nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AvgPool2d(2)
    return nn.Sequential(*first, nn.Conv2d(8, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(256, 10))


def torch_kronecker(net, loss, is_evon: bool):
    """A bare step of EVON or of noisy K-FAC on the MLP, with no checks and no history."""
    import torch

    layers, seen = [net[1], net[4]], {}
    states = [
        dict(M=W.detach().clone(), s=torch.full_like(W, 4000), u=torch.zeros_like(W))
        | dict(zip("ULVR", [torch.eye(n) for n in W.shape for _ in range(2)], strict=True))
        for W in (layer.weight for layer in layers)
    ]
    for layer in layers:
        layer.register_forward_hook(lambda layer, x, z: seen.update({layer: (x[0], z)}))

    def step(t: int) -> None:
        for layer, z in zip(layers, states, strict=True):
            z["e"] = torch.randn_like(z["M"]) / z["s"].sqrt()
            layer.weight.data = z["M"] + z["U"] @ z["e"] @ z["V"].T
        net.zero_grad()
        value = 4000 * loss()
        if not is_evon:  # Gauss–Newton factors, by one pass for each output
            outputs = [seen[layer][1] for layer in layers]
            p = outputs[1].detach().softmax(1)
            roots = p.sqrt().T[:, :, None] * (torch.eye(10)[:, None] - p)
            passes = [torch.autograd.grad(outputs[1], outputs, R, retain_graph=True) for R in roots]
            for layer, z, D in zip(layers, states, zip(*passes, strict=True), strict=True):
                a, D = seen[layer][0].detach(), torch.vstack(D)
                z["L"], z["R"] = z["L"].lerp(40 * D.T @ D, 0.1), z["R"].lerp(a.T @ a / len(a), 0.1)
                (alpha, z["U"]), (beta, z["V"]) = map(torch.linalg.eigh, (z["L"], z["R"]))
                z["s"] = torch.outer(alpha, beta) + 100
        value.backward()
        for layer, z in zip(layers, states, strict=True):
            G, U, V = layer.weight.grad, z["U"], z["V"]
            if is_evon:
                p = z["s"].lerp(z["s"] * z["e"] * (U.T @ G @ V) + 1, 0.01)
                z["s"] = (z["s"] + p * p / z["s"]) / 2
                z["L"], z["R"] = z["L"].lerp(G @ G.T, 0.01), z["R"].lerp(G.T @ G, 0.01)
            z["u"] = z["u"].lerp(G, 0.1)
            z["M"] -= 0.001 * U @ (U.T @ (z["u"] + z["M"]) @ V / z["s"]) @ V.T
            if is_evon and t % 10 == 0:
                z["U"], z["V"] = torch.linalg.qr(z["L"] @ U)[0], torch.linalg.qr(z["R"] @ V)[0]

    return step


def race(name: str, risk: blr.Risk, ours, peer, batch_size: int, steps: int) -> None:
    import torch

    examples = risk.examples
    X, net = torch.tensor(examples.X), torch_network(name, examples.n_outputs // POSITIONS)
    y = torch.tensor(examples.y if name == "transformer" else examples.y.argmax(1)).long()

    def loss():
        rows = torch.randint(len(X), (batch_size,))
        return torch.nn.functional.cross_entropy(net(X[rows]), y[rows].ravel())

    def step(t: int) -> None:
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    if isinstance(peer, bool):
        step = torch_kronecker(net, loss, is_evon=peer)  # noqa: F811
    else:
        optimiser = peer(net.parameters(), lr=0.001)

    def theirs(steps: int) -> None:
        for t in range(steps):
            step(t)

    def seconds(run) -> float:
        """For a step, without what a run costs once."""
        times = [[0.0, 0.0] for _ in range(2)]
        for pair in times:
            for k, n in enumerate((10, 10 + steps)):
                began = time.process_time()
                run(steps=n)
                pair[k] = time.process_time() - began
        return float(np.diff(np.min(times, axis=0))[0]) / steps

    how = dict(rho=0.001, batch_size=batch_size, rng=0)
    a, b = seconds(partial(ours, risk, risk.model.init(0), **how)), seconds(theirs)
    print(f"| {getattr(ours, 'func', ours).__name__}, {name} | {1e3 * a:.2f} | {a / b:.2f} |")


def speed() -> None:
    import pytorch_optimizer
    import torch

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    warnings.simplefilter("ignore", UserWarning)  # Runs this short are far from rest.
    print("| Step | Time, ms | Over PyTorch's |\n| --- | --- | --- |")
    risk = digits(blr.MLP([196, 32, 10]))[0]
    for ours, peer in [
        (algorithms.kfac, False),
        (algorithms.shampoo, pytorch_optimizer.Shampoo),
        (algorithms.soap, pytorch_optimizer.SOAP),
        (algorithms.muon, torch.optim.Muon),
        (partial(algorithms.evon, beta2=0.99), True),
    ]:
        race("MLP", risk, ours, peer, 100, 150)
    race("convolutions", digits(convolutional())[0], algorithms.adam, torch.optim.Adam, 64, 150)
    race(
        "transformer", alice()[0].on_rows(np.arange(64)), algorithms.adam, torch.optim.Adam, 16, 60
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["train", "speed"])
    only = parser.parse_args().only
    for part in train, speed:
        if only in (None, part.__name__):
            part()
