import datetime as dt
import io
import pickle
import shutil
import subprocess

import polars as pl
import pytest
import twostack as ts
from polars.testing import assert_frame_equal
from twostack._containers import polars_expr

FRAME = pl.DataFrame({"k": ["a", "b", "a", None, "a"], "x": [1, 2, 4, 8, None]})


def test_a_series_keeps_its_name_its_integers_and_its_nulls():
    result = ts.rolling(FRAME["x"], 2).sum()
    assert (result.name, result.dtype, result.to_list()) == ("x", pl.Int64, [None, 3, 6, 12, None])


def test_several_results_make_a_frame_or_a_struct():
    expected = pl.DataFrame({"min": [None, 1, 2, 4, None], "max": [None, 2, 4, 8, None]})
    assert_frame_equal(ts.rolling(FRAME["x"], 2).agg(["min", "max"]), expected)
    struct = ts.rolling(pl.col("x"), 2).agg(["min", "max"])
    assert_frame_equal(FRAME.select(struct.struct.unnest()), expected)
    assert ts.rolling(FRAME, 2, by=pl.col("k")).quantile([0.5, 1]).columns == ["x_0.5", "x_1"]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_over_in_a_lazy_query_that_filters_afterwards(engine):
    total = ts.rolling(pl.col("x"), 2, min_periods=1).sum().over("k")
    query = FRAME.lazy().with_columns(total=total).filter(pl.col("x") > 1)
    assert query.collect(engine=engine)["total"].to_list() == [2, 5, 8]


@pytest.mark.parametrize(
    "key",
    [
        pl.col("k"),
        pl.col("k").cast(pl.Categorical),
        pl.struct("k"),
        pl.concat_list("k"),
        pl.lit(None),
        pl.Series([0.0, float("nan"), -0.0, None, float("nan")]),
        *(pl.Series([1, 2, 1, None, 2]).cast(t) for t in (pl.Int128, pl.Decimal(9, 2), pl.Time)),
    ],
    ids=range(9),
)
def test_over_in_one_call_equals_over_group_by_group(key):
    frame = FRAME.with_columns(g=key, h=pl.col("x") < 8)
    total = ts.rolling(pl.col("x"), 2, min_periods=1).sum()
    assert ".over(" not in str(total.over("g"))
    for keys in (["g"], [pl.col("g"), "h"], [["g", "h"]]):
        assert_frame_equal(
            frame.select(total.over(*keys)), frame.select(total.alias("x").over(*keys))
        )


def test_over_keeps_its_meaning_for_other_expressions_and_options():
    change = ts.rolling(pl.col("x").diff(), 1).sum().over("k")
    assert FRAME.select(change)["x"].to_list() == [None, None, 3, None, None]
    backwards = ts.rolling(pl.col("x"), None).sum().over("k", order_by=-pl.col("x"))
    assert FRAME.select(backwards)["x"].to_list() == [5, 2, 4, 8, None]
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        FRAME.select(ts.rolling(pl.col("x"), 2).sum().over("missing"))


def test_positions_count_within_the_group_under_over_and_in_the_input_with_by():
    over = ts.rolling(pl.col("x"), None).argmax().over("k")
    assert FRAME.select(over)["x"].to_list() == [0, 0, 1, 0, 1]
    assert FRAME.select(ts.rolling(pl.col("x"), None, by="k").argmax())["x"][-1] == 2


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64, pl.Int8, pl.UInt32, pl.Boolean, pl.Null])
@pytest.mark.parametrize("name", ["sum", "max", "mean", "count", "argmin", "any", "p90"])
def test_the_plan_declares_the_type_that_comes_out(dtype, name):
    frame = FRAME.select(pl.col("x").cast(dtype, strict=False))
    query = ts.rolling(frame.lazy(), 2).agg(name)
    assert query.collect_schema() == query.collect().schema
    assert_frame_equal(query.collect(), ts.rolling(frame, 2).agg(name))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b"]), pl.Binary])
def test_text_in_chunks_is_counted_and_groups(dtype):
    frame = FRAME.with_columns(pl.col("k").cast(dtype))
    frame = pl.concat([frame[:2], frame[2:]], rechunk=False)
    for data in (frame, frame.lazy()):
        counted = ts.rolling(data, 3).agg(n=("k", "distinct")).lazy().collect()
        assert counted["n"].to_list() == [1, 2, 2, 2, 1]
        grouped = ts.rolling(data, None, by="k").sum().lazy().collect()
        assert grouped["x"].to_list() == [1, 2, 5, 8, 5]


def test_objects_are_read_by_value():
    objects = pl.Series([1.5, 2.5], dtype=pl.Object)
    assert ts.rolling(objects, 2).sum().to_list() == [None, 4.0]
    with pytest.raises(pl.exceptions.ComputeError, match="Object is not supported"):
        pl.DataFrame({"x": [1, 2], "k": objects}).select(ts.rolling(pl.col("x"), 1).sum().over("k"))


