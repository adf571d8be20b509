"""Anything that holds one column, as a column that the native module reads."""

from __future__ import annotations

import datetime as dt
import math
import numbers
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _scalars

_TIME_UNITS = {"Y": "D", "M": "D", "W": "D", "h": "s", "m": "s", "generic": "s"}


def library(data: object) -> str:
    """The package that defines the type of `data`, or a base of it, without importing any."""
    kind: type = type(data)
    return _library(kind)


@lru_cache(maxsize=256)
def _library(derived: type) -> str:
    for kind in derived.__mro__:
        package = kind.__module__.partition(".")[0]
        if package in ("numpy", "pandas", "polars", "pyarrow", "xarray", "dask"):
            return package
    return ""


def is_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__")


def to_array(data: Any, name: str) -> NDArray[Any]:
    """An array of a list or the like, with no number turned into text or rounded on the way."""
    if isinstance(data, np.ndarray):
        return data
    if isinstance(data, str | bytes) or not (
        isinstance(data, Sequence) or hasattr(data, "__array__")
    ):
        raise TypeError(f"{name} is {data!r}; use an array, a list or a column")
    try:
        array = np.asanyarray(data)
    except ValueError:
        array = np.fromiter(data, dtype=object, count=len(data))
    is_lossy = array.dtype.kind in "US" or (
        array.dtype.kind == "f" and np.any(np.abs(array) >= 2.0**63)
    )
    return np.array(data, dtype=object) if is_lossy and isinstance(data, Sequence) else array


def column(data: Any, name: str) -> _native.Column:
    """One-dimensional `data` as a column. `name` is what an error calls it."""
    if type(data) is np.ndarray and data.ndim == 1:
        return flat(data, name)
    if isinstance(data, _native.Column):
        return data
    package = library(data)
    if package == "pandas" and getattr(data, "ndim", 0) == 1:
        return _from_pandas(getattr(data, "array", data), name)
    if package == "dask" or (package == "xarray" and getattr(data, "chunks", None)):
        raise TypeError(f"{name} is in Dask but the data is not; compute it, or chunk the data")
    if package == "polars" and type(getattr(data, "dtype", None)).__name__ == "Object":
        # Polars would export the objects' addresses.
        return _from_objects(data.to_list(), name)
    if is_arrow(data):
        return _from_arrow(data, name)
    array = to_array(data, name)
    if array.ndim != 1:
        raise ValueError(f"{name} has the shape {array.shape}; it must have one dimension")
    return flat(array, name)


def flat(array: NDArray[Any], name: str, mask: NDArray[Any] | None = None) -> _native.Column:
    """The elements of `array` in C order. Contiguous numbers are not copied."""
    if type(array) is not np.ndarray:
        mask = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else mask
        array = np.asarray(array)
    kind, unit = array.dtype.kind, None
    if kind in "OUST":
        items = array.ravel().tolist()
        for row in () if mask is None else np.flatnonzero(mask):
            items[row] = None
        return _from_objects(items, name)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if kind in "Mm":
        unit = np.datetime_data(array.dtype)[0]
        if unit in ("ps", "fs", "as") or (kind == "m" and unit in "YM"):
            raise TypeError(f"{name} has the type {array.dtype}; use a unit from ns to weeks")
        unit = _TIME_UNITS.get(unit, unit)
        array = array.astype(f"{kind}8[{unit}]", copy=False).view(np.int64)
        # Among the times of a window the library finds NaT itself, in a pass that it makes anyway.
        if name != "times" and array.size and array.min() == (nat := np.iinfo(np.int64).min):
            mask = array == nat if mask is None else mask | (array == nat)
    return _native.Column(
        array.ravel(), None if mask is None else mask.ravel().view(np.uint8), unit
    )


def _from_arrow(producer: Any, name: str) -> _native.Column:
    try:
        return _native.Column.arrow(producer)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None


