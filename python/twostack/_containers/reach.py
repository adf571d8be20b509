"""How far windows can reach beyond their row, and so which rows a partition owes its neighbours.

Each figure here is only an upper bound. The library decides what a window holds, and rows that are
passed to it needlessly change no bit of a result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _columns, _engine, _native
from .._aggregate import Builtin
from .._engine import Job
from .._options import Options

_MOST_ROWS = 2**61


def as_floats(times: Any) -> NDArray[np.float64]:
    """Times in nanoseconds, or numeric ones in their own unit."""
    return _columns.column(times, "times").times_as_floats()


class Distance(NamedTuple):
    """The furthest that any of several windows goes in one direction."""

    rows: int
    time: float | None
    """None if no window over times goes that way."""


class Stage(NamedTuple):
    """The windows at one depth of nesting."""

    back: Distance
    ahead: Distance
    prevailing: bool


class Reach(NamedTuple):
    """Windows of rows, durations or spans. A statistic of a statistic adds their distances."""

    stages: list[Stage]
    """The outermost first."""
    block: int
    """The library groups the additions of every row window in blocks that divide so many rows."""
    warm_up: bool
    at_labels: bool

    @classmethod
    def of(
        cls, stages: Sequence[Sequence[_native.Definition]], zone: str | None, at_labels: bool
    ) -> Reach:
        """`stages` has the innermost windows first, and `zone` is that of the times."""
        found, block, warm_up = [], 1, False
        for windows in reversed(stages):
            reaches = [window.reach(zone) for window in windows]
            settings = {name for window in windows for name, _ in window.settings()}
            back = _furthest([(back, size) for back, _, size in reaches])
            ahead = _furthest([(ahead, size) for _, ahead, size in reaches])
            found.append(Stage(back, ahead, "prevailing" in settings))
            block = min(math.lcm(block, *(size or 1 for *_, size in reaches)), _MOST_ROWS)
            warm_up |= "warm_up" in settings
        return cls(found, block, warm_up, at_labels)

    @property
    def ahead(self) -> Distance:
        """The sum over the stages. It bounds the reach only if it is all rows or all time."""
        times = [stage.ahead.time for stage in self.stages if stage.ahead.time is not None]
        return Distance(
            sum(stage.ahead.rows for stage in self.stages), sum(times) if times else None
        )

    @property
    def looks_ahead(self) -> bool:
        return self.ahead != (0, None)

    def horizon(self, time: Any) -> Any:
        """A time beyond every one that the windows at `time` hold, if they are all over times."""
        return time + _widened(self.ahead.time or 0.0, time)

    def for_later(self, rows: int, times: Any, keys: list[Any], in_order: bool) -> NDArray[Any]:
        """Which of `rows` rows the windows of later ones need.

        A group gives up only whole blocks, so that each of its later rows keeps its place in its
        block, and its bits. `in_order` says that no later row of any group is earlier than these,
        so that a group that has gone quiet can be forgotten.
        """
        groups = _Groups(rows, times, keys)
        spare = groups.sizes
        if self.at_labels:
            # A label's window may leave out every row at the latest time.
            spare = groups.before(groups.time_of(spare - 1))
        for stage in self.stages:
            needed = spare - stage.back.rows
            if stage.back.time is not None:
                time = groups.time_of(spare)
                if in_order:
                    time = np.where(spare < groups.sizes, time, groups.times.max())
                earlier = groups.before(time - _widened(stage.back.time, time))
                needed = np.minimum(needed, earlier - stage.prevailing)
            spare = np.maximum(needed, 0)
        kept = groups.rank >= (spare - spare % self.block)[groups.number]
        if self.warm_up:
            # The library takes the time at which the data starts from the first row.
            kept |= (groups.number == 0) & (groups.rank < self.block)
        return np.flatnonzero(kept)

    def for_earlier(self, rows: int, times: Any, keys: list[Any]) -> NDArray[Any]:
        """Which of `rows` rows the windows of earlier ones need."""
        groups = _Groups(rows, times, keys)
        needed = np.zeros_like(groups.sizes)
        for stage in self.stages:
            further = needed + stage.ahead.rows
            if stage.ahead.time is not None:
                time = groups.time_of(needed - 1)
                within = groups.before(
                    np.nextafter(time + _widened(stage.ahead.time, time), np.inf)
                )
                further = np.maximum(further, within)
            needed = np.minimum(further, groups.sizes)
        return np.flatnonzero(groups.rank < needed[groups.number])


def _furthest(reaches: list[tuple[float | None, int | None]]) -> Distance:
    """Of distances, each with its window's block, which only a row window has."""
    rows = [int(min(far, _MOST_ROWS)) for far, block in reaches if block and far]
    times = [far for far, block in reaches if not block and far is not None]
    return Distance(max(rows, default=0), max(times, default=None))


def _widened(distance: float, time: Any) -> Any:
    """`distance`, and enough more to cover the rounding of floats near `time`."""
    return distance + (distance + np.abs(time)) * 2.0**-48


class _Groups:
    """The groups of some rows, numbered in the order in which they first appear."""

    def __init__(self, rows: int, times: Any, keys: list[Any]) -> None:
        self.rank = np.arange(rows)
        """The position of each row in its group."""
        self.number = np.zeros(rows, np.int64)
        if keys:
            jobs = [Job(Builtin("first"), self.rank), Job(Builtin("count"), self.rank)]
            first, count = _engine.run(Options(None), jobs, "numpy", None, keys)
            self.rank, self.number = count - 1, (np.cumsum(count == 1) - 1)[first.astype(np.int64)]
        self.sizes = np.bincount(self.number)
        self.times = np.empty(0) if times is None else as_floats(times)

    def time_of(self, ranks: NDArray[Any]) -> NDArray[np.float64]:
        """The time of each group's row at its rank, or of the nearest that it has."""
        chosen = self.rank == np.clip(ranks, 0, self.sizes - 1)[self.number]
        times = np.empty(len(self.sizes))
        times[self.number[chosen]] = self.times[chosen]
        return times

    def before(self, limits: NDArray[Any]) -> NDArray[Any]:
        """How many rows of each group are before its limit."""
        return np.bincount(self.number[self.times < limits[self.number]], minlength=len(limits))
