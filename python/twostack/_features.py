"""`ts.Features`: formulas that are written once, for history, label times and a live stream."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from . import _containers, _native, _scalars
from ._containers.features import Definition, Request, as_table
from ._live_features import LiveFeatures
from ._options import Duration, NanPolicy, caution, duration, flag, integer, positive, word


class Features:
    """A set of named formulas over the columns of a table.

    Args:
        formulas: Lines of `name = formula`, or a dict of name to formula.
        times: The name of the column of times, which duration windows and labels need.
        by: The name of a key column, or a list of them.
        tz: The zone for the units d, w, mo, q and y. The default is the zone of the times.
        nan_policy: With "omit", NaN is missing. With "propagate", it makes its windows NaN.
        warm_up: Whether a result is missing while its duration window starts before the first row.

    >>> import twostack as ts
    >>> features = ts.Features("rise = price - lag(price)\\nusual = mean(rise, 2)")
    >>> features.compute({"price": [1.0, 2.0, 5.0]})
    {'rise': array([nan,  1.,  3.]), 'usual': array([nan, nan,  2.])}
    """

    def __init__(
        self,
        formulas: str | Mapping[str, str],
        *,
        times: str | None = None,
        by: str | Sequence[str] | None = None,
        tz: str | dt.tzinfo | None = None,
        nan_policy: NanPolicy = "omit",
        warm_up: bool = False,
    ) -> None:
        keys = () if by is None else by if isinstance(by, list | tuple) else [by]
        zone = _scalars.zone(tz) if isinstance(tz, dt.tzinfo) else tz
        self._definition = Definition(
            _formulas(formulas),
            None if times is None else _name("times", times),
            tuple(_name("by", key) for key in keys),
            None if zone is None else word("tz", zone),
            word("nan_policy", nan_policy),
            flag("warm_up", warm_up),
        )
        # Reading the formulas now reports a bad one at the line that has it.
        self._native = self._definition.native()

    def compute(
        self,
        table: Any,
        /,
        *,
        at: Any = None,
        sort: bool = False,
        first_row: int = 0,
        axis: int = -1,
        dim: Hashable = None,
        threads: int | None = None,
    ) -> Any:
        """A table of the features, of the same kind as `table`, with a row for each of its rows.

        Args:
            table: A frame of pandas, Polars or Dask, an Arrow table, a Dataset or a dict of arrays.
            at: Labels to give the rows for instead: a table in memory with the time and key
                columns, and any that the formulas read outside a statistic. It need not be sorted.
            sort: Whether to take each key's rows in order of time. Results keep the input's order.
            first_row: The position of the first row in a longer series, to get that series' bits.
            axis: The axis to roll along, in a dict of N-D arrays.
            dim: The dimension of a Dataset to roll along. The default is that of the times.
            threads: The most threads to use. The default is TWOSTACK_THREADS, or every core.
        """
        if (first_row := integer("first_row", first_row)) < 0:
            raise ValueError(f"first_row is {first_row}; it must be at least 0")
        request = Request(
            self._definition,
            None if at is None else as_table(_containers.table(at), self._definition),
            flag("sort", sort),
            first_row,
            None if threads is None else positive("threads", threads),
            integer("axis", axis),
            dim,
        )
        return _containers.compute(table, request)

    def live(
        self,
        *,
        lateness: Duration | None = None,
        max_ahead: Duration | None = None,
        max_keys: int | None = None,
    ) -> LiveFeatures:
        """An empty stream of these features. Windows that need future rows are refused.

        Args:
            lateness: How far a row may be behind its key's latest. It gets the results at its own
                time, from the rows seen so far.
            max_ahead: How far a row may be ahead of the stream. Ten that agree move the stream.
            max_keys: The most live keys.
        """
        caution(lateness, max_ahead)
        limits = (
            None if lateness is None else duration("lateness", lateness),
            None if max_ahead is None else duration("max_ahead", max_ahead),
            None if max_keys is None else positive("max_keys", max_keys),
        )
        return _native.Stream.__new__(LiveFeatures, None, self._native, limits)

    def __getstate__(self) -> dict[str, Any]:
        # Every later release must open this, so it holds the arguments as a user would give them.
        state = self._definition._asdict()
        formulas = state["formulas"]
        return state | {"formulas": formulas if isinstance(formulas, str) else dict(formulas)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Features.__init__(self, **state)

    def __repr__(self) -> str:
        names = self._native.names
        return f"<twostack.Features: {', '.join(names[:10])}{', ...' * (len(names) > 10)}>"


def _formulas(given: object) -> str | tuple[tuple[str, str], ...]:
    if isinstance(given, str):
        return given
    if not isinstance(given, Mapping):
        raise TypeError(
            f"the formulas are a {type(given).__name__}; "
            "use lines of `name = formula`, or a dict of name to formula"
        )
    return tuple(
        (word("a feature's name", name), word(f"the formula of {name}", formula))
        for name, formula in given.items()
    )


def _name(option: str, given: object) -> str:
    if not isinstance(given, str):
        raise TypeError(f"{option} is a {type(given).__name__}; use the name of a column")
    return given
