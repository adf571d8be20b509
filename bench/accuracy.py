"""Error against exact arithmetic, for us and each peer, and the error of the sketches."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
import twostack as ts
from harness import noise, table
from peers import Floats, ours, row_peers
from speed import PEERS

ROWS, WINDOW = 100_000, 100


def exact(stat: str, x: Floats, y: Floats) -> float:
    """One window's statistic in rationals, rounded at the end."""
    n = len(x)
    if stat == "sum":
        return math.fsum(x)
    dx, dy = ([Fraction(value) for value in column] for column in (x, y))
    dx, dy = ([value - mean for value in d] for d in (dx, dy) for mean in [sum(d) / n])
    xx = sum(d * d for d in dx)
    if stat == "std":
        return math.sqrt(xx / (n - 1))
    if stat == "corr":
        return float(sum(a * b for a, b in zip(dx, dy, strict=True))) / math.sqrt(
            xx * sum(d * d for d in dy)
        )
    ratio = n * sum(d**4 for d in dx) / xx**2
    return float(((n + 1) * ratio - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3)))


def errors(only: list[str]) -> None:
    """The worst error over 200 windows spread through each series."""
    plain, y = noise(ROWS), noise(ROWS, seed=1)
    spiked = np.where(np.arange(ROWS) % 5000 == 2500, 1e12, plain)
    data = {"normal": plain, "on 1e9": plain + 1e9, "a spike of 1e12 every 5,000 rows": spiked}
    ends = range(WINDOW + 400, ROWS, ROWS // 200)

    def measure(stat: str, label: str) -> list[object]:
        x = data[label]
        wanted = np.array(
            [exact(stat, x[end - WINDOW : end], y[end - WINDOW : end]) for end in ends]
        )
        scale = np.maximum(np.abs(wanted), 1 if stat in ("kurt", "corr") else 0)
        calls = {"twostack": ours(stat, x, y, WINDOW), **row_peers(stat, x, y, WINDOW)}
        cells = {}
        for name, call in calls.items():
            worst = np.max(np.abs(np.asarray(call())[np.array(ends) - 1] - wanted) / scale)
            cells[name] = "0" if worst == 0 else "NaN" if np.isnan(worst) else f"{worst:.0e}"
        return [stat, label, *(cells.get(name, "") for name in ["twostack", *PEERS[:4]])]

    table(
        f"Worst relative error: {ROWS:,} rows, window {WINDOW}",
        ["Statistic", "Data", "twostack", *PEERS[:4]],
        (measure(stat, label) for stat in only or ["sum", "std", "kurt", "corr"] for label in data),
    )

    def distinct(count: int) -> list[object]:
        windows = 200 if count < 100_000 else 40
        estimates = ts.rolling(np.arange(count * windows), count).approx_distinct()[
            count - 1 :: count
        ]
        relative = estimates / count - 1
        return [
            f"{count:,}",
            windows,
            f"{np.sqrt(np.mean(relative**2)):.2%}",
            f"{relative.mean():+.2%}",
        ]

    table(
        "HyperLogLog at precision 12, over windows that share no value",
        ["Distinct values", "Windows", "Standard error", "Bias"],
        map(distinct, [10, 1000, 10_000, 50_000, 500_000]),
    )
    rolling = ts.rolling(
        np.where(np.abs(y) < 0.1, 0, np.sign(y) * np.exp(10 * plain)), 1000, min_periods=1
    )
    quantiles = [0, 0.01, 0.5, 0.99, 1]
    sketched, lower = rolling.approx_quantile(quantiles), rolling.quantile(quantiles, "lower")
    worst = max(
        np.max(np.abs(sketched[q] - lower[q]) / np.maximum(np.abs(lower[q]), 1e-300))
        for q in quantiles
    )
    print(f"\nDDSketch at accuracy 0.01, on zeros and values of both signs: at worst {worst:.6f}.")
