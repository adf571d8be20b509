"""The regressors of `ols`, in whatever form they are given, as named columns."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import _columns
from . import tables


def named(regressors: Any) -> list[tuple[Hashable, Any]]:
    """The name of each regressor, with its column or, for a column of the data, its name again."""
    if _columns.library(regressors) == "xarray" and hasattr(type(regressors), "data_vars"):
        return list(regressors.data_vars.items())
    if (names := tables.column_names(regressors)) is not None:
        if hasattr(type(regressors), "collect"):
            regressors = regressors.collect()
        if len(set(names)) < len(names):
            raise ValueError("two regressors have the same name; rename one")
        return [(name, regressors[name]) for name in names]
    if isinstance(regressors, list | tuple) and not all(map(_is_regressor, regressors)):
        regressors = _columns.to_array(regressors, "the regressors")
    if isinstance(regressors, list | tuple):
        columns = list(regressors)
    elif (ndim := getattr(regressors, "ndim", 1)) > 2:
        raise ValueError(
            f"the regressors have {ndim} dimensions; use an array of rows by regressors, "
            "or a dict of arrays with the data's shape"
        )
    elif ndim == 2:
        columns = [regressors[:, index] for index in range(regressors.shape[1])]
    else:
        columns = [regressors]
    return [(_name(column, index), column) for index, column in enumerate(columns)]


def _is_regressor(item: object) -> bool:
    """Whether an item of a list is a name or a column, and not a value or a row of them."""
    return isinstance(item, str) or (_columns.is_column(item) and not isinstance(item, list))


def _name(column: Any, index: int) -> Hashable:
    if np.isscalar(column):
        name: Hashable = column
    elif _columns.library(column) == "polars" and hasattr(type(column), "meta"):
        name = column.meta.output_name(raise_if_undetermined=False)
    elif hasattr(type(column), "blocks") or hasattr(type(column), "dims"):
        # A Dask array's name is a token, and the columns of one xarray object share theirs.
        name = None
    else:
        name = getattr(column, "name", None)
    return f"x{index}" if name is None or name == "" else name
