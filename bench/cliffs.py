"""How our own time changes with the data, the window, the length and the groups."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import twostack as ts
from harness import ROWS, Call, check, figure, irregular_times, noise, race, table
from numpy.typing import NDArray
from peers import bottleneck, ours

STATS = ["mean", "max", "std", "kurt", "median"]


def shapes(only: list[str]) -> None:
    """Awkward data, as a multiple of the time for plain float64."""
    x = noise()
    gaps = np.where(np.random.default_rng(4).random(ROWS) < 0.05, np.nan, x)
    data = {
        "5% missing": gaps,
        "5% null, Arrow": pa.array(gaps, from_pandas=True),
        "sorted": np.sort(x),
        "sawtooth": np.arange(ROWS) % 37.0,
        "constant": np.ones(ROWS),
        "float32": x.astype(np.float32),
        "int64": (x * 1e6).astype(np.int64),
        "axis 0, 10,000 x 100": x.reshape(10_000, 100),
    }

    def measure(stat: str, window: int) -> list[object]:
        calls = {
            name: ours(stat, values, None, window, threads=1, min_periods=1, axis=0)
            for name, values in {"plain": x, **data}.items()
        }
        times = race(calls)
        ratios = (times[name] / times["plain"] for name in data)
        return [
            stat,
            f"{window:,}",
            times["plain"],
            *(f"{r:.2f}" if r <= 1.5 else f"**{r:.2f}**" for r in ratios),
        ]

    table(
        "Awkward data on one thread, as a multiple of the plain case (target: at most 1.5)",
        ["Statistic", "Window", "Plain, ns", *data],
        (measure(stat, window) for stat in only or STATS for window in (10, 1000)),
    )


def sizes(only: list[str]) -> None:
    """Time a row against the window, the length and the number of groups."""
    x, stats = noise(2 * ROWS), only or [*STATS, "distinct"]
    whole = np.round(x * 1000)

    def line(label: object, rows: int, **options: object) -> list[object]:
        values = {stat: whole if stat == "distinct" else x for stat in stats}
        calls: dict[str, Call] = {
            stat: ours(stat, np.resize(values[stat], rows), None, threads=1, **options)
            for stat in stats
            if rows < 10**8 or stat not in ("median", "distinct")
        }
        times = race(calls, rows, seconds=0.4)
        return [label, *(times.get(stat, "") for stat in stats)]

    widths = [
        2,
        3,
        10,
        33,
        64,
        100,
        160,
        255,
        256,
        512,
        1000,
        1024,
        1025,
        4096,
        10_001,
        65_536,
        10**5,
        2**19,
        10**6,
    ]
    table(
        "Window size: 2,000,000 rows, one thread, ns a row",
        ["Window", *stats],
        (line(f"{width:,}", 2 * ROWS, window=width) for width in widths),
    )
    times = irregular_times(2 * ROWS)
    table(
        "Duration: 2,000,000 rows a second apart on average, one thread, ns a row",
        ["Window", *stats],
        (line(f"{n:,} s", 2 * ROWS, window=f"{n}s", times=times) for n in (10, 1000, 10**5, 10**6)),
    )
    table(
        "Length: window 50, one thread, ns a row",
        ["Rows", *stats],
        (line(f"{10**power:,}", 10**power, window=50) for power in range(2, 9)),
    )
    rows = np.arange(3 * ROWS)
    table(
        "Groups: 3,000,000 interleaved rows, window 20, one thread, ns a row",
        ["Groups", *stats],
        (line(f"{n:,}", 3 * ROWS, window=20, by=rows % n, min_periods=1) for n in (3, 1000, ROWS)),
    )


def series(only: list[str]) -> None:
    """Many short series in one 2-D array, beside Bottleneck."""
    x, stats = noise(), only or ["mean", "max", "std", "median"]

    def cell(stat: str, matrix: NDArray[np.float64], axis: int) -> str:
        theirs = bottleneck(stat, matrix, 5, axis)
        calls = {"ours": ours(stat, matrix, None, 5, threads=1, axis=axis), "theirs": theirs}
        check(stat, calls["ours"](), theirs())
        times = race(calls)
        return f"{figure(times['ours'])} ({figure(times['theirs'] / times['ours'])}x)"

    def line(rows: int, axis: int) -> list[object]:
        matrix = x.reshape(-1, rows) if axis else x.reshape(rows, -1)
        return [f"{rows:,}", axis, *(cell(stat, matrix, axis) for stat in stats)]

    table(
        "Series in a C-ordered array: window 5, one thread, ns a row and speed against Bottleneck",
        ["Rows a series", "Axis", *stats],
        (line(rows, axis) for axis in (1, 0) for rows in (10, 25, 100, 1000)),
    )


def together(_: list[str]) -> None:
    """Several statistics in one call."""
    x, names = noise(), ["mean", "std", "min", "max"]

    def measure(label: str, rolling: ts.Rolling[object]) -> list[object]:
        calls = {
            "agg": lambda: rolling.agg(names),
            "four": lambda: {n: rolling.agg(n) for n in names},
        }
        for name in names:
            check(name, calls["agg"]()[name], calls["four"]()[name], tolerance=0)
        times = race(calls)
        return [label, times["agg"], times["four"], f"{figure(times['four'] / times['agg'])}x"]

    cases = {
        "10 rows": ts.rolling(x, 10, threads=1),
        "1,000 rows": ts.rolling(x, 1000, threads=1),
        "20 rows, 1,000 keys": ts.rolling(x, 20, by=np.arange(ROWS) % 1000, threads=1),
        "30 s": ts.rolling(x, "30s", times=irregular_times(), threads=1),
    }
    table(
        "agg of mean, std, min and max on one thread, ns a row",
        ["Window", "One call", "Four calls", "Speed-up"],
        (measure(*case) for case in cases.items()),
    )
