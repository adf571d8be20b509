"""Arrow arrays."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from .. import _engine
from .._engine import Call, Job


def run(data: Any, call: Call) -> Any:
    jobs = [Job(task.statistic, data, task.other) for task in call.tasks]
    results = [
        pa.array(r)
        for r in _engine.run(call.options, jobs, "arrow", call.times, _engine.keys(call.by))
    ]
    return (
        results[0]
        if call.single
        else {t.label: r for t, r in zip(call.tasks, results, strict=True)}
    )
