"""Rolling statistics that are fast, accurate, and the same bits in batch and live.

>>> import twostack as ts
>>> ts.rolling([1e20, 1.0, 0.0, 0.0], 2).sum()[2:]
array([1., 0.])
"""

from ._aggregate import Aggregate
from ._live import HoppingWindow, KeyedWindow, Window
from ._native import __version__, backend
from ._options import Bounds, Span
from ._queues import Daba, TwoStack
from ._rolling import Rolling, rolling

__all__ = [
    "Aggregate",
    "Bounds",
    "Daba",
    "HoppingWindow",
    "KeyedWindow",
    "Rolling",
    "Span",
    "TwoStack",
    "Window",
    "__version__",
    "backend",
    "rolling",
]
