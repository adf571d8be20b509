"""Dask DataFrames and Series."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat

from .._engine import Call
from .._options import Options
from . import dask_plan, pandas, tables
from .partitions import Layout, Roller, reach_of
from .reach import as_floats


@dataclass(frozen=True, eq=False)
class _Source:
    """Where a partition has a column: among its own, in its index, or in a Series beside it."""

    kind: str
    key: Any
    role: str = ""


class _Table(tables.Table):
    def __init__(self, data: Any) -> None:
        super().__init__(data, list(data.columns) if data.ndim == 2 else None, None)
        self.beside: list[Any] = []

    def column(self, position: int) -> Any:
        return _Source("column", self.data.columns[position])

    def label(self, name: Hashable) -> Any:
        is_level = name is not None and name in self.data._meta.index.names
        return _Source("index", name) if is_level else None

    def default_times(self) -> Any:
        return _Source("index", 0) if self.data._meta.index.dtype.kind in "Mm" else None

    def adopt(self, column: Any, role: str) -> Any:
        if not isinstance(column, dd.Series):
            raise TypeError(
                f"{role} is a {type(column).__name__}, but the data is in Dask; "
                "use a column's name, or a Dask Series with the same partitions"
            )
        if column.divisions != self.data.divisions:
            raise ValueError(
                f"{role} is not aligned with the data: their partitions differ; "
                "assign it as a column first"
            )
        self.beside.append(column)
        return _Source("beside", len(self.beside) - 1, role)


@dataclass(frozen=True)
class _Gather:
    """Makes a partition into a frame of just the columns that are read, called 0, 1, 2..."""

    sources: list[_Source]
    __name__ = "twostack-columns"

    def __call__(self, partition: Any, *beside: Any) -> pd.DataFrame:
        columns = []
        for source in self.sources:
            if source.kind == "beside":
                column = beside[source.key]
                if isinstance(column, pd.Series):
                    pandas.check_index(column, partition.index, source.role)
            elif source.kind == "index":
                column = partition.index.get_level_values(source.key)
            else:
                column = partition if partition.ndim == 1 else partition[source.key]
            columns.append(pd.Series(column.array, dtype=column.dtype, copy=False))
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.index = partition.index
        return frame


@dataclass(frozen=True)
class _Roller(Roller):
    header: Any
    empty: Any = None
    """The result of no rows."""

    def columns(self, partition: Any) -> list[Any]:
        return [column for _, column in partition.reset_index(drop=True).items()]

    def take(self, column: Any, rows: Any) -> Any:
        return column.iloc[rows] if isinstance(column, pd.Series) else column[rows]

    def concat(self, columns: list[Any]) -> Any:
        # Dask's own joins the categories of partitions that have different ones.
        return concat(columns, ignore_index=True)

    def compute(self, options: Options, plan: tables.Plan) -> list[Any]:
        return pandas.compute(options, plan)

    def locate(self, positions: Any, lookup: Callable[[Any], Any]) -> Any:
        positions, found = positions.copy(), ~pd.isna(positions)
        positions[found] = lookup(np.asarray(positions[found], dtype=np.int64))
        return positions

    def finish(self, partition: Any, kept: slice, results: list[Any]) -> Any:
        if self.empty is not None and not len(partition):
            return self.empty
        return pandas.assemble(results, partition.index[kept], self.header)

    def tasks(self, frame: Any, name: str) -> Any:
        places, horizons = range(frame.npartitions), None
        if self.in_order and not self.layout.keys and self.reach is not None:
            starts = as_floats(pd.Index(frame.divisions))
            limits = self.reach.horizon(starts[1:])
            horizons = (np.searchsorted(starts[:-1], limits, side="right") - 1).tolist()
        sources = [(frame._name, at) for at in places]
        return self.graph(sources, [(name, at) for at in places], horizons)

    def __str__(self) -> str:
        return str(self.options.definition())


def run(data: Any, call: Call) -> Any:
    if not isinstance(data, dd.DataFrame | dd.Series) or isinstance(data, dd.Index):
        raise TypeError(
            f"the data is a Dask {type(data).__name__}; use a DataFrame, a Series or an Array"
        )
    tables.check_axis(call, data)
    table = _Table(data)
    plan = tables.plan(table, call)
    header = pandas.header(pandas.Table(data._meta, table.names, 0), plan, call.single)
    layout, columns = Layout.of(call.options, plan)
    sources = [column if isinstance(column, _Source) else _Source("own", 0) for column in columns]
    if table.names is not None:
        # Dask then reads only these from a file.
        data = data[list(dict.fromkeys(s.key for s in sources if s.kind == "column"))]
    gather = _Gather(sources)
    meta = gather(data._meta, *(column._meta for column in table.beside))
    frame = dd.map_partitions(
        gather, data, *table.beside, meta=meta, enforce_metadata=False, align_dataframes=False
    )

    zoned = in_order = False
    if layout.times is not None:
        dtype = meta[layout.times].dtype
        zoned = dtype.kind == "O" or bool(getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", 0))
        in_order = sources[layout.times].kind == "index" and data.known_divisions
    reach = reach_of(call.options, zoned, data.npartitions)
    # Computing on no rows gives the result's types, and reports a wrong type now.
    trial = call.options if reach else call.options._replace(window=None)
    empty = _Roller(trial, layout, reach, in_order, header).result(0, meta, None, None)
    roller = _Roller(call.options, layout, reach, in_order, header, empty)
    return dask_plan.aligned(frame, roller)
