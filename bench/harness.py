"""Timing, checking and tables for the benchmarks."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Call = Callable[[], Any]
ROWS = 1_000_000


def noise(rows: int = ROWS, seed: int = 0) -> NDArray[np.float64]:
    """Generated data: standard normal values."""
    return np.random.default_rng(seed).normal(size=rows)


def irregular_times(rows: int = ROWS) -> NDArray[np.datetime64]:
    """Generated data: strictly rising times with exponential gaps, one a second on average."""
    gaps = np.random.default_rng(2).exponential(1e6, rows).astype(np.int64) + 1
    return np.datetime64("2025-01-01", "us") + gaps.cumsum()


def race(calls: Mapping[str, Call], rows: int = ROWS, seconds: float = 1.5) -> dict[str, float]:
    """The best time of each call in ns a row. The calls take turns, so noise hits them alike.

    Each runs at least twice, and goes on for about `seconds` or 100 turns.
    """
    best = dict.fromkeys(calls, float("inf"))
    spent = dict.fromkeys(calls, 0.0)
    for turn in range(100):
        for name, call in calls.items():
            if turn >= 2 and spent[name] > seconds:
                continue
            # A quick call runs a few times in a row, so that each starts with the same warm caches.
            for _ in range(3 if best[name] < 0.02 else 1):
                start = time.perf_counter()
                call()
                elapsed = time.perf_counter() - start
                best[name], spent[name] = min(best[name], elapsed), spent[name] + elapsed
    return {name: elapsed * 1e9 / rows for name, elapsed in best.items()}


def check(name: str, ours: Any, theirs: Any, skip: int = 0, tolerance: float = 1e-6) -> None:
    """Stops the benchmark unless a peer's answers are ours, from row `skip` on."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    np.testing.assert_allclose(theirs[skip:], ours[skip:], tolerance, tolerance, err_msg=name)


def figure(value: float) -> str:
    """About three significant digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def verdict(ratio: float, target: float) -> str:
    return f"{figure(ratio)}x" if ratio >= target else f"**{figure(ratio)}x, missed**"


class Outcome(NamedTuple):
    """Our figure for a job beside another's. Less is better, and the target is for the ratio."""

    job: str
    ours: float
    unit: str
    peer: str
    theirs: float
    target: float

    def cells(self) -> list[str]:
        ours, theirs = (f"{figure(value)} {self.unit}" for value in (self.ours, self.theirs))
        ratio = verdict(self.theirs / self.ours if self.ours else float("inf"), self.target)
        return [self.job, ours, self.peer, theirs, ratio, f"{self.target:.3g}x"]


def contest(
    job: str, ours: Call, peers: Mapping[str, Call], target: float, seconds: float = 1.5
) -> Outcome:
    """Checks the peers' answers, and times the fastest. A slow call runs only that once."""
    calls, answers, best = {"ours": ours, **peers}, {}, {}
    for name, call in calls.items():
        start = time.perf_counter()
        answers[name] = call()
        best[name] = (time.perf_counter() - start) * 1e3
    for name in peers:
        check(f"{name}, {job}", answers["ours"], answers.pop(name))
    answers.clear()
    quick = {name: call for name, call in calls.items() if best[name] < 2e3 * seconds}
    best |= {name: min(found, best[name]) for name, found in race(quick, 10**6, seconds).items()}
    peer = min(peers, key=best.__getitem__)
    return Outcome(job, best["ours"], "ms", peer, best[peer], target)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Prints a Markdown table, a row as soon as it is measured."""
    header = list(header)
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        cells = (figure(cell) if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
