"""What a user's own aggregate is given, and its results as arrays."""

from __future__ import annotations

import datetime as dt
import numbers
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _scalars
from ._aggregate import Aggregate

_TO_LIST = ("to_pylist", "to_list", "tolist")


def series(data: Any) -> Any:
    """`data`, if it is one series. The items of a list may be anything."""
    if len(shape := getattr(data, "shape", (0,))) != 1:
        raise ValueError(f"the data has the shape {shape}; it must have one dimension")
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return data
    if any(hasattr(data, method) for method in _TO_LIST):
        return data
    if hasattr(data, "__array__"):
        return np.asarray(data)
    raise TypeError(f"the data is {reprlib.repr(data)}; use an array, a list or a column")


def values(data: Any, omit_nan: bool) -> list[Any]:
    """The values of a column as Python objects, with None for missing."""
    if isinstance(data, np.ndarray):
        # `tolist` would make fine times into integers.
        items = list(data.ravel()) if data.dtype.kind in "Mm" else data.ravel().tolist()
    else:
        method = next((method for method in _TO_LIST if hasattr(data, method)), None)
        items = getattr(data, method)() if method else data
    return [None if _scalars.is_missing(item, omit_nan) else item for item in items]


def with_mask(aggregate: Aggregate, results: list[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The results, and which are missing. Those are NaN, NaT or None where the type has one."""
    mask = np.array([item is None for item in results], dtype=bool)
    present = _typed([item for item in results if item is not None], aggregate.dtype)
    array = np.zeros(len(results), present.dtype)
    array[~mask] = present
    if present.dtype.kind in "fMmO":
        array[mask] = None
    return array, mask


def to_masked_array(aggregate: Aggregate, results: list[Any]) -> NDArray[Any]:
    return np.ma.MaskedArray(*with_mask(aggregate, results))


def to_array(aggregate: Aggregate, results: list[Any]) -> NDArray[Any]:
    return without_nulls(*with_mask(aggregate, results))


def without_nulls(array: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[Any]:
    """The results for a container that has no nulls."""
    if array.dtype.kind not in "fMmO" and mask.any():
        raise ValueError(
            f"result {mask.argmax()} is missing, which {array.dtype} cannot show; "
            "give the ts.Aggregate the dtype float or object, or use min_periods=0"
        )
    return array


def gives_text(aggregate: Aggregate) -> bool:
    return aggregate.dtype is not None and np.dtype(aggregate.dtype).kind == "U"


def check_lazy(aggregate: Aggregate, is_object: bool) -> None:
    """A lazy container declares its type before any result is seen: float64, unless told."""
    if aggregate.dtype is None and is_object:
        raise TypeError(
            "the aggregate's results are not numbers, and a lazy result needs its type in advance; "
            "give the ts.Aggregate a dtype"
        )


def _typed(results: list[Any], given: Any) -> NDArray[Any]:
    kinds = set(map(type, results))
    if given is None:
        given = np.float64 if all(map(_scalars.is_number, kinds)) else object
    if (dtype := np.dtype(given)).kind == "O":
        return np.fromiter(results, dtype=object, count=len(results))

    def refusal(item: Any) -> str:
        return f"a result is {item!r}, which {dtype.name} cannot hold; use another dtype"

    # NumPy would parse text, and make tuples into a second dimension.
    if wrong := {kind for kind in kinds if not _fits(kind, dtype)}:
        raise TypeError(refusal(next(item for item in results if type(item) in wrong)))
    if dtype.kind == "U":
        # The width of NumPy's own strings would depend on the values.
        return _typed(results, object)
    array = np.array(results, dtype=dtype)
    if dtype.kind in "iub":
        for kept, item in zip(array.tolist(), results, strict=True):
            if kept != item:
                raise ValueError(refusal(item))
    return array


def _fits(kind: type, dtype: np.dtype[Any]) -> bool:
    if dtype.kind == "U":
        return issubclass(kind, str)
    if dtype.kind == "M":
        return issubclass(kind, dt.date | np.datetime64)
    if issubclass(kind, dt.timedelta | np.timedelta64):
        return dtype.kind == "m"
    return dtype.kind != "m" and issubclass(kind, numbers.Number | np.bool_)
