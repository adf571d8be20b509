"""A statistic of every pair of columns, laid out as a matrix for each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _columns, _engine
from .._aggregate import Builtin
from .._engine import Call, Job, Task
from . import tables

_AT_ONCE = 1 << 20
"""About how many results are held before they are put in their places."""


def run(data: Any, call: Call, pair: Builtin, run_call: Callable[[Any, Call], Any]) -> Any:
    """`pair` of each two columns of `data`. `run_call` runs any other call on any container."""
    package = _columns.library(data)
    if package == "pandas" and data.ndim == 2:
        return _of_frame(data, call, pair)
    if (names := tables.column_names(data)) is not None or hasattr(type(data), "data_vars"):
        taken = [call.times, *(call.by if isinstance(call.by, list | tuple) else [call.by])]
        taken = [name for name in taken if np.isscalar(name)]
        names = [name for name in (names or data.data_vars) if name not in taken]
        tasks = [Task(f"{a}_{b}", pair, None, (a, b)) for a in names for b in names]
        return run_call(data, call._replace(tasks=tasks, single=False))
    array = data if package in ("xarray", "dask") else _columns.to_array(data, "the data")
    if array.ndim != 2 or not -2 <= call.axis < 2:
        raise ValueError(
            f"{pair.name}_matrix needs a table, or a 2-D array and an axis of it, but the data has "
            f"{array.ndim} dimensions and axis is {call.axis}"
        )
    if package in ("xarray", "dask"):
        return _of_labelled_or_lazy(array, call, pair, run_call)
    series = list(np.moveaxis(array, call.axis, -1))
    keys = _engine.keys(call.by)
    at = tables.labels(call.at, call.times, keys, tables.Table(data, None, None))
    plan = tables.Plan(call.times, keys, [], [], [], at)
    return _matrices(series, call, pair, plan, isinstance(array, np.ma.MaskedArray))


def _of_frame(data: Any, call: Call, pair: Builtin) -> Any:
    """pandas' layout: a row for each row and column of the data."""
    import pandas as pd

    from . import pandas

    tables.check_axis(call.axis, data)
    plan = tables.plan(pandas.table(data), call._replace(tasks=[Task(pair.name, pair)]))
    matrices = _matrices([job.values for job in plan.jobs], call, pair, plan, False)
    index = data.index if plan.at is None else pandas.index_of(call.at, len(plan.at.times))
    index, columns = index[:: call.options.step], data.columns[plan.sources]
    outer, inner = (
        one if isinstance(one, pd.MultiIndex) else pd.MultiIndex.from_arrays([one])
        for one in (index, columns)
    )
    levels: list[Any] = [*outer.levels, *inner.levels]
    codes: list[Any] = [np.repeat(level, len(inner)) for level in outer.codes]
    codes += [np.tile(level, len(outer)) for level in inner.codes]
    names = [*index.names, *columns.names]
    stacked = pd.MultiIndex(levels, codes, names=names, verify_integrity=False)
    return pd.DataFrame(matrices.reshape(len(stacked), len(columns)), stacked, columns, copy=False)


def _of_labelled_or_lazy(
    data: Any, call: Call, pair: Builtin, run_call: Callable[[Any, Call], Any]
) -> Any:
    """An xarray or Dask array: all its series against each one in turn."""

    def against(series: Any) -> Any:
        return run_call(data, call._replace(tasks=[Task(pair.name, pair, series)], single=True))

    if _columns.library(data) == "dask":
        series = np.moveaxis(data, call.axis, -1)
        return np.stack([np.moveaxis(against(one), call.axis, 0) for one in series], -1)
    import xarray as xr

    along = data.dims[call.axis] if call.dim is None else call.dim
    across = next(dim for dim in data.dims if dim != along)
    results = [against(data.isel({across: index})) for index in range(data.sizes[across])]
    second = f"{across}_other"
    matrices = xr.concat(results, second).transpose(along, across, second)
    return (
        matrices.assign_coords({second: data[across].data}) if across in data.coords else matrices
    )


def _matrices(
    series: list[Any], call: Call, pair: Builtin, plan: tables.Plan, is_masked: bool
) -> NDArray[Any]:
    """An array of rows by columns by columns, in which each pair's results lie together."""
    count, options = len(series), call.options
    if not count:
        raise ValueError(f"{pair.name}_matrix needs at least one column")
    rows = -(-len(series[0] if plan.at is None else plan.at.times) // options.step)
    is_narrow = all(one.dtype == np.float32 for one in series)
    matrices = _allocate((count, count, rows), np.float32 if is_narrow else np.float64)
    if is_masked:
        matrices = np.ma.MaskedArray(matrices, _allocate(matrices.shape, np.bool_))
    columns = [
        _columns.column(one, f"column {index}", options.nan_policy == "omit")
        for index, one in enumerate(series)
    ]
    for pairs in _pairs(count, max(count, _AT_ONCE // max(len(series[0]), 1))):
        jobs = [Job(pair, columns[a], columns[b]) for a, b in pairs]
        form: _engine.Form = "masked" if is_masked else "numpy"
        results = _engine.run(options, jobs, form, plan.times, plan.keys, None, plan.at)
        for (a, b), result in zip(pairs, results, strict=True):
            matrices[a, b] = matrices[b, a] = np.ma.MaskedArray(*result) if is_masked else result
    return np.moveaxis(matrices, -1, 0)


def _pairs(count: int, at_once: int) -> Iterator[list[tuple[int, int]]]:
    """Each pair of columns once, in lists of about `at_once`."""
    pairs: list[tuple[int, int]] = []
    for a in range(count):
        pairs += [(a, b) for b in range(a, count)]
        if len(pairs) >= at_once or a == count - 1:
            yield pairs
            pairs = []


def _allocate(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):
        size = math.prod(shape) * np.dtype(dtype).itemsize / 1e9
        raise MemoryError(
            f"a {shape[0]} x {shape[1]} matrix for each of {shape[2]} rows takes {size:,.1f} GB, "
            "which does not fit in memory; check axis, take fewer columns, or keep fewer rows "
            "with step or at"
        ) from None
