"""Runs statistics over columns that are in memory. Every container ends up here."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _columns, _native
from ._aggregate import Builtin, Statistic
from ._options import Options, positive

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
    """In a table, the column to read; None for every one that is neither the times nor a key."""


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
    if isinstance(by, list | tuple) and by:
        return (
            list(by)
            if all(hasattr(k, "__len__") and not isinstance(k, str | bytes) for k in by)
            else [by]
        )
    return [by]


def _rolling(
    options: Options,
    definition: _native.Definition,
    times: _native.Column | None,
    keys: list[_native.Column],
    series_len: int | None,
) -> _native.Rolling:
    step = 1 if options.step == 1 else positive("step", options.step)
    threads = None if options.threads is None else positive("threads", options.threads)
    return _native.Rolling(definition, times, keys, series_len, step, threads)


def run_lone(
    options: Options, definition: _native.Definition, statistic: Builtin, array: Any
) -> Any:
    """`run` for one built-in of one NumPy series, with neither times nor keys."""
    job = statistic.native(), _columns.flat(array, "the data"), None
    return _rolling(options, definition, None, [], None).compute([job], "numpy")[0]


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
    definition = options.definition(None if times is None else times.zone)
    keys = [_columns.column(key, "by") for key in by]
    rolling = _rolling(options, definition, times, keys, series_len)
    # Jobs that read one object share one column, so that the library reads it once.
    columns: dict[int, _native.Column] = {}
    requests = []
    for statistic, values, other, name in jobs:
        if isinstance(statistic, Builtin):
            if id(values) not in columns:
                columns[id(values)] = _columns.column(values, name)
            second = None if other is None else _columns.column(other, "the second column")
            requests.append((statistic.native(), columns[id(values)], second))
    computed = rolling.compute(requests, form)
    if len(computed) == len(jobs):
        return computed
    builtin, omit_nan = iter(computed), options.nan_policy == "omit"
    return [
        next(builtin)
        if isinstance(job.statistic, Builtin)
        else rolling.aggregate(job.statistic, _columns.objects(job.values, omit_nan))
        for job in jobs
    ]
