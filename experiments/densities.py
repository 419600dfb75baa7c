"""DBSCAN's chosen radius, and DBIK-means in any order, on the labelled sets of seedings.py."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import data_file, print_header, print_row, public_rows
from densemeans import DBSCAN, DBIKMeans
from experiments.seedings import SETS


def run(data, out):
    print("Adjusted Rand index:\n")
    print_header("Set", "DBSCAN", "DBIK-means `fit`", "Shuffled stream", "Sorted stream")
    scores = {name: scores_on(data, f"sipu/{name}") for name in SETS}
    for name, row in (scores | {"Mean": np.mean(list(scores.values()), axis=0)}).items():
        print_row([name, *(f"{score:z.2f}" for score in row)])


def scores_on(data, name):
    X, y = public_rows(data, name), pd.read_csv(data_file(data, name))["class"].to_numpy()
    orders = np.random.default_rng(0).permutation(len(y)), y.argsort(kind="stable")
    labels = [DBSCAN().fit_predict(X), DBIKMeans().fit_predict(X)]
    labels += [DBIKMeans().partial_fit(X[order]).predict(X) for order in orders]
    return [adjusted_rand_score(y, found) for found in labels]
