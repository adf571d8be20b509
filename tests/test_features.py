"""`ts.Features` over dicts of arrays."""

import pickle

import naive_formulas as naive
import numpy as np
import pytest
import twostack as ts
from numpy.testing import assert_allclose, assert_array_equal


def random_set(seed):
    random = np.random.default_rng(seed)
    events, labels = naive.rows(random, 90, True), naive.rows(random, 40, False)
    maker = naive.Maker(random, events)
    formulas = {f"f{number}": maker.outermost() for number in range(8)}
    texts = {name: formula.text for name, formula in formulas.items()}
    return ts.Features(texts, times="t", by="k"), formulas, events, labels


@pytest.mark.parametrize("seed", range(30))
def test_random_formulas_equal_the_naive_reference(seed):
    features, formulas, events, labels = random_set(seed)
    for rows, at in ((events, None), (labels, naive.table(labels))):
        results = features.compute(naive.table(events), at=at)
        for name, formula in formulas.items():
            expected = np.array([formula.value(row) for row in rows], float)
            assert_allclose(results[name], expected, rtol=1e-12, err_msg=formula.text)


@pytest.mark.parametrize("seed", range(10))
def test_a_restored_stream_has_the_bits_of_the_batch(seed):
    features, _, events, _ = random_set(seed)
    live, cut = features.live(), seed * 8
    first = live.extend(naive.table(events[:cut]))
    live, table = pickle.loads(pickle.dumps(live)), naive.table(events)
    pushed = [live.push({n: cells[row] for n, cells in table.items()}) for row in range(cut, 90)]
    for name, expected in features.compute(table).items():
        assert_array_equal(
            np.array([*first[name], *(row[name] for row in pushed)], float), expected
        )


@pytest.mark.parametrize("seed", range(10))
def test_sorted_rows_have_the_bits_of_rows_in_order(seed):
    features, _, events, _ = random_set(seed)
    # Rows at one time keep their order.
    order = sorted(range(len(events)), key=lambda row: events[row].t * 7 % 13)
    shuffled = features.compute(naive.table([events[row] for row in order]), sort=True)
    for name, expected in features.compute(naive.table(events)).items():
        assert_array_equal(shuffled[name], expected[order])


@pytest.mark.parametrize("seed", range(10))
def test_later_events_change_no_label(seed):
    features, _, events, labels = random_set(seed)
    time = events[50].t
    at = naive.table([label for label in labels if label.t <= time])
    changed = [event._replace(x=1e300, y=None) if event.t > time else event for event in events]
    results = features.compute(naive.table(changed), at=at)
    for name, expected in features.compute(naive.table(events), at=at).items():
        assert_array_equal(results[name], expected)


def test_a_feature_has_the_bits_of_its_statistic():
    x = np.random.default_rng(0).normal(1e6, 1, 500)
    features = ts.Features("_centred = x - 1e6\nspread = std(x, 70)\nmiddle = mean(_centred, 9)")
    results = features.compute({"x": x[100:]}, first_row=100)
    assert list(results) == ["spread", "middle"]
    assert_array_equal(results["spread"][69:], ts.rolling(x, 70).std()[169:])
    assert_array_equal(results["middle"][8:], ts.rolling(x - 1e6, 9).mean()[108:])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arrays_of_many_series_beside_one_along_the_axis(axis):
    random = np.random.default_rng(0)
    x = random.normal(size=(6, 6, 6))
    shared = {"t": np.arange(6).astype("M8[s]"), "k": [*"ababab"], "market": random.normal(size=6)}
    features = ts.Features("excess = sum(x - market, 3s) - lag(market)", times="t", by="k")
    for at in (None, {"t": shared["t"][::-2], "k": [*"bab"]}):
        results = features.compute({"x": x, **shared}, axis=axis, at=at)["excess"]
        expected = np.apply_along_axis(
            lambda series, at=at: features.compute({"x": series, **shared}, at=at)["excess"],
            axis,
            x,
        )
        assert_array_equal(results, expected)


def test_a_masked_array_gives_masked_results_of_their_own_types():
    x = np.ma.array([2**60, 1, 7], mask=[False, False, True])
    results = ts.Features("total = sum(x, 2)\nup = x > lag(x)").compute({"x": x})
    assert results["total"].tolist() == [None, 2**60 + 1, None]
    assert results["up"].tolist() == [None, False, None]


def test_a_set_that_reads_no_column_counts_the_rows():
    results = ts.Features("n = count(2)").compute({"unread": [object()] * 3})
    assert results["n"].tolist() == [1, 2, 2]


def test_a_pickle_keeps_the_options():
    features = ts.Features({"n": "sum(x, 2s)"}, times="t", nan_policy="propagate", warm_up=True)
    table = {"t": np.arange(5).astype("M8[s]"), "x": [1, 1, 1, 1, np.nan]}
    restored = pickle.loads(pickle.dumps(features))
    assert_array_equal(restored.compute(table)["n"], [np.nan, np.nan, 2, 2, np.nan])
    assert b"twostack._" not in pickle.dumps(features)
    assert repr(restored) == "<twostack.Features: n>"


TABLE = {"t": np.arange(2).astype("M8[s]"), "card": [1, 2], "amount": [1.0, 2.0], "shop": [*"ab"]}


@pytest.mark.parametrize(
    ("text", "table", "options", "error", "words"),
    [
        ("a = sum(amuont, 2)", TABLE, {}, ValueError, r"(?s)amuont.*amount"),
        ("a = mean(shop, 2)", TABLE, {}, TypeError, "text"),
        ("a = sum(amount, 2)", TABLE, {"at": {"t": TABLE["t"]}}, ValueError, "labels.*card"),
        ("a = zscore(amount, 2)", TABLE, {"at": TABLE}, ValueError, "current row"),
        ("a = amount", TABLE | {"amount": [1.0]}, {}, ValueError, "lengths must be equal"),
        ("a = amount", TABLE | {"amount": np.ones((2, 3))}, {}, ValueError, "'t' has the shape"),
        ("a = amount", TABLE, {"axis": 1}, ValueError, "axis is 1"),
        ("a = amount", TABLE, {"dim": "t"}, TypeError, "only for xarray"),
        ("a = amount", np.ones(2), {}, TypeError, "use a frame, or a dict of arrays"),
        ("a = smu(amount, 2)", TABLE, {}, ValueError, r"(?s)smu.*sum"),
        ({"a": 1}, TABLE, {}, TypeError, "the formula of a is 1"),
        (["a = 1"], TABLE, {}, TypeError, "a dict of name to formula"),
    ],
)
def test_an_error_names_its_cause(text, table, options, error, words):
    with pytest.raises(error, match=words):
        ts.Features(text, times="t", by="card").compute(table, **options)
