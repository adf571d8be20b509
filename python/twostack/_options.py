"""The options of a window, as the settings that the native module reads."""

import datetime as dt
import sys
import warnings
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _scalars


@dataclass(frozen=True)
class Span:
    """A window, or an offset, measured along numeric `times` in their own unit.

    >>> import twostack as ts
    >>> ts.rolling([1, 2, 4], ts.Span(2.5), times=[0.0, 2.0, 3.0]).sum()
    array([1., 3., 6.])
    """

    length: float

    def __post_init__(self) -> None:
        if not _scalars.is_number(type(self.length)) or isinstance(self.length, bool | np.bool_):
            raise TypeError(f"the span is {self.length!r}; it must be a number")


@dataclass(frozen=True, eq=False)
class Bounds:
    """For row `i`, the window of the input rows `start[i]` up to but not including `end[i]`.

    >>> import twostack as ts
    >>> ts.rolling([1, 2, 4], ts.Bounds([0, 1, 0], [3, 2, 2])).sum()
    array([7., 2., 3.])
    """

    start: ArrayLike
    end: ArrayLike


class _Offset(Protocol):
    """One of pandas' offsets."""

    def rollforward(self, time: Any, /) -> Any: ...


Duration: TypeAlias = str | dt.timedelta | np.timedelta64 | _Offset
Length: TypeAlias = int | np.integer[Any] | Duration | Span
Closed: TypeAlias = Literal["right", "left", "both", "neither", "none"]
Ties: TypeAlias = Literal["row", "include"]
Interpolation: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]
RankMethod: TypeAlias = Literal["average", "min", "max"]
NanPolicy: TypeAlias = Literal["omit", "propagate"]


_OFFSET_UNITS = {
    "years": "y",
    "months": "mo",
    "weeks": "w",
    "days": "d",
    "hours": "h",
    "minutes": "m",
    "seconds": "s",
    "milliseconds": "ms",
    "microseconds": "us",
    "nanoseconds": "ns",
}


def warn(message: str) -> None:
    """Warns at the line that called into this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("twostack._"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


def caution(*lengths: object) -> None:
    """Warns of each duration that may not mean what its writer thinks."""
    for text in lengths:
        if isinstance(text, str) and (message := _native.caution(text)):
            warn(message)


def integer(name: str, value: object) -> int:
    """An option that must be a whole number."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    raise TypeError(f"{name} is {value!r}; it must be an integer")


def positive(name: str, value: object) -> int:
    """An option that must be at least 1. Any size beyond 62 bits is as good as another."""
    if (count := integer(name, value)) < 1:
        raise ValueError(f"{name} is {count}; it must be at least 1")
    return min(count, 2**62)


def flag(name: str, value: object) -> bool:
    """An option that is on or off."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; use True or False")
    return bool(value)


def word(name: str, value: object) -> str:
    """An option that is one of several words. The library knows which."""
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}; it must be a string")
    return value


def _is_offset(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.offsets.BaseOffset)


def _offset(name: str, offset: Any) -> str:
    """One of pandas' offsets as a duration, if it is a length and not a date to move to."""
    offsets, kind = sys.modules["pandas"].offsets, type(offset)
    if kind is not offsets.Day and isinstance(offset, offsets.Tick):
        parts = {"nanoseconds": offset.nanos}
    elif kind is offsets.Week and offset.weekday is None:
        parts = {"weeks": offset.n}
    elif kind in (offsets.Day, offsets.DateOffset) and not offset.normalize:
        parts = {unit: count * offset.n for unit, count in (offset.kwds or {"days": 1}).items()}
    else:
        parts = {}
    if not parts or not set(parts) <= set(_OFFSET_UNITS):
        raise ValueError(
            f"{name} is {offset!r}, which moves to a date and has no length; "
            "use a duration such as '5d', '1w', '1mo' or '1q'"
        )
    if min(parts.values()) < 0 < max(parts.values()):
        raise ValueError(f"{name} is {offset!r}, which goes both ways; give its parts one sign")
    text = "".join(f"{abs(count)}{_OFFSET_UNITS[unit]}" for unit, count in parts.items())
    return f"-{text}" if min(parts.values()) < 0 else text


