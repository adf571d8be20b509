"""One feature set, trained at the times of its labels and then served live across a restart.

The payments are generated. A stolen card makes a burst of large ones, each in another shop.
"""

import numpy as np
import twostack as ts

FEATURES = ts.Features(
    """
    # Only earlier payments count, so a payment's features are known as it arrives.
    recent  = count(1h, closed='left')
    shops   = distinct(shop, 1d, closed='left')
    unusual = log(amount / coalesce(median(amount, 30d, closed='left'), amount))
    idle    = log(coalesce((t - last(t, 30d, closed='left')) / 1s, 3e6))
    """,
    times="t",
    by="card",
)
CARDS, ORDINARY, THEFTS, BURST, DAY = 200, 8000, 60, 5, 86_400


def generate():
    """Sixty days of payments, in order of time."""
    random = np.random.default_rng(0)
    thefts = np.repeat(random.integers(0, 60 * DAY, THEFTS), BURST)
    seconds = np.concatenate(
        [random.integers(0, 60 * DAY, ORDINARY), thefts + random.integers(0, 900, len(thefts))]
    )
    victims = np.repeat(random.integers(0, CARDS, THEFTS), BURST)
    card = np.concatenate([random.integers(0, CARDS, ORDINARY), victims])
    fraud = np.arange(len(card)) >= ORDINARY
    table = {
        "t": np.datetime64("2025-01-01", "s") + seconds,
        "card": card,
        "amount": np.round(random.lognormal(2 + card % 3 + 1.5 * fraud, 0.6), 2),
        "shop": np.where(fraud, random.integers(0, 500, len(card)), card % 7),
        "fraud": fraud,
    }
    return rows_of(table, np.argsort(seconds, kind="stable"))


def rows_of(table, rows):
    return {name: column[rows] for name, column in table.items()}


def matrix(features):
    return np.column_stack([*features.values(), np.ones(np.size(features["recent"]))])


def main() -> None:
    payments = generate()
    is_past = payments["t"] < np.datetime64("2025-02-15")
    history, future = rows_of(payments, is_past), rows_of(payments, ~is_past)

    # Every fraud has a label, and a sample of the rest. Their windows are over all the payments.
    labels = rows_of(history, history["fraud"] | (np.arange(is_past.sum()) % 10 == 0))
    training = FEATURES.compute(history, at=labels)
    weights = np.linalg.lstsq(matrix(training), labels["fraud"], rcond=None)[0]

    live = FEATURES.live()
    live.extend(history, results=False)
    served = []
    for row in range(len(future["t"])):
        if row == 1000:
            # The service stops, and starts again from its snapshot.
            live = ts.LiveFeatures.from_bytes(live.to_bytes())
        served.append(matrix(live.push(rows_of(future, row)))[0])

    flagged = np.array(served) @ weights > 0.5
    caught, alarms = (flagged & future["fraud"]).sum(), (flagged & ~future["fraud"]).sum()
    print(f"caught {caught} of {future['fraud'].sum()} frauds, with {alarms} false alarms")
    in_batch = matrix(FEATURES.compute(payments))[~is_past]
    print("served the same bits as the batch:", np.array_equal(served, in_batch))


if __name__ == "__main__":
    main()
