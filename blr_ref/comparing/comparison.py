"""What `compare` found: scores by seed, paired differences, and their tables and figure."""

from __future__ import annotations

from math import comb
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._base import checks
from . import drawing, typesetting
from .scores import HIGHER_IS_BETTER
from .trial import worst
from .tuning import Setting, Tuning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Difference(NamedTuple):
    """One method's score less another's, and whether it is "better", "worse" or "undecided"."""

    mean: float
    low: float
    high: float
    verdict: str


class Comparison:
    """The outcome of `compare`. Its dicts are by the method's name, and its lists by seed.

    Attributes
    ----------
    best : the winning settings, such as ``best["Adam"]["rho"]``
    scores : each test score as an array. A diverged run has accuracy 0, and infinite losses.
    diverged : whether each run diverged
    failures : the settings and the message of each run that diverged, in tuning too
    tuning : the `settings` tried, their validation `losses`, and whether `bracketed`
    curves : the "steps", and by seed and step the "training" loss and each test score
    predictions : for the test rows; None for a diverged run
    kept : what `keep` returned, with arrays as lists; None for a diverged run
    warnings : about divergence, bracketing and the final runs, as they were issued

    Examples
    --------
    >>> from blr_ref import Linear, Risk, algorithms, compare
    >>> rows, val, test = ([0, 1, 2], [1, 3, 5]), ([3, 4], [7, 9]), ([5, 6], [11, 13])
    >>> study = compare({"GD": algorithms.gradient_descent}, Risk(Linear(1), *rows,
    ...     likelihood="squared"), steps=5, validation=val, test=test, seeds=2, progress=False)
    >>> list(study.best["GD"]), study.diverged["GD"].tolist()
    (['rho'], [False, False])
    """

    def __init__(
        self,
        score: str,
        names: list[str],
        tuning: dict[str, Tuning],
        runs: dict[str, list[Any]],
        failures: dict[str, list[tuple[Setting, str]]],
    ) -> None:
        self.score, self.tuning, self._names, self._runs = score, tuning, names, runs
        self.best = {name: dict(found.best) for name, found in tuning.items()}
        self.scores, self.diverged, self.curves, self.predictions, self.kept = {}, {}, {}, {}, {}
        self.failures = failures
        self.warnings: list[str] = []
        for name, each in runs.items():
            lost = {key: worst(key) for key in names}
            steps = next((run["steps"] for run in each if "steps" in run), [0])
            curves = [run.get("curve", [lost] * len(steps)) for run in each]
            self.curves[name] = {
                "steps": np.array(steps),
                "training": np.array([run.get("training", [np.inf] * len(steps)) for run in each]),
            } | {key: np.array([[at[key] for at in curve] for curve in curves]) for key in names}
            self.scores[name] = {key: self.curves[name][key][:, -1] for key in names}
            self.diverged[name] = np.array(["diverged" in run for run in each])
            self.kept[name] = [run.get("kept") for run in each]
            self.predictions[name] = [
                np.array(run["prediction"]) if "prediction" in run else None for run in each
            ]
            notes: list[str] = next((run["warnings"] for run in each if run.get("warnings")), [])[:]
            if causes := [run["diverged"] for run in each if "diverged" in run]:
                notes.append(f"{len(causes)} of {len(each)} runs diverged: {causes[0]}")
            if not tuning[name].bracketed:
                notes.append("its best rho is not bracketed. Move its grid, or raise extensions.")
            self.warnings += [f"{name}: {note}" for note in dict.fromkeys(notes)]

    def difference(
        self, first: str, second: str, score: str | None = None, *, level: float = 0.95
    ) -> Difference:
        """The first method's test score less the second's, paired by seed and by test row.

        Student's interval adds two variances: that over seeds, and that over test rows, from a
        jackknife of 20 groups. The training rows and the tuned settings count as given.

        Parameters
        ----------
        first, second : str
        score : str, optional
            By default, the one that was tuned for.
        level : float
            The interval's confidence.

        Returns
        -------
        A named tuple (mean, low, high, verdict)
            The verdict on `first` is "undecided" if the interval holds 0. Divergence leaves no
            finite interval: a method with a diverged run loses to one with none, and one with
            nothing else loses to one that ever finished.

        Examples
        --------
        >>> import blr_ref as blr
        >>> train, validation, test = (blr.datasets.two_moons(50, 0.2, seed) for seed in range(3))
        >>> risk = blr.Risk(blr.Linear(2), *train, likelihood="logistic")
        >>> study = blr.compare(dict.fromkeys("ab", blr.algorithms.sgd), risk, steps=20,
        ...                     validation=validation, test=test, progress=False)
        >>> study.difference("a", "b")
        Difference(mean=0.0, low=0.0, high=0.0, verdict='undecided')
        """
        pair = [checks.choice("a method", name, list(self.best)) for name in (first, second)]
        score, (_, tail) = self._score(score), checks.tails("level", level)
        sign = -1 if score in HIGHER_IS_BETTER else 1
        ours, theirs = (int(d.any()) + int(d.all()) for d in map(self.diverged.__getitem__, pair))
        if ours == theirs > 0:
            return Difference(0.0, -np.inf, np.inf, "undecided")
        if ours != theirs:
            mean = low = high = sign * np.inf * (ours - theirs)
        else:
            by_seed = self.scores[first][score] - self.scores[second][score]
            a, b = ([[g[score] for g in r["jackknife"]] for r in self._runs[name]] for name in pair)
            by_group = np.subtract(a, b).mean(axis=0)
            dofs = np.array([len(by_seed), len(by_group)]) - 1
            variances = np.array([by_seed.var() / dofs[0], by_group.var() * dofs[1]])
            mean, half = float(by_seed.mean()), 0.0
            if total := variances.sum():
                dof = 1 / ((variances / total) ** 2 / dofs).sum()  # Welch and Satterthwaite
                half = float(stdtrit(dof, tail) * np.sqrt(total))
            low, high = mean - half, mean + half
        rounding = 1e-12 * abs(self.scores[first][score]).max() if ours == theirs else 0.0
        is_clear = low > rounding or high < -rounding
        verdict = "undecided" if not is_clear else "better" if sign * mean < 0 else "worse"
        return Difference(mean, low, high, verdict)

    def plot(self, score: str | None = None, *, figure: Figure | None = None) -> Figure:
        """Draw the tuning, the training loss and a test score, in your own Matplotlib style.

        Parameters
        ----------
        score : str, optional
            The test score. By default, the one that was tuned for.
        figure : Figure, optional
            An empty figure to draw on. By default, a new pyplot figure.

        Returns
        -------
        Figure
            A line is the median over seeds, where a diverged run counts as the worst. A band is
            the range of the runs that finished.
        """
        return drawing.draw(
            self.tuning, self.curves, self.diverged, self.score, self._score(score), figure
        )

    def to_markdown(self) -> str:
        """The table of results as Markdown, with a note on how to read it. Names stay text."""
        failures = [
            f"{name} failed at {typesetting.keywords(setting)}: {message}"
            for name, each in self.failures.items()
            for setting, message in {str(s): (s, why) for s, why in each}.values()
        ]
        return typesetting.markdown(*self._table(self._names), failures)

    def to_latex(self, *scores: str) -> str:
        """The table as a LaTeX ``tabular`` that needs no package. The note is a comment.

        So as to fit a page, it shows the tuned score, and only those other `scores` that you name.
        """
        names = dict.fromkeys([self.score, *map(self._score, scores)])
        rows, note = self._table(list(names))
        if not any(map(np.any, self.diverged.values())):
            rows, note = [row[:-3] + row[-2:] for row in rows], f"{note} No final run diverged."
        return typesetting.latex(rows, note)

    def __repr__(self) -> str:
        return self.to_markdown()

    _repr_markdown_ = to_markdown

    def _score(self, score: str | None) -> str:
        return checks.choice("score", self.score if score is None else score, self._names)

    def _table(self, names: list[str]) -> tuple[list[list[str]], str]:
        sign = -1 if self.score in HIGHER_IS_BETTER else 1
        leader = min(
            self.best,
            key=lambda n: (self.diverged[n].sum(), sign * self.scores[n][self.score].mean()),
        )
        level = 1 - 0.05 / max(comb(len(self.best), 2), 1)  # The data choose the leader: Bonferroni
        heads = [name.replace("_", " ") for name in names]
        rows = [["method", "settings", "trials", *heads, "diverged", "difference", "verdict"]]
        for name, diverged in self.diverged.items():
            tuning, gap = self.tuning[name], self.difference(name, leader, level=level)
            best = typesetting.keywords(self.best[name]) + " (not bracketed)" * (
                not tuning.bracketed
            )
            cells = [typesetting.mean_and_error(self.scores[name][key]) for key in names]
            interval = f"{gap.mean:+.2g} ({gap.low:+.2g}, {gap.high:+.2g})"
            end = [interval if np.isfinite(gap.low) else "", gap.verdict]
            end = ["", "reference"] if name == leader else end
            share = f"{diverged.sum()} of {len(diverged)}"
            rows.append([name, best, str(len(tuning.losses)), *cells, share, *end])
        averaged = [n for n, runs in self._runs.items() if any(r.get("averaged") for r in runs)]
        return rows, (
            "Test scores: mean and standard error over seeds. Differences in "
            f"{self.score.replace('_', ' ')} from {leader} have paired intervals over seeds and "
            "test rows, at 95% for all pairs together. "
            f"Predictions are averaged over q for: {', '.join(averaged) or 'none'}."
        )
