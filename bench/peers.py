"""The same statistics in each of the other libraries."""

from __future__ import annotations

from typing import Any

import bottleneck as bn
import coreforecast.rolling
import numbagg
import numpy as np
import pandas as pd
import polars as pl
import talib
import twostack as ts
from harness import Call
from numpy.typing import NDArray
from scipy import ndimage

Floats = NDArray[np.float64]
Q = 0.9
TA_LIB = {
    "sum": "SUM", "mean": "SMA", "min": "MIN", "max": "MAX", "argmin": "MININDEX",
    "argmax": "MAXINDEX", "var": "VAR", "std": "STDDEV", "corr": "CORREL",
}  # fmt: skip


def ours(stat: str, x: Any, y: Any, window: Any, **options: Any) -> Call:
    arguments = {"cov": (y,), "corr": (y,), "quantile": (Q, "lower")}.get(stat, ())
    return lambda: getattr(ts.rolling(x, window, **options), stat)(*arguments)


def bottleneck(stat: str, x: Floats, window: int, axis: int = -1) -> Call:
    keywords = {"ddof": 1} if stat in ("var", "std") else {}
    return lambda: getattr(bn, f"move_{stat}")(x, window, axis=axis, **keywords)


def row_peers(stat: str, x: Floats, y: Floats, window: int) -> dict[str, Call]:
    """Each library that has `stat` over rows. Their containers are made outside the timing."""
    rolling, other = pd.Series(x).rolling(window), pd.Series(y)
    series, frame = pl.Series(x), pl.DataFrame({"x": x, "y": y})
    origin = (window - 1) // 2
    calls: dict[str, Call] = {}
    if stat in ("cov", "corr"):
        pair = getattr(pl, f"rolling_{stat}")("x", "y", window_size=window)
        calls["pandas"] = lambda: getattr(rolling, stat)(other)
        calls["Polars"] = lambda: frame.select(pair).to_series()
        calls["numbagg"] = lambda: getattr(numbagg, f"move_{stat}")(x, y, window=window)
    elif stat == "quantile":
        rank = int(Q * (window - 1))
        calls["pandas"] = lambda: rolling.quantile(Q, "lower")
        calls["Polars"] = lambda: series.rolling_quantile(Q, "lower", window)
        calls["SciPy"] = lambda: ndimage.rank_filter(x, rank, window, origin=origin)
    elif stat in ("skew", "kurt"):
        method = series.rolling_skew if stat == "skew" else series.rolling_kurtosis
        calls["pandas"] = getattr(rolling, stat)
        calls["Polars"] = lambda: method(window, bias=False)
    elif not stat.startswith("arg"):
        calls["pandas"] = getattr(rolling, stat)
        calls["Polars"] = lambda: getattr(series, f"rolling_{stat}")(window_size=window)
    if hasattr(bn, f"move_{stat}"):
        calls["Bottleneck"] = bottleneck(stat, x, window)
    if stat in ("sum", "mean", "var", "std"):
        calls["numbagg"] = lambda: getattr(numbagg, f"move_{stat}")(x, window=window)
    if stat in ("min", "max"):
        calls["SciPy"] = lambda: getattr(ndimage, f"{stat}imum_filter1d")(x, window, origin=origin)
    if stat == "median":
        calls["SciPy"] = lambda: ndimage.median_filter(x, window, origin=origin)
    if stat in TA_LIB:
        columns = (x, y) if stat == "corr" else (x,)
        calls["TA-Lib"] = lambda: getattr(talib, TA_LIB[stat])(*columns, timeperiod=window)
    if stat in ("mean", "std", "min", "max"):
        calls["coreforecast"] = lambda: getattr(coreforecast.rolling, f"rolling_{stat}")(x, window)
    return calls


def in_their_terms(stat: str, peer: str, result: Floats, x: Floats, window: int) -> Floats:
    """Our result as `peer` defines it."""
    if peer == "TA-Lib":
        # It divides by the count.
        return result * ((window - 1) / window) ** {"var": 1, "std": 0.5}.get(stat, 0)
    if stat.startswith("arg"):
        return np.arange(len(x)) - result  # Bottleneck counts back from the current row.
    if (stat, peer) == ("median", "SciPy") and window % 2 == 0:
        return ts.rolling(x, window).quantile(0.5, "higher")  # type: ignore[no-any-return]
    return result
