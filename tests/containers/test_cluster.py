"""On two worker processes."""

import os
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import twostack as ts
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

# A window of 500 rows, or of ten minutes, covers three of the short partitions and more.
CUTS = [0, 0, 900, 1000, 1000, 1030, 1200, 1201, 3500, 4000, 4000]


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "t": pd.to_datetime(np.cumsum(random.integers(0, 3, 4000)), unit="s"),
            "card": random.integers(0, 3, 4000),
            "amount": random.normal(1e9, 1, 4000),
        }
    )


def partitioned(frame):
    parts = [frame.iloc[start:end] for start, end in pairwise(CUTS)]
    return dd.from_map(lambda at: parts[at], range(len(parts)), meta=frame.iloc[:0])


@pytest.mark.parametrize("window", [500, "10m"])
@pytest.mark.parametrize("options", [{}, {"by": "card"}, {"center": True}])
def test_a_frame_has_the_bits_of_one_machine(client, frame, window, options):
    own = ts.Aggregate(empty=float, combine=lambda older, newer: older + newer)
    wanted = {"std": ("amount", "std"), "top": ("amount", "argmax"), "own": ("amount", own)}
    lazy = ts.rolling(partitioned(frame), window, times="t", **options).agg(**wanted)
    expected = ts.rolling(frame, window, times="t", **options).agg(**wanted)
    assert_frame_equal(client.compute(lazy).result(), expected, check_exact=True)


def test_an_array_has_the_bits_of_one_machine(client, frame):
    values, times = frame[["amount", "card"]].to_numpy(), frame["t"].to_numpy()
    chunked = da.from_array(values, (tuple(np.diff(CUTS).tolist()), 1))
    for window in (500, "10m"):
        lazy = ts.rolling(chunked, window, times=times, axis=0).std()
        expected = ts.rolling(values, window, times=times, axis=0).std()
        np.testing.assert_array_equal(client.compute(lazy).result(), expected)


def test_a_worker_may_die_midway(client, frame, tmp_path):
    marker, fatal = tmp_path / "died", frame["amount"][2000]

    def unit(value):
        if value == fatal and not marker.exists():
            marker.touch()
            os._exit(1)
        return value

    own = ts.Aggregate(empty=float, unit=unit, combine=lambda older, newer: older + newer)
    wanted = {"std": ("amount", "std"), "own": ("amount", own)}
    lazy = ts.rolling(partitioned(frame), 500, by="card").agg(**wanted)
    result = client.compute(lazy).result()
    assert marker.exists()
    assert_frame_equal(result, ts.rolling(frame, 500, by="card").agg(**wanted), check_exact=True)
