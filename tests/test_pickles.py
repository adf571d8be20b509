"""Pickles name only what stays, and the stored ones keep opening."""

import datetime as dt
import io
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
import twostack as ts
from numpy.testing import assert_array_equal

STORED = Path(__file__).parent / "fixtures" / "format-1.pickle"
LASTING = {"Aggregate", "Bounds", "HoppingWindow", "KeyedWindow", "Span", "Window", "_restore"}


def at(seconds):
    return dt.datetime(2025, 3, 1) + dt.timedelta(seconds=seconds)


def samples():
    """One of each class, and each kind of window with an Aggregate too. STORED holds these."""
    join = ts.Aggregate(empty=str, combine=operator.add)
    size = ts.Aggregate(empty=int, unit=abs, combine=operator.add, finalize=float, dtype="float32")
    made = {
        "span": ts.Span(2.5),
        "bounds": ts.Bounds([0, 1, 0], [3, 2, 2]),
        "aggregate": size,
        "live": ts.Window("mean", 3),
        "late": ts.Window("max", "30s", lateness="5s"),
        "keyed": ts.KeyedWindow("sum", "1h", max_keys=7),
        "hopping": ts.HoppingWindow("max", "20s", every="10s"),
        "own live": ts.Window(join, 2),
        "own nan": ts.Window(size, 2, min_periods=1, nan_policy="propagate"),
        "own keyed": ts.KeyedWindow(join, 2),
        "own hopping": ts.HoppingWindow(join, 3, every=3),
    }
    made["live"].extend([1.0, 2.0, 4.0])
    made["late"].push(1.0, time=at(10))
    for key in ["a", b"a", 1, 1.5, None, ("a", 1), at(0)]:
        made["keyed"].push(key, 1, time=at(0))
    made["hopping"].push(7.0, time=at(3))
    made["own nan"].push(-1.0)
    for text in "ab":
        made["own live"].push(text)
        made["own keyed"].push("key", text)
        made["own hopping"].push(text)
    return made


@pytest.mark.parametrize("protocol", [None, *range(pickle.HIGHEST_PROTOCOL + 1)])
def test_stored_and_fresh_pickles_carry_on(protocol):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    saved = STORED.read_bytes() if protocol is None else pickle.dumps(samples(), protocol)
    made = Recorder(io.BytesIO(saved)).load()
    ours = {(module, name) for module, name in named if module.startswith("twostack")}
    assert ours == {("twostack", name) for name in LASTING}

    assert made["span"] == ts.Span(2.5)
    assert ts.rolling([1, 2, 4], made["bounds"]).sum().tolist() == [7, 2, 3]
    sizes = ts.rolling([-1, 2], 2).agg(made["aggregate"])
    assert_array_equal(sizes, np.array([np.nan, 3], "float32"), strict=True)
    assert made["live"].push(9.0) == 5
    assert made["late"].push(9.0, time=at(6)) == 9
    for key in ["a", b"a", 1, 1.5, None, ("a", 1), at(0)]:
        assert made["keyed"].push(key, 4, time=at(2)) == 5
    with pytest.raises(ValueError, match="max_keys"):
        made["keyed"].push("one more", 4, time=at(2))
    assert made["hopping"].push(0.0, time=at(11)) == [(at(10), 7)]
    assert made["own live"].push("c") == "bc"
    assert np.isnan(made["own nan"].push(np.nan))
    assert made["own keyed"].push("key", "c") == "bc"
    assert made["own hopping"].push("c") == [(3, "abc")]


@pytest.mark.parametrize("function", [ts.rolling, ts.backend])
def test_a_function_is_pickled_under_its_public_name(function):
    assert pickle.dumps(function, 0).split()[:2] == [b"ctwostack", function.__name__.encode()]


def feature_samples():
    """A feature set and a stream of it. `format-2.pickle` holds these, and those of `samples`."""
    features = ts.Features({"spent": "sum(x, 1d)"}, times="t", by="k", tz="Europe/Oslo")
    live = features.live(max_keys=1)
    live.push({"t": at(0), "k": "a", "x": 1.5})
    return {"features": features, "stream": live}


@pytest.mark.parametrize("is_stored", [True, False])
def test_pickles_of_features_carry_on(is_stored):
    fresh = pickle.dumps(samples() | feature_samples())
    saved = STORED.with_name("format-2.pickle").read_bytes() if is_stored else fresh
    assert b"twostack._" not in saved
    made = pickle.loads(saved)
    assert made["features"].compute({"t": [at(0)], "k": [1], "x": [2.0]})["spent"] == [2]
    assert made["stream"].push({"t": at(1), "k": "a", "x": 1.0}) == {"spent": 2.5}
    with pytest.raises(ValueError, match="max_keys"):
        made["stream"].push({"t": at(1), "k": "b", "x": 1.0})
    assert made["keyed"].push(("a", 1), 4, time=at(2)) == 5
    assert made["own live"].push("c") == "bc"
    assert made["own keyed"].push("key", "c") == "bc"
    assert made["own hopping"].push("c") == [(3, "abc")]


class Labelled(ts.Window):
    def __new__(cls, label):
        made = super().__new__(cls, "sum", None)
        made.label = label
        return made


def test_a_subclass_keeps_its_class_and_its_attributes():
    live = Labelled("mine")
    live.push(1)
    restored = pickle.loads(pickle.dumps(live))
    assert (type(restored), restored.label, restored.push(2)) == (Labelled, "mine", 3)


@pytest.mark.parametrize("made", [ts.rolling([1], 1), ts.TwoStack("sum"), ts.Daba("sum")])
def test_what_has_no_saved_form_is_refused(made):
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(made)
