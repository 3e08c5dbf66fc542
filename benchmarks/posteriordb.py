"""`approximate` on six posteriors: python benchmarks/posteriordb.py FOLDER [--cache FOLDER]

FOLDER has a file POSTERIOR.json for each, with posteriordb's `data` and, under `mean_and_sd`, the
mean and standard deviation of each parameter over its reference draws. Needs numpyro and blackjax.
docs/approximate.md has the method and the tables.
"""

import timing  # isort: skip

import argparse
import pickle
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import posteriordb_peers as peers
from posteriordb_models import MODELS, Model, constrain, load, size
from scipy.special import expit

import blr_ref as blr
from blr_ref.fitting.density.whitened import Whitened

SEEDS = range(10)
OURS = """
import numpy, blr_ref
model, _ = load(folder, name, numpy)
blr_ref.approximate(model.log_density, model.start, bounds=model.bounds).summary()
"""
NUMPYRO = """
import jax, posteriordb_peers as peers
svi = peers.full_rank(load(folder, name, jax.numpy)[0], peers.adam({steps}, *{schedule}))
jax.block_until_ready(svi.run(jax.random.PRNGKey(0), {steps}, progress_bar=False).params)
"""


def row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def spread(counts) -> str:
    return f"{np.median(counts):,.0f} ({max(counts):,.0f})"


def rivals(folder: Path, name: str, cache: Path | None) -> dict:
    def kept(kind, compute):
        path = cache and cache / f"{name}-{kind}.pickle"
        if path and path.exists():
            return pickle.loads(path.read_bytes())
        value = compute(model)
        if path:
            path.write_bytes(pickle.dumps(value))
        return value

    model, _ = load(folder, name, jnp)
    nuts = kept("nuts", peers.nuts)
    best = kept("best", partial(peers.best_gaussian, draws=nuts))
    tuned = kept("tuned", partial(peers.tuned, best=best))
    return dict(nuts=nuts, best=best, tuned=tuned, pathfinder=kept("pathfinder", peers.pathfinder))


def in_blocks(function):
    """Map over a batch in blocks of 1 or 64 points, so that JAX compiles only twice."""
    compiled = jax.jit(jax.vmap(function))

    def batched(p):
        k = len(next(iter(p.values())))
        batched.points += k
        width = 1 if k == 1 else 64
        blocks = np.minimum(np.arange(k + -k % width), k - 1).reshape(-1, width)
        parts = [compiled({name: x[rows] for name, x in p.items()}) for rows in blocks]
        return jax.tree.map(lambda *xs: np.concatenate(xs)[:k], *parts)

    batched.points = 0
    return batched


def ours(model: Model, best):
    """For each seed: the result, and the gradients spent until q came within 0.05 nat for good."""
    value, gradient = in_blocks(model.log_density), in_blocks(jax.grad(model.log_density))
    gradients, path = Whitened.gradients, []

    def watched(term, thetas):
        path.append((gradient.points, peers.kl(term.frame, best)))
        return gradients(term, thetas)

    for seed in SEEDS:
        value.points = gradient.points = 0
        path.clear()
        with patch.object(Whitened, "gradients", watched):
            result = blr.approximate(
                value, model.start, gradient=gradient, bounds=model.bounds, batched=True, rng=seed
            )
        q = result.q.mean, np.linalg.cholesky(result.q.covariance)
        path.append((gradient.points, peers.kl(q, best)))
        near = [spent for i, (spent, _) in enumerate(path) if all(kl < 0.05 for _, kl in path[i:])]
        counts = {"near": min(near, default=np.inf), "all": gradient.points, "values": value.points}
        yield counts | dict(q=q, kl=path[-1][1], converged=result.converged, k=result.pareto_k)


