"""Windows that are fed a row at a time. `push` is native; this sets them up and saves them."""

from __future__ import annotations

import datetime as dt
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict

import numpy as np

from . import _columns, _native
from ._aggregate import Aggregate, native
from ._options import Closed, Duration, Length, NanPolicy, Options, Ties, duration, length, positive

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class _Keywords(TypedDict, total=False):
    """The options of `ts.rolling` that define a window, and those of the aggregates."""

    min_periods: int | None
    closed: Closed
    ties: Ties
    center: bool
    offset: Length
    first_row: int
    nan_policy: NanPolicy
    tz: str | dt.tzinfo | None
    ddof: int
    bias: bool
    q: float
    interpolation: str
    accuracy: float
    precision: int


def _restore(
    cls: type[_Saved], aggregate: Any, omit_nan: bool, snapshot: bytes, states: list[Any]
) -> Any:
    """Unpickles a window. Pickles name this function and give these arguments, so both stay."""
    return cls._base.__new__(cls, aggregate, omit_nan, snapshot, states)


class _Saved:
    """What the three kinds of window share: their set-up, their snapshots and their repr."""

    __slots__ = ()
    _base: ClassVar[Any]

    @classmethod
    def _create(
        cls, aggregate: str | Aggregate, window: Length | None, keywords: _Keywords, extra: object
    ) -> Self:
        given: dict[str, Any] = dict(keywords)
        if given.pop("step", 1) != 1:
            raise ValueError("step does not apply to a live window; use ts.HoppingWindow")
        if "lateness" in given:
            raise TypeError("a HoppingWindow takes no lateness; give it rows in order of time")
        options = Options(
            window, **{name: given.pop(name) for name in Options._fields[1:] if name in given}
        )
        created: Self = cls._base.__new__(
            cls, native(aggregate, given), options.nan_policy == "omit", options.definition(), extra
        )
        return created

    def to_bytes(self) -> bytes:
        """A snapshot, which `from_bytes` of every later release restores."""
        aggregate, _, snapshot, _ = self._base._snapshot(self)
        if aggregate is not None:
            raise TypeError("a window of a ts.Aggregate holds Python objects; save it with pickle")
        return bytes(snapshot)

    @classmethod
    def from_bytes(cls, snapshot: bytes) -> Self:
        """Restores a snapshot. A truncated, corrupt or newer one raises ValueError."""
        restored: Self = _restore(cls, None, True, bytes(memoryview(snapshot)), [])
        return restored

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), *self._base._snapshot(self)), getattr(self, "__dict__", None)

    def __repr__(self) -> str:
        return f"<twostack.{type(self).__name__}: {self._base._describe(self)}>"


def _lateness(lateness: Duration | None) -> str | None:
    return None if lateness is None else duration("lateness", lateness)


class Window(_Saved, _native.Live):
    """A trailing window fed a row at a time, with the same bits as `ts.rolling`.

    It takes the options of `ts.rolling` that need no future rows, and the aggregate's options as
    keywords. With `lateness`, it takes rows up to that long behind the latest time, and each result
    is that of the window at the latest time.

    >>> import pickle, twostack as ts
    >>> live = ts.Window("mean", 2)
    >>> live.push(1.0), live.push(3.0)
    (None, 2.0)
    >>> pickle.loads(pickle.dumps(live)).extend([5.0, 9.0])
    array([4., 7.])
    """

    __slots__ = ()
    _base = _native.Live

    def __new__(
        cls,
        aggregate: str | Aggregate,
        window: Length | None,
        *,
        lateness: Duration | None = None,
        **options: Unpack[_Keywords],
    ) -> Self:
        return cls._create(aggregate, window, options, _lateness(lateness))

    def extend(self, values: Any, other: Any = None, *, times: Any = None) -> Any:
        """Adds all of the rows, or none, and returns a NumPy array of their results.

        Long input goes at the speed of `ts.rolling`. A masked array gives a masked array.
        """
        times = None if times is None else _columns.column(times, "times")
        if self._aggregate is not None:
            if other is not None:
                raise TypeError("an Aggregate takes one value a row; extend with tuples for more")
            aggregate, omit_nan = self._aggregate
            results = self._extend(_columns.objects(values, omit_nan), None, times, "numpy")
            return _columns.from_objects(results, aggregate.dtype)
        other = None if other is None else _columns.column(other, "the second column")
        column = _columns.column(values, "the data")
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.MaskedArray(*self._extend(column, other, times, "masked"))
        return self._extend(column, other, times, "numpy")


class KeyedWindow(_Saved, _native.Keyed):
    """A `Window` for each key, with the same bits as `ts.rolling` with `by`.

    A key is text, a number, a time, None, or a tuple of those. A duration window forgets a key once
    no later window can reach its rows; `len` counts the others, and `max_keys` limits them.

    >>> from datetime import datetime
    >>> import twostack as ts
    >>> spent = ts.KeyedWindow("sum", "1h")
    >>> spent.push("card 1", 20.0, time=datetime(2025, 3, 1, 9))
    20.0
    >>> spent.push("card 2", 5.0, time=datetime(2025, 3, 1, 11))
    5.0
    >>> "card 1" in spent
    False
    """

    __slots__ = ()
    _base = _native.Keyed

    def __new__(
        cls,
        aggregate: str | Aggregate,
        window: Length | None,
        *,
        lateness: Duration | None = None,
        max_keys: int | None = None,
        **options: Unpack[_Keywords],
    ) -> Self:
        limit = None if max_keys is None else positive("max_keys", max_keys)
        return cls._create(aggregate, window, options, (_lateness(lateness), limit))


class HoppingWindow(_Saved, _native.Hopping):
    """A result `every` so many rows or so much time; by default the window's length, which tumbles.

    Windows end at multiples of `every`. One that ends at a time is complete when a later row comes,
    and is reported if it holds rows or is the first to be empty. One that ends at a row is reported
    with that row, and its end is the number of rows so far.

    >>> import twostack as ts
    >>> sums = ts.HoppingWindow("sum", 4, every=2, min_periods=1)
    >>> [pair for value in range(1, 7) for pair in sums.push(value)]
    [(2, 3), (4, 10), (6, 18)]
    """

    __slots__ = ()
    _base = _native.Hopping

    def __new__(
        cls,
        aggregate: str | Aggregate,
        window: Length | None,
        *,
        every: Length | None = None,
        **options: Unpack[_Keywords],
    ) -> Self:
        setting = length("every", window if every is None else every)
        try:
            interval = _native.Definition([setting])
        except ValueError as error:
            raise ValueError(str(error) if every is None else f"every: {error}") from None
        return cls._create(aggregate, window, options, interval)


# Pickles record a class under its module, and the public one is the one that stays.
for _public in (Window, KeyedWindow, HoppingWindow, Aggregate):
    _public.__module__ = "twostack"
