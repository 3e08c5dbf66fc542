"""`fit` against long NUTS runs: python benchmarks/nuts.py [--chains FOLDER]

Needs numpyro, scikit-learn and statsmodels. docs/accuracy.md has the method and the tables.
"""

import argparse
import hashlib
import io
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import norm, skew

import blr_ref as blr
from blr_ref._base.files import write_atomically

CHAINS, WARMUP, DRAWS = 4, 1000, 5000


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    likelihood: str
    prior_precision: float = 1.0


def cases() -> dict[str, Case]:
    from sklearn.datasets import load_diabetes, load_iris
    from statsmodels.datasets import cpunish

    counts, iris = cpunish.load_pandas(), load_iris()
    return {
        "breast cancer": Case(*blr.datasets.breast_cancer(), "logistic"),
        "diabetes": Case(*load_diabetes(return_X_y=True, scaled=False), "squared"),
        "executions": Case(counts.exog.to_numpy(), counts.endog.to_numpy(), "poisson"),
        # Petal length separates setosa from the rest, so only the prior bounds the slope.
        "separable iris": Case(iris.data[:, [2]], iris.target == 0, "logistic", 0.01),
    }


def standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def design(case: Case) -> np.ndarray:
    return np.column_stack([standardized(case.X), np.ones(len(case.y))])


def run_nuts(case: Case) -> dict[str, np.ndarray]:
    """Sample the model that `fit` approximates, written afresh with none of its code."""
    import jax
    import numpyro
    from numpyro import distributions as dist

    numpyro.enable_x64()
    X = design(case)

    def model():
        prior = dist.Normal(0.0, case.prior_precision**-0.5).expand([X.shape[1]])
        output = X @ numpyro.sample("theta", prior)
        if case.likelihood == "logistic":
            numpyro.sample("y", dist.Bernoulli(logits=output), obs=case.y)
        elif case.likelihood == "poisson":
            numpyro.sample("y", dist.Poisson(jax.numpy.exp(output)), obs=case.y)
        else:  # `fit` keeps one noise level, where the sampler averages over them.
            noise = numpyro.sample("noise", dist.LogUniform(1e-3, 1e3))
            numpyro.sample("y", dist.Normal(output, noise), obs=standardized(case.y))

    sampler = numpyro.infer.MCMC(
        numpyro.infer.NUTS(model, dense_mass=True, target_accept_prob=0.9),
        num_warmup=WARMUP,
        num_samples=DRAWS,
        num_chains=CHAINS,
        chain_method=lambda chain: partial(jax.lax.map, chain),  # compiles once for all chains
        progress_bar=False,
    )
    sampler.run(jax.random.PRNGKey(0))
    theta = np.asarray(sampler.get_samples(group_by_chain=True)["theta"])
    return {
        "draws": theta.reshape(-1, X.shape[1]),
        "r_hat": numpyro.diagnostics.split_gelman_rubin(theta),
        "effective_size": numpyro.diagnostics.effective_sample_size(theta),
        "divergences": np.sum(np.asarray(sampler.get_extra_fields()["diverging"])),
    }


def reference(case: Case, folder: Path | None) -> dict[str, np.ndarray]:
    """Run the chains, or read those that `folder` holds for the same data and settings."""
    if folder is None:
        return run_nuts(case)
    settings = repr((case.likelihood, case.prior_precision, CHAINS, WARMUP, DRAWS)).encode()
    key = hashlib.sha256(case.X.tobytes() + case.y.tobytes() + settings).hexdigest()[:16]
    path = folder / f"{key}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(archive := io.BytesIO(), **run_nuts(case))
        write_atomically({path: archive.getvalue()})
    with np.load(path) as saved:
        return dict(saved)


def diagnostics(name: str, chains: dict[str, np.ndarray]) -> str:
    return (
        f"| {name} | {chains['r_hat'].max():.4f} | {chains['effective_size'].min():,.0f} "
        f"| {chains['divergences']} | {np.abs(skew(chains['draws'])).max():.2f} |"
    )


def comparison(name: str, case: Case, family: str, draws: np.ndarray) -> str:
    posterior = blr.fit(
        case.X,
        case.y,
        likelihood=case.likelihood,
        family=family,
        prior_precision=case.prior_precision,
    )
    q, spread = posterior.q, draws.std(axis=0, ddof=1)
    error, ratios = np.max(np.abs(q.mean - draws.mean(axis=0)) / spread), q.std / spread
    held = np.mean(np.abs(draws - q.mean) < norm.ppf(0.975) * q.std, axis=0).min()
    gap = np.max(np.abs(posterior.predict(case.X) - predictive_mean(case, draws)))
    return (
        f"| {name} | {family} | {len(posterior.history)} | {error:.3f} "
        f"| {ratios.min():.2f}–{ratios.max():.2f} ({np.median(ratios):.2f}) "
        f"| {held:.0%} | {gap:.3f} |"
    )


def predictive_mean(case: Case, draws: np.ndarray) -> np.ndarray:
    outputs = draws @ design(case).T
    if case.likelihood == "squared":
        return case.y.mean() + case.y.std() * outputs.mean(axis=0)
    return {"logistic": expit, "poisson": np.exp}[case.likelihood](outputs).mean(axis=0)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=Path, metavar="FOLDER", help="keep the draws for reuse")
    folder, problems, draws = parser.parse_args(arguments).chains, cases(), {}
    print("| Data | Largest R̂ | Smallest effective size | Divergences | Largest skewness |")
    print("| --- " * 5 + "|")
    for name, case in problems.items():
        chains = reference(case, folder)
        draws[name] = chains["draws"]
        print(diagnostics(name, chains), flush=True)
    print("\n| Data | Family | Steps | Mean error | Spread ratio | Coverage | Prediction |")
    print("| --- " * 7 + "|")
    for name, case in problems.items():
        for family in ("full", "diagonal"):
            print(comparison(name, case, family, draws[name]), flush=True)


if __name__ == "__main__":
    main()
