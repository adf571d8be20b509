"""Queues and live windows from Python."""

import copy
import datetime as dt
import operator
import pickle
import threading
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import twostack as ts
from numpy.testing import assert_array_equal
from twostack import _native

START = dt.datetime(2025, 3, 1)
JOIN = ts.Aggregate(empty=str, combine=operator.add)
PAIRED = ("cov", "corr", "weighted_mean")


def at(seconds):
    return START + dt.timedelta(seconds=seconds)


def bits(results):
    return np.array([np.nan if result is None else result for result in results], float).view(
        np.uint64
    )


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "skew", "kurt", "zscore", "slope"])
def test_an_optimized_build_gives_one_nan(name):
    values = np.tile([1.0, np.inf, -np.inf, 2.0], 1500)
    window = ts.Window(name, 5)
    results = [
        [window.push(value) for value in values[:100]],
        ts.rolling(values, 5).agg(name),
        ts.rolling(values, 2000).agg(name),
        ts.rolling(values, ts.Span(5), times=np.arange(len(values))).agg(name),
    ]
    for each in results:
        assert set(bits(each[4:])) == set(bits([np.nan]))


@pytest.mark.parametrize("queue", [ts.TwoStack, ts.Daba])
@pytest.mark.parametrize("aggregate", ["sum", ts.Aggregate(empty=int, combine=operator.add)])
def test_the_worked_example(queue, aggregate):
    window = queue(aggregate)
    seen = [window.eval()]
    for value in range(1, 11):
        window.push(value)
        if len(window) > 4:
            window.pop()
        seen.append(window.eval())
    while window:
        window.pop()
        seen.append(window.eval())
    assert seen == [0, 1, 3, 6, 10, 14, 18, 22, 26, 30, 34, 27, 19, 10, 0]
    with pytest.raises(IndexError):
        window.pop()


@pytest.mark.parametrize("window", [7, 1100, "40s"])
@pytest.mark.parametrize("name", _native.Stat.names())
def test_live_results_have_the_bits_of_the_array_call(name, window):
    rng = np.random.default_rng(0)
    x, y = np.where(rng.random((2, 2600)) < 0.05, np.nan, rng.lognormal(size=(2, 2600)))
    times = np.datetime64(START, "ms") + rng.integers(0, 3000, 2600).cumsum()
    options = {"q": 0.3} if "quantile" in name else {}
    others = [y] * (name.removeprefix("ewm_") in PAIRED or name == "ols")
    rolling = ts.rolling(x, window, times=times, min_periods=2)
    if name.startswith("ewm_"):
        options = {"span": 9}
        ewm = ts.ewm(x, window=window, times=times, min_periods=2, **options)
        expected = bits(getattr(ewm, name.removeprefix("ewm_"))(*others))
    elif name == "ols":
        options, expected = {"result": "residual"}, bits(rolling.ols(y)["residual"])
    else:
        expected = bits(getattr(rolling, name)(*others, **options))

    live = ts.Window(name, window, min_periods=2, **options)
    results = [live.push(x[i], *(o[i] for o in others), time=times[i]) for i in range(1300)]
    live = pickle.loads(pickle.dumps(live))
    results += list(live.extend(x[1300:], *(o[1300:] for o in others), times=times[1300:]))
    assert_array_equal(bits(results), expected)


def test_results_follow_the_type_of_the_values():
    exact = ts.Window("sum", 2, min_periods=1)
    assert [exact.push(2**62), exact.push(np.int8(1))] == [2**62, 2**62 + 1]
    assert [exact.push(None), exact.push(0.5)] == [1, 0.5]
    narrow = np.array([0.1, 0.2, 0.7], np.float32)
    live = ts.Window("mean", 3)
    assert [live.push(value) for value in narrow][2] == ts.rolling(narrow, 3).mean()[2]
    assert ts.Window("any", 1).push(True) is True
    assert ts.Window("distinct", 2).push("a") == 1


def test_time_passes_and_late_rows_are_taken_up_to_the_limit():
    peak = ts.Window("max", "30s", lateness="5s")
    assert [peak.push(1.0, time=at(10)), peak.push(9.0, time=at(6))] == [1, 9]
    before = peak.to_bytes()
    with pytest.raises(ValueError, match="one of 6s would take it"):
        peak.push(50.0, time=at(4))
    assert peak.to_bytes() == before
    peak.advance(at(36))
    assert peak.eval() == 1
    peak.advance(at(40))
    assert peak.eval() is None


def test_calendar_units_take_the_zone_of_the_first_time():
    noons = [dt.datetime(2023, 11, day, 12, tzinfo=ZoneInfo("America/Chicago")) for day in (4, 5)]
    live = ts.Window("count", "1d", closed="both")
    assert [live.push(1, time=noon) for noon in noons] == [1, 2]
    assert ts.Window("count", "1d", closed="both").extend([1, 1], times=noons).tolist() == [1, 2]


