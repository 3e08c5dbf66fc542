"""From the data that people bring to the arrays that a solver needs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, tables
from .._base.labels import code_labels, places
from .._base.levels import Kept, coding_of, find_levels
from .._base.tables import Table
from .._base.types import Array, Labels
from ..problems.likelihoods import Likelihood
from ..problems.likelihoods.counts import check_exposure
from .statistics import Statistics, tally
from .units import Units, standardize_columns

Data = Sequence[Any]  # a user's X and y, and then perhaps sample_weight and offset


class Rows(NamedTuple):
    """Rows of positive weight, in some `Units` and in the order of a `Problem`'s fields."""

    X: Array
    y: Array
    weights: Array
    offset: Array | None


def first_rows(
    likelihood: Likelihood,
    data: Data,
    standardize: bool,
    declared: ArrayLike | None = None,
    accept: Callable[[Units], bool] = lambda units: False,
) -> tuple[Units, Rows, Statistics]:
    """Check the rows of a first fit, and choose the units that suit them.

    `accept` sees the columns before any is coded. It may refuse them, and otherwise says whether
    their correlations are needed.
    """
    checks.instance("standardize", standardize, bool | np.bool_, "True or False")
    table, weights, kept = _open(None, *data)
    found, classes = find_levels(table, kept), None
    coding = coding_of(table, found)
    if likelihood.n_classes != 0 or declared is not None:
        classes = code_labels(data[1], len(weights), kept, likelihood, declared)[0]
    units = Units.of(table.names, coding.names, found, classes)
    correlated = accept(units)
    X = coding.matrix(table, kept)
    y, weights, offset = _targets(units, likelihood, weights, kept, data[1], data[3])
    rows = Rows(X, y, weights, offset)
    if not standardize:
        seen = statistics_of(rows, likelihood, correlated)
        return units._replace(constant=seen.std[:-1] == 0), rows, seen
    tallies = tally(X) + tally(y)
    if likelihood.in_units_of_y:
        y = y - (0.0 if offset is None else offset)  # what the model has to explain
        center, scale, flat = (part.item() for part in standardize_columns(y[:, None], weights))
        if scale < 1 / tables.LARGEST:
            raise ValueError(
                f"y {'is' if flat else 'varies by'} only about {scale:.0e}, so the precision of "
                "its noise is beyond floating point. Multiply y by a constant: use smaller units."
            )
        units = units._replace(y_center=center, y_scale=scale, y_constant=bool(flat))
        if offset is not None:
            y += (offset := offset / scale)
    centers, scales, constant = standardize_columns(X, weights)
    units = units._replace(x_center=centers, x_scale=scales, constant=constant)
    seen = Statistics.of_rows(units, X, weights, tallies, correlated)
    return units, Rows(X, y, weights, offset), seen


def statistics_of(rows: Rows, likelihood: Likelihood, correlated: bool = False) -> Statistics:
    """Of rows in the data's units. A copy of one block at a time is standardised."""
    parts, size = [], max(2**20 // rows.X.shape[1], 4096)
    for some in (slice(start, start + size) for start in range(0, len(rows.X), size)):
        Z, y, weights = rows.X[some].copy(), rows.y[some], rows.weights[some]
        tallies = tally(Z) + tally(y)
        centers, scales, constant = standardize_columns(Z, weights)
        units = Units(None, None, centers, scales, 0.0, 1.0, constant)
        if likelihood.in_units_of_y:
            y = y - (0.0 if rows.offset is None else rows.offset[some])
            center, scale, flat = (x.item() for x in standardize_columns(y[:, None], weights))
            units = units._replace(y_center=center, y_scale=scale, y_constant=bool(flat))
        parts.append(Statistics.of_rows(units, Z, weights, tallies, correlated))
    return Statistics.pooled(parts)


def read_rows(units: Units, likelihood: Likelihood, data: Data) -> Rows:
    """Check more rows, and treat them as the fitted ones were. They may hold one class alone."""
    data = (*data, None, None)[:4]
    _, weights, kept = _open(units, *data)
    X = units.transform(data[0], kept)
    return Rows(X, *_targets(units, likelihood, weights, kept, data[1], data[3]))


def is_empty(data: Data) -> bool:
    """Whether a batch has no row of positive weight, and so adds nothing to the others."""
    X, y, weights = data[:3]
    if (n := tables.count_rows("y", y)) == 0:
        return tables.count_rows("X", X) == 0
    if weights is None or n is None or tables.count_rows("sample_weight", weights) not in (n, None):
        return False
    return not tables.read_numbers("sample_weight", weights, n).any()


def _open(
    units: Units | None, X: Any, y: Any, sample_weight: ArrayLike | None, offset: ArrayLike | None
) -> tuple[Table, Array, Kept]:
    """X as a table, the weights, and which rows have any."""
    tables.check_pairing(X=X, y=y, sample_weight=sample_weight, offset=offset)
    table = tables.read_table(X, units and units.feature_names)
    weights = read_weights(sample_weight, table.shape[0])
    return table, weights, slice(None) if weights.all() else weights > 0


def _targets(
    units: Units, likelihood: Likelihood, weights: Array, kept: Kept, y: Any, offset: Any
) -> tuple[Array, Array, Array | None]:
    """The y, weight and offset of each row that is kept."""
    n, outputs = len(weights), 1
    if units.classes is None:
        y = likelihood.targets(_read_amounts(y, n, likelihood), (n,))[kept]
        y = (y - units.y_center) / units.y_scale if likelihood.in_units_of_y else y
    else:
        y, outputs = _class_targets(places(y, n, kept, units.classes), units.classes, likelihood)
    if offset is not None:
        offset = tables.read_numbers("offset", offset, n, outputs)[kept] / units.y_scale
        if likelihood.is_count:
            check_exposure(offset, y)
    return y, weights[kept], offset


def _class_targets(codes: Array, classes: Labels, likelihood: Likelihood) -> tuple[Array, int]:
    """y as the likelihood reads it, and the number of outputs: one, or one for each class."""
    outputs = 1 if likelihood.n_classes == 2 else len(classes)
    shape = (len(codes),) if outputs == 1 else (len(codes), outputs)
    return likelihood.targets(codes, shape), outputs


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = tables.read_numbers("sample_weight", sample_weight, n_rows)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, but holds {weights.min():g} at row "
            f"{weights.argmin()}. A weight says how many times a row counts."
        )
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row. Give some row a positive weight.")
    return weights


def _read_amounts(y: object, n_rows: int, likelihood: Likelihood) -> Labels:
    columns = tables.read_columns("y", y, n_rows, 1 if likelihood.in_units_of_y else None)
    names = [str(name).lower() for name in getattr(tables.as_frame(y), "columns", ())]
    if likelihood.name and len(names) == 2:
        if names[1] in ("n", "total", "trials"):
            raise ValueError(
                f"y must hold successes and failures, but its second column is named {names[1]!r}. "
                "Subtract the successes from it, and call it 'failures'."
            )
        if names[0].startswith("fail") and names[1].startswith("succ"):
            raise ValueError(
                f"y must hold successes and then failures, but its columns are named {names}. "
                "Swap them, or to model the rate of failure, rename them."
            )
    if likelihood.name is None and not likelihood.in_units_of_y:  # A user's own gets y as given.
        return tables.stacked([column.values for column in columns])
    remedy = "Convert it to numbers, or for classes use likelihood='logistic' or 'softmax'."
    return tables.stacked([column.numbers(remedy) for column in columns])
