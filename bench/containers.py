"""What containers cost, as Markdown tables. Every answer is checked before it is timed.

python bench/containers.py [overhead] [over] [dask] [parquet]
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import twostack as ts
import xarray as xr
from distributed import Client, LocalCluster, wait
from harness import ROWS, check, noise, race, table


def overhead() -> None:
    def statistic(data: Any, name: str) -> Any:
        return ts.rolling(data, 100).agg(name)

    def repeated(data: Any) -> None:
        for _ in range(100):
            ts.rolling(data, 10).mean()

    wraps: dict[str, Callable[[Any], Any]] = {
        "NumPy": np.asarray,
        "pandas Series": partial(pd.Series, copy=False),
        "pandas DataFrame": lambda x: pd.DataFrame({"x": x}),
        "Polars Series": pl.Series,
        "Polars DataFrame": lambda x: pl.DataFrame({"x": x}),
        "Arrow array": pa.array,
        "xarray DataArray": xr.DataArray,
    }
    values, columns = noise(), []
    for name in ("mean", "std"):
        calls = {kind: partial(statistic, wrap(values), name) for kind, wrap in wraps.items()}
        for call in calls.values():
            np.testing.assert_array_equal(np.asarray(call()).ravel(), calls["NumPy"]())
        races = [race(calls) for _ in range(5)]
        best = {kind: min(one[kind] for one in races) for kind in calls}
        columns.append([f"{ns:.2f} ({ns / best['NumPy'] - 1:+.0%})" for ns in best.values()])
    small = race({k: partial(repeated, wrap(values[:100])) for k, wrap in wraps.items()}, 100)
    table(
        f"Containers: ns a row of {ROWS:,} float64, with a window of 100",
        ["Container", "mean", "std", "us a call on 100 values"],
        zip(wraps, *columns, (ns / 1000 for ns in small.values()), strict=True),
    )


def over() -> None:
    frame = pl.DataFrame({"x": noise(), "k": np.random.default_rng(1).integers(0, 10_000, ROWS)})

    def row(name: str) -> list[str]:
        ours = ts.rolling(pl.col("x"), 20).agg(name)
        expressions = {
            "Polars": getattr(pl.col("x"), f"rolling_{name}")(20).over("k"),
            "one call": ours.over("k"),
            "by group": ours.alias("x").over("k"),
        }
        calls = {way: partial(frame.select, one) for way, one in expressions.items()}
        for way, call in calls.items():
            check(way, call(), calls["Polars"](), tolerance=1e-9)
        best = race(calls, seconds=1)
        return [name, *(f"{ns:.0f} ({ns / best['Polars']:.2f}x)" for ns in best.values())]

    table(
        f"`.over()`: ns a row of {ROWS:,} in 10,000 mixed groups, with a window of 20",
        ["Statistic", "Polars' own", "twostack", "twostack, group by group"],
        map(row, ("mean", "std")),
    )


@contextmanager
def cluster(memory_limit: int | str = "auto") -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        Client(local) as client,
    ):
        yield client


def events(part: int) -> pd.DataFrame:
    """One of a run of partitions, with a row a second."""
    random = np.random.default_rng(part)
    seconds = np.arange(part * ROWS, (part + 1) * ROWS).astype("datetime64[s]")
    return pd.DataFrame(
        {
            "t": seconds.astype("datetime64[us]"),
            "card": random.integers(0, 1000, ROWS),
            "amount": random.random(ROWS),
        }
    )


def dask() -> None:
    parts = 16

    def amounts(part: int) -> pd.Series[float]:
        return events(part).set_index("t")["amount"]

    def row(window: int | str, name: str) -> list[object]:
        # A new name makes a new graph, of which the cluster can have kept no result.
        def theirs() -> Any:
            return getattr(series.rename(uuid4().hex).rolling(window), name)()

        def ours() -> Any:
            return ts.rolling(series.rename(uuid4().hex), window).agg(name)

        assert ours().count().compute() == theirs().count().compute()
        assert abs(ours() - theirs()).max().compute() < 1e-7
        calls = {"Dask": lambda: theirs().sum().compute(), "ours": lambda: ours().sum().compute()}
        return [window, name, *race(calls, parts * ROWS, seconds=2).values()]

    starts = (np.arange(parts + 1) * ROWS).astype("datetime64[s]").astype("datetime64[us]")
    windows: tuple[int | str, ...] = (1000, "1h")
    with cluster():
        series = dd.from_map(amounts, range(parts), divisions=tuple(pd.Index(starts))).persist()
        wait(series)
        table(
            f"Dask: ns a row of {parts * ROWS:,} in {parts} partitions, held by two workers",
            ["Window", "Statistic", "Dask's `rolling`", "twostack"],
            (row(window, name) for window in windows for name in ("mean", "std")),
        )


def parquet() -> None:
    parts, limit = 200, 800 * 10**6

    def spent(frame: Any) -> Any:
        return ts.rolling(frame, "1h", times="t", by="card").agg(spent=("amount", "sum"))["spent"]

    def bits(result: pd.Series[float]) -> pd.Series[int]:
        return pd.Series([result.to_numpy().view(np.int64).sum()])

    with tempfile.TemporaryDirectory() as folder:
        expected, before = np.zeros(parts, np.int64), events(0)[:0]
        for part in range(parts):
            frame = events(part)
            frame.to_parquet(Path(folder, f"{part:03}.parquet"), use_dictionary=["card"])
            expected[part] = bits(spent(pd.concat([before, frame])).iloc[len(before) :])[0]
            before = frame[-3600:]
        with cluster(limit) as client:
            workers, start = client.run(lambda: psutil.Process().pid), time.perf_counter()
            sums = spent(dd.read_parquet(folder)).map_partitions(bits, meta=(None, "int64"))
            pending, peak = client.compute(sums), 0
            while not pending.done():
                peak = max(peak, *(psutil.Process(p).memory_info().rss for p in workers.values()))
                time.sleep(0.02)
            assert pending.result().to_numpy().sum() == expected.sum()
            seconds = time.perf_counter() - start
            assert client.run(lambda: psutil.Process().pid) == workers, "a worker was restarted"
    sizes = (f"{size / 1e6:,.0f}" for size in (parts * frame.memory_usage().sum(), limit, peak))
    table(
        "Parquet: an hour's sum for each of 1,000 cards, on two workers",
        ["Rows", "MB in memory", "MB allowed a worker", "Peak MB of a worker", "Seconds"],
        [[f"{parts * ROWS:,}", *sizes, seconds]],
    )


if __name__ == "__main__":
    benchmarks = {run.__name__: run for run in (overhead, over, dask, parquet)}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"unknown benchmark {unknown.pop()!r}; use {', '.join(benchmarks)}")
    print(
        f"twostack {ts.__version__} ({ts.backend()}),",
        f"pandas {pd.__version__}, Polars {pl.__version__}",
    )
    for chosen in sys.argv[1:] or benchmarks:
        benchmarks[chosen]()
