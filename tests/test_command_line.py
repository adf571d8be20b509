"""The command that the wheel installs gives the bits of the Python package."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import twostack as ts
from numpy.testing import assert_array_equal

DATA = Path(__file__).parent.parent / "examples" / "data"


def twostack(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "twostack", *map(str, arguments)], capture_output=True, text=True
    )


def test_late_flights_equal_the_package_on_the_sorted_file():
    aggregates = ["-a", "mean:dep_delay", "-a", "kurt:dep_delay", "-a", "distinct:tailnum"]
    run = twostack(
        DATA / "flights.csv",
        "-t",
        "sched",
        "-w",
        "1h",
        "--by",
        "origin",
        "--lateness",
        "8h",
        *aggregates,
    )
    rows = list(csv.DictReader(io.StringIO(run.stdout)))
    flights = pd.read_csv(DATA / "flights.csv", parse_dates=["sched"]).sort_values(
        "sched", kind="stable"
    )
    for column, stat in [("dep_delay", "mean"), ("dep_delay", "kurt"), ("tailnum", "distinct")]:
        expected = ts.rolling(
            flights[column].to_numpy(), "1h", times=flights.sched, by=flights.origin
        ).agg(stat)
        assert_array_equal([float(row[f"{column}_{stat}"] or np.nan) for row in rows], expected)


def test_bad_usage_exits_with_2():
    run = twostack(DATA / "stocks.csv", "-w", "0", "-a", "sum:close")
    assert (run.returncode, run.stdout) == (2, "")
    assert "--window 0" in run.stderr
