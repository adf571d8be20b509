"""NumPy arrays of any shape, masked arrays and lists."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _columns, _engine, _own
from .._aggregate import Aggregate
from .._engine import Call, Form, Job
from . import features, tables


class Columns(tables.Table):
    """A dict of arrays, or of columns of any library."""

    def __init__(self, data: Mapping[Any, Any]) -> None:
        super().__init__(data, list(data), None)

    def form(self, columns: Sequence[Any]) -> Form:
        is_masked = any(isinstance(column, np.ma.MaskedArray) for column in columns)
        return "masked" if is_masked else "numpy"

    def frame(self, results: dict[str, Any], columns: Sequence[Any], rows: tables.Table) -> Any:
        if self.form(columns) == "numpy":
            return results
        return {name: np.ma.MaskedArray(*result) for name, result in results.items()}


def run(data: Any, call: Call) -> Any:
    check_tasks(call)
    has_own = any(isinstance(task.statistic, Aggregate) for task in call.tasks)
    if has_own and isinstance(data, list | tuple) and not any(map(_is_series, data[:1])):
        # A user's aggregate gets the items as they are, as from `push`: a tuple is one value.
        array = np.fromiter(data, dtype=object, count=len(data))
    else:
        array = _columns.to_array(data, "the data")
    axis, ndim, omit_nan = call.axis, array.ndim, call.options.nan_policy == "omit"
    if not -ndim <= axis < ndim:
        raise ValueError(
            f"axis is {axis} but the data has {ndim} dimensions; it needs one to roll along"
        )
    is_last = axis in (-1, ndim - 1)
    moved = array if is_last else np.moveaxis(array, axis, -1)
    values, jobs = None, []
    aligned: dict[int, Any] = {}
    for task in call.tasks:
        if isinstance(task.statistic, Aggregate):
            jobs.append(Job(task.statistic, moved))
            continue
        values = _series(moved, "the data", omit_nan) if values is None else values
        if (other := task.other) is not None and ndim > 1:
            for one in _engine.others(other):
                if id(one) not in aligned:
                    aligned[id(one)] = _aligned(one, array, axis, omit_nan)
            other = _engine.each(other, lambda one: aligned[id(one)])
        jobs.append(Job(task.statistic, values, other))

    is_masked = isinstance(array, np.ma.MaskedArray)
    form: Form = "masked" if is_masked else "numpy"
    keys = _engine.keys(call.by)
    at = tables.labels(call.at, call.times, keys, tables.Table(data, None, None))
    results = _engine.run(call.options, jobs, form, call.times, keys, moved.shape[-1], at)
    rows = -(-(moved.shape[-1] if at is None else len(at.times)) // call.options.step)
    for index, (task, result) in enumerate(zip(call.tasks, results, strict=True)):
        if isinstance(task.statistic, Aggregate):
            result = (_own.to_masked_array if is_masked else _own.to_array)(task.statistic, result)
        elif is_masked:
            result = np.ma.MaskedArray(*result)
        if ndim > 1:
            result = result.reshape(*moved.shape[:-1], rows)
        results[index] = result if is_last else np.moveaxis(result, -1, axis)
    return (
        results[0]
        if call.single
        else {t.label: r for t, r in zip(call.tasks, results, strict=True)}
    )


def compute(data: Mapping[Any, Any], request: features.Request) -> Any:
    """A feature set over a dict. Its N-D arrays have one shape; the others lie along the axis."""
    native, table = request.definition.native(), Columns(data)
    arrays = {name: _as_nested(data[name], name) for name in native.columns if name in data}
    shape = common_shape(arrays, request)
    if len(shape) < 2:
        return features.compute(table, request)
    *others, rows = np.moveaxis(np.broadcast_to(0, shape), request.axis, -1).shape
    omit_nan = request.definition.omits_nan
    flat = dict(data)
    for name, array in arrays.items():
        if np.ndim(array) > 1:
            flat[name] = _series(np.moveaxis(array, request.axis, -1), f"column {name!r}", omit_nan)
    columns = list(arrays.values())
    results = features.results(Columns(flat), request, table.form(columns), rows)
    if request.at is not None:
        rows = len(features.find(request.at, str(request.definition.times)))
    return {
        name: np.moveaxis(result.reshape(*others, rows), -1, request.axis)
        for name, result in table.frame(results, columns, table).items()
    }


def _as_nested(column: Any, name: str) -> Any:
    is_nested = isinstance(column, list | tuple) and any(map(_is_series, column[:1]))
    return _columns.to_array(column, f"column {name!r}") if is_nested else column


def common_shape(arrays: Mapping[str, Any], request: features.Request) -> tuple[int, ...]:
    """The shape of the N-D arrays among those that a feature set reads; () if there are none."""
    shapes = {name: tuple(getattr(array, "shape", ())) for name, array in arrays.items()}
    shape = max(shapes.values(), key=len, default=())
    if not -max(len(shape), 1) <= request.axis < max(len(shape), 1):
        raise ValueError(f"axis is {request.axis} but the arrays have {len(shape)} dimensions")
    if len(shape) < 2:
        return ()
    along = request.definition.times_and_keys()
    for name, own in shapes.items():
        own = own or (len(arrays[name]),)
        if own != (shape[request.axis],) and (own != shape or name in along):
            wanted = "be" if name in along else "have the same shape, or be"
            raise ValueError(
                f"column {name!r} has the shape {own} beside arrays of {shape}; "
                f"it must {wanted} one series along the axis"
            )
    return shape


def check_tasks(call: Call) -> None:
    for label, _, _, column in call.tasks:
        if column is not None:
            raise TypeError(
                f"{label} names the column {reprlib.repr(column)}, but the data is not a table"
            )


def _is_series(item: object) -> bool:
    return isinstance(item, list | np.ndarray)


def _series(array: NDArray[Any], name: str, omit_nan: bool) -> Any:
    """The series along the last axis, end to end; with no copy if it is first or last in memory."""
    if array.ndim > 1 and not array.flags.c_contiguous:
        matrix = np.moveaxis(array, -1, 0)
        if matrix.flags.c_contiguous:
            return _columns.flat(matrix, name, omit_nan).transposed(matrix[0].size)
    return _columns.flat(array, name, omit_nan)


def _aligned(other: Any, array: NDArray[Any], axis: int, omit_nan: bool) -> Any:
    """The second column of N-D data: of the same shape, or one series along the axis."""
    second = _columns.to_array(other, "the second column")
    if second.shape == array.shape:
        return _series(np.moveaxis(second, axis, -1), "the second column", omit_nan)
    if second.shape == (array.shape[axis],):
        return np.tile(second, array.size // max(second.size, 1))
    raise ValueError(
        f"the second column has the shape {second.shape} but the data has {array.shape}; "
        "use the same shape, or one series along the axis"
    )
