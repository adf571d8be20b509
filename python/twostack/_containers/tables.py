"""What all series and tables share: which columns are read, and what the results are called."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _columns, _engine
from .._aggregate import Aggregate, Builtin
from .._engine import Call, Form, Job
from .._options import Options


class Table:
    """A container as named columns. A series has no names, and is its own only column."""

    def __init__(self, data: Any, names: Sequence[Hashable] | None, rows: int | None) -> None:
        self.data, self.names = data, names
        self.rows = rows
        """How many rows there are, or None where that is not known yet."""

    def column(self, position: int) -> Any:
        """The column at `position` among the names."""
        assert self.names is not None
        return self.data[self.names[position]]

    def label(self, name: Hashable) -> Any:
        """The row labels called `name`, such as a level of an index, or None."""
        return None

    def default_times(self) -> Any:
        return None

    def adopt(self, column: Any, role: str) -> Any:
        """A column that was given apart from the table, once it is known to line up with it."""
        return column

    @cached_property
    def _positions(self) -> dict[Hashable, list[int]]:
        positions: dict[Hashable, list[int]] = {}
        for position, name in enumerate(self.names or ()):
            positions.setdefault(name, []).append(position)
        return positions

    @cached_property
    def _name_types(self) -> set[type]:
        return set(map(type, self.names or ()))

    def positions(self, name: object) -> list[int]:
        """Where the columns called `name` are."""
        try:
            return self._positions.get(name, [])
        except TypeError:
            # What cannot be hashed names no column.
            return []

    def is_name(self, item: object) -> bool:
        """Whether `item` is of a kind that names a column, and so is no column itself."""
        if isinstance(item, tuple):
            return all(map(np.isscalar, item)) and bool(self.positions(item))
        return np.isscalar(item) or type(item) in self._name_types


class Plan(NamedTuple):
    """A call with each name looked up."""

    times: Any
    keys: list[Any]
    jobs: list[Job]
    sources: list[int | None]
    """For each job, the position of its column if it is one of many that a task applies to."""
    labels: list[Hashable]
    """For each job, the label of its task."""

    def names(self, table: Table, single: bool) -> list[Hashable]:
        """A name for each result: its column's, its label, or both as `column_label`."""
        columns = table.names or ()
        names = [
            label if source is None else columns[source] if single else f"{columns[source]}_{label}"
            for source, label in zip(self.sources, self.labels, strict=True)
        ]
        if not single and (repeated := _engine.repeated(map(str, names))):
            raise ValueError(
                f"two results are called {repeated[0]!r}; give one of them another name"
            )
        return names


class _Reader:
    """Looks up the arguments of a call in a table. Each column is fetched once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.fetched: dict[int, Any] = {}

    def at(self, position: int) -> Any:
        if position not in self.fetched:
            self.fetched[position] = self.table.column(position)
        return self.fetched[position]

    def named(self, name: Hashable, role: str) -> Any:
        positions = self.table.positions(name)
        if len(positions) > 1:
            raise ValueError(f"{role} is {name!r}, but several columns have that name; rename them")
        if positions:
            return self.at(positions[0])
        if (labels := self.table.label(name)) is not None:
            return labels
        if self.table.names is None:
            raise TypeError(f"{role} is {name!r}, but the data is not a table; pass the column")
        known = ", ".join(map(repr, self.table.names[:20]))
        raise ValueError(f"{role} is {name!r}, but there is no such column; use one of {known}")

    def read(self, item: Any, role: str) -> Any:
        if item is None:
            return None
        return self.named(item, role) if self.table.is_name(item) else self.table.adopt(item, role)

    def keys(self, by: Any) -> list[Any]:
        """A list is several keys, unless it has a plain value for each row and names no column."""
        if by is None or self.table.is_name(by) or not isinstance(by, list | tuple):
            return [] if by is None else [by]
        is_plain = not any(map(_columns.is_column, by))
        if is_plain and len(by) == self.table.rows:
            known = (self.table.positions(k) or self.table.label(k) is not None for k in set(by))
            return list(by) if any(known) else [by]
        if is_plain and by and self.table.names is None and self.table.label(by[0]) is None:
            return [by]
        return list(by)


def check_axis(call: Call, data: object) -> None:
    if call.axis not in (-1, 0):
        raise ValueError(
            f"axis is {call.axis}, but a {type(data).__name__} rolls along its rows; leave axis out"
        )


def plan(table: Table, call: Call) -> Plan:
    reader = _Reader(table)
    times = reader.read(call.times, "times")
    keys = [reader.read(key, "by") for key in reader.keys(call.by)]
    if times is None and call.options.definition().needs_times:
        times = table.default_times()
    names = table.names or ()
    free = [position for position in range(len(names)) if position not in reader.fetched]

    found: list[tuple[Job, int | None, Hashable]] = []
    for label, statistic, other, column in call.tasks:
        targets: list[tuple[int | None, Any, str]]
        if column is not None:
            if isinstance(column, tuple | list) and len(column) == 2 and not table.is_name(column):
                column, other = column
            if _columns.is_column(column):
                raise TypeError(
                    f"the column of {label} is a {type(column).__name__}; "
                    "use a name, or a pair of names"
                )
            targets = [(None, reader.named(column, f"the column of {label}"), f"column {column!r}")]
        elif table.names is None:
            targets = [(None, table.data, "the data")]
        elif not (targets := [(at, reader.at(at), f"column {names[at]!r}") for at in free]):
            raise ValueError(
                f"the table has no column for {label} but the times and the keys; "
                "name one, as in agg(result=(column, aggregate))"
            )
        if other is not None and isinstance(statistic, Aggregate):
            raise TypeError(f"{label} names two columns, but a ts.Aggregate takes one")
        second = reader.read(other, "the second column")
        found += [(Job(statistic, x, second, name), at, label) for at, x, name in targets]
    # Each column's results stay together, as in pandas, and named ones follow.
    found.sort(key=lambda entry: len(names) if entry[1] is None else entry[1])
    jobs, sources, labels = zip(*found, strict=True)
    return Plan(times, keys, list(jobs), list(sources), list(labels))


def compute(options: Options, plan: Plan, form_of: Callable[[Any], Form]) -> list[Any]:
    """The result of each job, in the form that `form_of` gives for its values."""
    forms = [form_of(job.values) for job in plan.jobs]
    results = {}
    for form in dict.fromkeys(forms):
        jobs = [job for job, its in zip(plan.jobs, forms, strict=True) if its == form]
        try:
            results[form] = iter(_engine.run(options, jobs, form, plan.times, plan.keys))
        except TypeError:
            _blame(jobs)
            raise
    return [next(results[form]) for form in forms]


def _blame(jobs: Sequence[Job]) -> None:
    """Names the first column that its statistic refuses. The library knows no names."""
    for job in jobs:
        if isinstance(job.statistic, Builtin) and job.name != "the data":
            try:
                _engine.run(Options(1), [job], "numpy")
            except TypeError as error:
                named = job.name in str(error)
                raise TypeError(str(error) if named else f"{job.name}: {error}") from None
