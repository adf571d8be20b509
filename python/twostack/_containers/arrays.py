"""NumPy arrays of any shape, masked arrays and lists."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _columns, _engine, _own
from .._aggregate import Aggregate
from .._engine import Call, Job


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
    for task in call.tasks:
        if isinstance(task.statistic, Aggregate):
            jobs.append(Job(task.statistic, moved))
            continue
        values = _series(moved, "the data", omit_nan) if values is None else values
        if (other := task.other) is not None and ndim > 1:
            other = _aligned(other, array, axis, omit_nan)
        jobs.append(Job(task.statistic, values, other))

    is_masked = isinstance(array, np.ma.MaskedArray)
    form: _engine.Form = "masked" if is_masked else "numpy"
    results = _engine.run(
        call.options, jobs, form, call.times, _engine.keys(call.by), moved.shape[-1]
    )
    for index, (task, result) in enumerate(zip(call.tasks, results, strict=True)):
        if isinstance(task.statistic, Aggregate):
            result = (_own.to_masked_array if is_masked else _own.to_array)(task.statistic, result)
        elif is_masked:
            result = np.ma.MaskedArray(*result)
        if ndim > 1:
            result = result.reshape(*moved.shape[:-1], -(-moved.shape[-1] // call.options.step))
        results[index] = result if is_last else np.moveaxis(result, -1, axis)
    return (
        results[0]
        if call.single
        else {t.label: r for t, r in zip(call.tasks, results, strict=True)}
    )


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
