"""Array calls that run out of memory, are interrupted, or ask for very many results."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import twostack as ts

SHORT_OF_MEMORY = """
import os
os.environ["TWOSTACK_THREADS"] = "1"
import resource, numpy as np, pyarrow as pa, twostack as ts
n = 2**20
rows = np.arange(n)
x, scattered = np.sin(rows), rows * 7919 % n
t, huge, zeros = rows.astype("M8[s]"), rows + 2**60, np.zeros(n, int)
unsorted, text = t[scattered], pa.array(scattered).cast(pa.string())
chunks, cents = pa.chunked_array([x, x]), pa.array(scattered).cast(pa.decimal128(30, 2))
jumps = ts.Bounds(zeros, scattered)
pa.array(ts.rolling(text[:9], 2).last())
def call():
    {call}
# Arrays take multiples of 4 MB, so each limit leaves 2 MB for the small allocations.
for megabytes in (2, 10, 18, 30, 46):
    size = int(open("/proc/self/statm").read().split()[0]) * 4096
    resource.setrlimit(resource.RLIMIT_AS, (size + megabytes * 2**20, resource.RLIM_INFINITY))
    try:
        call()
        break
    except MemoryError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    "call",
    [
        "ts.rolling(x, 10).mean()",
        "ts.rolling(x, 10, by=scattered * 0.5).mean()",
        "ts.rolling(huge, 4).max()",
        "ts.rolling(x, '10d', times=t).kurt()",
        "ts.rolling(x, 3, times=unsorted, sort=True).argmax()",
        "ts.rolling(x, '1h', times=t, at=unsorted).sum()",
        "ts.rolling(x, n // 2, min_periods=1).median()",
        "ts.rolling(x, None).distinct()",
        "ts.rolling(x, jumps).std()",
        "ts.rolling(x, jumps).distinct()",
        "ts.rolling(text, 3).first()",
        "ts.rolling(cents, 3).max()",
        "ts.rolling(chunks, 3).sum()",
    ],
)
def test_no_memory_is_a_memory_error(call):
    program = SHORT_OF_MEMORY.format(call=call)
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert "refused" in run.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a timer signal")
@pytest.mark.parametrize("statistic", ["median", "kurt", "distinct"])
def test_a_signal_is_handled_within_a_call_over_bounds_that_jump(statistic):
    """The handler gives up the second time that it runs. A call that never looked would run it
    only once, on its return."""
    rng, rows, runs = np.random.default_rng(0), 2_000_000, []
    bounds = ts.Bounds(*np.sort(rng.integers(0, rows, (2, rows)), axis=0))
    rolling = ts.rolling(rng.random(rows), bounds)

    def handler(_, frame):
        if runs.count(place := (frame.f_code, frame.f_lasti)) == 1:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt
        runs.append(place)

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            rolling.agg(statistic)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_too_few_bounds_are_not_blamed_on_the_data():
    with pytest.raises(ValueError, match=r"2 rows that have bounds.*lengths equal"):
        ts.rolling([1, 2, 4, 8], ts.Bounds([0, 1], [3, 4])).sum()


def test_all_rows_so_far_honour_ties_and_an_open_right_side():
    values, times = [1, 2, 4], np.array([0, 0, 1], "M8[s]")
    assert ts.rolling(values, None, times=times, ties="include").sum().tolist() == [3, 3, 7]
    assert ts.rolling(values, None, times=times, closed="left").count().tolist() == [0, 0, 2]
