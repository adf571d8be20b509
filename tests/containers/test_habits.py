"""Copies, optional libraries, interrupts, forks, threads and types."""

import doctest
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import twostack as ts
import xarray as xr
from twostack import _engine, _versions

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(program):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        np.ma.array,
        lambda x: pd.Series(x, copy=False),
        lambda x: pd.DataFrame({"x": x}, copy=False),
        lambda x: pd.Series(pd.arrays.FloatingArray(x, np.zeros(len(x), bool)), copy=False),
        lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x)), copy=False),
        pl.Series,
        lambda x: pl.Series(x).to_frame(),
        pa.array,
        lambda x: pa.table({"x": x}),
        xr.DataArray,
    ],
)
def test_contiguous_floats_are_not_copied(wrap, monkeypatch):
    """A write to the memory after it has been handed over shows in the result."""
    values, native = np.zeros(100), ts._native.Rolling

    class Spy:
        def __init__(self, *arguments):
            self.rolling = native(*arguments)

        def compute(self, jobs, form):
            values[:] = 7
            return self.rolling.compute(jobs, form)

    monkeypatch.setattr(_engine._native, "Rolling", Spy)
    assert (np.asarray(ts.rolling(wrap(values), 1).max()) == 7).all()


def test_no_optional_library_is_imported_until_it_is_used():
    program = """
        import sys, twostack as ts
        ts.rolling([1, 2], 2).sum()
        print({"pandas", "polars", "pyarrow", "xarray", "dask"} & set(sys.modules))
    """
    assert run(program) == "set()"


def test_nothing_needs_pyarrow():
    program = """
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd, polars as pl, twostack as ts
        data = {"k": ["a", "b", "a"], "x": [1, 2, 4]}
        for frame in pd.DataFrame(data), pd.DataFrame(data).convert_dtypes(), pl.DataFrame(data):
            print(int(sum(ts.rolling(frame, None, by="k").sum()["x"])))
        print(ts.rolling(frame.lazy(), None, by="k").sum().collect()["x"].sum())

        class Producer:
            __arrow_c_stream__ = frame["x"].__arrow_c_stream__

        print(pl.Series(ts.rolling(Producer(), None, by=data["k"]).sum()).sum())
    """
    assert run(program).split() == ["8"] * 5


@posix
def test_ctrl_c_stops_a_long_call():
    """The signal comes once the native call has begun, and that call itself must raise it."""
    program = """
        import signal, sys, numpy as np, twostack as ts
        values = np.random.default_rng(0).random(10_000_000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def watch(frame, event, function):
            if getattr(function, "__name__", "") == "compute":
                print(event)
                if event == "c_call":
                    signal.setitimer(signal.ITIMER_REAL, 0.02)

        sys.setprofile(watch)
        try:
            ts.rolling(values, 100_000, threads=1).quantile([0.1, 0.5, 0.9])
        except KeyboardInterrupt:
            sys.setprofile(None)
            print(ts.rolling([1, 2], 2).agg("sum")[-1])
    """
    assert run(program).split() == ["c_call", "c_exception", "3.0"]


@posix
def test_threads_still_work_after_a_fork():
    program = """
        import os, numpy as np, twostack as ts
        rolling = ts.rolling(np.random.default_rng(0).random(400_000), 100, threads=2)
        before = rolling.std().tobytes()
        if (child := os.fork()) == 0:
            os._exit(0 if rolling.std().tobytes() == before else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run(program) == "0"


def test_python_threads_can_share_a_window():
    values = np.random.default_rng(0).random(100_000)
    shared = [ts.rolling(wrap(values), 50) for wrap in (np.asarray, pd.Series, pl.Series)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda rolling: rolling.std(), shared * 4))
    for result in results:
        np.testing.assert_array_equal(result, shared[0].std())


def test_the_repr_names_the_container_and_the_window():
    rolling = ts.rolling(pd.DataFrame({"k": [1]}), "90min", by="k", closed="left")
    assert repr(rolling) == "<twostack.Rolling over DataFrame: 1h30m, closed=left, by group>"


def test_the_examples_of_the_manual():
    page = Path(__file__).parents[2] / "docs" / "containers.md"
    failed, tried = doctest.testfile(str(page), module_relative=False)
    assert tried > 0 and failed == 0


@pytest.mark.parametrize("package", _versions.OLDEST)
def test_the_oldest_versions_are_those_that_are_tested_and_stated(package):
    root, oldest = Path(__file__).parents[2], _versions.OLDEST[package]
    assert re.search(rf'"{package}(\[.*\])?=={oldest}"', (root / "pyproject.toml").read_text())
    stated = f"{package} {oldest.removesuffix('.0')}"
    assert stated in " ".join((root / "docs" / "containers.md").read_text().lower().split())


def test_a_library_that_is_too_old_is_refused():
    program = """
        import polars as pl, twostack as ts
        pl.__version__ = "1.9.0"
        for data, by in (pl.col("x"), None), ([1], pl.Series([1])):
            try:
                ts.rolling(data, 1, by=by).sum()
            except ImportError as error:
                print(error)
    """
    assert run(program).count("needs polars 1.34.0 or later, but 1.9.0 is installed") == 2


def test_a_stream_that_fails_gives_its_own_reason():
    def batches():
        raise OSError("the disk is gone")
        yield

    stream = pa.RecordBatchReader.from_batches(pa.schema({"k": pa.int64()}), batches())
    with pytest.raises(ValueError, match=r"by: the Arrow stream failed: .*the disk is gone"):
        ts.rolling([1], 1, by=stream).sum()
