"""A feature set over a table in memory: which columns are read, and the table of its results."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _columns, _engine, _native
from .._engine import Form
from . import tables

NamedColumns: TypeAlias = list[tuple[str, _native.Column | None]]
"""A table for the native module. A column that is not read is None; errors suggest its name."""


class Definition(NamedTuple):
    """A feature set as plain data, which can be pickled."""

    formulas: str | tuple[tuple[str, str], ...]
    times: str | None
    by: tuple[str, ...]
    tz: str | None
    nan_policy: str
    warm_up: bool

    def native(self) -> _native.Features:
        return _compiled(self)

    @property
    def omits_nan(self) -> bool:
        return self.nan_policy == "omit"

    def times_and_keys(self) -> tuple[str, ...]:
        return self.by if self.times is None else (self.times, *self.by)


@lru_cache(maxsize=32)
def _compiled(definition: Definition) -> _native.Features:
    return _native.Features(*definition)


class Request(NamedTuple):
    """The arguments of `Features.compute`, but for the table."""

    definition: Definition
    at: tables.Table | None = None
    sort: bool = False
    first_row: int = 0
    threads: int | None = None
    axis: int = -1
    dim: Hashable = None


class Reading(NamedTuple):
    """The columns of a table that a feature set reads."""

    table: tables.Table
    columns: NamedColumns
    sources: list[Any]
    """Those that are read but for the keys, as the table holds them."""

    @property
    def form(self) -> Form:
        return self.table.form(self.sources)

    def frame(self, names: Sequence[str], results: Sequence[Any]) -> Any:
        """A table of the same kind and rows, of results in `form`."""
        return self.table.frame(dict(zip(names, results, strict=True)), self.sources, self.table)


def find(table: tables.Table, name: str) -> Any:
    """The column that a formula calls `name`, or None. Its own name may be no text, such as 0."""
    if (found := table.find(name, "a column")) is not None:
        return found
    return next(
        (table.find(own, "a column") for own in table.names or () if str(own) == name), None
    )


def read(
    table: tables.Table,
    wanted: Sequence[str],
    times: str | None,
    by: Sequence[str],
    omit_nan: bool,
) -> Reading:
    """Converts the columns called `wanted`. The library reports any that the table lacks."""
    if table.names is None:
        raise TypeError(
            f"the table is a {type(table.data).__name__}; use a frame, or a dict of arrays"
        )
    columns: dict[str, _native.Column | None] = {}
    sources = []
    for name in wanted:
        if (source := find(table, name)) is not None:
            sources += [source] * (name not in by)
            columns[name] = _column(source, name, name == times, name in by, omit_nan)
    if not wanted and table.names:
        # The formulas only count rows.
        rows = len(table.column(0)) if table.rows is None else table.rows
        columns[str(table.names[0])] = _native.Column(np.zeros(rows, np.uint8))
    for name in map(str, table.names):
        columns.setdefault(name, None)
    return Reading(table, list(columns.items()), sources)


def _column(source: Any, name: str, is_times: bool, is_key: bool, omit_nan: bool) -> _native.Column:
    if is_times:
        return _columns.column(source, "times")
    if is_key:
        return _columns.key_values(source)
    return _columns.column(source, f"column {name!r}", omit_nan)


def _read(table: tables.Table, wanted: Sequence[str], definition: Definition) -> Reading:
    return read(table, wanted, definition.times, definition.by, definition.omits_nan)


def as_table(at: tables.Table, definition: Definition) -> tables.Table:
    """Labels as a table, though they may be only a column of times."""
    if definition.times is None:
        raise ValueError("at needs the time of each event; name the column with times")
    return at if at.names is not None else _Times(at, definition.times)


class _Times(tables.Table):
    def __init__(self, column: tables.Table, name: str) -> None:
        labels = tables.labels(column, name, (), column)
        assert labels is not None
        super().__init__({name: labels.times}, [name], None)
        self.source = column

    def label(self, name: Hashable) -> Any:
        return self.source.label(name)

    def index(self) -> Any:
        return self.source.index()


def _run(events: Reading, request: Request, form: Form, series_len: int | None) -> dict[str, Any]:
    definition, at, sort, first_row, threads, *_ = request
    native = definition.native()
    labels = None if at is None else _read(at, native.label_columns, definition).columns
    found = native.compute(events.columns, labels, form, series_len, sort, first_row, threads)
    if definition.times is not None and at is None and not sort and native.ignores_times:
        named = dict(events.columns)
        times, *keys = (named[name] for name in definition.times_and_keys())
        every_row = _native.Definition([])
        _engine.warn_of_order(
            _native.Rolling(every_row, times, [k for k in keys if k is not None], None, 1, threads)
        )
    return dict(zip(native.names, found, strict=True))


def results(table: tables.Table, request: Request, form: Form, series_len: int) -> dict[str, Any]:
    """The results in `form`, for columns that hold several series of `series_len` rows."""
    events = _read(table, request.definition.native().columns, request.definition)
    return _run(events, request, form, series_len)


def compute(table: tables.Table, request: Request) -> Any:
    events = _read(table, request.definition.native().columns, request.definition)
    tables.check_axis(request.axis, table.data)
    found = _run(events, request, events.form, None)
    return table.frame(found, events.sources, request.at or table)
