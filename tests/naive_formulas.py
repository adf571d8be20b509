"""Random formulas, each with a reference that works out one row at a time from the definitions.

The data are small whole numbers and only exact operations nest, so no rounding can tip a
comparison. A row is a dict, with None for missing and its time in seconds.
"""

import operator
import statistics
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np


class Formula(NamedTuple):
    text: str
    value: Callable
    """Of a `Row`."""


class Row(NamedTuple):
    """An event, whose `number` is its position, or a label, which has none."""

    number: int | None
    t: int
    k: str
    x: float | None
    y: float | None


def rows(random, count, is_event):
    def cell():
        return None if random.random() < 0.15 else float(random.integers(-4, 5))

    times = np.cumsum(random.choice([0, 0, 1, 2, 3, 25], count))
    times = times if is_event else random.integers(-5, 6 * count, count)
    keys = random.choice([*"abc"] if is_event else [*"abcd"], count)
    return [
        Row(number if is_event else None, int(t), str(k), cell(), cell())
        for number, (t, k) in enumerate(zip(times, keys, strict=True))
    ]


def table(rows):
    return {
        "t": np.array([row.t for row in rows], "M8[s]"),
        "k": np.array([row.k for row in rows]),
        "x": np.array([row.x for row in rows], float),
        "y": np.array([row.y for row in rows], float),
    }


def _strict(function):
    return lambda *values: None if None in values else function(*values)


def _skipping(function):
    return lambda *values: function((v for v in values if v is not None), default=None)


def _and(a, b):
    return False if False in (a, b) else None if None in (a, b) else True


def _or(a, b):
    return True if True in (a, b) else None if None in (a, b) else False


ARITHMETIC = {
    "({} + {})": _strict(operator.add),
    "({} - {})": _strict(operator.sub),
    "({} * {})": _strict(operator.mul),
    "least({}, {})": _skipping(min),
    "greatest({}, {})": _skipping(max),
    "coalesce({}, {})": lambda a, b: b if a is None else a,
    "(abs({}) - {} % 3)": _strict(lambda a, b: abs(a) - b % 3),
}
COMPARISONS = {
    "{} < {}": _strict(operator.lt),
    "{} == {}": _strict(operator.eq),
    "not {} >= {}": _strict(operator.lt),
    "(is_missing({}) or {} > 0)": lambda a, b: _or(a is None, _strict(operator.gt)(b, 0)),
    "(-2 < {} < 3 and {} != 1)": lambda a, b: _and(
        None if a is None else -2 < a < 3, _strict(operator.ne)(b, 1)
    ),
}
COUNTS = {"count": len, "distinct": lambda values: len(set(values))}
EXACT = {
    "sum": sum,
    "min": min,
    "max": max,
    "median": statistics.median,
    "first": operator.itemgetter(0),
    "last": operator.itemgetter(-1),
    **COUNTS,
}
ROUNDED = {
    "mean": statistics.fmean,
    "std": lambda values: statistics.stdev(values) if len(values) > 1 else None,
}


class Maker:
    """Makes formulas over `events`."""

    def __init__(self, random, events):
        self.random, self.events = random, events

    def pick(self, choices):
        return list(choices)[self.random.integers(len(choices))]

    def outermost(self):
        maker = self.pick([self.number, self.number, self.test, self.rounded])
        return maker(self.random.integers(1, 4))

    def rounded(self, depth):
        return self.statistic(depth, ROUNDED)

    def number(self, depth):
        if depth <= 0:
            name = self.pick(["x", "y", "x", "2"])
            return Formula(name, lambda row: 2 if name == "2" else getattr(row, name))
        return self.pick([self.statistic, self.statistic, self.arithmetic, self.lag, self.where])(
            depth
        )

    def combined(self, forms, depth):
        form, a, b = self.pick(forms), self.number(depth - 1), self.number(depth - 1)
        return Formula(
            form.format(a.text, b.text), lambda row: forms[form](a.value(row), b.value(row))
        )

    def arithmetic(self, depth):
        return self.combined(ARITHMETIC, depth)

    def test(self, depth):
        return self.combined(COMPARISONS, depth)

    def where(self, depth):
        test, a, b = self.test(depth), self.number(depth - 1), self.number(0)

        def value(row):
            return {True: a.value(row), False: b.value(row), None: None}[test.value(row)]

        return Formula(f"where({test.text}, {a.text}, {b.text})", value)

    def before(self, row, with_own):
        """The events of the row's key up to it. For a label, its own are all those at its time."""
        if row.number is not None:
            return [event for event in self.events[: row.number + with_own] if event.k == row.k]
        return [event for event in self.events if event.k == row.k and event.t < row.t + with_own]

    def lag(self, depth):
        inner, count = self.number(depth - 1), self.pick([1, 1, 3])

        @cache
        def value(row):
            earlier = self.before(row, False)
            return inner.value(earlier[-count]) if len(earlier) >= count else None

        return Formula(f"lag({inner.text}, {count})", value)

    def statistic(self, depth, functions=EXACT):
        name, inner = self.pick(functions), self.number(depth - 1)
        window, least = self.pick([2, 5, "3s", "40s", "all"]), self.pick([1, 1, 2])
        is_left = window != "all" and self.pick([False, True])

        @cache
        def value(row):
            held = self.before(row, not is_left)
            if isinstance(window, int):
                held = held[-window:]
            elif window != "all":
                start = row.t - int(window[:-1])
                held = [event for event in held if start < event.t + is_left <= row.t]
            values = [found for found in map(inner.value, held) if found is not None]
            return functions[name](values) if name in COUNTS or len(values) >= least else None

        closed = ", closed='left'" * is_left
        return Formula(f"{name}({inner.text}, {window}, min_periods={least}{closed})", value)
