"""Every seeding on the labelled sets of Fränti and Sieranoja, against the default fit."""

import pandas as pd

from benchmarks.harness import data_file, print_header, print_row, public_rows
from densemeans import KMeans, compare
from densemeans.seeding.methods import NAMES

SETS = ["a1", "a2", "a3", "aggregation", "compound", "d31", "dim032", "flame", "jain", "pathbased"]
SETS += ["r15", "s1", "s2", "s3", "s4", "spiral", "unbalance"]
LARGE = ["birch1", "birch2"]


def run(data, out):
    gaps = pd.DataFrame({name: gaps_on(data, f"sipu/{name}") for name in SETS + LARGE})
    print("Gap to the default's J:\n")
    print_header("Seeding", f"Mean of {len(SETS)} sets", "Within 1%", "Worst", *LARGE)
    for method, row in gaps.iterrows():
        small = row[SETS]
        cells = (
            f"{small.mean():z.2%}",
            (small < 0.01).sum(),
            f"{small.max():.1%} ({small.idxmax()})",
        )
        print_row([method, *cells, *(f"{row[name]:z.1%}" for name in LARGE)])


def gaps_on(data, name):
    X, k = public_rows(data, name), pd.read_csv(data_file(data, name))["class"].nunique()
    methods = [method for method in NAMES if method != "density"]
    return compare(X, k, methods, reference=KMeans(k, tol=0).fit(X).inertia_).gap
