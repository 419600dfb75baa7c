"""The thorough search against the best published values of J."""

import time

import pandas as pd

from benchmarks.harness import data_file, geometric_mean, print_header, print_row, public_rows


def run(data):
    from densemeans import KMeans

    def timed(X, k, search):
        start = time.perf_counter()
        return KMeans(k, search=search).fit(X).inertia_, time.perf_counter() - start

    gaps, slowdowns = {"auto": [], "thorough": []}, []
    print_header("Data", "k: gap of the thorough search to the published J")
    for name, known in pd.read_csv(data_file(data, "best_known")).groupby("data", sort=False):
        X, cells = public_rows(data, name), []
        timed(X, 2, "thorough")
        for k, best in zip(known.k, known.inertia, strict=True):
            found = {search: timed(X, k, search) for search in gaps}
            for search, (value, _) in found.items():
                gaps[search].append(value / best - 1)
            slowdowns.append(found["thorough"][1] / found["auto"][1])
            cells.append(f"{k}: {gaps['thorough'][-1]:+.2%}")
        print_row([name.split("/")[1], "; ".join(cells)])
    print()
    for search, values in gaps.items():
        reached = sum(gap <= 0.001 for gap in values)
        print(
            f'`search="{search}"` is within 0.1% of, or below, {reached} of {len(values)} values.'
        )
    print(f"The thorough search takes {geometric_mean(slowdowns):.0f}× as long, on average.")
