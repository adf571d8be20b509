"""A user's own aggregate, and the choice of a built-in one."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _native, _scalars
from ._options import duration, flag, word
from ._states import ArrayFunctions

_NUMERIC = {
    "ddof": "an integer",
    "precision": "an integer",
    "q": "a float",
    "accuracy": "a float",
    **dict.fromkeys(["alpha", "span", "com", "ridge"], "a number"),
    **dict.fromkeys(
        ["bias", "adjust", "ignore_na", "ascending", "pct", "relative", "intercept"],
        "True or False",
    ),
}


def _identity(value: Any) -> Any:
    """The default `unit` and `finalize`."""
    return value


@dataclass(frozen=True, kw_only=True)
class Aggregate:
    """A summary that slides: four functions, and no inverse.

    `combine(older, newer)` must be associative, with `empty()` as its identity, and must not change
    its arguments. It need not commute. `unit` makes one value into a state and `finalize` makes a
    state into a result, None for missing; both default to the identity.

    An array of results has the type `dtype`. Without one it is float64 if `finalize` returns
    numbers, and holds objects otherwise.

    With `vectorized=True`, `unit`, `combine` and `finalize` are called on NumPy arrays of many
    states at once. A state is then an array or a tuple of arrays, and `empty` gives scalars.

    >>> import twostack as ts
    >>> join = ts.Aggregate(empty=str, combine=lambda older, newer: older + newer)
    >>> ts.rolling(["a", "b", "c"], 2).agg(join).tolist()
    [None, 'ab', 'bc']
    """

    empty: Callable[[], Any]
    unit: Callable[[Any], Any] = _identity
    combine: Callable[[Any, Any], Any]
    finalize: Callable[[Any], Any] = _identity
    dtype: DTypeLike | None = None
    vectorized: bool = False

    def __post_init__(self) -> None:
        for name in ("empty", "unit", "combine", "finalize"):
            if not callable(function := getattr(self, name)):
                raise TypeError(f"{name} is {function!r}; it must be a function")
        if self.dtype is not None:
            _check_dtype(self.dtype)
        flag("vectorized", self.vectorized)

    def _on_arrays(self) -> ArrayFunctions:
        return ArrayFunctions(self.empty, self.unit, self.combine, self.finalize)

    def _for_one_row(self) -> list[Callable[..., Any]]:
        """The four functions as the native module calls them, on one value or state at a time."""
        if self.vectorized:
            return self._on_arrays().for_one_row()
        return [self.empty, self.unit, self.combine, self.finalize]

    def __getstate__(self) -> dict[str, Any]:
        # A pickle leaves the defaults out, so that it names no private function.
        fields = vars(self).items()
        return {
            name: value for name, value in fields if value is not _identity and value is not False
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"unit": _identity, "finalize": _identity} | state)


def _check_dtype(given: Any) -> None:
    """Refuses a type that some container cannot hold, or that the values would have to complete."""
    dtype = np.dtype(given)
    if dtype.kind == "O":
        # NumPy reads any class that it does not know, such as Polars' Int64, as `object`.
        is_known = not isinstance(given, type) or given in (object, np.object_)
    elif dtype.kind in "Mm":
        is_known = np.datetime_data(dtype)[0] != "generic"
    else:
        is_known = dtype.kind in "biu" or dtype.name in ("float32", "float64", "str")
    if not is_known:
        raise TypeError(
            f"dtype is {given!r}; use bool, str, object, a NumPy integer, float32, float64, "
            "or datetime64 or timedelta64 with a unit"
        )


class Builtin(NamedTuple):
    """A built-in statistic as plain data, which can be pickled."""

    name: str
    settings: tuple[tuple[str, str], ...] = ()

    def native(self) -> _native.Stat:
        return _stat(self)


@lru_cache(maxsize=256)
def _stat(builtin: Builtin) -> _native.Stat:
    return _native.Stat(*builtin)


Statistic = Builtin | Aggregate


def _setting(option: tuple[str, object]) -> tuple[str, str]:
    """An option as the text that the library reads, in which `"1"` would pass for `1`."""
    name, value = option
    if name in ("interpolation", "method"):
        return name, word(name, value)
    if name == "halflife" and not _scalars.is_number(type(value)):
        return name, duration(name, value)
    if name in _NUMERIC and not isinstance(value, (int, float, np.number, np.bool_)):
        raise TypeError(f"{name} is {value!r}; it must be {_NUMERIC[name]}")
    return name, str(value)


def builtin(name: str, options: Mapping[str, object]) -> Builtin:
    return Builtin(name, tuple(map(_setting, options.items())))


@lru_cache(maxsize=256)
def plain(name: str) -> _native.Stat:
    """The native statistic of this name, with no options."""
    return _native.Stat(name, ())


_COMPILED: dict[Hashable, _native.Stat] = {}
_MOST_COMPILED = 256


def compiled(name: str, options: Mapping[str, Any]) -> _native.Stat:
    """The native statistic. Those in use are kept, since reading options outlasts a short call."""
    key: Any = name
    for option, value in options.items():
        if type(value) not in (int, bool, str):
            return builtin(name, options).native()
        key = key, option, value, type(value)
    if (found := _COMPILED.get(key)) is None:
        if len(_COMPILED) >= _MOST_COMPILED:
            _COMPILED.clear()
        found = _COMPILED[key] = builtin(name, options).native()
    return found


def statistic(aggregate: object, options: Mapping[str, object] | None = None) -> Statistic:
    """The statistic that a name with its options, or an Aggregate, stands for."""
    if isinstance(aggregate, str):
        return builtin(aggregate, options or {})
    if not isinstance(aggregate, Aggregate):
        raise TypeError(
            f"the aggregate is {aggregate!r}; use a name such as 'mean', or a ts.Aggregate"
        )
    if options:
        raise TypeError(
            f"unknown option {next(iter(options))!r}; a ts.Aggregate takes none of its own"
        )
    return aggregate


def native(aggregate: object, options: Mapping[str, object]) -> _native.Stat | Aggregate:
    """What the native live windows and queues take as their aggregate."""
    chosen = statistic(aggregate, options)
    return chosen.native() if isinstance(chosen, Builtin) else chosen
