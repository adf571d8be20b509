"""The benchmarks: `run.py [SECTION ...] [--only WORD ...]`. Each prints Markdown tables."""

from __future__ import annotations

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

# numbagg has only one series to work on here, and its idle threads would spin on the other cores.
os.environ.setdefault("NUMBA_NUM_THREADS", "1")

import accuracy
import chart
import cliffs
import models
import resources
import speed
import twostack as ts


def jobs(only: list[str]) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("jobs.py"), *only], check=True)


SECTIONS = {
    "jobs": jobs,
    "rows": speed.rows,
    "windows": speed.windows,
    "shapes": cliffs.shapes,
    "sizes": cliffs.sizes,
    "series": cliffs.series,
    "together": cliffs.together,
    "models": models.models,
    "errors": accuracy.errors,
    "memory": resources.memory,
    "push": resources.push,
    "chart": chart.draw,
}


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if "model name" in line), None)
    packages = ["numpy", "pandas", "polars", "bottleneck", "numbagg", "scipy", "duckdb"]
    packages += ["TA-Lib", "coreforecast"]
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    cpu = f"{name or platform.processor()}, {os.cpu_count()} cores, {ts.backend()}"
    return f"{cpu}; Python {platform.python_version()}, {versions}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--only", nargs="+", default=[], help="statistics or cases to keep")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}; use {', '.join(SECTIONS)}")
    print(machine(), flush=True)
    for section in arguments.sections or ["rows", "windows"]:
        SECTIONS[section](arguments.only)


if __name__ == "__main__":
    main()
