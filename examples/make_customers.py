"""Write customers.csv and next-month.csv: synthetic customers of a shop, in four segments.

Run it as ``python examples/make_customers.py``. The files are the same on every run.
"""

from pathlib import Path

import numpy as np
import pandas as pd

CHANNELS = ["app", "store", "web"]
PLANS = ["free", "plus", "premium"]
# Each segment's share, its typical numbers, and its odds for each channel and plan.
SEGMENTS = pd.DataFrame(
    [
        (0.34, 25, 28_000, 9, 18, 46, [0.90, 0.02, 0.08], [0.92, 0.07, 0.01]),
        (0.28, 40, 62_000, 14, 88, 22, [0.08, 0.07, 0.85], [0.06, 0.88, 0.06]),
        (0.22, 67, 37_000, 4, 40, 14, [0.02, 0.92, 0.06], [0.86, 0.12, 0.02]),
        (0.16, 49, 118_000, 3, 175, 5, [0.12, 0.10, 0.78], [0.02, 0.08, 0.90]),
    ],
    index=["bargain hunters", "families", "retired regulars", "big spenders"],
    columns=["share", "age", "income", "visits", "basket", "discount", "channel", "plan"],
)


def make_customers(rows, first_id, joined_from, days, seed):
    """Draw ``rows`` customers who joined within ``days`` of ``joined_from``."""
    rng = np.random.default_rng(seed)
    typical = SEGMENTS.iloc[rng.choice(len(SEGMENTS), rows, p=SEGMENTS["share"])]

    def around(column, spread):
        return typical[column].to_numpy() * rng.lognormal(0, spread, rows)

    joined = pd.Timestamp(joined_from) + pd.to_timedelta(np.sort(rng.integers(0, days, rows)), "D")
    table = pd.DataFrame(
        {
            "customer_id": [f"C{first_id + row:05}" for row in range(rows)],
            "joined": joined.strftime("%Y-%m-%d"),
            "age": pd.array(around("age", 0.10).round().clip(18), "Int64"),
            "income": pd.array(around("income", 0.15).round(-2), "Int64"),
            "visits_per_month": around("visits", 0.18).round().astype(int),
            "average_basket": around("basket", 0.16).round(2),
            "discount_percent": around("discount", 0.18).round(1),
            "channel": [rng.choice(CHANNELS, p=odds) for odds in typical["channel"]],
            "plan": [rng.choice(PLANS, p=odds) for odds in typical["plan"]],
        }
    )
    for column, share in {"age": 0.01, "income": 0.02, "channel": 0.01}.items():
        table[column] = table[column].mask(rng.random(rows) < share)
    return table


if __name__ == "__main__":
    tables = {
        "customers.csv": make_customers(600, 1, "2022-01-01", 1461, seed=1),
        "next-month.csv": make_customers(40, 601, "2026-01-01", 31, seed=2),
    }
    for name, table in tables.items():
        table.to_csv(Path(__file__).with_name(name), index=False, lineterminator="\n")
