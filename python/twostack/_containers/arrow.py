"""Arrow arrays and tables of any producer. Results are pyarrow's where it is installed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _columns, _native, _own, _versions
from .._aggregate import Aggregate
from .._engine import Call, Job
from . import tables

try:
    import pyarrow as pa
except ImportError:
    pa = None
else:
    _versions.check("pyarrow")


class _Table(tables.Table):
    def column(self, position: int) -> Any:
        return self.data.column(position)

    def frame(self, results: dict[str, Any], columns: Sequence[Any], rows: tables.Table) -> Any:
        return type(self.data).from_arrays(list(map(pa.array, results.values())), list(results))


def table(data: Any) -> tables.Table:
    return _Table(data, getattr(data, "column_names", None), len(data))


class _Held:
    """Another library's array, read once, where there is no pyarrow to hold it."""

    def __init__(self, producer: Any) -> None:
        self.producer = producer
        try:
            self.column = _native.Column.arrow(producer)
        except TypeError as error:
            raise TypeError(f"{error}; or if it is a table, install pyarrow") from None

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self.producer.__arrow_c_array__(requested_schema)


def hold(data: Any) -> Any:
    if pa is None:
        return _Held(data)
    if isinstance(data, pa.Array | pa.ChunkedArray | pa.Table | pa.RecordBatch):
        return data
    held = pa.array(data) if hasattr(data, "__arrow_c_array__") else pa.chunked_array(data)
    if not pa.types.is_struct(held.type):
        return held
    return pa.table(held.flatten(), names=[field.name for field in held.type])


def run(data: Any, call: Call) -> Any:
    tables.check_axis(call.axis, data)
    if isinstance(data, _Held):
        wants_objects = any(isinstance(task.statistic, Aggregate) for task in call.tasks)
        if wants_objects:
            raise TypeError("a ts.Aggregate over Arrow data needs pyarrow; install it")
        data = data.column
    elif not _columns.is_arrow(data):
        raise TypeError(f"the data is a {type(data).__name__}; use an array or a table")
    source = table(data)
    plan = tables.plan(source, call)
    results = tables.compute(call.options, plan, lambda _: "arrow")
    if pa is not None:
        results = [to_array(job, result) for job, result in zip(plan.jobs, results, strict=True)]
        if source.names is not None:
            names = [str(name) for name in plan.names(source, call.single)]
            return type(data).from_arrays(results, names=names)
        if isinstance(data, pa.ChunkedArray):
            results = [pa.chunked_array([result]) for result in results]
    return results[0] if call.single else dict(zip(plan.labels, results, strict=True))


def to_array(job: Job, result: Any) -> Any:
    if not isinstance(job.statistic, Aggregate):
        return pa.array(result)
    values, mask = _own.with_mask(job.statistic, result)
    if values.dtype == object:
        return pa.array(result, pa.string() if _own.gives_text(job.statistic) else None)
    return pa.array(values, mask=mask)
