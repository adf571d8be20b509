"""pandas Series and DataFrames. A result has nulls if its column's type has them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .. import _columns, _engine
from .._aggregate import Aggregate
from .._engine import Call, Form, Job
from .._options import Options
from . import arrays, tables


class Table(tables.Table):
    def column(self, position: int) -> Any:
        return self.data.iloc[:, position]

    def label(self, name: Hashable) -> Any:
        index = self.data.index
        return index.get_level_values(name) if name is not None and name in index.names else None

    def default_times(self) -> Any:
        index = self.data.index
        return index if index.dtype.kind in "Mm" else None

    def adopt(self, column: Any, role: str) -> Any:
        if isinstance(column, pd.DataFrame):
            raise TypeError(f"{role} is a DataFrame; pass one column, or for by a list of them")
        if isinstance(column, pd.Series):
            check_index(column, self.data.index, role)
        return column


def check_index(column: Any, index: Any, role: str) -> None:
    if column.index is not index and not column.index.equals(index):
        raise ValueError(
            f"{role} is not aligned with the data: their indexes differ; "
            "reindex it, or pass its .to_numpy() to match rows by position"
        )


def run(data: Any, call: Call) -> Any:
    is_plain = type(data) is pd.Series and isinstance(data.dtype, np.dtype)
    if is_plain and (job := tables.lone_job(data.values, call)):
        result = _engine.run(call.options, [job], "numpy")[0]
        return pd.Series(result, data.index.view(), name=data.name, copy=False)
    if isinstance(data, pd.api.extensions.ExtensionArray):
        found = run(pd.Series(data), call)
        return found.array if call.single else {label: s.array for label, s in found.items()}
    if not isinstance(data, pd.Series | pd.DataFrame):
        # An Index has no labels to keep.
        return arrays.run(data, call)
    tables.check_axis(call, data)
    table = Table(data, data.columns.tolist() if data.ndim == 2 else None, len(data))
    plan = tables.plan(table, call)
    results = compute(call.options, plan)
    # A view, so that renaming the result's index leaves the data's alone.
    index = data.index.view() if call.options.step == 1 else data.index[:: call.options.step]
    return assemble(results, index, header(table, plan, call.single))


def header(table: tables.Table, plan: tables.Plan, single: bool) -> Any:
    """The columns of the result, as an Index, or the name of a result that is a Series."""
    data, sources = table.data, plan.sources
    if single and table.names is None:
        return data.name
    if single and None in sources:
        return plan.labels[0]
    if single:
        return data.columns.view() if len(sources) == data.shape[1] else data.columns[sources]
    if None in sources:
        return pd.Index(plan.names(table, single), tupleize_cols=False)
    columns = data.columns[sources]
    levels = [columns.get_level_values(level) for level in range(columns.nlevels)]
    return pd.MultiIndex.from_arrays([*levels, plan.labels])


def assemble(results: list[Any], index: Any, header: Any) -> Any:
    # Naming the type keeps pandas from reading a user's objects as text or times.
    if not isinstance(header, pd.Index):
        return pd.Series(results[0], index, results[0].dtype, header, copy=False)
    if len(results) == 1 and isinstance(lone := results[0], np.ndarray):
        return pd.DataFrame(lone[:, np.newaxis], index, header, lone.dtype, copy=False)
    columns = [pd.Series(r, index, object) if r.dtype == object else r for r in results]
    frame = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    frame.columns = header
    return frame


def compute(options: Options, plan: tables.Plan) -> list[Any]:
    """An array that pandas takes for each job."""
    plan = plan._replace(keys=[as_key(key) for key in plan.keys])
    results = tables.compute(options, plan, _form)
    return [_array(job, result) for job, result in zip(plan.jobs, results, strict=True)]


def as_key(key: Any) -> Any:
    """A key needs only equality, so codes serve for categories, periods and intervals."""
    dtype = getattr(key, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return getattr(key, "array", key).codes
    return pd.factorize(key)[0] if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype) else key


def _form(values: Any) -> Form:
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return "arrow"
    return "masked" if getattr(dtype, "na_value", None) is pd.NA else "numpy"


def _array(job: Job, result: Any) -> Any:
    form = _form(job.values)
    if form == "arrow":
        from . import arrow

        return pd.arrays.ArrowExtensionArray(arrow.to_array(job, result))
    if isinstance(job.statistic, Aggregate):
        dtype = job.statistic.dtype
        if form == "numpy" or (dtype is not None and np.dtype(dtype).kind not in "iufb"):
            is_text = dtype is not None and np.dtype(dtype).kind in "US"
            return _columns.from_objects(result, object if is_text else dtype)
        result = tables.with_mask(result, job.statistic)
    if form == "numpy":
        return result
    values, mask = result
    if values.dtype.kind == "f":
        return pd.arrays.FloatingArray(values, mask)
    if values.dtype.kind in "iu":
        return pd.arrays.IntegerArray(values, mask)
    return pd.arrays.BooleanArray(values, mask) if values.dtype.kind == "b" else values
