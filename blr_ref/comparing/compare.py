"""Tune on validation rows, then run fresh seeds on test rows."""

import inspect
import itertools
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._base import checks
from .._base.sweep import sweep
from .._base.types import Seed
from .._base.warnings import warn
from ..algorithms import Result
from ..problems.risk import Risk
from .comparison import Comparison
from .fingerprint import fingerprint
from .scores import HIGHER_IS_BETTER
from .trial import HeldOut, Protocol, trial
from .tuning import Arm, Setting, tune

_RHOS = [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1]
_MARGIN = 0.1  # An end of the grid that scores within this share of the winner may be a plateau.


def compare(
    methods: Mapping[str, Any],
    risk: Risk,
    *,
    steps: int,
    validation: tuple[Any, ...],
    test: tuple[Any, ...],
    batch_size: int | None = None,
    seeds: int = 5,
    grids: Mapping[str, Any] | None = None,
    score: str = "log_loss",
    tuning_seeds: int = 2,
    extensions: int = 12,
    start: Any = None,
    predictive_samples: int = 128,
    records: int = 20,
    keep: Callable[[Result], object] | None = None,
    rng: Seed = 0,
    jobs: int = 1,
    executor: Executor | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Comparison:
    """Compare optimisers fairly: tune each with an equal budget, then test it on fresh seeds.

    Parameters
    ----------
    methods : dict
        By name: an `Optimiser` or its class, a function of `algorithms`, or a `functools.partial`
        of one. A partial that fixes `rho` keeps it, and forgoes the rest of the budget.
    risk : Risk
        The training rows.
    steps, batch_size : int
        For every run. With no `batch_size`, each step reads all rows.
    validation, test : (X, y), or (X, y, offset)
        The rows that choose the settings, and those that are reported.
    seeds : int
        The runs of each winner, at least 2. None of them was used in tuning.
    grids : dict, optional
        By a method's name, the values to try for each keyword, as in ``{"Adam": {"rho": [0.01,
        0.1], "beta1": [0, 0.9]}}``; or one such grid for all. A class's grid may name arguments
        of its constructor. `rho` starts at 10⁻⁴, 3·10⁻⁴, …, 0.1, and it alone is widened.
    score : str
        The score to tune and rank by; see `scores`.
    tuning_seeds : int
        The runs of each setting. If any diverges, the setting loses.
    extensions : int
        The most trials to add for the sake of bracketing. Every method gets each one.
    start : vector, or a function of a generator, optional
        By default ``risk.model.init``. On one seed, all methods share their start.
    predictive_samples : int
        The `n_samples` of `Result.predict`, for methods whose q is a posterior.
    records : int
        The points of each curve, besides the start.
    keep : function of a Result, optional
        What else to keep of each final run, as numbers, arrays, lists and dicts.
    rng : seed or numpy.random.Generator
        The source of all seeds.
    jobs, executor
        Run on so many processes, or on a `concurrent.futures.Executor`, such as Dask's.
    checkpoints : path, optional
        A folder that keeps each finished run. A run is reused only if the data, the settings
        and the code, yours included, are unchanged.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    Comparison
        The best settings, the scores by seed, paired differences, a figure and tables.

    Examples
    --------
    >>> from blr_ref import Linear, algorithms, datasets
    >>> train, validation, test = (datasets.two_moons(100, 0.2, seed) for seed in range(3))
    >>> risk = Risk(Linear(2), *train, likelihood="logistic")
    >>> study = compare({"Adam": algorithms.adam, "SGD": algorithms.sgd}, risk, steps=50,
    ...                 batch_size=20, validation=validation, test=test, progress=False)
    >>> study.scores["Adam"]["log_loss"].shape, study.difference("Adam", "SGD").verdict
    ((5,), 'undecided')
    """
    checks.instance("methods", methods, Mapping, "a dict such as {'Adam': algorithms.adam}")
    if not methods or not all(isinstance(name, str) for name in methods):
        raise ValueError("methods must hold at least one method, each under a name that is text.")
    checks.instance("risk", risk, Risk, "a Risk, whose model can predict the held-out rows")
    checks.instance("keep", keep, Callable | None, "a function of a Result")
    checks.instance("executor", executor, Executor | None, "an Executor, as client.get_executor()")
    size = None if batch_size is None else checks.batch_size(batch_size, risk.n_examples)
    steps, records = checks.count("steps", steps), checks.count("records", records)
    protocol, jobs = Protocol(risk, start, steps, size, records), checks.count("jobs", jobs)
    draws = checks.count("predictive_samples", predictive_samples)
    tuned_on = HeldOut("validation", risk, validation, draws)
    tested_on = HeldOut("test", risk, test, draws)
    if np.array_equal(tuned_on.X, tested_on.X) and np.array_equal(tuned_on.y, tested_on.y):
        warn("test holds the validation rows, so tuning flatters its scores. Pass other rows.")
    with np.errstate(all="ignore"):
        names = list(tested_on.judge(risk.model.init(0), risk.model)[1](slice(None)))
    sign = -1 if checks.choice("score", score, names) in HIGHER_IS_BETTER else 1
    first = int(checks.generator(rng).integers(2**62))
    for_tuning = [first - 1 - i for i in range(checks.count("tuning_seeds", tuning_seeds))]
    fresh = [first + i for i in range(checks.count("seeds", seeds, 2))]
    settings = _read_grids(methods, {} if grids is None else grids, protocol)
    folder = None if checkpoints is None else Path(checkpoints)
    shared = folder and (
        fingerprint((protocol, tuned_on)),
        fingerprint((protocol, tested_on, keep)),
    )
    codes = {name: folder and fingerprint(method) for name, method in methods.items()}

    failures: dict[str, list[tuple[Setting, str]]] = {name: [] for name in methods}

    def runs(arms: list[Arm], final: bool) -> list[list[dict[str, Any]]]:
        rows, these = (tested_on, fresh) if final else (tuned_on, for_tuning)
        calls = []
        for (name, setting), seed in itertools.product(arms, these):
            calls.append(partial(trial, protocol, methods[name], setting, seed, rows, final, keep))
            if shared:
                vars(calls[-1])["key"] = fingerprint((shared[final], codes[name], setting, seed))
        label = ("testing" if final else "tuning") if progress else None
        done = sweep(calls, jobs, executor, folder, label)
        for ((name, setting), _), run in zip(itertools.product(arms, these), done, strict=True):
            if "diverged" in run and (setting, run["diverged"]) not in failures[name]:
                failures[name].append((setting, run["diverged"]))
        return [done[i : i + len(these)] for i in range(0, len(done), len(these))]

    def losses(arms: list[Arm]) -> list[float]:
        return [
            float(np.mean([np.inf if "diverged" in r else sign * r["scores"][score] for r in each]))
            for each in runs(arms, final=False)
        ]

    tuning = tune(losses, settings, checks.count("extensions", extensions, 0), margin=_MARGIN)
    winners = [(name, tuning[name].best) for name in methods]
    finals = dict(zip(methods, runs(winners, final=True), strict=True))
    study = Comparison(score, names, tuning, finals, failures)
    for note in study.warnings:
        warn(note)
    return study


def _read_grids(
    methods: Mapping[str, Any], grids: Mapping[str, Any], protocol: Protocol
) -> dict[str, list[Setting]]:
    """Each method's first settings, once it is known to accept them."""
    checks.instance("grids", grids, Mapping, "a dict such as {'Adam': {'rho': [0.01, 0.1]}}")
    if not any(key in methods or isinstance(x, Mapping) for key, x in grids.items()):
        grids = dict.fromkeys(methods, grids)
    for name in grids:
        checks.choice("a name in grids", name, list(methods))
    settings = {}
    for name, method in methods.items():
        grid = grids.get(name, {})
        grid = dict(grid) if isinstance(grid, Mapping) else {"rho": grid}
        for key, values in grid.items():
            if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
                raise ValueError(f"grids must give {name!r} a list of values for {key}.")
            grid[key] = values.tolist() if isinstance(values, np.ndarray) else values
        if "rho" in grid or _takes_rho(method):
            rhos = {checks.positive("rho in grids", rho) for rho in grid.pop("rho", _RHOS)}
            grid = {"rho": sorted(rhos)} | grid
        combinations = itertools.product(*grid.values())
        settings[name] = [dict(zip(grid, values, strict=True)) for values in combinations]
        try:
            protocol.call(method, settings[name][0], seed=0)
        except TypeError as error:
            raise TypeError(
                f"methods[{name!r}] cannot be run: {error}. Give a method's own arguments with "
                "functools.partial, or in grids."
            ) from None
    return settings


def _takes_rho(method: Any) -> bool:
    if hasattr(getattr(method, "func", method), "update") or not callable(method):
        return True
    takes = inspect.signature(method).parameters.values()
    is_fixed = "rho" in getattr(method, "keywords", ())
    return not is_fixed and any(p.name == "rho" or p.kind is p.VAR_KEYWORD for p in takes)
