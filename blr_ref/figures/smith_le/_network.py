"""One run of SGD on digits: a ReLU network with one hidden layer, rate ε and momentum m.

A run covers the time steps · ε/(1 − m), so that runs of equal time differ in their noise and not
in their drift. A seed fixes the split and the first weights, so comparisons are paired.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.linalg import cholesky
from scipy.special import softmax

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures.summaries import Numbers, stack

N_TEST = 3000
GUESSING = {"test_accuracy": 10.0, "train_accuracy": 10.0, "test_cross_entropy": np.log(10)}

_digits = cache(blr.datasets.digits)


@dataclass(frozen=True)
class Task:
    time: float
    width: int
    n_examples: int = 500
    batch: int = 500
    rate: float = 0.1
    momentum: float = 0.9
    decay: float = 0.0
    weight_noise: float = 0.0
    arrivals: tuple[tuple[int, int], ...] = ()  # N and B at each stage of `train_as_data_arrives`


class Network:
    """A task's model, its weights θ, and the digits in the order in which it may see them."""

    def __init__(self, task: Task, seed: int) -> None:
        (X, y), self.rng = _digits(), np.random.default_rng(seed)
        order = self.rng.permutation(len(X))
        self.X, self.y = X[order], y[order]
        self.model = blr.MLP([X.shape[1], task.width, 10], activation="relu")
        self.theta, self.diverged = self.model.init(self.rng), False

    def risk(self, rows: slice, delta: float = 0.0) -> blr.Risk:
        X, y, prior = self.X[rows], self.y[rows], delta * self.model.is_weight
        return blr.Risk(self.model, X, y, likelihood="softmax", prior_precision=prior)

    def learn(self, task: Task) -> Numbers:
        """Train on from θ and score the result. A run that diverges scores as guessing does."""
        n = task.n_examples
        # A risk sums over examples, so the decay and the rate of their mean are scaled by n.
        risk = self.risk(slice(n), n * task.decay)
        precision = task.weight_noise**-2 if task.weight_noise else n
        try:
            # Small batches are meant to fail.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self.theta = blr.algorithms.momentum(
                    risk,
                    self.theta,
                    steps=max(1, round(task.time * (1 - task.momentum) / task.rate)),
                    rho=task.rate * precision / n,
                    beta1=task.momentum,
                    batch_size=task.batch,
                    precision=precision,
                    n_samples=1 if task.weight_noise else 0,
                    rng=self.rng,
                    records=1,
                ).q.mean
        except blr.DomainError:
            self.diverged = True
        if self.diverged:
            return GUESSING
        right = self.model(self.theta, self.X).argmax(axis=1) == self.y
        return {
            "test_accuracy": 100 * right[-N_TEST:].mean(),
            "train_accuracy": 100 * right[:n].mean(),
            "test_cross_entropy": self.risk(slice(-N_TEST, None)).value(self.theta) / N_TEST,
        }


def train(task: Task, seed: int) -> Numbers:
    return Network(task, seed).learn(task)


def train_as_data_arrives(task: Task, seed: int) -> Numbers:
    """Each stage adds examples, keeps the weights, and trains for the task's time from rest."""
    network = Network(task, seed)
    return stack([network.learn(replace(task, n_examples=n, batch=b)) for n, b in task.arrivals])


def train_with_evidence(task: Task, seed: int) -> Numbers:
    """Also the two terms of Laplace's log evidence, log_occam_factor − cost, where SGD stops."""
    network, n = Network(task, seed), task.n_examples
    scores, delta = network.learn(task), n * task.decay
    if network.diverged:
        raise ValueError(
            f"training diverged at batch size {task.batch}, which leaves no evidence to measure. "
            "Raise the smallest of protocol.evidence_batches, or lower protocol.rate."
        )
    return scores | {
        "cost": network.risk(slice(n), delta).value(network.theta),
        "log_occam_factor": log_occam_factor(network.model, network.theta, network.X[:n], delta),
    }


def log_occam_factor(model: blr.MLP, theta: Array, X: Array, delta: float) -> float:
    """−½ log det(I + G/δ), for the weights' Gauss-Newton matrix G. Biases have no prior: they stay.

    G = RᵀR, where R has the row √pₖ (eₖ − p)ᵀ ∂f/∂W for each example and class k. The far smaller
    RRᵀ gives the same determinant, and each layer adds (AAᵀ) ∘ (DDᵀ) to it.
    """
    f, tape = model.forward(theta, X)
    (n, classes), p, (_, _, inputs) = f.shape, softmax(f, axis=1), tape
    slopes = np.sqrt(p.T)[:, :, None] * (np.eye(classes)[:, None] - p)  # by class and example
    kernel = np.eye(classes * n)
    for A, D in zip(inputs, model.backpropagate(tape, slopes), strict=True):
        gram, rows = A @ A.T / delta, D.reshape(classes * n, -1)
        for block, d in zip(np.split(kernel, classes), D, strict=True):
            block += (d @ rows.T) * np.tile(gram, classes)
    return -float(np.log(np.diag(cholesky(kernel.T, overwrite_a=True))).sum())