def test_a_day_follows_the_zone_of_the_times():
    start = dt.datetime(2024, 3, 30, 12)
    hours = pl.datetime_range(start, dt.datetime(2024, 3, 31, 13), "1h", time_zone="Europe/Oslo")
    frame = pl.select(t=hours, x=1)
    for zone, rows in ((None, 23), ("UTC", 24)):
        assert (
            frame.select(ts.rolling(pl.col("x"), "1d", times="t", tz=zone).sum())["x"][-1] == rows
        )
        assert ts.rolling(frame, "1d", times="t", tz=zone).sum()["x"][-1] == rows


def test_nan_stays_apart_from_null():
    frame = pl.DataFrame({"x": [1.0, float("nan"), None]})
    assert_frame_equal(frame.select(ts.rolling(pl.all(), 1, nan_policy="propagate").sum()), frame)


def test_an_expression_survives_serialization():
    saved = ts.rolling(pl.col("x"), 2).sum().meta.serialize()
    assert FRAME.select(pl.Expr.deserialize(io.BytesIO(saved)))["x"][1] == 3


def test_a_pickled_expression_is_a_plain_one():
    restored = pickle.loads(pickle.dumps(ts.rolling(pl.col("x"), 2).sum()))
    assert type(restored) is pl.Expr
    assert FRAME.select(restored.over("k"))["x"][2] == 5


@pytest.mark.parametrize("unit", ["D", "s", "us"])
def test_an_own_aggregate_gives_times_of_any_unit(unit):
    day = dt.date(2025, 3, 1)
    latest = ts.Aggregate(empty=lambda: dt.date.min, combine=max, dtype=f"M8[{unit}]")
    assert ts.rolling(pl.Series([day, day]), 2).agg(latest).dt.date().to_list() == [None, day]


def test_an_own_aggregate_runs_under_over():
    total = ts.Aggregate(empty=int, combine=lambda a, b: a + b, dtype="int64")
    result = FRAME.select(ts.rolling(pl.col("x"), 2).agg(total).over("k"))
    assert result["x"].to_list() == [None, None, 5, None, None]
    join = {"empty": str, "combine": lambda a, b: a + b}
    joined = [None, "ab", "ba", None, None]
    assert ts.rolling(FRAME["k"], 2).agg(ts.Aggregate(**join)).to_list() == joined
    lazy = ts.rolling(pl.col("k"), 2)
    assert FRAME.select(lazy.agg(ts.Aggregate(**join, dtype=str)))["k"].to_list() == joined
    with pytest.raises(TypeError, match=r"give the ts\.Aggregate a dtype"):
        FRAME.select(lazy.agg(ts.Aggregate(**join)))


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (lambda: ts.rolling(pl.col("k"), 2).mean(), "text"),
        (lambda: ts.rolling(pl.concat_list("x"), 2).mean(), "List.*not supported"),
        (lambda: ts.rolling(pl.col("x").cast(pl.Int128), 2).mean(), "Int128 is not supported"),
        (lambda: ts.rolling(pl.col("x"), ts.Span(1), times=-pl.int_range(5)).sum(), "sorted"),
        (lambda: ts.rolling(pl.col("x"), 2, by=pl.col("k").head(2)).sum(), "by has 2 rows"),
        (lambda: ts.rolling(pl.col("x") * 0 + 2**62, 3).sum(), "overflow"),
    ],
)
def test_a_fault_in_the_plugin_is_an_error_of_the_query(expression, words):
    with pytest.raises(pl.exceptions.ComputeError, match=words):
        FRAME.select(expression())


def test_what_can_be_known_early_is_refused_early():
    with pytest.raises(TypeError, match="column 'k'"):
        ts.rolling(FRAME.lazy(), 2).mean()
    with pytest.raises(TypeError, match="use a name"):
        ts.rolling(FRAME.lazy(), 2).agg(total=(pl.col("x"), "sum"))
    with pytest.raises(TypeError, match="dtype is Int64"):
        ts.Aggregate(empty=int, combine=max, dtype=pl.Int64)
    with pytest.raises(ValueError, match="unknown aggregate"):
        ts.rolling(pl.col("x"), 2).agg("means")
    with pytest.raises(ValueError, match="needs times"):
        ts.rolling(pl.col("x"), "1h").sum()


@pytest.mark.parametrize("kwargs", [None, {"settings": 1}, {"settings": "call new option"}])
def test_settings_of_another_version_are_refused(kwargs):
    expression = pl.plugins.register_plugin_function(
        plugin_path=ts._native.__file__, function_name="rolling", args="x", kwargs=kwargs
    )
    with pytest.raises(pl.exceptions.ComputeError, match="this version of twostack"):
        FRAME.select(expression)


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_another_plugin_interface_is_a_clear_error(tmp_path, monkeypatch):
    source, library = tmp_path / "other.c", tmp_path / "other.so"
    source.write_text("unsigned _polars_plugin_get_version(void) { return 99 << 16; }")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    monkeypatch.setattr(ts._native, "__file__", str(library))
    polars_expr._check_interface.cache_clear()
    with pytest.raises(RuntimeError, match=r"cannot use the expression plug-in.*plugin version"):
        ts.rolling(pl.col("x"), 2).sum()
