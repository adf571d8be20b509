"""Polars Series and DataFrames, which cross as Arrow data; and LazyFrames, as expressions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from .. import _engine
from .._engine import Call, Lone
from .._native import Stat
from .._options import Options
from . import features, polars_expr, tables


class _Table(tables.Table):
    def frame(self, results: dict[str, Any], columns: Sequence[Any], rows: tables.Table) -> Any:
        return pl.DataFrame([pl.Series(result).alias(name) for name, result in results.items()])

    def adopt(self, column: Any, role: str) -> Any:
        if not isinstance(column, pl.Expr):
            return column
        if self.names is None:
            raise TypeError(f"{role} is an expression, but the data is a Series; pass a Series")
        selected = self.data.select(column)
        if selected.width != 1:
            raise ValueError(f"{role} selects {selected.width} columns; it must select one")
        return selected.to_series()


def table(data: Any) -> tables.Table:
    if isinstance(data, pl.Expr):
        raise TypeError("an expression is no table; use a DataFrame")
    data = data.collect() if isinstance(data, pl.LazyFrame) else data
    return _Table(data, data.columns if isinstance(data, pl.DataFrame) else None, len(data))


def compute(data: Any, request: features.Request) -> Any:
    if not isinstance(data, pl.LazyFrame):
        return features.compute(table(data), request)
    schema = data.collect_schema()
    # Computing on no rows gives the result's types, and reports a wrong name or type now.
    empty = compute(pl.DataFrame(schema=schema), request)
    read = request.definition.native().columns or schema.names()[:1]
    return data.select(pl.selectors.by_name(read)).map_batches(
        partial(compute, request=request),
        schema=empty.schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        streamable=False,
    )


def run_lone(data: Any, lone: Lone, statistic: Stat, options: Options) -> Any:
    if type(data) is not pl.Series:
        return None
    return pl.Series(_engine.run_lone(data, lone, statistic, options, "arrow")).alias(data.name)


def run(data: Any, call: Call) -> Any:
    tables.check_axis(call.axis, data)
    if isinstance(data, pl.Expr | pl.LazyFrame):
        return polars_expr.run(data, call)
    if not isinstance(data, pl.Series | pl.DataFrame):
        raise TypeError(
            f"the data is a {type(data).__name__}; use a Series, a frame or an expression"
        )
    if isinstance(data, pl.DataFrame):
        call = polars_expr.with_plain_names(call)
    source = table(data)
    plan = tables.plan(source, call)
    results = tables.compute(call.options, plan, lambda _: "arrow")
    if call.single and isinstance(data, pl.Series):
        return polars_expr.to_series(plan.jobs[0], results[0], data.name)
    names = map(str, plan.names(source, call.single))
    first, *rest = map(polars_expr.to_series, plan.jobs, results, names)
    return first.to_frame().hstack(rest) if rest else first.to_frame()
