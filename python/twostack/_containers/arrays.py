"""NumPy arrays of any shape, masked arrays and lists."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _columns, _engine
from .._aggregate import Aggregate
from .._engine import Call, Job
from .._options import integer


def run(data: Any, call: Call) -> Any:
    array = _columns.to_array(data, "the data")
    axis, ndim = integer("axis", call.axis), array.ndim
    if not -ndim <= axis < ndim:
        raise ValueError(
            f"axis is {axis} but the data has {ndim} dimensions; it needs one to roll along"
        )
    is_last = axis in (-1, ndim - 1)
    moved = array if is_last else np.moveaxis(array, axis, -1)
    values, jobs = None, []
    for task in call.tasks:
        if task.column is not None:
            raise TypeError(
                f"{task.label} names the column {task.column!r}, but the data is not a table"
            )
        if isinstance(task.statistic, Aggregate):
            jobs.append(Job(task.statistic, moved))
            continue
        values = _series(moved, "the data") if values is None else values
        other = task.other if task.other is None or ndim == 1 else _aligned(task.other, array, axis)
        jobs.append(Job(task.statistic, values, other))

    is_masked = isinstance(array, np.ma.MaskedArray)
    form: _engine.Form = "masked" if is_masked else "numpy"
    results = _engine.run(
        call.options, jobs, form, call.times, _engine.keys(call.by), moved.shape[-1]
    )
    for index, (task, result) in enumerate(zip(call.tasks, results, strict=True)):
        if isinstance(task.statistic, Aggregate):
            missing = [item is None for item in result]
            result = _columns.from_objects(result, task.statistic.dtype)
            result = np.ma.MaskedArray(result, missing) if is_masked else result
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


def _series(array: NDArray[Any], name: str) -> Any:
    """The series along the last axis, end to end; with no copy if it is first or last in memory."""
    if array.ndim > 1 and not array.flags.c_contiguous:
        matrix = np.moveaxis(array, -1, 0)
        if matrix.flags.c_contiguous:
            return _columns.flat(matrix, name).transposed(matrix[0].size)
    return _columns.flat(array, name)


def _aligned(other: Any, array: NDArray[Any], axis: int) -> Any:
    """The second column of N-D data: of the same shape, or one series along the axis."""
    second = _columns.to_array(other, "the second column")
    if second.shape == array.shape:
        return _series(np.moveaxis(second, axis, -1), "the second column")
    if second.shape == (array.shape[axis],):
        return np.tile(second, array.size // max(second.size, 1))
    raise ValueError(
        f"the second column has the shape {second.shape} but the data has {array.shape}; "
        "use the same shape, or one series along the axis"
    )