def compare(folder: Path, name: str, found: dict) -> tuple[list, list]:
    model, (mean, sd) = load(folder, name, jnp)
    report = jax.jit(jax.vmap(lambda u: jnp.hstack(model.reported(constrain(jnp, model, u)[0]))))
    noise = peers.normals(size(model), 2**16)

    def errors(*fits) -> str:
        """The worst error of a mean and of a spread, over Gaussians or sets of draws."""
        draws = [np.asarray(report(q[0] + noise @ q[1].T if len(q) == 2 else q)) for q in fits]
        means = max(abs((x.mean(0) - mean) / sd).max() for x in draws)
        return f"{means:.2f}, {max(abs(x.std(0) / sd - 1).max() for x in draws):.0%}"

    runs, tuned = list(ours(model, found["best"])), found["tuned"]
    of = {key: [run[key] for run in runs] for key in runs[0]}
    others = found["best"], tuned["q"], found["pathfinder"], found["nuts"]
    accuracy = [name, errors(*of["q"]), *map(errors, others)]
    accuracy.append(f"{min(of['k']):.2f} to {max(of['k']):.2f}")
    steps = f"{tuned['steps']:,}" if tuned["kl"] < 0.05 else f"over {tuned['steps']:,}"
    cost = [name, *(spread(of[key]) for key in ("near", "all", "values")), f"{max(of['kl']):.3f}"]
    return accuracy, [*cost, sum(of["converged"]), steps, tuned["schedule"]]


def from_process_start(folder: Path, name: str, code: str) -> float:
    imports = "from pathlib import Path; from posteriordb_models import load"
    script = f"{imports}; folder, name = Path({str(folder.resolve())!r}), {name!r}\n{code}"
    began = timing.processor_time()
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=sys.path[0], check=True)
    return timing.processor_time() - began


def growth(d: int) -> list:
    """Logistic regression on 1,000 rows, whose columns have correlation 0.5, in batched NumPy."""
    rng, gradients = np.random.default_rng(0), []
    X = (rng.standard_normal((1000, d)) + rng.standard_normal((1000, 1))) / np.sqrt(2)
    X *= np.where(rng.random(1000) < expit(X @ rng.normal(0, d**-0.5, d)), 1, -1)[:, None]

    def log_density(w):
        return -np.logaddexp(0, -w @ X.T).sum(axis=1) - (w**2).sum(axis=1) / 2

    def gradient(w):
        gradients.append(len(w))
        return expit(-w @ X.T) @ X - w

    began = timing.processor_time()
    result = blr.approximate(log_density, np.zeros(d), gradient=gradient, batched=True)
    taken = timing.duration(timing.processor_time() - began)
    return [d, f"{sum(gradients):,}", taken, result.converged, f"{result.pareto_k:.2f}"]


def main() -> None:
    parts = ["accuracy", "time", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", module="__main__")  # The tables show k̂ and convergence.
    found = {name: rivals(args.folder, name, args.cache) for name in MODELS}
    if "accuracy" in args.only:
        accuracy, cost = zip(*(compare(args.folder, n, found[n]) for n in MODELS), strict=True)
        row("Posterior", "Ours", "Best Gaussian", "NumPyro VI", "Pathfinder", "NUTS", "k̂")
        for cells in accuracy:
            row(*cells)
        row("Posterior", "To 0.05 nat", "In all", "Values", "KL", "Converged", "NumPyro", "Steps")
        for cells in cost:
            row(*cells)
    if "time" in args.only:
        row("Posterior", "Ours", "NumPyro", "Ratio")
        for name in "eight_schools", "mesquite":
            codes = OURS, NUMPYRO.format(**found[name]["tuned"])
            times = [from_process_start(args.folder, name, code) for code in codes]
            row(name, *map(timing.duration, times), f"{times[0] / times[1]:.2f}")
    if "growth" in args.only:
        row("Parameters", "Gradients", "Time", "Converged", "k̂")
        for d in 10, 30, 100, 300:
            row(*growth(d))


if __name__ == "__main__":
    main()
