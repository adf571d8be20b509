"""Draws time against window size into docs/img/windows.svg."""

from __future__ import annotations

from pathlib import Path

from harness import noise, race
from matplotlib import rc_context
from matplotlib.figure import Figure
from peers import ours, row_peers

WINDOWS = [3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000]  # TA-Lib takes no wider
COLOURS = {
    "twostack": "#000000", "pandas": "#0072b2", "Polars": "#d55e00",
    "Bottleneck": "#009e73", "numbagg": "#cc79a7", "SciPy": "#e69f00",
    "TA-Lib": "#56b4e9", "coreforecast": "#999999",
}  # fmt: skip
TARGET = Path(__file__).parent.parent / "docs" / "img" / "windows.svg"


def draw(_: list[str]) -> None:
    x, figure, lines = noise(), Figure(figsize=(10, 3.2), layout="constrained"), {}
    for stat, axes in zip(
        ["mean", "max", "std", "median"], figure.subplots(1, 4, sharey=True), strict=True
    ):
        calls = (
            {"twostack": ours(stat, x, x, w, threads=1), **row_peers(stat, x, x, w)}
            for w in WINDOWS
        )
        times = [race(contenders, seconds=0.3) for contenders in calls]
        for name in times[0]:
            style = {"color": COLOURS[name], "linewidth": 2.5 if name == "twostack" else 1.3}
            (lines[name],) = axes.loglog(WINDOWS, [each[name] for each in times], **style)
        axes.set(title=stat, xlabel="window, rows")
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("ns a row, one thread")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=8, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "twostack"}):
        figure.savefig(TARGET, metadata={"Date": None})
    print(f"\nDrew {TARGET.name}.")