def _from_objects(items: list[Any], name: str) -> _native.Column:
    if (texts := _native.Column.texts(items, _scalars.is_missing)) is not None:
        return texts
    # NaN stands for null among keys, and beside integers that a float column would round.
    omit_nan = name == "by" or any(
        isinstance(i, numbers.Integral) and abs(int(i)) > 2**53 for i in items
    )
    mask = np.array([_scalars.is_missing(item, omit_nan) for item in items], dtype=bool)
    present = [item for item, missing in zip(items, mask, strict=True) if not missing]

    def filled(values: list[Any], dtype: str) -> _native.Column:
        array = np.zeros(len(items), dtype)
        array[~mask] = values
        return flat(array, name, mask)

    def holds_only(*kinds: type) -> bool:
        return all(isinstance(item, kinds) for item in present)

    if present and holds_only(bool, np.bool_):
        return filled(present, "bool")
    if present and holds_only(dt.date, dt.timedelta, np.datetime64, np.timedelta64):
        nanos = [int(_scalars.time(item)[0]) for item in present]
        unit, size = ("ns", 1) if any(count % 1000 for count in nanos) else ("us", 1000)
        times = filled([count // size for count in nanos], f"datetime64[{unit}]")
        return times.with_zone(_scalars.zone(present[0]))
    if present and holds_only(numbers.Integral):
        for dtype in ("int64", "uint64"):
            if np.iinfo(dtype).min <= min(present) and max(present) <= np.iinfo(dtype).max:
                return filled(present, dtype)
        raise OverflowError(
            f"integer overflow: {name} does not fit in 64 bits; convert it to floats"
        )
    if holds_only(numbers.Real):
        return filled(present, "float64")
    is_text = isinstance(present[0], str | bytes)
    wanted = str | bytes if is_text else numbers.Real
    row = next(
        r
        for r, item in enumerate(items)
        if not (_scalars.is_missing(item) or isinstance(item, wanted))
    )
    raise TypeError(
        f"row {row} of {name} is the {type(items[row]).__name__} {items[row]!r}; "
        "a column must hold only numbers, only text or only times"
    )


def _from_pandas(array: Any, name: str) -> _native.Column:
    """One of pandas' extension arrays. Its own Arrow export would turn each NaN into a null."""
    import pandas as pd

    dtype = array.dtype
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return flat(np.asarray(array.tz_convert(None)), name).with_zone(_scalars.zone(dtype.tz))
    if isinstance(dtype, pd.CategoricalDtype):
        taken = (
            dtype.categories.array.take(np.maximum(array.codes, 0))
            if len(dtype.categories)
            else array.codes
        )
        if (array.codes >= 0).all():
            return column(taken, name)
        return flat(np.asarray(taken), name, array.codes < 0)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        mask = array.isna()
        return flat(
            array.to_numpy(dtype.numpy_dtype, na_value=0), name, mask if mask.any() else None
        )
    return flat(np.asarray(array), name)


def objects(data: Any, omit_nan: bool) -> list[Any]:
    """The values of a column as Python objects, for a user's aggregate, with None for missing."""
    if isinstance(data, np.ndarray):
        items = list(data.ravel()) if data.dtype.kind in "Mm" else data.ravel().tolist()
    else:
        method = next((m for m in ("to_pylist", "to_list", "tolist") if hasattr(data, m)), None)
        items = getattr(data, method)() if method else data
    return [None if _scalars.is_missing(item, omit_nan) else item for item in items]


def from_objects(results: list[Any], dtype: Any) -> NDArray[Any]:
    """The results of a user's aggregate as an array, with NaN or None for missing."""
    if dtype is None:
        is_numeric = all(
            item is None or isinstance(item, numbers.Real | np.bool_) for item in results
        )
        dtype = np.float64 if is_numeric else object
    dtype = np.dtype(dtype)
    if dtype.kind == "O":
        return np.fromiter(results, dtype=object, count=len(results))
    if dtype.kind != "f" and any(item is None for item in results):
        raise ValueError(
            f"a result is missing, which {dtype} cannot show; use a float dtype, or min_periods=0"
        )
    array = np.array([math.nan if item is None else item for item in results], dtype=dtype)
    if dtype.kind in "iub":
        for kept, item in zip(array.tolist(), results, strict=True):
            if kept != item:
                raise ValueError(
                    f"a result is {item!r}, which {dtype} cannot hold; use another dtype"
                )
    return array
