"""Whole jobs, each beside the best other way, on one thread each: `jobs.py [JOB ...] [--scale S]`.

It is a program of its own because Polars fixes its number of threads when it is imported.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

os.environ.update(POLARS_MAX_THREADS="1", TWOSTACK_THREADS="1", NUMBA_NUM_THREADS="1")

import bottleneck as bn
import duckdb
import numpy as np
import polars as pl
import serving
import twostack as ts
from coreforecast import lag_transforms
from coreforecast.grouped_array import GroupedArray
from harness import ROWS, Outcome, check, contest, irregular_times, noise, race, table

STATS = ["mean", "std", "min", "max"]


def labels(scale: float) -> Iterator[Outcome]:
    """Twenty features of each card's payments, at the times of labels."""
    cards = int(100_000 * scale)
    events = pl.DataFrame(serving.payments(20 * cards, cards))
    at = pl.DataFrame(serving.payments(2 * cards, cards, seed=1)).select("t", "card")
    database = duckdb.connect(config={"threads": 1})
    for name, frame in (("events", events), ("labels", at.with_row_index("row"))):
        database.register("arrow", frame.to_arrow())
        database.execute(f"create table {name} as select * from arrow")

    # Each peer joins a label to its card's payments, and takes every window from those.
    def by_polars() -> list[Any]:
        age = pl.col("t") - pl.col("t_right")
        features = []
        for window in serving.WINDOWS.values():
            amount, shop = (pl.col(name).filter(age < window) for name in ("amount", "shop"))
            total = pl.when(amount.len() > 0).then(amount.sum())
            features += [amount.len(), total, amount.mean(), amount.max(), shop.n_unique()]
        rows = at.lazy().with_row_index("row")
        found = (
            rows.join(events.lazy(), "card")
            .filter(age >= pl.duration(days=0), age < pl.duration(days=30))
            .group_by("row")
            .agg(feature.alias(str(number)) for number, feature in enumerate(features))
        )
        result = rows.select("row").join(found, "row", "left", maintain_order="left").collect()
        return [
            column.fill_null(0) if number % 5 in (0, 4) else column
            for number, column in enumerate(result.drop("row"))
        ]

    def by_duckdb() -> list[Any]:
        calls = "count(amount)", "sum(amount)", "avg(amount)", "max(amount)", "count(distinct shop)"
        features = ", ".join(
            f"{call} filter (e.t > l.t - interval {window.total_seconds():.0f} second)"
            for window in serving.WINDOWS.values()
            for call in calls
        )
        query = f"""select {features} from labels l left join events e on l.card = e.card
            and e.t <= l.t and e.t > l.t - interval 30 day group by row order by row"""
        columns = database.execute(query).fetchnumpy().values()
        return [np.ma.filled(column.astype(float), np.nan) for column in columns]

    yield contest(
        f"{len(events):,} events, {len(at):,} labels, 20 features",
        lambda: serving.FRAUD.compute(events, at=at).get_columns(),
        {"Polars": by_polars, "DuckDB": by_duckdb},
        target=6,
    )


def durations(scale: float) -> Iterator[Outcome]:
    rows = int(ROWS * scale)
    x, times = pl.Series(noise(rows)), pl.Series(irregular_times(rows))
    for stat in ("mean", "max", "std"):
        for seconds in (25, 1000):
            window = f"{seconds}s"
            yield contest(
                f"{stat} over irregular times, about {seconds:,} rows a window",
                lambda stat=stat, window=window: ts.rolling(x, window, times=times).agg(stat),
                {"Polars": partial(getattr(x, f"rolling_{stat}_by"), times, window)},
                target=5,
                seconds=0.4,
            )


def panel(scale: float) -> Iterator[Outcome]:
    keys, rows = 500, int(2500 * scale)
    names = pl.Series([f"ticker-{key:03}" for key in range(keys)])
    frame = pl.DataFrame(
        {"key": names.gather(np.tile(np.arange(keys), rows)), "x": noise(keys * rows)}
    )
    wanted = {f"{stat}_{n}": (stat, n) for stat in STATS for n in (5, 10, 20, 30, 60)}
    features = ts.Features({name: f"{s}(x, {n})" for name, (s, n) in wanted.items()}, by="key")
    expressions = {
        name: getattr(pl.col("x"), f"rolling_{stat}")(n).over("key")
        for name, (stat, n) in wanted.items()
    }
    yield contest(
        f"Panel: {keys} interleaved text keys x {rows:,} rows, 20 features",
        lambda: features.compute(frame).get_columns(),
        {"Polars": lambda: frame.select(**expressions).get_columns()},
        target=10,
    )


def events(scale: float) -> Iterator[Outcome]:
    frame = pl.DataFrame(serving.payments(int(ROWS * scale), 1000))
    wanted = {f"{s}_{w}": (s, w) for s in ("sum", "mean", "max") for w in serving.WINDOWS}
    formulas = {name: f"{stat}(amount, {window})" for name, (stat, window) in wanted.items()}
    features = ts.Features(formulas, times="t", by="card")
    expressions = {
        name: getattr(pl.col("amount"), f"rolling_{stat}_by")("t", window).over("card")
        for name, (stat, window) in wanted.items()
    }

    def by_polars() -> list[Any]:
        by_key = frame.with_row_index("row").sort("card", maintain_order=True)
        return by_key.select("row", **expressions).sort("row").drop("row").get_columns()

    yield contest(
        f"Events: {len(frame):,} rows, 1,000 keys, 12 features",
        lambda: features.compute(frame).get_columns(),
        {"Polars": by_polars},
        target=6,
    )


