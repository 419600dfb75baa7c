"""Small inputs that many tests share."""

import numpy as np
import pandas as pd


def three_blobs():
    """150 rows whose best three clusters are the returned labels, with J = 74.729."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2], 50))
    return np.array([[0, 0], [10, 0], [0, 10]])[y] + 0.5 * rng.normal(size=(150, 2)), y


def blobs(n_rows, n_columns, n_blobs, spread=10.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_blobs, size=n_rows)
    centers = rng.normal(scale=spread, size=(n_blobs, n_columns))
    return centers[y] + rng.normal(size=(n_rows, n_columns)), y


def same_partition(first, second):
    pairs = set(zip(np.asarray(first).tolist(), np.asarray(second).tolist(), strict=True))
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def public(data_dir, name):
    """The columns and the classes of a public set, such as "uci/iris"."""
    table = pd.read_csv(next(data_dir.glob(f"{name}.csv*")))
    return table.drop(columns="class", errors="ignore").to_numpy(float), table.get("class")
