"""What a worker does with one shard, and how the caller asks for it.

A task loads its shard, answers, and keeps nothing. So any worker may run it, and run it again.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import numpy as np

from ..._base import checks, tables, text
from ..._base.labels import code_labels, order_of
from ..._base.levels import (
    Seen,
    check_levels,
    check_not_blank,
    columns_of,
    default_names,
    in_order,
    pooled,
    seen_in,
)
from ..._base.tables import Names, listing
from ..._base.types import Labels
from ...problems.likelihoods import Likelihood
from ..reading import Data, Rows, is_empty, read_rows, read_weights, statistics_of
from ..solve.problem import Problem
from ..solve.pseudo_observations import compressed
from ..statistics import Statistics
from ..units import Units
from .levels import where

Shard = Data | Callable[[], Data] | Future[Data]
Answer = TypeVar("Answer")


def run(
    shards: dict[int, Shard], tasks: Iterable[Callable[[Data], Answer]], executor: Executor | None
) -> list[Answer]:
    """Each task's answer for its shard. A shard keeps the number that the caller knows it by."""
    jobs = [(partial(_job, k, task), shards[k]) for k, task in zip(shards, tasks, strict=False)]
    if executor is None:
        return [job(shard, None) for job, shard in jobs]
    futures = [_submit(executor, *pair) for pair in jobs]
    try:
        for k, future in zip(shards, futures, strict=True):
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


def _submit(executor: Executor, job: Callable[..., Answer], shard: Shard) -> Future[Answer]:
    # Dask would answer a call that it has seen from its cache, although the files may have changed.
    token = uuid4().hex
    if any(map(_is_future, shard if isinstance(shard, tuple | list) else [shard])):
        return executor.submit(job, shard, token)  # Dask fetches a future only as an argument.
    return executor.submit(partial(job, shard), token)


def _is_future(part: object) -> bool:
    return hasattr(type(part), "add_done_callback")


def _job(k: int, task: Callable[[Data], Answer], shard: Any, token: str | None) -> Answer:
    try:
        data = shard.result() if _is_future(shard) else shard() if callable(shard) else shard
        if isinstance(data, tuple | list):
            data = [part.result() if _is_future(part) else part for part in data]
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
    found: dict[str, Seen]  # in the columns of levels
    labels: Seen
    rows: int
    has_offset: bool
    is_weighted: bool


def survey(
    shards: dict[int, Shard], likelihood: Likelihood, executor: Executor | None
) -> tuple[dict[int, Shard], list[Outline], Units]:
    """The shards that have rows, their outlines, and the raw units of the pooled rows."""
    answers = run(shards, repeat(partial(_outline, likelihood)), executor)
    filled = {k: each for k, each in zip(shards, answers, strict=True) if each}
    if not filled:
        raise ValueError("no shard has a row of positive weight. Give at least one that has.")
    raw = _agree({f"shards[{k}]": each for k, each in filled.items()}, likelihood)
    return {k: shards[k] for k in filled}, [*filled.values()], raw


def _outline(likelihood: Likelihood, data: Data) -> Outline | None:
    if is_empty(data):
        return None
    X, y, sample_weight, offset = data
    table = tables.read_table(X)
    weights = read_weights(sample_weight, table.shape[0])
    kept, labels = weights > 0, Seen(())
    found = {name: seen for name, c in columns_of(table).items() if (seen := seen_in(c, kept))}
    if likelihood.n_classes:
        [column] = tables.read_columns("y", y, len(kept))
        check_not_blank(column, present := set(column.values[kept].tolist()))
        if len(present) > 2:
            code_labels(column, len(kept), kept, likelihood)  # It says what is wrong.
        labels = Seen(in_order(present), order_of(column), True)
    columns, is_weighted = table.names or default_names(table.shape[1]), (weights[kept] != 1).any()
    facts = int(kept.sum()), offset is not None, bool(is_weighted)
    return Outline(table.names, columns, found, labels, *facts)


def _agree(outlines: dict[str, Outline], likelihood: Likelihood) -> Units:
    leader, first = next(iter(outlines.items()))
    for shard, each in outlines.items():
        if faults := tables.mismatch(each.columns, first.columns):
            raise ValueError(f"{shard} must have the columns of {leader}, but it {faults}.")
        if odd := sorted(each.found.keys() ^ first.found.keys()):
            raise ValueError(
                f"{shard} and {leader} differ in whether {listing(odd)} holds levels or "
                "numbers. Give each column one type in all shards."
            )
        if each.has_offset != first.has_offset:
            raise ValueError(
                f"of {shard} and {leader}, only one has an offset. Give the other one too, "
                "if only 0."
            )
    found, rows = {}, [each.rows for each in outlines.values()]
    for name in first.found:
        seen = {shard: each.found[name] for shard, each in outlines.items()}
        title, parts = f"column {name!r} of X", [*seen.values()]
        check_levels(title, parts, sum(rows), max(rows), partial(where, seen))
        found[name] = pooled(parts)
    labels = {shard: each.labels for shard, each in outlines.items()}
    classes = _two_classes(labels) if likelihood.n_classes else None
    return Units.of(first.names, first.columns, found, classes)


def _two_classes(shards: dict[str, Seen]) -> Labels:
    orders, labels = [seen.order for seen in shards.values()], set()
    for shard, seen in shards.items():
        labels |= set(seen.levels)
        text.check_spellings("y", in_order(labels), orders, partial(where, shards))
        if len(labels) > 2 or len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError(
                f"{shard} brings the labels to {listing(sorted(labels, key=str))}, but y must "
                "hold two classes, written alike in all shards."
            )
    if len(labels) == 1:
        raise ValueError(
            f"the shards hold only one class, {labels.pop()!r}. A classifier needs two."
        )
    return checks.frozen(np.array(pooled([*shards.values()]).levels))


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
