"""Polars Series and DataFrames, which cross as Arrow data; and LazyFrames, as expressions."""

from __future__ import annotations

from typing import Any

import polars as pl

from .._engine import Call, Lone
from . import polars_expr, tables


class _Table(tables.Table):
    def adopt(self, column: Any, role: str) -> Any:
        if not isinstance(column, pl.Expr):
            return column
        if self.names is None:
            raise TypeError(f"{role} is an expression, but the data is a Series; pass a Series")
        selected = self.data.select(column)
        if selected.width != 1:
            raise ValueError(f"{role} selects {selected.width} columns; it must select one")
        return selected.to_series()


def run_lone(data: Any, lone: Lone) -> Any:
    return pl.Series(lone.run(data, "arrow")).alias(data.name) if type(data) is pl.Series else None


def run(data: Any, call: Call) -> Any:
    tables.check_axis(call, data)
    if isinstance(data, pl.Expr | pl.LazyFrame):
        return polars_expr.run(data, call)
    if not isinstance(data, pl.Series | pl.DataFrame):
        raise TypeError(
            f"the data is a {type(data).__name__}; use a Series, a frame or an expression"
        )
    if isinstance(data, pl.DataFrame):
        call = polars_expr.with_plain_names(call)
    table = _Table(data, data.columns if isinstance(data, pl.DataFrame) else None, len(data))
    plan = tables.plan(table, call)
    results = tables.compute(call.options, plan, lambda _: "arrow")
    if call.single and isinstance(data, pl.Series):
        return polars_expr.to_series(plan.jobs[0], results[0], data.name)
    names = map(str, plan.names(table, call.single))
    first, *rest = map(polars_expr.to_series, plan.jobs, results, names)
    return first.to_frame().hstack(rest) if rest else first.to_frame()
