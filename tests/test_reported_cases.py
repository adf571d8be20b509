"""Faults that users met in other tools, each with the result of exact arithmetic."""

import json
import math
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
import twostack as ts

CASES = json.loads((Path(__file__).parent / "cases" / "reported.json").read_text())


def arrow(cells, dtype):
    number = int if "int" in dtype else float
    return pa.array([cell if cell is None else number(cell) for cell in cells], dtype)


def results(case):
    options = dict(case["options"])
    arguments = {name: options.pop(name) for name in ("q",) if name in options}
    if "other" in case:
        arguments["other"] = arrow(case["other"], case["dtype"])
    if "times" in case:
        zone = ZoneInfo(case.get("tz", "UTC"))
        times = map(datetime.fromisoformat, case["times"])
        options["times"] = pa.array([t.astimezone(zone) if t.tzinfo else t for t in times])
    values = arrow(case["values"], case["dtype"])
    rolling = ts.rolling(values, case["window"], by=case.get("by"), **options)
    return getattr(rolling, case["agg"])(**arguments).to_pylist()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    if "expected_error" in case:
        with pytest.raises((ValueError, OverflowError), match=case["expected_error"]):
            results(case)
        return
    floor = case["rtol"] if case["agg"] in ("skew", "kurt", "corr") else 0
    for got, want in zip(results(case), case["expected"], strict=True):
        if want is None or isinstance(want, str):
            assert str(got) == str(want)
        elif case["rtol"] == 0:
            assert got == want
        else:
            assert math.isclose(got, want, rel_tol=case["rtol"], abs_tol=floor)
