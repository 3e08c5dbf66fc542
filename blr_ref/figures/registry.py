"""Every figure that the command can make, one line each, the quick ones first."""

import difflib
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from blr_ref.figures.errors import FigureError

if TYPE_CHECKING:
    from blr_ref.figures.study import Study


class Entry(NamedTuple):
    """A figure. Its module is named, not imported, so that listing figures costs nothing."""

    name: str
    module: str
    description: str
    default: bool = False

    def load(self) -> "Study":
        return import_module(self.module, __package__).STUDY


FIGURES = (
    Entry("smoothing", ".report.smoothing", "Report Fig. 1: averaging smooths a loss", True),
    Entry("moons", ".report.moons", "Report Fig. 2: one network against a distribution", True),
    Entry("sag", ".report.sag", "Report Fig. 4: GD, SGD and SAG on a linear SVM", True),
    Entry("cartpole", ".report.cartpole", "Report Fig. 3: NoisyNet agents on CartPole", True),
    Entry("uncertainty", ".uncertainty", "Error bars of optimisers, Laplace and fit beside HMC"),
    Entry("matrix", ".matrix", "K-FAC, Shampoo, SOAP, Muon and EVON beside Adam and IVON"),
    Entry("geometry", ".classroom.geometry", "Euclidean against natural steps"),
    Entry("positive", ".classroom.positive", "Keeping the precision positive definite"),
    Entry("mixture", ".classroom.mixture", "A mixture of Gaussians finds every mode"),
    Entry("inference", ".classroom.inference", "Kalman, forward-backward, EM and CVI as the rule"),
    Entry("evidence", ".smith_le.evidence", "Smith & Le: evidence rejects random labels"),
    Entry("batch-size", ".smith_le.batch_size", "Smith & Le: the best batch size, and its scaling"),
    Entry("minimum-norm", ".interpolation.minimum_norm", "Park et al.: vanishing weight decay"),
    Entry("implicit-bias", ".interpolation.implicit_bias", "Park et al.: no weight decay at all"),
    Entry("symmetry", ".interpolation.symmetry", "Park et al.: a radial bump in many dimensions"),
)


def select(names: Sequence[str]) -> list[Entry]:
    """Return the named figures once each: the default set for no name, and every one for all."""
    known = {entry.name: entry for entry in FIGURES}
    for name in names:
        if name not in known and name != "all":
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise FigureError(
                f"unknown figure {name!r}.{hint} Choose from {', '.join(known)}, all."
            )
    if "all" in names:
        return list(FIGURES)
    if not names:
        return [entry for entry in FIGURES if entry.default]
    return [known[name] for name in dict.fromkeys(names)]