def test_keys_of_every_kind_stay_apart_and_idle_ones_are_forgotten():
    keyed = ts.KeyedWindow("count", "10s")
    keys = ["1", b"1", 1, 1.5, None, ("1",), (1, "1"), START]
    assert [keyed.push(key, 0, time=at(0)) for key in keys] == [1] * len(keys)
    assert (keyed.push(np.float64(1), 0, time=at(5)), len(keyed)) == (2, len(keys))
    assert keyed.eval(np.nan) == keyed.eval(None) == 1
    keyed.advance(at(10))
    assert (len(keyed), keyed.eval(1), keyed.eval("1")) == (1, 1, 0)


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t,
        np.datetime64,
        pd.Timestamp,
        lambda t: pd.Timestamp(t, tz="UTC").tz_convert("Asia/Tokyo"),
    ],
)
def test_hopping_ends_have_the_type_of_the_times(convert):
    peaks = ts.HoppingWindow("max", "20s", every="10s")
    assert peaks.push(5.0, time=convert(at(3))) == []
    results = peaks.push(1.0, time=convert(at(95)))
    assert results == [(convert(at(10)), 5), (convert(at(20)), 5), (convert(at(30)), None)]
    assert type(results[0][0]) is type(convert(START))
    assert peaks.advance(convert(at(100))) == [(convert(at(100)), 1)]


def test_a_users_aggregate_runs_live_and_is_pickled_with_its_states():
    live, keyed = ts.Window(JOIN, "3s"), ts.KeyedWindow(JOIN, 2)
    assert live.extend(["a", None, "b"], times=[at(0), at(1), at(2)]).tolist() == ["a", "a", "ab"]
    assert copy.deepcopy(live).push("c", time=at(3)) == "bc"
    keyed.push("key", "x")
    assert pickle.loads(pickle.dumps(keyed)).push("key", "y") == "xy"
    with pytest.raises(TypeError, match="pickle"):
        live.to_bytes()


@pytest.mark.parametrize(
    "kind", ["TwoStack", "Daba", "Window", "late", "KeyedWindow", "HoppingWindow"]
)
def test_an_exception_in_a_users_aggregate_leaves_the_window_as_it_was(kind):
    rng, failing = np.random.default_rng(1), [False]

    def combine(older, newer):
        if failing[0] and rng.random() < 0.3:
            raise KeyError("mine")
        return older + newer

    def run():
        join = ts.Aggregate(empty=str, combine=combine)
        if kind in ("TwoStack", "Daba"):
            queue = getattr(ts, kind)(join)
            steps = [
                lambda i=i: queue.pop() if i % 5 > 2 else queue.push(str(i)) for i in range(25)
            ]
            steps = [call for step in steps for call in (step, queue.eval)]
        else:
            options = {"late": {"lateness": "1s"}, "HoppingWindow": {"every": "2s"}}.get(kind, {})
            window = getattr(ts, kind.replace("late", "Window"))(join, "4s", **options)
            key = ["key"] * (kind == "KeyedWindow")
            steps = [lambda i=i: window.push(*key, str(i), time=at(i)) for i in range(40)]
        results, failures = [], 0
        while len(results) < len(steps):
            try:
                results.append(steps[len(results)]())
            except KeyError:
                failures += 1
        return results, failures

    expected, _ = run()
    failing[0] = True
    results, failures = run()
    assert failures > 0
    assert results == expected


def test_a_failed_extend_adds_no_row():
    live = ts.Window("sum", "5s")
    with pytest.raises(ValueError, match="sorted"):
        live.extend([1.0, 2.0, 4.0], times=[at(0), at(2), at(1)])
    assert live.push(8.0, time=at(0)) == 8


