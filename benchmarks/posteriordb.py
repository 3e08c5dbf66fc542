"""`approximate` on six posteriors: python benchmarks/posteriordb.py FOLDER

FOLDER has a file POSTERIOR.json for each, with posteriordb's `data` and, under `mean_and_sd`, the
mean and standard deviation of each parameter over its reference draws. Timing needs NumPyro.
docs/approximate.md has the method and the tables.
"""

import timing  # isort: skip

import argparse
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from posteriordb_models import MODELS, load
from scipy.special import expit

import blr_ref as blr

OURS = """
import numpy, blr_ref
model, _ = load(folder, name, numpy)
blr_ref.approximate(model.log_density, model.start, bounds=model.bounds).summary()
"""
NUTS = """
import jax
from numpyro import infer
jax.config.update("jax_enable_x64", True)
model, _ = load(folder, name, jax.numpy)

def potential(free):
    p, log_jacobian = constrain(jax.numpy, model, free)
    return -model.log_density(p) - log_jacobian

sizes = dict(num_warmup=1000, num_samples=1000, num_chains=4, chain_method="sequential")
chain = infer.MCMC(infer.NUTS(potential_fn=potential), progress_bar=False, **sizes)
chain.run(jax.random.key(0), init_params=jax.numpy.zeros((4, size(model))))
chain.get_samples().block_until_ready()
"""


def row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def errors(draws: list[np.ndarray], mean: np.ndarray, sd: np.ndarray) -> str:
    """The worst error of a mean and of a spread, over several sets of draws."""
    means = max(abs((x.mean(0) - mean) / sd).max() for x in draws)
    return f"{means:.2f}, {max(abs(x.std(0) / sd - 1).max() for x in draws):.0%}"


def accuracy(folder: Path, name: str, seeds: int) -> list:
    (model, reference), draws, results = load(folder, name, np), [], []
    for seed in range(seeds):
        results += [blr.approximate(model.log_density, model.start, bounds=model.bounds, rng=seed)]
        p = results[-1].sample(10_000, 0)
        points = (dict(zip(p, each, strict=True)) for each in zip(*p.values(), strict=True))
        draws.append(np.array([np.hstack(model.reported(point)) for point in points]))
    values = f"{np.median([each.n_evaluations for each in results]):,.0f}"
    return [errors(draws, *reference), sum(not each.reliable for each in results), values]


def from_process_start(folder: Path, name: str, code: str) -> float:
    imports = "from pathlib import Path; from posteriordb_models import constrain, load, size"
    script = f"{imports}; folder, name = Path({str(folder.resolve())!r}), {name!r}\n{code}"
    began = timing.processor_time()
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=sys.path[0], check=True)
    return timing.processor_time() - began


def growth(d: int) -> list:
    """Logistic regression on 1,000 rows, whose columns have correlation 0.5, in batched NumPy."""
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((1000, d)) + rng.standard_normal((1000, 1))) / np.sqrt(2)
    X *= np.where(rng.random(1000) < expit(X @ rng.normal(0, d**-0.5, d)), 1, -1)[:, None]

    def log_density(w):
        return -np.logaddexp(0, -w @ X.T).sum(axis=1) - (w**2).sum(axis=1) / 2

    def gradient(w):
        return expit(-w @ X.T) @ X - w

    began = timing.processor_time()
    result = blr.approximate(log_density, np.zeros(d), gradient=gradient, batched=True)
    taken = timing.duration(timing.processor_time() - began)
    exact = hamiltonian(log_density, gradient, result.q, rng)
    found = result.sample(20_000, 0), result.q.sample(20_000, 0)
    off = (errors([x], exact.mean(0), exact.std(0)) for x in found)
    return [d, f"{result.n_evaluations:,}", taken, *off, "yes" if result.reliable else "no"]


def hamiltonian(log_density, gradient, q: blr.Gaussian, rng: np.random.Generator) -> np.ndarray:
    """The reference: 200 chains of 100 draws, with q's covariance as the metric."""
    L, w, kept = np.linalg.cholesky(q.covariance), q.sample(200, rng), []
    for _ in range(110):
        x, p, h = w, rng.standard_normal(w.shape), rng.uniform(0.2, 0.35)
        before, force = log_density(w) - (p**2).sum(axis=1) / 2, gradient(w) @ L
        for _ in range(6):
            x = x + h * (p := p + h / 2 * force) @ L.T
            p = p + h / 2 * (force := gradient(x) @ L)
        gain = log_density(x) - (p**2).sum(axis=1) / 2 - before
        kept.append(w := np.where((np.log(rng.random(len(w))) < gain)[:, None], x, w))
    return np.vstack(kept[10:])


def main() -> None:
    parts = ["accuracy", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # The tables count them.
    if "accuracy" in args.only:
        row("Posterior", "Worst errors", "Warned", "Evaluations", "Time", "Over NUTS's")
        for name in MODELS:
            ours, nuts = (from_process_start(args.folder, name, code) for code in (OURS, NUTS))
            found = accuracy(args.folder, name, args.seeds)
            row(name, *found, timing.duration(ours), f"{ours / nuts:.2f}")
    if "growth" in args.only:
        row("Parameters", "Evaluations", "Time", "Worst errors", "Those of q", "Reliable")
        for d in 10, 30, 100, 300:
            row(*growth(d))


if __name__ == "__main__":
    main()
