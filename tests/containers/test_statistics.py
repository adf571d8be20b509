"""The statistics that read times or many columns give an array's results in every container."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import twostack as ts
import xarray as xr
from numpy.testing import assert_array_equal

RNG = np.random.default_rng(0)
COLUMNS = {
    "t": np.datetime64("2025-01-01", "ms") + RNG.integers(0, 3000, 90).cumsum(),
    "k": RNG.integers(0, 2, 90),
    **{name: RNG.integers(0, 9, 90).astype(float) for name in "yab"},
}
TABLES = {
    "pandas": (pd.DataFrame, lambda result: result),
    "polars": (pl.DataFrame, pl.DataFrame.to_pandas),
    "lazy polars": (pl.LazyFrame, lambda result: result.collect().to_pandas()),
    "arrow": (pa.table, pa.Table.to_pandas),
    "dask": (lambda data: dd.from_pandas(pd.DataFrame(data), 4), lambda result: result.compute()),
    "xarray": (
        lambda data: xr.Dataset({name: ("row", column) for name, column in data.items()}),
        lambda result: result.drop_vars(["t", "k"], errors="ignore").to_pandas(),
    ),
}
AGGREGATES = [
    *("wma", "sem", "mad", "mode", "rate", "time_weighted_mean", "intercept", "residual"),
    ("argmax", {"relative": True}),
    ("ewm_std", {"halflife": "5s"}),
    ("ewm_sum", {"span": 4}),
]


def own(data, window):
    return ts.rolling(data, window, times=COLUMNS["t"], by=COLUMNS["k"])


@pytest.mark.parametrize("window", [7, "20s"])
@pytest.mark.parametrize("kind", TABLES)
def test_tables(kind, window):
    make, read = TABLES[kind]
    table = make({name: COLUMNS[name] for name in "tky"})
    rolling, array = ts.rolling(table, window, times="t", by="k"), own(COLUMNS["y"], window)
    for aggregate in AGGREGATES:
        got = read(rolling.agg(result=aggregate)).iloc[:, 0]
        assert_array_equal(got.astype(float), array.agg(result=aggregate)["result"], str(aggregate))

    rolling = ts.rolling(make(COLUMNS), window, times="t", by="k")
    wanted = array.ols([COLUMNS["a"], COLUMNS["b"]])
    assert_array_equal(read(rolling.ols(["a", "b"])).iloc[:, -5:].T, list(wanted.values()))
    matrices = own([COLUMNS[name] for name in "yab"], window).corr_matrix()
    assert_array_equal(read(rolling.corr_matrix()).to_numpy().reshape(90, 3, 3), matrices)


@pytest.mark.parametrize("decay", [{"span": 9, "adjust": False}, {"halflife": "9s"}], ids=str)
@pytest.mark.parametrize("kind", TABLES)
def test_exponential_weights_over_all_rows(kind, decay):
    make, read = TABLES[kind]
    table = make({name: COLUMNS[name] for name in "tky"})
    wanted = ts.ewm(COLUMNS["y"], times=COLUMNS["t"], by=COLUMNS["k"], **decay).std()
    assert_array_equal(read(ts.ewm(table, times="t", by="k", **decay).std())["y"], wanted)


def test_polars_expressions():
    frame = pl.DataFrame(COLUMNS)
    fit = ts.rolling(pl.col("y"), 7).ols([pl.col("a"), "b"]).over("k")
    wanted = own(COLUMNS["y"], 7).ols({name: COLUMNS[name] for name in "ab"})
    got = frame.select(fit.struct.unnest())
    assert got.columns == list(wanted)
    assert_array_equal(got.to_numpy().T, list(wanted.values()))
    rates = frame.select(ts.rolling(pl.col("y"), 7, times="t").rate().over("k")).to_series()
    assert_array_equal(rates, own(COLUMNS["y"], 7).rate())


def test_labelled_and_lazy_arrays():
    block = np.column_stack([COLUMNS[name] for name in "yab"])
    wanted = ts.rolling(block, 7, axis=0).cov_matrix()
    assert_array_equal(ts.rolling(da.from_array(block, (20, 2)), 7, axis=0).cov_matrix(), wanted)
    labelled = xr.DataArray(block, {"asset": list("yab")}, ("day", "asset"))
    matrices = ts.rolling(labelled, 7, dim="day").cov_matrix()
    assert matrices.dims == ("day", "asset", "asset_other")
    assert_array_equal(matrices.sel(asset="y", asset_other="b"), wanted[:, 0, 2])

    fit = ts.rolling(block[:, 0], 7).ols(block[:, 1:])
    lazy = ts.rolling(da.from_array(block[:, 0], 20), 7).ols(da.from_array(block[:, 1:], 30))
    assert_array_equal(lazy["x1"], fit["x1"])
    assert_array_equal(ts.rolling(labelled, 7, dim="day").ols(block[:, 1:])["x1"][:, 0], fit["x1"])


def test_the_mode_of_text_is_text():
    words = ["b", "a", None, "b", "c", "c"]
    wanted = ["b", "a", "a", "a", "b", "c"]
    assert ts.rolling(pl.Series(words), 3, min_periods=1).mode().to_list() == wanted
    assert ts.rolling(pd.Series(words), 3, min_periods=1).mode().tolist() == wanted
    assert ts.rolling(words, 3, min_periods=1).mode().tolist() == wanted
