"""Working memory, and the cost of one push from Python."""

from __future__ import annotations

import datetime as dt
import subprocess
import sys

import twostack as ts
from harness import noise, race, table

# Each case runs in a process of its own, so that the peak is its alone. It needs Linux.
PEAK = """
import numpy as np, twostack as ts
peak = lambda: 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
x = np.random.default_rng(0).random({rows})
before = peak()
result = ts.rolling(x, {window}).{stat}()
print((peak() - before - result.nbytes) / 1e6)
"""


def memory(_: list[str]) -> None:
    """Peak memory beyond the input and the output."""
    cases = [(stat, 10**8, window) for stat in ("sum", "max", "kurt") for window in (1000, 10**6)]

    def measure(stat: str, rows: int, window: int) -> list[object]:
        code = PEAK.format(stat=stat, rows=rows, window=window)
        extra = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        )
        return [stat, f"{rows:,}", f"{window:,}", float(extra.stdout)]

    table(
        "Peak memory beyond input and output (target: under 64 MB)",
        ["Statistic", "Rows", "Window", "MB"],
        (measure(*case) for case in [*cases, ("approx_distinct", 3 * 10**6, 10**6)]),
    )


def push(_: list[str]) -> None:
    """One `push` from Python, with its loop."""
    values = noise(20_000).tolist()
    times = [dt.datetime(2025, 1, 1) + dt.timedelta(seconds=row) for row in range(len(values))]

    def by_rows(name: str, window: int) -> None:
        push = ts.Window(name, window).push
        for value in values:
            push(value)

    def by_time() -> None:
        push = ts.Window("max", "30s").push
        for value, time in zip(values, times, strict=True):
            push(value, time=time)

    calls = {
        "mean, 20 rows": lambda: by_rows("mean", 20),
        "std, 2,000 rows": lambda: by_rows("std", 2000),
        "median, 1,000 rows": lambda: by_rows("median", 1000),
        "max, 30 s, with a datetime": by_time,
    }
    table(
        "One push from Python (target: 150 ns)", ["Window", "ns"], race(calls, len(values)).items()
    )
