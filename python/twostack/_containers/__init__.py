"""One adapter for each kind of container. Each imports its library only when it is used."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .. import _engine
from .._columns import is_arrow, library
from .._engine import Call, Lone
from .._native import Stat
from .._options import Options
from . import arrays, features, tables

_ADAPTERS = {
    "pandas": "pandas",
    "polars": "polars",
    "pyarrow": "arrow",
    "xarray": "xarray",
}


@cache
def _adapter(name: str) -> Any:
    return import_module(f".{name}", __name__)


def hold(data: Any) -> Any:
    """`data` in a form that can be read many times, which an Arrow stream may not be."""
    if type(data) is not np.ndarray and library(data) in ("", "pyarrow") and is_arrow(data):
        return _adapter("arrow").hold(data)
    return data


def table(data: Any, dim: Hashable = None) -> tables.Table:
    """Data in memory as named columns, or as one column that has no name."""
    if isinstance(data, Mapping) and not library(data):
        return arrays.Columns(data)
    package = library(data := hold(data))
    if package == "dask":
        raise TypeError("this table must be in memory, but it is in Dask; call compute() on it")
    if package == "xarray":
        return _adapter(package).table(data, dim)  # type: ignore[no-any-return]
    if package in _ADAPTERS:
        return _adapter(_ADAPTERS[package]).table(data)  # type: ignore[no-any-return]
    return tables.Table(data, None, None)


def run_lone(data: Any, lone: Lone, statistic: Stat, options: Options) -> Any:
    """The result of `statistic`, or None if `data` is not a plain series."""
    if type(data) is np.ndarray:
        return _engine.run_lone(data, lone, statistic, options, "numpy") if data.ndim == 1 else None
    if (package := library(data)) in ("pandas", "polars"):
        return _adapter(package).run_lone(data, lone, statistic, options)
    return None


def compute(data: Any, request: features.Request) -> Any:
    """A feature set's results, in the kind of table that `data` is."""
    package = library(data)
    if request.dim is not None and package != "xarray":
        raise TypeError(f"dim is {request.dim!r}, but it is only for xarray; use axis for arrays")
    if package == "dask":
        return _adapter("dask_frame").compute(data, request)
    if package == "polars":
        return _adapter(package).compute(data, request)
    if package == "xarray":
        return _adapter(package).compute(data, request, _compute_arrays)
    if isinstance(data, Mapping):
        return _compute_arrays(data, request)
    return features.compute(table(data), request)


def _compute_arrays(data: Mapping[Any, Any], request: features.Request) -> Any:
    if any(library(data.get(name)) == "dask" for name in request.definition.native().columns):
        return _adapter("dask_array").compute(data, request)
    return arrays.compute(data, request)


def run(data: Any, call: Call) -> Any:
    """The results of `call`, in the kind of container that `data` is."""
    if type(data) is np.ndarray and call.dim is None:
        return arrays.run(data, call)
    package = library(data)
    if call.dim is not None and package != "xarray":
        raise TypeError(
            f"dim is {call.dim!r} but the data is a {type(data).__name__}; "
            "dim is for xarray, and axis for arrays"
        )
    if package == "dask":
        name = "dask_array" if hasattr(type(data), "blocks") else "dask_frame"
        return _adapter(name).run(data, call)
    if package in _ADAPTERS:
        return _adapter(_ADAPTERS[package]).run(data, call)
    return _adapter("arrow").run(data, call) if is_arrow(data) else arrays.run(data, call)
