"""Time the command line beside Polars, DuckDB and Miller, and measure its peak memory.

Each tool runs as a process of its own, and every answer is checked. Run it with a Python that has
NumPy, Polars and DuckDB:

    cargo build --release && python bench/cli.py [JOB...]

| Job | Work |
| --- | --- |
| max | CSV to CSV, with a 30 s maximum |
| keyed-csv, keyed-parquet | 1,000 text keys; four statistics over three windows |
| all | CSV to CSV, with the mean of all rows so far |

Peak memory needs GNU time; Miller (`mlr`) is left out if it is not installed.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).resolve().parent.parent
START = np.datetime64("2025-03-22T15:00:00", "ms")
STATISTICS, WINDOWS = ["mean", "std", "min", "max"], ["1m", "10m", "1h"]

# The Python peers print their own time, so that starting Python and importing do not count.
TIMED = """
import sys, time, {}
source, target = sys.argv[1:]
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
IMPORTS = {"Polars": "polars as pl", "DuckDB": "duckdb"}
POLARS_MAX = """
frame = pl.scan_csv(source, schema={"time": pl.Datetime("us"), "db": pl.Float64})
frame.with_columns(db_max=pl.col("db").rolling_max_by("time", "30s")).sink_csv(target)
"""
DUCKDB_MAX = """
duckdb.read_csv(source, dtype={"time": "TIMESTAMP", "db": "DOUBLE"}).query(
    "noise",
    "SELECT *, max(db) OVER (ORDER BY time RANGE INTERVAL 29999999 MICROSECONDS PRECEDING)"
    " AS db_max FROM noise",
).write_csv(target)
"""
# Miller has no duration windows. It is given 30 rows, which is the same on this input.
MILLER_MAX = 'begin{@w=[]} @w[(NR - 1) % 30 + 1] = $db; $db_max = sort(@w, "nr")[1]'
POLARS_KEYED = f"""
is_csv = source.endswith(".csv")
schema = {{"time": pl.Datetime("ms"), "key": pl.String, "x": pl.Float64}}
frame = (pl.scan_csv(source, schema=schema) if is_csv else pl.scan_parquet(source)).with_columns(
    getattr(pl.col("x"), f"rolling_{{name}}_by")("time", window)
    .over("key")
    .alias(f"x_{{name}}_{{window}}")
    for name in {STATISTICS}
    for window in {WINDOWS}
)
frame.sink_csv(target) if is_csv else frame.sink_parquet(target, compression="snappy")
"""


@dataclass(frozen=True)
class Job:
    flags: str
    ending: str
    # Gives the input of so many rows, and a result's right values for its last rows.
    make: Callable[[int], tuple[pl.DataFrame, pl.Series]]
    peers: dict[str, str] = field(default_factory=dict)
    miller: str | None = None
    scale: int = 10


@dataclass(frozen=True)
class Tool:
    name: str
    command: list[str]
    prints_its_time: bool = False
    writes_to_stdout: bool = False


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None

    def memory(self) -> str:
        return "not measured" if self.megabytes is None else f"{self.megabytes:.1f}"


def noise(rows: int) -> tuple[pl.DataFrame, pl.Series]:
    levels = np.random.default_rng(1).normal(55, 8, rows).round(6)
    times = pl.Series(START + np.arange(rows) * np.timedelta64(1, "s")).dt.strftime("%F %T")
    highest = levels.copy()
    for lag in range(1, 30):
        np.maximum(highest[lag:], levels[:-lag], out=highest[lag:])
    return pl.DataFrame({"time": times, "db": levels}), pl.Series("db_max", highest)


def events(rows: int) -> tuple[pl.DataFrame, pl.Series]:
    rng = np.random.default_rng(2)
    keys, values = rng.integers(1000, size=rows), rng.normal(100, 15, rows).round(3)
    hour = 3_600_000 // 30

    def spread(row: int) -> float:
        window = slice(max(row + 1 - hour, 0), row + 1)
        return float(values[window][keys[window] == keys[row]].std(ddof=1))

    times = START + np.arange(rows) * np.timedelta64(30, "ms")
    frame = pl.DataFrame({"time": times, "key": "key" + pl.Series(keys).cast(str), "x": values})
    return frame, pl.Series("x_std_1h", [spread(row) for row in range(rows - 500, rows)])


def numbers(rows: int) -> tuple[pl.DataFrame, pl.Series]:
    values = np.random.default_rng(3).integers(100, size=rows)
    return pl.DataFrame({"x": values}), pl.Series(
        "x_mean", values.cumsum() / np.arange(1, rows + 1)
    )


