"""One adapter for each kind of container. Each imports its library only when it is used."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .._columns import is_arrow, library
from .._engine import Call, Lone
from . import arrays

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


def run_lone(data: Any, lone: Lone) -> Any:
    """The result of `lone`, or None if `data` is not a plain series."""
    if type(data) is np.ndarray:
        return lone.run(data, "numpy") if data.ndim == 1 else None
    package = library(data)
    return _adapter(package).run_lone(data, lone) if package in ("pandas", "polars") else None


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
