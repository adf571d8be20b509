import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import twostack as ts
from pandas.testing import assert_frame_equal, assert_series_equal


@pytest.fixture
def sales():
    return pd.DataFrame(
        {
            "t": pd.to_datetime([0, 10, 20, 50, 90], unit="m"),
            "card": ["a", "b", "a", None, "a"],
            "amount": [1.0, 2.0, 4.0, 8.0, 16.0],
            "shop": pd.Categorical(["p", "q", "q", None, "q"]),
        },
        index=pd.Index([3, 3, 1, 1, 0], name="id"),
    )


def test_a_grouped_result_can_be_assigned_back_despite_duplicate_labels(sales):
    result = ts.rolling(sales, "1h", times="t", by="card").agg(
        spent=("amount", "sum"), shops=("shop", "distinct")
    )
    expected = pd.DataFrame({"spent": [1.0, 2, 5, 8, 16], "shops": [1, 1, 2, 0, 1]}, sales.index)
    assert_frame_equal(result, expected)
    sales["spent"] = result["spent"]
    assert sales["spent"].tolist() == [1, 2, 5, 8, 16]


def test_frames_match_pandas_own_layout():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=pd.Index([*"aba"], name="c"))
    assert_frame_equal(ts.rolling(frame, 2).sum(), frame.rolling(2).sum())
    assert_frame_equal(ts.rolling(frame, 2, step=3).sum(), frame.rolling(2, step=3).sum())
    frame = frame.iloc[:, :2].rename_axis(columns=None)
    both = ["min", "max"]
    assert_frame_equal(ts.rolling(frame, 2).agg(both), frame.rolling(2).agg(both))
    assert_frame_equal(ts.rolling(frame["a"], 2).agg(both), frame["a"].rolling(2).agg(both))
    assert_series_equal(ts.rolling(frame["a"], 2).max(), frame["a"].rolling(2).max())
    assert list(ts.rolling(frame["a"], 2).quantile([0.25, 0.5])) == [0.25, 0.5]
    assert list(ts.rolling(frame, 2).agg(["min"], top=("a", "max"))) == ["a_min", "b_min", "top"]


def test_the_times_and_keys_are_left_out(sales):
    assert list(ts.rolling(sales, "1h", times="t", by=["card", "shop"]).sum()) == ["amount"]


def test_a_day_follows_the_zone_of_the_index():
    index = pd.date_range("2024-03-30 12:00", periods=25, freq="h", tz="Europe/Oslo")
    series = pd.Series(1.0, index)
    assert ts.rolling(series, "1d").count().iloc[-1] == 23
    assert ts.rolling(series, "24h").count().iloc[-1] == 24
    assert ts.rolling(series, "1d", tz="UTC").count().iloc[-1] == 24


def test_a_row_window_ignores_an_unsorted_time_index():
    series = pd.Series([1.0, 2.0], pd.to_datetime(["2024-02-01", "2024-01-01"]))
    assert ts.rolling(series, 2).sum().iloc[-1] == 3


def test_levels_of_the_index_can_be_named(sales):
    series = sales.set_index(["card", "t"])["amount"]
    assert ts.rolling(series, "1h", times="t", by="card").sum().tolist() == [1, 2, 5, 8, 16]


@pytest.mark.parametrize(
    ("given", "sums", "counts"),
    [
        ("int32", "float64", "int64"),
        ("float32", "float32", "int64"),
        ("category", "float64", "int64"),
        ("Int8", "Int64", "Int64"),
        ("Float32", "Float32", "Int64"),
        ("uint8[pyarrow]", "uint64[pyarrow]", "int64[pyarrow]"),
    ],
)
def test_a_result_has_nulls_if_its_column_has(given, sums, counts):
    frame = pd.DataFrame({"x": pd.Series([1, 2, 4], dtype=given), "plain": [1, 2, 4]})
    result = ts.rolling(frame, 2).sum()
    assert_series_equal(result["x"], pd.Series([None, 3, 6], dtype=sums, name="x"))
    assert result["plain"].dtype == "float64"
    assert ts.rolling(frame["x"], 2).count().dtype == counts


def test_large_integers_and_booleans_stay_exact():
    large = pd.Series([2**62 + 1, None, 2], dtype="Int64")
    assert ts.rolling(large, 3, min_periods=1).sum().iloc[-1] == 2**62 + 3
    assert ts.rolling(large.array, 1).max().equals(large.array)
    flags = pd.Series([True, False, None], dtype="boolean")
    assert_series_equal(ts.rolling(flags, 1).any(), flags)


def test_nan_stays_apart_from_null():
    series = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([1.0, np.nan, None, 2.0])))
    result = ts.rolling(series, 1, nan_policy="propagate").sum()
    assert str(pa.array(result.array).to_pylist()) == "[1.0, nan, None, 2.0]"


@pytest.mark.parametrize("dtype", [object, "str", "string[python]", "string[pyarrow]", "category"])
def test_text_is_counted_and_groups(dtype):
    text = pd.Series(["a", "b", None, "a"], dtype=dtype)
    assert ts.rolling(text, 3).distinct().tolist() == [1, 2, 2, 2]
    assert ts.rolling(pd.Series([1, 2, 4, 8]), None, by=text).sum().tolist() == [1, 2, 4, 9]


def test_periods_are_keys():
    months = pd.Series(pd.PeriodIndex(["2024-01", "2024-02", "2024-01"], freq="M"))
    assert ts.rolling(pd.Series([1, 2, 4]), None, by=months).sum().tolist() == [1, 2, 5]


