"""The features of alpha158.txt over history, and then live. data/SOURCES.md credits the data."""

from pathlib import Path

import pandas as pd
import twostack as ts

HERE = Path(__file__).parent


def main() -> None:
    prices = pd.read_csv(HERE / "data" / "stocks.csv", parse_dates=["date"])
    features = ts.Features((HERE / "alpha158.txt").read_text(), times="date", by="ticker")
    history = features.compute(prices)

    # The live set starts from the days before December, and then takes a day at a time.
    is_past = prices["date"] < "2008-12-01"
    live = features.live()
    live.extend(prices[is_past], results=False)
    served = pd.concat(live.extend(day) for _, day in prices[~is_past].groupby("date"))

    pd.testing.assert_frame_equal(served, history[~is_past], check_exact=True)
    print(f"{history.shape[1]} features: {len(served)} live rows have the bits of the batch")
    print(
        served[["MA20", "RSQR20", "RANK60", "CORR10"]].set_axis(prices["ticker"][~is_past]).tail(3)
    )


if __name__ == "__main__":
    main()
