"""The same cases through every container: each must give the bits that NumPy arrays give."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import twostack as ts
import xarray as xr

ROWS = 90
CUTS = [0, 0, 1, 8, 8, 11, 14, 50, 52, 90, 90]
_random = np.random.default_rng(1)
X = np.where(_random.random(ROWS) < 0.1, np.nan, _random.normal(1e3, 1, ROWS))
COLUMNS = {
    "x": X,
    "y": _random.normal(size=ROWS),
    "t": np.datetime64("2024-01-25", "us")
    + np.cumsum(_random.integers(0, 3, ROWS)) * 43200 * 10**6,
    "n": np.cumsum(_random.integers(0, 3, ROWS)) / 10,
    "k": _random.choice(["a", "b", "rare"], ROWS, p=[0.6, 0.3, 0.1]),
    "j": _random.integers(0, 2, ROWS),
}
TOTAL = ts.Aggregate(empty=float, combine=lambda older, newer: older + newer)

CASES = {
    "sum": (7, {"min_periods": 3}, "sum"),
    "std": (20, {"min_periods": 2}, "std"),
    "count": (5, {}, "count"),
    "distinct": (5, {"closed": "left"}, "distinct"),
    "median, centred": (6, {"center": True, "min_periods": 1}, "median"),
    "kurt, both ends": (9, {"closed": "both", "min_periods": 4}, "kurt"),
    "var, no ends": (9, {"closed": "neither", "min_periods": 2}, "var"),
    "ahead": (10, {"offset": 10, "min_periods": 2}, "std"),
    "behind": (4, {"offset": -9, "min_periods": 1}, "mean"),
    "argmax": (12, {"min_periods": 1, "first_row": 5}, "argmax"),
    "argmin by key, centred": (5, {"by": "k", "center": True, "min_periods": 1}, "argmin"),
    "slope by key": (6, {"by": "k", "min_periods": 2}, "slope"),
    "std by two keys": (4, {"by": ["k", "j"], "min_periods": 2}, "std"),
    "step": (4, {"step": 7, "min_periods": 1}, "max"),
    "propagate": (3, {"nan_policy": "propagate"}, "sum"),
    "huge": (10**18, {"min_periods": 1}, "mean"),
    "corr": (8, {"min_periods": 3}, "corr"),
    "duration": ("72h", {"times": "t"}, "std"),
    "duration by key": ("5d", {"times": "t", "by": "k"}, "var"),
    "ties": ("1d", {"times": "t", "ties": "include"}, "sum"),
    "duration, centred": ("4d", {"times": "t", "center": True, "by": "j"}, "mean"),
    "duration ahead": ("2d", {"times": "t", "offset": "3d"}, "std"),
    "duration behind": ("2d", {"times": "t", "offset": "-3d"}, "std"),
    "month": ("1mo", {"times": "t", "tz": "Europe/Oslo"}, "std"),
    "span": (ts.Span(0.3), {"times": "n", "closed": "both"}, "sum"),
    "own aggregate": (5, {"by": "k", "min_periods": 2}, TOTAL),
    "all so far": (None, {}, "mean"),
    "bounds": (ts.Bounds(np.arange(ROWS) // 2, np.arange(ROWS)), {}, "max"),
}


class Kind(NamedTuple):
    """`data()` is what rolls, `column(name)` gives another column, and `read` gives floats."""

    data: Callable[[], Any]
    column: Callable[[str], Any]
    read: Callable[[Any], Any]


def pieces(frame):
    return [frame.iloc[start:end] for start, end in pairwise(CUTS)]


FRAME = pd.DataFrame(COLUMNS, index=np.arange(ROWS) % 7)
POLARS = pl.DataFrame(COLUMNS)
DASK = dd.from_map(lambda at: pieces(FRAME)[at], range(len(CUTS) - 1), meta=FRAME.iloc[:0])
CHUNKS = (tuple(np.diff(CUTS).tolist()),)
DATASET = xr.Dataset({"x": ("row", X)}, {k: ("row", v) for k, v in COLUMNS.items() if k != "x"})


def with_nulls(result):
    return result.to_numpy(float, na_value=np.nan)


def arrow_chunks(name):
    padded = pa.array(np.concatenate([COLUMNS[name][:3], COLUMNS[name]]))
    return pa.chunked_array([padded[3:10], padded[10:10], padded[10:]])


def numpy_column(name):
    return COLUMNS[name]


KINDS = {
    "list": Kind(X.tolist, lambda name: COLUMNS[name].tolist(), np.asarray),
    "masked": Kind(lambda: np.ma.array(X), numpy_column, lambda r: r.astype(float).filled(np.nan)),
    "pandas Series": Kind(lambda: FRAME["x"], FRAME.get, np.asarray),
    "pandas DataFrame": Kind(lambda: FRAME, str, lambda r: r["x"]),
    "pandas nullable": Kind(
        lambda: pd.Series(pd.arrays.FloatingArray(X, np.zeros(ROWS, bool)), FRAME.index),
        FRAME.convert_dtypes().get,
        with_nulls,
    ),
    "pandas on Arrow": Kind(
        lambda: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(X))),
        lambda name: pd.Series(pd.arrays.ArrowExtensionArray(arrow_chunks(name))),
        with_nulls,
    ),
    "Polars Series": Kind(lambda: POLARS["x"], POLARS.get_column, np.asarray),
    "Polars DataFrame": Kind(lambda: POLARS, str, lambda r: r["x"]),
    "Polars LazyFrame": Kind(POLARS.lazy, str, lambda r: r.collect()["x"]),
    "Polars expression": Kind(lambda: pl.col("x"), pl.col, lambda r: POLARS.select(r)["x"]),
    "Arrow array": Kind(lambda: pa.array(X), lambda name: pa.array(COLUMNS[name]), np.asarray),
    "Arrow chunks": Kind(lambda: arrow_chunks("x"), arrow_chunks, np.asarray),
    "Arrow table": Kind(lambda: pa.table(COLUMNS), str, lambda r: r["x"]),
    "xarray": Kind(lambda: DATASET["x"], str, np.asarray),
    "xarray Dataset": Kind(lambda: DATASET, str, lambda r: r["x"]),
    "Dask xarray": Kind(lambda: DATASET["x"].chunk(row=13), str, np.asarray),
    "Dask Series": Kind(lambda: DASK["x"], lambda name: DASK[name], lambda r: r.compute()),
    "Dask DataFrame": Kind(lambda: DASK, str, lambda r: r["x"].compute()),
    "Dask Array": Kind(
        lambda: da.from_array(X, CHUNKS), lambda name: da.from_array(COLUMNS[name], 31), np.asarray
    ),
    "Dask Array beside NumPy": Kind(lambda: da.from_array(X, CHUNKS), numpy_column, np.asarray),
}


def roll(data, column, case):
    window, options, statistic = case
    options = dict(options)
    for name in {"times", "by"} & set(options):
        given = options[name]
        options[name] = [column(key) for key in given] if type(given) is list else column(given)
    rolling = ts.rolling(data, window, **options)
    if isinstance(data, pd.DataFrame | pl.DataFrame | pl.LazyFrame | pa.Table | dd.DataFrame):
        return rolling.agg(x=(("x", "y") if statistic == "corr" else "x", statistic))
    return rolling.corr(column("y")) if statistic == "corr" else rolling.agg(statistic)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_container_gives_numpys_bits(kind, case):
    make, column, read = KINDS[kind]
    data = make()
    if kind.startswith("Dask") and case == "bounds":
        with pytest.raises(ValueError, match="partitions to one worker"):
            roll(data, column, CASES[case])
        return
    result = roll(data, column, CASES[case])
    bases = {"list": np.ndarray, "Arrow array": pa.Array, "Polars expression": pl.Expr}
    assert isinstance(result, bases.get(kind, type(data)))
    expected = roll(X, numpy_column, CASES[case])
    assert np.isfinite(expected).any()
    np.testing.assert_array_equal(np.asarray(read(result), dtype=float), expected)
