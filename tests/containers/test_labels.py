"""Windows at other times, in every container."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import twostack as ts
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal
from test_dask import events, split
from test_data_forms import TABLES, column


def minutes(*counts):
    return np.array(counts, "M8[m]").astype("M8[us]")


EVENTS = {"t": minutes(0, 10, 20, 20), "card": np.array([*"abaa"]), "x": 2.0 ** np.arange(4)}
LABELS = {"t": minutes(20, 5, 70, 30), "card": np.array([*"abac"])}


@pytest.mark.parametrize("labels", [dict, pd.DataFrame, pl.LazyFrame, pa.table])
@pytest.mark.parametrize("kind", TABLES)
def test_a_table_at_a_table_of_any_kind(kind, labels):
    rolling = ts.rolling(TABLES[kind](EVENTS), "1h", times="t", by="card", at=labels(LABELS))
    result = rolling.agg(total=("x", "sum"), n=("x", "count"))
    np.testing.assert_array_equal(column(result, "total"), [13, np.nan, 12, np.nan])
    assert column(result, "n").tolist() == [3, 0, 2, 0]


def test_pandas_results_have_the_index_of_the_labels():
    frame, labels = pd.DataFrame(EVENTS), pd.DataFrame(LABELS, index=[9, 9, 4, 1])
    # Each table numbers its categories in its own way.
    frame["card"] = pd.Categorical(frame["card"], [*"ba"])
    labels["card"] = labels["card"].astype("category")
    result = ts.rolling(frame["x"], 1, times=frame["t"], by=frame["card"], at=labels).last()
    assert_series_equal(result, pd.Series([8, np.nan, 8, np.nan], labels.index, name="x"))

    series, times = frame.set_index("t")["x"], pd.DatetimeIndex(LABELS["t"])
    expected = pd.Series([3.0, 1, 12, 14], times, name="x")
    for at in (
        times,
        pd.Series(0.0, times),
        pd.DataFrame({"y": 0}, times),
        pd.Series(times, times),
    ):
        assert_series_equal(ts.rolling(series, "30m", closed="left", at=at).sum()[:2], expected[:2])


def test_arrays_and_expressions_at_a_column_of_times():
    grid, expected = np.stack([EVENTS["x"], -EVENTS["x"]], 1), np.array([15, 1, 12, 15])
    for data in (grid, da.from_array(grid, 1)):
        result = ts.rolling(data, "1h", times=EVENTS["t"], at=LABELS["t"], axis=0).sum()
        np.testing.assert_array_equal(result, np.stack([expected, -expected], 1))
    total = ts.rolling(pl.col("x"), "1h", times="t", at=pl.Series(LABELS["t"])).sum()
    assert pl.DataFrame(EVENTS).select(total)["x"].to_list() == expected.tolist()

    cube = xr.DataArray(grid, {"time": EVENTS["t"], "side": ["in", "out"]}, ("time", "side"))
    for at in (LABELS["t"], xr.Dataset(coords={"time": LABELS["t"]})):
        result = ts.rolling(cube, "1h", dim="time", at=at).sum()
        assert result.sel(side="in", time=LABELS["t"][2]) == 12


@pytest.mark.parametrize("seed", range(24))
def test_random_windows_over_random_partitions(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    frame = events(400, seed, pick("0min", "20min", "20min"))
    labels = events(450, seed + 100).sample(80, random_state=seed).drop(columns="x")
    window = pick(3, 40, "2h", "1d")
    options = {
        "times": "t",
        "by": pick(None, "k"),
        "at": pick(labels, labels, None),
        "min_periods": 1,
        "closed": pick("right", "left"),
        "center": pick(False, False, True),
    }
    if isinstance(window, str):
        options |= {"warm_up": pick(False, True), "prevailing": pick(False, True)}
    names = {name: ("x", name) for name in ("sum", "std", "argmin", "count")}
    lazy = split(frame, sorted(random.integers(0, 400, 6)))
    assert_frame_equal(
        ts.rolling(lazy, window, **options).agg(**names).compute(),
        ts.rolling(frame, window, **options).agg(**names),
        check_exact=True,
    )


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        (
            {"times": "t", "by": "card", "at": {"t": LABELS["t"]}},
            ValueError,
            "by is 'card'.*at has",
        ),
        ({"times": "t", "by": "card", "at": LABELS["t"]}, ValueError, "no named columns"),
        ({"times": "t", "by": EVENTS["card"], "at": LABELS}, ValueError, "by has no name"),
        ({"times": "t", "at": {"when": LABELS["t"]}}, ValueError, "times is 't'.*'when'"),
        ({"times": "t", "at": LABELS["t"][0]}, TypeError, "at is.*a list of their times"),
        ({"at": LABELS}, ValueError, "give times"),
        ({"times": "t", "at": dd.from_dict(LABELS, 1)}, TypeError, "must be in memory"),
    ],
)
def test_an_error_names_its_cause(options, error, words):
    with pytest.raises(error, match=words):
        ts.rolling(pd.DataFrame(EVENTS), 2, **options).agg(total=("x", "sum"))
