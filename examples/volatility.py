"""Each ticker's volatility and drawdown over 60 trading days. data/SOURCES.md credits the data."""

import csv
from pathlib import Path

import numpy as np
import twostack as ts

TRADING_DAYS = 252


def main() -> None:
    with (Path(__file__).parent / "data" / "stocks.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    ticker = np.array([row["ticker"] for row in rows])
    close = np.array([float(row["adj_close"]) for row in rows])

    yesterday = ts.rolling(close, 1, offset=-1, by=ticker).last()
    volatility = ts.rolling(np.log(close / yesterday), 60, by=ticker).std() * TRADING_DAYS**0.5
    drawdown = ts.rolling(close, 60, by=ticker).max_drawdown()

    for name in np.unique(ticker):
        own = ticker == name
        print(f"{name}: volatility peaked at {np.nanmax(volatility[own]):.0%} a year,", end=" ")
        print(f"and the worst fall was {np.nanmax(drawdown[own]):.0%}")


if __name__ == "__main__":
    main()
