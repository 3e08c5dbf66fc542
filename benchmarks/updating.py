"""How far update, forget and merge land from a fit to the rows that count: medians over seeds."""

import warnings

import numpy as np

import blr_ref as blr

X, y = blr.datasets.breast_cancer()[:2]


def fit(rows, family):
    return blr.fit(X[rows], y[rows], likelihood="logistic", family=family, classes=[0, 1])


def gaussian(p):
    return blr.Gaussian(p.coefficients, precision=np.linalg.inv(p.coefficient_covariance))


def stream(parts, size, family):
    held, *later = parts
    p = fit(held, family)
    for new in later:
        if size:
            leverage = fit(held, "full").leave_one_out(X[held], y[held]).leverage
            held = held[np.argsort(-leverage)[:size]]
        p = p.update(X[new], y[new], memory=(X[held], y[held]) if size else None)
        held = np.r_[held, new]
    return p


def linear(seed, family, pooled):
    """KL(result ‖ refit), in nats."""
    order = np.random.default_rng(seed).permutation(len(y))
    by_label, best = order[np.argsort(y[order], kind="stable")], gaussian(pooled)
    for name, rows in ("shuffled", order), ("sorted", by_label), ("reversed", by_label[::-1]):
        for size in (0, 100) if seed < 5 else ():
            result = stream(np.array_split(rows, 5), size, family)
            yield f"update, {name}, memory {size}", gaussian(result).kl(best)
    gone, refit = order[:57], gaussian(fit(order[57:], family))
    yield "forget a tenth", gaussian(pooled.forget(X[gone], y[gone])).kl(refit)
    yield "  not forgetting", best.kl(refit)
    parts = [fit(rows, family) for rows in np.array_split(order, 5)]
    yield "merge 5", (merged := gaussian(blr.merge(*parts))).kl(best)
    yield "  averaging means", merged.moved_to(np.mean([p.coefficients for p in parts], 0)).kl(best)


def network(seed):
    """The root mean square gap from a refit's predictions, for sin 2x with a noise of 0.1."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, 100)
    t = np.sin(2 * x) + 0.1 * rng.normal(size=100)
    settings = {"likelihood": "squared", "model": blr.MLP([1, 6, 1]), "noise_precision": 100}
    half, whole = (blr.fit(x[:n], t[:n], **settings) for n in (50, 100))
    for name, a, b in [
        ("update", half.update(x[50:], t[50:]), whole),
        ("forget half", whole.forget(x[50:], t[50:]), half),
        ("doing nothing", half, whole),
    ]:
        yield name, np.sqrt(np.mean((a.predict(x) - b.predict(x)) ** 2))


def report(title, runs):
    runs = [dict(run) for run in runs]
    for name in runs[0]:
        values = [run[name] for run in runs if name in run]
        print(f"{title:9}{name:30}{np.median(values):8.3g}  (worst {max(values):.3g})", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for family in "full", "diagonal":
        pooled = fit(slice(None), family)
        report(
            family, (linear(seed, family, pooled) for seed in range(40 if family == "full" else 5))
        )
    report("network", map(network, range(3)))