KEYED = " ".join(
    ["-t time --by key", *(f"-w {it}" for it in WINDOWS), *(f"-a {it}:x" for it in STATISTICS)]
)
JOBS = {
    "max": Job(
        "-t time -w 30s -a max:db",
        "csv",
        noise,
        {"Polars": POLARS_MAX, "DuckDB": DUCKDB_MAX},
        MILLER_MAX,
    ),
    "keyed-csv": Job(KEYED, "csv", events, {"Polars": POLARS_KEYED}),
    "keyed-parquet": Job(KEYED, "parquet", events, {"Polars": POLARS_KEYED}),
    "all": Job("-w all -a mean:x", "csv", numbers, scale=20),
}


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def tools(job: Job, binary: Path, source: Path, target: Path) -> list[Tool]:
    command = [str(binary), str(source), *job.flags.split(), "-o", str(target)]
    name = output_of(str(binary), "--version")
    found = [Tool(name, command), Tool(f"{name}, one thread", [*command, "--threads", "1"])]
    for name, script in job.peers.items():
        command = [
            sys.executable,
            "-c",
            TIMED.format(IMPORTS[name], script),
            str(source),
            str(target),
        ]
        found.append(Tool(f"{name} {version(name.lower())}", command, prints_its_time=True))
    if job.miller and shutil.which("mlr"):
        name = output_of("mlr", "--version").replace("mlr", "Miller") + " (30 rows)"
        command = ["mlr", "--csv", "put", job.miller, str(source)]
        found.append(Tool(name, command, writes_to_stdout=True))
    return found


def gnu_time() -> str | None:
    """A child of this process would report this one's peak, so a small parent must measure."""
    found = [path for name in ("time", "gtime") if (path := shutil.which(name))]
    return next((path for path in found if "GNU" in output_of(path, "--version")), None)


def measure(tool: Tool, target: Path, rows: int, expected: pl.Series) -> Cost:
    """Run a tool once, and check its answer."""
    stdout = target if tool.writes_to_stdout else target.with_suffix(".stdout")
    peak = target.with_suffix(".peak")
    timer = gnu_time()
    prefix = [timer, "-f", "%M", "-o", str(peak)] if timer else []
    target.unlink(missing_ok=True)
    with stdout.open("wb") as out:
        start = time.perf_counter()
        subprocess.run([*prefix, *tool.command], stdout=out, check=True)
        elapsed = time.perf_counter() - start
    if target.suffix == ".csv":
        results = pl.scan_csv(target, infer_schema=False)
    else:
        results = pl.scan_parquet(target)
    found = results.select(pl.col(expected.name).cast(pl.Float64)).collect().to_series()
    if len(found) != rows or not np.allclose(found.tail(len(expected)), expected, 1e-9, 0):
        sys.exit(f"{tool.name} gave a wrong answer")
    seconds = float(stdout.read_text().split()[-1]) if tool.prints_its_time else elapsed
    return Cost(seconds, int(peak.read_text()) * 1024 / 1e6 if timer else None)


def compare(name: str, binary: Path, rows: int, repeats: int, *, slow_tools: bool) -> None:
    job = JOBS[name]
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, f"in.{job.ending}"), Path(folder, f"out.{job.ending}")
        frame, expected = job.make(rows)
        (frame.write_csv if job.ending == "csv" else frame.write_parquet)(source)
        everyone = tools(job, binary, source, target)
        entrants = [tool for tool in everyone if slow_tools or tool.command[0] != "mlr"]
        # The tools take turns, so that a slow spell of the machine falls on all of them.
        turns = [[measure(it, target, rows, expected) for it in entrants] for _ in range(repeats)]
    costs = [min(runs, key=lambda run: run.seconds) for runs in zip(*turns, strict=True)]
    for tool, cost in zip(entrants, costs, strict=True):
        ratio = cost.seconds / costs[0].seconds
        cells = [name, tool.name, f"{rows:,}", f"{cost.seconds:.2f}", f"{ratio:.1f}"]
        print(f"| {' | '.join(cells)} | {cost.memory()} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/twostack")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument(
        "--long-repeats", type=int, default=2, help="runs on 10 or 20 times the rows"
    )
    args = parser.parse_args()
    if not args.binary.exists():
        sys.exit(f"there is no {args.binary}; run `cargo build --release`")

    print("| Job | Tool | Rows | Seconds | Time / twostack's | Peak MB |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for name in args.jobs or JOBS:
        if args.repeats:
            compare(name, args.binary, args.rows, args.repeats, slow_tools=True)
        if args.long_repeats:
            rows = JOBS[name].scale * args.rows
            compare(name, args.binary, rows, args.long_repeats, slow_tools=False)


if __name__ == "__main__":
    main()
