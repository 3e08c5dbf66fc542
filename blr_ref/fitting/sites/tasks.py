"""What a worker does with one shard, and how the caller asks for it.

A task loads its shard, answers, and keeps nothing. So any worker may run it, and run it again.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple, TypeVar
from uuid import uuid4

import numpy as np

from ..._base import checks, tables
from ..._base.labels import code_labels
from ..._base.levels import Coding, Level, as_level, find_coding, in_order
from ..._base.tables import Names, listing
from ...problems.likelihoods import Likelihood
from ..reading import Data, Rows, read_rows, read_weights, statistics_of
from ..solve.problem import Problem
from ..solve.pseudo_observations import compressed
from ..statistics import Statistics
from ..units import Units

Shard = Data | Callable[[], Data]
Answer = TypeVar("Answer")


def run(
    shards: list[Shard], tasks: Iterable[Callable[[Data], Answer]], executor: Executor | None
) -> list[Answer]:
    """Each task's answer for its shard."""
    jobs = [partial(_job, k, *pair) for k, pair in enumerate(zip(shards, tasks, strict=False))]
    if executor is None:
        return [job(None) for job in jobs]
    # Dask would answer a call that it has seen from its cache, although the files may have changed.
    futures = [executor.submit(job, uuid4().hex) for job in jobs]
    try:
        for k, future in enumerate(futures):
            error = future.exception()
            if error is not None and not hasattr(error, "shard"):
                raise RuntimeError(
                    f"shards[{k}] got no answer from the executor: {error!r}"
                ) from error
            future.result()
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _job(k: int, shard: Shard, task: Callable[[Data], Answer], token: str | None) -> Answer:
    try:
        data = shard() if callable(shard) else shard
    except Exception as error:
        raise _of_shard(RuntimeError, k, f" failed to load: {error!r}") from error
    if not isinstance(data, tuple | list) or not 2 <= len(data) <= 4:
        fault = (
            " must be (X, y), (X, y, sample_weight), (X, y, sample_weight, offset), or a function "
            f"that returns one, but gives a {type(data).__name__} that is none of them."
        )
        raise _of_shard(TypeError, k, fault)
    try:
        return task((*data, None, None)[:4])
    except (TypeError, ValueError) as error:
        kinds = (checks.DomainError, TypeError, ValueError)
        raise _of_shard(next(c for c in kinds if isinstance(error, c)), k, f": {error}") from error


def _of_shard(kind: type[Exception], k: int, fault: str) -> Exception:
    """An error that the shard is to blame for, and not the executor."""
    error = kind(f"shards[{k}]{fault}")
    vars(error)["shard"] = k
    return error


class Outline(NamedTuple):
    """What must be agreed before any row can be coded."""

    names: Names | None
    columns: Names  # x0, x1, … if there are no names
    levels: dict[str, tuple[Level, ...]]
    orders: dict[str, list[Level]]  # of the categorical columns
    labels: list[Level]
    has_offset: bool
    is_weighted: bool


def outline(likelihood: Likelihood, data: Data) -> Outline:
    X, y, sample_weight, offset = data
    table = tables.read_table(X)
    weights = read_weights(sample_weight, table.shape[0])
    kept, labels = weights > 0, []
    coding = find_coding(table, kept)
    columns = () if isinstance(table.data, np.ndarray) else table.data
    orders = {
        name: [*map(as_level, column.categories)]
        for name, column in zip(coding.names, columns, strict=False)
        if column.categories is not None
    }
    if likelihood.n_classes:
        labels = [*set(tables.read_columns("y", y, len(kept))[0].values[kept].tolist())]
        if len(labels) > 2:
            code_labels(y, len(kept), kept, likelihood)  # It says what is wrong.
    has_offset, is_weighted = offset is not None, bool((weights[kept] != 1).any())
    levels = dict(coding.levels)
    return Outline(table.names, coding.names, levels, orders, labels, has_offset, is_weighted)


def agree(outlines: list[Outline], likelihood: Likelihood) -> Units:
    """The columns, levels and classes of the pooled rows, in the data's units."""
    first, labels = outlines[0], set()
    for k, each in enumerate(outlines):
        if faults := tables.mismatch(each.columns, first.columns):
            raise ValueError(f"shards[{k}] must have the columns of shards[0], but it {faults}.")
        if odd := sorted(each.levels.keys() ^ first.levels.keys()):
            raise ValueError(
                f"shards[{k}] and shards[0] differ in whether {listing(odd)} holds levels or "
                "numbers. Give each column one type in all shards."
            )
        if each.has_offset != first.has_offset:
            raise ValueError(
                f"of shards[{k}] and shards[0], only one has an offset. Give the other one too, "
                "if only 0."
            )
        labels |= set(each.labels)
        if len(labels) > 2 or len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError(
                f"shards[{k}] brings the labels to {listing(sorted(labels, key=str))}, but y must "
                "hold two classes, written alike in all shards."
            )
    if len(labels) == 1:
        raise ValueError(
            f"the shards hold only one class, {labels.pop()!r}. A classifier needs two."
        )
    levels = {}
    for name in first.levels:
        seen = {level for each in outlines for level in each.levels[name]}
        order = first.orders.get(name)
        if order is None or any(each.orders.get(name) != order for each in outlines):
            order = [*in_order(seen)]
        levels[name] = tuple(level for level in order if level in seen)
    classes = checks.frozen(np.array(sorted(labels))) if likelihood.n_classes else None
    return Units.of(first.names, Coding(first.columns, levels), classes)


def statistics(raw: Units, likelihood: Likelihood, correlated: bool, data: Data) -> Statistics:
    return statistics_of(read_rows(raw, likelihood, data), likelihood, correlated)


def on_rows(
    task: Callable[[Problem], Answer], problem: Problem, e: Units, seen: Statistics, data: Data
) -> Answer:
    """Run a task on the shard's rows, in the pooled units, if they are those that were `seen`."""
    rows = read_rows(e, problem.likelihood, data)
    total, center, spread = rows.weights.sum(), seen.mean[:-1], seen.std[:-1]
    drift = e.x_center + e.x_scale * (rows.weights @ rows.X / total) - center
    size = abs(center) + spread + abs(e.x_center)
    if abs(total / seen.weight - 1) > 1e-9 or (abs(drift) > 1e-8 * size).any():
        raise ValueError("its rows have changed. A loader must return the same rows on every call.")
    return task(problem._replace(**rows._asdict()))


def few_rows(problem: Problem) -> Rows:
    """Pseudo-observations that fix the shard's site under Gaussian noise, and say no more."""
    y = problem.y - (0 if problem.offset is None else problem.offset)
    rows, weights = compressed([(np.column_stack([problem.X, y]), problem.weights)])
    return Rows(rows[:, :-1], rows[:, -1], weights, None)
