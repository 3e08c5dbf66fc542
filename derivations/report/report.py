"""Check report.tex against the optimiser, then write its figure and table beside it."""

from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np

import blr_ref as blr


class Leash(blr.Optimiser):
    curvature = "gauss_newton"
    aims_at_posterior = True  # Draw θ from q at each step, and predict by averaging over q.
    averages_by_rho = True

    def init(self, mean, precision):
        return SimpleNamespace(mean=mean, precision=precision)

    def update(self, state, data, prior, rho):
        g, h = data.gradient + prior.gradient, data.curvature + prior.curvature
        s = (1 - rho) * state.precision + rho * h
        return self.init(state.mean - rho * g / np.sqrt(s**2 + rho**2 * s * g**2), s)


def symbols(rng):
    """One real step on the loss θ⁴/4 + θ²/2, whose second term is the prior."""
    m, s, rho = rng.uniform([1, 2, 0.2], [2, 3, 0.4])
    data = SimpleNamespace(gradient=m**3 + 3 * m / s, curvature=3 * m**2 + 3 / s)
    prior = SimpleNamespace(gradient=m, curvature=1.0)
    new = Leash().update(Leash().init(m, s), data, prior, rho)
    # The search of each arg min starts from this delta, which lies within the bound.
    given = {"ell": lambda theta: theta**4 / 4 + theta**2 / 2, "rho": rho, "delta": -0.05}
    code = {"m_{t+1}": new.mean, "s_{t+1}": new.precision}
    return blr.equations.around(blr.Gaussian([m], precision=s)) | given | code


if __name__ == "__main__":
    here = Path(__file__).parent
    print(blr.check_equations(here / "report.tex", symbols))

    train, validation, test = (blr.datasets.two_moons(n, 0.25, n) for n in (200, 300, 1000))
    risk = blr.Risk(blr.MLP([2, 8, 1]), *train, likelihood="logistic", prior_precision=0.1)
    methods = {"Leash": Leash, "Adam": blr.algorithms.adam, "IVON": blr.algorithms.ivon}
    study = blr.compare(methods, risk, steps=300, batch_size=32, validation=validation, test=test)

    plt.style.use(["tableau-colorblind10", {"font.family": "serif", "font.size": 11}])
    study.plot().savefig(here / "comparison.pdf")
    (here / "table.tex").write_text(study.to_latex("accuracy"), encoding="utf-8")
    print(study.to_markdown())
    print("Leash less IVON:", study.difference("Leash", "IVON"))
