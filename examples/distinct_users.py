"""Distinct users over five minutes of generated requests: exact for each, sketched each minute."""

import numpy as np
import twostack as ts


def main() -> None:
    rng = np.random.default_rng(0)
    times = np.datetime64("2025-03-01T09:00", "ms") + rng.integers(1, 40, 30_000).cumsum()
    users = [f"user-{number}" for number in rng.integers(0, 20_000, len(times))]

    exact = ts.rolling(users, "5m", times=times).distinct()

    # This keeps one 4 KiB sketch for each minute, however many requests there are.
    sketched = ts.HoppingWindow("approx_distinct", "5m", every="1m")
    for row, (user, time) in enumerate(zip(users, times, strict=True)):
        for end, estimate in sketched.push(user, time=time):
            print(f"{end}: about {estimate} users; the last exact count was {exact[row - 1]}")


if __name__ == "__main__":
    main()