def duration(name: str, value: object) -> str:
    """A duration as text. A timedelta has only fixed units, whatever its days."""
    if isinstance(value, str):
        return value
    if _is_offset(value):
        return _offset(name, value)
    if not isinstance(value, dt.timedelta | np.timedelta64):
        raise TypeError(f"{name} is {value!r}; use a duration such as '30s', or a timedelta")
    nanos = _scalars.nanoseconds(value)
    seconds, rest = divmod(abs(nanos), 10**9)
    return f"{'-' if nanos < 0 else ''}{seconds}s{rest}ns"


def length(name: str, value: object) -> tuple[str, str]:
    """The kind of a length ("rows", "duration" or "span"), and its text."""
    if isinstance(value, (str, dt.timedelta, np.timedelta64)):
        return "duration", duration(name, value)
    if isinstance(value, (int, np.integer)) and not isinstance(value, bool):
        return "rows", str(value)
    if isinstance(value, Span):
        return "span", repr(float(value.length))
    if _is_offset(value):
        return "duration", _offset(name, value)
    raise TypeError(
        f"{name} is {value!r}; use an integer for rows, a duration such as '30s', "
        "or ts.Span for a distance along numeric times"
    )


def _edges(name: str, edges: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(edges)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
        raise TypeError(
            f"the bounds' {name} is {array.ndim}-D {array.dtype}; use a 1-D array of integers"
        )
    if np.ma.is_masked(edges):
        raise ValueError(f"the bounds' {name} has masked rows; give every row its bounds")
    if array.dtype.kind == "u" and array.size and int(array.max()) >= 2**63:
        raise ValueError(f"the bounds' {name} reaches {array.max()}; keep it within the data")
    return np.require(array, np.int64, ["C", "A"])


class Options(NamedTuple):
    """What a window is, apart from its data. The library gives each option its meaning."""

    window: Length | Bounds | None
    min_periods: int | None = None
    closed: Closed = "right"
    ties: Ties = "row"
    center: bool = False
    offset: Length = 0
    first_row: int = 0
    nan_policy: NanPolicy = "omit"
    tz: str | dt.tzinfo | None = None
    warm_up: bool = False
    prevailing: bool = False
    step: int = 1
    threads: int | None = None
    sort: bool = False
    """`step`, `threads` and `sort` are no part of the definition. `ts.rolling` checks them."""

    def settings(self) -> list[tuple[str, str]]:
        """The options that are not the default, in the order in which they apply."""
        settings = []
        if self.window is not None and not isinstance(self.window, Bounds):
            settings.append(length("window", self.window))
        if self.closed != "right":
            settings.append(("closed", word("closed", self.closed)))
        if self.min_periods is not None:
            settings.append(("min_periods", str(integer("min_periods", self.min_periods))))
        if self.ties != "row":
            settings.append(("ties", word("ties", self.ties)))
        if self.center is not False and flag("center", self.center):
            settings.append(("center", "true"))
        if type(self.offset) is not int or self.offset:
            kind, text = length("offset", self.offset)
            settings.append((f"offset_{kind}", text))
        if type(self.first_row) is not int or self.first_row:
            settings.append(("first_row", str(integer("first_row", self.first_row))))
        if self.nan_policy != "omit":
            settings.append(("nan_policy", word("nan_policy", self.nan_policy)))
        if self.tz is not None:
            zone = _scalars.zone(self.tz) if isinstance(self.tz, dt.tzinfo) else self.tz
            settings.append(("tz", word("tz", zone)))
        if self.warm_up is not False and flag("warm_up", self.warm_up):
            settings.append(("warm_up", "true"))
        if self.prevailing is not False and flag("prevailing", self.prevailing):
            settings.append(("prevailing", "true"))
        return settings

    def wants_times(self) -> bool:
        """Whether times change the results, where there are any."""
        return self.sort or self.definition().uses_times

    def definition(self) -> _native.Definition:
        """The native window."""
        bounds = None
        if isinstance(self.window, Bounds):
            bounds = _edges("start", self.window.start), _edges("end", self.window.end)
        return _native.Definition(self.settings(), bounds)
