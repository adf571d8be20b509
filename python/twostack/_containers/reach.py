"""How far a window can reach beyond its row, and so which rows a partition owes its neighbours.

Each figure here is only an upper bound. The library decides what a window holds, and rows that are
passed to it needlessly change no bit of a result.
"""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _columns, _engine, _native
from .._aggregate import Builtin
from .._engine import Job
from .._options import Options

_DAY = 86400e9
_LONGEST_NANOS = {
    "y": 366 * _DAY,
    "mo": 31 * _DAY,
    "d": _DAY,
    "h": 3600e9,
    "m": 60e9,
    "s": 1e9,
    "ms": 1e6,
    "us": 1e3,
    "ns": 1.0,
}
_CLOCK_CHANGES = 2 * _DAY
"""More than a zone's clock can add to one step on the calendar."""


def _longest(duration: str, zoned: bool) -> float:
    """The most nanoseconds that a duration can stand for, with its sign."""
    # The library reads the text, and writes it back in whole numbers of these units.
    written = str(_native.Definition([("offset_duration", duration)])).partition("offset=")[2]
    parts = re.findall(r"(\d+)([a-z]+)", written)
    nanos = sum(int(count) * _LONGEST_NANOS[unit] for count, unit in parts)
    if zoned and any(unit in ("y", "mo", "d") for _, unit in parts):
        nanos += _CLOCK_CHANGES
    return -nanos if written.startswith("-") else nanos


def as_floats(times: Any) -> NDArray[np.float64]:
    """Times in nanoseconds, or numeric ones in their own unit."""
    if _columns.library(times) == "pandas" or times.dtype.kind == "O":
        import pandas as pd

        if isinstance(times.dtype, pd.DatetimeTZDtype):
            times = pd.DatetimeIndex(times).tz_convert(None)
        elif isinstance(times.dtype, np.dtype) and times.dtype.kind != "O":
            times = times.to_numpy()
        elif times.dtype.kind == "m" or pd.api.types.infer_dtype(times) == "timedelta":
            times = pd.TimedeltaIndex(times).to_numpy()
        elif pd.api.types.is_numeric_dtype(times := pd.Series(times).infer_objects()):
            times = times.to_numpy(float, na_value=math.nan)
        else:
            times = pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_convert(None).to_numpy()
    times = np.asarray(times)
    if times.dtype.kind not in "Mm":
        return np.asarray(times, dtype=np.float64)
    unit = "ns" if np.datetime_data(times.dtype)[0] == "ns" else "us"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]").view(np.int64)
    return np.asarray(ticks * (1.0 if unit == "ns" else 1e3))


class Reach(NamedTuple):
    """In rows, or for a window over times in their unit."""

    back: float
    ahead: float | None
    """None if no window holds a later row than its own."""
    block: int | None
    """For a row window, its width. The library groups its additions in blocks of so many rows."""

    @classmethod
    def of(cls, options: Options, zoned: bool) -> Reach:
        """For a window of rows, a duration or a span. `zoned` says if the times have a zone."""
        settings = dict(options.settings())
        zoned = zoned or "tz" in settings
        offset = float(settings.get("offset_rows", settings.get("offset_span", 0)))
        if "offset_duration" in settings:
            offset = _longest(settings["offset_duration"], zoned)
        block = None
        if "rows" in settings:
            rows = min(int(settings["rows"]), 2**61)
            ends = {"both": 1, "neither": -1, "none": -1}.get(options.closed, 0)
            length, block = float(rows), max(rows + ends, 1)
        elif "span" in settings:
            length = float(settings["span"])
        else:
            length = _longest(settings["duration"], zoned)
        ahead = max(offset, 0) + (length if options.center else 0)
        has_ties = block is None and options.ties == "include"
        return cls(length + max(-offset, 0), ahead if ahead or has_ties else None, block)

    def for_later(self, rows: int, times: Any, keys: list[Any], in_order: bool) -> NDArray[Any]:
        """Which of `rows` rows the windows of later ones need.

        A row window gives up only whole blocks of a group, so that each of its later rows keeps its
        place in its block, and its bits. `in_order` says that no later row of any group is earlier
        than these, so that a group that has gone quiet can be forgotten.
        """
        if not keys and self.block is not None:
            return np.arange(max(rows - int(self.back), 0) // self.block * self.block, rows)
        if not keys:
            at = as_floats(times)
            return np.flatnonzero(at >= at[-1] - _widened(self.back, at[-1]))
        group, rank = _groups(rows, keys)
        size = np.bincount(group)[group]
        if self.block is not None:
            spare = np.maximum(size - min(int(self.back), rows), 0)
            return np.flatnonzero(rank >= spare - spare % self.block)
        at, is_last = as_floats(times), rank == size - 1
        last = np.empty(rows)
        last[group[is_last]] = at[is_last]
        latest = at.max() if in_order else last[group]
        return np.flatnonzero(at >= latest - _widened(self.back, latest))

    def for_earlier(self, rows: int, times: Any, keys: list[Any]) -> NDArray[Any]:
        """Which of `rows` rows the windows of earlier ones need."""
        assert self.ahead is not None
        if self.block is not None:
            rank = _groups(rows, keys)[1] if keys else np.arange(min(rows, int(self.ahead)))
            return np.flatnonzero(rank < self.ahead)
        at = as_floats(times)
        return np.flatnonzero(at <= self.horizon(at[_groups(rows, keys)[0] if keys else 0]))

    def horizon(self, time: Any) -> Any:
        """A time beyond every one that the window at `time` holds."""
        return time + _widened(self.ahead or 0.0, time)


def _widened(distance: float, time: Any) -> Any:
    """`distance`, and enough more to cover the rounding of floats near `time`."""
    return distance + (distance + np.abs(time)) * 2.0**-48


def _groups(rows: int, keys: list[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each row, the first row of its group and its own position in the group."""
    positions = np.arange(rows)
    jobs = [Job(Builtin("first"), positions), Job(Builtin("count"), positions)]
    first, count = _engine.run(Options(None), jobs, "numpy", None, keys)
    return first.astype(np.int64), count - 1
