"""xarray DataArrays and Datasets, over NumPy or Dask arrays."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import xarray as xr

from .. import _columns
from .._engine import Call, Job, Task
from . import arrays, tables


class _Table(tables.Table):
    """A Dataset's columns are the variables that have the dimension."""

    def __init__(self, data: Any, dim: Hashable) -> None:
        names = None
        if isinstance(data, xr.Dataset):
            names = [name for name in data.data_vars if dim in data.variables[name].dims]
        super().__init__(data, names, data.sizes[dim])
        self.dim = dim

    def column(self, position: int) -> Any:
        assert self.names is not None
        # A Dataset looks through all its variables for the coordinates of each one that it gives.
        name = self.names[position]
        return self._coordinates.assign({name: self.data.variables[name]})[name]

    @cached_property
    def _coordinates(self) -> Any:
        return self.data.coords.to_dataset()

    def label(self, name: Hashable) -> Any:
        # `coords.get` would make up a range for a dimension that has no coordinate.
        return self.data[name] if name in self.data.coords else None

    def default_times(self) -> Any:
        times = self.label(self.dim)
        return times if times is not None and times.dtype.kind in "Mm" else None

    def adopt(self, column: Any, role: str) -> Any:
        if isinstance(column, xr.DataArray):
            try:
                xr.align(self.data, column, join="exact", copy=False)
            except ValueError as error:
                raise ValueError(
                    f"{role} is not aligned with the data ({error}); reindex it like the data"
                ) from None
        return column

    def along(self, column: Any, role: str) -> Any:
        """Times or a key as a plain column."""
        if not isinstance(column, xr.DataArray):
            return column
        if column.dims != (self.dim,):
            raise ValueError(
                f"{role} has the dimensions {column.dims}; it must lie along {self.dim!r} alone"
            )
        return _columns.unlabelled(column)


def _dimension(data: Any, call: Call) -> Hashable:
    dims = tuple(data.dims)
    if call.dim is None:
        if isinstance(data, xr.Dataset) and len(dims) != 1:
            raise ValueError(f"the Dataset has the dimensions {dims}; choose one with dim")
        if not -len(dims) <= call.axis < len(dims):
            raise ValueError(f"axis is {call.axis} but the dimensions are {dims}; choose with dim")
        chosen: Hashable = dims[call.axis]
        return chosen
    if call.axis != -1:
        raise ValueError(f"axis is {call.axis} and dim is {call.dim!r}; give only one of them")
    if call.dim not in dims:
        raise ValueError(f"dim is {call.dim!r}, but there is no such dimension; use one of {dims}")
    return call.dim


def run(data: Any, call: Call) -> Any:
    if not isinstance(data, xr.DataArray | xr.Dataset):
        raise TypeError(f"the data is a {type(data).__name__}; use a DataArray or a Dataset")
    dim = _dimension(data, call)
    table = _Table(data, dim)
    plan = tables.plan(table, call)
    keys = [table.along(key, "by") for key in plan.keys]
    plain = call._replace(
        times=table.along(plan.times, "times"), by=keys or None, dim=None, single=False
    )

    # The jobs of one variable run together, so that they share its grouping and its bounds.
    by_variable: dict[str, dict[int, Job]] = {}
    for index, job in enumerate(plan.jobs):
        by_variable.setdefault(job.name, {})[index] = job
    found: dict[int, Any] = {}
    for jobs in by_variable.values():
        found |= _variable(jobs, dim, plain)
    results = [found[index] for index in range(len(found))]

    if table.names is None:
        return results[0] if call.single else dict(zip(plan.labels, results, strict=True))
    kept = data.drop_vars(table.names).isel(
        {dim: slice(None, None, call.options.step)}, missing_dims="ignore"
    )
    names = plan.names(table, call.single)
    if taken := [name for name in names if name in kept.variables or name in kept.dims]:
        raise ValueError(
            f"a result is called {taken[0]!r}, as is a dimension, a coordinate or a variable that "
            "the Dataset keeps; give the result another name"
        )
    return kept.assign({name: r.variable for name, r in zip(names, results, strict=True)})


def _variable(jobs: dict[int, Job], dim: Hashable, call: Call) -> dict[int, Any]:
    _, values, _, name = next(iter(jobs.values()))
    if dim not in values.dims:
        raise ValueError(f"{name} has the dimensions {values.dims}; it must lie along {dim!r}")
    tasks = [Task(at, job.statistic, _second(job.other, values, dim)) for at, job in jobs.items()]
    call = call._replace(axis=values.get_axis_num(dim), tasks=tasks)
    try:
        if _columns.library(values.data) == "dask":
            from . import dask_array

            results = dask_array.run(values.data, call)
        else:
            results = arrays.run(values.data, call)
    except TypeError as error:
        if name == "the data":
            raise
        raise TypeError(f"{name}: {error}") from error
    step = call.options.step
    like = values if step == 1 else values.isel({dim: slice(None, None, step)})
    if isinstance(like.variable, xr.IndexVariable):
        # A result is no index, though the data is.
        like = xr.DataArray(like.variable.to_base_variable(), like.coords, name=like.name)
    # The encoding is left behind: packing made for the input could not hold a sum or a count.
    found = {at: like.copy(deep=False, data=result) for at, result in results.items()}
    for result in found.values():
        result.encoding = {}
    return found


def _second(other: Any, values: xr.DataArray, dim: Hashable) -> Any:
    if not isinstance(other, xr.DataArray):
        return other
    if not set(other.dims) <= set(values.dims):
        raise ValueError(
            f"the second column has the dimensions {other.dims} but the data has {values.dims}; "
            "broadcast the data against it first"
        )
    return other.data if other.dims == (dim,) else other.variable.set_dims(values.sizes).data
