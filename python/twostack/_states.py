"""The functions of a vectorized aggregate, with the shape of all that they return checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

States: TypeAlias = Sequence[NDArray[Any]]
"""Many states, as one array for each of their fields."""

Values: TypeAlias = NDArray[Any] | tuple[NDArray[Any], ...]
"""The values of many rows. Where each row is a tuple, they are a tuple of arrays."""

_WIDEST: dict[str, type] = {"f": np.float64, "i": np.int64, "u": np.int64}


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """Numbers in 64 bits, so that they do not wrap or round where Python's own would not."""
    is_narrow = array.dtype.kind in _WIDEST and array.itemsize < 8
    return array.astype(_WIDEST[array.dtype.kind]) if is_narrow else array


def values_of(items: Sequence[Any]) -> Values:
    """Python objects, none of them missing, as `unit` takes them."""
    if items and all(isinstance(item, tuple) for item in items):
        return tuple(_array_of(part) for part in zip(*items, strict=True))
    return _array_of(items)


def _array_of(items: Sequence[Any]) -> NDArray[Any]:
    if all(isinstance(item, int | float | np.generic) for item in items):
        return widened(np.array(items))
    return np.fromiter(items, dtype=object, count=len(items))


class ArrayFunctions:
    """A user's four functions, on `States`."""

    def __init__(self, *functions: Callable[..., Any]) -> None:
        empty, self._unit, self._combine, self._finalize = functions
        state = empty()
        self._is_tuple = isinstance(state, tuple)
        # A named tuple keeps its names.
        self._make: Callable[[States], Any] = getattr(type(state), "_make", tuple)
        self._empty = [np.asarray(field) for field in (state if self._is_tuple else [state])]
        if not self._empty or any(field.ndim for field in self._empty):
            raise ValueError(
                f"empty returned {state!r}; with vectorized=True it must give a scalar, "
                "or a tuple of scalars"
            )

    def empty(self, count: int) -> States:
        return [np.full(count, field) for field in self._empty]

    def unit(self, values: Values) -> States:
        count = len(values[0] if isinstance(values, tuple) else values)
        return self._fields("unit", self._unit(values), count)

    def combine(self, older: States, newer: States) -> States:
        state = self._combine(self._state(older), self._state(newer))
        return self._fields("combine", state, len(older[0]))

    def finalize(self, states: States) -> NDArray[Any]:
        results = self._finalize(self._state(states))
        if isinstance(results, tuple):
            raise ValueError(
                f"finalize returned a tuple of {len(results)} for {len(states[0])} states; with "
                "vectorized=True it must give one array, of a result for each"
            )
        return _checked("finalize", results, len(states[0]))

    def for_one_row(self) -> list[Callable[..., Any]]:
        """The functions for an engine that takes a row at a time. Its arrays have one element."""

        def finalize(state: States) -> Any:
            results = self.finalize(state)
            if np.ma.is_masked(results):
                return None
            return results[0] if results.dtype.kind in "Mm" else results.item()

        return [
            lambda: self.empty(1),
            lambda value: self.unit(values_of([value])),
            self.combine,
            finalize,
        ]

    def _state(self, fields: States) -> Any:
        return self._make(fields) if self._is_tuple else fields[0]

    def _fields(self, function: str, state: Any, count: int) -> States:
        fields = state if isinstance(state, tuple) else (state,)
        if isinstance(state, tuple) != self._is_tuple or len(fields) != len(self._empty):
            found = f"a tuple of {len(fields)}" if isinstance(state, tuple) else "no tuple"
            wanted = f"a tuple of {len(self._empty)} arrays" if self._is_tuple else "one array"
            raise ValueError(
                f"{function} returned {found}, which is not the shape of the state that empty "
                f"gives; with vectorized=True it must give {wanted}"
            )
        return [_checked(function, field, count) for field in fields]


def _checked(function: str, field: Any, count: int) -> NDArray[Any]:
    # A plain number from `unit` is a constant, as in `(x, 1)`. NumPy's own scalars are refused,
    # since they come of reducing a whole array by mistake.
    if function == "unit" and type(field) in (bool, int, float):
        return np.full(count, field)
    array: NDArray[Any] = np.asanyarray(field)
    if array.shape != (count,):
        raise ValueError(
            f"{function} returned the shape {array.shape} for {count} rows; with vectorized=True "
            f"it must work on each element, and give the shape {(count,)}"
        )
    return array
