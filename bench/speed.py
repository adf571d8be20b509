"""Speed beside the other libraries."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import twostack as ts
from harness import ROWS, Call, check, irregular_times, noise, race, table, verdict
from peers import in_their_terms, ours, row_peers

TARGETS = {
    "sum": 1.15, "mean": 1.15, "min": 2.2, "max": 2.2, "argmin": 4, "argmax": 4,
    "var": 1.8, "std": 1.8, "skew": 8, "kurt": 8, "cov": 2, "corr": 2,
    "median": 1.5, "quantile": 1.5,
}  # fmt: skip
AT_EVERY_WIDTH = ("sum", "mean", "max", "std", "cov", "corr")
PEERS = ["pandas", "Polars", "Bottleneck", "numbagg", "SciPy", "TA-Lib", "coreforecast"]


def rows(only: list[str], windows: tuple[int, ...] = (10, 1000, 100_000)) -> None:
    """Row windows on one thread and on all, against the fastest peer."""
    x, y = noise(), noise(seed=1)

    def measure(stat: str, window: int) -> list[object]:
        peers = row_peers(stat, x, y, window)
        one, every = ours(stat, x, y, window, threads=1), ours(stat, x, y, window)
        for name, call in peers.items():
            check(
                f"{name} {stat}",
                in_their_terms(stat, name, one(), x, window),
                call(),
                window - 1,
                1e-5,
            )
        times = race({"one": one, "every": every, **peers})
        best, target = (
            min(times[name] for name in peers),
            TARGETS[stat] * (0.75 if window > 1000 and stat not in AT_EVERY_WIDTH else 1),
        )
        cells = [times["one"], *(times.get(name, "") for name in PEERS)]
        ratios = [
            verdict(best / times["one"], target),
            f"{target:g}x",
            verdict(best / times["every"], 1),
        ]
        return [stat, f"{window:,}", *cells, *ratios]

    print(f"\nCopying the array costs {race({'copy': x.copy})['copy']:.2f} ns a row.")
    table(
        f"Row windows, {ts.backend()}, ns a row",
        ["Statistic", "Window", "twostack", *PEERS, "One thread", "Target", "All threads"],
        (measure(stat, window) for stat in only or TARGETS for window in windows),
    )


def _cases() -> Iterator[tuple[str, Call, dict[str, Call], float | None]]:
    x, times, rng = noise(), irregular_times(), np.random.default_rng(3)
    names = pl.Series([f"user-{index:05}" for index in range(10_000)])
    keys, users = (
        names.gather(rng.integers(0, 1000, ROWS)),
        names.gather(rng.integers(0, 10_000, ROWS)),
    )
    frame = pl.DataFrame({"i": np.arange(ROWS), "x": x, "t": times, "key": keys, "user": users})
    indexed, keyed = pd.Series(x, index=times), frame.select("x", "key").to_pandas()
    database = duckdb.connect()
    database.register("arrow", frame.to_arrow())
    database.execute("create table data as select * from arrow")
    last_30s = "order by t range between interval 29999999 microseconds preceding and current row"

    def sql(expression: str, window: str) -> Call:
        query = f"select {expression} over ({window}) as r from data order by i"
        return lambda: database.execute(query).fetchnumpy()["r"]

    def polars(expression: pl.Expr) -> Call:
        return lambda: frame.select(expression).to_series()

    for stat, in_sql in {"mean": "avg", "max": "max", "std": "stddev"}.items():
        peers = {
            "pandas": getattr(indexed.rolling("30s"), stat),
            "Polars": polars(getattr(pl.col("x"), f"rolling_{stat}_by")("t", "30s")),
            "DuckDB": sql(f"{in_sql}(x)", last_30s),
        }
        yield f"{stat}, 30 s of irregular times", ours(stat, x, None, "30s", times=times), peers, 4

    def by_pandas() -> Any:
        return keyed.groupby("key").x.rolling(20, min_periods=1).mean().droplevel(0).sort_index()

    peers = {
        "pandas": by_pandas,
        "Polars": polars(pl.col("x").rolling_mean(20, min_samples=1).over("key")),
        "DuckDB": sql("avg(x)", "partition by key order by i rows 19 preceding"),
    }
    yield (
        "mean of 20 rows, 1,000 text keys",
        ours("mean", x, None, 20, by=keys, min_periods=1),
        peers,
        2.5,
    )
    peers = {"DuckDB": sql("count(distinct user)", last_30s)}
    yield "distinct text, 30 s", ours("distinct", users, None, "30s", times=times), peers, 30
    peers = {"pandas": indexed.rolling(1000).rank, "Polars": polars(pl.col("x").rolling_rank(1000))}
    yield "rank, 1,000 rows", ours("rank", x, None, 1000), peers, 4
    peers = {
        "pandas": indexed.rolling("30s").median,
        "Polars": polars(pl.col("x").rolling_median_by("t", "30s")),
        "DuckDB": sql("median(x)", last_30s),
    }
    yield "median, 30 s", ours("median", x, None, "30s", times=times), peers, None


def windows(only: list[str]) -> None:
    """Durations, groups, distinct counts and ranks, with default threads."""
    names = ["pandas", "Polars", "DuckDB"]

    def measure(
        label: str, call: Call, peers: dict[str, Call], target: float | None
    ) -> list[object]:
        for name, peer in peers.items():
            check(f"{name} {label}", call(), np.ma.filled(peer(), np.nan))
        times = race({"ours": call, **peers})
        ratio = min(times[name] for name in peers) / times["ours"]
        cells = [times["ours"], *(times.get(name, "") for name in names)]
        return [label, *cells, verdict(ratio, target or 0), f"{target:g}x" if target else ""]

    table(
        "Other windows, default threads, ns a row",
        ["Case", "twostack", *names, "Against the fastest", "Target"],
        (measure(*case) for case in _cases() if not only or any(word in case[0] for word in only)),
    )
