"""Types for overloads and keywords. Only a type checker reads this module.

None names an optional library: where that is not installed its types are `Any`, and an overload on
one would match everything.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from typing import Any, Protocol, TypeAlias, TypedDict, TypeVar

import numpy as np

from ._options import Bounds, Closed, Duration, Interpolation, Length, NanPolicy, RankMethod, Ties

Container = TypeVar("Container")
_Floats_co = TypeVar("_Floats_co", covariant=True)
Masked: TypeAlias = "np.ma.MaskedArray[Any, np.dtype[Any]]"


class _Collection(Protocol):
    def __dask_keys__(self) -> Any: ...


Lazy = TypeVar("Lazy", bound=_Collection)
"""Dask's frames answer to any name, so they must be matched before `SeriesLike` is tried."""


class SeriesLike(Protocol[_Floats_co]):
    """A container that knows its own type for floats: a `Series[int]` gives a `Series[float]`."""

    def rank(self) -> _Floats_co: ...


class _WindowKeywords(TypedDict, total=False):
    min_periods: int | None
    closed: Closed
    ties: Ties
    center: bool
    offset: Length
    first_row: int
    nan_policy: NanPolicy
    tz: str | dt.tzinfo | None
    warm_up: bool
    prevailing: bool


class Keywords(_WindowKeywords, total=False):
    times: Any
    by: Any
    at: Any
    sort: bool
    step: int
    axis: int
    dim: Hashable
    threads: int | None


class _DecayKeywords(TypedDict, total=False):
    alpha: float | None
    span: float | None
    com: float | None
    halflife: float | Duration | None
    adjust: bool
    ignore_na: bool


class EwmKeywords(Keywords, _DecayKeywords, total=False):
    window: Length | Bounds | None


class StatKeywords(_DecayKeywords, total=False):
    method: RankMethod
    ascending: bool
    pct: bool
    relative: bool
    intercept: bool
    ridge: float
    result: int | str
    ddof: int
    bias: bool
    q: float
    interpolation: Interpolation
    accuracy: float
    precision: int


class QueueKeywords(StatKeywords, total=False):
    nan_policy: NanPolicy


class LiveKeywords(_WindowKeywords, StatKeywords, total=False):
    pass
