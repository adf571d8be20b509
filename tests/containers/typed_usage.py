"""Read by mypy, not run: a result has its container's type."""

from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import twostack as ts
import xarray as xr
from numpy.typing import NDArray
from typing_extensions import assert_type


def arrays(array: NDArray[np.int32], masked: "np.ma.MaskedArray[Any, np.dtype[Any]]") -> None:
    assert_type(ts.rolling([1, 2], 2).mean(), NDArray[Any])
    assert_type(ts.rolling(array, 2, min_periods=1).mean(), NDArray[Any])
    ts.rolling(masked, 2).mean().filled(0)


def pandas(series: "pd.Series[int]", frame: pd.DataFrame) -> None:
    assert_type(ts.rolling(series, 2).mean(), "pd.Series[float]")
    assert_type(ts.rolling(frame, "1h", times="t").quantile(0.5), pd.DataFrame)


def polars(series: pl.Series, frame: pl.DataFrame, lazy: pl.LazyFrame) -> None:
    assert_type(ts.rolling(series, 2).mean(), pl.Series)
    assert_type(ts.rolling(frame, 2).agg("mean"), pl.DataFrame)
    assert_type(ts.rolling(lazy, 2).mean(), pl.LazyFrame)
    assert_type(ts.rolling(pl.col("x"), 2).std().over("k"), pl.Expr)


def others(cube: xr.DataArray, dataset: xr.Dataset, array: da.Array, frame: dd.DataFrame) -> None:
    assert_type(ts.rolling(cube, 2, dim="time").mean(), xr.DataArray)
    assert_type(ts.rolling(dataset, 2, dim="time").mean(), xr.Dataset)
    assert_type(ts.rolling(array, 2).mean(), da.Array)
    assert_type(ts.rolling(frame, 2).mean(), dd.DataFrame)
