r"""A window over a row of partitions, as a Dask graph.

```text
partitions     p0          p1          p2
                |           |           |
edges          e0          e1          e2        the last rows of each group in the partition
                |           |           |
carries        c0 -------> c1 -------> c2        the last rows of each group so far
                  \           \
results        r0   '----> r1   '----> r2        of the carry and the partition, end to end
```

Only the carries wait for one another, and they hold about a window of rows for each group. So a
window may span any number of partitions, and no row is shuffled. A window that looks ahead has a
second such chain, which runs the other way.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from .. import _own
from .._aggregate import Builtin, Statistic
from .._engine import Job
from .._options import Bounds, Options
from . import tables
from .reach import Reach


@dataclass(frozen=True)
class Piece:
    """Some rows of a run of partitions."""

    columns: list[Any]
    rows: NDArray[np.int64]
    """The position of each in the run."""
    count: int
    """How many rows the whole run has."""

    def __sizeof__(self) -> int:
        # Dask decides what to spill from this.
        return sum(int(column.nbytes) for column in (self.rows, *self.columns))


class Step(NamedTuple):
    """A job, with the position of each of its columns in a piece."""

    statistic: Statistic
    values: int
    other: int | None
    name: str


class Layout(NamedTuple):
    """Where the columns of a plan are in a piece."""

    times: int | None
    keys: list[int]
    steps: list[Step]

    @classmethod
    def of(cls, options: Options, plan: tables.Plan) -> tuple[Layout, list[Any]]:
        """The layout, and the columns that it refers to, each once."""
        columns: list[Any] = []
        places: dict[int, int] = {}

        def place(column: Any) -> int:
            if id(column) not in places:
                places[id(column)] = len(columns)
                columns.append(column)
            return places[id(column)]

        steps = [
            Step(statistic, place(values), None if other is None else place(other), name)
            for statistic, values, other, name in plan.jobs
        ]
        is_timed = plan.times is not None and options.definition().needs_times
        times = place(plan.times) if is_timed else None
        return cls(times, [place(key) for key in plan.keys], steps), columns

    def plan(self, columns: list[Any]) -> tables.Plan:
        jobs = [
            Job(statistic, columns[values], None if other is None else columns[other], name)
            for statistic, values, other, name in self.steps
        ]
        times = None if self.times is None else columns[self.times]
        return tables.Plan(times, [columns[key] for key in self.keys], jobs, [], [])


def reach_of(options: Options, zoned: bool, partitions: int) -> Reach | None:
    """None for a window that can hold any row, which only a lone partition can serve."""
    if options.window is not None and not isinstance(options.window, Bounds):
        return Reach.of(options, zoned)
    if partitions == 1:
        return None
    what = "a window of all rows so far" if options.window is None else "a window of Bounds"
    raise ValueError(
        f"{what} could bring all {partitions} partitions to one worker; use a window of rows or a "
        "duration, or if the data fits in memory, put its rows in one partition"
    )


@dataclass(frozen=True)
class Roller:
    """The tasks of the graph. A subclass says how its container's columns are cut and joined."""

    options: Options
    layout: Layout
    reach: Reach | None
    in_order: bool
    """Whether the partitions are known to be in time order, across groups too."""

    def columns(self, partition: Any) -> list[Any]:
        raise NotImplementedError

    def take(self, column: Any, rows: Any) -> Any:
        raise NotImplementedError

    def concat(self, columns: list[Any]) -> Any:
        raise NotImplementedError

    def compute(self, options: Options, plan: tables.Plan) -> list[Any]:
        raise NotImplementedError

    def locate(self, positions: Any, lookup: Callable[[Any], Any]) -> Any:
        """A result of positions, with each that is not missing put through `lookup`."""
        raise NotImplementedError

    def finish(self, partition: Any, kept: slice, results: list[Any]) -> Any:
        """A partition of the output, from the results of the rows `kept` of the input's."""
        raise NotImplementedError

    def _whole(self, partition: Any) -> Piece:
        columns = self.columns(partition)
        count = columns[0].shape[-1]
        return Piece(columns, np.arange(count), count)

    def _join(self, pieces: Sequence[Piece]) -> Piece:
        starts = np.cumsum([0, *(piece.count for piece in pieces)])
        rows = np.concatenate([p.rows + start for p, start in zip(pieces, starts, strict=False)])
        # An empty partition's columns may have any type.
        full = [piece.columns for piece in pieces if len(piece.rows)] or [pieces[0].columns]
        columns = (
            full[0] if len(full) == 1 else [self.concat([*c]) for c in zip(*full, strict=True)]
        )
        return Piece(columns, rows, int(starts[-1]))

    def _trim(self, piece: Piece, for_later: bool) -> Piece:
        assert self.reach is not None
        if not (count := len(piece.rows)):
            return piece
        times, keys, *_ = self.layout.plan(piece.columns)
        if for_later:
            kept = self.reach.for_later(count, times, keys, self.in_order)
        else:
            kept = self.reach.for_earlier(count, times, keys)
        return Piece([self.take(c, kept) for c in piece.columns], piece.rows[kept], piece.count)

    def edge(self, for_later: bool, partition: Any) -> Piece:
        return self._trim(self._whole(partition), for_later)

    def carry(self, for_later: bool, *pieces: Piece) -> Piece:
        return self._trim(self._join(pieces), for_later)

    def result(self, index: int, partition: Any, before: Piece | None, after: Piece | None) -> Any:
        own = self._whole(partition)
        around = [before, own, after] if own.count else [own]
        joined = self._join([piece for piece in around if piece is not None])
        try:
            results = self.compute(self.options._replace(step=1), self.layout.plan(joined.columns))
        except ValueError as error:
            self._explain(index, own, error)
            raise

        start, step = len(before.rows) if before and own.count else 0, self.options.step
        skipped = min(-before.count % step if before else 0, own.count)
        kept = slice(start + skipped, start + own.count, step)
        results = [self.take(result, kept) for result in results]
        first_row = int(self.options.first_row)
        for at, (statistic, *_) in enumerate(self.layout.steps):
            if not isinstance(statistic, Builtin):
                _own.check_lazy(statistic, results[at].dtype.kind != "f")
            elif statistic.name in ("argmin", "argmax"):
                results[at] = self.locate(
                    results[at], lambda found: joined.rows[found - first_row] + first_row
                )
        return self.finish(partition, slice(skipped, None, step), results)

    def _explain(self, index: int, own: Piece, error: ValueError) -> None:
        """The library numbers the rows that it was given, which are not one partition's."""
        times, keys, *_ = self.layout.plan(own.columns)
        if times is None:
            return
        alone = tables.Plan(times, keys, [Job(Builtin("count"), times)], [], [])
        try:
            self.compute(self.options, alone)
        except ValueError as inner:
            raise ValueError(f"in partition {index}, {inner}") from None
        if "sorted" in str(error):
            scope = " within each group" if keys else ""
            raise ValueError(
                f"partition {index} and those around it are out of time order; times must be "
                f"sorted{scope} across partitions too, as sort_values or set_index leaves them"
            ) from None

    def graph(
        self, sources: Sequence[Any], outputs: Sequence[Any], horizons: Sequence[int] | None
    ) -> dict[Hashable, Task]:
        """Tasks that make the keys `outputs`, which are tuples, from the keys `sources`.

        `horizons` gives, where it is known, the last partition that each one's windows can reach.
        """
        tasks: dict[Hashable, Task] = {}

        def add(kind: str, index: int, function: Any, *arguments: Any) -> TaskRef:
            name, *place = outputs[index]
            key = (f"twostack-{kind}{name}" if kind else name, *place)
            tasks[key] = Task(key, function, *arguments)
            return TaskRef(key)

        count, parts = len(sources), [TaskRef(source) for source in sources]
        before: list[TaskRef | None] = [None] * count
        for at in range(count - 1):
            edge = add("tail-", at, self.edge, True, parts[at])
            before[at + 1] = add("carry-", at, self.carry, True, before[at], edge) if at else edge

        after: list[TaskRef | None] = [None] * count
        if self.reach is not None and self.reach.ahead is not None:
            heads = {at: add("head-", at, self.edge, False, parts[at]) for at in range(1, count)}
            for at in reversed(range(count - 1)):
                if horizons is None:
                    later = [piece for piece in (heads[at + 1], after[at + 1]) if piece is not None]
                else:
                    later = [heads[one] for one in range(at + 1, max(horizons[at], at + 1) + 1)]
                after[at] = add("ahead-", at, self.carry, False, *later)

        for at in range(count):
            add("", at, self.result, at, parts[at], before[at], after[at])
        return tasks
