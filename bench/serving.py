"""The live jobs of jobs.py: serving features, and what keys cost."""

from __future__ import annotations

import datetime as dt
import multiprocessing
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import psutil
import twostack as ts
from harness import Outcome, check, contest, noise, race

WINDOWS = {
    "1h": dt.timedelta(hours=1),
    "24h": dt.timedelta(days=1),
    "7d": dt.timedelta(days=7),
    "30d": dt.timedelta(days=30),
}
_CALLS = ["count(amount", "sum(amount", "mean(amount", "max(amount", "distinct(shop"]
FRAUD = ts.Features(
    {f"{call.partition('(')[0]}_{w}": f"{call}, {w})" for w in WINDOWS for call in _CALLS},
    times="t",
    by="card",
)


def payments(rows: int, cards: int, days: int = 90, seed: int = 0) -> dict[str, Any]:
    """Generated data: payments at strictly rising times, by cards chosen at random."""
    random = np.random.default_rng(seed)
    gaps = random.exponential(days * 86_400e6 / rows, rows).astype(np.int64) + 1
    return {
        "t": np.datetime64("2025-01-01", "us") + gaps.cumsum(),
        "card": random.integers(0, cards, rows),
        "amount": np.round(random.lognormal(3, 1, rows), 2),
        "shop": random.integers(0, 50, rows),
    }


class _PlainServer:
    """The features of `FRAUD` in plain Python."""

    def __init__(self) -> None:
        self.cards: Any = defaultdict(lambda: (array("d"), array("d"), array("q")))
        self.windows = [window.total_seconds() for window in WINDOWS.values()]

    def push(self, row: dict[str, Any]) -> list[float]:
        times, amounts, shops = self.cards[row["card"]]
        now = (row["t"] - dt.datetime(2025, 1, 1)).total_seconds()
        times.append(now)
        amounts.append(row["amount"])
        shops.append(row["shop"])
        results: list[float] = []
        for window in self.windows:
            start = bisect_right(times, now - window)
            held = amounts[start:]
            total = sum(held)
            results += len(held), total, total / len(held), max(held), len(set(shops[start:]))
        del times[:start], amounts[:start], shops[:start]
        return results


def push(scale: float) -> Iterator[Outcome]:
    """Each card has 20 payments in 90 days, as in the job with labels."""
    table = payments(count := int(100_000 * scale), count // 20)
    columns = zip(*(column.tolist() for column in table.values()), strict=True)
    rows = [dict(zip(table, cells, strict=True)) for cells in columns]

    def serve(server: Callable[[], Any]) -> None:
        push = server().push
        for row in rows:
            push(row)

    live, plain = FRAUD.live(), _PlainServer()
    check("plain Python", [[*live.push(row).values()] for row in rows], [*map(plain.push, rows)])
    calls = {"ours": partial(serve, FRAUD.live), "plain": partial(serve, _PlainServer)}
    times = race(calls, count * 1000, seconds=1)
    yield Outcome(
        "One `push` of 20 features", times["ours"], "us", "plain Python", times["plain"], 2
    )


def warm_start(scale: float) -> Iterator[Outcome]:
    history = payments(int(666_000 * scale), int(100_000 * scale), days=30)

    def start() -> Any:
        live = FRAUD.live()
        live.extend(history, results=False)
        return live

    label = {name: column[-1:] for name, column in history.items()}
    check("compute", [*start().eval(label).values()], [*FRAUD.compute(history, at=label).values()])
    times = race({"ours": start, "compute": lambda: FRAUD.compute(history)}, 10**6, seconds=1)
    job = f"Warm start from {len(history['t']):,} rows"
    yield Outcome(job, times["ours"], "ms", "`compute`", times["compute"], 0.5)


def tick(scale: float) -> Iterator[Outcome]:
    """Five columns, four statistics and five windows. NumPy keeps the last 60 rows of each key."""
    keys, ticks = 500, max(int(50 * scale), 2)
    data = noise((60 + ticks) * 5 * keys).reshape(60 + ticks, 5, keys)
    wanted = [(s, n) for s in ("mean", "std", "min", "max") for n in (5, 10, 20, 30, 60)]
    formulas = {f"{s}_{n}_{c}": f"{s}(x{c}, {n})" for s, n in wanted for c in range(5)}
    key = np.arange(keys)
    tables = [{"key": key, **{f"x{c}": x for c, x in enumerate(rows)}} for rows in data]
    live = ts.Features(formulas, by="key").live()

    def ours(tables: list[dict[str, Any]]) -> Any:
        for table in tables:
            results = live.extend(table)
        return list(results.values())

    def by_numpy() -> Any:
        for end in range(61, len(data) + 1):
            results = [
                getattr(data[end - n : end], stat)(0, **({"ddof": 1} if stat == "std" else {}))
                for stat, n in wanted
            ]
        return np.concatenate(results)

    ours(tables[:60])
    job = f"One tick of {keys} keys x 100 features"
    found = contest(job, partial(ours, tables[60:]), {"NumPy": by_numpy}, target=2)
    yield found._replace(ours=found.ours / ticks, theirs=found.theirs / ticks)


def _resident() -> int:
    """The process's memory, less the program's own pages where the system tells them apart."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _bytes_held(features: ts.Features, cards: int, each: int) -> int:
    """How much the process grows by while a stream takes the rows, which are made as it goes."""
    live, before, batch = features.live(), _resident(), payments(500, cards)
    for start in range(0, cards * each, 500):
        rows = start + np.arange(500)
        table = batch | {"t": np.datetime64("2025", "s") + rows, "card": rows % cards}
        live.extend(table, results=False)
    assert len(live) == cards
    return _resident() - before


def _in_a_new_process(features: ts.Features, cards: int, each: int) -> int:
    # A process that has freed memory would use it again, and not grow.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_bytes_held, features, cards, each).result()


def cards(scale: float) -> Iterator[Outcome]:
    count = int(100_000 * scale)
    held = _in_a_new_process(FRAUD, count, 7) / count
    yield Outcome(f"{count:,} cards of 7 rows", held, "bytes a card", "the limit", 700, 1)


def keys(scale: float) -> Iterator[Outcome]:
    count, stats = int(100_000 * scale), ("count", "mean", "std", "min", "max")
    features = ts.Features({f"{s}_30d": f"{s}(amount, 30d)" for s in stats}, times="t", by="card")
    held = _in_a_new_process(features, count, 1) / 1e6
    job = f"{count:,} live keys of one row, five statistics"
    yield Outcome(job, held, "MB", "the limit", 40.0 * scale, 1)


def key_types(scale: float) -> Iterator[Outcome]:
    numbers = np.random.default_rng(0).integers(0, 1000, int(50_000 * scale))
    kinds = {
        "text": [f"key-{number}" for number in numbers],
        "an integer": numbers.tolist(),
        "a NumPy": list(numbers),
        "a tuple": [("key", number) for number in numbers.tolist()],
    }

    def sums(keys: list[Any]) -> list[float]:
        push = ts.KeyedWindow("sum", 20, min_periods=1).push
        return [push(key, 1.0) for key in keys]

    calls = {name: partial(sums, keys) for name, keys in kinds.items()}
    times = race(calls, len(numbers), seconds=0.4)
    for name in list(kinds)[1:]:
        check(name, calls[name](), calls["text"](), tolerance=0)
        job = f"`KeyedWindow.push` with {name} key"
        yield Outcome(job, times[name], "ns", "a text key", times["text"], 1 / 1.3)
