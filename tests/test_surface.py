"""The public names and arguments. A release may add to these, and may never take one away."""

import inspect
import typing

import pytest
import twostack as ts

SAVING = {"to_bytes": "()", "from_bytes": "(snapshot)"}
QUEUE = {"push": "(value, other=Ellipsis, /)", "pop": "()", "eval": "()"}
PUSH = "(value, other=Ellipsis, /, *, time=None)"
PLAIN = (
    "all any corr_matrix count distinct first increase last longest_run mad max max_drawdown mean "
    "median min mode product rate rms sum time_weighted_mean wma"
)
METHODS = {
    "Rolling": {
        **dict.fromkeys(PLAIN.split(), "()"),
        **dict.fromkeys(["argmin", "argmax"], "(*, relative=False)"),
        **dict.fromkeys(["intercept", "r2", "residual"], "(other=None)"),
        "cov_matrix": "(*, ddof=1)",
        "ols": "(regressors, intercept=True, ridge=0)",
        "rank": "(method='average', ascending=True, pct=False)",
        "sem": "(ddof=1)",
        "agg": "(aggregates=(), /, **named)",
        "approx_distinct": "(precision=12)",
        "approx_quantile": "(q, accuracy=0.01)",
        "corr": "(other)",
        "cov": "(other, *, ddof=1)",
        "kurt": "(bias=False)",
        "quantile": "(q, interpolation='linear')",
        "skew": "(bias=False)",
        "slope": "(other=None)",
        "std": "(ddof=1)",
        "var": "(ddof=1)",
        "weighted_mean": "(weights)",
        "zscore": "(*, ddof=1)",
    },
    "Ewm": {
        **dict.fromkeys(["mean", "sum"], "()"),
        **dict.fromkeys(["var", "std"], "(bias=False)"),
        "cov": "(other, *, bias=False)",
        "corr": "(other)",
    },
    "Window": {
        "push": PUSH,
        "extend": "(values, other=None, /, *, times=None)",
        "advance": "(time)",
        "eval": "()",
        **SAVING,
    },
    "KeyedWindow": {
        "push": "(key, value, other=Ellipsis, /, *, time=None)",
        "advance": "(time)",
        "extend": "(keys, values, other=None, /, *, times=None)",
        "keys": "()",
        "eval": "(key, *, time=None)",
        **SAVING,
    },
    "HoppingWindow": {"push": PUSH, "advance": "(time)", **SAVING},
    "Features": {
        "compute": (
            "(table, /, *, at=None, sort=False, first_row=0, axis=-1, dim=None, threads=None)"
        ),
        "live": "(*, lateness=None, max_ahead=None, max_keys=None)",
    },
    "LiveFeatures": {
        "push": "(row, /)",
        "extend": "(table, /, *, results=True)",
        "eval": "(labels, /)",
        "advance": "(time)",
        **SAVING,
    },
    "TwoStack": QUEUE,
    "Daba": QUEUE,
}
CALLS = {
    "rolling": (
        "(data, window, *, times=None, by=None, at=None, sort=False, min_periods=None, "
        "closed='right', ties='row', "
        "center=False, offset=0, step=1, first_row=0, nan_policy='omit', tz=None, "
        "warm_up=False, prevailing=False, axis=-1, "
        "dim=None, threads=None)"
    ),
    "ewm": (
        "(data, *, alpha=None, span=None, com=None, halflife=None, adjust=True, ignore_na=False, "
        "window=None, **options)"
    ),
    "backend": "()",
    "Aggregate": (
        "(*, empty, unit=identity, combine, finalize=identity, dtype=None, vectorized=False)"
    ),
    "Features": "(formulas, *, times=None, by=None, tz=None, nan_policy='omit', warm_up=False)",
    "Span": "(length)",
    "Bounds": "(start, end)",
    "Window": "(aggregate, window, *, lateness=None, **options)",
    "KeyedWindow": "(aggregate, window, *, lateness=None, max_keys=None, **options)",
    "HoppingWindow": "(aggregate, window, *, every=None, calendar=False, **options)",
    "TwoStack": "(aggregate, **options)",
    "Daba": "(aggregate, **options)",
}
MADE = {
    "Rolling": ts.rolling([], 1),
    "Features": ts.Features("a = x"),
    "LiveFeatures": ts.Features("a = x").live(),
    "Ewm": ts.ewm([], span=1),
    "TwoStack": ts.TwoStack("sum"),
    "Daba": ts.Daba("sum"),
    **{name: getattr(ts, name)("sum", 1) for name in ("Window", "KeyedWindow", "HoppingWindow")},
}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    text = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    return text.replace(repr(ts.Aggregate.unit), "identity")


def test_the_names_of_the_package():
    assert public(ts) == {*CALLS, *METHODS}
    assert set(ts.__all__) == public(ts) | {"__version__"}


def test_the_arguments_of_each_function_and_class():
    assert {name: signature(getattr(ts, name)) for name in CALLS} == CALLS


@pytest.mark.parametrize("name", METHODS)
def test_the_methods_of_each_class(name):
    made = MADE[name]
    assert {method: signature(getattr(made, method)) for method in public(made)} == METHODS[name]


@pytest.mark.parametrize(
    ("made", "fields"),
    [
        (ts.Span(1), {"length"}),
        (ts.Bounds([], []), {"start", "end"}),
        (
            ts.Aggregate(empty=int, combine=max),
            {"empty", "unit", "combine", "finalize", "dtype", "vectorized"},
        ),
    ],
)
def test_the_fields_of_each_record(made, fields):
    assert public(made) == set(typing.get_type_hints(type(made))) == fields


def test_only_rolling_makes_a_rolling():
    with pytest.raises(TypeError, match=r"ts\.rolling"):
        ts.Rolling([1], 1)
