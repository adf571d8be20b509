"""A user's own aggregate, and the choice of a built-in one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _native


def _identity(value: Any) -> Any:
    """The default `unit` and `finalize`. Pickles name it, so it stays here."""
    return value


@dataclass(frozen=True, kw_only=True)
class Aggregate:
    """A summary that slides: four functions, and no inverse.

    `combine(older, newer)` must be associative, with `empty()` as its identity, and must not change
    its arguments. It need not commute. `unit` makes one value into a state and `finalize` makes a
    state into a result, None for missing; both default to the identity.

    An array of results has the type `dtype`. Without one it is float64 if `finalize` returns
    numbers, and holds objects otherwise.

    >>> import twostack as ts
    >>> join = ts.Aggregate(empty=str, combine=lambda older, newer: older + newer)
    >>> ts.rolling(["a", "b", "c"], 2).agg(join).tolist()
    [None, 'ab', 'bc']
    """

    empty: Callable[[], Any]
    unit: Callable[[Any], Any] = _identity
    combine: Callable[[Any, Any], Any]
    finalize: Callable[[Any], Any] = _identity
    dtype: DTypeLike | None = None

    def __post_init__(self) -> None:
        for name in ("empty", "unit", "combine", "finalize"):
            if not callable(function := getattr(self, name)):
                raise TypeError(f"{name} is {function!r}; it must be a function")
        if self.dtype is not None:
            np.dtype(self.dtype)


class Builtin(NamedTuple):
    """A built-in statistic as plain data, which can be pickled."""

    name: str
    settings: tuple[tuple[str, str], ...] = ()

    def native(self) -> _native.Stat:
        return _native.Stat(self.name, self.settings)


Statistic = Builtin | Aggregate


def statistic(aggregate: object, options: Mapping[str, object] | None = None) -> Statistic:
    """The statistic that a name with its options, or an Aggregate, stands for."""
    if isinstance(aggregate, str):
        return Builtin(
            aggregate, tuple((name, str(value)) for name, value in (options or {}).items())
        )
    if not isinstance(aggregate, Aggregate):
        raise TypeError(
            f"the aggregate is {aggregate!r}; use a name such as 'mean', or a ts.Aggregate"
        )
    if options:
        raise TypeError(
            f"unknown option {next(iter(options))!r}; a ts.Aggregate takes none of its own"
        )
    return aggregate


def native(aggregate: object, options: Mapping[str, object]) -> _native.Stat | Aggregate:
    """What the native live windows and queues take as their aggregate."""
    chosen = statistic(aggregate, options)
    return chosen.native() if isinstance(chosen, Builtin) else chosen
