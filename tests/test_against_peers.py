"""Seeded comparisons with pandas and Polars, where they mean the same as we do."""

import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import twostack as ts
from numpy.testing import assert_allclose

ROWS = 400
CLOSED = ["right", "left", "both", "neither"]
STATS = ["sum", "mean", "min", "max", "first", "last", "var", "std", "skew", "kurt", "median"]


def values(seed):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS))


def times(start, unit, ties=True):
    gaps = np.random.default_rng(7).choice([0, 1, 1, 2, 5, 40] if ties else [1, 2, 5, 40], ROWS)
    return np.datetime64(start, "us") + gaps.cumsum() * np.timedelta64(1, unit)


def agree(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("stat", STATS)
def test_row_windows_match_pandas(stat):
    x = values(1)
    for window, closed, center, step in itertools.product([5, 12], CLOSED, [False, True], [1, 3]):
        options = {"closed": closed, "center": center, "step": step, "min_periods": 4}
        agree(
            ts.rolling(x, window, **options).agg(stat),
            pd.Series(x).rolling(window, **options).agg(stat),
        )


@pytest.mark.parametrize("stat", STATS)
def test_durations_and_all_rows_match_pandas(stat):
    x, t = values(2), times("2025-01-01", "s", ties=False)
    series = pd.Series(x, index=t)
    for closed, center in itertools.product(CLOSED, [False, True]):
        options = {"closed": closed, "center": center, "min_periods": 4}
        agree(
            ts.rolling(x, "70s", times=t, **options).agg(stat),
            series.rolling("70s", **options).agg(stat),
        )
    agree(ts.rolling(x, None, min_periods=4).agg(stat), series.expanding(4).agg(stat))


def test_pairs_ranks_and_quantiles_match_pandas():
    x, y = values(3), values(4)
    ours, theirs = ts.rolling(x, 15, min_periods=5), pd.Series(x).rolling(15, min_periods=5)
    agree(ours.cov(y), theirs.cov(pd.Series(y)))
    agree(ours.corr(y), theirs.corr(pd.Series(y)))
    for interpolation in ["linear", "lower", "higher", "midpoint", "nearest"]:
        agree(ours.quantile(0.25, interpolation), theirs.quantile(0.25, interpolation))
    tied = np.round(x)
    ours, theirs = ts.rolling(tied, 15, min_periods=1), pd.Series(tied).rolling(15, min_periods=1)
    agree(ours.rank(), theirs.rank())
    agree(ours.distinct(), theirs.nunique().fillna(0))


@pytest.mark.parametrize(
    ("window", "start", "unit"),
    [
        ("30s", "2025-01-01", "s"),
        ("1d", "2024-03-01", "h"),
        ("1w", "2024-10-01", "h"),
        ("1mo", "2024-01-01", "D"),
    ],
)
@pytest.mark.parametrize("stat", ["sum", "max", "std", "median"])
def test_ties_groups_and_clock_changes_match_polars(window, start, unit, stat):
    # Polars resolves a start in a repeated or skipped hour its own way, so no row is at 1 or 2 am.
    t = (
        pl.Series(times(f"{start}T00:50", unit))
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("America/Chicago")
    )
    t = t.filter(~t.dt.hour().is_in([1, 2]))
    keys = np.random.default_rng(5).choice(["a", "b", "c"], len(t), p=[0.9, 0.095, 0.005])
    frame = pl.DataFrame({"x": np.nan_to_num(values(6))[: len(t)], "t": t, "key": keys})
    for closed in ["right", "left", "both", "none"]:
        theirs = getattr(pl.col("x"), f"rolling_{stat}_by")(
            "t", window, closed=closed, min_samples=1
        )
        ours = ts.rolling(
            frame["x"].to_numpy(), window, times=t, by=keys, closed=closed, ties="include"
        )
        agree(ours.agg(stat), frame.select(theirs.over("key")).to_series())


@pytest.mark.parametrize("window", [10, 1000, 3000])
def test_sums_are_fsum(window):
    x = np.random.default_rng(8).lognormal(size=window + 500)
    exact = [math.fsum(x[end - window : end]) for end in range(window, len(x) + 1)]
    assert ts.rolling(x, window).sum()[window - 1 :].tolist() == exact
