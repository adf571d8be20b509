"""Exponential weights, regression and robust statistics, beside the libraries made for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import duckdb
import numbagg
import numpy as np
import polars as pl
import polars_ds
import polars_ols
import talib
import twostack as ts
from harness import ROWS, Call, check, figure, irregular_times, noise, race, table, verdict
from numpy.lib.stride_tricks import sliding_window_view


class Case(NamedTuple):
    ours: Call
    peers: dict[str, Call]
    target: float
    skip: int = 0
    """The rows at the start in which a peer's answers differ by design."""
    rows: int = ROWS
    read: Callable[[Any], Any] = np.asarray
    """Makes any contender's answer into numbers. It is not timed."""


def _duckdb(frame: pl.DataFrame, query: str) -> Call:
    connection = duckdb.connect(config={"threads": 1})
    connection.register("source", frame.to_arrow())
    connection.execute("CREATE TABLE rows AS FROM source")
    return lambda: pl.DataFrame(connection.sql(f"SELECT {query} FROM rows")).to_series()


def _ewm_mean(adjust: bool) -> Case:
    x = noise()
    ours = ts.ewm(x, span=20, adjust=adjust, threads=1)
    return Case(ours.mean, {"TA-Lib": lambda: talib.EMA(x, 20)}, 1, 300)


def _ewm_std() -> Case:
    x = noise()
    peers: dict[str, Call] = {
        "numbagg": lambda: numbagg.move_exp_nanstd(x, alpha=2 / 21),
        "Polars": partial(pl.Series(x).ewm_std, span=20),
    }
    return Case(ts.ewm(x, span=20, threads=1).std, peers, 3, 1)


def _ewm_by_time() -> Case:
    x, times = noise(), irregular_times()
    values, by = pl.Series(x), pl.Series(times)
    # Polars weighs each value by the time since the last, so only its speed can be compared.
    peers: dict[str, Call] = {"Polars": lambda: values.ewm_mean_by(by, half_life="20s")}
    ours = ts.ewm(x, halflife="20s", times=times, threads=1).mean
    wanted = values.to_pandas().ewm(halflife="20s", times=times).mean()
    check("pandas ewm by time", ours(), wanted)
    return Case(ours, peers, 3, ROWS)


def _wma(window: int) -> Case:
    x = noise()
    return Case(ts.rolling(x, window, threads=1).wma, {"TA-Lib": lambda: talib.WMA(x, window)}, 1)


def _ols(window: int) -> Case:
    columns = {name: noise(seed=seed) for seed, name in enumerate("abc", 1)}
    y = noise() + columns["a"] - 2 * columns["c"]
    frame, inputs = pl.DataFrame({"y": y, **columns}), [pl.col(name) for name in columns]
    by_ds = polars_ds.rolling_lin_reg(*inputs, target="y", window_size=window, add_bias=True)
    by_ols = polars_ols.compute_rolling_least_squares(
        pl.col("y"),
        *inputs,
        add_intercept=True,
        mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=window),
    )

    def first_coefficient(answer: Any) -> Any:
        if isinstance(answer, dict):
            return answer["a"]
        first = answer.to_series().struct[0]
        return first.list.first() if first.dtype == pl.List else first

    peers: dict[str, Call] = {
        "polars-ds": partial(frame.select, by_ds),
        "polars-ols": partial(frame.select, by_ols),
    }
    ours = partial(ts.rolling(y, window, threads=1).ols, columns)
    return Case(ours, peers, 20, window, read=first_coefficient)


def _corr_matrix() -> Case:
    block = noise(2500 * 50).reshape(2500, 50)
    peers: dict[str, Call] = {"numbagg": lambda: numbagg.move_corrmatrix(block, window=60)}
    return Case(ts.rolling(block, 60, axis=0, threads=1).corr_matrix, peers, 2, 60, 2500)


def _mad(window: int) -> Case:
    # The peers would take minutes over a million wide windows.
    x = noise(ROWS if window < 100 else ROWS // 10)

    def strided() -> Any:
        views = sliding_window_view(x, window)
        parts = np.array_split(views, -(-views.size // 1_000_000))
        mads = [np.median(abs(part - np.median(part, 1, keepdims=True)), 1) for part in parts]
        return np.concatenate([np.full(window - 1, np.nan), *mads])

    query = f"mad(x) OVER (ROWS {window - 1} PRECEDING)"
    peers = {"DuckDB": _duckdb(pl.DataFrame({"x": x}), query), "NumPy": strided}
    return Case(ts.rolling(x, window, threads=1).mad, peers, 5, window, len(x))


def _mode() -> Case:
    draws, times = np.random.default_rng(0).zipf(2, ROWS) % 1000, irregular_times()
    frame = pl.DataFrame({"t": times, "page": "/page/" + pl.Series(draws).cast(pl.String)})
    query = "mode(page) OVER (ORDER BY t RANGE INTERVAL 10 MINUTES PRECEDING)"
    ours = ts.rolling(frame["page"], "10m", times=frame["t"], closed="both", threads=1)
    peers = {"DuckDB": _duckdb(frame, query)}
    # DuckDB breaks ties in another way, and the first windows are small enough to have some.
    return Case(ours.mode, peers, 10, 100, read=lambda pages: pages.str.slice(6).cast(int))


CASES: dict[str, Callable[[], Case]] = {
    "ewm mean, span 20": partial(_ewm_mean, True),
    "ewm mean, span 20, adjust=False": partial(_ewm_mean, False),
    "ewm std, span 20": _ewm_std,
    "ewm mean by time": _ewm_by_time,
    **{f"wma, {rows:,} rows": partial(_wma, rows) for rows in (20, 1000)},
    **{f"ols, three regressors, {rows:,} rows": partial(_ols, rows) for rows in (60, 1000)},
    "corr_matrix, 50 columns x 2,500 rows": _corr_matrix,
    **{f"mad, {rows} rows": partial(_mad, rows) for rows in (11, 501)},
    "mode of text over 10 minutes": _mode,
}


def models(only: list[str]) -> None:
    """Each case on one thread, against its fastest peer."""

    def lines() -> Iterator[list[object]]:
        for name, make in CASES.items():
            if only and not any(word in name for word in only):
                continue
            ours, peers, target, skip, rows, read = make()
            for peer, call in peers.items():
                check(f"{peer} {name}", read(ours()), read(call()), skip)
            times = race({"twostack": ours, **peers}, rows, seconds=0.5)
            best = min(peers, key=times.__getitem__)
            ratio = verdict(times[best] / times["twostack"], target)
            yield [name, times["twostack"], f"{best}: {figure(times[best])}", ratio, f"{target}x"]

    header = ["Work", "twostack", "Fastest peer", "One thread", "Target"]
    table(f"Weights, regression and robust statistics, {ts.backend()}, ns a row", header, lines())
