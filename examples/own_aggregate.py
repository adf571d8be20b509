"""An aggregate of one's own: the longest run of failures among the last five checks.

The order of the values matters, and nothing can be subtracted when one leaves. But the summaries of
two neighbouring stretches combine, and that is all a window needs.
"""

from typing import NamedTuple

import twostack as ts


class Runs(NamedTuple):
    length: int = 0
    leading: int = 0
    longest: int = 0
    trailing: int = 0


def unit(failed: bool) -> Runs:
    return Runs(1, int(failed), int(failed), int(failed))


def combine(older: Runs, newer: Runs) -> Runs:
    return Runs(
        length=older.length + newer.length,
        leading=older.leading + (newer.leading if older.leading == older.length else 0),
        longest=max(older.longest, older.trailing + newer.leading, newer.longest),
        trailing=newer.trailing + (older.trailing if newer.trailing == newer.length else 0),
    )


def main() -> None:
    longest = ts.Aggregate(
        empty=Runs, unit=unit, combine=combine, finalize=lambda runs: runs.longest, dtype=int
    )
    failed = [True, True, False, True, True, True, False, False]
    print(ts.rolling(failed, 5, min_periods=1).agg(longest).tolist())

    live = ts.Window(longest, 5, min_periods=1)
    print([live.push(check) for check in failed])


if __name__ == "__main__":
    main()