def lags(scale: float) -> Iterator[Outcome]:
    series, rows = int(30_000 * scale), 70
    data = {"key": np.repeat(np.arange(series), rows), "x": noise(series * rows)}
    wanted = [(stat, window) for stat in STATS for window in (7, 14, 28)]
    features = ts.Features({f"{s}_{n}": f"{s}(x, {n}, offset=-1)" for s, n in wanted}, by="key")
    grouped = GroupedArray(data["x"], np.arange(series + 1, dtype=np.int32) * rows)
    transforms = [getattr(lag_transforms, f"Rolling{s.title()}")(1, n) for s, n in wanted]
    yield contest(
        f"12 lagged features of {series:,} series of {rows} rows",
        lambda: list(features.compute(data).values()),
        {"coreforecast": lambda: [transform.transform(grouped) for transform in transforms]},
        target=1.2,
    )


def series(scale: float) -> Iterator[Outcome]:
    x = noise(int(ROWS * scale) // 50 * 50)
    for stat, options in (("mean", {}), ("std", {"ddof": 1})):
        for rows, axis in ((10, 1), (25, 1), (10, 0), (25, 0)):
            matrix = x.reshape(-1, rows) if axis else x.reshape(rows, -1)
            yield contest(
                f"{stat} of {len(x) // rows:,} series of {rows} rows, axis {axis}",
                partial(ts.rolling(matrix, 5, axis=axis).agg, stat),
                {
                    "Bottleneck": partial(
                        getattr(bn, f"move_{stat}"), matrix, 5, axis=axis, **options
                    )
                },
                target=1,
                seconds=0.2,
            )


def short(_: float) -> Iterator[Outcome]:
    turns = range(200)
    for rows, target in ((100, 0.3), (1000, 0.7), (10_000, 1)):
        x = noise(rows)

        def ours(x: Any = x) -> None:
            for _ in turns:
                ts.rolling(x, 20).mean()

        def theirs(x: Any = x) -> None:
            for _ in turns:
                bn.move_mean(x, 20)

        check("Bottleneck", ts.rolling(x, 20).mean(), bn.move_mean(x, 20))
        times = race({"ours": ours, "Bottleneck": theirs}, len(turns), seconds=0.3)
        job = f"`ts.rolling(x, 20).mean()` on {rows:,} rows"
        yield Outcome(
            job, times["ours"] / 1e3, "us", "Bottleneck", times["Bottleneck"] / 1e3, target
        )


def together(scale: float) -> Iterator[Outcome]:
    names, rolling = ["mean", "var", "std", "zscore"], ts.rolling(noise(int(ROWS * scale)), 100)
    yield contest(
        "mean, var, std and zscore in one `agg`",
        lambda: list(rolling.agg(names).values()),
        {"four calls": lambda: [rolling.agg(name) for name in names]},
        target=1.5,
        seconds=0.5,
    )


def vectorized(scale: float) -> Iterator[Outcome]:
    """The longest run of rises. A row at a time, it is timed on a hundredth of the rows."""

    def longest_run(is_vectorized: bool) -> ts.Aggregate:
        return ts.Aggregate(
            empty=lambda: (0, 0, 0, 0),
            unit=lambda x: (1, hit := (x > 0) * 1, hit, hit),
            combine=lambda a, b: (
                a[0] + b[0],
                np.where(a[1] == a[0], a[0] + b[1], a[1]),
                np.where(b[2] == b[0], b[0] + a[2], b[2]),
                np.maximum(np.maximum(a[3], b[3]), a[2] + b[1]),
            ),
            finalize=lambda state: state[3],
            vectorized=is_vectorized,
        )

    x = noise(int(ROWS * scale))
    some = x[: len(x) // 100]
    for window in (20, 1000):
        ours = partial(ts.rolling(x, window).agg, longest_run(True))
        theirs = partial(ts.rolling(some, window).agg, longest_run(False))
        check("a row at a time", ours()[: len(some)], theirs(), tolerance=0)
        fast, slow = race({"": ours}, len(x), 0.5)[""], race({"": theirs}, len(some), 0.5)[""]
        job = f"A vectorized longest run of {window:,} rows"
        yield Outcome(job, fast, "ns a row", "a row at a time", slow, 25)


JOBS = {
    job.__name__: job
    for job in (
        *(labels, serving.push, serving.cards, serving.warm_start, serving.tick),
        *(durations, panel, events, lags, series, short, together, vectorized),
        *(serving.keys, serving.key_types),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument(
        "--scale", type=float, default=1, help="the size, as a part of the full one"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"unknown job {unknown.pop()}; use {', '.join(JOBS)}")
    outcomes = (found for job in arguments.jobs or JOBS for found in JOBS[job](arguments.scale))
    table(
        f"Whole jobs, one thread each, {ts.backend()}",
        ["Job", "twostack", "Beside", "Its figure", "Ratio", "Target"],
        (outcome.cells() for outcome in outcomes),
    )


if __name__ == "__main__":
    main()
