"""Keys of every type, columns of them, and the times of one key among others."""

import datetime as dt
import signal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import twostack as ts
from numpy.testing import assert_array_equal
from twostack import _scalars

START = dt.datetime(2025, 3, 1)
KEYS = [
    *("a", "é", b"a", 7, -7, 2**64 - 1, 10**30, 1.5, 1e300, -5e-324, np.inf, None),
    *(START, ("a", 1), (("x" * 20, None), 2.5)),
]
ALIASES = [
    *(True, np.True_, 7.0, -0.0, np.nan, np.int8(7), np.uint64(7), np.float32(1.5), np.str_("a")),
    *(pd.NA, pd.NaT, pd.Timestamp(START), np.datetime64(START), START.date(), dt.timedelta(1)),
]


def at(seconds):
    return START + dt.timedelta(seconds=seconds)


@pytest.mark.parametrize("key", [*KEYS, *ALIASES], ids=repr)
def test_a_key_has_the_bytes_that_stored_snapshots_have(key):
    live = ts.KeyedWindow("count", 2)
    live.push(key, 1.0)
    assert live._keys() == [_scalars.key(key)]


def test_the_keys_come_back():
    live = ts.KeyedWindow("count", 2)
    live.extend(KEYS, np.ones(len(KEYS)))
    assert sorted(map(_scalars.key, live.keys())) == sorted(map(_scalars.key, KEYS))
    assert all(key in live for key in KEYS)


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        lambda keys: np.array(keys, float),
        lambda keys: np.array(keys, "datetime64[s]"),
        lambda keys: np.array(keys).astype(str),
        lambda keys: np.array(keys).astype(bytes),
        lambda keys: pd.Series(keys).astype(str).astype("category"),
        lambda keys: [(key, "a") for key in keys],
    ],
)
@pytest.mark.parametrize("aggregate", ["std", ts.Aggregate(empty=float, combine=max)])
def test_extend_and_push_share_their_keys(convert, aggregate):
    random = np.random.default_rng(0)
    codes, x = random.integers(0, 5, 200), random.random(200)
    keys, times = convert(codes.tolist()), np.datetime64(START) + np.arange(200) * 1_000_000
    live = ts.KeyedWindow(aggregate, "30s")
    got = list(live.extend(keys[:100], x[:100], times=times[:100]))
    got += [live.push(keys[row], x[row], time=times[row]) for row in range(100, 200)]
    wanted = ts.rolling(x, "30s", times=times, by=codes).agg(aggregate)
    assert_array_equal(np.array(got, float), np.array(wanted, float))


def test_keys_from_arrow_and_of_the_wrong_length():
    live = ts.KeyedWindow("sum", None)
    assert live.extend(pa.array(["a", None, "a"]), [1.0, 2.0, 4.0]).tolist() == [1, 2, 5]
    for keys in (["a"], np.array([1])):
        with pytest.raises(ValueError, match=r"1 (keys|rows)"):
            live.extend(keys, [1.0, 2.0])
    assert (live.eval("a"), live.eval(None)) == (5, 2)


def test_a_stray_time_leaves_the_other_keys_alone():
    spent = ts.KeyedWindow("sum", "1h")
    spent.push("a", 5, time=START)
    spent.push("b", 1, time=START + dt.timedelta(days=365))
    assert spent.keys() == ["b"]
    assert spent.push("a", 1, time=at(10)) == 6
    assert [spent.eval("a", time=at(seconds)) for seconds in (3605, 10)] == [1, 6]
    with pytest.raises(ValueError, match="latest row of its key"):
        spent.eval("a", time=at(9))


@pytest.mark.parametrize("keys", [(), (np.zeros(3_000_000, int),)])
def test_ctrl_c_in_extend_leaves_the_window_as_it_was(keys):
    live = (ts.KeyedWindow if keys else ts.Window)("median", None)
    key, x = [0] * len(keys), np.random.default_rng(0).normal(size=3_000_000)
    live.push(*key, 100.0)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            live.extend(*keys, x)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert live.push(*key, 200.0) == 150
