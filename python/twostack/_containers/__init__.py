"""One adapter for each kind of container. Each imports its library only when it is used."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._columns import is_arrow
from .._engine import Call
from . import arrays


def run(data: Any, call: Call) -> Any:
    """The results of `call`, in the kind of container that `data` is."""
    if type(data) is not np.ndarray and is_arrow(data):
        from . import arrow

        return arrow.run(data, call)
    return arrays.run(data, call)
