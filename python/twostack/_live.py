"""Windows that are fed a row at a time. `push` is native; this sets them up and saves them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _columns, _native, _own, _scalars
from ._aggregate import Aggregate, native
from ._options import Duration, Length, Options, caution, duration, length, positive

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._kinds import LiveKeywords

_ELSEWHERE = {
    "times": "give push a time, or extend its times",
    "by": "use ts.KeyedWindow",
    "axis": "it takes one series",
    "dim": "it takes one series",
    "sort": "give it rows in order of time, or a lateness",
    "at": "use eval",
    "threads": "set TWOSTACK_THREADS to limit extend",
}
"""The options of `ts.rolling` that a live window lacks, and what to do without them."""

_LISTED_KEYS = ("object", "|s", "binary", "category", "decimal")
"""Types of column whose keys are written one by one, so that they equal those of `push`."""


def _restore(
    cls: type[_Saved], snapshot: bytes, aggregate: Aggregate | None, states: list[Any]
) -> Any:
    """Unpickles a window. Pickles call `twostack._restore` with these arguments, so both stay."""
    return cls._base.__new__(cls, aggregate, snapshot, states)


class _Saved:
    """What the three kinds of window share: their set-up, their snapshots and their repr."""

    __slots__ = ()
    _base: ClassVar[Any]
    if TYPE_CHECKING:
        # The native base of each kind has these.
        @property
        def _aggregate(self) -> Aggregate | None: ...
        def _snapshot(self) -> tuple[bytes, list[Any]]: ...
        def _describe(self) -> str: ...

    @classmethod
    def _create(
        cls,
        aggregate: str | Aggregate,
        window: Length | None,
        keywords: LiveKeywords,
        extra: object,
    ) -> Self:
        given: dict[str, Any] = dict(keywords)
        if given.pop("step", 1) != 1:
            raise ValueError("step does not apply to a live window; use ts.HoppingWindow")
        for name, instead in _ELSEWHERE.items():
            if name in given:
                raise TypeError(f"{name} does not apply to a live window; {instead}")
        if "lateness" in given:
            raise TypeError("a HoppingWindow takes no lateness; give it rows in order of time")
        options = Options(
            window, **{name: given.pop(name) for name in Options._fields[1:] if name in given}
        )
        caution(window)
        created: Self = cls._base.__new__(
            cls, native(aggregate, given), options.definition(), extra
        )
        return created

    def to_bytes(self) -> bytes:
        """A snapshot, which `from_bytes` of every later release restores."""
        if self._aggregate is not None:
            raise TypeError("a window of a ts.Aggregate holds Python objects; save it with pickle")
        return self._snapshot()[0]

    @classmethod
    def from_bytes(cls, snapshot: bytes) -> Self:
        """Restores a snapshot. A truncated, corrupt or newer one raises ValueError."""
        if not isinstance(snapshot, bytes | bytearray | memoryview):
            raise TypeError(
                f"the snapshot is a {type(snapshot).__name__}; use the bytes that to_bytes gave"
            )
        restored: Self = _restore(cls, bytes(snapshot), None, [])
        return restored

    def __reduce__(self) -> tuple[Any, ...]:
        snapshot, states = self._snapshot()
        arguments = type(self), snapshot, self._aggregate, states
        return _restore, arguments, getattr(self, "__dict__", None)

    def __repr__(self) -> str:
        return f"<twostack.{type(self).__name__}: {self._describe()}>"


def _lateness(lateness: Duration | None) -> str | None:
    caution(lateness)
    return None if lateness is None else duration("lateness", lateness)


def _extend(
    window: Window | KeyedWindow, add: Callable[..., Any], values: Any, other: Any, times: Any
) -> Any:
    """Converts the columns for `add`, a native `_extend`, and gives its results as an array."""
    times = None if times is None else _columns.column(times, "times")
    is_masked = isinstance(values, np.ma.MaskedArray)
    if (aggregate := window._aggregate) is not None:
        if other is not None:
            raise TypeError("an Aggregate takes one value a row; extend with tuples for more")
        items = _own.values(_own.series(values), window._omits_nan)
        convert = partial(_own.to_masked_array if is_masked else _own.to_array, aggregate)
        if aggregate.dtype is None:
            return convert(add(items, None, times, None))
        # A dtype may refuse a result, and the window must then give up the rows again.
        return add(items, None, times, convert)
    column = _columns.column(values, "the data", window._omits_nan)
    if other is not None:
        other = _columns.column(other, "the second column", window._omits_nan)
    if is_masked:
        return np.ma.MaskedArray(*add(column, other, times, "masked"))
    return add(column, other, times, "numpy")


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
        **options: Unpack[LiveKeywords],
    ) -> Self:
        return cls._create(aggregate, window, options, _lateness(lateness))

    def extend(self, values: Any, other: Any = None, /, *, times: Any = None) -> Any:
        """Adds all of the rows, or none, and returns a NumPy array of their results.

        A masked array gives a masked array.
        """
        return _extend(self, self._extend, values, other, times)


class KeyedWindow(_Saved, _native.Keyed):
    """A `Window` for each key, with the same bits as `ts.rolling` with `by`.

    A key is text, a number, a time, None, or a tuple of those. A duration window counts a key as
    live until the latest time of all keys has left its rows behind; `len`, `in`, `keys` and
    `max_keys` are of those. For several statistics, `Features.live` is faster and smaller.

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
        **options: Unpack[LiveKeywords],
    ) -> Self:
        limit = None if max_keys is None else positive("max_keys", max_keys)
        return cls._create(aggregate, window, options, (_lateness(lateness), limit))

    def extend(self, keys: Any, values: Any, other: Any = None, /, *, times: Any = None) -> Any:
        """Adds all of the rows, each under its key, or none, and returns their results."""
        kind = str(getattr(keys, "dtype", getattr(keys, "type", "object"))).lower()
        if self._aggregate is None and not any(word in kind for word in _LISTED_KEYS):
            keys = _columns.key_values(keys)
        else:
            keys = self._encode(keys.to_pylist() if hasattr(keys, "to_pylist") else list(keys))
            if len(keys) != len(values):
                raise ValueError(
                    f"there are {len(keys)} keys for {len(values)} values; give one for each"
                )
            if self._aggregate is None:
                keys = _columns.column(keys, "keys")
        return _extend(self, partial(self._extend, keys), values, other, times)

    def keys(self) -> list[Any]:
        """The live keys. Equal keys are one, so a whole float is an int, and a time is in UTC."""
        return [_scalars.key_of(key) for key in sorted(self._keys())]


class HoppingWindow(_Saved, _native.Hopping):
    """A result `every` so many rows or so much time; by default the window's length, which tumbles.

    Windows end at multiples of `every`. Months, days in a zone whose clock changes, and any
    duration with `calendar=True` follow the local calendar, whose weeks end on Monday at 00:00.
    A window that ends at a time is complete when a later row comes, and is reported if it holds
    rows or is the first to be empty. One that ends at a row is reported with that row, and its end
    is the number of rows so far.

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
        calendar: bool = False,
        **options: Unpack[LiveKeywords],
    ) -> Self:
        if every is None and window is None:
            raise ValueError("a window of all rows so far cannot tumble; give every")
        caution(every)
        name, given = ("window", window) if every is None else ("every", every)
        try:
            interval = _native.Definition([length(name, given)])
        except ValueError as error:
            raise ValueError(str(error).replace("window is", f"{name} is", 1)) from None
        return cls._create(aggregate, window, options, (interval, bool(calendar)))
