"""What differs between pandas, polars, Arrow and their like, which narwhals then reads alike."""

import numbers
import re
import sys
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .types import Labels

_PLAIN = (np.ndarray, list, tuple, str, dict, numbers.Number, type(None))
_STORED_INDEX = re.compile(r"__index_level_\d+__")  # pandas' row labels, in Arrow or Parquet
# A reader gives its rows once, and a fit asks for them more often. They last as long as it does.
_ROWS_OF_READERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class Categories(NamedTuple):
    """What the type of a categorical column says of its levels."""

    levels: list[Hashable]  # in its order, the unused ones too
    is_ordered: bool  # whether somebody declared that order
    is_fixed: bool  # whether other rows of the same type have the same levels


def as_frame(data: Any) -> Any:
    """A narwhals frame or series, or None if the data is neither."""
    if isinstance(data, _PLAIN):
        return None
    import narwhals.stable.v2 as nw

    if type(data).__module__.startswith("dask.dataframe"):
        if data.ndim == 2:
            raise _lazy("Call .compute().")
        data = data.compute()
    if (pd := sys.modules.get("pandas")) and isinstance(
        data, pd.api.extensions.ExtensionArray | pd.CategoricalIndex
    ):
        data = pd.Series(data)
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        check_distinct(map(str, getattr(data, "column_names", data.columns)))
        raise
    if isinstance(frame, nw.Series):
        return frame
    if isinstance(frame, nw.DataFrame):
        stored = [name for name in frame.columns if _STORED_INDEX.fullmatch(str(name))]
        return frame.drop(stored) if stored else frame
    if hasattr(data, "__array__") and hasattr(data, "ndim"):
        return None  # Arrow would make columns of an xarray's coordinates.
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return as_frame(_from_arrow(data))
    if isinstance(frame, nw.LazyFrame):
        raise _lazy("Call .collect()." if frame.implementation.is_polars() else "Convert it.")
    return None


def _lazy(remedy: str) -> TypeError:
    return TypeError(f"the data is a lazy frame, and not yet a table in memory. {remedy}")


def _from_arrow(data: Any) -> Any:
    """A pyarrow Table or ChunkedArray, from anything that has Arrow's C interface."""
    try:
        import pyarrow as pa
    except ImportError:
        raise TypeError(
            f"reading a {type(data).__name__} needs pyarrow: pip install pyarrow."
        ) from None
    with suppress(KeyError, TypeError):
        return _ROWS_OF_READERS[data]
    rows = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    if pa.types.is_struct(rows.type):
        rows = pa.table(rows.flatten(), names=[field.name for field in rows.type])
    if hasattr(data, "read_next_batch") or hasattr(data, "__next__"):
        with suppress(TypeError):
            _ROWS_OF_READERS[data] = rows
    return rows


def check_distinct(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop them.")


def index_of(data: Any) -> Any:
    """The labels of the rows, which only pandas and its like have."""
    if isinstance(data, _PLAIN):
        return None
    from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

    return data.index if is_pandas_like_dataframe(data) or is_pandas_like_series(data) else None


def read_series(name: str, series: Any) -> tuple[Labels, Categories | None]:
    """The values of a narwhals series, and its categories if it has any."""
    import narwhals.stable.v2 as nw

    if series.dtype.is_nested():
        raise ValueError(
            f"{name} holds several values in each row, in the type {type(series.dtype).__name__}. "
            f"Give each value a column of its own{_how_to_unnest(series)}."
        )
    if series.dtype not in (nw.Enum, nw.Categorical):
        return series.to_numpy(), None
    values, native = np.fromiter(series.to_list(), object, len(series)), series.to_native()
    if series.dtype == nw.Enum:
        return values, Categories(list(series.dtype.categories), True, True)
    if series.implementation.is_polars():  # Its Categorical has no levels of its own.
        return values, Categories(sorted(set(values) - {None}), False, False)
    if hasattr(getattr(native, "dtype", None), "categories"):
        return values, Categories(native.dtype.categories.tolist(), False, True)
    import pyarrow as pa

    native = pa.chunked_array(native)  # Each chunk has a dictionary of its own.
    found = (level for chunk in native.chunks for level in chunk.dictionary.to_pylist())
    levels, is_ordered = [x for x in dict.fromkeys(found) if x is not None], native.type.ordered
    return values, Categories(levels, is_ordered, is_ordered)


def _how_to_unnest(series: Any) -> str:
    if not (series.implementation.is_polars() and len(series)):
        return ""
    name, kind, steps = series.name, type(series.dtype).__name__, ""
    if kind != "Struct":
        sized = f".list.to_array({series.to_native().list.len().max()})" if kind == "List" else ""
        steps = f".with_columns(pl.col({name!r}){sized}.arr.to_struct())"
    alone = "a lone series' " + (".struct.unnest()" if kind == "Struct" else ".to_list()")
    return f", as with {alone}, or a frame's {steps}.unnest({name!r}, separator='_')"
