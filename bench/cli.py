"""Time the command line beside Polars, DuckDB and Miller, and measure its peak memory.

The job is CSV to CSV with a 30 s maximum. Each tool runs as a process of its own, and
every answer is checked. Run it with a Python that has NumPy, Polars and DuckDB:

    cargo build --release && python bench/cli.py

Peak memory needs GNU time; Miller (`mlr`) is left out if it is not installed.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

WINDOW_SECONDS = 30
ROOT = Path(__file__).resolve().parent.parent

# The Python peers print their own time, so that starting Python and importing do not count.
POLARS = """
import sys, time, polars as pl
start = time.perf_counter()
(
    pl.scan_csv(sys.argv[1], schema={"time": pl.Datetime("us"), "db": pl.Float64})
    .with_columns(db_max=pl.col("db").rolling_max_by("time", "30s"))
    .sink_csv(sys.argv[2])
)
print(time.perf_counter() - start)
"""
DUCKDB = """
import sys, time, duckdb
start = time.perf_counter()
duckdb.read_csv(sys.argv[1], dtype={"time": "TIMESTAMP", "db": "DOUBLE"}).query(
    "noise",
    "SELECT *, max(db) OVER (ORDER BY time RANGE INTERVAL 29999999 MICROSECONDS PRECEDING)"
    " AS db_max FROM noise",
).write_csv(sys.argv[2])
print(time.perf_counter() - start)
"""
# Miller has no duration windows. It is given 30 rows, which is the same on this input.
MILLER = 'begin{@w=[]} @w[(NR - 1) % 30 + 1] = $db; $db_max = sort(@w, "nr")[1]'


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


def make_input(path: Path, rows: int) -> pl.Series:
    """Write one sound level a second, and return the right answer."""
    levels = np.random.default_rng(1).normal(55, 8, rows).round(6)
    times = np.datetime64("2025-03-22T15:00:00", "ms") + np.arange(rows) * np.timedelta64(1, "s")
    pl.DataFrame({"time": times, "db": levels}).write_csv(path, datetime_format="%F %T")
    highest = levels.copy()
    for lag in range(1, WINDOW_SECONDS):
        np.maximum(highest[lag:], levels[:-lag], out=highest[lag:])
    return pl.Series(highest)


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def tools(binary: Path, source: Path, target: Path) -> list[Tool]:
    job = ["-t", "time", "-w", "30s", "-a", "max:db", "-o", str(target)]
    name, command = output_of(str(binary), "--version"), [str(binary), str(source), *job]
    found = [Tool(name, command), Tool(f"{name}, one thread", [*command, "--threads", "1"])]
    for name, script in [("Polars", POLARS), ("DuckDB", DUCKDB)]:
        command = [sys.executable, "-c", script, str(source), str(target)]
        found.append(Tool(f"{name} {version(name.lower())}", command, prints_its_time=True))
    if shutil.which("mlr"):
        name = output_of("mlr", "--version").replace("mlr", "Miller") + " (30 rows)"
        found.append(
            Tool(name, ["mlr", "--csv", "put", MILLER, str(source)], writes_to_stdout=True)
        )
    return found


def gnu_time() -> str | None:
    """A child of this process would report this one's peak, so a small parent must measure."""
    found = [path for name in ("time", "gtime") if (path := shutil.which(name))]
    return next((path for path in found if "GNU" in output_of(path, "--version")), None)


def measure(tool: Tool, target: Path, expected: pl.Series) -> Cost:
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
    if not pl.read_csv(target, columns=["db_max"])["db_max"].equals(expected):
        sys.exit(f"{tool.name} gave a wrong answer")
    seconds = float(stdout.read_text().split()[-1]) if tool.prints_its_time else elapsed
    return Cost(seconds, int(peak.read_text()) * 1024 / 1e6 if timer else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/twostack")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    if not args.binary.exists():
        sys.exit(f"there is no {args.binary}; run `cargo build --release`")

    print("| Tool | Rows | Seconds | Time / twostack's | Peak MB |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
        everyone = tools(args.binary, source, target)
        quick = [tool for tool in everyone if tool.command[0] != "mlr"]
        rounds = [(args.rows, everyone, args.repeats), (10 * args.rows, quick, 2)]
        for rows, entrants, repeats in rounds:
            expected = make_input(source, rows)
            # The tools take turns, so that a slow spell of the machine falls on all of them.
            turns = [[measure(tool, target, expected) for tool in entrants] for _ in range(repeats)]
            costs = [min(runs, key=lambda run: run.seconds) for runs in zip(*turns, strict=True)]
            for tool, cost in zip(entrants, costs, strict=True):
                ratio = cost.seconds / costs[0].seconds
                cells = [tool.name, f"{rows:,}", f"{cost.seconds:.2f}", f"{ratio:.1f}"]
                print(f"| {' | '.join(cells)} | {cost.memory()} |", flush=True)


if __name__ == "__main__":
    main()