def test_threads_can_share_a_window():
    live = ts.Window("count", None)
    threads = [
        threading.Thread(target=lambda: [live.push(np.int64(1)) for _ in range(5000)])
        for _ in range(4)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert live.eval() == 20_000


def test_a_failed_call_leaves_the_zone_to_the_next_time():
    tokyo = START.replace(tzinfo=ZoneInfo("Asia/Tokyo"))
    noons = [dt.datetime(2023, 11, day, 12, tzinfo=ZoneInfo("America/Chicago")) for day in (4, 5)]
    for time in (START, tokyo):
        live, keyed = (kind("sum", "1d", closed="both") for kind in (ts.Window, ts.KeyedWindow))
        hopping = ts.HoppingWindow("sum", "1d", every="1h")
        before = [window.to_bytes() for window in (live, keyed, hopping)]
        for push in (live.push, partial(keyed.push, "key"), hopping.push):
            with pytest.raises(TypeError, match="needs numbers"):
                push("text", time=time)
        with pytest.raises(TypeError, match="needs numbers"):
            live.extend(["text"], times=[time])
        assert [window.to_bytes() for window in (live, keyed, hopping)] == before
        assert [live.push(1, time=noon) for noon in noons] == [1, 2]
        assert [keyed.push("key", 1, time=noon) for noon in noons] == [1, 2]


@pytest.mark.parametrize(
    "time",
    [
        dt.datetime(1, 1, 2, 0, 0, 0, 1),
        dt.datetime(1969, 12, 31, 23, 59, 59, 999_999),
        dt.datetime(2023, 11, 5, 1, 30, fold=1, tzinfo=ZoneInfo("America/Chicago")),
        dt.datetime(9999, 12, 30, tzinfo=dt.timezone(-dt.timedelta(hours=5))),
    ],
)
def test_every_type_of_time_gives_the_same_instant(time):
    utc = time.replace(tzinfo=None) - (time.utcoffset() or dt.timedelta())
    windows = [ts.Window("sum", "1s") for _ in range(3)]
    for window, same in zip(windows, (time, pd.Timestamp(time), np.datetime64(utc)), strict=True):
        window.push(1, time=same)
    assert len({window.to_bytes() for window in windows}) == 1


@pytest.mark.parametrize(
    ("first", "later", "end"),
    [
        (pd.Timedelta(1), pd.Timedelta(2000), pd.Timedelta(1500)),
        (pd.Timestamp(1), pd.Timestamp(2000), pd.Timestamp(1500)),
        (dt.timedelta(0, 0, 1), dt.timedelta(0, 0, 2), np.timedelta64(1500, "ns")),
        (*np.array([1, 2], "M8[us]").tolist(), np.datetime64(1500, "ns")),
    ],
)
def test_hopping_ends_keep_their_nanoseconds(first, later, end):
    sums = ts.HoppingWindow("sum", "1500ns")
    sums.push(1, time=first)
    assert repr(sums.push(2, time=later)) == repr([(end, 1)])


def test_an_arrow_time_brings_its_zone():
    time = pa.scalar(START.replace(tzinfo=ZoneInfo("Asia/Tokyo")))
    sums = ts.HoppingWindow("sum", "1d", every="1h")
    sums.push(1, time=time)
    assert sums.advance(time) == [(time.as_py(), 1)]
    assert "tz=Asia/Tokyo" in repr(sums)


def test_extend_lets_nan_beside_huge_integers_propagate():
    live = ts.Window.from_bytes(ts.Window("max", None, nan_policy="propagate").to_bytes())
    assert_array_equal(live.extend([2**60, np.nan]), [2**60, np.nan])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ts.Window("sum", 3, center=True), ValueError, "center needs future rows"),
        (lambda: ts.Window("sum", 3, offset=1), ValueError, "forward offset needs future rows"),
        (lambda: ts.Window("sum", "3s", ties="include"), ValueError, "needs future rows"),
        (
            lambda: ts.Window("sum", 3, lateness="1s"),
            ValueError,
            "lateness needs a duration window",
        ),
        (lambda: ts.Window("sum", 3, ddof=0), TypeError, 'no option "ddof"'),
        (lambda: ts.Window("quantile", 3), ValueError, "needs q"),
        (lambda: ts.Window("sum", 3).push("a"), TypeError, "needs numbers"),
        (lambda: ts.Window("sum", 3).push(2**70), OverflowError, "overflow"),
        (lambda: ts.Window("corr", 3).push(1.0), TypeError, "takes two columns"),
        (lambda: ts.Window("sum", "3s").push(1.0), ValueError, "missing time"),
        (lambda: ts.Window("sum", "3s").push(1.0, time=5), TypeError, "dates or timestamps"),
        (
            lambda: ts.Window.from_bytes(ts.Window("sum", 3).to_bytes()[:-1]),
            ValueError,
            "truncated",
        ),
        (
            lambda: ts.KeyedWindow.from_bytes(ts.Window("sum", 3).to_bytes()),
            ValueError,
            "of a live window",
        ),
        (lambda: ts.HoppingWindow("sum", "1m", every=3), ValueError, "both in rows"),
        (lambda: ts.HoppingWindow("sum", "1m", lateness="5s"), TypeError, "takes no lateness"),
        (lambda: ts.Window("mean", 3).extend([START]), TypeError, "dates or times"),
        (lambda: ts.Window("sum", 3, by="k"), TypeError, "use ts.KeyedWindow"),
        (lambda: ts.Window("sum", 3, threads=1), TypeError, "TWOSTACK_THREADS"),
        (lambda: ts.Window("sum", "3s").push(1.0, START), TypeError, "as time="),
        (lambda: ts.Window("sum", 3).push(10**5000), OverflowError, "the value does not fit"),
        (lambda: ts.Window.from_bytes("text"), TypeError, "the snapshot is a str"),
        (lambda: ts.HoppingWindow("sum", None), ValueError, "give every"),
        (lambda: ts.HoppingWindow("sum", 2.5), TypeError, "^window is 2.5"),
        (lambda: ts.HoppingWindow("sum", 2, every=0), ValueError, "^every is 0"),
        (lambda: ts.TwoStack(JOIN, nan_policy="omit"), TypeError, "nan_policy"),
        (lambda: ts.TwoStack("sum", nan_policy=None), TypeError, "nan_policy is None"),
        (lambda: ts.Daba("median"), ValueError, "does not merge"),
    ],
)
def test_misuse_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
