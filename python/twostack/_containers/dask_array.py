"""Dask Arrays. Each row of chunks along the axis is a row of partitions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from .. import _columns, _engine
from .._engine import Call, Job
from .._options import Options
from . import arrays, tables
from .partitions import Layout, Roller, reach_of
from .reach import Reach, as_floats


@dataclass(frozen=True)
class _Roller(Roller):
    """A partition is a list of columns: blocks with the axis last, and then times and keys."""

    def columns(self, partition: Any) -> list[Any]:
        return list(partition)

    def take(self, column: Any, rows: Any) -> Any:
        return column[..., rows] if isinstance(column, np.ndarray) else column.iloc[rows]

    def concat(self, columns: list[Any]) -> Any:
        if not isinstance(columns[0], np.ndarray):
            import pandas as pd

            return pd.concat(columns, ignore_index=True)
        is_masked = any(isinstance(column, np.ma.MaskedArray) for column in columns)
        return np.ma.concatenate(columns, -1) if is_masked else np.concatenate(columns, -1)

    def compute(self, options: Options, plan: tables.Plan) -> list[Any]:
        tasks = [_engine.Task(at, job.statistic, job.other) for at, job in enumerate(plan.jobs)]
        call = Call(options, plan.times, plan.keys or None, -1, None, tasks, False)
        return list(arrays.run(plan.jobs[0].values, call).values())

    def locate(self, positions: Any, lookup: Callable[[Any], Any]) -> Any:
        found = np.ma.filled(~np.isnan(positions), False)
        positions[found] = lookup(np.asarray(positions[found], dtype=np.int64))
        return positions

    def finish(self, partition: Any, kept: slice, results: list[Any]) -> Any:
        return results


def run(data: Any, call: Call) -> Any:
    arrays.check_tasks(call)
    axis = call.axis
    if not -data.ndim <= axis < data.ndim:
        raise ValueError(f"axis is {axis} but the Dask array has {data.ndim} dimensions")
    moved = da.moveaxis(_sized(data, "the data"), axis, -1)
    jobs = [
        Job(statistic, moved, None if other is None else _second(other, data, axis))
        for _, statistic, other, _ in call.tasks
    ]
    times = None if call.times is None else _along(call.times, moved, "times")
    keys = [_along(key, moved, "by") for key in _engine.keys(call.by)]
    layout, columns = Layout.of(call.options, tables.Plan(times, keys, jobs, [], []))

    sizes = moved.chunks[-1]
    zoned = times is not None and (_columns.library(times) == "pandas" or times.dtype.kind == "O")
    reach = reach_of(call.options, zoned, len(sizes))
    # Computing on no rows gives the result's types, and reports a wrong type now.
    trial = call.options if reach else call.options._replace(window=None)
    metas = _Roller(trial, layout, reach, False).result(0, list(map(_empty, columns)), None, None)
    roller = _Roller(call.options, layout, reach, False)

    name = f"twostack-rolling-{tokenize(roller, *columns)}"
    ends = np.cumsum((0, *sizes))
    horizons = None if reach is None or keys else _horizons(reach, ends, times)
    tasks = _tasks(name, roller, columns, horizons)
    lazy: list[Any] = [column for column in columns if isinstance(column, da.Array)]
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=lazy)

    kept = np.diff([-(-int(end) // call.options.step) for end in ends])
    chunks = (*moved.chunks[:-1], tuple(kept.tolist()))
    results = {}
    for at, (task, meta) in enumerate(zip(call.tasks, metas, strict=True)):
        own = f"twostack-result-{tokenize(name, at)}"
        picks: dict[Any, Any] = {
            (own, *block): Task((own, *block), operator.getitem, TaskRef((name, *block)), at)
            for block in np.ndindex(*moved.numblocks)
        }
        whole = HighLevelGraph({**graph.layers, own: picks}, {**graph.dependencies, own: {name}})
        results[task.label] = da.moveaxis(da.Array(whole, own, chunks, meta=meta), -1, axis)
    return next(iter(results.values())) if call.single else results


def _tasks(name: str, roller: Roller, columns: list[Any], horizons: list[int] | None) -> Any:
    tasks: dict[Any, Any] = {}
    moved = columns[0]
    ends, places = np.cumsum((0, *moved.chunks[-1])), range(moved.numblocks[-1])

    def block(index: int, column: Any, outer: tuple[int, ...], at: int) -> TaskRef:
        if isinstance(column, da.Array):
            return TaskRef((column.name, *(outer if column.ndim > 1 else ()), at))
        if (key := (f"column-{name}", index, at)) not in tasks:
            tasks[key] = DataNode(key, roller.take(column, slice(ends[at], ends[at + 1])))
        return TaskRef(key)

    for outer in np.ndindex(*moved.numblocks[:-1]):
        sources = [(f"gather-{name}", *outer, at) for at in places]
        for at, key in enumerate(sources):
            blocks = [block(index, column, outer, at) for index, column in enumerate(columns)]
            tasks[key] = Task(key, list, List(*blocks))
        tasks |= roller.graph(sources, [(name, *outer, at) for at in places], horizons)
    return tasks


def _horizons(reach: Reach, ends: Any, times: Any) -> list[int] | None:
    """The last chunk that the windows of each chunk can reach, if that can be known now."""
    if reach.ahead is None or (reach.block is None and isinstance(times, da.Array)):
        return None
    last = np.maximum(ends[1:] - 1, 0)
    if reach.block is not None:
        rows = last + reach.ahead
    else:
        at = as_floats(times)
        rows = np.searchsorted(at, reach.horizon(at[last]), side="right") if len(at) else last
    horizons: list[int] = (np.searchsorted(ends[:-1], rows, side="right") - 1).tolist()
    return horizons


def _sized(array: Any, role: str) -> Any:
    if np.isnan(array.shape).any():
        raise ValueError(f"{role} has chunks of unknown size; call compute_chunk_sizes() on it")
    return array


def _empty(column: Any) -> Any:
    if isinstance(column, da.Array):
        return np.zeros_like(column._meta, shape=(1,) * (column.ndim - 1) + (0,))
    return column[:0] if isinstance(column, np.ndarray) else column.iloc[:0]


def _along(column: Any, moved: Any, role: str) -> Any:
    """One series along the axis: a Dask array in the data's chunks, an array or a pandas Series."""
    package = _columns.library(column := _columns.unlabelled(column))
    if package == "dask":
        if not isinstance(column, da.Array):
            raise TypeError(f"{role} is a Dask {type(column).__name__}; use a Dask Array")
        column = _sized(column, role)
    elif package == "pandas" or _columns.is_arrow(column):
        # NumPy has no type for a zone or a null.
        import pandas as pd

        if package != "pandas":
            import pyarrow as pa

            column = pd.arrays.ArrowExtensionArray(pa.chunked_array(column))
        column = pd.Series(column).reset_index(drop=True)
    else:
        column = _columns.to_array(column, role)
    if column.shape != moved.shape[-1:]:
        raise ValueError(
            f"{role} has the shape {column.shape} but the data has {moved.shape[-1]} rows; "
            "their lengths must be equal"
        )
    return column.rechunk(moved.chunks[-1:]) if package == "dask" else column


def _second(other: Any, data: Any, axis: int) -> Any:
    if np.shape(other := _columns.unlabelled(other)) != data.shape or data.ndim == 1:
        return _along(other, da.moveaxis(data, axis, -1), "the second column")
    return da.moveaxis(da.asanyarray(other).rechunk(data.chunks), axis, -1)
