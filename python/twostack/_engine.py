"""Runs statistics over columns that are in memory. Every container ends up here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _columns, _native, _own
from ._aggregate import Builtin, Statistic
from ._options import Options

Form: TypeAlias = Literal["numpy", "masked", "arrow"]
"""An array with NaN for missing; an array and a mask of its nulls; or an Arrow producer."""


class Task(NamedTuple):
    """One thing that the user asked for."""

    label: Hashable
    """What the result is called among several."""
    statistic: Statistic
    other: Any = None
    """The second column, or in a table its name."""
    column: Hashable = None
    """In a table, the column or the pair of them to read; None for all but the times and keys."""


class Call(NamedTuple):
    """The arguments of `ts.rolling`, and what is asked of them."""

    options: Options
    times: Any
    by: Any
    axis: int
    dim: Hashable
    tasks: Sequence[Task]
    single: bool
    """Whether the one task's result is wanted bare, not in a dict or a frame of results."""


class Job(NamedTuple):
    """A statistic and its data: columns of any library, or for a built-in also native ones."""

    statistic: Statistic
    values: Any
    other: Any = None
    name: str = "the data"


def keys(by: Any) -> list[Any]:
    """`by` as a list of columns. A list of columns is several keys; a list of values is one."""
    if by is None:
        return []
    is_several = isinstance(by, list | tuple) and all(map(_columns.is_column, by))
    return list(by) if is_several else [by]


def repeated(labels: Iterable[Hashable]) -> list[Hashable]:
    """The labels that occur more than once."""
    return [label for label, count in Counter(labels).items() if count > 1]


class Lone(NamedTuple):
    """A call that needs no plan: one built-in of one series, with neither times nor keys.

    On short input, or with the caches cold after a long call, a plan costs more than the work.
    """

    options: Options
    definition: _native.Definition
    statistic: Builtin

    def run(self, values: Any, form: Form) -> Any:
        options, definition, statistic = self
        column = _columns.column(values, "the data", options.nan_policy == "omit")
        rolling = _native.Rolling(definition, None, [], None, options.step, options.threads)
        return rolling.compute([(statistic.native(), column, None)], form)[0]


def run(
    options: Options,
    jobs: Sequence[Job],
    form: Form,
    times: Any = None,
    by: Sequence[Any] = (),
    series_len: int | None = None,
) -> list[Any]:
    """A result for each job: in `form` for a built-in statistic, and a list for an Aggregate."""
    times = None if times is None else _columns.column(times, "times")
    keys, omit_nan = [_columns.key(key) for key in by], options.nan_policy == "omit"
    rolling = _native.Rolling(
        options.definition(), times, keys, series_len, options.step, options.threads
    )
    # Jobs that read one object share one column, so that the library reads it once.
    columns: dict[int, _native.Column] = {}

    def column(data: Any, name: str) -> _native.Column:
        if id(data) not in columns:
            columns[id(data)] = _columns.column(data, name, omit_nan)
        return columns[id(data)]

    requests = [
        (
            statistic.native(),
            column(values, name),
            None if other is None else column(other, "the second column"),
        )
        for statistic, values, other, name in jobs
        if isinstance(statistic, Builtin)
    ]
    computed = rolling.compute(requests, form)
    if len(computed) == len(jobs):
        return computed
    builtin = iter(computed)
    return [
        next(builtin)
        if isinstance(job.statistic, Builtin)
        else rolling.aggregate(job.statistic, _own.values(job.values, omit_nan))
        for job in jobs
    ]
