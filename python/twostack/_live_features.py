"""`ts.LiveFeatures`: a feature set that is fed a row or a table at a time."""

from __future__ import annotations

from typing import Any

from . import _containers, _native
from ._containers.features import Reading, read
from ._live import _Saved
from ._options import flag


class LiveFeatures(_Saved, _native.Stream):
    """Features of a stream, with the bits that `Features.compute` gives. `Features.live` makes one.

    A call takes all its rows or none. Times need be sorted only within each key. `len` counts the
    keys whose rows the latest time has not left behind.

    >>> import pickle, twostack as ts
    >>> live = ts.Features("total = sum(x, 2)", by="k").live()
    >>> live.extend({"k": ["a", "b"], "x": [1.0, 5.0]}, results=False)
    >>> pickle.loads(pickle.dumps(live)).push({"k": "a", "x": 2.0})
    {'total': 3.0}
    """

    __slots__ = ()
    _base = _native.Stream
    _aggregate = None

    def __new__(cls, *_: object, **__: object) -> LiveFeatures:
        raise TypeError("make a LiveFeatures with Features.live() or LiveFeatures.from_bytes()")

    def extend(self, table: Any, /, *, results: bool = True) -> Any:
        """Adds all the rows of a table in memory, or none, and returns a table of their results.

        With `results=False` it only takes the rows, which is quicker, and returns None.
        """
        reading = self._read(table, labels=False)
        if not flag("results", results):
            self._extend(reading.columns, None)
            return None
        return reading.frame(self._names, self._extend(reading.columns, reading.form))

    def eval(self, labels: Any, /) -> Any:
        """The results at a label, or at a table of them, as `compute(at=)` gives. Adds no row."""
        if (results := self._eval_row(labels)) is not None:
            return results
        reading = self._read(labels, labels=True)
        return reading.frame(self._names, self._eval(reading.columns, reading.form))

    def _read(self, table: Any, *, labels: bool) -> Reading:
        # The library applies the NaN policy.
        return read(_containers.table(table), *self._reads(labels), omit_nan=False)
