"""What a user's aggregate is given, and the types of its results."""

import datetime as dt
import gc
import operator
import weakref

import numpy as np
import pytest
import twostack as ts
from numpy.testing import assert_array_equal

HELD = ts.Aggregate(empty=tuple, unit=lambda value: (value,), combine=operator.add)
HOLDERS = [
    ts.TwoStack,
    ts.Daba,
    lambda aggregate: ts.Window(aggregate, None),
    lambda aggregate: ts.HoppingWindow(aggregate, 1),
    lambda aggregate: ts.KeyedWindow(aggregate, None),
]


def newest(dtype):
    return ts.Aggregate(empty=lambda: None, combine=lambda a, b: a if b is None else b, dtype=dtype)


def in_batch(values, window, aggregate):
    return ts.rolling(values, window).agg(aggregate)


def extended(values, window, aggregate):
    return ts.Window(aggregate, window).extend(values)


each_way = pytest.mark.parametrize("run", [in_batch, extended])


@each_way
@pytest.mark.parametrize("values", [[1, 2.5, True], [(1, 2), (3, 4)], [2**53 + 1, 0.5], ["a", 1]])
def test_the_items_of_a_list_arrive_as_they_are(run, values):
    assert repr(run(values, None, HELD)[-1]) == repr(tuple(values))


def test_a_list_of_lists_is_a_matrix():
    assert in_batch([[1, 2], [3, 4]], None, HELD)[:, -1].tolist() == [(1, 2), (3, 4)]


@each_way
def test_a_masked_array_masks_results_of_any_type(run):
    result = run(np.ma.array([1, 2, 3], mask=[0, 1, 0]), 1, newest("int8"))
    assert (result.tolist(), result.dtype) == ([1, None, 3], "int8")


@each_way
def test_text_comes_back_as_objects(run):
    assert_array_equal(run(["a", "bc"], 2, newest(str)), np.array([None, "bc"]), strict=True)


@each_way
def test_times_and_durations_are_not_read_as_numbers(run):
    days = np.array(["2025-03-01", "2025-03-02"], "M8[D]")
    assert_array_equal(run(days, 2, newest("M8[D]")), np.array(["NaT", "2025-03-02"], "M8[D]"))
    assert run(days - days[0], 2, newest(None)).tolist() == [None, dt.timedelta(1)]


@each_way
@pytest.mark.parametrize(
    ("values", "dtype", "error", "message"),
    [
        ([1.5], int, ValueError, "1.5, which int64 cannot hold"),
        ([1], str, TypeError, "1, which str cannot hold"),
        (["1.5"], float, TypeError, "'1.5', which float64 cannot hold"),
        ([(1, 2)], float, TypeError, r"\(1, 2\), which float64 cannot hold"),
        ([1], "M8[s]", TypeError, "1, which datetime64"),
        ([np.timedelta64(1, "ns")], int, TypeError, "which int64 cannot hold"),
        ([1, None], int, ValueError, "result 1 is missing"),
    ],
)
def test_a_dtype_refuses_what_it_would_change(run, values, dtype, error, message):
    with pytest.raises(error, match=message):
        run(values, 1, newest(dtype))


@pytest.mark.parametrize("dtype", [tuple, complex, "float16", "U3", "S3", "i4,i4", "datetime64"])
def test_a_dtype_that_some_container_cannot_declare_is_refused(dtype):
    with pytest.raises(TypeError, match="dtype is"):
        newest(dtype)


def test_a_result_that_the_dtype_refuses_adds_no_row():
    live = ts.Window(ts.Aggregate(empty=int, combine=operator.add, dtype=int), None)
    live.push(1)
    with pytest.raises(ValueError, match="cannot hold"):
        live.extend([2, 0.5])
    assert live.extend([4]).tolist() == [5]


@pytest.mark.parametrize(
    ("values", "error"),
    [(np.ones((2, 2)), ValueError), ("ab", TypeError), ({1: 2}, TypeError), (5, TypeError)],
)
def test_extend_takes_only_a_series(values, error):
    with pytest.raises(error, match="the data"):
        extended(values, 1, HELD)


@pytest.mark.parametrize("make", HOLDERS)
def test_an_object_whose_window_calls_its_method_is_collected(make):
    class Owner:
        def combine(self, older, newer):
            return older + newer

    owner = Owner()
    owner.window = make(ts.Aggregate(empty=int, combine=owner.combine))
    watched = weakref.ref(owner)
    gc.collect()
    assert owner.window is watched().window
    del owner
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize("make", HOLDERS)
def test_an_aggregate_that_calls_its_own_window_is_told_so(make):
    window = make(ts.Aggregate(empty=str, unit=lambda _: repr(window), combine=operator.add))
    with pytest.raises(RuntimeError, match="its Aggregate must not call it"):
        window.push(*["key"] * isinstance(window, ts.KeyedWindow), 1)