@pytest.mark.parametrize(
    "key",
    [
        pd.PeriodIndex(["2024-01", "2024-02", "2024-01"], freq="M"),
        pd.cut([1, 9, 1], 2),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (1, "a")]),
    ],
)
def test_pandas_own_kinds_of_key_group_an_array(key):
    assert ts.rolling([1, 2, 4], None, by=key).sum().tolist() == [1, 2, 5]


def test_nulls_and_large_integers_survive_the_way_through_numpy():
    large = pd.Index([2**62 + 1, None, 2**62], dtype="Int64")
    assert ts.rolling(large, 3).distinct().tolist() == [1, 1, 2]
    weights = pd.Series([1, None], dtype="Float64")
    rolling = ts.rolling([[3.0, 5.0]], None, nan_policy="propagate")
    assert rolling.weighted_mean(weights).tolist() == [[3, 3]]


def test_a_tuple_that_names_a_column_is_no_pair_of_columns():
    frame = pd.DataFrame({("a", "x"): [1.0, 2.0], ("a", "y"): [4.0, 2.0]})
    result = ts.rolling(frame, 2).agg(sum=(("a", "x"), "sum"), r=(tuple(frame.columns), "corr"))
    assert result.iloc[-1].tolist() == [3, -1]


def test_a_step_beyond_the_data_keeps_the_first_row():
    series = pd.Series(1.0, pd.date_range("2025-03-01", periods=3))
    assert ts.rolling(series, 1, step=10**30).sum().to_dict() == {series.index[0]: 1}


def test_an_own_aggregate_keeps_nulls_and_objects():
    total = ts.Aggregate(empty=int, combine=lambda a, b: a + b, dtype="int64")
    for dtype in ("Int64", "int64[pyarrow]"):
        result = ts.rolling(pd.Series([1, 2, 4], dtype=dtype), 2).agg(total)
        assert_series_equal(result, pd.Series([None, 3, 6], dtype=dtype))
    join = ts.Aggregate(empty=str, combine=lambda a, b: a + b)
    assert ts.rolling(pd.Series([*"abc"]), 2).agg(join).tolist() == [None, "ab", "bc"]


def test_objects_join_a_frame_with_duplicate_labels(sales):
    join = ts.Aggregate(empty=str, combine=lambda a, b: a + b)
    result = ts.rolling(sales, 2).agg(text=("card", join), n=("card", "count"))
    assert result.to_dict("list") == {"text": [None, "ab", "ba", None, None], "n": [1, 2, 2, 1, 1]}


def test_renaming_a_results_axes_leaves_the_data_alone(sales):
    for data in (sales[["amount"]], sales["amount"]):
        for axis in ts.rolling(data, 2).sum().axes:
            axis.name = "renamed"
        assert "renamed" not in [axis.name for axis in data.axes]


def test_no_rows_give_no_rows(sales):
    result = ts.rolling(sales.iloc[:0], "1h", times="t", by="card").agg(spent=("amount", "sum"))
    assert result.shape == (0, 1)


def test_a_list_of_values_is_one_key(sales):
    assert ts.rolling(sales[["amount"]], None, by=[*"xyxyx"]).sum()["amount"].iloc[-1] == 21


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda f: ts.rolling(f[["amount", "card"]], 2).mean(), TypeError, "column 'card'"),
        (lambda f: ts.rolling(f, 2).mean(), TypeError, "column 't'"),
        (lambda f: ts.rolling(f.assign(z=1j)[["z"]], 2).sum(), TypeError, "column 'z'.*complex"),
        (lambda f: ts.rolling(f, 2, by=["card", "shpo"]).sum(), ValueError, "'shpo'.*no such"),
        (lambda f: ts.rolling(f, 2).agg(a=("nope", "sum")), ValueError, "'nope'.*no such"),
        (lambda f: ts.rolling(f.amount, 2, by=f.card[::-1]).sum(), ValueError, "by is not aligned"),
        (lambda f: ts.rolling(f.amount, "1h", times=f.t[1:]).sum(), ValueError, "times is not al"),
        (lambda f: ts.rolling(f.amount, 2).cov(f.amount[::-1]), ValueError, "column is not al"),
        (lambda f: ts.rolling(f.amount, 2, by=[1, 2]).sum(), ValueError, "by has 2 rows"),
        (lambda f: ts.rolling(f.amount, 2, by="card").sum(), TypeError, "not a table"),
        (lambda f: ts.rolling(f.amount, "1h").sum(), ValueError, "needs times"),
        (lambda f: ts.rolling(f.amount, "1h", times=f.t.array[::-1]).sum(), ValueError, "sorted"),
        (lambda f: ts.rolling(f[["t"]], "1h", times="t").sum(), ValueError, "no column for sum"),
        (lambda f: ts.rolling(f[["t", "t"]], "1h", times="t").sum(), ValueError, "several col"),
        (lambda f: ts.rolling(f, 2).agg(a=(f.amount, "sum")), TypeError, "a Series; use a name"),
        (lambda f: ts.rolling(f.groupby("card"), 2).sum(), TypeError, "group with by"),
        (lambda f: ts.rolling(f, 2, axis=1).sum(), ValueError, "along its rows"),
        (lambda f: ts.rolling(f, 2, dim="t").sum(), TypeError, "for xarray"),
    ],
)
def test_an_error_names_its_cause(sales, call, error, words):
    with pytest.raises(error, match=words):
        call(sales)
